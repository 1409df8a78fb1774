"""Finds the rows of a FROM clause: in a local table, a VALUES list, a split string, or the database's seed data."""

from collections.abc import Callable, Mapping, Sequence

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.conditions import ConditionEvaluator
from flowx_rules.languages.sql.local_tables import Row, parse_column_names
from flowx_rules.languages.sql.names import parse_word_set
from flowx_rules.languages.sql.session import Frame
from flowx_rules.languages.sql.string_functions import is_integer, quote_literal
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until
from flowx_rules.languages.sql.values import QUERY_RESULT, SEEDED, Alternative, SqlValue, add_guard
from flowx_rules.symbolic.slots import has_slot, make_slot

_EXPRESSION_KEYWORDS = parse_word_set("CASE WHEN THEN ELSE END AND OR NOT IS NULL IN LIKE BETWEEN DISTINCT")
_CLAUSE_TERMINATORS = ("WHERE", "GROUP", "ORDER")

# Evaluates an expression, given the values of its column references.
type Evaluate = Callable[[Sequence[Token], Mapping[Token, SqlValue]], SqlValue]


def find_columns(frame: Frame, tokens: Sequence[Token]) -> list[Token]:
    """Return the tokens of an expression that are column references."""
    columns = []
    cursor = Cursor(tokens)
    while cursor:
        previous, token = cursor.peek_token(-1), cursor.consume_token()
        if token.word in ("AS", "COLLATE", "WITHIN"):
            break
        if token.is_group and token.first_child.word != "SELECT":
            has_type_argument = previous.word in ("CONVERT", "TRY_CONVERT")
            columns += find_columns(
                frame, split_tokens(token.children, (",",))[-1] if has_type_argument else token.children
            )
        elif token.name and not cursor.peek_token().is_group:
            is_value = token.is_variable or token.is_slot or token.word in frame.variables
            if not is_value and token.word not in _EXPRESSION_KEYWORDS:
                columns.append(token)
    return columns


class RowReader:
    """Reads the query `tokens`, which has a FROM clause. Each row that it can select is one outcome of a choice."""

    def __init__(self, frame: Frame, tokens: Sequence[Token], evaluate: Evaluate) -> None:
        self._frame = frame
        self._values = frame.session.values
        self._evaluate = evaluate
        self._common_tables = take_until(tokens, ("SELECT",)) if tokens[0].word == "WITH" else ()
        self._from_clause = take_until(tokens[len(take_until(tokens, ("FROM",))) :], ("FOR", "OPTION", "INTO"))
        self._query_id = f"query at {frame.routine}:{tokens[0].start}"

    def read_columns(self, columns: Sequence[Token]) -> dict[Token, SqlValue]:
        """Return the value of each of `columns`, which is unknown unless the rows are known."""
        values = (self._read_local_columns(columns) or self._read_seeded_columns(columns)) if columns else None
        if values:
            return dict(zip(columns, values, strict=True))
        dependencies = {QUERY_RESULT, self._query_id}
        for variable in self._frame.find_variables(self._from_clause):
            dependencies |= self._values.get_dependencies(variable.value)
        return {column: self._values.make_unknown(dependencies) for column in columns}

    def _read_local_columns(self, columns: Sequence[Token]) -> list[SqlValue] | None:
        from_item = take_until(self._from_clause[1:], _CLAUSE_TERMINATORS)
        if any(token.word in ("JOIN", "APPLY", ",", "UNION") for token in self._from_clause):
            return None
        rows = self._list_rows(Cursor(from_item))
        if not rows or len(rows) > limits.VALUE_ALTERNATIVES:
            return None
        self._frame.session.steps.add_steps(len(rows) * (len(columns) + len(self._from_clause)))
        is_table = self._frame.get_local_table(from_item[0].name) is not None
        choice = self._values.get_row_choice(self._render_tokens(from_item[:1] if is_table else from_item))
        selected = [(index, row) for index, row in enumerate(rows) if self._may_select(row, choice)]
        if not selected:
            return None
        return [
            tuple([*add_guard(self._get_cell(row, column), (choice, index)) for index, row in selected])
            for column in columns
        ]

    def _get_cell(self, row: Row, column: Token) -> SqlValue:
        return row.get(column.name[-1]) or self._values.make_unknown()

    def _list_rows(self, from_item: Cursor) -> list[Row]:
        first = from_item.consume_token()
        if first.first_child.word == "VALUES":  # `(VALUES (...), (...)) alias (columns)`
            names = parse_column_names(from_item.tokens[-1])
            return [evaluate_row(names, group, self._evaluate) for group in first.children if group.is_group]
        if first.word == "STRING_SPLIT" and len(arguments := split_tokens(from_item.peek_token().children, (",",))) > 1:
            return self._split_string(self._evaluate(arguments[0], {}), self._evaluate(arguments[1], {})[0].text)
        table = self._frame.get_local_table(first.name)
        return table.get_rows() if table else []

    def _split_string(self, value: SqlValue, separator: str | None) -> list[Row]:
        if not separator or any(has_slot(text or "") for text, _ in value):
            return []
        return [
            {"value": (Alternative(item, guard),)} for text, guard in value if text for item in text.split(separator)
        ]

    def _may_select(self, row: Row, choice: int) -> bool:
        cursor = Cursor(self._from_clause)
        if not cursor.seek_word("WHERE"):
            return True
        condition = take_until(cursor.get_remaining(), _CLAUSE_TERMINATORS)
        cells = {column: self._get_cell(row, column) for column in find_columns(self._frame, condition)}
        conditions = ConditionEvaluator(lambda tokens: self._evaluate(tokens, cells), self._values)
        may_select = conditions.evaluate_condition(condition) is not False
        self._values.add_choice_dependencies(choice, conditions.dependencies)
        return may_select

    def _read_seeded_columns(self, columns: Sequence[Token]) -> list[SqlValue] | None:
        session = self._frame.session
        query_rows = session.catalog.query_rows if session.catalog else None
        if query_rows is None or self._query_id not in session.seeded_queries:
            return None
        from_text = self._render_tokens(self._from_clause)
        select_list = ", ".join(column.text for column in columns)
        rows = query_rows(f"{self._render_tokens(self._common_tables)} SELECT {select_list} {from_text}".strip())
        if not rows or any(len(row) != len(columns) for row in rows):
            return None
        choice = self._values.get_row_choice(from_text)
        return [
            tuple(Alternative(cell, frozenset({SEEDED, (choice, index)})) for index, cell in enumerate(cells))
            for cells in zip(*rows, strict=True)
        ]

    def _render_tokens(self, tokens: Sequence[Token]) -> str:
        """Return `tokens` as SQL text, with each scalar variable replaced by its value or by a slot."""
        parts: list[str] = []
        cursor = Cursor(tokens)
        while cursor:
            previous, token = cursor.peek_token(-1), cursor.consume_token()
            if parts and previous.end != token.start:
                parts.append(" ")
            if token.is_group:
                parts.append(f"({self._render_tokens(token.children)})")
            elif token.is_string:
                parts.append(quote_literal(token.text))
            elif token.word in self._frame.variables and not self._frame.get_local_table(token.name):
                parts.append(self._render_variable(token.word))
            else:
                parts.append(token.text or token.word)
        return "".join(parts)

    def _render_variable(self, name: str) -> str:
        value = self._frame.variables[name].value
        text = value[0].text
        if len(value) > 1 or has_slot(text or ""):
            return make_slot(f"variable {name}")
        if text is None:
            return "NULL"
        return text if is_integer(text) and text == str(int(text)) else quote_literal(text)


def evaluate_row(names: Sequence[str], group: Token, evaluate: Evaluate) -> Row:
    """Return the row that one bracketed `group` of a VALUES list gives."""
    expressions = split_tokens(group.children, (",",))
    return {name: evaluate(expression, {}) for name, expression in zip(names, expressions, strict=False)}
