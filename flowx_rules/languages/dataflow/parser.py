"""Parses data flow expressions and transformation arguments. In the syntax tree, every operator is a call."""

import re
from functools import cache, lru_cache
from typing import NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from flowx_rules import limits
from flowx_rules.common.grammar_loader import build_parser
from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow.limits import ARGUMENT_LENGTH
from flowx_rules.languages.dataflow.statements import INTERPOLATION, ScriptError


class Constant(NamedTuple):
    value: Json


class Parameter(NamedTuple):
    name: str


class ColumnReference(NamedTuple):
    name: str  # The name of a local starts with `:`, and that of a lambda variable with `#`.
    stream: str = ""


class Call(NamedTuple):
    function: str  # In lower case.
    arguments: tuple[Expression, ...]
    spelling: str = ""  # The function name as written, or `.` for a field access.


class Assignment(NamedTuple):
    """`target = value`. It occurs as an argument of a transformation, `mapColumn`, `each`, `groupBy` or `@`."""

    target: Expression
    value: Expression


class Declaration(NamedTuple):
    """`name as type`."""

    name: str
    data_type: str
    fields: tuple[Declaration, ...] = ()  # Of a structure, or of the elements of an array.


class Schema(NamedTuple):
    """`output(...)` or `input(...)`."""

    declarations: tuple[Declaration, ...]


class Option(NamedTuple):
    """`name: value`."""

    name: str
    value: Expression


type Expression = Constant | Parameter | ColumnReference | Call | Assignment
type Argument = Expression | Schema | Option

_KEYWORDS = {"true": True, "false": False, "null": None}
FUNCTION_BY_OPERATOR = {
    **dict.fromkeys(("==", "=", "<=>"), "equals"),
    **dict.fromkeys(("!=", "<>"), "notequals"),
    "===": "equalsignorecase",
    "<": "lesser",
    "<=": "lesserorequal",
    ">": "greater",
    ">=": "greaterorequal",
    "&&": "and",
    "||": "or",
    "^": "xor",
    "-": "minus",
    "*": "multiply",
    "/": "divide",
    "%": "mod",
    "->": "entry",
}
_PLAIN_STRING = re.compile(r"'[^'\\]*'")
_PLAIN_LIST = re.compile(rf"\[{_PLAIN_STRING.pattern}(?:,\s*{_PLAIN_STRING.pattern})*\]")
_PLAIN_PARAMETER = re.compile(r"\(\$(\w+)\)")
_QUALIFIED_NAME = re.compile(r"(?:(?P<stream>[\w@]+)@)?(?P<name>.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", **{character: character for character in "\\'\"{}"}}
_TEMPLATE_PART = re.compile(rf"(?P<interpolation>{INTERPOLATION})|(?:[^\\{{]++|\\.)++", re.DOTALL)


@lru_cache(maxsize=8192)
def parse_expression(code: str) -> Expression:
    if len(code) > limits.VALUE_LENGTH:
        raise ScriptError(f"an expression is longer than the limit of {limits.VALUE_LENGTH:,} characters")
    if simple_value := _parse_simple_value(code):
        return simple_value
    return cast(Expression, _parse_rule("expression", code))


@lru_cache(maxsize=8192)
def parse_argument(code: str) -> Argument:
    """Parse one argument of a transformation. Raise ScriptError if `code` is malformed."""
    if len(code) > ARGUMENT_LENGTH:
        raise ScriptError(f"an argument is longer than the limit of {ARGUMENT_LENGTH:,} characters")
    return _parse_rule("argument", code)


def _parse_rule(start: str, code: str) -> Argument:
    try:
        return cast(Argument, _get_parser(start).parse(code))
    except UnexpectedInput:
        raise ScriptError("an expression is malformed") from None


def _parse_simple_value(code: str) -> Expression | None:
    """Parse a flag, a string, a list of strings or a parameter without lark. Many factories have no other values."""
    if code in _KEYWORDS:
        return Constant(_KEYWORDS[code])
    if _PLAIN_STRING.fullmatch(code):
        return Constant(code[1:-1])
    if parameter := _PLAIN_PARAMETER.fullmatch(code):
        return Parameter(parameter[1])
    if _PLAIN_LIST.fullmatch(code):
        return Call("array", tuple(Constant(text[1:-1]) for text in _PLAIN_STRING.findall(code)))
    return None


def quote_string(text: str) -> str:
    """Return the string literal whose value is `text`."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _strip_braces(name: str) -> str:
    return name[1:-1] if name.startswith("{") and name.endswith("}") else str(name)


def _unescape_string(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[0]), text)


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Argument]):
    def string(self, token: Token) -> Expression:
        return Constant(_unescape_string(token[1:-1]))

    def template(self, token: Token) -> Expression:
        parts = _TEMPLATE_PART.finditer(token[1:-1])
        return Call(
            "concat",
            tuple(
                parse_expression(part[0][1:-1]) if part["interpolation"] else Constant(_unescape_string(part[0]))
                for part in parts
            ),
        )

    def number(self, token: Token) -> Expression:
        digits = token.rstrip("lLfFdD")
        return Call("tointeger" if digits.isdigit() else "tofloat", (Constant(digits),))

    def regex(self, token: Token) -> Expression:
        return Constant(token[1:-1])

    def slot(self, token: Token) -> Expression:
        return Constant(str(token))

    def parameter(self, token: Token) -> Expression:
        return Parameter(token[1:])

    def word(self, token: Token) -> Expression:
        if token.lower() in _KEYWORDS:
            return Constant(_KEYWORDS[token.lower()])
        match = _QUALIFIED_NAME.fullmatch(token)
        return ColumnReference(_strip_braces(match["name"]), match["stream"] or "") if match else ColumnReference(token)

    def local(self, name: Token) -> Expression:
        return ColumnReference(f":{_strip_braces(name)}")

    def call(self, name: Token, *arguments: Expression) -> Expression:
        return self.word(name) if name.lower() in _KEYWORDS else Call(name.lower(), arguments, str(name))

    def array(self, *items: Expression) -> Expression:
        return Call("array", items)

    def element(self, array: Expression, index: Expression) -> Expression:
        return Call("at", (array, index))

    def member(self, structure: Expression, name: Token) -> Expression:
        return Call("at", (structure, Constant(_strip_braces(name))), ".")

    def binary(self, left: Expression, operator: Token, right: Expression) -> Expression:
        return Call(FUNCTION_BY_OPERATOR[operator], (left, right))

    def sum(self, *terms: Expression) -> Expression:
        return Call("add", terms)

    def negative(self, minus: Token, operand: Expression) -> Expression:
        return self.binary(Constant(0), minus, operand)

    def negation(self, operand: Expression) -> Expression:
        return Call("not", (operand,))

    def mapping_call(self, opening: Token, *mappings: Expression) -> Expression:
        return Call(opening[:-1].strip().lower(), mappings)

    def assignment(self, target: Expression, _: Token, value: Expression) -> Expression:
        return Assignment(target, value)

    def local_assignment(self, name: Token, value: Expression) -> Expression:
        return Assignment(self.local(name), value)

    def conversion(self, target: Expression, _: Token, value: Expression, data_type: Declaration) -> Expression:
        return Assignment(target, Call("tostring" if data_type.data_type == "string" else "parse", (value,)))

    def option(self, name: Token, value: Expression) -> Option:
        return Option(name.lower(), value)

    def schema(self, _: Token, *declarations: Declaration) -> Schema:
        return Schema(declarations)

    def declaration(self, name: Token, data_type: Declaration, *_: Token) -> Declaration:
        return data_type._replace(name=_strip_braces(name))

    def scalar_type(self, name: Token) -> Declaration:
        return Declaration("", name.lower().partition("(")[0].strip())

    def structure_type(self, *fields: Declaration) -> Declaration:
        return Declaration("", "complex", fields)

    def map_type(self, *_: Declaration) -> Declaration:
        return Declaration("", "map")

    def array_type(self, element: Declaration) -> Declaration:
        return element._replace(data_type="array")


@cache
def _get_parser(start: str) -> Lark:
    # No terminal depends on its context, and the basic lexer is the quicker one to build.
    return build_parser("dataflow", start=start, lexer="basic", transformer=_TreeBuilder())
