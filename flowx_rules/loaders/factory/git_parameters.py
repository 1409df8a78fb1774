"""Applies an ARM parameter file to a Git directory, as publishing the directory and deploying it would.

Publishing names each parameter `<definition>_<property path>`, as in `Lake_properties_typeProperties_url`. A custom
name replaces the last segment of the path, or the whole path if it starts with `-`, as in `Warehouse_connectionString`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.evaluator import create_deployment_slot
from flowx_rules.languages.arm.values import Object, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.raw_factory import RawFactory
from flowx_rules.loaders.factory.templates import FACTORY_NAME_PARAMETERS, PUBLISHING_FILES
from flowx_rules.loaders.file_tree import FileTree
from flowx_rules.model import Declarations

_CUSTOM_NAME = re.compile(r"[=|-]:(-?[^:]+)(?::.*)?")
# These configure compute and networking, in definitions that are not loaded.
_UNUSED_PARAMETER = re.compile(
    r"datafactory_(?:location|identity).*|.*_(?:privatelinkresourceid|groupid|fqdns|computeproperties|linkedinfo"
    r"|(?:target)?bigdatapool|a365computeoptions)(?:_.*)?"
)


class _CustomName(NamedTuple):
    """The parameter name that the publishing configuration gives the property `parent_key.key`, in lower case."""

    parent_key: str
    key: str
    name: str


class GitParameterApplier:
    """Replaces properties by the `values` of a parameter file, which are keyed by lower-case name."""

    def __init__(self, values: Object) -> None:
        self._values = values
        self._applied_names = {*FACTORY_NAME_PARAMETERS}
        self._custom_names: dict[str, set[_CustomName]] = {}  # By property key.
        self._definition_names = {name[: match.start()] for name in values for match in re.finditer("_", name)}

    def apply_to_definitions(self, raw_factory: RawFactory, tree: FileTree) -> None:
        self._custom_names = {}
        for custom_name in _iter_custom_names(tree, raw_factory):
            self._custom_names.setdefault(custom_name.key, set()).add(custom_name)
        for index, definition in enumerate(raw_factory.definitions):
            name = definition.name.lower()
            if name in self._definition_names:
                body = self._replace_members(definition.body, name, f"{name}_properties")
                raw_factory.definitions[index] = definition._replace(body=body)

    def apply_to_global_parameters(self, declarations: Declarations) -> Declarations:
        result = dict(declarations)
        for key, declaration in declarations.items():
            for name in (f"default_properties_{key}_value", f"datafactory_properties_globalparameters_{key}_value"):
                if name in self._values:
                    result[key] = replace(declaration, default=self._use_value(name))
        return result

    def get_unapplied_names(self) -> list[str]:
        return sorted(
            name for name in self._values.keys() - self._applied_names if not _UNUSED_PARAMETER.fullmatch(name)
        )

    def _replace_members(self, json: Json, definition_name: str, path: str) -> Json:
        if isinstance(json, list):
            return [self._replace_members(item, definition_name, f"{path}_{index}") for index, item in enumerate(json)]
        if not isinstance(json, dict):
            return json
        # A trigger's arguments are named after the pipeline, and not after their position in `pipelines`.
        if pipeline := coerce_text(lowercase_keys(json.get("pipelineReference")).get("referencename")):
            path = f"{definition_name}_properties_{pipeline.lower()}"
        result = {}
        for key, value in json.items():
            name = self._find_parameter_name(definition_name, path, key.lower())
            if name is None:
                result[key] = self._replace_members(value, definition_name, f"{path}_{key.lower()}")
            else:
                result[key] = self._use_value(name)
        return result

    def _find_parameter_name(self, definition_name: str, path: str, key: str) -> str | None:
        names = [f"{path}_{key}"]
        if path == f"{definition_name}_properties_typeproperties":  # The default for secure properties.
            names.append(f"{definition_name}_{key}")
        for parent_key, _, name in sorted(self._custom_names.get(key, ())):
            if parent_key == "*" or path.rstrip("_0123456789").endswith(parent_key):
                names.append(f"{definition_name}_{name[1:]}" if name.startswith("-") else f"{path}_{name}")
        return next((name for name in names if name in self._values), None)

    def _use_value(self, name: str) -> Json:
        """Return the value of the parameter `name`. An empty value is one that the deployment must supply."""
        self._applied_names.add(name)
        return create_deployment_slot(name) if self._values[name] == "" else self._values[name]


def _iter_custom_names(tree: FileTree, raw_factory: RawFactory) -> Iterator[_CustomName]:
    pending: list[tuple[str, Json]] = []
    for file in tree.list_directory(raw_factory.directory):
        if file.name.lower() in PUBLISHING_FILES:
            try:
                pending.append(("", file.parse_json()))
            except FlowxError:
                continue  # The parameters that depend on it are reported as not applied.
    while pending:
        parent_key, json = pending.pop()
        if isinstance(json, list):
            pending += ((parent_key, item) for item in json)
        for key, value in lowercase_keys(json).items():
            if match := _CUSTOM_NAME.fullmatch(coerce_text(value)):
                yield _CustomName(parent_key, key, match[1].lower())
            pending.append((key, value))
