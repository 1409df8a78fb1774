"""Finds dates in concrete text, and replaces them with date slots."""

import re
from functools import lru_cache

from flowx_rules.symbolic.dotnet_dates import format_symbolic_date

# The name of each group is its .NET format token. A separator can have a label, as in `year=2031/month=03/day=07`.
_YEAR, _MONTH, _DAY = r"(?P<yyyy>(?:19|20)\d\d)", r"(?P<MM>0[1-9]|1[0-2])", r"(?P<dd>0[1-9]|[12]\d|3[01])"
_SEPARATOR = r"(?:[-_.]|/(?:[A-Za-z]+=)?)"
_TIME = (
    rf"(?:(?:[T ]|{_SEPARATOR})?(?P<HH>[01]\d|2[0-3])"
    rf"(?:(?::|{_SEPARATOR})?(?P<mm>[0-5]\d)(?:[-_.:]?(?P<ss>[0-5]\d)(?:\.?(?P<f>\d{{1,7}}))?)?)?)?"
)
_DATE_PATTERNS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.ASCII)
    for pattern in (
        rf"{_YEAR}{_SEPARATOR}{_MONTH}{_SEPARATOR}{_DAY}{_TIME}",
        rf"{_YEAR}{_MONTH}{_DAY}{_TIME}",
        rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}{_TIME}",
        rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}",
        rf"{_YEAR}{_SEPARATOR}{_MONTH}",
    )
]


@lru_cache(maxsize=16_384)
def replace_dates(text: str, origin: str) -> str:
    """Return `text` with each token of each numeric date replaced by a date slot. `origin` labels the timestamp."""
    for pattern in _DATE_PATTERNS:
        if "20" not in text and "19" not in text:  # No year remains.
            break
        text = pattern.sub(lambda match: _replace_tokens(match, origin), text)
    return text


def _replace_tokens(match: re.Match[str], origin: str) -> str:
    parts = []
    offset = match.start()
    for group, digits in match.groupdict().items():
        if digits:
            token = "%" + "f" * len(digits) if group == "f" else group
            parts += [match.string[offset : match.start(group)], format_symbolic_date(token, origin)]
            offset = match.end(group)
    return "".join(parts)
