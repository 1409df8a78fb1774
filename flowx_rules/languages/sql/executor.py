"""Interprets one statement, by its first word."""

from flowx_rules.languages.sql import assignments
from flowx_rules.languages.sql.accesses import record_references
from flowx_rules.languages.sql.blocks import Statement
from flowx_rules.languages.sql.bulk import add_export_destination
from flowx_rules.languages.sql.calls import (
    ANY_PARAMETER,
    call_procedure,
    execute_call,
    execute_expression,
    parse_arguments,
)
from flowx_rules.languages.sql.data_statements import execute_data_statement, record_statement
from flowx_rules.languages.sql.definitions import ROUTINE_KINDS, ObjectKind, parse_definition
from flowx_rules.languages.sql.dispatch import is_known_verb
from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.invocation import find_routine, make_evaluator
from flowx_rules.languages.sql.names import parse_word_set
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.routines import parse_body
from flowx_rules.languages.sql.session import NO_SOURCES, Frame
from flowx_rules.languages.sql.statements import ROUTINE_KEYWORDS, read_object_kind
from flowx_rules.languages.sql.tokens import Cursor, TokenKind, make_keyword, take_until

_STEPS_PER_STATEMENT = 15
_CALL_VERBS = parse_word_set("EXEC EXECUTE CALL")
_DEFINITION_VERBS = parse_word_set("CREATE ALTER REPLACE DROP")
_DATA_VERBS = parse_word_set("INSERT UPDATE DELETE MERGE")


def execute_statement(frame: Frame, statement: Statement) -> bool:
    """Return whether execution can continue after `statement`."""
    session, verb = frame.session, statement.verb
    if statement.is_label:
        frame.has_labels = True
        assignments.widen_variables(frame, list(frame.variables))  # A GOTO may loop back to here.
        return True
    if session.is_collecting_definitions and verb in _DATA_VERBS:
        return True
    if not (session.is_collecting_definitions and verb in _DEFINITION_VERBS):
        session.steps.add_steps(_STEPS_PER_STATEMENT + len(statement.text) // 25)
    frame.position = statement.position or frame.position
    if verb in ("WHILE", "FOR", "FOREACH") and frame.dialect != "tsql":  # Only T-SQL's loops are parsed as blocks.
        assignments.widen_variables(frame, list(frame.variables))
    if verb == "RETURN":
        return _execute_return(frame, statement)
    if verb in _CALL_VERBS:
        frame.result_sources |= execute_call(frame, statement.tokens)
    elif verb in _DEFINITION_VERBS:
        _execute_definition(frame, statement)
    elif verb == "FETCH":
        record_statement(frame, statement, NO_SOURCES)  # For column lineage.
        assignments.execute_fetch(frame, statement.tokens)
    elif verb in ("PREPARE", "UNLOAD"):
        _execute_quoted_query(frame, statement)
    elif verb in ("DECLARE", "SET", "LET", "CURSOR"):
        sources = record_statement(frame, statement, NO_SOURCES)
        tokens = statement.tokens if verb == "CURSOR" else statement.tokens[1:]
        assignments.execute_assignments(frame, tokens, sources, declares=verb == "DECLARE")
    elif is_known_verb(verb) or statement.tokens[0].is_group:
        execute_data_statement(frame, statement)
    else:
        _execute_without_verb(frame, statement)
    return True


def _execute_definition(frame: Frame, statement: Statement) -> None:
    """Note what `statement` defines or drops. Creating a routine does not run it."""
    session = frame.session
    if definition := parse_definition(statement, frame.namespace, frame.position):
        session.definitions.append(definition)
        if not definition.is_drop and (definition.kind in ROUTINE_KINDS or definition.kind is ObjectKind.DATA_SOURCE):
            session.local_definitions[definition.name] = definition
    if not session.is_collecting_definitions and read_object_kind(Cursor(statement.tokens)) not in ROUTINE_KEYWORDS:
        execute_data_statement(frame, statement)


def _execute_return(frame: Frame, statement: Statement) -> bool:
    cursor = Cursor(statement.tokens)
    if cursor.seek_word("EXECUTE"):  # `RETURN QUERY EXECUTE text`
        frame.result_sources |= execute_expression(frame, take_until(cursor.get_remaining(), ("USING",)))
        return True
    sources = record_statement(frame, statement, frame.get_sources(statement.tokens))
    if frame.is_in_query:
        # A multi-statement function returns its table variable, with no operand.
        variable_sources = {*variable.sources for variable in frame.variables.values()}
        frame.result_sources |= sources if statement.tokens[1:] else variable_sources
        frame.return_values.append(make_evaluator(frame).evaluate_expression(statement.tokens[1:]))
    if frame.dialect != "tsql" or not frame.is_in_routine or frame.is_dynamic or frame.has_labels:
        return True
    frame.exit_states.append(frame.variables)
    return False


def _execute_quoted_query(frame: Frame, statement: Statement) -> None:
    """MySQL's `PREPARE name FROM text`, and Redshift's `UNLOAD ('query') TO 'path'`."""
    cursor = Cursor(statement.tokens, 1)
    if statement.verb == "UNLOAD":
        sources = execute_expression(frame, cursor.consume_token().children)
        references = SqlReferences(frame.dialect)
        add_export_destination(cursor.peek_token(1), references)
        record_references(frame, references, sources, frame.position)
    elif cursor.peek_token(1).word == "FROM":
        frame.result_sources |= execute_expression(frame, statement.tokens[3:])
    else:
        frame.session.recorder.unresolved.add(UnresolvedReason.STATEMENT)


def _execute_without_verb(frame: Frame, statement: Statement) -> None:
    cursor = Cursor(statement.tokens)
    dialect, head, following = frame.dialect, cursor.consume_token(), cursor.peek_token()
    has_arguments = following.kind in (TokenKind.STRING, TokenKind.NUMBER) or following.is_variable or following.is_slot
    if head.is_slot:
        frame.session.recorder.unresolved.add(UnresolvedReason.RUN_TIME)
        frame.session.location_dependencies.add(ANY_PARAMETER)
    elif head.is_string and dialect in ("postgres", "redshift"):  # The block of `DO $$ ... $$`.
        _execute_anonymous_block(frame, statement)
    elif head.name and (following.word == ":" or (following.word == "=" and frame.is_in_routine)):
        execute_statement(frame, Statement([make_keyword("LET"), *statement.tokens], statement.source))
    elif head.name and dialect == "oracle" and following.kind in (TokenKind.GROUP, TokenKind.END_OF_INPUT):
        call_procedure(frame, head.name, parse_arguments(cursor.get_remaining()))
    elif head.name and dialect == "tsql" and statement.starts_batch and (has_arguments or not cursor):
        if frame.is_dynamic and len(head.name) == 1 and find_routine(frame, head.name)[1] is None:
            frame.session.recorder.unresolved.add(UnresolvedReason.DYNAMIC)  # The word may be any value.
        else:
            frame.result_sources |= call_procedure(frame, head.name, parse_arguments(cursor.get_remaining()))
    else:
        frame.session.recorder.unresolved.add(UnresolvedReason.STATEMENT)


def _execute_anonymous_block(frame: Frame, statement: Statement) -> None:
    routine = parse_body(statement.tokens, statement.source)
    if routine.unresolved:
        frame.session.recorder.unresolved.add(routine.unresolved)
    was_in_routine, frame.is_in_routine = frame.is_in_routine, True
    frame.session.execute_block(frame, routine.body)
    frame.is_in_routine = was_in_routine
