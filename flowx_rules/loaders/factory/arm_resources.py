"""Finds the definitions among the resources that an ARM template deploys."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm import limits
from flowx_rules.languages.arm.evaluator import (
    EvaluationState,
    ExpansionBudget,
    ExpansionError,
    TemplateScope,
    create_deployment_slot,
)
from flowx_rules.languages.arm.values import Object, coerce_text, lowercase_keys
from flowx_rules.loaders.code_artifacts import get_artifact_kind
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics, SchemaError
from flowx_rules.loaders.factory.raw_factory import (
    DefinitionKind,
    RawDefinition,
    RawFactory,
    get_kind_by_template_type,
)
from flowx_rules.loaders.factory.validation import expect_list, expect_object, join_json_path
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.repository import ArtifactKind, CodeArtifact
from flowx_rules.symbolic.slots import SLOT

_DEPLOYMENT_TYPE = "microsoft.resources/deployments"
_WORKSPACE_TYPE = "microsoft.synapse/workspaces"

# Returns the file at a path that is relative to another file.
type LinkResolver = Callable[[SourceFile, str], SourceFile | None]


class _TemplateContext(NamedTuple):
    """The template that contains a resource."""

    file: SourceFile
    scope: TemplateScope
    secure_scope: TemplateScope  # Also resolves secure parameters.
    depth: int


def parse_parameter_values(parameters: Json) -> Object:
    """Convert `{name: {value}}` to values by lower-case name. A Key Vault reference becomes a slot."""
    if not isinstance(parameters, dict):
        return {}
    entries = {name: lowercase_keys(entry) for name, entry in parameters.items()}
    return {
        name.lower(): create_deployment_slot(name) if "reference" in entry else entry.get("value")
        for name, entry in entries.items()
    }


class TemplateReader:
    """Adds the definitions that a template deploys to `raw_factory`. Without `resolve_link`, links are ignored."""

    def __init__(
        self, raw_factory: RawFactory, diagnostics: LoadDiagnostics, resolve_link: LinkResolver | None = None
    ) -> None:
        self.linked_files: set[str] = set()
        self._raw_factory = raw_factory
        self._diagnostics = diagnostics
        self._resolve_link = resolve_link
        self._budget = ExpansionBudget()

    def read_template(self, file: SourceFile, template: Object, parameter_values: Object) -> None:
        context = self._create_context(file, template, parameter_values, parameter_values, depth=0)
        self._read_resources(template, "", "", context)

    def _create_context(
        self, file: SourceFile, template: Object, values: Object, secure_values: Object, depth: int
    ) -> _TemplateContext:
        state = EvaluationState(self._budget, partial(self._diagnostics.add_warning, file.path))
        scope = TemplateScope(template, values, state, resolves_secrets=False)
        secure_scope = TemplateScope(template, secure_values, state, resolves_secrets=True)
        return _TemplateContext(file, scope, secure_scope, depth)

    def _read_resources(self, parent: Json, json_path: str, parent_type: str, context: _TemplateContext) -> None:
        with self._diagnostics.capture_errors(context.file.path):
            for resource_path, resource in _iter_resources(parent, json_path):
                if self._budget.remaining_bytes < 0:  # The error is already recorded.
                    return
                with self._diagnostics.capture_errors(context.file.path):
                    try:
                        members = lowercase_keys(expect_object(resource, resource_path))
                        self._read_resource(members, resource_path, parent_type, context)
                    except ExpansionError as error:
                        raise SchemaError(resource_path, str(error)) from None

    def _read_resource(self, resource: Object, json_path: str, parent_type: str, context: _TemplateContext) -> None:
        resource_type = coerce_text(resource.get("type")).lower()
        if parent_type and "/" not in resource_type:
            resource_type = f"{parent_type}/{resource_type}"
        kind = get_kind_by_template_type(resource_type)
        artifact_kind = _get_artifact_kind(resource_type)
        if not (kind or artifact_kind or resource_type == _DEPLOYMENT_TYPE):
            return
        iterations = context.scope.iter_copies(resource["copy"], resource) if "copy" in resource else [None]
        for _ in iterations:
            is_deployed = context.scope.expand_value(resource.get("condition")) is not False
            if is_deployed and resource.get("existing") is not True:
                if kind:
                    self._detect_platform(resource_type)
                    self._add_definition(kind, resource, json_path, context)
                elif artifact_kind:
                    self._add_artifact(artifact_kind, resource, context)
                else:
                    self._read_deployment(lowercase_keys(resource.get("properties")), json_path, context)
            # Azure does not apply a resource's `condition` to its child resources.
            if kind and "resources" in resource:
                self._read_resources(resource, json_path, resource_type, context)

    def _detect_platform(self, resource_type: str) -> None:
        if resource_type.startswith(_WORKSPACE_TYPE):
            self._raw_factory.platform = "synapse"
        elif "/" not in resource_type:
            self._raw_factory.platform = "fabric"

    def _add_definition(
        self, kind: DefinitionKind, resource: Object, json_path: str, context: _TemplateContext
    ) -> None:
        name_expression = coerce_text(resource.get("name"))
        name = context.scope.evaluate_name(name_expression).rpartition("/")[2]
        if not name:
            raise SchemaError(f"{json_path}.name", f"this {kind} has no name")
        full_name = coerce_text(context.scope.expand_value(name_expression))
        first_segment, separator, _ = full_name.partition("/")
        factory_name = first_segment if separator or kind is DefinitionKind.FACTORY else ""
        # Only a linked service resolves secure parameters, because a connection string contains the store's address.
        scope = context.secure_scope if kind is DefinitionKind.LINKED_SERVICE else context.scope
        body = scope.expand_value(resource.get("properties", {} if kind is DefinitionKind.FACTORY else None))
        json_path = f"{json_path}.properties"
        self._raw_factory.add_definition(
            RawDefinition(kind, name, context.file.path, json_path, expect_object(body, json_path), factory_name)
        )

    def _add_artifact(self, kind: ArtifactKind, resource: Object, context: _TemplateContext) -> None:
        name = context.scope.evaluate_name(coerce_text(resource.get("name"))).rpartition("/")[2]
        load_properties = partial(_expand_artifact, resource.get("properties"), context)
        self._raw_factory.artifacts.append(CodeArtifact(kind, name, context.file.path, load_properties))

    def _read_deployment(self, properties: Object, json_path: str, context: _TemplateContext) -> None:
        """Read a nested template, such as a compiled Bicep module, or a linked template."""
        if context.depth >= limits.TEMPLATE_NESTING:
            raise ExpansionError(f"templates form a cycle, or nest deeper than the limit of {limits.TEMPLATE_NESTING}")
        template = properties.get("template")
        if isinstance(template, dict):
            file, template_path = context.file, f"{json_path}.properties.template"
            if (
                coerce_text(lowercase_keys(properties.get("expressionevaluationoptions")).get("scope")).lower()
                != "inner"
            ):
                self._read_resources(template, template_path, "", context._replace(depth=context.depth + 1))
                return
        elif linked_file := self._find_linked_file(lowercase_keys(properties.get("templatelink")), json_path, context):
            self.linked_files.add(linked_file.path)
            file, template_path, template = linked_file, "", {}
            with self._diagnostics.capture_errors(file.path):
                template = expect_object(file.parse_json(), "")
            self._budget.consume_value(template)
        else:
            return
        values = parse_parameter_values(context.scope.expand_value(properties.get("parameters")))
        secure_values = parse_parameter_values(context.secure_scope.expand_value(properties.get("parameters")))
        inner_context = self._create_context(file, template, values, secure_values, context.depth + 1)
        self._read_resources(template, template_path, "", inner_context)

    def _find_linked_file(self, link: Object, json_path: str, context: _TemplateContext) -> SourceFile | None:
        if self._resolve_link is None:
            return None
        if relative_path := coerce_text(context.scope.expand_value(link.get("relativepath"))):
            file = self._resolve_link(context.file, relative_path)
            if file is None:
                message = f"{json_path}: the linked template at `relativePath` is not in the export, and is skipped"
                self._diagnostics.add_warning(context.file.path, message)
            return file
        # Deployments upload the template's directory, so the end of a URI is a path relative to the template.
        uri = SLOT.sub("/", coerce_text(context.scope.expand_value(link.get("uri")))).partition("?")[0]
        segments = [segment for segment in uri.split("/") if segment][-limits.TEMPLATE_NESTING :]
        files = (self._resolve_link(context.file, "/".join(segments[start:])) for start in range(len(segments)))
        return next((file for file in files if file and file.path != context.file.path), None)


def _expand_artifact(properties: Json, context: _TemplateContext) -> Object:
    try:
        return expect_object(context.scope.expand_code(properties), "properties")
    except (ExpansionError, SchemaError) as error:
        raise FlowxError(f"{context.file.path}: {error}") from None


def _get_artifact_kind(resource_type: str) -> ArtifactKind | None:
    parent_type, _, child_type = resource_type.rpartition("/")
    return get_artifact_kind(child_type) if parent_type == _WORKSPACE_TYPE else None


def _iter_resources(parent: Json, json_path: str) -> Iterator[tuple[str, Json]]:
    resources = lowercase_keys(parent).get("resources")
    json_path = join_json_path(json_path, "resources")
    if isinstance(resources, dict):  # Language version 2.0 gives each resource a symbolic name.
        return ((f"{json_path}.{name}", resource) for name, resource in resources.items())
    return ((f"{json_path}[{index}]", resource) for index, resource in enumerate(expect_list(resources, json_path)))
