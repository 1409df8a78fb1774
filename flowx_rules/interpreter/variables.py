"""The abstract state of a pipeline's variables, and its join and widening operations."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from flowx_rules import limits
from flowx_rules.languages.pipeline_expressions import GuardedValue
from flowx_rules.languages.pipeline_expressions.values import PartialList, Value, compute_fingerprint


class VariableState(Struct, frozen=True):
    alternatives: Sequence[GuardedValue]  # Empty if the value is unknown.
    assignment_mask: int = 0  # One bit for each assignment that precedes this state.

    def assign_values(self, alternatives: Sequence[GuardedValue], assignment_index: int) -> VariableState:
        return VariableState(alternatives, self.assignment_mask | 1 << assignment_index)

    def is_superseded_by(self, other: VariableState) -> bool:
        """Return whether `other` follows all assignments that precede this state, and at least one more."""
        mask, other_mask = self.assignment_mask, other.assignment_mask
        return mask != other_mask and mask & other_mask == mask


type Variables = Mapping[str, VariableState]
# The variables that a list of activities has assigned. Storing only these keeps a join linear in the assignments.
type Updates = dict[str, VariableState]


def join_parallel_states(predecessors: Sequence[Updates]) -> Updates:
    """Join activities that have all run. A later assignment wins, and concurrent assignments are all possible."""
    predecessors = [updates for updates in predecessors if updates]
    if len(predecessors) <= 1:
        return dict(*predecessors)
    states_by_name: dict[str, dict[int, VariableState]] = {}
    for updates in predecessors:
        for name, state in updates.items():
            states_by_name.setdefault(name, {})[id(state)] = state
    joined = {}
    for name, states in states_by_name.items():
        latest = [state for state in states.values() if not any(map(state.is_superseded_by, states.values()))]
        joined[name] = _join_states(latest, condition=object())
    return joined


def join_branch_states(variables: Variables, branches: Sequence[Updates]) -> Updates:
    """Join branches of which exactly one has run, each starting from `variables`. One condition guards all results."""
    if len(branches) == 1:
        return branches[0]
    condition = object()
    return {
        name: _join_states([updates.get(name) or variables[name] for updates in branches], condition)
        for name in {**updates for updates in branches}
    }


def widen_to_partial_list(alternatives: Iterable[GuardedValue], *added_items: Value) -> list[GuardedValue]:
    """Return one list of unknown length and order, with the items of all `alternatives` and `added_items`."""
    items = [*value for value, _ in alternatives if isinstance(value, list)]
    distinct_items = {compute_fingerprint(item): item for item in (*items, *added_items)}
    return [GuardedValue(PartialList(distinct_items.values()))]


def drop_guards(alternatives: Iterable[GuardedValue]) -> list[GuardedValue]:
    """Return the distinct values of `alternatives` under one new condition, which correlates with no other."""
    values = {compute_fingerprint(value): value for value, _ in alternatives}.values()
    condition = object()
    return [GuardedValue(value, {condition: 1 << index}) for index, value in enumerate(values)]


def merge_guards(alternatives: list[GuardedValue]) -> list[GuardedValue]:
    """Merge the alternatives that have equal values and guards that differ in one condition. This is lossless."""
    if len(alternatives) == 1:
        return alternatives
    for condition in {**guard for _, guard in alternatives}:
        merged: dict[object, GuardedValue] = {}
        for value, guard in alternatives:
            other_masks = frozenset((other, mask) for other, mask in guard.items() if other != condition)
            key = compute_fingerprint(value), condition in guard, other_masks
            if key in merged and condition in guard:
                guard = {**guard, condition: guard[condition] | merged[key].guard[condition]}
            merged[key] = GuardedValue(value, guard)
        alternatives = list(merged.values())
    return alternatives


def _join_states(states: Sequence[VariableState], condition: object) -> VariableState:
    """Return a state that has the value of `states[index]` when `condition` has the outcome `index`."""
    if all(state is states[0] for state in states):
        return states[0]
    assignment_mask = 0
    for state in states:
        assignment_mask |= state.assignment_mask
    if not all(state.alternatives for state in states):
        return VariableState((), assignment_mask)
    alternatives = [
        GuardedValue(value, {**guard, condition: 1 << index})
        for index, state in enumerate(states)
        for value, guard in state.alternatives
    ]
    if all(isinstance(value, list) for value, _ in alternatives):
        return VariableState(widen_to_partial_list(alternatives), assignment_mask)
    if len(alternatives) > limits.ALTERNATIVES:
        alternatives = drop_guards(alternatives)
    # One alternative past the limit is kept, so that reading the variable reports the limit.
    return VariableState(alternatives[: limits.ALTERNATIVES + 1], assignment_mask)
