"""Orders a rule's goals. For evaluation, the order depends on the rule's text and never on the data."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.datalog.functions import copy_value
from flowx_rules.datalog.ir import (
    AggregateGoal,
    Check,
    Compute,
    Equate,
    FlatRule,
    Goal,
    Match,
    Register,
    can_run,
    get_registers,
)
from flowx_rules.datalog.relation import Columns
from flowx_rules.datalog.syntax import Aggregate, Condition
from flowx_rules.datalog.values import Value


class Scan(Struct, frozen=True):
    """For each row whose `columns` hold the inputs, bind `outputs`: a register, or None, for each column."""

    relation: str
    columns: Columns
    inputs: tuple[Register, ...]
    outputs: tuple[Register | None, ...]
    origin: Condition


class Probe(Struct, frozen=True):
    """Continue if the presence of a row whose `columns` hold the inputs is as expected."""

    relation: str
    columns: Columns
    inputs: tuple[Register, ...]
    expected: bool
    origin: Condition


class AggregateStep(Struct, frozen=True):
    """Bind `target` to an aggregate of the rows that `plan` gives when started from the inputs."""

    plan: QueryPlan
    inputs: tuple[Register, ...]
    target: Register
    origin: Aggregate


type Step = Scan | Probe | Compute | Check | AggregateStep


class QueryPlan(Struct, frozen=True):
    """From each row of values for the `start` registers, the steps lead to rows of the `result` registers."""

    start: tuple[Register, ...]
    steps: tuple[Step, ...]
    result: tuple[Register, ...]
    constants: dict[Register, Value]


class Candidate(Struct, frozen=True):
    """A goal that could run next, with what an ordering needs to know of it."""

    goal: Goal
    # It yields at most one binding.
    is_filter: bool
    # It shares a variable with what has run.
    is_connected: bool
    known_columns: Columns


# Ranks a candidate. The lowest rank runs next, and ties go to written order.
type Ordering = Callable[[Candidate], tuple[float, ...]]


def rank_by_source_order(candidate: Candidate) -> tuple[float, ...]:
    """Rank filters first, then joins in source order, and cross products last."""
    if candidate.is_filter:
        return (0,)
    return (1,) if candidate.is_connected else (2, -len(candidate.known_columns))


def plan_rule(rule: FlatRule, delta: Match | None = None) -> QueryPlan:
    """Plan a rule to start from the empty row or, in a recursive round, from the new rows of one atom."""
    planner = _Planner(rule.constants, [*rule.goals, *rule.head_goals], rule.head, rank_by_source_order)
    start = planner.start_from_match(delta) if delta else ()
    planner.add_goals([goal for goal in rule.goals if goal is not delta])
    planner.add_goals(rule.head_goals)
    return QueryPlan(start, tuple(planner.steps), rule.head, rule.constants)


def plan_goals(
    goals: Sequence[Goal],
    start: tuple[Register, ...],
    result: tuple[Register, ...],
    constants: dict[Register, Value],
    ordering: Ordering = rank_by_source_order,
) -> QueryPlan:
    """Plan goals to start from given values for some of their registers."""
    planner = _Planner(constants, goals, result, ordering)
    planner.bind_registers(start)
    planner.add_goals(goals)
    return QueryPlan(start, tuple(planner.steps), result, constants)


def get_outputs(step: Step) -> tuple[Register, ...]:
    if isinstance(step, Scan):
        return tuple(register for register in step.outputs if register is not None)
    return () if isinstance(step, (Probe, Check)) else (step.target,)


class _Planner:
    def __init__(
        self, constants: dict[Register, Value], goals: Sequence[Goal], result: tuple[Register, ...], ordering: Ordering
    ) -> None:
        self.steps: list[Step] = []
        self._constants = constants
        self._ordering = ordering
        self._bound = set(constants)
        self._started = False
        uses = Counter([*result, *(register for goal in goals for register in get_registers(goal))])
        self._needed = {register for register, times in uses.items() if times > 1}
        self._temporary_registers = count(1 + max([*uses, *constants], default=0))

    def bind_registers(self, registers: tuple[Register, ...]) -> None:
        self._bound.update(registers)
        self._started = self._started or bool(registers)

    def start_from_match(self, match: Match) -> tuple[Register, ...]:
        self._started = True
        return tuple(self._allocate_output(register, match.origin) for register in get_registers(match))

    def add_goals(self, goals: Sequence[Goal]) -> None:
        waiting = list(goals)
        while waiting:
            ranks = [
                (self._ordering(self._build_candidate(goal)), position)
                for position, goal in enumerate(waiting)
                if can_run(goal, self._bound)
            ]
            self._add_goal(waiting.pop(min(ranks)[1]))

    def _build_candidate(self, goal: Goal) -> Candidate:
        if not isinstance(goal, Match):
            return Candidate(goal, True, True, ())
        known = self._get_bound_columns(goal)
        is_connected = self._started and not self._constants.keys() >= set(known.values())
        return Candidate(goal, not self._binds_register(goal), is_connected, tuple(known))

    def _get_bound_columns(self, match: Match) -> dict[int, Register]:
        return {
            column: register
            for column, register in enumerate(match.registers)
            if register is not None and register in self._bound
        }

    def _binds_register(self, match: Match) -> bool:
        return not self._needed.intersection(match.registers) <= self._bound

    def _add_goal(self, goal: Goal) -> None:
        # Binding a register twice appends a check, which must come after the step itself.
        position = len(self.steps)
        step = self._build_step(goal)
        self.steps.insert(position, step)

    def _build_step(self, goal: Goal) -> Step:
        if isinstance(goal, Match):
            return self._plan_lookup(goal)
        if isinstance(goal, Check):
            return goal
        if isinstance(goal, Compute):
            return replace(goal, target=self._allocate_output(goal.target, goal.origin))
        if isinstance(goal, AggregateGoal):
            inner = plan_goals(goal.goals, goal.inputs, goal.collected, self._constants)
            return AggregateStep(inner, goal.inputs, self._allocate_output(goal.target, goal.origin), goal.origin)
        return self._plan_equation(goal)

    def _plan_equation(self, goal: Equate) -> Step:
        known, other = (goal.left, goal.right) if goal.left in self._bound else (goal.right, goal.left)
        if other in self._bound:
            return Check(operator.eq, (known, other), True, goal.origin)
        return Compute(copy_value, (known,), self._allocate_output(other, goal.origin), goal.origin)

    def _plan_lookup(self, match: Match) -> Step:
        known = self._get_bound_columns(match)
        columns, inputs = tuple(known), tuple(known.values())
        if not self._binds_register(match):
            return Probe(match.relation, columns, inputs, not match.negated, match.origin)
        self._started = True
        outputs = [
            self._allocate_output(register, match.origin) if register in self._needed and column not in known else None
            for column, register in enumerate(get_registers(match))
        ]
        return Scan(match.relation, columns, inputs, tuple(outputs), match.origin)

    def _allocate_output(self, register: Register, origin: Condition) -> Register:
        """Return the register that receives a value: a temporary one, checked for equality, if this one is bound."""
        if register not in self._bound:
            self._bound.add(register)
            return register
        temporary = next(self._temporary_registers)
        self.steps.append(Check(operator.eq, (register, temporary), True, origin))
        return temporary
