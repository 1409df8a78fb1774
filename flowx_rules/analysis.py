"""The Python API: one interpreted export under one set of rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from flowx_rules.config import Options, PathLike
from flowx_rules.datalog import Database, Program, RuleFile
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.fact_source import FactSource
from flowx_rules.facts import build_access_facts, iter_declared_accesses
from flowx_rules.interpreter import DataAccess
from flowx_rules.inventory import Inventory, build_inventory
from flowx_rules.rule_loader import load_rules, read_lineage_rules, read_rule_files

# The unresolved accesses that are also warnings, by reason.
_WARNING_MESSAGES = {
    "unparsable_expression": "an expression cannot be parsed",
    "limit": "a value became a slot",
    "missing_column": "a column is missing",
}


def analyse(
    export: PathLike | Sequence[PathLike],
    options: Options | None = None,
    *,
    inventory_only: bool = False,
    **overrides: Any,
) -> Analysis:
    """Read the rules and the path or paths `export`. Raise FlowxError for bad input.

    `overrides` are fields of `Options`. With `inventory_only` and no user rules, only the inventory's rules are loaded.
    """
    options = replace(options or Options(), **overrides)
    paths = [Path(export)] if isinstance(export, PathLike) else [Path(path) for path in export]
    if not paths:
        raise FlowxError("`export` names no path")
    if inventory_only and not options.rules:
        rule_files = read_lineage_rules()
    else:
        rule_files = read_rule_files(map(Path, options.rules))
    program = load_rules(rule_files)
    return Analysis(FactSource(paths, options), rule_files, program)


class Analysis:
    """Answers questions about one export. Relations are derived on first use.

    An `earlier` analysis of the same `fact_source` shares the relations that the changed rules cannot affect.
    """

    def __init__(
        self, fact_source: FactSource, rule_files: Sequence[RuleFile], program: Program, earlier: Analysis | None = None
    ) -> None:
        self.fact_source = fact_source
        self.export = fact_source.export
        self.options = fact_source.options
        self.rule_files = tuple(rule_files)
        self.program = program
        if earlier:
            database = earlier.database.with_program(program)
        else:
            database = Database(program, fact_source.facts, self.options.engine)
        self.declared_accesses: list[DataAccess] = list(
            iter_declared_accesses(self.export, database, set(fact_source.facts))
        )
        if self.declared_accesses != (earlier.declared_accesses if earlier else []):
            database = database.with_program(program, build_access_facts(fact_source.trace, self.declared_accesses))
        self.database: Database = database

    def copy_with_rules(self, rule_files: Sequence[RuleFile]) -> Analysis:
        """Return the analysis under `rule_files`. The export is not read again."""
        return Analysis(self.fact_source, rule_files, load_rules(rule_files), earlier=self)

    def inventory(self) -> Inventory:
        """Return what `derive` prints as JSON."""
        return build_inventory(self.export, self.database)

    def query(self, goal: str) -> list[dict[str, str | int]]:
        """Return each answer to a `goal` such as `calls(Caller, _, "Load", _)`, keyed by variable."""
        columns, rows = self.database.query(goal)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    @cached_property
    def warnings(self) -> list[str]:
        """The messages that commands print on stderr."""
        return [
            *self.export.warnings,
            *(f"{skipped.file}: skipped: {skipped.problem}" for skipped in self.export.skipped),
            *self.fact_source.history.warnings,
            *sorted(self.fact_source.external_inputs.repository.warnings),
            *self._format_trace_warnings(),
            *sorted(self._format_unused_hints()),
        ]

    def _format_trace_warnings(self) -> Iterator[str]:
        files = {name: pipeline.file for _, name, pipeline in self.export.iter_pipelines()}
        trace = self.fact_source.trace
        for pipeline, activity, reason, detail in sorted(trace.unresolved_accesses):
            if reason in _WARNING_MESSAGES:
                yield f"{files[pipeline]}: {pipeline}/{activity}: {_WARNING_MESSAGES[reason]}: {detail}"
        for trigger, cause in sorted(trace.trigger_diagnostics):
            yield f"{trigger}: an argument became a slot: {cause}"

    def _format_unused_hints(self) -> Iterator[str]:
        for hint, kind, name in self.database.rows("unused_hint"):
            names = (str(other) for other_kind, other in self.database.rows("hint_target_name") if other_kind == kind)
            yield f"{hint}: the export has no {kind} `{name}`{format_suggestion(str(name), names)}"
