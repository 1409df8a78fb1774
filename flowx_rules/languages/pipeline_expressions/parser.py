"""Parses a string of a pipeline's JSON into a syntax tree."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import final

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args
from msgspec import Struct

from flowx_rules import limits
from flowx_rules.common.grammar_loader import build_parser

_KEYWORDS = {"true": True, "false": False, "null": None}


class ExpressionSyntaxError(Exception):
    """The message contains a position but no source text, which can contain a credential."""


@final
class Constant(Struct, frozen=True, eq=False):
    value: str | int | float | bool | None


@final
class Call(Struct, frozen=True, eq=False):
    function: str  # Lower case.
    arguments: tuple[Node, ...]


class Member(Struct, frozen=True, eq=False):
    target: Node
    key: Node
    optional: bool


type Node = Constant | Call | Member


def is_expression(text: str) -> bool:
    return text.startswith("@") or "@{" in text


def parse_expression(text: str) -> Node:
    parsed = _parse_cached(text)
    if isinstance(parsed, str):
        raise ExpressionSyntaxError(parsed)
    return parsed


def walk_nodes(root: Node) -> Iterator[tuple[Node, int]]:
    """Yield every node with its depth."""
    stack = [(root, 1)]
    while stack:
        node, depth = stack.pop()
        yield node, depth
        if isinstance(node, Call):
            stack.extend((argument, depth + 1) for argument in node.arguments)
        elif isinstance(node, Member):
            stack += (node.target, depth + 1), (node.key, depth + 1)


@lru_cache(maxsize=65_536)
def _parse_cached(text: str) -> Node | str:
    """Return the syntax tree or an error message, so that failures are cached too."""
    try:
        tree: Node = _get_parser().parse(text)  # type: ignore[assignment]
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            return "it ends too early"
        return f"unexpected text at character {(error.pos_in_stream or 0) + 1}"
    except ExpressionSyntaxError as error:
        return str(error)
    if len(text) > limits.EXPRESSION_NESTING and any(
        depth > limits.EXPRESSION_NESTING for _, depth in walk_nodes(tree)
    ):
        return f"it nests deeper than the limit of {limits.EXPRESSION_NESTING}"
    return tree


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Node]):
    def whole(self, expression: Node) -> Node:
        return expression

    def escaped(self, text: Token) -> Node:
        return Constant(text[1:])

    def interpolation(self, *parts: Node) -> Node:
        return Call("concat", parts)

    def text(self, text: Token) -> Node:
        return Constant(str(text))

    def escaped_brace(self) -> Node:
        return Constant("@{")

    def string(self, quoted: Token) -> Node:
        return Constant(quoted[1:-1].replace("''", "'"))

    def number(self, digits: Token) -> Node:
        is_integer = digits.lstrip("+-").isdigit() and len(digits) <= 20
        return Constant(int(digits) if is_integer else float(digits))

    def keyword(self, word: Token) -> Node:
        if word.lower() not in _KEYWORDS:
            raise ExpressionSyntaxError(f"the word at character {(word.start_pos or 0) + 1} is no call and no keyword")
        return Constant(_KEYWORDS[word.lower()])

    def call(self, function: Token, *arguments: Node) -> Node:
        return Call(function.lower(), arguments)

    def member(self, target: Node, key: Token) -> Node:
        return Member(target, Constant(key.value), optional=False)

    def optional_member(self, target: Node, key: Token) -> Node:
        return Member(target, Constant(key.value), optional=True)

    def subscript(self, target: Node, key: Node) -> Node:
        return Member(target, key, optional=False)

    def optional_subscript(self, target: Node, key: Node) -> Node:
        return Member(target, key, optional=True)


@cache
def _get_parser() -> Lark:
    return build_parser("expression", transformer=_TreeBuilder())
