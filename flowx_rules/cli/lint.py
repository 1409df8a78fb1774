"""`lint`: what is broken, risky or unused."""

from typing import Annotated, Literal

from typer import Exit, Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import EXIT_DIFFERENCES, print_json, print_lines, print_warning
from flowx_rules.cli.view_options import ShowAll
from flowx_rules.config import Options
lazy from flowx_rules.analyzers.lint import find_unknown_silenced_ids, findings
lazy from flowx_rules.reports.sarif import build_sarif
lazy from flowx_rules.reports.text.lint import LintView

commands = Typer()


@commands.command("lint")
@add_export_options
def run_lint(
    export: ExportPaths,
    options: Options,
    min_severity: Annotated[
        Literal["error", "warning", "note"], Option(case_sensitive=False, help="Drop less severe findings.")
    ] = "note",
    show_all: ShowAll = False,
    format: Annotated[Literal["text", "json", "sarif"], Option(help="Only text is truncated.")] = "text",
) -> None:
    """Find what is missing, racy or unused. Exits 1 on findings.

    \b
    Examples:
      flowx-rules lint my-repo
      flowx-rules lint my-repo --min-severity warning --format sarif > lint.sarif
    """
    analysis = load_analysis(export, options)
    results = findings(analysis, min_severity)
    for check_id in find_unknown_silenced_ids(analysis):
        print_warning(f"silence: no check has the id `{check_id}`")
    if format == "sarif":
        print_json(build_sarif(analysis, results))
    elif format == "json":
        print_json(results)
    else:
        print_lines(LintView(show_all).render_result(results))
    raise Exit(EXIT_DIFFERENCES if results else 0)
