"""`re`. A pattern is applied only where its backtracking is bounded."""

import math
import re
import warnings

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.conversions import convert_from_json, is_concrete, limit_text
from flowx_rules.languages.python.registry import Call, register_function, register_property
from flowx_rules.languages.python.values import Unknown, Value
from flowx_rules.symbolic.slots import SLOT, has_slot

_OPERATIONS = "search match fullmatch sub split findall"
_BRANCH_POINT = re.compile(r"[*+|{]|(?<![(*+}])\?")
_REPEATED_GROUP = re.compile(r"\)[*+{]|\{\d{4}")
# A comment, or white space in verbose mode, could hide a repeated group.
_IGNORED_TEXT = re.compile(r"\(\?(?:#|[a-zA-Z]*x)")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])+\]")
_FLAGS = {"I": re.I, "IGNORECASE": re.I, "S": re.S, "DOTALL": re.S, "M": re.M, "MULTILINE": re.M}
_MAXIMUM_PATTERN_LENGTH = 500
# While a pattern is applied, each slot is one character of this private-use plane.
_FIRST_PLACEHOLDER = 0xF0000


@register_property("re", " ".join(_FLAGS))
def get_flag(call: Call) -> Value:
    return int(_FLAGS[call.method])


@register_function("re", "compile")
def compile_pattern(call: Call) -> Value:
    return call.session.create_handle(
        "pattern", source=call.get_argument(0), flags=call.get_argument(1, "flags", default=0)
    )


@register_function("re pattern", _OPERATIONS)
def apply_pattern(call: Call) -> Value:
    operand_count = 2 if call.method == "sub" else 1
    if call.receiver is None:
        source, operands = call.get_argument(0), call.arguments[1:]
        is_match = call.method not in ("sub", "split")
        flags = call.get_argument(2 if is_match else None, "flags", default=0)
    else:
        source, flags, operands = call.receiver.state["source"], call.receiver.state["flags"], call.arguments
    has_flags_argument = call.receiver is None and call.method not in ("sub", "split")
    if len(operands) > operand_count + has_flags_argument or call.keywords.keys() - {"flags"}:
        return call.create_unknown()  # `count`, `maxsplit` and `pos` are not modelled.
    operands = operands[:operand_count]
    are_strings = all(type(value) is str for value in (source, *operands)) and len(operands) == operand_count
    if not are_strings or _IGNORED_TEXT.search(source) or type(flags) is not int or not is_concrete(source):
        return call.create_unknown()
    if not _charge_backtracking(call, source, len(SLOT.sub("_", operands[-1]))):
        return call.create_unknown()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _run_pattern(call, re.compile(source, flags & (re.I | re.S | re.M)), operands)
    except re.PatternError, IndexError, OverflowError:
        return call.create_unknown()


def _charge_backtracking(call: Call, source: str, subject_length: int) -> bool:
    """Count the worst case of a match as steps. Return False if it is over the limit."""
    if len(source) > _MAXIMUM_PATTERN_LENGTH:
        return False
    structure = _ESCAPE_OR_CLASS.sub("_", source)
    degree = len(_BRANCH_POINT.findall(structure)) + 1
    bound = math.comb(subject_length + degree, degree)
    if _REPEATED_GROUP.search(structure) or bound > limits.REGEX_BACKTRACKING:
        return False
    call.session.add_steps(bound // 2_000)
    return True


def _run_pattern(call: Call, pattern: re.Pattern[str], operands: tuple[str, ...]) -> Value:
    session, subject = call.session, operands[-1]
    if has_slot(subject):
        # A slot has many characters, which a pattern could separate.
        slots = dict(enumerate(dict.fromkeys(SLOT.findall(subject)), _FIRST_PLACEHOLDER))
        placeholders = {slot: chr(code) for code, slot in slots.items()}
        subject = SLOT.sub(lambda slot: placeholders[slot[0]], subject)
    else:
        slots = {}
    if call.method == "sub":
        if len(operands[0]) * len(subject) > limits.STRING_LENGTH:
            return call.create_unknown()
        result = pattern.sub(operands[0], subject)
        keeps_slots = all(chr(code) in result for code in slots)
        return limit_text(session, result.translate(slots)) if keeps_slots else call.create_unknown()
    if call.method in ("split", "findall"):
        return call.create_unknown() if slots else convert_from_json(session, getattr(pattern, call.method)(subject))
    match = getattr(pattern, call.method)(subject)
    if match is None:
        return call.create_unknown() if slots else None
    groups = {
        key: match[key] and match[key].translate(slots) for key in (*range(pattern.groups + 1), *pattern.groupindex)
    }
    return session.create_handle("match", groups=session.create_dict(groups))


@register_function("match", "group groups groupdict __getitem__")
def get_groups(call: Call) -> Value:
    groups = call.receiver.state["groups"]
    if call.method == "groups":
        return tuple(text for key, text in groups.items() if type(key) is int and key)
    if call.method == "groupdict":
        return call.session.create_dict((key, text) for key, text in groups.items() if type(key) is str)
    key = call.get_argument(0, default=0)
    return groups.get(key, Unknown()) if is_concrete(key) else Unknown()
