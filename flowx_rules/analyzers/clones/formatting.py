"""Labels for clone groups, shared by the text output, the brief and the HTML report."""

import json
from collections.abc import Mapping

from flowx_rules.analyzers.clones.types import CloneDifference, CloneMember, PropertyName
from flowx_rules.common.formatting import format_count, format_remainder
from flowx_rules.common.json_access import Json

_KIND_NOUNS = frozendict(pipeline="pipelines", container="loops or conditions", branch="branches")


def format_member_name(member: CloneMember) -> str:
    return "/".join(filter(None, (member["pipeline"], member["activity"], member["branch"])))


def format_headline(kind: str, member_count: int, activities_saved: int) -> str:
    return f"{member_count:,} {_KIND_NOUNS[kind]}, {format_count(activities_saved, 'activity')} saved"


def format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def format_difference_name(difference: CloneDifference) -> str:
    first, *others = difference["settings"]
    name = format_property_name(first)
    return f"{name} ({format_remainder(len(others))})" if others else name


def format_distinct_values(difference: CloneDifference) -> list[str]:
    return list(dict.fromkeys(map(format_property_value, difference["values"] or ())))


def format_property_name(name: PropertyName) -> str:
    return f"{name['activity']}: {name['setting']}" if name["activity"] else name["setting"]


def format_property_value(value: Json) -> str:
    if value is None:
        return "(unset)"
    return value if value and isinstance(value, str) else json.dumps(value)
