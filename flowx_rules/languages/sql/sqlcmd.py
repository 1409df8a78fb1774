"""A file of SQL, with the commands of its client program applied: SQLCMD's variables and `:r`, MySQL's DELIMITER."""

import re
from collections.abc import Callable
from functools import cached_property

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.source import Segment, SourceText
from flowx_rules.symbolic.slots import make_slot

_COMMAND = re.compile(
    r"^[ \t\ufeff]*+:(setvar|r|on[ \t]+error|connect|out|error|reset|exit)\b([^\r\n]*+)", re.IGNORECASE | re.MULTILINE
)
_VARIABLE = re.compile(r"\$[({]([\w-]++)[)}]")  # Braces mark a placeholder of Flyway or Liquibase.
_ASSIGNMENT = re.compile(r'\s*+(\S++)\s++(?:"((?:[^"]|"")*+)"|(\S++))')
_MYSQL_DELIMITER = re.compile(r"^[ \t]*+DELIMITER[ \t]++(\S++)", re.IGNORECASE | re.MULTILINE)

type IncludeResolver = Callable[[SqlScript, str], SqlScript | None]


class SqlScript:
    """The text is read on first use. `find_variable` gives the value of a SQLCMD variable by lower-case name."""

    def __init__(
        self,
        path: str,
        read_text: Callable[[], str],
        *,
        find_variable: Callable[[str], str | None] = frozendict[str, str]().get,
        resolve_include: IncludeResolver | None = None,
        is_deployed: bool = True,
        report_error: Callable[[FlowxError], None] | None = None,
    ) -> None:
        self.path = path
        self.find_variable = find_variable
        self.is_deployed = is_deployed
        self.read_error: FlowxError | None = None
        self._read_text = read_text
        self._resolve_include = resolve_include
        self._report_error = report_error

    def set_error(self, error: FlowxError) -> None:
        """Record why the script cannot be used."""
        self.read_error = error
        if self._report_error:
            self._report_error(error)

    @cached_property
    def raw_text(self) -> str:
        """Empty, with `read_error` set, if the file cannot be read."""
        try:
            text = self._read_text()
            if len(text) > limits.SCRIPT_CHARACTERS:
                raise FlowxError(f"{self.path}: more than the limit of {limits.SCRIPT_CHARACTERS:,} characters of SQL")
        except FlowxError as error:
            self.set_error(error)
            return ""
        return text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def commands(self) -> list[re.Match[str]]:
        """The SQLCMD commands in `raw_text`, each with its keyword and its argument as groups."""
        return list(_COMMAND.finditer(self.raw_text))

    @cached_property
    def text(self) -> str:
        """The file's own text, with variables substituted and commands removed."""
        return _Expander(self, follows_includes=False).expand_script().text

    def expand_text(self, dialect: str = "tsql") -> SourceText:
        """Return the text as the server receives it, with the files that it includes."""
        if dialect == "tsql":
            return _Expander(self, follows_includes=True).expand_script()
        text = replace_delimiters(self.raw_text) if dialect == "mysql" else self.raw_text
        return SourceText(text, dialect, [Segment(0, SourcePosition(self.path, 1))])

    def find_include(self, path: str) -> SqlScript | None:
        return self._resolve_include(self, path.replace('"', "").strip()) if self._resolve_include else None

    def list_includes(self) -> list[SqlScript]:
        """Return the scripts that this one names with `:r`."""
        paths = [command[2] for command in self.commands if command[1].lower() == "r"]
        return [script for path in paths if (script := self.find_include(path))]

    def list_assignments(self) -> list[tuple[str, str]]:
        """Return the name and value of each `:setvar`."""
        arguments = [command[2] for command in self.commands if command[1].lower() == "setvar"]
        return [assignment for text in arguments if (assignment := _parse_assignment(text))]


def replace_delimiters(text: str) -> str:
    """Replace the statement terminators that MySQL's DELIMITER command selects with semicolons."""
    first, *sections = _MYSQL_DELIMITER.split(text)
    pairs = zip(sections[::2], sections[1::2], strict=True)
    return first + "".join(section.replace(delimiter, ";") for delimiter, section in pairs)


def _parse_assignment(text: str) -> tuple[str, str] | None:
    assignment = _ASSIGNMENT.match(text)
    return (assignment[1].lower(), assignment[3] or assignment[2].replace('""', '"')) if assignment else None


class _Expander:
    def __init__(self, script: SqlScript, *, follows_includes: bool) -> None:
        self._script = script
        self._follows_includes = follows_includes
        self._variables: dict[str, str] = {}
        self._chunks: list[str] = []
        self._segments: list[Segment] = []
        self._length = 0
        self._remaining_characters = len(script.raw_text) + limits.EXPANSION_CHARACTERS

    def expand_script(self) -> SourceText:
        self._append_script(self._script, ())
        return SourceText("".join(self._chunks), "tsql", self._segments)

    def _append_script(self, script: SqlScript, including_scripts: tuple[SqlScript, ...]) -> None:
        text = script.raw_text
        self._remaining_characters -= max(len(text), 1_000)  # So that includes of empty files are bounded too.
        offset, line = 0, 1
        for command in script.commands:
            self._append_text(text[offset : command.start()], SourcePosition(script.path, line))
            line += text.count("\n", offset, command.start())
            offset = command.end()
            keyword, argument = command[1].lower(), self._substitute_variables(command[2])
            if keyword == "setvar" and (assignment := _parse_assignment(argument)):
                self._variables[assignment[0]] = assignment[1]
            elif keyword == "r" and self._follows_includes:
                self._append_include(argument, (*including_scripts, script), SourcePosition(script.path, line))
        self._append_text(text[offset:], SourcePosition(script.path, line))

    def _append_include(self, path: str, including_scripts: tuple[SqlScript, ...], position: SourcePosition) -> None:
        included = including_scripts[-1].find_include(path)
        is_within_limits = len(including_scripts) <= limits.INCLUDE_DEPTH and self._remaining_characters > 0
        if included and included not in including_scripts and is_within_limits:
            self._append_script(included, including_scripts)
        else:  # The slot is read as a statement that is known only at run time.
            self._append_text(f";{make_slot('included file')};", position)

    def _append_text(self, text: str, position: SourcePosition) -> None:
        text = self._substitute_variables(text)
        self._segments.append(Segment(self._length, position))
        self._chunks.append(text)
        self._length += len(text)

    def _substitute_variables(self, text: str) -> str:
        return _VARIABLE.sub(self._get_variable, text)

    def _get_variable(self, reference: re.Match[str]) -> str:
        name = reference[1].lower()
        value = self._variables.get(name) or self._script.find_variable(name) or ""
        self._remaining_characters -= len(value)
        return value if value and self._remaining_characters > 0 else make_slot(f"$({name})")
