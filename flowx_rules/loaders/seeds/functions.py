"""The scalar SQL functions that seed queries can call. Any other function returns a slot."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from flowx_rules import limits
from flowx_rules.languages.sql import string_functions
from flowx_rules.loaders.seeds.json_functions import get_json_fragment, get_json_value
from flowx_rules.loaders.seeds.logic import (
    Cell,
    compare_cells,
    evaluate_case,
    is_unknown,
    parse_number,
)
from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.slots import SlotKind, decode_slot, is_slot, make_derived_slot, make_slot

_INTEGER_TYPE = re.compile(r"(?:tiny|small|big|medium)?int(?:eger)?|bit|bool(?:ean)?|(?:small|big)?serial")
_DATE_TYPE = re.compile(r"(?:small)?date\w*|timestamp\w*")
_DATE_STYLES = frozendict({23: "yyyy-MM-dd", 111: "yyyy/MM/dd", 112: "yyyyMMdd", 120: "yyyy-MM-dd HH:mm:ss"})
_NUMERIC_STRING_FUNCTIONS = ("charindex", "len", "length")
_CLOCK_FUNCTIONS = ("getdate", "getutcdate", "sysdatetime", "sysutcdatetime", "sysdatetimeoffset", "now")


def make_date_slot(origin: str) -> str:
    return make_slot(origin, SlotKind.DATE, "o")


def call_function(name: str, *arguments: Cell) -> Cell:
    """Return the result of the lower-case function `name`, or a slot if it cannot be evaluated."""
    try:
        if name in _NULL_AWARE_FUNCTIONS:
            result = _NULL_AWARE_FUNCTIONS[name](*arguments)
        elif name in FUNCTION_NAMES and name not in _OWN_FUNCTIONS:
            result = _call_string_function(name, arguments)
        elif name in FUNCTION_NAMES and None in arguments:
            return None
        elif name in _SYMBOLIC_FUNCTIONS:
            result = _SYMBOLIC_FUNCTIONS[name](*arguments)
        elif name in _CONCRETE_FUNCTIONS and not any(map(is_unknown, arguments)):
            result = _CONCRETE_FUNCTIONS[name](*arguments)
        else:
            return make_derived_slot(name, *arguments)
    except ArithmeticError, LookupError, TypeError, ValueError, string_functions.UnknownResultError:
        return make_derived_slot(name, *arguments)
    is_too_long = isinstance(result, str) and len(result) > limits.VALUE_LENGTH
    is_too_large = isinstance(result, int) and result.bit_length() >= limits.INTEGER_BITS
    return make_derived_slot(name, *arguments) if is_too_long or is_too_large else result


def _call_string_function(name: str, arguments: tuple[Cell, ...]) -> Cell:
    texts = tuple(None if cell is None else str(cell) for cell in arguments)
    result = string_functions.call_function(name.upper(), texts)
    return parse_number(result) if name in _NUMERIC_STRING_FUNCTIONS else result


def convert_cell(type_name: str, cell: Cell, length: int = 0, style: Cell = None) -> Cell:
    """Convert `cell` to the lower-case SQL type `type_name`, as CAST, CONVERT or an INSERT does."""
    if cell is None:
        return None
    if _DATE_TYPE.fullmatch(type_name):
        # A seeded date is usually a watermark, which every run replaces.
        return cell if is_slot(cell) else make_date_slot(decode_slot(make_derived_slot("date", cell)).origin)
    if _INTEGER_TYPE.fullmatch(type_name):
        number = 0 if cell == "" else parse_number(cell)
        return int(number) if number is not None and abs(number) < 2**63 else cell
    if "char" not in type_name and type_name not in ("text", "ntext", "string", "sysname"):
        return cell
    if isinstance(style, int) and style in _DATE_STYLES and is_slot(cell):
        return _format_date(cell, _DATE_STYLES[style][: length or None])
    return str(cell) if is_unknown(cell) else str(cell)[: length or None]


def _format_date(date: Any, pattern: Any, _culture: Cell = None) -> str:
    if not is_slot(date) or is_unknown(pattern) or not re.search("[yMdH]", pattern):
        raise ValueError("not a symbolic date")
    return format_symbolic_date(pattern, decode_slot(date).origin)


def _add_cells(left: Cell, right: Cell) -> Cell:
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    return _apply_arithmetic(operator.add, left, right)


def _apply_arithmetic(operation: Callable[[Any, Any], Cell], left: Cell, right: Cell) -> Cell:
    return operation(parse_number(left), parse_number(right))


def _divide_numbers(left: float, right: float) -> float:
    return int(left / right) if isinstance(left, int) and isinstance(right, int) else left / right


_NULL_AWARE_FUNCTIONS: Mapping[str, Callable[..., Cell]] = frozendict(
    dict.fromkeys(map(str.lower, string_functions.COALESCE_FUNCTIONS), string_functions.coalesce_values),
    convert=convert_cell,
    iif=evaluate_case,
    nullif=lambda left, right: None if compare_cells("eq", left, right) == 1 else left,
)

# These preserve slots, so they also accept arguments that are partly unknown.
_SYMBOLIC_FUNCTIONS: Mapping[str, Callable[..., Cell]] = frozendict(
    dict.fromkeys(_CLOCK_FUNCTIONS, lambda: make_date_slot("getdate()")),
    add=_add_cells,
    dateadd=lambda *arguments: make_date_slot(decode_slot(make_derived_slot("dateadd", *arguments)).origin),
    dpipe=lambda left, right: f"{left}{right}",
    format=_format_date,
    json_query=get_json_fragment,
    json_value=get_json_value,
    year=lambda date: _format_date(date, "yyyy"),
)

_CONCRETE_FUNCTIONS: Mapping[str, Callable[..., Cell]] = frozendict(
    bitwiseand=lambda left, right: _apply_arithmetic(operator.and_, left, right),
    div=lambda left, right: _apply_arithmetic(_divide_numbers, left, right),
    mod=lambda left, right: _apply_arithmetic(operator.mod, left, right),
    mul=lambda left, right: _apply_arithmetic(operator.mul, left, right),
    reverse=lambda text: str(text)[::-1],
    sub=lambda left, right: _apply_arithmetic(operator.sub, left, right),
)

_OWN_FUNCTIONS = frozenset([*_NULL_AWARE_FUNCTIONS, *_SYMBOLIC_FUNCTIONS, *_CONCRETE_FUNCTIONS])
FUNCTION_NAMES = _OWN_FUNCTIONS | {name.lower() for name in string_functions.FUNCTION_NAMES}
