"""Reads column definitions and literals from the tokens of a statement."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.tokens import END_OF_INPUT, Cursor, Token, TokenKind, split_tokens, take_until
from flowx_rules.loaders.seeds.logic import Cell, parse_number
from flowx_rules.symbolic.slots import is_slot

_CONSTRAINT_KEYWORDS = parse_word_set("CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK INDEX PERIOD DEFAULT")
_DEFAULT_TERMINATORS = parse_word_set("NOT CONSTRAINT PRIMARY UNIQUE CHECK REFERENCES FOR WITH COMMENT")
_IDENTITY_KEYWORDS = parse_word_set("IDENTITY AUTOINCREMENT AUTO_INCREMENT SERIAL BIGSERIAL")
_DML_VERBS = parse_word_set("SELECT INSERT UPDATE DELETE MERGE")
_TARGET_PREFIXES = parse_word_set("INTO FROM TABLE IGNORE OVERWRITE IF NOT EXISTS")
_SOURCE_KEYWORDS = parse_word_set("FROM JOIN APPLY USING FOR")  # A synonym is FOR its table.
_FROM_TERMINATORS = _DML_VERBS | parse_word_set("WHERE GROUP ORDER SET DECLARE EXEC EXECUTE ;")
_LITERAL_KEYWORDS = frozendict(NULL=None, TRUE=1, FALSE=0)

NOT_LITERAL = sentinel("NOT_LITERAL")


class ColumnDefinition(NamedTuple):
    name: str  # Lower case.
    type_name: str = ""  # Lower case.
    default: Sequence[Token] = ()
    is_nullable: bool = True
    identity: tuple[int, int] | None = None  # The first value and the increment.
    is_computed: bool = False


def iter_column_definitions(tokens: Sequence[Token]) -> Iterator[ColumnDefinition]:
    """Yield the columns in the list `tokens` of a CREATE TABLE, a table variable or an ALTER TABLE ... ADD."""
    for entry in split_tokens(tokens, (",",)):
        cursor = Cursor(entry)
        cursor.skip_words(("COLUMN",))
        name = cursor.consume_token()
        if not name.name or name.word in _CONSTRAINT_KEYWORDS:
            continue
        words = [token.word for token in entry[1:]]
        type_name = "".join(cursor.peek_token().name[-1:]).lower()
        default = take_until(cursor.get_remaining(), _DEFAULT_TERMINATORS) if cursor.seek_word("DEFAULT") else ()
        identity = None if _IDENTITY_KEYWORDS.isdisjoint(words) else _parse_identity(Cursor(entry))
        yield ColumnDefinition(
            name.name[-1].lower(),
            type_name,
            default[:-1] if len(default) > 1 and default[-1].word == "NULL" else default,
            is_nullable="NOT" not in words,
            identity=identity,
            is_computed=words[:1] == ["AS"],
        )


def _parse_identity(cursor: Cursor) -> tuple[int, int]:
    arguments = split_tokens(cursor.peek_token().children, (",",)) if cursor.seek_word("IDENTITY") else []
    match [parse_literal(argument) for argument in arguments]:
        case [int(first_value), int(increment)]:
            return first_value, increment
    return 1, 1


def parse_literal(tokens: Sequence[Token]) -> Cell | NOT_LITERAL:
    """Return the value of the expression `tokens` if it is a literal, which needs no SQL engine."""
    while len(tokens) == 1 and tokens[0].is_group:
        tokens = tokens[0].children
    if len(tokens) != 1:
        return NOT_LITERAL
    token = tokens[0]
    if token.is_string:
        return token.text
    if token.kind is TokenKind.NUMBER:
        number = parse_number(token.text)
        return NOT_LITERAL if number is None else number
    if is_slot(token.word):
        return token.word
    return _LITERAL_KEYWORDS.get(token.word, NOT_LITERAL)


def find_verb(tokens: Sequence[Token]) -> tuple[str, int]:
    """Return the verb of a statement, which may follow common table expressions, and the index after it."""
    cursor = Cursor(tokens)
    first_token = cursor.consume_token()
    verb = "SELECT" if first_token.is_group else first_token.word
    if verb == "WITH":
        verb = cursor.seek_word(*_DML_VERBS)
    return verb, cursor.index


def take_target(cursor: Cursor) -> Name:
    """Consume and return the name of the table that follows a statement's verb."""
    if cursor.accept_word("TOP"):
        cursor.consume_token()
    cursor.skip_words(_TARGET_PREFIXES)
    return get_name(cursor.consume_token())


def get_name(token: Token) -> Name:
    """Return the name that `token` spells. That of a table variable is in upper case."""
    return (token.word,) if token.is_variable else token.name


def iter_tokens(tokens: Sequence[Token]) -> Iterator[tuple[Token, Token, bool]]:
    """Yield each of `tokens` and their descendants, with the token before it and whether it is a query's source."""
    pending = [tokens]
    while pending:
        previous = END_OF_INPUT
        is_in_from_clause = False
        for token in pending.pop():
            yield previous, token, previous.word in _SOURCE_KEYWORDS or (is_in_from_clause and previous.word == ",")
            is_in_from_clause = token.word == "FROM" or (is_in_from_clause and token.word not in _FROM_TERMINATORS)
            if token.children:
                pending.append(token.children)
            previous = token
