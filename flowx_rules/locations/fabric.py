"""Gives each Fabric lakehouse, warehouse and SQL database one store, identified by the item's logical id."""

from collections.abc import Iterable
from urllib.parse import unquote

from msgspec.structs import replace

from flowx_rules.locations import kinds
from flowx_rules.locations.stores import CONNECTION, Store, build_store_from_fields
from flowx_rules.model import GUID, FabricItem, find_fabric_items

_DATA_ITEM_TYPES = frozenset({"lakehouse", "warehouse", "sqldatabase", "mirroreddatabase"})
_FABRIC_PREFIX = "fabric://"
_SQL_ENDPOINT_SUFFIXES = (".fabric.microsoft.com", ".datawarehouse.pbidedicated.windows.net")


def find_data_item(items: Iterable[FabricItem], reference: str) -> FabricItem | None:
    """Return the one item with data that `reference` denotes: an id, `<name>-<id>`, `<name>.<type>` or a name."""
    name, _, suffix = reference.rpartition(".")
    item_type = suffix if suffix.lower() in _DATA_ITEM_TYPES else ""
    data_items = [item for item in items if item.type.lower() in _DATA_ITEM_TYPES]
    matches = find_fabric_items(data_items, name if item_type else reference, item_type)
    return matches[0] if len({item.logical_id or item.name for item in matches}) == 1 else None


def build_item_store(service: str, item: FabricItem) -> Store:
    kind = kinds.LAKEHOUSE if item.type.lower() == "lakehouse" else kinds.FABRIC_SQL
    server = _FABRIC_PREFIX + (item.logical_id or item.name.lower())
    return Store(kind, service, server, has_address=True, original_database=item.name)


def build_onelake_store(service: str, item_segment: str, items: Iterable[FabricItem]) -> Store:
    """Return the store of the item that a OneLake path names by its id or as `<name>.<type>`."""
    reference = unquote(item_segment)
    if item := find_data_item(items, reference):
        return replace(build_item_store(service, item), kind=kinds.LAKEHOUSE)
    return build_store_from_fields(service, kinds.LAKEHOUSE, artifactid=reference)


def normalize_fabric_store(store: Store, items: Iterable[FabricItem]) -> Store:
    """Return `store` with the id of the Fabric item that it denotes, or unchanged if it denotes none of `items`."""
    reference = _get_item_reference(store)
    item = find_data_item(items, reference) if reference else None
    if item is None:
        return store
    item_store = build_item_store(store.service, item)
    kind = store.kind if store.kind.scheme == "fabric" else item_store.kind
    return replace(item_store, kind=kind, root=store.root, is_direct=store.is_direct, original_host=store.original_host)


def _get_item_reference(store: Store) -> str:
    database = store.known_database
    if store.server.startswith(_FABRIC_PREFIX):
        return database or store.server.removeprefix(_FABRIC_PREFIX)
    if store.original_host.endswith(_SQL_ENDPOINT_SUFFIXES):
        return database
    # A connection hides its server, but only a Fabric SQL database is named `<name>-<id>`.
    if store.server.startswith(CONNECTION) and GUID.fullmatch(database[-36:]):
        return database
    return ""
