"""Renders column lineage for the terminal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from flowx_rules.analyzers.column_types import (
    ColumnCoverage,
    ColumnGap,
    ColumnLineage,
    ColumnName,
    ColumnStep,
    ColumnTrace,
)
from flowx_rules.common.formatting import align_columns, escape_line, format_count, truncate_list

_STORAGE_URL = re.compile(r"^abfss://([^/@]+)@[^/]+")
_LIST_LENGTH = 10
_TREE_LENGTH = 60


def render_column_summary(lineage: ColumnLineage, show_all: bool = False) -> Iterator[str]:
    yield from _render_coverage(lineage["coverage"])
    columns_by_asset = defaultdict(set)
    for edge in lineage["edges"]:
        if edge["sink_column"]:
            columns_by_asset[edge["sink"]].add(edge["sink_column"].lower())
    if columns_by_asset:
        assets = sorted(columns_by_asset, key=lambda asset: (-len(columns_by_asset[asset]), asset))
        rows = [(_shorten_asset(asset), format_count(len(columns_by_asset[asset]), "column")) for asset in assets]
        yield from _render_section("Tables and files with column edges:", rows, show_all)
    if lineage["gaps"]:
        reasons = Counter(gap["reason"] for gap in lineage["gaps"])
        yield from _render_section("Gaps:", [(f"{count:,}", text) for text, count in reasons.most_common()], show_all)
    yield ""
    yield "Name a TABLE or TABLE.COLUMN for its trees, or use --format json or csv for all edges."


def _render_coverage(coverage: ColumnCoverage) -> Iterator[str]:
    if not coverage["target_columns"]:
        yield "No activity writes a known table or file."
        return
    percentage = 100 * coverage["explained"] // coverage["target_columns"]
    total = format_count(coverage["target_columns"], "target column")
    yield f"Explained: {coverage['explained']:,} of {total} ({percentage}%)"
    yield f"Not explained: {coverage['passed_through']:,} passed through as `*`, {coverage['with_gaps']:,} with a gap"


def _render_section(title: str, rows: Sequence[Sequence[str]], show_all: bool) -> Iterator[str]:
    yield ""
    yield title
    shown_rows = rows if show_all else rows[:_LIST_LENGTH]
    lines = [*align_columns(shown_rows), *[""] * (len(rows) - len(shown_rows))]
    yield from (f"  {line}" for line in truncate_list(lines, len(shown_rows)))


def render_column_trace(trace: ColumnTrace, show_all: bool = False) -> Iterator[str]:
    subjects = trace["subjects"]
    for store, asset in dict.fromkeys((subject["store"], subject["asset"]) for subject in subjects):
        yield escape_line(f"{_shorten_asset(asset)}  in {store}")
    if not subjects:
        yield "No column of it is known."
    if trace["is_assumed"]:
        yield "No schema or code names this column. It is followed through `*` edges."
    for direction, steps in (("upstream", trace["upstream"]), ("downstream", trace["downstream"])):
        size = format_count(len(steps), "step") if steps else "none known"
        yield ""
        yield f"{direction.title()}: {size}{', and more past --depth' if direction in trace['cut_by_depth'] else ''}"
        lines = list(_render_trees(subjects, steps))
        yield from lines if show_all else truncate_list(lines, _TREE_LENGTH)
    if trace["readers"]:
        rows = [(_format_name(reader), f"{reader['pipeline']}/{reader['activity']}") for reader in trace["readers"]]
        yield from _render_section("Also named by SQL that does not write it anywhere:", rows, show_all)
    if trace["gaps"]:
        yield from _render_section("Gaps on these paths:", [_format_gap(gap) for gap in trace["gaps"]], show_all)


def _render_trees(subjects: Sequence[ColumnName], steps: Sequence[ColumnStep]) -> Iterator[str]:
    prefixes: list[str] = []
    subject_index = None
    for step, is_last in zip(steps, _find_last_children(steps), strict=True):
        if step["subject"] != subject_index:
            subject_index = step["subject"]
            yield escape_line(_format_name(subjects[subject_index]))
        del prefixes[step["depth"] - 1 :]
        yield escape_line(f"{''.join(prefixes)}{'└─' if is_last else '├─'} {_format_step(step)}")
        prefixes.append("   " if is_last else "│  ")


def _find_last_children(steps: Sequence[ColumnStep]) -> list[bool]:
    """Return for each step whether no sibling follows it."""
    is_last = [True] * len(steps)
    open_indexes: list[int] = []
    for index, step in enumerate(steps):
        depth = step["depth"]
        if len(open_indexes) >= depth and steps[open_indexes[depth - 1]]["subject"] == step["subject"]:
            is_last[open_indexes[depth - 1]] = False
        open_indexes[depth - 1 :] = [index]
    return is_last


def _format_name(name: ColumnName) -> str:
    asset = _shorten_asset(name["asset"])
    return f"{asset}.{name['column']}" if name["column"] else f"{asset} (all columns)"


def _shorten_asset(asset: str) -> str:
    """Replace the scheme and host of a storage URL with its container."""
    return _STORAGE_URL.sub(r"\1", asset)


def _format_step(step: ColumnStep) -> str:
    position = step["file"]
    if step["cell"]:
        position += f" cell {step['cell']}"
    if step["line"]:
        position += f":{step['line']}"
    parts = [_format_name(step), f"{step['pipeline']}/{step['activity']}", position]
    if step["dependency"] == "indirect":
        parts.append(f"[indirect: {step['transformation']}]")
    elif step["expression"]:
        parts.append(f"[{step['expression']}]")
    if step["is_repeated"]:
        parts.append("(repeated)")
    return "  ".join(parts)


def _format_gap(gap: ColumnGap) -> tuple[str, str, str]:
    return f"{_shorten_asset(gap['sink'])}.{gap['sink_column']}", f"{gap['pipeline']}/{gap['activity']}", gap["reason"]
