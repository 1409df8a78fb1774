"""The seed data of one database. A query causes only the scripts that fill its tables to be applied."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from flowx_rules.languages.sql.blocks import list_statements, parse_blocks
from flowx_rules.languages.sql.catalog import SqlCatalog
from flowx_rules.languages.sql.definitions import ROUTINE_KINDS, Definition, ObjectKind
from flowx_rules.languages.sql.effects import SqlSyntaxError
from flowx_rules.languages.sql.names import Name, split_name
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.languages.sql.tokens import Token
from flowx_rules.loaders.seeds.logic import Cell
from flowx_rules.loaders.seeds.results import (
    PLACEHOLDER_COLUMN,
    UNKNOWN_RESULT,
    QueryResult,
    SeedBudget,
    SeedLimitError,
    SeedRows,
    UnsupportedSqlError,
)
from flowx_rules.loaders.seeds.schema import iter_tokens
from flowx_rules.loaders.seeds.scripts import SeedScript, Targets, find_targets, list_seed_scripts
from flowx_rules.symbolic.slots import is_slot
lazy from flowx_rules.loaders.seeds.executor import SeedExecutor
lazy from flowx_rules.loaders.seeds.session import SeedFrame
lazy from flowx_rules.loaders.seeds.syntax import StatementParser

_QUOTES = frozendict(tsql=("[", "]"), mysql=("`", "`"), databricks=("`", "`"), bigquery=("`", "`"))
_ROW_LIST_KEYWORDS = ("UNION", "VALUES", "OPENJSON", "STRING_SPLIT")
_MAX_NARROW_DEPLOYMENTS = 2
_INDIRECT_KINDS = ROUTINE_KINDS | {ObjectKind.VIEW, ObjectKind.SYNONYM}


class _Reach(NamedTuple):
    """What a query can refer to, through views and routines."""

    names: set[str]  # The last name parts of the tables that it reads.
    has_literal_rows: bool  # It lists rows itself, and reads no stored table.


def query_statement_rows(
    statements: Sequence[tuple[str, str]], query: str, dialect: str = "databricks"
) -> SeedRows | None:
    """Return the result of `query` after `statements`, each a (file, SQL text) pair, or None if it is unknown."""
    with suppress(SeedLimitError):
        return _load_statements(tuple(statements), dialect).query_rows(query)
    return None


@lru_cache(maxsize=4)
def _load_statements(statements: tuple[tuple[str, str], ...], dialect: str) -> SeedDatabase:
    return SeedDatabase(None, [SqlScript(file, partial(str, text)) for file, text in statements], dialect)


class SeedDatabase:
    """Answers queries from the rows that `scripts` insert. A query raises SeedLimitError past a limit."""

    def __init__(self, catalog: SqlCatalog | None, scripts: Iterable[SqlScript], dialect: str) -> None:
        self._catalog = catalog or SqlCatalog(dialect, lambda *_: [], lambda *_: None)
        self._sql_scripts = scripts
        self._executors: dict[frozenset[str], SeedExecutor] = {}  # By the last name parts of their filled tables.
        self._limit_errors: dict[frozenset[str], SeedLimitError] = {}
        self._procedure_targets: dict[Definition, Targets] = {}
        self._budget = SeedBudget()

    def query_rows(self, text: str) -> SeedRows | None:
        """Return the result of the batch `text`, or None if the seed data does not determine it."""
        source = SourceText(text, self._catalog.dialect)
        try:
            block = parse_blocks(source)
        except SqlSyntaxError:
            return None
        reach = self._compute_reach([*statement.tokens for statement in list_statements(block)])
        return self._run_batch(reach, source, lambda executor, frame: executor.execute_block(block, frame))

    def read_table(self, name: Name) -> SeedRows | None:
        """Return the rows of the table or view with the folded `name`."""
        opening, closing = _QUOTES.get(self._catalog.dialect, ('"', '"'))
        parts = (opening + part.replace(closing, closing * 2) + closing for part in name if part)
        return self.query_rows(f"SELECT * FROM {'.'.join(parts)}")

    def call_procedure(self, name: str, arguments: Mapping[str, Cell]) -> SeedRows | None:
        """Return the result set of the procedure `name`. `arguments` are keyed by parameter name, without `@`."""
        definition = self._catalog.find_definition(split_name(name, self._catalog.dialect), {ObjectKind.PROCEDURE})
        if definition is None:
            return None
        values = {f"@{name.lstrip('@').upper()}": value for name, value in arguments.items()}
        reach = self._compute_reach(definition.tokens, definition.name)
        source = definition.statement.source
        return self._run_batch(reach, source, lambda executor, frame: executor.call_routine(definition, values, frame))

    @cached_property
    def _scripts(self) -> dict[SeedScript, Targets]:
        scripts = list_seed_scripts(self._sql_scripts, self._catalog.dialect)
        return {script: self._find_all_targets(script.top_level_text) for script in scripts}

    @cached_property
    def _seeded_names(self) -> set[str]:
        return {*targets.inserted for targets in self._scripts.values()}

    @cached_property
    def _parser(self) -> StatementParser:
        return StatementParser(self._catalog.dialect)

    def _find_all_targets(self, text: str, home_schema: str = "") -> Targets:
        """Return the tables that `text` can change, directly or through the procedures that it calls."""
        targets, procedures = find_targets(text, self._catalog.dialect)
        for name in procedures:
            if definition := self._catalog.find_definition(name, {ObjectKind.PROCEDURE}, home_schema):
                inserted, changed = self._get_procedure_targets(definition)
                targets = Targets(targets.inserted | inserted, targets.changed | changed)
        return targets

    def _get_procedure_targets(self, definition: Definition) -> Targets:
        if definition not in self._procedure_targets:
            self._procedure_targets[definition] = Targets()  # For a recursive call.
            home_schema = "".join(definition.name[-2:-1])
            self._procedure_targets[definition] = self._find_all_targets(definition.text, home_schema)
        return self._procedure_targets[definition]

    def _compute_reach(self, tokens: Sequence[Token], routine: Name = ()) -> _Reach:
        source_names: set[str] = set()
        cte_names: set[str] = set()
        has_row_list = False
        visited: set[Definition] = set()
        pending = [(tokens, routine)]
        while pending:
            tokens, routine = pending.pop()
            for previous, token, is_source in iter_tokens(tokens):
                if token.word in _ROW_LIST_KEYWORDS:
                    has_row_list = True
                elif previous.name and (token.word == "AS" or token.is_group):  # `name AS (...)` or `name (columns)`
                    cte_names.add(previous.name[-1].lower())
                elif token.name and not token.name[-1].startswith("#"):
                    definition = None
                    if is_source or len(token.name) > 1 or previous.word in ("EXEC", "EXECUTE", "CALL"):
                        definition = self._catalog.find_definition(
                            token.name[-2:], _INDIRECT_KINDS, "".join(routine[-2:-1])
                        )
                    if definition is None and is_source:
                        source_names.add(token.name[-1].lower())
                    elif definition and definition not in visited:
                        visited.add(definition)
                        pending.append((definition.tokens, definition.name))
        return _Reach(source_names, has_row_list and source_names <= cte_names)

    def _run_batch(
        self, reach: _Reach, source: SourceText, execute: Callable[[SeedExecutor, SeedFrame], object]
    ) -> SeedRows | None:
        names = frozenset(reach.names & self._seeded_names)
        if not names and not reach.has_literal_rows:
            return None
        if names in self._limit_errors:
            raise self._limit_errors[names]
        frame = SeedFrame(source)
        try:
            executor = self._get_executor(names)
            executor.session.begin_batch("", is_ordered=False)
            executor.session.read_tables.clear()
            execute(executor, frame)
            if executor.limit_error:
                raise executor.limit_error
        except UnsupportedSqlError:
            return None
        except (SeedLimitError, RecursionError) as error:
            is_limit = isinstance(error, SeedLimitError)
            self._limit_errors[names] = SeedLimitError(str(error) if is_limit else "the statements nest too deeply")
            raise self._limit_errors[names] from None
        tables = [table for table in executor.session.read_tables if not table.is_temporary]
        files = sorted({*table.files for table in tables})
        return _combine_results(frame.result_sets, files) if files or not tables else None

    def _get_executor(self, names: frozenset[str]) -> SeedExecutor:
        """Return an executor whose database has the rows of the tables `names`, and of those that they depend on."""
        for deployed_names, executor in self._executors.items():
            if names <= deployed_names:
                return executor
        if len(self._executors) >= _MAX_NARROW_DEPLOYMENTS:
            # Many queries read the tables of the same scripts, so one database for all of those tables is cheaper.
            names |= {*targets.inserted for targets in self._scripts.values() if not targets.inserted.isdisjoint(names)}
        while True:
            executor = self._deploy_tables(names)
            read_names = {table.label.rpartition(".")[2] for table in executor.session.read_tables} & self._seeded_names
            if read_names <= names:
                self._executors[names] = executor
                return executor
            names |= read_names

    def _deploy_tables(self, names: frozenset[str]) -> SeedExecutor:
        """Apply to a new database the statements that change the tables `names`."""

        def is_relevant(procedure: Definition) -> bool:
            return not self._get_procedure_targets(procedure).changed.isdisjoint(names)

        executor = SeedExecutor(self._catalog, self._parser, self._seeded_names, names, is_relevant, self._budget)
        for script, targets in self._scripts.items():
            if not targets.changed.isdisjoint(names):
                _apply_script(script, targets, executor)
        executor.session.is_deploying = False
        return executor


def _apply_script(script: SeedScript, targets: Targets, executor: SeedExecutor) -> None:
    executor.session.begin_batch(script.path, is_ordered=script.is_ordered)
    frame = SeedFrame(script.source)
    if script.block is None:
        executor.session.unreadable_names |= targets.inserted
    for node in script.block or ():  # RETURN ends only its own batch, so it does not end the script.
        try:
            executor.execute_block((node,), frame)
        except UnsupportedSqlError:
            executor.session.unreadable_names |= targets.inserted


def _combine_results(result_sets: list[QueryResult], files: list[str]) -> SeedRows | None:
    """Return the rows of the last result set, and of the others with its columns, which other branches return."""
    if not result_sets or UNKNOWN_RESULT in result_sets:
        return None
    columns = result_sets[-1].columns
    alternatives = [result for result in result_sets if result.columns == columns]
    indexes = [index for index, name in enumerate(columns) if name != PLACEHOLDER_COLUMN]
    rows = list(dict.fromkeys(tuple(row[index] for index in indexes) for result in alternatives for row in result.rows))
    # An empty result suggests that the real rows are not in the repository.
    if all(is_slot(cell) for row in rows for cell in row):
        return None
    is_superset = len(alternatives) > 1 or any(result.is_superset for result in alternatives)
    return SeedRows(tuple(columns[index] for index in indexes), rows, tuple(files), is_superset)
