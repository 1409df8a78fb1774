"""`order`: migration groups, deploy order and run order."""

from typer import Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines, print_warning
from flowx_rules.cli.view_options import ShowAll, TextOrJson
from flowx_rules.config import Options
lazy from flowx_rules.analyzers.order import collect_order_warnings, order
lazy from flowx_rules.reports.text.order import OrderView

commands = Typer()


@commands.command("order")
@add_export_options
def show_order(
    export: ExportPaths,
    options: Options,
    show_all: ShowAll = False,
    format: TextOrJson = "text",
) -> None:
    """Show what moves together, and the order to deploy and run it in.

    \b
    Examples:
      flowx-rules order my-repo
      flowx-rules order my-repo --from NightlyTrigger --all
    """
    analysis = load_analysis(export, options)
    result = order(analysis)
    for warning in collect_order_warnings(analysis):
        print_warning(warning)
    if format == "json":
        print_json(result)
    else:
        print_lines(OrderView(show_all).render_result(result))
