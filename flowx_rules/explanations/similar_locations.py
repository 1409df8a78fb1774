"""Finds writes and reads with similar locations, without comparing all pairs. The result is advice, not an edge."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowx_rules.common.globs import can_globs_overlap
from flowx_rules.datalog import Database
from flowx_rules.interpreter import DataAccess
from flowx_rules.locations import Location
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import PLACEHOLDER

_REASON_PRIORITY = ("stores_differ", "case_differs", "not_taken_in", "too_vague", "schema_differs", "segment_differs")
_MAX_READS_PER_KEY = 10


class _Similarity(NamedTuple):
    reason: str
    description: str
    has_evidence: bool


class SimilarLocation(NamedTuple):
    reason: str
    description: str
    has_evidence: bool  # The two locations plausibly are one, so a rule that joins them may be suggested.
    write: DataAccess
    read: DataAccess


def find_similar_locations(
    database: Database, writes: Sequence[DataAccess], reads: Sequence[DataAccess]
) -> list[SimilarLocation]:
    """Return the closest pair for each reason, in `_REASON_PRIORITY` order."""
    comparer = _LocationComparer(database)
    reads_by_key: dict[tuple[str, ...], list[DataAccess]] = defaultdict(list)
    for read in reads:
        for key in _iter_index_keys(read.location, is_read=True):
            reads_by_key[key].append(read)
    pairs = dict.fromkeys(
        (write, read)
        for write in writes
        for key in _iter_index_keys(write.location, is_read=False)
        for read in reads_by_key[key][:_MAX_READS_PER_KEY]
        if (write.pipeline, write.activity) != (read.pipeline, read.activity)
    )
    closest: dict[str, SimilarLocation] = {}
    for write, read in pairs:
        if similarity := comparer.compare_locations(write.location, read.location):
            pair = SimilarLocation(*similarity, write, read)
            closest[pair.reason] = min(closest.get(pair.reason, pair), pair, key=_rank_uncertainty)
    return [closest[reason] for reason in _REASON_PRIORITY if reason in closest]


class _LocationComparer:
    """Takes its criteria for stores and spellings from the relations that `lint` uses."""

    def __init__(self, database: Database) -> None:
        self._canonical_stores: dict[str, str] = dict(database.rows("canonical_store"))
        self._unresolved_stores = {store for (store,) in database.rows("unresolved_store")}
        self._normalized_names = {location: name for location, _, name in database.rows("normalized_name")}
        self._anchored = {location for (location,) in database.rows("has_literal_anchor")}

    def compare_locations(self, written: Location, read: Location) -> _Similarity | None:
        if self._canonical_stores.get(written.store.id) != self._canonical_stores.get(read.store.id):
            return self._compare_across_stores(written, read)
        if _get_folded_segments(written) == _get_folded_segments(read) and (equal := _compare_equal(written, read)):
            return equal
        is_anchored = written.id in self._anchored or read.id in self._anchored
        if _is_ancestor_directory(read, written) or _is_ancestor_directory(written, read):
            return _compare_nested(written, read, is_anchored)
        if _get_folded_segments(written) == _get_folded_segments(read):
            description = "The names agree, but nothing shows that their run-time values do."
            return _Similarity("too_vague", description, is_anchored)
        return self._compare_segments(written, read)

    def _compare_across_stores(self, written: Location, read: Location) -> _Similarity | None:
        if not any(map(str.isalnum, written.signature.replace(PLACEHOLDER, ""))):
            return None
        if _get_folded_segments(written) != _get_folded_segments(read):
            has_unknown_address = not self._unresolved_stores.isdisjoint((written.store.id, read.store.id))
            is_covered = read.glob and written.shape not in ("table", "url") and _have_common_files(written, read)
            if not (has_unknown_address and is_covered):
                return None
        noun = "table" if written.shape == "table" else "path"
        stores = " and ".join(
            f"{store.service} ({store.id})" if store.has_service else store.id for store in (written.store, read.store)
        )
        return _Similarity("stores_differ", f"Same {noun}, but the stores differ: {stores}.", True)

    def _compare_segments(self, written: Location, read: Location) -> _Similarity | None:
        written_segments, read_segments = _get_folded_segments(written), _get_folded_segments(read)
        if len(written_segments) != len(read_segments):
            return None
        indexes = [index for index, segment in enumerate(written_segments) if segment != read_segments[index]]
        if len(indexes) != 1:
            return None
        (index,) = indexes
        names = render_signature(written.segments[index]), render_signature(read.segments[index])
        is_last = index == len(written_segments) - 1
        role = written.get_segment_role(index)
        normalized_name = self._normalized_names.get(written.id)
        is_misspelt = normalized_name is not None and normalized_name == self._normalized_names.get(read.id)
        has_slot = PLACEHOLDER in names
        # Two tables of one schema, or two files of one directory, are rarely meant to be one.
        if is_last and not is_misspelt and not has_slot:
            return None
        # A name without a schema gets the store's default, which the user's own default may override.
        is_default_schema = role == "schema" and written.store.kind.default_schema in names
        has_evidence = is_misspelt or is_default_schema or (has_slot and not is_last)
        reason = "schema_differs" if role == "schema" else "segment_differs"
        return _Similarity(reason, f"Same store, but the {role} differs: {' and '.join(names)}.", has_evidence)


def _compare_equal(written: Location, read: Location) -> _Similarity | None:
    """Compare two locations whose segments are equal but for letter case."""
    databases = written.store.named_database, read.store.named_database
    if all(databases) and len(set(databases)) == 2:
        description = f"Same table, but the queries name two databases: {' and '.join(databases)}."
        return _Similarity("stores_differ", description, True)
    if written.signature != read.signature:
        return _Similarity("case_differs", "The names differ only in letter case, which this store respects.", True)
    return None


def _compare_nested(written: Location, read: Location, is_anchored: bool) -> _Similarity:
    """Compare two locations of which one is in the directory of the other."""
    if not _have_common_files(written, read):
        return _Similarity("not_taken_in", "The directories agree, but the file names cannot match.", False)
    if written.has_slot or read.has_slot:
        return _Similarity(
            "too_vague", "The paths agree, but nothing shows that their run-time values do.", is_anchored
        )
    return _Similarity("not_taken_in", "The directories agree, but the writer's file names are not known.", True)


def _rank_uncertainty(pair: SimilarLocation) -> tuple[bool, bool, int]:
    written, read = pair.write.location, pair.read.location
    slot_count = (written.signature + read.signature).count(PLACEHOLDER)
    return not pair.has_evidence, written.assumed or read.assumed, slot_count


def _get_folded_segments(location: Location) -> tuple[str, ...]:
    return tuple(render_signature(segment).casefold() for segment in location.segments)


def _iter_index_keys(location: Location, is_read: bool) -> Iterator[tuple[str, ...]]:
    """A write and a read share a key if at most one segment differs, or if one is a directory above the other."""
    segments = _get_folded_segments(location)
    yield "equal", *segments
    for index in range(len(segments)):
        yield f"all but {index}", *segments[:index], *segments[index + 1 :]
    as_ancestor, as_descendant = ("read above", "write above") if is_read else ("write above", "read above")
    if location.glob:
        yield as_ancestor, *segments[: location.glob_root_length]
    for depth in range(1, len(segments) + 1):
        yield as_descendant, *segments[:depth]


def _have_common_files(written: Location, read: Location) -> bool:
    """Return whether some path matches both, with each slot widened to any text in its segment."""
    globs = [render_signature(location.file_glob).replace(PLACEHOLDER, "*") for location in (written, read)]
    return can_globs_overlap(*globs)


def _is_ancestor_directory(directory: Location, other: Location) -> bool:
    length = directory.glob_root_length
    return bool(directory.glob) and _get_folded_segments(other)[:length] == _get_folded_segments(directory)[:length]
