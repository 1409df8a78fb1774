"""The definition of one database object. Its body is parsed on first use."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from itertools import pairwise

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql.blocks import Statement
from flowx_rules.languages.sql.ddl import NAME_PREFIXES
from flowx_rules.languages.sql.dispatch import read_references
from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.names import Name, Namespace, get_database, get_schema
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.routines import Routine, TriggerHeader, parse_body, parse_routine, parse_trigger_header
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.statements import read_object_kind
from flowx_rules.languages.sql.tokens import END_OF_INPUT, Cursor, Token, make_keyword, take_until


class ObjectKind(StrEnum):
    TABLE = "table"
    EXTERNAL_TABLE = "external_table"
    VIEW = "view"
    SYNONYM = "synonym"
    PROCEDURE = "procedure"
    FUNCTION = "function"
    TRIGGER = "trigger"
    DATA_SOURCE = "data_source"  # An external data source, or a Snowflake stage.


ALL_KINDS = frozenset(ObjectKind) - {ObjectKind.TRIGGER, ObjectKind.DATA_SOURCE}
ROUTINE_KINDS = frozenset({ObjectKind.PROCEDURE, ObjectKind.FUNCTION})
CALLABLE_KINDS = ROUTINE_KINDS | {ObjectKind.SYNONYM}
# The objects that a query reads like a table, and that stand for other tables or for files.
INDIRECT_KINDS = frozenset({ObjectKind.VIEW, ObjectKind.SYNONYM, ObjectKind.EXTERNAL_TABLE})

KINDS_BY_KEYWORD = {
    "TABLE": ObjectKind.TABLE,
    "VIEW": ObjectKind.VIEW,
    "SYNONYM": ObjectKind.SYNONYM,
    "PROC": ObjectKind.PROCEDURE,
    "PROCEDURE": ObjectKind.PROCEDURE,
    "MACRO": ObjectKind.PROCEDURE,
    "FUNCTION": ObjectKind.FUNCTION,
    "TRIGGER": ObjectKind.TRIGGER,
    "SOURCE": ObjectKind.DATA_SOURCE,
    "STAGE": ObjectKind.DATA_SOURCE,
}


class Definition:
    """A CREATE, ALTER or DROP statement. `tokens` are those after the name."""

    is_readable = True

    def __init__(
        self,
        kind: ObjectKind,
        name: Name,
        statement: Statement,
        tokens: Sequence[Token],
        position: SourcePosition | None,
    ) -> None:
        self.kind = kind
        self.name = name if get_schema(name) or get_database(name) else name[-1:]
        self.statement = statement
        self.tokens = tokens
        self.position = position

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def file(self) -> str:
        return self.position.file if self.position else ""

    @property
    def is_drop(self) -> bool:
        return self.statement.verb == "DROP"

    @property
    def is_materialized(self) -> bool:
        return any(token.word == "MATERIALIZED" for token in take_until(self.statement.tokens, ("VIEW",)))

    @cached_property
    def reads_old_rows(self) -> bool:
        """Whether a trigger uses the rows as they were before the change, as `deleted` or as `OLD.column`."""
        return self.trigger is not None and _has_old_rows(self.trigger.body)

    @cached_property
    def fingerprint(self) -> tuple[object, ...]:
        """Equal for two definitions that differ only in comments, spacing, quoting or letter case."""
        return _build_fingerprint(self.tokens)

    @cached_property
    def routine(self) -> Routine:
        if self.kind is not ObjectKind.TRIGGER:
            return parse_routine(self.tokens, self.statement.source)
        return parse_body(self.trigger.body if self.trigger else (), self.statement.source)

    @cached_property
    def trigger(self) -> TriggerHeader | None:
        is_trigger = self.kind is ObjectKind.TRIGGER and not self.is_drop
        return parse_trigger_header(self.tokens, self.statement.source.dialect) if is_trigger else None

    @cached_property
    def references(self) -> SqlReferences:
        """What a view, a synonym or an external table reads."""
        dialect = self.statement.source.dialect
        if self.kind is not ObjectKind.SYNONYM:
            return read_references(self.statement.tokens, dialect)
        references = SqlReferences(dialect, sole_table=Cursor(self.tokens).peek_token(1).name or None)
        references.add_read(references.sole_table or ())
        return references


class UnreadableDefinition(Definition):
    """Stands for a definition in a batch that has a syntax error at `position`."""

    is_readable = False

    def __init__(
        self, kind: ObjectKind, name: Name, dialect: str, position: SourcePosition, reason: UnresolvedReason
    ) -> None:
        super().__init__(kind, name, Statement([make_keyword("CREATE")], SourceText("", dialect)), (), position)
        self.routine = Routine(unresolved=reason)
        self.references = SqlReferences(dialect, unresolved={reason})


def parse_definition(statement: Statement, namespace: Namespace, position: SourcePosition | None) -> Definition | None:
    """Return the object that `statement` defines or drops, if any."""
    cursor = Cursor(statement.tokens)
    kind = KINDS_BY_KEYWORD.get(read_object_kind(cursor))
    modifiers = {token.word for token in statement.tokens[: cursor.index]}
    cursor.skip_words(NAME_PREFIXES)
    name = cursor.consume_token().name
    if kind is None or not name or name[-1].startswith("#") or not modifiers.isdisjoint(("TEMP", "TEMPORARY")):
        return None
    tokens = cursor.get_remaining()
    words = {token.word for token in tokens}
    if statement.verb == "ALTER" and (kind is ObjectKind.TABLE or "AS" not in words):
        return None  # It changes a property, and leaves the body as it is.
    if kind is ObjectKind.TABLE and ("EXTERNAL" in modifiers or "LOCATION" in words):
        kind = ObjectKind.EXTERNAL_TABLE
    name = name[-1:] if kind is ObjectKind.DATA_SOURCE else namespace.qualify_name(name)
    return Definition(kind, name, statement, tokens, position)


def _has_old_rows(tokens: Sequence[Token]) -> bool:
    return any(
        (token.name == ("deleted",) and previous.word in ("FROM", "JOIN", "USING"))
        or (len(token.name) == 2 and token.name[0].lower() == "old")
        or _has_old_rows(token.children)
        for previous, token in pairwise((END_OF_INPUT, *tokens))
    )


def _build_fingerprint(tokens: Sequence[Token]) -> tuple[object, ...]:
    return tuple(
        _build_fingerprint(token.children) if token.is_group else token.name or token.word or token.text
        for token in tokens
        if token.word != ";"
    )
