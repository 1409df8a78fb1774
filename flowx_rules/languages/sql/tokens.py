"""SQL tokens, and a cursor over them. A dotted name is one token, and so is a bracketed group."""

from collections.abc import Container, Sequence
from enum import Enum, auto

from msgspec import Struct

from flowx_rules.languages.sql.names import Name
from flowx_rules.symbolic.slots import is_slot


class TokenKind(Enum):
    NAME = auto()
    STRING = auto()
    NUMBER = auto()
    SYMBOL = auto()
    GROUP = auto()
    END_OF_INPUT = auto()


class Token(Struct, frozen=True, eq=False, gc=False):
    kind: TokenKind
    start: int = 0  # Offsets in the source text. Both are 0 in a synthetic token.
    end: int = 0
    word: str = ""  # A symbol, or an unquoted one-part name in upper case: anything that can be a keyword.
    text: str = ""  # The value of a string or a number, or a name as written.
    name: Name = ()
    children: Sequence[Token] = ()

    @property
    def is_slot(self) -> bool:
        return is_slot(self.word)

    @property
    def is_variable(self) -> bool:
        return self.word.startswith("@")

    @property
    def is_group(self) -> bool:
        return self.kind is TokenKind.GROUP

    @property
    def is_string(self) -> bool:
        return self.kind is TokenKind.STRING

    @property
    def first_child(self) -> Token:
        return self.children[0] if self.children else END_OF_INPUT


END_OF_INPUT = Token(TokenKind.END_OF_INPUT)
END_OF_BATCH = "end of batch"  # The `word` of GO, and of Oracle's slash.


def make_keyword(word: str) -> Token:
    return Token(TokenKind.NAME, word=word, name=(word,))


def split_tokens(tokens: Sequence[Token], separators: Container[str]) -> list[list[Token]]:
    """Split `tokens` at each of `separators` that is outside a CASE expression."""
    parts: list[list[Token]] = [[]]
    case_depth = 0
    for token in tokens:
        if token.word in separators and case_depth == 0:
            parts.append([])
            continue
        parts[-1].append(token)
        if token.word == "CASE":
            case_depth += 1
        elif token.word == "END" and case_depth:
            case_depth -= 1
    return parts


def take_until(tokens: Sequence[Token], terminators: Container[str]) -> Sequence[Token]:
    """Return the tokens before the first of `terminators`."""
    for index, token in enumerate(tokens):
        if token.word in terminators:
            return tokens[:index]
    return tokens


class Cursor:
    """Reading past either end gives END_OF_INPUT, so a truncated statement needs no special case."""

    def __init__(self, tokens: Sequence[Token], index: int = 0) -> None:
        self.tokens = tokens
        self.index = index

    def __bool__(self) -> bool:
        return self.index < len(self.tokens)

    def peek_token(self, offset: int = 0) -> Token:
        index = self.index + offset
        return self.tokens[index] if 0 <= index < len(self.tokens) else END_OF_INPUT

    def consume_token(self) -> Token:
        index = self.index
        self.index = index + 1
        return self.tokens[index] if index < len(self.tokens) else END_OF_INPUT

    def accept_word(self, *words: str) -> bool:
        """Consume the next token if it is one of `words`."""
        if self.peek_token().word not in words:
            return False
        self.index += 1
        return True

    def accept_group(self) -> Token | None:
        return self.consume_token() if self.peek_token().is_group else None

    def skip_words(self, words: Container[str]) -> None:
        while self.peek_token().word in words:
            self.index += 1

    def seek_word(self, *words: str) -> str:
        """Advance past the first of `words` and return it. If there is none, stay and return an empty string."""
        for index in range(self.index, len(self.tokens)):
            if self.tokens[index].word in words:
                self.index = index + 1
                return self.tokens[index].word
        return ""

    def get_remaining(self) -> Sequence[Token]:
        return self.tokens[self.index :]

    def is_at_cte(self, offset: int = 0) -> bool:
        """Return whether `name [(columns)] AS (query)` is next, and not a hint or option that also follows WITH."""
        if self.peek_token(offset).word in ("RECURSIVE", "XMLNAMESPACES"):
            return True
        if self.peek_token(offset).kind is not TokenKind.NAME:
            return False
        offset += 1
        if self.peek_token(offset).first_child.word in ("SELECT", "WITH"):  # Spark allows AS to be omitted.
            return True
        if self.peek_token(offset).is_group:
            offset += 1
        body = self.peek_token(offset + 1)
        return self.peek_token(offset).word == "AS" and (body.is_group or body.word in ("NOT", "MATERIALIZED"))
