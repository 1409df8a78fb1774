"""Interprets every pipeline of a factory once for each distinct invocation."""

import logging
from collections import deque
from collections.abc import Iterable
from hashlib import sha256
from itertools import islice

from msgspec.structs import replace

from flowx_rules.interpreter import limits
from flowx_rules.interpreter.activities.registry import HANDLERS
from flowx_rules.interpreter.activities.web import parse_create_run_url
from flowx_rules.interpreter.budgets import Budgets
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.control_flow import RETURN_VALUE
from flowx_rules.interpreter.memoization import ActivityMemo
from flowx_rules.interpreter.parameters import bind_arguments, bind_defaults, make_library_value
from flowx_rules.interpreter.pipeline import PipelineInterpreter
from flowx_rules.interpreter.records import Invocation
from flowx_rules.interpreter.slicing import ProgramSlice, get_callee
from flowx_rules.interpreter.variables import VariableState
from flowx_rules.languages.pipeline_expressions import EvaluationPath, Scope, explore_paths
from flowx_rules.languages.pipeline_expressions.scope import Alternatives
from flowx_rules.languages.pipeline_expressions.values import PartialRecord, Value
from flowx_rules.model import Pipeline, Properties, Reference, Trigger
from flowx_rules.symbolic import origins
from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import SlotKind, has_slot, make_slot

_MAX_CYCLE_LENGTH = 50
_MAX_RETURN_DEPTH = 10

type _InvocationKey = tuple[Pipeline, bytes]

_logger = logging.getLogger(__name__)


class FactoryInterpreter:
    """One pass over a factory."""

    def __init__(self, factory_context: FactoryContext, program_slice: ProgramSlice) -> None:
        self.factory_context = factory_context
        self.program_slice = program_slice
        self.memo = ActivityMemo(program_slice)
        self.constant_states: dict[tuple[Pipeline, str], VariableState] = {}
        self.budgets = Budgets()
        self.budgets.add_rows(sum(map(len, factory_context.external_inputs.rows.values())))
        self._factory = factory = factory_context.factory
        self._global_parameters = PartialRecord(
            factory_context.qualify_name("globalParameters"), bind_defaults(factory.global_parameters)
        )
        self._queue: deque[Invocation] = deque()
        self._invocations: dict[_InvocationKey, Invocation] = {}
        self._return_values: dict[Invocation, Alternatives] = {}
        self._invoked_pipelines: set[Pipeline] = set()
        self._system_variables: dict[Pipeline, dict[str, Value]] = {}
        self._return_depth = 0

    def interpret_definitions(self) -> None:
        """Interpret the triggers, then each pipeline that they do not reach with unknown and default arguments."""
        qualify_name = self.factory_context.qualify_name
        self.factory_context.trace.sliced_activities.update(
            (qualify_name(pipeline.name), activity.name) for activity, pipeline in self.program_slice.activities.items()
        )
        for trigger in self._factory.triggers.values():
            for target in trigger.targets:
                self._fire_trigger(trigger, target)
        self._drain_queue()
        uninvoked_pipelines = []
        for pipeline in self.program_slice.sort_callers_first():
            if pipeline not in self._invoked_pipelines:
                uninvoked_pipelines.append(pipeline)
                self._enqueue_invocation(Invocation(pipeline, {}))
                self._drain_queue()
        for pipeline in uninvoked_pipelines:
            # An empty default is a placeholder for an argument that every run supplies.
            defaults = self._bind_parameters(pipeline, {}, Scope())
            arguments = {name: value for name, value in defaults.items() if value not in ("", [], {})}
            self._enqueue_invocation(Invocation(pipeline, arguments, uses_defaults=True))
        self._finish_pass()

    def interpret_invocations(self, invocations: Iterable[Invocation]) -> None:
        """Interpret the invocations of recorded runs."""
        for invocation in invocations:
            self.budgets.add_rows(1 + sum(output["count"] for output in invocation.lookup_outputs.values()))
            if invocation.lookup_outputs:
                self._queue.append(invocation)
            else:
                self._enqueue_invocation(invocation)
        self._finish_pass()

    def _finish_pass(self) -> None:
        self._drain_queue()
        for finish in dict.fromkeys(handler.finish for handler in HANDLERS.values()):
            if finish:
                finish(self.factory_context)

    def call_pipeline(self, context: ActivityContext) -> Value:
        """Invoke the callee of an ExecutePipeline or InvokePipeline activity, and return the activity's output."""
        activity, path = context.activity, context.scope.path
        callee = get_callee(self._factory, activity)
        if callee is None or activity.callee is None:
            return None
        arguments = self._bind_parameters(callee, activity.callee.arguments, context.scope)
        invocation = self._enqueue_call(callee, arguments, context)
        if not context.is_output_used or self._return_depth >= _MAX_RETURN_DEPTH:
            return None
        self._return_depth += 1
        return_value = path.choose_value(self._interpret_invocation(invocation), make_slot(path.label))
        self._return_depth -= 1
        return PartialRecord(path.label, {RETURN_VALUE: return_value})

    def call_pipeline_by_url(self, context: ActivityContext) -> bool:
        """If a Web activity posts to `createRun`, invoke that pipeline with unknown arguments and return True."""
        target = parse_create_run_url(context.evaluate_text(context.activity.type_properties.get("url")))
        if target is None:
            return False
        factory, qualify_name = self._factory, self.factory_context.qualify_name
        is_comparable = bool(target.factory) and not has_slot(target.factory) and factory.has_declared_name
        if is_comparable and target.factory.casefold() != factory.name.casefold():
            callee_name = f"{render_signature(target.factory)}/{target.pipeline}"
        elif callee := factory.pipelines.get(target.pipeline.casefold()):
            self._enqueue_call(callee, {}, context)
            callee_name = qualify_name(callee.name)
        else:
            callee_name = qualify_name(target.pipeline)
        if not context.invocation.uses_defaults:
            self.factory_context.trace.web_calls.add((*context.activity_key, callee_name))
        return True

    def _fire_trigger(self, trigger: Trigger, target: Reference) -> None:
        pipeline = self._factory.pipelines.get(target.name.casefold())
        if pipeline is None:
            return
        trigger_name = self.factory_context.qualify_name(trigger.name)
        label = f"trigger {trigger_name}"
        event = make_slot(label, sources=(origins.TriggerField(trigger_name),))
        values = {"trigger": event, "triggerbody": event, "triggeroutputs": event}

        def invoke_pipeline(path: EvaluationPath) -> None:
            arguments = self._bind_parameters(pipeline, target.arguments, Scope(path, values))
            self._enqueue_invocation(Invocation(pipeline, arguments, trigger))

        _, diagnostics = explore_paths(label, invoke_pipeline)
        self.factory_context.trace.trigger_diagnostics.update((label, detail) for _, detail in diagnostics)

    def _bind_parameters(self, pipeline: Pipeline, arguments: Properties, scope: Scope) -> dict[str, Value]:
        declarations = {name: pipeline.parameters[name] for name in sorted(self.program_slice.parameters[pipeline])}
        return bind_arguments(declarations, arguments, scope)

    def _enqueue_call(self, callee: Pipeline, arguments: dict[str, Value], context: ActivityContext) -> Invocation:
        """Queue a call. Past a limit, the arguments that vary are dropped, and so become slots in `callee`."""
        caller = context.invocation
        invocation = Invocation(
            callee, arguments, None, caller, context.activity, caller.uses_defaults, caller.is_observed
        )
        serialized_arguments = invocation.serialize_arguments()
        key = _compute_key(callee, serialized_arguments)
        if key in self._invocations:
            return self._invocations[key]
        outer_calls = [
            outer for outer in islice(caller.iter_call_stack(), _MAX_CYCLE_LENGTH) if outer.pipeline is callee
        ]
        if len(outer_calls) >= limits.RECURSIVE_CALLS:
            context.record_unresolved("limit", f"{callee.name} calls itself more than {limits.RECURSIVE_CALLS} deep")
            outer_items = outer_calls[0].arguments.items()
            invariant = {name: value for name, value in arguments.items() if (name, value) in outer_items}
            return self._enqueue_invocation(replace(invocation, arguments=invariant))
        cost = 1 + len(serialized_arguments) // limits.ARGUMENT_LENGTH_PER_INVOCATION
        if arguments and not self.budgets.invocations.try_spend(caller.pipeline, cost):
            context.record_unresolved("limit", f"{callee.name} is called with too many different arguments")
            return self._enqueue_invocation(replace(invocation, arguments={}))
        return self._enqueue_invocation(invocation, key)

    def _enqueue_invocation(self, invocation: Invocation, key: _InvocationKey | None = None) -> Invocation:
        """Queue `invocation` unless an equal one exists. Return the first of the two."""
        key = key or _compute_key(invocation.pipeline, invocation.serialize_arguments())
        first_invocation = self._invocations.setdefault(key, invocation)
        if first_invocation is invocation:
            self._invoked_pipelines.add(invocation.pipeline)
            self._queue.append(invocation)
        return first_invocation

    def _drain_queue(self) -> None:
        while self._queue:
            self._interpret_invocation(self._queue.popleft())

    def _interpret_invocation(self, invocation: Invocation) -> Alternatives:
        if invocation not in self._return_values:
            _logger.debug("Interpreting invocation %d: %s", len(self._return_values) + 1, invocation.pipeline.name)
            self._return_values[invocation] = ()  # The result of a recursive call is unknown.
            interpreter = PipelineInterpreter(self, invocation)
            self._return_values[invocation] = interpreter.interpret_pipeline(self._build_pipeline_record(invocation))
        return self._return_values[invocation]

    def _build_pipeline_record(self, invocation: Invocation) -> Value:
        """Return the result of `pipeline()`."""
        pipeline, name = invocation.pipeline, self.factory_context.qualify_name(invocation.pipeline.name)
        if pipeline not in self._system_variables:
            self._system_variables[pipeline] = self._build_system_variables(pipeline, name)
        record = PartialRecord(name, self._system_variables[pipeline])
        record["parameters"] = PartialRecord(f"{name}.parameters", invocation.arguments)
        return record

    def _build_system_variables(self, pipeline: Pipeline, name: str) -> dict[str, Value]:
        factory, is_fabric = self._factory, self._factory.platform == "fabric"
        library_values = {alias: make_library_value(variable) for alias, variable in pipeline.library_variables.items()}
        return {
            "globalParameters": self._global_parameters,
            "libraryVariables": PartialRecord("libraryVariables", library_values),
            "RunId": make_slot(f"{name}.RunId", SlotKind.UNIQUE),
            "TriggerTime": format_symbolic_date("o", f"{name}.TriggerTime"),
            "PipelineName" if is_fabric else "Pipeline": pipeline.name,
            "DataFactory": factory.name if factory.has_declared_name and not is_fabric else make_slot("DataFactory"),
        }


def _compute_key(pipeline: Pipeline, serialized_arguments: str) -> _InvocationKey:
    # Slots take three bytes per character in UTF-8, and converting to it is slower than hashing.
    return pipeline, sha256(serialized_arguments.encode("utf-16-le", "surrogatepass")).digest()
