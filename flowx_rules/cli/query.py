"""`query`: evaluates a Datalog goal."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines, write_output
from flowx_rules.common.formatting import format_csv, format_query_result
from flowx_rules.config import Options

commands = Typer()


@commands.command("query")
@add_export_options
def run_query(
    exports: ExportPaths,
    goal: Annotated[str, Argument(metavar="GOAL", help="Conditions, separated by commas. Variables are capitalised.")],
    options: Options,
    format: Annotated[
        Literal["table", "text", "json", "csv"], Option(help="`text` is `table`. JSON is a list keyed by variable.")
    ] = "table",
) -> None:
    """Query any recorded or derived relation.

    \b
    Examples:
      flowx-rules query export.json 'calls(Caller, _, "Load", _)'
      flowx-rules query export.json 'writes(P, A, L), !reads(_, _, L)' --format csv
    """
    analysis = load_analysis(exports, options)
    if format == "json":
        print_json(analysis.query(goal))
    elif format == "csv":
        write_output(format_csv(*analysis.database.query(goal)))
    else:
        print_lines(format_query_result(*analysis.database.query(goal)))
