"""What `diff` compares for each activity, and which part of two inventories is comparable."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple, TypedDict

from flowx_rules.common.json_access import Json

# A stored inventory may lack keys that later releases added, so it is not typed as a `Lineage`.
type StoredLineage = Mapping[str, Json]
type _Activity = tuple[str, str]

_ACCESS_ASPECTS = frozendict(read="reads", write="writes", metadata="checks", delete="deletes", clear="clears")
# Editing other lines of a file moves a blind spot without changing it.
_SOURCE_POSITION = re.compile(r",? (?:cell|line) \d+|(?<=\.\w\w):\d+|(?<=\.\w\w\w):\d+")


class FactDescription(TypedDict, closed=True):
    aspect: str
    name: str
    detail: str


class ActivityFact(NamedTuple):
    """An access with its key and store, code with its name and kind, or a blind spot with its reason and detail."""

    pipeline: str
    activity: str
    aspect: str
    name: str
    detail: str

    def build_description(self) -> FactDescription:
        return FactDescription(aspect=self.aspect, name=self.name, detail=self.detail)


def collect_facts(lineage: StoredLineage) -> set[ActivityFact]:
    facts = set()
    for access in lineage.get("accesses", []):
        aspect = _ACCESS_ASPECTS.get(access["access"], access["access"])
        facts.add(ActivityFact(*_get_activity(access), aspect, access["key"], access["store"]))
    for code in lineage.get("code", []):
        detail = code["kind"] if code.get("file") else f"{code['kind']}, not in the repository"
        facts.add(ActivityFact(*_get_activity(code), "runs", code["name"], detail))
    for blind_spot in lineage.get("blind_spots", []):
        detail = _SOURCE_POSITION.sub("", blind_spot["detail"])
        facts.add(ActivityFact(*_get_activity(blind_spot), "blind spot", blind_spot["reason"], detail))
    return facts


def align_lineages(old: StoredLineage, new: StoredLineage) -> tuple[StoredLineage, StoredLineage]:
    """If a lineage has no `accesses`, reduce both to what it holds.

    Such a lineage was derived without following code. It names the code in its blind spots, and its accesses are those
    of its assets. What the other lineage knows about its blind spots is not a change to the factory.
    """
    if "accesses" in old and "accesses" in new:
        return old, new
    if "accesses" in new:
        return _reduce_pair(old, new)
    if "accesses" in old:
        reduced_new, reduced_old = _reduce_pair(new, old)
        return reduced_old, reduced_new
    return _reduce_lineage(old, set()), _reduce_lineage(new, set())


def _reduce_pair(legacy: StoredLineage, current: StoredLineage) -> tuple[StoredLineage, StoredLineage]:
    unknown = {_get_activity(entry) for entry in legacy.get("blind_spots", [])}
    unknown |= {_get_activity(entry) for entry in (*current.get("code", []), *current.get("assumptions", []))}
    known_pairs = {_get_ends(edge) for edge in legacy.get("data_edges", [])}
    data_edges, affected = [], set(unknown)
    for edge in current.get("data_edges", []):
        ends = _get_ends(edge)
        if ends in known_pairs or unknown.isdisjoint(ends):
            data_edges.append(edge)
        else:
            # A reader that has a writer is listed under the writer's asset in place of its own.
            affected.add(ends[1])
    known_events = legacy.get("event_edges", [])
    event_edges = [
        edge
        for edge in current.get("event_edges", [])
        if (edge["producer_pipeline"], edge["producer_activity"]) not in unknown or edge in known_events
    ]

    reduced_legacy = _reduce_lineage(legacy, affected)
    reduced_current = _reduce_lineage({**current, "data_edges": data_edges, "event_edges": event_edges}, affected)
    common_keys = set(map(_get_stable_key, reduced_legacy["accesses"]))
    common_keys &= set(map(_get_stable_key, reduced_current["accesses"]))
    for reduced in (reduced_legacy, reduced_current):
        accesses = reduced["accesses"] if "assets" in legacy else []
        reduced["accesses"] = [access for access in accesses if _get_stable_key(access) not in common_keys]

    legacy_code = _list_notebooks(legacy.get("blind_spots", []), "reason", "detail")
    current_code = _list_notebooks(current.get("code", []), "kind", "name")
    # The current lineage also lists the notebooks that a notebook runs.
    matched = {_get_activity(entry) for entry in legacy_code if entry in current_code}
    changed = {_get_activity(entry) for entry in legacy_code} - matched
    reduced_legacy["code"] = [entry for entry in legacy_code if _get_activity(entry) in changed]
    reduced_current["code"] = [entry for entry in current_code if _get_activity(entry) in changed]
    return reduced_legacy, reduced_current


def _reduce_lineage(lineage: StoredLineage, excluded: Set[_Activity]) -> dict[str, Json]:
    accesses = [access for access in _iter_asset_accesses(lineage) if _get_activity(access) not in excluded]
    # Releases differ in their other reasons.
    blind_spots = [entry for entry in lineage.get("blind_spots", []) if entry["reason"] == "missing_definition"]
    return {**lineage, "accesses": accesses, "blind_spots": blind_spots, "code": []}


def _iter_asset_accesses(lineage: StoredLineage) -> Iterator[dict[str, str]]:
    for asset in lineage.get("assets", []):
        for access, role in (("write", "producers"), ("read", "consumers")):
            for name in asset[role]:
                pipeline, _, activity = name.rpartition("/")
                location = {"store": asset["store"], "key": asset["key"]}
                yield {"pipeline": pipeline, "activity": activity, "access": access, **location}


def _get_stable_key(access: Json) -> tuple[_Activity, str, str]:
    """Releases differ in how they name stores, schemas and URL queries, but not in a table's own name or a path."""
    key = access["key"]
    name = key.partition("?")[0].rstrip("/") if "/" in key else key.rpartition(".")[2]
    return _get_activity(access), access["access"], name


def _list_notebooks(entries: list[Json], kind_key: str, name_key: str) -> list[dict[str, Json]]:
    """Return the notebooks among `entries` as code entries. Whether their files exist is not comparable."""
    return [
        {"pipeline": entry["pipeline"], "activity": entry["activity"], "kind": "notebook", "name": name, "file": name}
        for entry in entries
        if entry[kind_key] == "notebook" and "<P>" not in (name := entry[name_key])
    ]


def _get_activity(entry: Json) -> _Activity:
    return entry["pipeline"], entry["activity"]


def _get_ends(edge: Json) -> tuple[_Activity, _Activity]:
    return (edge["producer_pipeline"], edge["producer_activity"]), (
        edge["consumer_pipeline"],
        edge["consumer_activity"],
    )
