"""`why`: the proof of an edge, or why there is none."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_json, print_lines
from flowx_rules.config import Options
lazy from flowx_rules.explanations.edges import explain, format_explanation

commands = Typer()


@commands.command("why")
@add_export_options
def explain_edge(
    export: ExportPaths,
    producer: Annotated[str, Argument(metavar="PRODUCER", help="A pipeline, Pipeline/Activity, or a trigger.")],
    consumer: Annotated[str, Argument(metavar="CONSUMER", help="A pipeline, or Pipeline/Activity.")],
    options: Options,
    full: Annotated[bool, Option("--full", help="Prove every edge, with every step.")] = False,
    format: Annotated[Literal["text", "json"], Option(help="JSON always has every step.")] = "text",
) -> None:
    """Prove an edge, or say why there is none.

    \b
    Examples:
      flowx-rules why export.json Load Report
      flowx-rules why export.json 'Load/Copy rows' Report --full
    """
    analysis = load_analysis(export, options)
    if format == "json":
        print_json(explain(analysis, producer, consumer))
    else:
        print_lines(format_explanation(analysis, producer, consumer, full))
