"""Reads statements that move rows between tables and files. Each reader gets a cursor after the first word."""

from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.from_items import get_target
from flowx_rules.languages.sql.options import find_option
from flowx_rules.languages.sql.queries import read_query
from flowx_rules.languages.sql.references import SqlReferences, make_file_reference
from flowx_rules.languages.sql.tokens import Cursor, Token


def read_copy(cursor: Cursor, references: SqlReferences) -> None:
    """Read COPY, COPY INTO or BULK INSERT."""
    cursor.accept_word("INTO", "INSERT")
    first = cursor.consume_token()
    direction = cursor.seek_word("FROM", "TO")
    if not direction:
        references.unresolved.add(UnresolvedReason.STATEMENT)
    elif direction == "TO":
        _read_export(first, cursor.consume_token(), references)
    elif first.is_string:
        _read_export(cursor.consume_token(), first, references)
    else:
        references.add_write(get_target(first, references.dialect))
        _read_import_sources(cursor, references)


def _read_import_sources(cursor: Cursor, references: SqlReferences) -> None:
    if group := cursor.accept_group():
        read_query([group], references)
    elif not cursor.accept_word("STDIN"):
        paths = [cursor.consume_token()]
        while cursor.accept_word(","):
            paths.append(cursor.consume_token())
        options = cursor.get_remaining()
        file_format = find_option(options, "FILE_TYPE", "FILEFORMAT", "FORMAT")
        references.add_file_reads(paths, find_option(options, "DATA_SOURCE"), file_format)


def _read_export(rows: Token, destination: Token, references: SqlReferences) -> None:
    if rows.name:
        references.add_read(rows.name)
    read_query(rows.children, references)
    add_export_destination(destination, references)


def add_export_destination(destination: Token, references: SqlReferences) -> None:
    if destination.is_string:
        references.add_write(make_file_reference(destination.text))
    elif destination.word != "STDOUT":
        references.unresolved.add(UnresolvedReason.WRITES_FILES)


def read_load(cursor: Cursor, references: SqlReferences) -> None:
    """Read `LOAD DATA INFILE 'file' INTO TABLE name`, or its INPATH form."""
    if cursor.seek_word("INFILE", "INPATH"):
        references.add_file_reads([cursor.consume_token()])
    if cursor.seek_word("TABLE"):
        references.add_write(cursor.consume_token().name)
    else:
        references.unresolved.add(UnresolvedReason.STATEMENT)


def read_apply_changes(cursor: Cursor, references: SqlReferences) -> None:
    """Read Databricks' `APPLY CHANGES INTO target FROM source`."""
    if not cursor.seek_word("INTO"):
        references.unresolved.add(UnresolvedReason.STATEMENT)
        return
    references.add_write(cursor.consume_token().name)
    source_end = cursor.index + (3 if cursor.peek_token(1).word == "STREAM" else 2)
    read_query(cursor.tokens[cursor.index : source_end], references)
