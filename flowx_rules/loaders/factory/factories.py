"""Builds the typed model of one factory from its raw definitions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.inline import COMMON_KEYS, InlineDefinitions, NameAllocator
from flowx_rules.loaders.factory.pipelines import PipelineReader
from flowx_rules.loaders.factory.raw_factory import DefinitionKind, RawDefinition, RawFactory
from flowx_rules.loaders.factory.validation import (
    coerce_reference,
    coerce_sorted_object,
    expect_list,
    expect_object,
    extract_type_properties,
    join_json_path,
    parse_declarations,
    parse_references,
)
from flowx_rules.loaders.factory.variable_libraries import VariableLibraries
from flowx_rules.model import (
    DataFlow,
    Dataset,
    Declarations,
    FabricItem,
    Factory,
    LinkedService,
    Pipeline,
    PipelineKind,
    Reference,
    Stream,
    Trigger,
    find_fabric_items,
)
lazy from flowx_rules.loaders.factory.copy_jobs import (
    build_capture_trigger,
    convert_change_data_capture,
    convert_copy_job,
)
lazy from flowx_rules.loaders.factory.schedules import build_schedule_triggers

_LINKED_SERVICE_KEYS = COMMON_KEYS | {"connectvia", "version"}
_TRIGGER_KEYS = COMMON_KEYS | {"runtimestate", "pipelines", "pipeline"}


class FactoryBuilder:
    """Builds the model of `raw_factory`. An invalid definition is omitted, and recorded in `diagnostics`."""

    def __init__(
        self,
        raw_factory: RawFactory,
        fabric_items: tuple[FabricItem, ...],
        libraries: VariableLibraries,
        diagnostics: LoadDiagnostics,
    ) -> None:
        self._raw_factory = raw_factory
        self._fabric_items = fabric_items
        self._libraries = libraries
        self._diagnostics = diagnostics
        self._definitions = list(_deduplicate_definitions(raw_factory.definitions, diagnostics))
        self._inline = InlineDefinitions(
            raw_factory.get_names(DefinitionKind.DATASET), raw_factory.get_names(DefinitionKind.LINKED_SERVICE)
        )
        self._pipeline_names = NameAllocator(raw_factory.get_names(DefinitionKind.PIPELINE))
        self._trigger_names = NameAllocator(raw_factory.get_names(DefinitionKind.TRIGGER))
        self._generated_triggers: list[Trigger] = []
        self._item_names = _map_item_names(raw_factory, fabric_items)

    def build_factory(self, name: str, global_parameters: Declarations) -> Factory:
        # Copy jobs come first, because pipelines refer to the names that they are given.
        pipelines = self._build_definitions(DefinitionKind.COPY_JOB, self._build_copy_job)
        pipelines += self._build_definitions(DefinitionKind.PIPELINE, self._build_pipeline)
        platform = "fabric" if self._inline.datasets else self._raw_factory.platform
        pipelines += self._build_definitions(DefinitionKind.CHANGE_DATA_CAPTURE, self._build_change_data_capture)
        datasets = self._build_definitions(DefinitionKind.DATASET, self._inline.build_dataset)
        linked_services = self._build_definitions(DefinitionKind.LINKED_SERVICE, _build_linked_service)
        triggers = self._build_definitions(DefinitionKind.TRIGGER, _build_trigger)
        return Factory(
            name=name,
            platform=platform,
            has_declared_name=name == self._raw_factory.declared_name,
            pipelines=_index_by_name(pipelines),
            datasets=_index_by_name([*datasets, *self._inline.datasets]),
            linked_services=_index_by_name([*linked_services, *self._inline.linked_services.values()]),
            data_flows=_index_by_name(self._build_definitions(DefinitionKind.DATA_FLOW, _build_data_flow)),
            triggers=_index_by_name([*triggers, *self._generated_triggers]),
            global_parameters=global_parameters,
            directory=self._raw_factory.directory,
            fabric_items=self._fabric_items,
            title=self._raw_factory.title or name,
            origin=self._raw_factory.origin,
        )

    def _build_definitions[Model](self, kind: DefinitionKind, build: Callable[[RawDefinition], Model]) -> list[Model]:
        models = []
        for definition in self._definitions:
            if definition.kind is kind:
                with self._diagnostics.capture_errors(definition.file):
                    models.append(build(definition))
        return models

    def _build_pipeline(self, definition: RawDefinition, kind: PipelineKind = "pipeline") -> Pipeline:
        reader = PipelineReader(definition, self._inline, self._item_names, self._libraries, self._diagnostics)
        pipeline = reader.read_pipeline(kind)
        if definition.file in self._raw_factory.schedules:
            file, content = self._raw_factory.schedules[definition.file]
            with self._diagnostics.capture_errors(file):
                self._generated_triggers += build_schedule_triggers(pipeline.name, file, content, self._trigger_names)
        return pipeline

    def _build_copy_job(self, definition: RawDefinition) -> Pipeline:
        name = self._pipeline_names.allocate_name(definition.name)
        for item in find_fabric_items(self._fabric_items, definition.name, "CopyJob"):
            self._item_names.update(dict.fromkeys(item.ids & self._item_names.keys(), name))
        return self._build_pipeline(definition._replace(name=name, body=convert_copy_job(definition)), "copy_job")

    def _build_change_data_capture(self, definition: RawDefinition) -> Pipeline:
        definition = definition._replace(name=self._pipeline_names.allocate_name(definition.name))
        body = convert_change_data_capture(definition)
        self._generated_triggers.append(build_capture_trigger(definition, self._trigger_names))
        message = f"the change data capture resource `{definition.name}` is listed as a pipeline of Copy activities"
        self._diagnostics.add_warning(definition.file, message)
        return self._build_pipeline(definition._replace(body=body), "change_data_capture")


def _map_item_names(raw_factory: RawFactory, fabric_items: tuple[FabricItem, ...]) -> dict[str, str]:
    """Return the name of each Fabric item in the directory of `raw_factory`, by each of its lower-case ids."""
    depth = len(raw_factory.directory)
    own_items = [item for item in fabric_items if item.directory[:depth] == raw_factory.directory]
    return {item_id: item.name for item in own_items for item_id in item.ids} | raw_factory.item_names


def _deduplicate_definitions(definitions: list[RawDefinition], diagnostics: LoadDiagnostics) -> Iterator[RawDefinition]:
    """Yield one definition for each kind and name, sorted. If the definitions of a name differ, reject them all."""

    def get_key(definition: RawDefinition) -> tuple[str, str]:
        return definition.kind, definition.name.casefold()

    ordered = sorted(definitions, key=lambda definition: (get_key(definition), definition.file, definition.name))
    for _, group in groupby(ordered, get_key):
        first, *duplicates = group
        conflicting = next((duplicate for duplicate in duplicates if duplicate.body != first.body), None)
        if conflicting is None:
            yield first
            continue
        for definition in (first, *duplicates):
            other = conflicting if definition.body == first.body else first
            position = f"{other.file} at {other.json_path or 'the top level'}"
            message = f"the {definition.kind} `{definition.name}` is defined differently in {position}"
            diagnostics.add_error(definition.file, ": ".join(filter(None, [definition.json_path, message])))


def _index_by_name[Model: (Pipeline, Dataset, LinkedService, DataFlow, Trigger)](
    models: Iterable[Model],
) -> dict[str, Model]:
    return dict(sorted({model.name.casefold(): model for model in models}.items()))


def _build_linked_service(definition: RawDefinition) -> LinkedService:
    members = lowercase_keys(definition.body)
    properties = extract_type_properties(definition.body, definition.json_path, _LINKED_SERVICE_KEYS)
    runtime = coerce_reference(members.get("connectvia"))
    return LinkedService(
        name=definition.name,
        file=definition.file,
        type=coerce_name(members.get("type")),
        type_properties=coerce_sorted_object(properties),
        parameters=parse_declarations(members.get("parameters")),
        runtime=runtime.name if runtime else "",
        json_path=definition.json_path,
    )


def _build_data_flow(definition: RawDefinition) -> DataFlow:
    members = lowercase_keys(definition.body)
    properties = lowercase_keys(extract_type_properties(definition.body, definition.json_path, COMMON_KEYS))
    properties_path = definition.json_path
    if "typeproperties" in members:
        properties_path = join_json_path(properties_path, "typeProperties")

    def build_streams(key: str) -> tuple[Stream, ...]:
        json_path = join_json_path(properties_path, key)
        entries = enumerate(expect_list(properties.get(key), json_path))
        return tuple(_build_stream(expect_object(entry, f"{json_path}[{index}]")) for index, entry in entries)

    script_key = "scriptLines" if properties.get("scriptlines") else "script"
    lines = coerce_list(properties.get(script_key.lower()) or None)
    if not lines:  # In old data flows, each stream has its own part of the script.
        streams = [*coerce_list(properties.get(key)) for key in ("sources", "transformations", "sinks")]
        lines = [lowercase_keys(stream).get("script") for stream in streams]
    return DataFlow(
        name=definition.name,
        file=definition.file,
        type=coerce_name(members.get("type")),
        script="\n".join(map(coerce_text, lines)).rstrip(),
        sources=build_streams("sources"),
        sinks=build_streams("sinks"),
        transformations=build_streams("transformations"),
        json_path=definition.json_path,
        script_json_path=join_json_path(properties_path, script_key),
    )


def _build_stream(entry: Object) -> Stream:
    members = lowercase_keys(entry)
    return Stream(
        name=coerce_name(members.get("name")),
        dataset=coerce_reference(members.get("dataset")),
        linked_service=coerce_reference(members.get("linkedservice")),
        flowlet=coerce_reference(members.get("flowlet")),
        dataset_arguments=coerce_sorted_object(lowercase_keys(members.get("flowlet")).get("datasetparameters")),
    )


def _build_trigger(definition: RawDefinition) -> Trigger:
    members = lowercase_keys(definition.body)
    trigger_type = coerce_name(members.get("type"))
    properties = coerce_sorted_object(extract_type_properties(definition.body, definition.json_path, _TRIGGER_KEYS))
    targets = map(lowercase_keys, coerce_list(members.get("pipelines")) + coerce_list(members.get("pipeline")))
    upstream = (
        parse_references(lowercase_keys(properties).get("dependson")) if trigger_type == "ChainingTrigger" else ()
    )
    return Trigger(
        name=definition.name,
        file=definition.file,
        type=trigger_type,
        type_properties=properties,
        state=coerce_name(members.get("runtimestate")) or None,
        targets=tuple(
            Reference(pipeline.name, coerce_sorted_object(target.get("parameters")))
            for target in targets
            if (pipeline := coerce_reference(target.get("pipelinereference")))
        ),
        upstream_pipelines=tuple(pipeline.name for pipeline in upstream),
        json_path=definition.json_path,
    )
