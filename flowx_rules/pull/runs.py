"""Adds the pipeline runs of a period, and the activity runs of a sample of them, to a directory."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from flowx_rules.common.files import read_text, write_atomically
from flowx_rules.loaders.run_history.records import RunPage, RunRecord
from flowx_rules.loaders.run_history.rest_replies import parse_reply
from flowx_rules.pull import limits
from flowx_rules.pull.connection import NotFoundError
from flowx_rules.pull.run_filter import RunFilter
from flowx_rules.pull.source import Period, Source, escape_file_name

_DATE_OR_ID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(19|20)\d\d([-/_]?\d\d){2}[\dT :.+Z-]*", re.I)

_logger = logging.getLogger(__name__)


class RunCounts(NamedTuple):
    pipeline_runs: int
    sampled_runs: int


def pull_runs(source: Source, run_filter: RunFilter, directory: Path, period: Period) -> RunCounts:
    """Write the runs that `directory` lacks. No file there is changed, so older history is kept."""
    runs = []
    for reply in source.iter_pipeline_runs(period):
        runs.append(run_filter.reduce_pipeline_run(reply))
        _logger.debug("Downloading pipeline runs: %d", len(runs))
    stored_ids = set(_iter_finished_run_ids(directory))
    new_runs = [run for run in runs if run.run_id not in stored_ids]
    page = RunPage(new_runs, period_start=period.start.isoformat(), period_end=period.end.isoformat())
    write_atomically(directory / f"pipeline-runs-{period.end:%Y%m%dT%H%M%S%f}.json", msgspec.json.encode(page))

    sample = _select_sample(runs)
    for number, run in enumerate(sample, 1):
        _logger.debug("Downloading activity runs of %s (%d of %d)", run.pipeline_name, number, len(sample))
        path = directory / f"activity-runs-{escape_file_name(run.run_id or '')}.json"
        if path.exists():
            continue
        with suppress(NotFoundError):  # The run has expired since it was listed.
            replies = source.iter_activity_runs(run.pipeline_name or "", run.run_id or "", period)
            records = [run_filter.reduce_activity_run(run, reply) for reply in replies]
            write_atomically(path, msgspec.json.encode(RunPage(records)))
    return RunCounts(len(runs), len(sample))


def _iter_finished_run_ids(directory: Path) -> Iterator[str | None]:
    for path in directory.glob("pipeline-runs-*.json"):
        yield from (run.run_id for run in parse_reply(read_text(path), str(path)).value if run.is_finished)


def _select_sample(runs: Iterable[RunRecord]) -> list[RunRecord]:
    """Return one finished run for each pipeline and parameter set: the latest success, or else the latest."""
    ordered_runs = sorted(runs, key=lambda run: (run.status == "Succeeded", run.run_start or ""), reverse=True)
    samples: dict[str | None, dict[str, RunRecord]] = defaultdict(dict)
    for run in ordered_runs:
        sample = samples[run.pipeline_name]
        if run.is_finished and len(sample) < limits.SAMPLED_RUNS:
            sample.setdefault(_DATE_OR_ID.sub("", str(sorted((run.parameters or {}).items()))), run)
    return [run for sample in samples.values() for run in sample.values()]
