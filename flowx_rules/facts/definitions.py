"""Facts about the definitions and the references between them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.datalog import Facts, Row
from flowx_rules.facts.control_flow import build_control_flow_facts
from flowx_rules.interpreter import Trace
from flowx_rules.languages.pipeline_expressions import ExpressionSyntaxError, parse_expression
from flowx_rules.languages.pipeline_expressions.references import iter_expressions
from flowx_rules.model import (
    DataFlow,
    Dataset,
    Export,
    Factory,
    LinkedService,
    Pipeline,
    Properties,
    Reference,
    Trigger,
    parse_reference,
)
from flowx_rules.symbolic.slots import has_slot

type Definition = Pipeline | Dataset | DataFlow | LinkedService | Trigger
type _ReferencesByKind = Mapping[str, Iterable[Reference | None]]

# The kind of a reference in `typeProperties`, by its `type` or else by the key that holds it.
_REFERENCE_KINDS = {
    "datasetreference": "dataset",
    "dataflowreference": "data flow",
    "linkedservicereference": "linked service",
    "dataset": "dataset",
    "dataflow": "data flow",
    "linkedservicename": "linked service",
    "store": "linked service",
}


class _ReferenceSource(NamedTuple):
    """A definition, or one activity of a pipeline."""

    factory: Factory
    key: tuple[str, str, str]  # Kind, name and activity.
    properties: Json
    references: list[tuple[str, Reference]]


class _ResolvedReference(NamedTuple):
    source: _ReferenceSource
    target_kind: str
    target: str
    arguments: Properties


def build_definition_facts(export: Export, trace: Trace) -> Facts:
    facts = _DefinitionFacts(export)
    return {
        "definition": facts.iter_definition_files,
        "factory_platform": lambda: ((factory.name, factory.platform) for factory in export.factories),
        "refers_to": facts.iter_references,
        "passes_argument": facts.iter_passed_arguments,
        "declares_parameter": facts.iter_declared_parameters,
        "malformed_expression": facts.iter_malformed_expressions,
        **build_control_flow_facts(export, trace),
    }


class _DefinitionFacts:
    def __init__(self, export: Export) -> None:
        self._export = export

    @cached_property
    def definitions(self) -> list[tuple[Factory, str, str, Definition]]:
        return [
            (factory, kind, self._export.qualify_name(factory, definition.name), definition)
            for factory in self._export.factories
            for kind, definitions in _get_definitions_by_kind(factory).items()
            for definition in definitions.values()
            if not _is_inline(definition)
        ]

    @cached_property
    def _sources(self) -> list[_ReferenceSource]:
        return [
            _build_reference_source(factory, (kind, name, activity), properties, references)
            for factory, kind, name, definition in self.definitions
            for activity, properties, references in _iter_components(definition)
        ]

    @cached_property
    def _references(self) -> list[_ResolvedReference]:
        resolved = []
        for source in self._sources:
            for kind, reference in source.references:
                target = _get_definitions_by_kind(source.factory)[kind].get(reference.name.casefold())
                is_dynamic = has_slot(reference.name) or reference.name.startswith("@")
                if not is_dynamic and not _is_inline(target):
                    name = self._export.qualify_name(source.factory, (target or reference).name)
                    resolved.append(_ResolvedReference(source, kind, name, reference.arguments))
        return resolved

    def iter_definition_files(self) -> Iterator[Row]:
        for factory, kind, name, definition in self.definitions:
            yield kind, name, factory.name, definition.file

    def iter_references(self) -> Iterator[Row]:
        for source, kind, name, _ in self._references:
            yield *source.key, kind, name

    def iter_passed_arguments(self) -> Iterator[Row]:
        """A data flow declares its parameters in its script, so its arguments are omitted."""
        for source, kind, name, arguments in self._references:
            if kind != "data flow":
                yield from ((*source.key, kind, name, argument) for argument in arguments)

    def iter_declared_parameters(self) -> Iterator[Row]:
        for _, kind, name, definition in self.definitions:
            if isinstance(definition, (Pipeline, Dataset, LinkedService)):
                yield from ((kind, name, parameter.name.lower()) for parameter in definition.parameters.values())

    def iter_malformed_expressions(self) -> Iterator[Row]:
        for _, key, properties, references in self._sources:
            for text in iter_expressions([properties, *(reference.arguments for _, reference in references)]):
                try:
                    parse_expression(text)
                except ExpressionSyntaxError as error:
                    yield *key, str(error)


def _get_definitions_by_kind(factory: Factory) -> dict[str, Mapping[str, Definition]]:
    return {
        "pipeline": factory.pipelines,
        "dataset": factory.datasets,
        "data flow": factory.data_flows,
        "linked service": factory.linked_services,
        "trigger": factory.triggers,
    }


def _is_inline(definition: Definition | None) -> bool:
    return isinstance(definition, (Dataset, LinkedService)) and definition.inline


def _iter_components(definition: Definition) -> Iterator[tuple[str, Json, _ReferencesByKind]]:
    """Yield an activity's name or "", its properties, and the references that the model holds in separate fields."""
    match definition:
        case Pipeline():
            for activity in definition.iter_activities():
                references: _ReferencesByKind = {
                    "pipeline": [None if activity.has_external_callee else activity.callee],
                    "dataset": [*activity.inputs, *activity.outputs],
                    "linked service": [activity.linked_service],
                }
                yield activity.name, activity.type_properties, references
        case DataFlow():
            for stream in (*definition.sources, *definition.transformations, *definition.sinks):
                references = {
                    "dataset": [stream.dataset],
                    "data flow": [stream.flowlet],
                    "linked service": [stream.linked_service],
                }
                yield "", {}, references
        case Dataset():
            yield "", definition.type_properties, {"linked service": [definition.linked_service]}
        case Trigger():
            yield "", definition.type_properties, {"pipeline": definition.targets}
        case LinkedService():
            yield "", definition.type_properties, {}


def _build_reference_source(
    factory: Factory, key: tuple[str, str, str], properties: Json, model_references: _ReferencesByKind
) -> _ReferenceSource:
    references = [(kind, reference) for kind, group in model_references.items() for reference in group if reference]
    references += _iter_nested_references(properties)
    # A dataset that a Fabric activity defines inline is part of that activity.
    for kind, reference in references:
        target = _get_definitions_by_kind(factory)[kind].get(reference.name.casefold())
        if isinstance(target, Dataset) and target.inline:
            properties = [properties, target.type_properties]
    return _ReferenceSource(factory, key, properties, references)


def _iter_nested_references(json: Json, key: str = "") -> Iterator[tuple[str, Reference]]:
    if isinstance(json, list):
        for item in json:
            yield from _iter_nested_references(item, key)
    elif isinstance(json, dict):
        reference = parse_reference(json)
        if reference and (kind := _REFERENCE_KINDS.get(str(json.get("type") or key).lower())):
            yield kind, reference
        for inner_key, inner in json.items():
            yield from _iter_nested_references(inner, inner_key)
