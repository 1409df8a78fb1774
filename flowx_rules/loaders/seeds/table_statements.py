"""Applies the statements that define or change tables, and decides which of them may take effect."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlglot import exp

from flowx_rules.languages.sql.blocks import Statement
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.statements import read_object_kind
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until
from flowx_rules.loaders.seeds.logic import Cell
from flowx_rules.loaders.seeds.modifications import Modification, build_records, insert_records, list_insert_columns
from flowx_rules.loaders.seeds.results import UNKNOWN_RESULT, QueryResult, UnsupportedSqlError
from flowx_rules.loaders.seeds.schema import (
    ColumnDefinition,
    find_verb,
    get_name,
    iter_column_definitions,
    iter_tokens,
    take_target,
)
from flowx_rules.loaders.seeds.session import SeedFrame, SeedSession, get_text
from flowx_rules.loaders.seeds.tables import SeedTable
from flowx_rules.symbolic.slots import make_derived_slot

TABLE_VERBS = parse_word_set("INSERT MERGE UPDATE DELETE TRUNCATE CREATE ALTER DROP BULK COPY")


class TableStatements:
    """Only temporary tables change, and during deployment the tables whose last name part is in `needed_names`."""

    def __init__(self, session: SeedSession, needed_names: Collection[str]) -> None:
        self._session = session
        self._needed_names = needed_names

    def execute_statement(self, statement: Statement, frame: SeedFrame) -> None:
        verb, index = find_verb(statement.tokens)
        cursor = Cursor(statement.tokens, index)
        if verb in ("CREATE", "ALTER", "DROP") and read_object_kind(cursor) != "TABLE":
            return
        cursor.accept_word("INSERT")  # BULK INSERT
        name = take_target(cursor)
        if verb in ("UPDATE", "DELETE"):  # The target may be an alias.
            if self.mentions_writable_table(statement):
                self._apply_change(statement.text, frame)
        elif self._is_writable(name):
            table = self._session.get_table(name, frame)
            try:
                self._apply_to_table(verb, table, statement, cursor, frame)
            except UnsupportedSqlError:
                self._session.store.mark_incomplete(table)
        elif verb in ("INSERT", "MERGE"):
            self._session.last_identity = make_derived_slot("identity", statement.text, *frame.variables.values())
        # The rows that OUTPUT ... INTO inserts are not computed.
        output_cursor = Cursor(statement.tokens)
        if output_cursor.seek_word("OUTPUT") and output_cursor.seek_word("INTO"):
            self._mark_incomplete(get_name(output_cursor.peek_token()), frame)

    def execute_select_into(self, statement: Statement, frame: SeedFrame) -> None:
        cursor = Cursor(statement.tokens)
        cursor.seek_word("INTO")
        name = cursor.peek_token().name
        if not self._is_writable(name):
            return
        table = self._session.get_table(name, frame)
        try:
            query = self._session.parser.parse_statement(statement.text).copy()
            for into in list(query.find_all(exp.Into)):
                into.pop()
            result = self._session.run_query(statement.text, query.copy, frame)
            names = [name.lower() for name in result.columns]
            self._session.store.define_table(table, map(ColumnDefinition, names))
            insert_records(self._session, table, build_records(names, result.rows))
        except UnsupportedSqlError:
            self._session.store.mark_incomplete(table)

    def mentions_writable_table(self, statement: Statement) -> bool:
        return any(self._is_writable(get_name(token)) for token in statement.tokens)

    def insert_results(self, statement: Statement, result_sets: Sequence[QueryResult], frame: SeedFrame) -> None:
        """Apply `INSERT ... EXEC`, given the `result_sets` of the call."""
        cursor = Cursor(statement.tokens, 1)
        name = take_target(cursor)
        if not self._is_writable(name):
            return
        table = self._session.get_table(name, frame)
        names = _parse_column_list(cursor) or list_insert_columns(table)
        try:
            if not result_sets or UNKNOWN_RESULT in result_sets:
                raise UnsupportedSqlError("the result of the call is unknown")
            insert_records(self._session, table, build_records(names, [*result.rows for result in result_sets]))
        except UnsupportedSqlError:
            self._session.store.mark_incomplete(table)

    def mark_targets_incomplete(self, tokens: Sequence[Token], frame: SeedFrame) -> None:
        """Record that the unevaluated code `tokens` may insert rows."""
        for previous, token, _ in iter_tokens(tokens):
            if previous.word in ("INSERT", "MERGE", "INTO"):
                self._mark_incomplete(token.name, frame)

    def _mark_incomplete(self, name: Name, frame: SeedFrame) -> None:
        if self._is_writable(name):
            self._session.store.mark_incomplete(self._session.get_table(name, frame))

    def _is_writable(self, name: Name) -> bool:
        if name and name[-1].startswith(("#", "@")):
            return True
        return bool(name) and self._session.is_deploying and name[-1].lower() in self._needed_names

    def _can_change_rows(self, table: SeedTable) -> bool:
        """Return whether the current script is known to run after every script that filled `table`."""
        session = self._session
        if table.is_temporary or not session.is_deploying:
            return table.is_temporary
        directory = posixpath.dirname(session.script_path)
        return all(
            path == session.script_path or (session.is_script_ordered and posixpath.dirname(path) == directory)
            for path in table.files
        )

    def _apply_change(self, text: str, frame: SeedFrame) -> None:
        with suppress(UnsupportedSqlError):  # The rows keep their seeded values.
            Modification(self._session, text, frame, self._can_change_rows).apply_statement()

    def _apply_to_table(
        self, verb: str, table: SeedTable, statement: Statement, cursor: Cursor, frame: SeedFrame
    ) -> None:
        can_reset = self._can_change_rows(table) and not frame.is_conditional
        match verb:
            case "INSERT":
                self._insert_rows(table, statement, cursor, frame)
            case "MERGE":
                Modification(self._session, statement.text, frame, self._can_change_rows).apply_statement()
            case "TRUNCATE" | "DROP":
                if can_reset:
                    self._session.store.clear_table(table)
            case "CREATE" if cursor.peek_token().is_group:
                if table.is_temporary or not table.row_count:
                    self._session.define_table(table, cursor.peek_token().children, frame.source)
            case "ALTER":
                if cursor.seek_word("ADD"):
                    self._alter_table(table, cursor.get_remaining(), frame)
            case _:
                raise UnsupportedSqlError("the rows come from outside the script")

    def _alter_table(self, table: SeedTable, tokens: Sequence[Token], frame: SeedFrame) -> None:
        self._session.register_defaults(tokens, frame.source)
        cursor = Cursor(tokens)
        if (
            cursor.seek_word("DEFAULT")
            and (default := take_until(cursor.get_remaining(), ("FOR",)))
            and cursor.seek_word("FOR")
        ):
            name = "".join(cursor.peek_token().name[-1:]).lower()
            if name in table.columns:
                table.columns[name] = table.columns[name]._replace(default=default)
        else:
            self._session.store.add_columns(table, iter_column_definitions(tokens))

    def _insert_rows(self, table: SeedTable, statement: Statement, cursor: Cursor, frame: SeedFrame) -> None:
        if statement.second_word == "OVERWRITE" and self._can_change_rows(table) and not frame.is_conditional:
            self._session.store.clear_table(table)
        names = _parse_column_list(cursor) or list_insert_columns(table)
        if cursor.accept_word("VALUES"):
            # Token by token, because most seed data has this form and few of its values need sqlglot.
            row_tokens = [token.children for token in take_until(cursor.get_remaining(), ("ON",)) if token.is_group]
            insert_records(self._session, table, [self._evaluate_row(names, row, frame) for row in row_tokens])
        elif merge := next((token for token in statement.tokens if token.first_child.word == "MERGE"), None):
            # `INSERT ... FROM (MERGE ... OUTPUT ...)` inserts a new version of each row that the MERGE updates.
            _, verb_end = find_verb(statement.tokens)
            ctes = get_text(statement.tokens[: verb_end - 1], frame.source)
            text = f"{ctes} {get_text(merge.children, frame.source)}"
            if Modification(self._session, text, frame, self._can_change_rows).apply_statement():
                self._session.store.mark_incomplete(table)
        else:
            Modification(self._session, statement.text, frame, self._can_change_rows).apply_statement()

    def _evaluate_row(self, names: Sequence[str], tokens: Sequence[Token], frame: SeedFrame) -> dict[str, Cell]:
        values = split_tokens(tokens, (",",))
        if len(values) != len(names):
            raise UnsupportedSqlError("the number of values differs from the number of columns")
        return {
            name: self._session.evaluate_expression(value, frame)
            for name, value in zip(names, values, strict=True)
            if Cursor(value).peek_token().word != "DEFAULT"
        }


def _parse_column_list(cursor: Cursor) -> list[str]:
    """Consume the column list of an INSERT, and any table hint before it. Return the lower-case names."""
    if cursor.accept_word("WITH"):
        cursor.consume_token()
    column_list = cursor.accept_group()
    return [token.name[-1].lower() for token in column_list.children if token.name] if column_list else []
