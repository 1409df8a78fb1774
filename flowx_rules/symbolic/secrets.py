"""Replaces a credential with a slot where it enters an evaluator, so that no later use can display it."""

import re
from typing import Any

from flowx_rules.common.redaction import is_credential_name, is_probable_credential, is_secret_name
from flowx_rules.symbolic.origins import SecretValue
from flowx_rules.symbolic.slots import SLOT, decode_slot, has_slot, is_slot, make_slot

# The columns of a key-value row, such as `PropertyName` and `PropertyValue`.
_NAME_COLUMN = re.compile(r"(name|key|setting|property|parameter)$", re.IGNORECASE)


def protect_value(name: str, value: Any) -> Any:
    """Return `value`, which is named `name`, with each credential in it replaced by a slot.

    Plain lists and dictionaries are copied recursively. A member is judged by its own key.
    """
    if type(value) is dict and not is_credential_name(name):
        return protect_members({key: protect_value("", member) for key, member in value.items()})
    if type(value) is list:
        return [protect_value(name, item) for item in value]
    return protect_named_value(name, value)


def protect_members(members: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `members` in which each member that is a credential is a slot. Nested objects are unchanged."""
    protected = {}
    for key, member in members.items():
        name = str(key)
        if name.lower().endswith("value"):
            name = _find_property_name(members) or name
        protected[key] = protect_named_value(name, member)
    return protected


def _find_property_name(row: dict[str, Any]) -> str | None:
    """Return the name that a key-value row gives its value, if that can be the name of a credential."""
    for column, cell in row.items():
        if isinstance(cell, str) and _NAME_COLUMN.search(str(column)) and is_secret_name(cell):
            return cell
    return None


def protect_named_value(name: str, value: Any) -> Any:
    """Return a slot if `value` itself is a credential, judged by `name`. Otherwise return `value`."""
    if not is_secret_name(name) or value is None or value == "" or isinstance(value, bool) or is_slot(value):
        return value
    origin = f"secret {name.casefold()}"
    if is_credential_name(name):
        return make_slot(origin)
    if type(value) is list:
        return [protect_named_value(name, item) for item in value]
    if isinstance(value, str) and is_probable_credential(name, value):
        return make_slot(origin, sources=(SecretValue(str(value)),))
    return value


def reveal_secret_name(text: str) -> str:
    """Restore the protected values in `text`, which the caller uses as the *name* of a Key Vault secret.

    A parameter such as `dbSecret` holds either a credential or the name of one, and only its use tells which.
    """
    return SLOT.sub(_reveal_slot, text) if has_slot(text) else text


def _reveal_slot(match: re.Match[str]) -> str:
    for source in decode_slot(match[0]).sources:
        if isinstance(source, SecretValue):
            return reveal_secret_name(source.text)
    return match[0]
