"""Formats text for terminals and CSV files, and escapes the user's text in both."""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
lazy import csv

lazy import wcwidth

# Control characters move the cursor, and direction marks reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_control_characters(text: str) -> str:
    """Replace control characters and direction marks by escape sequences. Line feeds are kept."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_line(text: str) -> str:
    return escape_control_characters(text).replace("\n", "\\n")


def format_count(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if re.search("[^aeiou]y$", noun) else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_remainder(count: int) -> str:
    """Return the note on `count` items that a list omits."""
    return f"and {count:,} more"


def truncate_list(items: Sequence[str], limit: int) -> list[str]:
    """Return the first `limit` of `items`, followed by a note on the number of the others."""
    if len(items) <= limit:
        return list(items)
    return [*items[:limit], format_remainder(len(items) - limit)]


def truncate_text(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def align_columns(rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> Iterator[str]:
    """Align cells in columns. `right` holds the indexes of those that are aligned right."""
    cells = [[escape_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_measure_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded_cells = []
        for index, cell in enumerate(row):
            padding = " " * (widths[index] - _measure_width(cell))
            padded_cells.append(padding + cell if index in right else cell + padding)
        yield "  ".join(padded_cells).rstrip()


def _measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    return len(text) if text.isascii() else wcwidth.width(text)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    return align_columns([header, ["-" * len(title) for title in header], *rows])


def format_query_result(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Format a query's result as a table, or as yes or no if the goal has no variable."""
    if not header:
        return ["yes" if rows else "no"]
    return [*(format_table(header, rows) if rows else ()), f"({format_count(len(rows), 'row')})"]


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A text that a spreadsheet would take for a formula gets an apostrophe before it."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(_escape_formula(cell) if isinstance(cell, str) else cell for cell in row)
    return out.getvalue()


def _escape_formula(cell: str) -> str:
    text = escape_control_characters(cell)
    return f"'{text}" if cell.lstrip(" ").startswith(_FORMULA_PREFIXES) else text
