"""Records the column lineage of the DataFrames and Spark SQL statements that a notebook writes."""

from collections import defaultdict
from collections.abc import Callable

from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.notebooks.locator import Locator
from flowx_rules.interpreter.records import DataAccess
from flowx_rules.languages.python.column_expressions import DIALECT
from flowx_rules.languages.python.dataframe_columns import DataFrameAnalyzer
from flowx_rules.languages.python.effects import (
    AccessKind,
    DatabaseQuery,
    Effects,
    Reference,
    TableDefinition,
    TableReference,
)
from flowx_rules.languages.sql import Name
from flowx_rules.languages.sql_columns import analyze_statement
from flowx_rules.symbolic.columns import ColumnSet, create_table_columns, create_unknown_columns, union_by_name


def record_column_lineage(
    context: ActivityContext,
    locator: Locator,
    effects: Effects,
    get_accesses: Callable[[AccessKind, Reference], list[DataAccess]],
) -> None:
    """`get_accesses` returns what was recorded for a reference of `effects`."""

    def resolve_source(reference: Reference, names: list[str]) -> ColumnSet:
        accesses = get_accesses("read", reference)
        if not accesses:
            return create_unknown_columns("the source is known only at run time")
        if isinstance(reference, DatabaseQuery):
            return _resolve_query(reference.text, accesses)
        return create_table_columns(accesses[0].location, names)

    definitions: defaultdict[str, list[TableDefinition]] = defaultdict(list)
    for definition in effects.table_definitions:
        definitions[_get_table_key(locator, definition.table)].append(definition)
    analyzer = DataFrameAnalyzer(resolve_source)
    for index, (transfer, written_data) in enumerate(effects.transfers.items()):
        table_key = _get_table_key(locator, transfer.write) if isinstance(transfer.write, TableReference) else ""
        try:
            target_names = _list_target_names(analyzer, definitions[table_key], index)
            columns = union_by_name(*(analyzer.get_written_columns(data, target_names) for data in written_data))
        except RecursionError:
            columns = create_unknown_columns("the DataFrame operations are nested too deeply")
        for write in get_accesses("write", transfer.write)[:1]:
            context.record_columns(columns, write.location, transfer.position)


def _get_table_key(locator: Locator, table: TableReference) -> str:
    """Return a key that is equal for all spellings of the name of `table`."""
    location = locator.locate_table(table).location
    return f"{location.store.id}|{location.text}"


def _list_target_names(
    analyzer: DataFrameAnalyzer, definitions: list[TableDefinition], transfer_index: int
) -> list[str]:
    """Return the columns that a table with `definitions` has at a transfer, or none if they are not all known."""
    statement = None
    for definition in definitions:
        if definition.transfer_count <= transfer_index and (statement is None or not definition.is_conditional):
            statement = definition.statement
    columns = analyzer.get_columns(statement)
    return [] if columns.wildcards else [column.name for column in columns.columns]


def _resolve_query(text: str, accesses: list[DataAccess]) -> ColumnSet:
    def resolve_table(name: Name) -> ColumnSet:
        for access in accesses:
            if access.location.segments[-len(name[-2:]) :] == name[-2:]:
                return create_table_columns(access.location)
        return create_unknown_columns("a table of a JDBC query is not resolved")

    statement = analyze_statement(text, accesses[0].location.store.kind.language or DIALECT, resolve_table)
    return statement.result or create_unknown_columns("the JDBC statement has no result")
