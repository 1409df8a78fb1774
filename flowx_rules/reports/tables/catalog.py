"""All tables by id, in the order of the workbook's sheets."""

from collections.abc import Callable, Iterable

from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables import lineage, pipelines, plan, review, summary
from flowx_rules.reports.tables.table import Table

TABLE_BUILDERS: frozendict[str, Callable[[ReportModel], Table]] = frozendict(
    {
        "summary": summary.build_summary_table,
        "plan": plan.build_wave_table,
        "wave-pipelines": plan.build_wave_pipeline_table,
        "wave-tasks": plan.build_wave_task_table,
        "bridges": plan.build_bridge_table,
        "retirement": plan.build_retirement_table,
        "pipelines": pipelines.build_pipeline_table,
        "source-to-target": lineage.build_mapping_table,
        "assets": lineage.build_asset_table,
        "columns": lineage.build_column_table,
        "column-gaps": lineage.build_column_gap_table,
        "schedules": pipelines.build_schedule_table,
        "code": pipelines.build_code_table,
        "blind-spots": review.build_blind_spot_table,
        "assumptions": review.build_assumption_table,
        "findings": review.build_finding_table,
        "clones": review.build_clone_group_table,
        "clone-members": review.build_clone_member_table,
        "activity-runs": pipelines.build_activity_run_table,
        "insights": review.build_insight_table,
        "relationships": review.build_relationship_table,
    }
)

# A report has these tables even when they have no rows, since "none" is then the answer.
REQUIRED_TABLE_IDS = frozenset(
    {"summary", "plan", "pipelines", "source-to-target", "assets", "columns", "schedules", "blind-spots", "findings"}
)


def build_tables(model: ReportModel, table_ids: Iterable[str] = TABLE_BUILDERS) -> list[Table]:
    """Build the tables of `table_ids`, without the optional ones that are empty."""
    tables = (TABLE_BUILDERS[table_id](model) for table_id in table_ids)
    return [table for table in tables if table.rows or table.id in REQUIRED_TABLE_IDS]
