"""Resolves a function in a FROM clause to the table or files that it reads."""

import re
from collections.abc import Sequence

from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set, split_name
from flowx_rules.languages.sql.options import find_option
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.tokens import Cursor, Token
from flowx_rules.symbolic.slots import is_slot

_FUNCTIONS_WITHOUT_TABLES = parse_word_set("""
    openjson openxml string_split generate_series generate_subscripts generator unnest flatten explode explode_outer
    posexplode posexplode_outer inline inline_outer stack range sequence split_to_table strtok_split_to_table
    string_to_table json_table json_tuple xmltable regexp_matches regexp_split_to_table series_generate_date
    series_generate_integer predict nodes result_scan variant_explode table fn_listextendedproperty fn_my_permissions
""")
_JSON_FUNCTION = re.compile(r"jsonb?_(?:array_elements|each|to_record|populate_record|object_keys)")
_REMOTE_FUNCTIONS = parse_word_set("openquery opendatasource openrowset dblink external_query")
_FUNCTIONS_OF_TABLE = parse_word_set("containstable freetexttable identifier table_changes stream")
_CDC_FUNCTION = re.compile(r"fn_cdc_get_(?:all|net)_changes_(?:([^_]+)_)?(.+)")


def read_table_function(name: Name, arguments: Sequence[Token], references: SqlReferences) -> Name | None:
    """Return the table that the function `name` reads, and add anything else that it accesses to `references`."""
    function = name[-1].lower()
    cursor = Cursor(arguments)
    first = cursor.peek_token()
    if function == "table" and first.name and cursor.peek_token(1).is_group:
        if first.word not in ("SELECT", "VALUES", "CAST"):
            return read_table_function(first.name, cursor.peek_token(1).children, references)
    elif function == "changetable":
        return cursor.peek_token(1).name
    elif function in _FUNCTIONS_OF_TABLE or (function == "table" and first.is_string):
        if first.is_string and cursor.peek_token(1).word in ("", ","):
            return split_name(first.text, references.dialect)
        if function != "identifier" and first.name:
            return first.name
        references.unresolved.add(UnresolvedReason.DYNAMIC)
    elif function == "openrowset" and cursor.accept_word("BULK"):
        paths = cursor.peek_token().children or [cursor.peek_token()]
        references.add_file_reads(paths, find_option(arguments, "DATA_SOURCE"), find_option(arguments, "FORMAT"))
    elif function in ("read_files", "cloud_files"):
        references.add_file_reads([first], file_format=find_option(arguments, "FORMAT"))
    elif function in _REMOTE_FUNCTIONS:
        references.unresolved.add(UnresolvedReason.REMOTE)
    elif (capture := _CDC_FUNCTION.fullmatch(function)) and (capture[1] or is_slot(capture[2])):
        # By default, a capture instance is named `schema_table`.
        return tuple(part for part in capture.groups() if part)
    elif not _is_built_in(name):
        references.table_functions.append(name)
    return None


def _is_built_in(name: Name) -> bool:
    function = name[-1].lower()
    return (
        function in _FUNCTIONS_WITHOUT_TABLES
        or name[0].lower() in ("sys", "information_schema", "pg_catalog")
        or _JSON_FUNCTION.match(function) is not None
    )
