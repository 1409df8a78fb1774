import pytest
from builders import make_pipeline, make_schedule

from flowx_rules.inventory.schedules import describe_trigger, list_start_times, parse_schedule
from flowx_rules.model import Trigger

WEEK = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]


def build_trigger(frequency, interval=1, start_time="2031-01-01T14:10:00", **details):
    recurrence = {"frequency": frequency, "interval": interval, "startTime": start_time, "schedule": details}
    return Trigger("T", "", "ScheduleTrigger", {"recurrence": recurrence})


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        (build_trigger("Day"), "every day at 14:10 (UTC)"),
        (build_trigger("Day", hours=[18, 6], minutes=[30]), "every day at 06:30, 18:30 (UTC)"),
        (build_trigger("Day", hours=[9]), "every day at 09:10 (UTC)"),
        (build_trigger("Day", start_time=None, hours=["9"]), "every day at 09:00 (UTC)"),
        (build_trigger("Hour", 24), "every 24 hours at 14:10 (UTC)"),
        (build_trigger("Hour", 8), "every 8 hours at 06:10, 14:10, 22:10 (UTC)"),
        (build_trigger("Hour", 5), "every 5 hours from 2031-01-01T14:10:00 (UTC)"),
        (build_trigger("Minute", 15), "every 15 minutes from 2031-01-01T14:10:00 (UTC)"),
        (build_trigger("Week", weekDays=["friday", "Monday"]), "every week on Monday, Friday at 14:10 (UTC)"),
        (build_trigger("Week", weekDays=WEEK), "every day at 14:10 (UTC)"),
        (build_trigger("Month", monthDays=[1, -1]), "every month on the last day, day 1 at 14:10 (UTC)"),
        (
            build_trigger("Month", 2, monthlyOccurrences=[{"day": "Monday", "occurrence": 2}]),
            "every 2 months on the second Monday at 14:10 (UTC)",
        ),
        (build_trigger("Hour", {"bad": 1}, None, hours="x"), "every <P> hours (UTC)"),
        (
            Trigger("T", "", "TumblingWindowTrigger", {"frequency": "Hour", "interval": 1, "endTime": "2032-01-01"}),
            "a window every hour (UTC) until 2032-01-01",
        ),
        (
            Trigger(
                "T",
                "",
                "BlobEventsTrigger",
                {"events": ["Microsoft.Storage.BlobCreated"], "scope": "/a/lake", "blobPathEndsWith": ".csv"},
            ),
            "when *.csv is created in lake",
        ),
        (Trigger("T", "", "CustomEventsTrigger", {"events": ["Loaded"]}), "on the event Loaded"),
    ],
)
def test_trigger_description(trigger, expected):
    assert describe_trigger(trigger) == expected


def test_schedule_with_only_minutes_fires_every_hour():
    assert list_start_times(parse_schedule(build_trigger("Day", minutes=[45])))[:2] == ["00:45", "01:45"]


def test_inventory_lists_the_triggers_of_selected_pipelines(derive):
    recurrence = {"frequency": "Day", "timeZone": "GMT Standard Time", "schedule": {"hours": [2], "minutes": [0]}}
    triggers = {
        "Nightly": make_schedule("Load") | {"typeProperties": {"recurrence": recurrence}},
        "Old": make_schedule("Retired"),
    }
    result = derive(
        {"Load": make_pipeline(), "Retired": make_pipeline()}, triggers=triggers, options={"exclude": "Retired"}
    )
    [trigger] = result.lineage["triggers"]
    assert (trigger["name"], trigger["description"]) == ("Nightly", "every day at 02:00 (GMT Standard Time)")
    assert (trigger["schedule"]["hours"], trigger["schedule"]["week_days"]) == ([2], [])
