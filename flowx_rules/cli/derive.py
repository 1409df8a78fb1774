"""`derive`: the inventory with its lineage."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from flowx_rules.cli import progress
from flowx_rules.cli.diff import report_difference
from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import print_error, print_lines, print_status, write_output
from flowx_rules.config import Options
from flowx_rules.errors import FlowxError
lazy from flowx_rules.analysis import Analysis
lazy from flowx_rules.insights.merge import save_inventory
lazy from flowx_rules.inventory import Inventory, get_inventory_path, serialize_inventory
lazy from flowx_rules.inventory.diff import read_lineage
lazy from flowx_rules.repl.file_watcher import watch_rule_files
lazy from flowx_rules.repl.session import ShellSession
lazy from flowx_rules.reports.text.summary import format_summary
lazy from flowx_rules.rule_tools.documentation import format_profile

commands = Typer()


@commands.command("derive")
@add_export_options
def derive_lineage(
    exports: ExportPaths,
    options: Options,
    format: Annotated[
        Literal["text", "json"] | None, Option(help="A summary, or the inventory.  [default: text on a terminal]")
    ] = None,
    output_dir: Annotated[Path | None, Option(metavar="DIR", help="Also write DIR/metadata/inventory.json.")] = None,
    check: Annotated[
        Path | None,
        Option(metavar="GOLDEN.json", help="Compare the lineage with this inventory; exit 1 if it differs."),
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Show what changes each time a rule file is saved.")] = False,
    profile: Annotated[bool, Option("--profile", help="Show time and rows for the slowest rules.")] = False,
) -> None:
    """Derive calls and data hand-offs.

    \b
    Examples:
      flowx-rules derive ARMTemplateForFactory.json
      flowx-rules derive my-repo --output-dir out
      flowx-rules derive my-repo --check lineage.json
      flowx-rules derive my-repo --rules tuning.dl --watch
    """

    if watch and (check or format == "json"):
        raise FlowxError("--watch cannot be combined with --check or --format json")
    if watch and not options.rules:
        raise FlowxError("--watch needs rule files to watch: give --rules PATH")
    if output_dir:
        _check_output_path(get_inventory_path(output_dir), [*exports, *options.list_paths(), *filter(None, [check])])
    golden = read_lineage(check) if check else None
    analysis = load_analysis(exports, options, inventory_only=True)
    inventory = analysis.inventory()
    if output_dir:
        _save_inventory(inventory, output_dir)
    if profile:
        print_status("\n".join(format_profile(analysis.database)))
    if golden:
        report_difference(golden, inventory["lineage"], format or "text")
    elif watch or format == "text" or (format is None and sys.stdout.isatty()):
        print_lines(format_summary(analysis, inventory, str(exports[0])))
    else:
        write_output(serialize_inventory(inventory))
    if watch:
        with suppress(KeyboardInterrupt):
            _watch_rules(analysis, output_dir)
    sys.exit(0)  # The traceback keeps `analysis` alive, so the process ends without freeing it object by object.


def _check_output_path(output_path: Path, input_paths: list[Path]) -> None:
    """The inventory is updated in place, so `write_atomically` cannot tell that it is also an input."""
    if any(path.resolve() == output_path.resolve() for path in input_paths):
        raise FlowxError(f"{output_path}: this command reads that file; give another --output-dir")


def _save_inventory(inventory: Inventory, output_dir: Path) -> None:

    print_status("\n".join(save_inventory(inventory, output_dir)))


def _watch_rules(analysis: Analysis, output_dir: Path | None) -> None:

    session = ShellSession(analysis)
    print_status(f"\nWatching {', '.join(map(str, analysis.options.rules))}. Ctrl-C stops.")
    for _ in watch_rule_files(session.read_rules, list(analysis.rule_files)):
        try:
            progress.start_display()
            changes = session.reload_rules()
            if output_dir:
                _save_inventory(session.analysis.inventory(), output_dir)
            print_lines(["", *changes])
        except FlowxError as error:
            print_error(str(error))
