"""Copies the built-in rules for editing, and checks rule files without an export."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from flowx_rules.common.files import write_atomically
from flowx_rules.datalog import Program
from flowx_rules.facts.declared_accesses import check_declaration_dependencies
from flowx_rules.rule_loader import add_checksum, load_rules, read_built_in_rules, read_rule_files

TUNING_FILE = "tuning.dl"


def copy_rules(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the files that were written to `directory`, and those that already existed and are unchanged."""
    texts = {name: add_checksum(file.text) for name, file in read_built_in_rules().items()}
    texts[TUNING_FILE] = files("flowx_rules.rule_tools").joinpath(TUNING_FILE).read_text()
    existing = {path.name.lower(): path for path in sorted(directory.rglob("*"))}
    written = [directory / name for name in texts if name not in existing]
    for path in written:
        write_atomically(path, texts[path.name])
    return written, [existing[name] for name in texts if name in existing]


def check_rules(paths: Sequence[Path]) -> Program:
    """Raise the errors that any run would raise for the rules in `paths`."""
    program = load_rules(read_rule_files(paths))
    recorded = {name for name, relation in program.relations.items() if Path(relation.file).name.startswith("facts_")}
    check_declaration_dependencies(program, recorded)
    return program
