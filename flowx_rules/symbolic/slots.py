"""Slots: the parts of a string that are known only at run time.

A slot is embedded in an ordinary `str` as a sequence of private-use code points. Concatenation, splitting and case
folding preserve it, and the SQL and data flow lexers read it as an identifier. A completely unknown value of any
type is a string that consists of one slot.
"""

import re
from codecs import charmap_decode
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2s
from typing import NamedTuple

import msgspec

from flowx_rules.symbolic.origins import Origin, SecretValue

PLACEHOLDER = "<P>"

_START, _END = "\ufdd0", "\ufdd1"
_PAYLOAD_ALPHABET = "".join(chr(0xE100 + byte) for byte in range(256))
_MAX_ORIGIN_LENGTH = 160
_MAX_SOURCES = 16

SLOT = re.compile(f"{_START}[\ue100-\ue1ff]+{_END}")

_SOURCES_DECODER = msgspec.json.Decoder(tuple[Origin, ...])


class SlotKind(StrEnum):
    VALUE = "value"
    DATE = "date"
    UNIQUE = "unique"  # Differs on every evaluation, such as a GUID or a run id.
    DEPLOYMENT = "deployment"  # An ARM value that the export does not supply.


class Slot(NamedTuple):
    kind: SlotKind
    origin: str  # An opaque label. Slots with equal labels have the same value.
    date_format: str
    sources: tuple[Origin, ...] = ()


@lru_cache(maxsize=65_536)
def make_slot(
    origin: str, kind: SlotKind = SlotKind.VALUE, date_format: str = "", sources: tuple[Origin, ...] = ()
) -> str:
    """Return the encoded slot for an unknown value. `origin` is shown to users, so it must contain no credential."""
    if len(origin) > _MAX_ORIGIN_LENGTH:
        origin = f"{origin[: _MAX_ORIGIN_LENGTH - 20]}#{compute_digest(origin)}"
    encoded_sources = msgspec.json.encode(sources).decode() if sources else ""
    payload = f"{kind}\0{date_format}\0{encoded_sources}\0{origin}".encode(errors="replace")
    return _START + charmap_decode(payload, "strict", _PAYLOAD_ALPHABET)[0] + _END


@lru_cache(maxsize=65_536)
def decode_slot(encoded_slot: str) -> Slot:
    """Return the fields of `encoded_slot`. An input file can contain any code point, so the payload may be invalid."""
    payload = encoded_slot[1:-1].encode("utf-16-le")[::2].decode(errors="replace")
    try:
        kind, date_format, encoded_sources, origin = payload.split("\0", 3)
        sources = _SOURCES_DECODER.decode(encoded_sources) if encoded_sources else ()
        return Slot(SlotKind(kind), origin, date_format, sources)
    except ValueError:
        return Slot(SlotKind.VALUE, compute_digest(payload), "")


def has_slot(text: str) -> bool:
    return _START in text


def count_slots(text: str) -> int:
    return text.count(_START)


def is_slot(value: object) -> bool:
    """Return whether `value` is completely unknown."""
    return isinstance(value, str) and value.startswith(_START) and value.endswith(_END) and _is_one_slot(value)


@lru_cache(maxsize=1024)
def _is_one_slot(text: str) -> bool:
    """A slot with many sources has thousands of characters, and is tested at every use."""
    return SLOT.fullmatch(text) is not None


def find_slots(text: str) -> list[Slot]:
    return list(map(decode_slot, SLOT.findall(text))) if _START in text else []


def find_sources(text: str) -> list[Origin]:
    """Return the distinct typed origins of all slots in `text`, except for protected values."""
    sources = dict.fromkeys([*slot.sources for slot in find_slots(text)])
    return [source for source in sources if not isinstance(source, SecretValue)]


def has_only_date_slots(text: str) -> bool:
    """Return whether every slot in `text` is a date token. True if it has no slots."""
    return _START not in text or all(slot.kind is SlotKind.DATE for slot in find_slots(text))


def replace_slots(text: str, render: Callable[[Slot], str]) -> str:
    if _START not in text:
        return text
    return SLOT.sub(lambda match: render(decode_slot(match[0])), text)


@lru_cache(maxsize=65_536)
def make_member_slot(encoded_slot: str, name: str) -> str:
    """Return the slot for the member `name` (case-folded) of the unknown value `encoded_slot`."""
    sources = tuple(source.select_member(name) for source in find_sources(encoded_slot))
    return make_slot(f"{decode_slot(encoded_slot).origin}.{name}", sources=sources)


def make_derived_slot(function: str, *arguments: object) -> str:
    """Return the slot for the unknown result of `function`. Equal calls give equal slots."""
    return _make_derived_slot(function, "\0".join(map(str, arguments)))


@lru_cache(maxsize=1024)
def _make_derived_slot(function: str, arguments: str) -> str:
    origins = ", ".join(dict.fromkeys(slot.origin for slot in find_slots(arguments)))
    sources = tuple(find_sources(arguments)[:_MAX_SOURCES])
    return make_slot(f"{function}({origins})#{compute_digest(arguments)}", sources=sources)


def compute_digest(text: str, size: int = 5) -> str:
    """Return a hexadecimal hash of `size` bytes, to distinguish strings without displaying them."""
    return blake2s(text.encode(errors="replace"), digest_size=size).hexdigest()
