"""Comparisons, membership tests and negation of abstract values that are not choices."""

import ast
import operator
from collections.abc import Callable

from flowx_rules.languages.python.conversions import (
    convert_from_text,
    get_truth_guards,
    is_concrete,
)
from flowx_rules.languages.python.guards import join_values
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import (
    Choice,
    Column,
    External,
    Instance,
    ListValue,
    Method,
    Namespace,
    Unknown,
    Value,
)
from flowx_rules.symbolic.operations import contains_text, equals_text
from flowx_rules.symbolic.slots import has_slot

_ORDERINGS: dict[type, Callable[[Value, Value], Value]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def negate_value(session: Session, value: Value) -> Value:
    """Return `not value`, correlated with `value`."""
    if type(value) is bool:
        return not value
    if type(value) is Unknown:
        negation = value.derive_result("not")
        negation.negated = value
        return negation
    if_true, if_false = get_truth_guards(session, value)
    return join_values((guard, result) for guard, result in ((if_true, False), (if_false, True)) if guard is not None)


def compare_values(session: Session, operator_type: type, left: Value, right: Value) -> Value:
    """Return the result of one comparison: a boolean, a column, or an unknown condition."""
    if operator_type in (ast.Is, ast.IsNot):
        result = _test_identity(left, right)
    elif operator_type in (ast.In, ast.NotIn):
        result = test_membership(session, left, right)
    elif type(left) is Column or type(right) is Column:
        return Column(operator_type.__name__, (left, right), session.find_reads((left, right)))
    elif operator_type in (ast.Eq, ast.NotEq):
        result = test_equality(session, left, right)
    elif is_concrete(left) and is_concrete(right):
        try:
            return _ORDERINGS[operator_type](left, right)
        except TypeError:
            return Unknown()
    elif type(left) is Unknown and is_concrete(right):
        return left.derive_result((operator_type, right))
    else:
        return Unknown()
    return negate_value(session, result) if operator_type in (ast.IsNot, ast.NotIn, ast.NotEq) else result


def _is_opaque(value: Value) -> bool:
    return type(value) in (Unknown, External, Method, Choice)


def _compare_externals(left: External, right: External) -> Value:
    """Different names may be aliases of one object, unless both are built in."""
    if left == right:
        return True
    return False if left.name.rpartition(".")[0] == right.name.rpartition(".")[0] == "builtins" else Unknown()


def _test_identity(left: Value, right: Value) -> Value:
    if left is right:
        return True
    if type(left) is Unknown and is_concrete(right):
        return left.derive_result(("is", right))
    if type(left) is type(right) is External:
        return _compare_externals(left, right)
    return Unknown() if _is_opaque(left) or _is_opaque(right) else False


def test_equality(session: Session, left: Value, right: Value, depth: int = 4) -> Value:
    """Return whether the values are equal, or an unknown condition."""
    if type(left) is str and has_slot(left):
        left = convert_from_text(session, left)
    if type(right) is str and has_slot(right):
        right = convert_from_text(session, right)
    if type(right) is Unknown:
        left, right = right, left
    if left is right:
        return True
    if type(left) is Unknown and is_concrete(right):
        condition = left.derive_result(("==", right))
        if type(right) is str:
            left.equalities = left.equalities or {}
            left.equalities[right] = condition
        return condition
    if type(left) is type(right) is str:
        is_equal = equals_text(left, right)
        return Unknown() if is_equal is None else is_equal
    if is_concrete(left) and is_concrete(right):
        return left == right
    if type(left) is type(right) is External:
        return _compare_externals(left, right)
    if type(left) is type(right) is tuple and len(left) == len(right) and depth:
        session.add_steps(len(left))
        results = [test_equality(session, *pair, depth - 1) for pair in zip(left, right, strict=True)]
        return False if False in results else all(result is True for result in results) or Unknown()
    if type(left) is type(right) is Instance and left.type.members is not None:
        return False
    if (left is None or right is None) and not _is_opaque(left) and not _is_opaque(right):
        return False
    if type(left) is type(right) and type(left) in (ListValue, Namespace) and left.is_exact and right.is_exact:
        if len(left) != len(right) or not left:
            return len(left) == len(right)
        if type(left) is ListValue and not left.is_set and not right.is_set:
            return test_equality(session, tuple(left), tuple(right), depth)
    return Unknown()


def test_membership(session: Session, item: Value, container: Value) -> Value:
    """Return `item in container`, or an unknown condition."""
    if type(container) is str and type(item) is str:
        is_contained = contains_text(container, item)
        return Unknown() if is_contained is None else is_contained
    if type(container) is Unknown and is_concrete(item):
        return container.derive_result(("contains", item))
    if not isinstance(container, (list, tuple, dict)):
        return Unknown()
    is_exact = getattr(container, "is_exact", True)
    if not is_exact:
        return Unknown()
    if type(container) is Namespace and is_concrete(item):
        return item in container
    session.add_steps(len(container) // 8)
    results = [test_equality(session, item, member) for member in container]
    return True if True in results else any(result is not False for result in results) and Unknown()
