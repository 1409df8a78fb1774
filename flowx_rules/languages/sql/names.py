"""Names of tables and procedures, case-folded as each dialect compares them."""

import re
from typing import NamedTuple

type Name = tuple[str, ...]

_UPPER_CASE_DIALECTS = {"oracle", "snowflake", "db2", "hana"}
_QUOTE = re.compile(r'[\["`]')
_NAME_COMPONENT = re.compile(r"""\[((?:[^\]]|\]\])*+)\]?|"((?:[^"]|"")*+)"?|`([^`]*+)`?|([^.\["`]+)|\.""")


class Namespace(NamedTuple):
    """The default database and schema that a script has selected. An empty field is the connection's default."""

    database: str = ""
    schema: str = ""

    def qualify_name(self, name: Name) -> Name:
        """Return `name` with the qualifiers that it omits."""
        if len(name) == 1 and self.schema:
            name = (self.schema, *name)
        if len(name) > 2 or not self.database:
            return name
        return self.database, get_schema(name), name[-1]


def get_schema(name: Name) -> str:
    return name[-2] if len(name) > 1 else ""


def get_database(name: Name) -> str:
    return name[-3] if len(name) > 2 else ""


def fold_identifier(identifier: str, dialect: str, *, quoted: bool) -> Name:
    """Return `identifier` as the server stores it. Only a BigQuery identifier can have several parts."""
    if dialect == "bigquery":
        return tuple(identifier.split("."))
    if dialect in _UPPER_CASE_DIALECTS:
        return (identifier if quoted else identifier.upper(),)
    return (identifier if quoted and dialect == "postgres" else identifier.lower(),)


def split_name(text: str, dialect: str) -> Name:
    """Split and fold a name such as `[stg].[Order Lines]`. An omitted part, as in `db..t`, is empty."""
    if not _QUOTE.search(text):
        return tuple(map(str.strip, ".".join(fold_identifier(text, dialect, quoted=False)).split(".")))
    parts = [""]
    for component in _NAME_COMPONENT.finditer(text):
        bracketed, double_quoted, backticked, bare = component.groups()
        if bracketed is not None:
            folded = fold_identifier(bracketed.replace("]]", "]"), dialect, quoted=True)
        elif double_quoted is not None:
            folded = fold_identifier(double_quoted.replace('""', '"'), dialect, quoted=True)
        elif backticked is not None:
            folded = fold_identifier(backticked, dialect, quoted=True)
        elif bare is not None:
            folded = fold_identifier(bare.strip(), dialect, quoted=False)
        else:
            folded = ("", "")
        parts[-1] += folded[0]
        parts += folded[1:]
    return tuple(parts)


def parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
