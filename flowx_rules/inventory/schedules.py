"""Reads when a trigger fires, and describes it in one line."""

import re
from itertools import product

from flowx_rules.common.formatting import truncate_list
from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.inventory.types import MonthlyOccurrence, Schedule
from flowx_rules.model import Properties, Trigger
from flowx_rules.symbolic.rendering import render_signature

_MAX_LISTED_TIMES = 6
_WEEK_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ORDINALS = frozendict({1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"})
_TIME_OF_DAY = re.compile(r"[T ](?P<hour>\d\d):(?P<minute>\d\d)")
_INTEGER = re.compile(r"-?[0-9]{1,9}")


def parse_schedule(trigger: Trigger) -> Schedule | None:
    """Return the recurrence of a schedule or tumbling window trigger, or None for another type."""
    recurrence = get_object(trigger.type_properties, "recurrence") or trigger.type_properties
    frequency = _get_text(recurrence, "frequency")
    if not frequency:
        return None
    details = get_object(recurrence, "schedule")
    week_days = {str(day).capitalize() for day in _get_list(details.get("weekDays"))}
    occurrences: list[MonthlyOccurrence] = [
        {"day": _get_text(entry, "day").capitalize(), "occurrence": _parse_integer(entry.get("occurrence"))}
        for entry in get_objects(details.get("monthlyOccurrences"))
    ]
    return {
        "frequency": frequency.capitalize(),
        "interval": _parse_integer(recurrence.get("interval", 1)),
        "start_time": _get_text(recurrence, "startTime") or None,
        "end_time": _get_text(recurrence, "endTime") or None,
        "time_zone": _get_text(recurrence, "timeZone") or "UTC",
        "hours": _parse_integers(details.get("hours")),
        "minutes": _parse_integers(details.get("minutes")),
        "week_days": [day for day in _WEEK_DAYS if day in week_days],
        "month_days": _parse_integers(details.get("monthDays")),
        "monthly_occurrences": sorted(occurrences, key=lambda entry: (entry["occurrence"] or 0, entry["day"])),
    }


def list_start_times(schedule: Schedule) -> list[str]:
    """Return the sorted `HH:MM` at which the schedule fires, or none if they change from day to day."""
    start_time = _TIME_OF_DAY.search(schedule["start_time"] or "")
    # Azure takes an hour or a minute that the schedule omits from the start time.
    hours = schedule["hours"] or ([int(start_time["hour"])] if start_time else [])
    minutes = schedule["minutes"] or ([int(start_time["minute"])] if start_time else [])
    if not schedule["minutes"] and schedule["hours"] and not start_time:
        minutes = [0]
    if schedule["minutes"] and not schedule["hours"]:
        hours = list(range(24))  # A schedule with only minutes fires in every hour.
    if schedule["frequency"] in ("Hour", "Minute"):
        step = (schedule["interval"] or 0) * (60 if schedule["frequency"] == "Hour" else 1)
        if step <= 0 or (24 * 60) % step or not hours or not minutes:
            return []
        offsets = {(hours[0] * 60 + minute) % step for minute in minutes}
        times = [divmod(time, 60) for offset in offsets for time in range(offset, 24 * 60, step)]
    else:
        times = list(product(hours, minutes))
    return sorted(f"{hour:02}:{minute:02}" for hour, minute in times)


def describe_trigger(trigger: Trigger) -> str:
    properties = trigger.type_properties
    if schedule := parse_schedule(trigger):
        description = _describe_schedule(schedule)
        return f"a window {description}" if trigger.type == "TumblingWindowTrigger" else description
    if trigger.type == "BlobEventsTrigger":
        return _describe_storage_event(properties)
    if trigger.type == "CustomEventsTrigger":
        return f"on the event {' or '.join(_get_texts(properties, 'events'))}".rstrip()
    if trigger.upstream_pipelines:
        return f"after {', '.join(sorted(trigger.upstream_pipelines))}"
    return "continuously" if trigger.type == "Continuous" else ""


def _describe_schedule(schedule: Schedule) -> str:
    unit, interval = schedule["frequency"].lower(), schedule["interval"]
    parts = [f"every {unit}" if interval == 1 else f"every {interval or '<P>'} {unit}s"]
    days = [
        *(["every day"] if len(schedule["week_days"]) == len(_WEEK_DAYS) else schedule["week_days"]),
        *("the last day" if day == -1 else f"day {day}" for day in schedule["month_days"]),
        *map(_describe_occurrence, schedule["monthly_occurrences"]),
    ]
    if days == ["every day"] and interval == 1:
        parts = days
    elif days:
        parts.append(f"on {', '.join(days)}")
    times = list_start_times(schedule)
    if unit in ("hour", "minute") and not 0 < len(times) <= _MAX_LISTED_TIMES:
        parts += [f"from {schedule['start_time']}"] if schedule["start_time"] else []
    elif times:
        parts.append(f"at {', '.join(truncate_list(times, _MAX_LISTED_TIMES))}")
    parts.append(f"({schedule['time_zone']})")
    if schedule["end_time"]:
        parts.append(f"until {schedule['end_time']}")
    return " ".join(parts)


def _describe_occurrence(entry: MonthlyOccurrence) -> str:
    occurrence = entry["occurrence"]
    if occurrence is None:
        return f"every {entry['day']}"
    return f"the {_ORDINALS.get(occurrence, occurrence)} {entry['day']}"


def _describe_storage_event(properties: Properties) -> str:
    events = " or ".join(event.rpartition("Blob")[2].lower() for event in _get_texts(properties, "events"))
    account = _get_text(properties, "scope").rstrip("/").rpartition("/")[2]
    path = f"{_get_text(properties, 'blobPathBeginsWith')}*{_get_text(properties, 'blobPathEndsWith')}"
    return f"when {path} is {events or 'changed'} in {account or 'a storage account'}"


def _get_text(properties: Properties, key: str) -> str:
    value = properties.get(key)
    return render_signature(value) if isinstance(value, str) else ""


def _get_texts(properties: Properties, key: str) -> list[str]:
    return sorted(render_signature(value) for value in _get_list(properties.get(key)) if isinstance(value, str))


def _get_list(json: Json) -> list[Json]:
    return json if isinstance(json, list) else [json]


def _parse_integer(json: Json) -> int | None:
    return int(json) if _INTEGER.fullmatch(str(json)) else None


def _parse_integers(json: Json) -> list[int]:
    return sorted({number for number in map(_parse_integer, _get_list(json)) if number is not None})
