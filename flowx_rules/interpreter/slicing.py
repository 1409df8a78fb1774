"""Computes the backward slice of a factory: the parameters, variables and activities that can affect a location.

A logging pipeline can have thousands of call paths, each with its own message. The message is not in the slice, so
all those calls are one invocation.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from flowx_rules.common.graph import iter_postorder
from flowx_rules.common.json_access import Json
from flowx_rules.interpreter.activities.external_code import CODE_ACTIVITY_TYPES
from flowx_rules.interpreter.activities.registry import HANDLERS, iter_location_inputs
from flowx_rules.interpreter.activities.web import WEB_ACTIVITY_TYPES
from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.control_flow import CONTROL_PROPERTIES, RETURN_VALUE, SETTER_TYPES, get_assigned_variable
from flowx_rules.interpreter.handler import SqlText
from flowx_rules.interpreter.literal_slicing import parse_sql_template
from flowx_rules.interpreter.scheduling import Schedule, build_schedule
from flowx_rules.interpreter.sql_catalogs import find_relevant_parameters
from flowx_rules.languages.pipeline_expressions import ExpressionReference, find_references
from flowx_rules.languages.pipeline_expressions.parser import Call, Constant, Node, walk_nodes
from flowx_rules.languages.pipeline_expressions.references import (
    find_node_references,
    get_reference,
    iter_expressions,
    reads_loop_item,
    try_parse_expression,
)
from flowx_rules.model import Activity, Factory, Pipeline


class _Demand(Struct, frozen=True):
    """A reference whose value can affect a location."""

    pipeline: Pipeline
    reference: ExpressionReference
    sql_activity: Activity | None = None  # The activity that executes the whole value as SQL, if any.


def get_callee(factory: Factory, activity: Activity) -> Pipeline | None:
    if activity.callee is None or activity.has_external_callee:
        return None
    return factory.pipelines.get(activity.callee.name.casefold())


class ProgramSlice:
    def __init__(self, factory_context: FactoryContext, pipelines: Container[Pipeline] | None = None) -> None:
        """Slice for the accesses of `pipelines`, by default all. Calls between pipelines are always in the slice."""
        self.activities: dict[Activity, Pipeline] = {}
        self.parameters: dict[Pipeline, set[str]] = defaultdict(set)
        self.variables: dict[Pipeline, set[str]] = defaultdict(set)
        self.outputs: set[Activity] = set()  # The activities whose output an expression in the slice reads.
        self.item_readers: set[Activity] = set()  # The activities that read `item()`.
        self.varying_loops: set[Activity] = set()  # The containers whose contents read `item()` or set a variable.
        self.references: dict[Activity, set[ExpressionReference]] = defaultdict(set)
        self.skipped_nodes: dict[Activity, set[Node]] = {}  # The parts of SQL texts that are only data.
        self._nodes: set[Node] = set()
        self._data_parts: dict[tuple[Activity, Node], tuple[Node, ...]] = {}
        self._whole_expressions: set[tuple[Activity, Node]] = set()  # All parts of these are in the slice.
        self._factory_context = factory_context
        self._factory = factory_context.factory
        self._callers: dict[Pipeline, list[tuple[Pipeline, Activity]]] = defaultdict(list)
        self._containers: dict[Activity, Activity] = {}
        # The activities that define the value of a reference. The name None maps to all activities of its kind.
        self._definitions: dict[tuple[Pipeline, ExpressionReference], list[Activity]] = defaultdict(list)
        self._indexed_pipelines: set[Pipeline] = set()
        self._schedules: dict[int, Schedule] = {}
        self._concurrent_setters: dict[tuple[Activity, str], bool] = {}
        self._worklist: list[_Demand] = []
        self._compute_slice(pipelines)

    @cached_property
    def member_names(self) -> set[str] | None:
        """The case-folded names by which the slice can select a member. None if code can receive whole objects."""
        if any(activity.type in CODE_ACTIVITY_TYPES for activity in (*self.references, *self.item_readers)):
            return None
        nodes = (node for root in self._nodes for node, _ in walk_nodes(root))
        return {str(node.value).casefold() for node in nodes if isinstance(node, Constant)}

    def get_schedule(self, siblings: Sequence[Activity]) -> Schedule:
        if id(siblings) not in self._schedules:
            self._schedules[id(siblings)] = build_schedule(siblings, self.references)
        return self._schedules[id(siblings)]

    def sort_callers_first(self) -> list[Pipeline]:
        pipelines = self._factory.pipelines.values()
        callers = {pipeline: [caller for caller, _ in reversed(self._callers[pipeline])] for pipeline in pipelines}
        return list(iter_postorder(callers, pipelines))

    def find_dependent_pipelines(self, sources: Iterable[Pipeline]) -> set[Pipeline]:
        """Return `sources`, and the pipelines that their values can reach as arguments or as return values."""
        successors: dict[Pipeline, list[Pipeline]] = defaultdict(list)
        for callee, calls in self._callers.items():
            for caller, call in calls:
                if call.callee and call.callee.arguments:
                    successors[caller].append(callee)
                if call in self.outputs:
                    successors[callee].append(caller)
        return set(iter_postorder(successors, sources))

    def has_concurrent_setter(self, pipeline: Pipeline, reader: Activity, variable: str) -> bool:
        """Return whether a setter of `variable` can run before `reader` although no dependency orders the two."""
        if (reader, variable) not in self._concurrent_setters:
            setters = self._find_definitions(pipeline, ExpressionReference("variable", variable))
            is_concurrent = any(setter.active and self._are_concurrent(pipeline, reader, setter) for setter in setters)
            self._concurrent_setters[reader, variable] = is_concurrent
        return self._concurrent_setters[reader, variable]

    def _are_concurrent(self, pipeline: Pipeline, first: Activity, second: Activity) -> bool:
        # Where one activity contains the other, the shorter path ends and they are ordered.
        for first_ancestor, second_ancestor in zip(self._get_path(first), self._get_path(second), strict=False):
            if first_ancestor is not second_ancestor:
                container = self._containers.get(first_ancestor)
                branches = [branch.activities for branch in container.branches] if container else [pipeline.activities]
                schedules = map(self.get_schedule, branches)
                return any(schedule.are_concurrent(first_ancestor, second_ancestor) for schedule in schedules)
        return False

    def _get_path(self, activity: Activity) -> list[Activity]:
        """Return the containers of `activity` from the outermost, followed by `activity`."""
        path = [activity]
        while container := self._containers.get(path[-1]):
            path.append(container)
        return path[::-1]

    def _compute_slice(self, pipelines: Container[Pipeline] | None) -> None:
        for pipeline in self._factory.pipelines.values():
            root_types = HANDLERS if pipelines is None or pipeline in pipelines else WEB_ACTIVITY_TYPES
            # A container is visited before its contents.
            for activity in pipeline.iter_activities():
                if not activity.active:
                    continue
                for branch in activity.branches:
                    self._containers.update(dict.fromkeys(branch.activities, activity))
                if callee := get_callee(self._factory, activity):
                    self._callers[callee].append((pipeline, activity))
                if activity.type in root_types or activity.callee:
                    self._add_activity(pipeline, activity)
        visited = set()
        while self._worklist:
            if (demand := self._worklist.pop()) not in visited:
                visited.add(demand)
                self._follow_reference(demand.pipeline, demand.reference, demand.sql_activity)
        for (activity, root), data_parts in self._data_parts.items():
            if data_parts and (activity, root) not in self._whole_expressions:
                self.skipped_nodes.setdefault(activity, set()).update(data_parts)

    def _add_activity(self, pipeline: Pipeline, activity: Activity | None) -> None:
        """Add `activity` and its containers to the slice. The caller adds the value of a setter."""
        while activity and activity.active and activity not in self.activities:
            self.activities[activity] = pipeline
            if activity.type in HANDLERS:
                self._add_inputs(pipeline, activity, iter_location_inputs(self._factory_context, activity))
            elif activity.type in SETTER_TYPES:
                self._mark_varying_loops(activity)
            else:
                self._add_inputs(pipeline, activity, map(activity.type_properties.get, CONTROL_PROPERTIES))
            activity = self._containers.get(activity)

    def _add_inputs(self, pipeline: Pipeline, activity: Activity, inputs: Iterable[Json | SqlText]) -> None:
        plain_inputs = []
        for json in inputs:
            if isinstance(json, SqlText):
                self._add_sql_input(pipeline, activity, json.json)
            elif json:
                plain_inputs.append(json)
        for expression in iter_expressions(plain_inputs):
            if root := try_parse_expression(expression):
                self._whole_expressions.add((activity, root))
                self._add_node(pipeline, activity, root)

    def _add_sql_input(
        self, pipeline: Pipeline, activity: Activity, json: Json, sql_activity: Activity | None = None
    ) -> None:
        """Add SQL that `activity` computes. `sql_activity` executes it, if that is another activity."""
        for root in filter(None, map(try_parse_expression, iter_expressions(json))):
            if (reference := _get_sole_reference(root)) and reference.name:
                self.references[activity].add(reference)
                self._worklist.append(_Demand(pipeline, reference, sql_activity or activity))
                continue
            code_parts, data_parts, procedures = parse_sql_template(root)
            if data_parts and any(self._binds_arguments(sql_activity or activity, name) for name in procedures):
                self._whole_expressions.add((activity, root))
                code_parts = (root,)
            self._data_parts[activity, root] = data_parts
            for part in code_parts:
                self._add_node(pipeline, activity, part)

    def _binds_arguments(self, activity: Activity, procedure: str) -> bool:
        return find_relevant_parameters(self._factory_context, activity, procedure) != set()

    def _add_node(self, pipeline: Pipeline, activity: Activity, node: Node) -> None:
        self._nodes.add(node)
        for reference in find_node_references(node):
            self.references[activity].add(reference)
            self._worklist.append(_Demand(pipeline, reference))
        if activity in self._containers and reads_loop_item(node):
            self.item_readers.add(activity)
            self._mark_varying_loops(activity)

    def _mark_varying_loops(self, activity: Activity) -> None:
        container = self._containers.get(activity)
        while container and container not in self.varying_loops:
            self.varying_loops.add(container)
            container = self._containers.get(container)

    def _follow_reference(
        self, pipeline: Pipeline, reference: ExpressionReference, sql_activity: Activity | None
    ) -> None:
        if reference.kind == "parameter":
            self._add_parameter(pipeline, reference.name, sql_activity)
        elif reference.kind == "variable":
            self._add_variable(pipeline, reference, sql_activity)
        else:
            for activity in self._find_definitions(pipeline, reference):
                self._add_output(pipeline, activity)

    def _add_parameter(self, pipeline: Pipeline, name: str | None, sql_activity: Activity | None) -> None:
        """Add the parameter `name`, or all parameters if it is None, and the arguments that callers pass."""
        if name is None:
            self.parameters[pipeline].update(pipeline.parameters)
        elif name in pipeline.parameters:
            self.parameters[pipeline].add(name)
        for caller, call in self._callers[pipeline]:
            arguments = call.callee.arguments.items() if call.callee else ()
            values = [json for key, json in arguments if name in (key.casefold(), None)]
            self._add_value(caller, call, values, sql_activity)

    def _add_variable(self, pipeline: Pipeline, reference: ExpressionReference, sql_activity: Activity | None) -> None:
        names = [reference.name] if reference.name else list(pipeline.variables)
        self.variables[pipeline].update(names)
        defaults = [pipeline.variables[name].default for name in names if name in pipeline.variables]
        self._worklist += [_Demand(pipeline, other) for other in find_references(defaults)]
        for setter in self._find_definitions(pipeline, reference):
            if setter.active:
                self._add_activity(pipeline, setter)
                self._add_value(pipeline, setter, setter.type_properties.get("value"), sql_activity)

    def _add_value(self, pipeline: Pipeline, activity: Activity, json: Json, sql_activity: Activity | None) -> None:
        if sql_activity:
            self._add_sql_input(pipeline, activity, json, sql_activity)
        else:
            self._add_inputs(pipeline, activity, [json])

    def _add_output(self, pipeline: Pipeline, activity: Activity) -> None:
        self.outputs.add(activity)
        self._add_activity(pipeline, activity)
        if callee := get_callee(self._factory, activity):
            self._worklist.append(_Demand(callee, ExpressionReference("variable", RETURN_VALUE)))
        elif activity.type == "Lookup" and activity.active and self._factory_context.with_seeds:
            # The literals and arguments of the query select the seed rows.
            self._add_inputs(pipeline, activity, [activity.type_properties.get("source")])

    def _find_definitions(self, pipeline: Pipeline, reference: ExpressionReference) -> list[Activity]:
        if pipeline not in self._indexed_pipelines:
            self._indexed_pipelines.add(pipeline)
            for activity in pipeline.iter_activities():
                if activity.type in SETTER_TYPES:
                    defined = ExpressionReference("variable", get_assigned_variable(activity))
                else:
                    defined = ExpressionReference("activity", activity.name.casefold())
                self._definitions[pipeline, defined].append(activity)
                self._definitions[pipeline, ExpressionReference(defined.kind, None)].append(activity)
        return self._definitions[pipeline, reference]


def _get_sole_reference(root: Node) -> ExpressionReference | None:
    """Return the reference whose value is the whole value of `root`, as in `@variables('v')` or `@{variables('v')}`."""
    while isinstance(root, Call) and root.function == "concat" and len(root.arguments) == 1:
        root = root.arguments[0]
    return get_reference(root)
