"""Renders a string that contains slots as plain text or as a glob."""

import re
from functools import lru_cache

from flowx_rules.symbolic.dotnet_dates import get_date_glob
from flowx_rules.symbolic.slots import PLACEHOLDER, SLOT, Slot, SlotKind, decode_slot, has_slot, replace_slots

_SLOT_AND_SEPARATOR = re.compile(f"({SLOT.pattern})(?:([-_.:T ])(?=({SLOT.pattern})))?")
_ADJACENT_PLACEHOLDERS = re.compile(f"(?:{PLACEHOLDER})+")
_GLOB_SYNTAX = re.compile(r"[^\w.#() -]")
_UNKNOWN_AND_STARS = re.compile(r"\*?\0[\0*]*")


@lru_cache(maxsize=65_536)
def render_signature(text: str) -> str:
    """Render each sequence of adjacent slots as `<P>`. The tokens of a date such as `yyyy-MM-dd` are one sequence."""
    if not has_slot(text):
        return text
    return _ADJACENT_PLACEHOLDERS.sub(PLACEHOLDER, _SLOT_AND_SEPARATOR.sub(_render_placeholder, text))


def _render_placeholder(match: re.Match[str]) -> str:
    current_slot, separator, next_slot = match.groups()
    if not separator or decode_slot(current_slot).kind is decode_slot(next_slot).kind is SlotKind.DATE:
        return PLACEHOLDER
    return PLACEHOLDER + separator


@lru_cache(maxsize=65_536)
def render_shape(text: str) -> str:
    """Render each slot by its kind: `<yyyy>` for a date token, `<new>` for a unique value, otherwise `<P>`."""
    shape = replace_slots(text, _render_slot_shape)
    return _ADJACENT_PLACEHOLDERS.sub(PLACEHOLDER, shape) if PLACEHOLDER in shape else shape


def _render_slot_shape(slot: Slot) -> str:
    if slot.kind is SlotKind.DATE:
        return f"<{slot.date_format}>"
    return "<new>" if slot.kind is SlotKind.UNIQUE else PLACEHOLDER


@lru_cache(maxsize=65_536)
def render_origins(text: str) -> str:
    """Render each slot as its origin label, without glob metacharacters."""
    return replace_slots(text, _render_slot_origin)


@lru_cache(maxsize=65_536)
def _render_slot_origin(slot: Slot) -> str:
    label = f"{slot.origin} {slot.date_format}".strip()
    return f"<{_GLOB_SYNTAX.sub(':', label)}>"


@lru_cache(maxsize=65_536)
def render_wildcards(glob: str) -> str:
    """Replace each slot in `glob` with a wildcard for all values that it can have within one path segment."""
    return _UNKNOWN_AND_STARS.sub("*", replace_slots(glob, _render_slot_wildcard))


def _render_slot_wildcard(slot: Slot) -> str:
    return get_date_glob(slot.date_format) if slot.kind is SlotKind.DATE else "\0"


@lru_cache(maxsize=65_536)
def get_literal_text(segment: str) -> str:
    """Return the letters and digits of `segment` outside its slots."""
    return "".join(filter(str.isalnum, SLOT.sub("", segment)))
