""".NET date formats, as pipeline expressions use them. Output is in English in every locale."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.symbolic.slots import SlotKind, make_slot

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_PRESETS = {
    "d": "MM/dd/yyyy",
    "D": "dddd, dd MMMM yyyy",
    "f": "dddd, dd MMMM yyyy HH:mm",
    "g": "MM/dd/yyyy HH:mm",
    "G": "MM/dd/yyyy HH:mm:ss",
    "s": "yyyy-MM-ddTHH:mm:ss",
    "t": "HH:mm",
    "T": "HH:mm:ss",
    "u": "yyyy-MM-dd HH:mm:ssZ",
    **dict.fromkeys("FU", "dddd, dd MMMM yyyy HH:mm:ss"),
    **dict.fromkeys("mM", "MMMM dd"),
    **dict.fromkeys("oO", "yyyy-MM-ddTHH:mm:ss.fffffffK"),
    **dict.fromkeys("rR", "ddd, dd MMM yyyy HH:mm:ss 'GMT'"),
    **dict.fromkeys("yY", "yyyy MMMM"),
}

_FORMAT_PART = re.compile(
    r"""
      %?(?P<token> K | (?P<letter>[yMdHhmsfFtgz])(?P=letter)* )
    | (?P<quote>['"]) (?P<quoted> (?:\\.|(?!(?P=quote))[^\\])*+ ) (?P=quote)
    | \\(?P<escaped>.)
    | %?(?P<plain>[^'"\\%])
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
# A longer repetition has the same output, so `HHH` and `HH` are one token.
_MAX_TOKEN_LENGTHS = {"M": 4, "d": 4, "H": 2, "h": 2, "m": 2, "s": 2, "t": 2, "z": 3}
_FRACTION_DIGITS = 7
_SUB_HOUR_LETTERS = "msfF"

_DIGIT = "[0-9]"
_GLOBS = {
    **dict.fromkeys(("y", "M", "d", "H", "h", "m", "s"), "{[0-9],[0-9][0-9]}"),
    **dict.fromkeys(("MM", "hh"), "[01][0-9]"),
    **dict.fromkeys(("mm", "ss"), "[0-5][0-9]"),
    **dict.fromkeys(("MMM", "ddd"), "[A-Za-z]" * 3),
    **dict.fromkeys(("MMMM", "dddd"), "[A-Za-z]" * 3 + "*"),
    "yyy": _DIGIT * 4,
    "dd": "[0-3][0-9]",
    "HH": "[0-2][0-9]",
    "t": "[APap]",
    "tt": "[APap][Mm]",
}

_SLASHED_FORMATS = [day + time for day in ("%m/%d/%Y", "%Y/%m/%d") for time in ("", " %H:%M", " %H:%M:%S")]


class _FormatPart(NamedTuple):
    """A format specifier, such as `yyyy`, or literal text."""

    text: str
    is_token: bool


def format_date(timestamp: datetime, pattern: str = "o") -> str:
    """Format `timestamp`. Raise ValueError if `pattern` is malformed."""
    output = ""
    for text, is_token in _parse_format(pattern):
        part = _format_token(timestamp, text) if is_token else text
        if is_token and text[0] == "F" and not part:
            output = output.removesuffix(".")
        output += part
    return output


def parse_date(text: str) -> datetime:
    """Parse an ISO 8601, `MM/dd/yyyy` or `yyyy/MM/dd` timestamp. Raise ValueError for any other `text`.

    A timestamp with an offset is converted to UTC. One without an offset is naive, and is formatted without `Z`.
    """
    text = text.strip()
    try:
        timestamp = datetime.fromisoformat(text)
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp
    except ValueError, OverflowError:
        pass
    for strptime_format in _SLASHED_FORMATS:
        try:
            return datetime.strptime(text, strptime_format)
        except ValueError:
            continue
    raise ValueError("not a timestamp")


@lru_cache(maxsize=1024)
def format_symbolic_date(pattern: str, origin: str) -> str:
    """Format an unknown timestamp, with one slot for each token. Raise ValueError if `pattern` is malformed."""
    return "".join(_make_token_slot(text, origin) if is_token else text for text, is_token in _parse_format(pattern))


def get_date_glob(token: str) -> str:
    """Return a glob that matches every value of `token`."""
    if token in _GLOBS:
        return _GLOBS[token]
    return _DIGIT * len(token) if set(token) in ({"y"}, {"f"}) else "*"


def _make_token_slot(token: str, origin: str) -> str:
    # Two activities that read the clock are assumed to get the same date and hour, but not the same minute.
    return make_slot(origin if token[0] in _SUB_HOUR_LETTERS else "date", SlotKind.DATE, token)


@lru_cache(maxsize=1024)
def _parse_format(pattern: str) -> tuple[_FormatPart, ...]:
    if len(pattern) <= 1:
        if (preset := _PRESETS.get(pattern or "G")) is None:
            raise ValueError("a one-letter date format must be one of the presets")
        pattern = preset
    return tuple(_iter_format_parts(pattern))


def _iter_format_parts(pattern: str) -> Iterator[_FormatPart]:
    for match in _FORMAT_PART.finditer(pattern):
        if token := match["token"]:
            if token[0] in "fF" and len(token) > _FRACTION_DIGITS:
                raise ValueError(f"a date format has at most {_FRACTION_DIGITS} digits for fractions of a second")
            yield (
                _FormatPart("A.D.", False)
                if token[0] == "g"
                else _FormatPart(token[: _MAX_TOKEN_LENGTHS.get(token[0])], True)
            )
        elif match["quote"]:
            yield _FormatPart(re.sub(r"(?s)\\(.)", r"\1", match["quoted"]), False)
        elif character := match["escaped"] or match["plain"]:
            yield _FormatPart(character, False)
        else:
            raise ValueError("a date format has an unclosed quote, or a `\\` or `%` with nothing after it")


def _format_token(timestamp: datetime, token: str) -> str:
    letter, width = token[0], len(token)
    if letter in "Md" and width > 2:
        name = _MONTHS[timestamp.month - 1] if letter == "M" else _WEEKDAYS[timestamp.weekday()]
        return name[:3] if width == 3 else name
    if letter in "fF":
        digits = f"{timestamp.microsecond:06}0"[:width]
        return digits if letter == "f" else digits.rstrip("0")
    if letter == "t":
        return ("AM" if timestamp.hour < 12 else "PM")[:width]
    if letter in "Kz":
        return _format_zone(timestamp, token)
    numbers = {
        "y": timestamp.year if width > 2 else timestamp.year % 100,
        "M": timestamp.month,
        "d": timestamp.day,
        "H": timestamp.hour,
        "h": timestamp.hour % 12 or 12,
        "m": timestamp.minute,
        "s": timestamp.second,
    }
    return str(numbers[letter]).zfill(width)


def _format_zone(timestamp: datetime, token: str) -> str:
    if token == "K" and not timestamp.utcoffset():
        return "Z" if timestamp.tzinfo else ""
    offset = timestamp.strftime("%z") or "+0000"
    sign, hours, minutes = offset[0], offset[1:3], offset[3:5]
    return {"z": f"{sign}{int(hours)}", "zz": sign + hours}.get(token, f"{sign}{hours}:{minutes}")
