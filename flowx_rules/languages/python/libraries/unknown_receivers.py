"""Methods of unknown values. A distinctive method name shows that the value is a DataFrame, a session or a cursor."""

from flowx_rules.languages.python.calls import call_method, call_unknown_code, get_attribute
from flowx_rules.languages.python.conversions import is_concrete
from flowx_rules.languages.python.effects import Connection
from flowx_rules.languages.python.purity import is_access_method
from flowx_rules.languages.python.registry import Call, register_fallback, register_function, register_property
from flowx_rules.languages.python.unknown_code import check_file_operation, check_foreign_call
from flowx_rules.languages.python.values import DataFrame, External, Value

_DATAFRAME_METHODS = """
    withColumn withColumns withColumnRenamed selectExpr unionByName dropDuplicates groupBy toPandas toDF writeTo
    repartition coalesce createOrReplaceTempView createTempView createOrReplaceGlobalTempView saveAsTextFile
    mergeInto
"""
_PANDAS_METHODS = "to_csv to_parquet to_excel to_sql"


def _convert_to_dataframe(call: Call, *, is_pandas: bool = False) -> DataFrame:
    return DataFrame(call.receiver.reads, "unknown", (), is_pandas=is_pandas)


@register_fallback("unknown")
def call_unknown_method(call: Call) -> Value:
    if call.receiver.is_foreign:
        check_foreign_call(call, call.method)
    elif not call.receiver.reads and is_access_method(call.session, call.method):
        call.session.record_gap(f"the object whose `{call.method}` is called is known only at run time")
    else:
        check_file_operation(call)
    return call_unknown_code(call, is_foreign=call.receiver.is_foreign)


@register_function("unknown", "lower upper casefold strip lstrip rstrip encode decode zfill copy", accepts_choices=True)
def get_same_value(call: Call) -> Value:
    """These hardly change which name a value stands for, so the result keeps its identity."""
    return call.receiver


@register_function("unknown", "get startswith endswith split replace", accepts_choices=True)
def derive_value(call: Call) -> Value:
    if call.receiver.is_foreign or call.keywords or not all(map(is_concrete, call.arguments)):
        return call_unknown_method(call)
    key = ("[]", call.arguments[0]) if call.method == "get" and call.arguments else (call.method, call.arguments)
    return call.session.narrow_value(call.receiver.derive_result(key))


@register_function("unknown", "append extend update add", accepts_choices=True)
def add_to_collection(call: Call) -> Value:
    result = call_unknown_method(call)
    call.receiver.reads = result.reads
    return result


@register_property("unknown", "write writeStream")
def get_writer(call: Call) -> Value:
    return get_attribute(call.session, _convert_to_dataframe(call), call.method)


@register_property("unknown", "read readStream")
def get_reader(call: Call) -> Value:
    return get_attribute(call.session, External("spark"), call.method)


@register_function("unknown", _DATAFRAME_METHODS + _PANDAS_METHODS, accepts_choices=True)
def call_dataframe_method(call: Call) -> Value:
    receiver = _convert_to_dataframe(call, is_pandas=call.method in _PANDAS_METHODS.split())
    return call_method(call.session, receiver, call.method, call.arguments, call.keywords)


@register_function("unknown", "sql table createDataFrame", accepts_choices=True)
def call_session_method(call: Call) -> Value:
    if not call.arguments:
        return call_unknown_method(call)
    return call_method(call.session, External("spark"), call.method, call.arguments, call.keywords)


@register_function("unknown", "cursor execute executemany prepareCall executeUpdate executeQuery")
def call_connection_method(call: Call) -> Value:
    if call.method != "cursor" and type(call.get_argument(0)) is not str:
        return call_unknown_method(call)
    connection = call.session.create_handle("connection", connection=Connection())
    return call_method(call.session, connection, call.method, call.arguments, call.keywords)
