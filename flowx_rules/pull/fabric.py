"""Pulls a Fabric workspace."""

import base64
import time
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from azure.core.rest import HttpResponse

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history.records import parse_timestamp
from flowx_rules.pull import limits
from flowx_rules.pull.connection import Connection, parse_body
from flowx_rules.pull.source import Download, Files, Period, escape_file_name, serialize_definition

# Of other items, lineage needs only the name and the id.
_TYPES_WITH_DEFINITION = ("DataPipeline", "Notebook", "CopyJob", "VariableLibrary", "SparkJobDefinition")
_DEFAULT_POLL_SECONDS = 2


class _Item(NamedTuple):
    id: str
    type: str
    name: str


class FabricSource:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @cached_property
    def _items(self) -> list[_Item]:
        items = self._connection.iter_items("/items")
        return sorted(_Item(str(item.get("id")), str(item.get("type")), str(item.get("displayName"))) for item in items)

    def list_downloads(self) -> list[Download]:
        downloads: dict[str, Download] = {}
        for item in self._items:
            directory = escape_file_name(f"{item.name}.{item.type}")
            if directory.casefold() in downloads:
                directory = escape_file_name(f"{item.name}-{item.id}.{item.type}")
            downloads[directory.casefold()] = Download(directory, partial(self._fetch_item, item, directory))
        return list(downloads.values())

    def iter_pipeline_runs(self, period: Period) -> Iterator[Mapping[str, Json]]:
        for item in self._items:
            if item.type != "DataPipeline":
                continue
            for job in self._connection.iter_items(f"/items/{quote(item.id, safe='')}/jobs/instances"):
                start, end = (parse_timestamp(str(job.get(field))) for field in ("startTimeUtc", "endTimeUtc"))
                if start is None or start < period.start:
                    continue
                yield {
                    "runId": job.get("id"),
                    "pipelineName": item.name,
                    "status": "Succeeded" if job.get("status") == "Completed" else job.get("status"),
                    "runStart": start.isoformat(),
                    "durationInMs": (end - start).total_seconds() * 1000 if end else None,
                    "invokedBy": {"invokedByType": job.get("invokeType")},
                }

    def iter_activity_runs(self, pipeline: str, run_id: str, period: Period) -> Iterator[Mapping[str, Json]]:
        path = f"/datapipelines/pipelineruns/{quote(run_id, safe='')}/queryactivityruns"
        return self._connection.iter_items(path, period.build_query())

    def _fetch_item(self, item: _Item, directory: str) -> Files:
        files = {}
        if item.type in _TYPES_WITH_DEFINITION:
            response = self._connection.send_target_request("POST", f"/items/{quote(item.id, safe='')}/getDefinition")
            if response.status_code == 202:
                response = self._wait_for_result(response, directory)
            for part in get_objects(get_object(parse_body(response), "definition").get("parts")):
                path = "/".join(_escape_segment(segment) for segment in str(part.get("path")).split("/"))
                try:
                    files[f"{directory}/{path}"] = base64.b64decode(str(part.get("payload")))
                except ValueError:
                    raise FlowxError(f"{directory}/{path}: the payload is not base64") from None
        # A live definition refers to items by their ids, where one in Git has logical ids.
        platform = {"metadata": {"type": item.type, "displayName": item.name}, "config": {"logicalId": item.id}}
        files[f"{directory}/.platform"] = serialize_definition(platform)
        return files

    def _wait_for_result(self, response: HttpResponse, name: str) -> HttpResponse:
        """Poll a long-running operation on the API's own host. `Location` can name a regional one."""
        path = "/" + urlsplit(response.headers.get("Location", "")).path.lstrip("/")
        for _ in range(limits.OPERATION_POLLS):
            retry_after = response.headers.get("Retry-After", "")
            time.sleep(int(retry_after) if retry_after.isdecimal() else _DEFAULT_POLL_SECONDS)
            response = self._connection.get_url(path)
            status = get_object(parse_body(response)).get("status")
            if status == "Succeeded":
                return self._connection.get_url(f"{path}/result")
            if status == "Failed":
                raise FlowxError(f"{name}: Fabric failed to export the definition")
        raise FlowxError(f"{name}: Fabric has not exported the definition; run the command again to resume")


def _escape_segment(segment: str) -> str:
    """Keep the leading dot of a name such as `.schedules`."""
    if segment.startswith(".") and segment[1:].isalnum():
        return segment
    return escape_file_name(segment)
