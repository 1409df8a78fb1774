"""The source of a recorded fact: its file, its expression, and the calls that supplied its values."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.common.formatting import escape_line, truncate_list, truncate_text
from flowx_rules.common.json_access import Json, get_object
from flowx_rules.common.redaction import HIDDEN, is_secret_name, redact_text
from flowx_rules.common.source_position import SourcePosition
from flowx_rules.datalog import Row
from flowx_rules.fact_source import FactSource
from flowx_rules.facts.accesses import index_locations
from flowx_rules.interpreter.endpoints import get_location_properties
from flowx_rules.interpreter.records import DataAccess, Invocation
from flowx_rules.locations import Location
from flowx_rules.model import Activity, Dataset, Factory, Properties, parse_reference
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import find_slots

# The relations whose rows start with a pipeline, an activity and a location, and whether those rows are writes.
ACCESS_RELATIONS = frozendict(writes=True, writes_bound=True, reads=False, reads_bound=False)

_WILDCARD_FIELDS = ("wildcardFolderPath", "wildcardFileName", "prefix")
_DATASET_PARAMETER = re.compile(r"dataset\(\)\.(\w+)")
_WHOLE_PARAMETER = re.compile(r"@\{?dataset\(\)\.(\w+)\}?")
_ORIGIN_HASH = re.compile(r"#[0-9a-f]+")
_MAX_CALL_STACK_DEPTH = 6
_MAX_ASSUMPTIONS = 3
_MAX_NOTE_WIDTH = 160


class _AccessKey(NamedTuple):
    pipeline: str
    activity: str
    location_id: str
    is_write: bool


class Provenance:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._index = _get_index(analysis.fact_source)
        self._declared_keys = {_get_access_key(access) for access in analysis.declared_accesses}
        self._locations = _index_locations(analysis)

    def get_location(self, location_id: object) -> Location | None:
        return self._locations.get(str(location_id))

    def get_file(self, relation: str, row: Row) -> str | None:
        """Return the file of the first definition that `row` names."""
        if _get_row_key(relation, row) in self._declared_keys:
            return "declared in a rule file"
        for column, value in zip(self._analysis.program.signatures[relation], row, strict=True):
            if file := self._index.files.get(("Pipeline" if column == "Caller" else column, value)):
                return escape_line(file)
        return None

    def get_notes(self, relation: str, row: Row) -> list[str]:
        """If `row` is an access, return how its activity reaches the location."""
        key = _get_row_key(relation, row)
        access = self._index.accesses.get(key) if key else None
        if access is None:
            return []
        invocation = self._analysis.fact_source.trace.accesses[access]
        factory = self._index.factories[access.pipeline]
        activities = {activity.name: activity for activity in invocation.pipeline.iter_activities()}
        dataset_name = access.dataset.removeprefix(self._analysis.export.qualify_name(factory, ""))
        dataset = factory.datasets.get(dataset_name.casefold())
        position = self._analysis.fact_source.trace.access_positions.get(access)
        notes = [
            *([f"at {_format_position(position)}"] if position else []),
            *_describe_definitions(factory, activities[access.activity], dataset, access),
            *_describe_slots(access.location),
            *self._describe_evidence(access),
            *_describe_call_stack(invocation, access.location),
        ]
        return [escape_line(truncate_text(note, _MAX_NOTE_WIDTH)) for note in notes]

    def _describe_evidence(self, access: DataAccess) -> Iterator[str]:
        if access.location.evidence == "observed":
            yield "with values from recorded runs"
        elif access.location.evidence == "inferred":
            assumptions = [
                f"assumption ({kind.replace('_', ' ')}): {detail}"
                for pipeline, activity, kind, detail in self._analysis.database.get_text_rows("assumption")
                if (pipeline, activity) == (access.pipeline, access.activity)
            ]
            yield from truncate_list(assumptions, _MAX_ASSUMPTIONS) or ["with values that depend on an assumption"]


class _ProvenanceIndex:
    def __init__(self, fact_source: FactSource) -> None:
        export = fact_source.export
        self.accesses: dict[_AccessKey, DataAccess] = {}
        for access in fact_source.trace.accesses:
            if access.access != "clear":
                self.accesses.setdefault(_get_access_key(access), access)
        self.factories = {name: factory for factory, name, _ in export.iter_pipelines()}
        # Keyed by a column's name and its value.
        self.files = {("Pipeline", name): pipeline.file for _, name, pipeline in export.iter_pipelines()}
        for factory in export.factories:
            for column, definitions in (("Trigger", factory.triggers), ("LinkedService", factory.linked_services)):
                for definition in definitions.values():
                    self.files[column, export.qualify_name(factory, definition.name)] = definition.file


_get_index = lru_cache(maxsize=1)(_ProvenanceIndex)


@lru_cache(maxsize=1)
def _index_locations(analysis: Analysis) -> dict[str, Location]:
    return index_locations(analysis.fact_source.trace, analysis.declared_accesses)


def _get_access_key(access: DataAccess) -> _AccessKey:
    return _AccessKey(access.pipeline, access.activity, access.location.id, access.access == "write")


def _get_row_key(relation: str, row: Row) -> _AccessKey | None:
    if relation not in ACCESS_RELATIONS:
        return None
    pipeline, activity, location_id, *_ = row
    return _AccessKey(pipeline, activity, location_id, ACCESS_RELATIONS[relation])


def _format_position(position: SourcePosition) -> str:
    if position.cell:
        return f"{position.file}, cell {position.cell}, line {position.line}"
    return f"{position.file}:{position.line}" if position.line else position.file


def _describe_definitions(
    factory: Factory, activity: Activity, dataset: Dataset | None, access: DataAccess
) -> Iterator[str]:
    flow_reference = parse_reference(get_object(activity.type_properties, "dataflow"))
    data_flow = factory.data_flows.get(flow_reference.name.casefold()) if flow_reference else None
    if data_flow:
        yield f"in data flow {data_flow.name} ({data_flow.file})"
    if dataset:
        yield f"through dataset {dataset.name} ({dataset.file})"
    elif not data_flow and access.location.store.has_service:
        yield f"through linked service {access.location.store.service}"
    # Any part of a URL's expression may hold a key.
    if access.location.shape != "url":
        for name, text in _collect_expressions(activity, dataset, access.access == "write").items():
            if text:
                yield f"  {name} = {_mask_secret(name, text)}"


def _collect_expressions(activity: Activity, dataset: Dataset | None, is_write: bool) -> dict[str, str]:
    """Return the source text of each property that locates the data, and of the dataset arguments that it uses."""
    properties: dict[str, Json] = {}
    passed_arguments: Properties = {}
    if dataset:
        properties |= get_location_properties(dataset)
        references = activity.outputs if is_write else activity.inputs
        passed_arguments = next((reference.arguments for reference in references if reference.name == dataset.name), {})
    if not is_write:
        source = get_object(activity.type_properties, "source") or activity.type_properties
        store_settings = get_object(source, "storeSettings")
        properties |= {name: store_settings[name] for name in _WILDCARD_FIELDS if name in store_settings}

    arguments = {name.casefold(): _mask_secret(name, _get_source_text(json)) for name, json in passed_arguments.items()}
    expressions = {}
    for name, json in properties.items():
        text = _get_source_text(json)
        if match := _WHOLE_PARAMETER.fullmatch(text):
            expressions[name] = arguments.get(match[1].casefold(), text)
            continue
        expressions[name] = text
        for parameter in _DATASET_PARAMETER.findall(text):
            expressions[parameter] = arguments.get(parameter.casefold(), "")
    return expressions


def _get_source_text(json: Json) -> str:
    if isinstance(json, dict):
        json = json.get("value") if str(json.get("type")).lower() == "expression" else None
    return " ".join(render_signature(json).split()) if isinstance(json, str) else ""


def _mask_secret(name: str, text: str) -> str:
    """An expression that holds part of a credential may hold the rest of it anywhere, so all of it is masked."""
    return HIDDEN if is_secret_name(name) or redact_text(text) != text else text


def _describe_slots(location: Location) -> Iterator[str]:
    if origins := dict.fromkeys(_ORIGIN_HASH.sub("", slot.origin) for slot in find_slots(location.text)):
        yield f"known only at run time: {', '.join(origins)}"


def _describe_call_stack(innermost: Invocation, location: Location) -> Iterator[str]:
    for invocation in islice(innermost.iter_call_stack(), _MAX_CALL_STACK_DEPTH):
        descriptions = [_describe_argument(invocation, name, location) for name in invocation.arguments]
        arguments = ", ".join(filter(None, descriptions))
        separator = " with "
        if invocation.caller and invocation.call_activity:
            caller = invocation.caller.pipeline
            origin = f"called by {caller.name}/{invocation.call_activity.name} ({caller.file})"
        elif invocation.trigger:
            origin = f"started by trigger {invocation.trigger.name} ({invocation.trigger.file})"
        elif invocation.uses_defaults:
            origin = f"nothing starts {invocation.pipeline.name}, so its defaults are assumed"
            separator = ": "
        else:
            continue
        yield origin + separator + arguments if arguments else origin


def _describe_argument(invocation: Invocation, name: str, location: Location) -> str:
    """Show only text that `location` itself contains: other arguments may be SQL or connection settings."""
    location_text = location.text.casefold()
    value = invocation.arguments[name]
    for text in _iter_strings(value):
        part = text.strip("/").casefold()
        if part and part in location_text and re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", location_text):
            operator = "=" if text is value else "containing"
            return f'{invocation.pipeline.parameters[name].name} {operator} "{render_signature(text)}"'
    return ""


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
