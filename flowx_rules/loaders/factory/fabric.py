"""Reads the pipelines, Copy jobs and schedules of Fabric workspaces in Git format."""

from collections.abc import Mapping

from flowx_rules.languages.arm.values import Object, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.fabric_items import METADATA_FILES, read_item_metadata
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.raw_factory import (
    DefinitionKind,
    RawDefinition,
    RawFactory,
    create_directory_factory,
    merge_directories,
)
from flowx_rules.loaders.factory.validation import expect_object
from flowx_rules.loaders.file_tree import Directory, FileTree, SourceFile

_PIPELINE_FILE = "pipeline-content.json"
_COPY_JOB_FILE = "copyjob-content.json"
_SCHEDULES_FILE = ".schedules"
ITEM_FILES = {*METADATA_FILES, _PIPELINE_FILE, _COPY_JOB_FILE, _SCHEDULES_FILE}


def read_workspaces(tree: FileTree, files: list[SourceFile], diagnostics: LoadDiagnostics) -> list[RawFactory]:
    """Return a raw factory for each workspace that contains the item `files`."""
    raw_factories: dict[Directory, RawFactory] = {}
    for directory in sorted({file.directory for file in files}):
        if directory[:-1] not in raw_factories:
            raw_factories[directory[:-1]] = create_directory_factory("workspace", tree, directory[:-1])
        raw_factory = raw_factories[directory[:-1]]
        raw_factory.platform = "fabric"
        _add_item(raw_factory, tree, directory, diagnostics)
    return list(merge_directories(tree, list(raw_factories.values())))


def _add_item(raw_factory: RawFactory, tree: FileTree, directory: Directory, diagnostics: LoadDiagnostics) -> None:
    files = {file.name.lower(): file for file in tree.list_directory(directory)}
    content_file = files.get(_PIPELINE_FILE) or files.get(_COPY_JOB_FILE)
    # Other items only supply their names, so invalid metadata there is not an error.
    metadata = _read_metadata(files, diagnostics if content_file else LoadDiagnostics())
    name = coerce_name(metadata.get("displayname"))
    item_ids = [metadata.get("logicalid")]
    if content_file:
        with diagnostics.capture_errors(content_file.path):
            content = expect_object(content_file.parse_json(), "")
            members = lowercase_keys(content)
            directory_name = tree.get_directory_name(directory).removesuffix(".DataPipeline").removesuffix(".CopyJob")
            name = name or coerce_name(members.get("name")) or directory_name or content_file.stem
            item_ids.append(members.get("objectid"))
            properties = expect_object(members.get("properties"), "properties")
            if content_file.name.lower() == _COPY_JOB_FILE:
                definition = RawDefinition(DefinitionKind.COPY_JOB, name, content_file.path, "", content)
            else:
                definition = RawDefinition(DefinitionKind.PIPELINE, name, content_file.path, "properties", properties)
            raw_factory.add_definition(definition)
            if schedules_file := files.get(_SCHEDULES_FILE):
                with diagnostics.capture_errors(schedules_file.path):
                    schedules = expect_object(schedules_file.parse_json(), "")
                    raw_factory.schedules[content_file.path] = (schedules_file.path, schedules)
    for item_id in map(coerce_text, item_ids):
        if name and item_id.strip("0-"):  # Outside Git, every item has a logical id of all zeros.
            raw_factory.item_names[item_id.lower()] = name


def _read_metadata(files: Mapping[str, SourceFile], diagnostics: LoadDiagnostics) -> Object:
    metadata: Object = {}
    for file in (files[name] for name in METADATA_FILES if name in files):
        with diagnostics.capture_errors(file.path):
            metadata |= read_item_metadata(file)
    return metadata
