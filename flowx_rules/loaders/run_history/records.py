"""One pipeline run or activity run, in the REST API's field names."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Raw, Struct

_UNFINISHED_STATUSES = ("", "inprogress", "queued", "canceling", "notstarted")


class RunOrigin(Struct, rename="camel", omit_defaults=True, gc=False):
    name: str | None = None
    invoked_by_type: str | None = None
    pipeline_name: str | None = None


class RunRecord(Struct, rename="camel", omit_defaults=True, gc=False):
    """An activity run has `activity_name` and `pipeline_run_id`. A pipeline run has `run_id`."""

    pipeline_name: str | None = None
    status: str | None = None
    duration_in_ms: float | None = None
    id: str | None = None  # The resource id, which names the factory.

    run_id: str | None = None
    run_start: str | None = None
    parameters: dict[str, Any] | None = None
    invoked_by: RunOrigin | None = None

    pipeline_run_id: str | None = None
    activity_run_id: str | None = None
    activity_name: str | None = None
    activity_type: str | None = None
    activity_run_start: str | None = None
    output: Raw = Raw(b"null")  # Parsed only for the activity types that need it.

    @property
    def is_finished(self) -> bool:
        return (self.status or "").lower() not in _UNFINISHED_STATUSES

    @property
    def has_failed(self) -> bool:
        return (self.status or "").lower() == "failed"


class RunPage(Struct, rename="camel", omit_defaults=True):
    """A reply of the REST API. `pull` adds the period that it queried."""

    value: list[RunRecord]
    period_start: str = ""
    period_end: str = ""


def parse_timestamp(text: str | None) -> datetime | None:
    """Return the ISO 8601 time `text` in UTC, or None if it is not one. A time without a zone is in UTC."""
    try:
        timestamp = datetime.fromisoformat(text or "")
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None
