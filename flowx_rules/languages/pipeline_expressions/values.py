"""The values of pipeline expressions: JSON whose strings can contain slots, and partially known collections."""

import json
from collections.abc import Mapping
from typing import Any

from flowx_rules.common.jsonc import exceeds_nesting_limit
from flowx_rules.symbolic.origins import Origin
from flowx_rules.symbolic.secrets import protect_members
from flowx_rules.symbolic.slots import has_slot, is_slot, make_derived_slot, make_member_slot, make_slot

type Value = Any

BOOLEAN_STRINGS = frozendict({"true": True, "1": True, "false": False, "0": False})

canonical_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False).encode


class PartialList(list[Value]):
    """A list of unknown length and order. Each of its items equals one of the stored items."""


class PartialRecord(dict[str, Value]):
    """An object that has more members than the stored ones. The other members are slots under `origin`."""

    __slots__ = ("origin", "sources")

    def __init__(self, origin: str, known_members: Mapping[str, Value], sources: tuple[Origin, ...] = ()) -> None:
        self.update(known_members)
        self.origin = origin
        self.sources = sources


class SuppliedRow(dict[str, Value]):
    """A row that the user supplied for the Lookup `lookup_name`. Reading a column that it lacks is reported."""

    __slots__ = ("lookup_name",)

    def __init__(self, lookup_name: str, cells: Mapping[str, Value]) -> None:
        super().__init__(cells)
        self.lookup_name = lookup_name


class CsvCell(str):
    """A string from a CSV file or an editor field. The original value may have been a number or a boolean."""


def is_known(value: Value) -> bool:
    """Return whether `value` contains no slot and no partial collection."""
    if isinstance(value, str):
        return not has_slot(value)
    if isinstance(value, (PartialList, PartialRecord)):
        return False
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    return not isinstance(value, list) or all(map(is_known, value))


def convert_to_text(value: Value) -> str:
    """Convert `value` as `string()` does."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, (PartialList, PartialRecord)):
        return make_unknown_result("string", value)
    if isinstance(value, (list, dict)):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def compute_fingerprint(value: Value) -> str:
    """Return a string that is equal for equal values."""
    if isinstance(value, str):
        return value
    if isinstance(value, PartialRecord):
        return make_slot(value.origin, sources=value.sources) + canonical_json(value)
    if isinstance(value, (list, dict)):
        return type(value).__name__ + canonical_json(value)
    return type(value).__name__ + repr(value)


def make_unknown_result(function: str, *arguments: Value) -> str:
    return make_derived_slot(function, *map(compute_fingerprint, arguments))


def convert_to_boolean(value: Value) -> bool | None:
    """Return the truth value of a condition, or None if it is unknown."""
    if isinstance(value, bool):
        return value
    if isinstance(value, CsvCell):
        return BOOLEAN_STRINGS.get(value.lower())
    return None


def get_member(target: Value, key: Value) -> Value:
    """Return the member of `target` with the name or index `key`. Raise LookupError if it certainly has none."""
    if isinstance(target, dict) and isinstance(key, str):
        if key in target:
            return target[key]
        if not has_slot(key):
            return _find_member(target, key)
    if isinstance(target, PartialList) and len(target) == 1:
        return target[0]
    if isinstance(target, PartialList) or not is_known(key):
        return make_unknown_result("member", target, key)
    if isinstance(target, list) and isinstance(key, int) and key >= 0:
        return target[key]
    if is_slot(target):
        return make_member_slot(target, convert_to_text(key).casefold())
    if isinstance(target, str):
        return make_unknown_result("member", target, key)
    raise LookupError(key)


def _find_member(target: dict[str, Value], key: str) -> Value:
    """Look up `key` without regard to letter case."""
    folded_key = key.casefold()
    if folded_key in target:
        return target[folded_key]
    for name, value in target.items():
        if name.casefold() == folded_key:
            return value
    if isinstance(target, PartialRecord):
        return make_member_slot(make_slot(target.origin, sources=target.sources), folded_key)
    raise LookupError(key)


def convert_to_items(value: Value) -> list[Value]:
    """Return the list that a ForEach or a Filter iterates over."""
    value = parse_json_text(value)
    if isinstance(value, list):
        return value
    collection = value if is_slot(value) else make_unknown_result("items", value)
    return PartialList([make_member_slot(collection, "item")])


def parse_json(text: str) -> Value:
    """Parse `text`, and protect the credentials in it. Raise ValueError or RecursionError if it is invalid."""
    value = json.loads(text, strict=False, object_hook=protect_members)
    if exceeds_nesting_limit(value):
        raise ValueError("the JSON text is nested too deeply")
    return value


def parse_json_text(value: Value) -> Value:
    """Parse `value` if it is a string that contains a JSON array or object. Return any other value unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return parse_json(value)
        except ValueError, RecursionError:
            return make_unknown_result("json", value)
    return value
