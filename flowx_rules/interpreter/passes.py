"""Interprets each factory in up to three passes: from its definitions alone, with assumptions, and with run history.

A location that only a later pass finds depends on that pass's input, and is marked with the matching evidence.
"""

from msgspec.structs import replace

from flowx_rules.interpreter.context import FactoryContext, LocationKey
from flowx_rules.interpreter.factory import FactoryInterpreter
from flowx_rules.interpreter.records import Trace
from flowx_rules.interpreter.slicing import ProgramSlice
from flowx_rules.loaders.external_inputs import ExternalInputs
from flowx_rules.locations import Location
from flowx_rules.model import Export
from flowx_rules.symbolic.slots import has_only_date_slots
lazy from flowx_rules.interpreter.recorded_runs import iter_observed_invocations


def interpret_export(
    export: Export, external_inputs: ExternalInputs, *, with_arguments: bool = False, with_columns: bool = False
) -> Trace:
    """Interpret all factories of `export`.

    `with_arguments` also records the arguments of notebooks and procedures, and `with_columns` the column
    dependencies. Each enlarges the program slice, so it is computed only on demand.
    """
    trace = Trace()
    for factory in export.factories:
        factory_context = FactoryContext(export, factory, external_inputs, Trace(), with_arguments, with_columns)
        trace.merge_trace(_interpret_factory(factory_context))
    return trace


def _interpret_factory(static_context: FactoryContext) -> Trace:
    program_slice = ProgramSlice(static_context)
    FactoryInterpreter(static_context, program_slice).interpret_definitions()
    trace = static_context.trace
    if not trace.inferred_outputs and not static_context.external_inputs.history.runs:
        return trace
    static_locations = _index_locations(trace)
    if trace.inferred_outputs:
        trace = _interpret_with_assumptions(static_context, program_slice, static_locations)
    observed_context = replace(static_context, trace=trace, evidence="observed", static_locations=static_locations)
    _interpret_history(observed_context, program_slice)
    return trace


def _index_locations(trace: Trace) -> frozenset[LocationKey]:
    return frozenset((access.pipeline, access.activity, access.location.id) for access in trace.accesses)


def _interpret_with_assumptions(
    static_context: FactoryContext, static_slice: ProgramSlice, static_locations: frozenset[LocationKey]
) -> Trace:
    """Return a trace in which seed rows and other inferred outputs replace the slots of the static pass."""
    static_trace, trace = static_context.trace, Trace()
    factory_context = replace(static_context, trace=trace, evidence="inferred", static_locations=static_locations)
    source_names = {pipeline_name for pipeline_name, _ in static_trace.inferred_outputs}
    pipelines = factory_context.factory.pipelines.values()
    sources = [pipeline for pipeline in pipelines if factory_context.qualify_name(pipeline.name) in source_names]
    program_slice = ProgramSlice(factory_context, static_slice.find_dependent_pipelines(sources))
    interpreter = FactoryInterpreter(factory_context, program_slice)
    interpreter.budgets.add_rows(sum(static_trace.inferred_outputs.values()))
    interpreter.interpret_definitions()
    _merge_static_records(trace, static_trace)
    return trace


def _merge_static_records(trace: Trace, static_trace: Trace) -> None:
    """Add to `trace` the activities that it has not visited, and the static accesses that need no refinement."""
    # This includes a branch that no seed row takes, because the live table can have other rows.
    trace.merge_activities(static_trace, static_trace.visited_activities - trace.visited_activities)
    for access, invocation in static_trace.accesses.items():
        if _is_resolved(access.location):
            trace.accesses.setdefault(access, invocation)
    for transfer, invocation in static_trace.transfers.items():
        if all(map(_is_resolved, filter(None, (*transfer.reads, transfer.write)))):
            trace.transfers.setdefault(transfer, invocation)
    trace.access_positions = static_trace.access_positions | trace.access_positions
    trace.lookups = static_trace.lookups | trace.lookups
    trace.sliced_activities |= static_trace.sliced_activities
    trace.location_aliases |= static_trace.location_aliases
    trace.table_schemas |= static_trace.table_schemas
    trace.trigger_diagnostics |= static_trace.trigger_diagnostics


def _is_resolved(location: Location) -> bool:
    return not location.assumed and has_only_date_slots(location.store.text + location.text)


def _interpret_history(factory_context: FactoryContext, program_slice: ProgramSlice) -> None:
    history = factory_context.external_inputs.history
    invocations = [
        *iter_observed_invocations(pipeline, runs, program_slice)
        for pipeline in factory_context.factory.pipelines.values()
        if (runs := history.get_runs(pipeline))
    ]
    if invocations:
        FactoryInterpreter(factory_context, program_slice).interpret_invocations(invocations)
