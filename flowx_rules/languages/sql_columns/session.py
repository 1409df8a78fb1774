"""Resolves temporary tables and variables across the statements of one script."""

import re
from collections.abc import Hashable

from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql_columns.queries import FunctionResolver, TableResolver
from flowx_rules.languages.sql_columns.results import StatementColumns, TableWrite
from flowx_rules.languages.sql_columns.statements import EXEC_RESULT, analyze_statement
from flowx_rules.symbolic.columns import (
    Column,
    ColumnSet,
    assign_by_position,
    create_unknown_columns,
    merge_columns,
    union_by_name,
)

# sqlglot does not parse conditions and cursors as statements.
_CONDITION = re.compile(r"\A(?:IF|ELSIF|ELSEIF|WHILE)\b", re.IGNORECASE)
_CURSOR = re.compile(
    r"DECLARE\s++(?P<name>\w++)[\w\s]*?\bCURSOR\b[\w\s]*?\bFOR\b(?P<query>.*)", re.IGNORECASE | re.DOTALL
)
_FETCH = re.compile(r"FETCH\b[\w\s]*?\b(?P<name>\w++)\s++INTO\s(?P<variables>.*)", re.IGNORECASE | re.DOTALL)
_TEMPORARY_TARGET = re.compile(r"\b(?:INTO|INSERT|UPDATE|MERGE)\s++\[?([#@]\w+)", re.IGNORECASE)


class SqlSession:
    """The state of one connection. Branches are not tracked, so a write adds to the earlier values of its target."""

    def __init__(self, table_parameter: ColumnSet | None = None) -> None:
        """`table_parameter` gives the columns of a table variable that no statement declares."""
        self.results: list[ColumnSet] = []  # The result sets that no `INSERT ... EXEC` has consumed.
        self._table_parameter = table_parameter
        self._tables: dict[tuple[Hashable, Name], ColumnSet] = {}
        self._cursors: dict[str, ColumnSet] = {}
        self._variables: dict[Hashable, dict[str, Column]] = {}

    def execute_statement(
        self,
        text: str,
        dialect: str,
        resolve_table: TableResolver,
        resolve_function: FunctionResolver | None = None,
        routine: Hashable = None,
        *,
        is_result: bool = True,
    ) -> StatementColumns:
        """Analyze the next statement. The output lists only the writes to permanent tables.

        `routine` identifies the procedure or batch that holds the statement, which is the scope of its variables.
        `is_result` says whether a query returns its rows to the caller.
        """

        def resolve_session_table(name: Name) -> ColumnSet:
            if name == EXEC_RESULT:
                return self.results.pop() if self.results else create_unknown_columns("EXEC returns no known result")
            if (columns := self._tables.get(_get_key(name, routine))) is not None:
                return columns
            if not _has_temporary_prefix(name):
                return resolve_table(name)
            if self._table_parameter and name[0].startswith("@"):
                return self._table_parameter
            return create_unknown_columns(f"no analyzed statement fills `{name[-1]}`")

        variables = self._variables.setdefault(routine, {})
        cursor = _CURSOR.match(text)
        if fetch := _FETCH.match(text):
            output = self._fetch_row(fetch["name"], re.findall(r"\w+", fetch["variables"]))
        else:
            query = cursor["query"] if cursor else _CONDITION.sub("SELECT 1 WHERE", text)
            output = analyze_statement(
                query, dialect, resolve_session_table, resolve_function=resolve_function, variables=variables
            )
        if output.result and cursor:
            self._cursors[cursor["name"].lower()] = output.result
        elif output.result and (is_result or output.writes):
            self.results.append(output.result)
        for column in output.assignments:
            key = column.name.lower()
            variables[key] = merge_columns([column, variables[key]]) if key in variables else column
        if output.error and (target := _TEMPORARY_TARGET.search(text)):
            self._mark_incomplete(_get_key((target[1].lower(),), routine), output.error)
        output.writes = [write for write in output.writes if not self._apply_temporary_write(write, routine)]
        return output

    def _fetch_row(self, cursor_name: str, variable_names: list[str]) -> StatementColumns:
        row = self._cursors.get(cursor_name.lower()) or create_unknown_columns("a cursor has no known query")
        return StatementColumns(assignments=list(assign_by_position(variable_names, row)))

    def _mark_incomplete(self, key: tuple[Hashable, Name], reason: str) -> None:
        names = [column.name for column in self._tables[key].columns] if key in self._tables else ["*"]
        unknown = ColumnSet(tuple(Column(name, gap=reason) for name in names))
        self._tables[key] = union_by_name(self._tables[key], unknown) if key in self._tables else unknown

    def _apply_temporary_write(self, write: TableWrite, routine: Hashable) -> bool:
        """Return False if `write` is to a permanent table."""
        key = _get_key(write.name, routine)
        if not (write.is_temporary or key in self._tables or _has_temporary_prefix(write.name)):
            return False
        if key not in self._tables or write.kind in ("schema", "create", "view"):
            self._tables[key] = write.columns
        else:
            self._tables[key] = _merge_write(self._tables[key], write.columns)
        return True


def _merge_write(existing: ColumnSet, written: ColumnSet) -> ColumnSet:
    """A column that `written` lacks keeps its values, and one that `existing` represents by a wildcard is certain."""
    if written.wildcards:
        return union_by_name(existing, written)
    merged = []
    for column in written.columns:
        previous = existing.find_column(column.name)
        merged.append(merge_columns([previous, column]) if previous else column)
    return existing.copy_with_columns(merged).add_dependencies(written.indirect)


def _get_key(name: Name, routine: Hashable) -> tuple[Hashable, Name]:
    if name and name[-1].startswith("#"):
        return None, name[-1:]
    return (routine if name and name[0].startswith("@") else None), name


def _has_temporary_prefix(name: Name) -> bool:
    return bool(name) and name[-1].startswith(("#", "@")) and not name[-1].startswith("##")
