"""The state of one analysis: what it has recorded, its temporary tables, and the frame of each active routine."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql.blocks import Block
from flowx_rules.languages.sql.catalog import Match, SqlCatalog
from flowx_rules.languages.sql.definitions import ALL_KINDS, Definition, ObjectKind
from flowx_rules.languages.sql.effects import AmbiguousDefinition, FollowedDefinition, Target
from flowx_rules.languages.sql.local_tables import LocalTable
from flowx_rules.languages.sql.names import Name, Namespace, get_database, get_schema
from flowx_rules.languages.sql.recorder import Recorder
from flowx_rules.languages.sql.steps import StepCounter
from flowx_rules.languages.sql.tokens import Token
from flowx_rules.languages.sql.values import SqlValue, ValueFactory

type Sources = frozenset[Target]  # The tables and files that data came from.

NO_SOURCES: Sources = frozenset()
# In these dialects, a routine's unqualified names are always in its own schema.
_OWN_SCHEMA_DIALECTS = ("oracle", "snowflake", "mysql", "teradata")


class Variable(NamedTuple):
    """A scalar or table variable, or a cursor."""

    value: SqlValue
    sources: Sources = NO_SOURCES
    columns: tuple[SqlValue, ...] = ()  # Of a cursor.


class CallResult(NamedTuple):
    sources: Sources = NO_SOURCES  # Of the result sets or the return value.
    value: SqlValue = ()
    variables: frozendict[str, Variable] = frozendict()  # At the end of the routine.


class Session:
    def __init__(
        self,
        dialect: str,
        catalog: SqlCatalog | None,
        execute_block: Callable[[Frame, Block], bool],
        seeded_queries: frozenset[str] = frozenset(),
    ) -> None:
        self.dialect = dialect
        self.catalog = catalog
        self.execute_block = execute_block  # Injected, since calls and blocks are mutually recursive.
        self.seeded_queries = seeded_queries  # The queries to answer from seed rows.
        self.recorder = Recorder()
        self.steps = StepCounter()
        self.values = ValueFactory(self.steps)
        self.temporary_tables: dict[Name, Sources] = {}
        self.local_tables: dict[str, LocalTable] = {}  # The rows of `temporary_tables`.
        self.local_table_version = 0
        self.definitions: list[Definition] = []  # Those that the script itself holds, in order.
        self.local_definitions: dict[Name, Definition] = {}
        self.location_dependencies: set[str] = set()  # The parameters that can change what is accessed.
        self.call_stack: list[Definition] = []
        self.call_cache: dict[object, tuple[CallResult, dict[Name, Sources], frozenset[tuple[bool, Target]]]] = {}
        self.dynamic_depth = 0
        self.is_collecting_definitions = False

    @property
    def referrer(self) -> str:
        """The file of the innermost active definition."""
        return self.call_stack[-1].file if self.call_stack else ""

    def find_match(self, name: Name, kinds: frozenset[ObjectKind]) -> Match | None:
        """Return the match for `name` that has a definition, and record it. A conflict is recorded instead."""
        local = self.local_definitions.get(name)
        if local and local.kind in kinds:
            return Match(local)
        match = self.catalog.find_match(name, kinds, self.referrer) if self.catalog else None
        return match if match and self.record_match(name, match) else None

    def record_match(self, name: Name, match: Match) -> bool:
        """Return whether `match` has a definition."""
        definition = match.definition
        if definition is None:
            self.recorder.ambiguous.add(AmbiguousDefinition(name, match.conflicting_files))
            return False
        shown_name = tuple(filter(None, definition.name[-2:]))
        self.recorder.followed.add(
            FollowedDefinition(definition.kind.value, shown_name, definition.file, match.assumption, get_database(name))
        )
        return True


class Frame(Struct):
    """The script itself, or one active routine, view or dynamic statement."""

    session: Session
    variables: dict[str, Variable] = field(default_factory=dict)
    table_variables: dict[str, LocalTable] = field(default_factory=dict)
    namespace: Namespace = Namespace()
    search_path: tuple[str, ...] = ()  # Schemas in which an unqualified name is looked up first.
    routine: Name = ()
    position: SourcePosition | None = None  # For statements that have none of their own.
    implicit_sources: Sources = NO_SOURCES  # They feed every write, as a trigger's rows do.
    is_inferred: bool = False
    is_in_routine: bool = False
    is_in_trigger: bool = False
    is_in_query: bool = False  # In a view or a function.
    is_dynamic: bool = False
    has_labels: bool = False
    result_sources: set[Target] = field(default_factory=set)
    return_values: list[SqlValue] = field(default_factory=list)
    exit_states: list[dict[str, Variable]] = field(default_factory=list)  # The variables at each RETURN.

    @property
    def dialect(self) -> str:
        return self.session.dialect

    def enter_definition(self, name: Name, match: Match) -> Frame:
        """Return the frame for the body of `match`, which was referenced as `name`."""
        assert match.definition is not None
        definition = match.definition
        schema = get_schema(definition.name)
        catalog = self.session.catalog
        is_default_schema = not schema or (catalog is not None and schema == catalog.default_schema)
        has_own_schema = self.dialect in _OWN_SCHEMA_DIALECTS
        return Frame(
            self.session,
            namespace=Namespace(get_database(name), schema if has_own_schema else ""),
            search_path=() if is_default_schema or has_own_schema else (schema,),
            routine=definition.name,
            position=definition.position or self.position,
            implicit_sources=self.implicit_sources,
            is_inferred=self.is_inferred or bool(match.assumption),
            is_in_routine=True,
            is_in_trigger=definition.kind is ObjectKind.TRIGGER,
            is_in_query=self.is_in_query or (definition.kind is not ObjectKind.PROCEDURE and not definition.trigger),
        )

    def qualify_name(self, name: Name) -> Name:
        """Return `name` as the server resolves it in this frame."""
        catalog = self.session.catalog
        if len(name) == 1 and catalog:
            for schema in self.search_path:
                if catalog.find_match(
                    qualified := self.namespace.qualify_name((schema, *name)), ALL_KINDS, self.session.referrer
                ):
                    return qualified
        return self.namespace.qualify_name(name)

    def get_local_table(self, name: Name) -> LocalTable | None:
        return self._get_local_tables(name).get(name[-1]) if name else None

    def set_local_table(self, name: Name, table: LocalTable) -> None:
        if name:
            self._get_local_tables(name)[name[-1]] = table

    def _get_local_tables(self, name: Name) -> dict[str, LocalTable]:
        return self.session.local_tables if name[-1].startswith("#") else self.table_variables

    def find_variables(self, tokens: Sequence[Token]) -> Iterator[Variable]:
        """Yield the variable of each token that names one."""
        for token in tokens:
            if token.children:
                yield from self.find_variables(token.children)
            elif token.name and (variable := self.variables.get(token.word or token.name[0].upper())):
                yield variable

    def get_sources(self, tokens: Sequence[Token]) -> Sources:
        """Return the sources of the variables that `tokens` use."""
        if not self.variables:
            return NO_SOURCES
        return frozenset({*variable.sources for variable in self.find_variables(tokens)})

    def merge_states(self, states: Sequence[dict[str, Variable]], choice: int) -> dict[str, Variable]:
        """Return the variables after a `choice` whose outcomes leave `states`."""
        merged: dict[str, Variable] = {**state for state in states}
        for name, last in merged.items():
            variables = [state.get(name) for state in states]
            if any(variable is not None and variable is not last for variable in variables):
                value = self.session.values.merge_branches(
                    choice, [variable and variable.value for variable in variables]
                )
                sources = frozenset({*variable.sources for variable in variables if variable})
                merged[name] = Variable(value, sources, last.columns)
        return merged


def merge_temporary_tables(states: Sequence[dict[Name, Sources]]) -> dict[Name, Sources]:
    merged: dict[Name, Sources] = {}
    for state in states:
        for name, sources in state.items():
            merged[name] = merged[name] | sources if name in merged and merged[name] is not sources else sources
    return merged
