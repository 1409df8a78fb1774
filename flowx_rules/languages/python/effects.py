"""What a run of a notebook accesses, in the names that its code uses."""

from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec import Struct, field

from flowx_rules.common.source_position import SourcePosition

type AccessKind = Literal["read", "write", "metadata", "delete", "clear"]


class Effect(IntEnum):
    """The most that a call can do."""

    NONE = 0
    ARGUMENT_MUTATION = 1  # It may change a collection that it is given, or it always raises.
    MUTATION = 2  # It may change a variable or an object of its caller.
    ACCESS = 3  # It may access data, leave a gap, or change the Spark session or the run of the notebook.


class Connection(NamedTuple):
    """What the code says about a database outside the Spark catalog. Any field may be empty."""

    address: str = ""  # A JDBC URL or an ODBC connection string. It may hold credentials, so it is never shown.
    linked_service: str = ""
    secret: str = ""  # The name of the secret that holds the address.
    database: str = ""
    connector: str = ""  # A Spark data source such as "snowflake" or "synapsesql".


class PathReference(NamedTuple):
    """A file or directory. Mounts that the run itself creates are already resolved."""

    path: str
    format: str = ""
    is_file: bool = False  # False for Spark, whose writers create a directory of part files.
    is_recursive: bool = False  # The access to a directory includes all its subdirectories.


class TableReference(NamedTuple):
    """A table in the Spark catalog, with `USE` already applied."""

    name: tuple[str, ...]


class DatabaseTable(NamedTuple):
    """A table that is accessed through a connection."""

    connection: Connection
    name: str


class DatabaseQuery(NamedTuple):
    """SQL that is sent through a connection."""

    connection: Connection
    text: str


type Reference = PathReference | TableReference | DatabaseTable | DatabaseQuery
type References = frozenset[Reference]

NO_REFERENCES: References = frozenset()


class CodeTransfer(NamedTuple):
    """One write with the reads that feed it."""

    reads: References
    write: Reference
    position: SourcePosition


class TableDefinition(NamedTuple):
    """A statement that creates or drops a Spark table."""

    table: TableReference
    statement: object  # The DataFrame of a `CREATE TABLE` statement, or None for `DROP TABLE`.
    is_conditional: bool  # It has `IF NOT EXISTS`.
    transfer_count: int  # The number of transfers that precede it.


class Effects(Struct):
    """The result of one run. Each dictionary keeps the order and the position of the first occurrence."""

    accesses: dict[tuple[AccessKind, Reference], SourcePosition] = field(default_factory=dict)
    # Each transfer has the DataFrames that it writes, from which column lineage is derived on demand.
    transfers: dict[CodeTransfer, list[object]] = field(default_factory=dict)
    gaps: dict[tuple[str, SourcePosition], None] = field(default_factory=dict)  # By cause and position.
    code: dict[tuple[str, str, str | None], None] = field(default_factory=dict)  # By kind, name and file.
    assumptions: dict[tuple[str, str], None] = field(default_factory=dict)  # By kind and detail.
    mounts: dict[str, str] = field(default_factory=dict)
    table_locations: dict[tuple[TableReference, PathReference], None] = field(default_factory=dict)
    database_locations: dict[tuple[str, ...], str] = field(default_factory=dict)
    views: dict[TableReference, References] = field(default_factory=dict)
    table_definitions: list[TableDefinition] = field(default_factory=list)
    # The statements that create a Spark table or insert literal rows, each with the last part of the table name.
    seed_statements: dict[str, str] = field(default_factory=dict)
    assumed_words: set[str] = field(default_factory=set)  # The words of values that were taken from the repository.
    exit_value: str | None = None
    is_truncated: bool = False  # The run reached its limit of steps.
