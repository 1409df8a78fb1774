"""The pure functions of the pipeline expression language."""

import base64
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from urllib.parse import quote, unquote

from flowx_rules import limits
from flowx_rules.languages.pipeline_expressions.values import (
    BOOLEAN_STRINGS,
    CsvCell,
    PartialList,
    PartialRecord,
    Value,
    compute_fingerprint,
    convert_to_boolean,
    convert_to_text,
    is_known,
    make_unknown_result,
    parse_json,
)
from flowx_rules.symbolic.dotnet_dates import parse_date
from flowx_rules.symbolic.operations import (
    UndecidableError,
    contains_text,
    ends_with,
    equals_text,
    evaluate_connective,
    preserve_slot,
    replace_text,
    split_text,
    starts_with,
)
from flowx_rules.symbolic.slots import SLOT, compute_digest, make_slot

_PREDICATES = {"and", "or", "not", "empty", "contains", "startswith", "endswith", "equals"}
_PREDICATES |= {"less", "lessorequals", "greater", "greaterorequals"}


def call_function(name: str, arguments: list[Value]) -> Value:
    """Return the result of the function `name`, or a slot if the result is unknown or the call is invalid."""
    try:
        if name in _SYMBOLIC_FUNCTIONS:
            return _SYMBOLIC_FUNCTIONS[name](*arguments)
        if name in _CONSTANT_FUNCTIONS and is_known(arguments):
            return _CONSTANT_FUNCTIONS[name](*arguments)
    except ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError:
        pass
    if name in _PREDICATES:  # The result is only a condition, so it needs an identity but no origins.
        return make_slot(f"{name}#{compute_digest(_join_fingerprints(arguments), size=8)}")
    return make_unknown_result(name, *arguments)


def _join_fingerprints(values: list[Value]) -> str:
    return "\0".join(map(compute_fingerprint, values))


def _require_condition(condition: bool) -> None:
    if not condition:
        raise UndecidableError


def _require_decided(outcome: bool | None) -> bool:
    if outcome is None:
        raise UndecidableError
    return outcome


def _require_known_length(items: Value) -> Value:
    """Return `items` if it is a list of known length and order, or a completely known value."""
    _require_condition(type(items) is list or is_known(items))
    return items


def _concatenate_values(*values: Value) -> str:
    return "".join(map(convert_to_text, values))


def _replace_substring(text: str, old: str, new: Value) -> str:
    return replace_text(text, old, convert_to_text(new))


def _get_substring(text: str, start: int, length: int | None = None) -> str:
    end = len(text) if length is None else start + length
    _require_condition(0 <= start <= end <= len(text))
    return text[start:end]


def _find_first_index(text: str, substring: str) -> int:
    return text.lower().find(substring.lower())


def _find_last_index(text: str, substring: str) -> int:
    return text.lower().rfind(substring.lower())


def _has_prefix(text: str, prefix: str) -> bool:
    return _require_decided(starts_with(text.lower(), prefix.lower()))


def _has_suffix(text: str, suffix: str) -> bool:
    return _require_decided(ends_with(text.lower(), suffix.lower()))


def _get_item(items: Value, *, index: int) -> Value:
    if isinstance(items, PartialList) and len(items) == 1:
        return items[0]
    return items[index] if _require_known_length(items) else None


def _take_items(items: Value, count: int) -> Value:
    return items if isinstance(items, PartialList) else _require_known_length(items)[:count]


def _skip_items(items: Value, count: int) -> Value:
    return items if isinstance(items, PartialList) else _require_known_length(items)[count:]


def _count_items(items: Value) -> int:
    return len(_require_known_length(items))


def _join_items(items: Value, separator: Value) -> str:
    _require_condition(_count_items(items) * len(convert_to_text(separator)) <= 2 * limits.VALUE_LENGTH)
    return convert_to_text(separator).join(map(convert_to_text, items))


def _is_empty(value: Value) -> bool:
    if isinstance(value, str) and SLOT.sub("", value):
        return False
    return value is None or _count_items(value) == 0


def _create_array(*items: Value) -> list[Value]:
    return list(items)


def _get_first_non_null(*values: Value) -> Value:
    return next((value for value in values if value is not None), None)


def _compute_union(*collections: Value) -> Value:
    if all(isinstance(collection, dict) and not isinstance(collection, PartialRecord) for collection in collections):
        return reduce(operator.or_, collections)
    _require_condition(all(isinstance(collection, list) for collection in collections))
    items = {compute_fingerprint(item): item for collection in collections for item in collection}
    return list(items.values()) if is_known(list(collections)) else PartialList(items.values())


def _compute_intersection(first: Value, *others: Value) -> list[Value]:
    return [item for item in _compute_union(first) if all(item in other for other in others)]


def _create_range(start: int, count: int) -> list[int]:
    _require_condition(count <= limits.LOOP_ITEMS)
    return list(range(start, start + count))


def _apply_connective(*operands: Value, decisive: bool) -> bool:
    return _require_decided(evaluate_connective(map(convert_to_boolean, operands), decisive))


def _negate_condition(operand: Value) -> bool:
    return not _require_decided(convert_to_boolean(operand))


def _are_equal(left: Value, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return _require_decided(equals_text(left, right))
    _require_condition(is_known(left) and is_known(right))
    if isinstance(right, CsvCell):
        left, right = right, left
    if isinstance(left, CsvCell) and isinstance(right, (bool, int, float)):
        return convert_to_boolean(left) == right if isinstance(right, bool) else float(left) == right
    # The documentation is inconsistent on whether true equals 1.
    _require_condition(isinstance(left, bool) == isinstance(right, bool) or left != right)
    return bool(left == right)


def _contains_item(collection: Value, item: Value) -> bool:
    if isinstance(collection, str):
        return _require_decided(contains_text(collection, item))
    _require_condition(is_known(item) and not isinstance(collection, (PartialList, PartialRecord)))
    if isinstance(collection, dict):
        return item.casefold() in map(str.casefold, collection)
    _require_condition(item in collection or is_known(collection))
    return item in collection


def _cast_to_boolean(value: Value) -> bool:
    return BOOLEAN_STRINGS[value.lower()] if isinstance(value, str) else bool(value != 0)


def _cast_to_array(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value]


def _cast_to_json(value: Value) -> Value:
    return parse_json(value) if isinstance(value, str) else value


def _apply_arithmetic(operation: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    _require_condition(isinstance(left, (int, float)) and isinstance(right, (int, float)))
    result = operation(left, right)
    _require_condition(abs(result) < 2**63)
    return result


def _divide_numbers(dividend: Value, divisor: Value) -> Value:
    """Integer division truncates toward zero."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        quotient = abs(dividend) // abs(divisor)
        return quotient if (dividend < 0) == (divisor < 0) else -quotient
    return dividend / divisor


def _compute_remainder(dividend: Value, divisor: Value) -> Value:
    remainder = math.fmod(dividend, divisor)
    return int(remainder) if isinstance(dividend, int) and isinstance(divisor, int) else remainder


def _encode_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _decode_base64(text: str) -> str:
    return base64.b64decode(text).decode()


def _get_day_of_month(timestamp: str) -> int:
    return parse_date(timestamp).day


def _get_day_of_week(timestamp: str) -> int:
    return parse_date(timestamp).isoweekday() % 7


def _get_day_of_year(timestamp: str) -> int:
    return parse_date(timestamp).timetuple().tm_yday


# These accept arguments that contain slots.
_SYMBOLIC_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "concat": _concatenate_values,
    "string": convert_to_text,
    "tolower": str.lower,
    "toupper": str.upper,
    "trim": str.strip,
    "replace": _replace_substring,
    "split": split_text,
    "join": _join_items,
    "json": preserve_slot(_cast_to_json),
    "int": preserve_slot(int),
    "float": preserve_slot(float),
    "bool": preserve_slot(_cast_to_boolean),
    "array": preserve_slot(_cast_to_array),
    "createarray": _create_array,
    "coalesce": _get_first_non_null,
    "first": partial(_get_item, index=0),
    "last": partial(_get_item, index=-1),
    "take": _take_items,
    "skip": _skip_items,
    "length": _count_items,
    "empty": _is_empty,
    "union": _compute_union,
    "and": partial(_apply_connective, decisive=False),
    "or": partial(_apply_connective, decisive=True),
    "not": _negate_condition,
    "startswith": _has_prefix,
    "endswith": _has_suffix,
    "contains": _contains_item,
    "equals": _are_equal,
}

# These are evaluated only if all arguments are known.
_CONSTANT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "substring": _get_substring,
    "indexof": _find_first_index,
    "lastindexof": _find_last_index,
    "intersection": _compute_intersection,
    "range": _create_range,
    "less": operator.lt,
    "lessorequals": operator.le,
    "greater": operator.gt,
    "greaterorequals": operator.ge,
    "add": partial(_apply_arithmetic, operator.add),
    "sub": partial(_apply_arithmetic, operator.sub),
    "mul": partial(_apply_arithmetic, operator.mul),
    "div": partial(_apply_arithmetic, _divide_numbers),
    "mod": partial(_apply_arithmetic, _compute_remainder),
    "min": min,
    "max": max,
    "base64": _encode_base64,
    "base64tostring": _decode_base64,
    "decodebase64": _decode_base64,
    "uricomponent": partial(quote, safe=""),
    "encodeuricomponent": partial(quote, safe=""),
    "uricomponenttostring": unquote,
    "decodeuricomponent": unquote,
    "dayofmonth": _get_day_of_month,
    "dayofweek": _get_day_of_week,
    "dayofyear": _get_day_of_year,
}
