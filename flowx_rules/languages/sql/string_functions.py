"""The built-in functions with which scripts build names and dynamic SQL. An argument is a string, or None for NULL."""

import json
import re
from collections.abc import Callable

from flowx_rules.common.json_access import Json
from flowx_rules.limits import VALUE_LENGTH
from flowx_rules.symbolic.slots import has_slot

COALESCE_FUNCTIONS = ("COALESCE", "ISNULL", "IFNULL", "NVL")
_INTEGER = re.compile(r"-?\d{1,9}")
_FORMAT_SPECIFIER = re.compile(r"%(?:(\d{1,3})\$)?([sILdi%])")
_NAME_PART = re.compile(r'\[([^\]]*+)\]|"([^"]*+)"|([^.]++)')
_JSON_PATH_STEP = re.compile(r'\.(?:"([^"]*+)"|([^.\[]++))|\[([0-9]{1,9})\]')
_CLOSING_QUOTES = {"[": "]", "]": "]", "'": "'", '"': '"'}


class UnknownResultError(Exception):
    """The result depends on a slot, or the arguments are not supported."""


def is_integer(text: str | None) -> bool:
    return text is not None and _INTEGER.fullmatch(text) is not None


def call_function(name: str, arguments: tuple[str | None, ...]) -> str | None:
    """Return the result of the function `name`, which must be in FUNCTION_NAMES, or raise UnknownResultError."""
    try:
        if name in _NULL_AWARE_FUNCTIONS:
            return _NULL_AWARE_FUNCTIONS[name](*arguments)
        return None if None in arguments else _STRICT_FUNCTIONS[name](*arguments)
    except TypeError, ValueError, LookupError:  # The number or the form of the arguments is wrong.
        raise UnknownResultError from None


def _require_literal(text: str) -> str:
    if has_slot(text):
        raise UnknownResultError
    return text


def _concatenate_texts(*texts: str | None) -> str:
    return "".join(text or "" for text in texts)


def _concatenate_with_separator(separator: str | None, *texts: str | None) -> str:
    return (separator or "").join(text for text in texts if text is not None)


def coalesce_values[Value](*values: Value | None) -> Value | None:
    return next((value for value in values if value is not None), None)


def _nullify_if_equal(text: str | None, other: str | None) -> str | None:
    return None if text == other else text


def _quote_name(name: str, quote: str = "[") -> str:
    closing = _CLOSING_QUOTES[quote]
    return f"{'[' if closing == ']' else quote}{name.replace(closing, closing * 2)}{closing}"


def _quote_identifier(name: str) -> str:
    return _quote_name(name, '"')


def quote_literal(text: str) -> str:
    return _quote_name(text, "'")


def _format_message(template: str, *texts: str) -> str:
    """T-SQL's FORMATMESSAGE and PostgreSQL's format."""
    remaining = list(texts)

    def format_argument(specifier: re.Match[str]) -> str:
        if specifier[2] == "%":
            return "%"
        text = texts[int(specifier[1]) - 1] if specifier[1] else remaining.pop(0)
        if specifier[2] == "I":
            return _quote_identifier(text)
        return quote_literal(text) if specifier[2] == "L" else text

    if "%" not in template or template.count("%") * max(map(len, texts), default=0) > VALUE_LENGTH * 16:
        raise UnknownResultError  # T-SQL's FORMAT of a date or a number has no specifier.
    return _FORMAT_SPECIFIER.sub(format_argument, template)


def _replace_text(text: str, old: str, new: str) -> str:
    if not _require_literal(old):
        return text
    parts = re.split(re.escape(old), text, flags=re.IGNORECASE)
    if len(parts) * len(new) > VALUE_LENGTH * 16:
        raise UnknownResultError
    return new.join(parts)


def _parse_name_part(name: str, index: str) -> str | None:
    parts = ["".join(groups) for groups in _NAME_PART.findall(_require_literal(name))]
    return parts[-int(index)] if 0 < int(index) <= len(parts) else None


def _get_left(text: str, length: str) -> str:
    return _require_literal(text)[: int(length)]


def _get_right(text: str, length: str) -> str:
    return _require_literal(text)[max(0, len(text) - int(length)) :]


def _get_substring(text: str, start: str, length: str = str(VALUE_LENGTH)) -> str:
    return _require_literal(text)[max(0, int(start) - 1) : max(0, int(start) - 1 + int(length))]


def _stuff_text(text: str, start: str, length: str, replacement: str) -> str:
    end = int(start) - 1 + int(length)
    _require_literal(text[:end])
    return text[: int(start) - 1] + replacement + text[end:]


def _get_length(text: str) -> str:
    return str(len(_require_literal(text).rstrip(" ")))


def _find_text(needle: str, text: str, start: str = "1") -> str:
    return str(_require_literal(text).lower().find(_require_literal(needle).lower(), max(0, int(start) - 1)) + 1)


def _get_character(code: str) -> str:
    if not 0 < int(code) < 128:
        raise UnknownResultError
    return chr(int(code))


def select_json_path(value: Json, path: str) -> Json:
    """Return the member of `value` at a `path` such as `$.tables[0].name`, or None if there is none."""
    for quoted_key, key, index in _JSON_PATH_STEP.findall(path.partition("$")[2]):
        if index:
            value = value[int(index)] if isinstance(value, list) and int(index) < len(value) else None
        else:
            value = value.get(quoted_key or key) if isinstance(value, dict) else None
    return value


def _get_json_value(text: str, path: str) -> str | None:
    value = select_json_path(json.loads(text), _require_literal(path))
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UnknownResultError
    return str(value)


def _repeat_space(count: str) -> str:
    return " " * min(int(count), 100)


_NULL_AWARE_FUNCTIONS: dict[str, Callable[..., str | None]] = {
    "CONCAT": _concatenate_texts,
    "CONCAT_WS": _concatenate_with_separator,
    "NULLIF": _nullify_if_equal,
    **dict.fromkeys(COALESCE_FUNCTIONS, coalesce_values),
}
_STRICT_FUNCTIONS: dict[str, Callable[..., str | None]] = {
    "QUOTENAME": _quote_name,
    "QUOTE_IDENT": _quote_identifier,
    "QUOTE_LITERAL": quote_literal,
    "FORMATMESSAGE": _format_message,
    "FORMAT": _format_message,
    "REPLACE": _replace_text,
    "PARSENAME": _parse_name_part,
    "LOWER": str.lower,
    "UPPER": str.upper,
    "TRIM": str.strip,
    "LTRIM": str.lstrip,
    "RTRIM": str.rstrip,
    "LEFT": _get_left,
    "RIGHT": _get_right,
    "SUBSTRING": _get_substring,
    "SUBSTR": _get_substring,
    "STUFF": _stuff_text,
    "LEN": _get_length,
    "LENGTH": _get_length,
    "CHARINDEX": _find_text,
    "JSON_VALUE": _get_json_value,
    "SPACE": _repeat_space,
    **dict.fromkeys(("CHAR", "NCHAR", "CHR"), _get_character),
}
FUNCTION_NAMES = frozenset({*_NULL_AWARE_FUNCTIONS, *_STRICT_FUNCTIONS})
