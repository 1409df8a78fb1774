"""`brief`, `enrich` and `skill`: adding insights to an inventory."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from flowx_rules import limits
from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import EXIT_DIFFERENCES, print_json, print_status, write_output
from flowx_rules.config import Options
lazy from flowx_rules.insights.brief import build_brief, render_brief
lazy from flowx_rules.insights.enrich import enrich, load_insights_argument
lazy from flowx_rules.insights.models import build_json_schema
lazy from flowx_rules.insights.skill import install_skill

_DEFAULT_SKILLS_DIRECTORY = Path(".claude/skills")

commands = Typer()
skill_commands = Typer(help="Install the skill with which an agent writes insights.", no_args_is_help=True)
commands.add_typer(skill_commands, name="skill")


@commands.command("brief")
@add_export_options
def print_brief(
    exports: ExportPaths,
    options: Options,
    pipeline: Annotated[
        list[str] | None, Option(metavar="NAME", help="Cover only this pipeline, with its activities. Repeatable.")
    ] = None,
    budget: Annotated[int, Option(metavar="CHARACTERS", min=1, help="The maximum length.")] = limits.BRIEF_CHARACTERS,
    format: Annotated[Literal["markdown", "json"], Option(help="Markdown fits more in the budget.")] = "markdown",
) -> None:
    """Print what a person or an agent needs in order to write insights.

    \b
    Examples:
      flowx-rules brief my-repo
      flowx-rules brief my-repo --pipeline Nightly --format json
    """
    write_output(render_brief(build_brief(load_analysis(exports, options), pipeline or (), budget, format), format))


def _print_schema(is_requested: bool) -> None:
    if is_requested:
        print_json(build_json_schema())
        raise Exit


@commands.command("enrich")
def enrich_inventory(
    output_dir: Annotated[Path, Option(metavar="DIR", help="The directory given to `derive --output-dir`.")],
    insights: Annotated[str | None, Option(metavar="JSON", help="The insights themselves.")] = None,
    insights_path: Annotated[Path | None, Option(metavar="FILE", help="A file that holds them.")] = None,
    schema: Annotated[
        bool, Option("--schema", is_eager=True, callback=_print_schema, help="Print their JSON Schema and exit.")
    ] = False,
) -> None:
    """Validate insights against an inventory, and merge them into it.

    If any is invalid, nothing is written, every violation is listed, and the exit status is 1.

    \b
    Example:
      flowx-rules enrich --output-dir out --insights-path insights.json
    """
    reply = enrich(output_dir, load_insights_argument(insights, insights_path))
    print_json(reply)
    if not reply["ok"]:
        raise Exit(EXIT_DIFFERENCES)


@skill_commands.command("install")
def write_skill(
    directory: Annotated[
        Path, Argument(metavar="[DIR]", help="The agent's skills directory.")
    ] = _DEFAULT_SKILLS_DIRECTORY,
    force: Annotated[bool, Option("--force", help="Replace a copy that differs.")] = False,
) -> None:
    """Write DIR/flowx-insights/SKILL.md."""
    print_status(f"wrote {install_skill(directory, force)}")
