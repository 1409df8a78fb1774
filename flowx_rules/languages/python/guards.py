"""Guards keep the values of one branch together, so that values of exclusive branches are never combined."""

from collections.abc import Iterable, Sequence
from itertools import islice

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.effects import NO_REFERENCES
from flowx_rules.languages.python.values import Choice, Column, DataFrame, Guard, Option, Timestamp, Unknown, Value
from flowx_rules.symbolic.slots import SLOT, has_slot

# The outcomes of a boolean condition.
TRUE, FALSE = 1, 2
UNCONDITIONAL: Guard = {}

_COMPARED_BY_VALUE = (int, bool, float, type(None))


def intersect_guards(first: Guard, second: Guard) -> Guard | None:
    """Return the guard under which both hold, or None if they exclude each other."""
    if not first or not second:
        return first or second
    result = first | second
    if len(result) < len(first) + len(second):
        for condition in first.keys() & second.keys():
            if not (mask := first[condition] & second[condition]):
                return None
            result[condition] = mask
    return result


def unite_guards(first: Guard | None, second: Guard) -> Guard:
    """Return a guard that holds whenever either does. None stands for a guard that never holds."""
    if first is None:
        return second
    return {condition: mask | second[condition] for condition, mask in first.items() if condition in second}


def join_values(options: Iterable[tuple[Guard, Value]]) -> Value:
    """Return the abstract value that covers each of `options`, of which there is at least one."""
    distinct: dict[object, Option] = {}
    for guard, value in options:
        if type(value) is not Choice:
            _add_option(distinct, guard, value)
            continue
        for option in value.options:
            if (combined := intersect_guards(option.guard, guard)) is not None:
                _add_option(distinct, combined, option.value)
    if len(distinct) == 1:
        return distinct.popitem()[1].value
    if not distinct or len(distinct) > limits.ALTERNATIVES:
        reads = (getattr(option.value, "reads", NO_REFERENCES) for option in distinct.values())
        return Unknown(NO_REFERENCES.union(*reads))
    # A condition of its own lets a test on the choice select its options exactly.
    selector = object()
    for index, option in enumerate(distinct.values()):
        option.guard = _copy_latest_conditions(option.guard)
        option.guard[selector] = 1 << index
    return Choice(list(distinct.values()))


def _add_option(distinct: dict[object, Option], guard: Guard, value: Value) -> None:
    value_type = type(value)
    key: object
    if value_type is str:
        # Messages that differ only in unknown parts are one option.
        key = (SLOT.sub("", value),) if " " in value and has_slot(value) else value
    elif value_type in _COMPARED_BY_VALUE:
        key = (value_type, value)
    elif value_type is DataFrame or value_type is Column or (value_type is Unknown and _is_anonymous(value)):
        key = value_type
    elif value_type is Timestamp and value.value is None:
        key = (value_type, value.has_time)
    else:
        key = id(value)
    if (previous := distinct.get(key)) is not None:
        guard = unite_guards(previous.guard, guard)
        if key is value_type and previous.value is not value:
            value = _join_lazy_values(previous.value, value)
    distinct[key] = Option(guard, value)


def join_alternatives(values: Iterable[Value]) -> Value:
    """Return a choice among `values` that no condition is known to decide."""
    return join_values((UNCONDITIONAL, value) for value in values)


def drop_none(value: Value) -> Value:
    """Remove None from a choice that is used as a receiver, a callee or part of a name: that path is an error."""
    if type(value) is not Choice:
        return value
    options = [(option.guard, option.value) for option in value.options if option.value is not None]
    return value if len(options) == len(value.options) else join_values(options)


def drop_none_operand(value: Value) -> Value:
    """Like `drop_none`, for `combine_options`: a sole option keeps its guard, which constrains the other operands."""
    if type(value) is not Choice:
        return value
    return Choice([option for option in value.options if option.value is not None])


def combine_options(values: Sequence[Value]) -> list[tuple[Guard, tuple[Value, ...]]] | None:
    """Return the consistent combinations of the options of `values`, or None if they exceed the limit."""
    combinations: list[tuple[Guard, tuple[Value, ...]]] = [(UNCONDITIONAL, ())]
    for value in values:
        if type(value) is not Choice:
            combinations = [(guard, (*selected, value)) for guard, selected in combinations]
            continue
        combinations = [
            (combined, (*selected, option.value))
            for guard, selected in combinations
            for option in value.options
            if (combined := intersect_guards(guard, option.guard)) is not None
        ]
        if len(combinations) > limits.ALTERNATIVES:
            return None
    return combinations or None


def _is_anonymous(unknown: Unknown) -> bool:
    """Return whether nothing is known of `unknown` but its reads."""
    return not unknown.slot and unknown.connection is None and unknown.equalities is None


def _copy_latest_conditions(guard: Guard) -> Guard:
    """Drop the oldest conditions. That is sound, since it only admits more combinations."""
    copy = guard.copy()
    for condition in islice(guard, max(0, len(guard) - limits.GUARD_CONDITIONS)):
        del copy[condition]
    return copy


def _join_lazy_values(first: Value, second: Value) -> Value:
    """Merge two DataFrames, columns or unknown values into one, so that optional steps do not multiply the options."""
    reads = first.reads | second.reads
    if type(first) is Unknown:
        return Unknown(reads, is_foreign=first.is_foreign or second.is_foreign)
    if type(first) is Column:
        return Column("either", (first, second), reads)
    return DataFrame(reads, "either", (first, second), is_pandas=first.is_pandas and second.is_pandas)
