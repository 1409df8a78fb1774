"""The interface of a solver for one rule body, and what both solvers share."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from flowx_rules import limits
from flowx_rules.datalog.diagnostics import LimitReached
from flowx_rules.datalog.functions import AGGREGATES
from flowx_rules.datalog.ir import Check, Compute
from flowx_rules.datalog.plans import AggregateStep, QueryPlan, Scan, Step
from flowx_rules.datalog.relation import Relation
from flowx_rules.datalog.values import Row, Value

type Relations = Mapping[str, Relation]

# A look-up counts as one step, and a call as this many.
_STEPS_PER_CALL = 8


class StepCounter:
    """Counts one rule's work, and raises LimitReached at a limit. Each character built counts as a step."""

    def __init__(self) -> None:
        self.steps = 0
        self.remaining_rows = limits.DERIVED_ROWS

    def add_steps(self, steps: int, rows: int) -> None:
        """Record more steps, and the number of rows that the running solver now holds."""
        self.steps += steps
        if rows > self.remaining_rows:
            raise LimitReached(f"passes the limit of {limits.DERIVED_ROWS:,} derived rows")
        if self.steps > limits.RULE_STEPS:
            raise LimitReached(f"does more work than the limit of {limits.RULE_STEPS:,} steps")


# Takes the rows that a plan starts from, and returns the rows that it leads to.
type PlanFunction = Callable[[Collection[Row]], set[Row]]
type Solver = Callable[[QueryPlan, Relations, StepCounter], PlanFunction]


def count_steps_per_row(following: Sequence[Step]) -> int:
    """Return what one scanned row costs: itself, and everything up to the next scan."""
    cost = 2
    for step in following:
        if isinstance(step, Scan):
            break
        is_call = isinstance(step, Compute) or (isinstance(step, Check) and step.test is not operator.eq)
        cost += _STEPS_PER_CALL if is_call else 1
    return cost


class AggregateCache(dict[Any, Value | None]):
    """An aggregate's value by group key, each solved once."""

    def __init__(self, step: AggregateStep, run: PlanFunction) -> None:
        self._aggregate = AGGREGATES[step.origin.function]
        self._run = run
        self._bare_key = len(step.inputs) == 1

    def __missing__(self, key: Any) -> Value | None:
        value = self[key] = self._aggregate(self._run([(key,) if self._bare_key else key]))
        return value
