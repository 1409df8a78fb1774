"""Parses the header and the body of a procedure, function or trigger."""

from collections.abc import Sequence
from typing import NamedTuple

from flowx_rules.languages.sql.blocks import Block, list_statements, parse_blocks
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.source import Segment, SourceText
from flowx_rules.languages.sql.tokens import Cursor, Token, make_keyword, split_tokens, take_until

_BODY_START_KEYWORDS = parse_word_set("BEGIN RETURN SELECT INSERT UPDATE DELETE MERGE CALL TRUNCATE")
_FOREIGN_LANGUAGES = parse_word_set("JAVASCRIPT PYTHON JAVA SCALA C JS PLPYTHONU PLPYTHON3U PLPERL PLV8")
_PARAMETER_MODES = parse_word_set("IN OUT INOUT VARIADIC")
_TRIGGER_EVENTS = parse_word_set("INSERT UPDATE DELETE")


class Parameter(NamedTuple):
    name: str  # In upper case, with T-SQL's `@`.
    default: Sequence[Token] = ()
    is_output: bool = False
    is_table: bool = False


class Routine(NamedTuple):
    parameters: tuple[Parameter, ...] = ()
    body: Block = ()
    has_labels: bool = False  # With GOTO, no statement is unreachable and no value is certain.
    unresolved: UnresolvedReason | None = None


class TriggerHeader(NamedTuple):
    table: Name
    events: frozenset[str]
    is_instead_of: bool
    body: Sequence[Token]


def parse_routine(tokens: Sequence[Token], source: SourceText) -> Routine:
    """Parse what follows the name in CREATE PROCEDURE or CREATE FUNCTION."""
    cursor = Cursor(tokens)
    if source.dialect != "tsql" and cursor.seek_word("LANGUAGE") and cursor.peek_token().word in _FOREIGN_LANGUAGES:
        return Routine(unresolved=UnresolvedReason.FOREIGN_BODY)
    header, body = _split_header(tokens, source.dialect)
    parameter_list = header[0].children if header and header[0].is_group else take_until(header, ("WITH",))
    parameters = tuple(_parse_parameter(entry) for entry in split_tokens(parameter_list, (",",)) if entry)
    return parse_body(body, source)._replace(parameters=parameters)


def parse_body(tokens: Sequence[Token], source: SourceText) -> Routine:
    """Parse statements, or one string that holds them."""
    first = Cursor(tokens).peek_token()
    if first.word == "EXTERNAL":
        return Routine(unresolved=UnresolvedReason.FOREIGN_BODY)
    try:
        if first.is_string:
            position = source.get_position(first.start)
            body = parse_blocks(SourceText(first.text, source.dialect, [Segment(0, position)] if position else ()))
        else:
            body = parse_blocks(source, tokens)
    except SqlSyntaxError as error:
        return Routine(unresolved=error.reason)
    return Routine(body=body, has_labels=any(statement.is_label for statement in list_statements(body)))


def _split_header(tokens: Sequence[Token], dialect: str) -> tuple[Sequence[Token], Sequence[Token]]:
    cursor = Cursor(tokens)
    while cursor:
        header_end = cursor.index
        previous, token = cursor.peek_token(-1), cursor.consume_token()
        # AS also occurs in `@parameter AS int` and in `EXECUTE AS OWNER`.
        if token.word in ("AS", "IS") and not previous.is_variable and previous.word not in ("EXEC", "EXECUTE"):
            if dialect == "oracle":
                return tokens[:header_end], [make_keyword("DECLARE"), *cursor.get_remaining()]
            is_macro = dialect == "teradata" and cursor.peek_token().is_group
            return tokens[:header_end], cursor.peek_token().children if is_macro else cursor.get_remaining()
        if token.word in _BODY_START_KEYWORDS and not (dialect == "oracle" and token.word == "RETURN"):
            return tokens[:header_end], tokens[header_end:]
    return tokens, ()


def _parse_parameter(tokens: Sequence[Token]) -> Parameter:
    words = {token.word for token in tokens}
    cursor = Cursor(tokens)
    cursor.skip_words(_PARAMETER_MODES)
    name = cursor.consume_token().text.strip('"`').upper()
    has_default = bool(cursor.seek_word("=", "DEFAULT"))
    default = take_until(cursor.get_remaining(), ("OUT", "OUTPUT", "READONLY")) if has_default else ()
    return Parameter(name, default, not words.isdisjoint(("OUT", "OUTPUT", "INOUT")), "READONLY" in words)


def parse_trigger_header(tokens: Sequence[Token], dialect: str) -> TriggerHeader | None:
    """Parse what follows the name in CREATE TRIGGER. Return None unless it is a trigger on a table or a view."""
    cursor = Cursor(tokens)
    if (
        not cursor.seek_word("ON")
        or cursor.peek_token().word in ("DATABASE", "ALL", "SCHEMA")
        or not cursor.peek_token().name
    ):
        return None
    table = cursor.consume_token().name
    if dialect == "tsql":
        cursor.seek_word("AFTER", "FOR", "INSTEAD")
        cursor.seek_word("AS")
    elif not cursor.seek_word("ROW", "STATEMENT") and cursor.seek_word("BEGIN", "DECLARE", "EXECUTE"):
        cursor.index -= 1
    header_words = {token.word for token in tokens[: cursor.index]}
    if cursor.accept_word("WHEN"):
        cursor.consume_token()
    body = cursor.get_remaining()
    if dialect == "postgres" and cursor.accept_word("EXECUTE"):
        body = [make_keyword("CALL"), *cursor.get_remaining()[1:]]
    return TriggerHeader(table, _TRIGGER_EVENTS & header_words, "INSTEAD" in header_words, body)
