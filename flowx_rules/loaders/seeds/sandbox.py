"""An in-memory SQLite database in which translated queries can only read, and only within limits."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds import logic
from flowx_rules.loaders.seeds.functions import call_function
from flowx_rules.loaders.seeds.json_functions import list_json_rows, list_split_rows
from flowx_rules.loaders.seeds.logic import UNDECIDED, Cell, Truth
from flowx_rules.loaders.seeds.results import QueryResult, Row, SeedBudget, SeedLimitError, UnsupportedSqlError
from flowx_rules.symbolic.slots import SlotKind, make_derived_slot, make_slot

# Such a parameter is only the argument of OPENJSON, so it is never a cell, however long it is.
DOCUMENT_PARAMETER_PREFIX = "document_"

_STRING_LITERAL = re.compile(r"'(?:[^']++|'')*+'")
_MAX_UNDECIDED_RECURSIONS = 5_000
_STEPS_PER_CHECK = 200
_MAX_TEXT_BYTES = 4 * 2**20
_READ_ACTIONS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_BUILT_IN_FUNCTIONS = {
    *("avg", "count", "group_concat", "json_group_array", "json_object", "max", "min", "sum"),
    *("dense_rank", "first_value", "lag", "last_value", "lead", "ntile", "rank", "row_number"),
}


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Sandbox:
    """`call_routine` evaluates a user-defined function, given its dotted name and its arguments."""

    def __init__(self, call_routine: Callable[..., Cell], budget: SeedBudget) -> None:
        self._connection = sqlite3.connect(":memory:", autocommit=True, check_same_thread=False)
        self._connection.execute(f"PRAGMA max_page_count = {limits.SEED_DATABASE_BYTES // 4096}")
        self._connection.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_TEXT_BYTES)
        self._connection.execute("SELECT * FROM json_each('[]')")  # Its first use registers it, which is a write.
        self._connection.set_authorizer(self._authorize_action)
        self._connection.set_progress_handler(self._count_steps, _STEPS_PER_CHECK)
        self._can_write = False
        self._budget = budget
        self._query_start_step = 0
        self._longest_cell = 1
        self._unique_ids = count(1)
        self._met_undecided = False
        self._is_superset = False
        self._undecided_recursion_count = 0
        self._register_functions(call_routine)

    def __del__(self) -> None:
        self._connection.close()

    def run_query(self, sql: str, parameters: Mapping[str, Cell], *, is_superset: bool = False) -> QueryResult:
        """Run the untrusted SELECT `sql`. Raise UnsupportedSqlError or SeedLimitError if it fails.

        If a filter is undecided, the query runs again in superset mode. There a row limit is ignored, an aggregate is
        unknown, and a successful EXISTS or IN is undecided, because each may depend on rows that do not really pass.
        """
        # A user-defined function runs queries while its caller's query is active.
        outer_state = self._met_undecided, self._is_superset, self._query_start_step
        self._met_undecided, self._is_superset, self._query_start_step = False, is_superset, self._budget.step_count
        try:
            result = self._fetch_result(sql, parameters)
            if self._met_undecided and not is_superset:
                self._is_superset = True
                result = self._fetch_result(sql, parameters)
            return result
        finally:
            self._met_undecided, self._is_superset, self._query_start_step = outer_state

    def run_write(self, sql: str, rows: Iterable[Sequence[Cell]] | None = None) -> None:
        """Run the generated statement `sql`, once for each of `rows`. Users' values must be in `rows`."""
        self._can_write = True
        try:
            for row in [()] if rows is None else rows:
                self._query_start_step = self._budget.step_count
                self._connection.execute(sql, [self._measure_cell(cell) for cell in row])
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise self._convert_error(error) from None
        finally:
            self._can_write = False

    def create_unique_id(self) -> str:
        return make_slot(f"newid()#{next(self._unique_ids)}", SlotKind.UNIQUE)

    def _fetch_result(self, sql: str, parameters: Mapping[str, Cell]) -> QueryResult:
        for name, cell in parameters.items():
            if not name.startswith(DOCUMENT_PARAMETER_PREFIX):
                self._measure_cell(cell)
        if len(sql) > self._longest_cell:
            self._measure_cell(max(_STRING_LITERAL.findall(sql), key=len, default=""))
        self._undecided_recursion_count = 0
        rows: list[Row] = []
        text_length = 0
        try:
            cursor = self._connection.execute(sql, parameters)
            for row in cursor:
                rows.append(row)
                text_length += sum(len(cell) for cell in row if isinstance(cell, str))
                if len(rows) > limits.SEED_ROWS or text_length > limits.SEED_DATABASE_BYTES // 4:
                    cursor.close()
                    raise SeedLimitError(f"a result exceeds the limit of {limits.SEED_ROWS:,} rows or of its size")
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise self._convert_error(error) from None
        return QueryResult(tuple(column[0] for column in cursor.description), rows, self._is_superset)

    def _convert_error(self, error: Exception) -> Exception:
        error_code = getattr(error, "sqlite_errorcode", None)
        if error_code == sqlite3.SQLITE_FULL:
            return SeedLimitError(f"the tables exceed the limit of {limits.SEED_DATABASE_BYTES >> 20} MiB")
        if error_code == sqlite3.SQLITE_INTERRUPT or self._budget.step_count > limits.SEED_STEPS:
            return SeedLimitError(f"the queries exceed the limit of {limits.SEED_STEPS:,} steps, or sort too much text")
        return UnsupportedSqlError(str(error))

    def _authorize_action(self, action: int, _object: str | None, name: str | None, *_context: str | None) -> int:
        is_allowed_function = name is not None and (name.startswith("seed_") or name.lower() in _BUILT_IN_FUNCTIONS)
        is_allowed = action in _READ_ACTIONS or (action == sqlite3.SQLITE_FUNCTION and is_allowed_function)
        return sqlite3.SQLITE_OK if is_allowed or self._can_write else sqlite3.SQLITE_DENY

    def _count_steps(self) -> bool:
        """Return whether to interrupt the active statement."""
        self._budget.step_count += _STEPS_PER_CHECK
        statement_bytes = (self._budget.step_count - self._query_start_step) * self._longest_cell
        return self._budget.step_count > limits.SEED_STEPS or statement_bytes > limits.SEED_STATEMENT_BYTES

    def _measure_cell(self, cell: Cell) -> Cell:
        if isinstance(cell, str) and len(cell) > self._longest_cell:
            self._longest_cell = len(cell)
        return cell

    def _register_functions(self, call_routine: Callable[..., Cell]) -> None:
        functions: dict[str, Callable[..., Cell]] = {
            "and": logic.evaluate_and,
            "or": logic.evaluate_or,
            "not": logic.negate_truth,
            "compare": logic.compare_cells,
            "coerce": logic.coerce_cell,
            "json_rows": self._list_json_rows,
            "split_rows": list_split_rows,
            "in": logic.evaluate_in,
            "is_null": logic.evaluate_is_null,
            "like": logic.evaluate_like,
            "case": logic.evaluate_case,
            "call": self._call_function,
            "routine": call_routine,
            "newid": self.create_unique_id,
            "filter": self._evaluate_filter,
            "recurse": self._count_recursion,
            "exists": self._weaken_truth,
            "in_query": self._evaluate_in_query,
            "scalar": self._evaluate_scalar_query,
            "aggregate": self._weaken_aggregate,
            "limit": self._weaken_limit,
        }
        for name, function in functions.items():
            self._connection.create_function(f"seed_{name}", -1, function)

    def _call_function(self, name: str, *arguments: Cell) -> Cell:
        result = self._measure_cell(call_function(name, *arguments))
        self._charge_text(result, *arguments)
        return result

    def _list_json_rows(self, text: Cell, path: Cell, has_schema: int) -> str:
        self._charge_text(text)
        return list_json_rows(text, path, has_schema)

    def _charge_text(self, *cells: Cell) -> None:
        """Count the work on long `cells` as steps, because SQLite counts a function call as one."""
        self._budget.step_count += sum(len(cell) for cell in cells if isinstance(cell, str)) // 64

    def _evaluate_filter(self, condition: Cell) -> Truth:
        truth = logic.convert_to_truth(condition)
        self._met_undecided |= truth == UNDECIDED
        return truth

    def _count_recursion(self) -> int:
        """Fail the query if a recursive CTE keeps running after an undecided filter, which can never stop it."""
        if self._met_undecided:
            self._undecided_recursion_count += 1
        if self._undecided_recursion_count > _MAX_UNDECIDED_RECURSIONS:
            raise UnsupportedSqlError("the end of the recursion is unknown")
        return 1

    def _weaken_truth(self, truth: Truth) -> Truth:
        return UNDECIDED if truth and self._is_superset else truth

    def _evaluate_in_query(self, cell: Cell, candidates_json: str) -> Truth:
        candidates = json.loads(candidates_json)
        self._budget.step_count += len(candidates)
        return self._weaken_truth(logic.evaluate_in(cell, *candidates))

    def _evaluate_scalar_query(self, cells_json: str) -> Cell:
        self._charge_text(cells_json)
        return logic.merge_cells(json.loads(cells_json))

    def _weaken_aggregate(self, cell: Cell) -> Cell:
        return make_derived_slot("aggregate", cell) if self._is_superset and cell is not None else cell

    def _weaken_limit(self, limit: Cell) -> int:
        row_count = logic.parse_number(limit)
        return -1 if self._is_superset or row_count is None else int(row_count)
