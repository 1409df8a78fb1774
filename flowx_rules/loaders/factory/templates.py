"""Pairs ARM templates with their parameter files, and linked templates with each other."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from flowx_rules.common.files import read_text
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics, SchemaError
from flowx_rules.loaders.factory.raw_factory import RawFactory, get_kind_by_template_type, split_by_factory_name
from flowx_rules.loaders.factory.validation import expect_object
from flowx_rules.loaders.file_tree import Directory, FileTree, SourceFile
lazy from flowx_rules.languages.arm.parser import is_expression
lazy from flowx_rules.loaders.factory.arm_resources import TemplateReader, parse_parameter_values

GENERATED_TEMPLATE_NAME = re.compile(r"(?i)(.*ARMTemplateForFactory|TemplateForWorkspace|arm_template)\.json")
LINKED_TEMPLATE_NAME = re.compile(r"ArmTemplate_(\d+|master)\.json", re.IGNORECASE)
MASTER_TEMPLATE_NAME = "armtemplate_master.json"
# These files configure which properties publishing turns into parameters.
PUBLISHING_FILES = {"arm-template-parameters-definition.json", "template-parameters-definition.json"}
FACTORY_NAME_PARAMETERS = ("factoryname", "workspacename")

_PARAMETERS_WORD = re.compile(r"param(?:eter)?s", re.IGNORECASE)
_DEFAULT_TEMPLATE_STEMS = ("template", "azuredeploy", "main")  # These are also paired with `parameters.json`.
_FACTORY_KEYWORDS = re.compile(
    rb'"(?:typeProperties|linkedServiceName|dependencyConditions)"\s*:'
    rb'|"type"\s*:\s*"Microsoft\.(?:DataFactory/factories|Synapse/workspaces)/(?:pipelines|datasets|linkedServices)"',
    re.IGNORECASE,
)


class _LoadedTemplate(NamedTuple):
    raw_factory: RawFactory
    diagnostics: LoadDiagnostics
    linked_files: set[str]


def is_template(json: Json) -> bool:
    members = lowercase_keys(json)
    if "resources" not in members:
        return False
    if "deploymenttemplate" in coerce_text(members.get("$schema")).lower() or "contentversion" in members:
        return True
    resource_types = (
        coerce_text(lowercase_keys(resource).get("type")) for resource in coerce_list(members["resources"])
    )
    return any(map(get_kind_by_template_type, resource_types))


def read_parameter_file(path: Path) -> Object:
    try:
        return _parse_parameter_file(parse_json(read_text(path), str(path)))
    except SchemaError as error:
        raise FlowxError(f"{path}: {error}") from None


class TemplateCollector:
    """Builds raw factories from templates. `parameter_overrides` replaces the export's parameter files."""

    def __init__(self, tree: FileTree, parameter_overrides: Object | None, diagnostics: LoadDiagnostics) -> None:
        self._tree = tree
        self._parameter_overrides = parameter_overrides
        self._diagnostics = diagnostics
        self._templates: list[_LoadedTemplate] = []
        self._parameter_files: dict[Directory, dict[str, SourceFile]] = {}
        for file in (*tree.files, *tree.companion_files):
            if _PARAMETERS_WORD.search(file.name) and file.is_json:
                self._parameter_files.setdefault(file.directory, {})[_get_pairing_key(file.stem)] = file

    def add_template(self, file: SourceFile, template: Object) -> None:
        is_generated = GENERATED_TEMPLATE_NAME.fullmatch(file.name) is not None
        fallback_name = self._tree.get_directory_name(file.directory) if is_generated else file.stem
        raw_factory = RawFactory("template", file.directory, file.path, fallback_name, is_generated=is_generated)
        diagnostics = LoadDiagnostics()  # Discarded if the template is unrelated to a factory.
        reader = TemplateReader(raw_factory, diagnostics, self._tree.resolve_relative_path)
        reader.read_template(file, template, self._load_parameter_values(file.directory, file.stem, diagnostics))
        has_definitions = raw_factory.definitions or raw_factory.global_parameter_sets or raw_factory.artifacts
        if has_definitions or is_generated or file in self._tree.selected_files or has_factory_keywords(file):
            self._templates.append(_LoadedTemplate(raw_factory, diagnostics, reader.linked_files))

    def add_linked_templates(self, directory: Directory, files: list[SourceFile]) -> None:
        """Read the linked templates in `directory` as one factory, unless the export has the full template."""
        for full_template, _, _ in self._templates:
            is_adjacent = full_template.directory in (directory, directory[:-1])
            if is_adjacent and full_template.is_generated and full_template.definitions:
                return
        root = directory[:-1] if directory and directory[-1].lower() == "linkedtemplates" else directory
        origin = "/".join(directory) or "."
        raw_factory = RawFactory("linked templates", root, origin, self._tree.get_directory_name(root))
        diagnostics = LoadDiagnostics()
        parameter_values = self._load_parameter_values(directory, "ArmTemplate_master", diagnostics)
        for file in sorted(files, key=lambda file: file.name.lower() != MASTER_TEMPLATE_NAME):
            with diagnostics.capture_errors(file.path):
                template = expect_object(file.parse_json(), "")
                if file.name.lower() == MASTER_TEMPLATE_NAME:
                    parameter_values = _get_literal_defaults(template) | parameter_values
                    _check_links(file, template, files, diagnostics)
                TemplateReader(raw_factory, diagnostics).read_template(file, template, parameter_values)
        self._templates.append(_LoadedTemplate(raw_factory, diagnostics, set()))

    def iter_raw_factories(self) -> Iterator[RawFactory]:
        """Yield the factories of the templates that no other template links to, and record their diagnostics."""
        linked_files: set[str] = set()
        # `linked_files` is transitive, so this order puts each template before those that it links to.
        for template in sorted(self._templates, key=lambda template: -len(template.linked_files)):
            if template.raw_factory.origin not in linked_files:
                linked_files |= template.linked_files
                self._diagnostics.merge_from(template.diagnostics)
                yield from split_by_factory_name(template.raw_factory)

    def _load_parameter_values(self, directory: Directory, stem: str, diagnostics: LoadDiagnostics) -> Object:
        if self._parameter_overrides is not None:
            return self._parameter_overrides
        parameter_files = self._parameter_files.get(directory, {})
        key = _get_pairing_key(stem)
        file = parameter_files.get(key)
        if file is None and key in _DEFAULT_TEMPLATE_STEMS:
            file = parameter_files.get("")
        if file is None:
            for stage_key, stage_file in parameter_files.items():
                if stage_key.startswith(key):
                    diagnostics.add_warning(stage_file.path, "not applied; choose it with --parameters")
        elif file.stem != stem:
            with diagnostics.capture_errors(file.path):
                return _parse_parameter_file(file.parse_json())
        return {}


def has_factory_keywords(file: SourceFile) -> bool:
    """Return whether the raw bytes of `file` contain keys that only a factory definition has."""
    try:
        return _FACTORY_KEYWORDS.search(file.read_bytes().replace(b"\0", b"")) is not None
    except FlowxError:
        return False


def _check_links(master: SourceFile, template: Object, files: list[SourceFile], diagnostics: LoadDiagnostics) -> None:
    file_names = {file.name.lower() for file in files}
    for index, resource in enumerate(coerce_list(template.get("resources"))):
        properties = lowercase_keys(lowercase_keys(resource).get("properties"))
        link = lowercase_keys(properties.get("templatelink"))
        match = LINKED_TEMPLATE_NAME.search(coerce_text(link.get("uri") or link.get("relativepath")))
        if match and match[0].lower() not in file_names:
            diagnostics.add_error(master.path, f"resources[{index}]: the linked template {match[0]} is missing")


def _get_pairing_key(stem: str) -> str:
    """Return a key that is equal for a template and its parameter file, such as `x` and `x.parameters`."""
    return re.sub(r"[\W_]", "", _PARAMETERS_WORD.sub("", stem)).lower()


def _parse_parameter_file(parameter_file: Json) -> Object:
    members = lowercase_keys(expect_object(parameter_file, ""))
    if "resources" in members:
        raise SchemaError("", "this is a template, not a parameter file")
    # The Azure CLI also accepts the map without a `parameters` wrapper.
    parameters = members.get("parameters", None if "$schema" in members else parameter_file)
    for name, entry in expect_object(parameters, "parameters").items():
        expect_object(entry, f"parameters.{name}")
    return {name: value for name, value in parse_parameter_values(parameters).items() if value is not None}


def _get_literal_defaults(master: Object) -> Object:
    """Return the literal defaults of `master`, which passes each parameter to its linked templates by name."""
    declarations = lowercase_keys(master.get("parameters"))
    defaults = {name: lowercase_keys(declaration).get("defaultvalue") for name, declaration in declarations.items()}
    return {name: value for name, value in defaults.items() if not is_expression(coerce_text(value))}
