"""One table as CSV."""

from flowx_rules.common.formatting import format_csv
from flowx_rules.errors import resolve_name
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.catalog import TABLE_BUILDERS
from flowx_rules.reports.tables.table import flatten_cell


def resolve_sheet_id(name: str) -> str:
    """Return the id of the table that `name` denotes, as an id or as a sheet's title. Raise FlowxError if none."""
    return resolve_name("-".join(name.replace("_", " ").split()), TABLE_BUILDERS, "--sheet: the workbook has no sheet")


def render_csv(model: ReportModel, sheet_id: str = "pipelines") -> str:
    table = TABLE_BUILDERS[sheet_id](model)
    return format_csv(
        [column.id for column in table.columns], ([flatten_cell(cell) for cell in row] for row in table.rows)
    )
