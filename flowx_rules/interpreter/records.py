"""The records that the interpreter produces. Pipeline names in them are qualified, as in facts and output."""

from collections.abc import Iterator, Mapping, Set
from typing import Literal, NamedTuple

from msgspec import Struct, field

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.pipeline_expressions.values import Value, compute_fingerprint
from flowx_rules.locations import Location, LocationAlias
from flowx_rules.model import Activity, Pipeline, Trigger
lazy from flowx_rules.symbolic.columns import ColumnSet, Dependency

type AccessKind = Literal["write", "read", "metadata", "delete", "clear"]
# The qualified name of a pipeline, and the name of one of its activities.
type ActivityKey = tuple[str, str]


class Invocation(Struct, frozen=True, eq=False):
    """A pipeline with one set of arguments. If it has no trigger and no caller, nothing in the export invokes it."""

    pipeline: Pipeline
    arguments: Mapping[str, Value]  # Only the parameters in the program slice, by case-folded name.
    trigger: Trigger | None = None
    caller: Invocation | None = None
    call_activity: Activity | None = None
    uses_defaults: bool = False  # The root of its call stack was invoked with default parameter values.
    is_observed: bool = False  # The root of its call stack is a recorded run.
    lookup_outputs: Mapping[str, Value] = frozendict()  # Recorded outputs, by case-folded activity name.

    def serialize_arguments(self) -> str:
        """Return a string that is equal for equal arguments."""
        return "\0".join(
            [f"{name}={type(value).__name__}:{compute_fingerprint(value)}" for name, value in self.arguments.items()]
        )

    def iter_call_stack(self) -> Iterator[Invocation]:
        """Yield this invocation, then its callers from the innermost to the root."""
        invocation: Invocation | None = self
        while invocation:
            yield invocation
            invocation = invocation.caller


class DataAccess(NamedTuple):
    pipeline: str
    activity: str
    access: AccessKind
    location: Location
    dataset: str = ""  # Empty for code and for inline endpoints.


class Transfer(NamedTuple):
    """One write and the reads that feed it. `write` is None for reads that feed no write."""

    pipeline: str
    activity: str
    reads: tuple[Location, ...]
    write: Location | None
    position: SourcePosition | None = None  # None if the pipeline's own definition specifies the transfer.


class ColumnTransfer(NamedTuple):
    """The columns of one write, with their dependencies."""

    pipeline: str
    activity: str
    sink: Location
    columns: ColumnSet
    position: SourcePosition | None


class UnresolvedAccess(NamedTuple):
    """An access whose location the interpreter could not determine."""

    pipeline: str
    activity: str
    reason: str
    detail: str


class CodeReference(NamedTuple):
    """A notebook, procedure or other code that an activity runs."""

    pipeline: str
    activity: str
    kind: str
    name: str
    file: str | None  # None if the repository does not contain it.
    store_id: str = ""  # The database that a SQL definition is attached to.


class Assumption(NamedTuple):
    pipeline: str
    activity: str
    kind: str
    detail: str


class WebRequest(NamedTuple):
    """The request of a Web or WebHook activity. `url` can contain slots and credentials: never display it."""

    pipeline: str
    activity: str
    method: str  # Upper case.
    url: str
    resource: str  # The audience of the activity's access token.


class Trace(Struct):
    """The result of interpretation. A mapping to `Invocation` gives the first invocation that produced each key."""

    accesses: dict[DataAccess, Invocation] = field(default_factory=dict)
    # Accesses through a dataset that names no container, and so is probably a placeholder. Not in `accesses`.
    placeholder_accesses: set[DataAccess] = field(default_factory=set)
    access_positions: dict[DataAccess, SourcePosition] = field(default_factory=dict)
    transfers: dict[Transfer, Invocation] = field(default_factory=dict)
    column_transfers: dict[ColumnTransfer, Invocation] = field(default_factory=dict)
    unresolved_accesses: set[UnresolvedAccess] = field(default_factory=set)
    code: set[CodeReference] = field(default_factory=set)
    assumptions: set[Assumption] = field(default_factory=set)
    web_requests: set[WebRequest] = field(default_factory=set)
    location_aliases: set[LocationAlias] = field(default_factory=set)
    column_references: dict[ActivityKey, set[Dependency]] = field(default_factory=dict)  # The columns that SQL names.
    table_schemas: set[tuple[Location, tuple[str, ...], str]] = field(default_factory=set)  # Column names, dataset.
    sliced_activities: set[ActivityKey] = field(default_factory=set)
    visited_activities: set[ActivityKey] = field(default_factory=set)
    # The Lookup activities of a pipeline, by `LookupColumn.lookup_id`.
    lookups: dict[tuple[Pipeline, str], set[ActivityKey]] = field(default_factory=dict)
    # The activities whose output depends on an assumption, each with the number of its seed rows.
    inferred_outputs: dict[ActivityKey, int] = field(default_factory=dict)
    trigger_diagnostics: set[tuple[str, str]] = field(default_factory=set)  # Trigger, message.

    # Each of the following tuples starts with an ActivityKey.
    unresolved_queries: dict[tuple[str, str, str], Invocation] = field(default_factory=dict)  # SQL: never display it.
    code_calls: set[tuple[str, str, str, str]] = field(default_factory=set)  # Kind, name.
    arguments: set[tuple[str, str, str, str]] = field(default_factory=set)  # Name, redacted value.
    web_calls: set[tuple[str, str, str]] = field(default_factory=set)  # The pipeline that a `createRun` URL names.
    unknown_procedures: set[tuple[str, str, str, str]] = field(default_factory=set)  # Linked service, procedure.

    def merge_trace(self, other: Trace) -> None:
        for name in self.__struct_fields__:
            getattr(self, name).update(getattr(other, name))

    def merge_activities(self, other: Trace, activity_keys: Set[ActivityKey]) -> None:
        """Add the records of `other` that belong to one of `activity_keys`."""
        for name in self.__struct_fields__:
            own_records, other_records = getattr(self, name), getattr(other, name)
            selected = [record for record in other_records if isinstance(record, tuple) and record[:2] in activity_keys]
            if isinstance(own_records, dict):
                own_records.update({record: other_records[record] for record in selected})
            else:
                own_records.update(selected)
