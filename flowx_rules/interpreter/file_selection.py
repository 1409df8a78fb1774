"""Determines which files a Copy, Lookup or Delete reads, and which files a Copy writes."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.common.globs import escape_glob
from flowx_rules.common.json_access import Json, get_object
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.languages.pipeline_expressions.values import convert_to_boolean
from flowx_rules.locations import Location
from flowx_rules.locations.dataset_fields import SCHEMA_FIELDS, TABLE_FIELDS
from flowx_rules.locations.paths import (
    build_all_files_glob,
    build_directory_location,
    build_extension_glob,
    build_file_location,
    build_prefix_location,
    build_wildcard_location,
    has_extension,
    is_wildcard,
)
from flowx_rules.model import Properties
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import compute_digest, has_slot, is_slot, make_member_slot, make_slot

# The documentation has `Data.<run id>`, and current runs write `data_<run id>_<GUID>`.
_GENERATED_STEM_GLOB = "[Dd]ata[._]*"


class Settings(Struct, frozen=True, rename="camel"):
    """The unevaluated properties of a source or sink that a handler reads. All fields are inputs of the slice."""

    @classmethod
    def parse_json(cls, json: Properties) -> Self:
        """Older exports have the members of `storeSettings` and `formatSettings` directly in `json`."""
        members = {**json, **get_object(json, "formatSettings"), **get_object(json, "storeSettings")}
        return cls(*map(members.get, cls.__struct_encode_fields__))


class SourceFileSettings(Settings, frozen=True):
    recursive: Json = None
    wildcard_folder_path: Json = None
    wildcard_file_name: Json = None
    file_list_path: Json = None
    prefix: Json = None
    file_filter: Json = None
    compression_properties: Json = None
    delete_files_after_completion: Json = None


class SinkFileSettings(Settings, frozen=True):
    copy_behavior: Json = None
    file_extension: Json = None
    max_rows_per_file: Json = None
    file_name_prefix: Json = None


def make_child_item_slot(location: Location, depth: int) -> str:
    """Return the slot for an item of `childItems` in the directory of the first `depth` segments of `location`."""
    directory = render_signature("/".join([location.store.text, *location.segments[:depth]]))
    return make_slot(f"listing#{compute_digest(directory)}")


def select_source_files(
    context: ActivityContext, endpoint: Endpoint, settings: SourceFileSettings, *, recursive_by_default: bool
) -> Location:
    """Return the files that `settings` select from the dataset `endpoint`."""
    store, container = endpoint.store, endpoint.container
    recursive = evaluate_flag(context, settings.recursive, default=recursive_by_default)
    directory_pattern = context.evaluate_text(settings.wildcard_folder_path)
    name_pattern = context.evaluate_text(settings.wildcard_file_name)

    if file_list_path := context.evaluate_text(settings.file_list_path):
        context.record_access("read", build_file_location(store, file_list_path))
        return select_listed_files(context, endpoint)
    if prefix := context.evaluate_text(settings.prefix) or endpoint.fields.get("prefix"):
        return build_prefix_location(store, container, prefix)
    directory, name = endpoint.folder, endpoint.file
    if directory_pattern or name_pattern or is_wildcard(directory + name):
        path = (container, directory_pattern or directory, name_pattern or name or "*")
        return _widen_child_item(build_wildcard_location(store, *path, recursive=recursive))
    if name:
        return _widen_child_item(build_file_location(store, container, directory, name))
    if file_filter := context.evaluate_text(settings.file_filter) or endpoint.fields.get("fileFilter"):
        return build_wildcard_location(store, container, directory, file_filter, recursive=recursive)
    return build_directory_location(store, container, directory, glob=build_all_files_glob(recursive))


def evaluate_flag(context: ActivityContext, json: Json, *, default: bool) -> bool:
    """Return `default` if `json` is absent, and True if its value is unknown."""
    if json is None:
        return default
    value = evaluate_json(json, context.scope)
    return convert_to_boolean(value) is not False and value != "false"


def select_listed_files(context: ActivityContext, endpoint: Endpoint, *directory: str) -> Location:
    """Return the files that a list file names. They can be any files below `directory`, by default the dataset's."""
    context.record_unresolved("file_list", "the files are named in a list file")
    name = make_slot(context.scope.path.make_unique_origin("listed file"))
    location = build_file_location(endpoint.store, endpoint.container, *(directory or [endpoint.folder]), name)
    glob = build_all_files_glob(recursive=True)
    return replace(location, glob=glob, glob_root_length=len(location.segments) - 1, naming="listed")


def _widen_child_item(location: Location) -> Location:
    """A file whose name comes from a GetMetadata listing of its own directory can be any file in that directory."""
    depth = len(location.segments) - 1
    name = location.segments[-1] if location.segments else ""
    if is_slot(name) and name == make_member_slot(make_child_item_slot(location, depth), "name"):
        return replace(location, glob="*", glob_root_length=depth, naming="listed")
    return location


def select_sink_files(
    context: ActivityContext, sink: Endpoint, source: Endpoint | None, source_location: Location | None
) -> Location:
    """Return the files that a Copy writes. If `sink` has no file name, the names are generated or the source's.

    `source_location` is None if the source is a query, a procedure or unknown.
    """
    settings = SinkFileSettings.parse_json(get_object(context.activity.type_properties, "sink"))
    copy_behavior = context.evaluate_text(settings.copy_behavior)
    extension = context.evaluate_text(settings.file_extension).lstrip(".")
    extensions = (extension,) if extension else sink.extensions

    if settings.max_rows_per_file:
        prefix = context.evaluate_text(settings.file_name_prefix)
        stem_glob = f"{escape_glob(prefix)}_*" if prefix and not has_slot(prefix) else "*"
        return _build_sink_directory(sink, build_extension_glob(stem_glob, extensions))
    if sink.file and not is_wildcard(sink.file):
        return build_file_location(sink.store, sink.container, sink.folder, sink.file)
    location = None
    if source and source_location:
        if source_location.shape == "table":
            location = _select_table_file(sink, extensions, _get_table_name(source, source_location))
        elif copy_behavior in ("FlattenHierarchy", "MergeFiles"):
            location = None
        elif source.is_archive and not sink.is_archive:
            location = _select_extracted_files(context, sink, source_location)
        else:
            location = _preserve_source_names(sink, extensions, source, source_location)
    # The name is not documented for merged files, and a missing source dataset can be of any kind.
    stem_glob = "*" if source is None or copy_behavior == "MergeFiles" else _GENERATED_STEM_GLOB
    return location or _build_sink_directory(sink, build_extension_glob(stem_glob, extensions))


def _select_table_file(sink: Endpoint, extensions: tuple[str, ...], table_name: str) -> Location:
    if len(extensions) == 1 and not sink.compression_extension:
        return build_file_location(sink.store, sink.container, sink.folder, f"{table_name}.{extensions[0]}")
    name_glob = build_extension_glob(escape_glob(table_name), extensions)
    return replace(_build_sink_directory(sink, name_glob), naming="named")


def _get_table_name(source: Endpoint, table: Location) -> str:
    """Return the name of `table` as the dataset `source` has it: in its letter case, and without an implicit schema."""
    name = table.original_text or table.text
    has_schema = source.get_first_field(SCHEMA_FIELDS) or "." in source.get_first_field(TABLE_FIELDS)
    return name if has_schema else name.rpartition(".")[2]


def _select_extracted_files(context: ActivityContext, sink: Endpoint, archives: Location) -> Location:
    """By default, a Copy extracts each archive into a directory that has the archive's file name."""
    settings = SourceFileSettings.parse_json(get_object(context.activity.type_properties, "source"))
    properties = get_object(settings.compression_properties)
    flag = properties.get("preserveZipFileNameAsFolder", properties.get("preserveCompressionFileNameAsFolder"))
    directory, glob = [sink.container, sink.folder], "*"
    if evaluate_flag(context, flag, default=True):
        if archives.shape in ("folder", "wildcard"):
            glob = f"{_get_name_glob(archives)}/*"
        else:
            directory += archives.segments[-1:]
    return replace(build_directory_location(sink.store, *directory, glob=glob), naming="kept")


def _get_name_glob(files: Location) -> str:
    return files.glob.rpartition("/")[2].replace("**", "*")


def _preserve_source_names(
    sink: Endpoint, extensions: tuple[str, ...], source: Endpoint, source_location: Location
) -> Location | None:
    """Return the sink's files under the names of the source's files, or None if the source has no file names."""
    converts_format = sink.format != source.format and bool(sink.extensions) and source.format != "binary"
    if source_location.shape in ("folder", "wildcard"):
        name_glob = _get_name_glob(source_location).removesuffix(source.compression_extension)
        if converts_format:
            name_glob = _replace_extension(name_glob, extensions)
        return replace(_build_sink_directory(sink, name_glob), naming="kept")

    name = source_location.segments[-1].removesuffix(source.compression_extension) if source_location.segments else ""
    if source_location.shape == "url" and (not has_extension(name) or source.format == "restresource"):
        return None
    if converts_format:
        name = _replace_extension(name, extensions[:1])
    name = name.removesuffix(sink.compression_extension) + sink.compression_extension
    return build_file_location(sink.store, sink.container, sink.folder, name)


def _build_sink_directory(sink: Endpoint, name_glob: str) -> Location:
    if sink.compression_extension:
        # Whether the service appends the compression's extension depends on the format.
        name_glob += f"{{,{sink.compression_extension}}}"
    return build_directory_location(sink.store, sink.container, sink.folder, glob=name_glob)


def _replace_extension(name: str, extensions: tuple[str, ...]) -> str:
    return build_extension_glob(name.rpartition(".")[0] or name, extensions)
