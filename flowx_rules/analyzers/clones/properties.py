"""Lists the property values of an activity or a pipeline, and marks those that are safe to display."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.common.display_safety import is_displayable_parameter, is_displayable_value
from flowx_rules.common.json_access import Json, get_object
from flowx_rules.model import Activity, Declarations, Factory, Pipeline, Properties, Reference

# Objects whose members are compared one by one. Any other object, such as headers or mappings, is one value.
_NESTED_OBJECTS = {"source", "sink", "storeSettings", "formatSettings", "location", "typeProperties"}
_PARAMETER_OBJECTS = {"parameters", "baseParameters", "storedProcedureParameters", "notebookParameters"}
_DISPLAYABLE_PROPERTIES = {
    *("pipeline", "dataflow", "notebook", "sparkJob", "notebookPath", "notebookName", "pythonFile", "mainClassName"),
    *("storedProcedureName", "sqlReaderStoredProcedureName", "sqlWriterStoredProcedureName", "functionName"),
    *("container", "fileSystem", "bucketName", "folderPath", "fileName", "wildcardFolderPath", "wildcardFileName"),
    *("schema", "table", "tableName", "entityName", "variableName", "items", "method", "writeBehavior", "errorCode"),
    *("recursive", "firstRowOnly", "isSequential", "batchCount", "waitOnCompletion", "waitTimeInSeconds"),
}
_WEB_TYPE_PATTERN = re.compile("web|rest|http|odata|azurefunction", re.IGNORECASE)


class PropertyValue(NamedTuple):
    name: str
    value: Json
    is_safe_to_display: bool


def iter_activity_properties(factory: Factory, activity: Activity) -> Iterator[PropertyValue]:
    callee = factory.pipelines.get(activity.callee.name.casefold()) if activity.callee else None
    private = _find_private_parameters(factory, callee) if callee else set()
    # `dataset` is listed with the inputs.
    properties = {name: value for name, value in activity.type_properties.items() if name != "dataset"}
    yield from _iter_object_properties("", properties, private)
    if activity.linked_service:
        yield PropertyValue("linkedService", activity.linked_service.name, True)
        yield from _iter_argument_properties(
            "linkedService", activity.linked_service.arguments, set(), may_display=False
        )
    for side, references in (("input", activity.inputs), ("output", activity.outputs)):
        for index, reference in enumerate(references):
            yield from _iter_dataset_properties(factory, f"{side}{index or ''}", reference)
    if cases := [branch.value for branch in activity.branches if branch.kind == "case"]:
        yield PropertyValue("cases", cases, False)


def iter_pipeline_properties(factory: Factory, pipeline: Pipeline) -> Iterator[PropertyValue]:
    private = _find_private_parameters(factory, pipeline)
    for section, declared in (("parameters", pipeline.parameters), ("variables", pipeline.variables)):
        defaults = {entry.name: entry.default for entry in declared.values() if entry.default is not None}
        yield from _iter_argument_properties(section, defaults, private, may_display=section == "parameters")


def _iter_dataset_properties(factory: Factory, side: str, reference: Reference) -> Iterator[PropertyValue]:
    dataset = factory.datasets.get(reference.name.casefold())
    if dataset and dataset.inline:
        yield from _iter_object_properties(f"{side}.", dataset.type_properties, set())
        return
    yield PropertyValue(side, reference.name, True)
    private = _get_secure_parameters(dataset.parameters) if dataset else set()
    yield from _iter_argument_properties(
        side, reference.arguments, private, may_display=not _may_be_web_dataset(factory, reference)
    )


def _may_be_web_dataset(factory: Factory, reference: Reference) -> bool:
    dataset = factory.datasets.get(reference.name.casefold())
    return (
        dataset is None or bool(_WEB_TYPE_PATTERN.match(dataset.type)) or "relativeUrl" in str(dataset.type_properties)
    )


def _iter_object_properties(prefix: str, properties: Properties, private: set[str]) -> Iterator[PropertyValue]:
    for name, json in properties.items():
        value = _unwrap_value(json)
        if isinstance(value, dict) and name in _NESTED_OBJECTS:
            yield from _iter_object_properties(f"{prefix}{name}.", value, private)
        elif isinstance(value, dict) and name in _PARAMETER_OBJECTS:
            yield from _iter_argument_properties(prefix + name, value, private, may_display=True)
        else:
            yield PropertyValue(prefix + name, value, name in _DISPLAYABLE_PROPERTIES and is_displayable_value(value))


def _iter_argument_properties(
    section: str, arguments: Properties, private: set[str], may_display: bool
) -> Iterator[PropertyValue]:
    for name, json in arguments.items():
        value = _unwrap_value(json)
        is_public = may_display and name.casefold() not in private and is_displayable_parameter(name)
        yield PropertyValue(f"{section}.{name}", value, is_public and is_displayable_value(value))


def _unwrap_value(json: Json) -> Json:
    """Reduce an expression, a typed value or a plain reference to its text. A SecureString stays wrapped."""
    while isinstance(json, dict) and str(json.get("type")).lower() != "securestring":
        members = [name for name, value in json.items() if name != "type" and value != {}]
        if members not in (["value"], ["referenceName"]):
            break
        json = json[members[0]]
    return json


def _get_secure_parameters(declared: Declarations) -> set[str]:
    return {name for name, declaration in declared.items() if declaration.type.startswith("secure")}


@lru_cache(maxsize=1024)  # One helper may be called from thousands of activities.
def _find_private_parameters(factory: Factory, pipeline: Pipeline) -> set[str]:
    """Return the secure parameters, and those that a web call uses: they may be part of its URL or headers."""
    words: set[str] = set()
    for activity in pipeline.iter_activities() if pipeline.parameters else ():
        datasets = (*activity.inputs, *activity.outputs)
        sent = [dataset.arguments for dataset in datasets if _may_be_web_dataset(factory, dataset)]
        source_type = str(get_object(activity.type_properties, "source").get("type"))
        if _WEB_TYPE_PATTERN.match(activity.type) or _WEB_TYPE_PATTERN.match(source_type):
            sent.append(activity.type_properties)
        words.update(re.findall(r"[\w-]+", str(sent).casefold()))
    return _get_secure_parameters(pipeline.parameters) | (pipeline.parameters.keys() & words)
