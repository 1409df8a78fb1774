"""Selects the scripts that can seed a table. Regular expressions do this, so that few scripts are parsed."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from flowx_rules.languages.sql.batches import GO_LINE
from flowx_rules.languages.sql.blocks import Block, parse_blocks
from flowx_rules.languages.sql.effects import SqlSyntaxError
from flowx_rules.languages.sql.headers import DEFINITION_VERBS, NAME_PATTERN
from flowx_rules.languages.sql.keyword_search import iter_keyword_matches
from flowx_rules.languages.sql.names import Name, split_name
from flowx_rules.languages.sql.sqlcmd import SqlScript

_GAP = r"(?:\s++|--[^\n]*+|/\*.{0,5000}?\*/)"  # A header comment can be long.
_SHORT_GAP = r"(?:\s++|--[^\n]{0,200}+|/\*.{0,200}?\*/){0,8}+"  # Bounded, to keep the scan linear.
_TARGET_KEYWORDS = ("EXEC", "CALL", "INSERT", "MERGE", "INTO", "UPDATE", "DELETE", "TRUNCATE", *DEFINITION_VERBS)
_TARGET = re.compile(
    rf"\b(?:(?P<call>EXEC(?:UTE)?|CALL)\b{_SHORT_GAP}(?:@\w++\s*+=\s*+)?"
    rf"|(?:(?P<insert>INSERT|MERGE|INTO)|UPDATE|DELETE|TRUNCATE|(?:ALTER|CREATE|REPLACE|DROP)\s++TABLE)\b{_SHORT_GAP}"
    rf"(?:(?:INTO|FROM|TABLE|IGNORE|OVERWRITE|IF|NOT|EXISTS)\b{_SHORT_GAP}){{0,4}}+)(?P<name>{NAME_PATTERN})",
    re.IGNORECASE | re.DOTALL,
)
_ROUTINE_BATCH = re.compile(
    rf"(?:\A\ufeff?|{GO_LINE.pattern}){_GAP}*+"
    rf"(?:CREATE|ALTER)\s++(?:OR\s++ALTER\s++)?(?:PROC|PROCEDURE|FUNCTION|TRIGGER|VIEW)\b"
    rf"(?:[^\n]++|\n(?!{GO_LINE.pattern}))*+",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
# Numbered migrations and deployment scripts run in a known order. A cleanup script is not part of a deployment.
_ORDERED_NAME = re.compile(r"(?!.*(?:clean|reset|tear_?down|purge|uninstall))(?:v?\d.*|.*deploy.*)", re.IGNORECASE)
_TEST_PATH = re.compile(r"(?:^|[/_. -]|(?<=[a-zA-Z])(?=T))(?:[Tt]ests?|TESTS?|[Ff]ixtures?)/")


class Targets(NamedTuple):
    """The lower-case last name parts of the tables that some code may fill, and of all that it may change."""

    inserted: frozenset[str] = frozenset()
    changed: frozenset[str] = frozenset()


class SeedScript:
    """A script with its included files."""

    def __init__(self, script: SqlScript, dialect: str) -> None:
        self.path = script.path
        self.source = script.expand_text(dialect)
        self.is_ordered = script.is_deployed and bool(_ORDERED_NAME.fullmatch(script.path.rpartition("/")[2]))
        text = self.source.text
        self.top_level_text = _ROUTINE_BATCH.sub("", text) if dialect == "tsql" else text

    @cached_property
    def block(self) -> Block | None:
        """The statements, or None if the script has a syntax error."""
        try:
            return parse_blocks(self.source)
        except SqlSyntaxError:
            return None


def list_seed_scripts(scripts: Iterable[SqlScript], dialect: str) -> list[SeedScript]:
    """Return the `scripts` that are run on their own, and not by `:r`. Test data is not seed data."""
    scripts = [script for script in scripts if not _TEST_PATH.search(script.path)]
    included_scripts = {*script.list_includes() for script in scripts} if dialect == "tsql" else set()
    return [SeedScript(script, dialect) for script in scripts if script not in included_scripts]


def find_targets(text: str, dialect: str) -> tuple[Targets, set[Name]]:
    """Return the tables that `text` itself may change, and the procedures that it calls."""
    inserted, changed, procedures = set(), set(), set()
    for call, insert, name_text in set(map(re.Match.groups, iter_keyword_matches(_TARGET, _TARGET_KEYWORDS, text))):
        name = split_name(name_text, dialect)
        if name and call:
            procedures.add(name[-2:])
        elif name and not name[-1].startswith(("#", "@")):
            changed.add(name[-1].lower())
            if insert:
                inserted.add(name[-1].lower())
    return Targets(frozenset(inserted), frozenset(changed)), procedures
