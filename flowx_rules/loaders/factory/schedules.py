"""Converts the `.schedules` file of a Fabric item to Data Factory schedule triggers."""

import re
from collections.abc import Iterator

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.evaluator import create_deployment_slot
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.inline import NameAllocator
from flowx_rules.loaders.factory.validation import expect_list, expect_object
from flowx_rules.model import Reference, Trigger

# Fabric's `Cron` schedule is an interval in minutes.
_FREQUENCIES = frozendict(cron="Minute", daily="Day", weekly="Week", monthly="Month")
_WEEK_INDEXES = frozendict(first=1, second=2, third=3, fourth=4, fifth=5)
_TIME = re.compile(r"([0-9]{1,2}):([0-9]{2})")


def build_schedule_triggers(pipeline_name: str, file: str, content: Object, names: NameAllocator) -> list[Trigger]:
    """Return the triggers that start `pipeline_name`, from the `content` of its `.schedules` file."""
    triggers = []
    for index, entry in enumerate(expect_list(lowercase_keys(content).get("schedules"), "schedules")):
        json_path = f"schedules[{index}]"
        schedule = lowercase_keys(expect_object(entry, json_path))
        configuration = lowercase_keys(expect_object(schedule.get("configuration"), f"{json_path}.configuration"))
        triggers += [
            Trigger(
                name=names.allocate_name(f"{pipeline_name} schedule"),
                file=file,
                type="ScheduleTrigger",
                type_properties={"recurrence": recurrence},
                state="Stopped" if schedule.get("enabled") is False else "Started",
                targets=(Reference(pipeline_name, _parse_arguments(schedule.get("parameters"))),),
                json_path=json_path,
            )
            for recurrence in _iter_recurrences(configuration)
        ]
    return triggers


def _iter_recurrences(configuration: Object) -> Iterator[Object]:
    """Yield one recurrence for each distinct minute, because a recurrence combines every hour with every minute."""
    schedule_type = coerce_text(configuration.get("type"))
    recurrence = {
        "frequency": _FREQUENCIES.get(schedule_type.lower(), schedule_type),
        "interval": configuration.get("interval") or configuration.get("recurrence") or 1,
        "startTime": configuration.get("startdatetime"),
        "endTime": configuration.get("enddatetime"),
        "timeZone": configuration.get("localtimezoneid"),
    }
    recurrence = {key: value for key, value in recurrence.items() if value is not None}
    hours_by_minute: dict[int, set[int]] = {}
    for time in coerce_list(configuration.get("times")):
        if match := _TIME.match(coerce_text(time)):
            hours_by_minute.setdefault(int(match[2]), set()).add(int(match[1]))
    if not hours_by_minute:
        yield recurrence
    for minute, hours in sorted(hours_by_minute.items()):
        yield recurrence | {"schedule": {"hours": sorted(hours), "minutes": [minute], **_parse_days(configuration)}}


def _parse_days(configuration: Object) -> Object:
    occurrence = lowercase_keys(configuration.get("occurrence"))
    if "dayofmonth" in occurrence:
        return {"monthDays": [occurrence["dayofmonth"]]}
    if week_index := _WEEK_INDEXES.get(coerce_text(occurrence.get("weekindex")).lower()):
        return {"monthlyOccurrences": [{"day": occurrence.get("weekday"), "occurrence": week_index}]}
    if "weekdays" in configuration:
        return {"weekDays": coerce_list(configuration["weekdays"])}
    return {}


def _parse_arguments(parameters: Json) -> Object:
    arguments = {}
    for parameter in map(lowercase_keys, coerce_list(parameters)):
        if name := coerce_name(parameter.get("name")):
            is_reference = parameter.get("type") == "VariableReference"
            arguments[name] = create_deployment_slot(name) if is_reference else parameter.get("value")
    return dict(sorted(arguments.items()))
