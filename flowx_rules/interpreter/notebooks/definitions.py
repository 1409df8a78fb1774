"""Applies the table locations and views that any code in the repository defines, even code that no activity runs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.notebooks.locator import Locator
from flowx_rules.interpreter.records import CodeReference, DataAccess
from flowx_rules.languages.python.effects import Effects, PathReference, TableReference
from flowx_rules.languages.python.source import Notebook
from flowx_rules.locations import Location, LocationAlias
from flowx_rules.symbolic.rendering import get_literal_text

# Each pattern starts with a literal, which makes its search several times faster than that of an alternation.
_TABLE_LOCATIONS = (
    re.compile(r"""location(?:\s*['"]|(?<=\.location)\()"""),
    re.compile(r"""path(?<=["']path)["']\s*,"""),
    re.compile(r"create(?:external)?table\("),
)
_DATABASE_LOCATION = re.compile(r"create\s+(?:database|schema)\s[^;]{1,300}?\slocation\s")
_VIEW_NAME = re.compile(r"create\s+(?:or\s+replace\s+)?view\s+(?:if\s+not\s+exists\s+)?(?:\S*\.)?`?(\w+)")
_WORD = re.compile(r"\w+")
_SPARK_DDL = re.compile(r"\bUSING\s+(?:delta|parquet|csv|json|orc)\b|\bLOCATION\s+'(?:abfs|dbfs|/mnt)", re.IGNORECASE)
_VIEW_DEPTH = 8


class NotebookRun(NamedTuple):
    locator: Locator
    notebook: Notebook
    effects: Effects


def apply_definitions(context: FactoryContext, runs: list[NotebookRun]) -> None:
    """Record aliases between tables and directories, and the tables behind views. `runs` are those of activities."""
    tables = {access.location for access in context.trace.accesses if access.location.shape == "table"}
    idle_runs = list(_run_unreached_definitions(runs, tables))
    tables_by_database: dict[tuple[str, tuple[str, ...]], list[Location]] = {}
    for table in tables:
        tables_by_database.setdefault((table.store.id, table.segments[:-1]), []).append(table)

    locations = {(run.locator, *pair): None for run in (*runs, *idle_runs) for pair in run.effects.table_locations}
    located_tables = set()
    for locator, table_reference, path in locations:
        table = locator.locate_table(table_reference).location
        located_tables.add(table.id)
        _record_directory(context, locator, table, path.path)
    databases = {
        (run.locator, *pair): None for run in (*runs, *idle_runs) for pair in run.effects.database_locations.items()
    }
    for locator, name, directory in databases:
        sample = locator.locate_table(TableReference((*name, "table"))).location
        for table in tables_by_database.get((sample.store.id, sample.segments[:-1]), ()):
            if table.copy_with_evidence("").id not in located_tables:
                _record_directory(context, locator, table, f"{directory.rstrip('/')}/{table.segments[-1]}")
    _expand_views(context, idle_runs)


def _run_unreached_definitions(runs: list[NotebookRun], tables: set[Location]) -> Iterator[NotebookRun]:
    """Run the code that no activity runs, if it may define one of the accessed `tables` or its database."""
    reached_files = {run.notebook.file for run in runs} | {file for run in runs for _, _, file in run.effects.code}
    table_names = {table.segments[-1] for table in tables}
    locators = {run.locator.workspace: run.locator for run in reversed(runs)}
    for workspace, locator in locators.items() if tables else ():
        for notebook in workspace.index.search_code(workspace.platform, *_TABLE_LOCATIONS, _VIEW_NAME):
            if notebook.file not in reached_files and _may_define_table(notebook, table_names):
                own_locator = locator._replace(default_lakehouse=notebook.default_lakehouse)
                yield NotebookRun(own_locator, notebook, workspace.run_notebook(notebook))


def _may_define_table(notebook: Notebook, table_names: set[str]) -> bool:
    text = notebook.folded_text
    is_plain_sql = notebook.cells[0].number == 0 and notebook.cells[0].language == "sql"
    if is_plain_sql and not _SPARK_DDL.search(text):
        return False
    if _DATABASE_LOCATION.search(text):
        return True
    if any(pattern.search(text) for pattern in _TABLE_LOCATIONS):
        return not table_names.isdisjoint(_WORD.findall(text))
    return not table_names.isdisjoint(_VIEW_NAME.findall(text))


def _record_directory(context: FactoryContext, locator: Locator, table: Location, path: str) -> None:
    directory = locator.locate_path(PathReference(path), "write").location
    if get_literal_text(table.segments[-1]) and directory.segments and get_literal_text(directory.segments[-1]):
        context.trace.location_aliases.add(LocationAlias(table, directory, directory.evidence))


def _expand_views(context: FactoryContext, idle_runs: list[NotebookRun]) -> None:
    """Add the tables behind a view to each transfer that reads it, unless an activity creates the view."""
    trace = context.trace
    written_names = {_get_name(access.location) for access in trace.accesses if access.access == "write"}
    views: dict[tuple[str, str], tuple[str, list[Location]]] = {}
    for locator, notebook, effects in idle_runs:
        for view, references in effects.views.items():
            sources = [locator.locate_table(read) for read in references if isinstance(read, TableReference)]
            sources += [locator.locate_path(read, "read") for read in references if isinstance(read, PathReference)]
            if (name := _get_name(locator.locate_table(view).location)) not in written_names:
                views[name] = (
                    notebook.file,
                    sorted((source.location for source in sources), key=lambda location: location.id),
                )
    for transfer, invocation in list(trace.transfers.items()) if views else ():
        reads = dict.fromkeys(transfer.reads)
        for _ in range(_VIEW_DEPTH):
            for view_location in [read for read in reads if _get_name(read) in views]:
                file, base_tables = views[_get_name(view_location)]
                trace.code.add(
                    CodeReference(transfer.pipeline, transfer.activity, "view", view_location.signature, file)
                )
                reads.update(dict.fromkeys(base_tables))
        if len(reads) > len(transfer.reads):
            del trace.transfers[transfer]
            trace.transfers[transfer._replace(reads=tuple(reads))] = invocation
            for location in list(reads)[len(transfer.reads) :]:
                trace.accesses.setdefault(
                    DataAccess(transfer.pipeline, transfer.activity, "read", location), invocation
                )


def _get_name(location: Location) -> tuple[str, str]:
    return location.store.id, location.signature
