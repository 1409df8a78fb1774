"""Splits Spark SQL into statements with their references. The caller keeps the session's temporary views."""

from functools import lru_cache
from typing import NamedTuple

from flowx_rules.languages.sql.blocks import list_statements, parse_blocks
from flowx_rules.languages.sql.dispatch import read_references
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.source import SourceText

_DIALECT = "databricks"


class SparkStatement(NamedTuple):
    text: str
    line: int  # 1-based, in the text that was parsed.
    references: SqlReferences  # Cached, so callers must not change it.


@lru_cache(maxsize=8_192)
def parse_spark_sql(text: str) -> tuple[SparkStatement, ...]:
    """Return the statements of `text` in order. A text that cannot be tokenized is one unresolved statement."""
    source = SourceText(text, _DIALECT)
    try:
        statements = list_statements(parse_blocks(source))
    except SqlSyntaxError as error:
        return (
            SparkStatement(text, source.get_line(error.offset), SqlReferences(_DIALECT, unresolved={error.reason})),
        )
    parsed = []
    for statement in statements:
        if statement.verb == "EXECUTE":
            references = SqlReferences(_DIALECT, unresolved={UnresolvedReason.DYNAMIC})
        elif statement.verb == "SET" and statement.second_word not in ("VAR", "VARIABLE", "CATALOG"):
            references = SqlReferences(_DIALECT)  # A configuration value is free text.
        else:
            references = read_references(statement.tokens, _DIALECT)
        if references.table_functions:
            references.unresolved.add(UnresolvedReason.TABLE_FUNCTION)
        parsed.append(SparkStatement(statement.text, source.get_line(statement.start), references))
    return tuple(parsed)
