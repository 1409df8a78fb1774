"""Loads the rule files of a run: the built-in ones and the user's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import blake2s
from importlib.resources import files
from pathlib import Path

from flowx_rules.common.cache import load_cached
from flowx_rules.common.files import read_text
from flowx_rules.datalog import Diagnostic, Program, RuleErrors, RuleFile, load_program
from flowx_rules.datalog.syntax import ParsedFile, iter_atoms
from flowx_rules.errors import FlowxError
lazy from flowx_rules.datalog.parser import parse_file
lazy from flowx_rules.rule_migration.migration import Migration, get_base_name
lazy from flowx_rules.rule_migration.version_1 import read_version_1_rules

SUFFIX = ".dl"

# The inventory depends only on the rules in these directories.
_LINEAGE_DIRECTORIES = ("schema", "matching", "lineage")
_CHECKSUM_PREFIX = "// Until you edit this copy, the installed file is used. Checksum: "
_CHECKSUM_LINE = re.compile(rf"^{_CHECKSUM_PREFIX}(\w+)", re.MULTILINE)


@cache
def read_built_in_rules() -> frozendict[str, RuleFile]:
    """Return the built-in rule files by base name."""
    return _read_directories(_list_directories())


def read_lineage_rules() -> list[RuleFile]:
    """Return the built-in rules that the inventory needs."""
    return list(_read_directories(_LINEAGE_DIRECTORIES).values())


def _list_directories() -> list[str]:
    return [entry.name for entry in files("flowx_rules.rules").iterdir() if entry.is_dir()]


def _read_directories(directories: Iterable[str]) -> frozendict[str, RuleFile]:
    return frozendict(sorted({**_read_directory(directory) for directory in directories}.items()))


@cache
def _read_directory(directory: str) -> dict[str, RuleFile]:
    """Return the rule files of one built-in directory, by base name."""
    entries = sorted(files("flowx_rules.rules").joinpath(directory).iterdir(), key=lambda entry: entry.name)
    return {
        entry.name: RuleFile(f"rules/{directory}/{entry.name}", entry.read_text())
        for entry in entries
        if entry.name.endswith(SUFFIX)
    }


def find_rule_paths(paths: Iterable[Path]) -> list[Path]:
    """Expand each directory in `paths` to the rule files in it, at any depth."""
    unique_paths: dict[Path, Path] = {}
    for path in paths:
        members = sorted(file for file in path.rglob("*") if file.suffix.lower() == SUFFIX) if path.is_dir() else [path]
        if not members:
            raise FlowxError(f"{path}: this directory holds no {SUFFIX} file")
        unique_paths |= {file.resolve(): file for file in members}
    return list(unique_paths.values())


def read_rule_files(paths: Iterable[Path] = ()) -> list[RuleFile]:
    """Return the built-in files and those in `paths`. An edited copy of a built-in file replaces it."""
    user_files = [RuleFile(path.as_posix(), read_text(path)) for path in find_rule_paths(paths)]
    user_files = [file for file in user_files if not is_unedited_copy(file)]
    replaced = {Path(file.name).name.lower() for file in user_files}
    if user_files and not replaced.isdisjoint(read_version_1_rules().files):
        user_files = list(_migrate_old_copies(user_files))
    return [*(file for name, file in read_built_in_rules().items() if name not in replaced), *user_files]


def add_checksum(text: str) -> str:
    """Return `text` with a last line by which `is_unedited_copy` recognizes it in any later release."""
    return f"{text}\n{_CHECKSUM_PREFIX}{_compute_checksum(text)}\n"


def is_unedited_copy(file: RuleFile) -> bool:
    checksum = _compute_checksum(_CHECKSUM_LINE.sub("", file.text))
    if match := _CHECKSUM_LINE.search(file.text):
        return match[1] == checksum
    old_text = read_version_1_rules().files.get(get_base_name(file))
    return old_text is not None and _compute_checksum(old_text) == checksum


def _compute_checksum(text: str) -> str:
    """White space does not count, since editors and Git change line ends."""
    return blake2s("".join(text.split()).encode(errors="replace"), digest_size=8).hexdigest()


def _migrate_old_copies(user_files: Sequence[RuleFile]) -> Iterator[RuleFile]:
    """An edited version 1 copy would hold back the current rules, so only its edits are applied."""
    migration = Migration(user_files, read_built_in_rules())
    for file in user_files:
        if not migration.is_old_copy(file):
            yield file
            continue
        text, conflicts = migration.migrate_file(file)
        if conflicts:
            raise FlowxError(
                f"{file.name}: this copy from flowx-rules 0.1.0 edits a rule for `{conflicts[0].relation}` that has "
                f"since changed; run `flowx-rules rules upgrade {file.name}`"
            )
        yield RuleFile(f"{file.name} (upgraded)", text)


def load_rules(rule_files: Sequence[RuleFile]) -> Program:
    """Parse and check `rule_files`. An error about a relation of version 1 points to `rules upgrade`."""
    built_in = _parse_built_in_rules(rule_files)
    user_files = [file for file in rule_files if file not in built_in]
    try:
        program = load_program(rule_files, built_in)
    except RuleErrors as errors:
        if outdated := _find_outdated_names(user_files):
            lines = {diagnostic.span.line for diagnostic in outdated}
            others = [diagnostic for diagnostic in errors.diagnostics if diagnostic.span.line not in lines]
            raise RuleErrors([*outdated, *others]) from None
        raise
    # A rule for a renamed helper is valid, but would silently define a new relation.
    undeclared = {name for name, relation in program.relations.items() if not relation.is_declared}
    old_names = read_version_1_rules().renamed_relations.keys() if user_files else set()
    if undeclared & old_names and (outdated := _find_outdated_names(user_files)):
        raise RuleErrors(outdated)
    return program


def _parse_built_in_rules(rule_files: Sequence[RuleFile]) -> dict[RuleFile, ParsedFile]:
    """Return the syntax trees of the files in each built-in directory that `rule_files` has a file from."""
    parents = {file.name.rpartition("/")[0] for file in rule_files}
    return {**_parse_directory(name) for name in _list_directories() if f"rules/{name}" in parents}


@cache
def _parse_directory(directory: str) -> dict[RuleFile, ParsedFile]:
    members = _read_directory(directory).values()
    source = "\0".join([_read_parser_source(), *(file.name + file.text for file in members)])
    return load_cached(f"rules-{directory}", source, lambda: {file: parse_file(file) for file in members})


@cache
def _read_parser_source() -> str:
    parser_files = [files("flowx_rules.datalog").joinpath(f"{name}.py") for name in ("parser", "syntax", "diagnostics")]
    parser_files.append(files("flowx_rules.grammars").joinpath("datalog.lark"))
    return "\0".join(file.read_text() for file in parser_files)


def _find_outdated_names(user_files: Sequence[RuleFile]) -> list[Diagnostic]:
    parsable_files = [file for file in user_files if not parse_file(file).diagnostics]
    new_names = Migration(parsable_files, read_built_in_rules()).new_names
    diagnostics = []
    for file in parsable_files:
        for rule in parse_file(file).rules:
            for atom in (rule.head, *(atom for atom, _ in iter_atoms(rule.body))):
                if atom.name in new_names:
                    message = f"`{atom.name}` does not mean what it did in flowx-rules 0.1.0"
                    help = f"run `flowx-rules rules upgrade {file.name}` to rename it `{new_names[atom.name]}`"
                    diagnostics.append(rule.build_diagnostic(atom, message, help))
    return diagnostics
