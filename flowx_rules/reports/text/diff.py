"""The text and Markdown output of `diff`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.common.formatting import escape_line, format_count, truncate_list, truncate_text
from flowx_rules.inventory.diff import (
    EDGE_SECTIONS,
    ActivityChange,
    Change,
    Difference,
    EdgeChange,
    LostWriter,
    has_changes,
)
from flowx_rules.inventory.diff_facts import FactDescription

_SIGNS: frozendict[Change, str] = frozendict({"gained": "+", "lost": "-", "changed": "~"})
_MAX_NAMES = 3
_MAX_LISTED_STORE_CHANGES = 3
# A pull request's comment holds 65,536 characters on GitHub.
_MAX_MARKDOWN_CHARACTERS = 60_000
_MAX_MARKDOWN_ROWS = 200
_MAX_CELL_WIDTH = 400


class _EdgeRow(NamedTuple):
    change: Change
    noun: str
    source: str
    target: str
    detail: str
    downstream: str


class _MarkdownTable(NamedTuple):
    heading: str
    noun: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def format_diff_text(difference: Difference) -> list[str]:
    lines = []
    for entry in difference["lost_writers"]:
        reader = f"{entry['pipeline']}/{entry['activity']}"
        lines.append(f"! {reader} reads {entry['key']}, which nothing writes now; was {_format_writers(entry)}")
        lines += _format_downstream_line(_format_downstream(entry))
    for change in _list_activity_changes(difference):
        lines.append(f"~ activity {change['pipeline']}/{change['activity']}")
        lines += [f"    - {_format_fact(fact)}" for fact in change["lost"]]
        lines += [f"    + {_format_fact(fact)}" for fact in change["gained"]]
        lines += _format_downstream_line(_format_downstream(change))
    for row in _iter_edge_rows(difference):
        lines.append(f"{_SIGNS[row.change]} {row.noun} {row.source} -> {row.target}  {row.detail}".rstrip())
        lines += _format_downstream_line(row.downstream)
    for (old_store, new_store), subject in _count_store_changes(difference):
        lines.append(f"~ {subject}: store {old_store} -> {new_store}")
    return [*map(escape_line, lines), *_format_totals(difference)]


def format_diff_markdown(difference: Difference) -> list[str]:
    lines = [f"**{' '.join(_format_totals(difference))}**"]
    remaining = _MAX_MARKDOWN_CHARACTERS
    tables = [table for table in _build_markdown_tables(difference) if table.rows]
    for index, table in enumerate(tables):
        lines += ["", f"### {table.heading}", "", _format_table_row(table.header), "|---" * len(table.header) + "|"]
        # Each table leaves the later ones their share.
        budget = remaining // (len(tables) - index)
        shown_count = 0
        for row in map(_format_table_row, table.rows[:_MAX_MARKDOWN_ROWS]):
            if len(row) > budget:
                break
            lines.append(row)
            budget -= len(row) + 1
            remaining -= len(row) + 1
            shown_count += 1
        if omitted_count := len(table.rows) - shown_count:
            lines += ["", f"And {format_count(omitted_count, f'more {table.noun}')}."]
    return lines


def _build_markdown_tables(difference: Difference) -> list[_MarkdownTable]:
    lost_writer_rows: list[tuple[str, ...]] = [
        _format_cells(
            f"{entry['pipeline']}/{entry['activity']}", entry["key"], _format_writers(entry), _format_downstream(entry)
        )
        for entry in difference["lost_writers"]
    ]
    activity_rows: list[tuple[str, ...]] = []
    for change in _list_activity_changes(difference):
        name, downstream = f"{change['pipeline']}/{change['activity']}", _format_downstream(change)
        for label, facts in (("lost", change["lost"]), ("gained", change["gained"])):
            for fact in facts:
                activity_rows.append((label, *_format_cells(name, _format_fact(fact), downstream)))
                downstream = ""
    edge_rows: list[tuple[str, ...]] = [
        (row.change, row.noun, *_format_cells(row.source, row.target, row.detail, row.downstream))
        for row in _iter_edge_rows(difference)
    ]
    store_rows: list[tuple[str, ...]] = [
        (*_format_cells(*stores), subject) for stores, subject in _count_store_changes(difference)
    ]
    return [
        _MarkdownTable(
            "Readers that lost their writer",
            "reader",
            ("Reader", "Reads", "Former writers", "Downstream"),
            lost_writer_rows,
        ),
        _MarkdownTable("Activities", "change", ("Change", "Activity", "Detail", "Downstream"), activity_rows),
        _MarkdownTable("Edges", "edge", ("Change", "Edge", "From", "To", "Detail", "Downstream"), edge_rows),
        _MarkdownTable("Stores", "store", ("Was", "Is now", "Affects"), store_rows),
    ]


def _format_totals(difference: Difference) -> list[str]:
    if not has_changes(difference):
        return ["No edge changed."]
    totals = []
    if lost_writers := difference["lost_writers"]:
        totals.append(f"Reads that lost their writer: {len(lost_writers):,}.")
    if activities := difference["activities"]:
        totals.append(f"Activities: {len(activities):,} changed.")
    counts = [f"{len(difference[change]):,} {change}" for change in _SIGNS]
    return [*totals, f"Edges: {', '.join(counts)}."]


def _iter_edge_rows(difference: Difference) -> Iterator[_EdgeRow]:
    for change in _SIGNS:
        for entry in difference[change]:
            if not _is_store_change(entry):
                section, edge = EDGE_SECTIONS[entry["section"]], entry["edge"]
                source, target = section.source.format_map(edge), section.target.format_map(edge)
                yield _EdgeRow(change, section.noun, source, target, _format_detail(entry), _format_downstream(entry))


def _format_detail(entry: EdgeChange) -> str:
    edge = entry["edge"]
    remarks = [f"{name} {old_value} -> {edge[name]}" for name, old_value in entry.get("was", {}).items()]
    remarks = remarks or [str(edge[name]) for name in ("match_kind", "confidence", "schedule") if edge.get(name)]
    key = str(edge.get("match_key", ""))
    return f"{key} ({', '.join(remarks)})".strip() if remarks else key


def _is_store_change(entry: EdgeChange) -> bool:
    return list(entry.get("was", ())) == ["store"]


def _find_moved_stores(change: ActivityChange) -> set[tuple[str, str]]:
    """If the activity has the same accesses as before in other stores, return each old and new store."""
    lost, gained = change["lost"], change["gained"]
    if [(fact["aspect"], fact["name"]) for fact in lost] != [(fact["aspect"], fact["name"]) for fact in gained]:
        return set()
    if any(fact["aspect"] in ("runs", "blind spot") for fact in lost):
        return set()
    return {(old["detail"], new["detail"]) for old, new in zip(lost, gained, strict=True)}


def _count_moved_activities(difference: Difference) -> Counter[tuple[str, str]]:
    """Count the activities for each change of store that several have in common."""
    counts = Counter([*_find_moved_stores(change) for change in difference["activities"]])
    return Counter({stores: count for stores, count in counts.items() if count > _MAX_LISTED_STORE_CHANGES})


def _list_activity_changes(difference: Difference) -> list[ActivityChange]:
    """Omit the activities that `_count_store_changes` reports."""
    counted_stores = _count_moved_activities(difference).keys()
    return [
        change
        for change in difference["activities"]
        if not (moved_stores := _find_moved_stores(change)) or not moved_stores <= counted_stores
    ]


def _count_store_changes(difference: Difference) -> Iterator[tuple[tuple[str, str], str]]:
    """A renamed store changes all of its edges and activities alike, so they are counted and not listed."""
    edge_counts = Counter(
        (str(entry["was"]["store"]), str(entry["edge"]["store"]))
        for entry in difference["changed"]
        if _is_store_change(entry)
    )
    activity_counts = _count_moved_activities(difference)
    for stores in sorted(edge_counts.keys() | activity_counts.keys()):
        counts = ((activity_counts[stores], "activity"), (edge_counts[stores], "hand-off"))
        yield stores, " and ".join(format_count(count, noun) for count, noun in counts if count)


def _format_fact(fact: FactDescription) -> str:
    if fact["aspect"] == "blind spot":
        return f"blind spot {fact['name']}: {fact['detail']}"
    if fact["aspect"] == "runs":
        return f"runs {fact['name']} ({fact['detail']})"
    if "://" in fact["name"]:
        return f"{fact['aspect']} {fact['name']}"
    return f"{fact['aspect']} {fact['name']} in {fact['detail']}"


def _format_writers(entry: LostWriter) -> str:
    return ", ".join(truncate_list(entry["former_writers"], _MAX_NAMES))


def _format_downstream(entry: LostWriter | ActivityChange | EdgeChange) -> str:
    if entry["more_downstream"]:
        omitted_count = len(entry["downstream"]) - _MAX_NAMES
        return f"{', '.join(entry['downstream'][:_MAX_NAMES])}, and over {omitted_count} more"
    return ", ".join(truncate_list(entry["downstream"], _MAX_NAMES))


def _format_downstream_line(names: str) -> list[str]:
    return [f"    downstream: {names}"] if names else []


def _format_table_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def _format_cells(*texts: str) -> tuple[str, ...]:
    return tuple(_format_code_span(truncate_text(text, _MAX_CELL_WIDTH)).replace("|", "\\|") for text in texts)


def _format_code_span(text: str) -> str:
    """Inside a code span, no text is markup."""
    if not text:
        return ""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    padding = " " if longest_run else ""
    return f"{fence}{padding}{escape_line(text)}{padding}{fence}"
