"""Reuses the result of an activity while the values that it reads are unchanged.

A pipeline is interpreted once for each distinct set of its arguments, but most of its activities read few of them.
"""

from collections.abc import Callable, Hashable

from flowx_rules.interpreter.records import Invocation
from flowx_rules.interpreter.slicing import ProgramSlice
from flowx_rules.languages.pipeline_expressions import GuardedValue
from flowx_rules.languages.pipeline_expressions.scope import Alternatives
from flowx_rules.languages.pipeline_expressions.values import Value
from flowx_rules.model import Activity


class _Identity:
    """Compares by identity, which takes constant time for a collection of any size. Keeps `target` alive."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.target is self.target


class ActivityMemo:
    """The results of one pass. On a hit nothing is recorded, because the first evaluation made the same records."""

    def __init__(self, program_slice: ProgramSlice) -> None:
        self.results: dict[Hashable, list[GuardedValue]] = {}
        self._slice = program_slice
        self._evaluated_activities: set[Activity] = set()

    def compute_key(
        self,
        activity: Activity,
        invocation: Invocation,
        item: Value,
        get_variable: Callable[[str], Alternatives],
        get_output: Callable[[str], Alternatives | None],
    ) -> Hashable | None:
        """Return the key of this evaluation of `activity` in `results`, or None if it is not memoized."""
        if activity not in self._evaluated_activities:  # Most activities are evaluated only once.
            self._evaluated_activities.add(activity)
            return None
        if not self._is_pure(activity, invocation):
            return None
        key: list[Hashable] = [activity, invocation.uses_defaults]
        if activity in self._slice.item_readers:
            key.append(_get_value_key(item))
        for kind, name in self._slice.references.get(activity, ()):
            if name is None:
                return None
            if kind == "parameter":
                key.append(_get_value_key(invocation.arguments[name]) if name in invocation.arguments else None)
            else:
                key.append(_get_alternatives_key(get_variable(name) if kind == "variable" else get_output(name)))
        return tuple(key)

    def _is_pure(self, activity: Activity, invocation: Invocation) -> bool:
        """Return whether the result depends only on the values that the activity's expressions read."""
        if activity.type == "ForEach":  # It spends the iteration budget.
            return False
        if activity in self._slice.outputs:
            return not activity.callee and not invocation.lookup_outputs
        return True


def _get_value_key(value: Value) -> Hashable:
    if isinstance(value, (list, dict)):
        return _Identity(value)
    return type(value).__name__, value


def _get_alternatives_key(alternatives: Alternatives | None) -> Hashable:
    if alternatives and len(alternatives) == 1 and not alternatives[0].guard:
        return _get_value_key(alternatives[0].value)
    return _Identity(alternatives)
