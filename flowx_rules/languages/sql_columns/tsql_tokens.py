"""Rewrites the tokens of T-SQL constructs that sqlglot rejects into equivalents that it parses."""

from collections.abc import Iterator, Sequence

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

# `OPENROWSET(BULK 'url')` reaches a table resolver as the name `(FILE_SCHEMA, url)`.
FILE_SCHEMA = "openrowset"
# The CTE name that replaces a nested `(MERGE ... OUTPUT ...)`.
NESTED_OUTPUT = "nested output"

_DIALECT = Dialect.get_or_raise("tsql")
_COMPOUND_OPERATORS = {TokenType.PLUS, TokenType.DASH, TokenType.STAR, TokenType.SLASH, TokenType.AMP, TokenType.PIPE}
_COMPARISONS = {TokenType.GT, TokenType.LT}
_WRITE_VERBS = {TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.MERGE}
_AFTER_OUTPUT = {
    TokenType.FROM,
    TokenType.WHERE,
    TokenType.VALUES,
    TokenType.SELECT,
    TokenType.DEFAULT,
    TokenType.OPTION,
}
_CONSTRAINT_WORDS = {"CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "INDEX", "PERIOD"}
_DEPTH_CHANGES = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def normalize_tokens(tokens: list[Token]) -> list[Token]:
    """Raise ValueError if a parenthesis is not closed."""
    tokens = _remove_decorations(_rewrite_openrowset(_rewrite_compound_operators(tokens)))
    return _simplify_table_definition(tokens)


def extract_nested_statement(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """Split `INSERT ... FROM (MERGE ... OUTPUT ...) AS changes` into the outer and the nested statement."""
    for index in range(1, len(tokens) - 1):
        types = [token.token_type for token in tokens[index - 1 : index + 2]]
        if types[:2] == [TokenType.FROM, TokenType.L_PAREN] and types[2] in _WRITE_VERBS:
            _, end = _split_list(tokens, index)
            reference = _tokenize_text(f"(SELECT * FROM {_quote_identifier(NESTED_OUTPUT)})")
            return [*tokens[:index], *reference, *tokens[end:]], tokens[index + 1 : end - 1]
    return tokens, []


def extract_output_clause(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """Remove an OUTPUT clause, and return it as `SELECT list` or `INSERT INTO target SELECT list`."""
    top_level = list(_iter_top_level(tokens))
    start = next((index for index in top_level if tokens[index].token_type is TokenType.RETURNING), None)
    if start is None or all(tokens[index].token_type not in _WRITE_VERBS for index in top_level if index < start):
        return tokens, []
    following = [index for index in top_level if index > start]
    end = next((index for index in following if tokens[index].token_type in _AFTER_OUTPUT), len(tokens))
    into = next((index for index in following if index < end and tokens[index].token_type is TokenType.INTO), end)
    clause = [*_tokenize_text("SELECT"), *tokens[start + 1 : into]]
    if into < end:
        clause = [*_tokenize_text("INSERT"), *tokens[into:end], *clause]
    return [*tokens[:start], *tokens[end:]], clause


def _rewrite_compound_operators(tokens: list[Token]) -> list[Token]:
    """Rewrite `a += b` as `a = a + b`, and `> =` as `>`."""
    result: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.EQ and len(result) > 2 and result[-1].token_type in _COMPOUND_OPERATORS:
            operator = result.pop()
            target_length = {TokenType.PARAMETER: 2, TokenType.DOT: 3}.get(result[-2].token_type, 1)
            result += [token, *result[-target_length:], operator]
        elif token.token_type is not TokenType.EQ or not result or result[-1].token_type not in _COMPARISONS:
            result.append(token)
    return result


def _rewrite_openrowset(tokens: list[Token]) -> list[Token]:
    """Rewrite `OPENROWSET(BULK 'url', ...) WITH (a int, ...)` as `(SELECT a, ... FROM openrowset.[url])`."""
    result: list[Token] = []
    index = 0
    while index < len(tokens):
        if not _starts_with(tokens, index, "OPENROWSET", "(", "BULK"):
            result.append(tokens[index])
            index += 1
            continue
        arguments, index = _split_list(tokens, index + 1)
        url = next((token.text for token in arguments[0] if token.token_type.name.endswith("STRING")), "")
        projection = "*"
        if _starts_with(tokens, index, "WITH", "("):
            definitions, index = _split_list(tokens, index + 1)
            projection = ", ".join(_quote_identifier(definition[0].text) for definition in definitions)
        result += _tokenize_text(f"(SELECT {projection} FROM {FILE_SCHEMA}.{_quote_identifier(url)})")
    return result


def _remove_decorations(tokens: list[Token]) -> list[Token]:
    """Drop table hints and options, the `TOP (n)` of a write, and the `.value(...)` of a subquery.

    A `WITH (...)` that follows a `)` is the schema of OPENJSON, and stays.
    """
    result: list[Token] = []
    index = 0
    while index < len(tokens):
        previous_type = result[-1].token_type if result else None
        is_hint = _starts_with(tokens, index, "WITH", "(") and previous_type is not TokenType.R_PAREN
        if is_hint or (previous_type in _WRITE_VERBS and _starts_with(tokens, index, "TOP", "(")):
            _, index = _split_list(tokens, index + 1)
        elif previous_type is TokenType.R_PAREN and _starts_with(tokens, index, ".", "VALUE", "("):
            _, index = _split_list(tokens, index + 2)
        else:
            result.append(tokens[index])
            index += 1
    return result


def _simplify_table_definition(tokens: list[Token]) -> list[Token]:
    """Reduce the definition of a table or table variable to its column names and how they are generated."""
    start = next((index for index, token in enumerate(tokens) if token.token_type is TokenType.L_PAREN), 0)
    head_types = [token.token_type for token in tokens[:start]]
    if (
        not head_types
        or head_types[0] not in (TokenType.CREATE, TokenType.DECLARE)
        or TokenType.TABLE not in head_types
    ):
        return tokens
    is_query = any(token.token_type is TokenType.SELECT for token in tokens)
    items, end = _split_list(tokens, start)
    if is_query:  # The options of CREATE TABLE AS SELECT can follow a column list.
        has_options = _starts_with(tokens, end, "WITH", "(")
        return [*tokens[:end], *tokens[_split_list(tokens, end + 1)[1] :]] if has_options else tokens
    definitions = []
    for name, *details in filter(None, items):
        if name.token_type is TokenType.IDENTIFIER or name.text.upper() not in _CONSTRAINT_WORDS:
            words = [token.text.upper() for token in details]
            is_generated = "IDENTITY" in words or "GENERATED" in words or words[:1] == ["AS"]
            suffix = "IDENTITY" if is_generated else "DEFAULT 0" if "DEFAULT" in words else ""
            definitions.append(f"{_quote_identifier(name.text)} INT {suffix}")
    return [*tokens[:start], *_tokenize_text(f"({', '.join(definitions)})")]


def _starts_with(tokens: Sequence[Token], index: int, *words: str) -> bool:
    if index >= len(tokens) or tokens[index].text.upper() != words[0]:
        return False
    return tuple(token.text.upper() for token in tokens[index : index + len(words)]) == words


def _tokenize_text(text: str) -> list[Token]:
    return _DIALECT.tokenize(text)


def _quote_identifier(text: str) -> str:
    return _DIALECT.generate(exp.to_identifier(text, quoted=True))


def _iter_top_level(tokens: Sequence[Token]) -> Iterator[int]:
    """Yield the index of each token that is outside all parentheses."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += _DEPTH_CHANGES.get(token.token_type, 0)
        if depth == 0:
            yield index


def _split_list(tokens: Sequence[Token], start: int) -> tuple[list[list[Token]], int]:
    """Return the comma-separated items of the list that opens at `start`, and the index after it."""
    items: list[list[Token]] = [[]]
    depth = 1
    for index in range(start + 1, len(tokens)):
        token = tokens[index]
        depth += _DEPTH_CHANGES.get(token.token_type, 0)
        if depth == 0:
            return items, index + 1
        if depth == 1 and token.token_type is TokenType.COMMA:
            items.append([])
        else:
            items[-1].append(token)
    raise ValueError("a parenthesis is not closed")
