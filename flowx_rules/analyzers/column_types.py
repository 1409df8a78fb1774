"""The results of column lineage, as `columns` prints them in JSON."""

from typing import Literal, TypedDict

type Direction = Literal["upstream", "downstream"]


class TransferPosition(TypedDict):
    pipeline: str
    activity: str
    file: str
    cell: int | None
    line: int | None


class ColumnEdge(TransferPosition):
    source: str
    source_store: str
    source_location: str
    source_column: str
    sink: str
    sink_store: str
    sink_location: str
    sink_column: str | None  # None for an indirect dependency, which affects every column.
    dependency: Literal["value", "indirect"]
    transformation: str
    expression: str


class ColumnGap(TypedDict, closed=True):
    pipeline: str
    activity: str
    sink: str
    sink_store: str
    sink_column: str
    reason: str


class ColumnCoverage(TypedDict, closed=True):
    """A target column is one column that one activity writes to one location. Unknown columns count as one."""

    target_columns: int
    explained: int
    passed_through: int
    with_gaps: int
    explained_share: float | None


class ColumnLineage(TypedDict, closed=True):
    edges: list[ColumnEdge]
    gaps: list[ColumnGap]
    coverage: ColumnCoverage


class ColumnName(TypedDict):
    asset: str
    store: str
    column: str | None  # None for all columns, after an indirect dependency.


class ColumnStep(ColumnName, TransferPosition):
    subject: int  # The index in `subjects` of the root of its tree.
    depth: int
    dependency: Literal["value", "indirect"]
    transformation: str
    expression: str
    is_repeated: bool  # The steps that follow this column are listed elsewhere in the tree.


class ColumnReader(ColumnName):
    """An activity whose SQL names a column without writing it anywhere, such as a Lookup."""

    pipeline: str
    activity: str


class ColumnTrace(TypedDict, closed=True):
    subjects: list[ColumnName]
    is_assumed: bool  # No schema or code names the column. It was followed through wildcards.
    upstream: list[ColumnStep]  # In depth-first order.
    downstream: list[ColumnStep]
    readers: list[ColumnReader]  # Of the subjects and their downstream columns.
    cut_by_depth: list[Direction]
    gaps: list[ColumnGap]
