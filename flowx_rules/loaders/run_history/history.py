"""The run history of an export. Pipelines have their qualified names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from flowx_rules.common.json_access import Json
from flowx_rules.model import Pipeline

# Where `pull` keeps its manifest and the runs. The export loader skips hidden directories.
PULL_DIRECTORY = ".flowx-rules"


class RecordedRun(NamedTuple):
    """The values of one run. They are raw: the interpreter must protect credentials."""

    parameters: Mapping[str, str]  # By name as recorded. Arrays and objects are JSON text. It may be partial.
    lookup_outputs: Mapping[str, Sequence[Json]]  # By case-folded activity name: one for each distinct output.


class RunStatistics(NamedTuple):
    run_count: int
    failure_count: int
    last_run: str  # ISO 8601 in UTC, or "" if no run has a time.
    median_seconds: int
    rows_copied: int


class RunHistory(Struct, frozen=True):
    # Runs with equal values appear once.
    runs: Mapping[Pipeline, Sequence[RecordedRun]] = frozendict()
    # The first and last day that the history covers, for each pipeline of a factory that has history.
    periods: Mapping[str, tuple[str, str]] = frozendict()
    pipeline_statistics: Mapping[str, RunStatistics] = frozendict()
    activity_statistics: Mapping[tuple[str, str], RunStatistics] = frozendict()
    # By pipeline, `invokedByType` and the name of the trigger or calling pipeline.
    origin_statistics: Mapping[tuple[str, str, str], RunStatistics] = frozendict()
    warnings: Sequence[str] = ()

    def get_runs(self, pipeline: Pipeline) -> Sequence[RecordedRun]:
        return self.runs.get(pipeline, ())
