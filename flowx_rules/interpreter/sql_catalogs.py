"""Attaches SQL definitions to stores: those of `--sql` or of the repository, and those that activities create."""

import re
from collections.abc import Sequence
from functools import cached_property, partial

from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.sql_usage import UNNAMED_SERVICE, SqlUsage, list_services
from flowx_rules.locations import Store
from flowx_rules.locations.kinds import LINKED_SERVICE_KINDS
from flowx_rules.locations.tables import NON_SQL_LANGUAGES
from flowx_rules.model import Activity, Factory, find_fabric_items
lazy from flowx_rules.interpreter.seed_lookup import query_seed_rows
lazy from flowx_rules.interpreter.sql_selection import (
    DefinitionSelector,
    StoreEvidence,
    select_nearest_definition,
    select_supplied_definition,
    select_unique_definition,
)
lazy from flowx_rules.languages.sql import SqlCatalog, find_location_parameters, find_script_parameters, split_name
lazy from flowx_rules.languages.sql.catalog import Match
lazy from flowx_rules.languages.sql.definitions import CALLABLE_KINDS, ROUTINE_KINDS, Definition, ObjectKind
lazy from flowx_rules.languages.sql.index import DefinitionIndex
lazy from flowx_rules.languages.sql.sqlcmd import SqlScript
lazy from flowx_rules.loaders.sql_options import iter_service_aliases
lazy from flowx_rules.loaders.sql_projects import load_sql_sources

_GUID_SUFFIX = re.compile(r"-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


def get_catalog(factory_context: FactoryContext, store: Store) -> SqlCatalog | None:
    """Return the definitions of the database `store`, or None if there are none."""
    attachment = _get_attachment(factory_context, store)
    return attachment.catalog if attachment else None


def get_store_scripts(factory_context: FactoryContext, store: Store) -> list[SqlScript]:
    """Return the scripts that are attached to `store` in deployment order, then those attached to no database."""
    attachment = _get_attachment(factory_context, store)
    return attachment.scripts if attachment else []


def find_relevant_parameters(factory_context: FactoryContext, activity: Activity, name: str | None) -> set[str] | None:
    """Return the parameters that can reach a location in any procedure called `name`, in lower case.

    The store is not known while the program is sliced, so every candidate counts. None means all parameters,
    which is the answer for a `name` of None: one that is known only at run time.
    """
    factory = factory_context.factory
    parameters: set[str] = set()
    for service in list_services(factory, activity):
        definitions = _get_definitions(factory_context, service.name, _get_dialect(factory, service.name))
        if definitions is None:
            continue
        if name is None:
            return None
        procedure = split_name(name, definitions.dialect)
        for candidate in definitions.find_candidates(procedure[-1], CALLABLE_KINDS):
            parameters |= find_location_parameters(procedure, definitions.get_nearest_catalog(candidate.file))
    return parameters


def find_relevant_script_parameters(
    factory_context: FactoryContext, activity: Activity, texts: tuple[str, ...], keys: tuple[str, ...]
) -> frozenset[str]:
    """Return those of `keys`, the parameters of the Script `activity`, that can reach a location in its `texts`."""
    factory = factory_context.factory
    service = (activity.linked_service or UNNAMED_SERVICE).name
    dialect = _get_dialect(factory, service) or "generic"
    definitions = _get_definitions(factory_context, service, dialect)
    catalog = definitions.get_nearest_catalog("/".join(factory.directory)) if definitions else None
    return find_script_parameters(texts, keys, dialect, catalog)


class _ServiceDefinitions:
    """Every definition that may be in a database of one linked service."""

    def __init__(self, index: DefinitionIndex, inline_index: DefinitionIndex, *, is_supplied: bool) -> None:
        self.index = index  # Of `--sql`, or else of the repository.
        self.inline_index = inline_index  # Of the SQL in activities.
        self.is_supplied = is_supplied
        self.dialect = index.dialect
        self._nearest_catalogs: dict[str, SqlCatalog] = {}

    def find_candidates(self, name: str, kinds: frozenset[ObjectKind]) -> list[Definition]:
        """A view or table that an activity creates is a write of that activity, and is not followed."""
        inline = self.inline_index.find_candidates(name, kinds & {*ROUTINE_KINDS, ObjectKind.DATA_SOURCE})
        return self.index.find_candidates(name, kinds) + [definition for definition in inline if not definition.is_drop]

    def get_nearest_catalog(self, path: str) -> SqlCatalog:
        if path not in self._nearest_catalogs:
            self._nearest_catalogs[path] = SqlCatalog(
                self.dialect, self.find_candidates, partial(select_nearest_definition, path)
            )
        return self._nearest_catalogs[path]


class _Attachment:
    def __init__(self, factory_context: FactoryContext, store: Store, definitions: _ServiceDefinitions) -> None:
        self._factory_context = factory_context
        self._store = store
        self._definitions = definitions
        self.catalog = SqlCatalog(
            definitions.dialect, definitions.find_candidates, self._select_definition, self._query_rows
        )

    @cached_property
    def scripts(self) -> list[SqlScript]:
        return self._definitions.index.scripts if self._definitions.is_supplied else self._selector.list_scripts()

    def _select_definition(self, candidates: Sequence[Definition], database: str, referrer: str) -> Match | None:
        """`--sql` overrides what activities create, and that overrides the repository."""
        definitions = self._definitions
        inline = [candidate for candidate in candidates if definitions.inline_index.has_definition(candidate)]
        from_files = [candidate for candidate in candidates if candidate not in inline]
        if definitions.is_supplied and from_files:
            return select_supplied_definition(definitions.index, self._evidence, from_files, database)
        return (
            select_unique_definition(inline)
            if inline
            else self._selector.select_definition(from_files, database, referrer)
        )

    @cached_property
    def _selector(self) -> DefinitionSelector:
        sources = load_sql_sources(self._factory_context.external_inputs.repository)
        return DefinitionSelector(sources, self._definitions.index, self._evidence)

    @cached_property
    def _evidence(self) -> StoreEvidence:
        factory, store, dialect = self._factory_context.factory, self._store, self._definitions.dialect
        service = _get_service_name(self._factory_context, store)
        usage = _get_usage(self._factory_context)
        names = _list_database_names(factory, store, service)
        databases = [name for name in usage.used_services if _get_dialect(factory, name) == dialect]
        other_names = {
            alias.lower()
            for name in databases
            if name != service.casefold()
            for alias in iter_service_aliases(factory, factory.linked_services[name])
        }
        calls = usage.procedure_calls.get(service.casefold(), ()) if store.is_direct else ()
        procedures = frozenset(split_name(call, dialect) for call in calls)
        return StoreEvidence(
            service if store.has_service else "",
            names,
            frozenset(other_names - names),
            procedures,
            factory.directory,
            len(databases) <= 1,
        )

    def _query_rows(self, query: str) -> Sequence[Sequence[str | None]] | None:
        seed_rows = query_seed_rows(self._factory_context, self._store, query) if self.scripts else None
        return [[None if cell is None else str(cell) for cell in row] for row in seed_rows.rows] if seed_rows else None


def _get_usage(factory_context: FactoryContext) -> SqlUsage:
    return factory_context.get_cached(SqlUsage, partial(SqlUsage, factory_context.factory))


def _get_service_name(factory_context: FactoryContext, store: Store) -> str:
    return store.service.removeprefix(factory_context.qualify_name(""))


def _get_attachment(factory_context: FactoryContext, store: Store) -> _Attachment | None:
    def build_attachment() -> _Attachment | None:
        definitions = _get_definitions(factory_context, _get_service_name(factory_context, store), store.kind.language)
        return _Attachment(factory_context, store, definitions) if definitions else None

    return factory_context.get_cached((_Attachment, store.service, store.id, store.named_database), build_attachment)


def _get_definitions(factory_context: FactoryContext, service: str, dialect: str | None) -> _ServiceDefinitions | None:
    if dialect is None or dialect in NON_SQL_LANGUAGES:
        return None
    build_definitions = partial(_build_definitions, factory_context, service, dialect)
    return factory_context.get_cached((_ServiceDefinitions, service.casefold(), dialect), build_definitions)


def _build_definitions(factory_context: FactoryContext, service: str, dialect: str) -> _ServiceDefinitions | None:
    """Return None, with no import of the SQL reader, if there is no SQL for the linked service `service`."""
    repository = factory_context.external_inputs.repository
    supplied = factory_context.external_inputs.definitions.get(factory_context.qualify_name(service).casefold())
    inline_scripts = _get_usage(factory_context).definition_scripts.get(service.casefold(), ())

    def has_sql_files() -> bool:
        return bool(repository.find_by_suffix(".sql", ".dacpac") or repository.list_artifacts("sql_script"))

    if not supplied and not inline_scripts and not factory_context.get_cached("has SQL files", has_sql_files):
        return None
    index = supplied or load_sql_sources(repository).get_index(dialect)
    inline_index = DefinitionIndex(
        [SqlScript(file, partial(str, text)) for file, text in inline_scripts], index.dialect
    )
    return _ServiceDefinitions(index, inline_index, is_supplied=supplied is not None)


def _get_dialect(factory: Factory, service_name: str) -> str | None:
    """Return the SQL dialect of a linked service, which is T-SQL if its type does not say."""
    service = factory.linked_services.get(service_name.casefold())
    if service is None or service.type in ("SqlPool", "FabricConnection"):
        return "tsql"
    kind = LINKED_SERVICE_KINDS.get(service.type.lower())
    return kind.language if kind and kind.language not in NON_SQL_LANGUAGES else None


def _list_database_names(factory: Factory, store: Store, service: str) -> frozenset[str]:
    names = {store.named_database or store.known_database} - {""}
    references = set(names)
    if store.kind.scheme == "fabric":
        references |= {store.server.partition("://")[2], service}
        names.add(service)  # Fabric names a connection to an item after the item.
    names |= {item.name for reference in references for item in find_fabric_items(factory.fabric_items, reference)}
    return frozenset(_GUID_SUFFIX.sub("", name.lower()) for name in names)
