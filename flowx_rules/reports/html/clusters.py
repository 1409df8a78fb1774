"""Groups pipelines into nested clusters, each with few enough members to draw."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import Literal, NamedTuple

_MAX_FLAT_PIPELINES = 24  # A folder with no more pipelines shows them all, whatever its subfolders.
_MAX_UNGROUPED_PIPELINES = 40
_MAX_MEMBERS = 60
_MAX_DEPTH = 20

type Member = Cluster | str  # A string is a pipeline's name.


class Cluster(NamedTuple):
    kind: Literal["folder", "group"]  # A group is generated, and is no folder of the factory.
    name: str
    members: Sequence[Member]


def build_clusters(
    title: str, folders: Mapping[str, tuple[str, ...]], get_group: Callable[[str], str | None]
) -> Cluster:
    """Return the root cluster. A large folder is split by `get_group`, and then alphabetically."""

    def build_members(pipelines: list[str], depth: int) -> Sequence[Member]:
        if len(pipelines) <= _MAX_FLAT_PIPELINES or depth == _MAX_DEPTH:
            return _paginate_members(pipelines)
        subfolders, ungrouped = _partition_by_key(pipelines, lambda name: "".join(folders[name][depth : depth + 1]))
        clusters = [_build_folder(name, build_members(members, depth + 1)) for name, members in subfolders.items()]
        if len(ungrouped) > _MAX_UNGROUPED_PIPELINES:
            groups, remaining = _partition_by_key(ungrouped, get_group)
            if len(groups) + len(remaining) > 1:
                clusters += (Cluster("group", name, _paginate_members(members)) for name, members in groups.items())
                ungrouped = remaining
        return _paginate_members([*clusters, *ungrouped])

    return Cluster("folder", title, build_members(sorted(folders, key=lambda name: (name.casefold(), name)), 0))


def _partition_by_key(
    pipelines: list[str], get_key: Callable[[str], str | None]
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the groups of two or more pipelines that share a key, and the remaining pipelines."""
    pipelines_by_key = defaultdict(list)
    for name in pipelines:
        if key := get_key(name):
            pipelines_by_key[key].append(name)
    keys = sorted((key for key, names in pipelines_by_key.items() if len(names) > 1), key=str.casefold)
    grouped = {name for key in keys for name in pipelines_by_key[key]}
    return {key: pipelines_by_key[key] for key in keys}, [name for name in pipelines if name not in grouped]


def _build_folder(name: str, members: Sequence[Member]) -> Cluster:
    """A folder whose only member is a cluster is merged with it."""
    if len(members) == 1 and isinstance(child := members[0], Cluster):
        return Cluster("folder", f"{name}/{child.name}", child.members)
    return Cluster("folder", name, members)


def _paginate_members(members: Sequence[Member]) -> Sequence[Member]:
    if len(members) <= _MAX_MEMBERS:
        return members
    page_size = max(_MAX_UNGROUPED_PIPELINES, ceil(len(members) / _MAX_UNGROUPED_PIPELINES))
    members = sorted(members, key=lambda member: _get_member_name(member).casefold())
    pages = [members[start : start + page_size] for start in range(0, len(members), page_size)]
    return [
        Cluster("group", f"{_get_member_name(page[0])} to {_get_member_name(page[-1])}", _paginate_members(page))
        for page in pages
    ]


def _get_member_name(member: Member) -> str:
    return member.name if isinstance(member, Cluster) else member
