"""Calls of the functions that analyzed code defines."""

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.conversions import is_concrete
from flowx_rules.languages.python.effects import Effect
from flowx_rules.languages.python.purity import get_effect, get_global_names
from flowx_rules.languages.python.session import Activation, Frame, Session
from flowx_rules.languages.python.values import (
    Choice,
    DataFrame,
    External,
    Function,
    ListValue,
    Namespace,
    Scope,
    Unknown,
    Value,
)

type Arguments = tuple[Value, ...]
type Keywords = dict[str, Value]

# The keyword that stands for `**mapping` where the mapping's keys are unknown.
UNKNOWN_KEYWORDS = "**"


class _SkipCallError(Exception):
    """Unwinds to the call of `activation`."""

    def __init__(self, activation: Activation) -> None:
        self.activation = activation


def call_function(session: Session, function: Function, arguments: Arguments, keywords: Keywords) -> Value:
    values = (*arguments, *keywords.values())
    if session.is_result_unused:
        session.is_result_unused = False
        if get_effect(session, function, values) is Effect.NONE and not any(map(_is_data, values)):
            for name in get_global_names(function):
                session.store_value(function.closure.get_root().variables, name, Unknown())
            session.record_possible_failure()
            return None
    if len(session.call_stack) >= limits.CALL_DEPTH:
        session.record_gap(f"calls are nested deeper than the limit of {limits.CALL_DEPTH}")
        return session.create_unknown(*values)
    if function in session.call_stack and any(map(_is_symbolic, values)):
        if get_effect(session, function, values) is not Effect.ACCESS:
            return _skip_call(session, values)
        if session.call_stack.count(function) >= limits.SYMBOLIC_RECURSION_DEPTH:
            return _stop_recursion(session, function, values)
    is_skipped = function.node in session.host.skipped_functions and any(map(_is_symbolic, values))
    if is_skipped and get_effect(session, function, values) <= Effect.ARGUMENT_MUTATION:
        return _skip_call(session, values)
    review_activations(session)

    variables = _bind_arguments(session, function, arguments, keywords)
    frame = Frame(session, Scope(variables, function.closure, function.closure.star_imports), function)
    target = frame.return_target = session.create_target()
    activation = Activation(function, values, session.access_count, session.merge_count)
    caller_state = (session.cell, session.line, session.try_block)
    session.cell = function.cell
    session.call_stack.append(function)
    session.activations.append(activation)

    def run_body() -> Value:
        try:
            return function.run_body(frame)
        finally:
            variables.is_discarded = not frame.scope.is_captured

    try:
        result = session.run_to_target(target, run_body)
    except _SkipCallError as error:
        if error.activation is not activation:
            raise
        session.roll_back_changes(target.checkpoint)
        session.host.skipped_functions.add(function.node)
        return _skip_call(session, values)
    finally:
        session.compact_log(target.checkpoint)
        session.call_stack.pop()
        session.activations.pop()
        session.cell, session.line, session.try_block = caller_state
    return result if frame.yielded is None else frame.yielded


def review_activations(session: Session) -> None:
    """Abandon the outermost call that branches a lot on unknown values and can change only its arguments."""
    for activation in session.activations:
        if session.merge_count - activation.merge_count <= limits.MERGES_PER_PURE_CALL:
            return
        # A decorator's wrapper serves many functions, so the function that it wraps is reviewed instead.
        if not activation.is_reviewed and activation.function.node.args.vararg is None:
            activation.is_reviewed = True
            has_accesses = session.access_count > activation.access_count
            if (
                not has_accesses
                and get_effect(session, activation.function, activation.arguments) <= Effect.ARGUMENT_MUTATION
            ):
                raise _SkipCallError(activation)


def _skip_call(session: Session, values: Arguments) -> Value:
    """The function may have added anything to the collections that it was given."""
    result = session.create_unknown(*values)
    for value in values:
        if type(value) is ListValue and value.is_exact and not value:
            value.append(result)
        if type(value) is ListValue or type(value) is Namespace:
            value.is_exact = False
    session.record_possible_failure()
    return result


def _is_data(value: Value) -> bool:
    """Return whether passing `value` on to a library could be a blind spot."""
    return type(value) is DataFrame or type(value) is External


def _is_symbolic(value: Value) -> bool:
    return type(value) in (str, Unknown, Choice, DataFrame) and not is_concrete(value)


def _stop_recursion(session: Session, function: Function, values: Arguments) -> Value:
    outermost = next(activation for activation in session.activations if activation.function is function)
    if session.access_count > outermost.access_count:
        depth = limits.SYMBOLIC_RECURSION_DEPTH
        session.record_gap(f"the recursion of `{function.name}` is followed {depth} calls deep")
    return session.create_unknown(*values)


def _bind_arguments(session: Session, function: Function, arguments: Arguments, keywords: Keywords) -> Namespace:
    """A call with missing or surplus arguments is tolerated, since `*values` of unknown length may cause it."""
    parameters = function.node.args
    names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    variables = Namespace(session.time + 1, zip(names, arguments, strict=False))
    remaining_keywords = dict(keywords)
    unknown_keywords = remaining_keywords.pop(UNKNOWN_KEYWORDS, None)
    for name in (*names[len(arguments) :], *(parameter.arg for parameter in parameters.kwonlyargs)):
        if name in remaining_keywords:
            variables[name] = remaining_keywords.pop(name)
        elif name in function.defaults:
            variables[name] = function.defaults[name]
        else:
            variables[name] = unknown_keywords.derive_result(name) if unknown_keywords else Unknown()
    if parameters.vararg:
        variables[parameters.vararg.arg] = arguments[len(names) :]
    if parameters.kwarg:
        surplus = variables[parameters.kwarg.arg] = session.create_dict(remaining_keywords)
        surplus.is_exact = unknown_keywords is None
    return variables
