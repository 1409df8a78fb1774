"""`plan`: migration waves."""

from typing import Annotated

from typer import Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines, print_warning
from flowx_rules.cli.view_options import ShowAll, TextOrJson
from flowx_rules.config import Options
lazy from flowx_rules.analyzers.order import collect_order_warnings
lazy from flowx_rules.analyzers.plan.builder import build_plan
lazy from flowx_rules.reports.text.plan import PlanView

commands = Typer()


@commands.command("plan")
@add_export_options
def show_plan(
    export: ExportPaths,
    options: Options,
    waves: Annotated[int | None, Option(min=1, metavar="N", help="The number of waves.  [default: 2 to 8]")] = None,
    show_all: ShowAll = False,
    format: TextOrJson = "text",
) -> None:
    """Divide the migration into waves, balanced by effort and ordered by dependency.

    \b
    Examples:
      flowx-rules plan my-repo
      flowx-rules plan my-repo --waves 4 --rules pins.dl --format json
    """
    analysis = load_analysis(export, options)
    plan = build_plan(analysis, waves)
    for warning in collect_order_warnings(analysis):
        print_warning(warning)
    if format == "json":
        print_json(plan)
    else:
        print_lines(PlanView(show_all).render_result(plan))
