"""Reads statements that create, rename, truncate or drop tables. Each reader gets a cursor after the first word."""

from collections.abc import Sequence

from flowx_rules.languages.sql.effects import FileReference, UnresolvedReason
from flowx_rules.languages.sql.from_items import get_target
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.languages.sql.options import find_option
from flowx_rules.languages.sql.queries import read_query
from flowx_rules.languages.sql.references import CreatedObject, NamespaceChange, SqlReferences, make_file_reference
from flowx_rules.languages.sql.statements import read_object_kind
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens

NAME_PREFIXES = parse_word_set("IF NOT EXISTS ONLY")
_TEMPORARY_MODIFIERS = parse_word_set("TEMP TEMPORARY VOLATILE")
_QUERY_STARTS = parse_word_set("SELECT WITH VALUES TABLE FROM")


def read_create(cursor: Cursor, references: SqlReferences) -> None:
    """Read CREATE, ALTER or REPLACE of anything but a routine."""
    is_alter = cursor.peek_token(-1).word == "ALTER"
    kind = read_object_kind(cursor)
    modifiers = {token.word for token in cursor.tokens[: cursor.index]}
    cursor.skip_words(NAME_PREFIXES)
    if kind == "SESSION":
        if schema := find_option(cursor.get_remaining(), "CURRENT_SCHEMA"):
            references.namespace = NamespaceChange(schema=schema)
        return
    name_token = cursor.consume_token()
    # A global temporary table has a permanent definition. Spark's global temporary view does not.
    is_temporary = bool(modifiers & _TEMPORARY_MODIFIERS) and ("GLOBAL" not in modifiers or kind == "VIEW")
    if is_alter and (kind == "TABLE" or (kind == "VIEW" and cursor.peek_token().word in ("RENAME", "SET"))):
        _read_alter_table(name_token.name, cursor, references)
    elif kind in ("TABLE", "VIEW") and not name_token.name:
        references.unresolved.add(UnresolvedReason.STATEMENT)
    elif kind in ("TABLE", "VIEW"):
        location = parse_location(cursor.get_remaining())
        permanent_kind = CreatedObject("view" if kind == "VIEW" else "table", name_token.name, location)
        references.created = permanent_kind._replace(kind="temporary") if is_temporary else permanent_kind
        _read_contents(name_token, cursor, references, is_external="EXTERNAL" in modifiers)
    elif kind == "SCHEMA" and is_alter and cursor.accept_word("TRANSFER"):
        if cursor.peek_token(1).word != ":" or cursor.accept_word("OBJECT"):  # Other classes are types and the like.
            cursor.skip_words((":",))
            references.add_move(cursor.peek_token().name, name_token.name + cursor.peek_token().name[-1:])
    elif kind in ("SCHEMA", "DATABASE") and references.dialect == "databricks":
        references.created = CreatedObject("database", name_token.name, parse_location(cursor.get_remaining()))


def parse_location(tokens: Sequence[Token]) -> FileReference | None:
    """Return the files that a table definition names with LOCATION or with a `path` option."""
    header = tokens[: find_query_start(tokens)]
    path = find_option(header, "LOCATION", "PATH")
    if not path:
        return None
    cursor = Cursor(header)
    file_format = cursor.peek_token().word if cursor.seek_word("USING") else ""
    return make_file_reference(path, find_option(header, "DATA_SOURCE"), file_format)


def find_query_start(tokens: Sequence[Token]) -> int:
    """Return the index of the query of CREATE TABLE AS or CREATE VIEW, or else the number of `tokens`."""
    previous = ""
    for index, token in enumerate(tokens):
        is_bracketed_query = token.children and token.first_child.word in ("SELECT", "WITH")
        if token.word == "SELECT" or is_bracketed_query:
            return index
        if previous == "AS" and (token.word in _QUERY_STARTS or token.is_group or token.is_slot):
            return index
        previous = token.word
    return len(tokens)


def _read_contents(name_token: Token, cursor: Cursor, references: SqlReferences, *, is_external: bool) -> None:
    target = get_target(name_token, references.dialect)
    remaining = cursor.get_remaining()
    query = remaining[find_query_start(remaining) :]
    location = references.created.location if references.created else None
    if query:
        references.add_write(target)
        if query[0].is_slot:
            references.unresolved.add(UnresolvedReason.RUN_TIME)
        references.sole_table = read_query(query, references)
        if is_external and not location:
            references.unresolved.add(UnresolvedReason.WRITES_FILES)
    elif cursor.peek_token().word == "AS" and [token.word for token in remaining[2:4]] == ["WITH", "DATA"]:  # Teradata
        references.add_move(remaining[1].name, name_token.name)
    elif cursor.seek_word("CLONE") or (references.dialect == "bigquery" and cursor.accept_word("COPY")):
        cursor.accept_word("OF")
        references.add_read(get_target(cursor.consume_token(), references.dialect))
        references.add_write(target)
    elif location and references.created and references.created.kind == "temporary":
        references.add_read(location)
        references.add_write(target)


def _read_alter_table(name: Name, cursor: Cursor, references: SqlReferences) -> None:
    if cursor.accept_word("SWITCH") and cursor.seek_word("TO"):
        references.add_move(name, cursor.consume_token().name)
    elif cursor.accept_word("RENAME") and cursor.accept_word("TO", "AS"):
        add_rename(name, cursor.consume_token().name, references)
    elif cursor.accept_word("SWAP", "EXCHANGE") and cursor.seek_word("WITH"):
        cursor.accept_word("TABLE")
        other = cursor.consume_token().name
        references.add_move(name, other)
        references.add_move(other, name)
    elif cursor.accept_word("APPEND", "ATTACH") and cursor.accept_word("FROM", "PARTITION"):
        references.add_move(cursor.consume_token().name, name)
    elif cursor.accept_word("TRUNCATE"):
        references.add_clear(name)
    elif cursor.accept_word("SET"):
        if cursor.accept_word("SCHEMA"):
            references.add_move(name, cursor.consume_token().name + name[-1:])
        elif name and (location := parse_location(cursor.get_remaining())):
            references.created = CreatedObject("table", name, location)


def add_rename(old_name: Name, new_name: Name, references: SqlReferences) -> None:
    """A load often ends by renaming its work table, which moves the rows to `new_name`."""
    references.add_move(old_name, old_name[:-1] + new_name if len(new_name) == 1 else new_name)


def read_rename(cursor: Cursor, references: SqlReferences) -> None:
    if cursor.accept_word("COLUMN", "INDEX", "DATABASE", "USER"):
        return
    cursor.skip_words(("TABLE", "OBJECT", ":"))
    for pair in map(Cursor, split_tokens(cursor.get_remaining(), (",",))):
        if pair.peek_token(1).word == "TO":
            add_rename(pair.peek_token().name, pair.peek_token(2).name, references)


def read_truncate(cursor: Cursor, references: SqlReferences) -> None:
    cursor.accept_word("TABLE")
    _read_cleared_tables(cursor, references)


def read_drop(cursor: Cursor, references: SqlReferences) -> None:
    references.is_drop = True
    if read_object_kind(cursor) in ("TABLE", "VIEW"):
        _read_cleared_tables(cursor, references)


def _read_cleared_tables(cursor: Cursor, references: SqlReferences) -> None:
    cursor.skip_words(NAME_PREFIXES)
    for entry in split_tokens(cursor.get_remaining(), (",",)):
        references.add_clear(get_target(Cursor(entry).peek_token(), references.dialect))


def read_refresh(cursor: Cursor, references: SqlReferences) -> None:
    if cursor.accept_word("MATERIALIZED"):
        cursor.skip_words(("VIEW", "CONCURRENTLY"))
        references.add_read(cursor.peek_token().name)
        references.add_write(cursor.peek_token().name)


def read_cache(cursor: Cursor, references: SqlReferences) -> None:
    """Spark's `CACHE TABLE name AS query` creates a temporary view."""
    cursor.accept_word("LAZY")
    if cursor.accept_word("TABLE") and find_query_start(cursor.tokens) < len(cursor.tokens):
        name_token = cursor.consume_token()
        references.created = CreatedObject("temporary", name_token.name)
        _read_contents(name_token, cursor, references, is_external=False)


def read_restore(cursor: Cursor, references: SqlReferences) -> None:
    """Delta Lake's RESTORE rewrites a table from its history."""
    if references.dialect == "databricks":
        cursor.accept_word("TABLE")
        references.add_write(get_target(cursor.consume_token(), references.dialect))
    else:
        references.unresolved.add(UnresolvedReason.STATEMENT)
