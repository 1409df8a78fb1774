"""Interprets queries, DML and DDL."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from flowx_rules.languages.sql import assignments
from flowx_rules.languages.sql.accesses import record_references, resolve_names
from flowx_rules.languages.sql.blocks import Statement
from flowx_rules.languages.sql.calls import call_procedure, execute_call, execute_expression, parse_arguments
from flowx_rules.languages.sql.dispatch import read_references
from flowx_rules.languages.sql.effects import FileReference, SqlStatement
from flowx_rules.languages.sql.expressions import parse_select_items
from flowx_rules.languages.sql.invocation import make_evaluator
from flowx_rules.languages.sql.local_inserts import track_local_tables
from flowx_rules.languages.sql.names import Namespace, parse_word_set, split_name
from flowx_rules.languages.sql.references import NamespaceChange, SqlReferences
from flowx_rules.languages.sql.session import NO_SOURCES, Frame, Sources, Variable
from flowx_rules.languages.sql.tokens import Cursor, Token, TokenKind

_QUERY_VERBS = parse_word_set("SELECT WITH VALUES TABLE FROM")
_POSTGRES_FUNCTIONS = parse_word_set("""
    NOW VERSION NEXTVAL SETVAL CURRVAL LASTVAL CAST COALESCE NULLIF GREATEST LEAST COUNT MIN MAX SUM CONCAT FORMAT MD5
    RANDOM GEN_RANDOM_UUID TO_CHAR TO_DATE TO_TIMESTAMP DATE DATE_TRUNC DATE_PART EXTRACT TIMEZONE AGE CLOCK_TIMESTAMP
    CURRENT_DATABASE CURRENT_SCHEMA CURRENT_SETTING CURRENT_TIMESTAMP SET_CONFIG TO_REGCLASS EXISTS UPPER LOWER LENGTH
    REPLACE SUBSTRING TRIM ROUND UNNEST GENERATE_SERIES STRING_TO_ARRAY JSON_BUILD_OBJECT TXID_CURRENT ARRAY
""")


def record_statement(frame: Frame, statement: Statement, inputs: Sources, *, is_result: bool = False) -> Sources:
    """Record `statement`, whose variables carry data from `inputs`. Return the sources of the rows that it produces."""
    session = frame.session
    if frame.dialect in ("snowflake", "databricks") and "IDENTIFIER" in statement.text.upper():
        tokens = _substitute_identifiers(frame, statement.tokens)
        references = read_references(tokens, frame.dialect, is_in_routine=frame.is_in_routine)
    else:
        references = _read_cached_references(statement, frame.is_in_routine)
    sources = record_references(frame, references, inputs, frame.position)
    for target in (*references.reads, *references.writes, *references.clears):
        text = target.path if isinstance(target, FileReference) else "".join(target)
        session.location_dependencies |= session.values.get_text_dependencies(text)
    names = resolve_names(frame, references, statement.text)
    if not frame.is_in_query:
        executed = SqlStatement(
            statement.text, frame.dialect, frame.position, frame.routine, names, is_result, frame.is_inferred
        )
        session.recorder.statements[executed] = None
    if frame.dialect == "tsql":
        track_local_tables(frame, statement.tokens, references)
    if references.namespace:
        _change_namespace(frame, references.namespace)
    return sources


def execute_data_statement(frame: Frame, statement: Statement) -> None:
    verb, tokens = statement.verb, statement.tokens
    cursor = Cursor(tokens)
    if frame.dialect == "postgres" and verb in ("SELECT", "PERFORM") and _is_postgres_call(tokens):
        frame.result_sources |= call_procedure(frame, tokens[1].name, parse_arguments(tokens[2:]))
        return
    if verb == "INSERT" and cursor.seek_word("EXEC", "EXECUTE"):
        rows = execute_call(frame, tokens[cursor.index - 1 :])
        record_statement(frame, Statement(tokens[: cursor.index - 1], statement.source), rows)
        return
    is_query = verb in _QUERY_VERBS or tokens[0].is_group
    references = _read_cached_references(statement, frame.is_in_routine)
    has_target = bool(references.writes or references.clears)
    if is_query and not has_target and _is_assignment(tokens):
        assignments.execute_select_assignments(frame, tokens, record_statement(frame, statement, NO_SOURCES))
        return
    is_result = is_query and not has_target
    sources = record_statement(frame, statement, frame.get_sources(tokens), is_result=is_result)
    if is_result or (cursor.seek_word("OUTPUT", "RETURNING") and not cursor.seek_word("INTO")):
        frame.result_sources |= sources
    if verb == "UPDATE" and frame.dialect == "tsql":
        assignments.execute_update_assignments(frame, tokens, sources)
    elif verb == "FOR" and len(tokens) > 1:  # `FOR row IN query`
        frame.variables[tokens[1].word] = Variable(frame.session.values.make_unknown(), sources)
    elif verb == "OPEN" and len(tokens) > 3 and tokens[2].word == "FOR":
        frame.result_sources |= sources if tokens[3].word in _QUERY_VERBS else execute_expression(frame, tokens[3:])


def _is_postgres_call(tokens: Sequence[Token]) -> bool:
    """PostgreSQL runs a function as `SELECT load_orders()`."""
    if len(tokens) != 3 or not tokens[1].name or not tokens[2].is_group:
        return False
    return tokens[1].word not in _POSTGRES_FUNCTIONS and not tokens[1].name[0].startswith("pg_")


def _is_assignment(tokens: Sequence[Token]) -> bool:
    if any(token.word == "INTO" for token in tokens):
        return True
    first = next(iter(parse_select_items(tokens)), ())
    return len(first) > 2 and first[0].is_variable and "=" in (first[1].word, first[2].word)


@lru_cache(maxsize=16_384)
def _read_cached_references(statement: Statement, is_in_routine: bool) -> SqlReferences:
    return read_references(statement.tokens, statement.source.dialect, is_in_routine=is_in_routine)


def _substitute_identifiers(frame: Frame, tokens: Sequence[Token]) -> list[Token]:
    """Replace each `IDENTIFIER(expression)` by the name that it gives."""
    substituted = []
    cursor = Cursor(tokens)
    while cursor:
        token = cursor.consume_token()
        if token.word == "IDENTIFIER" and (argument := cursor.accept_group()):
            values = frame.session.values
            value = make_evaluator(frame).evaluate_expression(argument.children)
            text = (
                value[0].text if len(value) == 1 and value[0].text else values.make_slot(values.get_dependencies(value))
            )
            token = Token(TokenKind.NAME, token.start, argument.end, text=text, name=split_name(text, frame.dialect))
        elif token.children:
            token = replace(token, children=_substitute_identifiers(frame, token.children))
        substituted.append(token)
    return substituted


def _change_namespace(frame: Frame, change: NamespaceChange) -> None:
    database = frame.namespace.database if change.database is None else change.database
    schema = frame.namespace.schema if change.schema is None else change.schema
    frame.namespace = Namespace(database, schema)
    frame.search_path = (schema, *change.fallback_schemas) if change.fallback_schemas else ()
