"""Decides what effects a call can have, with all that it may call, so that calls which cannot matter are skipped."""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache

from flowx_rules.languages.python.effects import Effect
from flowx_rules.languages.python.registry import FUNCTIONS
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.summaries import ACCESS_NAMES, summarize_function
from flowx_rules.languages.python.unknown_code import is_known_library
from flowx_rules.languages.python.values import (
    Choice,
    Class,
    Column,
    DataFrame,
    External,
    Function,
    FunctionNode,
    Handle,
    Instance,
    Method,
    Partial,
    Scope,
    Unknown,
    Value,
)

_SIMPLE_STATEMENTS = (ast.Expr, ast.Raise, ast.Pass)
# The kinds of handle whose methods may access data.
_DATA_HANDLES = frozenset(
    {
        "hadoop",
        "connection",
        "storage_client",
        "file",
        "ini",
        "reader",
        "writer",
        "delta_table",
        "delta_merge",
        "delta_builder",
    }
)
_CALLABLE_TYPES = (Function, Partial, Class, Method)
_INERT_TYPES = frozenset({str, int, bool, float, type(None), Unknown, DataFrame, Column})
# The parts of the notebook utilities that only look values up.
_LOOKUP_UTILITIES = ("utils.credentials", "utils.secrets", "utils.runtime", "utils.env", "utils.variableLibrary")


def get_global_names(function: Function) -> frozenset[str]:
    """Return the global flags and counters that a function whose effect is NONE may set."""
    return summarize_function(function.node).global_names


def is_transparent_wrapper(session: Session, wrapper: Value, function: Value) -> bool:
    """Return whether `wrapper` passes its arguments on to `function` and otherwise only logs, times or retries."""
    if type(wrapper) is not Function or wrapper.node.args.args or not _forwards_arguments(wrapper.node):
        return False
    summary = summarize_function(wrapper.node)
    values = [_find_variable(wrapper.closure, name) for name in summary.free_names]
    others = [value for value in values if value is not function]
    if summary.effect is not Effect.NONE or len(others) == len(values):
        return False
    others += [*session.functions_by_name.get(name, ()) for name in summary.attributes]
    return get_value_effect(session, others) is not Effect.ACCESS


@lru_cache(maxsize=1024)
def _forwards_arguments(wrapper: FunctionNode) -> bool:
    if wrapper.args.vararg is None:
        return False
    forwarded = {f"*{wrapper.args.vararg.arg}", *([f"**{wrapper.args.kwarg.arg}"] if wrapper.args.kwarg else [])}
    calls = [node for node in ast.walk(wrapper) if type(node) is ast.Call and ast.Starred in map(type, node.args)]
    return len(calls) == 1 and set(map(ast.unparse, (*calls[0].args, *calls[0].keywords))) == forwarded


def get_effect(session: Session, function: Function, arguments: Iterable[Value]) -> Effect:
    """Return the strongest effect of a call of `function`, with all that it and its `arguments` may call."""
    effect = _get_function_effect(session, function)
    for argument in arguments:
        if effect is not Effect.ACCESS and type(argument) not in _INERT_TYPES:
            least_effect = Effect.ARGUMENT_MUTATION if type(argument) in _CALLABLE_TYPES else effect
            effect = max(effect, least_effect, get_value_effect(session, argument))
    return effect


def get_value_effect(session: Session, value: Value) -> Effect:
    """Return the strongest effect of calling `value`, or any function that it holds."""
    return max(_iter_value_effects(session, value, set()), default=Effect.NONE)


def is_access_method(session: Session, name: str) -> bool:
    """Return whether a class of the analyzed code has a method `name` that may access data, and no collection has."""
    if name not in session.functions_by_name or f"list.{name}" in FUNCTIONS or f"dict.{name}" in FUNCTIONS:
        return False
    methods = (function for function in session.functions_by_name[name] if function.owner is not None)
    return any(_get_function_effect(session, method) is Effect.ACCESS for method in methods)


def is_logging_handler(session: Session, handler: ast.ExceptHandler, scope: Scope) -> bool:
    """Return whether `handler` changes nothing that matters, apart from raising again."""
    if "NotebookExit" in (getattr(handler.type, "attr", ""), getattr(handler.type, "id", "")):
        return True  # An exit is not modelled as an exception.
    if not all(type(statement) in _SIMPLE_STATEMENTS for statement in handler.body):
        return False
    summary = summarize_function(handler)
    callees = [_find_variable(scope, name) for name in summary.free_names]
    callees += [*session.functions_by_name.get(name, ()) for name in summary.attributes]
    effects = (_get_function_effect(session, callee) for callee in callees if type(callee) is Function)
    return summary.effect is Effect.NONE and Effect.ACCESS not in effects


def _get_function_effect(session: Session, function: Function) -> Effect:
    # A name that the function uses may be defined later, so a result is valid until the next definition.
    definition_count, effect = session.function_effects.get(function, (-1, Effect.NONE))
    if definition_count != session.definition_count and effect != Effect.ACCESS:
        effect = Effect.NONE
        for value_effect in _iter_value_effects(session, function, set()):
            effect = max(effect, value_effect)
            if effect is Effect.ACCESS:
                break
        session.function_effects[function] = (session.definition_count, effect)
    return effect


def _iter_value_effects(session: Session, start: Value, visited: set[int]) -> Iterator[Effect]:
    pending = [start]
    while pending:
        value = pending.pop()
        if type(value) in _INERT_TYPES or id(value) in visited:
            continue
        visited.add(id(value))
        if type(value) is Function:
            summary = summarize_function(value.node)
            yield summary.effect
            pending += (_find_variable(value.closure, name) for name in summary.free_names)
            pending += [
                *session.functions_by_name[name] for name in summary.attributes & session.functions_by_name.keys()
            ]
        elif type(value) is Partial:
            pending += (value.function, *value.arguments)
        elif type(value) is Class:
            pending += (*value.bases, value.attributes.get("__init__"), value.attributes.get("__enter__"))
        elif type(value) is Instance:
            pending += (value.attributes, value.type.find_attribute("__call__"))
        elif type(value) is Choice:
            pending += (option.value for option in value.options)
        elif isinstance(value, (list, tuple, dict)):
            session.add_steps(len(value) // 16)
            pending += value.values() if isinstance(value, dict) else value
        elif _may_access_data(value):
            yield Effect.ACCESS


def _may_access_data(value: Value) -> bool:
    if type(value) is Handle:
        return value.kind in _DATA_HANDLES
    if type(value) is Method:
        return value.name in ACCESS_NAMES or _may_access_data(value.receiver)
    if type(value) is not External:
        return False
    if value.name.startswith("utils."):
        return not value.name.startswith(_LOOKUP_UTILITIES)
    return value.name.rpartition(".")[2] in ACCESS_NAMES or not is_known_library(value.name)


def _find_variable(scope: Scope | None, name: str) -> Value:
    while scope is not None:
        if name in scope.variables:
            return scope.variables[name]
        scope = scope.parent
    return None
