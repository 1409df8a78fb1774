"""Resolves a reference to a linked service to a store."""

import re

from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.parameters import bind_record
from flowx_rules.languages.pipeline_expressions import Scope, evaluate_text
from flowx_rules.languages.pipeline_expressions.values import compute_fingerprint
from flowx_rules.locations import Store, kinds
from flowx_rules.locations.addresses import parse_address
from flowx_rules.locations.fabric import build_item_store, find_data_item, normalize_fabric_store
from flowx_rules.locations.kinds import StoreKind
from flowx_rules.locations.stores import (
    CONNECTION,
    KEY_VAULT,
    SYNAPSE_CATALOG,
    build_store,
    build_store_from_fields,
    drop_deployment_placeholder,
)
from flowx_rules.model import Export, LinkedService, Reference, parse_reference
from flowx_rules.symbolic.origins import LibraryVariable
from flowx_rules.symbolic.secrets import reveal_secret_name
from flowx_rules.symbolic.slots import find_slots

# Types of linked service that are not in the table of kinds, but whose SQL is still T-SQL.
_SQL_SERVER_TYPE = re.compile(r"^$|fabric|synapse|warehouse|sqlserver|azuresql|sqlanalytics", re.IGNORECASE)


def resolve_activity_store(
    context: ActivityContext, service: Reference | None, fallback_kind: StoreKind, scope: Scope
) -> Store | None:
    """Return the store of `service`, and record a blind spot if the export does not define it."""
    if service is None:
        context.record_unresolved("missing_definition", "no linked service is named")
        return None
    if service.name.casefold() not in context.factory_context.factory.linked_services:
        context.record_unresolved("missing_definition", f"linked service {service.name}")
    return resolve_store(context.factory_context, service, fallback_kind, scope)


def resolve_store(context: FactoryContext, service: Reference, fallback_kind: StoreKind, scope: Scope) -> Store:
    """Return the store of `service`. Its kind is `fallback_kind` if the linked service's type does not decide it."""
    definition = _get_definition(context, service)
    if definition.parameters or definition.inline or service.arguments:
        return _resolve_definition(context, definition, service, fallback_kind, scope)
    cache_key = (definition.name, fallback_kind)
    if cache_key not in context.stores:
        context.stores[cache_key] = _resolve_definition(context, definition, service, fallback_kind, scope)
    return context.stores[cache_key]


def _resolve_definition(
    context: FactoryContext, definition: LinkedService, service: Reference, fallback_kind: StoreKind, scope: Scope
) -> Store:
    if definition.type == "SqlPool" and (server := _find_workspace_sql_service(context)):
        pool = Reference(server, {"DBName": definition.type_properties.get("database")})
        return resolve_store(context, pool, fallback_kind, scope)
    kind = _select_kind(definition, fallback_kind)
    arguments = bind_record(definition.parameters, service.arguments, scope, definition.name)
    # Only an inline linked service can reference more than its arguments.
    is_cacheable = not definition.inline and len(arguments) >= len(definition.parameters)
    cache_key = (definition.name, kind, compute_fingerprint(dict(arguments)))
    if is_cacheable and cache_key in context.stores:
        return context.stores[cache_key]

    service_scope = scope.bind_context("linkedservice", arguments)
    properties = {name.lower(): json for name, json in definition.type_properties.items()}

    def get_field(name: str) -> str:
        if name == "connectionstring" and "connection" in properties:
            return CONNECTION + evaluate_text(properties["connection"], service_scope)
        return _evaluate_field(context, properties[name], service_scope) if name in properties else ""

    include_login = bool(kind.login_fields) and _has_several_logins(context.export, definition)
    name = context.qualify_name(definition.name)
    store = build_store(name, kind, get_field, arguments, definition.runtime, include_login=include_login)
    store = normalize_fabric_store(store, context.factory.fabric_items)
    if store.is_dynamic:
        store = _scope_by_library_variables(store)
    if is_cacheable:
        context.stores[cache_key] = store
    return store


def _scope_by_library_variables(store: Store) -> Store:
    """A library variable has one value in all pipelines, so it identifies the store whatever its alias."""
    variables = []
    for slot in find_slots(store.text):
        if len(slot.sources) != 1 or not isinstance(variable := slot.sources[0], LibraryVariable):
            return store
        variables.append(f"{variable.library}/{variable.name}")
    return replace(store, dynamic_scope=f"libraryvariable:{', '.join(variables)}")


def _select_kind(definition: LinkedService, fallback_kind: StoreKind) -> StoreKind:
    kind = kinds.LINKED_SERVICE_KINDS.get(definition.type.lower())
    if kind is None:
        is_other_dialect = fallback_kind.language == "tsql" and not _SQL_SERVER_TYPE.search(definition.type)
        return kinds.OTHER_TABLES if is_other_dialect else fallback_kind
    if kind.azure_endpoint and fallback_kind.azure_endpoint:
        return fallback_kind  # One account has blobs, files and tables. The dataset selects the service.
    return kind


def _has_several_logins(export: Export, definition: LinkedService) -> bool:
    """Return whether the export can reach the host of `definition` as more than one user."""
    host = str(definition.type_properties.get("host")).lower()
    logins = {
        str(service.type_properties.get("userName"))
        for factory in export.factories
        for service in factory.linked_services.values()
        if service.type == definition.type and str(service.type_properties.get("host")).lower() == host
    }
    return len(logins) > 1 or any("linkedService()" in login for login in logins)


def resolve_workspace_database(context: ActivityContext, database: str, *, is_lake: bool) -> Store:
    """Return the store of a Synapse data flow's Workspace DB, which has no linked service."""
    factory_context = context.factory_context
    if is_lake:
        return build_synapse_catalog_store(factory_context)
    if server := _find_workspace_sql_service(factory_context):
        return resolve_store(factory_context, Reference(server, {"DBName": database}), kinds.SQL_SERVER, context.scope)
    # The inline linked service of a SQL pool has the name of the pool.
    return build_store_from_fields(factory_context.qualify_name(database), kinds.SQL_SERVER, database=database)


def build_synapse_catalog_store(context: FactoryContext) -> Store:
    """Return the store of the Spark tables of a Synapse workspace."""
    return build_store_from_fields(context.qualify_name(SYNAPSE_CATALOG), kinds.HIVE)


def _find_workspace_sql_service(context: FactoryContext) -> str | None:
    """Return the linked service that Synapse creates for the SQL pools of a workspace."""
    names = [name for name in context.factory.linked_services if name.endswith("-workspacedefaultsqlserver")]
    return names[0] if len(names) == 1 else None


def resolve_fabric_item(context: ActivityContext, query_store: Store, name: str) -> Store | None:
    """Return the item that a query calls `name`, in the workspace of `query_store`, which runs the query."""
    factory_context = context.factory_context
    services = factory_context.factory.linked_services
    own_service = services.get(query_store.service.removeprefix(factory_context.qualify_name("")).casefold())
    named_service = services.get(name)
    if own_service and named_service and _get_workspace_id(own_service) == _get_workspace_id(named_service):
        store = resolve_store(factory_context, Reference(named_service.name), query_store.kind, context.scope)
        if store.kind.scheme == query_store.kind.scheme:
            return store
    if item := find_data_item(factory_context.factory.fabric_items, name):
        return replace(build_item_store(query_store.service, item), is_direct=False)
    return None


def _get_workspace_id(service: LinkedService) -> Json:
    return service.type_properties.get("workspaceId")


def _get_definition(context: FactoryContext, service: Reference) -> LinkedService:
    name = service.name.casefold()
    return context.factory.linked_services.get(name) or LinkedService(name, "", "", {})


def _evaluate_field(context: FactoryContext, json: Json, scope: Scope) -> str:
    field_type = json.get("type") if isinstance(json, dict) else None
    if field_type == "SecureString":
        return evaluate_text(json.get("value"), scope)
    if field_type == "AzureKeyVaultSecret":
        secret_name = reveal_secret_name(evaluate_text(json.get("secretName"), scope))
        vault_name = _resolve_vault_name(context, parse_reference(json.get("store")), scope)
        return f"{KEY_VAULT}{vault_name}/{secret_name}" if secret_name else ""
    return evaluate_text(json, scope)


def _resolve_vault_name(context: FactoryContext, vault: Reference | None, scope: Scope) -> str:
    definition = _get_definition(context, vault or Reference(""))
    arguments = bind_record(definition.parameters, vault.arguments if vault else {}, scope, definition.name)
    url = evaluate_text(definition.type_properties.get("baseUrl"), scope.bind_context("linkedservice", arguments))
    host = parse_address(drop_deployment_placeholder(url)).host
    return host.removesuffix(".vault.azure.net") or context.qualify_name(definition.name)
