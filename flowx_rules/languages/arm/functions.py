"""The ARM template functions whose results depend only on their arguments.

Each raises TypeError, ValueError or a similar exception for invalid arguments.
"""

import json
import operator
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, urljoin

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.languages.arm.limits import RANGE_LENGTH
from flowx_rules.languages.arm.values import coerce_list, lowercase_keys

_FORMAT_ITEM = re.compile(r"(\{\{|\}\}|\{[^{}]*\})")


def _convert_to_string(value: Json) -> str:
    if isinstance(value, (dict, list)):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, sort_keys=True)
    return "" if value is None else str(value)


def _join_strings(items: Iterable[Json], separator: str = "") -> str:
    pieces = [_convert_to_string(item) for item in items]
    if sum(map(len, pieces)) + len(separator) * len(pieces) > limits.VALUE_LENGTH:
        raise OverflowError
    return separator.join(pieces)


def _concat_values(*parts: Json) -> Json:
    if any(isinstance(part, list) for part in parts):
        return [item for part in parts for item in list.copy(part)]
    return _join_strings(parts)


def _create_array(*items: Json) -> list[Json]:
    return list(items)


def _format_string(template: str, *values: Json) -> str:
    texts = [_convert_to_string(value) for value in values]
    pieces = _FORMAT_ITEM.split(template)
    pieces[1::2] = [item[0] if item in ("{{", "}}") else texts[int(item[1:-1])] for item in pieces[1::2]]
    return _join_strings(pieces)


def _split_string(text: str, separators: str | list[str]) -> list[str]:
    return re.split("|".join(map(re.escape, [separators] if isinstance(separators, str) else separators)), text)


def _union_collections(*collections: Json) -> Json:
    if isinstance(collections[0], dict):
        return {key: value for collection in collections for key, value in collection.items()}
    return list({_convert_to_string([item]): item for collection in collections for item in collection}.values())


def _create_range(start: int, count: int) -> list[int]:
    if count > RANGE_LENGTH:
        raise ValueError(count)
    return list(range(start, start + count))


def _multiply_integers(left: Json, right: Json) -> int:
    product = int(left) * int(right)
    if product.bit_length() > limits.INTEGER_BITS:
        raise OverflowError
    return product


def _pad_left(value: Json, length: int, padding: str = " ") -> str:
    if length > limits.VALUE_LENGTH:
        raise OverflowError
    return _convert_to_string(value).rjust(length, padding)


def _list_items(members: dict[str, Json]) -> list[Json]:
    return [{"key": key, "value": members[key]} for key in sorted(members, key=str.lower)]


def _try_get(container: Json, *keys: Json) -> Json:
    try:
        for key in keys:
            container = lowercase_keys(container)[key.lower()] if isinstance(key, str) else container[key]
    except LookupError, TypeError:
        return None
    return container


def _build_resource_id(*parts: str) -> str:
    """Return the id from its provider on. The subscription and the resource group locate no data."""
    start = next(index for index, part in enumerate(parts) if "/" in part)
    provider, *types = parts[start].strip("/").split("/")
    steps = [step for pair in zip(types, parts[start + 1 :], strict=True) for step in pair]
    return _join_strings(["", "providers", provider, *steps], "/")


# These preserve slots, so they also accept arguments that are partly unknown.
SYMBOLIC_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "array": coerce_list,
    "concat": _concat_values,
    "createarray": _create_array,
    "createobject": lambda *items: dict(zip(map(_convert_to_string, items[::2]), items[1::2], strict=True)),
    "format": _format_string,
    "items": _list_items,
    "resourceid": _build_resource_id,
    "string": _convert_to_string,
    "tolower": str.lower,
    "toupper": str.upper,
    "trim": str.strip,
}

CONCRETE_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "add": lambda left, right: int(left) + int(right),
    "and": lambda *values: all(values),
    "bool": lambda value: value.lower() == "true" if isinstance(value, str) else bool(value),
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
    "contains": operator.contains,
    "div": lambda left, right: int(int(left) / int(right)),
    "empty": operator.not_,
    "endswith": lambda text, end: text.lower().endswith(end.lower()),
    "equals": operator.eq,
    "false": lambda: False,
    "first": lambda items: items[0],
    "flatten": lambda lists: _concat_values([], *lists),
    "greater": operator.gt,
    "greaterorequals": operator.ge,
    "indexof": lambda text, part: text.lower().find(part.lower()),
    "int": int,
    "join": _join_strings,
    "json": lambda text: parse_json(text, "json()"),
    "last": lambda items: items[-1],
    "length": len,
    "less": operator.lt,
    "lessorequals": operator.le,
    "max": max,
    "min": min,
    "mod": lambda left, right: int(left) % int(right),
    "mul": _multiply_integers,
    "not": operator.not_,
    "null": lambda: None,
    "objectkeys": lambda members: list(members.keys()),
    "or": lambda *values: any(values),
    "padleft": _pad_left,
    "range": _create_range,
    "replace": lambda text, old, new: _join_strings(text.split(old), new),
    "skip": lambda items, count: items[max(count, 0) :],
    "split": _split_string,
    "startswith": lambda text, start: text.lower().startswith(start.lower()),
    "sub": lambda left, right: int(left) - int(right),
    "substring": lambda text, start, length=None: text[start:][:length],
    "take": lambda items, count: items[: max(count, 0)],
    "true": lambda: True,
    "tryget": _try_get,
    "union": _union_collections,
    "uri": urljoin,
    "uricomponent": lambda text: quote(text, safe=""),
}
