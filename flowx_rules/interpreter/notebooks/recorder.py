"""Records the effects of one notebook run as the accesses, transfers and blind spots of an activity."""

from collections import Counter

from flowx_rules.common.source_position import SourcePosition, describe_position
from flowx_rules.interpreter.activities.sql import record_query, record_view_access
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.linked_services import resolve_workspace_database
from flowx_rules.interpreter.notebooks.locator import Locator, Resolution
from flowx_rules.interpreter.records import DataAccess
from flowx_rules.languages.python.effects import (
    AccessKind,
    Connection,
    DatabaseQuery,
    DatabaseTable,
    Effects,
    PathReference,
    Reference,
    TableReference,
)
from flowx_rules.languages.python.libraries.storage_paths import split_words
from flowx_rules.languages.python.source import Lakehouse
from flowx_rules.locations import Location, LocationAlias, Store
from flowx_rules.locations.tables import build_dataset_table_location
from flowx_rules.symbolic.rendering import get_literal_text
from flowx_rules.symbolic.slots import has_only_date_slots
lazy from flowx_rules.interpreter.notebooks.column_lineage import record_column_lineage

# The reason of a blind spot in code that was found.
UNREADABLE_CODE = "unreadable_code"

# How many cells of one file are listed for one cause, such as an unsupported language.
_POSITIONS_PER_CAUSE = 3
_UNKNOWN_TABLE = "the name of a table is known only at run time"


class Recorder:
    def __init__(self, context: ActivityContext, locator: Locator, effects: Effects) -> None:
        self.context = context
        self.locator = locator
        self._effects = effects
        self._accesses: dict[tuple[AccessKind, Reference], list[DataAccess]] = {}

    def record_effects(self) -> None:
        context, effects = self.context, self._effects
        for kind, name, file in effects.code:
            context.record_code(kind, name, file)
        for kind, detail in effects.assumptions:
            context.record_assumption(kind, detail)
        gap_counts: Counter[tuple[str, str]] = Counter()
        for cause, position in effects.gaps:
            gap_counts[cause, position.file] += 1
            if gap_counts[cause, position.file] <= _POSITIONS_PER_CAUSE:
                self.record_gap(cause, position)
        written_paths = {
            reference.path.rstrip("/")
            for kind, reference in effects.accesses
            if kind == "write" and isinstance(reference, PathReference)
        }
        for (kind, reference), position in effects.accesses.items():
            # Removing a path in order to write it again consumes nothing.
            is_overwrite = (
                kind == "delete"
                and isinstance(reference, PathReference)
                and reference.path.rstrip("/") in written_paths
            )
            self._accesses[kind, reference] = self._record_access(
                "clear" if is_overwrite else kind, reference, position
            )

        unused_reads = {
            reference: position for (kind, reference), position in effects.accesses.items() if kind == "read"
        }
        for transfer in effects.transfers:
            reads = [access for reference in transfer.reads for access in self.get_accesses("read", reference)]
            reads.sort(key=lambda access: access.location.id)
            for write in self.get_accesses("write", transfer.write):
                context.record_transfer(reads, write, transfer.position)
                for reference in transfer.reads:
                    unused_reads.pop(reference, None)
        for reference, position in unused_reads.items():
            context.record_transfer(self.get_accesses("read", reference), None, position)
        if context.factory_context.with_columns:
            record_column_lineage(context, self.locator, effects, self.get_accesses)

    def get_accesses(self, kind: AccessKind, reference: Reference) -> list[DataAccess]:
        return self._accesses.get((kind, reference), [])

    def record_gap(self, cause: str, position: SourcePosition) -> None:
        self.context.record_unresolved(UNREADABLE_CODE, f"{describe_position(position)}: {cause}")

    def _record_access(self, kind: AccessKind, reference: Reference, position: SourcePosition) -> list[DataAccess]:
        if isinstance(reference, DatabaseQuery):
            return self._record_query(kind, reference, position)
        if isinstance(reference, DatabaseTable):
            return self._record_database_table(kind, reference, position)
        if isinstance(reference, TableReference):
            if not get_literal_text("".join(reference.name)):
                self.record_gap(_UNKNOWN_TABLE, position)
                return []
            resolution = self.locator.locate_table(reference)
        else:
            resolution = self.locator.locate_path(reference, kind)
        return self._record_resolution(kind, resolution, position)

    def _record_resolution(
        self, kind: AccessKind, resolution: Resolution, position: SourcePosition
    ) -> list[DataAccess]:
        context, location = self.context, resolution.location
        if gap := resolution.gap or _describe_unknown_name(location):
            self.record_gap(gap, position)
        if not get_literal_text(location.text):
            return []
        if resolution.assumption:
            context.record_assumption(*resolution.assumption)
        if not self._effects.assumed_words.isdisjoint(split_words("".join(location.segments[-1:]))):
            location = location.copy_with_evidence("inferred")
        access = context.record_access(kind, location, position=position)
        if resolution.alias is not None:
            context.record_alias(LocationAlias(access.location, resolution.alias))
        return [access]

    def _resolve_connection(self, connection: Connection) -> tuple[ActivityContext, Store]:
        stores = self.locator.workspace.stores
        if connection.connector == "synapsesql" and not connection.address:
            if self.locator.workspace.platform != "fabric":
                return self.context, resolve_workspace_database(self.context, connection.database, is_lake=False)
            if store := stores.find_lakehouse(Lakehouse("", connection.database)):
                return self.context, store
        store, assumption = stores.resolve_connection(connection)
        return (self.context.record_assumption("connection", assumption) if assumption else self.context), store

    def _record_database_table(
        self, kind: AccessKind, table: DatabaseTable, position: SourcePosition
    ) -> list[DataAccess]:
        connection, name = table
        if not get_literal_text(name):
            self.record_gap(_UNKNOWN_TABLE, position)
            return []
        if connection.connector == "synapsesql" and name.count(".") >= 2:
            database, schema, table_name = name.rsplit(".", 2)
            connection, name = connection._replace(database=database.rpartition(".")[2]), f"{schema}.{table_name}"
        context, store = self._resolve_connection(connection)
        location = build_dataset_table_location(store, "", name)
        accesses = self._record_resolution(
            kind, Resolution(location.copy_with_evidence("inferred") if context.is_inferred else location), position
        )
        if accesses:
            base_tables = record_view_access(context, location, writing=kind == "write")
            accesses += [context.record_access(kind, base_table, position=position) for base_table in base_tables]
        return accesses

    def _record_query(self, kind: AccessKind, query: DatabaseQuery, position: SourcePosition) -> list[DataAccess]:
        """Return what feeds the result of a read, or what a statement with data among its parameters writes."""
        context, store = self._resolve_connection(query.connection)
        access_count = len(context.accesses)
        result = record_query(context, store, query.text, position)
        if kind == "write":
            return [access for access in context.accesses[access_count:] if access.access == "write"]
        return list(result.accesses)


def _describe_unknown_name(location: Location) -> str:
    if location.shape == "table":
        return "" if get_literal_text(location.segments[-1]) else _UNKNOWN_TABLE
    segments = location.segments[1:] if location.store.kind.has_containers else location.segments
    if any(map(get_literal_text, segments)) or has_only_date_slots(location.text):
        return ""
    return "a path is known only at run time"
