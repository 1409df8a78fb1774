"""The result of `impact`. docs/impact.md describes each key."""

from typing import Literal, NotRequired, TypedDict

from flowx_rules.inventory.types import BlindSpot

type Direction = Literal["upstream", "downstream"]

DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")


class _NodeFields(TypedDict):
    kind: str
    name: str
    pipeline: str | None
    activity: str | None
    store: str | None


class ImpactSubject(_NodeFields, closed=True):
    pass


# The functional form, because `from` is a keyword.
_StepOrigin = TypedDict("_StepOrigin", {"from": str})


class ImpactStep(_NodeFields, _StepOrigin, closed=True):
    depth: int
    dependency: str
    how: str
    reason: str
    details: list[str]


class ImpactResult(TypedDict, closed=True):
    subjects: list[ImpactSubject]
    upstream: list[ImpactStep]
    downstream: list[ImpactStep]
    cut_by_depth: list[Direction]
    outside: list[str]
    blind_spots: list[BlindSpot]
    blind_spots_elsewhere: int
    is_assumed: NotRequired[bool]  # For a column: no schema or code names it.
