"""The result of `clones`. docs/clones.md describes each key."""

from typing import Literal, TypedDict

from flowx_rules.common.json_access import Json

type CloneKind = Literal["pipeline", "container", "branch"]


class CloneMember(TypedDict, closed=True):
    pipeline: str
    activity: str | None
    branch: str | None
    exact: bool
    adds: list[str]
    lacks: list[str]


class PropertyName(TypedDict, closed=True):
    activity: str | None
    setting: str


class CloneDifference(TypedDict, closed=True):
    settings: list[PropertyName]
    distinct: int
    values: list[Json] | None


class CloneGroup(TypedDict, closed=True):
    id: str
    kind: CloneKind
    activity_types: dict[str, int]
    activities_saved: int
    members: list[CloneMember]
    differences: list[CloneDifference]
