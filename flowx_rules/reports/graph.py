"""The inventory as a graph of pipelines and triggers, and the folder hierarchy that groups its nodes."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.common.json_access import Json
from flowx_rules.inventory import Inventory

type LinkKind = Literal["call", "start", "fire", "handoff"]


class Node(NamedTuple):
    kind: Literal["pipeline", "missing", "trigger"]
    name: str


class Link(NamedTuple):
    kind: LinkKind
    source: Node
    target: Node
    edge: Json  # The inventory's entry for the link.


def iter_links(inventory: Inventory) -> Iterator[Link]:
    """Yield the links between pipelines and triggers. A referenced pipeline that is not defined has kind `missing`."""
    lineage = inventory["lineage"]
    defined_names = {pipeline["name"] for pipeline in inventory["pipelines"]}

    def make_node(name: str) -> Node:
        return Node("pipeline" if name in defined_names else "missing", name)

    for start in lineage["trigger_edges"]:
        yield Link("start", Node("trigger", start["trigger"]), make_node(start["pipeline"]), start)
    for call in lineage["control_edges"]:
        yield Link("call", make_node(call["caller_pipeline"]), make_node(call["callee_pipeline"]), call)
    for edge in lineage["data_edges"]:
        yield Link("handoff", make_node(edge["producer_pipeline"]), make_node(edge["consumer_pipeline"]), edge)
    # The inventory repeats an event for each pipeline that its trigger starts.
    distinct_events = {
        (event["producer_pipeline"], event["producer_activity"], event["trigger"], event["match_key"]): event
        for event in lineage["event_edges"]
    }
    for event in distinct_events.values():
        yield Link("fire", make_node(event["producer_pipeline"]), Node("trigger", event["trigger"]), event)


def get_pipeline_folders(analysis: Analysis) -> dict[str, tuple[str, ...]]:
    """Return the folder path of each selected pipeline. With several factories, each is a top-level folder."""
    export = analysis.export
    selected_rows = analysis.database.rows("shown_pipeline")
    return {
        name: tuple(filter(None, export.qualify_name(factory, pipeline.folder).split("/")))
        for factory, name, pipeline in export.iter_pipelines()
        if (name,) in selected_rows
    }
