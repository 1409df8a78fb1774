"""Finds what is downstream of a change, from the edges of the two inventories alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.inventory.diff_facts import StoredLineage

# The search stops here, so that its cost does not grow with the factory.
_MAX_NAMES = 20


class Downstream(NamedTuple):
    names: list[str]  # Pipelines and `Pipeline/Activity` names, nearest first.
    has_more: bool


class DownstreamIndex:
    """Follows calls and the data edges that are read, in either lineage. Operational assets are not followed."""

    def __init__(self, old: StoredLineage, new: StoredLineage) -> None:
        self._lineages = old, new

    @cached_property
    def _successors(self) -> dict[str, list[str]]:
        successors = defaultdict(set)
        for lineage in self._lineages:
            for edge in lineage.get("data_edges", []):
                if edge.get("access", "read") == "read" and not edge.get("operational"):
                    producer, reader = edge["producer_pipeline"], _format_reader(edge)
                    successors[f"{producer}/{edge['producer_activity']}"].add(reader)
                    if edge["consumer_pipeline"] != producer:
                        successors[producer].add(reader)
            for edge in lineage.get("control_edges", []):
                for caller in (edge["caller_pipeline"], f"{edge['caller_pipeline']}/{edge['activity_name']}"):
                    successors[caller].add(edge["callee_pipeline"])
            for edge in lineage.get("event_edges", []):
                for producer in (edge["producer_pipeline"], f"{edge['producer_pipeline']}/{edge['producer_activity']}"):
                    successors[producer].add(edge["pipeline"])
        return {name: sorted(names) for name, names in successors.items()}

    @cached_property
    def _consumers(self) -> dict[tuple[str, str], set[str]]:
        consumers = defaultdict(set)
        for lineage in self._lineages:
            for asset in lineage.get("assets", []):
                consumers[asset["store"], asset["key"]].update(asset["consumers"])
        return consumers

    def find_below_activity(self, pipeline: str, activity: str) -> Downstream:
        return self._search_graph([], f"{pipeline}/{activity}")

    def find_below_assets(self, assets: Iterable[tuple[str, str]]) -> Downstream:
        """`assets` holds pairs of a store and a key."""
        return self._search_graph(sorted({*self._consumers.get(asset, ()) for asset in assets}))

    def find_below_edge(self, edge: Json) -> Downstream:
        """Return what is downstream of the edge's target."""
        if "consumer_pipeline" in edge:
            return self._search_graph([], _format_reader(edge))
        return self._search_graph([], edge.get("callee_pipeline") or edge.get("pipeline"))

    def _search_graph(self, first_names: list[str], origin: str = "") -> Downstream:
        """Search breadth first from `first_names`, which are in the result, and from `origin`, which is not."""
        queue = [origin, *first_names]
        visited = set(queue)
        for name in queue:
            for successor in self._successors.get(name, ()):
                if len(queue) > _MAX_NAMES + 1:
                    break
                if successor not in visited:
                    visited.add(successor)
                    queue.append(successor)
        names = queue[1:]
        return Downstream(names[:_MAX_NAMES], len(names) > _MAX_NAMES)


def _format_reader(edge: Json) -> str:
    return f"{edge['consumer_pipeline']}/{edge['consumer_activity']}"
