"""The context in which a handler evaluates an activity and records its accesses."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.records import (
    AccessKind,
    ActivityKey,
    Assumption,
    CodeReference,
    ColumnTransfer,
    DataAccess,
    Invocation,
    Trace,
    Transfer,
    UnresolvedAccess,
)
from flowx_rules.languages.pipeline_expressions import Scope, evaluate_text
from flowx_rules.loaders.external_inputs import ExternalInputs
from flowx_rules.locations import Location, LocationAlias, Store
from flowx_rules.locations.location import Evidence
from flowx_rules.model import Activity, Export, Factory
lazy from flowx_rules.symbolic.columns import ColumnSet

# A pipeline, an activity and the id of a location.
type LocationKey = tuple[str, str, str]


class FactoryContext(Struct, frozen=True):
    """The state that all activities share during one pass over a factory."""

    export: Export
    factory: Factory
    external_inputs: ExternalInputs = field(default_factory=ExternalInputs)
    trace: Trace = field(default_factory=Trace)
    with_arguments: bool = False
    with_columns: bool = False
    stores: dict[object, Store] = field(default_factory=dict)
    # One instance of each accessed location, so that its id and its other cached properties are computed once.
    locations: dict[Location, Location] = field(default_factory=dict)
    # For the handlers' results. It outlives `trace`, so a handler records a cached result on every call.
    cache: dict[object, Any] = field(default_factory=dict)
    # The evidence of the locations that this pass finds and that are not in `static_locations`.
    evidence: Evidence = ""
    static_locations: frozenset[LocationKey] = frozenset()

    @property
    def with_seeds(self) -> bool:
        """Whether Lookups return seed rows in this pass."""
        return self.evidence == "inferred"

    def qualify_name(self, name: str) -> str:
        return self.export.qualify_name(self.factory, name)

    def get_cached[T](self, key: object, build_value: Callable[[], T]) -> T:
        """Return the entry of `cache` for `key`, which `build_value` computes on first use."""
        if key not in self.cache:
            self.cache[key] = build_value()
        value: T = self.cache[key]
        return value


class ActivityContext(Struct, frozen=True):
    """One evaluation of one activity.

    An invocation with default parameter values is only a hypothesis, so it records no calls and nothing unresolved.
    """

    factory_context: FactoryContext
    invocation: Invocation
    activity: Activity
    scope: Scope
    activity_key: ActivityKey
    is_output_used: bool = False  # An expression in the program slice reads the activity's output.
    is_inferred: bool = False  # The locations recorded through this context depend on an assumption.
    accesses: list[DataAccess] = field(default_factory=list)  # Those recorded so far in this evaluation.
    assumptions: list[Assumption] = field(default_factory=list)  # Likewise.

    def evaluate_text(self, json: Json) -> str:
        return evaluate_text(json, self.scope)

    def record_access(
        self, kind: AccessKind, location: Location, dataset: str = "", position: SourcePosition | None = None
    ) -> DataAccess:
        """Record an access to `location`. The location in the result is marked with what it depends on."""
        trace = self.factory_context.trace
        if self.is_inferred:
            location = location.copy_with_evidence("inferred")
        location = self._intern_location(location)
        access = DataAccess(*self.activity_key, kind, self._add_pass_evidence(location), dataset)
        if self.invocation.uses_defaults and access not in trace.accesses:
            access = access._replace(location=self._intern_location(replace(location, assumed=True)))
        trace.accesses.setdefault(access, self.invocation)
        if position:
            trace.access_positions.setdefault(access, position)
        self.accesses.append(access)
        return access

    def _intern_location(self, location: Location) -> Location:
        return self.factory_context.locations.setdefault(location, location)

    def _add_pass_evidence(self, location: Location) -> Location:
        evidence, static_locations = self.factory_context.evidence, self.factory_context.static_locations
        if evidence and (*self.activity_key, location.id) not in static_locations:
            return self._intern_location(location.copy_with_evidence(evidence))
        return location

    def record_transfer(
        self,
        reads: Iterable[Location | DataAccess],
        write: Location | DataAccess | None,
        position: SourcePosition | None = None,
    ) -> None:
        """Record that `reads` feed `write`. A `Location` is also recorded as an access; a `DataAccess` already is."""
        sources = tuple(dict.fromkeys(self._ensure_recorded("read", read, position) for read in reads))
        sink = None if write is None else self._ensure_recorded("write", write, position)
        if sources or sink:
            transfer = Transfer(*self.activity_key, sources, sink, position)
            self.factory_context.trace.transfers.setdefault(transfer, self.invocation)

    def _ensure_recorded(
        self, kind: AccessKind, operand: Location | DataAccess, position: SourcePosition | None
    ) -> Location:
        if isinstance(operand, DataAccess):
            return operand.location
        return self.record_access(kind, operand, position=position).location

    def record_columns(self, columns: ColumnSet, sink: Location, position: SourcePosition | None = None) -> None:
        if not self.invocation.uses_defaults:
            transfer = ColumnTransfer(*self.activity_key, sink, columns, position)
            self.factory_context.trace.column_transfers.setdefault(transfer, self.invocation)

    def record_alias(self, alias: LocationAlias) -> None:
        """Record that two locations are the same asset."""
        self.factory_context.trace.location_aliases.add(alias)

    def record_code(self, kind: str, name: str, file: str | None, store_id: str = "") -> None:
        """Record that the activity runs the code `name`. `file` is None if the repository does not contain it."""
        if file or not self.invocation.uses_defaults:
            self.factory_context.trace.code.add(CodeReference(*self.activity_key, kind, name, file, store_id))

    def record_assumption(self, kind: str, detail: str) -> ActivityContext:
        """Record an assumption. Return a context that marks the locations recorded through it as inferred."""
        assumption = Assumption(*self.activity_key, kind, detail)
        self.factory_context.trace.assumptions.add(assumption)
        self.assumptions.append(assumption)
        return replace(self, is_inferred=True)

    def record_unresolved(self, reason: str, detail: str) -> None:
        if not self.invocation.uses_defaults:
            self.factory_context.trace.unresolved_accesses.add(UnresolvedAccess(*self.activity_key, reason, detail))

    def record_code_call(self, kind: str, name: str) -> None:
        """Record a row of the `runs` relation."""
        if not self.invocation.uses_defaults:
            self.factory_context.trace.code_calls.add((*self.activity_key, kind, name))

    def record_unknown_procedure(self, linked_service: str, procedure: str) -> None:
        if not self.invocation.uses_defaults:
            self.factory_context.trace.unknown_procedures.add((*self.activity_key, linked_service, procedure))

    def record_unresolved_query(self, text: str) -> None:
        """Record SQL or a code path that is unresolved, so that the Lookups behind its slots can be reported."""
        if not self.invocation.uses_defaults:
            self.factory_context.trace.unresolved_queries.setdefault((*self.activity_key, text), self.invocation)
