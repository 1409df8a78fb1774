"""Reads the `NAME = value` options of DDL statements and table functions."""

from collections.abc import Sequence
from itertools import pairwise

from flowx_rules.languages.sql.tokens import Cursor, Token


def find_option(tokens: Sequence[Token], *names: str) -> str:
    """Return the value of the first option of `names` among `tokens` or in their WITH or OPTIONS list.

    The result is empty if there is no such option. `NAME = value`, `NAME => value` and `NAME 'value'` all count.
    """
    for index, (token, next_token) in enumerate(pairwise(tokens)):
        if token.word in ("WITH", "OPTIONS") and (value := find_option(next_token.children, *names)):
            return value
        if token.word in names or (token.is_string and token.text.upper() in names):
            cursor = Cursor(tokens, index + 1)
            has_operator = cursor.accept_word("=")
            cursor.accept_word(">")
            option = cursor.peek_token()
            if option.is_string:
                return option.text
            if has_operator and option.name:
                return option.name[-1]
    return ""
