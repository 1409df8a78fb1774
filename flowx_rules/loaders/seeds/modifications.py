"""Applies INSERT, UPDATE, DELETE and MERGE. Each is a read-only query, followed by changes to single rows."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from sqlglot import exp

from flowx_rules.loaders.seeds.logic import Cell, merge_cells
from flowx_rules.loaders.seeds.results import QueryResult, UnsupportedSqlError
from flowx_rules.loaders.seeds.session import SeedFrame, SeedSession
from flowx_rules.loaders.seeds.syntax import get_table_name
from flowx_rules.loaders.seeds.tables import SeedTable

type _Change = Callable[[], None]


class Modification:
    """One statement. `can_change_rows` tells whether it may update or delete the existing rows of a table."""

    def __init__(
        self, session: SeedSession, text: str, frame: SeedFrame, can_change_rows: Callable[[SeedTable], bool]
    ) -> None:
        self._session = session
        self._text = text
        self._frame = frame
        self._can_change_rows = can_change_rows
        self._tree = session.parser.parse_statement(text)

    def apply_statement(self) -> int:
        """Apply the statement. Return the number of existing rows that it matches."""
        match self._tree:
            case exp.Insert():
                self._apply_insert(self._tree)
                return 0
            case exp.Update() | exp.Delete():
                return self._apply_update_or_delete(self._tree)
            case exp.Merge():
                return self._apply_merge(self._tree)
        raise UnsupportedSqlError("not a data modification")

    def _get_table(self, node: exp.Expr) -> SeedTable:
        return self._session.get_table(get_table_name(node), self._frame)

    def _run_query(self, key: Hashable, build_query: Callable[[], exp.Expr]) -> QueryResult:
        def build_with_ctes() -> exp.Expr:
            query = build_query()
            if ctes := self._tree.args.get("with_"):
                query = query.copy()
                query.set("with_", ctes.copy())
            return query

        return self._session.run_query((self._text, key), build_with_ctes, self._frame)

    def _apply_insert(self, insert: exp.Insert) -> None:
        table = self._get_table(insert.this)
        names = [column.name.lower() for column in insert.this.expressions] or list_insert_columns(table)
        source = insert.expression
        if source is None:
            raise UnsupportedSqlError("the statement has no source")
        records = []
        if isinstance(source, exp.Values):
            for index, row in enumerate(source.expressions):
                row_names, expressions = _omit_defaults(names, row.expressions)
                result = self._run_query(index, partial(_build_select, expressions))
                records += build_records(row_names, result.rows)
        else:
            for index, query in enumerate(_split_union(source)):
                records += build_records(names, self._run_query(index, query.unnest).rows)
        insert_records(self._session, table, records)

    def _apply_update_or_delete(self, statement: exp.Update | exp.Delete) -> int:
        if isinstance(statement, exp.Update):
            target, from_clause = statement.this, statement.args.get("from_")
            source = from_clause.this if from_clause else None
        else:
            target, source = (statement.args.get("tables") or [statement.this])[0], statement.this or None
        sources = [source, *(join.this for join in source.args.get("joins") or ())] if source else []
        # In T-SQL, the target may be an alias or a table of the FROM clause.
        listed_target = next((node for node in sources if target.name.lower() == node.alias.lower()), None)
        listed_target = listed_target or next(
            (node for node in sources if node.name.lower() == target.name.lower()), None
        )
        from_items = sources[:1] if listed_target else [target, *sources[:1]]
        target = listed_target or target
        if statement.args.get("limit") or not self._can_change_rows(self._get_table(target)):
            return 0
        where = statement.args.get("where")
        assignments = statement.expressions if isinstance(statement, exp.Update) else None
        change, row_ids = self._prepare_change(0, target, from_items, where.this if where else None, assignments, set())
        change()
        return len(row_ids)

    def _prepare_change(
        self,
        key: Hashable,
        target: exp.Expr,
        from_items: Sequence[exp.Expr],
        condition: exp.Expr | None,
        assignments: Sequence[exp.Expr] | None,
        excluded_row_ids: set[int],
    ) -> tuple[_Change, set[int]]:
        """Select the rows to update by `assignments`, or to delete if that is None. Return the change and the rows."""
        table = self._get_table(target)
        if not all(isinstance(assignment, exp.EQ) for assignment in assignments or ()):
            raise UnsupportedSqlError("an assignment is not `column = value`")
        names = [assignment.this.name.lower() for assignment in assignments or ()]
        alias = target.alias or get_table_name(target)[-1].lstrip("#@")
        projections = [exp.column(name, alias) for name in ("_rowid_", *names)]
        projections += [assignment.expression for assignment in assignments or ()]
        result = self._run_query(key, partial(_build_select, projections, from_items, condition))
        rows = {row[0]: row[1:] for row in result.rows if isinstance(row[0], int) and row[0] not in excluded_row_ids}
        is_undecided = result.is_superset or self._frame.is_conditional
        store = self._session.store

        def apply_change() -> None:
            if assignments is None:
                if not is_undecided:
                    store.delete_rows(table, set(rows))
                return
            for row_id, row in rows.items():
                old_cells, new_cells = row[: len(names)], row[len(names) :]
                cells = map(merge_cells, zip(old_cells, new_cells, strict=True)) if is_undecided else new_cells
                known_cells = {name: cell for name, cell in zip(names, cells, strict=True) if name in table.columns}
                if known_cells:
                    store.update_row(table, row_id, known_cells)

        return apply_change, set(rows)

    def _apply_merge(self, merge: exp.Merge) -> int:
        target, source, on = merge.this, merge.args["using"], merge.args.get("on")
        table = self._get_table(target)
        changes: list[_Change] = []
        matched_row_ids: set[int] = set()
        for index, clause in enumerate(merge.args["whens"].expressions):
            action = clause.args["then"]
            conditions = [clause.args["condition"]] if clause.args.get("condition") else []
            if isinstance(action, exp.Insert):
                names = [column.name.lower() for column in action.this.expressions] if action.this else []
                values = action.expression.expressions if action.expression else []
                names, values = _omit_defaults(names or list_insert_columns(table), values)
                condition = exp.and_(_build_not_exists(target, on), *conditions)
                result = self._run_query(index, partial(_build_select, values, [source], condition))
                changes.append(partial(insert_records, self._session, table, build_records(names, result.rows)))
            elif table.row_count and self._can_change_rows(table):
                is_matched = clause.args.get("matched")
                from_items = [target, source] if is_matched else [target]
                condition = exp.and_(on if is_matched else _build_not_exists(source, on), *conditions)
                assignments = action.expressions if isinstance(action, exp.Update) else None
                change, row_ids = self._prepare_change(
                    index, target, from_items, condition, assignments, matched_row_ids
                )
                changes.append(change)
                matched_row_ids |= row_ids
        for change in changes:  # Every clause sees the table as it was before the statement.
            change()
        return len(matched_row_ids)


def list_insert_columns(table: SeedTable) -> list[str]:
    """Return the columns that an INSERT without a column list fills."""
    return [name for name, column in table.columns.items() if not column.identity and not column.is_computed]


def build_records(names: Sequence[str], rows: Sequence[Sequence[Cell]]) -> list[dict[str, Cell]]:
    if any(len(row) != len(names) for row in rows):
        raise UnsupportedSqlError("the number of values differs from the number of columns")
    return [dict(zip(names, row, strict=True)) for row in rows]


def insert_records(session: SeedSession, table: SeedTable, records: Sequence[dict[str, Cell]]) -> None:
    if records:
        session.store.insert_rows(table, records)
        session.last_identity = table.last_identity or table.make_unknown_cell(f"identity#{table.row_count}")
        table.files.add(session.script_path)


def _omit_defaults(names: Sequence[str], values: Sequence[exp.Expr]) -> tuple[list[str], list[exp.Expr]]:
    """Return `names` and `values` without the columns whose value is the keyword DEFAULT."""
    if len(names) != len(values):
        raise UnsupportedSqlError("the number of values differs from the number of columns")
    indexes = [index for index, value in enumerate(values) if value.sql().upper() != "DEFAULT"]
    return [names[index] for index in indexes], [values[index] for index in indexes]


def _split_union(query: exp.Expr) -> list[exp.Expr]:
    """Return the operands of a chain of UNION ALL, which may be longer than SQLite allows."""
    operands = []
    while type(query) is exp.Union and not any(query.args.get(key) for key in ("distinct", "with_", "limit")):
        operands.append(query.expression)
        query = query.this
    return [query, *reversed(operands)]


def _build_select(
    projections: Sequence[exp.Expr], from_items: Sequence[exp.Expr] = (), condition: exp.Expr | None = None
) -> exp.Select:
    select = exp.Select(expressions=[projection.copy() for projection in projections])
    if from_items:
        select.set("from_", exp.From(this=from_items[0].copy()))
        select.set("joins", [exp.Join(this=item.copy()) for item in from_items[1:]])
    if condition:
        select.set("where", exp.Where(this=condition.copy()))
    return select


def _build_not_exists(source: exp.Expr, condition: exp.Expr | None) -> exp.Expr:
    return exp.Not(this=exp.Exists(this=_build_select([exp.Literal.number(1)], [source], condition)))
