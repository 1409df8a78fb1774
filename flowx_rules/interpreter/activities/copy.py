"""Handlers for the activities that access a dataset: Copy, Lookup, GetMetadata, Validation and Delete."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import astuple

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.interpreter.activities.sql import (
    record_procedure_call,
    record_query,
    record_view_access,
    select_procedure_inputs,
)
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.endpoints import Endpoint, resolve_dataset_endpoint
from flowx_rules.interpreter.file_selection import (
    Settings,
    SinkFileSettings,
    SourceFileSettings,
    evaluate_flag,
    make_child_item_slot,
    select_sink_files,
    select_source_files,
)
from flowx_rules.interpreter.handler import Handler, SqlText
from flowx_rules.interpreter.lookup_outputs import find_lookup_output
from flowx_rules.interpreter.records import AccessKind, DataAccess
from flowx_rules.languages.pipeline_expressions.values import PartialList, PartialRecord, Value
from flowx_rules.locations import Location
from flowx_rules.locations.tables import NON_SQL_LANGUAGES
from flowx_rules.model import Activity, Properties, Reference
from flowx_rules.symbolic.origins import LookupColumn
from flowx_rules.symbolic.rendering import render_origins
from flowx_rules.symbolic.slots import compute_digest, is_slot, make_member_slot, make_slot
lazy from flowx_rules.interpreter.columns.copy import compute_copy_columns, record_copy_columns
lazy from flowx_rules.languages.sql.aliases import parse_column_aliases

QUERY_KEYS = ("sqlReaderQuery", "oracleReaderQuery", "query", "SOQLQuery", "soqlQuery")

_MAX_LOOKUP_LABEL_LENGTH = 60
# Such a query filters the dataset's own table.
_ODATA_OPTIONS = re.compile(r"\??\$(select|filter|top|skip|expand|orderby|search|apply)=", re.IGNORECASE)


class SourceProcedureSettings(Settings, frozen=True):
    name: Json = field(default=None, name="sqlReaderStoredProcedureName")
    arguments: Json = field(default=None, name="storedProcedureParameters")


class SinkSqlSettings(Settings, frozen=True):
    pre_copy_script: Json = None
    procedure_name: Json = field(default=None, name="sqlWriterStoredProcedureName")
    procedure_arguments: Json = field(default=None, name="storedProcedureParameters")


class Source(Struct, frozen=True):
    """The evaluated source of a Copy or a Lookup."""

    endpoint: Endpoint | None
    locations: list[Location]  # What the result is read from: tables, files, or a procedure without a definition.
    accesses: Sequence[DataAccess]  # The recorded reads that feed the result.
    query: str = ""
    dataset_location: Location | None = None  # None if a query or a procedure replaces the dataset's location.


def interpret_copy(context: ActivityContext) -> None:
    source = _read_source(context)
    sink = _resolve_first_endpoint(context, context.activity.outputs)
    write = _write_sink(context, sink, source) if sink else None
    context.record_transfer(source.accesses, write)
    _delete_source_files(context, source)
    if context.factory_context.with_columns and sink and write:
        record_copy_columns(context, source.endpoint, source.locations, sink, write.location)


def _delete_source_files(context: ActivityContext, source: Source) -> None:
    if source.endpoint and source.endpoint.is_file_based and source.dataset_location:
        settings = SourceFileSettings.parse_json(get_object(context.activity.type_properties, "source"))
        if evaluate_flag(context, settings.delete_files_after_completion, default=False):
            context.record_access("delete", source.dataset_location, source.endpoint.dataset)


def _write_sink(context: ActivityContext, sink: Endpoint, source: Source) -> DataAccess | None:
    """Record the accesses of a Copy's sink. Return the write to its dataset, or None if a procedure gets the rows."""
    if sink.is_file_based:
        location: Location | None = select_sink_files(context, sink, source.endpoint, source.dataset_location)
    else:
        settings = SinkSqlSettings.parse_json(get_object(context.activity.type_properties, "sink"))
        pre_copy_result = record_query(context, sink.store, context.evaluate_text(settings.pre_copy_script))
        context.record_transfer(pre_copy_result.accesses, None)
        if procedure := context.evaluate_text(settings.procedure_name):
            columns = None
            if context.factory_context.with_columns:
                columns = compute_copy_columns(context, source.endpoint, source.locations, sink)
            record_procedure_call(
                context, sink.store, procedure, settings.procedure_arguments, source.accesses, columns
            )
            return None
        location = sink.get_object_location()
    return next(iter(record_endpoint_access(context, "write", sink, location, source.accesses)), None)


def interpret_lookup(context: ActivityContext) -> Value:
    source = _read_source(context)
    context.record_transfer(source.accesses, None)
    if not context.is_output_used:
        return None
    if output := find_lookup_output(context, source.endpoint):
        return output
    row = _make_unknown_row(context, source)
    return PartialRecord("/".join(context.activity_key), {"firstRow": row, "value": PartialList([row])})


def _make_unknown_row(context: ActivityContext, source: Source) -> Value:
    """Return a symbolic row. Lookups on the same tables have the same row, regardless of their filters and aliases."""
    tables = sorted(render_origins(f"{location.store.text}/{location.text}") for location in source.locations)
    lookup_id = compute_digest(" ".join(tables or context.activity_key))
    if not context.invocation.uses_defaults:
        lookups = context.factory_context.trace.lookups
        lookups.setdefault((context.invocation.pipeline, lookup_id), set()).add(context.activity_key)
    label = source.locations[0].signature if source.locations else context.activity.name
    origin, sources = f"{label[-_MAX_LOOKUP_LABEL_LENGTH:]}#{lookup_id}", (LookupColumn(lookup_id),)
    row = make_slot(origin, sources=sources)
    aliases = _find_column_aliases(source)
    columns = {alias: make_member_slot(row, column) for alias, column in aliases.items() if alias != column}
    return PartialRecord(origin, columns, sources) if columns else row


def _find_column_aliases(source: Source) -> dict[str, str]:
    dialect = source.endpoint.store.kind.language if source.endpoint else None
    if dialect is None or dialect in NON_SQL_LANGUAGES or not source.query or is_slot(source.query):
        return {}
    return parse_column_aliases(source.query, dialect)


def interpret_get_metadata(context: ActivityContext) -> Value:
    accesses = _access_activity_dataset(context, "metadata")
    if not context.is_output_used:
        return None
    members: dict[str, Value] = {}
    if accesses:
        location = accesses[0].location
        depth = location.glob_root_length or len(location.segments)
        members["childItems"] = PartialList([make_child_item_slot(location, depth)])
        if location.shape == "file" and location.segments:
            members["itemName"] = location.segments[-1]
    return PartialRecord("/".join(context.activity_key), members)


def interpret_delete(context: ActivityContext) -> None:
    _access_activity_dataset(context, "delete")


def _access_activity_dataset(context: ActivityContext, kind: AccessKind) -> list[DataAccess]:
    endpoint = _resolve_first_endpoint(context, context.activity.inputs)
    accesses = _access_dataset(context, kind, endpoint, context.activity.type_properties)
    context.record_transfer(context.accesses, None)
    return accesses


def record_endpoint_access(
    context: ActivityContext,
    kind: AccessKind,
    endpoint: Endpoint,
    location: Location | None,
    inputs: Sequence[DataAccess] = (),
) -> list[DataAccess]:
    """Record an access to `location`. Return it, followed by the accesses to the base tables if it is a view.

    `inputs` are the reads that feed a write.
    """
    if location is None:
        detail = f"dataset {endpoint.dataset}" if endpoint.dataset else f"linked service {endpoint.store.service}"
        context.record_unresolved("no_location", detail)
        return []
    if _is_placeholder(endpoint, location):
        if not context.invocation.uses_defaults:
            placeholder = DataAccess(*context.activity_key, kind, location, endpoint.dataset)
            context.factory_context.trace.placeholder_accesses.add(placeholder)
        return []
    start = len(context.accesses)
    context.record_access(kind, location, endpoint.dataset)
    if location.shape == "table" and kind in ("read", "write"):
        record_view_access(context, location, writing=kind == "write", inputs=inputs)
    return [access for access in context.accesses[start:] if access.access == kind]


def _is_placeholder(endpoint: Endpoint, location: Location) -> bool:
    """Return whether the dataset names no container. Only a binary Copy can access a whole storage account."""
    return not location.segments and endpoint.store.kind.has_containers and endpoint.format != "binary"


def _resolve_first_endpoint(context: ActivityContext, datasets: Sequence[Reference]) -> Endpoint | None:
    return resolve_dataset_endpoint(context, datasets[0] if datasets else None)


def _read_source(context: ActivityContext) -> Source:
    """Record the accesses of the source. A query or a procedure replaces the table of the dataset."""
    endpoint = _resolve_first_endpoint(context, context.activity.inputs)
    json = get_object(context.activity.type_properties, "source")
    if endpoint and endpoint.store.kind.language and not (endpoint.is_file_based and "storeSettings" in json):
        procedure = SourceProcedureSettings.parse_json(json)
        if procedure_name := context.evaluate_text(procedure.name):
            result = record_procedure_call(context, endpoint.store, procedure_name, procedure.arguments)
            return Source(endpoint, result, result.accesses)
        query = next(filter(None, (context.evaluate_text(json.get(key)) for key in QUERY_KEYS)), "")
        if query and not _ODATA_OPTIONS.match(query):
            result = record_query(context, endpoint.store, query)
            return Source(endpoint, result, result.accesses, query)
    accesses = _access_dataset(context, "read", endpoint, json)
    if not accesses:
        return Source(endpoint, [], list(context.accesses))
    return Source(endpoint, [accesses[0].location], list(context.accesses), dataset_location=accesses[0].location)


def _access_dataset(
    context: ActivityContext, kind: AccessKind, endpoint: Endpoint | None, json: Properties
) -> list[DataAccess]:
    if endpoint is None:
        return []
    if not endpoint.is_file_based:
        return record_endpoint_access(context, kind, endpoint, endpoint.get_object_location())
    settings = SourceFileSettings.parse_json(json)
    location = select_source_files(context, endpoint, settings, recursive_by_default=kind != "delete")
    return record_endpoint_access(context, kind, endpoint, location)


def _select_file_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    yield astuple(SourceFileSettings.parse_json(activity.type_properties))


def _select_source_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    json = get_object(activity.type_properties, "source")
    yield astuple(SourceFileSettings.parse_json(json))
    yield from (SqlText(json[key]) for key in QUERY_KEYS if key in json)
    procedure = SourceProcedureSettings.parse_json(json)
    yield from select_procedure_inputs(factory_context, activity, procedure.name, procedure.arguments)


def _select_copy_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    yield from _select_source_inputs(factory_context, activity)
    json = get_object(activity.type_properties, "sink")
    yield astuple(SinkFileSettings.parse_json(json))
    sink = SinkSqlSettings.parse_json(json)
    yield SqlText(sink.pre_copy_script)
    yield from select_procedure_inputs(factory_context, activity, sink.procedure_name, sink.procedure_arguments)
    if factory_context.with_columns:
        yield activity.type_properties.get("translator")
        yield get_object(activity.type_properties, "source").get("additionalColumns")


HANDLERS = {
    "Copy": Handler(interpret_copy, select_inputs=_select_copy_inputs),
    "Lookup": Handler(interpret_lookup, select_inputs=_select_source_inputs),
    "GetMetadata": Handler(interpret_get_metadata, select_inputs=_select_file_inputs),
    "Validation": Handler(interpret_get_metadata, select_inputs=_select_file_inputs),
    "Delete": Handler(interpret_delete, select_inputs=_select_file_inputs),
}
