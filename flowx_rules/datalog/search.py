"""Searches one rule's body for a given head, keeping every binding. Proofs and why-not answers are read from these."""

from collections.abc import Callable, Iterator

from flowx_rules.datalog.compiled import compile_plan
from flowx_rules.datalog.ir import FlatRule, Goal, Match, Register, get_registers
from flowx_rules.datalog.plans import Ordering, Step, get_outputs, plan_goals
from flowx_rules.datalog.solver import Relations, StepCounter
from flowx_rules.datalog.step_evaluator import StepEvaluator, build_step_evaluator
from flowx_rules.datalog.values import Pattern, Value, sort_rows

type Binding = dict[Register, Value]
# Tells whether the search continues from a binding that has passed a step.
type BindingFilter = Callable[[Step, Binding], bool]


def _accept_binding(step: Step, binding: Binding) -> bool:
    return True


def bind_head(rule: FlatRule, pattern: Pattern) -> Binding | None:
    """Return the constants and what the pattern fixes, or None if the head cannot fit it."""
    binding = dict(rule.constants)
    for register, value in zip(rule.head, pattern, strict=True):
        if value is not None and binding.setdefault(register, value) != value:
            return None
    return binding


def substitute_binding(match: Match, binding: Binding) -> Pattern:
    return tuple(None if register is None else binding.get(register) for register in match.registers)


class Search:
    """Depth first and in sorted order, so that explanations are deterministic."""

    def __init__(
        self, rule: FlatRule, goals: tuple[Goal, ...], given: Binding, relations: Relations, ordering: Ordering
    ) -> None:
        start = tuple(register for register in given if register not in rule.constants)
        all_registers = tuple(register for goal in goals for register in get_registers(goal))
        self.steps = plan_goals(goals, start, all_registers, rule.constants, ordering).steps
        self._relations = relations
        self._evaluators: list[StepEvaluator] = []

    def iter_partial_bindings(
        self, binding: Binding, accepts: BindingFilter = _accept_binding
    ) -> Iterator[tuple[int, Binding]]:
        """Yield every binding that is reached, with the number of steps that it has passed."""
        pending = [iter([binding])]
        while pending:
            reached = next(pending[-1], None)
            passed = len(pending) - 1
            if reached is None:
                pending.pop()
            elif passed == 0 or accepts(self.steps[passed - 1], reached):
                yield passed, reached
                if passed < len(self.steps):
                    pending.append(self._extend_binding(passed, reached))

    def iter_solutions(self, given: Binding, accepts: BindingFilter = _accept_binding) -> Iterator[Binding]:
        return (binding for passed, binding in self.iter_partial_bindings(given, accepts) if passed == len(self.steps))

    def _extend_binding(self, position: int, binding: Binding) -> Iterator[Binding]:
        step = self.steps[position]
        if position == len(self._evaluators):  # A step that is never reached derives and indexes nothing.
            self._evaluators.append(build_step_evaluator(step, self._relations, StepCounter(), compile_plan))
        outputs = get_outputs(step)
        for row in sort_rows(self._evaluators[position](tuple(binding[register] for register in step.inputs))):
            yield binding | dict(zip(outputs, row, strict=True))
