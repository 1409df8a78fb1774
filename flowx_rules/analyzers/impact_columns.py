"""Converts a column trace into the result of `impact`."""

from collections.abc import Iterator

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.column_types import ColumnName, ColumnStep, ColumnTrace, Direction
from flowx_rules.analyzers.columns import trace_columns
from flowx_rules.analyzers.impact_types import ImpactResult, ImpactStep, ImpactSubject
from flowx_rules.inventory.types import BlindSpot

_REASONS = frozendict(
    {
        ("upstream", "value"): "supplies the value in",
        ("upstream", "indirect"): "is a join, filter, group or sort key in",
        ("downstream", "value"): "is computed from it in",
        ("downstream", "indirect"): "depends on it as a key in",
    }
)


def trace_column_impact(analysis: Analysis, target: str, depth: int | None) -> ImpactResult:
    """Return the columns upstream and downstream of `target`, by value and indirect dependencies."""
    trace = trace_columns(analysis, target, depth, indirect=True)
    gaps = [
        BlindSpot(pipeline=gap["pipeline"], activity=gap["activity"], reason="column_gap", detail=gap["reason"])
        for gap in trace["gaps"]
    ]
    blind_activities = {(pipeline, activity) for pipeline, activity, _, _ in analysis.database.rows("blind_spot")}
    return ImpactResult(
        subjects=[
            ImpactSubject(kind="column", name=_format_column(name), pipeline=None, activity=None, store=name["store"])
            for name in trace["subjects"]
        ],
        upstream=list(_convert_steps(trace, "upstream")),
        downstream=list(_convert_steps(trace, "downstream")),
        cut_by_depth=trace["cut_by_depth"],
        outside=[],
        blind_spots=gaps,
        blind_spots_elsewhere=len(blind_activities - {(gap["pipeline"], gap["activity"]) for gap in gaps}),
        is_assumed=trace["is_assumed"],
    )


def _convert_steps(trace: ColumnTrace, direction: Direction) -> Iterator[ImpactStep]:
    ancestors: list[str] = []
    for step in trace[direction]:
        del ancestors[step["depth"] - 1 :]
        yield {
            "depth": step["depth"],
            "kind": "column",
            "name": _format_column(step),
            "pipeline": step["pipeline"],
            "activity": step["activity"],
            "store": step["store"],
            "from": ancestors[-1] if ancestors else _format_column(trace["subjects"][step["subject"]]),
            "dependency": "data",
            "how": step["dependency"],
            "reason": _REASONS[direction, step["dependency"]],
            "details": [f"{step['pipeline']}/{step['activity']}"],
        }
        ancestors.append(_format_column(step))


def _format_column(name: ColumnName | ColumnStep) -> str:
    return f"{name['asset']}.{name['column'] or '*'}"
