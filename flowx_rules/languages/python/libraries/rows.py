"""Evaluates the rows of a DataFrame that comes from literals, a configuration file or seeded control rows."""

import csv
import json
import re
from typing import Any

from flowx_rules.common.formatting import truncate_list
from flowx_rules.languages.python.calls import call_value
from flowx_rules.languages.python.conversions import ROW_MARKER, convert_from_json, convert_to_items, convert_to_json
from flowx_rules.languages.python.effects import Connection, DatabaseQuery, PathReference, Reference
from flowx_rules.languages.python.guards import join_alternatives
from flowx_rules.languages.python.libraries.row_expressions import evaluate_condition, project_row
from flowx_rules.languages.python.libraries.storage_paths import read_repository_file, record_assumed_text
from flowx_rules.languages.python.objects import limit_iterations
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import DataFrame, Handle, ListValue, Namespace, Unknown, Value

# These keep the values of the rows. The first group also keeps their number.
_IDENTITY_OPERATIONS = frozenset(
    "cache persist coalesce repartition alias toPandas rdd values orderBy sort sort_values reset_index".split()  # noqa: SIM905
)
_SUBSET_OPERATIONS = frozenset({"limit", "distinct", "dropDuplicates", "drop_duplicates", "unique", "dropna", "head"})
_ROW_OPERATIONS = frozenset({"filter", "where", "select", "selectExpr", "withColumn", "toJSON", "map", "flatMap"})
_COLUMN_DEFINITION = re.compile(r"(?:^|,)\s*`?(\w+)")
_MAXIMUM_OPERATIONS = 50


def collect_rows(session: Session, dataframe: DataFrame) -> Value:
    """Return the list of rows, or an unknown value."""
    session.record_possible_failure()
    # The repository may lack rows that exist at run time, so no rows means unknown rows.
    return find_rows(session, dataframe) or Unknown(dataframe.reads)


def select_first_row(session: Session, dataframe: DataFrame) -> Value:
    rows = collect_rows(session, dataframe)
    return join_alternatives(rows) if type(rows) is ListValue else rows


def find_rows(session: Session, dataframe: DataFrame) -> ListValue | None:
    """Return the rows of `dataframe`, or None if they are unknown."""
    operations: list[DataFrame] = []
    while dataframe.operation not in ("read", "sql", "literal"):
        is_modelled = any(
            dataframe.operation in group for group in (_IDENTITY_OPERATIONS, _SUBSET_OPERATIONS, _ROW_OPERATIONS)
        )
        if not is_modelled or len(operations) == _MAXIMUM_OPERATIONS:
            return None
        operations.append(dataframe)
        dataframe = dataframe.arguments[0]
    rows = _find_source_rows(session, dataframe)
    for operation in reversed(operations):
        if rows is None:
            break
        session.add_steps(len(rows) // 2)
        rows = _apply_operation(session, operation, rows)
    return rows


def _find_source_rows(session: Session, source: DataFrame) -> ListValue | None:
    if source.operation == "literal":
        return _build_literal_rows(session, *source.arguments)
    if source.operation == "read" and source.arguments:
        return _read_file_rows(session, source)
    reference: Reference | None = None
    if source.operation == "sql":
        text, inputs = source.arguments
        if inputs and all(table.operation == "read" and not table.arguments for table in inputs.values()):
            reference = DatabaseQuery(Connection(connector="spark"), text)
    elif len(source.reads) == 1:
        reference = next(iter(source.reads))
    seed = None if reference is None or isinstance(reference, PathReference) else session.host.find_seed_rows(reference)
    if seed is None:
        return None
    record_assumed_text(
        session,
        "seed_rows",
        f"rows taken from {', '.join(truncate_list(seed.files, 3))}",
        " ".join(str(cell) for row in seed.rows for cell in row.values()),
    )
    return _convert_to_rows(session, seed.rows)


def _convert_to_rows(session: Session, records: list[Any]) -> ListValue | None:
    rows = convert_from_json(session, records, hides_credentials=True)
    if not all(type(row) is Namespace for row in rows):
        return None
    for row in rows:
        _mark_rows(row)
    return rows  # type: ignore[no-any-return]


def _mark_rows(value: Value) -> None:
    """Spark reads a nested JSON object as a Row."""
    if type(value) is Namespace:
        value.default_factory = ROW_MARKER
    if isinstance(value, (list, dict)):
        for member in value.values() if isinstance(value, dict) else value:
            _mark_rows(member)


def _read_file_rows(session: Session, source: DataFrame) -> ListValue | None:
    path, file_format = source.arguments
    options = {key.lower(): value for key, value in (source.keywords or {}).items()}
    text = read_repository_file(session, path) if file_format in ("json", "csv", "text") else None
    if text is None:
        return None
    try:
        return _convert_to_rows(session, _parse_records(text, file_format, options))
    except ValueError, TypeError, RecursionError, csv.Error:
        return None


def _parse_records(text: str, file_format: str, options: dict[str, Value]) -> list[Any]:
    if file_format == "text":
        return [{"value": line} for line in ([text] if _is_enabled(options.get("wholetext")) else text.splitlines())]
    if file_format == "csv":
        delimiter = options.get("sep") or options.get("delimiter") or ","
        lines = list(csv.reader(text.splitlines(), delimiter=delimiter))
        has_header = _is_enabled(options.get("header"))
        names = lines[0] if has_header and lines else [f"_c{index}" for index in range(max(map(len, lines), default=0))]
        return [dict(zip(names, line, strict=False)) for line in lines[has_header:] if line]
    try:
        document = json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.splitlines() if line.strip()]
    return document if isinstance(document, list) else [document]


def _is_enabled(option: Value) -> bool:
    return option is True or (type(option) is str and option.lower() == "true")


def get_schema_names(schema: Value) -> list[str]:
    """Return the column names of a list of names, a DDL string or a StructType. Empty if they are unknown."""
    if type(schema) is str:
        return _COLUMN_DEFINITION.findall(re.sub(r"<.*?>+|\(.*?\)", "", schema))
    if type(schema) is Handle and schema.kind == "struct_type":
        schema = schema.state["fields"]
    if not isinstance(schema, (list, tuple)) or not getattr(schema, "is_exact", True):
        return []
    names: list[Value] = [item.state.get("name") if type(item) is Handle else item for item in schema]
    return names if all(type(name) is str for name in names) else []


def _build_literal_rows(session: Session, data: Value, schema: Value) -> ListValue | None:
    if type(data) is not ListValue:
        return None
    names = get_schema_names(schema)
    rows = session.create_list(is_exact=data.is_exact)
    for record in data:
        if isinstance(record, (list, tuple)) and len(record) == len(names):
            record = dict(zip(names, record, strict=True))
        if not isinstance(record, dict):
            return None
        rows.append(create_row(session, record))
    return rows


def create_row(session: Session, fields: dict[str, Value]) -> Namespace:
    row = session.create_dict(fields)
    row.default_factory = ROW_MARKER
    return row


def _apply_operation(session: Session, dataframe: DataFrame, rows: ListValue) -> ListValue | None:
    operation, operands = dataframe.operation, dataframe.arguments[1:]
    if operation in _IDENTITY_OPERATIONS:
        return rows
    if operation in _SUBSET_OPERATIONS:
        return session.create_list(rows, is_exact=False)
    if operation in ("map", "flatMap") and operands:
        results = [call_value(session, operands[0], (row,), {}) for row in limit_iterations(session, rows)]
        items = results if operation == "map" else [*convert_to_items(session, result) for result in results]
        return session.create_list(items, is_exact=rows.is_exact)
    if not all(type(row) is Namespace for row in rows):
        return None
    if operation == "toJSON":
        texts = (json.dumps(convert_to_json(session, row), ensure_ascii=False) for row in rows)
        return session.create_list(texts, is_exact=rows.is_exact)
    if operation in ("filter", "where") and operands:
        results = [evaluate_condition(session, operands[0], row) for row in rows]
        kept_rows = (row for row, result in zip(rows, results, strict=True) if result is not False)
        return session.create_list(kept_rows, is_exact=rows.is_exact and None not in results)
    projections = [project_row(session, operation, operands, row) for row in rows]
    if None in projections:
        return None
    return session.create_list(
        (create_row(session, fields) for projection in projections for fields in projection or ()),
        is_exact=rows.is_exact,
    )
