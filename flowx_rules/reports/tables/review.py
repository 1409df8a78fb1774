"""The tables of what needs review: blind spots, assumptions, findings, clones and insights."""

from collections.abc import Iterator

from flowx_rules.analyzers.clones.formatting import format_counts, format_difference_name, format_distinct_values
from flowx_rules.common.formatting import format_count, truncate_list, truncate_text
from flowx_rules.common.json_access import Json
from flowx_rules.explanations.messages import BLIND_SPOT_CAUSES, BLIND_SPOT_REMEDIES
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.table import ACTIVITY_COLUMN, PIPELINE_COLUMN, Cell, Column, Table

_DIFFERENCE_COUNT = 5
_SAMPLE_VALUE_COUNT = 3
_SAMPLE_VALUE_WIDTH = 60


def build_blind_spot_table(model: ReportModel) -> Table:
    spots = model.inventory["lineage"]["blind_spots"]
    columns = [
        PIPELINE_COLUMN,
        ACTIVITY_COLUMN,
        Column("Reason", "status"),
        Column("Detail"),
        Column("Cause", is_detail=True),
        Column("Remedy"),
    ]
    rows = [
        [
            spot["pipeline"],
            spot["activity"],
            spot["reason"],
            spot["detail"],
            BLIND_SPOT_CAUSES.get(spot["reason"], ""),
            BLIND_SPOT_REMEDIES.get(spot["reason"], ""),
        ]
        for spot in spots
    ]
    activity_count = len({(spot["pipeline"], spot["activity"]) for spot in spots})
    description = (
        f"{format_count(len(spots), 'blind spot')} in {format_count(activity_count, 'activity')}. "
        "What such an activity reads or writes is not fully known, so hand-offs may be missing."
    )
    return Table("Blind spots", description, columns, rows)


def build_assumption_table(model: ReportModel) -> Table:
    columns = [PIPELINE_COLUMN, ACTIVITY_COLUMN, Column("Kind", "status"), Column("Detail")]
    rows = [
        [assumption["pipeline"], assumption["activity"], assumption["kind"], assumption["detail"]]
        for assumption in model.inventory["lineage"]["assumptions"]
    ]
    return Table("Assumptions", "A hand-off that depends on one of these is at most likely.", columns, rows)


def build_finding_table(model: ReportModel) -> Table:
    columns = [
        Column("Severity", "status"),
        Column("Check", "category"),
        PIPELINE_COLUMN,
        ACTIVITY_COLUMN,
        Column("Other definition"),
        Column("Message"),
        Column("File", is_detail=True),
    ]
    rows = [
        [
            finding["severity"],
            finding["id"],
            finding["pipeline"],
            finding["activity"] if finding["pipeline"] else None,
            None if finding["pipeline"] else f"{finding['kind']} {finding['name']}",
            finding["message"],
            finding["file"],
        ]
        for finding in model.findings
    ]
    return Table("Findings", "What the lint rules find, the most severe first.", columns, rows)


def _iter_differences(differences: list[Json]) -> Iterator[str]:
    for difference in differences:
        values = format_distinct_values(difference)[:_SAMPLE_VALUE_COUNT]
        samples = ", ".join(truncate_text(value, _SAMPLE_VALUE_WIDTH) for value in values)
        summary = f"{format_difference_name(difference)} has {difference['distinct']:,} values"
        yield f"{summary}, such as {samples}" if samples else summary


def build_clone_group_table(model: ReportModel) -> Table:
    columns = [
        Column("Group"),
        Column("Kind", "status"),
        Column("Members", "number"),
        Column("Activities saved", "number"),
        Column("Pipelines", "pipeline"),
        Column("Structure"),
        Column("Differences"),
    ]
    rows: list[list[Cell]] = [
        [
            group["id"],
            group["kind"],
            len(group["members"]),
            group["activities_saved"],
            sorted({member["pipeline"] for member in group["members"]}),
            format_counts(group["activity_types"]),
            truncate_list(list(_iter_differences(group["differences"])), _DIFFERENCE_COUNT),
        ]
        for group in model.clone_groups
    ]
    return Table("Clones", "Groups with one structure, which one parameterized job could replace.", columns, rows)


def _describe_clone_member(member: Json) -> list[str]:
    changes = [f"{verb.capitalize()} {', '.join(member[verb])}." for verb in ("adds", "lacks") if member[verb]]
    return changes or ["The same structure." if member["exact"] else "The same activities in another order."]


def build_clone_member_table(model: ReportModel) -> Table:
    columns = [Column("Group", "status"), PIPELINE_COLUMN, ACTIVITY_COLUMN, Column("Branch"), Column("Comparison")]
    rows = [
        [group["id"], member["pipeline"], member["activity"], member["branch"], _describe_clone_member(member)]
        for group in model.clone_groups
        for member in group["members"]
    ]
    return Table("Clone members", "Each member, compared with the first of its group.", columns, rows)


def build_insight_table(model: ReportModel) -> Table:
    insights = model.insights or {}
    columns = [
        PIPELINE_COLUMN,
        Column("Pattern name", "status"),
        Column("Intent"),
        Column("Databricks pattern"),
        Column("Recommended Databricks features"),
        Column("Conversion notes"),
    ]
    rows = [[insight.get(column.id) for column in columns] for insight in insights.get("pipeline_insights", ())]
    description = f"Judgement that was added to the inventory, and not derived. {insights.get('overview') or ''}"
    return Table("Insights", description.strip(), columns, rows)


def build_relationship_table(model: ReportModel) -> Table:
    columns = [
        Column("From pipeline", "pipeline"),
        Column("To pipeline", "pipeline"),
        Column("Edge"),
        Column("Relationship summary"),
        Column("Databricks pattern"),
        Column("Risk if ignored"),
    ]
    rows = []
    for relationship in (model.insights or {}).get("pipeline_relationships", ()):
        fields = relationship | {"edge": relationship["lineage_edge"]["edge_identity"]}
        rows.append([fields.get(column.id) for column in columns])
    return Table("Relationships", "What a call or a hand-off between two pipelines means.", columns, rows)
