"""Builds the locations of tables, collections and entities."""

import re

from msgspec.structs import replace

from flowx_rules.common.redaction import redact_text
from flowx_rules.languages.sql import Name, split_name
from flowx_rules.locations.location import Location
from flowx_rules.locations.stores import Store
from flowx_rules.symbolic.slots import compute_digest

NON_SQL_LANGUAGES = frozenset({None, "kql", "fetchxml", "soql"})
DEFAULT_SPARK_CATALOGS = ("hive_metastore", "spark_catalog")

_PLAIN_IDENTIFIER = re.compile(r"\w*")
_WORD_CHARACTER = re.compile(r"\w")


def build_table_location(store: Store, name: Name, original_text: str = "") -> Location:
    """Locate a `name` of one to four parts that is already case-folded by the store's dialect.

    `original_text` is any text that contains the name before folding, such as the SQL statement.
    """
    kind = store.kind
    *qualifiers, table = map(_redact_identifier, name)
    schema = qualifiers.pop() if qualifiers and kind.has_schemas else ""
    if kind.language == "databricks" and len(qualifiers) == 1 and qualifiers[0] in DEFAULT_SPARK_CATALOGS:
        qualifiers.clear()
    if len(qualifiers) > 1:
        store = replace(store, server=f"{store.server}/linkedserver:{qualifiers[-2]}", database="", is_direct=False)
    if qualifiers:
        store = store.copy_with_database(_restore_case(qualifiers[-1], original_text))
    schema = schema or store.schema or kind.default_schema
    parts = (schema, table) if schema else (table,)
    original_name = ".".join(_restore_case(part, original_text) for part in parts)
    if "." in schema:
        # Without brackets, the table `stock` of schema `v1.2` would equal the table `2.stock` of schema `v1`.
        parts = (f"[{schema}]", table)
    return Location(store, "table", parts, original_text="" if original_name == ".".join(parts) else original_name)


def build_dataset_table_location(store: Store, schema: str, table: str) -> Location:
    """Locate a dataset's table, which has a separate `schema` or is one qualified name such as `[stg].[Orders]`."""
    # Splitting a URL at its dots would separate a credential from what marks it as one.
    schema, table = _redact_identifier(schema), _redact_identifier(table)
    return build_table_location(store, _parse_dataset_name(store, schema, table), f"{schema} {table}")


def _parse_dataset_name(store: Store, schema: str, table: str) -> Name:
    dialect = store.kind.language
    if dialect is None or dialect in NON_SQL_LANGUAGES:
        name = (schema, table) if schema and store.kind.has_schemas else (table,)
        return tuple(part.lower() for part in name) if store.kind.ignores_case else name
    if dialect == "snowflake" or (dialect == "postgres" and schema):
        # The connector quotes both parts, so they are case-sensitive.
        return schema.strip('"'), table.strip('"')
    if not schema:
        return split_name(table, dialect) or (table,)
    schema_parts, table = split_name(schema, dialect), ".".join(split_name(table, dialect))
    if dialect == "tsql":
        # The connector quotes the schema, so a dot in it does not separate a database.
        return ".".join(schema_parts), table
    return *schema_parts, table


def _redact_identifier(identifier: str) -> str:
    """Return a digest in place of a URL or a connection string that a parameter passed as a name."""
    if _PLAIN_IDENTIFIER.fullmatch(identifier) or redact_text(identifier) == identifier:
        return identifier
    return "#" + compute_digest(identifier)


def _restore_case(identifier: str, original_text: str) -> str:
    """Return the first occurrence of `identifier` in `original_text` in any letter case, or else `identifier`."""
    folded_text, folded_identifier = original_text.lower(), identifier.lower()
    if len(folded_text) != len(original_text):
        return identifier
    start = folded_text.find(folded_identifier)
    while start >= 0 and identifier:
        end = start + len(identifier)
        if not _WORD_CHARACTER.search(folded_text[max(start - 1, 0) : start] + folded_text[end : end + 1]):
            return original_text[start:end]
        start = folded_text.find(folded_identifier, end)
    return identifier
