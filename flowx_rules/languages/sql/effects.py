"""The result of analyzing a SQL text or a procedure call."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql.names import Name


class UnresolvedReason(StrEnum):
    """Why a text may access more than was found. Users see these values, so none quotes the text."""

    RUN_TIME = "a statement or query is known only at run time"
    RUN_TIME_CLAUSE = "a clause that may join other tables is known only at run time"
    DYNAMIC = "dynamic SQL that cannot be followed"
    MALFORMED = "a quote, comment or bracket is not closed"
    TOO_DEEP = "brackets, blocks or calls are nested too deeply"
    TOO_LONG = "more work than the limit for one script or call"
    STATEMENT = "a statement that is not understood"
    REMOTE = "a query that runs on another server"
    TABLE_FUNCTION = "a table-valued function with no definition"
    SCALAR_FUNCTION = "a user-defined function with no definition"
    INDIRECT_WRITE = "a write through a view or query of several tables"
    WRITES_FILES = "a statement that writes files"
    STAGE = "files in a stage or at a path that is not followed"
    DEFAULT_SCHEMA = "the default database or schema is changed"
    FOREIGN_BODY = "a routine that is not written in SQL"


class FileReference(Struct, frozen=True, order=True):
    """A file or directory that a statement names. `path` is relative to `data_source`, if that is set."""

    path: str
    data_source: str = ""
    format: str = ""
    is_directory: bool = False  # False when the statement does not say.


type Target = Name | FileReference

# Stands, among the reads of a transfer, for the rows that a Copy or a data flow passes in.
INPUT_ROWS: Name = ("@input",)


class SqlTransfer(NamedTuple):
    """One write with the reads that feed it, or reads that feed no write."""

    reads: tuple[Target, ...]
    write: Target | None
    is_clear: bool = False  # Rows are only removed from `write`.
    position: SourcePosition | None = None  # None for SQL that is inline in the activity.


class SqlStatement(NamedTuple):
    """One executed statement, for column lineage."""

    text: str
    dialect: str
    position: SourcePosition | None
    routine: Name  # The scope of its variables. Empty at the top level.
    names: frozendict[Name, Name]  # Each permanent table as written, with its qualified name.
    is_result: bool = False
    is_inferred: bool = False


class FollowedDefinition(NamedTuple):
    kind: str
    name: Name
    file: str
    assumption: str = ""  # Why the definition may not be the deployed one.
    database: str = ""  # The database that the reference names, if it names one.


class AmbiguousDefinition(NamedTuple):
    name: Name
    files: tuple[str, ...]


class SqlEffects(Struct, frozen=True):
    """`statements` is in execution order. The other sequences are free of duplicates and in a stable order."""

    transfers: tuple[SqlTransfer, ...] = ()
    result: tuple[Target, ...] = ()  # The reads that feed a result set.
    statements: tuple[SqlStatement, ...] = ()
    procedures: tuple[Name, ...] = ()  # Called, with no definition to follow.
    functions: tuple[Name, ...] = ()  # The same, for user-defined functions.
    followed: tuple[FollowedDefinition, ...] = ()
    ambiguous: tuple[AmbiguousDefinition, ...] = ()
    # Accesses that are known only through a definition or a seed row that is an assumption.
    inferred_reads: frozenset[Target] = frozenset()
    inferred_writes: frozenset[Target] = frozenset()
    original_texts: frozendict[Name, str] = frozendict()  # For each table, a text that has its name unfolded.
    uses_seed_rows: bool = False
    unresolved: tuple[UnresolvedReason, ...] = ()

    @property
    def reads(self) -> list[Target]:
        return sort_targets({read for transfer in self.transfers for read in transfer.reads} - {INPUT_ROWS})

    @property
    def writes(self) -> list[Target]:
        return sort_targets({transfer.write for transfer in self.transfers if transfer.write and not transfer.is_clear})

    @property
    def clears(self) -> list[Target]:
        """Targets that are truncated, deleted from or dropped, and not also written."""
        return sort_targets({transfer.write for transfer in self.transfers if transfer.write and transfer.is_clear})


def sort_targets(targets: set[Target] | frozenset[Target]) -> list[Target]:
    """Return the tables of `targets` in order, then the files."""
    return sorted(targets, key=lambda target: (isinstance(target, FileReference), target))


class SqlSyntaxError(Exception):
    """The text cannot be split into tokens or blocks. `offset` is the index of the offending character."""

    def __init__(self, reason: UnresolvedReason, offset: int) -> None:
        super().__init__(reason)
        self.reason = reason
        self.offset = offset
