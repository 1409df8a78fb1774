"""Structural fingerprints of pipelines, loops and branches, with names and values masked."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from msgspec import Struct

from flowx_rules.model import Activity

# The neighbours of each activity, each with the conditions of the dependency.
type _Adjacency = dict[Activity, list[tuple[Activity, tuple[str, ...]]]]


class ActivityFingerprint(NamedTuple):
    activity: Activity
    role: int  # Identifies its type and the types of the containers around it.
    position: int  # Identifies its role, its nested activities, and all its predecessors and successors.


class Fingerprint(Struct, frozen=True, eq=False):
    key: int  # Equal for exact clones.
    activities: list[ActivityFingerprint]  # In topological order, nested ones included.


class Fingerprinter:
    """Interns each distinct structure as an integer, so that structures of any size compare in constant time."""

    def __init__(self) -> None:
        self._interned_ids: dict[Hashable, int] = {}

    def compute_fingerprint(self, activities: Sequence[Activity]) -> Fingerprint:
        predecessors, successors = _build_adjacency(activities)
        ordered = _sort_topologically(activities, predecessors)
        branches = {}
        type_keys = {}
        local_ids = {}
        for activity in ordered:
            nested = [(branch.kind, self.compute_fingerprint(branch.activities)) for branch in activity.branches]
            branch_keys = sorted((kind, fingerprint.key) for kind, fingerprint in nested if fingerprint.activities)
            branches[activity] = nested
            type_keys[activity] = _get_type_key(activity)
            local_ids[activity] = self._intern_structure(type_keys[activity], *branch_keys)

        upstream_ids = self._hash_predecessors(ordered, predecessors, local_ids)
        downstream_ids = self._hash_predecessors(ordered[::-1], successors, local_ids)
        positions = []
        fingerprints: list[ActivityFingerprint] = []
        for activity in ordered:
            position = self._intern_structure(upstream_ids[activity], downstream_ids[activity])
            positions.append(position)
            fingerprint = ActivityFingerprint(activity, self._intern_structure(type_keys[activity]), position)
            fingerprints += [fingerprint, *self._iter_nested_fingerprints(fingerprint, branches[activity])]
        return Fingerprint(self._intern_structure(*sorted(positions)), fingerprints)

    def _intern_structure(self, *parts: Hashable) -> int:
        return self._interned_ids.setdefault(parts, len(self._interned_ids))

    def _hash_predecessors(
        self, ordered: list[Activity], predecessors: _Adjacency, local_ids: dict[Activity, int]
    ) -> dict[Activity, int]:
        """Return an id for each activity that covers the activity and, transitively, its `predecessors`."""
        ids = dict(local_ids)
        for activity in ordered:
            edges = sorted((ids[predecessor], conditions) for predecessor, conditions in predecessors[activity])
            ids[activity] = self._intern_structure(local_ids[activity], *edges)
        return ids

    def _iter_nested_fingerprints(
        self, container: ActivityFingerprint, branches: Sequence[tuple[str, Fingerprint]]
    ) -> Iterator[ActivityFingerprint]:
        for branch_kind, branch in branches:
            for nested in branch.activities:
                yield ActivityFingerprint(
                    nested.activity,
                    self._intern_structure(container.role, branch_kind, nested.role),
                    self._intern_structure(container.position, branch_kind, branch.key, nested.position),
                )


def _build_adjacency(activities: Sequence[Activity]) -> tuple[_Adjacency, _Adjacency]:
    activities_by_name = {activity.name: activity for activity in activities}
    predecessors: _Adjacency = defaultdict(list)
    successors: _Adjacency = defaultdict(list)
    for activity in activities:
        for dependency in activity.depends_on:
            if predecessor := activities_by_name.get(dependency.activity):
                conditions = tuple(sorted(map(str.lower, dependency.conditions)))
                predecessors[activity].append((predecessor, conditions))
                successors[predecessor].append((activity, conditions))
    return predecessors, successors


def _sort_topologically(activities: Sequence[Activity], predecessors: _Adjacency) -> list[Activity]:
    """Keep the order of `activities` if they have no dependencies, as in most branches, or have a cycle."""
    if predecessors:
        with suppress(CycleError):
            sorter = TopologicalSorter({activity: dict(predecessors[activity]) for activity in activities})
            return list(sorter.static_order())
    return list(activities)


def _get_type_key(activity: Activity) -> Hashable:
    """Include the source and sink types: a Copy from a database and one from a file need different code."""
    endpoints = [activity.type_properties.get(name) for name in ("source", "sink")]
    endpoint_types = [str(endpoint.get("type")) for endpoint in endpoints if isinstance(endpoint, dict)]
    return activity.type.lower(), activity.active, *endpoint_types


def align_activities(reference: Fingerprint, other: Fingerprint) -> dict[Activity, Activity]:
    """Map each activity of `reference` to its counterpart in `other`, by the strictest key that has a match."""
    counterparts: dict[Activity, Activity] = {}
    for by_position, by_name in ((True, True), (True, False), (False, True), (False, False)):
        if len(counterparts) == len(reference.activities):
            break
        matched = set(counterparts.values())
        unmatched = defaultdict(list)
        for fingerprint in reversed(other.activities):
            if fingerprint.activity not in matched:
                unmatched[_get_alignment_key(fingerprint, by_position, by_name)].append(fingerprint.activity)
        for fingerprint in reference.activities:
            candidates = unmatched[_get_alignment_key(fingerprint, by_position, by_name)]
            if candidates and fingerprint.activity not in counterparts:
                counterparts[fingerprint.activity] = candidates.pop()
    return counterparts


def _get_alignment_key(fingerprint: ActivityFingerprint, by_position: bool, by_name: bool) -> Hashable:
    position = fingerprint.position if by_position else None
    name = fingerprint.activity.name if by_name else None
    return fingerprint.role, position, name
