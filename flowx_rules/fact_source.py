"""Loads and interprets an export, and supplies the rows of every recorded relation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from flowx_rules.config import Options
from flowx_rules.datalog import Facts, Row
from flowx_rules.errors import resolve_name
from flowx_rules.facts import build_access_facts, build_column_facts, build_definition_facts, build_factory_facts
from flowx_rules.facts.notebooks import build_notebook_facts
from flowx_rules.facts.run_history import build_history_facts
from flowx_rules.interpreter import Trace, interpret_export
from flowx_rules.loaders.external_inputs import load_external_inputs
from flowx_rules.loaders.factory import read_repository
from flowx_rules.loaders.run_history import PULL_DIRECTORY, RunHistory
from flowx_rules.model import Export, Factory
lazy from flowx_rules.loaders.run_history.loader import load_run_history


class FactSource:
    """Everything that is known before a rule runs. The rows of a relation are built on first use."""

    def __init__(self, paths: Sequence[Path], options: Options) -> None:
        self.paths = paths
        self.options = options
        self.export, repository = read_repository(
            paths,
            parameters=Path(options.parameters) if options.parameters else None,
            skip_invalid=options.skip_invalid,
            code=options.code_roots,
            no_code=options.no_code,
            factory=options.factory,
            value_set=options.value_set,
        )
        rows = {name: Path(path) for name, path in options.rows.items()}
        sql = {name: Path(path) for name, path in options.sql.items()}
        self.history = _read_history(self.export, options)
        self.external_inputs = replace(load_external_inputs(self.export, rows, sql, repository), history=self.history)
        self.trace: Trace = interpret_export(self.export, self.external_inputs)
        # Built at once, so that a wrong name is an error for every command.
        option_rows = list(_iter_option_rows(self.export, options))
        self.facts: Facts = {
            **build_factory_facts(self.export, self.trace),
            **build_access_facts(self.trace, ()),
            **build_definition_facts(self.export, self.trace),
            **build_column_facts(
                self.export, self.trace, lambda: interpret_export(self.export, self.external_inputs, with_columns=True)
            ),
            **build_history_facts(self.history),
            **build_notebook_facts(repository),
            "argument": lambda: interpret_export(self.export, self.external_inputs, with_arguments=True).arguments,
            "option": lambda: option_rows,
        }


def _read_history(export: Export, options: Options) -> RunHistory:
    """Read `options.runs`, and the runs that `pull` stored beside each factory."""
    paths: dict[Path, Factory | None] = dict.fromkeys(map(Path, options.runs))
    for factory in export.factories:
        directory = export.root.joinpath(*factory.directory, PULL_DIRECTORY, "runs")
        if any(directory.glob("*.json")):
            paths[directory] = factory
    return load_run_history(export, paths) if paths else RunHistory()


def _iter_option_rows(export: Export, options: Options) -> Iterator[Row]:
    yield "min-confidence", options.min_confidence
    entry_points = [name for _, name, _ in export.iter_pipelines()]
    for factory in export.factories:
        entry_points += [export.qualify_name(factory, trigger.name) for trigger in factory.triggers.values()]
    for name in options.start_from:
        yield "from", resolve_name(name, entry_points, "--from: the export has no trigger or pipeline")
    for name in options.folder:
        yield "folder", resolve_name(name.strip("/"), _list_folders(export), "--folder: the export has no folder")
    for pattern in options.exclude:
        yield "exclude", pattern


def _list_folders(export: Export) -> set[str]:
    """Return the editor's folders that hold a pipeline, with their ancestors."""
    folders: set[str] = set()
    for _, _, pipeline in export.iter_pipelines():
        segments = pipeline.folder.split("/")
        folders.update("/".join(segments[:depth]) for depth in range(1, len(segments) + 1))
    return folders
