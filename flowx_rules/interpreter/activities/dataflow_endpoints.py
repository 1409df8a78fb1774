"""Records the accesses of one data flow source or sink."""

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.common.json_access import get_object
from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.activities.copy import record_endpoint_access
from flowx_rules.interpreter.activities.dataflow_files import (
    get_move_target,
    is_file_endpoint,
    select_flow_sink_files,
    select_flow_source_files,
)
from flowx_rules.interpreter.activities.sql import SqlResult, record_procedure_call, record_query
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import (
    Endpoint,
    resolve_dataset_endpoint,
    resolve_inline_endpoint,
    resolve_workspace_endpoint,
)
from flowx_rules.interpreter.records import DataAccess
from flowx_rules.model import Properties, Stream
lazy from flowx_rules.interpreter.columns.endpoints import get_endpoint_columns, get_query_columns, record_sink_columns
lazy from flowx_rules.symbolic.columns import ColumnSet, create_table_columns


class Rows(Struct, frozen=True):
    """What flows through one stream."""

    reads: tuple[DataAccess, ...] = ()
    columns: ColumnSet | None = None  # Set only in the interpretation `with_columns`.


def resolve_stream_endpoint(
    context: ActivityContext, stream: Stream, properties: Properties, call: Properties
) -> Endpoint | None:
    """`call` holds the arguments by stream name. A cache sink and a flowlet's input or output have no endpoint."""
    if stream.dataset:
        arguments = {**stream.dataset.arguments, **get_object(call, "datasetParameters", stream.name)}
        return resolve_dataset_endpoint(context, replace(stream.dataset, arguments=arguments))
    if stream.linked_service:
        passed_arguments = get_object(call, "linkedServiceParameters", stream.name, "linkedService")
        service = replace(stream.linked_service, arguments={**stream.linked_service.arguments, **passed_arguments})
        return resolve_inline_endpoint(context, service, properties)
    store = properties.get("store", "").lower()
    if store == "synapse":
        return resolve_workspace_endpoint(context, properties)
    if store != "cache" and properties.keys() & {"store", "tableName", "folderPath", "query"}:
        context.record_unresolved("missing_definition", f"no dataset or linked service is named for {stream.name}")
    return None


def read_source(context: ActivityContext, endpoint: Endpoint, properties: Properties) -> Rows:
    start = len(context.accesses)
    if endpoint.store.kind.language and properties.get("query"):
        return _build_rows(
            context, endpoint, record_query(context, endpoint.store, properties["query"]), properties["query"]
        )
    if properties.get("procedureName"):
        name = ".".join(filter(None, (properties.get("schemaName"), properties["procedureName"])))
        return _build_rows(context, endpoint, record_procedure_call(context, endpoint.store, name, None))
    if is_file_endpoint(endpoint):
        own_reads = _read_files(context, endpoint, properties)
    else:
        own_reads = record_endpoint_access(context, "read", endpoint, endpoint.get_object_location())[:1]
    if not context.factory_context.with_columns:
        return Rows(_get_reads(context, start))
    data_reads = own_reads[1:] if properties.get("fileList") is True and len(own_reads) == 2 else own_reads
    columns = get_endpoint_columns(context, endpoint, [read.location for read in data_reads])
    return Rows(_get_reads(context, start), columns)


def _build_rows(context: ActivityContext, endpoint: Endpoint, result: SqlResult, query: str = "") -> Rows:
    if not context.factory_context.with_columns:
        return Rows(tuple(result.accesses))
    return Rows(tuple(result.accesses), get_query_columns(context, endpoint, result, query))


def _get_reads(context: ActivityContext, start: int) -> tuple[DataAccess, ...]:
    return tuple(access for access in context.accesses[start:] if access.access == "read")


def _read_files(context: ActivityContext, endpoint: Endpoint, properties: Properties) -> list[DataAccess]:
    all_reads = []
    for location in select_flow_source_files(context, endpoint, properties):
        reads = record_endpoint_access(context, "read", endpoint, location)
        all_reads += reads
        if move_paths := properties.get("moveFiles"):
            target = get_move_target(endpoint, location, move_paths[0], move_paths[-1])
            for write in record_endpoint_access(context, "write", endpoint, target):
                context.record_transfer(reads, write)
                if reads and context.factory_context.with_columns:
                    context.record_columns(create_table_columns(reads[0].location), write.location)
    return all_reads


def write_sink(
    context: ActivityContext, endpoint: Endpoint, properties: Properties, rows: Rows, position: SourcePosition | None
) -> None:
    """Record one transfer from `rows` to each location of the sink."""
    for statement in (*properties.get("preSQLs", ()), *properties.get("postSQLs", ())):
        record_query(context, endpoint.store, statement)
    commands = (*properties.get("preCommands", ()), *properties.get("postCommands", ()))
    if any(command.lstrip().startswith(("cp", "mv")) for command in commands):
        context.record_unresolved("file_commands", "a sink copies or moves files")
    is_file = is_file_endpoint(endpoint)
    for location in (
        select_flow_sink_files(context, endpoint, properties) if is_file else [endpoint.get_object_location()]
    ):
        writes = record_endpoint_access(context, "write", endpoint, location)
        for write in writes:
            context.record_transfer(rows.reads, write, position)
        if not writes:
            context.record_transfer(rows.reads, None, position)
        if writes and rows.columns is not None:
            record_sink_columns(context, endpoint, rows.columns, writes[0].location, position)
