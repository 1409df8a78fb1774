"""The data flow functions that can compute a location or a column name.

A function raises ValueError or TypeError if its result is not decidable. The evaluator then creates a slot.
"""

import operator
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import reduce
from warnings import catch_warnings

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow.limits import REGEX_OPERATORS, REGEX_REPETITIONS, REGEX_SUBJECT_LENGTH
from flowx_rules.languages.dataflow.statements import ScriptError
from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.operations import (
    UndecidableError,
    ends_with,
    equals_text,
    evaluate_connective,
    preserve_slot,
    replace_text,
    split_text,
    starts_with,
)
from flowx_rules.symbolic.slots import SlotKind, find_slots, has_slot, is_slot

_MAX_LONG = 2**63


def convert_to_text(value: Json) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int, float)):
        return str(value)
    raise TypeError("only a scalar converts to text")


def check_length(length: int) -> None:
    if length > limits.VALUE_LENGTH:
        raise ScriptError(f"a value is longer than the limit of {limits.VALUE_LENGTH:,} characters")


def _require_concrete(value: Json) -> Json:
    if isinstance(value, list):
        return [_require_concrete(item) for item in value]
    if isinstance(value, str) and has_slot(value):
        raise ValueError("known only at run time")
    return value


def _convert_to_concrete_text(value: Json) -> str:
    return convert_to_text(_require_concrete(value))


def _convert_to_number(value: Json) -> float:
    if isinstance(value, (int, float)) and abs(value) < _MAX_LONG:
        return value
    raise TypeError("not a number")


def _convert_to_array(value: Json) -> list[Json]:
    if isinstance(value, list):
        return value
    raise TypeError("not an array")


def _add_values(left: Json, right: Json) -> Json:
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    if isinstance(left, list) and isinstance(right, list):
        return left + right
    if isinstance(left, str) or isinstance(right, str):
        # If one operand is a number, a symbolic other operand can be a number or a date, so this may not concatenate.
        return _convert_to_concrete_text(left) + _convert_to_concrete_text(right)
    return _convert_to_number(left) + _convert_to_number(right)


def _join_text(separator: Json, *parts: Json) -> str:
    check_length(len(separator) * len(parts))
    return convert_to_text(separator).join(convert_to_text(part) for part in parts if part is not None)


def _replace_text(text: Json, old: Json, new: Json = "") -> str:
    if old == "":
        return convert_to_text(text)
    check_length(convert_to_text(text).count(convert_to_text(old)) * len(convert_to_text(new)))
    return replace_text(convert_to_text(text), convert_to_text(old), convert_to_text(new))


def _require_decided(result: bool | None) -> bool:
    if result is None:
        raise UndecidableError("the condition depends on a run-time value")
    return result


def _get_substring(text: Json, start: int, length: int | None = None) -> str:
    suffix = _convert_to_concrete_text(text)[start - 1 if start > 0 else start :]
    return suffix if length is None else suffix[: max(length, 0)]


def _pad_left(text: Json, width: int, padding: Json) -> str:
    if is_slot(text) and (width, padding) == (2, "0"):
        (slot,) = find_slots(text)
        if slot.kind == SlotKind.DATE and slot.date_format in ("M", "d", "H", "m", "s"):
            return format_symbolic_date(slot.date_format * 2, slot.origin)
    check_length(width)
    truncated = _get_substring(text, 1, width)
    padding_length, padding = max(width - len(truncated), 0), _convert_to_concrete_text(padding)
    return (convert_to_text(padding) * (padding_length // len(padding) + 1))[:padding_length] + truncated


def compile_pattern(pattern: Json, subject: Json) -> re.Pattern[str]:
    """Compile a regular expression. Raise ValueError if matching `subject` could backtrack for a long time."""
    text = _convert_to_concrete_text(pattern)
    operators = re.sub(r"\\.|\[[^\]]*\]", "x", text)
    if (
        len(_convert_to_concrete_text(subject)) > REGEX_SUBJECT_LENGTH
        or re.search(r"\)[*+{]", operators)
        or len(re.findall(r"[*+{]", operators)) > REGEX_REPETITIONS
        or len(re.findall(r"[(?]", operators)) > REGEX_OPERATORS
    ):
        raise ValueError("the pattern is too complex")
    try:
        with catch_warnings(action="ignore"):
            return re.compile(text)
    except re.PatternError:
        raise ValueError("the pattern is not valid in Python") from None


def _matches_regex(text: Json, pattern: Json) -> bool:
    return compile_pattern(pattern, text).search(text) is not None


def _replace_regex(text: Json, pattern: Json, replacement: Json) -> str:
    if "$" in _convert_to_concrete_text(replacement):
        raise ValueError("group references are not supported")
    return compile_pattern(pattern, text).sub(lambda _: replacement, text)


def _matches_like(text: Json, pattern: Json) -> bool:
    translation = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})
    return fnmatchcase(_convert_to_concrete_text(text), _convert_to_concrete_text(pattern).translate(translation))


def _get_element(array: Json, index: int) -> Json:
    if not 1 <= index <= len(_convert_to_array(array)):
        raise ValueError("index out of range")
    return array[index - 1]


def _is_equal(left: Json, right: Json) -> bool:
    if left == right:
        return True
    if isinstance(left, str) and isinstance(right, str):
        return _require_decided(equals_text(left, right))
    if isinstance(_require_concrete(left), str) != isinstance(_require_concrete(right), str):
        raise TypeError("the operands have different types")
    return False


def _evaluate_connective(operands: tuple[Json, ...], decisive: bool) -> bool:
    truth_values = (operand if isinstance(operand, bool) else None for operand in operands)
    return _require_decided(evaluate_connective(truth_values, decisive))


def _convert_to_boolean(value: Json) -> bool:
    word = convert_to_text(value).lower()
    if word not in ("t", "true", "y", "yes", "1", "f", "false", "n", "no", "0"):
        raise ValueError("not a boolean")
    return word[0] in "ty1"


def _is_null(value: Json) -> bool:
    if is_slot(value):
        raise ValueError("known only at run time")
    return value is None


def _get_first_non_null(*values: Json) -> Json:
    return next((value for value in values if not _is_null(value)), None)


def _make_numeric_operator(function: Callable[[float, float], Json]) -> Callable[[Json, Json], Json]:
    return lambda left, right: function(_convert_to_number(left), _convert_to_number(right))


FUNCTIONS: dict[str, Callable[..., Json]] = {
    # Text
    "concat": lambda *parts: "".join(map(convert_to_text, parts)),
    "concatws": _join_text,
    "tostring": convert_to_text,
    "lower": lambda text: convert_to_text(text).lower(),
    "upper": lambda text: convert_to_text(text).upper(),
    "trim": lambda text, characters=None: convert_to_text(text).strip(_require_concrete(characters)),
    "ltrim": lambda text, characters=None: convert_to_text(text).lstrip(_require_concrete(characters)),
    "rtrim": lambda text, characters=None: convert_to_text(text).rstrip(_require_concrete(characters)),
    "replace": _replace_text,
    "split": lambda text, separator: split_text(convert_to_text(text), convert_to_text(separator)),
    "substring": _get_substring,
    "left": lambda text, length: _get_substring(text, 1, length),
    "right": lambda text, length: _get_substring(text, -length, length),
    "lpad": _pad_left,
    "length": lambda text: len(_convert_to_concrete_text(text)),
    "instr": lambda text, part: _convert_to_concrete_text(text).find(_convert_to_concrete_text(part)) + 1,
    "locate": lambda part, text, start=1: (
        _convert_to_concrete_text(text).find(_convert_to_concrete_text(part), start - 1) + 1
    ),
    "like": _matches_like,
    **dict.fromkeys(("regexmatch", "rlike"), _matches_regex),
    "regexreplace": _replace_regex,
    "startswith": lambda text, part: _require_decided(starts_with(convert_to_text(text), convert_to_text(part))),
    "endswith": lambda text, part: _require_decided(ends_with(convert_to_text(text), convert_to_text(part))),
    # Arrays
    "array": lambda *items: list(items),
    "at": _get_element,
    "size": lambda array: len(_convert_to_array(array)),
    "in": lambda array, item: item in _convert_to_array(array) or _require_concrete(item) in _require_concrete(array),
    # Numbers
    "add": lambda *terms: reduce(_add_values, terms),
    "minus": _make_numeric_operator(operator.sub),
    "multiply": _make_numeric_operator(operator.mul),
    **dict.fromkeys(("tointeger", "tolong", "toshort"), preserve_slot(lambda value: _convert_to_number(int(value)))),
    **dict.fromkeys(("tofloat", "todouble"), preserve_slot(lambda value: _convert_to_number(float(value)))),
    # Conditions
    "toboolean": preserve_slot(_convert_to_boolean),
    "equals": _is_equal,
    "notequals": lambda left, right: not _is_equal(left, right),
    "equalsignorecase": lambda left, right: _is_equal(convert_to_text(left).lower(), convert_to_text(right).lower()),
    "lesser": _make_numeric_operator(operator.lt),
    "lesserorequal": _make_numeric_operator(operator.le),
    "greater": _make_numeric_operator(operator.gt),
    "greaterorequal": _make_numeric_operator(operator.ge),
    "and": lambda *operands: _evaluate_connective(operands, decisive=False),
    "or": lambda *operands: _evaluate_connective(operands, decisive=True),
    "not": lambda condition: not _convert_to_boolean(condition),
    "isnull": _is_null,
    **dict.fromkeys(("coalesce", "iifnull"), _get_first_non_null),
}
