"""Identifies the store that a linked service connects to. Only the fields that its `StoreKind` lists are kept."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.common.redaction import is_credential_name, is_secret_name, redact_text
from flowx_rules.languages.pipeline_expressions.values import Value, compute_fingerprint
from flowx_rules.languages.sql import split_name
from flowx_rules.locations import kinds
from flowx_rules.locations.addresses import (
    Address,
    is_address,
    parse_address,
    parse_connection_string,
    parse_oracle_address,
    parse_url_query,
)
from flowx_rules.locations.kinds import StoreKind
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import SLOT, SlotKind, compute_digest, find_slots, has_slot

# Prefixes of an address that is stored outside the export.
KEY_VAULT = "keyvault://"
CONNECTION = "connection://"

# The name of the Spark catalog of a Synapse workspace, which has no linked service.
SYNAPSE_CATALOG = "Workspace DB"
# The `service` of a store that code names without a linked service. No linked service can have this name.
CODE_SERVICE = "<code>"

# Returns the text of a linked service's field by its lower-case name. A Key Vault secret is `keyvault://vault/name`.
type FieldGetter = Callable[[str], str]

_LINKED_SERVICE_PREFIX = "linkedservice:"
_CODE_SCOPE = "code"
_PLAIN_VALUE = re.compile(r"[\w.$ -]{0,64}")
_PLAIN_NAME = re.compile(r"[\w$]+")
_LOCAL_HOST = re.compile(r"localhost|127\.0\.0\.1|\.|[a-z]")
_USER_NAME = re.compile(r"user|login|uid", re.IGNORECASE)
_STORAGE_HOST = re.compile(r"(?P<account>[^.]+)(?:\.privatelink)?\.(?:blob|dfs|file|table)\.(?P<suffix>.+)")
_WEBHDFS_ROOT = ("webhdfs", "v1")


class Store(Struct, frozen=True, dict=True, cache_hash=True):
    kind: StoreKind
    service: str  # The linked service that connects to it.
    server: str  # `scheme://host`, a Key Vault secret, or the linked service if the address is unknown.
    database: str = ""
    root: tuple[str, ...] = ()  # Segments that the linked service prepends to every path.
    has_address: bool = False  # `server` is a real address.
    is_direct: bool = True  # False for a store that a query or a URL names.
    schema: str = ""  # The linked service's own default schema.
    named_database: str = ""  # The database that a query names, if the linked service's database is unknown.
    url_query: tuple[str, ...] = ()  # The redacted query parameters of the linked service's URL.
    original_host: str = ""  # The host before normalization, such as a `.blob.` host or a Fabric SQL endpoint.
    original_database: str = ""  # `database` before case folding.
    dynamic_scope: str = ""  # Replaces the linked service in the id of a store that has a slot.

    @cached_property
    def text(self) -> str:
        return f"{self.server}/{self.database}" if self.database else self.server

    @cached_property
    def is_dynamic(self) -> bool:
        return has_slot(self.text)

    @cached_property
    def id(self) -> str:
        """The id of a store with a slot includes its linked service, so it equals no store of another service."""
        signature = render_signature(self.text)
        scope = self.dynamic_scope or _format_service_id(self.service)
        if self.is_dynamic and not signature.startswith(scope):
            return f"{scope}({signature})"
        return signature

    @property
    def has_service(self) -> bool:
        return self.service != CODE_SERVICE

    @property
    def known_database(self) -> str:
        return "" if has_slot(self.database) or self.database.startswith(_LINKED_SERVICE_PREFIX) else self.database

    def copy_with_database(self, database: str) -> Store:
        """Return the store of a qualified name such as `database.schema.table`."""
        folded_database = database.lower()
        if not folded_database or folded_database == self.database:
            return self
        if self.kind.is_single_database and not self.known_database:
            return self if has_slot(database) else replace(self, named_database=folded_database)
        return replace(self, database=folded_database, original_database=database, is_direct=False)


class _ConnectionFields:
    """The properties of a linked service, with the keys of its connection string as fallback."""

    def __init__(self, get_field: FieldGetter) -> None:
        self._get_field = get_field
        connection_string = get_field("connectionstring")
        # Other text without key-value pairs is not an address: it may be a bare key or a placeholder.
        is_opaque = connection_string.startswith((KEY_VAULT, CONNECTION)) or SLOT.fullmatch(connection_string)
        self.opaque_address = connection_string if is_opaque else ""
        self.pairs = {} if is_opaque else parse_connection_string(connection_string)

    def get_first(self, names: tuple[str, ...]) -> str:
        return next(filter(None, (self._get_field(name) or self.pairs.get(name) for name in names)), "")


def build_store(
    service: str,
    kind: StoreKind,
    get_field: FieldGetter,
    arguments: Mapping[str, Value],
    runtime: str = "",
    *,
    include_login: bool = False,
) -> Store:
    """`runtime` is the integration runtime, which qualifies `localhost`, a drive letter or an ODBC data source name."""
    fields = _ConnectionFields(get_field)
    kind = _refine_kind(kind, fields)
    host = fields.get_first(kind.host_fields) or fields.opaque_address or kind.public_host
    database = drop_deployment_placeholder(fields.get_first(kind.database_fields))
    database = database if is_address(database) and redact_text(database) == database else ""
    container = drop_deployment_placeholder(fields.get_first(kind.container_fields))
    store = Store(
        kind,
        service,
        _format_service_id(service, arguments),
        database.lower(),
        root=(container,) if container else (),
        schema=_parse_default_schema(kind, fields),
        original_database=database,
    )
    if host.startswith((KEY_VAULT, CONNECTION)):
        return replace(store, server=host.lower())
    if not host and is_address(data_source_name := drop_deployment_placeholder(fields.pairs.get("dsn", ""))):
        return replace(store, server=f"{CONNECTION}dsn:{data_source_name}({runtime})".removesuffix("()").lower())

    address = parse_oracle_address(host) if kind.scheme == "oracle" else parse_address(host)
    if not drop_deployment_placeholder(address.host):
        return store
    original_host = parse_address(fields.get_first(("endpoint",))).host if kind.scheme == "fabric" else address.host
    if kind.azure_endpoint:
        address = _normalize_storage_account(address, kind, fields.pairs.get("endpointsuffix", "core.windows.net"))
    server = f"{kind.scheme}://{_format_authority(address, kind, fields, runtime)}"
    if include_login and (login := fields.get_first(kind.login_fields)):
        server += f"(login {_redact_value(login)})"
    store = replace(store, server=server, has_address=True, original_host=original_host)
    if kind.content_type == "tables":
        return _apply_database_path(store, address.path, arguments)
    path = address.path[2:] if address.path[:2] == _WEBHDFS_ROOT else address.path
    url_query = parse_url_query(host) if kind.content_type == "urls" else ()
    return replace(store, root=store.root or path, url_query=url_query)


def build_connection_store(service: str, connection_string: str) -> Store:
    """Return the store of a JDBC URL or an ODBC connection string. `service` names it if it has no address."""
    return build_store_from_fields(service, kinds.OTHER_TABLES, connectionstring=connection_string)


def build_store_from_fields(service: str, kind: StoreKind, **fields: str) -> Store:
    """Return the store of a linked service with the lower-case `fields` and no parameters."""
    return build_store(service, kind, lambda name: fields.get(name, ""), {})


def _refine_kind(kind: StoreKind, fields: _ConnectionFields) -> StoreKind:
    """Return the specific kind for a connector that can reach several: ODBC, JDBC, a file share or Dynamics."""
    if kind is kinds.OTHER_TABLES:
        driver = (fields.pairs.get("driver") or fields.pairs.get("url", "").partition("//")[0]).lower()
        return next((driver_kind for name, driver_kind in kinds.DRIVER_KINDS.items() if name in driver), kind)
    if kind.scheme == "file" and ".file.core." in fields.get_first(("host",)).lower():
        return kinds.AZURE_FILES
    if kind.scheme == "dynamics" and not fields.get_first(("serviceuri",)):
        return kinds.DYNAMICS_ON_PREMISES
    return kind


def _parse_default_schema(kind: StoreKind, fields: _ConnectionFields) -> str:
    # PostgreSQL's search path is a list. Unqualified tables are created in its first schema.
    schema = fields.get_first(kind.schema_fields).partition(",")[0].strip()
    if not _PLAIN_NAME.fullmatch(schema):
        return ""
    return ".".join(split_name(schema, kind.language or "generic"))


def _format_authority(address: Address, kind: StoreKind, fields: _ConnectionFields, runtime: str) -> str:
    authority = re.sub(kind.ignored_host_pattern, "", address.host)
    if runtime and _LOCAL_HOST.fullmatch(authority):
        authority += f"({runtime.lower()})"
    port = address.port or fields.get_first(kind.port_fields).lower()
    if port.isalnum() and port != kind.default_port:
        authority += f":{port}"
    return authority


def _apply_database_path(store: Store, path: tuple[str, ...], arguments: Mapping[str, Value]) -> Store:
    """Apply the `path` after a database server's host, which names an instance or a database."""
    kind = store.kind
    if not kind.default_port:
        return store
    if path and kind.has_instances:
        store = replace(store, server=f"{store.server}/{path[0].lower()}")
    elif path and not store.database:
        # If there is a `database` field too, the path of a MongoDB URI names only the authentication database.
        return replace(store, database=path[0].lower(), original_database=path[0])
    if kind.database_fields and not store.database and store.has_service:
        # The login decides the database, so another linked service on this server may reach a different one.
        return replace(store, database=_format_service_id(store.service, arguments))
    return store


def _normalize_storage_account(address: Address, kind: StoreKind, suffix: str) -> Address:
    """Return one address for an account, whether it is given as a name, a blob endpoint or a dfs endpoint."""
    account = address.host
    if endpoint := _STORAGE_HOST.fullmatch(address.host):
        account, suffix = endpoint["account"], endpoint["suffix"]
    elif "." in account or SLOT.fullmatch(account):
        return address._replace(path=())
    # A container in the URL only restricts access: each dataset names its container again.
    path = address.path if kind.container_fields else ()
    return Address(f"{account}.{kind.azure_endpoint}.{suffix.lower()}", path=path)


def drop_deployment_placeholder(text: str) -> str:
    """Return `text`, or "" if it depends on an ARM parameter that has no value."""
    return "" if any(slot.kind is SlotKind.DEPLOYMENT for slot in find_slots(text)) else text


def _format_service_id(service: str, arguments: Mapping[str, Value] | None = None) -> str:
    if service == CODE_SERVICE:
        return _CODE_SCOPE
    formatted_arguments = [
        f"{name}={_format_argument(name, compute_fingerprint(value))}"
        for name, value in sorted((arguments or {}).items())
        if not is_credential_name(name) and not _USER_NAME.search(name)
    ]
    if not formatted_arguments:
        return _LINKED_SERVICE_PREFIX + service
    return f"{_LINKED_SERVICE_PREFIX}{service}({', '.join(formatted_arguments)})"


def _format_argument(name: str, value: str) -> str:
    if _PLAIN_VALUE.fullmatch(SLOT.sub("", value)) and not is_secret_name(name):
        return value.lower()
    return _redact_value(value)


def _redact_value(value: str) -> str:
    """Return a digest that distinguishes values without showing them, followed by the slots of `value`."""
    return "#" + compute_digest(render_signature(value)) + "".join(SLOT.findall(value))
