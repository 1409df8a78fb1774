"""Operations on strings with slots, shared by the evaluators of all languages.

A predicate returns None if the literal parts do not determine its result. Other operations raise UndecidableError.
"""

import string
from collections.abc import Callable, Iterable
from typing import Any

from flowx_rules import limits
from flowx_rules.symbolic.slots import (
    SLOT,
    Slot,
    SlotKind,
    decode_slot,
    find_slots,
    has_slot,
    is_slot,
    make_derived_slot,
)

_NAME_TOKENS = ("MMM", "MMMM", "ddd", "dddd", "t", "tt")
_ZONE_TOKENS = ("K", "z", "zz", "zzz")


class UndecidableError(ValueError):
    """The result depends on a value that is known only at run time, or it exceeds a limit."""


def replace_text(text: str, old: str, new: str) -> str:
    """Replace `old` in the literal parts of `text`. A slot that can contain `old` becomes a derived slot."""
    if not old or has_slot(old):
        raise UndecidableError("the substring to replace is empty or unknown")
    if text.count(old) * len(new) > 2 * limits.VALUE_LENGTH:
        raise UndecidableError(f"the result is longer than {limits.VALUE_LENGTH:,} characters")
    if not has_slot(text):
        return text.replace(old, new)
    parts = [literal.replace(old, new) for literal in SLOT.split(text)]
    for index, encoded_slot in enumerate(SLOT.findall(text)):
        is_affected = can_contain(decode_slot(encoded_slot), old)
        parts[index] += make_derived_slot("replace", encoded_slot, old, new) if is_affected else encoded_slot
    return "".join(parts)


def split_text(text: str, separator: str) -> list[str]:
    """Split `text` at `separator`, provided that no slot can contain it."""
    if has_slot(separator) or any(can_contain(slot, separator) for slot in find_slots(text)):
        raise UndecidableError("the number of parts is unknown")
    return text.split(separator)


def can_contain(slot: Slot, substring: str) -> bool:
    """Return whether the value of `slot` can contain `substring`. A time zone token is assumed not to."""
    if slot.kind is not SlotKind.DATE:
        return True
    return slot.date_format not in _ZONE_TOKENS and set(substring) <= set(_get_date_alphabet(slot))


def _can_overlap(slot: Slot, substring: str) -> bool:
    """Return whether the value of `slot` can supply any character of `substring`."""
    return slot.kind is not SlotKind.DATE or not set(substring).isdisjoint(_get_date_alphabet(slot))


def _get_date_alphabet(slot: Slot) -> str:
    if slot.date_format in _ZONE_TOKENS:
        return string.digits + "Zz+-:"
    return string.ascii_letters if slot.date_format in _NAME_TOKENS else string.digits


def contains_text(text: str, substring: str) -> bool | None:
    if substring in text:
        return True
    if has_slot(substring) or any(_can_overlap(slot, substring) for slot in find_slots(text)):
        return None
    return False


def starts_with(text: str, prefix: str) -> bool | None:
    if text.startswith(prefix):
        return True
    if not has_slot(text) and not has_slot(prefix):
        return False
    text_start, prefix_start = SLOT.split(text, 1)[0], SLOT.split(prefix, 1)[0]
    return None if text_start.startswith(prefix_start) or prefix_start.startswith(text_start) else False


def ends_with(text: str, suffix: str) -> bool | None:
    if text.endswith(suffix):
        return True
    if not has_slot(text) and not has_slot(suffix):
        return False
    text_end, suffix_end = SLOT.split(text)[-1], SLOT.split(suffix)[-1]
    return None if text_end.endswith(suffix_end) or suffix_end.endswith(text_end) else False


def equals_text(left: str, right: str) -> bool | None:
    """Compare two strings. The result is never True if either has a slot: two evaluations of it may differ."""
    if not has_slot(left):
        left, right = right, left
    if not has_slot(left):
        return left == right
    if starts_with(left, right) is False or ends_with(left, right) is False:
        return False
    if has_slot(right):
        return None
    offset = 0
    for literal in SLOT.split(left):
        offset = right.find(literal, offset)
        if offset < 0:
            return False
        offset += len(literal)
    return None


def evaluate_connective(truth_values: Iterable[bool | None], decisive: bool) -> bool | None:
    """Evaluate `or` (`decisive` is True) or `and` (False) in three-valued logic, where None is unknown."""
    operands = set(truth_values)
    if decisive in operands:
        return decisive
    return None if None in operands else not decisive


def preserve_slot(cast: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap `cast` so that it returns an unknown value unchanged, and the value keeps its origin."""

    def cast_known_value(value: Any) -> Any:
        return value if is_slot(value) else cast(value)

    return cast_known_value
