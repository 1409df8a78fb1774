"""Interprets one invocation of one pipeline, in dependency order."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Protocol

from flowx_rules import limits
from flowx_rules.interpreter.activities.registry import HANDLERS
from flowx_rules.interpreter.activities.web import WEB_ACTIVITY_TYPES
from flowx_rules.interpreter.budgets import Budgets
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.control_flow import (
    RETURN_VALUE,
    SETTER_TYPES,
    evaluate_assigned_value,
    evaluate_filter,
    evaluate_items,
    get_assigned_variable,
    has_unconditional_failure,
    select_feasible_branches,
)
from flowx_rules.interpreter.memoization import ActivityMemo
from flowx_rules.interpreter.parameters import evaluate_default, is_secret
from flowx_rules.interpreter.records import Invocation
from flowx_rules.interpreter.slicing import ProgramSlice
from flowx_rules.interpreter.variables import (
    Updates,
    VariableState,
    drop_guards,
    join_branch_states,
    join_parallel_states,
    merge_guards,
    widen_to_partial_list,
)
from flowx_rules.languages.pipeline_expressions import EvaluationPath, GuardedValue, Scope, explore_paths
from flowx_rules.languages.pipeline_expressions.references import iter_expressions
from flowx_rules.languages.pipeline_expressions.scope import Alternatives
from flowx_rules.languages.pipeline_expressions.values import (
    PartialList,
    PartialRecord,
    Value,
    compute_fingerprint,
    convert_to_items,
)
from flowx_rules.model import Activity, Declaration, Pipeline
from flowx_rules.symbolic.secrets import protect_named_value
from flowx_rules.symbolic.slots import make_slot

# The results of `pipeline()` and `item()`.
type ContextValues = Mapping[str, Value]
# The updates of each enclosing activity list, innermost first, and then the initial states.
type Environment = ChainMap[str, VariableState]

_UNSET_STRING = VariableState([GuardedValue("")])


class Driver(Protocol):
    """The part of the factory interpreter that a pipeline interpreter uses."""

    factory_context: FactoryContext
    program_slice: ProgramSlice
    budgets: Budgets
    memo: ActivityMemo
    constant_states: dict[tuple[Pipeline, str], VariableState]

    def call_pipeline(self, context: ActivityContext) -> Value: ...
    def call_pipeline_by_url(self, context: ActivityContext) -> bool: ...


class PipelineInterpreter:
    def __init__(self, driver: Driver, invocation: Invocation) -> None:
        self._driver = driver
        self._slice = driver.program_slice
        self._invocation = invocation
        self._pipeline = invocation.pipeline
        self._name = driver.factory_context.qualify_name(invocation.pipeline.name)
        self._outputs: dict[str, Alternatives] = {}
        self._assignment_indexes = count()
        self._reserve_path = partial(driver.budgets.paths.try_spend, invocation.pipeline)
        self._has_variables = bool(self._slice.variables[invocation.pipeline])
        self._is_in_second_pass = False

    def interpret_pipeline(self, pipeline_record: Value) -> Alternatives:
        """Interpret all activities, with `pipeline_record` as `pipeline()`. Return the possible return values."""
        values = {"pipeline": pipeline_record}
        initial_states = {name: self._get_initial_state(name, values) for name in self._slice.variables[self._pipeline]}
        updates = self._interpret_activities(self._pipeline.activities, ChainMap(initial_states), values)
        returned = updates.get(RETURN_VALUE) or initial_states.get(RETURN_VALUE)
        return drop_guards(returned.alternatives) if returned else ()

    def _make_unknown_value(self, variable: str) -> list[GuardedValue]:
        return [GuardedValue(make_slot(f"{self._name}.variables.{variable}"))]

    def _get_initial_state(self, variable: str, values: ContextValues) -> VariableState:
        declaration = self._pipeline.variables.get(variable)
        if declaration is None or is_secret(declaration):
            return VariableState(self._make_unknown_value(variable))
        if declaration.default is not None:
            return self._evaluate_default(variable, declaration, values)
        if declaration.type == "string":
            return _UNSET_STRING
        return VariableState([GuardedValue([])] if declaration.type == "array" else self._make_unknown_value(variable))

    def _evaluate_default(self, variable: str, declaration: Declaration, values: ContextValues) -> VariableState:
        """Evaluate the default of `variable`. All invocations share the state of one that has no expression."""
        constant_states, key = self._driver.constant_states, (self._pipeline, variable)
        if key in constant_states:
            return constant_states[key]
        state = VariableState(evaluate_default(declaration, f"{self._name}.variables.{variable}", values))
        if not any(iter_expressions(declaration.default)):
            constant_states[key] = state
        return state

    def _interpret_activities(
        self, siblings: Sequence[Activity], environment: Environment, values: ContextValues
    ) -> Updates:
        """Interpret `siblings`, and return the variables that they assign."""
        schedule = self._slice.get_schedule(siblings)
        if not self._has_variables:  # The common case needs no joins.
            for activity in schedule.predecessors:
                if activity in self._slice.activities:
                    self._interpret_activity(activity, environment, values)
            return {}
        updates_after: dict[Activity, Updates] = {}
        remaining_successors = dict(schedule.successor_counts)
        for activity, predecessors in schedule.predecessors.items():
            inherited = []
            for predecessor in predecessors:
                remaining_successors[predecessor] -= 1
                if remaining_successors[predecessor]:
                    inherited.append(updates_after[predecessor].copy())
                else:  # The last successor takes the dictionary, so a chain of activities copies nothing.
                    inherited.append(updates_after.pop(predecessor))
            updates = inherited[0] if len(inherited) == 1 else join_parallel_states(inherited)
            if activity in self._slice.activities:
                inner_environment = environment.new_child(updates) if updates else environment
                updates.update(self._interpret_activity(activity, inner_environment, values))
            updates_after[activity] = updates
        return join_parallel_states(list(updates_after.values()))

    def _interpret_activity(self, activity: Activity, environment: Environment, values: ContextValues) -> Updates:
        self._driver.factory_context.trace.visited_activities.add((self._name, activity.name))
        if activity.type in SETTER_TYPES:
            assigned = self._evaluate_paths(activity, environment, values, evaluate_assigned_value)
            return self._assign_variable(activity, environment, merge_guards(assigned))
        if activity.type == "ForEach":
            return self._interpret_for_each(activity, environment, values)
        if activity.type == "Until":
            return self._interpret_unbounded_loop(activity, environment, [values])
        if activity.branches:
            return self._interpret_branches(activity, environment, values)
        outputs = self._evaluate_paths(activity, environment, values, self._execute_activity)
        self._outputs[activity.name.casefold()] = outputs
        return {}

    def _evaluate_paths(
        self,
        activity: Activity,
        environment: Environment,
        values: ContextValues,
        compute: Callable[[ActivityContext], Value],
    ) -> list[GuardedValue]:
        """Call `compute` once for each feasible path through the expressions that it evaluates."""
        factory_context, activity_key = self._driver.factory_context, (self._name, activity.name)
        is_output_used = activity in self._slice.outputs

        def get_variable(name: str) -> Alternatives:
            state = environment.get(name)
            if state is _UNSET_STRING and self._slice.has_concurrent_setter(self._pipeline, activity, name):
                return self._make_unknown_value(name)
            return state.alternatives if state else ()

        memo = self._driver.memo
        key = memo.compute_key(activity, self._invocation, values.get("item"), get_variable, self._outputs.get)
        if key in memo.results:
            return memo.results[key]

        skipped_nodes = self._slice.skipped_nodes.get(activity, set())

        def create_context(path: EvaluationPath) -> ActivityContext:
            scope = Scope(path, values, get_variable, self._get_activity_result, skipped_nodes)
            return ActivityContext(factory_context, self._invocation, activity, scope, activity_key, is_output_used)

        results, diagnostics = explore_paths(
            f"{self._name}/{activity.name}", lambda path: compute(create_context(path)), self._reserve_path
        )
        for reason, detail in diagnostics:
            create_context(EvaluationPath()).record_unresolved(reason, detail)
        if key:
            memo.results[key] = results
        return results

    def _get_activity_result(self, name: str) -> Alternatives:
        """Return the possible results of `activity(name)`."""
        origin = f"{self._name}/{name}"
        return [
            GuardedValue(PartialRecord(origin, {} if output is None else {"output": output}), guard)
            for output, guard in self._outputs.get(name, [GuardedValue(None)])
        ]

    def _execute_activity(self, context: ActivityContext) -> Value:
        activity = context.activity
        if activity.type in WEB_ACTIVITY_TYPES and self._driver.call_pipeline_by_url(context):
            return None
        if handler := HANDLERS.get(activity.type):
            return _withhold_inferred_output(context, handler.interpret(context))
        if activity.callee:
            return self._driver.call_pipeline(context)
        return evaluate_filter(context) if activity.type == "Filter" else None

    def _assign_variable(self, setter: Activity, environment: Environment, assigned: list[GuardedValue]) -> Updates:
        name = get_assigned_variable(setter) or ""
        if name not in environment:
            return {}
        declaration = self._pipeline.variables.get(name) or Declaration(name, "string")
        assigned = [GuardedValue(protect_named_value(declaration.name, value), guard) for value, guard in assigned]
        if setter.type == "AppendVariable":
            assigned = _append_item(environment[name].alternatives, assigned)
        elif is_secret(declaration):
            assigned = self._make_unknown_value(name)
        return {name: environment[name].assign_values(assigned, next(self._assignment_indexes))}

    def _interpret_branches(self, activity: Activity, environment: Environment, values: ContextValues) -> Updates:
        paths = self._evaluate_paths(activity, environment, values, select_feasible_branches)
        branches = {id(branch): branch for feasible, _ in paths for branch in feasible}.values()
        outcomes = [(branch, self._interpret_activities(branch.activities, environment, values)) for branch in branches]
        # The activities after this one do not see the variables of a branch that fails.
        updates = [branch_updates for branch, branch_updates in outcomes if not has_unconditional_failure(branch)]
        updates = updates or [branch_updates for _, branch_updates in outcomes]
        if activity.type == "Switch" and len(updates) > 1:
            # A Switch often has no default because one case always matches. An empty value would invent a location.
            unset_names = [name for name in {**branch for branch in updates} if environment[name] is _UNSET_STRING]
            environment = environment.new_child(
                {name: VariableState(self._make_unknown_value(name)) for name in unset_names}
            )
        return join_branch_states(environment, updates)

    def _evaluate_loop_items(self, context: ActivityContext) -> list[Value]:
        items = evaluate_items(context)
        if len(items) <= 1:
            return items
        if context.activity not in self._slice.varying_loops:
            return items[:1]
        if len(items) > limits.LOOP_ITEMS:
            context.record_unresolved("limit", f"more than {limits.LOOP_ITEMS:,} items in a loop")
        elif self._driver.budgets.iterations.try_spend(self._pipeline, len(items) - 1):
            return items
        else:
            context.record_unresolved("limit", "too many loop iterations in the whole pipeline")
        return convert_to_items(make_slot(context.scope.path.label))

    def _interpret_for_each(self, loop: Activity, environment: Environment, values: ContextValues) -> Updates:
        lists = [items for items, _ in self._evaluate_paths(loop, environment, values, self._evaluate_loop_items)]
        if len(lists) > 1:
            lists = list({compute_fingerprint(items): items for items in lists}.values())
        outcomes = []
        for items in lists:
            iterations = [{**values, "item": item} for item in items]
            if isinstance(items, PartialList):
                outcomes.append(self._interpret_unbounded_loop(loop, environment, iterations))
            else:
                outcomes.append(self._interpret_iterations(loop, environment, iterations))
        return join_branch_states(environment, outcomes)

    def _interpret_iterations(
        self, loop: Activity, environment: Environment, iterations: Sequence[ContextValues]
    ) -> Updates:
        """Interpret the body of `loop` once for each of `iterations`, in order."""
        updates: Updates = {}
        inner_environment = environment.new_child(updates)
        for values in iterations:
            for body in loop.branches:
                updates.update(self._interpret_activities(body.activities, inner_environment, values))
        return updates

    def _interpret_unbounded_loop(
        self, loop: Activity, environment: Environment, iterations: Sequence[ContextValues]
    ) -> Updates:
        """Interpret a body that runs an unknown number of times, each time with one of `iterations`."""
        _, *body = loop.iter_activities()
        setters = [nested for nested in body if nested.active and get_assigned_variable(nested) in environment]
        assigned_names = set(map(get_assigned_variable, setters))
        updates = self._widen_loop_variables(setters, assigned_names, environment)
        updates |= self._interpret_any_iteration(loop, environment.new_child(updates), iterations)
        if not self._is_in_second_pass and any(self._reads_any_variable(nested, assigned_names) for nested in body):
            # An iteration can read what the previous one assigned. Nested loops have had their second pass already.
            self._is_in_second_pass = True
            updates |= self._interpret_any_iteration(loop, environment.new_child(updates), iterations)
            self._is_in_second_pass = False
        return updates

    def _widen_loop_variables(
        self, setters: Sequence[Activity], assigned_names: set[str | None], environment: Environment
    ) -> Updates:
        """Widen the variables that depend on the iteration count: appended lists, counters and accumulators."""
        updates: Updates = {}
        for setter in setters:
            name = get_assigned_variable(setter) or ""
            state = updates.get(name) or environment[name]
            if setter.type == "AppendVariable":
                widened = widen_to_partial_list(state.alternatives)
            elif self._reads_any_variable(setter, assigned_names):
                widened = self._make_unknown_value(name)
            else:
                continue
            updates[name] = state.assign_values(widened, next(self._assignment_indexes))
        return updates

    def _interpret_any_iteration(
        self, loop: Activity, environment: Environment, iterations: Sequence[ContextValues]
    ) -> Updates:
        outcomes = [self._interpret_iterations(loop, environment, [values]) for values in iterations]
        return join_branch_states(environment, outcomes)

    def _reads_any_variable(self, activity: Activity, variables: set[str | None]) -> bool:
        names = {name for kind, name in self._slice.references.get(activity, ()) if kind == "variable"}
        return bool(variables) and (None in names or not names.isdisjoint(variables))


def _withhold_inferred_output(context: ActivityContext, output: Value) -> Value:
    """An output that depends on an assumption is used only in the pass that marks new locations as inferred."""
    if output is None or not context.is_output_used or not context.assumptions or context.activity.type == "Lookup":
        return output
    context.factory_context.trace.inferred_outputs.setdefault(context.activity_key, 0)
    return output if context.factory_context.evidence == "inferred" else None


def _append_item(lists: Alternatives, items: Alternatives) -> list[GuardedValue]:
    if len(lists) == 1 and len(items) == 1 and type(lists[0].value) is list:
        return [GuardedValue([*lists[0].value, items[0].value])]
    return widen_to_partial_list(lists, *(item for item, _ in items))
