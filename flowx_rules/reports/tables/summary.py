"""The summary table, and the notes on what a report omits."""

from collections.abc import Iterator

from flowx_rules.common.formatting import format_count
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.table import Cell, Column, Table


def iter_omission_notes(model: ReportModel) -> Iterator[str]:
    """Describe what the options omit, since the report's reader may not have run the command."""
    database = model.analysis.database
    if hidden_edges := database.rows("hidden_edge"):
        hand_offs = format_count(len(hidden_edges), "weaker hand-off")
        yield f"Not included: {hand_offs}, which --min-confidence possible would add."
    if excluded_pipelines := database.rows("left_out"):
        yield f"Not included: {format_count(len(excluded_pipelines), 'pipeline')} that the options exclude."
    if skipped_files := {skipped["file"] for skipped in model.inventory["lineage"]["skipped_files"]}:
        yield f"Not included: {format_count(len(skipped_files), 'invalid file')}."


def build_summary_table(model: ReportModel) -> Table:
    summary, lineage = model.inventory["summary"], model.inventory["lineage"]
    operational_count = sum(edge["operational"] for edge in lineage["data_edges"])
    has_data_activities = any(activity in model.activity_types for activity in model.get_rows("touches_data"))
    rows: list[list[Cell]] = [
        ["Factory", model.analysis.export.title, ""],
        ["Pipelines", summary["pipeline_count"], ""],
        ["Activities", summary["activity_count"], ""],
        ["Triggers", len(lineage["triggers"]), ""],
        ["Calls", len(lineage["control_edges"]), "Activities that start another pipeline."],
        ["Assets", len(lineage["assets"]), "Tables, files and directories. <P> is a value known only at run time."],
        ["Hand-offs", len(lineage["data_edges"]) - operational_count, "One activity reads what another writes."],
        ["Operational hand-offs", operational_count, "Further hand-offs, through log, audit and control tables."],
        ["Blind spots", len(lineage["blind_spots"]), "Reads and writes that are not fully known."],
        [
            "Lineage coverage (%)",
            summary["lineage_coverage_pct"] if has_data_activities else "n/a",
            "The share of the activities that access data that have no blind spot.",
        ],
        ["Findings", len(model.findings), "What the lint rules find."],
        ["Waves", len(model.plan["waves"]), "Groups of pipelines to migrate together."],
        ["Effort", model.plan["effort"], "In relative points, for comparing waves."],
        ["Candidates for retirement", len(model.plan["retirement_candidates"]), "Pipelines that are in no wave."],
    ]
    rows += (["Note", None, note] for note in iter_omission_notes(model))
    return Table("Summary", "Totals.", [Column("Measure"), Column("Value", "number"), Column("Meaning")], rows)
