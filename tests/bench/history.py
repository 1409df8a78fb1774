"""Generates run history for a generated factory of the `metadata` shape."""

import json
from datetime import UTC, datetime, timedelta
from itertools import batched, cycle, islice

ROW_COUNT = 19
PAGE_SIZE = 5_000


def iter_records(generated):
    """Yield runs without end. Each has one Lookup and one Copy for each of its rows."""
    loaders = [name for name in generated.pipelines if name.startswith("load")]
    for number, name in enumerate(cycle(loaders)):
        start = (datetime(2031, 1, 1, tzinfo=UTC) + timedelta(minutes=number)).isoformat()
        common = {"pipelineName": name, "status": "Succeeded", "durationInMs": 1000 + number}
        yield common | {"runId": f"run-{number}", "runStart": start, "parameters": {}}
        rows = [{"name": f"table{index}", "loaded": start} for index in range(ROW_COUNT)]
        outputs = [("Rows", "Lookup", {"value": rows}), *[("Land", "Copy", {"rowsCopied": number})] * ROW_COUNT]
        for index, (activity, activity_type, output) in enumerate(outputs):
            ids = {"pipelineRunId": f"run-{number}", "activityRunId": f"run-{number}-{index}"}
            names = {"activityName": activity, "activityType": activity_type}
            yield common | ids | names | {"activityRunStart": start, "input": {"source": {}}, "output": output}


def write_history(generated, directory, activity_run_count):
    directory.mkdir()
    record_count = activity_run_count + activity_run_count // (ROW_COUNT + 1)
    for number, page in enumerate(batched(islice(iter_records(generated), record_count), PAGE_SIZE, strict=False)):
        (directory / f"page{number}.json").write_text(json.dumps({"value": page}))
    return directory
