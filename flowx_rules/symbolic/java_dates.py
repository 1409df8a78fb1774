"""Dates in data flows. A timestamp is represented by its `toString` text, with one slot per component."""

import re

from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.slots import make_derived_slot

# The pattern of the text of each function that returns a timestamp or one of its components.
PATTERN_BY_FUNCTION = {
    **dict.fromkeys(("currentdate", "todate", "adddays", "subdays", "addmonths", "submonths"), "yyyy-MM-dd"),
    **dict.fromkeys(("currentutc", "currenttimestamp", "totimestamp", "fromutc", "toutc"), "yyyy-MM-dd HH:mm:ss"),
    "year": "yyyy",
    "month": "M",
    "dayofmonth": "d",
    "hour": "H",
    "minute": "m",
    "second": "s",
}

_PATTERN_PART = re.compile(r"(?P<token>(?P<letter>[A-Za-z])(?P=letter)*)|''|'(?P<quoted>(?:[^']|'')*+)'?|[^A-Za-z']+")


def is_date_pattern(pattern: str) -> bool:
    """Return False for a number pattern such as `000.##`, which `toString` also accepts."""
    unquoted = "".join(pattern.split("'")[::2])
    return re.search("[yYuMdHhms]", unquoted) is not None and re.search("[#0]", unquoted) is None


def format_symbolic_java_date(pattern: str, origin: str) -> str:
    """Format an unknown timestamp with the Java `pattern`, using the same slots as the equivalent .NET format."""
    return "".join(_format_pattern_part(part, origin) for part in _PATTERN_PART.finditer(pattern))


def _format_pattern_part(part: re.Match[str], origin: str) -> str:
    if not part["token"]:
        return (part["quoted"] or part[0]).replace("''", "'")
    token = _convert_to_dotnet_token(part["token"])
    if token is None:
        return make_derived_slot(part["token"], format_symbolic_date("yyyy", origin))
    return format_symbolic_date(f"%{token}", origin)


def _convert_to_dotnet_token(java_token: str) -> str | None:
    letter, width = java_token[0], len(java_token)
    if letter in "MHhms":
        return java_token
    if letter in "yYu":
        return "yy" if width == 2 else "yyyy"
    return {"d": java_token[:2], "S": "f" * width, "a": "tt", "E": "dddd" if width > 3 else "ddd"}.get(letter)
