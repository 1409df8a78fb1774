"""Parses a script into a tree of statements, conditionals, loops and TRY blocks."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.lexer import tokenize_sql
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.statements import split_statements
from flowx_rules.languages.sql.tokens import END_OF_BATCH, Token


class Statement:
    def __init__(self, tokens: Sequence[Token], source: SourceText, *, starts_batch: bool = False) -> None:
        self.tokens = tokens
        self.source = source
        self.starts_batch = starts_batch
        self.verb = tokens[0].word
        self.second_word = tokens[1].word if len(tokens) > 1 else ""
        self.start = next((token.start for token in tokens if token.end), 0)

    @cached_property
    def text(self) -> str:
        return self.source.text[self.start : self.tokens[-1].end]

    @cached_property
    def position(self) -> SourcePosition | None:
        return self.source.get_position(self.start)

    @property
    def is_label(self) -> bool:
        return len(self.tokens) == 2 and self.second_word == ":"


class Branch(NamedTuple):
    condition: Statement | None  # It starts with IF or the like. None for ELSE.
    body: Block


class Conditional(NamedTuple):
    branches: tuple[Branch, ...]


class Loop(NamedTuple):
    condition: Statement
    body: Block


class TryCatch(NamedTuple):
    body: Block
    handler: Block


type Node = Statement | Conditional | Loop | TryCatch
type Block = tuple[Node, ...]


def parse_blocks(source: SourceText, tokens: Sequence[Token] | None = None) -> Block:
    """Parse `tokens`, or else the whole of `source`. Raise SqlSyntaxError for an unclosed quote or deep nesting."""
    if tokens is None:
        tokens = tokenize_sql(source.text, source.dialect)
    statements = []
    starts_batch = True
    for statement_tokens in split_statements(tokens, source.dialect):
        statements.append(Statement(statement_tokens, source, starts_batch=starts_batch))
        starts_batch = statement_tokens[0].word == END_OF_BATCH
    parser = _TsqlParser(statements) if source.dialect == "tsql" else _StandardParser(statements)
    return parser.parse_script()


def list_statements(block: Block) -> list[Statement]:
    """Return every statement and condition of `block`, in source order."""
    statements = []
    for node in block:
        if isinstance(node, Statement):
            statements.append(node)
        elif isinstance(node, TryCatch):
            statements += list_statements(node.body + node.handler)
        else:
            for condition, body in node.branches if isinstance(node, Conditional) else [node]:
                statements += list_statements((condition, *body) if condition else body)
    return statements


class _Parser:
    def __init__(self, statements: list[Statement]) -> None:
        self._pending = statements[::-1]

    def parse_script(self) -> Block:
        nodes: list[Node] = []
        while self._pending:
            nodes += self._parse_node(0)
        return tuple(nodes)

    def _parse_node(self, depth: int) -> Block:
        """Consume at least one statement."""
        raise NotImplementedError

    def _peek_words(self) -> tuple[str, str]:
        """Return the first two words of the next statement. The end of the script is an end of batch."""
        return (self._pending[-1].verb, self._pending[-1].second_word) if self._pending else (END_OF_BATCH, "")

    def _take_statement(self, depth: int) -> Statement:
        statement = self._pending.pop()
        if depth > limits.NESTING_DEPTH:
            raise SqlSyntaxError(UnresolvedReason.TOO_DEEP, statement.start)
        return statement


class _TsqlParser(_Parser):
    """The body of IF, ELSE and WHILE is one statement, which may be a BEGIN ... END block."""

    def _parse_node(self, depth: int) -> Block:
        statement = self._take_statement(depth)
        match statement.verb:
            case "IF":
                return (self._parse_conditional(statement, depth + 1),)
            case "WHILE":
                return (Loop(statement, self._parse_body(depth + 1)),)
            case "BEGIN":
                body = self._parse_compound(depth + 1)
                if self._peek_words() != ("BEGIN", "CATCH"):
                    return body
                self._take_statement(depth)
                return (TryCatch(body, self._parse_compound(depth + 1)),)
            case "END" | "ELSE":
                return ()
        return () if statement.verb == END_OF_BATCH else (statement,)

    def _parse_body(self, depth: int) -> Block:
        return () if self._peek_words()[0] in ("END", "ELSE", END_OF_BATCH) else self._parse_node(depth)

    def _parse_compound(self, depth: int) -> Block:
        nodes: list[Node] = []
        while self._peek_words()[0] not in ("END", END_OF_BATCH):
            nodes += self._parse_node(depth)
        if self._peek_words()[0] == "END":
            self._take_statement(depth)
        return tuple(nodes)

    def _parse_conditional(self, condition: Statement, depth: int) -> Conditional:
        branches = [Branch(condition, self._parse_body(depth))]
        while self._peek_words()[0] == "ELSE":
            self._take_statement(depth)
            if self._peek_words()[0] != "IF":
                branches.append(Branch(None, self._parse_body(depth)))
                break
            branches.append(Branch(self._take_statement(depth), self._parse_body(depth)))
        return Conditional(tuple(branches))


class _StandardParser(_Parser):
    """IF and CASE statements end at END IF and END CASE. Loops and handlers are read as straight-line code."""

    def _parse_node(self, depth: int) -> Block:
        statement = self._take_statement(depth)
        if statement.verb in ("IF", "CASE"):
            return (self._parse_conditional(statement, depth + 1),)
        return () if statement.verb in ("END", "ELSE", END_OF_BATCH) else (statement,)

    def _parse_conditional(self, opening: Statement, depth: int) -> Conditional:
        separators = ("ELSE", "ELSIF", "ELSEIF") if opening.verb == "IF" else ("ELSE", "WHEN")
        branches = []
        condition: Statement | None = opening
        while True:
            nodes: list[Node] = []
            while self._peek_words() != ("END", opening.verb) and self._peek_words()[0] not in (
                *separators,
                END_OF_BATCH,
            ):
                nodes += self._parse_node(depth)
            branches.append(Branch(condition, tuple(nodes)))
            if self._peek_words()[0] not in separators:
                if self._peek_words()[0] == "END":
                    self._take_statement(depth)
                return Conditional(tuple(branches))
            separator = self._take_statement(depth)
            condition = None if separator.verb == "ELSE" else separator
