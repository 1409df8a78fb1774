"""Decides conditions that compare known values. Any other condition is unknown, so both of its branches count."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from flowx_rules.languages.sql.string_functions import is_integer
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens
from flowx_rules.languages.sql.values import INCOMPLETE, QUERY_RESULT, SEEDED, VOLATILE, SqlValue, ValueFactory
from flowx_rules.symbolic.slots import has_slot

_OPERATOR_CHARACTERS = ("=", "<", ">", "!")
_BOOLEANS = {"true": "1", "false": "0"}
_LIKE_WILDCARDS = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]"})


class ConditionEvaluator:
    """`dependencies` collects the parameters whose values could decide the conditions that were evaluated."""

    def __init__(self, evaluate: Callable[[Sequence[Token]], SqlValue], values: ValueFactory) -> None:
        self._evaluate_expression = evaluate
        self._values = values
        self.dependencies: set[str] = set()
        self.compared_parameters: set[str] = set()  # `dependencies`, without those that are only tested for NULL.

    def evaluate_condition(self, tokens: Sequence[Token]) -> bool | None:
        if any(token.word == "BETWEEN" for token in tokens):
            return None
        for connective, decisive in ("OR", True), ("AND", False):
            operands = split_tokens(tokens, (connective,))
            if len(operands) > 1:
                results = [self.evaluate_condition(operand) for operand in operands]
                if decisive in results:
                    return decisive
                return None if None in results else not decisive
        cursor = Cursor(tokens)
        if cursor.accept_word("NOT"):
            # NOT of a comparison with NULL is not true either, so only a true operand decides.
            return False if cursor.peek_token().word != "NOT" and self.evaluate_condition(tokens[1:]) else None
        if len(tokens) == 1 and tokens[0].is_group and tokens[0].first_child.word != "SELECT":
            return self.evaluate_condition(tokens[0].children)
        return self._evaluate_predicate(cursor)

    def compare_operands(self, left: Sequence[Token], operator: str, right: Sequence[Token]) -> bool | None:
        return self._compare_to(self._get_texts(left, is_compared=True), operator, right)

    def _compare_to(self, left_texts: set[str | None] | None, operator: str, right: Sequence[Token]) -> bool | None:
        right_texts = self._get_texts(right, is_compared=True)
        if left_texts is None or right_texts is None or min(len(left_texts), len(right_texts)) > 1:
            return None
        results = {_compare_texts(first, operator, second) for first in left_texts for second in right_texts}
        return results.pop() if len(results) == 1 else None

    def _evaluate_predicate(self, cursor: Cursor) -> bool | None:
        keyword = cursor.seek_word("IS", "NOT", "IN", "LIKE", *_OPERATOR_CHARACTERS)
        left = cursor.tokens[: cursor.index - 1]
        if not keyword or any(token.word == "CASE" for token in left):
            return None
        if keyword == "IS":
            is_negated = cursor.accept_word("NOT")
            texts = self._get_texts(left, is_compared=False) if cursor.accept_word("NULL") else None
            results = {(text is None) != is_negated for text in texts or ()}
            return results.pop() if len(results) == 1 else None
        if keyword in _OPERATOR_CHARACTERS:
            operator = (
                keyword + cursor.consume_token().word if cursor.peek_token().word in _OPERATOR_CHARACTERS else keyword
            )
            return self.compare_operands(left, operator, cursor.get_remaining())
        if keyword == "NOT":
            keyword += f" {cursor.consume_token().word}"
        if keyword.endswith("LIKE"):
            return self.compare_operands(left, keyword, cursor.get_remaining())
        return self._evaluate_membership(left, cursor.peek_token(), is_negated=keyword != "IN")

    def _evaluate_membership(self, left: Sequence[Token], group: Token, *, is_negated: bool) -> bool | None:
        if not group.children or group.first_child.word == "SELECT":
            return None
        operator = "<>" if is_negated else "="
        left_texts = self._get_texts(left, is_compared=True)
        results = [self._compare_to(left_texts, operator, member) for member in split_tokens(group.children, (",",))]
        decisive = not is_negated
        if decisive in results:
            return decisive
        return None if None in results else not decisive

    def _get_texts(self, tokens: Sequence[Token], *, is_compared: bool) -> set[str | None] | None:
        """Return every text that `tokens` can have, or None if they are not all known."""
        value = self._evaluate_expression(tokens)
        dependencies = self._values.get_dependencies(value)
        if QUERY_RESULT not in dependencies:
            self.dependencies |= dependencies
            if is_compared:
                self.compared_parameters |= dependencies
        for alternative in value:
            is_certain = alternative.guard.isdisjoint((VOLATILE, INCOMPLETE, SEEDED))
            if not is_certain or has_slot(alternative.text or ""):
                return None
        return {alternative.text for alternative in value}


def _compare_texts(left: str | None, operator: str, right: str | None) -> bool | None:
    """Compare as SQL Server's default collation does: letter case and trailing spaces do not count."""
    if left is None or right is None:
        return False
    left, right = left.rstrip(" ").lower(), right.rstrip(" ").lower()
    if operator.endswith("LIKE"):
        return None if "[" in right else fnmatchcase(left, right.translate(_LIKE_WILDCARDS)) == (operator == "LIKE")
    left, right = _BOOLEANS.get(left, left), _BOOLEANS.get(right, right)
    if is_integer(left) and is_integer(right):
        difference = int(left) - int(right)
        by_operator = {"<": difference < 0, "<=": difference <= 0, ">": difference > 0, ">=": difference >= 0}
        return {**by_operator, "=": difference == 0, "<>": difference != 0, "!=": difference != 0}.get(operator)
    # The server converts a string that it compares with a number or a date.
    may_convert = left != right and (left[:1].isdigit() or right[:1].isdigit())
    if may_convert or operator not in ("=", "<>", "!="):
        return None
    return (left == right) == (operator == "=")
