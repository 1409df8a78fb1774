"""Finds how one selector reaches another when no single edge joins them."""

from collections import defaultdict
from collections.abc import Sequence

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.impact import impact
from flowx_rules.analyzers.impact_types import ImpactStep
from flowx_rules.common.graph import find_shortest_path, iter_postorder
from flowx_rules.explanations.selectors import ActivitySelector


def describe_indirect_path(analysis: Analysis, producer: ActivitySelector, consumer: ActivitySelector) -> str | None:
    """Describe a shortest path of calls and data from `producer` to `consumer`, or to a pipeline that it calls."""
    callees = defaultdict(list)
    for caller, callee, _, _ in analysis.database.get_text_rows("control_edge"):
        callees[caller].append(callee)
    consumer_callees = set() if consumer.activity else set(iter_postorder(callees, callees[consumer.pipeline]))

    paths = []
    path: list[ImpactStep] = []
    for step in _find_downstream_steps(analysis, producer):
        path = [*path[: step["depth"] - 1], step]
        if step["dependency"] != "data" or step["pipeline"] is None or step["how"] == "possible":
            continue
        # A call to the same pipeline, such as a logger, is no path: in a callee, the last step must reach an activity.
        if consumer.matches_activity(step["pipeline"], step["activity"]) or (
            step["activity"] and step["pipeline"] in consumer_callees
        ):
            paths.append(path)
    if not paths:
        return None

    shortest = min(paths, key=len)
    sentence = f"There is an indirect path: {producer} -> {' -> '.join(map(_format_step, shortest))}."
    calls = find_shortest_path(callees, [consumer.pipeline], {shortest[-1]["pipeline"]})
    if len(calls) > 1:
        sentence += f" {calls[0]} calls {', which calls '.join(calls[1:])}."
    return sentence


def _find_downstream_steps(analysis: Analysis, selector: ActivitySelector) -> Sequence[ImpactStep]:
    if selector.activity:
        kind = "activity"
    elif any(trigger == selector.pipeline for trigger, _, _ in analysis.database.rows("trigger")):
        kind = "trigger"
    else:
        kind = "pipeline"
    return impact(analysis, f"{kind}:{selector}")["downstream"]


def _format_step(step: ImpactStep) -> str:
    description = " ".join([step["reason"], *step["details"][:1]])
    return f"{step['name']} ({description})"
