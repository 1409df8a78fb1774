"""Splits a script into statements, and a statement into arguments, without parsing their content.

Every repetition here is possessive, so a failed match costs one pass and never backtracks.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from flowx_rules import limits

_STREAM = r"\w++(?:[ \t]*+@\([\w\s,]*+\))?+"
# A string cannot cross the end of a statement, so an unclosed quote invalidates only its own statement.
_ESCAPE_OR_TILDE = rf"\\.|~(?!>[ \t]*+{_STREAM}[ \t\r]*+\n)"
_STRING = rf"'(?:[^'\\~]++|{_ESCAPE_OR_TILDE})*+'"
_BRACED_NAME = r"\{[^{}\n]*+\}"
INTERPOLATION = rf"""\{{(?:[^'"{{}}~]++|{_STRING}|"(?:[^"\\~]++|{_ESCAPE_OR_TILDE})*+"|{_BRACED_NAME})*+\}}"""
_TEMPLATE = rf'"(?:[^"\\~{{]++|{_ESCAPE_OR_TILDE}|{INTERPOLATION})*+"'
_COMMENT = r"//[^\n]*+|/\*(?>.*?\*/)"
_OPAQUE = f"{_STRING}|{_TEMPLATE}|{_BRACED_NAME}|{_COMMENT}"
_CODE = rf"""(?:[^'"{{}}/~]++|{_OPAQUE}|/(?!\*)|~(?!>))*+"""

_BLANK = re.compile(rf"(?:\s++|{_COMMENT})*+", re.DOTALL)
_STATEMENT = re.compile(
    rf"(?P<block>\w++)\s*+\{{(?P<content>{_CODE})\}} | (?P<code>{_CODE})~>\s*+(?P<stream>{_STREAM})",
    re.DOTALL | re.VERBOSE,
)
_HEAD = re.compile(r"(?P<inputs>[\w@]++(?:\s*+,\s*+[\w@]++)*+\s++(?!\())?+(?P<operation>\w++)\s*+\(")
_RESTART = re.compile(rf"~>\s*+(?P<stream>{_STREAM})|\n\}}")
_PUNCTUATION = re.compile(rf"""\([^()\[\]'"{{/]*+\)|[()\[\],]|{_OPAQUE}""", re.DOTALL)


class ScriptError(Exception):
    """Part of a script cannot be parsed or evaluated. The message quotes no script text."""


class Statement(Struct, frozen=True):
    """`<inputs> <operation>(<body> ~> <name>`, or a block such as `parameters{...}`, which has no name."""

    name: str
    operation: str  # In lower case; empty if the statement is malformed.
    inputs: tuple[str, ...]
    body: str  # From just after the opening parenthesis, through the closing one.
    line: int  # The 1-based script line on which `body` starts.
    input_branches: tuple[str, ...] = ()  # For each input `Name@branch`, the branch, or else "".


class ArgumentText(Struct, frozen=True):
    text: str
    lines_before: int  # Line breaks between the start of the body and the argument.


@lru_cache(maxsize=1024)
def get_statements(script: str) -> tuple[Statement, ...]:
    return tuple(split_statements(script))


def split_statements(script: str) -> Iterator[Statement]:
    position, line, malformed_count = 0, 1, 0
    while (start := _skip_blank(script, position)) < len(script):
        line += script.count("\n", position, start)
        if match := _STATEMENT.match(script, start):
            statement = _build_statement(match, line)
        else:
            match = _RESTART.search(script, start)
            statement = Statement(_strip_branches(match["stream"] or "") if match else "", "", (), "", line)
        yield statement
        malformed_count += not statement.operation
        if not match or malformed_count == limits.UNREADABLE_FLOW_STATEMENTS:
            return
        position = match.end()
        line += script.count("\n", start, position)


@lru_cache(maxsize=4096)
def split_arguments(body: str) -> tuple[ArgumentText, ...]:
    """Split `body` at its top-level commas."""
    arguments = []
    depth = start = counted_until = line_count = 0
    for match in _PUNCTUATION.finditer(body):
        punctuation = match[0]
        if punctuation in ("(", "["):
            depth += 1
        elif depth and punctuation in (")", "]"):
            depth -= 1
        elif not depth and punctuation in (",", ")"):
            start = _skip_blank(body, start)
            line_count += body.count("\n", counted_until, start)
            arguments.append(ArgumentText(body[start : match.start()], line_count))
            counted_until, start = start, match.end()
            if punctuation == ")":
                if _skip_blank(body, start) == len(body):
                    return tuple(arguments)
                break
    raise ScriptError("the brackets are unbalanced")


def _build_statement(match: re.Match[str], line: int) -> Statement:
    if match["block"]:
        return Statement("", match["block"].lower(), (), match["content"] + ")", line)
    name, code = _strip_branches(match["stream"]), match["code"]
    head = _HEAD.match(code)
    if not head:
        return Statement(name, "", (), "", line)
    references = head["inputs"].split(",") if head["inputs"] else ()
    inputs = tuple(map(_strip_branches, references))
    branches = tuple(reference.partition("@")[2].strip() for reference in references)
    body_line = line + head[0].count("\n")
    return Statement(name, head["operation"].lower(), inputs, code[head.end() :], body_line, branches)


def _strip_branches(text: str) -> str:
    """Drop the branches from `Name@branch` or `Name@(one, two)`."""
    return text.partition("@")[0].strip()


def _skip_blank(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position
