"""`rules`: copy, check, list, upgrade and test rule files."""

from collections import Counter
from pathlib import Path
from shlex import quote
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from flowx_rules.cli import progress
from flowx_rules.cli.output import EXIT_DIFFERENCES, print_json, print_lines, print_status, print_warning
from flowx_rules.common.formatting import format_count
from flowx_rules.config import read_settings
lazy from flowx_rules.rule_loader import find_rule_paths
lazy from flowx_rules.rule_tests.runner import find_cases, find_unfired_rules, run_case
lazy from flowx_rules.rule_tools.documentation import (
    describe_relation,
    format_description,
    format_listing,
    format_markdown,
    search_relations,
)
lazy from flowx_rules.rule_tools.name_checks import find_mistyped_relations
lazy from flowx_rules.rule_tools.scaffold import TUNING_FILE, check_rules, copy_rules
lazy from flowx_rules.rule_tools.upgrade import upgrade_rules

RulePaths = Annotated[list[Path] | None, Option(metavar="PATH", help="Add a file or directory of rules. Repeatable.")]

commands = Typer()
rule_commands = Typer(help="Copy, check, list, upgrade and test rules.", no_args_is_help=True)
commands.add_typer(rule_commands, name="rules")


@rule_commands.command("init")
def initialize_directory(directory: Annotated[Path, Argument(metavar="DIR", help="The target directory.")]) -> None:
    """Copy the built-in rules, with a tuning file to start from. No file is overwritten."""
    written, existing = copy_rules(directory)
    if existing:
        print_status(f"Left {format_count(len(existing), 'file')} that {directory} already has.")
    advice = f"Edit {(directory / TUNING_FILE).as_posix()}, and run with --rules {quote(str(directory))}"
    print_lines([f"Wrote {format_count(len(written), 'file')}.", advice])


@rule_commands.command("check")
def check_files(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Files or directories.  [default: from flowx-rules.toml]")
    ] = None,
) -> None:
    """Report the errors in rule files. It needs no export."""
    paths = _get_rule_paths(paths)
    for warning in find_mistyped_relations(check_rules(paths)):
        print_warning(warning)
    subject = format_count(len(find_rule_paths(paths)), "file") if paths else "the built-in rules"
    print_lines([f"No errors in {subject}."])


@rule_commands.command("upgrade")
def upgrade_files(paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files or directories.")]) -> None:
    """Migrate rule files from an earlier release. Each changed file gets a .bak copy.

    Exits 1 if an edit to a built-in rule must be applied again.
    """
    upgraded_files = list(upgrade_rules(paths))
    lines = [f"upgraded {file.path}; the original is {file.backup_path.name}" for file in upgraded_files]
    print_lines(lines or ["Nothing to upgrade."])
    conflicting_files = [file for file in upgraded_files if file.conflict_count]
    for file in conflicting_files:
        edits = format_count(file.conflict_count, "edit")
        print_warning(f"{file.path}: {edits} could not be applied; see the comments at its end")
    check_rules(paths)
    if conflicting_files:
        raise Exit(EXIT_DIFFERENCES)


@rule_commands.command("list")
def list_relations(
    word: Annotated[str, Argument(metavar="[WORD]", help="A relation to show in full, or a word to search for.")] = "",
    rules: RulePaths = None,
    with_helpers: Annotated[bool, Option("--all", help="Include the built-in helper relations.")] = False,
    format: Annotated[Literal["text", "json", "markdown"], Option(help="Markdown is the reference page.")] = "text",
) -> None:
    """Describe the public relations, and your own."""
    program = check_rules(_get_rule_paths(rules))
    exact_match = program.relations.get(word)
    relations = [exact_match] if exact_match else search_relations(program, word, with_helpers)
    if format == "json":
        print_json([describe_relation(relation) for relation in relations])
    elif format == "markdown":
        print_lines(format_markdown(relations))
    else:
        print_lines(format_description(exact_match) if exact_match else format_listing(relations))


def _get_rule_paths(paths: list[Path] | None) -> list[Path]:
    return paths or [Path(path) for path in read_settings().rules]


@rule_commands.command("test")
def run_cases(
    path: Annotated[Path, Argument(metavar="PATH", help="A case, or a directory with cases at any depth.")],
    rules: RulePaths = None,
    update: Annotated[bool, Option("--update", help="Rewrite the expectations that differ.")] = False,
    all_rules: Annotated[bool, Option("--all-rules", help="Also list built-in rules that no case fires.")] = False,
) -> None:
    """Run golden cases, and list the rules that none of them fires.

    A case is a directory with export.json, export/, export.zip, or a file export.path that holds an export's path.
    Its expected/ has a .tsv file for each relation to check.

    \b
    Examples:
      flowx-rules rules test cases --rules tuning.dl --update
      flowx-rules rules test cases --rules tuning.dl
    """
    progress.start_display()
    results = [run_case(case, rules or (), update) for case in find_cases(path)]
    counts = Counter({"passed": 0, "updated": 0, "failed": 0})
    for result in results:
        if result.passed:
            counts["passed"] += 1
            continue
        is_updated = update and not result.error
        counts["updated" if is_updated else "failed"] += 1
        heading = f"{'updated' if is_updated else 'FAILED'} {result.case.as_posix()}"
        details = result.format_summary() if is_updated else result.format_lines()
        print_lines([heading, *("  " + line.replace("\t", "  ") for line in details)])
    if unfired := find_unfired_rules(results, all_rules):
        print_lines([f"No case fires {format_count(len(unfired), 'rule')}:", *(f"  {rule}" for rule in unfired)])
    totals = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    print_lines([f"{format_count(len(results), 'case')}: {totals}"])
    if counts["failed"]:
        raise Exit(EXIT_DIFFERENCES)
