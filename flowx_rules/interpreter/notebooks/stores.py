"""The stores of a factory, and which of them a notebook means when its code shows only part of an address."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.linked_services import resolve_store
from flowx_rules.interpreter.parameters import make_library_value
from flowx_rules.languages.pipeline_expressions import EvaluationPath, Scope
from flowx_rules.languages.pipeline_expressions.values import PartialRecord
from flowx_rules.languages.python.effects import Connection
from flowx_rules.languages.python.source import Lakehouse
from flowx_rules.locations import Store, kinds
from flowx_rules.locations.dataset_fields import CONTAINER_FIELDS
from flowx_rules.locations.fabric import build_item_store, find_data_item, normalize_fabric_store
from flowx_rules.locations.stores import (
    CODE_SERVICE,
    CONNECTION,
    KEY_VAULT,
    build_connection_store,
    build_store_from_fields,
)
from flowx_rules.model import Dataset, Reference
from flowx_rules.symbolic.slots import SLOT, has_slot, is_slot, make_slot

_SCHEMES_BY_CONNECTOR = {"snowflake": "snowflake", "cosmos": "azurecosmos", "kusto": "azurekusto"}
_ANY_CONTAINER = "*"
_UNKNOWN_VAULT = "code"


class StoreMatch(NamedTuple):
    store: Store
    assumption: str = ""  # Why the store is only likely.


class FactoryStores:
    def __init__(self, context: FactoryContext) -> None:
        self._context = context
        # A Fabric connection may be addressed by the library variables of any pipeline.
        pipelines = context.factory.pipelines.values()
        library_values = {
            alias: make_library_value(variable)
            for pipeline in pipelines
            for alias, variable in pipeline.library_variables.items()
        }
        pipeline_record = PartialRecord(
            CODE_SERVICE, {"libraryVariables": PartialRecord("libraryVariables", library_values)}
        )
        self._scope = Scope(EvaluationPath(CODE_SERVICE), {"pipeline": pipeline_record})

    def resolve_service(self, reference: Reference, kind: kinds.StoreKind = kinds.OTHER_TABLES) -> Store:
        return resolve_store(self._context, reference, kind, self._scope)

    @cached_property
    def _stores(self) -> list[Store]:
        """The distinct stores of the factory's linked services."""
        services = self._context.factory.linked_services.values()
        stores = (
            self.resolve_service(Reference(service.name))
            for service in services
            if service.type.lower() in kinds.LINKED_SERVICE_KINDS or service.inline
        )
        return list({store.id: store for store in stores}.values())

    @cached_property
    def _accounts(self) -> list[Store]:
        return [store for store in self._stores if store.kind.scheme == kinds.LAKE.scheme and not store.is_dynamic]

    def find_account_by_name(self, name: str) -> Store | None:
        return next((store for store in self._accounts if store.server.startswith(f"abfss://{name.lower()}.")), None)

    def is_known_account(self, store: Store) -> bool:
        return any(store.id == account.id for account in self._accounts)

    def find_default_account(self) -> Store | None:
        """Return the primary storage account of a Synapse workspace."""
        names = [name for name in self._context.factory.linked_services if name.endswith("-workspacedefaultstorage")]
        return self.resolve_service(Reference(names[0])) if len(names) == 1 else None

    def find_account_of_container(self, container: str) -> Store | None:
        """Return the only account that has `container`, or else the only one whose containers are parameters."""
        for key in (container.lower(), _ANY_CONTAINER):
            if accounts := self._accounts_by_container.get(key):
                return next(iter(accounts.values())) if len(accounts) == 1 else None
        return None

    def guess_account(self, container: str) -> Store | None:
        """Return the account that code most likely means when it gets the account's name at run time."""
        only_account = self._accounts[0] if len(self._accounts) == 1 else None
        return only_account or self.find_account_of_container(container) or self.find_default_account()

    @cached_property
    def _accounts_by_container(self) -> dict[str, dict[str, Store]]:
        factory = self._context.factory
        arguments: dict[str, list[Json]] = {}
        for pipeline in factory.pipelines.values():
            for activity in pipeline.iter_activities():
                for reference in (*activity.inputs, *activity.outputs):
                    arguments.setdefault(reference.name.casefold(), []).append(reference.arguments)
        accounts: dict[str, dict[str, Store]] = {}
        for name, dataset in factory.datasets.items():
            if (
                dataset.linked_service
                and (store := self.resolve_service(dataset.linked_service)).kind.scheme == kinds.LAKE.scheme
            ):
                for container in _iter_containers(dataset, arguments.get(name, [])):
                    accounts.setdefault(container, {})[store.id] = store
        return accounts

    def find_lakehouse(self, lakehouse: Lakehouse) -> Store | None:
        """Return the store of a Fabric item that the repository or a pipeline knows by that id or name."""
        factory = self._context.factory
        for reference in filter(None, lakehouse):
            if item := find_data_item(factory.fabric_items, reference):
                return build_item_store(CODE_SERVICE, item)
        store = (
            build_store_from_fields(CODE_SERVICE, kinds.LAKEHOUSE, artifactid=lakehouse.id) if lakehouse.id else None
        )
        service = factory.linked_services.get(lakehouse.name.casefold())
        if service is not None and (store is None or all(store.id != other.id for other in self._stores)):
            service_store = self.resolve_service(Reference(service.name))
            if service_store.kind.scheme == kinds.LAKEHOUSE.scheme:
                return build_store_from_fields(
                    CODE_SERVICE, service_store.kind, artifactid=service_store.server.partition("://")[2]
                )
        return store

    def resolve_connection(self, connection: Connection) -> StoreMatch:
        """Return the database that `connection` reaches. Its address is never shown, since it may hold a password."""
        if connection.linked_service:
            store = self.resolve_service(Reference(connection.linked_service), kinds.SQL_SERVER)
            return StoreMatch(_select_database(store, connection.database))
        if connection.secret:
            secret_path = f"/{connection.secret.lower()}"
            for store in self._stores:
                if store.server.startswith(KEY_VAULT) and store.server.endswith(secret_path):
                    return StoreMatch(store)
        store = _mark_unknown_server(self._build_connection_store(connection))
        if same_store := next((other for other in self._stores if other.id == store.id), None):
            return StoreMatch(same_store)
        candidates = [other for other in self._stores if _may_be_same_database(store, other)]
        named_candidates = [
            other for other in candidates if store.known_database and store.known_database == other.known_database
        ]
        candidates = named_candidates or candidates
        if len(candidates) == 1:
            return StoreMatch(
                candidates[0], f"a database connection is taken to be linked service {candidates[0].service}"
            )
        return StoreMatch(store)

    def _build_connection_store(self, connection: Connection) -> Store:
        address = connection.address
        if scheme := _SCHEMES_BY_CONNECTOR.get(connection.connector):
            kind = next(kind for kind in kinds.LINKED_SERVICE_KINDS.values() if kind.scheme == scheme)
            return build_store_from_fields(
                CODE_SERVICE, kind, **{kind.host_fields[0]: address, "database": connection.database}
            )
        if connection.secret:
            return Store(
                kinds.SQL_SERVER,
                CODE_SERVICE,
                f"{KEY_VAULT}{_UNKNOWN_VAULT}/{connection.secret.lower()}",
                connection.database.lower(),
            )
        store = build_connection_store(CODE_SERVICE, "" if is_slot(address) else address)
        if store.kind is kinds.OTHER_TABLES:
            store = build_store_from_fields(CODE_SERVICE, kinds.SQL_SERVER, connectionstring=address)
        return normalize_fabric_store(_select_database(store, connection.database), self._context.factory.fabric_items)


def get_factory_stores(context: FactoryContext) -> FactoryStores:
    return context.get_cached(FactoryStores, lambda: FactoryStores(context))


def _mark_unknown_server(store: Store) -> Store:
    """Give a slot to a store without an address, so that it is a blind spot and gives no proven edge."""
    if store.has_address or store.server.startswith((KEY_VAULT, CONNECTION)):
        return store
    return replace(store, server=f"{store.kind.scheme}://{make_slot('server')}", has_address=True)


def _select_database(store: Store, database: str) -> Store:
    return store.copy_with_database(database) if database else store


def has_known_server(store: Store) -> bool:
    return store.has_address and not has_slot(store.server)


def _may_be_same_database(store: Store, other: Store) -> bool:
    """Return whether the known parts of the two addresses agree, and one of them is incomplete."""
    if store.kind.language != other.kind.language or other.kind.content_type != "tables" or other.kind.has_containers:
        return False
    if has_known_server(store) and has_known_server(other) and store.server != other.server:
        return False
    return not store.known_database or not other.known_database or store.known_database == other.known_database


def _iter_containers(dataset: Dataset, argument_sets: list[Json]) -> Iterator[str]:
    """Yield the containers that `dataset` names, directly or through the literal arguments of its parameters."""
    fields = {**dataset.type_properties, **get_object(dataset.type_properties, "location")}
    json = next(filter(None, map(fields.get, (*CONTAINER_FIELDS, "folderPath"))), "")
    text = str(get_object(json).get("value", json))
    if "@" not in text:
        yield text.strip("/").partition("/")[0].lower()
        return
    for arguments in argument_sets:
        values = [value for name, value in get_object(arguments).items() if f"().{name}".lower() in text.lower()]
        is_literal = bool(values) and isinstance(values[0], str) and "@" not in values[0] and not SLOT.search(values[0])
        yield values[0].strip("/").partition("/")[0].lower() if is_literal else _ANY_CONTAINER
