"""Extracts typed values from unvalidated JSON.

A type mismatch that would hide activities or locations raises SchemaError. Any other is treated as an absent value.
"""

from msgspec import to_builtins

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import SchemaError
from flowx_rules.model import Declaration, Declarations, Reference, parse_reference
from flowx_rules.symbolic.slots import is_slot

# The Azure CLI prints every unset key as null. Under these keys, a null is user data.
_USER_DATA_KEYS = {"parameters", "value", "defaultValue"}


def join_json_path(json_path: str, key: str) -> str:
    return f"{json_path}.{key}" if json_path else key


def expect_object(json: Json, json_path: str) -> Object:
    if not isinstance(json, dict):
        raise SchemaError(json_path, f"expected an object, found {_describe_type(json)}")
    return json


def expect_list(json: Json, json_path: str) -> list[Json]:
    """Return a list, which is empty when the value is absent."""
    if json is not None and not isinstance(json, list):
        raise SchemaError(json_path, f"expected a list, found {_describe_type(json)}")
    return json or []


def unwrap_expression(json: Json) -> Json:
    """Return the text of a `{value, type: "Expression"}` wrapper, and any other value as it is."""
    return json.get("value") if isinstance(json, dict) else json


def sort_keys(json: Json) -> Json:
    """Copy a value with its keys sorted, so that no later stage can depend on their order in the file."""
    return to_builtins(json, order="sorted")


def coerce_sorted_object(json: Json) -> Object:
    return sort_keys(json) if isinstance(json, dict) else {}


def coerce_reference(json: Json) -> Reference | None:
    """Parse a reference object, or the plain name that older definitions use."""
    if isinstance(json, str):
        return Reference(coerce_name(json)) if json else None
    reference = parse_reference(json)
    return Reference(reference.name, sort_keys(reference.arguments)) if reference and reference.arguments else reference


def parse_references(json: Json) -> tuple[Reference, ...]:
    return () if json is None else tuple(filter(None, map(coerce_reference, coerce_list(json))))


def parse_declarations(json: Json, value_key: str = "defaultvalue") -> Declarations:
    if not json:
        return {}
    declarations = {}
    for name, body in coerce_sorted_object(json).items():
        members = lowercase_keys(body)
        declarations[name.casefold()] = Declaration(
            name, coerce_name(members.get("type")).lower(), members.get(value_key)
        )
    return dict(sorted(declarations.items()))


def extract_type_properties(body: Object, json_path: str, outer_keys: frozenset[str]) -> Object:
    """Return a copy of `typeProperties`. The Azure CLI omits that level, leaving its keys among `outer_keys`."""
    nested = body.get("typeProperties") or lowercase_keys(body).get("typeproperties")
    if type(nested) is dict:
        return nested.copy()
    if is_slot(nested):  # A gallery template may set the whole object from a parameter.
        return {}
    if nested is not None:
        return dict(expect_object(nested, join_json_path(json_path, "typeProperties")))
    properties = {key: value for key, value in _remove_nulls(body).items() if key.lower() not in outer_keys}
    if "schemaTypePropertiesSchema" in properties:
        properties["schema"] = properties.pop("schemaTypePropertiesSchema")
    # The CLI stores the properties of an unknown type under `additionalProperties`.
    return {**coerce_sorted_object(properties.pop("typeProperties", None)), **properties}


def _remove_nulls(json: Json) -> Json:
    if isinstance(json, list):
        return [_remove_nulls(item) for item in json]
    if not isinstance(json, dict):
        return json
    members = {
        key: item if key in _USER_DATA_KEYS else _remove_nulls(item) for key, item in json.items() if item is not None
    }
    return {**coerce_sorted_object(members.pop("additionalProperties", None)), **members}


def _describe_type(json: Json) -> str:
    type_names = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "nothing"}
    return type_names.get(type(json), "a number")
