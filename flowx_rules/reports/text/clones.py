"""The text output of `clones`."""

from collections.abc import Iterable, Iterator, Sequence

from flowx_rules.analyzers.clones.formatting import (
    format_counts,
    format_difference_name,
    format_distinct_values,
    format_headline,
    format_member_name,
    format_property_name,
    format_property_value,
)
from flowx_rules.analyzers.clones.types import CloneDifference, CloneGroup
from flowx_rules.common.formatting import (
    align_columns,
    escape_line,
    format_count,
    format_remainder,
    truncate_text,
)

_MAX_GROUPS = 15
_MAX_ITEMS_PER_GROUP = 4
_VALUE_WIDTH = 60


def format_clone_overview(groups: Sequence[CloneGroup]) -> Iterator[str]:
    if not groups:
        yield "No clones."
        return
    pipeline_count = sum(len(group["members"]) for group in groups if group["kind"] == "pipeline")
    saving = format_count(sum(group["activities_saved"] for group in groups), "activity")
    yield (
        f"{format_count(len(groups), 'group')} of clones, with {pipeline_count:,} whole pipelines. "
        f"One job each saves {saving}."
    )
    for group in groups[:_MAX_GROUPS]:
        yield ""
        yield from _format_heading(group)
        yield f"  members: {escape_line(_join_truncated([format_member_name(member) for member in group['members']]))}"
        yield from _indent_lines(_truncate_lines(list(_format_near_clones(group)), "near-clones"))
        differences = [
            f"differs: {format_difference_name(difference)} = {_format_sample(difference)}"
            for difference in group["differences"]
        ]
        yield from _indent_lines(_truncate_lines(differences, "differences"))
    yield ""
    if len(groups) > _MAX_GROUPS:
        yield f"{format_count(len(groups) - _MAX_GROUPS, 'smaller group')} not shown."
    yield "--group ID shows one group in full."


def format_clone_group(group: CloneGroup) -> Iterator[str]:
    member_names = [format_member_name(member) for member in group["members"]]
    yield from _format_heading(group)
    yield from _indent_lines(_format_near_clones(group))
    for difference in group["differences"]:
        yield ""
        for name in difference["settings"]:
            yield escape_line(format_property_name(name))
        if difference["values"] is None:
            yield f"  {_format_sample(difference)}"
        else:
            values = map(format_property_value, difference["values"])
            yield from _indent_lines(align_columns(zip(member_names, values, strict=True)))
    if all(difference["values"] is None for difference in group["differences"]):
        yield ""
        yield f"members: {escape_line(', '.join(member_names))}"


def _format_heading(group: CloneGroup) -> Iterator[str]:
    yield f"{group['id']}: {format_headline(group['kind'], len(group['members']), group['activities_saved'])}"
    yield f"  each has: {escape_line(format_counts(group['activity_types']))}"


def _format_near_clones(group: CloneGroup) -> Iterator[str]:
    for member in group["members"]:
        if member["exact"]:
            continue
        changes = []
        if member["adds"]:
            changes.append(f"adds {', '.join(member['adds'])}")
        if member["lacks"]:
            changes.append(f"lacks {', '.join(member['lacks'])}")
        yield escape_line(f"near: {format_member_name(member)} {'; '.join(changes) or 'runs them in another order'}")


def _format_sample(difference: CloneDifference) -> str:
    if difference["values"] is None:
        return f"{difference['distinct']:,} values, not shown"
    return _join_truncated([truncate_text(value, _VALUE_WIDTH) for value in format_distinct_values(difference)])


def _join_truncated(texts: Sequence[str]) -> str:
    if len(texts) <= _MAX_ITEMS_PER_GROUP + 1:
        return ", ".join(texts)
    shown = texts[: _MAX_ITEMS_PER_GROUP - 1]
    return f"{', '.join(shown)} {format_remainder(len(texts) - len(shown))}"


def _truncate_lines(lines: Sequence[str], noun: str) -> Iterator[str]:
    yield from map(escape_line, lines[:_MAX_ITEMS_PER_GROUP])
    if len(lines) > _MAX_ITEMS_PER_GROUP:
        yield f"more {noun}: {len(lines) - _MAX_ITEMS_PER_GROUP:,}"


def _indent_lines(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
