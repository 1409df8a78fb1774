"""Looks up the objects of one database by name."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from flowx_rules.languages.sql.definitions import ALL_KINDS, ROUTINE_KINDS, Definition, ObjectKind
from flowx_rules.languages.sql.names import Name, get_database, get_schema
from flowx_rules.symbolic.slots import has_slot, is_slot

_DEFAULT_SCHEMAS = {"tsql": "dbo", "postgres": "public", "redshift": "public", "snowflake": "PUBLIC"}


class Match(NamedTuple):
    """A definition, or else the files whose definitions tie and differ."""

    definition: Definition | None
    assumption: str = ""  # Why `definition` may not be the deployed one.
    conflicting_files: tuple[str, ...] = ()


# Gives the definitions of some kinds whose last name part is the given one. A trigger goes by its table's name.
type CandidateFinder = Callable[[str, frozenset[ObjectKind]], list[Definition]]
# Selects among the definitions of one name. It also gets the database that the reference names, and the file of
# the definition that holds the reference. Each may be empty.
type Selector = Callable[[Sequence[Definition], str, str], Match | None]
# Gives the rows of a query over the database's seed data, or None if they are not known.
type RowSource = Callable[[str], Sequence[Sequence[str | None]] | None]


class SqlCatalog:
    def __init__(
        self, dialect: str, find_candidates: CandidateFinder, select: Selector, query_rows: RowSource | None = None
    ) -> None:
        self.dialect = dialect
        self.default_schema = _DEFAULT_SCHEMAS.get(dialect, "")
        self.query_rows = query_rows
        self._find_candidates = find_candidates
        self._select = select
        self._matches: dict[tuple[Name, frozenset[ObjectKind], str], Match | None] = {}
        self._triggers: dict[Name, list[Match]] = {}

    def find_definition(
        self, name: Name, kinds: Collection[ObjectKind] = ALL_KINDS, home_schema: str = ""
    ) -> Definition | None:
        """Return the definition of `name`. A name with no schema is first looked up in `home_schema`."""
        names = [(home_schema, *name), name] if home_schema and len(name) == 1 else [name]
        matches = (self.find_match(candidate, frozenset(kinds)) for candidate in names)
        return next((match.definition for match in matches if match), None)

    def find_match(self, name: Name, kinds: frozenset[ObjectKind], referrer: str = "") -> Match | None:
        """`referrer` is the file of the definition that uses `name`."""
        key = name, kinds, referrer
        if key not in self._matches:
            candidates = self._find_candidates(name[-1], kinds) if len(name) <= 3 else []
            candidates = self._filter_by_schema(name, candidates)
            match = self._select(candidates, get_database(name), referrer) if candidates else None
            if match and match.definition and has_slot(get_schema(name) + get_schema(match.definition.name)):
                assumption = f"{match.definition.file} is matched without its schema, which is known only at run time"
                match = match._replace(assumption=assumption)
            self._matches[key] = match
        return self._matches[key]

    def find_triggers(self, table: Name) -> list[Match]:
        """Return a match for each trigger on `table`."""
        if table not in self._triggers:
            by_name: dict[str, list[Definition]] = {}
            for definition in self._find_candidates(table[-1], frozenset({ObjectKind.TRIGGER})):
                trigger = definition.trigger
                if definition.is_drop or (trigger and self._get_schema(trigger.table) == self._get_schema(table)):
                    by_name.setdefault(definition.name[-1], []).append(definition)
            matches = [self._select(candidates, get_database(table), "") for candidates in by_name.values()]
            self._triggers[table] = [match for match in matches if match and len(table) <= 3]
        return self._triggers[table]

    def _filter_by_schema(self, name: Name, candidates: list[Definition]) -> list[Definition]:
        schema = self._get_schema(name)
        in_schema = [candidate for candidate in candidates if self._get_schema(candidate.name) == schema]
        schemas = {self._get_schema(candidate.name) for candidate in candidates}
        if in_schema or len(schemas) != 1:
            return in_schema
        # With no default schema, an unqualified name is in the login's schema, which no export names.
        is_unknown = not schema or "" in schemas or is_slot(schemas.pop())
        is_call = all(candidate.kind in ROUTINE_KINDS for candidate in candidates)
        return candidates if is_unknown or (is_call and is_slot(schema)) else []

    def _get_schema(self, name: Name) -> str:
        return get_schema(name) or self.default_schema
