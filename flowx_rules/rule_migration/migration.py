"""Rewrites version 1 rule files for the current built-in rules."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from flowx_rules.datalog import RuleFile
from flowx_rules.rule_migration.statements import Statement, list_relations, rename_relations, split_statements
from flowx_rules.rule_migration.version_1 import read_version_1_rules


class MigratedFile(NamedTuple):
    text: str
    # Version 1 rules that the user had removed or changed, and that the current file does not have in that form.
    conflicts: list[Statement]


def get_base_name(file: RuleFile) -> str:
    return PurePosixPath(file.name).name.lower()


class Migration:
    """Migrates `user_files` together, since a relation that one of them declares is the user's in all of them."""

    def __init__(self, user_files: Sequence[RuleFile], built_in_files: Mapping[str, RuleFile]) -> None:
        self._old = read_version_1_rules()
        self._built_in_files = built_in_files
        self._statements = {name: split_statements(file) for name, file in built_in_files.items()}
        self._arities = {item.relation: item.arity for group in self._statements.values() for item in group}
        self._user_statements = [item for file in user_files for item in self._list_added_statements(file)]
        self._retired: set[str] = set()  # Version 1 helpers without a successor.
        self.new_names = self._map_names()
        self._defined = {statement.relation for statement in self._user_statements if statement.is_declaration}

    def is_old_copy(self, file: RuleFile) -> bool:
        """Tell whether `file` is a copy, edited or not, of a version 1 built-in file."""
        name = get_base_name(file)
        old_texts = {statement.text for statement in self._old.statements.get(name, ())}
        old_texts -= {statement.text for statement in self._statements.get(name, ())}
        if not old_texts or ".public" in file.text:
            return False
        return any(statement.text in old_texts for statement in split_statements(file))

    def migrate_file(self, file: RuleFile) -> MigratedFile:
        if self.is_old_copy(file):
            text, conflicts = self._merge_edits(file)
            user_text = "".join(statement.text for statement in self._list_added_statements(file))
        else:
            text, conflicts = rename_relations(file.text, self.new_names), []
            user_text = file.text
        if definitions := "\n".join(self._iter_retired_definitions(user_text)):
            text += f"\n// Helper relations of flowx-rules 0.1.0 that this file uses.\n{definitions}\n"
        return MigratedFile(text, conflicts)

    def _list_added_statements(self, file: RuleFile) -> list[Statement]:
        copied = self._old.statements[get_base_name(file)] if self.is_old_copy(file) else []
        copied_keys = {statement.key for statement in copied}
        return [statement for statement in split_statements(file) if statement.key not in copied_keys]

    def _map_names(self) -> dict[str, str]:
        """Return the current name of each version 1 helper, and a new one for each user relation that now clashes."""
        new_names = {}
        for name, arity in self._old.arities.items():
            successor = self._old.renamed_relations.get(name, name)
            if self._arities.get(successor) != arity:
                self._retired.add(name)
                successor = f"{name}_v1"
            if successor != name:
                new_names[name] = successor
        for statement in self._user_statements:
            name = statement.relation
            if name in new_names and (statement.is_declaration or statement.arity != self._old.arities[name]):
                del new_names[name]
                self._retired.discard(name)
            elif name not in self._old.arities and self._arities.get(name, statement.arity) != statement.arity:
                new_names[name] = f"user_{name}"
        return new_names

    def _merge_edits(self, file: RuleFile) -> MigratedFile:
        """Apply to the current built-in file what the user added to, and removed from, its version 1 copy."""
        name = get_base_name(file)
        kept = split_statements(file)
        kept_keys = {statement.key for statement in kept}
        kept_relations = {statement.relation for statement in kept if not statement.is_declaration}
        current = [statement for statement in self._statements.get(name, ()) if not statement.is_declaration]
        text = self._built_in_files[name].text if name in self._built_in_files else ""
        conflicts = []
        for removed in self._old.statements[name]:
            if removed.is_declaration or removed.key in kept_keys:
                continue
            key = removed._replace(text=rename_relations(removed.text, self.new_names)).key
            relation = self.new_names.get(removed.relation, removed.relation)
            if removed.relation in kept_relations:
                successors = [statement for statement in current if statement.key == key]
            else:
                successors = [statement for statement in current if statement.relation == relation]
            if not successors:
                conflicts.append(removed)
            for successor in successors:
                text = text.replace(f"\n{successor.text}", "", 1)
        for added in self._list_added_statements(file):
            text += f"\n{added.comment}{rename_relations(added.text, self.new_names)}\n"
        return MigratedFile(text, conflicts)

    def _iter_retired_definitions(self, text: str) -> Iterator[str]:
        """Yield the version 1 statements of the retired helpers that `text` needs, once for all files."""
        pending = list_relations(text)
        while pending:
            name = pending.pop()
            if name not in self._retired or self.new_names[name] in self._defined:
                continue
            self._defined.add(self.new_names[name])
            for statements in self._old.statements.values():
                for statement in statements:
                    if statement.relation == name:
                        pending += list_relations(statement.text)
                        yield rename_relations(statement.text, self.new_names)
