"""Reduces a run to what lineage needs, so that no credential and no other data reaches the disk."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.common.redaction import is_secret_name, redact_text
from flowx_rules.errors import FlowxError
from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.slicing import ProgramSlice
from flowx_rules.languages.pipeline_expressions.references import find_member_names
from flowx_rules.loaders.external_inputs import ExternalInputs
from flowx_rules.loaders.factory import read_repository
from flowx_rules.loaders.run_history.records import RunOrigin, RunRecord

_PIPELINE_RUN_FIELDS = ("runId", "pipelineName", "status", "runStart", "durationInMs")
_ACTIVITY_RUN_FIELDS = ("activityRunId", "activityName", "activityType", "status", "activityRunStart", "durationInMs")


class RunFilter:
    def __init__(self, directory: Path) -> None:
        """Read from the definitions in `directory` which parameters and columns can reach a location."""
        export, repository = read_repository([directory], skip_invalid=True)
        self._parameters: dict[str, set[str]] = {}  # Both names are case-folded.
        self._lookups: set[tuple[str, str]] = set()
        self._columns: set[str] = set()
        for factory in export.factories:
            program_slice = ProgramSlice(FactoryContext(export, factory, ExternalInputs(repository=repository)))
            for key, pipeline in factory.pipelines.items():
                secure = {name for name, parameter in pipeline.parameters.items() if parameter.type == "securestring"}
                self._parameters[key] = program_slice.parameters[pipeline] - secure
            for activity, pipeline in program_slice.activities.items():
                if activity in program_slice.outputs:
                    self._lookups.add((pipeline.name.casefold(), activity.name.casefold()))
                references = (*activity.inputs, *activity.outputs, activity.linked_service, activity.callee)
                arguments = [reference.arguments for reference in references if reference]
                self._columns |= find_member_names([activity.type_properties, arguments])

    def reduce_pipeline_run(self, reply: Mapping[str, Json]) -> RunRecord:
        record = _convert_fields(reply, _PIPELINE_RUN_FIELDS)
        needed = self._parameters.get((record.pipeline_name or "").casefold(), set())
        parameters = get_object(reply, "parameters")
        record.parameters = self._reduce_object(parameters, needed)
        origin = get_object(reply, "invokedBy")
        origin_type = str(origin.get("invokedByType") or "")
        name = "" if origin_type == "Manual" else str(origin.get("name") or "")
        record.invoked_by = RunOrigin(name, origin_type, str(origin.get("pipelineName") or ""))
        return record

    def reduce_activity_run(self, pipeline_run: RunRecord, reply: Mapping[str, Json]) -> RunRecord:
        record = _convert_fields(reply, _ACTIVITY_RUN_FIELDS)
        record.pipeline_name, record.pipeline_run_id = pipeline_run.pipeline_name, pipeline_run.run_id
        output = get_object(reply, "output")
        key = ((record.pipeline_name or "").casefold(), (record.activity_name or "").casefold())
        if record.activity_type == "Lookup" and key in self._lookups:
            fields = [name for name in ("value", "firstRow", "count", "SecureOutput") if name in output]
        else:
            fields = [name for name in ("rowsCopied", "count") if isinstance(output.get(name), int)]
        reduced = {name: self._reduce_value(output[name]) for name in fields}
        record.output = msgspec.Raw(msgspec.json.encode(reduced or {"count": 0}))
        return record

    def _reduce_object(self, members: Mapping[str, Json], needed: set[str]) -> dict[str, Json]:
        reduced = {}
        for name, value in members.items():
            if name.casefold() in needed and not is_secret_name(name) and not _contains_credential(value):
                reduced[name] = self._reduce_value(value)
        return reduced

    def _reduce_value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return self._reduce_object(value, self._columns)
        if isinstance(value, list):
            return [self._reduce_value(item) for item in value]
        if (parsed := _parse_collection(value)) is not None:
            return json.dumps(self._reduce_value(parsed))
        return value


def _parse_collection(value: Json) -> Json:
    """Return the array or object in `value` if it is JSON text, as parameters and some columns are. Otherwise None."""
    if not isinstance(value, str):
        return None
    try:
        return msgspec.json.decode(value, type=list[Json] | dict[str, Json])
    except msgspec.DecodeError, RecursionError:
        return None


def _contains_credential(value: Json) -> bool:
    """Tell whether a string, or an item of an array, holds a credential. Objects are filtered by member."""
    value = _parse_collection(value) or value
    if isinstance(value, list):
        return any(map(_contains_credential, value))
    return isinstance(value, str) and redact_text(value) != value


def _convert_fields(reply: Mapping[str, Json], names: tuple[str, ...]) -> RunRecord:
    try:
        return msgspec.convert({name: reply.get(name) for name in names}, RunRecord, strict=False)
    except msgspec.ValidationError as error:
        raise FlowxError(f"the service returned a run that cannot be read: {error}") from None
