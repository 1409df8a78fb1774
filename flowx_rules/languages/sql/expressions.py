"""Evaluates the string expressions of a script. Each part that is not known becomes a slot."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from flowx_rules.languages.sql.aliases import split_alias
from flowx_rules.languages.sql.conditions import ConditionEvaluator
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.row_sources import RowReader, find_columns
from flowx_rules.languages.sql.session import Frame, Variable
from flowx_rules.languages.sql.string_functions import (
    FUNCTION_NAMES,
    UnknownResultError,
    call_function,
    is_integer,
)
from flowx_rules.languages.sql.tokens import Cursor, Token, TokenKind, split_tokens, take_until
from flowx_rules.languages.sql.values import NULL, SqlValue, make_constant
from flowx_rules.symbolic.slots import has_slot

_AGGREGATES = parse_word_set("STRING_AGG LISTAGG MAX MIN")
_TYPE_ARGUMENT_FIRST = parse_word_set("CONVERT TRY_CONVERT")

# Gives the value of a call of a user-defined function, or None if it has no definition.
type FunctionCaller = Callable[[Frame, Name, list[SqlValue]], SqlValue | None]


class ExpressionEvaluator:
    """`columns` gives the values of column references, by token, inside the select list of a query."""

    def __init__(
        self, frame: Frame, call_routine: FunctionCaller, columns: Mapping[Token, SqlValue] = frozendict()
    ) -> None:
        self._frame = frame
        self._values = frame.session.values
        self._call_routine = call_routine
        self._columns = columns

    def evaluate_expression(self, tokens: Sequence[Token]) -> SqlValue:
        self._frame.session.steps.add_steps(2 + len(tokens))
        if (
            len(tokens) > 2
            and tokens[-2].word in ("+", "-")
            and is_integer(tokens[-1].text)
            and not tokens[-1].is_string
        ):
            offset = int(tokens[-2].word + tokens[-1].text)
            return self._values.apply_function(
                partial(self._add_offset, offset), [self.evaluate_expression(tokens[:-2])]
            )
        terms = [term for term in split_tokens(tokens, ("+", "|")) if term]
        if len(terms) == 1:
            return self._evaluate_term(terms[0])
        if not terms:
            return self._values.make_unknown()
        operands = [self._evaluate_term(term) for term in terms]
        has_string = any(token.is_string or token.word == "|" for token in tokens)
        return self._values.apply_function(self._concatenate_texts if has_string else self._add_operands, operands)

    def evaluate_query(self, tokens: Sequence[Token], expressions: Sequence[Sequence[Token]]) -> list[SqlValue]:
        """Return the value of each of `expressions`, which are in the select list of the query `tokens`."""
        if not Cursor(tokens).seek_word("FROM"):
            return [self.evaluate_expression(expression) for expression in expressions]
        references = [*find_columns(self._frame, expression) for expression in expressions]
        columns = RowReader(self._frame, tokens, self.evaluate_with).read_columns(references)
        return [self.evaluate_with(expression, columns) for expression in expressions]

    def evaluate_with(self, tokens: Sequence[Token], columns: Mapping[Token, SqlValue]) -> SqlValue:
        return ExpressionEvaluator(self._frame, self._call_routine, columns).evaluate_expression(tokens)

    def _concatenate_texts(self, *texts: str | None) -> str | None:
        return None if None in texts and self._frame.dialect != "oracle" else "".join(text or "" for text in texts)

    def _add_operands(self, *texts: str | None) -> str | None:
        """`+` with no string literal among its operands may be an addition."""
        if all(is_integer(text) or has_slot(text or "") for text in texts) and any(map(is_integer, texts)):
            return self._values.make_slot()
        return self._concatenate_texts(*texts)

    def _add_offset(self, offset: int, text: str | None) -> str | None:
        if text is None:
            return None
        return (
            str(int(text) + offset)
            if is_integer(text)
            else self._values.make_slot(self._values.get_text_dependencies(text))
        )

    def _evaluate_term(self, tokens: Sequence[Token]) -> SqlValue:
        cursor = Cursor(take_until(tokens, ("COLLATE", "WITHIN")) if tokens[0].word != "CASE" else tokens)
        cursor.accept_word(":")
        first = cursor.consume_token()
        if first.word == "CASE":
            return self._evaluate_case(tokens[1:-1])
        arguments = cursor.accept_group() if first.name else None
        # A PostgreSQL cast, or the `.value(...)` of a FOR XML subquery, does not change the text.
        if cursor and cursor.peek_token().word not in (":", "."):
            return self._values.make_unknown()
        if arguments:
            return self._evaluate_call(first, split_tokens(arguments.children, (",",)) if arguments.children else [])
        if first.kind in (TokenKind.STRING, TokenKind.NUMBER):
            return self._values.make_unknown() if cursor.peek_token().word == "." else make_constant(first.text)
        if first.is_group:
            if first.first_child.word not in ("SELECT", "WITH"):
                return self.evaluate_expression(first.children)
            return self.evaluate_query(first.children, parse_select_list(first.children)[:1] or [()])[0]
        return self._evaluate_name(first)

    def _evaluate_name(self, token: Token) -> SqlValue:
        if token in self._columns:
            return self._columns[token]
        if token.is_slot:
            return make_constant(token.word)
        if token.word.startswith("$") and token.word[1:] in self._frame.variables:  # A Snowflake session variable.
            return self._frame.variables[token.word[1:]].value
        if token.word == "NULL":
            return NULL
        if not token.is_variable and token.word not in self._frame.variables:
            return self._values.make_unknown()
        # Two uses of an undeclared variable are the same unknown.
        if token.word not in self._frame.variables:
            self._frame.variables[token.word] = Variable(self._values.make_unknown())
        return self._frame.variables[token.word].value

    def _evaluate_call(self, function: Token, arguments: list[list[Token]]) -> SqlValue:
        name = function.word
        if name in ("CAST", "TRY_CAST") and len(arguments) == 1:
            return self.evaluate_expression(split_tokens(arguments[0], ("AS",))[0])
        if name in _TYPE_ARGUMENT_FIRST and len(arguments) == 2:  # A third argument is a date format.
            return self.evaluate_expression(arguments[1])
        if name in _AGGREGATES and arguments:
            return self.evaluate_expression(arguments[0])
        if name == "IIF" and len(arguments) == 3:
            return self._select_branch([(arguments[0], arguments[1]), (None, arguments[2])], ())
        if name in FUNCTION_NAMES:
            return self._values.apply_function(
                partial(self._call_built_in, name), list(map(self.evaluate_expression, arguments))
            )
        is_user_defined = len(function.name) > 1 or self._frame.dialect != "tsql"
        result = (
            self._call_routine(self._frame, function.name, list(map(self.evaluate_expression, arguments)))
            if is_user_defined
            else None
        )
        return result or self._values.make_unknown()

    def _call_built_in(self, name: str, *arguments: str | None) -> str | None:
        try:
            return call_function(name, arguments)
        except UnknownResultError:
            return self._values.make_slot(self._values.get_text_dependencies("".join(filter(None, arguments))))

    def _evaluate_case(self, tokens: Sequence[Token]) -> SqlValue:
        whens, *otherwise = split_tokens(tokens, ("ELSE",))
        subject, *clauses = split_tokens(whens, ("WHEN",))
        pairs = [split_tokens(clause, ("THEN",)) for clause in clauses]
        branches: list[tuple[Sequence[Token] | None, Sequence[Token]]] = [(pair[0], pair[-1]) for pair in pairs]
        return self._select_branch([*branches, (None, otherwise[0] if otherwise else ())], subject)

    def _select_branch(
        self, branches: Sequence[tuple[Sequence[Token] | None, Sequence[Token]]], subject: Sequence[Token]
    ) -> SqlValue:
        """Merge the results of the `branches` that can be taken. With a `subject`, a condition is a value for it."""
        conditions = ConditionEvaluator(self.evaluate_expression, self._values)
        results = []
        for condition, result in branches:
            is_taken: bool | None = True
            if condition is not None:
                is_taken = (
                    conditions.compare_operands(subject, "=", condition)
                    if subject
                    else conditions.evaluate_condition(condition)
                )
            if is_taken is not False:
                results.append(self.evaluate_expression(result) if result else NULL)
            if is_taken:
                break
        return self._values.merge_branches(self._values.make_choice(conditions.dependencies), results)


def parse_select_items(tokens: Sequence[Token]) -> list[list[Token]]:
    """Return the items in the select list of the query `tokens`."""
    cursor = Cursor(tokens)
    cursor.seek_word("SELECT")
    cursor.accept_word("DISTINCT", "ALL")
    if cursor.accept_word("TOP"):
        cursor.consume_token()
    select_list = take_until(cursor.get_remaining(), ("FROM", "INTO", "WHERE", "UNION", "FOR"))
    return [item for item in split_tokens(select_list, (",",)) if item]


def parse_select_list(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    """Return the expressions that the query `tokens` selects, without their aliases."""
    return [split_alias(item)[1] for item in parse_select_items(tokens)]
