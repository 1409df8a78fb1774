"""Runs one step of a plan at a time, for pyDatalog and for explanations."""

from collections.abc import Callable, Collection

from flowx_rules.datalog.ir import Check, Compute
from flowx_rules.datalog.plans import Probe, Scan, Step
from flowx_rules.datalog.relation import build_key_getter
from flowx_rules.datalog.solver import AggregateCache, Relations, Solver, StepCounter
from flowx_rules.datalog.values import Row, Value

# From the values of a step's inputs to each row of values for its outputs.
type StepEvaluator = Callable[[Row], Collection[Row]]


def build_step_evaluator(step: Step, relations: Relations, counter: StepCounter, solver: Solver) -> StepEvaluator:
    """`solver` solves what is between an aggregate's braces."""
    key = build_key_getter(tuple(range(len(step.inputs))))
    if isinstance(step, Scan):
        index = relations[step.relation].get_index(step.columns)
        kept = [column for column, register in enumerate(step.outputs) if register is not None]
        return lambda inputs: {tuple([row[column] for column in kept]) for row in index.get(key(inputs), ())}
    if isinstance(step, Probe):
        keys = relations[step.relation].get_keys(step.columns)
        return lambda inputs: [()] if (key(inputs) in keys) == step.expected else []
    if isinstance(step, Check):
        return lambda inputs: [()] if step.test(*inputs) == step.expected else []
    if isinstance(step, Compute):
        return lambda inputs: _wrap_in_rows(step.function(*inputs))
    groups = AggregateCache(step, solver(step.plan, relations, counter))
    return lambda inputs: _wrap_in_rows(groups[key(inputs)])


def _wrap_in_rows(value: Value | None) -> list[Row]:
    return [] if value is None else [(value,)]
