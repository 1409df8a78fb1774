"""The text output of `impact`: the data trees first, then the control dependencies."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from flowx_rules.analyzers.impact_types import DIRECTIONS, ImpactResult, ImpactStep, ImpactSubject
from flowx_rules.common.formatting import format_count, format_remainder
from flowx_rules.reports.text.view import View

_MAX_STEPS = frozendict(data=30, control=10)
_MAX_INDENT_DEPTH = 30
_HEADINGS = frozendict(
    {
        ("data", "upstream"): "Upstream, supplies this data",
        ("data", "downstream"): "Downstream, uses this data",
        ("control", "upstream"): "Upstream, runs before this step",
        ("control", "downstream"): "Downstream, waits for this step",
    }
)


class _TreeLine(NamedTuple):
    step: ImpactStep
    level: int  # The depth within its section, from 1.
    parent: ImpactSubject | ImpactStep  # The line above it, or else the subject.


class ImpactView(View[ImpactResult]):
    def _format_result(self, result: ImpactResult) -> Iterator[str]:
        subjects = result["subjects"]
        yield from self._format_rows([(subject["kind"], _format_name(subject)) for subject in subjects], indent="")
        if result.get("is_assumed"):
            yield "No schema or code names this column, so it is followed only through wildcards."
        for dependency in ("data", "control"):
            for direction in DIRECTIONS:
                lines = _select_section(result[direction], dependency, subjects[0])
                if lines or dependency == "data":
                    yield ""
                    yield f"{_HEADINGS[dependency, direction]}: {_format_size(lines)}"
                    yield from self._format_tree(lines, _MAX_STEPS[dependency])
        if result["cut_by_depth"]:
            yield ""
            yield f"There are more steps past --depth: {' and '.join(result['cut_by_depth'])}."
        yield from self._format_excluded(result["outside"])
        yield from self._format_blind_spots(result)

    def _format_tree(self, lines: list[_TreeLine], limit: int) -> Iterator[str]:
        indexes_by_depth = sorted(range(len(lines)), key=lambda index: lines[index].step["depth"])
        shown_indexes, omitted_count = self._truncate_items(indexes_by_depth, limit)
        lines = [lines[index] for index in sorted(shown_indexes)]
        indents = [""]
        for line, is_last in zip(lines, _mark_last_siblings(lines), strict=True):
            del indents[line.level :]
            connector, continuation = ("└─", "   ") if is_last else ("├─", "│  ")
            reason = f"{line.step['reason']} {self._join_names(line.step['details'], 1)}".strip()
            yield f"{indents[-1]}{connector} {_format_name(line.step)}  {reason}{_format_origin(line)}"
            indents.append(indents[-1] + continuation if line.level < _MAX_INDENT_DEPTH else indents[-1])
        if omitted_count:
            yield f"{format_remainder(omitted_count)}, no nearer than these"

    def _format_blind_spots(self, result: ImpactResult) -> Iterator[str]:
        blind_spots, other_count = result["blind_spots"], result["blind_spots_elsewhere"]
        if blind_spots or other_count:
            yield ""
        if blind_spots:
            groups = groupby(blind_spots, itemgetter("pipeline", "activity", "reason"))
            rows = [
                (f"{pipeline}/{activity}", reason, self._join_names([spot["detail"] for spot in group], 1))
                for (pipeline, activity, reason), group in groups
            ]
            yield "Blind spots on these paths, nearest first. What they read and write is not fully known."
            yield from self._format_rows(rows)
        if other_count:
            yield f"Blind spots elsewhere may hide more steps: {format_count(other_count, 'activity')}."


def _select_section(steps: list[ImpactStep], dependency: str, subject: ImpactSubject) -> list[_TreeLine]:
    """Return the steps with that `dependency` as a forest. A step whose parent has the other one becomes a root."""
    lines = []
    ancestors: list[ImpactStep] = []
    for step in steps:
        while ancestors and ancestors[-1]["depth"] >= step["depth"]:
            ancestors.pop()
        if step["dependency"] == dependency:
            lines.append(_TreeLine(step, len(ancestors) + 1, ancestors[-1] if ancestors else subject))
            ancestors.append(step)
    return lines


def _format_size(lines: Sequence[_TreeLine]) -> str:
    if not lines:
        return "none known"
    pipelines = {line.step["pipeline"] for line in lines} - {None}
    return f"{format_count(len(lines), 'step')} in {format_count(len(pipelines), 'pipeline')}"


def _format_origin(line: _TreeLine) -> str:
    """Name the node that the step leaves from, unless the parent line already does."""
    origin, parent = line.step["from"], line.parent
    if origin in (parent["name"], parent["pipeline"], *line.step["details"]):
        return ""
    return f"  (via {origin.removeprefix(f'{parent["pipeline"]}/')})"


def _format_name(node: ImpactSubject | ImpactStep) -> str:
    if node["store"] and "://" not in node["name"]:
        return f"{node['name']} in {node['store']}"
    return node["name"]


def _mark_last_siblings(lines: Sequence[_TreeLine]) -> list[bool]:
    """Return for each line whether it is the last child of its parent."""
    later_levels: list[int] = []
    flags = []
    for line in reversed(lines):
        while later_levels and later_levels[-1] > line.level:
            later_levels.pop()
        flags.append(not later_levels or later_levels[-1] != line.level)
        later_levels.append(line.level)
    return flags[::-1]
