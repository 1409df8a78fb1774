"""Binds arguments to the parameters of a procedure, function or trigger, and interprets its body."""

from collections.abc import Mapping, Sequence

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.catalog import Match
from flowx_rules.languages.sql.definitions import CALLABLE_KINDS, ObjectKind
from flowx_rules.languages.sql.effects import UnresolvedReason
from flowx_rules.languages.sql.expressions import ExpressionEvaluator
from flowx_rules.languages.sql.names import Name, get_database
from flowx_rules.languages.sql.routines import Routine
from flowx_rules.languages.sql.session import NO_SOURCES, CallResult, Frame, Sources, Variable, merge_temporary_tables
from flowx_rules.languages.sql.tokens import Token
from flowx_rules.languages.sql.values import SqlValue, make_constant
from flowx_rules.symbolic.slots import make_slot

# For a function in a query, whose arguments are not evaluated. It is a constant so that such calls share a result.
_ANY_ARGUMENT = Variable(make_constant(make_slot("sql argument")))


def make_evaluator(frame: Frame) -> ExpressionEvaluator:
    return ExpressionEvaluator(frame, _evaluate_function)


def evaluate_argument(frame: Frame, tokens: Sequence[Token]) -> SqlValue:
    """In T-SQL, a bare word as an argument or a default is a string."""
    if frame.dialect == "tsql" and len(tokens) == 1:
        token = tokens[0]
        if len(token.name) == 1 and not token.is_variable and token.word != "NULL":
            return make_constant(token.text.strip('[]"'))
    return make_evaluator(frame).evaluate_expression(tokens)


def find_routine(frame: Frame, name: Name) -> tuple[Name, Match | None]:
    """Return the name that `name` resolves to through synonyms, with its definition."""
    name = frame.qualify_name(name)
    assumption = ""
    for _ in range(limits.CALL_DEPTH):
        match = frame.session.find_match(name, CALLABLE_KINDS)
        if match is None or match.definition is None:
            break
        assumption = assumption or match.assumption
        if match.definition.kind is not ObjectKind.SYNONYM:
            return name, match._replace(assumption=assumption)
        target = match.definition.references.sole_table
        if not isinstance(target, tuple):
            break
        name = frame.enter_definition(name, match).namespace.qualify_name(target)
    return name, None


def invoke_routine(
    caller: Frame,
    name: Name,
    match: Match,
    arguments: Mapping[str, Variable] | None,
    implicit_sources: Sources = NO_SOURCES,
) -> CallResult:
    """Interpret the routine `match` with `arguments`, by parameter name. None makes every argument unknown."""
    session, definition = caller.session, match.definition
    assert definition is not None
    routine = definition.routine
    if routine.unresolved:
        session.recorder.unresolved.add(routine.unresolved)
    if len(session.call_stack) >= limits.CALL_DEPTH:
        session.recorder.unresolved.add(UnresolvedReason.TOO_DEEP)
        return CallResult()
    if definition in session.call_stack:
        # One recursive call, with unknown arguments, covers the branches of all deeper calls.
        if session.call_stack.count(definition) > 1:
            return CallResult()
        arguments = None

    frame = caller.enter_definition(name, match)
    frame.implicit_sources |= implicit_sources
    frame.has_labels = routine.has_labels
    _bind_parameters(frame, routine, arguments)
    session.steps.add_steps(10 + len(frame.variables) + len(session.temporary_tables))
    key = (
        definition,
        get_database(name),
        frame.is_inferred,
        frame.is_in_query,
        frame.implicit_sources,
        frozendict(frame.variables),
        frozendict(session.temporary_tables),
        session.local_table_version,
    )
    if key in session.call_cache:
        result, temporary_tables, accesses = session.call_cache[key]
        session.temporary_tables = dict(temporary_tables)
        session.steps.add_steps(len(accesses) // 4)
        session.recorder.access_log += accesses
        return result

    log_start = len(session.recorder.access_log)
    session.call_stack.append(definition)
    result = _execute_body(frame, routine)
    session.call_stack.pop()
    session.call_cache[key] = result, dict(session.temporary_tables), frozenset(session.recorder.access_log[log_start:])
    return result


def _bind_parameters(frame: Frame, routine: Routine, arguments: Mapping[str, Variable] | None) -> None:
    for parameter in routine.parameters:
        if arguments is not None and parameter.name in arguments:
            frame.variables[parameter.name] = arguments[parameter.name]
        elif arguments is not None and parameter.default:
            frame.variables[parameter.name] = Variable(evaluate_argument(frame, parameter.default))
        else:
            is_shared = arguments is None and frame.is_in_query
            frame.variables[parameter.name] = (
                _ANY_ARGUMENT if is_shared else Variable(frame.session.values.make_unknown())
            )


def _execute_body(frame: Frame, routine: Routine) -> CallResult:
    session = frame.session
    outer_tables = dict(session.temporary_tables)
    if session.execute_block(frame, routine.body):
        frame.exit_states.append(frame.variables)
    # A temporary table that the routine creates may hide one of its caller's.
    session.temporary_tables = merge_temporary_tables([outer_tables, session.temporary_tables])
    choice = session.values.make_choice()
    outputs = [parameter.name for parameter in routine.parameters if parameter.is_output]
    states = [{name: state[name] for name in outputs if name in state} for state in frame.exit_states]
    value = session.values.merge_branches(choice, frame.return_values) if frame.return_values else ()
    return CallResult(frozenset(frame.result_sources), value, frozendict(frame.merge_states(states, choice)))


def _evaluate_function(frame: Frame, name: Name, values: list[SqlValue]) -> SqlValue | None:
    name, match = find_routine(frame, name)
    if match is None or match.definition is None:
        return None
    parameters = match.definition.routine.parameters
    arguments = {parameter.name: Variable(value) for parameter, value in zip(parameters, values, strict=False)}
    return invoke_routine(frame, name, match, arguments).value
