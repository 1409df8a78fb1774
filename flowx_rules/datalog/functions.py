"""The built-in functions, tests and aggregates. A result of None is undefined, and gives no row."""

import operator
from collections.abc import Callable, Collection

from msgspec import Struct

from flowx_rules import limits
from flowx_rules.common import globs
from flowx_rules.datalog.diagnostics import LimitReached
from flowx_rules.datalog.values import Row, Value, sort_rows

INTEGERS = range(-(2 ** (limits.INTEGER_BITS - 1)), 2 ** (limits.INTEGER_BITS - 1))


class Builtin(Struct, frozen=True):
    apply: Callable[..., Value | None]
    # A last parameter of "..." repeats the one before it.
    parameters: tuple[str, ...]


def _convert_to_lower(text: Value) -> str | None:
    return text.lower() if isinstance(text, str) else None


def _convert_to_upper(text: Value) -> str | None:
    return text.upper() if isinstance(text, str) else None


def _get_length(text: Value) -> int | None:
    return len(text) if isinstance(text, str) else None


def _concat_values(*parts: Value) -> str:
    try:
        text = "".join(parts)  # type: ignore[arg-type]
    except TypeError:  # Integers are rare, and converting every part would double the time.
        text = "".join(map(str, parts))
    _check_length(len(text))
    return text


def _replace_text(text: Value, old: Value, new: Value) -> str | None:
    if not (isinstance(text, str) and isinstance(old, str) and isinstance(new, str)):
        return None
    if not old:
        return text
    if len(new) > len(old):
        _check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _get_substring(text: Value, start: Value, length: Value) -> str | None:
    if isinstance(text, str) and isinstance(start, int) and isinstance(length, int) and start >= 0 and length >= 0:
        return text[start : start + length]
    return None


def _check_length(length: int) -> None:
    if length > limits.VALUE_LENGTH:
        raise LimitReached(f"builds text longer than the limit of {limits.VALUE_LENGTH:,} characters")


def _divide_integers(left: int, right: int) -> int | None:
    """Round towards zero, as SQL and other Datalogs do."""
    if right == 0:
        return None
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _compute_remainder(left: int, right: int) -> int | None:
    quotient = _divide_integers(left, right)
    return None if quotient is None else left - quotient * right


def _build_arithmetic(operation: Callable[[int, int], int | None]) -> Builtin:
    def apply(left: Value, right: Value) -> int | None:
        if isinstance(left, str) or isinstance(right, str):
            return None
        result = operation(left, right)
        if result is not None and not INTEGERS.start <= result < INTEGERS.stop:
            raise LimitReached(f"builds an integer larger than the limit of {limits.INTEGER_BITS} bits")
        return result

    return Builtin(apply, ("Left", "Right"))


def _build_text_test(test: Callable[[str, str], bool], *parameters: str) -> Builtin:
    def apply(first: Value, second: Value) -> bool:
        return isinstance(first, str) and isinstance(second, str) and test(first, second)

    return Builtin(apply, parameters)


def _is_less(left: Value, right: Value) -> bool:
    try:
        return left < right  # type: ignore[operator]
    except TypeError:
        return isinstance(left, int)


def copy_value(value: Value) -> Value:
    return value


def _build_extremum(index: int) -> Callable[[Collection[Row]], Value | None]:
    """Return the aggregate that gives the value at `index` in sort order."""
    return lambda rows: sort_rows(rows)[index][0] if rows else None


FUNCTIONS = {
    "lower": Builtin(_convert_to_lower, ("Text",)),
    "upper": Builtin(_convert_to_upper, ("Text",)),
    "length": Builtin(_get_length, ("Text",)),
    "concat": Builtin(_concat_values, ("Part", "...")),
    "replace": Builtin(_replace_text, ("Text", "Old", "New")),
    "substring": Builtin(_get_substring, ("Text", "Start", "Length")),
    "+": _build_arithmetic(operator.add),
    "-": _build_arithmetic(operator.sub),
    "*": _build_arithmetic(operator.mul),
    "/": _build_arithmetic(_divide_integers),
    "%": _build_arithmetic(_compute_remainder),
}

TESTS = {
    "starts_with": _build_text_test(str.startswith, "Text", "Prefix"),
    "ends_with": _build_text_test(str.endswith, "Text", "Suffix"),
    "contains": _build_text_test(operator.contains, "Text", "Part"),
    "glob": _build_text_test(globs.matches_glob, "Pattern", "Text"),
    "overlap": _build_text_test(globs.can_globs_overlap, "PatternA", "PatternB"),
}

# Each comparator as a test, whether its operands swap, and its expected result.
COMPARATORS: dict[str, tuple[Callable[[Value, Value], bool], bool, bool]] = {
    "=": (operator.eq, False, True),
    "!=": (operator.eq, False, False),
    "<": (_is_less, False, True),
    ">": (_is_less, True, True),
    ">=": (_is_less, False, False),
    "<=": (_is_less, True, False),
}

AGGREGATES: dict[str, Callable[[Collection[Row]], Value | None]] = {
    "count": len,
    "min": _build_extremum(0),
    "max": _build_extremum(-1),
}
