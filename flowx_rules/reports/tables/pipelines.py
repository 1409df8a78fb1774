"""The tables about definitions: pipelines, schedules, code and recorded runs."""

from collections import Counter

from flowx_rules.inventory.schedules import list_start_times
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.table import ACTIVITY_COLUMN, PIPELINE_COLUMN, Cell, Column, Table, group_values

_RUN_COLUMNS = (
    Column("Runs", "number"),
    Column("Failures", "number"),
    Column("Last run"),
    Column("Median seconds", "number"),
)
_INSIGHT_COLUMNS = (
    Column("Intent", is_detail=True),
    Column("Pattern name", is_detail=True),
    Column("Databricks pattern", is_detail=True),
)


def build_pipeline_table(model: ReportModel) -> Table:
    lineage = model.inventory["lineage"]
    calls = lineage["control_edges"]
    folders = dict(model.get_rows("pipeline"))
    datasets = group_values((pipeline, dataset) for pipeline, _, _, dataset in model.get_rows("through_dataset"))
    stores = group_values(
        (pipeline, store)
        for relation in ("asset_producer", "asset_consumer")
        for store, _, pipeline, _ in model.get_rows(relation)
    )
    triggers = group_values((edge["pipeline"], edge["trigger"]) for edge in lineage["trigger_edges"])
    callees = group_values((call["caller_pipeline"], call["callee_pipeline"]) for call in calls)
    callers = group_values((call["callee_pipeline"], call["caller_pipeline"]) for call in calls)
    incoming_counts = Counter(edge["consumer_pipeline"] for edge in lineage["data_edges"])
    outgoing_counts = Counter(edge["producer_pipeline"] for edge in lineage["data_edges"])
    blind_spot_counts = Counter(spot["pipeline"] for spot in lineage["blind_spots"])
    clone_groups = group_values(
        (member["pipeline"], group["id"])
        for group in model.clone_groups
        if group["kind"] == "pipeline"
        for member in group["members"]
    )
    insights = {insight["pipeline"]: insight for insight in (model.insights or {}).get("pipeline_insights", ())}

    columns = [
        PIPELINE_COLUMN,
        Column("Folder", "category"),
        Column("Activities", "number"),
        Column("Datasets", is_detail=True),
        Column("Stores", is_detail=True),
        Column("Triggers", "trigger"),
        Column("Calls", "pipeline", is_detail=True),
        Column("Called by", "pipeline"),
        Column("Hand-offs in", "number"),
        Column("Hand-offs out", "number"),
        Column("Blind spots", "number"),
        Column("Clone group", "status"),
    ]
    if model.insights:
        columns += _INSIGHT_COLUMNS
    if model.pipeline_runs:
        columns += _RUN_COLUMNS
    rows = []
    for pipeline in model.inventory["pipelines"]:
        name = pipeline["name"]
        row: list[Cell] = [name, folders[name], len(pipeline["activities"]), datasets[name], stores[name]]
        row += triggers[name], callees[name], callers[name], incoming_counts[name], outgoing_counts[name]
        row += blind_spot_counts[name], clone_groups[name]
        if model.insights:
            row += (insights.get(name, {}).get(column.id) for column in _INSIGHT_COLUMNS)
        if runs := model.pipeline_runs.get(name):
            row += runs.run_count, runs.failure_count, runs.last_run, runs.median_seconds if runs.run_count else None
        elif model.pipeline_runs:
            row += [None] * len(_RUN_COLUMNS)
        rows.append(row)
    return Table("Pipelines", "Each pipeline, with what starts it and what it exchanges.", columns, rows)


def build_activity_run_table(model: ReportModel) -> Table:
    columns = [PIPELINE_COLUMN, ACTIVITY_COLUMN, *_RUN_COLUMNS, Column("Rows copied", "number")]
    rows: list[list[Cell]] = [
        [*activity, *statistics]
        for activity, statistics in model.activity_runs.items()
        if activity in model.activity_types
    ]
    return Table("Activity runs", "The recorded runs of each activity. Times are in UTC.", columns, rows)


def build_schedule_table(model: ReportModel) -> Table:
    lineage = model.inventory["lineage"]
    pipelines = group_values((edge["trigger"], edge["pipeline"]) for edge in lineage["trigger_edges"])
    columns = [
        Column("Trigger", "trigger"),
        Column("State", "status"),
        Column("Times of day", "times"),
        Column("Schedule"),
        Column("Pipelines", "pipeline"),
        Column("Type", "category"),
    ]
    rows: list[list[Cell]] = []
    for trigger in lineage["triggers"]:
        name = trigger["name"]
        times = list_start_times(trigger["schedule"]) if trigger["schedule"] else []
        rows.append([name, trigger["state"], times, trigger["description"], pipelines[name], trigger["type"]])
    rows.sort(key=lambda row: (not row[2], row[2]))
    description = "What runs when. Times are in each trigger's own time zone. A stopped trigger starts nothing."
    return Table("Schedules", description, columns, rows)


def build_code_table(model: ReportModel) -> Table:
    columns = [
        Column("Name"),
        Column("Kind", "category"),
        Column("Status", "status"),
        Column("File"),
        PIPELINE_COLUMN,
        ACTIVITY_COLUMN,
    ]
    rows = [
        [
            code["name"],
            code["kind"],
            "found" if code["file"] else "not found",
            code["file"],
            code["pipeline"],
            code["activity"],
        ]
        for code in sorted(model.inventory["lineage"]["code"], key=lambda code: code["name"].casefold())
    ]
    return Table("Code", "The notebooks, procedures and other code that each activity runs.", columns, rows)
