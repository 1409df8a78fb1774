"""Compares the lineage of two inventories: edges, each activity's accesses, code and blind spots, and triggers."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

from flowx_rules.common.files import read_text
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.inventory import get_inventory_path, read_inventory
from flowx_rules.inventory.diff_downstream import DownstreamIndex
from flowx_rules.inventory.diff_facts import ActivityFact, FactDescription, StoredLineage, align_lineages, collect_facts

type Change = Literal["gained", "lost", "changed"]


class EdgeSection(NamedTuple):
    noun: str
    key_fields: tuple[str, ...]
    attributes: tuple[str, ...]
    # Format strings for the two ends, over the edge's fields.
    source: str
    target: str


EDGE_SECTIONS = frozendict(
    data_edges=EdgeSection(
        "hand-off",
        ("producer_pipeline", "producer_activity", "consumer_pipeline", "consumer_activity"),
        ("match_key", "match_kind", "confidence", "access", "store"),
        "{producer_pipeline}/{producer_activity}",
        "{consumer_pipeline}/{consumer_activity}",
    ),
    control_edges=EdgeSection(
        "call",
        ("caller_pipeline", "activity_name", "callee_pipeline"),
        ("wait_on_completion", "resolved"),
        "{caller_pipeline}/{activity_name}",
        "{callee_pipeline}",
    ),
    trigger_edges=EdgeSection(
        "trigger", ("trigger", "pipeline"), ("type", "state", "schedule"), "{trigger}", "{pipeline}"
    ),
    event_edges=EdgeSection(
        "event",
        ("producer_pipeline", "producer_activity", "trigger", "pipeline"),
        ("match_key",),
        "{producer_pipeline}/{producer_activity}",
        "{pipeline}",
    ),
)
# The fields that each entry of a stored lineage must have.
_TEXT_FIELDS = frozendict(
    {name: section.key_fields for name, section in EDGE_SECTIONS.items()},
    assets=("store", "key"),
    accesses=("pipeline", "activity", "access", "store", "key"),
    code=("pipeline", "activity", "kind", "name"),
    assumptions=("pipeline", "activity"),
    blind_spots=("pipeline", "activity", "reason", "detail"),
)


class EdgeChange(TypedDict, closed=True):
    section: str
    edge: Json
    was: NotRequired[dict[str, Json]]
    downstream: list[str]
    more_downstream: bool


class LostWriter(TypedDict, closed=True):
    """An activity that still reads a location, which nothing is known to write any more."""

    pipeline: str
    activity: str
    store: str
    key: str
    former_writers: list[str]
    downstream: list[str]
    more_downstream: bool


class ActivityChange(TypedDict, closed=True):
    """`gained` and `lost` hold what the activity accesses and runs, and its blind spots."""

    pipeline: str
    activity: str
    gained: list[FactDescription]
    lost: list[FactDescription]
    downstream: list[str]
    more_downstream: bool


class Difference(TypedDict, closed=True):
    lost_writers: list[LostWriter]
    activities: list[ActivityChange]
    gained: list[EdgeChange]
    lost: list[EdgeChange]
    changed: list[EdgeChange]


def find_inventory_file(path: Path) -> Path | None:
    """Return the inventory file that `path` denotes, or None if it denotes an export."""
    if path.is_dir():
        is_output_directory = [entry.name for entry in path.iterdir()] == ["metadata"]
        return get_inventory_path(path) if is_output_directory and get_inventory_path(path).is_file() else None
    # A file that does not parse is left to the export reader, which reports the cause.
    with suppress(FlowxError, ValueError, RecursionError):
        document = json.loads(read_text(path))
        if isinstance(document, dict) and document.keys() & {"lineage", "summary", "schema_version"}:
            return path
    return None


def read_lineage(path: Path) -> StoredLineage:
    """Return the `lineage` of the inventory file or output directory at `path`. Raise FlowxError if it is malformed."""
    lineage = read_inventory(get_inventory_path(path) if path.is_dir() else path).get("lineage")
    if not isinstance(lineage, dict) or "data_edges" not in lineage:
        raise FlowxError(f"{path}: no lineage here; `derive --format json` writes an inventory that has it")
    for name, fields in _TEXT_FIELDS.items():
        entries = lineage.get(name, [])
        if not isinstance(entries, list):
            raise FlowxError(f"{path}: lineage.{name} must be a list")
        for index, entry in enumerate(entries):
            for field in fields:
                if not isinstance(entry, dict) or not isinstance(entry.get(field), str):
                    raise FlowxError(f"{path}: lineage.{name}[{index}] has no `{field}`")
    for index, asset in enumerate(lineage.get("assets", [])):
        for field in ("producers", "consumers"):
            if not isinstance(asset.get(field), list) or not all(isinstance(name, str) for name in asset[field]):
                raise FlowxError(f"{path}: lineage.assets[{index}].{field} must be a list of names")
    return lineage


def compare(old: StoredLineage, new: StoredLineage) -> Difference:
    """Compare the `lineage` of two inventories. If one is from an older release, compare only what it holds."""
    old, new = align_lineages(old, new)
    downstream = DownstreamIndex(old, new)
    difference = compare_edges(old, new)
    for entry in (*difference["gained"], *difference["lost"], *difference["changed"]):
        entry["downstream"], entry["more_downstream"] = downstream.find_below_edge(entry["edge"])
    difference["lost_writers"] = list(_find_lost_writers(difference["lost"], old, new, downstream))
    difference["activities"] = list(_compare_activities(collect_facts(old), collect_facts(new), downstream))
    return difference


def compare_edges(old: StoredLineage, new: StoredLineage) -> Difference:
    """Compare only the edges. A changed entry holds the new edge, and in `was` the old values that differ."""
    difference = Difference(lost_writers=[], activities=[], gained=[], lost=[], changed=[])
    for name, section in EDGE_SECTIONS.items():
        old_edges, new_edges = (_group_edges(lineage.get(name, []), section) for lineage in (old, new))
        for key in sorted(key for key in old_edges.keys() | new_edges.keys() if old_edges[key] != new_edges[key]):
            for change, edge, was in _compare_parallel_edges(old_edges[key], new_edges[key], section.attributes):
                entry = EdgeChange(section=name, edge=edge, downstream=[], more_downstream=False)
                if was:
                    entry["was"] = was
                difference[change].append(entry)
    return difference


def has_changes(difference: Difference) -> bool:
    return any(difference.values())


def _group_edges(edges: Iterable[Json], section: EdgeSection) -> defaultdict[tuple[str, ...], list[Json]]:
    groups = defaultdict(list)
    get_key = itemgetter(*section.key_fields)
    for edge in edges:
        groups[get_key(edge)].append(edge)
    return groups


def _compare_parallel_edges(
    old_edges: list[Json], new_edges: list[Json], attributes: tuple[str, ...]
) -> Iterator[tuple[Change, Json, dict[str, Json]]]:
    """Compare edges that have the same ends."""
    attributes = tuple(name for name in attributes if all(name in edge for edge in (*old_edges, *new_edges)))
    _, old_edges, new_edges = _pair_by_key(old_edges, new_edges, lambda edge: [edge[name] for name in attributes])
    pairs, old_edges, new_edges = _pair_by_key(old_edges, new_edges, lambda edge: edge.get("match_key"))
    # A stronger kind of match often has a more specific key too.
    if len(old_edges) == len(new_edges) == 1 and old_edges[0].get("match_kind") != new_edges[0].get("match_kind"):
        pairs.append((old_edges.pop(), new_edges.pop()))
    for old_edge, new_edge in pairs:
        yield "changed", new_edge, {name: old_edge[name] for name in attributes if old_edge[name] != new_edge[name]}
    yield from (("lost", edge, {}) for edge in old_edges)
    yield from (("gained", edge, {}) for edge in new_edges)


def _pair_by_key(
    old_edges: list[Json], new_edges: list[Json], get_key: Callable[[Json], object]
) -> tuple[list[tuple[Json, Json]], list[Json], list[Json]]:
    """Return the pairs with equal keys, and the unpaired edges of each side."""
    unpaired_old = defaultdict(list)
    for edge in old_edges:
        unpaired_old[repr(get_key(edge))].append(edge)
    pairs, unpaired_new = [], []
    for edge in new_edges:
        if candidates := unpaired_old.get(repr(get_key(edge))):
            pairs.append((candidates.pop(0), edge))
        else:
            unpaired_new.append(edge)
    return pairs, [*edges for edges in unpaired_old.values()], unpaired_new


def _find_lost_writers(
    lost_edges: list[EdgeChange], old: StoredLineage, new: StoredLineage, downstream: DownstreamIndex
) -> Iterator[LostWriter]:
    lost_writers: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in lost_edges:
        if entry["section"] == "data_edges":
            edge = entry["edge"]
            writer = f"{edge['producer_pipeline']}/{edge['producer_activity']}"
            lost_writers[edge["consumer_pipeline"], edge["consumer_activity"]][str(edge.get("match_key"))].add(writer)
    if not lost_writers:
        return

    for pipeline, activity, store, key in sorted(_find_unwritten_reads(new) - _find_unwritten_reads(old)):
        writers_by_key = lost_writers.get((pipeline, activity))
        if not writers_by_key:
            continue
        # An edge has the writer's key, which differs from that of a reader with a wildcard.
        writers = writers_by_key.get(key) or {*names for names in writers_by_key.values()}
        names, has_more = downstream.find_below_activity(pipeline, activity)
        yield LostWriter(
            pipeline=pipeline,
            activity=activity,
            store=store,
            key=key,
            former_writers=sorted(writers),
            downstream=names,
            more_downstream=has_more,
        )


def _find_unwritten_reads(lineage: StoredLineage) -> set[tuple[str, str, str, str]]:
    """Return the pipeline, activity, store and key of each read of an asset that has no producer."""
    reads = set()
    for asset in lineage.get("assets", []):
        if not asset["producers"]:
            for consumer in asset["consumers"]:
                pipeline, _, activity = consumer.rpartition("/")
                reads.add((pipeline, activity, asset["store"], asset["key"]))
    return reads


def _compare_activities(
    old_facts: set[ActivityFact], new_facts: set[ActivityFact], downstream: DownstreamIndex
) -> Iterator[ActivityChange]:
    changes = defaultdict(list)
    for fact in sorted(old_facts ^ new_facts):
        changes[fact.pipeline, fact.activity].append(fact)
    for (pipeline, activity), facts in changes.items():
        if all(fact.aspect == "writes" for fact in facts):
            names, has_more = downstream.find_below_assets([(fact.detail, fact.name) for fact in facts])
        else:
            names, has_more = downstream.find_below_activity(pipeline, activity)
        yield ActivityChange(
            pipeline=pipeline,
            activity=activity,
            gained=[fact.build_description() for fact in facts if fact in new_facts],
            lost=[fact.build_description() for fact in facts if fact in old_facts],
            downstream=names,
            more_downstream=has_more,
        )
