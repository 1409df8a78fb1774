"""Database connections: DB-API drivers such as pyodbc, SQLAlchemy, and JDBC through the JVM."""

import re

from flowx_rules.languages.python.conversions import convert_from_text, convert_to_items, convert_to_text, limit_text
from flowx_rules.languages.python.effects import Connection, DatabaseQuery, DatabaseTable
from flowx_rules.languages.python.libraries.rows import collect_rows, select_first_row
from flowx_rules.languages.python.libraries.sql_variables import format_literal
from flowx_rules.languages.python.registry import Call, register_fallback, register_function
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import DataFrame, Handle, Namespace, Unknown, Value
from flowx_rules.symbolic.slots import SLOT

_PARAMETER_MARKER = re.compile(
    r"'(?:[^']|'')*+'|--[^\n]*|(?P<positional>\?|%[sd])|%\((?P<keyed>\w+)\)s|(?<![\w:]):(?P<named>\w+)"
)
_CALL_ESCAPE = re.compile(r"\s*\{\s*(?:\?\s*=\s*)?call\s+([^\s(}]+)\s*(?:\((.*)\))?\s*\}\s*", re.IGNORECASE | re.DOTALL)
_SCHEMES_BY_DRIVER = {
    "psycopg2": "postgresql",
    "psycopg": "postgresql",
    "pymysql": "mysql",
    "mysql": "mysql",
    "oracledb": "oracle",
    "cx_Oracle": "oracle",
}


def build_connection(session: Session, address: str) -> Connection:
    """Return the connection to `address`, which may be or start with a secret or a linked service's address."""
    slot = SLOT.match(address)
    known_connection = session.get_unknown(slot[0]).connection if slot else None
    return known_connection or Connection(address)


def read_database(session: Session, reference: DatabaseTable | DatabaseQuery, *, is_pandas: bool = False) -> DataFrame:
    session.record_access("read", reference)
    return DataFrame(frozenset({reference}), "read", (), is_pandas=is_pandas)


def run_database_sql(session: Session, connection: Connection, text: str) -> DataFrame:
    if call_escape := _CALL_ESCAPE.fullmatch(text):
        text = f"EXEC {call_escape[1]} {call_escape[2] or ''}"
    return read_database(session, DatabaseQuery(connection, text))


@register_function("pyodbc pypyodbc pymssql mssql_python pymysql mysql.connector psycopg2 psycopg", "connect")
@register_function("oracledb cx_Oracle snowflake.connector jaydebeapi", "connect")
@register_function("sqlalchemy", "create_engine")
@register_function("jvm.java.sql.DriverManager", "getConnection")
def open_connection(call: Call) -> Value:
    driver = call.name.partition(".")[0]
    address = call.get_text(1 if driver == "jaydebeapi" else 0, "url", "dsn", "server", "host", "account")
    if address and not re.search(r"[=/]", address) and type(convert_from_text(call.session, address)) is str:
        address = f"jdbc:{_SCHEMES_BY_DRIVER.get(driver, 'sqlserver')}://{address}"
    connection = build_connection(call.session, address)._replace(
        database=call.get_text(None, "database", "dbname", "db"), connector="snowflake" if driver == "snowflake" else ""
    )
    call.session.record_possible_failure()
    return call.session.create_handle("connection", connection=connection)


@register_function("sqlite3", "connect")
def connect_locally(call: Call) -> Value:
    return call.session.create_handle("local_database")


@register_fallback("local_database")
def use_local_database(call: Call) -> Value:
    return call.receiver


@register_function("utils.data", "connect_to_artifact")
def connect_to_fabric_item(call: Call) -> Value:
    connection = Connection(database=call.get_text(0, "artifact"), connector="synapsesql")
    return call.session.create_handle("connection", connection=connection)


@register_function("connection", "cursor connect begin raw_connection execution_options createStatement")
def open_cursor(call: Call) -> Value:
    return call.session.create_handle("connection", connection=call.receiver.state["connection"])


@register_function("connection", "execute executemany exec_driver_sql query")
@register_function("connection", "executeQuery executeUpdate prepareCall prepareStatement addBatch")
def execute_sql(call: Call) -> Value:
    session = call.session
    cursor = call.receiver
    text = call.get_text(0, "sql", "query", "operation", "statement")
    if not text:  # A prepared statement, which was recorded when it was prepared.
        return Unknown()
    has_one_collection = len(call.arguments) == 2 and isinstance(call.arguments[1], (list, tuple, dict))
    parameters = call.arguments[1] if has_one_collection else call.arguments[1:]
    text = _bind_parameters(session, text, () if call.method == "executemany" else parameters)
    result = run_database_sql(session, cursor.state["connection"], text)
    if parameter_reads := session.find_reads((parameters, text)):
        session.record_transfer(parameter_reads, next(iter(result.reads)))
    session.store_value(cursor.state, "result", result)
    return cursor


def _bind_parameters(session: Session, text: str, parameters: Value) -> str:
    is_keyed = type(parameters) is Namespace
    remaining = iter(() if is_keyed else convert_to_items(session, parameters))

    def bind_marker(marker: re.Match[str]) -> str:
        if marker["positional"]:
            return limit_text(session, format_literal(session, next(remaining, Unknown())))
        name = marker["keyed"] or marker["named"]
        return format_literal(session, parameters.get(name, Unknown())) if name and is_keyed else marker[0]

    return limit_text(session, _PARAMETER_MARKER.sub(bind_marker, text))


@register_function("connection", "callproc")
def call_procedure(call: Call) -> Value:
    literals = (
        format_literal(call.session, value)
        for value in convert_to_items(call.session, call.get_argument(1, default=()))
    )
    text = f"EXEC {call.get_text(0)} {', '.join(literals)}"
    return Unknown(run_database_sql(call.session, call.receiver.state["connection"], text).reads)


@register_function("connection", "fetchall fetchmany fetchone")
def fetch_rows(call: Call) -> Value:
    result = call.receiver.state.get("result")
    if type(result) is not DataFrame:
        return Unknown()
    return (select_first_row if call.method == "fetchone" else collect_rows)(call.session, result)


@register_fallback("connection")
def call_other_connection_method(call: Call) -> Value:
    return call.create_unknown()


def _get_connection(session: Session, value: Value) -> Connection:
    if type(value) is Handle and value.kind == "connection":
        return value.state["connection"]  # type: ignore[no-any-return]
    return build_connection(session, convert_to_text(session, value))


@register_function("pandas", "read_sql read_sql_query read_sql_table")
def read_into_pandas(call: Call) -> Value:
    connection = _get_connection(call.session, call.get_argument(1, "con"))
    text = call.get_text(0, "sql", "table_name").strip()
    if len(text.split()) > 1:
        text = _bind_parameters(call.session, text, call.get_argument(None, "params", default=()))
        return read_database(call.session, DatabaseQuery(connection, text), is_pandas=True)
    name = ".".join(filter(None, (call.get_text(None, "schema"), text)))
    return read_database(call.session, DatabaseTable(connection, name), is_pandas=True)


@register_function("pandas_frame", "to_sql")
def write_from_pandas(call: Call) -> None:
    name = ".".join(filter(None, (call.get_text(2, "schema"), call.get_text(0, "name"))))
    table = DatabaseTable(_get_connection(call.session, call.get_argument(1, "con")), name)
    call.session.record_transfer(call.receiver.reads, table, call.receiver)
