"""Flattens a rule into goals over numbered registers, so that later stages see no expression or name.

Every variable, every constant and every intermediate result has a register.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import count

from msgspec import Struct

from flowx_rules.datalog.functions import COMPARATORS, FUNCTIONS, TESTS
from flowx_rules.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Rule,
    Term,
    list_variables,
)
from flowx_rules.datalog.values import Value

type Register = int


class Match(Struct, frozen=True):
    """A row of the relation matches the registers. In a negated match, None matches any value."""

    relation: str
    registers: tuple[Register | None, ...]
    negated: bool
    origin: Condition


class Compute(Struct, frozen=True):
    function: Callable[..., Value | None]
    inputs: tuple[Register, ...]
    target: Register
    origin: Condition


class Check(Struct, frozen=True):
    test: Callable[..., object]
    inputs: tuple[Register, ...]
    expected: bool
    origin: Condition


class Equate(Struct, frozen=True):
    """Two registers are equal; whichever is bound first binds the other."""

    left: Register
    right: Register
    origin: Condition


class AggregateGoal(Struct, frozen=True):
    """An aggregate over the distinct `collected` values that satisfy `goals`, for the group in `inputs`."""

    inputs: tuple[Register, ...]
    goals: tuple[Goal, ...]
    collected: tuple[Register, ...]
    target: Register
    origin: Aggregate


type Goal = Match | Compute | Check | Equate | AggregateGoal


class FlatRule(Struct, frozen=True):
    goals: tuple[Goal, ...]
    # The head's expressions, computed only for bindings that pass the whole body.
    head_goals: tuple[Goal, ...]
    head: tuple[Register, ...]
    constants: dict[Register, Value]
    # The register of each written variable, by its offset in the rule.
    register_by_offset: dict[int, Register]


def get_registers(goal: Goal) -> tuple[Register, ...]:
    if isinstance(goal, Match):
        return tuple([register for register in goal.registers if register is not None])
    if isinstance(goal, Equate):
        return goal.left, goal.right
    return goal.inputs if isinstance(goal, Check) else (*goal.inputs, goal.target)


def can_run(goal: Goal, bound: set[Register]) -> bool:
    if isinstance(goal, Match):
        return not goal.negated or bound.issuperset(get_registers(goal))
    if isinstance(goal, Equate):
        return goal.left in bound or goal.right in bound
    return bound.issuperset(goal.inputs)


def find_bound_registers(goals: Sequence[Goal], given: Collection[Register]) -> set[Register]:
    """Return the registers that some order of these goals binds."""
    bound = set(given)
    while goals:
        waiting = []
        for goal in goals:
            if can_run(goal, bound):
                bound.update(get_registers(goal))
            else:
                waiting.append(goal)
        if len(waiting) == len(goals):
            break
        goals = waiting
    return bound


def flatten_rule(rule: Rule) -> FlatRule:
    scope = _RuleFlattener(rule)
    scope.add_conditions(rule.body)
    body_length = len(scope.goals)
    head = tuple(scope.allocate_register(argument, rule.head) for argument in rule.head.arguments)
    goals = tuple(scope.goals)
    return FlatRule(goals[:body_length], goals[body_length:], head, scope.constants, scope.register_by_offset)


class _RuleFlattener:
    def __init__(self, rule: Rule) -> None:
        self.goals: list[Goal] = []
        self.constants: dict[Register, Value] = {}
        self.register_by_offset: dict[int, Register] = {}
        self._rule = rule
        self._numbers = count()
        self._named: dict[str, Register] = {}

    def add_conditions(self, conditions: Sequence[Condition]) -> None:
        for condition in conditions:
            if isinstance(condition, Atom):
                self._add_atom(condition)
            elif isinstance(condition, Comparison):
                left, right = (
                    self.allocate_register(condition.left, condition),
                    self.allocate_register(condition.right, condition),
                )
                self._add_comparison(left, right, condition)
            else:
                left = self.allocate_register(condition.left, condition)
                self._add_comparison(left, self._add_aggregate(condition), condition)

    def allocate_register(self, term: Term, origin: Condition) -> Register:
        register = next(self._numbers)
        if isinstance(term, Constant):
            self.constants[register] = term.value
        elif isinstance(term, Call):
            inputs = tuple(self.allocate_register(argument, origin) for argument in term.arguments)
            self.goals.append(Compute(FUNCTIONS[term.name].apply, inputs, register, origin))
        else:
            if term.name != "_":
                register = self._named.setdefault(term.name, register)
            self.register_by_offset[term.start] = register
        return register

    def _add_atom(self, atom: Atom) -> None:
        if atom.name in TESTS:
            inputs = tuple(self.allocate_register(argument, atom) for argument in atom.arguments)
            self.goals.append(Check(TESTS[atom.name].apply, inputs, not atom.negated, atom))
            return
        registers = [
            None if atom.negated and self._is_wildcard(term) else self.allocate_register(term, atom)
            for term in atom.arguments
        ]
        self.goals.append(Match(atom.name, tuple(registers), atom.negated, atom))

    def _is_wildcard(self, term: Term) -> bool:
        """`_`, or a `_Name` that the rule mentions once."""
        if isinstance(term, (Constant, Call)) or not term.name.startswith("_"):
            return False
        uses = Counter(variable.name for variable in list_variables(self._rule.head, *self._rule.body))
        return term.name == "_" or uses[term.name] == 1

    def _add_comparison(self, left: Register, right: Register, condition: Comparison | Aggregate) -> None:
        if condition.operator == "=":
            self.goals.append(Equate(left, right, condition))
        else:
            test, swapped, expected = COMPARATORS[condition.operator]
            self.goals.append(Check(test, (right, left) if swapped else (left, right), expected, condition))

    def _add_aggregate(self, aggregate: Aggregate) -> Register:
        outside = {variable.name for variable in list_variables(self._rule.head, *self._rule.body, enter_braces=False)}
        inside = list_variables(*aggregate.body, *filter(None, [aggregate.value]))
        shared = [variable for variable in inside if variable.name in outside and variable.name != "_"]
        group = {variable.name: self.allocate_register(variable, aggregate) for variable in shared}

        outer_goals, outer_names = self.goals, self._named
        self.goals, self._named = [], dict(group)
        self.add_conditions(aggregate.body)
        if aggregate.value is None:
            written = [
                self.register_by_offset[variable.start]
                for variable in inside
                if variable.start in self.register_by_offset
            ]
            collected = tuple(register for register in dict.fromkeys(written) if register not in group.values())
        else:
            collected = (self.allocate_register(aggregate.value, aggregate),)
        aggregate_goal = AggregateGoal(
            tuple(group.values()), tuple(self.goals), collected, next(self._numbers), aggregate
        )
        self.goals, self._named = [*outer_goals, aggregate_goal], outer_names
        return aggregate_goal.target
