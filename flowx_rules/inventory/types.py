"""The JSON structure of the inventory. docs/inventory.schema.json describes the same keys."""

from typing import NotRequired, TypedDict

from flowx_rules.common.json_access import Json


class ActivityEntry(TypedDict, closed=True):
    name: str
    type: str
    strategy: str
    depends_on: NotRequired[list[str]]


class PipelineEntry(TypedDict, closed=True):
    name: str
    activities: list[ActivityEntry]


class ControlEdge(TypedDict, closed=True):
    caller_pipeline: str
    callee_pipeline: str
    activity_name: str
    wait_on_completion: bool
    resolved: bool


class DataEdge(TypedDict, closed=True):
    dataset_name: str | None
    identity: str | None
    producer_pipeline: str
    producer_activity: str
    consumer_pipeline: str
    consumer_activity: str
    match_kind: str
    match_key: str
    confidence: str
    store: str
    access: str
    operational: bool


class TriggerEdge(TypedDict, closed=True):
    trigger: str
    pipeline: str
    type: str
    state: str | None
    schedule: str


class MonthlyOccurrence(TypedDict, closed=True):
    day: str
    occurrence: int | None


class Schedule(TypedDict, closed=True):
    frequency: str
    interval: int | None
    start_time: str | None
    end_time: str | None
    time_zone: str
    hours: list[int]
    minutes: list[int]
    week_days: list[str]
    month_days: list[int]
    monthly_occurrences: list[MonthlyOccurrence]


class TriggerEntry(TypedDict, closed=True):
    name: str
    type: str
    state: str | None
    description: str
    schedule: Schedule | None


class EventEdge(TypedDict, closed=True):
    producer_pipeline: str
    producer_activity: str
    trigger: str
    pipeline: str
    match_key: str


class Asset(TypedDict, closed=True):
    store: str
    key: str
    producers: list[str]
    consumers: list[str]
    operational: bool


class AccessEntry(TypedDict, closed=True):
    pipeline: str
    activity: str
    access: str
    store: str
    key: str


class CodeEntry(TypedDict, closed=True):
    pipeline: str
    activity: str
    kind: str
    name: str
    file: str | None


class AssumptionEntry(TypedDict, closed=True):
    pipeline: str
    activity: str
    kind: str
    detail: str


class BlindSpot(TypedDict, closed=True):
    pipeline: str
    activity: str
    reason: str
    detail: str


class SkippedFileEntry(TypedDict, closed=True):
    file: str
    problem: str


class Lineage(TypedDict, closed=True):
    control_edges: list[ControlEdge]
    data_edges: list[DataEdge]
    trigger_edges: list[TriggerEdge]
    event_edges: list[EventEdge]
    triggers: list[TriggerEntry]
    assets: list[Asset]
    accesses: list[AccessEntry]
    code: list[CodeEntry]
    assumptions: list[AssumptionEntry]
    blind_spots: list[BlindSpot]
    skipped_files: list[SkippedFileEntry]


class Summary(TypedDict, closed=True):
    pipeline_count: int
    activity_count: int
    deterministic_count: int
    agentic_count: int
    unsupported_count: int
    coverage_pct: float
    lineage_coverage_pct: float


class Inventory(TypedDict, closed=True):
    schema_version: int
    pipelines: list[PipelineEntry]
    lineage: Lineage
    summary: Summary
    insights: NotRequired[Json]  # Added by `enrich`, which validates it.
