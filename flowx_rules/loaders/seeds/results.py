"""The results and errors of seed queries. This module is separate so that callers need not import the engine."""

from typing import NamedTuple

from flowx_rules.loaders.seeds.logic import Cell

type Row = tuple[Cell, ...]

PLACEHOLDER_COLUMN = "seed$placeholder"  # SQLite requires a table to have a column.


class UnsupportedSqlError(Exception):
    """A statement cannot be evaluated. Its effects are unknown."""


class SeedLimitError(Exception):
    """A limit is exceeded, so the database cannot be used. The message names the limit."""


class SeedBudget:
    """The work that is done for one database, over all the partial copies of it."""

    def __init__(self) -> None:
        self.step_count = 0
        self.statement_count = 0
        self.row_count = 0


class QueryResult(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]
    is_superset: bool = False  # A filter was undecided, so the real result may lack some of `rows`.


UNKNOWN_RESULT = QueryResult((), [], is_superset=True)


class SeedRows(NamedTuple):
    """The distinct rows of a query over seed data. A cell that is not known is a slot."""

    columns: tuple[str, ...]
    rows: list[Row]
    files: tuple[str, ...]  # The scripts that insert the rows. Empty if the query lists them itself.
    is_superset: bool = False

    def build_records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]
