"""DataFrame methods and column functions. A transformation records its operands and passes the reads on."""

from functools import partial

from flowx_rules.languages.python.calls import call_method, call_value, get_attribute
from flowx_rules.languages.python.effects import NO_REFERENCES, Effect, References
from flowx_rules.languages.python.functions import UNKNOWN_KEYWORDS
from flowx_rules.languages.python.libraries.rows import collect_rows, find_rows, select_first_row
from flowx_rules.languages.python.purity import get_value_effect
from flowx_rules.languages.python.registry import Call, register_fallback, register_function, register_property
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.unknown_code import check_file_operation, check_foreign_call
from flowx_rules.languages.python.values import MISSING, Column, DataFrame, External, Function, Partial, Unknown, Value

_GROUPING_METHODS = ("groupBy", "groupby", "rollup", "cube", "pivot")
_FUNCTIONS = "pyspark.sql.functions"


@register_fallback("dataframe pandas_frame")
def transform_dataframe(call: Call) -> Value:
    session, receiver = call.session, call.receiver
    if call.method in session.dataframe_methods:
        return call_value(session, session.dataframe_methods[call.method], (receiver, *call.arguments), call.keywords)
    session.record_possible_failure()
    if receiver.is_pandas:
        check_file_operation(call)
    operands = (receiver, *call.arguments)
    reads = session.find_reads((*operands, *call.keywords.values()) if call.keywords else operands)
    for operand in (*call.arguments, *call.keywords.values()):
        if type(operand) is Function or type(operand) is Partial:
            reads |= _apply_callback(session, operand, Unknown(receiver.reads))
    is_pandas = call.method in ("toPandas", "pandas_api", "to_pandas_on_spark") or (
        receiver.is_pandas and call.method != "to_spark"
    )
    return DataFrame(reads, call.method, operands, call.keywords, is_pandas)


def _apply_callback(session: Session, function: Value, row: Unknown) -> References:
    """Run a function that is applied to each row, if it may access data, and return what its result is read from."""
    if get_value_effect(session, function) is not Effect.ACCESS:
        return NO_REFERENCES
    run_function = partial(call_value, session, function, (row,), {UNKNOWN_KEYWORDS: row})
    return session.find_reads((session.run_optionally(run_function),))


@register_function("dataframe pandas_frame", "to_table", accepts_choices=True)
def save_pandas_table(call: Call) -> Value:
    writer = get_attribute(call.session, DataFrame(call.receiver.reads, "to_spark", (call.receiver,)), "write")
    return call_method(call.session, writer, "saveAsTable", (call.get_argument(0, "name"),), {})


@register_function("pandas_frame", "write_database")
def report_database_write(call: Call) -> None:
    call.session.record_gap("the data client `write_database` is not analyzed")


@register_property("dataframe", "rdd na stat")
@register_property("pandas_frame", "loc iloc values")
def get_dataframe_view(call: Call) -> Value:
    return DataFrame(call.receiver.reads, call.method, (call.receiver,), is_pandas=call.receiver.is_pandas)


@register_property("dataframe pandas_frame", "columns schema dtypes isStreaming")
@register_function("dataframe", "show display printSchema explain isEmpty getNumPartitions", accepts_choices=True)
def get_metadata(call: Call) -> Value:
    call.session.record_possible_failure()
    return Unknown()


@register_function("dataframe", "count", accepts_choices=True)
def count_rows(call: Call) -> Value:
    if call.receiver.operation in _GROUPING_METHODS:
        return transform_dataframe(call)
    call.session.record_possible_failure()
    return call.create_unknown()


@register_function("dataframe", "collect toLocalIterator take tail", accepts_choices=True)
@register_function("pandas_frame", "itertuples", accepts_choices=True)
def collect_dataframe(call: Call) -> Value:
    return collect_rows(call.session, call.receiver)


@register_function("dataframe", "first head", accepts_choices=True)
def get_first_row(call: Call) -> Value:
    return collect_dataframe(call) if call.arguments else select_first_row(call.session, call.receiver)


@register_function("pandas_frame", "iterrows to_dict tolist to_list")
def list_pandas_rows(call: Call) -> Value:
    session = call.session
    rows = find_rows(session, call.receiver)
    if rows is None or (call.method == "to_dict" and call.get_argument(0, "orient") != "records"):
        return call.create_unknown()
    if call.method == "iterrows":
        rows[:] = enumerate(rows)
    elif call.method != "to_dict":
        rows[:] = [next(iter(row.values())) if len(row) == 1 else tuple(row.values()) for row in rows]
    return rows


@register_function("dataframe", "createOrReplaceTempView createTempView registerTempTable")
@register_function("dataframe", "createOrReplaceGlobalTempView createGlobalTempView")
def create_temporary_view(call: Call) -> None:
    call.session.store_value(call.session.temporary_views, call.get_text(0, "name").lower().strip("` "), call.receiver)


@register_function("spark.catalog", "dropTempView")
def drop_temporary_view(call: Call) -> Value:
    call.session.store_value(call.session.temporary_views, call.get_text(0, "viewName").lower(), MISSING)
    return Unknown()


@register_function("dataframe", "transform", accepts_choices=True)
@register_function("pandas_frame", "pipe", accepts_choices=True)
def apply_function(call: Call) -> Value:
    return call_value(call.session, call.get_argument(0, "func"), (call.receiver, *call.arguments[1:]), call.keywords)


@register_function("dataframe", "foreach foreachPartition", accepts_choices=True)
def apply_to_rows(call: Call) -> None:
    session = call.session
    session.run_optionally(lambda: call_value(session, call.get_argument(0, "f"), (call.create_unknown(),), {}))


@register_fallback(f"{_FUNCTIONS} column pyspark.sql.Window pyspark.sql.window.Window")
def create_column(call: Call) -> Value:
    operands = call.arguments if call.receiver is None else (call.receiver, *call.arguments)
    if call.keywords:
        operands = (*operands, *call.keywords.values())
    if DataFrame in map(type, operands) and call.receiver is None:
        # No column function takes a DataFrame: a star import made an undefined name look like one.
        check_foreign_call(call, call.method)
        return Unknown(call.session.find_reads(operands), is_foreign=True)
    return Column(call.method, operands, call.session.find_reads(operands))


@register_function(_FUNCTIONS, "broadcast", accepts_choices=True)
def get_broadcast_dataframe(call: Call) -> Value:
    return call.get_argument(0, "df")


@register_function(_FUNCTIONS, "udf pandas_udf", accepts_choices=True)
def create_user_function(call: Call) -> Value:
    function = call.get_argument(0, "f")
    if type(function) not in (Function, Partial, External):
        return External(call.name)  # A decorator with arguments.
    return Partial(External(f"{_FUNCTIONS}.call_udf"), (function,), {})


@register_function(_FUNCTIONS, "call_udf", accepts_choices=True)
def call_user_function(call: Call) -> Value:
    function, operands = call.get_argument(0), call.arguments[1:]
    reads = call.session.find_reads(operands)
    if type(function) is Function or type(function) is Partial:
        reads |= _apply_callback(call.session, function, Unknown(reads))
    return Column(call.method, operands, reads)
