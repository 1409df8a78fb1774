"""Groups single-definition files and saved API lists into one raw factory for each root directory."""

import re
from functools import lru_cache

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics, SchemaError
from flowx_rules.loaders.factory.raw_factory import (
    DefinitionKind,
    RawDefinition,
    RawFactory,
    create_directory_factory,
    get_kind_by_name,
    get_kind_by_resource_type,
    merge_directories,
)
from flowx_rules.loaders.factory.validation import expect_object, join_json_path
from flowx_rules.loaders.file_tree import Directory, FileTree, SourceFile

_GIT_DIRECTORIES = {"pipeline", "dataset", "linkedService", "dataflow", "trigger", "factory"}
_SYNAPSE_DIRECTORIES = {"notebook", "sqlscript", "kqlscript", "sparkconfiguration", "sparkjobdefinition", "sqlpool"}
_DATA_FLOW_TYPES = {"MappingDataFlow", "WranglingDataFlow", "Flowlet"}
_RUNTIME_AND_CREDENTIAL_TYPES = {"Managed", "SelfHosted", "Airflow", "ManagedIdentity", "ServicePrincipal"}
_LIST_SAMPLE_SIZE = 100
_FLATTENED_KINDS = (DefinitionKind.PIPELINE, DefinitionKind.FACTORY, DefinitionKind.CHANGE_DATA_CAPTURE)
_FACTORY_KEYS = {"name", "properties", "location", "identity", "tags", "type", "id", "etag", "apiversion", "$schema"}
_FACTORY_IN_ID = r"(?i)/providers/Microsoft\.(?:DataFactory/factories|Synapse/workspaces)/([^/]+)"


class GitLayoutReader:
    def __init__(self, tree: FileTree, files: list[SourceFile], diagnostics: LoadDiagnostics) -> None:
        self._tree = tree
        self._diagnostics = diagnostics
        # By root directory, and by the factory name in the resource ids of a saved list.
        self._raw_factories: dict[tuple[Directory, str], RawFactory] = {}
        self._definition_directories: set[Directory] = set()  # Directories that contain a definition.
        self._git_roots: set[Directory] = set()
        self._confirmed_roots: set[Directory] = set()  # Roots with a pipeline directory or a saved list.
        directories = {file.directory for file in files}
        roots = {
            directory[:-1]
            for directory in directories
            if directory and get_kind_by_name(directory[-1]) is DefinitionKind.PIPELINE
        }
        self._synapse_directories = {
            directory
            for directory in directories
            if directory and directory[:-1] in roots and directory[-1].lower() in _SYNAPSE_DIRECTORIES
        }

    def is_code_artifact(self, file: SourceFile) -> bool:
        """Return whether `file` is a Synapse notebook or script, which is parsed only on demand."""
        return file.directory in self._synapse_directories

    def expects_definition(self, file: SourceFile) -> bool:
        """Return whether `file` is in a definition directory. Call this after every file has been added."""
        return any(
            file.directory[: depth + 1] in self._definition_directories
            or (
                name in _GIT_DIRECTORIES
                and depth == len(file.directory) - 1
                and file.directory[:depth] in self._git_roots
            )
            for depth, name in enumerate(file.directory)
        )

    def add_file(self, file: SourceFile, json: Json) -> bool:
        """Add the definition or the list of definitions in `json`. Return whether it contains any."""
        members = lowercase_keys(json)
        items = json if isinstance(json, list) else members.get("value")
        if not isinstance(items, list):
            return self._add_item(file, json, "")
        if not any(self._classify_item(file, lowercase_keys(item)) for item in items[:_LIST_SAMPLE_SIZE]):
            return False  # Data files are often long lists too.
        json_path = "" if items is json else "value"
        unrecognized_indexes = [
            index for index, item in enumerate(items) if not self._add_item(file, item, f"{json_path}[{index}]")
        ]
        for index in unrecognized_indexes:
            if not isinstance(items[index], dict):
                self._diagnostics.add_error(file.path, f"{json_path}[{index}]: expected a definition")
        if members.get("nextlink"):
            self._diagnostics.add_warning(
                file.path, "this page of a list has a `nextLink`; check that the next page is saved too"
            )
        return True

    def get_raw_factories(self) -> list[RawFactory]:
        """Return a raw factory for each Git root and each listed factory. Other files are merged where possible."""
        factories_by_root: dict[Directory, list[RawFactory]] = {}
        for (root, _), raw_factory in sorted(self._raw_factories.items()):
            factories_by_root.setdefault(root, []).append(raw_factory)
        rooted_factories, unrooted_factories = [], []
        for root, raw_factories in factories_by_root.items():
            if len(raw_factories) == 2 and (root, "") in self._raw_factories:
                raw_factories[0].merge_from(raw_factories.pop())
            if root in self._confirmed_roots or not raw_factories[0].definitions:
                rooted_factories += raw_factories
            else:
                unrooted_factories += raw_factories
        return [*rooted_factories, *merge_directories(self._tree, unrooted_factories)]

    def _classify_item(self, file: SourceFile, members: Object) -> DefinitionKind | None:
        directory_name = self._tree.get_directory_name(file.directory)
        return _classify_definition(members, _get_directory_kind(file.directory), directory_name)

    def _add_item(self, file: SourceFile, json: Json, json_path: str) -> bool:
        members = lowercase_keys(json)
        kind = self._classify_item(file, members)
        if kind is None:
            return False
        id_match = re.search(_FACTORY_IN_ID, coerce_text(members["id"])) if "id" in members else None
        factory_name = id_match[1] if id_match else ""
        raw_factory = self._get_raw_factory(file, kind, factory_name if json_path else "")
        if json_path or (kind is DefinitionKind.PIPELINE and raw_factory.directory != file.directory):
            self._confirmed_roots.add(raw_factory.directory)
        with self._diagnostics.capture_errors(file.path):
            name = coerce_name(members.get("name")).rpartition("/")[2] or ("" if json_path else file.stem)
            if not name:
                raise SchemaError(json_path, f"this {kind} has no name")
            # The Azure CLI prints some kinds without their `properties` level.
            if "properties" in members or kind not in _FLATTENED_KINDS:
                json_path = join_json_path(json_path, "properties")
                json = expect_object(members.get("properties"), json_path)
            declared_name = name if kind is DefinitionKind.FACTORY else factory_name
            raw_factory.add_definition(RawDefinition(kind, name, file.path, json_path, json, declared_name))
            _detect_platform(raw_factory, name, members)
        return True

    def _get_raw_factory(self, file: SourceFile, kind: DefinitionKind, factory_name: str) -> RawFactory:
        root = _find_root(file.directory, kind)
        if root != file.directory and kind is not DefinitionKind.FACTORY:
            self._definition_directories.add(file.directory[: len(root) + 1])
            self._git_roots.add(root)
        key = (root, factory_name.casefold())
        if key not in self._raw_factories:
            self._raw_factories[key] = create_directory_factory("definitions", self._tree, root)
            if file in self._tree.selected_files:
                self._raw_factories[key].fallback_name = file.stem
            if any(directory[:-1] == root for directory in self._synapse_directories):
                self._raw_factories[key].platform = "synapse"
        return self._raw_factories[key]


def _classify_definition(
    members: Object, directory_kind: DefinitionKind | None, directory_name: str
) -> DefinitionKind | None:
    """Return a definition's kind from its resource type, else from its content, else from its directory."""
    resource_type = coerce_text(members.get("type"))
    if "/" in resource_type or resource_type == "object":  # Any Azure resource, or a JSON Schema.
        return get_kind_by_resource_type(resource_type)
    properties = lowercase_keys(members.get("properties"))
    has_name = isinstance(members.get("name"), str)
    inner_type = coerce_text(properties.get("type"))
    if (has_name and "activities" in properties) or _has_activities(properties) or _has_activities(members):
        return DefinitionKind.PIPELINE
    if "sourceconnectionsinfo" in properties or "sourceconnectionsinfo" in members:
        return DefinitionKind.CHANGE_DATA_CAPTURE
    if inner_type in _DATA_FLOW_TYPES:
        return DefinitionKind.DATA_FLOW
    if inner_type.endswith("Trigger") and properties.keys() & {"typeproperties", "pipelines", "pipeline"}:
        return DefinitionKind.TRIGGER
    if inner_type and properties.keys() & {"linkedservicename", "sqlpool"}:
        return DefinitionKind.DATASET
    if (
        has_name
        and ("globalparameters" in properties or get_kind_by_name(directory_name) is DefinitionKind.FACTORY)
        and not inner_type
    ):
        return DefinitionKind.FACTORY if members.keys() <= _FACTORY_KEYS else None
    if inner_type in _RUNTIME_AND_CREDENTIAL_TYPES or "properties" not in members:
        return None
    if directory_kind not in (None, DefinitionKind.CHANGE_DATA_CAPTURE) and (
        has_name or "typeproperties" in properties
    ):
        return directory_kind
    return DefinitionKind.LINKED_SERVICE if inner_type and "typeproperties" in properties else None


def _has_activities(members: Object) -> bool:
    activities = map(lowercase_keys, coerce_list(members.get("activities")))
    return any("type" in activity and activity.keys() & {"typeproperties", "dependson"} for activity in activities)


@lru_cache(maxsize=1024)
def _get_directory_kind(directory: Directory) -> DefinitionKind | None:
    kinds = map(get_kind_by_name, reversed(directory))
    return next((kind for kind in kinds if kind not in (None, DefinitionKind.FACTORY, DefinitionKind.GLOBALS)), None)


@lru_cache(maxsize=1024)
def _find_root(directory: Directory, kind: DefinitionKind) -> Directory:
    """Return the parent of the nearest directory named after `kind`, or `directory` if there is none."""
    return next(
        (directory[:depth] for depth in reversed(range(len(directory))) if get_kind_by_name(directory[depth]) is kind),
        directory,
    )


def _detect_platform(raw_factory: RawFactory, name: str, members: Object) -> None:
    if object_id := coerce_text(members.get("objectid")):
        raw_factory.platform = "fabric"
        raw_factory.item_names[object_id.lower()] = name
    elif coerce_text(members.get("type")).lower().startswith("microsoft.synapse") or "-WorkspaceDefault" in name:
        raw_factory.platform = "synapse"
