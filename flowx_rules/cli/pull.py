"""`pull`: downloads a live factory."""

from pathlib import Path
from shlex import quote
from typing import Annotated

from typer import Argument, Option, Typer
lazy from azure.identity import DefaultAzureCredential

from flowx_rules.cli import progress
from flowx_rules.cli.output import print_status
from flowx_rules.common.formatting import format_count
from flowx_rules.errors import FlowxError
lazy from flowx_rules.pull.command import pull_target
lazy from flowx_rules.pull.targets import parse_target

commands = Typer()


@commands.command("pull")
def pull_factory(
    target: Annotated[
        str, Argument(metavar="TARGET", help="A Data Factory resource id, a Synapse endpoint or a Fabric workspace id.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A new directory, or one that an earlier pull wrote.")
    ],
    runs: Annotated[int, Option(metavar="DAYS", min=0, max=3650, help="Also download the runs of these days.")] = 0,
) -> None:
    """Download a live factory as a Git-style directory. It only reads from Azure.

    \b
    Examples:
      flowx-rules pull /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DataFactory/factories/NAME -o live
      flowx-rules pull https://NAME.dev.azuresynapse.net -o live --runs 45
    """
    parsed_target = parse_target(target)
    progress.start_display()
    try:
        result = pull_target(parsed_target, output, DefaultAzureCredential(), runs)
    except ImportError:
        raise FlowxError(
            "pull needs the `azure` extra; in the project directory, run: pip install '.[azure]'"
        ) from None
    print_status(f"wrote {format_count(result.file_count, 'file')} to {output}")
    if counts := result.run_counts:
        print_status(f"{format_count(counts.pipeline_runs, 'run')}, {counts.sampled_runs:,} with their activity runs")
    print_status(f"Try next: flowx-rules derive {quote(str(output))}")
