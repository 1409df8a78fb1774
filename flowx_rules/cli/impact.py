"""`impact`: what is upstream and downstream of something."""

from typing import Annotated

from typer import Argument, Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines
from flowx_rules.cli.view_options import ShowAll, TextOrJson
from flowx_rules.config import Options
lazy from flowx_rules.analyzers.impact import impact
lazy from flowx_rules.reports.text.impact import ImpactView

commands = Typer()


@commands.command("impact")
@add_export_options
def show_impact(
    export: ExportPaths,
    thing: Annotated[
        str,
        Argument(
            metavar="THING",
            help="A pipeline, Pipeline/Activity, table, table.column, path, code or definition.",
        ),
    ],
    options: Options,
    depth: Annotated[int | None, Option(min=1, metavar="N", help="Follow at most this many steps.")] = None,
    show_all: ShowAll = False,
    format: TextOrJson = "text",
) -> None:
    """Show what is upstream and downstream of something.

    \b
    Examples:
      flowx-rules impact my-repo dw.orders
      flowx-rules impact my-repo dataset:Orders --depth 2
    """
    result = impact(load_analysis(export, options), thing, depth)
    if format == "json":
        print_json(result)
    else:
        print_lines(ImpactView(show_all).render_result(result))
