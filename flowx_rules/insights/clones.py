"""Builds the result of `clones`: each group with its members, and the property values in which they differ."""

import re
from collections import Counter

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.clones.detection import CloneCandidate, DetectedGroup, detect_clone_groups
from flowx_rules.analyzers.clones.properties import PropertyValue, iter_activity_properties, iter_pipeline_properties
from flowx_rules.analyzers.clones.types import CloneDifference, CloneGroup, CloneMember, PropertyName
from flowx_rules.common.json_access import Json
from flowx_rules.languages.pipeline_expressions.values import canonical_json
from flowx_rules.model import Activity

_ACTIVITY_REFERENCE = re.compile(r"(?<=activity\(')[^']+(?='\))")

# The properties of one activity, or of the pipeline, in each member. None for a member that lacks the activity.
type _MemberProperties = list[list[PropertyValue] | None]


def find_clones(analysis: Analysis) -> list[CloneGroup]:
    """Return the clone groups, in descending order of the activities that they save."""
    return [_describe_group(group_id, group) for group_id, group in detect_clone_groups(analysis).items()]


def _describe_group(group_id: str, group: DetectedGroup) -> CloneGroup:
    reference = group.members[0]
    type_counts = Counter(fingerprint.activity.type for fingerprint in reference.fingerprint.activities)
    return CloneGroup(
        id=group_id,
        kind=reference.kind,
        activity_types=dict(type_counts.most_common()),
        activities_saved=group.activities_saved,
        members=[
            _describe_member(reference, member, alignment)
            for member, alignment in zip(group.members, group.alignments, strict=True)
        ],
        differences=_find_differences(group),
    )


def _describe_member(
    reference: CloneCandidate, member: CloneCandidate, alignment: dict[Activity, Activity]
) -> CloneMember:
    aligned = set(alignment.values())
    return CloneMember(
        pipeline=member.name,
        activity=member.container,
        branch=member.branch,
        exact=member.fingerprint.key == reference.fingerprint.key,
        adds=[activity.name for activity, _, _ in member.fingerprint.activities if activity not in aligned],
        lacks=[activity.name for activity, _, _ in reference.fingerprint.activities if activity not in alignment],
    )


def _collect_properties(group: DetectedGroup) -> list[tuple[str | None, _MemberProperties]]:
    """Return the members' properties for each activity of the reference. None names the pipeline's own properties."""
    reference = group.members[0]
    owners: list[tuple[str | None, _MemberProperties]] = []
    if reference.kind == "pipeline":
        owners.append(
            (None, [list(iter_pipeline_properties(member.factory, member.pipeline)) for member in group.members])
        )
    for activity, _, _ in reference.fingerprint.activities:
        member_properties: _MemberProperties = []
        for member, alignment in zip(group.members, group.alignments, strict=True):
            counterpart = alignment.get(activity)
            member_properties.append(
                list(iter_activity_properties(member.factory, counterpart)) if counterpart else None
            )
        owners.append((activity.name, member_properties))
    return owners


def _find_differences(group: DetectedGroup) -> list[CloneDifference]:
    """Properties that have the same values in the same members are one difference, as they would be one parameter."""
    reference_names = [
        {counterpart.name: activity.name for activity, counterpart in alignment.items()}
        for alignment in group.alignments
    ]
    differences: dict[tuple[str | None, ...], CloneDifference] = {}
    for activity_name, member_properties in _collect_properties(group):
        for property_name, values in _group_properties_by_name(member_properties).items():
            if _have_equal_text(values):
                continue
            texts = tuple(
                None if properties is None else _normalize_value(value.value, names)
                for properties, value, names in zip(member_properties, values, reference_names, strict=True)
            )
            distinct_count = len(set(texts) - {None})
            if distinct_count < 2:
                continue
            difference = differences.setdefault(
                texts, CloneDifference(settings=[], distinct=distinct_count, values=[value.value for value in values])
            )
            difference["settings"].append(PropertyName(activity=activity_name, setting=property_name))
            if not all(value.is_safe_to_display for value in values):
                difference["values"] = None
    return sorted(differences.values(), key=lambda difference: (difference["values"] is None, -difference["distinct"]))


def _group_properties_by_name(member_properties: _MemberProperties) -> dict[str, list[PropertyValue]]:
    """Return the value of each property in each member. It is None where a member does not set the property."""
    values: dict[str, list[PropertyValue]] = {}
    for index, properties in enumerate(member_properties):
        for value in properties or ():
            if value.name not in values:
                values[value.name] = [PropertyValue(value.name, None, True)] * len(member_properties)
            values[value.name][index] = value
    return values


def _have_equal_text(values: list[PropertyValue]) -> bool:
    """The common case, which needs no normalization. An activity reference may resolve differently in each member."""
    first = values[0].value
    return isinstance(first, str) and "activity(" not in first and all(value.value == first for value in values)


def _normalize_value(value: Json, reference_names: dict[str, str]) -> str:
    """Serialize `value`, with each activity name in it replaced by that of the reference's counterpart."""
    return _ACTIVITY_REFERENCE.sub(lambda match: reference_names.get(match[0], match[0]), canonical_json(value))
