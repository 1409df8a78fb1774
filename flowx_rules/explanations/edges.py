"""Builds the result of `why`: the edges between two selectors with their proofs, or the causes of their absence."""

from collections.abc import Iterator
from textwrap import wrap
from typing import NamedTuple, TypedDict

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import escape_line, format_count, format_remainder
from flowx_rules.common.json_access import Json
from flowx_rules.datalog import Row, sort_rows
from flowx_rules.explanations import messages
from flowx_rules.explanations.proofs import build_proof_json, format_proof
from flowx_rules.explanations.selectors import ActivitySelector, get_lineage, resolve_selector, select_data_edges
from flowx_rules.inventory.types import ControlEdge, DataEdge, EventEdge, TriggerEdge
lazy from flowx_rules.explanations.missing_edges import MissingEdgeCause, find_missing_edge_causes

type Edge = DataEdge | ControlEdge | TriggerEdge | EventEdge

_MAX_PROOFS = 3
_MAX_UNPROVED_EDGES = 10
_LINE_WIDTH = 110


class ExplainedEdge(TypedDict, closed=True):
    sentence: str
    relation: str
    edge: Edge
    proof: list[Json]


class Explanation(TypedDict, closed=True):
    producer: str
    consumer: str
    connected: bool
    edges: list[ExplainedEdge]
    misses: list[MissingEdgeCause]


class _EdgeRow(NamedTuple):
    """An edge of the inventory, and the row of `relation` that it comes from."""

    sentence: str
    edge: Edge
    relation: str
    row: Row


def explain(analysis: Analysis, producer: str, consumer: str) -> Explanation:
    """Return each edge from `producer` to `consumer` with its proof, and the likely causes if there is no data edge."""
    source, target = resolve_selector(analysis, producer), resolve_selector(analysis, consumer)
    edge_rows, causes = _find_edges_and_causes(analysis, source, target)
    edges = [
        ExplainedEdge(sentence=sentence, relation=relation, edge=edge, proof=build_proof_json(analysis, relation, row))
        for sentence, edge, relation, row in edge_rows
    ]
    return Explanation(producer=str(source), consumer=str(target), connected=bool(edges), edges=edges, misses=causes)


def format_explanation(
    analysis: Analysis, producer: str, consumer: str, full: bool = False, expander: str = "--full"
) -> list[str]:
    """Return the text of `why`. `expander` is the option or command that shows every step."""
    source, target = resolve_selector(analysis, producer), resolve_selector(analysis, consumer)
    edge_rows, causes = _find_edges_and_causes(analysis, source, target)
    proved = edge_rows if full else edge_rows[:_MAX_PROOFS]
    paragraphs = []
    for edge_row in proved:
        heading, *steps = format_proof(analysis, edge_row.relation, edge_row.row, full)
        paragraphs += [_wrap_sentence(edge_row.sentence), [f"This {heading}", *steps]]
    if unproved := edge_rows[len(proved) :]:
        paragraphs.append(list(_format_unproved_edges(unproved)))
    if edge_rows and not full:
        paragraphs.append([f"Routine steps are folded; {expander} shows them all."])
    if causes:
        noun = "hand-off" if edge_rows else "edge"
        paragraphs.append(_wrap_sentence(f"There is no {noun} from {source} to {target}."))
    paragraphs += [list(_format_cause(cause)) for cause in causes]

    lines: list[str] = []
    for paragraph in paragraphs:
        lines += ["", *paragraph] if lines else paragraph
    return lines


def _format_unproved_edges(edge_rows: list[_EdgeRow]) -> Iterator[str]:
    yield f"And {format_count(len(edge_rows), 'more edge')}; name the two activities to see the proof of one:"
    for edge_row in edge_rows[:_MAX_UNPROVED_EDGES]:
        yield from _wrap_sentence(edge_row.sentence, bullet="- ")
    if len(edge_rows) > _MAX_UNPROVED_EDGES:
        yield f"- {format_remainder(len(edge_rows) - _MAX_UNPROVED_EDGES)}"


def _format_cause(cause: MissingEdgeCause) -> Iterator[str]:
    yield from _wrap_sentence(cause["sentence"])
    if cause["rule"]:
        yield "If you know that the edge exists, add this to a rule file:"
        yield f"    {cause['rule']}"
    if cause["option"]:
        verb = "and run" if cause["rule"] else "Run"
        yield f"{verb} with {escape_line(cause['option'])}"


def _wrap_sentence(sentence: str, bullet: str = "") -> list[str]:
    first, *others = wrap(escape_line(sentence), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    indent = " " * len(bullet)
    return [bullet + first, *(indent + line for line in others)]


def _find_edges_and_causes(
    analysis: Analysis, source: ActivitySelector, target: ActivitySelector
) -> tuple[list[_EdgeRow], list[MissingEdgeCause]]:
    data_edges = list(_find_data_edges(analysis, source, target))
    control_edges = list(_find_control_edges(analysis, source, target))
    if data_edges:
        return data_edges + control_edges, []
    return control_edges, find_missing_edge_causes(analysis, source, target, only_close=bool(control_edges))


def _find_data_edges(analysis: Analysis, source: ActivitySelector, target: ActivitySelector) -> Iterator[_EdgeRow]:
    rows = _index_rows_by_text(analysis, "data_edge", source, key_length=6)
    for edge in select_data_edges(analysis, source, target):
        producer = edge["producer_pipeline"], edge["producer_activity"]
        consumer = edge["consumer_pipeline"], edge["consumer_activity"]
        row = rows[*producer, *consumer, edge["match_kind"], edge["match_key"]]
        yield _EdgeRow(messages.describe_data_edge(edge), edge, "data_edge", row)


def _find_control_edges(analysis: Analysis, source: ActivitySelector, target: ActivitySelector) -> Iterator[_EdgeRow]:
    lineage = get_lineage(analysis)

    rows = _index_rows_by_text(analysis, "control_edge", source, key_length=3)
    for call in lineage["control_edges"]:
        caller, callee, activity = call["caller_pipeline"], call["callee_pipeline"], call["activity_name"]
        if source.matches_activity(caller, activity) and target.matches_activity(callee):
            yield _EdgeRow(messages.describe_call(call), call, "control_edge", rows[caller, callee, activity])

    rows = _index_rows_by_text(analysis, "trigger_edge", source, key_length=2)
    for start in lineage["trigger_edges"]:
        if source.matches_activity(start["trigger"]) and target.matches_activity(start["pipeline"]):
            row = rows[start["trigger"], start["pipeline"]]
            yield _EdgeRow(messages.describe_trigger_edge(start), start, "trigger_edge", row)

    rows = _index_rows_by_text(analysis, "event_edge", source, key_length=5)
    for event in lineage["event_edges"]:
        producer = event["producer_pipeline"], event["producer_activity"]
        if source.matches_activity(*producer) and target.matches_activity(event["pipeline"]):
            row = rows[*producer, event["trigger"], event["pipeline"], event["match_key"]]
            yield _EdgeRow(messages.describe_event_edge(event), event, "event_edge", row)


def _index_rows_by_text(analysis: Analysis, relation: str, source: ActivitySelector, key_length: int) -> dict[Row, Row]:
    """Key the rows of `source` by their leading columns as text, as in the inventory: a rule may derive an integer."""
    rows = sort_rows(row for row in analysis.database.rows(relation) if row[0] == source.pipeline)
    return {tuple(map(str, row[:key_length])): row for row in rows}
