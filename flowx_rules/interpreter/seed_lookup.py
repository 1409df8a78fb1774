"""Answers Lookups and other queries from the control rows that the repository contains."""

import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from flowx_rules.common.formatting import truncate_list
from flowx_rules.common.json_access import Json, get_object
from flowx_rules.errors import FlowxError
from flowx_rules.interpreter.activities.external_code import CODE_ACTIVITY_TYPES, get_code_name
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.interpreter.linked_services import resolve_store
from flowx_rules.interpreter.sql_catalogs import get_catalog, get_store_scripts
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.languages.pipeline_expressions.values import CsvCell, Value, convert_to_text
from flowx_rules.loaders.external_inputs import find_referenced_columns, mark_csv_cells
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.seeds.setup_notebooks import (
    list_setup_scripts,
    list_spark_seed_scripts,
    search_inserting_notebooks,
)
from flowx_rules.locations import Location, Store
from flowx_rules.locations.kinds import DATABRICKS, LINKED_SERVICE_KINDS
from flowx_rules.locations.tables import NON_SQL_LANGUAGES
from flowx_rules.model import Dataset, Reference
from flowx_rules.symbolic.slots import has_slot
lazy from flowx_rules.languages.python.source import Notebook
lazy from flowx_rules.languages.sql.sqlcmd import SqlScript
lazy from flowx_rules.loaders.notebooks import NotebookIndex
lazy from flowx_rules.loaders.seeds.data_files import read_csv_rows, read_headerless_rows, read_json_rows
lazy from flowx_rules.loaders.seeds.database import SeedDatabase
lazy from flowx_rules.loaders.seeds.logic import Cell
lazy from flowx_rules.loaders.seeds.procedures import list_procedure_scripts
lazy from flowx_rules.loaders.seeds.results import SeedLimitError, SeedRows

_QUERY_KEYS = ("sqlReaderQuery", "query", "oracleReaderQuery")
_ROW_LIST = re.compile(r"\b(?:UNION|VALUES|OPENJSON|STRING_SPLIT)\b", re.IGNORECASE)
_AGGREGATE_QUERY = re.compile(r"\s*+SELECT\s++(?:\w*+\s*+\(\s*+)*?(?:MAX|MIN|SUM|COUNT(?:_BIG)?)\s*+\(", re.IGNORECASE)
_PATH_DELIMITER = re.compile("['@]")
_FILE_FORMATS = ("json", "delimitedtext")
_LISTED_FILE_COUNT = 3


class _LookupRows(Struct, frozen=True):
    rows: list[Value]
    files: Sequence[str] = ()
    error: str = ""  # Why rows that the repository contains cannot be used.


_NO_ROWS = _LookupRows([])


def get_seed_rows(context: ActivityContext, endpoint: Endpoint | None) -> list[Value] | None:
    """Return the rows of the Lookup in `context`, whose source is already recorded, and record the assumption."""
    is_store_assumed = endpoint is None
    endpoint = endpoint or _find_only_database(context)
    if endpoint is None:
        return None
    location = next((access.location for access in context.accesses if access.access == "read"), None)
    if endpoint.format in _FILE_FORMATS:
        result = _find_file_rows(context, endpoint, location)
    else:
        result = _find_database_rows(context, endpoint)
    if result.error:
        context.record_unresolved("unreadable_seed", result.error)
    if result.rows:
        _record_assumption(context, result.files)
        if is_store_assumed:
            context.record_assumption("connection", f"the query runs on {endpoint.store.service}, the only database")
    return result.rows or None


def query_seed_rows(factory_context: FactoryContext, store: Store, text: str) -> SeedRows | None:
    """Return the result of the SQL `text` over the seed data of `store`, or None if that does not determine it."""
    database = _get_database(factory_context, store, text)
    if database is None:
        return None
    key = (query_seed_rows, database, text)
    if key not in factory_context.cache:
        factory_context.cache[key] = None  # The catalog may ask for the same rows while they are computed.
        with suppress(SeedLimitError):
            factory_context.cache[key] = database.query_rows(text)
    seed_rows: SeedRows | None = factory_context.cache[key]
    return seed_rows


def _record_assumption(context: ActivityContext, files: Sequence[str]) -> None:
    origin = ", ".join(truncate_list(files, _LISTED_FILE_COUNT)) or "its own query"
    context.record_assumption("seed_rows", f"rows taken from {origin}")


def _find_only_database(context: ActivityContext) -> Endpoint | None:
    """Return the endpoint of the factory's SQL linked service, if it has exactly one, for a dataset that is missing."""
    databases = [
        (service, kind)
        for service in context.factory_context.factory.linked_services.values()
        if (kind := LINKED_SERVICE_KINDS.get(service.type.lower())) and kind.language == "tsql"
    ]
    if len(databases) != 1:
        return None
    service, kind = databases[0]
    return Endpoint(resolve_store(context.factory_context, Reference(service.name), kind, context.scope), {})


def _get_database(factory_context: FactoryContext, store: Store, query: str) -> SeedDatabase | None:
    """Return None, without importing the SQL engine, if neither the repository nor `query` can contain rows."""
    dialect = store.kind.language
    if dialect is None or dialect in NON_SQL_LANGUAGES:
        return None
    catalog = get_catalog(factory_context, store)
    repository = factory_context.external_inputs.repository
    setup_scripts = factory_context.get_cached("setup scripts", lambda: list_setup_scripts(repository))
    if dialect == DATABRICKS.language:
        list_scripts = partial(_list_spark_scripts, factory_context, setup_scripts)
        setup_scripts = [*setup_scripts, *factory_context.get_cached(_list_spark_scripts, list_scripts)]
    if catalog is None and not setup_scripts and not _ROW_LIST.search(query):
        return None

    def build_database() -> SeedDatabase:
        scripts = [*get_store_scripts(factory_context, store), *setup_scripts]
        if catalog is not None:
            calls = factory_context.get_cached(_list_procedure_calls, partial(_list_procedure_calls, factory_context))
            scripts += list_procedure_scripts(catalog, calls.get(store.service, ()))
        return SeedDatabase(catalog, scripts, dialect)

    return factory_context.get_cached((_get_database, catalog or dialect), build_database)


def _list_procedure_calls(factory_context: FactoryContext) -> dict[str, list[str]]:
    """Return the literal names of the procedures that active Stored Procedure activities run, by linked service."""
    calls: dict[str, list[str]] = {}
    for activity in (*pipeline.iter_activities() for pipeline in factory_context.factory.pipelines.values()):
        name = activity.type_properties.get("storedProcedureName")
        if activity.active and activity.linked_service and isinstance(name, str) and "@" not in name:
            calls.setdefault(activity.linked_service.name, []).append(name)
    return calls


def _list_spark_scripts(factory_context: FactoryContext, setup_scripts: list[SqlScript]) -> list[SqlScript]:
    """Return the scripts of the notebooks that seed Spark tables and are not among `setup_scripts`."""
    notebooks = search_inserting_notebooks(NotebookIndex(factory_context.external_inputs.repository))
    scripts = list_spark_seed_scripts(notebooks, partial(_is_run, _list_code_paths(factory_context)))
    setup_files = {script.path for script in setup_scripts}
    return [script for script in scripts if script.path not in setup_files]


def _list_code_paths(factory_context: FactoryContext) -> set[str]:
    """Return the lower-case paths of the code that activities run. An expression gives its string literals."""
    paths: set[str] = set()
    for factory in factory_context.export.factories:
        for activity in (*pipeline.iter_activities() for pipeline in factory.pipelines.values()):
            if activity.type in CODE_ACTIVITY_TYPES:
                name = get_code_name(activity)
                paths.update(_PATH_DELIMITER.split(str(get_object(name).get("value", name)).lower()))
    return paths


def _is_run(code_paths: set[str], notebook: Notebook) -> bool:
    """Return whether one of `code_paths` ends with the name of `notebook`, or with its directory and a slash."""
    *directories, file_name = notebook.file.lower().split("/")
    suffixes = (f"/{notebook.name.lower()}", f"/{file_name}", *(f"/{name}/" for name in directories[-1:]))
    return any(f"/{path}".endswith(suffixes) for path in code_paths)


def _get_cached_rows(context: ActivityContext, key: Hashable, load_rows: Callable[[], _LookupRows]) -> _LookupRows:
    return context.factory_context.get_cached((_get_cached_rows, key), load_rows)


def _find_database_rows(context: ActivityContext, endpoint: Endpoint) -> _LookupRows:
    source = get_object(context.activity.type_properties, "source")
    query = next(filter(None, (context.evaluate_text(source.get(key)) for key in _QUERY_KEYS)), "")
    # A maximum or a count is a watermark, which the rows in the repository do not predict.
    is_aggregate = _AGGREGATE_QUERY.match(query) and "group by" not in " ".join(query.lower().split())
    database = None if is_aggregate else _get_database(context.factory_context, endpoint.store, query)
    if database is None:
        return _NO_ROWS
    procedure = context.evaluate_text(source.get("sqlReaderStoredProcedureName"))
    parameters = get_object(source, "storedProcedureParameters") if procedure else {}
    arguments = {name: _evaluate_argument(context, parameter) for name, parameter in parameters.items()}
    table = None if procedure or query else endpoint.get_object_location()

    def load_rows() -> _LookupRows:
        try:
            if procedure:
                seed_rows = database.call_procedure(procedure, arguments)
            else:
                seed_rows = database.read_table(table.segments) if table else database.query_rows(query)
        except SeedLimitError as error:
            return _LookupRows([], error=str(error))
        if seed_rows is None:
            return _NO_ROWS
        records = [{name: _convert_cell(cell) for name, cell in record.items()} for record in seed_rows.build_records()]
        return _LookupRows(list(records), seed_rows.files)

    return _get_cached_rows(context, (database, procedure, *arguments.items(), query, table), load_rows)


def _evaluate_argument(context: ActivityContext, parameter: Json) -> Cell:
    value = evaluate_json(get_object(parameter).get("value"), context.scope)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else str(value)
    return None if value is None else convert_to_text(value)


def _convert_cell(cell: Cell) -> Value:
    """A Lookup returns a `bit` as a boolean, and SQLite does not tell it from a number. A CsvCell equals both."""
    return CsvCell(cell) if type(cell) is int and cell in (0, 1) else cell


def _find_file_rows(context: ActivityContext, endpoint: Endpoint, location: Location | None) -> _LookupRows:
    dataset = endpoint.definition
    if dataset is None or location is None or not location.segments or has_slot(location.segments[-1]):
        return _NO_ROWS
    path = "/".join(location.segments)
    return _get_cached_rows(context, (dataset, path), lambda: _load_file_rows(context.factory_context, dataset, path))


def _load_file_rows(factory_context: FactoryContext, dataset: Dataset, path: str) -> _LookupRows:
    files = factory_context.external_inputs.repository.find_by_path_suffix(path).files
    definition_files = _list_definition_files(factory_context) if files else set()
    files = [file for file in files if file.path not in definition_files]
    try:
        candidates = [_read_file_rows(factory_context, dataset, file) for file in files]
    except FlowxError as error:
        return _LookupRows([], error=str(error))
    paths = [file.path for file in files]
    if any(rows != candidates[0] for rows in candidates):
        listing = ", ".join(truncate_list(paths, _LISTED_FILE_COUNT))
        return _LookupRows([], error=f"these files have different rows: {listing}; choose one with --rows")
    return _LookupRows(candidates[0], paths[:1]) if candidates else _NO_ROWS


def _list_definition_files(factory_context: FactoryContext) -> set[str]:
    """Return the files that define the factories. A dataset is often named after the file that it reads."""
    return {
        definition.file
        for factory in factory_context.export.factories
        for definitions in (factory.datasets, factory.pipelines, factory.linked_services, factory.triggers)
        for definition in definitions.values()
    }


def _read_file_rows(factory_context: FactoryContext, dataset: Dataset, file: SourceFile) -> list[Value]:
    if dataset.type.lower() == "json":
        return read_json_rows(file)
    if dataset.type_properties.get("firstRowAsHeader", False) is not False:
        return mark_csv_cells(read_csv_rows(file, find_referenced_columns(factory_context.factory)))
    delimiter = dataset.type_properties.get("columnDelimiter")
    return mark_csv_cells(read_headerless_rows(file, delimiter if isinstance(delimiter, str) and delimiter else ","))
