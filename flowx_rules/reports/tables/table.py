"""A table, independent of its output format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

type Cell = str | int | float | list[str] | None
type Row = Sequence[Cell]
# The HTML report filters by a category or a status, draws a bar or times on an axis, and links the last five kinds.
type ColumnKind = Literal[
    "text", "number", "bar", "category", "status", "times", "pipeline", "activity", "asset", "trigger", "wave"
]


class Column(Struct, frozen=True):
    title: str
    kind: ColumnKind = "text"
    qualifier: str = ""  # The title of the column with an activity's pipeline or an asset's store.
    is_detail: bool = False  # Omitted from the HTML report, which shows it elsewhere.

    @property
    def id(self) -> str:
        return re.sub(r"[^a-z0-9]+", "_", self.title.lower()).strip("_")


class Table(Struct, frozen=True):
    title: str
    description: str
    columns: Sequence[Column]
    rows: Sequence[Row]

    @property
    def id(self) -> str:
        return self.title.lower().replace(" ", "-")


PIPELINE_COLUMN = Column("Pipeline", "pipeline")
ACTIVITY_COLUMN = Column("Activity", "activity", qualifier="Pipeline")


def group_values[Key](pairs: Iterable[tuple[Key, str]]) -> dict[Key, list[str]]:
    """Return the sorted, distinct values of each key. A key with no value maps to an empty list."""
    values_by_key = defaultdict(set)
    for key, value in pairs:
        values_by_key[key].add(value)
    return defaultdict(list, {key: sorted(values) for key, values in values_by_key.items()})


def flatten_cell(cell: Cell) -> str | int | float:
    """Return `cell` as the value of one spreadsheet cell."""
    if cell is None:
        return ""
    return "; ".join(cell) if isinstance(cell, list) else cell


def format_flag(is_set: bool) -> str:
    return "yes" if is_set else "no"
