"""Splits SQL into tokens with one regular expression per dialect.

Dialects differ here only in their quotes and comments. sqlglot's tokenizer is not used, since importing it loads the
whole library, which takes longer than reading all the SQL of a large factory.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set, split_name
from flowx_rules.languages.sql.tokens import END_OF_BATCH, Token, TokenKind

_STANDARD_STRING = r"[nN]?'(?:[^']++|'')*+'"
_ESCAPED_STRING = r"'(?:[^'\\]++|''|\\.)*+'"
_ESCAPED_DOUBLE_QUOTED = r'"(?:[^"\\]++|""|\\.)*+"'
_DOUBLE_QUOTED = r'"(?:[^"]++|"")*+"'
_BRACKETED = r"\[(?:[^\]]++|\]\])*+\]"
_BACKTICKED = r"`(?:[^`]++|``)*+`"
_DOLLAR_TAG = r"\$(?:[^\W\d]\w*+)?\$"
_DOLLAR_QUOTED = rf"(?P<tag>{_DOLLAR_TAG})(?P<dollar_body>.*?)(?P=tag)"
_ORACLE_QUOTED = r"[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\[{(<]).*?(?P=mark))'"
_PUNCTUATION = r"""\s\ufeff()\[\]{}&^:,.\-=><%!|+;/\\*~?'`\""""


class _Syntax(NamedTuple):
    """Regular expressions for the lexical elements that differ between dialects."""

    standard_string: str = _STANDARD_STRING
    escaped_string: str = "(?!)"  # A string in which a backslash escapes the next character.
    special_string: str = "(?!)"
    special_string_start: str = "(?!)"  # Where this matches and `special_string` does not, the string is not closed.
    quoted_identifier: str = _DOUBLE_QUOTED
    line_comment: str = "--"
    word: str = rf"[^{_PUNCTUATION}]++"
    number: str = r"\d++"
    has_nested_comments: bool = False


_BACKTICK_SYNTAX = _Syntax(
    standard_string="(?!)",
    escaped_string=f"[nN]?{_ESCAPED_STRING}|{_ESCAPED_DOUBLE_QUOTED}",
    quoted_identifier=_BACKTICKED,
    number=r"\d++(?!\w)",  # An identifier may start with a digit.
)
_DOLLAR_SYNTAX = _Syntax(
    standard_string="(?!)",
    escaped_string=_ESCAPED_STRING,
    special_string=_DOLLAR_QUOTED,
    special_string_start=_DOLLAR_TAG,
    word=rf"(?:[^{_PUNCTUATION}$]++|\$(?!\$))++",
)
_SYNTAX = {
    "tsql": _Syntax(quoted_identifier=f"{_BRACKETED}|{_DOUBLE_QUOTED}", has_nested_comments=True),
    "generic": _Syntax(quoted_identifier=f"{_BRACKETED}|{_DOUBLE_QUOTED}|{_BACKTICKED}"),
    "postgres": _DOLLAR_SYNTAX._replace(
        standard_string=_STANDARD_STRING, escaped_string=f"[eE]{_ESCAPED_STRING}", has_nested_comments=True
    ),
    "redshift": _DOLLAR_SYNTAX,
    "snowflake": _DOLLAR_SYNTAX._replace(
        special_string=rf"{_DOLLAR_QUOTED}|@[^\s,;()]++",  # A stage is read as a string, since it may be quoted too.
        line_comment="--|//",
    ),
    "oracle": _Syntax(special_string=_ORACLE_QUOTED, special_string_start="[nN]?[qQ]'"),
    "mysql": _BACKTICK_SYNTAX._replace(line_comment="--|#", word=rf"[^{_PUNCTUATION}#]++"),
    "databricks": _BACKTICK_SYNTAX._replace(
        special_string=r"\$\$(?P<dollar_body>.*?)\$\$|[rR]'[^']*+'|[rR]\"[^\"]*+\"", has_nested_comments=True
    ),
    "bigquery": _BACKTICK_SYNTAX._replace(
        special_string="'''.*?'''|\"\"\".*?\"\"\"",
        line_comment="--|#",
        word=rf"[^{_PUNCTUATION}#]++(?:(?:-\w++)++(?=\.))?",  # A project such as `my-shop` needs no quotes.
    ),
    "soql": _Syntax("(?!)", _ESCAPED_STRING),
}

_COMMENT_DELIMITER = re.compile(r"/\*|\*/")
_BACKSLASH_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTROL_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
_REST_OF_GO_LINE = re.compile(r"[ \t]*+\d*+[ \t]*+(?:;|--|/\*|[\r\n]|\Z)")
_REST_OF_SLASH_LINE = re.compile(r"[ \t]*+(?:[\r\n]\s*+(\w*+)|\Z)")
_KEYWORDS_AFTER_SLASH = parse_word_set(
    "CREATE ALTER DROP GRANT BEGIN DECLARE SELECT INSERT UPDATE DELETE MERGE TRUNCATE"
)


def tokenize_sql(text: str, dialect: str, start: int = 0, end: int | None = None) -> list[Token]:
    """Return the top-level tokens of `text[start:end]`, or raise SqlSyntaxError."""
    end = len(text) if end is None else end
    if end - start > limits.TEXT_CHARACTERS:
        raise SqlSyntaxError(UnresolvedReason.TOO_LONG, start)
    match_token = _compile_pattern(dialect).match
    tokens: list[Token] = []
    enclosing: list[tuple[list[Token], int]] = []  # The tokens before each open bracket, and its offset.
    offset = start
    while match := match_token(text, offset, end):
        group = match.lastgroup or ""
        token_start, offset = match.span(group)
        lexeme = text[token_start:offset]
        if group == "name":
            word, name = _parse_name(lexeme, dialect)
            if word == "GO" and not enclosing and (go_end := _match_go(text, token_start, offset, dialect)):
                tokens.append(Token(TokenKind.SYMBOL, token_start, offset := go_end, END_OF_BATCH))
            else:
                if text[token_start - 1] == ":" and _is_json_path_element(text, token_start, dialect):
                    word = ""
                tokens.append(Token(TokenKind.NAME, token_start, offset, word, lexeme, name))
        elif group == "symbol":
            is_separator = lexeme == "/" and dialect == "oracle" and not enclosing and _is_slash(text, token_start)
            tokens.append(Token(TokenKind.SYMBOL, token_start, offset, END_OF_BATCH if is_separator else lexeme))
        elif group == "open":
            if len(enclosing) >= limits.NESTING_DEPTH:
                raise SqlSyntaxError(UnresolvedReason.TOO_DEEP, token_start)
            enclosing.append((tokens, token_start))
            tokens = []
        elif group == "close" and enclosing:
            children = tokens
            tokens, group_start = enclosing.pop()
            tokens.append(Token(TokenKind.GROUP, group_start, offset, children=children))
        elif group == "number":
            tokens.append(Token(TokenKind.NUMBER, token_start, offset, text=lexeme))
        elif group == "comment":
            offset = _skip_block_comment(text, token_start, end, dialect)
        elif group.endswith("string"):
            tokens.append(Token(TokenKind.STRING, token_start, offset, text=_decode_string(group, match)))
        else:
            raise SqlSyntaxError(UnresolvedReason.MALFORMED, token_start)
    if enclosing:
        raise SqlSyntaxError(UnresolvedReason.MALFORMED, enclosing[-1][1])
    return tokens


@cache
def _compile_pattern(dialect: str) -> re.Pattern[str]:
    syntax = _SYNTAX.get(dialect, _Syntax())
    part = f"(?:{syntax.quoted_identifier}|{syntax.word})"
    has_bracketed_names = _BRACKETED in syntax.quoted_identifier
    opening, closing = (r"\(", r"\)") if has_bracketed_names else (r"[(\[]", r"[)\]]")
    unclosed = r"""['"\[]""" if has_bracketed_names else r"""['"`]"""
    return re.compile(
        rf"[\s\ufeff]*+(?:(?:{syntax.line_comment})[^\r\n]*+[\s\ufeff]*+)*+"
        rf"(?:(?P<special_string>{syntax.special_string})"
        rf"|(?P<unclosed_special>{syntax.special_string_start})"
        rf"|(?P<standard_string>{syntax.standard_string})"
        rf"|(?P<escaped_string>{syntax.escaped_string})"
        rf"|(?P<number>{syntax.number})"
        # A digit may start a later part, as in `stg.2024_sales`, but not after a space, as in `SELECT .5`.
        rf"|(?P<name>{part}(?:\.++{part}|[ \t]*+\.++\s*+(?!\d){part})*+)"
        rf"|(?P<open>{opening})|(?P<close>{closing})|(?P<comment>/\*)|(?P<unclosed>{unclosed})|(?P<symbol>.))",
        re.DOTALL,
    )


@lru_cache(maxsize=65_536)
def _parse_name(lexeme: str, dialect: str) -> tuple[str, Name]:
    """Return the `word` and the `name` of a name token."""
    name = split_name(lexeme, dialect)
    if len(name) > 1 or lexeme[0] in '["`':
        return "", name
    word = lexeme.upper()
    return "SELECT" if word == "SEL" and dialect == "teradata" else word, name


def _is_json_path_element(text: str, start: int, dialect: str) -> bool:
    """Return whether the name at `start`, after a colon, is a field as in `payload:from`, and thus no keyword."""
    if dialect not in ("snowflake", "databricks") or start < 2:
        return False
    return text[start - 2].isalnum() or text[start - 2] in '_"`])'


def _decode_string(group: str, match: re.Match[str]) -> str:
    lexeme = match[group]
    if lexeme[0] == "$":
        return match["dollar_body"]
    if lexeme[0] == "@":
        return lexeme
    quote = lexeme[-1]
    body = lexeme[lexeme.index(quote) + 1 : -1]
    if group == "special_string":
        if lexeme[0] == quote:  # BigQuery's triple quotes.
            return body[2:-2]
        return body if lexeme[0] in "rR" else body[1:-1]
    body = body.replace(quote * 2, quote)
    if group == "escaped_string" and "\\" in body:
        return _BACKSLASH_ESCAPE.sub(lambda escape: _CONTROL_CHARACTERS.get(escape[1], escape[1]), body)
    return body


def _skip_block_comment(text: str, start: int, end: int, dialect: str) -> int:
    """Return the offset after the comment that opens at `start`."""
    is_nested = dialect in _SYNTAX and _SYNTAX[dialect].has_nested_comments
    depth = 1
    if not is_nested and (closing := text.find("*/", start + 2, end)) >= 0:
        return closing + 2
    for delimiter in _COMMENT_DELIMITER.finditer(text, start + 2, end):
        depth += 1 if delimiter[0] == "/*" else -1
        if depth == 0:
            return delimiter.end()
    raise SqlSyntaxError(UnresolvedReason.MALFORMED, start)


def _get_previous_character(text: str, offset: int) -> str:
    """Return the last character before `offset` that is no blank. The start of the text counts as a line break."""
    while offset and text[offset - 1] in " \t\ufeff":
        offset -= 1
    return text[offset - 1] if offset else "\n"


def _match_go(text: str, start: int, end: int, dialect: str) -> int:
    """Return the offset after `GO [count]` if it is a batch separator, and otherwise 0."""
    if dialect not in ("tsql", "generic") or _get_previous_character(text, start) not in "\r\n;/":
        return 0
    rest = _REST_OF_GO_LINE.match(text, end)
    return end + len(rest[0].rstrip(";-/*")) if rest else 0


def _is_slash(text: str, start: int) -> bool:
    """Return whether the slash at `start` ends a PL/SQL block and is no division."""
    previous = _get_previous_character(text, start)
    rest = _REST_OF_SLASH_LINE.match(text, start + 1)
    if rest is None or previous not in "\r\n;":
        return False
    follows_semicolon = text[max(0, start - 80) : start].rstrip().endswith(";")
    return follows_semicolon or not rest[1] or rest[1].upper() in _KEYWORDS_AFTER_SLASH
