"""`clones`: what one job with parameters could replace."""

from typing import Annotated, Literal

from typer import Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines
from flowx_rules.config import Options
from flowx_rules.errors import resolve_name
lazy from flowx_rules.insights.clones import find_clones
lazy from flowx_rules.reports.text.clones import format_clone_group, format_clone_overview

commands = Typer()


@commands.command("clones")
@add_export_options
def show_clones(
    export: ExportPaths,
    options: Options,
    group: Annotated[str | None, Option(metavar="ID", help="Show one group with every member's values.")] = None,
    format: Annotated[Literal["text", "json"], Option(help="JSON is a list of groups, never truncated.")] = "text",
) -> None:
    """Find pipelines, loops and branches that are copies of one another.

    \b
    Examples:
      flowx-rules clones my-repo
      flowx-rules clones my-repo --group C1
    """
    groups = find_clones(load_analysis(export, options))
    if group:
        groups_by_id = {clone_group["id"]: clone_group for clone_group in groups}
        groups = [groups_by_id[resolve_name(group, groups_by_id, "--group: there is no group")]]
    if format == "json":
        print_json(groups)
    else:
        print_lines(format_clone_group(groups[0]) if group else format_clone_overview(groups))
