"""Facts about locations and references. A reference is a location, or its form with slots rendered by origin."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache

from msgspec import Struct

from flowx_rules.common.globs import escape_glob, list_file_name_literals
from flowx_rules.datalog import Row
from flowx_rules.facts.provider import FactProvider
from flowx_rules.locations import Location
from flowx_rules.symbolic.rendering import (
    get_literal_text,
    render_origins,
    render_shape,
    render_signature,
    render_wildcards,
)
from flowx_rules.symbolic.slots import SLOT, SlotKind, find_slots, has_only_date_slots

_SLOT_OR_WILDCARD = re.compile(r"<P>|[*?\[{]")
_GLOB_SYNTAX = re.compile(r"[*?\[\]{},\\]")
_DATE_FORMAT = re.compile(r"(?:<(?!P>|new>)\w+>[-_.:T ]?)*<(?!P>|new>)\w+>")


class LocationFacts(FactProvider):
    def __init__(self, locations: Collection[Location]) -> None:
        self._all_spellings = locations
        self._locations = list({location.id: location for location in locations}.values())

    @cached_property
    def _dynamic_locations(self) -> list[Location]:
        return [location for location in self._locations if location.has_slot]

    def iter_location(self) -> Iterator[Row]:
        return ((location.id, location.store.id, location.shape) for location in self._locations)

    def iter_signature(self) -> Iterator[Row]:
        return ((location.id, location.signature) for location in self._locations)

    def iter_identity(self) -> Iterator[Row]:
        return ((location.id, location.identity) for location in self._locations if not location.has_slot)

    def iter_path_segment(self) -> Iterator[Row]:
        for location, index, segment in _iter_segments(self._locations):
            yield location.id, index, render_signature(segment)

    def iter_literal_part(self) -> Iterator[Row]:
        for location, index, segment in _iter_segments(self._locations):
            role = location.get_segment_role(index)
            stem = segment.partition(".")[0] if role == "file" else segment
            if literal_text := get_literal_text(stem):
                yield location.id, index, role, literal_text

    def iter_segment_start(self) -> Iterator[Row]:
        for location, index, segment in _iter_segments(self._dynamic_locations):
            yield location.id, index, _SLOT_OR_WILDCARD.split(render_signature(segment))[0]

    def iter_date_part(self) -> Iterator[Row]:
        for location, index, segment in _iter_segments(self._dynamic_locations):
            if date_format := _DATE_FORMAT.search(render_shape(segment)):
                yield location.id, index, date_format[0]

    def iter_slot_part(self) -> Iterator[Row]:
        for location, index, segment in _iter_segments(self._dynamic_locations):
            if not has_only_date_slots(segment):
                yield location.id, index, location.get_segment_role(index)

    def iter_original_name(self) -> Iterator[Row]:
        """If activities write a name in several letter cases, the first in sort order is recorded."""
        names: dict[str, str] = {}
        for location in self._all_spellings:
            name = render_signature(location.original_text) or location.signature
            names[location.id] = min(name, names.get(location.id, name))
        return iter(names.items())

    def iter_has_slot(self) -> Iterator[Row]:
        return ((location.id,) for location in self._dynamic_locations)

    def iter_dated(self) -> Iterator[Row]:
        for location in self._dynamic_locations:
            if has_only_date_slots(location.text) and not location.store.is_dynamic:
                yield (location.id,)

    def iter_has_fresh_slot(self) -> Iterator[Row]:
        for location in self._dynamic_locations:
            if any(slot.kind is SlotKind.UNIQUE for slot in find_slots(location.text)):
                yield (location.id,)

    def iter_assumed(self) -> Iterator[Row]:
        return ((location.id,) for location in self._locations if location.assumed)

    def iter_outline_name_start(self) -> Iterator[Row]:
        for location in self._locations:
            yield location.id, _get_file_name_prefix(render_wildcards(location.file_glob))

    def iter_outline(self) -> Iterator[Row]:
        return ((location.id, render_wildcards(location.file_glob)) for location in self._locations)


class _LocationRef(Struct, frozen=True):
    id: str
    location: Location
    render: Callable[[str], str]
    prefix: str = ""

    @property
    def directories(self) -> tuple[str, ...]:
        segments = self.location.get_directory()
        return () if segments is None else _render_directories(segments, self.render, self.prefix)

    @property
    def glob_root(self) -> str:
        return self.prefix + self.render("/".join(self.location.segments[: self.location.glob_root_length]))


class ReferenceFacts(FactProvider):
    def __init__(self, locations: Collection[Location]) -> None:
        self._locations = locations

    @cached_property
    def _references(self) -> list[_LocationRef]:
        references = {}
        for location in self._locations:
            references[location.id] = _LocationRef(location.id, location, render_signature)
            if bound_id := get_bound_ref_id(location):
                references[bound_id] = _LocationRef(bound_id, location, render_origins, _get_bound_prefix(location))
        return list(references.values())

    def iter_spelling(self) -> Iterator[Row]:
        for reference in self._references:
            location = reference.location
            yield reference.id, location.store.id, reference.prefix + reference.render(location.text)

    def iter_file_set(self) -> Iterator[Row]:
        for reference in self._references:
            yield reference.id, escape_glob(reference.prefix) + reference.render(reference.location.file_glob)

    def iter_lies_in(self) -> Iterator[Row]:
        return ((reference.id, directory) for reference in self._references for directory in reference.directories)

    def iter_selects_from(self) -> Iterator[Row]:
        return ((reference.id, reference.glob_root) for reference in self._references if reference.location.glob)

    def iter_name_start(self) -> Iterator[Row]:
        for reference in self._references:
            location = reference.location
            if location.glob:
                yield reference.id, _get_file_name_prefix(reference.render(location.glob))
            elif location.shape == "file" and not location.has_exact_file_name:
                yield reference.id, reference.render("".join(location.segments[-1:]))
            elif location.shape == "folder":
                yield reference.id, ""

    @cached_property
    def _required_fragments(self) -> list[tuple[_LocationRef, str]]:
        """Each glob with its most selective literal: the one that the fewest globs share, and then the longest."""
        literals = [
            (reference, list_file_name_literals(reference.render(reference.location.glob)))
            for reference in self._references
            if reference.location.glob
        ]
        frequencies = Counter(literal for _, glob_literals in literals for literal in glob_literals)
        return [
            (reference, min(glob_literals, key=lambda literal: (frequencies[literal], -len(literal))))
            for reference, glob_literals in literals
            if glob_literals
        ]

    def iter_required_fragment(self) -> Iterator[Row]:
        return ((reference.id, fragment) for reference, fragment in self._required_fragments)

    def iter_name_fragment(self) -> Iterator[Row]:
        fragments = {fragment for _, fragment in self._required_fragments}
        lengths_by_directory: defaultdict[str, set[int]] = defaultdict(set)
        for reference, fragment in self._required_fragments:
            lengths_by_directory[reference.glob_root].add(len(fragment))
        for reference in self._references if fragments else ():
            if not reference.location.has_exact_file_name:
                continue
            name = reference.render(reference.location.segments[-1])
            for length in {*lengths_by_directory.get(directory, ()) for directory in reference.directories}:
                for start in range(len(name) - length + 1):
                    if (fragment := name[start : start + length]) in fragments:
                        yield reference.id, fragment

    def iter_location_evidence(self) -> Iterator[Row]:
        for reference in self._references:
            if reference.location.evidence:
                yield reference.id, reference.location.evidence

    def iter_whole_name(self) -> Iterator[Row]:
        for reference in self._references:
            if reference.location.has_exact_file_name:
                yield reference.id, reference.render(reference.location.segments[-1])

    def iter_named_database(self) -> Iterator[Row]:
        for reference in self._references:
            if database := reference.location.store.named_database:
                yield reference.id, database

    def iter_naming(self) -> Iterator[Row]:
        return ((reference.id, reference.location.naming) for reference in self._references)


@lru_cache(maxsize=65_536)
def get_bound_ref_id(location: Location) -> str | None:
    """Return the id of the bound form of `location`, or None if it has no slot or depends on default parameters."""
    if location.assumed or not location.has_slot:
        return None
    return f"{location.id} as {_get_bound_prefix(location)}{render_origins(location.file_glob)}"


@lru_cache(maxsize=16_384)
def _render_directories(segments: tuple[str, ...], render: Callable[[str], str], prefix: str) -> tuple[str, ...]:
    """Return the paths of the directory `segments` and of its ancestors, starting at the store's root."""
    return tuple([prefix + render("/".join(segments[:depth])) for depth in range(len(segments) + 1)])


def _get_bound_prefix(location: Location) -> str:
    """Return the origins of the store's slots, which must also be equal at both endpoints."""
    return render_origins("".join(SLOT.findall(location.store.text))) + "|"


@lru_cache(maxsize=4096)
def _get_file_name_prefix(glob: str) -> str:
    """Return the literal start of every file name that `glob` matches. A glob that can span directories has none."""
    name_glob = glob.rpartition("/")[2]
    if "**" in name_glob or name_glob.count("}") > name_glob.count("{"):
        return ""
    return _GLOB_SYNTAX.split(name_glob, maxsplit=1)[0]


def _iter_segments(locations: Iterable[Location]) -> Iterator[tuple[Location, int, str]]:
    return ((location, index, segment) for location in locations for index, segment in enumerate(location.segments))
