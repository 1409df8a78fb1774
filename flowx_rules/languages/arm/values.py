"""Coerces the JSON values of Azure resources as Azure Resource Manager does."""

from flowx_rules.common.json_access import Json
from flowx_rules.symbolic.slots import has_slot, replace_slots

type Object = dict[str, Json]


def lowercase_keys(json: Json) -> Object:
    """Return the members of `json` by lower-case key, because Azure ignores their case. A non-object has none."""
    return {key.lower(): value for key, value in json.items()} if isinstance(json, dict) else {}


def coerce_list(json: Json) -> list[Json]:
    """Return `json` as a list. None is an empty list, and any other value is a list of one item."""
    if json is None:
        return []
    return json if isinstance(json, list) else [json]


def coerce_text(json: Json) -> str:
    return json if isinstance(json, str) else ""


def coerce_name(json: Json) -> str:
    """Return `json` as a name. An unresolved ARM parameter is replaced by the parameter's name."""
    name = str(json) if type(json) is int else coerce_text(json)
    return replace_slots(name, lambda slot: slot.origin) if has_slot(name) else name
