"""Facts about recorded runs."""

from collections.abc import Iterator

from flowx_rules.datalog import Facts, Row
from flowx_rules.loaders.run_history import RunHistory


def build_history_facts(history: RunHistory) -> Facts:
    def iter_periods() -> Iterator[Row]:
        for pipeline, (first_day, last_day) in history.periods.items():
            yield pipeline, first_day, last_day

    def iter_pipeline_runs() -> Iterator[Row]:
        for pipeline, runs in history.pipeline_statistics.items():
            yield pipeline, runs.run_count, runs.failure_count, runs.last_run, runs.median_seconds

    def iter_activity_runs() -> Iterator[Row]:
        for (pipeline, activity), runs in history.activity_statistics.items():
            yield pipeline, activity, *runs

    def iter_origins() -> Iterator[Row]:
        for (pipeline, origin_type, name), runs in history.origin_statistics.items():
            yield pipeline, origin_type, name, runs.run_count, runs.failure_count

    return {
        "history_period": iter_periods,
        "pipeline_runs": iter_pipeline_runs,
        "activity_runs": iter_activity_runs,
        "run_origin": iter_origins,
    }
