"""Turns the paths and Spark table names of one notebook run into locations."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from flowx_rules.common.globs import escape_glob
from flowx_rules.interpreter.notebooks.catalogs import build_catalog_location
from flowx_rules.interpreter.notebooks.workspace import Workspace
from flowx_rules.languages.python.effects import AccessKind, PathReference, TableReference
from flowx_rules.languages.python.source import Lakehouse
from flowx_rules.locations import Location, Store, kinds, paths
from flowx_rules.locations.stores import CODE_SERVICE
from flowx_rules.locations.tables import build_table_location
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import SLOT, make_slot

_DATA_FILE = re.compile(
    r"\.(?:csv|tsv|txt|jsonl?|ndjson|parquet|orc|avro|xml|xls[xmb]?|gz|zip|dat|log|ya?ml|pkl|pdf|sql|ini|cfg|conf|toml)$",
    re.IGNORECASE,
)
_EXTENSIONS_BY_FORMAT = {
    "csv": "csv",
    "json": "json",
    "parquet": "parquet",
    "delta": "parquet",
    "orc": "orc",
    "avro": "avro",
    "text": "txt",
}
# Spark reads the files of a directory, and those of its `key=value` partitions.
_PARTITIONED_FILES = "{,*=*/**/}*"


class Resolution(NamedTuple):
    location: Location
    assumption: tuple[str, str] | None = None  # Its kind and detail.
    gap: str = ""
    alias: Location | None = None  # The same table under its name in the lakehouse.


class _StorePath(NamedTuple):
    store: Store
    path: str
    assumption: tuple[str, str] | None = None
    gap: str = ""


class Locator(NamedTuple):
    workspace: Workspace
    catalog: Store
    default_lakehouse: Lakehouse | None

    # The runs of a factory share most references, so each is resolved once.
    def locate_table(self, table: TableReference) -> Resolution:
        return self.workspace.context.get_cached((self, table), lambda: self._resolve_table(table))

    def locate_path(self, reference: PathReference, kind: AccessKind) -> Resolution:
        return self.workspace.context.get_cached((self, reference, kind), lambda: self._resolve_path(reference, kind))

    def _resolve_table(self, table: TableReference) -> Resolution:
        if self.workspace.platform != "fabric":
            return Resolution(build_catalog_location(self.catalog, table.name))
        return self._locate_lakehouse_table(table.name[-3:])

    def _locate_lakehouse_table(self, name: tuple[str, ...]) -> Resolution:
        """Locate `[lakehouse.][schema.]table`. A name without a lakehouse is in the default one."""
        stores, default = self.workspace.stores, self.default_lakehouse
        default_name = default.name.lower() if default else ""
        default_store = stores.find_lakehouse(default) if default else None
        store = default_store if name[0] == default_name else stores.find_lakehouse(Lakehouse("", name[0]))
        name_in_lakehouse: tuple[str, ...]
        if len(name) == 3 or (len(name) == 2 and (store or name[0] == default_name)):
            name_in_lakehouse = name[1:]
        else:
            store, name_in_lakehouse = default_store, name
            # A qualifier other than `dbo` may be a lakehouse that the repository lacks, so it stays as written.
            if default_name and name[:-1] in ((), ("dbo",)):
                name = (default_name, *name)
        alias = None if store is None else build_table_location(store, name_in_lakehouse)
        return Resolution(Location(self.catalog, "table", name), alias=alias)

    def _resolve_path(self, reference: PathReference, kind: AccessKind) -> Resolution:
        store, path, assumption, gap = self._find_store(reference.path)
        location = _build_location(store, path, reference, kind)
        return Resolution(location.copy_with_evidence("inferred") if assumption else location, assumption, gap)

    def _find_store(self, path: str) -> _StorePath:
        workspace = self.workspace
        trailing_slash = "/" if path.endswith("/") else ""
        if split_url := paths.split_storage_url(path, CODE_SERVICE, workspace.context.factory.fabric_items):
            return self._complete_account(split_url[0], "/".join(split_url[1]) + trailing_slash)
        if SLOT.match(path):
            return self._complete_account(Store(kinds.LAKE, CODE_SERVICE, f"abfss://{make_slot('account')}"), path)
        if workspace.platform == "fabric" and path.lstrip("/").startswith(("Files", "Tables")):
            if self.default_lakehouse and (lakehouse := workspace.stores.find_lakehouse(self.default_lakehouse)):
                return _StorePath(lakehouse, path)
            return _StorePath(
                replace(self.catalog, kind=kinds.LAKEHOUSE), path, gap="the default lakehouse is not known"
            )
        return self._find_mount("/" + path.lstrip("/"))

    def _complete_account(self, store: Store, path: str) -> _StorePath:
        if not store.is_dynamic or store.kind.scheme != kinds.LAKE.scheme:
            return _StorePath(store, path)
        account = self.workspace.stores.guess_account(path.partition("/")[0])
        if account is None:
            return _StorePath(store, path)
        detail = f"a storage account that is named at run time is taken to be linked service {account.service}"
        return _StorePath(replace(account, root=(), is_direct=False), path, ("storage_account", detail))

    def _find_mount(self, path: str) -> _StorePath:
        stores = self.workspace.stores
        mount_point = path.rstrip("/")
        while mount_point and mount_point not in self.workspace.mounts:
            mount_point = mount_point.rpartition("/")[0]
        if mount_point:
            return self._apply_mount(mount_point, path)

        root, name, rest = (*path[1:].split("/", 2), "", "")[:3]
        if root == "mnt" and name:
            assumption = ("mount", f"/mnt/{render_signature(name)} has no definition, and is matched by its name")
            if account := stores.find_account_by_name(name):
                return _StorePath(replace(account, root=(), is_direct=False), rest, assumption)
            if account := stores.find_account_of_container(name):
                return _StorePath(replace(account, root=(), is_direct=False), f"{name}/{rest}", assumption)
            return _StorePath(
                self._get_workspace_files(),
                path,
                gap=f"the mount point /mnt/{render_signature(name)} has no definition",
            )
        if self.workspace.platform == "synapse" and (account := stores.find_default_account()):
            return _StorePath(replace(account, is_direct=False), make_slot("default container") + path)
        return _StorePath(self._get_workspace_files(), path)

    def _apply_mount(self, mount_point: str, path: str) -> _StorePath:
        files_by_source = self.workspace.mounts[mount_point]
        results = [self._find_store(source + path[len(mount_point) :]) for source in files_by_source]
        # Set-up notebooks often mount the same point for several environments, or in several spellings.
        known_results = [result for result in results if self.workspace.stores.is_known_account(result.store)]
        distinct = {(result.store.id, result.path): result for result in reversed(known_results or results)}
        if len(distinct) == 1:
            return distinct.popitem()[1]
        files = ", ".join(dict.fromkeys(files_by_source.values()))
        return _StorePath(
            self._get_workspace_files(), path, gap=f"the mount point {mount_point} has different sources in {files}"
        )

    def _get_workspace_files(self) -> Store:
        """Return the store of DBFS and of volumes."""
        return Store(kinds.OTHER_FILES, CODE_SERVICE, f"dbfs:{self.catalog.id.partition(':')[2]}", is_direct=False)


def _build_location(store: Store, path: str, reference: PathReference, kind: AccessKind) -> Location:
    name = path.rpartition("/")[2]
    if kind == "write" and reference.is_file:
        return paths.build_file_location(store, path)
    if kind == "write" and reference.is_recursive:
        directory = paths.build_directory_location(store, path, glob=paths.build_all_files_glob(recursive=True))
        return replace(directory, naming="kept")  # A copy keeps the names of its source.
    if kind == "write":
        extension = _EXTENSIONS_BY_FORMAT.get(reference.format)
        return paths.build_directory_location(store, path, glob=f"*.{extension}" if extension else "*")
    is_recursive = reference.is_recursive or kind in ("delete", "clear")
    has_wildcard = any(character in path for character in "*?{[")
    if (
        has_wildcard
        or _DATA_FILE.search(name)
        or SLOT.fullmatch(name.rpartition(".")[2])
        or (reference.is_file and name)
    ):
        return paths.build_path_location(store, path, to_glob=_translate_hadoop_glob)
    if is_recursive:
        return paths.build_directory_location(store, path, glob=paths.build_all_files_glob(recursive=True))
    return paths.build_directory_location(store, path, glob="*" if kind == "metadata" else _PARTITIONED_FILES)


def _translate_hadoop_glob(segment: str) -> str:
    """Hadoop's syntax is that of location globs. A segment whose brackets do not balance is literal."""
    is_balanced = re.fullmatch(r"(?:[^{}\[\]\\]|\{[^{}\[\]\\]*\}|\[[\w-]+\])*", segment) is not None
    return segment if is_balanced and paths.is_wildcard(re.sub(r"[{\[]", "*", segment)) else escape_glob(segment)
