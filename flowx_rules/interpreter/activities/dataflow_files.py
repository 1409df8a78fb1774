"""Computes the files that a data flow source reads or moves, and that a sink writes."""

from msgspec.structs import replace

from flowx_rules.common.globs import escape_glob
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.interpreter.file_selection import select_listed_files
from flowx_rules.locations import Location
from flowx_rules.locations.paths import (
    build_all_files_glob,
    build_directory_location,
    build_extension_glob,
    build_file_location,
    build_path_location,
    is_wildcard,
    split_path,
)
from flowx_rules.model import Properties
from flowx_rules.symbolic.slots import make_slot

# These formats store one table as a directory tree.
_DIRECTORY_FORMATS = ("delta", "cdm")
# A sink that is partitioned by key writes into directories such as `year=2031`.
_PARTITION_DIRECTORIES = "*=*/**/"


def is_file_endpoint(endpoint: Endpoint) -> bool:
    return endpoint.is_file_based or endpoint.format == "cdm"


def select_flow_source_files(context: ActivityContext, endpoint: Endpoint, properties: Properties) -> list[Location]:
    """With the `fileList` property, the list file is followed by the files that it names."""
    store, container, folder = endpoint.store, endpoint.container, endpoint.folder
    if patterns := list(filter(None, properties.get("wildcardPaths", ()))):
        return [build_path_location(store, container, pattern, to_glob=str) for pattern in patterns]
    if endpoint.format == "cdm":
        context.record_unresolved("file_list", "the files are named in a CDM manifest")
    if endpoint.format in _DIRECTORY_FORMATS:
        directory = _get_table_directory(endpoint, properties)
        return [build_directory_location(store, *directory, glob=build_all_files_glob(recursive=True))]
    if is_wildcard(folder + endpoint.file):
        return [build_path_location(store, container, folder, endpoint.file or "*", to_glob=str)]
    if not endpoint.file:
        # Partitioned data is in subdirectories. A bare container is more often a placeholder than a partitioned table.
        return [build_directory_location(store, container, folder, glob=build_all_files_glob(recursive=bool(folder)))]
    listed_files = [select_listed_files(context, endpoint, "")] if properties.get("fileList") is True else []
    return [build_file_location(store, container, folder, endpoint.file), *listed_files]


def get_move_target(endpoint: Endpoint, read: Location, origin: str, target: str) -> Location:
    """Return where the files of `read` are moved. They keep their path relative to `origin`."""
    prefix = split_path(endpoint.store, endpoint.container, origin)
    directories = read.segments[: read.glob_root_length] if read.glob else read.segments[:-1]
    relative_path = directories[len(prefix) :] if directories[: len(prefix)] == prefix else ()
    location = build_directory_location(endpoint.store, endpoint.container, target, *relative_path, glob="*")
    return replace(location, naming="kept")


def select_flow_sink_files(context: ActivityContext, endpoint: Endpoint, properties: Properties) -> list[Location]:
    store, container, folder = endpoint.store, endpoint.container, endpoint.folder
    if names := list(filter(None, properties.get("partitionFileNames", ()))):
        return [build_file_location(store, container, folder, name) for name in names]
    if pattern := properties.get("filePattern"):
        glob = "*".join(map(escape_glob, pattern.split("[n]")))
        return [build_directory_location(store, container, folder, glob=glob)]
    if endpoint.format in _DIRECTORY_FORMATS:
        return [build_directory_location(store, *_get_table_directory(endpoint, properties), glob="*")]

    glob = build_extension_glob("part-*", endpoint.extensions)
    if properties.get("byKey"):
        glob = _PARTITION_DIRECTORIES + glob
    column_value = make_slot(context.scope.path.make_unique_origin("path from a column"))
    if properties.get("rowUrlColumn"):
        return [build_file_location(store, container, properties.get("rowUrl", column_value))]
    if properties.get("rowFolderUrlColumn"):
        return [build_directory_location(store, container, properties.get("rowFolderUrl", column_value), glob=glob)]
    locations = [build_directory_location(store, container, folder, glob=glob)]
    if endpoint.file and not is_wildcard(endpoint.file):
        locations.append(build_file_location(store, container, folder, endpoint.file))
    return locations


def _get_table_directory(endpoint: Endpoint, properties: Properties) -> tuple[str, ...]:
    entity = properties.get("entity", "").rpartition("/")[2]
    return endpoint.container, endpoint.folder, properties.get("entityPath", ""), entity
