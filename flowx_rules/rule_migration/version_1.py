"""The built-in rules of version 1, and how their relations map to the current ones."""

from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files

import msgspec

from flowx_rules.datalog import RuleFile
from flowx_rules.rule_migration.statements import Statement, split_statements


class Version1Rules(msgspec.Struct, dict=True):
    renamed_relations: Mapping[str, str]
    files: Mapping[str, str]  # The text of each file, by base name.

    @cached_property
    def statements(self) -> dict[str, list[Statement]]:
        """The statements of each file, by base name."""
        return {name: split_statements(RuleFile(name, text)) for name, text in self.files.items()}

    @cached_property
    def arities(self) -> dict[str, int]:
        return {statement.relation: statement.arity for group in self.statements.values() for statement in group}


@cache
def read_version_1_rules() -> Version1Rules:
    data = files("flowx_rules.rule_migration").joinpath("version_1.json").read_bytes()
    return msgspec.json.decode(data, type=Version1Rules)
