"""`report`: the lineage as a web page, a workbook, CSV, a diagram or OpenLineage events."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_status, print_warning, write_output
from flowx_rules.common.files import write_atomically
from flowx_rules.common.json_access import Json
from flowx_rules.config import Options
from flowx_rules.errors import FlowxError
lazy from flowx_rules.analysis import Analysis
lazy from flowx_rules.insights.storage import read_insights
lazy from flowx_rules.reports.csv_report import render_csv, resolve_sheet_id
lazy from flowx_rules.reports.diagrams import Diagram
lazy from flowx_rules.reports.html.page import render_html_report
lazy from flowx_rules.reports.model import ReportModel
lazy from flowx_rules.reports.openlineage import is_event_file, render_job_events
lazy from flowx_rules.reports.workbook import render_workbook

ReportFormat = Literal["html", "xlsx", "csv", "mermaid", "dot", "openlineage"]

_FORMAT_BY_EXTENSION: frozendict[str, ReportFormat] = frozendict(
    {
        ".html": "html",
        ".htm": "html",
        ".xlsx": "xlsx",
        ".csv": "csv",
        ".mmd": "mermaid",
        ".mermaid": "mermaid",
        ".dot": "dot",
        ".gv": "dot",
        ".json": "openlineage",
    }
)

commands = Typer()


@commands.command("report")
@add_export_options
def write_report(
    export: ExportPaths,
    options: Options,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    format: Annotated[
        ReportFormat | None, Option(case_sensitive=False, help="[default: by the file's extension, or else html]")
    ] = None,
    sheet: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The workbook's sheet to write as CSV, such as source-to-target.  [default: pipelines]"
        ),
    ] = None,
    waves: Annotated[
        int | None, Option(metavar="N", min=1, help="The number of waves in the plan, as for `plan`.")
    ] = None,
    output_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Add the insights in DIR/metadata/inventory.json to html, xlsx or csv.")
    ] = None,
    event_time: Annotated[
        str | None, Option(metavar="TIME", help="The ISO 8601 time of OpenLineage events.  [default: 1970-01-01]")
    ] = None,
) -> None:
    """Write a web page, workbook, CSV, diagram or OpenLineage events.

    \b
    Examples:
      flowx-rules report my-repo -o lineage.html
      flowx-rules report my-repo -o estate.xlsx
      flowx-rules report my-repo --sheet source-to-target -o mapping.csv
      flowx-rules report my-repo --format mermaid --from Nightly
    """
    format = format or _infer_format(output, sheet)
    _check_arguments(format, output, sheet)
    if output and output.resolve() in (path.resolve() for path in export):
        raise FlowxError(f"{output}: this is the export; write the report to another file")
    sheet_id = resolve_sheet_id(sheet or "pipelines") if format == "csv" else ""
    timestamp = _parse_event_time(event_time) if event_time else None
    insights = _load_insights(output_dir) if output_dir else None
    analysis = load_analysis(export, options)

    content: str | bytes
    match format:
        case "html":
            content = render_html_report(ReportModel(analysis, insights, waves))
        case "xlsx":
            content = render_workbook(ReportModel(analysis, insights, waves))
        case "csv":
            content = render_csv(ReportModel(analysis, insights, waves), sheet_id)
            if output and not content.isascii():
                content = "\ufeff" + content  # Without a byte order mark, Excel decodes with the system's code page.
        case "openlineage":
            content = render_job_events(ReportModel(analysis), timestamp)
        case "mermaid" | "dot":
            content = _render_diagram(analysis, format)

    if output:
        # Discovery reads every JSON file in the export, so an earlier report there counts as an input.
        write_atomically(output, content, is_update=format == "openlineage" and is_event_file(output))
        print_status(f"wrote {output}")
    elif isinstance(content, str):
        write_output(content)


def _infer_format(output: Path | None, sheet: str | None) -> ReportFormat:
    if output is None:
        return "csv" if sheet else "html"
    if output.suffix.lower() not in _FORMAT_BY_EXTENSION:
        raise FlowxError(f"{output}: give --format, or end the name with one of {', '.join(_FORMAT_BY_EXTENSION)}")
    return _FORMAT_BY_EXTENSION[output.suffix.lower()]


def _check_arguments(format: ReportFormat, output: Path | None, sheet: str | None) -> None:
    if sheet and format != "csv":
        raise FlowxError(f"--sheet applies to the csv format, not to {format}")
    if format == "xlsx" and output is None:
        raise FlowxError("a workbook is a binary file: add `-o estate.xlsx`")
    if format == "html" and output is None and sys.stdout.isatty():
        raise FlowxError("the report is a web page: add `-o lineage.html`, or choose another --format")


def _parse_event_time(text: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise FlowxError(f"--event-time takes a time such as 2031-03-07T09:30:00Z, not `{text}`") from None
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def _load_insights(output_dir: Path) -> Json:
    if not (insights := read_insights(output_dir)):
        print_warning(f"the inventory in {output_dir} has no insights; `enrich` adds them")
    return insights


def _render_diagram(analysis: Analysis, format: Literal["mermaid", "dot"]) -> str:
    diagram = Diagram(analysis)
    if format == "dot":
        return diagram.render_dot()
    if not diagram.is_within_mermaid_limits():
        print_warning("the diagram exceeds Mermaid's default limits; select a part with --from, --folder or --exclude")
    return diagram.render_mermaid()
