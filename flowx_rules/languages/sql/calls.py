"""Interprets EXEC and CALL: procedure calls, and dynamic SQL."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.accesses import record_references
from flowx_rules.languages.sql.blocks import Block, parse_blocks
from flowx_rules.languages.sql.ddl import add_rename
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.invocation import evaluate_argument, find_routine, invoke_routine, make_evaluator
from flowx_rules.languages.sql.lexer import tokenize_sql
from flowx_rules.languages.sql.names import Name, Namespace, get_database, split_name
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.session import NO_SOURCES, CallResult, Frame, Sources, Variable, merge_temporary_tables
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.system_procedures import analyze_undefined_call
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until
from flowx_rules.languages.sql.values import INCOMPLETE, SEEDED, SqlValue
from flowx_rules.symbolic.slots import has_slot, is_slot

# As a dependency: a parameter is itself a statement or a procedure's name, so any other may reach a location.
ANY_PARAMETER = "any parameter"


class Argument(NamedTuple):
    name: str  # In upper case. Empty for a positional argument.
    tokens: Sequence[Token]
    is_output: bool = False


def parse_arguments(tokens: Sequence[Token]) -> list[Argument]:
    """Parse what follows a procedure's name: `@a = 1, @b OUTPUT` or `(a => 1, b)`."""
    if tokens and tokens[0].is_group:
        tokens = tokens[0].children
    arguments = []
    for entry in split_tokens(take_until(tokens, ("WITH",)), (",",)) if tokens else ():
        cursor = Cursor(entry)
        name = ""
        if cursor.peek_token(1).word in ("=", ":") and cursor.peek_token(2).word != ":":
            name = cursor.consume_token().word
            cursor.skip_words((":", "=", ">"))
        is_output = bool(entry) and entry[-1].word in ("OUT", "OUTPUT")
        arguments.append(Argument(name, take_until(cursor.get_remaining(), ("OUT", "OUTPUT")), is_output))
    return arguments


def execute_call(frame: Frame, tokens: Sequence[Token]) -> Sources:
    """Interpret an EXEC, EXECUTE or CALL statement. Return the sources of its result sets."""
    cursor = Cursor(tokens)
    is_call = cursor.consume_token().word == "CALL"
    unresolved = frame.session.recorder.unresolved
    if cursor.peek_token(1).word == "=":  # `EXEC @status = procedure`
        frame.variables[cursor.consume_token().word] = Variable(frame.session.values.make_unknown())
        cursor.consume_token()
    first = cursor.peek_token()
    if first.word == "AS":
        return NO_SOURCES
    if not is_call and (cursor.accept_word("IMMEDIATE") or frame.dialect in ("postgres", "redshift")):
        return execute_expression(frame, take_until(cursor.get_remaining(), ("USING", "INTO")))
    if first.is_group and cursor.peek_token(1).word == "AT":
        unresolved.add(UnresolvedReason.REMOTE)
    elif first.is_group:
        return execute_expression(frame, first.children)
    elif first.is_variable:
        return _call_named_by_variable(frame, cursor.consume_token(), parse_arguments(cursor.get_remaining()))
    elif not first.name or (first.word == "TASK" and frame.dialect == "snowflake"):
        unresolved.add(UnresolvedReason.STATEMENT)
    elif is_call or frame.dialect != "mysql":  # MySQL's EXECUTE runs the text that PREPARE has read.
        return call_procedure(frame, cursor.consume_token().name, parse_arguments(cursor.get_remaining()))
    return NO_SOURCES


def call_procedure(frame: Frame, name: Name, arguments: Sequence[Argument]) -> Sources:
    """Interpret a call of the procedure `name`. Return the sources of its result sets."""
    if name[-1] == "sp_executesql":
        return _execute_parameterized(frame, get_database(name), arguments)
    if name[-1] == "sp_rename" and len(arguments) > 1:
        _rename_object(frame, arguments)
        return NO_SOURCES
    name, match = find_routine(frame, name)
    if match is None or match.definition is None:
        record_undefined_procedure(frame, name)
        _assign_outputs(frame, {str(index): argument for index, argument in enumerate(arguments)}, CallResult())
        return NO_SOURCES
    parameters = match.definition.routine.parameters
    by_parameter = _match_arguments([parameter.name for parameter in parameters], arguments)
    result = invoke_routine(frame, name, match, _evaluate_arguments(frame, by_parameter))
    _assign_outputs(frame, by_parameter, result)
    return result.sources


def record_undefined_procedure(frame: Frame, name: Name) -> None:
    effects = analyze_undefined_call(name)
    frame.session.recorder.unresolved.update(effects.unresolved)
    frame.session.recorder.procedures.update(effects.procedures)
    _add_dependencies(frame, "".join(name), is_code=True)


def _match_arguments(parameter_names: Sequence[str], arguments: Sequence[Argument]) -> dict[str, Argument]:
    positional = zip(parameter_names, arguments, strict=False)
    by_parameter = {name: argument for name, argument in positional if not argument.name}
    by_parameter |= {argument.name: argument for argument in arguments if argument.name}
    return {
        name: argument
        for name, argument in by_parameter.items()
        if Cursor(argument.tokens).peek_token().word != "DEFAULT"
    }


def _evaluate_arguments(frame: Frame, arguments: Mapping[str, Argument]) -> dict[str, Variable]:
    return {
        name: Variable(evaluate_argument(frame, argument.tokens), frame.get_sources(argument.tokens))
        for name, argument in arguments.items()
    }


def _assign_outputs(frame: Frame, arguments: Mapping[str, Argument], result: CallResult) -> None:
    for name, argument in arguments.items():
        is_output = argument.is_output or (frame.dialect != "tsql" and name in result.variables)
        if is_output and argument.tokens and argument.tokens[0].word:
            unknown = Variable(frame.session.values.make_unknown())
            frame.variables[argument.tokens[0].word] = result.variables.get(name, unknown)


def _call_named_by_variable(frame: Frame, variable: Token, arguments: Sequence[Argument]) -> Sources:
    sources = NO_SOURCES
    for text, dynamic_frame in _iter_dynamic_frames(frame, make_evaluator(frame).evaluate_expression([variable])):
        name = split_name(text, frame.dialect)
        _add_dependencies(frame, text, is_code=True)
        if len(text.split()) != 1 and find_routine(frame, name)[1] is None:
            frame.session.recorder.unresolved.add(UnresolvedReason.DYNAMIC)
        else:
            dynamic_frame.variables = frame.variables
            sources |= call_procedure(dynamic_frame, name, arguments)
    return sources


def _execute_parameterized(frame: Frame, database: str, arguments: Sequence[Argument]) -> Sources:
    """Interpret `sp_executesql statement, declarations, values...`."""
    evaluator = make_evaluator(frame)
    declarations = evaluator.evaluate_expression(arguments[1].tokens)[0].text if len(arguments) > 1 else ""
    parameter_names = [word.upper() for word in (declarations or "").replace(",", " ").split() if word[0] == "@"]
    by_parameter = _match_arguments(parameter_names, arguments[2:])
    statement = evaluator.evaluate_expression(arguments[0].tokens if arguments else ())
    result = execute_dynamic_sql(frame, statement, _evaluate_arguments(frame, by_parameter), database)
    _assign_outputs(frame, by_parameter, result)
    return result.sources


def _rename_object(frame: Frame, arguments: Sequence[Argument]) -> None:
    by_parameter = _match_arguments(("@OBJNAME", "@NEWNAME", "@OBJTYPE"), arguments)
    values = {name: variable.value for name, variable in _evaluate_arguments(frame, by_parameter).items()}
    is_table = all((text or "OBJECT").upper() == "OBJECT" for text, _ in values.get("@OBJTYPE", ()))
    if not is_table or "@OBJNAME" not in values or "@NEWNAME" not in values:
        return
    pairs = frame.session.values.apply_function(
        lambda old, new: f"{old}\0{new}", [values["@OBJNAME"], values["@NEWNAME"]]
    )
    for text, dynamic_frame in _iter_dynamic_frames(frame, pairs):
        old_name, _, new_name = text.partition("\0")
        _add_dependencies(frame, text)
        references = SqlReferences(frame.dialect)
        add_rename(split_name(old_name, "tsql"), split_name(new_name, "tsql")[-1:], references)
        record_references(dynamic_frame, references, NO_SOURCES, frame.position)


def execute_expression(frame: Frame, tokens: Sequence[Token]) -> Sources:
    """Interpret the SQL that the expression `tokens` builds. Return the sources of its result sets."""
    return execute_dynamic_sql(frame, make_evaluator(frame).evaluate_expression(tokens)).sources


def execute_dynamic_sql(
    frame: Frame, value: SqlValue, parameters: Mapping[str, Variable] = frozendict(), database: str = ""
) -> CallResult:
    """Interpret each alternative of `value`. It sees `parameters`, and none of the variables of `frame`."""
    session = frame.session
    initial_tables = session.temporary_tables
    frames, table_states = [], []
    session.dynamic_depth += 1
    for text, dynamic_frame in _iter_dynamic_frames(frame, value):
        session.steps.add_steps(len(text) // 5 + len(initial_tables))
        is_within_limits = session.dynamic_depth <= limits.DYNAMIC_SQL_DEPTH
        parsed = _parse_dynamic_sql(text, frame.dialect) if is_within_limits else None
        if parsed is None:
            session.recorder.unresolved.add(UnresolvedReason.DYNAMIC)
            _add_dependencies(frame, text)
            continue
        _add_dependencies(frame, parsed.names)
        dynamic_frame.variables = dict(parameters)
        if database:
            dynamic_frame.namespace = Namespace(database)
        session.temporary_tables = dict(initial_tables)
        session.execute_block(dynamic_frame, parsed.block)
        frames.append(dynamic_frame)
        table_states.append(session.temporary_tables)
    session.dynamic_depth -= 1
    session.temporary_tables = merge_temporary_tables(table_states or [initial_tables])
    if frames and frame.dialect != "tsql":  # Only T-SQL restores the default database afterwards.
        frame.namespace, frame.search_path = frames[-1].namespace, frames[-1].search_path
    variables = frame.merge_states([state.variables for state in frames], session.values.make_choice())
    return CallResult(frozenset({*state.result_sources for state in frames}), variables=frozendict(variables))


def _iter_dynamic_frames(frame: Frame, value: SqlValue) -> Iterator[tuple[str, Frame]]:
    """Yield each distinct text of `value` with a frame for it, and report the alternatives that are not known."""
    session = frame.session
    if all(text is None for text, _ in value) or any(INCOMPLETE in guard for _, guard in value):
        session.recorder.unresolved.add(UnresolvedReason.DYNAMIC)
    texts: dict[str, bool] = {}  # Whether each text comes only from seed rows.
    for alternative in value:
        session.location_dependencies |= session.values.get_guard_dependencies(alternative.guard)
        if alternative.text is not None:
            texts[alternative.text] = SEEDED in alternative.guard and texts.get(alternative.text, True)
    for text, is_seeded in texts.items():
        if is_slot(text.strip()):
            session.recorder.unresolved.add(UnresolvedReason.DYNAMIC)
            _add_dependencies(frame, text, is_code=True)
            continue
        session.recorder.uses_seed_rows |= is_seeded
        yield (
            text,
            Frame(
                session,
                namespace=frame.namespace,
                search_path=() if frame.dialect == "tsql" else frame.search_path,
                routine=frame.routine,
                position=frame.position,
                implicit_sources=frame.implicit_sources,
                is_inferred=frame.is_inferred or is_seeded,
                is_in_routine=frame.is_in_routine,
                is_in_query=frame.is_in_query,
                is_dynamic=True,
            ),
        )


def _add_dependencies(frame: Frame, text: str, *, is_code: bool = False) -> None:
    dependencies = frame.session.values.get_text_dependencies(text)
    frame.session.location_dependencies |= dependencies
    if dependencies and is_code:
        frame.session.location_dependencies.add(ANY_PARAMETER)


class _DynamicSql(NamedTuple):
    block: Block
    names: str  # The names that hold a slot. A slot in a string literal cannot name a table.


@lru_cache(maxsize=1_024)
def _parse_dynamic_sql(text: str, dialect: str) -> _DynamicSql | None:
    try:
        tokens = tokenize_sql(text, dialect)
        return _DynamicSql(parse_blocks(SourceText(text, dialect), tokens), " ".join(_iter_slotted_names(tokens)))
    except SqlSyntaxError:
        return None


def _iter_slotted_names(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        if token.children:
            yield from _iter_slotted_names(token.children)
        elif token.name and has_slot(token.text):
            yield token.text
