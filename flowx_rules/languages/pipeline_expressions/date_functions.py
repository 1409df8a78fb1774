"""The date functions. The result for an unknown timestamp keeps its format: each token becomes a date slot."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple
lazy from calendar import monthrange

from flowx_rules.languages.pipeline_expressions.scope import EvaluationPath
from flowx_rules.languages.pipeline_expressions.values import Value, convert_to_text, is_known, make_unknown_result
from flowx_rules.symbolic.dotnet_dates import format_date, format_symbolic_date, parse_date
from flowx_rules.symbolic.slots import find_slots

_MONTHS_PER_UNIT = {"month": 1, "year": 12}


class DateFunction(NamedTuple):
    format_index: int  # The index of the optional format argument.
    # Computes the result for a known timestamp. None if the result depends on the clock or on a time zone.
    transform: Callable[..., datetime] | None = None


def _keep_timestamp(timestamp: datetime) -> datetime:
    return timestamp


def _add_interval(timestamp: datetime, amount: Value, unit: str) -> datetime:
    unit = unit.lower()
    if unit not in _MONTHS_PER_UNIT:
        return timestamp + timedelta(**{f"{unit}s": int(amount)})
    year, month_index = divmod(timestamp.year * 12 + timestamp.month - 1 + int(amount) * _MONTHS_PER_UNIT[unit], 12)
    _, day_count = monthrange(year, month_index + 1)
    return timestamp.replace(year=year, month=month_index + 1, day=min(timestamp.day, day_count))


def _subtract_interval(timestamp: datetime, amount: Value, unit: str) -> datetime:
    return _add_interval(timestamp, -int(amount), unit)


def _truncate_to_hour(timestamp: datetime) -> datetime:
    return timestamp.replace(minute=0, second=0, microsecond=0)


def _truncate_to_day(timestamp: datetime) -> datetime:
    return _truncate_to_hour(timestamp).replace(hour=0)


def _truncate_to_month(timestamp: datetime) -> datetime:
    return _truncate_to_day(timestamp).replace(day=1)


DATE_FUNCTIONS = {
    "formatdatetime": DateFunction(1, _keep_timestamp),
    "addseconds": DateFunction(2, partial(_add_interval, unit="second")),
    "addminutes": DateFunction(2, partial(_add_interval, unit="minute")),
    "addhours": DateFunction(2, partial(_add_interval, unit="hour")),
    "adddays": DateFunction(2, partial(_add_interval, unit="day")),
    "addtotime": DateFunction(3, _add_interval),
    "subtractfromtime": DateFunction(3, _subtract_interval),
    "startofhour": DateFunction(1, _truncate_to_hour),
    "startofday": DateFunction(1, _truncate_to_day),
    "startofmonth": DateFunction(1, _truncate_to_month),
    "utcnow": DateFunction(0),
    "getpasttime": DateFunction(2),
    "getfuturetime": DateFunction(2),
    "convertfromutc": DateFunction(2),
    "converttoutc": DateFunction(2),
    "converttimezone": DateFunction(3),
}


def call_date_function(name: str, arguments: list[Value], path: EvaluationPath) -> Value:
    """Return the formatted result of the date function `name`, or a slot if the call is invalid."""
    format_index, transform = DATE_FUNCTIONS[name]
    operands = arguments[:format_index]
    pattern = convert_to_text(arguments[format_index]) if len(arguments) > format_index else "o"
    if not is_known(pattern):
        return make_unknown_result(name, *arguments)
    try:
        if transform and is_known(operands):
            return format_date(transform(parse_date(operands[0]), *operands[1:]), pattern)
        slots = find_slots(convert_to_text(operands))
        return format_symbolic_date(pattern, slots[-1].origin if slots else path.make_unique_origin(name))
    except ValueError, TypeError, LookupError, AttributeError, OverflowError:
        return make_unknown_result(name, *arguments)
