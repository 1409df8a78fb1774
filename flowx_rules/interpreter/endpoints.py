"""The source or sink of a Copy, Lookup or data flow: a store, and the evaluated properties that locate data in it."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.linked_services import resolve_activity_store, resolve_workspace_database
from flowx_rules.interpreter.parameters import bind_record
from flowx_rules.languages.pipeline_expressions import evaluate_text
from flowx_rules.locations import Location, Store, kinds
from flowx_rules.locations.dataset_fields import (
    COMPRESSION_EXTENSIONS,
    CONTAINER_FIELDS,
    DATABASE_QUALIFIED_TYPES,
    EXTENSIONS,
    FILE_FIELDS,
    FOLDER_FIELDS,
    INTERNALLY_COMPRESSED_FORMATS,
    SCHEMA_FIELDS,
    TABLE_FIELDS,
    URL_FIELDS,
)
from flowx_rules.locations.paths import build_url_location
from flowx_rules.locations.tables import build_dataset_table_location
from flowx_rules.model import Dataset, Properties, Reference

_DATASET_CACHE_SIZE = 4096
_PATH_FIELDS = (*CONTAINER_FIELDS, *FOLDER_FIELDS, *FILE_FIELDS, "prefix", "fileFilter")
_LOCATION_FIELDS = frozenset({*_PATH_FIELDS, *URL_FIELDS, *SCHEMA_FIELDS, *TABLE_FIELDS, "database"})


class Endpoint(Struct, frozen=True):
    store: Store
    fields: Mapping[str, str]  # The evaluated properties that locate the data.
    format: str = ""  # Lower case: a dataset's type, or a data flow's `format`.
    dataset: str = ""
    compression_extension: str = ""
    definition: Dataset | None = None  # None for an inline endpoint of a data flow.

    @property
    def is_archive(self) -> bool:
        return self.compression_extension in (".zip", ".tar", ".tar.gz")

    def get_first_field(self, names: tuple[str, ...]) -> str:
        return next(filter(None, map(self.fields.get, names)), "")

    @property
    def container(self) -> str:
        return self.get_first_field(CONTAINER_FIELDS)

    @property
    def folder(self) -> str:
        return self.get_first_field(FOLDER_FIELDS)

    @property
    def file(self) -> str:
        return self.get_first_field(FILE_FIELDS)

    @property
    def extensions(self) -> tuple[str, ...]:
        return EXTENSIONS.get(self.format, ())

    @property
    def is_file_based(self) -> bool:
        kind = self.store.kind
        # A lakehouse has both tables and files.
        return kind.content_type == "files" or (kind.has_containers and not self.get_first_field(TABLE_FIELDS))

    def get_object_location(self) -> Location | None:
        """Return the table or URL that the endpoint names, if any."""
        if self.store.kind.content_type == "urls":
            return build_url_location(self.store, self.get_first_field(URL_FIELDS))
        table = self.get_first_field(TABLE_FIELDS)
        if not table and self.store.kind.scheme == "azurecosmos":
            table = self.container
        if not table:
            return None
        schema = self.get_first_field(("database",) if self.format in DATABASE_QUALIFIED_TYPES else SCHEMA_FIELDS)
        return build_dataset_table_location(self.store, schema, table)


@lru_cache(maxsize=_DATASET_CACHE_SIZE)
def get_location_properties(dataset: Dataset) -> dict[str, Json]:
    """Return the properties of `dataset` that locate data, sorted by name."""
    properties = {**dataset.type_properties, **get_object(dataset.type_properties, "location")}
    names = sorted(properties.keys() & _LOCATION_FIELDS)
    return {name: properties[name] for name in names if not isinstance(properties[name], list)}


def resolve_dataset_endpoint(context: ActivityContext, reference: Reference | None) -> Endpoint | None:
    if reference is None:
        context.record_unresolved("missing_definition", "no dataset is named")
        return None
    dataset = context.factory_context.factory.datasets.get(reference.name.casefold())
    if dataset is None:
        context.record_unresolved("missing_definition", f"dataset {reference.name}")
        return None
    arguments = bind_record(dataset.parameters, reference.arguments, context.scope, dataset.name)
    scope = context.scope.bind_context("dataset", arguments)
    fields = {name: evaluate_text(json, scope) for name, json in get_location_properties(dataset).items()}
    store = resolve_activity_store(context, dataset.linked_service, _get_fallback_kind(dataset), scope)
    if store is None:
        return None
    name = "" if dataset.inline else context.factory_context.qualify_name(dataset.name)
    return Endpoint(store, fields, dataset.type.lower(), name, _get_compression_extension(dataset), dataset)


@lru_cache(maxsize=_DATASET_CACHE_SIZE)
def _get_fallback_kind(dataset: Dataset) -> kinds.StoreKind:
    location = get_object(dataset.type_properties, "location")
    default_kind = kinds.OTHER_FILES if location else kinds.OTHER_TABLES
    return kinds.DATASET_KINDS.get(str(location.get("type", dataset.type)).lower(), default_kind)


@lru_cache(maxsize=_DATASET_CACHE_SIZE)
def _get_compression_extension(dataset: Dataset) -> str:
    if dataset.type.lower() in INTERNALLY_COMPRESSED_FORMATS:
        return ""
    properties = dataset.type_properties
    codec = get_object(properties, "compression").get("type") or properties.get("compressionCodec")
    return COMPRESSION_EXTENSIONS.get(str(codec).lower(), "")


def resolve_inline_endpoint(context: ActivityContext, service: Reference, properties: Properties) -> Endpoint | None:
    fields = {name: value for name, value in properties.items() if name in _LOCATION_FIELDS}
    has_path = any(name in properties for name in (*_PATH_FIELDS, "wildcardPaths"))
    default_kind = kinds.LAKE if has_path else kinds.OTHER_TABLES
    fallback_kind = kinds.DATASET_KINDS.get(properties.get("store", "").lower(), default_kind)
    store = resolve_activity_store(context, service, fallback_kind, context.scope)
    return Endpoint(store, fields, properties.get("format", "").lower()) if store else None


def resolve_workspace_endpoint(context: ActivityContext, properties: Properties) -> Endpoint:
    database = properties.get("database", "")
    is_lake = properties.get("databaseType", "").lower() == "spark"
    schema = database if is_lake else properties.get("schemaName", "")
    store = resolve_workspace_database(context, database, is_lake=is_lake)
    return Endpoint(store, {"schemaName": schema, "tableName": properties.get("tableName", "")})
