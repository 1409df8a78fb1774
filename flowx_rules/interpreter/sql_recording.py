"""Records the effects of SQL as locations, transfers, code, assumptions and blind spots."""

from collections.abc import Sequence

from msgspec.structs import replace

from flowx_rules.common.source_position import SourcePosition, describe_position
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.linked_services import resolve_fabric_item
from flowx_rules.interpreter.records import AccessKind, DataAccess
from flowx_rules.languages.sql.effects import INPUT_ROWS, FileReference, SqlEffects, Target
from flowx_rules.languages.sql.names import Name
from flowx_rules.locations import Location, Store, kinds
from flowx_rules.locations.paths import build_path_location, split_storage_url
from flowx_rules.locations.tables import build_table_location
from flowx_rules.symbolic.rendering import get_literal_text, render_signature
from flowx_rules.symbolic.slots import is_slot
lazy from flowx_rules.interpreter.columns.sql import record_sql_columns
lazy from flowx_rules.interpreter.notebooks.stores import get_factory_stores
lazy from flowx_rules.symbolic.columns import ColumnSet

# SQL Server's and Snowflake's own schemes for Azure Storage.
_SCHEME_ALIASES = {"abs": "abfss", "adls": "abfss", "azure": "https"}


class SqlResult(list[Location]):
    """The locations that feed a result set, or else the procedures without a definition that produce it."""

    accesses: Sequence[DataAccess] = ()  # The recorded reads of those locations. No transfer is recorded for them.
    columns: ColumnSet | None = None  # Those of the result set, in the interpretation `with_columns`.


def resolve_table(context: ActivityContext, store: Store, name: Name, original_text: str = "") -> Location:
    """In Fabric, the first of three parts is the name of an item, whereas a store has the item's id."""
    if store.kind.scheme == "fabric" and len(name) == 3:
        if item := resolve_fabric_item(context, store, name[0]):
            return build_table_location(item, name[1:], original_text)
        context.record_unresolved("missing_definition", f"Fabric item {render_signature(name[0])}")
    return build_table_location(store, name, original_text)


def resolve_file(context: ActivityContext, store: Store, file: FileReference) -> Location | None:
    """Return None unless `file` is at a storage URL, or in an account that can be inferred."""
    scheme, separator, address = file.path.partition("://")
    url = _SCHEME_ALIASES.get(scheme.lower(), scheme) + separator + address
    if file.is_directory:
        url = url.rstrip("/") + "/"
    trailing_slash = "/" if url.endswith("/") else ""
    if split_url := split_storage_url(url, store.service, context.factory_context.factory.fabric_items):
        account, path = split_url[0], "/".join(split_url[1]) + trailing_slash
        location = build_path_location(account, path, to_glob=str)
        is_account_unknown = account.is_dynamic and account.kind.scheme == kinds.LAKE.scheme
        return (_infer_account(context, path) if is_account_unknown else None) or location
    # The URL of a data source, with its container, is often a variable of the deployment.
    first_segment, _, relative_path = url.partition("/")
    has_literal_path = bool(get_literal_text(relative_path).strip("/"))
    return _infer_account(context, url) if is_slot(first_segment) and has_literal_path else None


def _infer_account(context: ActivityContext, path: str) -> Location | None:
    """Return `path`, which starts with a container, in the factory's most likely storage account."""
    account = get_factory_stores(context.factory_context).guess_account(path.partition("/")[0])
    if account is None:
        return None
    detail = f"a storage account that is named at run time is taken to be linked service {account.service}"
    context.record_assumption("storage_account", detail)
    return build_path_location(replace(account, root=(), is_direct=False), path, to_glob=str).copy_with_evidence(
        "inferred"
    )


class EffectRecorder:
    """`position` is that of SQL which has none of its own. `inputs` are the rows that the activity passes in."""

    def __init__(
        self,
        context: ActivityContext,
        store: Store,
        effects: SqlEffects,
        position: SourcePosition | None = None,
        inputs: Sequence[Location | DataAccess] = (),
        input_columns: ColumnSet | None = None,
    ) -> None:
        self._context = context
        self._store = store
        self._effects = effects
        self._position = position
        self._inputs = inputs
        self._input_columns = input_columns
        self._accesses: dict[tuple[AccessKind, Target], DataAccess | None] = {}

    def record_effects(self, own_table: Name | None = None) -> SqlResult:
        """Record every effect but the access of `own_table`, which the caller has recorded with its dataset."""
        effects = self._effects
        if own_table:
            self._accesses["read", own_table] = None
        for transfer in effects.transfers:
            position = transfer.position or self._position
            reads = {target: self._record_access("read", target, position) for target in transfer.reads}
            sources = [*filter(None, reads.values()), *(self._inputs if INPUT_ROWS in reads else ())]
            if transfer.write is None:
                unused = [access for target, access in reads.items() if access and target not in effects.result]
                self._context.record_transfer(unused, None, position)
            elif transfer.write != own_table:
                write = self._record_access("clear" if transfer.is_clear else "write", transfer.write, position)
                if sources or INPUT_ROWS not in reads:
                    self._context.record_transfer(sources, write, position)
        self._record_definitions()
        return self._build_result(self._record_unresolved())

    def _record_access(self, kind: AccessKind, target: Target, position: SourcePosition | None) -> DataAccess | None:
        if target == INPUT_ROWS:
            return None
        if (kind, target) not in self._accesses:
            location = self._resolve_target(target)
            inferred = self._effects.inferred_reads if kind == "read" else self._effects.inferred_writes
            if location and target in inferred:
                location = location.copy_with_evidence("inferred")
            access = self._context.record_access(kind, location, position=position) if location else None
            self._accesses[kind, target] = access
        return self._accesses[kind, target]

    def _resolve_target(self, target: Target) -> Location | None:
        if not isinstance(target, FileReference):
            return resolve_table(self._context, self._store, target, self._effects.original_texts.get(target, ""))
        location = resolve_file(self._context, self._store, target)
        if location is None:
            self._record_unreadable_sql("a file on an external data source")
        return location

    def _record_definitions(self) -> None:
        context = self._context
        for definition in self._effects.followed:
            if definition.file:
                name, store = self._render_name(definition.name), self._find_store(definition.database)
                context.record_code(definition.kind, name, definition.file, store.id)
            if definition.assumption:
                context.record_assumption("code_matched_by_name", definition.assumption)
        if self._effects.uses_seed_rows:
            context.record_assumption("seed_rows", "dynamic SQL is built from rows that the repository seeds")

    def _record_unresolved(self) -> list[Location]:
        """Return the procedures that have no definition."""
        context, store = self._context, self._store
        procedures = [build_table_location(store, name) for name in self._effects.procedures]
        for procedure in procedures:
            context.record_code_call("procedure", procedure.signature)
            context.record_unknown_procedure(store.service if store.has_service else "", procedure.signature)
            context.record_code("procedure", procedure.signature, None)
        for name in self._effects.functions:
            context.record_code("function", self._render_name(name), None)
        for name, files in self._effects.ambiguous:
            remedy = f"select one with --sql {store.service}=PATH" if store.has_service else "remove all but one"
            detail = f"{self._render_name(name)} has different definitions in {' and '.join(files)}; {remedy}"
            context.record_unresolved("ambiguous_code", detail)
        for reason in self._effects.unresolved:
            self._record_unreadable_sql(reason)
        return procedures

    def _record_unreadable_sql(self, cause: str) -> None:
        prefix = f"{describe_position(self._position)}: " if self._position else ""
        self._context.record_unresolved("unreadable_sql", f"{prefix}{cause}")

    def _build_result(self, procedures: list[Location]) -> SqlResult:
        """If no table feeds a result set directly, then any that is read may decide it."""
        targets = self._effects.result or self._effects.reads
        accesses = [access for target in targets if (access := self._accesses.get(("read", target)))]
        result = SqlResult([access.location for access in accesses] or procedures)
        result.accesses = accesses
        if self._context.factory_context.with_columns:
            result.columns = record_sql_columns(
                self._context, self._store, self._effects, self._position, self._input_columns
            )
        return result

    def _find_store(self, database: str) -> Store:
        """Return the store that a name with the qualifier `database` is in."""
        if database and self._store.kind.scheme == "fabric":
            return resolve_fabric_item(self._context, self._store, database) or self._store
        return self._store.copy_with_database(database)

    def _render_name(self, name: Name) -> str:
        return build_table_location(self._store, name).signature
