"""The `columns` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from flowx_rules.cli.options import add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines, write_output
from flowx_rules.common.formatting import format_csv
from flowx_rules.config import Options
lazy from flowx_rules.analyzers.columns import list_column_edges, trace_columns
lazy from flowx_rules.reports.text.columns import render_column_summary, render_column_trace

_POSITION_FIELDS = ("pipeline", "activity", "file", "cell", "line")
_DEPENDENCY_FIELDS = ("dependency", "transformation", "expression")
_EDGE_FIELDS = (
    *("source_store", "source", "source_column", "sink_store", "sink", "sink_column"),
    *_DEPENDENCY_FIELDS,
    *_POSITION_FIELDS,
)
_STEP_FIELDS = ("depth", "store", "asset", "column", *_DEPENDENCY_FIELDS, *_POSITION_FIELDS)

commands = Typer()


@commands.command("columns")
@add_export_options
def show_columns(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="EXPORT... [TABLE[.COLUMN]]",
            help="The export, then optionally a table or path, or one of its columns.",
        ),
    ],
    options: Options,
    depth: Annotated[int | None, Option(min=1, metavar="N", help="Follow at most this many steps.")] = None,
    indirect: Annotated[bool, Option("--indirect", help="Also follow join, filter, group and sort keys.")] = False,
    show_all: Annotated[bool, Option("--all", help="Truncate no list.")] = False,
    format: Annotated[Literal["text", "json", "csv"], Option(help="JSON and CSV are never truncated.")] = "text",
) -> None:
    """Show where columns come from and where they go.

    \b
    Examples:
      flowx-rules columns my-repo
      flowx-rules columns my-repo dw.orders.amount
      flowx-rules columns my-repo --format csv
    """
    has_target = len(arguments) > 1 and not Path(arguments[-1]).exists()
    paths = arguments[:-1] if has_target else arguments
    analysis = load_analysis([Path(path) for path in paths], options)
    if has_target:
        trace = trace_columns(analysis, arguments[-1], depth, indirect)
        if format == "json":
            print_json(trace)
        elif format == "csv":
            rows = [
                (direction, trace["subjects"][step["subject"]]["column"], *map(step.get, _STEP_FIELDS))
                for direction, steps in (("upstream", trace["upstream"]), ("downstream", trace["downstream"]))
                for step in steps
            ]
            write_output(format_csv(("direction", "subject", *_STEP_FIELDS), rows))
        else:
            print_lines(render_column_trace(trace, show_all))
        return
    lineage = list_column_edges(analysis)
    if format == "json":
        print_json(lineage)
    elif format == "csv":
        write_output(format_csv(_EDGE_FIELDS, [list(map(edge.get, _EDGE_FIELDS)) for edge in lineage["edges"]]))
    else:
        print_lines(render_column_summary(lineage, show_all))
