"""Dataset names as OpenLineage's Spark and dbt integrations give them, so that a catalogue joins the datasets."""

from collections import defaultdict
from typing import NamedTuple

from flowx_rules.facts.accesses import index_locations
from flowx_rules.locations import Location, Store
from flowx_rules.reports.model import AssetKey, ReportModel
from flowx_rules.symbolic.rendering import render_signature

_BLOB_SERVICE_TYPES = frozenset({"azureblobstorage", "azurestorage"})
_SYNAPSE_SERVICE_TYPES = frozenset({"azuresqldw", "sqlpool"})
_SYNAPSE_DOMAIN = ".sql.azuresynapse.net"
_FABRIC_WAREHOUSE_DOMAINS = (".datawarehouse.fabric.microsoft.com", ".datawarehouse.pbidedicated.windows.net")
# These compare names without regard to letter case, and keep the case in which a table was created.
_CASE_PRESERVING_SCHEMES = frozenset({"mssql", "fabric", "mysql"})


class DatasetName(NamedTuple):
    namespace: str
    name: str


class _StoreDescription(NamedTuple):
    store: Store
    service_types: set[str]
    original_host: str
    original_database: str


def resolve_dataset_names(model: ReportModel) -> dict[AssetKey, DatasetName]:
    """Return one name for each asset, however many spellings it has.

    An asset has none if its name is too dynamic to join on, or if only a user's rule defines it.
    """
    analysis = model.analysis
    locations = index_locations(analysis.fact_source.trace, analysis.declared_accesses)
    stores = _describe_stores(model, {location.store for location in locations.values()})
    original_names = dict(model.get_rows("original_name"))
    written_locations = {location for _, _, location in model.get_rows("writes")}
    candidates = defaultdict(list)
    for location_id, store_id in model.get_rows("openlineage_dataset"):
        location = locations.get(location_id)
        if location and store_id in stores and location_id in model.assets_by_location:
            original_name = original_names.get(location_id, location.signature)
            # Spark names a table by its directory. Among other spellings, a writer's is the likeliest to be exact.
            rank = location.shape == "table", location_id not in written_locations
            name = _name_location(stores[store_id], location, original_name)
            candidates[model.assets_by_location[location_id]].append((rank, name))
    return {asset: min(ranked_names)[1] for asset, ranked_names in candidates.items()}


def _describe_stores(model: ReportModel, stores: set[Store]) -> dict[str, _StoreDescription]:
    export = model.analysis.export
    service_types = {
        export.qualify_name(factory, service.name): service.type.lower()
        for factory in export.factories
        for service in factory.linked_services.values()
    }
    spellings = defaultdict(list)
    for store in sorted(stores, key=lambda store: (store.service, store.text)):
        spellings[store.id].append(store)
    return {
        store_id: _StoreDescription(
            store=same_stores[0],
            service_types={service_types.get(store.service, "") for store in same_stores},
            original_host=max(render_signature(store.original_host) for store in same_stores),
            original_database=min(
                filter(None, (render_signature(store.original_database) for store in same_stores)), default=""
            ),
        )
        for store_id, same_stores in spellings.items()
    }


def _name_location(description: _StoreDescription, location: Location, original_name: str) -> DatasetName:
    store = description.store
    if not store.has_address or store.is_dynamic:
        return DatasetName(store.id, _join_name_parts(location.store.named_database, location.signature))
    if location.shape != "table":
        return _name_file(description, location)
    scheme, _, address = store.server.partition("://")
    database, table = render_signature(store.known_database), location.signature
    if scheme in _CASE_PRESERVING_SCHEMES:
        table = original_name
        if scheme == "fabric" or description.original_database.lower() == database:
            database = description.original_database
    if scheme == "oracle":
        database = database or address.partition("/")[2]  # The service name.
    if store.kind.default_port and not database:
        # The login determines the database, and tables of two databases must not share a name.
        return DatasetName(store.id, _join_name_parts(location.store.named_database, table))
    return _name_table(description, database, table)


def _name_file(description: _StoreDescription, location: Location) -> DatasetName:
    store = description.store
    scheme, _, host = store.server.partition("://")
    container, _, path = location.signature.partition("/")
    if scheme == "abfss" and container:
        # An account has one scheme. Otherwise a file written as a blob and read from the lake would be two datasets.
        if description.service_types <= _BLOB_SERVICE_TYPES:
            return DatasetName(f"wasbs://{container}@{host.replace('.dfs.', '.blob.', 1)}", path or "/")
        # Spark keeps the leading slash for this scheme, and removes it for wasbs, s3 and gs.
        return DatasetName(f"abfss://{container}@{host}", f"/{path}")
    if host == store.kind.public_host and container:
        return DatasetName(f"{scheme}://{container}", path or "/")
    return DatasetName(store.id, location.signature)


def _name_table(description: _StoreDescription, database: str, table: str) -> DatasetName:
    store = description.store
    scheme, _, address = store.server.partition("://")
    host, _, instance = address.partition("/")
    qualified_name = _join_name_parts(database, table)
    endpoint = description.original_host.lower()
    if endpoint.endswith(_FABRIC_WAREHOUSE_DOMAINS) and database:
        return DatasetName(f"fabric-warehouse://{endpoint}", qualified_name)
    port = f":{store.kind.default_port}" if store.kind.default_port and ":" not in host else ""
    if description.service_types & _SYNAPSE_SERVICE_TYPES or host.endswith(_SYNAPSE_DOMAIN):
        # The convention omits a dedicated pool's name, but one serverless endpoint has many databases.
        return DatasetName(f"sqlserver://{host}{port}", qualified_name if "-ondemand." in host else table)
    match scheme:
        case "fabric":
            return DatasetName(store.id, table)
        case "azurecosmos":
            return DatasetName(f"{scheme}://{host}/dbs/{database or '<P>'}", f"colls/{table}")
        case "azurekusto":
            return DatasetName(store.server, f"{database}/{table}" if database else table)
        case "bigquery":
            return DatasetName(scheme, qualified_name)
        case "snowflake":
            return DatasetName(
                f"{scheme}://{_complete_snowflake_account(host)}", _join_name_parts(database.upper(), table)
            )
        case "oracle":
            return DatasetName(f"{scheme}://{host}{port}", qualified_name)
    return DatasetName(f"{scheme}://{host}{port}/{instance}".removesuffix("/"), qualified_name)


def _complete_snowflake_account(account: str) -> str:
    """Return `organization-account`, or a locator as `locator.region.cloud` with the defaults that dbt applies."""
    name, *suffixes = account.removesuffix(".privatelink").split(".")
    if "-" in name:
        return name
    defaults = ["us-west-1", "aws"]
    return ".".join([name, *suffixes, *defaults[len(suffixes) :]])


def _join_name_parts(*parts: str) -> str:
    return ".".join(filter(None, parts))
