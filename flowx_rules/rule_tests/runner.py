"""Golden cases: directories that each hold an export and its expected results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir
from dataclasses import replace
from difflib import ndiff
from pathlib import Path

from msgspec import Struct, field

from flowx_rules.analysis import Analysis, analyse
from flowx_rules.common.files import read_text, write_atomically
from flowx_rules.common.formatting import escape_line
from flowx_rules.config import read_settings
from flowx_rules.datalog import Rule, RuleErrors, sort_rows
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.repl.input_parser import CONTINUATION, PROMPT, split_entries
from flowx_rules.repl.session import ShellSession
from flowx_rules.rule_loader import read_built_in_rules
from flowx_rules.rule_migration.version_1 import read_version_1_rules

_POINTER = "export.path"
_EXPORTS = ("export.json", "export", "export.zip", _POINTER)
_EXPECTED = Path("expected")
_SCRIPT = Path("shell.in")
_MESSAGES = "stderr.txt"
_ALWAYS_CHECKED = ("control_edge", "data_edge")


class CaseResult(Struct):
    case: Path
    # An error that prevents the comparison and the update.
    error: str = ""
    # By file of `expected/`: the lines added and removed.
    differences: dict[str, list[str]] = field(default_factory=dict)
    # The file path of each rule, and the rules that derived a row.
    user_rules: dict[Rule, str] = field(default_factory=dict)
    built_in_rules: dict[Rule, str] = field(default_factory=dict)
    fired: set[Rule] = field(default_factory=set)

    @property
    def passed(self) -> bool:
        return not (self.error or self.differences)

    def format_summary(self) -> Iterator[str]:
        """Yield the number of added and removed lines for each file."""
        for name, changes in self.differences.items():
            counts = Counter(change[0] for change in changes)
            yield f"{_EXPECTED}/{name}: {counts['+']:,} added, {counts['-']:,} removed"

    def format_lines(self) -> Iterator[str]:
        yield from self.error.splitlines()
        for name, changes in self.differences.items():
            yield f"{_EXPECTED}/{name}"
            yield from (f"  {change}" for change in changes)


def find_cases(path: Path) -> list[Path]:
    if not path.is_dir():
        raise FlowxError(f"{path}: not a directory of cases")
    if cases := list(_iter_cases(path)):
        return cases
    raise FlowxError(f"{path}: no case here; a case is a directory with one of {', '.join(_EXPORTS)}")


def _iter_cases(directory: Path) -> Iterator[Path]:
    if any((directory / name).exists() for name in (*_EXPORTS, _EXPECTED, _SCRIPT)):
        yield directory
        return
    for child in sorted(directory.iterdir()):
        if child.is_dir() and not child.is_symlink() and not child.name.startswith("."):
            yield from _iter_cases(child)


def run_case(case: Path, rules: Sequence[Path] = (), update: bool = False) -> CaseResult:
    """Compare a case with its `expected/`. With `update`, then rewrite the files that differ."""
    result = CaseResult(case)
    added = [Path(os.path.relpath(path.resolve(), case.resolve())) for path in rules]
    # Paths in messages and proofs are then independent of the working directory.
    with chdir(case):
        try:
            for name, lines in _compute_outputs(added, result).items():
                if changes := _compare_output(name, lines):
                    result.differences[name] = changes
                    if update:
                        _write_expectation(name, lines)
        except FlowxError as error:
            result.error = str(error)
    return result


def find_unfired_rules(results: Sequence[CaseResult], with_built_in: bool = False) -> list[str]:
    """List the rules that derived no row in any case. Built-in rules count only if `with_built_in` is set."""
    # Cases reach one file by different paths, so a rule is identified by its file's text and its offset.
    fired = {(rule.span.source.text, rule.span.start) for result in results for rule in result.fired}
    unfired = {
        f"{file}:{rule.line}  {rule.head.name}": None
        for result in results
        for rule, file in (result.user_rules | (result.built_in_rules if with_built_in else {})).items()
        if (rule.span.source.text, rule.span.start) not in fired
    }
    return list(unfired)


def _compute_outputs(added_rules: list[Path], result: CaseResult) -> dict[str, list[str]]:
    """Return the lines that each file of `expected/` should hold."""
    export = _find_export()
    listed = sorted(path.stem for path in _EXPECTED.glob("*.tsv"))
    try:
        options = read_settings()
        case_rules = [path for path in [Path("rules")] if path.is_dir()]
        analysis = analyse(export, replace(options, rules=[*options.rules, *case_rules, *added_rules]))
    except FlowxError as error:
        if listed:  # An update must not replace expected rows with an error message.
            raise
        return {_MESSAGES: _format_error(error)}
    answers = {f"{relation}.tsv": _format_rows(analysis, relation) for relation in (*_ALWAYS_CHECKED, *listed)}
    answers[_MESSAGES] = [escape_line(f"warning: {warning}") for warning in analysis.warnings]
    if _SCRIPT.exists():
        answers["shell.out"] = list(_replay_script(ShellSession(analysis), read_text(_SCRIPT)))
    _record_rules(analysis, result)
    return answers


def _replay_script(session: ShellSession, script: str) -> Iterator[str]:
    for entry in split_entries(script.splitlines()):
        yield from (PROMPT + entry.replace("\n", f"\n{CONTINUATION}")).split("\n")
        try:
            yield from session.run_entry(entry)
        except FlowxError as error:
            yield from _format_error(error)
        yield ""
        if session.is_closed:
            return


def _format_error(error: FlowxError) -> list[str]:
    message = str(error) if isinstance(error, RuleErrors) else f"error: {error}"
    return message.split("\n")


def _find_export() -> Path:
    candidates = [Path(name) for name in _EXPORTS if Path(name).exists()]
    if len(candidates) != 1:
        raise FlowxError(f"a case needs exactly one of {', '.join(_EXPORTS)}")
    if candidates[0].name != _POINTER:
        return candidates[0]
    target = read_text(candidates[0]).strip().replace("\\", "/")
    if not target or "\0" in target or not Path(target).exists():
        raise FlowxError(f"{_POINTER}: it must hold the path of an export, relative to the case's directory")
    return Path(target)


def _format_rows(analysis: Analysis, relation: str) -> list[str]:
    relations = analysis.program.relations
    if relation not in relations:
        # The file can be named for a helper relation of version 1.
        successor = read_version_1_rules().renamed_relations.get(relation, "")
        if successor not in relations:
            suggestion = format_suggestion(relation, relations)
            raise FlowxError(f"{_EXPECTED}/{relation}.tsv: there is no such relation{suggestion}")
        relation = successor
    rows = sort_rows(analysis.database.rows(relation))
    # An empty row must differ from a blank line.
    return ["\t".join(escape_line(str(value)) for value in row).rstrip() or "()" for row in rows]


def _record_rules(analysis: Analysis, result: CaseResult) -> None:
    built_in = {file.text for file in read_built_in_rules().values()}
    for rule in analysis.program.rules:
        if rule.span.source.text in built_in:
            result.built_in_rules[rule] = rule.file
        else:
            result.user_rules[rule] = os.path.normpath(result.case / rule.file)
    result.fired |= analysis.database.get_fired_rules()


def _compare_output(name: str, lines: list[str]) -> list[str]:
    path = _EXPECTED / name
    if not path.exists():
        is_needed = lines or name != _MESSAGES
        return ["(no such file yet)", *(f"+ {line}" for line in lines)] if is_needed else []
    expected, actual = _normalize_lines(read_text(path).split("\n")), _normalize_lines(lines)
    if path.suffix == ".tsv":
        removed, added = set(expected) - set(actual), set(actual) - set(expected)
        return [*(f"- {row}" for row in sorted(removed)), *(f"+ {row}" for row in sorted(added))]
    return [line for line in ndiff(expected, actual) if line[0] in "+-"]


def _normalize_lines(lines: list[str]) -> list[str]:
    """Editors and Git change line ends and trailing space."""
    return [line.rstrip() for line in lines if line.strip()]


def _write_expectation(name: str, lines: list[str]) -> None:
    if name == _MESSAGES and not lines:
        (_EXPECTED / name).unlink()
    else:
        write_atomically(_EXPECTED / name, "".join(f"{line}\n" for line in lines), is_update=True)
