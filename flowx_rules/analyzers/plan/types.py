"""The result of `plan`. docs/migration-guide.md describes each key."""

from typing import Literal, TypedDict

from flowx_rules.inventory.types import BlindSpot

type PipelineRole = Literal["entry point", "callee", "helper"]


class PlannedPipeline(TypedDict, closed=True):
    name: str
    role: PipelineRole
    effort: int
    activity_count: int
    blind_spot_count: int
    pinned: bool


class PlannedCode(TypedDict, closed=True):
    """Code that the wave is the first to run."""

    kind: str
    name: str
    file: str | None
    pipelines: list[str]


class PlannedTrigger(TypedDict, closed=True):
    name: str
    type: str
    state: str | None
    schedule: str
    pipelines: list[str]


class Source(TypedDict, closed=True):
    """A store with assets that the wave reads and no pipeline writes."""

    store: str
    linked_services: list[str]
    assets: list[str]


class Bridge(TypedDict, closed=True):
    """An asset that is written in `from_wave` and read in `to_wave`."""

    store: str
    key: str
    from_wave: int
    to_wave: int
    producers: list[str]
    consumers: list[str]
    operational: bool


class CrossWaveCall(TypedDict, closed=True):
    """A pipeline of the wave that `caller`, in `caller_wave`, calls."""

    caller: str
    caller_wave: int
    callee: str


class PlannedWatermark(TypedDict, closed=True):
    key: str
    readers: list[str]


class CloneSaving(TypedDict, closed=True):
    """The members of the clone group `id` that are in the wave."""

    id: str
    pipelines: list[str]
    activities_saved: int


class Wave(TypedDict, closed=True):
    number: int
    effort: int
    after_waves: list[int]
    pipelines: list[PlannedPipeline]
    code: list[PlannedCode]
    triggers: list[PlannedTrigger]
    sources: list[Source]
    bridges: list[Bridge]
    cross_wave_calls: list[CrossWaveCall]
    watermarks: list[PlannedWatermark]
    blind_spots: list[BlindSpot]
    clones: list[CloneSaving]


class RetirementCandidate(TypedDict, closed=True):
    pipeline: str
    evidence: str  # "run history" or "no trigger", unless a user's rule says otherwise.
    reason: str
    effort: int
    dependents: list[str]


class MigrationPlan(TypedDict, closed=True):
    effort: int
    waves: list[Wave]
    retirement_candidates: list[RetirementCandidate]
    split_orchestrators: list[str]
    outside: list[str]
