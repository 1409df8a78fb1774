"""Handlers for data flow activities. Each sink gives one transfer from the sources that are upstream of it."""

from collections.abc import Sequence

from msgspec import Struct, field

from flowx_rules.common.json_access import get_object, get_objects
from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.activities.dataflow_endpoints import (
    Rows,
    read_source,
    resolve_stream_endpoint,
    write_sink,
)
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.handler import Handler
from flowx_rules.interpreter.records import DataAccess
from flowx_rules.languages.dataflow import limits
from flowx_rules.languages.dataflow.graph import StreamNode, sort_streams
from flowx_rules.languages.dataflow.script import evaluate_script
from flowx_rules.languages.dataflow.statements import Statement
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.model import DataFlow, Properties, Reference, Stream, parse_reference
lazy from flowx_rules.languages.dataflow.transformations import transform_columns
lazy from flowx_rules.symbolic.columns import create_unknown_columns


class _ActivityState(Struct):
    """What a data flow shares with the flowlets that it calls."""

    source_reads: list[DataAccess] = field(default_factory=list)
    consumed_reads: set[DataAccess] = field(default_factory=set)  # Those that feed a sink.
    flowlet_call_count: int = 0


def interpret_data_flow(context: ActivityContext) -> None:
    call = get_object(context.activity.type_properties, "dataflow")
    if flow := _find_data_flow(context, parse_reference(call)):
        arguments = evaluate_json(get_object(call, "parameters"), context.scope)
        state = _ActivityState()
        _FlowInterpreter(context, flow, arguments, call, (), state).interpret_streams(())
        context.record_transfer([read for read in state.source_reads if read not in state.consumed_reads], None)


def interpret_power_query(context: ActivityContext) -> None:
    """The flow declares the sources, and the activity the sinks. M is not parsed, so all sources feed each sink."""
    properties = context.activity.type_properties
    call = get_object(properties, "dataflow")
    flow = _find_data_flow(context, parse_reference(call))
    reads: list[DataAccess] = []
    for stream in flow.sources if flow else ():
        if endpoint := resolve_stream_endpoint(context, stream, {}, call):
            reads += read_source(context, endpoint, {}).reads
    sinks = [*get_objects(query.get("dataflowSinks")) for query in get_objects(properties.get("queries"))]
    sinks += get_objects(list(get_object(properties, "sinks").values()))
    streams = [Stream(str(sink.get("name")), parse_reference(sink.get("dataset"))) for sink in sinks]
    endpoints = [resolve_stream_endpoint(context, stream, {}, call) for stream in streams]
    for endpoint in filter(None, endpoints):
        write_sink(context, endpoint, {}, Rows(tuple(reads)), None)
    if not any(endpoints):
        context.record_transfer(reads, None)


def _find_data_flow(context: ActivityContext, reference: Reference | None) -> DataFlow | None:
    flow = context.factory_context.factory.data_flows.get(reference.name.casefold()) if reference else None
    if flow is None:
        detail = f"data flow {reference.name}" if reference else "no data flow is named"
        context.record_unresolved("missing_definition", detail)
    return flow


def _merge_reads(inputs: Sequence[Rows]) -> tuple[DataAccess, ...]:
    if len(inputs) == 1:
        return inputs[0].reads
    return tuple(dict.fromkeys(read for rows in inputs for read in rows.reads))


class _FlowInterpreter:
    """Interprets one call of a data flow or flowlet."""

    def __init__(
        self,
        context: ActivityContext,
        flow: DataFlow,
        arguments: Properties,
        call: Properties,
        callers: tuple[DataFlow, ...],
        state: _ActivityState,
    ) -> None:
        self._context = context
        self._flow = flow
        self._call = call
        self._callers = callers
        self._state = state
        self._with_columns = context.factory_context.with_columns
        self._script = evaluate_script(flow.script, arguments, f"{context.scope.path.label}:{flow.name}")
        self._nodes = sort_streams(flow.script)
        self._sinks = {stream.name: stream for stream in flow.sinks}
        streams = (*flow.sources, *flow.transformations, *flow.sinks)
        self._flowlet_calls = {stream.name: stream for stream in streams if stream.flowlet}
        self._sources: dict[str, Rows] = {}
        self._streams: dict[str, Rows] = {}
        self._branches: dict[tuple[str, str], Rows] = {}  # The outputs of flowlet calls.

    def interpret_streams(self, inputs: Sequence[Rows]) -> dict[str, Rows]:
        """Record every source and sink. `inputs` feed a flowlet's input streams, and its outputs are returned."""
        for diagnostic in self._script.diagnostics:
            self._context.record_unresolved(
                "unparsable_expression", f"data flow {self._flow.name}, {diagnostic.message}"
            )
        input_names = [node.statement.name for node in self._nodes if node.statement.operation == "input"]
        input_names.sort(key=lambda name: self._script.input_orders.get(name, 0))
        self._sources = dict(zip(input_names, inputs, strict=False))
        for stream in self._flow.sources:
            properties = self._get_properties(stream)
            if endpoint := resolve_stream_endpoint(self._context, stream, properties, self._call):
                self._sources[stream.name] = read_source(self._context, endpoint, properties)
                self._state.source_reads += self._sources[stream.name].reads

        scripted_names = {node.statement.name for node in self._nodes}
        unscripted_names = [name for name in self._flowlet_calls | self._sinks if name not in scripted_names]
        for node in (*self._nodes, *(StreamNode(Statement(name, "", (), "", 0), ()) for name in unscripted_names)):
            self._streams[node.statement.name] = self._interpret_node(node)

        output_names = [node.statement.name for node in self._nodes if node.statement.operation == "output"]
        return {name: self._streams[name] for name in output_names}

    def _get_properties(self, stream: Stream) -> Properties:
        if endpoint := self._script.endpoints.get(stream.name):
            return endpoint.properties
        if (self._flow.script or stream.linked_service) and not stream.flowlet:
            detail = f"data flow {self._flow.name} has no script for {stream.name}"
            self._context.record_unresolved("missing_definition", detail)
        return {}

    def _interpret_node(self, node: StreamNode) -> Rows:
        statement = node.statement
        inputs = self._get_inputs(statement)
        caches = {name: self._streams[name] for name in node.caches if name in self._streams}
        reads = _merge_reads([*inputs, *caches.values()])
        results = [Rows(reads)]
        if self._with_columns:
            results = self._transform_rows(statement, inputs, caches, reads)
        if statement.name in self._flowlet_calls:
            return self._call_flowlet(self._flowlet_calls[statement.name], inputs, results)
        if stream := self._sinks.get(statement.name):
            properties = self._get_properties(stream)
            if endpoint := resolve_stream_endpoint(self._context, stream, properties, self._call):
                write_sink(self._context, endpoint, properties, results[0], self._get_position(statement))
                self._state.consumed_reads.update(reads)
        return results[0]

    def _get_inputs(self, statement: Statement) -> list[Rows]:
        """If the inputs of a statement are unknown because the script is malformed, any source can feed it."""
        if statement.name in self._sources:
            return [self._sources[statement.name]]
        if statement.operation and all(name in self._streams for name in statement.inputs):
            references = zip(statement.inputs, statement.input_branches, strict=True)
            return [self._branches.get(reference, self._streams[reference[0]]) for reference in references]
        return [Rows(_merge_reads(list(self._sources.values())))]

    def _transform_rows(
        self, statement: Statement, inputs: Sequence[Rows], caches: dict[str, Rows], reads: tuple[DataAccess, ...]
    ) -> list[Rows]:
        unknown = create_unknown_columns(f"the input of `{statement.name}` is unknown")
        if not statement.operation:
            return [Rows(reads, create_unknown_columns(f"`{statement.name}` has no valid statement in the script"))]
        input_columns = [rows.columns or unknown for rows in inputs]
        cache_columns = {name: rows.columns or unknown for name, rows in caches.items()}
        results = transform_columns(statement, input_columns, cache_columns, self._script.evaluator)
        return [Rows(reads, columns) for columns in results]

    def _call_flowlet(self, stream: Stream, inputs: Sequence[Rows], mapped: Sequence[Rows]) -> Rows:
        """Return the union of the flowlet's outputs, and store each as a branch of `stream`."""
        flowlet = _find_data_flow(self._context, stream.flowlet)
        if flowlet is None or stream.flowlet is None or not self._check_call_limits(flowlet):
            return Rows(_merge_reads(inputs))
        if self._with_columns:
            inputs = [Rows(rows.reads, result.columns) for rows, result in zip(inputs, mapped, strict=False)]
        arguments = {**stream.flowlet.arguments, **self._script.flowlet_arguments.get(stream.name, {})}
        call = {"datasetParameters": dict(stream.dataset_arguments)}
        callers = (*self._callers, self._flow)
        interpreter = _FlowInterpreter(self._context, flowlet, arguments, call, callers, self._state)
        outputs = {
            name: Rows(rows.reads, rows.columns and rows.columns.add_qualifier(stream.name))
            for name, rows in interpreter.interpret_streams(inputs).items()
        }
        for name, rows in outputs.items():
            self._branches[stream.name, name] = rows
        if len(outputs) == 1:
            return next(iter(outputs.values()))
        return Rows(_merge_reads(list(outputs.values()) or inputs))

    def _check_call_limits(self, flowlet: DataFlow) -> bool:
        if flowlet is self._flow or flowlet in self._callers:
            problem = "calls itself"
        elif len(self._callers) >= limits.FLOWLET_DEPTH:
            problem = f"is nested deeper than the limit of {limits.FLOWLET_DEPTH}"
        elif self._state.flowlet_call_count >= limits.FLOWLET_CALLS:
            problem = f"exceeds the limit of {limits.FLOWLET_CALLS:,} flowlet calls"
        else:
            self._state.flowlet_call_count += 1
            return True
        self._context.record_unresolved("limit", f"flowlet {flowlet.name} {problem}")
        return False

    def _get_position(self, statement: Statement) -> SourcePosition:
        """Finding a line parses the file again, so only the interpretation `with_columns` does it."""
        if not self._with_columns or not statement.line:
            return SourcePosition(self._flow.file)
        export = self._context.factory_context.export
        line = export.find_source_line(self._flow.file, self._flow.get_script_path(statement.line))
        return SourcePosition(self._flow.file, line.number if line else 0)


HANDLERS = {
    "ExecuteDataFlow": Handler(interpret_data_flow, ("dataflow",)),
    "ExecuteWranglingDataflow": Handler(interpret_power_query, ("dataflow", "sinks", "queries")),
}
