"""Facts about what activities access."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from flowx_rules.datalog import Facts, Row
from flowx_rules.facts.aliases import resolve_aliases
from flowx_rules.facts.locations import LocationFacts, ReferenceFacts, get_bound_ref_id
from flowx_rules.facts.provider import FactProvider
from flowx_rules.facts.transfers import TransferFacts
from flowx_rules.facts.web_requests import WebRequestFacts
from flowx_rules.interpreter import DataAccess, Trace
from flowx_rules.interpreter.records import Invocation
from flowx_rules.locations import Location, Store
from flowx_rules.symbolic.origins import LookupColumn, TriggerField
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import find_slots, find_sources


def build_access_facts(trace: Trace, declared_accesses: Sequence[DataAccess]) -> Facts:
    access_facts = _AccessFacts(trace, declared_accesses)
    return {
        **access_facts.collect_facts(),
        **access_facts.web_facts.collect_facts(),
        **TransferFacts(trace).collect_facts(),
        **LocationFacts(access_facts.locations).collect_facts(),
        **ReferenceFacts(access_facts.locations).collect_facts(),
    }


def index_locations(trace: Trace, declared_accesses: Sequence[DataAccess]) -> dict[str, Location]:
    """Return every location that relations name, by id. Alias targets and the URLs of Web activities are included."""
    return {location.id: location for location in _AccessFacts(trace, declared_accesses).locations}


class _AccessFacts(FactProvider):
    def __init__(self, trace: Trace, declared_accesses: Sequence[DataAccess]) -> None:
        self._trace = trace
        self._declared_accesses = declared_accesses
        self._accesses = [*trace.accesses, *declared_accesses]
        self.web_facts = WebRequestFacts(trace)
        accessed_locations = dict.fromkeys(access.location for access in self._accesses)
        self._alias_targets = resolve_aliases(accessed_locations, trace.location_aliases)
        self.locations = [
            *accessed_locations,
            *(target for targets in self._alias_targets.values() for target in targets),
            *self.web_facts.locations.values(),
            *(access.location for access in trace.placeholder_accesses),
        ]

    @cached_property
    def _stores(self) -> set[Store]:
        return {location.store for location in self.locations}

    def _select_accesses(self, *kinds: str) -> list[DataAccess]:
        return [access for access in self._accesses if access.access in kinds]

    def _select_consuming_accesses(self) -> list[DataAccess]:
        return self._select_accesses("read", "metadata", "delete")

    def iter_location_access(self) -> Iterator[Row]:
        return ((*_get_access_row(access), access.access) for access in self._accesses)

    def iter_placeholder_access(self) -> Iterator[Row]:
        for access in self._trace.placeholder_accesses:
            source = (
                f"dataset {access.dataset}" if access.dataset else f"linked service {access.location.store.service}"
            )
            yield *_get_access_row(access), access.access, source

    def iter_writes(self) -> Iterator[Row]:
        return map(_get_access_row, self._select_accesses("write"))

    def iter_reads(self) -> Iterator[Row]:
        """Rules add the other kinds of access that count as consuming."""
        return map(_get_access_row, self._select_accesses("read"))

    def iter_clears(self) -> Iterator[Row]:
        return map(_get_access_row, self._select_accesses("clear"))

    def iter_access(self) -> Iterator[Row]:
        return ((access.pipeline, access.activity, access.access) for access in self._select_consuming_accesses())

    def iter_through_dataset(self) -> Iterator[Row]:
        return ((*_get_access_row(access), access.dataset) for access in self._accesses if access.dataset)

    def iter_slot_origin(self) -> Iterator[Row]:
        for access in self._accesses:
            for slot in find_slots(_get_full_text(access)):
                yield *_get_access_row(access), slot.origin

    def iter_named_by_event(self) -> Iterator[Row]:
        for access in self._select_consuming_accesses():
            for source in find_sources(access.location.text):
                if isinstance(source, TriggerField) and source.field in ("filename", "folderpath"):
                    yield source.trigger, source.field, *_get_access_row(access)

    def iter_writes_bound(self) -> Iterator[Row]:
        return self._iter_bound_rows(self._select_accesses("write"))

    def iter_reads_bound(self) -> Iterator[Row]:
        return self._iter_bound_rows(self._select_consuming_accesses())

    def _iter_bound_rows(self, accesses: Iterable[DataAccess]) -> Iterator[Row]:
        """The location of a web request is included on both sides. Only the side that the rules assign counts."""
        for access in accesses:
            if not access.location.has_slot:
                continue
            for location in (access.location, *self._alias_targets.get(access.location, ())):
                if bound_id := get_bound_ref_id(location):
                    yield *_get_access_row(access), bound_id
        for request, location in self.web_facts.locations.items():
            if bound_id := get_bound_ref_id(location):
                yield request.pipeline, request.activity, location.id, bound_id

    def iter_declared_location(self) -> Iterator[Row]:
        return ((*_get_access_row(access), access.access) for access in self._declared_accesses)

    def iter_location_alias(self) -> Iterator[Row]:
        return ((location.id, target.id) for location, targets in self._alias_targets.items() for target in targets)

    def iter_service_store(self) -> Iterator[Row]:
        stores = (store for store in self._stores if store.is_direct and store.has_service)
        return ((store.service, store.id, store.known_database) for store in stores)

    def iter_default_schema(self) -> Iterator[Row]:
        return ((store.id, store.kind.default_schema) for store in self._stores)

    def iter_store_scheme(self) -> Iterator[Row]:
        return ((store.id, store.kind.scheme) for store in self._stores)

    def iter_store_address(self) -> Iterator[Row]:
        for store in self._stores:
            yield store.id, render_signature(store.original_host), render_signature(store.original_database)

    def iter_gap(self) -> Iterator[Row]:
        return map(tuple, self._trace.unresolved_accesses)

    def iter_unknown_procedure(self) -> Iterator[Row]:
        return iter(self._trace.unknown_procedures)

    def iter_needs_rows(self) -> Iterator[Row]:
        for access, invocation in self._trace.accesses.items():
            for lookup in self._find_source_lookups(_get_full_text(access), invocation):
                yield access.pipeline, access.activity, *lookup
        for (pipeline, activity, query), invocation in self._trace.unresolved_queries.items():
            for lookup in self._find_source_lookups(query, invocation):
                yield pipeline, activity, *lookup

    def _find_source_lookups(self, text: str, invocation: Invocation) -> Iterator[tuple[str, str]]:
        """Yield the Lookups that supply the slots of `text`, from the nearest pipeline on the call stack."""
        for lookup_id in {source.lookup_id for source in find_sources(text) if isinstance(source, LookupColumn)}:
            for caller in invocation.iter_call_stack():
                if lookups := self._trace.lookups.get((caller.pipeline, lookup_id)):
                    yield from lookups
                    break


def _get_access_row(access: DataAccess) -> Row:
    return access.pipeline, access.activity, access.location.id


def _get_full_text(access: DataAccess) -> str:
    return access.location.store.text + access.location.text
