"""The tables of a seed database: their columns, their rows and what is known about their completeness."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from flowx_rules.languages.sql.tokens import Token
from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.functions import convert_cell
from flowx_rules.loaders.seeds.logic import Cell, is_unknown
from flowx_rules.loaders.seeds.results import PLACEHOLDER_COLUMN, SeedBudget, SeedLimitError, UnsupportedSqlError
from flowx_rules.loaders.seeds.sandbox import Sandbox, quote_name
from flowx_rules.loaders.seeds.schema import ColumnDefinition
from flowx_rules.symbolic.secrets import protect_members
from flowx_rules.symbolic.slots import make_slot

# Below this many rows, every comparison runs in Python, which also converts types.
_NATIVE_JOIN_ROW_COUNT = 200
_INDEXED_COLUMN_COUNT = 6  # Keys come first in a table.


class SeedTable:
    def __init__(self, label: str, sql_name: str, *, is_temporary: bool) -> None:
        self.label = label
        self.sql_name = sql_name
        self.is_temporary = is_temporary
        self.columns: dict[str, ColumnDefinition] = {}
        self.is_incomplete = False  # It has one row of slots, which stands for the rows that are not known.
        self.row_count = 0
        self.last_identity: int | None = None
        self.files: set[str] = set()  # The scripts that inserted rows.

    def make_unknown_cell(self, column: str) -> str:
        return make_slot(f"{self.label}.{column}")


class TableStore:
    """Changes the tables in `sandbox`. `evaluate_default` returns the value of a column's DEFAULT expression."""

    def __init__(
        self, sandbox: Sandbox, evaluate_default: Callable[[Sequence[Token]], Cell], budget: SeedBudget
    ) -> None:
        self._budget = budget
        self.tables: dict[str, SeedTable] = {}
        self.schema_version = 0  # Changes whenever a query may need another translation.
        self._sandbox = sandbox
        self._evaluate_default = evaluate_default
        self._has_slots: dict[str, bool] = {}  # By column name, over all tables.
        self._is_large = False

    def is_concrete_column(self, name: str) -> bool:
        return self._is_large and self._has_slots.get(name) is False

    def create_table(self, label: str, *, is_temporary: bool) -> SeedTable:
        table = self.tables[label] = SeedTable(label, f"table{len(self.tables)}", is_temporary=is_temporary)
        self._sandbox.run_write(f"CREATE TABLE {table.sql_name} ({quote_name(PLACEHOLDER_COLUMN)})")
        return table

    def define_table(self, table: SeedTable, columns: Iterable[ColumnDefinition]) -> None:
        """Remove the rows of `table`, and replace its columns."""
        definitions = {column.name: column for column in columns}
        self.clear_table(table)
        if list(definitions) != list(table.columns):
            self._recreate_table(table, list(definitions))
        table.columns = definitions

    def add_columns(self, table: SeedTable, columns: Iterable[ColumnDefinition]) -> None:
        for column in columns:
            if column.name in table.columns:
                continue
            if table.columns:
                self._sandbox.run_write(f"ALTER TABLE {table.sql_name} ADD {quote_name(column.name)} COLLATE NOCASE")
                self.schema_version += 1
            else:
                self._recreate_table(table, [column.name])
            table.columns[column.name] = column
            if table.row_count:
                default = self._get_default(table, column)
                cell = table.make_unknown_cell(column.name) if table.is_incomplete else default
                self._record_cells({column.name: cell})
                self._sandbox.run_write(f"UPDATE {table.sql_name} SET {quote_name(column.name)} = ?", [[cell]])

    def insert_rows(self, table: SeedTable, rows: Sequence[Mapping[str, Cell]]) -> None:
        """Insert `rows`, which are keyed by lower-case column name. An omitted column gets its default."""
        names = dict.fromkeys(name for row in rows for name in row)
        self.add_columns(table, (ColumnDefinition(name, is_nullable=False) for name in names))
        if table.row_count + len(rows) > limits.SEED_ROWS:
            raise SeedLimitError(f"{table.label} has more than the limit of {limits.SEED_ROWS:,} rows")
        self._budget.row_count += len(rows)
        if self._budget.row_count > limits.SEED_INSERTED_ROWS:
            raise SeedLimitError(f"the scripts insert more than the limit of {limits.SEED_INSERTED_ROWS:,} rows")
        if not table.columns:
            raise UnsupportedSqlError("the columns are unknown")
        self._write_rows(table, [self._complete_row(table, row) for row in rows])

    def mark_incomplete(self, table: SeedTable) -> None:
        """Record that `table` may have rows that are not known."""
        if not table.is_incomplete:
            names = table.columns or [PLACEHOLDER_COLUMN]
            self._write_rows(table, [{name: table.make_unknown_cell(name) for name in names}])
            table.is_incomplete = True

    def update_row(self, table: SeedTable, row_id: int, cells: Mapping[str, Cell]) -> None:
        cells = protect_members({name: self._convert_cell(table, name, cell) for name, cell in cells.items()})
        self._record_cells(cells)
        assignments = ", ".join(f"{quote_name(name)} = ?" for name in cells)
        self._sandbox.run_write(
            f"UPDATE {table.sql_name} SET {assignments} WHERE _rowid_ = ?", [[*cells.values(), row_id]]
        )

    def delete_rows(self, table: SeedTable, row_ids: set[int]) -> None:
        self._sandbox.run_write(f"DELETE FROM {table.sql_name} WHERE _rowid_ = ?", [[row_id] for row_id in row_ids])
        table.row_count -= len(row_ids)
        table.is_incomplete = table.is_incomplete and table.row_count > 0

    def clear_table(self, table: SeedTable) -> None:
        self._sandbox.run_write(f"DELETE FROM {table.sql_name}")
        table.row_count, table.is_incomplete, table.last_identity = 0, False, None

    def _create_indexes(self, table: SeedTable) -> None:
        """Index a large table, which a script or a pipeline may query once for each of its rows."""
        for index, name in enumerate(list(table.columns)[:_INDEXED_COLUMN_COUNT]):
            index_name = f"{table.sql_name}_{index}"
            self._sandbox.run_write(f"CREATE INDEX IF NOT EXISTS {index_name} ON {table.sql_name} ({quote_name(name)})")

    def _recreate_table(self, table: SeedTable, names: list[str]) -> None:
        columns = ", ".join(f"{quote_name(name)} COLLATE NOCASE" for name in names or [PLACEHOLDER_COLUMN])
        self._sandbox.run_write(f"DROP TABLE {table.sql_name}")
        self._sandbox.run_write(f"CREATE TABLE {table.sql_name} ({columns})")
        if table.is_incomplete:
            self._sandbox.run_write(f"INSERT INTO {table.sql_name} DEFAULT VALUES")
        self.schema_version += 1

    def _complete_row(self, table: SeedTable, row: Mapping[str, Cell]) -> dict[str, Cell]:
        cells = {}
        for name, column in table.columns.items():
            cell = row[name] if name in row else self._get_default(table, column)
            cells[name] = cell = convert_cell(column.type_name, cell)
            if column.identity and isinstance(cell, int):
                table.last_identity = max(cell, table.last_identity or cell) if name in row else cell
        return protect_members(cells)  # Before a query can give the column another name.

    def _convert_cell(self, table: SeedTable, name: str, cell: Cell) -> Cell:
        return convert_cell(table.columns[name].type_name, cell) if name in table.columns else cell

    def _get_default(self, table: SeedTable, column: ColumnDefinition) -> Cell:
        if column.identity:
            first_value, increment = column.identity
            return first_value if table.last_identity is None else table.last_identity + increment
        if column.default:
            return self._evaluate_default(column.default)
        if column.is_nullable and not column.is_computed:
            return None
        return table.make_unknown_cell(column.name)  # The server has a default that the scripts do not show.

    def _write_rows(self, table: SeedTable, rows: list[dict[str, Cell]]) -> None:
        for row in rows:
            self._record_cells(row)
        placeholders = ", ".join("?" * max(len(table.columns), 1))
        self._sandbox.run_write(
            f"INSERT INTO {table.sql_name} VALUES ({placeholders})", [[*row.values()] for row in rows]
        )
        if table.row_count <= _NATIVE_JOIN_ROW_COUNT < table.row_count + len(rows):
            self._create_indexes(table)
        table.row_count += len(rows)
        if table.row_count > _NATIVE_JOIN_ROW_COUNT and not self._is_large:
            self._is_large = True
            self.schema_version += 1

    def _record_cells(self, cells: Mapping[str, Cell]) -> None:
        for name, cell in cells.items():
            if not self._has_slots.setdefault(name, False) and is_unknown(cell):
                self._has_slots[name] = True
                self.schema_version += 1
