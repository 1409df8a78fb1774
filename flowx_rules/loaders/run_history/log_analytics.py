"""Parses CSV exports of the Log Analytics tables ADFPipelineRun and ADFActivityRun."""

import csv
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

import msgspec

from flowx_rules import limits
from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history.records import RunOrigin, RunPage, RunRecord, parse_timestamp

_HEADER = re.compile(r"""^.*(?<![^\s"',;|])pipeline[ _]?name(?![^\s"',;|]).*""", re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.+")
_LOCALE_TIME = re.compile(r"(\d\d?)[/.](\d\d?)[/.](\d{4}),? +(\d\d?):(\d\d)(?::(\d\d))?\S*(?:\s+([AP])M)?", re.I)


def parse_table(text: str, name: str, warnings: list[str]) -> RunPage:
    """Return the runs in the CSV `text`, and append to `warnings`. `name` is for messages."""
    records = []
    times = []
    unparsable_count = 0
    rows = (row for row in _iter_rows(text, name) if row.get("pipelinename"))
    for row in islice(rows, limits.HISTORY_RUNS + 1):  # The caller reports the excess.
        try:
            parameters, predecessors = _parse_cell(row, "parameters"), _parse_cell(row, "predecessors")
        except msgspec.DecodeError, RecursionError:
            parameters, predecessors = None, None
            unparsable_count += 1
        records.append(_build_record(row, parameters, predecessors))
        times.append((row.get("start", ""), row.get("end", "")))
    if unparsable_count:
        warnings.append(f"{name}: the JSON is cut short in {unparsable_count:,} of its rows; their values are not used")
    if not _set_times(records, times):
        warnings.append(f"{name}: its dates could be day-first or month-first; export them in ISO 8601 to use them")
    return RunPage(records)


def _iter_rows(text: str, name: str) -> Iterator[dict[str, str]]:
    """Yield each row by lower-case column name, without separators or a suffix such as ` [UTC]`."""
    header = _HEADER.search(text)
    if header is None:
        raise FlowxError(f"{name}: no header with the column PipelineName; export ADFPipelineRun or ADFActivityRun")
    csv.field_size_limit(limits.FILE_BYTES)
    lines = (line[0] for line in _LINE.finditer(text, header.start()))  # A StringIO takes 4 bytes a character.
    reader = csv.reader(lines, delimiter=max(",;\t|", key=header[0].count))
    try:
        columns = [re.sub(r"\[.*|[\s_]", "", column).lower() for column in next(reader)]
        for cells in reader:
            yield dict(zip(columns, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise FlowxError(f"{name}:{reader.line_num}: not valid CSV: {error}") from None


def _parse_cell(row: dict[str, str], column: str) -> Json:
    return msgspec.json.decode(row.get(column) or "null")


def _build_record(row: dict[str, str], parameters: Json, predecessors: Json) -> RunRecord:
    record = RunRecord(pipeline_name=row["pipelinename"], status=row.get("status"), id=row.get("resourceid"))
    if row.get("activityname"):
        record.pipeline_run_id = row.get("pipelinerunid")
        record.activity_run_id = row.get("activityrunid")
        record.activity_name = row["activityname"]
        record.activity_type = row.get("activitytype")
        record.output = msgspec.Raw(row.get("output") or "null")
        return record
    record.run_id = row.get("runid")
    record.parameters = dict(get_object(parameters))
    for predecessor in get_objects(predecessors)[:1]:
        record.invoked_by = RunOrigin(str(predecessor.get("Name", "")), str(predecessor.get("InvokedByType", "")))
    return record


def _set_times(records: list[RunRecord], times: list[tuple[str, str]]) -> bool:
    """Set each record's start and duration. Return False if the order of day and month is ambiguous."""
    matches = (match for start, _ in times if (match := _LOCALE_TIME.match(start)))
    dates = {(int(match[1]), int(match[2])) for match in matches}
    is_day_first = any(first > 12 for first, _ in dates)
    is_month_first = any(second > 12 for _, second in dates)
    if is_day_first == is_month_first and any(first != second for first, second in dates):
        return False
    for record, texts in zip(records, times, strict=True):
        start, end = (_parse_time(text, is_day_first) for text in texts)
        if start:
            record.run_start = record.activity_run_start = start.isoformat()
        if start and end and end >= start:  # An unfinished run ends in the year 1601.
            record.duration_in_ms = (end - start).total_seconds() * 1000
    return True


def _parse_time(text: str, is_day_first: bool) -> datetime | None:
    match = _LOCALE_TIME.match(text)
    if match is None:
        return parse_timestamp(text)
    month, day, year, hour, minute, second = (int(group or 0) for group in match.groups()[:6])
    if is_day_first:
        day, month = month, day
    if match[7]:
        hour = hour % 12 + (12 if match[7].upper() == "P" else 0)
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
