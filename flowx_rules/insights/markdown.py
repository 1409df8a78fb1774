"""The brief as Markdown. Text from the export goes into code spans, so that it is not interpreted."""

import json
import re
from collections.abc import Iterable, Iterator

from flowx_rules.analyzers.clones.formatting import format_counts, format_headline
from flowx_rules.common.formatting import escape_line, format_count
from flowx_rules.common.json_access import Json

_NOUNS = {
    "waves": "wave",
    "clone_groups": "clone group",
    "pipelines": "pipeline",
    "activities": "activity",
    "hand_offs": "hand-off",
    "calls": "call",
}


def render_markdown(brief: dict[str, Json]) -> str:
    lines = [*_format_header(brief["summary"], brief["omitted"])]
    for name, title, write in (
        ("waves", "Migration waves", _format_wave),
        ("clone_groups", "Clone groups", _format_clone_group),
        ("pipelines", "Pipelines", _format_pipeline),
        ("activities", "Activities", _format_activity),
        ("hand_offs", "Hand-offs: writer -> reader, and the lineage_edge to cite", _format_data_link),
        ("calls", "Calls: caller -> callee, and the lineage_edge to cite", _format_call),
    ):
        if brief[name]:
            lines += ["", f"## {title}", "", *map(write, brief[name])]
    return "\n".join(lines) + "\n"


def _format_header(summary: Json, omitted: dict[str, int]) -> Iterator[str]:
    yield "# Factory brief"
    yield ""
    yield (
        f"{format_count(summary['pipelines'], 'pipeline')}, {format_count(summary['activities'], 'activity')}, "
        f"{format_count(summary['clone_groups'], 'clone group')}, {format_count(summary['calls'], 'call')}, "
        f"{format_count(summary['hand_offs'], 'hand-off')} with {format_count(summary['watermarks'], 'watermark')}."
    )
    yield (
        f"{summary['lineage_coverage_pct']}% of the activities that touch data are fully known; "
        "the others are listed as `unknown`. `<P>` is a run-time value."
    )
    if omitted:
        counts = ", ".join(format_count(count, _NOUNS[name]) for name, count in omitted.items())
        yield f"Omitted to fit the budget: {counts}. Ask for one pipeline or folder, or raise the budget."


def _format_wave(wave: Json) -> str:
    title = f"- Wave {wave['number']}: {format_count(wave['size'], 'pipeline')}, effort {wave['effort']:,}"
    return "\n  - ".join([title, *_format_details(wave, ("entry_points", "bridges"))])


def _format_clone_group(group: Json) -> str:
    near = f", {format_count(group['near_clones'], 'near-clone')}" if group["near_clones"] else ""
    title = f"- {group['id']}: {format_headline(group['kind'], group['size'], group['activities_saved'])}{near}"
    return "\n  - ".join([title, *_format_details(group, ("activity_types", "members", "differs_in"))])


def _format_pipeline(pipeline: Json) -> str:
    details = _format_details(pipeline, (name for name in pipeline if name != "name"))
    return "\n  - ".join([f"- {_format_code_span(pipeline['name'])}", *details])


def _format_activity(activity: Json) -> str:
    details = _format_details(activity, (name for name in activity if name not in ("pipeline", "name")))
    return f"- {_format_code_span(activity['pipeline'] + '/' + activity['name'])} {'; '.join(details)}"


def _format_data_link(link: Json) -> str:
    return f"{_format_link(link)} {link['confidence']}" + (", **watermark**" if link["watermark"] else "")


def _format_call(link: Json) -> str:
    return _format_link(link) + ("" if link["waits"] else " does not wait")


def _format_link(link: Json) -> str:
    edge = json.dumps(link["lineage_edge"], ensure_ascii=False)
    source, target = _format_code_span(link["from_pipeline"]), _format_code_span(link["to_pipeline"])
    return f"- {source} -> {target} {_format_code_span(edge)}"


def _format_details(entry: Json, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        label, value = name.replace("_", " "), entry[name]
        if value is True:
            yield label
        elif value:
            texts = value if isinstance(value, list) else [format_counts(value) if isinstance(value, dict) else value]
            yield f"{label}: {', '.join(map(_format_code_span, texts))}"


def _format_code_span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{escape_line(text)}{padding}{fence}"
