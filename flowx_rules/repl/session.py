"""A shell session without a terminal: it takes an entry and returns the lines of its output."""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.common.files import read_text, write_atomically
from flowx_rules.common.formatting import align_columns, format_count, format_query_result
from flowx_rules.datalog import Pattern, RuleFile, format_fact, parse_file, render_why_not
from flowx_rules.errors import FlowxError, resolve_name
from flowx_rules.explanations.selectors import get_lineage
from flowx_rules.inventory.diff import compare_edges, has_changes
from flowx_rules.repl import input_parser
from flowx_rules.reports.text.diff import format_diff_text
from flowx_rules.rule_loader import SUFFIX, read_built_in_rules, read_rule_files
from flowx_rules.rule_tools import documentation
from flowx_rules.rule_tools.name_checks import find_mistyped_relations, find_mistyped_values
lazy from flowx_rules.analyzers.impact import impact
lazy from flowx_rules.explanations.edges import format_explanation
lazy from flowx_rules.explanations.proofs import format_proof
lazy from flowx_rules.explanations.provenance import Provenance
lazy from flowx_rules.reports.text.impact import ImpactView

_FACT_START = re.compile(r"[a-z]\w*\(")
_IMPACT_OPTION = re.compile(r"(?:^|\s)--(?:all|depth[\s=]+(?P<depth>[1-9][0-9]{0,8}))(?!\S)")
_EDGE_RELATIONS = ("data_edge", "candidate_edge")

_EXAMPLES = (
    ('calls(Caller, _, "Load", _)', "Query. Capitalised words are variables, and _ is any value."),
    ("writes(P, A, L), !reads(_, _, L)", 'A comma is "and", and ! is "there is no".'),
    ("pipeline(P, _), N = count : { activity(P, _, _) }", "Count."),
    ('same_store("Warehouse", "Replica").', "Add a fact: it ends with a period."),
    ("idle(P) :- pipeline(P, _), !starts(_, P).", "Add a rule. It may span lines."),
)


class ShellSession:
    """`run` raises FlowxError for a bad entry. An error or an interruption leaves the session unchanged."""

    def __init__(self, analysis: Analysis, row_limit: int = 0) -> None:
        self.analysis = analysis
        self.is_closed = False
        self._row_limit = row_limit
        self._rule_paths = [Path(path) for path in analysis.options.rules]
        self._saved_files: Sequence[RuleFile] = analysis.rule_files
        self._unsaved_files: Sequence[RuleFile] = ()
        self._last_question = ""
        self._initial_lineage = self._lineage = get_lineage(analysis)

    def run_entry(self, entry: str) -> list[str]:
        entry = entry.strip()
        if input_parser.is_blank(entry):
            return []
        if input_parser.is_command(entry):
            return self._run_command(*entry.split(maxsplit=1))
        if input_parser.is_statement(entry):
            return self._add_statement(entry)
        return self._run_query(entry)

    def read_rules(self) -> list[RuleFile]:
        return read_rule_files(self._rule_paths)

    def reload_rules(self) -> list[str]:
        """Read the rule files again, and return the edges that change."""
        return self._replace_rules(self.read_rules(), self._unsaved_files, always_report=True)

    def _run_command(self, name: str, argument: str = "") -> list[str]:
        command = COMMANDS[resolve_name(name, COMMANDS, "there is no command")]
        if not command.argument:
            if argument:
                raise FlowxError(f"{name} takes no argument")
            return command.run(self)
        if not argument and not command.argument.startswith("["):
            raise FlowxError(f"{name} takes {command.argument}")
        return command.run(self, argument)

    def _run_query(self, goal: str) -> list[str]:
        header, rows = self.analysis.database.query(goal)
        if not rows:
            return [*format_query_result(header, rows), *find_mistyped_values(self.analysis, goal)]
        if 0 < self._row_limit < len(rows):
            *table, _ = format_query_result(header, rows[: self._row_limit])
            return [*table, f"({self._row_limit:,} of {format_count(len(rows), 'row')}; :limit 0 shows all)"]
        return format_query_result(header, rows)

    def _add_statement(self, statement: str) -> list[str]:
        file = RuleFile(f"typed-{len(self._unsaved_files) + 1}", statement)
        heads = sorted({rule.head.name for rule in parse_file(file).rules if not rule.is_fact})
        changes = self._replace_rules(self._saved_files, [*self._unsaved_files, file], new_relations=heads)
        sizes = [f"{name} has {format_count(len(self.analysis.database.rows(name)), 'row')}." for name in heads]
        return [" ".join(["Added.", *sizes]), *changes]

    def _replace_rules(
        self,
        saved_files: Sequence[RuleFile],
        unsaved_files: Sequence[RuleFile],
        new_relations: Sequence[str] = (),
        always_report: bool = False,
    ) -> list[str]:
        """Switch to these rules, and return the new warnings and the edges that change."""
        analysis = self.analysis.copy_with_rules([*saved_files, *unsaved_files])
        analysis.database.derive_relations(*new_relations)
        lineage = get_lineage(analysis)
        difference = compare_edges(self._lineage, lineage)
        known_warnings = set(_collect_warnings(self.analysis))
        lines = [f"warning: {warning}" for warning in _collect_warnings(analysis) if warning not in known_warnings]
        if always_report or has_changes(difference):
            lines += format_diff_text(difference)
        # Everything that can fail comes before these assignments.
        self.analysis, self._lineage = analysis, lineage
        self._saved_files, self._unsaved_files = saved_files, unsaved_files
        return lines

    def _explain_question(self, question: str, full: bool = False) -> list[str]:
        if _FACT_START.match(question):
            lines = self._explain_fact(*self.analysis.program.parse_pattern(question), full)
        else:
            lines = format_explanation(self.analysis, *_parse_two_names(question), full, expander=":expand")
        self._last_question = question
        return lines

    def _explain_fact(self, relation: str, pattern: Pattern, full: bool) -> list[str]:
        analysis = self.analysis
        answer = analysis.database.explain_absence(relation, pattern)
        if answer.holds is not None:
            proof = format_proof(analysis, relation, answer.holds, full)
            lines = [format_fact(relation, answer.holds), *proof]
            if not full and proof != format_proof(analysis, relation, answer.holds, full=True):
                lines.append("Routine steps are folded; :expand shows them all.")
            return lines
        lines = render_why_not(answer, Provenance(analysis).get_file).split("\n")
        if relation in _EDGE_RELATIONS:
            producer, consumer = _format_selector(*pattern[:2]), _format_selector(*pattern[2:4])
            if producer and consumer:
                lines += ["", *format_explanation(analysis, producer, consumer, full, expander=":expand")]
        return lines

    def _expand_proof(self) -> list[str]:
        if not self._last_question:
            raise FlowxError("ask :why first")
        return self._explain_question(self._last_question, full=True)

    def _show_impact(self, argument: str) -> list[str]:
        depths = [match["depth"] for match in _IMPACT_OPTION.finditer(argument)]
        target = _IMPACT_OPTION.sub("", argument).strip()
        if len(target) > 1 and target[0] == target[-1] and target[0] in "\"'":
            target = target[1:-1]
        depth = next((int(digits) for digits in depths if digits), None)
        return ImpactView(show_all=None in depths).render_result(impact(self.analysis, target, depth))

    def _list_relations(self, word: str) -> list[str]:
        return list(documentation.format_listing(documentation.search_relations(self.analysis.program, word)))

    def _describe_relation(self, name: str) -> list[str]:
        heading, *body = documentation.format_description(self.analysis.program.get_relation(name))
        return [f"{heading}  {format_count(len(self.analysis.database.rows(name)), 'row')}", *body]

    def _list_unsaved(self) -> list[str]:
        return [*file.text.split("\n") for file in self._unsaved_files] or ["Nothing is unsaved."]

    def _undo_statement(self) -> list[str]:
        if not self._unsaved_files:
            raise FlowxError("there is no typed fact or rule to undo")
        *remaining, last = self._unsaved_files
        return [f"Removed {' '.join(last.text.split())}", *self._replace_rules(self._saved_files, remaining)]

    def _save_statements(self, name: str) -> list[str]:
        path = Path(name.strip("\"'")).expanduser()
        if not self._unsaved_files:
            raise FlowxError("there is no typed fact or rule to save")
        if path.suffix.lower() != SUFFIX:
            raise FlowxError(f"{path}: a rule file's name ends in {SUFFIX}")
        existing_text = ""
        if path.exists():
            # Raises if the file would not load with the new statements, before anything is written.
            self.analysis.copy_with_rules([*read_rule_files([*self._rule_paths, path]), *self._unsaved_files])
            existing_text = read_text(path).replace("\r\n", "\n").rstrip() + "\n\n"
        elif path.name.lower() in read_built_in_rules():
            raise FlowxError(f"{path}: a file of this name would replace a built-in one; choose another")
        new_text = "".join(f"{file.text}\n" for file in self._unsaved_files)
        write_atomically(path, existing_text.lstrip() + new_text, is_update=True)
        entries = format_count(len(self._unsaved_files), "entry")
        self._rule_paths.append(path)
        changes = self._replace_rules(self.read_rules(), ())
        return [f"Saved {entries} to {path}. Later runs need --rules {shlex.quote(str(path))}", *changes]

    def _show_diff(self) -> list[str]:
        return format_diff_text(compare_edges(self._initial_lineage, self._lineage))

    def _show_profile(self) -> list[str]:
        return list(documentation.format_profile(self.analysis.database))

    def _set_row_limit(self, number: str) -> list[str]:
        if not re.fullmatch("[0-9]{1,9}", number):
            raise FlowxError(":limit takes a number of rows, or 0 for all")
        self._row_limit = int(number)
        return []

    def _show_help(self) -> list[str]:
        commands = [(f"{name} {command.argument}", command.help) for name, command in COMMANDS.items()]
        return [*align_columns(_EXAMPLES), "", *align_columns(commands)]

    def _close_session(self) -> list[str]:
        self.is_closed = True
        return []


class ShellCommand(NamedTuple):
    run: Callable[..., list[str]]
    argument: str
    help: str


_QUESTION = "FACT | PRODUCER CONSUMER"

COMMANDS = {
    ":why": ShellCommand(ShellSession._explain_question, _QUESTION, "Prove a fact, or the edges between two names."),
    ":whynot": ShellCommand(ShellSession._explain_question, _QUESTION, "Show where the rules fail to derive it."),
    ":expand": ShellCommand(ShellSession._expand_proof, "", "Show the last proof with every step."),
    ":impact": ShellCommand(
        ShellSession._show_impact, "THING [--depth N] [--all]", "Show what is upstream and downstream."
    ),
    ":relations": ShellCommand(ShellSession._list_relations, "[WORD]", "List the relations, or those about a word."),
    ":describe": ShellCommand(ShellSession._describe_relation, "RELATION", "Show its columns, meaning and rules."),
    ":typed": ShellCommand(ShellSession._list_unsaved, "", "List the typed facts and rules that are not saved."),
    ":undo": ShellCommand(ShellSession._undo_statement, "", "Remove the last of them."),
    ":save": ShellCommand(ShellSession._save_statements, "FILE", "Append them to a rule file."),
    ":reload": ShellCommand(
        ShellSession.reload_rules, "", "Read the rule files again, and show the edges that change."
    ),
    ":diff": ShellCommand(ShellSession._show_diff, "", "Show the edges that changed since the shell started."),
    ":profile": ShellCommand(ShellSession._show_profile, "", "Show time and rows for the slowest rules."),
    ":limit": ShellCommand(ShellSession._set_row_limit, "ROWS", "Show at most ROWS rows of an answer; 0 for all."),
    ":help": ShellCommand(ShellSession._show_help, "", "Show this help."),
    ":quit": ShellCommand(ShellSession._close_session, "", "Exit, as Ctrl-D does."),
}


def _collect_warnings(analysis: Analysis) -> list[str]:
    return [*analysis.warnings, *find_mistyped_relations(analysis.program)]


def _format_selector(pipeline: object, activity: object) -> str:
    """Return the name for two columns of a pattern, in which None is any value."""
    if not pipeline:
        return ""
    return f"{pipeline}/{activity}" if activity else str(pipeline)


def _parse_two_names(text: str) -> tuple[str, str]:
    try:
        producer, consumer = shlex.split(text)
    except ValueError:
        raise FlowxError('give one fact, or two names; quote a name with a space, as in "Load/Copy rows"') from None
    return producer, consumer
