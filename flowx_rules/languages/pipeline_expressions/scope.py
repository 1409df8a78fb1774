"""The scope of an expression, and the enumeration of paths through its unknown conditions."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec import Struct, field

from flowx_rules import limits
from flowx_rules.languages.pipeline_expressions.parser import Node
from flowx_rules.languages.pipeline_expressions.values import Value
from flowx_rules.symbolic.slots import SlotKind, make_slot

# Maps each unknown condition to a branch mask, which has one bit for each feasible outcome.
type Guard = Mapping[Hashable, int]
# The reason and the detail of an unresolved access.
type Diagnostics = set[tuple[str, str]]

_PATH_LIMIT_MESSAGE = f"more than {limits.ALTERNATIVES} alternative values, or too many in the whole pipeline"


class GuardedValue(NamedTuple):
    """A value and the branches under which it holds. Guards keep the values that one branch assigns correlated."""

    value: Value
    guard: Guard = frozendict()


type Alternatives = Sequence[GuardedValue]


class EvaluationPath(Struct):
    """One evaluation of an activity's expressions, in which each unknown condition has one outcome."""

    label: str = ""  # The prefix of the origins of the slots that this evaluation creates.
    guard: Guard = field(default_factory=dict)
    can_branch: bool = True
    pending_guards: list[Guard] = field(default_factory=list)
    diagnostics: Diagnostics = field(default_factory=set)
    unique_count: int = 0

    def choose_value(self, alternatives: Alternatives, default: Value) -> Value:
        """Return the first alternative that is consistent with `self.guard`, and queue the others as later paths."""
        feasible = []
        for value, guard in alternatives:
            if (intersection := self._intersect_guard(guard)) is not None:
                feasible.append((value, intersection))
        if not feasible:
            return default
        if len(feasible) > 1:
            if not self.can_branch:
                self.diagnostics.add(("limit", _PATH_LIMIT_MESSAGE))
                return default
            self.pending_guards += [guard for _, guard in feasible[1:]]
        value, self.guard = feasible[0]
        return value

    def _intersect_guard(self, guard: Guard) -> Guard | None:
        """Return the conjunction of `guard` and `self.guard`, or None if they contradict each other."""
        if not guard:
            return self.guard
        masks = {condition: mask & self.guard.get(condition, mask) for condition, mask in guard.items()}
        return {**self.guard, **masks} if all(masks.values()) else None

    def make_unique_origin(self, function: str) -> str:
        self.unique_count += 1
        return f"{self.label}:{function} {self.unique_count}"

    def make_unique_slot(self, function: str) -> str:
        return make_slot(self.make_unique_origin(function), SlotKind.UNIQUE)


def _get_no_alternatives(name: str) -> Alternatives:
    return ()


class Scope(Struct, frozen=True):
    path: EvaluationPath = field(default_factory=EvaluationPath)
    # The results of context functions such as `pipeline()`, `item()` and `dataset()`, by lower-case name.
    context: Mapping[str, Value] = frozendict()
    get_variable: Callable[[str], Alternatives] = _get_no_alternatives
    get_activity: Callable[[str], Alternatives] = _get_no_alternatives
    # The arguments of `concat` whose value is irrelevant. Each gives a slot, so its conditions add no paths.
    skipped_nodes: Set[Node] = frozenset()

    def bind_context(self, function: str, value: Value) -> Scope:
        """Return a scope in which the context function `function` returns `value`."""
        return Scope(
            self.path, {**self.context, function: value}, self.get_variable, self.get_activity, self.skipped_nodes
        )


def _allow_path() -> bool:
    return True


def explore_paths(
    label: str, compute: Callable[[EvaluationPath], Value], reserve_path: Callable[[], bool] = _allow_path
) -> tuple[list[GuardedValue], Diagnostics]:
    """Call `compute` once for each feasible path. Return the results and the diagnostics of all paths.

    `reserve_path` is called before each path after the first. If it returns False, or there are too many paths, the
    only result is that of a path on which every value with several alternatives is a slot.
    """
    results: list[GuardedValue] = []
    diagnostics: Diagnostics = set()
    pending_guards: list[Guard] = [{}]
    while pending_guards:
        if results and (len(results) >= limits.ALTERNATIVES or not reserve_path()):
            widened_path = EvaluationPath(label, can_branch=False, diagnostics=diagnostics)
            return [GuardedValue(compute(widened_path))], diagnostics
        path = EvaluationPath(label, pending_guards.pop(), diagnostics=diagnostics)
        value = compute(path)
        results.append(GuardedValue(value, path.guard))
        pending_guards += path.pending_guards
    return results, diagnostics
