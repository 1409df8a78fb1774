"""The result of analyzing the columns of one SQL statement."""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from flowx_rules.languages.sql.names import Name
from flowx_rules.symbolic.columns import Column, ColumnSet, Dependency


class TableWrite(NamedTuple):
    """`kind` is "schema" for a table that is created empty, and "create" for one that is created from a query."""

    name: Name
    columns: ColumnSet
    kind: Literal["schema", "create", "view", "insert", "update", "merge", "delete"]
    is_temporary: bool = False  # Declared TEMPORARY. The names of `#tables` and `@tables` keep their prefix instead.


class StatementColumns(Struct):
    result: ColumnSet | None = None  # The result set of a query.
    writes: list[TableWrite] = field(default_factory=list)
    assignments: list[Column] = field(default_factory=list)  # Scalar variables, named without `@`.
    references: set[Dependency] = field(default_factory=set)  # The sources of every column that it names.
    error: str = ""  # Why the statement was not analyzed. `result` is then a gap.
