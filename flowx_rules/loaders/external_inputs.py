"""The interpreter's inputs other than the model: Lookup rows, SQL definitions, the repository index and run history."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct, field

from flowx_rules.errors import resolve_name
from flowx_rules.languages.pipeline_expressions.references import find_member_names
from flowx_rules.languages.pipeline_expressions.values import CsvCell, Value
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.loaders.run_history import RunHistory
from flowx_rules.model import Activity, Export, Factory
lazy from flowx_rules.languages.sql.index import DefinitionIndex
lazy from flowx_rules.loaders.lookup_rows import Row, read_rows
lazy from flowx_rules.loaders.sql_options import load_sql_options

# An alias is evaluated on demand, whereas a field's annotation would import the SQL index at once.
type DefinitionsByService = Mapping[str, DefinitionIndex]


class ExternalInputs(Struct, frozen=True):
    rows: Mapping[Activity, list[Value]] = frozendict()
    definitions: DefinitionsByService = frozendict()  # By case-folded linked service.
    repository: RepositoryIndex = field(default_factory=RepositoryIndex)
    history: RunHistory = field(default_factory=RunHistory)


def load_external_inputs(
    export: Export, rows: Mapping[str, Path], sql: Mapping[str, Path], repository: RepositoryIndex | None = None
) -> ExternalInputs:
    """Read the files of `--rows`, which are keyed by `Pipeline/Lookup`, and of `--sql`, keyed by linked service."""
    return ExternalInputs(
        dict(_load_lookup_rows(export, name, path) for name, path in rows.items()),
        load_sql_options(export, sql) if sql else {},
        repository or RepositoryIndex(),
    )


def find_referenced_columns(factory: Factory) -> Collection[str]:
    """Return the member names that the expressions of `factory` read, which include the columns of its Lookups."""
    expressions = [
        [activity.type_properties, [reference.arguments for reference in (*activity.inputs, *activity.outputs)]]
        for pipeline in factory.pipelines.values()
        for activity in pipeline.iter_activities()
    ]
    return find_member_names(expressions)


def mark_csv_cells(rows: Iterable[Row]) -> list[Value]:
    """Return `rows` with each string marked as one whose original type is unknown."""
    return [{column: CsvCell(cell) if isinstance(cell, str) else cell for column, cell in row.items()} for row in rows]


def _load_lookup_rows(export: Export, name: str, path: Path) -> tuple[Activity, list[Value]]:
    lookups = {
        f"{pipeline_name}/{activity.name}": (factory, activity)
        for factory, pipeline_name, pipeline in export.iter_pipelines()
        for activity in pipeline.iter_activities()
        if activity.type == "Lookup"
    }
    factory, lookup = lookups[resolve_name(name, lookups, "--rows: the export has no Lookup")]
    rows = read_rows(path, find_referenced_columns(factory))
    return lookup, list(rows) if path.suffix.lower() in (".json", ".jsonl") else mark_csv_cells(rows)
