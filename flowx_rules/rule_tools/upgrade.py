"""`rules upgrade`: migrates rule files in place, and keeps a backup of each one that changes."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from flowx_rules.common.files import read_bytes, read_text, write_atomically
from flowx_rules.datalog import RuleFile
from flowx_rules.rule_loader import add_checksum, find_rule_paths, is_unedited_copy, read_built_in_rules
from flowx_rules.rule_migration.migration import Migration, get_base_name
from flowx_rules.rule_migration.statements import Statement

_CONFLICT_NOTE = "Your copy removed or changed this rule of flowx-rules 0.1.0. Apply that edit to the rules above:"


class UpgradedFile(NamedTuple):
    path: Path
    backup_path: Path
    conflict_count: int  # Edits that the user must apply again. The file lists them in comments.


def upgrade_rules(paths: list[Path]) -> Iterator[UpgradedFile]:
    """Upgrade the rule files in `paths`, and yield each one that changed."""
    built_in = read_built_in_rules()
    rule_files = {path: RuleFile(path.as_posix(), read_text(path)) for path in find_rule_paths(paths)}
    migration = Migration([file for file in rule_files.values() if not is_unedited_copy(file)], built_in)
    for path, file in rule_files.items():
        conflicts: list[Statement] = []
        if not is_unedited_copy(file):
            text, conflicts = migration.migrate_file(file)
        elif get_base_name(file) in built_in:
            text = add_checksum(built_in[get_base_name(file)].text)
        else:
            continue  # No built-in file has this name now, and the copy is ignored.
        for conflict in conflicts:
            text += "".join(f"\n// {line}" for line in (_CONFLICT_NOTE, *conflict.text.splitlines())) + "\n"
        if text != file.text:
            backup_path = _write_backup(path)
            write_atomically(path, text, is_update=True)
            yield UpgradedFile(path, backup_path, len(conflicts))


def _write_backup(path: Path) -> Path:
    backup_path = path.with_name(f"{path.name}.bak")
    numbers = count(2)
    while backup_path.exists():
        backup_path = path.with_name(f"{path.name}.{next(numbers)}.bak")
    write_atomically(backup_path, read_bytes(path))
    return backup_path
