"""Splits the shell's input into entries, and classifies each as a command, a statement or a goal."""

import re
from collections.abc import Iterable, Iterator

from flowx_rules.datalog import RuleFile, parse_file

PROMPT = "?- "
CONTINUATION = ".. "

_STRING_OR_COMMENT = re.compile(r'(?P<string>"(?:\\.|[^"\\\n])*")|//.*')


def _strip_strings_and_comments(entry: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: '""' if match["string"] else "", entry).strip()


def is_blank(entry: str) -> bool:
    return not _strip_strings_and_comments(entry)


def is_command(entry: str) -> bool:
    return entry.lstrip().startswith(":")


def is_complete(entry: str) -> bool:
    """An empty line ends any entry, so that an unbalanced bracket cannot block the prompt."""
    code = _strip_strings_and_comments(entry)
    if is_command(entry) or not entry.rpartition("\n")[2].strip():
        return True
    if not code:
        return not entry.lstrip().startswith("///")
    is_open = sum(map(code.count, "({")) > sum(map(code.count, ")}"))
    return not (is_open or code.endswith(",") or (":-" in code and not code.endswith(".")))


def is_statement(entry: str) -> bool:
    """Return whether `entry` is a rule, a declaration or terminated facts. Anything else is a goal."""
    code = _strip_strings_and_comments(entry)
    if ":-" in code or code.startswith(".decl"):
        return True
    parsed = parse_file(RuleFile("entry", entry))
    return not parsed.diagnostics and all(rule.is_fact for rule in parsed.rules)


def split_entries(script: Iterable[str]) -> Iterator[str]:
    """Group the lines of `script` into entries, as the terminal does."""
    lines: list[str] = []
    for line in script:
        lines.append(line.rstrip("\r\n"))
        if is_complete(entry := "\n".join(lines)):
            lines.clear()
            if not is_blank(entry):
                yield entry.strip()
    if not is_blank(entry := "\n".join(lines)):
        yield entry.strip()
