"""DataFrameReader, DataFrameWriter and their streaming and `writeTo` forms."""

from collections.abc import Callable
from functools import partial

from flowx_rules.languages.python import access_table
from flowx_rules.languages.python.calls import call_value
from flowx_rules.languages.python.conversions import convert_to_items, convert_to_text
from flowx_rules.languages.python.effects import NO_REFERENCES, Connection, DatabaseQuery, DatabaseTable, PathReference
from flowx_rules.languages.python.libraries.databases import build_connection, read_database, run_database_sql
from flowx_rules.languages.python.libraries.spark_tables import declare_table_location, split_table_name, write_table
from flowx_rules.languages.python.libraries.storage_paths import access_path, write_path
from flowx_rules.languages.python.registry import Call, register_fallback, register_function, register_property
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import DataFrame, External, Unknown, Value, get_alternatives

type Options = dict[str, Value]

# The keys of a builder's state that are not options. Options are in lower case.
_DATA, _FORMAT, _TABLE, _SCHEMA, _CALLBACK = "DATA", "FORMAT", "TABLE", "SCHEMA", "CALLBACK"
_LOCATING_OPTIONS = (
    *(_FORMAT, _TABLE, "path", "sfschema", "spark.synapse.linkedservice", "cloudfiles.format"),
    *access_table.TABLE_OPTIONS,
    *access_table.QUERY_OPTIONS,
    *access_table.ADDRESS_OPTIONS,
    *access_table.DATABASE_OPTIONS,
    *access_table.STATEMENT_OPTIONS,
)


@register_property("spark", "read readStream")
def create_reader(call: Call) -> Value:
    return call.session.create_handle("reader")


@register_property("dataframe", "write writeStream")
@register_function("dataframe", "writeTo")
def create_writer(call: Call) -> Value:
    return call.session.create_handle("writer", **{_DATA: call.receiver, _TABLE: call.get_argument(0, "table")})


@register_function("reader writer", access_table.BUILDER_SETTINGS, accepts_choices=True)
def configure_builder(call: Call) -> Value:
    return call.receiver


@register_fallback("reader writer")
def report_builder_method(call: Call) -> Value:
    """A connector may add a method that reads or writes."""
    call.session.record_gap(f"the method `{call.method}` of a Spark reader or writer is not analyzed")
    return call.receiver


@register_function("reader writer", "format using schema foreachBatch foreach", accepts_choices=True)
def set_builder_property(call: Call) -> Value:
    key = {"format": _FORMAT, "using": _FORMAT, "schema": _SCHEMA}.get(call.method, _CALLBACK)
    call.session.store_value(call.receiver.state, key, call.get_argument(0, "source", "func", "schema"))
    return call.receiver


@register_function("reader writer", "option tableProperty", accepts_choices=True)
def set_option(call: Call) -> Value:
    name = call.get_argument(0, "key")
    # The Synapse connector names its options by constants, such as `Constants.QUERY`.
    key = (name.name.rpartition(".")[2] if type(name) is External else convert_to_text(call.session, name)).lower()
    call.session.store_value(call.receiver.state, "path" if key == "location" else key, call.get_argument(1, "value"))
    return call.receiver


@register_function("reader writer", "options", accepts_choices=True)
def set_options(call: Call) -> Value:
    for key, value in call.keywords.items():
        call.session.store_value(call.receiver.state, key.lower(), value)
    return call.receiver


def _apply_options(call: Call, operation: Callable[[Options], Value], **overrides: Value) -> Value:
    """Call `operation` with the builder's options, once for each combination of their possible values."""
    session = call.session
    options = {**call.receiver.state, **{key.lower(): value for key, value in call.keywords.items()}}
    options.update((key, value) for key, value in overrides.items() if value is not None)
    keys = [key for key in _LOCATING_OPTIONS if key in options]

    def apply_values(*values: Value) -> Value:
        return operation(options | dict(zip(keys, values, strict=True)))

    return session.branch_on_values(apply_values, *(session.narrow_value(options[key]) for key in keys))


def _get_option(session: Session, options: Options, *keys: str) -> str:
    return next((convert_to_text(session, options[key]) for key in keys if options.get(key) is not None), "")


def _get_call_overrides(call: Call) -> Options:
    """Return the options that the arguments of `load`, `save`, `jdbc` or a format method give."""
    if call.method == "jdbc":
        return {_FORMAT: "jdbc", "url": call.get_argument(0), "dbtable": call.get_argument(1, "table")}
    if call.method in ("synapsesql", "sqlanalytics"):
        return {_FORMAT: "synapsesql", "dbtable": call.get_argument(0, "table_name")}
    is_generic = call.method in ("load", "save", "start")
    file_format = call.get_argument(1, "format") if is_generic else call.method
    has_several_paths = call.method == "parquet" and len(call.arguments) > 1 and call.receiver.kind == "reader"
    return {_FORMAT: file_format, "path": call.arguments if has_several_paths else call.get_argument(0, "paths")}


@register_function(
    "reader", f"load jdbc synapsesql sqlanalytics {access_table.SPARK_FORMAT_METHODS}", accepts_choices=True
)
def load_data(call: Call) -> Value:
    return _apply_options(call, partial(_read_source, call.session), **_get_call_overrides(call))


def _read_source(session: Session, options: Options) -> DataFrame:
    file_format = _get_option(session, options, "cloudfiles.format", _FORMAT).lower()
    source = options.get("path")
    if (reference := _find_database_reference(session, options, file_format)) is not None:
        return read_database(session, reference)
    if type(source) is DataFrame:  # An RDD of JSON or CSV strings.
        return DataFrame(source.reads, "parse", ())
    if source is None or file_format in access_table.NAMED_FORMATS:
        _report_data_source(session, options, file_format)
        return DataFrame(NO_REFERENCES, "unknown", ())
    paths = [convert_to_text(session, path) for path in _list_paths(session, source)]
    if type(pattern := options.get("pathglobfilter")) is str:
        paths = [f"{path.rstrip('/')}/{pattern}" for path in paths]
    is_recursive = (
        "cloudfiles.format" in options or _get_option(session, options, "recursivefilelookup").lower() == "true"
    )
    reads = NO_REFERENCES.union(
        *(access_path(session, "read", path, file_format, is_recursive=is_recursive) for path in paths)
    )
    return DataFrame(reads, "read", (paths[0], file_format) if len(paths) == 1 else (), options)


def _list_paths(session: Session, source: Value) -> list[Value]:
    items = convert_to_items(session, source) if isinstance(source, (list, tuple)) else [source]
    return [*get_alternatives(item) for item in items]


def _report_data_source(session: Session, options: Options, file_format: str) -> None:
    if "path" in options and file_format not in access_table.NAMED_FORMATS:
        return  # The path is None on this branch only, on which Spark would fail.
    if file_format in access_table.SPARK_FORMAT_METHODS.split():
        session.record_gap("a reader or writer has no path")
    elif file_format not in access_table.TRANSIENT_FORMATS:
        is_displayable = file_format.replace(".", "").isalnum() and file_format.isascii()
        name = f"`{file_format}`" if is_displayable else "that is selected at run time"
        session.record_gap(f"the Spark data source {name} is not analyzed")


def _find_database_reference(
    session: Session, options: Options, file_format: str
) -> DatabaseTable | DatabaseQuery | None:
    connector = "synapsesql" if file_format == "synapsesql" else access_table.CONNECTORS_BY_FORMAT.get(file_format)
    if connector is None:
        return None
    address = _get_option(session, options, *access_table.ADDRESS_OPTIONS)
    if address and "host" in options and file_format != "jdbc":
        address = f"jdbc:{file_format}://{address}"
    connection = build_connection(session, address)._replace(connector=connector)
    connection = connection._replace(
        database=_get_option(session, options, *access_table.DATABASE_OPTIONS),
        linked_service=_get_option(session, options, "spark.synapse.linkedservice") or connection.linked_service,
    )
    table = _get_option(session, options, *access_table.TABLE_OPTIONS).strip()
    query = _get_option(session, options, *access_table.QUERY_OPTIONS)
    if table.startswith("("):
        query = f"SELECT * FROM {table}"
    elif table.lower().startswith(("select ", "select\n", "with ")):
        query = table
    if query:
        return DatabaseQuery(connection, query)
    schema = _get_option(session, options, "sfschema")
    return DatabaseTable(connection, f"{schema}.{table}" if schema and "." not in table else table) if table else None


@register_function(
    "writer", f"save start jdbc synapsesql sqlanalytics {access_table.SPARK_FORMAT_METHODS}", accepts_choices=True
)
def save_data(call: Call) -> Value:
    _apply_options(call, partial(_write_sink, call.session), **_get_call_overrides(call))
    return Unknown()


def _write_sink(session: Session, options: Options) -> None:
    data, file_format = options[_DATA], _get_option(session, options, _FORMAT).lower()
    if _CALLBACK in options:
        call_value(session, options[_CALLBACK], (data, Unknown()), {})
    elif isinstance(reference := _find_database_reference(session, options, file_format), DatabaseTable):
        session.record_transfer(data.reads, reference, data)
        _run_actions(session, options, reference.connection)
    elif (path := _get_option(session, options, "path")) and file_format not in access_table.NAMED_FORMATS:
        write_path(session, data.reads, PathReference(path, file_format), data)
    else:
        _report_data_source(session, options, file_format)


def _run_actions(session: Session, options: Options, connection: Connection) -> None:
    for key in access_table.STATEMENT_OPTIONS:
        if text := _get_option(session, options, key):
            run_database_sql(session, connection, text)


@register_function("writer", "saveAsTable insertInto toTable table", accepts_choices=True)
@register_function(
    "writer", "append create replace createOrReplace overwrite overwritePartitions", accepts_choices=True
)
def save_table(call: Call) -> Value:
    session = call.session
    is_named_by_argument = call.receiver.state[_TABLE] is None

    def save(options: Options) -> None:
        name = split_table_name(_get_option(session, options, _TABLE))
        data = options[_DATA]
        if call.method == "insertInto" and name:
            # Like this statement, it pairs the columns by position.
            statement = f"INSERT INTO `{name[-1]}` SELECT * FROM _inserted_rows"
            data = DataFrame(data.reads, "sql", (statement, {("_inserted_rows",): data}))
        write_table(session, data.reads, name, data)
        if path := _get_option(session, options, "path"):
            declare_table_location(session, name, path)

    _apply_options(call, save, **{_TABLE: call.get_argument(0, "name", "tableName") if is_named_by_argument else None})
    return Unknown()
