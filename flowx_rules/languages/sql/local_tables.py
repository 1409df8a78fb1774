"""The rows of temporary tables and table variables, for scripts that loop over them to build dynamic SQL."""

from collections.abc import Callable, Sequence

from flowx_rules.languages.sql.names import parse_word_set
from flowx_rules.languages.sql.tokens import Token, split_tokens
from flowx_rules.languages.sql.values import SqlValue

type Row = dict[str, SqlValue]  # By column. A column that is absent is not known.

_CONSTRAINT_KEYWORDS = parse_word_set("CONSTRAINT PRIMARY UNIQUE INDEX CHECK FOREIGN")


class LocalTable:
    """Inserts are evaluated only if the rows are needed. Rows are never removed, so they may be a superset."""

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.columns = columns  # Those that an INSERT with no column list fills.
        self.inserts: list[Callable[[], list[Row]]] = []
        self.updated_columns: set[str] = set()
        self._rows: list[Row] = []
        self._evaluated_count = 0

    def get_rows(self) -> list[Row]:
        while self._evaluated_count < len(self.inserts):
            self._evaluated_count += 1  # First, since an insert may select from this table.
            self._rows = self._rows + self.inserts[self._evaluated_count - 1]()
        if not self.updated_columns:
            return self._rows
        return [{name: row[name] for name in row.keys() - self.updated_columns} for row in self._rows]


def parse_column_names(group: Token) -> list[str]:
    """Return the names in a list of columns or of column definitions, without identity columns and constraints."""
    return [
        entry[0].name[-1]
        for entry in split_tokens(group.children, (",",))
        if entry
        and entry[0].name
        and entry[0].word not in _CONSTRAINT_KEYWORDS
        and all(token.word != "IDENTITY" for token in entry)
    ]
