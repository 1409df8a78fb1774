"""Maps the aliases in a query's select list to the columns behind them."""

from collections.abc import Sequence
from functools import lru_cache

from flowx_rules.languages.sql.effects import SqlSyntaxError
from flowx_rules.languages.sql.lexer import tokenize_sql
from flowx_rules.languages.sql.tokens import Cursor, Token, TokenKind, split_tokens, take_until
from flowx_rules.symbolic.slots import compute_digest


@lru_cache(maxsize=1024)
def parse_column_aliases(text: str, dialect: str) -> dict[str, str]:
    """Map each alias in the last outer SELECT to its column, or to a digest of its expression, in lower case."""
    try:
        tokens = tokenize_sql(text, dialect)
    except SqlSyntaxError:
        return {}
    start = max((index + 1 for index, token in enumerate(tokens) if token.word == "SELECT"), default=len(tokens))
    cursor = Cursor(tokens, start)
    cursor.accept_word("ALL", "DISTINCT")
    if cursor.accept_word("TOP"):
        cursor.consume_token()
    aliases = {}
    for item in split_tokens(take_until(cursor.get_remaining(), ("FROM",)), (",",)):
        alias, expression = split_alias(item)
        if alias:
            is_column = len(expression) == 1 and expression[0].name
            column = (
                expression[0].name[-1] if is_column else f"computed {compute_digest(_render_expression(expression))}"
            )
            aliases[alias.lower()] = column.lower()
    return aliases


def split_alias(item: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    """Return the alias of one `item` of a select list, which may be empty, and its expression."""
    if len(item) > 2 and item[1].word == "=" and item[0].name:
        return item[0].name[-1], item[2:]
    if (
        len(item) > 1
        and item[-2].kind is not TokenKind.SYMBOL
        and item[-1].name
        and item[-1].word not in ("END", "NULL")
        and item[-2].word != "COLLATE"
    ):
        return item[-1].name[-1], item[:-2] if item[-2].word == "AS" else item[:-1]
    return "", item


def _render_expression(tokens: Sequence[Token]) -> str:
    """A table may have another alias in another query, so a column is rendered without its table."""
    return " ".join(
        token.name[-1] if token.name else token.word + token.text + _render_expression(token.children)
        for token in tokens
    )
