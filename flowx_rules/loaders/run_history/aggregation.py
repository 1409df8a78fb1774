"""Reduces run records to the distinct values of each pipeline's runs, and to statistics."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from statistics import median_low
from typing import NamedTuple

import msgspec

from flowx_rules import limits
from flowx_rules.common.formatting import format_count, truncate_list
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history.history import RecordedRun, RunHistory, RunStatistics
from flowx_rules.loaders.run_history.records import RunPage, RunRecord, parse_timestamp
from flowx_rules.model import Export, Factory, Pipeline

_FACTORY_IN_ID = re.compile(r"/(?:factories|workspaces)/([^/]+)", re.IGNORECASE)
_OBJECT_DECODER = msgspec.json.Decoder(dict[str, Json])
_MAX_NAMES = 3
_MAX_COUNT = 2**48  # Sums stay within the rule language's integers.


class _Owner(NamedTuple):
    factory: Factory
    name: str  # Qualified.
    pipeline: Pipeline
    activity_names: Mapping[str, str]  # By case-folded name.


class _Measurement(msgspec.Struct, gc=False):
    """What the statistics need of one run."""

    owner: _Owner
    is_finished: bool
    has_failed: bool
    start: datetime | None
    seconds: int | None
    activity: str = ""
    rows_copied: int = 0
    origin: tuple[str, str] = ("", "")


class _CopyOutput(msgspec.Struct, rename="camel"):
    rows_copied: int | None = None


class HistoryBuilder:
    def __init__(self, export: Export) -> None:
        self.warnings: list[str] = []
        self._export = export
        self._owners: dict[str, list[_Owner]] = defaultdict(list)
        for factory, name, pipeline in export.iter_pipelines():
            activity_names = {activity.name.casefold(): activity.name for activity in pipeline.iter_activities()}
            self._owners[pipeline.name.casefold()].append(_Owner(factory, name, pipeline, activity_names))
        self._pipeline_runs: dict[str, _Measurement] = {}
        self._activity_runs: dict[str, _Measurement] = {}
        # Both are by pipeline and run id. Values stay JSON text until the distinct runs are known.
        self._parameters: dict[tuple[Pipeline, str], bytes] = {}
        self._outputs: dict[tuple[Pipeline, str], set[tuple[str, bytes]]] = defaultdict(set)
        self._interned: dict[bytes, bytes] = {}
        self._days: dict[Factory, set[str]] = defaultdict(set)
        self._unmatched: Counter[str] = Counter()
        self._record_count = 0

    def add_page(self, page: RunPage, file_name: str, factory: Factory | None) -> None:
        """Add the runs in `page`. `factory` is the one that they belong to, if that is known."""
        self._record_count += len(page.value)
        if self._record_count > limits.HISTORY_RUNS:
            raise FlowxError(f"{file_name}: the history has more than the limit of {limits.HISTORY_RUNS:,} runs")
        if factory and page.period_start and page.period_end:
            self._days[factory].update((page.period_start[:10], page.period_end[:10]))
        records = [record for record in page.value if record.pipeline_name and (record.run_id or record.activity_name)]
        if page.value and not records:
            self.warnings.append(f"{file_name}: it holds no pipeline run or activity run")
        for record in records:
            owner = self._find_owner(record, factory)
            if owner is None:
                self._unmatched[record.pipeline_name or ""] += 1
            elif record.activity_name:
                self._add_activity_run(owner, record)
            else:
                self._add_pipeline_run(owner, record)

    def build_history(self) -> RunHistory:
        if self._unmatched:
            names = ", ".join(truncate_list([f"`{name}`" for name in sorted(self._unmatched)], _MAX_NAMES))
            count = format_count(self._unmatched.total(), "recorded run")
            self.warnings.append(
                f"ignored {count} of pipelines or activities that the export lacks or has twice: {names}"
            )
        pipeline_runs = self._pipeline_runs.values()
        for run in pipeline_runs:
            if run.start:
                self._days[run.owner.factory].add(run.start.date().isoformat())
        periods = {factory: (min(days), max(days)) for factory, days in self._days.items()}
        return RunHistory(
            runs=self._build_distinct_runs(),
            periods={name: periods[key] for key, name, _ in self._export.iter_pipelines() if key in periods},
            pipeline_statistics=_summarize_groups((run.owner.name, run) for run in pipeline_runs),
            activity_statistics=_summarize_groups(
                ((run.owner.name, run.activity), run) for run in self._activity_runs.values()
            ),
            origin_statistics=_summarize_groups(((run.owner.name, *run.origin), run) for run in pipeline_runs),
            warnings=self.warnings,
        )

    def _find_owner(self, record: RunRecord, factory: Factory | None) -> _Owner | None:
        owners = self._owners.get((record.pipeline_name or "").casefold(), [])
        if factory:
            owners = [owner for owner in owners if owner.factory is factory]
        elif len(owners) > 1 and (match := _FACTORY_IN_ID.search(record.id or "")):
            owners = [owner for owner in owners if owner.factory.name.casefold() == match[1].casefold()]
        return owners[0] if len(owners) == 1 else None

    def _add_pipeline_run(self, owner: _Owner, record: RunRecord) -> None:
        run = _measure_run(owner, record, record.run_start)
        if origin := record.invoked_by:
            is_call = origin.invoked_by_type == "PipelineActivity"
            name = (origin.pipeline_name if is_call else origin.name) or ""
            if origin.invoked_by_type == "Manual":
                name = ""  # It can be a person's name.
            elif name:
                name = self._export.qualify_name(owner.factory, name)
            run.origin = (origin.invoked_by_type or "", name)
        _keep_latest(self._pipeline_runs, record.run_id or "", run)
        key = (owner.pipeline, record.run_id or "")
        if record.parameters or key not in self._parameters:
            parameters = {name: _convert_to_text(value) for name, value in (record.parameters or {}).items()}
            self._parameters[key] = self._intern_json(msgspec.json.encode(parameters, order="sorted"))

    def _add_activity_run(self, owner: _Owner, record: RunRecord) -> None:
        folded_name = sys.intern((record.activity_name or "").casefold())
        if folded_name not in owner.activity_names:
            self._unmatched[f"{owner.name}/{record.activity_name}"] += 1
            return
        run = _measure_run(owner, record, record.activity_run_start)
        activity_type = (record.activity_type or "").strip().lower()
        run.activity = owner.activity_names[folded_name]
        if activity_type == "copy":
            run.rows_copied = _parse_rows_copied(record.output)
        elif activity_type == "lookup" and record.is_finished and not run.has_failed:
            output = self._intern_json(bytes(record.output))
            self._outputs[owner.pipeline, record.pipeline_run_id or ""].add((folded_name, output))
        run_id = record.activity_run_id or f"{record.pipeline_run_id}/{folded_name}/{record.activity_run_start}"
        _keep_latest(self._activity_runs, run_id, run)

    def _intern_json(self, text: bytes) -> bytes:
        return self._interned.setdefault(text, text)

    def _build_distinct_runs(self) -> dict[Pipeline, list[RecordedRun]]:
        distinct: dict[Pipeline, set[tuple[bytes, tuple[tuple[str, bytes], ...]]]] = defaultdict(set)
        for key in self._parameters.keys() | self._outputs.keys():
            distinct[key[0]].add((self._parameters.get(key, b"{}"), tuple(sorted(self._outputs.get(key, ())))))
        parsed = {text: _parse_object(text) for text in (*self._interned, b"{}")}
        unusable: set[str] = set()
        runs: dict[Pipeline, list[RecordedRun]] = defaultdict(list)
        for pipeline, values in distinct.items():
            for parameters, outputs in sorted(values):
                lookup_outputs = defaultdict(list)
                for activity, text in outputs:
                    if parsed[text].keys() & {"value", "firstRow"}:
                        lookup_outputs[activity].append(parsed[text])
                    elif not parsed[text] or "SecureOutput" in parsed[text]:
                        unusable.add(f"`{pipeline.name}/{activity}`")
                runs[pipeline].append(RecordedRun(parsed[parameters], dict(lookup_outputs)))
        if unusable:
            names = ", ".join(truncate_list(sorted(unusable), _MAX_NAMES))
            self.warnings.append(f"a recorded Lookup output is secure, absent or cut short: {names}")
        return dict(runs)


def _measure_run(owner: _Owner, record: RunRecord, start: str | None) -> _Measurement:
    milliseconds = record.duration_in_ms
    seconds = round(milliseconds / 1000) if milliseconds is not None and 0 <= milliseconds < _MAX_COUNT else None
    return _Measurement(owner, record.is_finished, record.has_failed, parse_timestamp(start), seconds)


def _keep_latest(runs: dict[str, _Measurement], run_id: str, run: _Measurement) -> None:
    """Log Analytics has a row for each state of a run, in no fixed order."""
    if run.is_finished or run_id not in runs:
        runs[run_id] = run


def _convert_to_text(value: Json) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _parse_rows_copied(output: msgspec.Raw) -> int:
    try:
        row_count = msgspec.json.decode(output, type=_CopyOutput).rows_copied or 0
    except msgspec.MsgspecError, RecursionError:
        return 0
    return row_count if 0 <= row_count < _MAX_COUNT else 0


def _parse_object(text: bytes) -> dict[str, Json]:
    try:
        return _OBJECT_DECODER.decode(text)
    except msgspec.MsgspecError, RecursionError:
        return {}


def _summarize_groups[Key](keyed_runs: Iterable[tuple[Key, _Measurement]]) -> dict[Key, RunStatistics]:
    groups: dict[Key, list[_Measurement]] = defaultdict(list)
    for key, run in keyed_runs:
        groups[key].append(run)
    return {key: _summarize_runs(runs) for key, runs in groups.items()}


def _summarize_runs(runs: list[_Measurement]) -> RunStatistics:
    last_start = max((run.start for run in runs if run.start), default=None)
    durations = [run.seconds for run in runs if run.seconds is not None]
    return RunStatistics(
        run_count=len(runs),
        failure_count=sum(run.has_failed for run in runs),
        last_run=f"{last_start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if last_start else "",
        median_seconds=median_low(durations) if durations else 0,
        rows_copied=sum(run.rows_copied for run in runs),
    )
