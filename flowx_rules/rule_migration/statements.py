"""Compares and rewrites the statements of rule files as text, which keeps their comments and layout."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from flowx_rules.datalog import Rule, RuleErrors, RuleFile, parse_file
from flowx_rules.datalog.syntax import RelationDeclaration

_TOKEN = re.compile(r'(?P<comment>//.*)|"(?:\\.|[^"\\\n])*"|(?P<relation>[a-z]\w*)(?=\s*\()|(?P<word>\w+)|\S')


class Statement(NamedTuple):
    relation: str  # The relation that it declares or defines.
    arity: int
    is_declaration: bool
    text: str
    comment: str  # The comment lines directly above it.

    @property
    def key(self) -> tuple[str, ...]:
        """Equal for statements that differ only in layout, comments and the names of variables."""
        if self.is_declaration:
            return ".decl", self.relation
        variables: dict[str, str] = {}
        tokens = []
        for match in _TOKEN.finditer(self.text):
            if match["word"] and match[0] != "_" and not match[0][0].islower() and not match[0].isdigit():
                tokens.append(variables.setdefault(match[0], f"V{len(variables)}"))
            elif not match["comment"]:
                tokens.append(match[0])
        return tuple(tokens)


def split_statements(file: RuleFile) -> list[Statement]:
    """Return the statements of `file` in order. Raise RuleErrors for a syntax error."""
    parsed = parse_file(file)
    if parsed.diagnostics:
        raise RuleErrors(parsed.diagnostics)
    statements = []
    previous_end = 0
    nodes: list[RelationDeclaration | Rule] = [*parsed.declarations, *parsed.rules]
    for node in sorted(nodes, key=lambda node: node.span.start):
        comment = node.span.source.text[previous_end : node.span.start].rpartition("\n\n")[2].lstrip()
        previous_end = node.span.end
        if isinstance(node, RelationDeclaration):
            statements.append(Statement(node.name, len(node.columns), True, node.span.text, comment))
        else:
            statements.append(Statement(node.head.name, len(node.head.arguments), False, node.text, comment))
    return statements


def list_relations(text: str) -> list[str]:
    """Return the name of each relation, test and function that `text` applies."""
    return [match[0] for match in _TOKEN.finditer(text) if match["relation"]]


def rename_relations(text: str, new_names: Mapping[str, str]) -> str:
    """Replace the relation names in `text` that are keys of `new_names`. Strings and comments are unchanged."""
    return _TOKEN.sub(lambda match: new_names.get(match["relation"] or "", match[0]), text)
