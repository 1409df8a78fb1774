"""Generates the reference of relations from the `///` comments in rule files."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath
from typing import TypedDict

from flowx_rules.common.formatting import align_columns, format_count, format_table, truncate_text
from flowx_rules.datalog import Database, Program, RelationInfo
from flowx_rules.rule_loader import read_built_in_rules

_MAX_PROFILE_ROWS = 20
_SUMMARY_WIDTH = 84

_PAGE_HEADER = """\
# Relations

The public relations, by the file that declares them. Their names and columns are stable across releases. A relation
without rules holds facts, which are recorded from the export or written in rule files. `flowx-rules rules list --all`
also lists the helper relations, which can change in any release. This page is generated from the `///` comments:

```sh
flowx-rules rules list --format markdown > docs/relations.md
```"""


class RelationDescription(TypedDict, closed=True):
    name: str
    columns: list[str]
    description: str
    declared: str
    rules: list[str]
    public: bool


def format_signature(relation: RelationInfo) -> str:
    return f"{relation.name}({', '.join(column.name for column in relation.columns)})"


def search_relations(program: Program, word: str = "", with_helpers: bool = False) -> list[RelationInfo]:
    """Return the relations whose name or description contains `word`, in file order.

    Built-in helper relations are included only if `with_helpers` is set, or if no other relation matches.
    """
    matches = [
        relation
        for relation in program.relations.values()
        if word.casefold() in f"{relation.name} {relation.doc}".casefold()
    ]
    if not with_helpers:
        matches = [relation for relation in matches if not _is_built_in_helper(relation)] or matches
    matches = matches or [program.get_relation(word)]
    return sorted(matches, key=lambda relation: (_get_file_name(relation), relation.span.start))


def _is_built_in_helper(relation: RelationInfo) -> bool:
    return not relation.is_public and _get_file_name(relation) in read_built_in_rules()


def _get_file_name(relation: RelationInfo) -> str:
    return PurePosixPath(relation.file).name


def format_listing(relations: list[RelationInfo]) -> Iterator[str]:
    for file_name, group in groupby(relations, key=_get_file_name):
        yield file_name
        summaries = [
            (relation.name, truncate_text(relation.doc.partition(". ")[0].rstrip("."), _SUMMARY_WIDTH))
            for relation in group
        ]
        yield from (f"  {line}" for line in align_columns(summaries))


def format_description(relation: RelationInfo) -> Iterator[str]:
    yield f"{format_signature(relation)}  {relation.span}"
    if relation.doc:
        yield f"  {relation.doc}"
    for rule in relation.rules:
        yield from ("", f"// {rule.span}", *rule.text.split("\n"))


def format_markdown(relations: list[RelationInfo]) -> Iterator[str]:
    yield from _PAGE_HEADER.split("\n")
    for file_name, group in groupby(relations, key=_get_file_name):
        yield from ("", f"## {file_name}", "", "| Relation | Rules | Meaning |", "|---|---|---|")
        for relation in group:
            meaning = relation.doc.replace("|", "\\|")
            yield f"| `{format_signature(relation)}` | {len(relation.rules) or ''} | {meaning} |"


def describe_relation(relation: RelationInfo) -> RelationDescription:
    return {
        "name": relation.name,
        "columns": [column.name for column in relation.columns],
        "description": relation.doc,
        "declared": str(relation.span),
        "rules": [str(rule.span) for rule in relation.rules],
        "public": relation.is_public,
    }


def format_profile(database: Database) -> Iterator[str]:
    """Format the slowest of the rules that have run, and the totals."""
    profiles = database.get_profiles()
    rows = [
        (f"{profile.seconds * 1000:.1f}", f"{profile.rows:,}", profile.rule.head.name, profile.rule.span)
        for profile in profiles[:_MAX_PROFILE_ROWS]
    ]
    yield from format_table(("ms", "Rows", "Relation", "Rule"), rows)
    milliseconds = 1000 * sum(profile.seconds for profile in profiles)
    row_count = format_count(sum(profile.rows for profile in profiles), "row")
    yield f"Total: {milliseconds:.0f} ms and {row_count} from {format_count(len(profiles), 'rule')}."
