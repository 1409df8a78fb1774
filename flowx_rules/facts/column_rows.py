"""Flattens the column transfers of a trace into rows."""

from collections.abc import Iterator

from flowx_rules.common.formatting import truncate_text
from flowx_rules.datalog import Row
from flowx_rules.interpreter import Trace
from flowx_rules.interpreter.records import ColumnTransfer
from flowx_rules.locations import Location
from flowx_rules.model import Export
from flowx_rules.symbolic.columns import WILDCARD, Column, Dependency, Transformation
from flowx_rules.symbolic.rendering import render_signature

# Longer expressions are truncated.
_EXPRESSION_LENGTH = 300
_UNKNOWN_SOURCE = "a source is not a known table or file"


class ColumnRows:
    """Only locations of the first interpretation, `trace`, occur in the rows. The other relations describe those."""

    def __init__(self, export: Export, trace: Trace, column_trace: Trace) -> None:
        self.transfers: list[Row] = []
        self.partial_transfers: list[Row] = []
        self.targets: list[Row] = []
        self.dependencies: list[Row] = []
        self.keys: list[Row] = []
        self.exclusions: list[Row] = []
        self.gaps: list[Row] = []
        self._export = export
        self._column_trace = column_trace
        self._location_ids = {access.location.id for access in trace.accesses}
        self._column_names: set[str] = set()
        self._transfers = [item for item in column_trace.column_transfers if item.sink.id in self._location_ids]
        for number, transfer in enumerate(self._transfers, 1):
            self._add_transfer(number, transfer)

    def _add_transfer(self, number: int, transfer: ColumnTransfer) -> None:
        self.transfers.append((number, transfer.pipeline, transfer.activity, transfer.sink.id))
        if transfer.columns.is_partial:
            self.partial_transfers.append((number,))
        names: set[str] = set()
        for position, column in enumerate(transfer.columns.columns, 1):
            name = self._render_name(column.name or f"#{position}")
            if not column.is_wildcard and name.lower() not in names:
                names.add(name.lower())
                self._add_column(number, name, column)
        for wildcard in transfer.columns.wildcards:
            is_ambiguous = len(transfer.columns.wildcards) > 1
            self._add_column(number, wildcard.name, wildcard.copy_as_candidate() if is_ambiguous else wildcard)
            for source in filter(None, {self._get_source_id(dependency) for dependency in wildcard.dependencies}):
                self.exclusions += [(number, source, name) for name in names | wildcard.excluded_names]
        for dependency in transfer.columns.indirect:
            self._add_key(number, dependency)

    def _add_key(self, number: int, dependency: Dependency) -> None:
        if source := self._get_source_id(dependency):
            self.keys.append(
                (number, source, self._render_name(dependency.column), *_get_type_and_certainty(dependency))
            )

    def _add_column(self, number: int, name: str, column: Column) -> None:
        self.targets.append((number, name, truncate_text(render_signature(column.expression), _EXPRESSION_LENGTH)))
        if column.gap:
            self.gaps.append((number, name, render_signature(column.gap)))
        is_unchanged = True
        for dependency in column.dependencies:
            if dependency.transformation is Transformation.VIEW:
                self._add_key(number, dependency)
                continue
            is_unchanged = is_unchanged and dependency.transformation is Transformation.IDENTITY
            if source := self._get_source_id(dependency):
                self.dependencies.append(
                    (number, source, self._render_name(dependency.column), name, *_get_type_and_certainty(dependency))
                )
            else:
                self.gaps.append((number, name, _UNKNOWN_SOURCE))
        # The rules follow the fields of an unchanged structure through `nested_field`.
        for field in () if is_unchanged else column.fields:
            self._add_column(number, self._render_name(f"{name}.{field.name}"), field)

    def _get_source_id(self, dependency: Dependency) -> str:
        source = dependency.source
        return source.id if isinstance(source, Location) and source.id in self._location_ids else ""

    def _render_name(self, name: str) -> str:
        name = render_signature(name)
        if "." in name:
            self._column_names.add(name.lower())
        return name

    def iter_references(self) -> Iterator[Row]:
        for activity_key, dependencies in self._column_trace.column_references.items():
            for dependency in dependencies:
                source = self._get_source_id(dependency)
                if source and not dependency.is_candidate and dependency.column != WILDCARD:
                    yield *activity_key, source, render_signature(dependency.column)

    def iter_schema_columns(self) -> Iterator[Row]:
        for location, names, dataset in self._column_trace.table_schemas:
            if location.id in self._location_ids:
                yield from ((location.id, render_signature(name), dataset) for name in names)

    def iter_nested_fields(self) -> Iterator[Row]:
        for name in self._column_names:
            parent = name
            while parent := parent.rpartition(".")[0]:
                yield name, parent

    def iter_positions(self) -> Iterator[Row]:
        """A transfer without a line of its own has the position of its activity."""
        pipelines = {name: pipeline for _, name, pipeline in self._export.iter_pipelines()}
        json_paths = {
            (name, activity.name): activity.json_path
            for name in {transfer.pipeline for transfer in self._transfers}
            for activity in pipelines[name].iter_activities()
        }
        for number, transfer in enumerate(self._transfers, 1):
            if position := transfer.position:
                yield number, position.file, position.cell, position.line
            else:
                file = pipelines[transfer.pipeline].file
                line = self._export.find_source_line(file, json_paths[transfer.pipeline, transfer.activity])
                yield number, file, 0, line.number if line else 0


def _get_type_and_certainty(dependency: Dependency) -> tuple[str, str]:
    return dependency.transformation.value, "candidate" if dependency.is_candidate else "certain"
