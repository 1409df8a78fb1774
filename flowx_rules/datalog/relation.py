"""A set of rows, with hash indexes that are built on first use."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from operator import itemgetter
from typing import Any

from flowx_rules.datalog.values import Row

type Columns = tuple[int, ...]


def build_key_getter(positions: Columns) -> Callable[[Any], Any]:
    """Return a function that extracts an index key: the bare value for one position, and otherwise a tuple."""
    return itemgetter(*positions) if positions else lambda _: ()


class DistinctRows(dict[Any, dict[Any, Row]]):
    """For each key of `index`, one of its rows for each distinct value of `columns`. A key is filled on first use."""

    def __init__(self, index: Mapping[Any, Collection[Row]], columns: Columns) -> None:
        self._index = index
        self._get_values = build_key_getter(columns)

    def __missing__(self, key: Any) -> dict[Any, Row]:
        rows = self._index[key]
        distinct_rows = self[key] = dict(zip(map(self._get_values, rows), rows, strict=True))
        return distinct_rows

    def add_row(self, key: Any, row: Row) -> None:
        if key in self:
            self[key].setdefault(self._get_values(row), row)


class Relation:
    """Indexes are updated in place, so a reference to one also sees the rows that are added later."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = set(rows)
        # What each round of a recursion added. A proof rests only on rows of earlier rounds.
        self.rounds: list[tuple[int, list[Row]]] = []
        self._round_of: dict[Row, int] | None = None
        self._indexes: dict[Columns, defaultdict[Any, list[Row]]] = {}
        self._keys: dict[Columns, set[Any]] = {}
        self._distinct_rows: dict[tuple[Columns, Columns], DistinctRows] = {}

    def get_index(self, columns: Columns) -> Mapping[Any, Collection[Row]]:
        """Return the rows by their key in these columns. Read it with `get`."""
        if not columns:
            return {(): self.rows}
        if columns not in self._indexes:
            self._indexes[columns] = _fill_index(defaultdict(list), columns, self.rows)
        return self._indexes[columns]

    def get_distinct_rows(self, key_columns: Columns, value_columns: Columns) -> DistinctRows:
        """Return the index on `key_columns`, without the rows that repeat another's `value_columns`."""
        if (key_columns, value_columns) not in self._distinct_rows:
            self._distinct_rows[key_columns, value_columns] = DistinctRows(self.get_index(key_columns), value_columns)
        return self._distinct_rows[key_columns, value_columns]

    def get_keys(self, columns: Columns) -> Collection[Any]:
        """Return the keys that occur in these columns, which is much cheaper than an index."""
        if columns in self._indexes:
            return self._indexes[columns]
        if len(columns) > 1 and len(columns) == len(next(iter(self.rows), ())):
            return self.rows
        if columns not in self._keys:
            self._keys[columns] = set(map(build_key_getter(columns), self.rows))
        return self._keys[columns]

    def add_rows(self, rows: set[Row]) -> None:
        """Add rows that are not yet present."""
        self.rows |= rows
        for columns, index in self._indexes.items():
            _fill_index(index, columns, rows)
        for columns, keys in self._keys.items():
            keys.update(map(build_key_getter(columns), rows))
        for (columns, _), distinct_rows in self._distinct_rows.items():
            for key, row in zip(map(build_key_getter(columns), rows), rows, strict=True):
                distinct_rows.add_row(key, row)

    def get_round(self, row: Row) -> int:
        """Return the round that first derived a row; 0 for one that was given."""
        if self._round_of is None:
            self._round_of = {added: number for number, rows in self.rounds for added in rows}
        return self._round_of.get(row, 0)


def _fill_index(index: defaultdict[Any, list[Row]], columns: Columns, rows: set[Row]) -> defaultdict[Any, list[Row]]:
    for key, row in zip(map(build_key_getter(columns), rows), rows, strict=True):
        index[key].append(row)
    return index
