"""SparkSession: creation, configuration, SQL and the catalog."""

from flowx_rules.languages.python.conversions import convert_to_items, convert_to_text
from flowx_rules.languages.python.libraries.spark_sql import run_spark_sql
from flowx_rules.languages.python.libraries.spark_tables import (
    declare_table_location,
    read_table,
    split_table_name,
    use_namespace,
)
from flowx_rules.languages.python.registry import Call, register_fallback, register_function, register_property
from flowx_rules.languages.python.values import DataFrame, External, Handle, Unknown, Value

SPARK = External("spark")


@register_fallback("spark_builder")
@register_function("delta delta.pip_utils", "configure_spark_with_delta_pip", accepts_choices=True)
def configure_builder(call: Call) -> Value:
    return External("spark_builder")


@register_function("spark_builder", "getOrCreate getActiveSession active create", accepts_choices=True)
@register_function("", "get_spark spark_builder spark.newSession spark.getActiveSession", accepts_choices=True)
@register_property("dataframe", "sparkSession sql_ctx _jdf")
def get_spark_session(call: Call) -> Value:
    return SPARK


@register_function("", "get_utils", accepts_choices=True)
def get_utilities(call: Call) -> Value:
    return External("utils")


@register_function("spark.conf", "set")
def set_configuration(call: Call) -> None:
    call.session.store_value(
        call.session.spark_configuration, call.get_text(0, "key").lower(), call.get_argument(1, "value")
    )


@register_function("spark.conf", "get")
def get_configuration(call: Call) -> Value:
    session, key = call.session, call.get_text(0, "key").lower()
    if key in session.spark_configuration:
        return session.narrow_value(session.spark_configuration[key])
    return call.get_argument(1, "default") or session.get_cluster_setting(key)


@register_function("", "sql spark.sql pyspark.pandas.sql")
def run_sql(call: Call) -> Value:
    parameters = call.get_argument(1, "args")
    variables = {**(parameters if isinstance(parameters, dict) else {}), **call.keywords}
    return run_spark_sql(call.session, call.get_text(0, "sqlQuery"), variables)


@register_function("", "table spark.table reader.table pyspark.pandas.read_table")
def read_named_table(call: Call) -> Value:
    return read_table(call.session, split_table_name(call.get_text(0, "tableName")))


@register_function("spark", "createDataFrame range", accepts_choices=True)
@register_function("spark.sparkContext", "parallelize", accepts_choices=True)
@register_function("pandas polars", "DataFrame json_normalize concat merge", accepts_choices=True)
def create_dataframe(call: Call) -> Value:
    call.session.record_possible_failure()
    data = call.get_argument(0, "data", "objs")
    inputs = (data, call.get_argument(1)) if call.method == "merge" else (data,)
    arguments = (data, call.get_argument(1, "schema", "columns"))
    is_pandas = not call.name.startswith("spark")
    return DataFrame(call.session.find_reads(inputs), "literal", arguments, is_pandas=is_pandas)


@register_function("spark", "catalog")
def get_catalog(call: Call) -> Value:
    return External("spark.catalog")


@register_function("spark.catalog", "setCurrentDatabase setCurrentCatalog")
def set_current_namespace(call: Call) -> None:
    name = call.get_text(0, "dbName", "catalogName").lower()
    if call.method == "setCurrentCatalog":
        use_namespace(call.session, name, None)
    else:
        use_namespace(call.session, None, name)


@register_function("spark.catalog", "createTable createExternalTable")
def create_table(call: Call) -> Value:
    if path := call.get_text(1, "path"):
        declare_table_location(call.session, split_table_name(call.get_text(0, "tableName")), path)
    return Unknown()


@register_function("pyspark.sql.types", "StructField", accepts_choices=True)
def create_field(call: Call) -> Value:
    return call.session.create_handle("struct_field", name=call.get_argument(0, "name"))


@register_function("pyspark.sql.types", "StructType", accepts_choices=True)
def create_schema(call: Call) -> Value:
    return call.session.create_handle(
        "struct_type", fields=convert_to_items(call.session, call.get_argument(0, "fields", default=()))
    )


@register_function("struct_type", "add", accepts_choices=True)
def add_field(call: Call) -> Value:
    field = call.get_argument(0, "field")
    call.receiver.state["fields"].append(
        field
        if type(field) is Handle
        else call.session.create_handle("struct_field", name=convert_to_text(call.session, field))
    )
    return call.receiver


@register_fallback("pyspark.sql.types")
def create_data_type(call: Call) -> Value:
    return Unknown()
