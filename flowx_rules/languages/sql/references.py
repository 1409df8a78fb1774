"""What one statement names, before any variable, temporary table or definition is resolved."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from flowx_rules.languages.sql.effects import FileReference, Target, UnresolvedReason
from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql.tokens import Token

_DUMMY_TABLES: dict[str, set[Name]] = {
    "oracle": {("DUAL",), ("SYS", "DUAL")},
    "snowflake": {("DUAL",)},
    "mysql": {("dual",)},
    "generic": {("dual",)},
    "db2": {("SYSIBM", "SYSDUMMY1"), ("SYSIBM", "DUAL"), ("DUAL",)},
    "hana": {("DUMMY",), ("SYS", "DUMMY")},
}
_MAX_NAME_PARTS = 4
_URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^/@:]*:(?!\d+/)[^@]*@)?(?:[^/?]*@)?")
_CONTAINER_IN_URL = re.compile(r"(?:abfs|wasb)s?://[^/:@]*@[^/@]*(?:/|$)", re.IGNORECASE)


class CreatedObject(NamedTuple):
    kind: Literal["temporary", "view", "table", "database"]
    name: Name
    location: FileReference | None = None


class NamespaceChange(NamedTuple):
    """The effect of USE and the like. None leaves a default as it is."""

    database: str | None = None
    schema: str | None = None
    fallback_schemas: tuple[str, ...] = ()  # The rest of a search path.


class SqlReferences(Struct):
    """Every read feeds every write and clear, unless the statement has `moves`."""

    dialect: str
    is_in_routine: bool = False
    reads: list[Target] = field(default_factory=list)
    writes: list[Target] = field(default_factory=list)
    clears: list[Target] = field(default_factory=list)
    moves: list[tuple[Name, Name]] = field(default_factory=list)  # The old and new names of renames and swaps.
    events: set[str] = field(default_factory=set)  # INSERT, UPDATE or DELETE: the triggers that it fires.
    table_functions: list[Name] = field(default_factory=list)
    scalar_functions: list[Name] = field(default_factory=list)  # Built-in ones included.
    unresolved: set[UnresolvedReason] = field(default_factory=set)
    created: CreatedObject | None = None
    namespace: NamespaceChange | None = None
    sole_table: Target | None = None  # Of a view: the table that a write through it changes.
    is_drop: bool = False  # A drop, unlike a DELETE, does not reach through a view.

    @property
    def can_select_into_table(self) -> bool:
        """In other contexts, SELECT INTO assigns variables."""
        if self.dialect in ("postgres", "redshift"):
            return not self.is_in_routine
        return self.dialect in ("tsql", "generic")

    def add_read(self, target: Target) -> None:
        self._add_target(self.reads, target)

    def add_write(self, target: Target) -> None:
        self._add_target(self.writes, target)

    def add_clear(self, target: Target) -> None:
        self._add_target(self.clears, target)

    def add_move(self, source: Name, destination: Name) -> None:
        self.add_read(source)
        self.add_write(destination)
        if source in self.reads and destination in self.writes:
            self.moves.append((source, destination))

    def add_file_reads(self, paths: Sequence[Token], data_source: str = "", file_format: str = "") -> None:
        """Add each string of `paths`, a comma-separated list."""
        for path in paths:
            if path.is_string:
                self.add_read(make_file_reference(path.text, data_source, file_format))
            elif path.word != ",":
                self.unresolved.add(UnresolvedReason.RUN_TIME if path.is_slot else UnresolvedReason.STAGE)

    def _add_target(self, targets: list[Target], target: Target) -> None:
        if not isinstance(target, FileReference) and (not target or not target[-1] or len(target) > _MAX_NAME_PARTS):
            self.unresolved.add(UnresolvedReason.STATEMENT)
        elif target not in _DUMMY_TABLES.get(self.dialect, ()):
            targets.append(target)


def make_file_reference(
    path: str, data_source: str = "", file_format: str = "", *, is_directory: bool = False
) -> FileReference:
    """Return a reference to `path` without its credentials. A Snowflake `@stage/path` names its data source."""
    if path.startswith("@"):
        stage, _, path = path[1:].partition("/")
        data_source = stage.rpartition(".")[2].strip('"') or "@"
    if not _CONTAINER_IN_URL.match(path):  # In `abfss://container@account`, no user precedes the `@`.
        path = _URL_CREDENTIALS.sub("", path, count=1)
    return FileReference(path.partition("?")[0].strip(), data_source.lower(), file_format.lower(), is_directory)
