"""Binary operators on abstract values that are not choices."""

import ast
import operator
import re
from collections.abc import Callable

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.comparisons import test_membership
from flowx_rules.languages.python.conversions import (
    PRIMITIVE_TYPES,
    convert_to_text,
    format_representation,
    format_value,
    limit_text,
)
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import (
    Column,
    Handle,
    ListValue,
    Namespace,
    Timestamp,
    Unknown,
    Value,
)

_NUMBER_TYPES = (int, float, bool)
_ARITHMETIC: dict[type, Callable[[Value, Value], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_PERCENT_FIELD = re.compile(r"%(?:\((?P<key>[^)]*)\))?(?P<width>[-+ #0]*\d*(?:\.\d+)?)(?P<type>[a-zA-Z%])")


def apply_binary_operator(session: Session, operator_type: type, left: Value, right: Value) -> Value:
    left_type, right_type = type(left), type(right)
    if left_type is Column or right_type is Column:
        return Column(operator_type.__name__, (left, right), session.find_reads((left, right)))
    if left_type in _NUMBER_TYPES and right_type in _NUMBER_TYPES:
        return _apply_arithmetic(session, operator_type, left, right)
    if operator_type is ast.Mod and left_type is str:
        return _format_percent(session, left, right)
    if operator_type is ast.Add and str in (left_type, right_type):
        return limit_text(session, convert_to_text(session, left) + convert_to_text(session, right))
    if operator_type is ast.Add and left_type is right_type is Unknown:
        # Two unknown operands may be numbers or strings. Slots suit both, and keep a date or a secret recognizable.
        return convert_to_text(session, left) + convert_to_text(session, right)
    if operator_type is ast.Div and left_type is Handle and left.kind == "path":
        return session.create_handle(
            "path", text=join_path(convert_to_text(session, left), convert_to_text(session, right))
        )
    if Timestamp in (left_type, right_type):
        if left_type is right_type:
            return Unknown()
        return Timestamp(None, (left if left_type is Timestamp else right).has_time)
    if operator_type is ast.Mult and left_type is str and right_type is int:
        return limit_text(session, left * min(right, limits.STRING_LENGTH // (len(left) or 1) + 1))
    if isinstance(left, (list, tuple)) or isinstance(right, (list, tuple)):
        return _combine_sequences(session, operator_type, left, right)
    if operator_type is ast.BitOr and left_type is right_type is Namespace:
        merged = session.create_dict({**left, **right})
        merged.is_exact = left.is_exact and right.is_exact
        return merged
    return session.create_unknown(left, right)


def join_path(directory: str, name: str) -> str:
    """Join as `os.path.join` does."""
    if name.startswith("/") or not directory:
        return name
    return f"{directory.removesuffix('/')}/{name}"


def _apply_arithmetic(session: Session, operator_type: type, left: Value, right: Value) -> Value:
    if operator_type not in _ARITHMETIC:
        return Unknown()
    try:
        result = _ARITHMETIC[operator_type](left, right)
    except ArithmeticError, TypeError:
        session.record_possible_failure()
        return Unknown()
    return Unknown() if type(result) is int and result.bit_length() > limits.INTEGER_BITS else result


def _combine_sequences(session: Session, operator_type: type, left: Value, right: Value) -> Value:
    operands = [
        operand
        if isinstance(operand, (list, tuple))
        else session.create_list([session.create_unknown(operand)], is_exact=False)
        for operand in (left, right)
    ]
    is_exact = all(getattr(operand, "is_exact", True) for operand in operands)
    if operator_type in (ast.Add, ast.BitOr):
        items = [*operands[0], *operands[1]]
    elif operator_type is ast.Mult and type(right) is int:
        items = list(left) * min(right, limits.COLLECTION_LENGTH // (len(left) or 1) + 1)
        is_exact = getattr(left, "is_exact", True)
    elif operator_type in (ast.Sub, ast.BitAnd):
        excluded = operator_type is ast.Sub
        memberships = [test_membership(session, item, operands[1]) for item in operands[0]]
        items = [item for item, is_member in zip(operands[0], memberships, strict=True) if is_member is not excluded]
        is_exact = is_exact and all(type(is_member) is bool for is_member in memberships)
    else:
        return session.create_unknown(left, right)
    session.add_steps(len(items) // 16)
    if len(items) > limits.COLLECTION_LENGTH:
        session.record_gap(f"a list exceeds the limit of {limits.COLLECTION_LENGTH:,} items")
        return Unknown()
    if type(left) is type(right) is tuple:
        return tuple(items)
    if operator_type in (ast.Add, ast.Mult):
        return session.create_list(items, is_exact=is_exact)
    return create_set(session, items, is_exact=is_exact)


def create_set(session: Session, items: list[Value], *, is_exact: bool = True) -> ListValue:
    """Return the distinct `items` in order of first occurrence."""
    distinct = {item if type(item) in PRIMITIVE_TYPES else id(item): item for item in items}
    return ListValue(session.time, distinct.values(), is_exact=is_exact, is_set=True)


def _format_percent(session: Session, template: str, operand: Value) -> Value:
    def format_fields(*arguments: Value) -> str:
        remaining = iter(arguments)

        def format_field(field: re.Match[str]) -> str:
            if field["type"] == "%":
                return "%"
            if field["key"] is not None and type(operand) is Namespace:
                value = operand.get(field["key"], Unknown())
            else:
                value = next(remaining, Unknown())
            if field["type"] == "r":
                return format_representation(session, value)
            return format_value(session, value, "" if field["type"] == "s" else field["width"])

        session.add_steps(template.count("%"))
        return limit_text(session, _PERCENT_FIELD.sub(format_field, template))

    return session.map_values(format_fields, *(operand if type(operand) is tuple else (operand,)))
