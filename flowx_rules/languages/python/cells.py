"""Parses a cell: separates magics and shell lines from Python, SQL and other languages."""

import ast
import re
import textwrap
import warnings
from functools import lru_cache
from typing import NamedTuple

lazy from flowx_rules.languages.python.scala import translate_scala

# `%run` is rewritten to a call of this function, with the rest of its line as the argument.
RUN_MAGIC_FUNCTION = "__run_magic__"

_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:(?:#|--|//)[^\n]*)?\n)*[ \t]*(?P<prefix>%%?)(?P<name>[\w-]+)(?P<options>[^\n]*)")
_LINE_MAGIC = re.compile(
    r"(?m)^(?P<indent>[ \t]*)(?P<target>[\w, ]+=[ \t]*)?(?:%{1,2}[A-Za-z]|!(?!=)|pip3? )(?:.*\\\n)*.*"
)
_SHELL_TRANSFER = re.compile(r"(?m)^[ \t!]*(?:azcopy|hdfs dfs|hadoop fs|az storage)\b|/dbfs/|/lakehouse/default/")
_SHELL_LINE = re.compile(r"(?m)^[ \t]*!(?!=|pip|ls ).*")
_LEADING_INDENT = re.compile(r"(?:[ \t]*+\n)*+([ \t]+)[^\s#]")
_SHELL_GAP = "a shell command accesses storage"
_LANGUAGES_BY_MAGIC = {
    **dict.fromkeys(("python", "python3", "py", "pyspark"), "python"),
    **dict.fromkeys(("sql", "sparksql"), "sql"),
    **dict.fromkeys(("scala", "spark"), "Scala"),
    **dict.fromkeys(("r", "sparkr"), "R"),
    "csharp": "C#",
    "tsql": "T-SQL",
}
_SHELL_MAGICS = {"sh", "bash"}
_TEXT_MAGICS = {"md", "md-sandbox", "markdown", "html", "configure", "writefile", "skip"}
# These cell magics run their body as Python.
_WRAPPER_MAGICS = {"time", "timeit", "capture", "prun"}
_FILE_SYSTEM_COMMANDS = {"cp", "mv", "rm", "ls", "head"}


class PythonCode(NamedTuple):
    statements: list[ast.stmt]
    gap: str = ""  # Why the statements may be incomplete.


class SqlCode(NamedTuple):
    text: str


class UnsupportedCode(NamedTuple):
    """A cell that may access data and cannot be analyzed. `line` is relative to the cell."""

    cause: str
    line: int = 1


type CellCode = PythonCode | SqlCode | UnsupportedCode


@lru_cache(maxsize=4096)
def parse_cell(text: str, language: str) -> CellCode:
    """Return the code of a cell whose default language is `language`. Line numbers are preserved."""
    magic = _CELL_MAGIC.match(text)
    if magic is None:
        return _parse_language(text, language)
    name = magic["name"].lower()
    blank_lines = "\n" * text.count("\n", 0, magic.start("prefix"))
    body = text[magic.end() :]
    if name in _LANGUAGES_BY_MAGIC:
        return _parse_language(blank_lines + magic["options"].lstrip() + body, _LANGUAGES_BY_MAGIC[name])
    if name == "run":
        return _parse_python(blank_lines + _join_run_arguments(magic["options"], body))
    if name == "fs":
        return _parse_python(blank_lines + _translate_file_system_magic(magic["options"] + body))
    if name in _SHELL_MAGICS and _SHELL_TRANSFER.search(text):
        return UnsupportedCode(_SHELL_GAP)
    if name in _WRAPPER_MAGICS and magic["prefix"] == "%%":
        return _parse_python(blank_lines + body)
    if name in _SHELL_MAGICS or name in _TEXT_MAGICS or magic["prefix"] == "%%" or language != "python":
        return PythonCode([])
    return _parse_python(text)


def _parse_language(text: str, language: str) -> CellCode:
    if language == "python":
        return _parse_python(text)
    if language == "sql":
        return SqlCode(text)
    has_code = any(line.strip() and not line.lstrip().startswith(("//", "#")) for line in text.splitlines())
    if has_code and language == "Scala":
        return PythonCode(translate_scala(text), "Scala code is analyzed only in part")
    return UnsupportedCode(f"{language} code is not analyzed") if has_code else PythonCode([])


def _parse_python(text: str) -> CellCode:
    code = _parse_module(text)
    if isinstance(code, UnsupportedCode):
        # Magics are rewritten only on failure, since a line of a multi-line string may also start with `%`.
        code = _parse_module(_LINE_MAGIC.sub(_translate_line_magic, _remove_leading_indent(text)))
        if isinstance(code, PythonCode) and any(map(_SHELL_TRANSFER.search, _SHELL_LINE.findall(text))):
            return code._replace(gap=_SHELL_GAP)
    return code


def _remove_leading_indent(text: str) -> str:
    """Remove the indent of the first line from each line that has it, as older versions of IPython do."""
    text = textwrap.dedent(text)
    indent = _LEADING_INDENT.match(text)
    return re.sub(f"(?m)^{indent[1]}", "", text) if indent else text


def _parse_module(text: str) -> CellCode:
    try:
        with warnings.catch_warnings(action="ignore"):
            return PythonCode(ast.parse(text).body)
    except SyntaxError as error:
        return UnsupportedCode("invalid Python syntax", error.lineno or 1)
    except ValueError, RecursionError, MemoryError:
        return UnsupportedCode("the Python parser rejects the code")


def _translate_line_magic(magic: re.Match[str]) -> str:
    command = magic[0].strip()
    if command.startswith("%run "):
        statement = f"{RUN_MAGIC_FUNCTION}({command.removeprefix('%run ')!r})"
    elif magic["target"]:
        statement = f"{magic['target']}input()"
    else:
        statement = "pass"
    return magic["indent"] + statement + "\n" * magic[0].count("\n")


def _join_run_arguments(options: str, body: str) -> str:
    """Move the path and the arguments of `%run` onto one line, since they may continue on the next lines."""
    has_open_arguments = options.count("{") > options.count("}")
    if options.strip() and not has_open_arguments and not body.lstrip().startswith(("$", "{")):
        return f"%run {options}{body}"
    lines = [line for line in (options + body).splitlines() if not line.lstrip().startswith("#")]
    return f"%run {' '.join(lines)}"


def _translate_file_system_magic(text: str) -> str:
    """Rewrite `%fs cp -r a b` as `dbutils.fs.cp("a", "b")`."""
    words = [word.strip("'\"") for word in text.split() if not word.startswith("-")]
    if not words or words[0] not in _FILE_SYSTEM_COMMANDS:
        return ""
    return f"dbutils.fs.{words[0]}(*{words[1:]!r})"
