"""Parses JSON as Azure does: comments and raw line breaks in strings are allowed."""

import gc
import json
import re
from itertools import compress

import msgspec

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError

# An unclosed string or comment runs to the end of the text, which keeps each scan linear.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf'(?:{_STRING}|[^"/]++)++|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])", re.DOTALL)
_CONTAINER_TYPES = frozenset([dict, list])
_MERGE_MARKER = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)
_ESCAPE_OR_LONE_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def parse_json(text: str, name: str) -> Json:
    """Return the value of a JSON text, or raise a FlowxError that starts `name:line:column:`."""
    try:
        value = _decode_json(text)
    except json.JSONDecodeError as error:
        raise _build_positioned_error(name, text, *_diagnose_syntax_error(error, text)) from None
    except RecursionError:
        raise _build_nesting_error(name, text) from None
    except ValueError:
        raise FlowxError(f"{name}: a number has too many digits") from None
    if text.count("{") + text.count("[") > limits.JSON_NESTING and exceeds_nesting_limit(value):
        raise _build_nesting_error(name, text)
    return value


def replace_lone_surrogates(text: str) -> str:
    """Replace each escaped unpaired surrogate in the JSON `text` with U+FFFD."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE_OR_LONE_SURROGATE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)


def _decode_json(text: str) -> Json:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # Azure accepts more than JSON, and `json` reports the position of a syntax error.
        return json.loads(blank_comments(replace_lone_surrogates(text)), strict=False)


def blank_comments(text: str) -> str:
    """Replace the comments in `text` with spaces, which preserves every offset."""
    return _STRING_OR_COMMENT.sub(lambda match: re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0], text)


def _diagnose_syntax_error(error: json.JSONDecodeError, original: str) -> tuple[int, str]:
    text, position = error.doc, error.pos
    if marker := _MERGE_MARKER.search(text):
        return marker.start(), "unresolved merge conflict marker"
    if not text.strip():
        return 0, "the file is empty"
    if original.startswith("version https://git-lfs"):
        return 0, "this is a Git LFS pointer, not the file; run `git lfs pull`"
    if not text[position:].strip():
        return position, "not valid JSON: the text ends too early"
    comma = text.rfind(",", 0, position + 1)
    if comma >= 0 and re.match(r",\s*[\]}]", text[comma : position + 200]):
        return comma, "not valid JSON: a comma before a closing bracket"
    message = error.msg.removesuffix(" at").removesuffix(" starting")
    return position, f"not valid JSON: {message[0].lower()}{message[1:]}"


def exceeds_nesting_limit(value: Json) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.JSON_NESTING):
        if not level:
            break
        # Each step runs in C, because every item of every large definition passes through here.
        children = gc.get_referents(*level)
        level = list(compress(children, map(_CONTAINER_TYPES.__contains__, map(type, children))))
    return bool(level)


def _build_nesting_error(name: str, text: str) -> FlowxError:
    depth = position = 0
    for match in _STRING_OR_BRACKET.finditer(blank_comments(text)):
        depth += bool(match[1]) - bool(match[2])
        if depth > limits.JSON_NESTING:
            position = match.start()
            break
    return _build_positioned_error(
        name, text, position, f"nested deeper than the limit of {limits.JSON_NESTING} levels"
    )


def _build_positioned_error(name: str, text: str, position: int, message: str) -> FlowxError:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return FlowxError(f"{name}:{line}:{column}: {message}")
