"""Subscripts and slices of abstract values that are not choices."""

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.comparisons import test_equality
from flowx_rules.languages.python.conversions import (
    ROW_MARKER,
    is_concrete,
)
from flowx_rules.languages.python.guards import TRUE, join_alternatives, join_values
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import (
    Class,
    Column,
    DataFrame,
    Function,
    ListValue,
    Namespace,
    Unknown,
    Value,
)
from flowx_rules.symbolic.slots import SLOT, has_slot

_MAXIMUM_KEY_LENGTH = 32


def get_item(session: Session, container: Value, key: Value) -> Value:
    """Return `container[key]`. A slice is passed as a `slice` of abstract values."""
    container_type = type(container)
    if container_type is Namespace:
        return _get_dict_item(session, container, key)
    if container_type is DataFrame and not container.is_pandas and type(key) is str:
        return Column("attribute", (container, key))
    if container_type is DataFrame:
        operation = "filter" if type(key) is Column else "select"
        return DataFrame(session.find_reads((container, key)), operation, (container, key), None, container.is_pandas)
    if container_type is Column:
        return Column("getItem", (container, key), container.reads)
    if container_type is Unknown:
        session.record_possible_failure()
        return (
            session.narrow_value(container.derive_result(("[]", key)))
            if is_concrete(key)
            else container.derive_result(object())
        )
    if container_type is Class and container.members is not None and type(key) is str and key in container.attributes:
        return container.attributes[key]
    if container_type is str:
        return _get_substring(session, container, key)
    if container_type is tuple or container_type is ListValue:
        return _get_sequence_item(session, container, key)
    return session.create_unknown(container)


def find_dict_value(session: Session, dictionary: Namespace, key: Value) -> tuple[list[Value], bool]:
    """Return the values that `key` may have, and whether it may be absent."""
    if is_hashable(key) and key in dictionary:
        return [session.narrow_value(dictionary[key])], False
    if is_concrete(key) and dictionary.is_exact:
        return [], True
    session.add_steps(len(dictionary) // 8)
    candidates = [(test_equality(session, key, stored_key), value) for stored_key, value in dictionary.items()]
    options = [({condition: TRUE}, value) for condition, value in candidates if condition is not False]
    if sum(type(value) in (Function, Class) for _, value in options) > limits.DISPATCH_TARGETS:
        return [Unknown(is_foreign=True)], True
    return ([join_values(options)] if options else []), True


def is_hashable(value: Value, depth: int = 2) -> bool:
    """A deeply nested tuple counts as unhashable, since hashing it can take exponential time."""
    if type(value) is tuple:
        return depth > 0 and len(value) <= _MAXIMUM_KEY_LENGTH and all(is_hashable(item, depth - 1) for item in value)
    return not isinstance(value, (list, dict, slice))


def _get_dict_item(session: Session, dictionary: Namespace, key: Value) -> Value:
    if dictionary.default_factory is ROW_MARKER and type(key) is int:
        return _get_sequence_item(session, tuple(dictionary.values()), key)
    values, may_be_absent = find_dict_value(session, dictionary, key)
    if values:
        if may_be_absent:
            session.record_possible_failure()
        return values[0]
    return session.fail_lookup() if dictionary.is_exact else session.create_unknown(dictionary)


def _is_concrete_index(key: Value) -> bool:
    if type(key) is slice:
        return key.step != 0 and all(type(bound) in (int, type(None)) for bound in (key.start, key.stop, key.step))
    return type(key) is int


def _get_sequence_item(session: Session, sequence: Value, key: Value) -> Value:
    is_exact = getattr(sequence, "is_exact", True) and _is_concrete_index(key)
    if type(key) is slice:
        session.add_steps(len(sequence) // 16)
        if is_exact and type(sequence) is tuple:
            return sequence[key]
        return session.create_list(sequence[key] if is_exact else sequence, is_exact=is_exact)
    if is_exact and -len(sequence) <= key < len(sequence):
        return session.narrow_value(sequence[key])
    if is_exact or not sequence:
        return session.fail_lookup()
    session.record_possible_failure()
    session.add_steps(len(sequence) // 4)
    return join_alternatives(sequence)


def _get_substring(session: Session, text: str, key: Value) -> Value:
    if not _is_concrete_index(key):
        return session.create_unknown(text)
    if has_slot(text):
        # Only offsets within the literal text at either end are known.
        literals = SLOT.split(text)
        offsets = (key.start, key.stop) if type(key) is slice else (key + 1 if key >= 0 else key,)
        is_within_literals = all(-len(literals[-1]) <= (offset or 0) <= len(literals[0]) for offset in offsets)
        if not is_within_literals or (type(key) is slice and key.step is not None):
            return session.create_unknown(text)
    try:
        return text[key]
    except IndexError:
        return session.fail_lookup()
