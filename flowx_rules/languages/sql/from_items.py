"""The entries of a FROM clause, and which of them an UPDATE or a DELETE changes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from flowx_rules.languages.sql.effects import Target, UnresolvedReason
from flowx_rules.languages.sql.names import Name, split_name
from flowx_rules.languages.sql.references import SqlReferences, make_file_reference
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until

_SPARK_PATH_TABLE = re.compile(
    r"`?(parquet|delta|csv|json|orc|avro|text|binaryfile|xml)`?\.`(.*[/:].*|[^\x00-\x7f]+)`", re.I
)

_SNAPSHOT_SUFFIX = re.compile(r"(?<=\w)@v?\d++$", re.IGNORECASE)  # Delta Lake's time travel, as in `orders@v3`.


class FromItem(NamedTuple):
    """One entry of a FROM clause, or the target of a DML statement."""

    table: Target | None  # For a subquery or a CTE, its only table, if it has exactly one.
    is_query: bool = False
    alias: Name = ()


def get_target(token: Token, dialect: str) -> Target:
    """Return the table that a name token stands for, or the directory of Spark's ``delta.`path` ``."""
    if dialect != "databricks":
        return token.name
    if "`" in token.text and (path_table := _SPARK_PATH_TABLE.fullmatch(token.text)):
        return make_file_reference(path_table[2], file_format=path_table[1])
    if "@" in token.text and (snapshot := _SNAPSHOT_SUFFIX.search(token.text)):
        return split_name(token.text[: snapshot.start()], dialect)
    return token.name


def select_assigned_items(
    items: Sequence[FromItem], tokens: Sequence[Token], references: SqlReferences
) -> list[FromItem]:
    """Return those of `items` whose columns are assigned by `tokens`, a multi-table UPDATE of MySQL."""
    cursor = Cursor(tokens)
    cursor.seek_word("SET")
    assignments = split_tokens(take_until(cursor.get_remaining(), ("WHERE", "ORDER")), (",",))
    qualifiers = {assignment[0].name[-2:-1] for assignment in assignments if assignment}
    if () in qualifiers:  # Only the definitions of the tables say which one has an unqualified column.
        references.unresolved.add(UnresolvedReason.INDIRECT_WRITE)
    return [item for item in items if item.alias in qualifiers] or [items[0]]


def find_repeated_target(verb: str, target: FromItem, items: Sequence[FromItem], dialect: str) -> FromItem | None:
    """Return the one of `items` that is the `target` of an UPDATE or a DELETE, by its alias or its name."""
    if dialect in ("postgres", "redshift", "snowflake", "bigquery") or (dialect, verb) == ("mysql", "UPDATE"):
        return None  # Naming the target again joins it to itself.
    by_alias = [item for item in items if item.alias == target.table]
    by_name = [item for item in items if _is_same_table(item.table, target.table)]
    return next(iter(by_alias + by_name), None)


def _is_same_table(full_name: Target | None, target: Target | None) -> bool:
    """`UPDATE t ... FROM stg.t s` changes the `t` of the default schema, since the alias hides the name."""
    if not isinstance(full_name, tuple) or not isinstance(target, tuple):
        return False
    return target == full_name or target == ("dbo", *full_name) or full_name == ("dbo", *target)
