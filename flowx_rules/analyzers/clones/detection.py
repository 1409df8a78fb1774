"""Finds groups of pipelines, containers and branches that one job with parameters could replace."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations_with_replacement
from random import Random
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.clones.fingerprints import Fingerprint, Fingerprinter, align_activities
from flowx_rules.analyzers.clones.types import CloneKind
from flowx_rules.model import Activity, Factory, Pipeline

# Near-clones may differ by one activity in five, and by two activities at most.
_ACTIVITIES_PER_DIFFERENCE = 5
_MAX_DIFFERENCES = 2


class CloneCandidate(Struct, frozen=True, eq=False):
    """A whole pipeline, a container in it, or a branch of a container. `name` is the pipeline's qualified name."""

    factory: Factory
    name: str
    pipeline: Pipeline
    activities: Sequence[Activity]
    fingerprint: Fingerprint
    container: str | None = None
    branch: str | None = None

    @property
    def kind(self) -> CloneKind:
        if self.branch:
            return "branch"
        return "container" if self.container else "pipeline"


class DetectedGroup(Struct):
    """The first of `members` is the reference. `alignments` maps its activities to those of each member."""

    members: list[CloneCandidate]
    alignments: list[dict[Activity, Activity]]

    @property
    def activities_saved(self) -> int:
        return sum(map(len, self.alignments[1:]))


# A report or a brief needs the groups twice: for the plan and for the list of clones.
_groups_by_analysis: WeakKeyDictionary[Analysis, Mapping[str, DetectedGroup]] = WeakKeyDictionary()


def detect_clone_groups(analysis: Analysis) -> Mapping[str, DetectedGroup]:
    """Return the clone groups of the selected pipelines by id: `C1` saves the most activities."""
    if analysis not in _groups_by_analysis:
        _groups_by_analysis[analysis] = _compute_clone_groups(analysis)
    return _groups_by_analysis[analysis]


def _compute_clone_groups(analysis: Analysis) -> dict[str, DetectedGroup]:
    fingerprinter = Fingerprinter()
    selected = analysis.database.rows("shown_pipeline")
    pipelines = [
        CloneCandidate(
            factory, name, pipeline, pipeline.activities, fingerprinter.compute_fingerprint(pipeline.activities)
        )
        for factory, name, pipeline in analysis.export.iter_pipelines()
        if (name,) in selected
    ]
    partition = _group_candidates(pipelines)
    partition += [*_find_nested_groups(members[0], fingerprinter) for members in partition]
    groups = [
        DetectedGroup(members, [align_activities(members[0].fingerprint, member.fingerprint) for member in members])
        for members in partition
        if len(members) > 1
    ]
    groups.sort(key=lambda group: (-group.activities_saved, group.members[0].name))
    return {f"C{rank}": group for rank, group in enumerate(groups, 1)}


def _find_nested_groups(pipeline: CloneCandidate, fingerprinter: Fingerprinter) -> Iterator[list[CloneCandidate]]:
    """Descend level by level, and only into the reference of each group, so that no saving is counted twice."""

    def build_candidate(activities: Sequence[Activity], container: str, branch: str | None = None) -> CloneCandidate:
        fingerprint = fingerprinter.compute_fingerprint(activities)
        return replace(pipeline, activities=activities, fingerprint=fingerprint, container=container, branch=branch)

    level = [pipeline]
    while level:
        containers = [
            build_candidate([activity], activity.name)
            for parent in level
            for activity in parent.activities
            if any(_iter_nonempty_branches(activity))
        ]
        level = []
        for container_group in _group_candidates(containers):
            yield container_group
            (reference,) = container_group[0].activities
            branches = [
                build_candidate(activities, reference.name, label)
                for label, activities in _iter_nonempty_branches(reference)
            ]
            for branch_group in _group_candidates(branches):
                yield branch_group
                level.append(branch_group[0])


def _iter_nonempty_branches(container: Activity) -> Iterator[tuple[str, Sequence[Activity]]]:
    for number, branch in enumerate(container.branches, 1):
        if branch.activities:
            label = f"case {number}" if branch.kind == "case" else branch.kind
            yield label, branch.activities


def _group_candidates(candidates: list[CloneCandidate]) -> list[list[CloneCandidate]]:
    """Group equal fingerprints, then merge each rarer fingerprint into the most common one that is near it."""
    exact_clones = defaultdict(list)
    for candidate in candidates:
        if candidate.activities:
            exact_clones[candidate.fingerprint.key].append(candidate)

    groups: list[list[CloneCandidate]] = []
    # For each subset hash: the fewest activities that a reference drops to reach it, and the index of its group.
    references: dict[int, tuple[int, int]] = {}
    for members in sorted(exact_clones.values(), key=lambda members: -len(members)):
        subsets = dict(_iter_subset_hashes(members[0].fingerprint))
        matches = []
        for subset_hash in subsets.keys() & references.keys():
            reference_dropped_count, group_index = references[subset_hash]
            matches.append((subsets[subset_hash] + reference_dropped_count, group_index))
        distance, group_index = min(matches, default=(_MAX_DIFFERENCES + 1, 0))
        if distance <= _MAX_DIFFERENCES:
            groups[group_index] += members
            continue
        for subset_hash, dropped_count in subsets.items():
            entry = dropped_count, len(groups)
            references[subset_hash] = min(references.get(subset_hash, entry), entry)
        groups.append(members)
    return groups


def _iter_subset_hashes(fingerprint: Fingerprint) -> Iterator[tuple[int, int]]:
    """Yield a hash of each multiset of roles that remains when a few activities are dropped, and how many were.

    Near-clones share such a subset, so they are found without comparing all pairs.
    """
    max_dropped = min(len(fingerprint.activities) // _ACTIVITIES_PER_DIFFERENCE, _MAX_DIFFERENCES)
    if not max_dropped:
        return
    role_hashes = Counter(_get_role_hash(activity.role) for activity in fingerprint.activities)
    total = sum(role_hashes.elements())
    for dropped_count in range(max_dropped + 1):
        for dropped in combinations_with_replacement(role_hashes, dropped_count):
            if all(dropped.count(role_hash) <= role_hashes[role_hash] for role_hash in dropped):
                yield total - sum(dropped), dropped_count


@cache
def _get_role_hash(role: int) -> int:
    """Return 128 bits, so that the sums of different multisets do not collide in practice."""
    return Random(role).getrandbits(128)
