"""The values of a script's variables: alternative strings, each guarded by the branches and rows that lead to it.

Guards keep the parts of a dynamic statement paired. If `@source` and `@target` are set in the same branch, or come
from the same control row, then no text is built from the `@source` of one and the `@target` of another.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.steps import StepCounter
from flowx_rules.limits import VALUE_LENGTH
from flowx_rules.symbolic.slots import SLOT, make_slot

# Each member is a choice with the index of its outcome. A choice among control rows is negative.
type Guard = frozenset[tuple[int, int]]

VOLATILE = (0, 0)  # In a guard: a loop or a handler may see other values, so this one decides no condition.
INCOMPLETE = (1, 0)  # In a guard: other alternatives were dropped at a limit.
SEEDED = (2, 0)  # In a guard: the value is from the seed rows of a table.
QUERY_RESULT = "query result"  # As a dependency: the value comes from a table.

_FIRST_CHOICE = 3


class Alternative(NamedTuple):
    text: str | None  # None is NULL.
    guard: Guard = frozenset()


type SqlValue = tuple[Alternative, ...]

NULL: SqlValue = (Alternative(None),)


def make_constant(text: str) -> SqlValue:
    return (Alternative(text),)


def add_guard(value: SqlValue, member: tuple[int, int]) -> SqlValue:
    return tuple(Alternative(text, guard | {member}) for text, guard in value)


class ValueFactory:
    """Builds the values of one analysis within its limits, and tracks the parameters that each unknown depends on."""

    def __init__(self, steps: StepCounter) -> None:
        self._steps = steps
        self._numbers = count(_FIRST_CHOICE)
        self._slot_dependencies: dict[str, frozenset[str]] = {}
        self._choice_dependencies: dict[int, frozenset[str]] = {}
        self._row_choices: dict[str, int] = {}

    @property
    def unknown_slots(self) -> frozenset[str]:
        return frozenset(self._slot_dependencies)

    def make_slot(self, dependencies: Iterable[str] = ()) -> str:
        slot = make_slot(f"unknown {next(self._numbers)}")
        self._slot_dependencies[slot] = frozenset(dependencies)
        return slot

    def make_unknown(self, dependencies: Iterable[str] = ()) -> SqlValue:
        return make_constant(self.make_slot(dependencies))

    def make_choice(self, dependencies: Iterable[str] = ()) -> int:
        choice = next(self._numbers)
        self.add_choice_dependencies(choice, dependencies)
        return choice

    def add_choice_dependencies(self, choice: int, dependencies: Iterable[str]) -> None:
        self._choice_dependencies[choice] = self._choice_dependencies.get(choice, frozenset()).union(dependencies)

    def get_row_choice(self, from_clause: str) -> int:
        """Queries with the same `from_clause` are taken to select the same row."""
        return self._row_choices.setdefault(from_clause, -1 - len(self._row_choices))

    def get_text_dependencies(self, text: str | None) -> set[str]:
        return {name for slot in SLOT.findall(text or "") for name in self._slot_dependencies.get(slot, ())}

    def get_guard_dependencies(self, guard: Guard) -> set[str]:
        return {name for choice, _ in guard for name in self._choice_dependencies.get(choice, ())}

    def get_dependencies(self, value: SqlValue) -> set[str]:
        self._steps.add_steps(_count_steps(value))
        return {
            name
            for text, guard in value
            for name in self.get_text_dependencies(text) | self.get_guard_dependencies(guard)
        }

    def merge_branches(self, choice: int, values: Sequence[SqlValue | None]) -> SqlValue:
        """Return the value after a choice whose outcome `i` gives `values[i]`. None is an outcome with no value."""
        present = [value for value in values if value is not None]
        if all(value == present[0] for value in present):
            return present[0]
        guarded = (add_guard(value, (choice, index)) for index, value in enumerate(values) if value is not None)
        return self._prune_alternatives([*value for value in guarded])

    def apply_function(self, function: Callable[..., str | None], operands: Sequence[SqlValue]) -> SqlValue:
        """Return `function` of each combination of `operands` whose guards agree."""
        combinations: list[tuple[tuple[str | None, ...], Guard]] = [((), frozenset())]
        for operand in operands:
            self._steps.add_steps(_count_steps(combinations) + _count_steps(operand))
            combinations = _join_guarded(combinations, operand)
            self._steps.add_steps(_count_steps(combinations) + len(combinations) * len(operands) // 100)
            combinations = _prune_guarded(combinations)
        alternatives = []
        for texts, guard in combinations:
            text = function(*texts)
            self._steps.add_steps(len(text or "") // 500)
            if len(text or "") > VALUE_LENGTH:
                return add_guard(self.make_unknown(), INCOMPLETE)
            alternatives.append(Alternative(text, guard))
        return tuple(alternatives) or add_guard(self.make_unknown(), INCOMPLETE)

    def _prune_alternatives(self, alternatives: list[Alternative]) -> SqlValue:
        self._steps.add_steps(_count_steps(alternatives))
        return tuple(Alternative(*pair) for pair in _prune_guarded(list(dict.fromkeys(alternatives))))


def _count_steps(items: Sequence[tuple[object, Guard]]) -> int:
    return sum(2 + len(guard) // 2 for _, guard in items)


def _join_guarded(
    combinations: list[tuple[tuple[str | None, ...], Guard]], operand: SqlValue
) -> list[tuple[tuple[str | None, ...], Guard]]:
    """Extend each combination with each alternative of `operand` that makes no choice differently."""
    if len(operand) == 1 and not operand[0].guard:
        return [((*texts, operand[0].text), guard) for texts, guard in combinations]
    guards = [guard for _, guard in (*combinations, *operand)]
    shared_choices = set.intersection(*({choice for choice, _ in guard} for guard in guards))

    def get_key(guard: Guard) -> Guard:
        return frozenset(member for member in guard if member[0] in shared_choices)

    by_key: dict[Guard, list[Alternative]] = {}
    for alternative in operand:
        by_key.setdefault(get_key(alternative.guard), []).append(alternative)
    pairs = (
        ((*texts, alternative.text), guard | alternative.guard)
        for texts, guard in combinations
        for alternative in by_key.get(get_key(guard), ())
    )
    examined = list(islice(pairs, 4 * limits.VALUE_ALTERNATIVES))
    marker = {INCOMPLETE} if next(pairs, None) else set()
    return [(texts, guard | marker) for texts, guard in examined if len(dict(guard)) == len(guard)]


def _prune_guarded[T](items: Sequence[tuple[T, Guard]]) -> list[tuple[T, Guard]]:
    """Above the limits, keep enough `items` to cover each outcome of each choice, and mark them as incomplete."""
    if len(items) <= limits.BRANCH_COMBINATIONS:
        return list(items)
    branch_combinations = {frozenset(member for member in guard if member[0] >= _FIRST_CHOICE) for _, guard in items}
    if len(branch_combinations) <= limits.BRANCH_COMBINATIONS and len(items) <= limits.VALUE_ALTERNATIVES:
        return list(items)
    covered: set[tuple[int, int]] = set()
    kept: list[tuple[T, Guard]] = []
    for payload, guard in items:
        if not kept or not guard <= covered:
            covered |= guard
            kept.append((payload, guard))
    if len(kept) == len(items) <= limits.VALUE_ALTERNATIVES:
        return kept
    return [(payload, guard | {INCOMPLETE}) for payload, guard in kept[: limits.VALUE_ALTERNATIVES]]
