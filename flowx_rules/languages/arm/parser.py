"""Parses the expression in a string of an ARM template."""

import re
from functools import cache
from typing import NamedTuple

lazy from lark import Lark, ParseTree, UnexpectedInput

lazy from flowx_rules.common.grammar_loader import build_parser


class ArmCall(NamedTuple):
    function: str
    arguments: tuple[ArmExpression, ...]


type ArmExpression = str | int | ArmCall

MEMBER_ACCESS = "[]"  # The function that represents `.name` and `[index]`.

# `[dbo].[Orders]` does not match. Azure would reject it as an expression, so it is treated as literal text.
_EXPRESSION_START = re.compile(r"\[\s*(?:[\w.]+\s*\(|')")
# The service itself writes only these two forms, thousands of times, so most runs never build the parser.
_LOOKUP = r"(parameters|variables)\('([^']*)'\)"
_PLAIN_LOOKUP = re.compile(rf"\[{_LOOKUP}\]")
_LOOKUP_AND_TEXT = re.compile(rf"\[concat\({_LOOKUP}, ?'([^']*)'\)\]")


def is_expression(text: str) -> bool:
    return text.endswith("]") and _EXPRESSION_START.match(text) is not None


def parse_expression(text: str) -> ArmExpression | None:
    """Return the expression in `[...]`, or None when it does not parse."""
    if match := _PLAIN_LOOKUP.fullmatch(text):
        return ArmCall(match[1], (match[2],))
    if match := _LOOKUP_AND_TEXT.fullmatch(text):
        return ArmCall("concat", (ArmCall(match[1], (match[2],)), match[3]))
    try:
        return _build_expression(_get_parser().parse(text[1:-1]))
    except UnexpectedInput:
        return None


@cache
def _get_parser() -> Lark:
    return build_parser("arm")


def _build_expression(tree: ParseTree) -> ArmExpression:
    tokens = [str(child) for child in tree.children if isinstance(child, str)]
    operands = tuple(_build_expression(child) for child in tree.children if not isinstance(child, str))
    match tree.data:
        case "string":
            return tokens[0][1:-1].replace("''", "'")
        case "integer":
            return int(tokens[0])
        case "property" | "index":
            return ArmCall(MEMBER_ACCESS, (*operands, *tokens))
        case _:
            return ArmCall(".".join(tokens), operands)
