"""The interface that `pull` needs from each platform."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, Protocol

from flowx_rules.common.json_access import Json

# File contents by path, which is relative to the output directory and has forward slashes.
type Files = dict[str, bytes]

_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f<>:"/\\|?*%\ud800-\udfff]|^\.|[. ]$')


class Download(NamedTuple):
    """One unit of work. An interrupted pull does not repeat a finished one."""

    name: str
    fetch_files: Callable[[], Files]


class Period(NamedTuple):
    start: datetime
    end: datetime

    def build_query(self) -> dict[str, Json]:
        return {"lastUpdatedAfter": self.start.isoformat(), "lastUpdatedBefore": self.end.isoformat()}


class Source(Protocol):
    """Runs have the field names of the Data Factory REST API."""

    def list_downloads(self) -> list[Download]: ...

    def iter_pipeline_runs(self, period: Period) -> Iterator[Mapping[str, Json]]: ...

    def iter_activity_runs(self, pipeline: str, run_id: str, period: Period) -> Iterator[Mapping[str, Json]]: ...


def escape_file_name(name: str) -> str:
    """Percent-encode the characters of `name` that could leave a directory, or that Windows forbids."""
    return _UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", name) or "%00"


def serialize_definition(definition: Json) -> bytes:
    return (json.dumps(definition, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
