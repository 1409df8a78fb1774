"""Lists the Fabric items of a repository, with every id that refers to each."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.values import coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.file_tree import SourceFile, count_common_segments
from flowx_rules.model import GUID, Directory, FabricItem

METADATA_FILES = ("item.metadata.json", "item.config.json", ".platform")  # Format version 1, then version 2.

_ITEM_TYPES = (
    *("CopyJob", "DataPipeline", "Dataflow", "Environment", "Eventhouse", "KQLDatabase", "Lakehouse"),
    *("MirroredDatabase", "Notebook", "Report", "SemanticModel", "SparkJobDefinition", "SQLDatabase"),
    *("SQLEndpoint", "VariableLibrary", "Warehouse"),
)
_TYPED_NAME = re.compile(rf"(.+)\.({'|'.join(_ITEM_TYPES)})")
_NAME_KEYS = ("name", "displayname", "itemname")
_CONTAINER_ID_KEY = re.compile("workspace|capacity|tenant|folder|connection|subscription|parent")
_MAPPING_DEPTH = 4
_DEPLOYMENT_PARAMETER_FILE = "parameter.yml"
_ITEM_ID_VARIABLE = r"\$items\.(\w+)\.([^\n\"']{1,256}?)\.\$?id\b"


class IdMapping(NamedTuple):
    """An entry of a deployment file that gives the item `name` the id `item_id`."""

    directory: Directory
    type: str
    name: str
    item_id: str


def discover_fabric_items(files: Iterable[SourceFile], mappings: Iterable[IdMapping]) -> list[FabricItem]:
    """Return an item for each item directory among `files`, and for each of `mappings` that names no directory."""
    metadata_files: dict[Directory, list[SourceFile]] = {}
    directories: set[Directory] = set()
    for file in files:
        directories.add(file.directory)
        name = file.name.lower()
        if name in METADATA_FILES:
            metadata_files.setdefault(file.directory, []).append(file)
        elif name == _DEPLOYMENT_PARAMETER_FILE:
            mappings = [*mappings, *_iter_replacement_mappings(file)]
    ancestors = {directory[: depth + 1] for directory in directories for depth in range(len(directory))}
    item_directories = metadata_files.keys() | {path for path in ancestors if _TYPED_NAME.fullmatch(path[-1])}
    items = [_read_item(directory, metadata_files.get(directory, [])) for directory in sorted(item_directories)]
    return _apply_mappings([item for item in items if item.name], mappings)


def read_item_metadata(file: SourceFile) -> dict[str, Json]:
    """Return the members of an item's metadata file by lower-case key, flattened to one level."""
    members = lowercase_keys(file.parse_json())
    return members | lowercase_keys(members.get("metadata")) | lowercase_keys(members.get("config"))


def iter_id_mappings(json: Json, directory: Directory, depth: int = 0) -> Iterator[IdMapping]:
    """Yield the entries of a deployment file: `{name, type, id}` objects and `"name.Type": id` members."""
    if depth > _MAPPING_DEPTH or not isinstance(json, (dict, list)):
        return
    for child in json.values() if isinstance(json, dict) else json:
        if isinstance(child, (dict, list)):
            yield from iter_id_mappings(child, directory, depth + 1)
    if isinstance(json, list):
        return
    ids = {key: value.lower() for key, value in json.items() if isinstance(value, str) and GUID.fullmatch(value)}
    members = lowercase_keys(json) if ids else {}
    name = next((members[key] for key in _NAME_KEYS if isinstance(members.get(key), str)), "")
    qualified_name = name if _TYPED_NAME.fullmatch(name) else f"{name}.{coerce_text(members.get('type'))}"
    for key, item_id in ids.items():
        is_item_id = key.lower().endswith("id") and not _CONTAINER_ID_KEY.search(key.lower())
        if match := _TYPED_NAME.fullmatch(qualified_name if is_item_id else key):
            yield IdMapping(directory, match[2], match[1], item_id)


def _iter_replacement_mappings(file: SourceFile) -> Iterator[IdMapping]:
    """Yield each id that a fabric-cicd parameter file replaces by `$items.<type>.<name>.$id`."""
    try:
        text = file.read_text()
    except FlowxError:
        return
    for entry in text.split("find_value")[1:]:
        item_id, item = GUID.search(entry.partition("\n")[0]), re.search(_ITEM_ID_VARIABLE, entry)
        if item_id and item:
            yield IdMapping(file.directory, item[1], item[2], item_id[0].lower())


def _read_item(directory: Directory, metadata_files: list[SourceFile]) -> FabricItem:
    metadata: dict[str, Json] = {}
    for file in sorted(metadata_files, key=lambda file: METADATA_FILES.index(file.name.lower())):
        try:
            metadata |= read_item_metadata(file)
        except FlowxError:
            continue  # The directory name still identifies the item.
    directory_name, _, directory_type = "".join(directory[-1:]).rpartition(".")
    logical_id = coerce_text(metadata.get("logicalid")).lower()
    if not logical_id.strip("0-"):  # Outside Git, every item has a logical id of all zeros.
        logical_id = ""
    name = coerce_name(metadata.get("displayname")) or directory_name
    return FabricItem(
        coerce_name(metadata.get("type")) or directory_type, name, logical_id, directory, _expand_id(logical_id)
    )


def _expand_id(item_id: str) -> frozenset[str]:
    """Return `item_id` in both group orders. A logical id is the item's object id with its groups reordered."""
    if not GUID.fullmatch(item_id):
        return frozenset(filter(None, [item_id]))
    first, second, third, fourth, fifth = item_id.split("-")
    return frozenset([item_id, f"{fifth[4:]}-{fifth[:4]}-{fourth}-{third}-{second}{first}"])


def _apply_mappings(items: list[FabricItem], mappings: Iterable[IdMapping]) -> list[FabricItem]:
    """Add each mapped id to the items of that type and name that are nearest to the deployment file."""
    indexes_by_name: dict[tuple[str, str], list[int]] = {}
    for index, item in enumerate(items):
        indexes_by_name.setdefault((item.type, item.name.casefold()), []).append(index)
    for mapping in sorted(mappings):
        if not mapping.item_id.strip("0-"):
            continue
        indexes = indexes_by_name.setdefault((mapping.type, mapping.name.casefold()), [])
        if not indexes:
            indexes.append(len(items))
            directory = (*mapping.directory, f"{mapping.name}.{mapping.type}")
            items.append(FabricItem(mapping.type, mapping.name, "", directory))
        depths = {index: count_common_segments(items[index].directory, mapping.directory) for index in indexes}
        for index in indexes:
            if depths[index] == max(depths.values()):
                item = items[index]
                ids = item.ids | _expand_id(mapping.item_id)
                items[index] = FabricItem(item.type, item.name, item.logical_id or mapping.item_id, item.directory, ids)
    return items
