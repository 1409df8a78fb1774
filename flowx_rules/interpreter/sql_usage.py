"""What the activities of a factory do on each database, as far as their JSON shows it without interpretation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.model import Activity, Factory, Reference
from flowx_rules.symbolic.slots import make_slot

# Stands for the database of an activity that names no linked service.
UNNAMED_SERVICE = Reference("unnamed database")

_PROCEDURE_KEYS = ("storedProcedureName", "sqlReaderStoredProcedureName", "sqlWriterStoredProcedureName")
_QUERY_KEYS = ("sqlReaderQuery", "query", "preCopyScript", "text")
_CALL = re.compile(r"""\b(?:EXEC(?:UTE)?|CALL)\s++(?:@\w++\s*+=\s*+)?((?:\[[^\]]{1,128}+\]|[\w."]++)++)""", re.I)
_DEFINITION = re.compile(r"\b(?:CREATE|ALTER|REPLACE)\s++(?:PROC|FUNCTION|EXTERNAL\s++DATA)", re.IGNORECASE)
_INTERPOLATION = re.compile(r"@\{[^{}]*+\}")


class InlineScript(NamedTuple):
    file: str
    text: str


class SqlUsage:
    """Linked services are keyed by their case-folded names."""

    def __init__(self, factory: Factory) -> None:
        self._factory = factory

    @cached_property
    def used_services(self) -> set[str]:
        """The defined linked services that an activity or a data flow uses."""
        factory = self._factory
        activities = [*pipeline.iter_activities() for pipeline in factory.pipelines.values()]
        services: list[Reference | None] = [*list_services(factory, activity) for activity in activities]
        for stream in [*(*flow.sources, *flow.sinks) for flow in factory.data_flows.values()]:
            services += stream.linked_service, _get_dataset_service(factory, [stream.dataset] if stream.dataset else ())
        return {service.name.casefold() for service in services if service} & {*factory.linked_services}

    @cached_property
    def procedure_calls(self) -> dict[str, set[str]]:
        """The procedures that activities name literally."""
        calls: dict[str, set[str]] = {}
        for _, service, settings in self._iter_settings():
            names = [name for key in _PROCEDURE_KEYS if isinstance(name := settings.get(key), str)]
            names += [*_CALL.findall(str(settings[key])) for key in _QUERY_KEYS if key in settings]
            calls.setdefault(service, set()).update(names)
        return calls

    @cached_property
    def definition_scripts(self) -> dict[str, list[InlineScript]]:
        """The SQL texts with which activities create a routine or an external data source."""
        scripts: dict[str, list[InlineScript]] = {}
        for file, service, settings in self._iter_settings():
            for text in (get_sql_template(settings[key]) for key in _QUERY_KEYS if key in settings):
                if _DEFINITION.search(text):
                    scripts.setdefault(service, []).append(InlineScript(file, text))
        return scripts

    def _iter_settings(self) -> Iterator[tuple[str, str, Mapping[str, Json]]]:
        """Yield each JSON object that may hold SQL, after its file and the linked service that it runs on."""
        factory = self._factory
        for pipeline in factory.pipelines.values():
            for activity in pipeline.iter_activities():
                properties = activity.type_properties
                if "storedProcedureName" in properties or "scripts" in properties:
                    name = (activity.linked_service or UNNAMED_SERVICE).name.casefold()
                    for settings in (properties, *get_objects(properties.get("scripts"))):
                        yield pipeline.file, name, settings
                for key, datasets in ("source", activity.inputs), ("sink", activity.outputs):
                    if service := _get_dataset_service(factory, datasets):
                        yield pipeline.file, service.name.casefold(), get_object(properties, key)


def list_services(factory: Factory, activity: Activity) -> list[Reference]:
    """Return the linked services of `activity` and of its datasets."""
    dataset_services = (_get_dataset_service(factory, datasets) for datasets in (activity.inputs, activity.outputs))
    return list(filter(None, (activity.linked_service, *dataset_services))) or [UNNAMED_SERVICE]


def get_sql_template(json: Json) -> str:
    """Return the SQL that `json` holds, with a slot for each interpolation. It is empty for a whole expression."""
    template = str(json.get("value", "") if isinstance(json, dict) else json or "")
    return "" if template.startswith("@") else _INTERPOLATION.sub(make_slot("expression"), template)


def _get_dataset_service(factory: Factory, datasets: Sequence[Reference]) -> Reference | None:
    dataset = factory.datasets.get(datasets[0].name.casefold()) if datasets else None
    return dataset.linked_service if dataset else None
