"""Finds the headers of definitions, and the USE statements, with regular expressions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.languages.sql.definitions import KINDS_BY_KEYWORD, ObjectKind
from flowx_rules.languages.sql.keyword_search import iter_keyword_matches
from flowx_rules.languages.sql.names import Name, split_name

_GAP = r"(?:\s++|--[^\n]{0,200}+|/\*.{0,200}?\*/)++"
_PART = r"""(?:\[[^\]\n]{1,512}+\]|"[^"\n]{1,512}+"|`[^`\n]{1,512}+`|[^\s.,;()\[\]'"`/]{1,512}+)"""
NAME_PATTERN = rf"{_PART}(?:[ \t]*+\.[ \t.]*+{_PART}){{0,3}}+"
USE_LINE = re.compile(rf"^[ \t\ufeff]*+USE\s++({NAME_PATTERN})[ \t;]*+(?:$|GO\b|--)", re.IGNORECASE | re.MULTILINE)
DEFINITION_VERBS = ("CREATE", "ALTER", "DROP", "REPLACE")
_HEADER = re.compile(
    rf"\b(?P<verb>{'|'.join(DEFINITION_VERBS)})"
    rf"{_GAP}(?P<modifiers>(?:(?!CREATE\b)[\w=`'@%]{{1,128}}+{_GAP}){{0,12}}?)"
    rf"(?P<kind>{'|'.join(KINDS_BY_KEYWORD)})\b(?:{_GAP})?(?:IF\s++(?:NOT\s++)?EXISTS\s++)?"
    rf"(?P<name>{NAME_PATTERN}|(?='))",
    re.IGNORECASE | re.DOTALL,
)
_TRIGGER_TABLE = re.compile(rf".{{0,500}}?\bON\b(?:{_GAP})?({NAME_PATTERN})", re.IGNORECASE | re.DOTALL)


class Header(NamedTuple):
    """Text that looks like the start of a definition. It may be in a comment."""

    kind: ObjectKind
    name: Name  # In CREATE TRIGGER, the table. Empty in dynamic SQL that appends the name.
    is_drop: bool
    offset: int


def iter_headers(text: str, dialect: str) -> Iterator[Header]:
    for match in iter_keyword_matches(_HEADER, DEFINITION_VERBS, text):
        kind, verb, name = KINDS_BY_KEYWORD[match["kind"].upper()], match["verb"].upper(), match["name"]
        if kind is ObjectKind.TABLE:
            if verb == "ALTER":
                continue
            if "EXTERNAL" in match["modifiers"].upper() or dialect == "databricks":
                yield Header(ObjectKind.EXTERNAL_TABLE, split_name(name, dialect), verb == "DROP", match.start())
        elif kind is ObjectKind.TRIGGER and verb != "DROP" and (table := _TRIGGER_TABLE.match(text, match.end("name"))):
            name = table[1]
        yield Header(kind, split_name(name, dialect), verb == "DROP", match.start())
