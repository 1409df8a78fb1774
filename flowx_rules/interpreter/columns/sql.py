"""Records the columns that the statements of a query, script or procedure call write."""

import re

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.columns.tables import TableColumns
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.languages.sql.effects import FileReference, SqlEffects, SqlStatement, SqlTransfer
from flowx_rules.languages.sql.names import Name
from flowx_rules.locations import Store
from flowx_rules.symbolic.columns import Column, ColumnSet, create_table_columns, create_unknown_columns, union_by_name
lazy from flowx_rules.languages.sql_columns import SqlSession, TableWrite

# These statements load or move whole rows.
_ROW_COPY = re.compile(r"(?:COPY|BULK|LOAD|ALTER|RENAME)\b", re.IGNORECASE)
_WRITE_KEYWORD = re.compile(r"\b(?:INSERT|UPDATE|MERGE|UPSERT|CREATE|INTO)\b", re.IGNORECASE)


def record_sql_columns(
    context: ActivityContext,
    store: Store,
    effects: SqlEffects,
    position: SourcePosition | None = None,
    input_columns: ColumnSet | None = None,
) -> ColumnSet:
    """Record the writes of `effects`, whose accesses are already recorded, and return the columns of its result set.

    `position` is that of SQL which has none of its own. `input_columns` are the rows of a table-valued parameter.
    """
    if not effects.statements:
        return _describe_unknown_result(effects)
    recorder = _StatementRecorder(context, store, effects, position, input_columns)
    for statement in effects.statements:
        recorder.record_statement(statement)
    results = recorder.session.results
    if len(results) == 1:
        return results[0]
    return union_by_name(*results) if results else _describe_unknown_result(effects)


def _describe_unknown_result(effects: SqlEffects) -> ColumnSet:
    if effects.procedures:
        return create_unknown_columns("the rows come from a procedure with no definition")
    return create_unknown_columns(str(next(iter(effects.unresolved), "the columns of the query are not analyzed")))


class _StatementRecorder:
    def __init__(
        self,
        context: ActivityContext,
        store: Store,
        effects: SqlEffects,
        position: SourcePosition | None,
        input_columns: ColumnSet | None,
    ) -> None:
        self.session = SqlSession(input_columns)
        self._context = context
        self._effects = effects
        self._position = position
        self._tables = TableColumns(context, store)
        self._transfers: dict[SourcePosition | None, list[SqlTransfer]] = {}
        for transfer in effects.transfers:
            if transfer.write and not transfer.is_clear:
                self._transfers.setdefault(transfer.position, []).append(transfer)

    def record_statement(self, statement: SqlStatement) -> None:
        def resolve_name(name: Name) -> ColumnSet:
            if name in (("inserted",), ("deleted",)) and name not in statement.names:
                changed = (item.write for item in self._effects.transfers if isinstance(item.write, tuple))
                name = self._tables.find_trigger_table(statement.routine, changed) or name
            return self._tables.resolve_written_name(name, statement.names)

        if _ROW_COPY.match(statement.text):
            self._record_row_copies(statement)
            return
        output = self.session.execute_statement(
            statement.text,
            statement.dialect,
            resolve_name,
            self._tables.resolve_function,
            statement.routine,
            is_result=statement.is_result,
        )
        for write in output.writes:
            self._record_write(statement, write)
        if output.error and _WRITE_KEYWORD.search(statement.text):
            for transfer in self._list_transfers(statement):
                self._record_columns(statement, create_unknown_columns(output.error), transfer.write)
        if output.references and not self._context.invocation.uses_defaults:
            references = self._context.factory_context.trace.column_references
            references.setdefault(self._context.activity_key, set()).update(output.references)

    def _list_transfers(self, statement: SqlStatement) -> list[SqlTransfer]:
        """Return the transfers that can be those of `statement`. Inline statements have no position to match."""
        tables = set(statement.names.values())
        return [transfer for transfer in self._transfers.get(statement.position, ()) if transfer.write in tables]

    def _record_row_copies(self, statement: SqlStatement) -> None:
        """The columns are paired by position, so a name is only a candidate."""
        for transfer in self._list_transfers(statement):
            for read in transfer.reads:
                if isinstance(read, FileReference) or read in statement.names.values():
                    wildcard = create_table_columns(self._tables.find_location(read, is_read=True)).columns[0]
                    self._record_columns(statement, ColumnSet((wildcard.copy_as_candidate(),)), transfer.write)

    def _record_write(self, statement: SqlStatement, write: TableWrite) -> None:
        name = statement.names.get(write.name, write.name)
        if write.kind in ("schema", "create"):
            self._tables.define_schema(name, write.columns if write.kind == "schema" else _strip_values(write.columns))
        self._record_columns(statement, ColumnSet() if write.kind == "schema" else write.columns, name)
        if write.kind == "create":  # CREATE EXTERNAL TABLE AS SELECT also writes the directory that it names.
            for transfer in self._transfers.get(statement.position, ()):
                file = transfer.write
                if isinstance(file, FileReference) and file.path.rstrip("/").rpartition("/")[2] in statement.text:
                    self._record_columns(statement, write.columns, file)

    def _record_columns(self, statement: SqlStatement, columns: ColumnSet, target: Name | FileReference | None) -> None:
        if target and (sink := self._tables.find_location(target, is_read=False)):
            self._context.record_columns(columns, sink, statement.position or self._position)


def _strip_values(columns: ColumnSet) -> ColumnSet:
    return ColumnSet(tuple(Column(column.name) for column in columns.columns))
