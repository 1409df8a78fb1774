"""Facts about dependencies, branches and calls, from which rules derive the order of a run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from flowx_rules.common.graph import find_components, iter_postorder, reverse_graph
from flowx_rules.common.json_access import Json
from flowx_rules.datalog import Facts, Row
from flowx_rules.interpreter import DataAccess, Trace
from flowx_rules.interpreter.control_flow import get_assigned_variable
from flowx_rules.interpreter.slicing import get_callee
from flowx_rules.languages.pipeline_expressions import ExpressionSyntaxError, parse_expression
from flowx_rules.languages.pipeline_expressions.parser import Call, walk_nodes
from flowx_rules.languages.pipeline_expressions.references import find_references, iter_expressions
from flowx_rules.model import Activity, Export, Factory, Pipeline

type _Range = tuple[int, int]
type _Predecessors = dict[str, list[str]]

_FAILURE_CONDITIONS = frozenset({"failed", "skipped"})


def build_control_flow_facts(export: Export, trace: Trace) -> Facts:
    facts = _ControlFlowFacts(export, trace)
    return {
        "call_circle": facts.iter_call_cycles,
        "call_depth": facts.compute_call_depths,
        "in_branch": facts.iter_branch_members,
        "handles_failure": facts.iter_failure_handlers,
        "parallel_loop": facts.iter_parallel_loops,
        "target_function": facts.iter_sink_functions,
        "uses_value": facts.iter_value_uses,
        "activity_number": facts.iter_activity_numbers,
        "awaits_numbers": facts.iter_predecessor_ranges,
        "located_under": facts.iter_call_site_locations,
    }


class _ControlFlowFacts:
    def __init__(self, export: Export, trace: Trace) -> None:
        self._export = export
        self._trace = trace

    def _iter_activities(self) -> Iterator[tuple[Factory, str, Activity]]:
        for factory, name, pipeline in self._export.iter_pipelines():
            for activity in pipeline.iter_activities():
                yield factory, name, activity

    @cached_property
    def _call_graph(self) -> dict[str, list[str]]:
        callees: dict[str, list[str]] = {name: [] for _, name, _ in self._export.iter_pipelines()}
        for factory, caller, activity in self._iter_activities():
            if activity.active and (callee := get_callee(factory, activity)):
                callees[caller].append(self._export.qualify_name(factory, callee.name))
        for caller, _, callee_name in sorted(self._trace.web_calls):
            if callee_name in callees:
                callees[caller].append(callee_name)
        return callees

    @cached_property
    def _dependency_graphs(self) -> dict[str, _Predecessors]:
        return {name: _build_dependency_graph(pipeline) for _, name, pipeline in self._export.iter_pipelines()}

    def iter_call_cycles(self) -> Iterator[Row]:
        for component in find_components(self._call_graph):
            first = min(component)
            if len(component) > 1 or first in self._call_graph[first]:
                yield from ((name, first, len(component)) for name in component)

    def compute_call_depths(self) -> Iterable[Row]:
        callers = reverse_graph(self._call_graph)
        depths: dict[str, int] = {}
        for name in iter_postorder(callers, callers):
            depths[name] = max((depths[caller] + 1 for caller in callers[name] if caller in depths), default=0)
        return depths.items()

    def iter_branch_members(self) -> Iterator[Row]:
        for _, pipeline, container in self._iter_activities():
            for index, branch in enumerate(container.branches):
                if branch.kind != "body":
                    yield from ((pipeline, activity.name, container.name, index) for activity in branch.activities)

    def iter_failure_handlers(self) -> Iterator[Row]:
        for _, pipeline, activity in self._iter_activities():
            for dependency in activity.depends_on:
                if _FAILURE_CONDITIONS.issuperset(map(str.lower, dependency.conditions)):
                    yield pipeline, activity.name, dependency.activity

    def iter_parallel_loops(self) -> Iterator[Row]:
        for _, pipeline, activity in self._iter_activities():
            if activity.type == "ForEach" and not _is_sequential(activity):
                yield pipeline, activity.name

    def iter_sink_functions(self) -> Iterator[Row]:
        for factory, pipeline, activity in self._iter_activities():
            for function in _iter_function_names(list(_iter_sink_properties(factory, activity))):
                yield pipeline, activity.name, function

    def iter_value_uses(self) -> Iterator[Row]:
        for _, name, pipeline in self._export.iter_pipelines():
            sources: dict[tuple[str, str | None], list[str]] = defaultdict(list)
            for activity in pipeline.iter_activities():
                sources["activity", activity.name.casefold()].append(activity.name)
                if variable := get_assigned_variable(activity):
                    sources["variable", variable].append(activity.name)
            for activity in pipeline.iter_activities():
                arguments = [dataset.arguments for dataset in (*activity.inputs, *activity.outputs)]
                # Parsing is the main cost, and most expressions use neither an output nor a variable.
                texts = iter_expressions([activity.type_properties, arguments])
                for kind, target in find_references([text for text in texts if _may_use_value(text)]):
                    yield from ((name, activity.name, source) for source in sources.get((kind, target), ()))

    def iter_activity_numbers(self) -> Iterator[Row]:
        for pipeline, predecessors in self._dependency_graphs.items():
            for activity, number in _number_activities(predecessors).items():
                yield pipeline, activity, number

    def iter_predecessor_ranges(self) -> Iterator[Row]:
        for pipeline, predecessors in self._dependency_graphs.items():
            for activity, ranges in _compute_predecessor_ranges(predecessors).items():
                yield from ((pipeline, activity, first, last) for first, last in ranges)

    def iter_call_site_locations(self) -> Iterator[Row]:
        names = {pipeline: name for _, name, pipeline in self._export.iter_pipelines()}
        invocations = self._trace.accesses
        accesses_by_activity: dict[tuple[str, str, bool], list[DataAccess]] = defaultdict(list)
        for access in invocations:
            accesses_by_activity[access.pipeline, access.activity, access.location.assumed].append(access)
        for accesses in accesses_by_activity.values():
            if len({invocations[access] for access in accesses}) == 1:
                continue
            for access in accesses:
                for frame in invocations[access].iter_call_stack():
                    if frame.caller and frame.call_activity:
                        caller = names[frame.caller.pipeline]
                        yield access.pipeline, access.activity, access.location.id, caller, frame.call_activity.name


def _is_sequential(loop: Activity) -> bool:
    properties = loop.type_properties
    return str(properties.get("isSequential")).lower() == "true" or str(properties.get("batchCount")) == "1"


def _may_use_value(expression: str) -> bool:
    folded = expression.lower()
    return "activity" in folded or "variables" in folded


def _iter_sink_properties(factory: Factory, activity: Activity) -> Iterator[Json]:
    for sink in activity.outputs:
        yield sink.arguments
        if dataset := factory.datasets.get(sink.name.casefold()):
            yield dataset.type_properties
            if dataset.linked_service:
                yield dataset.linked_service.arguments


def _iter_function_names(json: Json) -> Iterator[str]:
    for text in iter_expressions(json):
        with suppress(ExpressionSyntaxError):
            yield from (node.function for node, _ in walk_nodes(parse_expression(text)) if isinstance(node, Call))


def _build_dependency_graph(pipeline: Pipeline) -> _Predecessors:
    names = {activity.name for activity in pipeline.iter_activities()}
    return {
        activity.name: [dependency.activity for dependency in activity.depends_on if dependency.activity in names]
        for activity in pipeline.iter_activities()
    }


def _number_activities(predecessors: _Predecessors) -> dict[str, int]:
    """Number in postorder from the last activities, so that an activity's predecessors are mostly consecutive."""
    has_successor = {*names for names in predecessors.values()}
    roots = sorted(predecessors, key=lambda name: name in has_successor)
    return {name: number for number, name in enumerate(iter_postorder(predecessors, roots))}


def _compute_predecessor_ranges(predecessors: _Predecessors) -> dict[str, Sequence[_Range]]:
    numbers = _number_activities(predecessors)
    ranges: dict[str, Sequence[_Range]] = {}
    for name in numbers:
        direct = [(numbers[predecessor], numbers[predecessor]) for predecessor in predecessors[name]]
        inherited = [*ranges.get(predecessor, ()) for predecessor in predecessors[name]]
        ranges[name] = _merge_ranges(direct + inherited)
    return ranges


def _merge_ranges(ranges: Iterable[_Range]) -> list[_Range]:
    merged: list[_Range] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            previous_first, previous_last = merged.pop()
            merged.append((previous_first, max(last, previous_last)))
        else:
            merged.append((first, last))
    return merged
