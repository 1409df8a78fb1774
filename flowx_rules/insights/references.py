"""Checks that insights refer only to noun an inventory holds. It assumes no schema, since users edit these files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.errors import find_nearest_name, format_suggestion
from flowx_rules.inventory.storage import StoredInventory

LISTS = ("pipeline_insights", "pipeline_relationships")

_SLOTS = re.compile(r"(?:\{[^{}]+\}|<P>)+")
_EDGES_SUGGESTED = 3


class Link(NamedTuple):
    from_pipeline: str
    to_pipeline: str
    edge_type: str
    edge_identity: str


def build_link(from_pipeline: str, to_pipeline: str, edge_type: str, identity: str) -> Link:
    return Link(from_pipeline, to_pipeline, edge_type, _SLOTS.sub("<P>", identity) if edge_type == "data" else identity)


def get_entries(parent: Json, name: str) -> list[Json]:
    value = parent.get(name) if isinstance(parent, dict) else None
    return value if isinstance(value, list) else []


def get_subject(list_name: str, entry: Json) -> str | Link | None:
    """Return the pipeline or the link that `entry` refers to, or None if a required field is missing."""
    if list_name == "pipeline_insights":
        return _get_text(entry, "pipeline")
    edge = entry.get("lineage_edge") if isinstance(entry, dict) else None
    source, target = _get_text(entry, "from_pipeline"), _get_text(entry, "to_pipeline")
    edge_type, identity = _get_text(edge, "edge_type"), _get_text(edge, "edge_identity")
    if source is None or target is None or identity is None or edge_type not in ("control", "data"):
        return None
    return build_link(source, target, edge_type, identity)


def _get_text(parent: Json, name: str) -> str | None:
    value = parent.get(name) if isinstance(parent, dict) else None
    return value if isinstance(value, str) else None


class ReferenceIndex:
    """The pipelines and links of one inventory."""

    def __init__(self, inventory: StoredInventory) -> None:
        self._pipelines = {name for entry in get_entries(inventory, "pipelines") if (name := _get_text(entry, "name"))}
        self._between: dict[tuple[str, str], set[Link]] = defaultdict(set)
        for edge in _iter_links(inventory.get("lineage")):
            self._between[edge.from_pipeline, edge.to_pipeline].add(edge)

    def __contains__(self, subject: str | Link | None) -> bool:
        if isinstance(subject, Link):
            return self._pipelines.issuperset(subject[:2]) and subject in self._between[subject[:2]]
        return subject in self._pipelines

    def find_violations(self, insights: Json) -> Iterator[tuple[str, str]]:
        """Yield a path and a message for each reference that fails, or that repeats an earlier one."""
        for list_name in LISTS:
            first_paths: dict[str | Link, str] = {}
            for index, entry in enumerate(get_entries(insights, list_name)):
                path = f"{list_name}[{index}]"
                unknown = list(self._find_unknown_pipelines(list_name, entry))
                yield from ((f"{path}.{field}", message) for field, message in unknown)
                if (subject := get_subject(list_name, entry)) is None:
                    continue
                if first_paths.setdefault(subject, path) != path:
                    noun = "link" if isinstance(subject, Link) else "pipeline"
                    yield path, f"{first_paths[subject]} is about the same {noun}; merge the two"
                elif isinstance(subject, Link) and not unknown and subject not in self:
                    yield f"{path}.lineage_edge", self._describe_missing_edge(subject)

    def _find_unknown_pipelines(self, list_name: str, entry: Json) -> Iterator[tuple[str, str]]:
        for field in ("pipeline",) if list_name == "pipeline_insights" else ("from_pipeline", "to_pipeline"):
            if (name := _get_text(entry, field)) is not None and name not in self._pipelines:
                yield field, f"the inventory has no pipeline `{name}`{format_suggestion(name, self._pipelines)}"

    def _describe_missing_edge(self, link: Link) -> str:
        source, target, edge_type, identity = link
        if edge_type == "control":
            message = f"`{source}` does not call `{target}` from an activity `{identity}`"
        else:
            message = f"no data edge joins `{source}` and `{target}` with the match_key `{identity}`"
        if Link(target, source, edge_type, identity) in self:
            return f"{message}; the call goes the other way, so swap from_pipeline and to_pipeline"
        existing = sorted(self._between[source, target])
        same_type = [edge.edge_identity for edge in existing if edge.edge_type == edge_type]
        if nearest := find_nearest_name(identity, same_type):
            return f"{message}; did you mean `{nearest}`?"
        existing.sort(key=lambda edge: edge.edge_type != edge_type)
        choices = ", ".join(f"{edge.edge_type} `{edge.edge_identity}`" for edge in existing[:_EDGES_SUGGESTED])
        if choices:
            return f"{message}; their edges include {choices}"
        return f"{message}; the inventory has no edge in that direction"


def _iter_links(lineage: Json) -> Iterator[Link]:
    for edge in get_entries(lineage, "control_edges"):
        caller, callee, activity = (
            _get_text(edge, key) for key in ("caller_pipeline", "callee_pipeline", "activity_name")
        )
        if caller and callee and activity:
            yield build_link(caller, callee, "control", activity)
    for edge in get_entries(lineage, "data_edges"):
        producer, consumer, key = (
            _get_text(edge, key) for key in ("producer_pipeline", "consumer_pipeline", "match_key")
        )
        if producer and consumer and key:
            yield build_link(producer, consumer, "data", key)
            yield build_link(consumer, producer, "data", key)
