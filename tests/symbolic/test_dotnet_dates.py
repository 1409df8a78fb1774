import random
import re
from datetime import UTC, datetime, timedelta, timezone

import pytest

from flowx_rules.symbolic.dotnet_dates import format_date, format_symbolic_date, get_date_glob, parse_date
from flowx_rules.symbolic.slots import SlotKind, find_slots, replace_slots

TIMESTAMP = datetime(2031, 3, 7, 16, 5, 9, 120000, tzinfo=UTC)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("yyyy/MM/dd", "2031/03/07"),
        ("yyyyMMdd_HHmmss", "20310307_160509"),
        ("yyyy-mm", "2031-05"),
        ("hh:mm tt", "04:05 PM"),
        ("yy-M-d", "31-3-7"),
        ("ddd dddd MMM MMMM", "Fri Friday Mar March"),
        ("YYYY-MM-DD", "YYYY-03-DD"),
        ("year=yyyy", "31ear=2031"),
        ("'year='yyyy\"/m\"", "year=2031/m"),
        (r"\d\a\y=dd'it\'s'", "day=07it's"),
        ("ss.fff ss.FFF", "09.120 09.12"),
        ("HHH z zz zzz", "16 +0 +00 +00:00"),
        ("%d", "7"),
        ("d", "03/07/2031"),
        ("o", "2031-03-07T16:05:09.1200000Z"),
        ("s", "2031-03-07T16:05:09"),
        ("r", "Fri, 07 Mar 2031 16:05:09 GMT"),
    ],
)
def test_timestamps_are_formatted(pattern, expected):
    assert format_date(TIMESTAMP, pattern) == expected


def test_empty_optional_fraction_removes_decimal_point():
    assert format_date(TIMESTAMP.replace(microsecond=0), "ss.FFF") == "09"


def test_the_default_format_shows_the_zone_only_if_there_is_one():
    assert format_date(datetime(2031, 3, 7)) == "2031-03-07T00:00:00.0000000"
    assert format_date(datetime(2031, 3, 7, tzinfo=timezone(timedelta(hours=-5.5)))).endswith("0-05:30")


@pytest.mark.parametrize("pattern", ["H", "yyyy'MM", "yyyy\\", "yyyy%", "ffffffff"])
def test_malformed_patterns_are_refused(pattern):
    with pytest.raises(ValueError, match="date format"):
        format_date(TIMESTAMP, pattern)
    with pytest.raises(ValueError, match="date format"):
        format_symbolic_date(pattern, "now")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2031-03-07T16:05:09.1200000Z", TIMESTAMP),
        ("2031-03-08T01:05:09.12+09:00", TIMESTAMP),
        (" 2031-03-07 ", datetime(2031, 3, 7)),
        ("03/07/2031 16:05:09", datetime(2031, 3, 7, 16, 5, 9)),
        ("2031/3/7", datetime(2031, 3, 7)),
    ],
)
def test_timestamps_are_parsed(text, expected):
    assert format_date(parse_date(text)) == format_date(expected)


@pytest.mark.parametrize("text", ["", "orders", "2031-13-01", "0001-01-01T00:00:00+09:00"])
def test_other_text_is_no_date(text):
    with pytest.raises(ValueError, match="not a timestamp"):
        parse_date(text)


def test_date_tokens_are_equal_across_origins():
    assert format_symbolic_date("yyyy/MM", "a") == format_symbolic_date("yyyy", "b") + "/" + format_symbolic_date(
        "MM", "c"
    )


def test_minute_slot_keeps_its_origin():
    assert find_slots(format_symbolic_date("HHmm", "now")) == [
        (SlotKind.DATE, "date", "HH", ()),
        (SlotKind.DATE, "now", "mm", ()),
    ]


def test_unknown_dates_keep_literal_text():
    assert (
        replace_slots(format_symbolic_date("'day='dd_YY", "now"), lambda slot: f"<{slot.date_format}>") == "day=<dd>_YY"
    )


def matches_glob(glob, text):
    return re.fullmatch(glob.translate(str.maketrans({"{": "(", "}": ")", ",": "|", "*": ".*"})), text) is not None


@pytest.mark.parametrize("letter", "yMdHhmsfFtzK")
def test_glob_matches_every_token_value(letter):
    generator = random.Random(1)
    for width in range(1, 6):
        pattern = "%" + letter * width
        glob = replace_slots(format_symbolic_date(pattern, "now"), lambda slot: get_date_glob(slot.date_format))
        for _ in range(100):
            timestamp = TIMESTAMP + timedelta(seconds=generator.uniform(-1e9, 1e9))
            assert matches_glob(glob, format_date(timestamp, pattern))


@pytest.mark.parametrize(("token", "text"), [("yyyy", "temp"), ("yyyy", "03"), ("MM", "31"), ("MMM", "123")])
def test_glob_rejects_other_text(token, text):
    assert not matches_glob(get_date_glob(token), text)
