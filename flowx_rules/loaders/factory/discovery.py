"""Classifies the JSON files of an export, and passes each to the reader of its format."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from flowx_rules.common.files import decode_text
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.values import Object
from flowx_rules.loaders.fabric_items import IdMapping, iter_id_mappings
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.fabric import ITEM_FILES, read_workspaces
from flowx_rules.loaders.factory.git_layout import GitLayoutReader
from flowx_rules.loaders.factory.raw_factory import RawFactory
from flowx_rules.loaders.factory.templates import (
    GENERATED_TEMPLATE_NAME,
    LINKED_TEMPLATE_NAME,
    MASTER_TEMPLATE_NAME,
    PUBLISHING_FILES,
    TemplateCollector,
    has_factory_keywords,
    is_template,
)
from flowx_rules.loaders.factory.validation import expect_object
from flowx_rules.loaders.file_tree import FileTree, SourceFile

_LARGE_FILE_BYTES = 16 * 2**20
_GLOBALS_SUFFIX = "_globalparameters.json"
_FACTORY_TEMPLATE_SUFFIX = "_armtemplateforfactory.json"  # Deploys only the factory and its global parameters.


class Discovery(NamedTuple):
    raw_factories: list[RawFactory]
    id_mappings: list[IdMapping]


def discover_factories(tree: FileTree, parameter_overrides: Object | None, diagnostics: LoadDiagnostics) -> Discovery:
    files = sorted(_select_files(tree), key=lambda file: (file.directory, file.name))
    templates = TemplateCollector(tree, parameter_overrides, diagnostics)
    git_layout = GitLayoutReader(tree, files, diagnostics)
    item_files = [file for file in files if file.name.lower() in ITEM_FILES]
    raw_factories: list[RawFactory] = []
    id_mappings: list[IdMapping] = []
    linked_templates: list[SourceFile] = []
    unrecognized_files: dict[SourceFile, FlowxError | None] = {}
    for file in files:
        name = file.name.lower()
        if LINKED_TEMPLATE_NAME.fullmatch(name):
            linked_templates.append(file)
            continue
        if name in ITEM_FILES or name in PUBLISHING_FILES or git_layout.is_code_artifact(file):
            continue
        try:
            json = _parse_candidate(file)
        except FlowxError as error:
            unrecognized_files[file] = error
            continue
        if is_template(json):
            templates.add_template(file, json)
        elif git_layout.add_file(file, json):
            continue
        elif name.endswith(_GLOBALS_SUFFIX):
            raw_factories.append(_read_global_parameters(file, json, diagnostics))
        else:
            unrecognized_files[file] = None
            if item_files:
                id_mappings += iter_id_mappings(json, file.directory)

    for directory, group in groupby(linked_templates, lambda file: file.directory):
        templates.add_linked_templates(directory, list(group))
    for file, parse_error in unrecognized_files.items():
        _report_unrecognized_file(file, parse_error, tree, git_layout, diagnostics)
    raw_factories += templates.iter_raw_factories()
    raw_factories += git_layout.get_raw_factories()
    raw_factories += read_workspaces(tree, item_files, diagnostics)
    return Discovery(raw_factories, id_mappings)


def _parse_candidate(file: SourceFile) -> Json:
    """Parse `file`. Return None for a large file that lacks the keys of every definition, such as a data file."""
    content = file.read_bytes()
    if len(content) > _LARGE_FILE_BYTES and b"\0" not in content[:4]:  # UTF-16 has null bytes.
        lowercase_content = content.lower()
        if b'"properties"' not in lowercase_content and b'"activities"' not in lowercase_content:
            return None
    path = file.path
    return parse_json(decode_text(content, path), path)


def _select_files(tree: FileTree) -> Iterator[SourceFile]:
    """Yield the JSON files of the export, and the companion files that a single-file export depends on."""
    yield from (file for file in tree.files if file.is_json or file in tree.selected_files)
    selected_directories = {file.directory for file in tree.selected_files}
    master_directories = {file.directory for file in tree.selected_files if file.name.lower() == MASTER_TEMPLATE_NAME}
    for file in tree.companion_files:
        if file.directory in selected_directories:
            if file.directory in master_directories and LINKED_TEMPLATE_NAME.fullmatch(file.name):
                yield file
        elif file.name.lower().endswith((_GLOBALS_SUFFIX, _FACTORY_TEMPLATE_SUFFIX)):
            yield file


def _read_global_parameters(file: SourceFile, json: Json, diagnostics: LoadDiagnostics) -> RawFactory:
    raw_factory = RawFactory("definitions", file.directory, file.path, file.stem)
    with diagnostics.capture_errors(file.path):
        raw_factory.add_global_parameters(file.name[: -len(_GLOBALS_SUFFIX)], expect_object(json, ""))
    return raw_factory


def _report_unrecognized_file(
    file: SourceFile,
    parse_error: FlowxError | None,
    tree: FileTree,
    git_layout: GitLayoutReader,
    diagnostics: LoadDiagnostics,
) -> None:
    """Report `file` only if its name, directory or content indicates a definition. Other JSON is unrelated."""
    name = file.name.lower()
    has_known_name = GENERATED_TEMPLATE_NAME.fullmatch(name) or name.endswith(_GLOBALS_SUFFIX)
    is_expected = has_known_name or git_layout.expects_definition(file)
    if parse_error and (is_expected or file in tree.selected_files or has_factory_keywords(file)):
        diagnostics.add_read_error(file.path, parse_error)
    elif is_expected:
        diagnostics.add_warning(file.path, "ignored, because it contains no definition")
