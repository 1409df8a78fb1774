"""Operations on objects and containers that both syntax and built-in functions perform."""

from collections.abc import Callable

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import (
    call_method,
    call_value,
    find_object_attribute,
)
from flowx_rules.languages.python.conversions import (
    TruthGuards,
    convert_to_items,
    get_truth_guards,
    is_concrete,
)
from flowx_rules.languages.python.guards import join_alternatives
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.subscripts import get_item, is_hashable
from flowx_rules.languages.python.values import (
    MISSING,
    Class,
    DataFrame,
    External,
    Function,
    Handle,
    Instance,
    ListValue,
    Module,
    Namespace,
    Unknown,
    Value,
)


def set_attribute(session: Session, name: str, value: Value, receiver: Value) -> None:
    if type(receiver) is Instance and (setter := getattr(receiver.type.find_attribute(name), "setter", None)):
        call_value(session, setter, (receiver, value), {})
    elif type(receiver) is Instance or type(receiver) is Class:
        session.store_value(receiver.attributes, name, value)
    elif type(receiver) is Module:
        session.store_value(receiver.scope.variables, name, value)
    elif type(receiver) is External and receiver.name.endswith(".DataFrame"):
        session.store_value(session.dataframe_methods, name, value)


def set_item(session: Session, value: Value, container: Value, key: Value) -> None:
    if type(container) is Namespace:
        if not is_concrete(key) and (type(key) is not tuple or not is_hashable(key)):
            container.is_exact = False
        session.store_value(container, key if is_hashable(key) else Unknown(), value)
    elif type(container) is ListValue:
        if container.is_exact and type(key) is int and -len(container) <= key < len(container):
            container[key] = join_alternatives((container[key], value)) if session.is_conditional(container) else value
        else:
            container.extend(convert_to_items(session, value) if type(key) is slice else [value])
            container.is_exact = False
    elif type(container) is DataFrame or type(container) is Unknown:
        container.reads |= session.find_reads((value,))
    elif container == External("os.environ") and type(key) is str:
        session.store_value(session.environment, key, value)


def get_subscript(session: Session, container: Value, key: Value) -> Value:
    if type(container) is External or type(container) is Handle:
        return call_method(session, container, "__getitem__", (key,), {})
    if type(container) is Instance:
        if (method := find_object_attribute(session, container, "__getitem__")) is not MISSING:
            return call_value(session, method, (key,), {})
        container = tuple(container.attributes.values()) if type(key) is int else container.attributes
    elif type(container) is Namespace and isinstance(container.default_factory, (External, Function, Class)):
        if is_hashable(key) and key not in container:
            set_item(session, call_value(session, container.default_factory, (), {}), container, key)
    elif container is None:
        return session.fail_lookup()
    return get_item(session, container, key)


def build_dict(session: Session, pairs: ListValue) -> Namespace:
    """Return the dictionary that has the keys and values of `pairs`."""
    dictionary = session.create_dict()
    dictionary.is_exact = pairs.is_exact
    for pair in pairs:
        key, value = (
            pair if isinstance(pair, (tuple, list)) and len(pair) == 2 else (Unknown(), session.create_unknown(pair))
        )
        dictionary[key if is_hashable(key) else Unknown()] = value
        dictionary.is_exact = dictionary.is_exact and is_concrete(key)
    return dictionary


def limit_iterations(session: Session, items: list[Value]) -> list[Value]:
    if len(items) > limits.LOOP_ITERATIONS:
        session.record_gap(f"a loop exceeds the limit of {limits.LOOP_ITERATIONS:,} iterations")
    return items[: limits.LOOP_ITERATIONS]


def select_branch(
    session: Session, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]
) -> Value:
    """Run the branch that `condition` selects, or both if it is unknown."""
    return run_feasible_branches(session, get_truth_guards(session, condition), if_true, if_false)


def run_feasible_branches(
    session: Session, guards: TruthGuards, if_true: Callable[[], Value], if_false: Callable[[], Value]
) -> Value:
    true_guard, false_guard = guards
    if false_guard is None:
        return if_true()
    if true_guard is None:
        return if_false()
    return session.run_branches([(true_guard, if_true), (false_guard, if_false)])
