"""Converts Fabric Copy jobs and change data capture resources to pipelines of Copy activities."""

from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.inline import NameAllocator
from flowx_rules.loaders.factory.raw_factory import RawDefinition
from flowx_rules.loaders.factory.validation import coerce_reference, coerce_sorted_object, expect_list, expect_object
from flowx_rules.model import Reference, Trigger

_LOCATION_KEYS = ("container", "fileSystem", "folderPath", "fileName")
_FILE_FORMATS = frozendict(avro="Avro", delimited="DelimitedText", json="Json", orc="Orc", parquet="Parquet")


class _Entity(NamedTuple):
    """A table or directory of a change data capture resource."""

    name: str
    connection_name: str
    dataset: Object


def convert_copy_job(definition: RawDefinition) -> Object:
    """Return the body of a pipeline that has one Copy for each activity of the Copy job `definition`."""
    members = lowercase_keys(definition.body)
    job = lowercase_keys(members.get("properties"))
    names = NameAllocator()
    activities = []
    for index, activity in enumerate(expect_list(members.get("activities"), "activities")):
        properties = lowercase_keys(lowercase_keys(expect_object(activity, f"activities[{index}]")).get("properties"))
        source = _convert_job_endpoint(job.get("source"), properties.get("source"))
        sink = _convert_job_endpoint(job.get("destination"), properties.get("destination"))
        name = names.allocate_name(_get_dataset_label(sink["datasetSettings"]["typeProperties"]) or "Copy")
        type_properties = {"source": source, "sink": sink, "translator": _convert_translator(properties)}
        activities.append({"name": name, "type": "Copy", "typeProperties": type_properties})
    return {"activities": activities}


def _convert_job_endpoint(job_endpoint: Json, activity_endpoint: Json) -> Object:
    """Combine the connection, which the job defines, with the table or path, which the activity defines."""
    job_members = lowercase_keys(job_endpoint)
    connection = coerce_sorted_object(job_members.get("connectionsettings"))
    connection_properties = coerce_sorted_object(connection.get("typeProperties"))
    endpoint = coerce_sorted_object(activity_endpoint)
    type_properties = coerce_sorted_object(endpoint.get("datasetSettings"))
    for key in ("database", "schema"):
        if key in connection_properties:
            type_properties.setdefault(key, connection_properties[key])
    if "artifactId" not in connection_properties:  # An external store is identified by its connection id.
        connection.pop("typeProperties", None)
    endpoint["datasetSettings"] = {
        "type": job_members.get("type"),
        "typeProperties": type_properties,
        "connectionSettings": {"properties": connection},
    }
    return endpoint


def _convert_translator(properties: Object) -> Object:
    translator = coerce_sorted_object(properties.get("translator"))
    for mapping in coerce_list(translator.get("mappings")):
        if isinstance(mapping, dict) and "destination" in mapping:
            mapping["sink"] = mapping.pop("destination")
    return translator


def _get_dataset_label(type_properties: Object) -> str:
    location = lowercase_keys(type_properties.get("location"))
    table = ".".join(filter(None, (coerce_name(type_properties.get(key)) for key in ("schema", "table"))))
    path = coerce_name(location.get("filename") or location.get("folderpath"))
    return table or path.rstrip("/").rpartition("/")[2]


def convert_change_data_capture(definition: RawDefinition) -> Object:
    """Return the body of a pipeline that has one Copy for each table mapping of the resource `definition`."""
    members = lowercase_keys(definition.body)
    sources = [*_iter_entities(info, "sourceentities") for info in coerce_list(members.get("sourceconnectionsinfo"))]
    names = NameAllocator()
    activities = []
    for info in coerce_list(members.get("targetconnectionsinfo")):
        targets = list(_iter_entities(info, "targetentities"))
        mappings = [lowercase_keys(mapping) for mapping in coerce_list(lowercase_keys(info).get("datamappermappings"))]
        for source, target in _iter_entity_pairs(sources, targets, mappings):
            endpoints = {"source": {"datasetSettings": source.dataset}, "sink": {"datasetSettings": target.dataset}}
            name = names.allocate_name(target.name.replace("/", " ") or "Copy")
            activities.append({"name": name, "type": "Copy", "typeProperties": endpoints})
    return {"activities": activities, "description": members.get("description"), "folder": members.get("folder")}


def build_capture_trigger(definition: RawDefinition, names: NameAllocator) -> Trigger:
    """Return the trigger that represents the `policy` of the change data capture resource `definition`."""
    members = lowercase_keys(definition.body)
    recurrence = coerce_sorted_object(lowercase_keys(members.get("policy")).get("recurrence"))
    return Trigger(
        name=names.allocate_name(f"{definition.name} policy"),
        file=definition.file,
        type="ScheduleTrigger" if recurrence else "Continuous",
        type_properties={"recurrence": recurrence} if recurrence else {},
        state={"running": "Started", "stopped": "Stopped"}.get(coerce_text(members.get("status")).lower()),
        targets=(Reference(definition.name),),
        json_path=f"{definition.json_path}.policy",
    )


def _iter_entity_pairs(
    sources: list[_Entity], targets: list[_Entity], mappings: list[Object]
) -> Iterator[tuple[_Entity, _Entity]]:
    """Yield each (source, target) pair. Without `mappings`, entities are paired by position."""
    if not mappings:
        yield from zip(sources, targets, strict=False)
    sources_by_name: dict[str, list[_Entity]] = {}
    for source in sources:
        sources_by_name.setdefault(source.name, []).append(source)
    targets_by_name = {target.name: target for target in targets}
    for mapping in mappings:
        target = targets_by_name.get(coerce_name(mapping.get("targetentityname")))
        connection_name = coerce_name(lowercase_keys(mapping.get("sourceconnectionreference")).get("connectionname"))
        candidates = sources_by_name.get(coerce_name(mapping.get("sourceentityname")), [])
        if target and candidates:
            yield min(candidates, key=lambda source: source.connection_name != connection_name), target


def _iter_entities(connection_info: Json, key: str) -> Iterator[_Entity]:
    members = lowercase_keys(connection_info)
    connection = lowercase_keys(members.get("connection"))
    service = coerce_reference(connection.get("linkedservice"))
    common_properties = _parse_connector_properties(connection.get("commondslconnectorproperties"))
    for entity in map(lowercase_keys, coerce_list(members.get(key))):
        name = coerce_name(entity.get("name"))
        properties = _parse_connector_properties(lowercase_keys(entity.get("properties")).get("dslconnectorproperties"))
        if location := {key: properties[key] for key in _LOCATION_KEYS if key in properties}:
            dataset_type = _FILE_FORMATS.get(coerce_text(common_properties.get("format")).lower(), "Binary")
            type_properties: Object = {"location": location}
        elif "tableName" in properties:
            dataset_type = "RelationalTable"
            type_properties = {"schema": properties.get("schemaName"), "table": properties["tableName"]}
        else:
            dataset_type, type_properties = "RelationalTable", {"tableName": name}
        dataset = {
            "type": dataset_type,
            "typeProperties": type_properties,
            "linkedServiceName": connection.get("linkedservice"),
        }
        yield _Entity(name, service.name if service else "", dataset)


def _parse_connector_properties(json: Json) -> Object:
    return {coerce_text(entry.get("name")): entry.get("value") for entry in map(lowercase_keys, coerce_list(json))}
