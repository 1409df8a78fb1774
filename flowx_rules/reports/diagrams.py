"""Mermaid and Graphviz diagrams of pipelines, triggers, calls and hand-offs. Operational hand-offs are omitted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import escape_line, truncate_list
from flowx_rules.reports.graph import Link, Node, get_pipeline_folders, iter_links
from flowx_rules.reports.limits import MERMAID_MAX_CHARACTERS, MERMAID_MAX_EDGES

_LABEL_WIDTH = 40
_DATA_COLOR = "#0b7a6b"

_MERMAID_SHAPES = frozendict(pipeline='["{}"]', missing='["{} (not in the export)"]:::missing', trigger='(["{}"])')
_MERMAID_EDGE_STYLES = frozendict(control="-->", proven="==>", unproven="-.->")
_DOT_SHAPES = frozendict(pipeline="", missing=', style="rounded,dashed"', trigger=', shape=cds, fillcolor="#fdf0d5"')
_DOT_EDGE_STYLES = frozendict(
    control="",
    proven=f', color="{_DATA_COLOR}", penwidth=2',
    unproven=f', color="{_DATA_COLOR}", style=dashed',
)
# The characters that Mermaid could read as markup, Markdown, mathematics, an icon or a directive.
_MERMAID_SPECIAL_CHARACTER = re.compile(r"[^\w ./-]|(?<![^\W_])_|_(?![^\W_])|^[ -]|\.(?= )")


class _DiagramEdge(NamedTuple):
    source_id: str
    target_id: str
    style: str
    label: str


class Diagram:
    """One edge represents all links of one kind between two nodes. Names appear only in labels, never in node ids."""

    def __init__(self, analysis: Analysis) -> None:
        folders = get_pipeline_folders(analysis)
        nodes = {Node("pipeline", name) for name in folders}
        bundles = defaultdict(list)
        for link in iter_links(analysis.inventory()):
            if link.kind == "handoff" and link.edge["operational"]:
                continue
            bundles[link.source, link.target, link.kind].append(link)
            nodes.update((link.source, link.target))
        self._node_ids = {node: f"n{index}" for index, node in enumerate(sorted(nodes))}
        self._nodes_by_folder: dict[str, list[Node]] = defaultdict(list)
        for node in self._node_ids:
            folder = "/".join(folders[node.name]) if node.kind == "pipeline" else ""
            self._nodes_by_folder[folder].append(node)
        self._edges = [
            _DiagramEdge(
                self._node_ids[source], self._node_ids[target], _get_edge_style(links), _format_edge_label(links)
            )
            for (source, target, _), links in bundles.items()
        ]

    def render_mermaid(self) -> str:
        lines = ["flowchart LR", "  classDef missing stroke-dasharray: 4 4, fill: none"]
        lines += self._render_nodes(
            lambda node: _MERMAID_SHAPES[node.kind].format(_escape_mermaid(node.name)),
            lambda index, folder: (f'subgraph f{index}["{_escape_mermaid(folder)}"]', "end"),
        )
        for edge in self._edges:
            label = f'|"{_escape_mermaid(edge.label)}"|' if edge.label else ""
            lines.append(f"  {edge.source_id} {_MERMAID_EDGE_STYLES[edge.style]}{label} {edge.target_id}")
        return "\n".join(lines) + "\n"

    def is_within_mermaid_limits(self) -> bool:
        return len(self._edges) <= MERMAID_MAX_EDGES and len(self.render_mermaid()) <= MERMAID_MAX_CHARACTERS

    def render_dot(self) -> str:
        lines = [
            "digraph lineage {",
            '  graph [rankdir=LR, fontname="Helvetica", color="#c5ccd6", style=rounded];',
            '  node [fontname="Helvetica", shape=box, style="rounded,filled", fillcolor="#e8eefc"];',
            '  edge [fontname="Helvetica", fontsize=10, color="#667085"];',
        ]
        lines += self._render_nodes(
            lambda node: f' [label="{_escape_dot(node.name)}"{_DOT_SHAPES[node.kind]}];',
            lambda index, folder: (f'subgraph cluster_{index} {{ label="{_escape_dot(folder)}";', "}"),
        )
        for edge in self._edges:
            attributes = f'label="{_escape_dot(edge.label)}"{_DOT_EDGE_STYLES[edge.style]}'
            lines.append(f"  {edge.source_id} -> {edge.target_id} [{attributes}];")
        return "\n".join(lines) + "\n}\n"

    def _render_nodes(
        self, format_attributes: Callable[[Node], str], format_delimiters: Callable[[int, str], tuple[str, str]]
    ) -> Iterator[str]:
        """Yield a line for each node. `format_delimiters` gives the lines that enclose the nodes of a folder."""
        for index, (folder, nodes) in enumerate(sorted(self._nodes_by_folder.items())):
            lines = [f"  {self._node_ids[node]}{format_attributes(node)}" for node in nodes]
            if folder:
                opening, closing = format_delimiters(index, folder)
                lines = [f"  {line}" for line in (opening, *lines, closing)]
            yield from lines


def _get_edge_style(links: Sequence[Link]) -> str:
    if links[0].kind != "handoff":
        return "control"
    return "proven" if any(link.edge["confidence"] == "proven" for link in links) else "unproven"


def _format_edge_label(links: Sequence[Link]) -> str:
    if links[0].kind == "call":
        return "" if all(link.edge["wait_on_completion"] for link in links) else "does not wait"
    if links[0].kind == "start":
        return "stopped" if links[0].edge["state"] == "Stopped" else ""
    keys = sorted({str(link.edge["match_key"]) for link in links})
    # The end of a path is more specific than its start.
    if len(keys[0]) > _LABEL_WIDTH:
        keys[0] = "..." + keys[0][3 - _LABEL_WIDTH :]
    return " ".join(truncate_list(keys, 1))


def _escape_mermaid(text: str) -> str:
    return _MERMAID_SPECIAL_CHARACTER.sub(lambda match: f"#{ord(match[0])};", escape_line(text))


def _escape_dot(text: str) -> str:
    return escape_line(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
