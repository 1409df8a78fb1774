"""The tables of the migration plan."""

from collections.abc import Iterator

from flowx_rules.analyzers.plan.types import Wave
from flowx_rules.common.formatting import format_count
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.table import PIPELINE_COLUMN, Cell, Column, Table, format_flag

_WAVE_COLUMN = Column("Wave", "status")


def _format_wave(number: int) -> str:
    return f"Wave {number}"


def build_wave_table(model: ReportModel) -> Table:
    counts = ("Pipelines", "Code", "Triggers", "Sources", "Bridges", "Watermarks", "Blind spots")
    columns = [
        Column("Wave", "wave"),
        Column("After", "status"),
        Column("Effort", "bar"),
        *(Column(title, "number") for title in (*counts, "Activities saved by clones")),
        Column("Entry points", "pipeline"),
    ]
    rows: list[list[Cell]] = [
        [
            _format_wave(wave["number"]),
            [_format_wave(number) for number in wave["after_waves"]],
            wave["effort"],
            len(wave["pipelines"]),
            len(wave["code"]),
            len(wave["triggers"]),
            len(wave["sources"]),
            len(wave["bridges"]),
            len(wave["watermarks"]),
            len(wave["blind_spots"]),
            sum(clone["activities_saved"] for clone in wave["clones"]),
            [pipeline["name"] for pipeline in wave["pipelines"] if pipeline["role"] == "entry point"],
        ]
        for wave in model.plan["waves"]
    ]
    return Table("Plan", "Migration waves, balanced by effort and ordered by dependency.", columns, rows)


def build_wave_pipeline_table(model: ReportModel) -> Table:
    columns = [
        _WAVE_COLUMN,
        PIPELINE_COLUMN,
        Column("Role", "category"),
        Column("Effort", "bar"),
        Column("Activities", "number"),
        Column("Blind spots", "number"),
        Column("Pinned", "status"),
    ]
    rows: list[list[Cell]] = [
        [
            _format_wave(wave["number"]),
            pipeline["name"],
            pipeline["role"],
            pipeline["effort"],
            pipeline["activity_count"],
            pipeline["blind_spot_count"],
            format_flag(pipeline["pinned"]),
        ]
        for wave in model.plan["waves"]
        for pipeline in wave["pipelines"]
    ]
    return Table("Wave pipelines", "The pipelines of each wave.", columns, rows)


def _iter_tasks(wave: Wave) -> Iterator[tuple[str, str, Cell, list[str]]]:
    """Yield the task, its subject, a detail and the pipelines involved."""
    for source in wave["sources"]:
        services = f" ({', '.join(source['linked_services'])})" if source["linked_services"] else ""
        yield "Connect source", source["store"] + services, source["assets"], []
    for code in wave["code"]:
        yield f"Migrate {code['kind']}", code["name"], code["file"] or "Not in the repository", code["pipelines"]
    for trigger in wave["triggers"]:
        state = f" ({trigger['state']})" if trigger["state"] else ""
        yield "Recreate trigger", trigger["name"], trigger["schedule"] + state, trigger["pipelines"]
    for watermark in wave["watermarks"]:
        yield "Carry over watermark", watermark["key"], watermark["readers"], []
    for call in wave["cross_wave_calls"]:
        detail = f"Called from wave {call['caller_wave']}"
        yield "Redirect call", call["callee"], detail, [call["caller"]]
    for clone in wave["clones"]:
        yield (
            "Merge clones",
            clone["id"],
            f"Saves {format_count(clone['activities_saved'], 'activity')}",
            clone["pipelines"],
        )


def build_wave_task_table(model: ReportModel) -> Table:
    columns = [
        _WAVE_COLUMN,
        Column("Task", "category"),
        Column("Subject"),
        Column("Detail"),
        Column("Pipelines", "pipeline"),
    ]
    rows = [[_format_wave(wave["number"]), *task] for wave in model.plan["waves"] for task in _iter_tasks(wave)]
    return Table("Wave tasks", "What each wave needs beside its pipelines.", columns, rows)


def build_bridge_table(model: ReportModel) -> Table:
    columns = [
        Column("Asset", "asset", qualifier="Store"),
        Column("Store", "category"),
        Column("Written in", "status"),
        Column("Read in", "status"),
        Column("Writers"),
        Column("Readers"),
        Column("Operational", "status"),
    ]
    rows: list[list[Cell]] = [
        [
            bridge["key"],
            bridge["store"],
            _format_wave(bridge["from_wave"]),
            _format_wave(bridge["to_wave"]),
            bridge["producers"],
            bridge["consumers"],
            format_flag(bridge["operational"]),
        ]
        for wave in model.plan["waves"]
        for bridge in wave["bridges"]
        if bridge["from_wave"] == wave["number"]  # The plan lists a bridge in both of its waves.
    ]
    description = "Assets that one wave writes and another reads. Both platforms need them until both waves have moved."
    return Table("Bridges", description, columns, rows)


def build_retirement_table(model: ReportModel) -> Table:
    columns = [
        PIPELINE_COLUMN,
        Column("Evidence", "category"),
        Column("Reason"),
        Column("Effort", "bar"),
        Column("Data read by", "pipeline"),
    ]
    rows: list[list[Cell]] = [
        [
            candidate["pipeline"],
            candidate["evidence"],
            candidate["reason"],
            candidate["effort"],
            candidate["dependents"],
        ]
        for candidate in model.plan["retirement_candidates"]
    ]
    return Table(
        "Retirement",
        "Pipelines in no wave, which may not need migration. Check those whose data is still read.",
        columns,
        rows,
    )
