"""Built-in functions that iterate, `itertools` and `operator`."""

import ast
import itertools
import math
from functools import partial

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import (
    call_method,
    call_value,
)
from flowx_rules.languages.python.comparisons import test_equality
from flowx_rules.languages.python.conversions import (
    convert_to_items,
    get_truth_guards,
    is_concrete,
)
from flowx_rules.languages.python.guards import join_alternatives
from flowx_rules.languages.python.objects import get_subscript, limit_iterations, select_branch
from flowx_rules.languages.python.operators import apply_binary_operator, create_set
from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.subscripts import get_item
from flowx_rules.languages.python.values import (
    External,
    ListValue,
    Partial,
    Unknown,
    Value,
)


@register_function("builtins", "list tuple set frozenset iter reversed")
@register_function("collections", "deque")
def copy_items(call: Call) -> Value:
    items = convert_to_items(call.session, call.get_argument(0, default=()))
    if call.method in ("set", "frozenset"):
        return create_set(call.session, items, is_exact=items.is_exact)
    if call.method == "reversed":
        items.reverse()
    return tuple(items) if call.method == "tuple" and items.is_exact else items


@register_function("builtins", "sorted")
def sort_items(call: Call) -> Value:
    session, key = call.session, call.get_argument(None, "key")
    items = convert_to_items(session, call.get_argument(0))
    keys = [item if key is None else call_value(session, key, (item,), {}) for item in limit_iterations(session, items)]
    # The pairs of a dictionary are ordered by their keys.
    keys = [value[0] if key is None and type(value) is tuple and value else value for value in keys]
    is_reversed = call.get_argument(None, "reverse", default=False)
    if len(keys) == len(items) and _are_ordered(keys) and type(is_reversed) is bool:
        items[:] = [items[index] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=is_reversed)]
    elif len(items) > 1:
        items.is_exact = False  # The order is unknown.
    return items


def _are_ordered(values: list[Value]) -> bool:
    return all(map(is_concrete, values)) and set(map(type, values)) in ({str}, {int})


@register_function("builtins", "sum")
def add_items(call: Call) -> Value:
    items, total = convert_to_items(call.session, call.get_argument(0)), call.get_argument(1, "start", default=0)
    if not items.is_exact or not {int, ListValue}.issuperset(map(type, items)):
        return call.create_unknown()
    for item in limit_iterations(call.session, items):
        total = apply_binary_operator(call.session, ast.Add, total, item)
    return total


@register_function("itertools", "islice")
def slice_items(call: Call) -> Value:
    bounds = slice(*call.arguments[1:4]) if len(call.arguments) > 1 else slice(None)
    return get_item(call.session, convert_to_items(call.session, call.get_argument(0)), bounds)


@register_function("itertools", "groupby")
def group_items(call: Call) -> Value:
    session, function = call.session, call.get_argument(1, "key")
    items = convert_to_items(session, call.get_argument(0))
    groups = session.create_list(is_exact=items.is_exact)
    for item in limit_iterations(session, items):
        key = item if function is None else call_value(session, function, (item,), {})
        if not groups or test_equality(session, groups[-1][0], key) is not True:
            groups.append((key, session.create_list(is_exact=items.is_exact)))
        groups[-1][1].append(item)
    return groups


@register_function("operator", "itemgetter")
def create_item_getter(call: Call) -> Value:
    return Partial(External("operator.apply_item_getter"), (call.arguments,), {})


@register_function("operator", "apply_item_getter")
def apply_item_getter(call: Call) -> Value:
    values = tuple(get_subscript(call.session, call.get_argument(1), key) for key in call.get_argument(0))
    return values[0] if len(values) == 1 else values


@register_function("builtins", "range")
def create_range(call: Call) -> Value:
    bounds = call.arguments
    if not 1 <= len(bounds) <= 3 or any(type(bound) is not int for bound in bounds) or bounds[2:] == (0,):
        return call.session.create_list([Unknown()], is_exact=False)
    numbers = range(*bounds)[: limits.RANGE_LENGTH + 1]
    if len(numbers) > limits.RANGE_LENGTH:
        return call.session.create_list([Unknown()], is_exact=False)
    return call.session.create_list(numbers)


@register_function("builtins", "enumerate")
def enumerate_items(call: Call) -> Value:
    items, start = convert_to_items(call.session, call.get_argument(0)), call.get_argument(1, "start", default=0)
    is_exact = items.is_exact and type(start) is int
    items[:] = [(start + index if is_exact else Unknown(), item) for index, item in enumerate(items)]
    return items


@register_function("builtins", "zip")
@register_function("itertools", "product chain")
@register_function("itertools.chain", "from_iterable")
def combine_sequences(call: Call) -> Value:
    session = call.session
    arguments = convert_to_items(session, call.get_argument(0)) if call.method == "from_iterable" else call.arguments
    sequences = [convert_to_items(session, argument) for argument in arguments]
    is_exact = all(sequence.is_exact for sequence in sequences)
    items: list[Value]
    if call.method == "zip":
        length = (min if is_exact else max)(map(len, sequences), default=0)
        items = [tuple(_get_zipped_item(sequence, index) for sequence in sequences) for index in range(length)]
    elif call.method == "product":
        if math.prod(map(len, sequences)) > limits.COLLECTION_LENGTH:
            return call.create_unknown()
        items = list(itertools.product(*sequences))
    else:
        items = [*sequence for sequence in sequences]
    session.add_steps(len(items) // 8)
    return session.create_list(items, is_exact=is_exact)


def _get_zipped_item(sequence: ListValue, index: int) -> Value:
    if index < len(sequence):
        return sequence[index]
    return sequence[0] if len(sequence) == 1 and not sequence.is_exact else Unknown()


@register_function("builtins", "map")
@register_function("executor", "map imap imap_unordered map_async starmap")
def map_items(call: Call) -> Value:
    session = call.session
    zipped = combine_sequences(Call(session, "builtins.zip", None, call.arguments[1:], {}))
    results = session.create_list(is_exact=zipped.is_exact)

    def apply_function(arguments: tuple[Value, ...]) -> None:
        if call.method == "starmap":
            arguments = tuple(convert_to_items(session, arguments[0]))
        results.append(call_value(session, call.get_argument(0), arguments, {}))

    for arguments in limit_iterations(session, zipped):
        session.run_optionally(partial(apply_function, arguments))
    return results


@register_function("builtins", "filter")
def filter_items(call: Call) -> Value:
    session, function = call.session, call.get_argument(0)
    items = convert_to_items(session, call.get_argument(1))
    results = session.create_list(is_exact=items.is_exact)
    for item in limit_iterations(session, items):
        condition = item if function is None else call_value(session, function, (item,), {})
        select_branch(session, condition, partial(call_method, session, results, "append", (item,), {}), lambda: None)
    return results


@register_function("functools", "reduce")
def reduce_items(call: Call) -> Value:
    session = call.session
    items = convert_to_items(session, call.get_argument(1))
    values = [*call.arguments[2:3], *limit_iterations(session, items)] or [Unknown()]
    result = values[0]
    for item in values[1:]:
        result = call_value(session, call.get_argument(0), (result, item), {})
    return result


@register_function("builtins", "next min max")
def select_item(call: Call) -> Value:
    session = call.session
    is_variadic = call.method != "next" and len(call.arguments) > 1
    items = convert_to_items(session, call.arguments if is_variadic else call.get_argument(0))
    if items.is_exact and items and call.method == "next":
        # An iterator is represented by the list of its remaining items.
        return call_method(session, call.get_argument(0), "popleft", (), {})
    if items.is_exact and items and _are_ordered(items) and not call.keywords:
        return min(items) if call.method == "min" else max(items)
    defaults = call.arguments[1:] if call.method == "next" else ()
    return join_alternatives([*items, *defaults])


@register_function("builtins", "any all")
def test_items(call: Call) -> Value:
    items = convert_to_items(call.session, call.get_argument(0))
    guards = [get_truth_guards(call.session, item) for item in items]
    is_any = call.method == "any"
    if all(pair[0 if is_any else 1] is None for pair in guards):
        return not is_any
    is_decided = items.is_exact and any(pair[1 if is_any else 0] is None for pair in guards)
    return is_any if is_decided else Unknown()
