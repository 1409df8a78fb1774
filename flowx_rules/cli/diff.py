"""`diff`: what changes between two exports, inventories or Git revisions."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
lazy from tempfile import TemporaryDirectory

from typer import Argument, Exit, Option, Typer

from flowx_rules.cli.options import add_export_options, load_analysis
from flowx_rules.cli.output import EXIT_DIFFERENCES, print_json, print_lines
from flowx_rules.config import Options
from flowx_rules.errors import FlowxError
lazy from flowx_rules.analysis import analyse
lazy from flowx_rules.inventory.diff import compare, find_inventory_file, has_changes, read_lineage
lazy from flowx_rules.inventory.diff_facts import StoredLineage
lazy from flowx_rules.inventory.diff_revisions import GitRevision
lazy from flowx_rules.reports.text.diff import format_diff_markdown, format_diff_text

commands = Typer()

Format = Literal["text", "json", "markdown"]


@commands.command("diff")
@add_export_options
def show_diff(
    paths: Annotated[
        list[Path],
        Argument(metavar="OLD NEW", help="Two exports or inventories. With --base, the paths of one export."),
    ],
    options: Options,
    base: Annotated[
        str | None, Option(metavar="REVISION", help="Compare the files in this Git revision with the work tree's.")
    ] = None,
    format: Annotated[Format, Option(help="Markdown suits a pull request.")] = "text",
) -> None:
    """Show what changes in edges, accesses, code, blind spots and triggers. Exit 1 if anything does.

    The options apply to each side that is an export.

    \b
    Examples:
      flowx-rules diff --base main . --format markdown
      flowx-rules diff before.json export.json --rules tuning.dl
    """
    if base is not None:
        report_difference(_read_base_lineage(base, paths, options), _read_side(paths, options), format)
    elif len(paths) == 2:
        old, new = paths
        report_difference(_read_side([old], options), _read_side([new], options), format)
    else:
        raise FlowxError("diff takes two paths, OLD and NEW, or --base REVISION and the path of an export")


def report_difference(old: StoredLineage, new: StoredLineage, format: Format) -> None:
    """Print how `new` differs from `old`, and exit with 1 if it does."""
    difference = compare(old, new)
    if format == "json":
        print_json(difference)
    else:
        print_lines(format_diff_markdown(difference) if format == "markdown" else format_diff_text(difference))
    if has_changes(difference):
        raise Exit(EXIT_DIFFERENCES)


def _read_side(paths: list[Path], options: Options) -> StoredLineage:
    if len(paths) == 1 and (inventory_file := find_inventory_file(paths[0])):
        return read_lineage(inventory_file)
    return load_analysis(paths, options, inventory_only=True).inventory()["lineage"]


def _read_base_lineage(revision_name: str, paths: list[Path], options: Options) -> StoredLineage:
    """The files that `options` names come from the revision too, where it has them. Its warnings are not printed."""
    with TemporaryDirectory(prefix="flowx-rules-") as directory:
        revision = GitRevision(revision_name, paths[0], Path(directory))
        base_paths = [copy for path in paths if (copy := revision.extract_path(path))]
        if not base_paths:
            return {"accesses": []}
        base_options = options.map_paths(lambda path: revision.extract_path(path) or path)
        try:
            if len(base_paths) == 1 and (inventory_file := find_inventory_file(base_paths[0])):
                return read_lineage(inventory_file)
            # A change that repairs a broken definition must still be comparable.
            base_options = replace(base_options, skip_invalid=True)
            return analyse(base_paths, base_options, inventory_only=True).inventory()["lineage"]
        except FlowxError as error:
            message = str(error).replace(f"{Path(directory).resolve()}/", "")
            raise FlowxError(f"in revision `{revision_name}`: {message}") from None
