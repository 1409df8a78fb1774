"""Executes statements."""

import ast
from collections.abc import Callable
from functools import lru_cache, partial

from flowx_rules.languages.python.calls import call_method, call_value, find_object_attribute
from flowx_rules.languages.python.definitions import define_class, define_function
from flowx_rules.languages.python.expressions import (
    assign_target,
    evaluate_call,
    evaluate_condition,
    evaluate_expression,
)
from flowx_rules.languages.python.guards import UNCONDITIONAL
from flowx_rules.languages.python.imports import execute_import, execute_import_from
from flowx_rules.languages.python.loops import execute_for, execute_while
from flowx_rules.languages.python.names import set_variable
from flowx_rules.languages.python.objects import run_feasible_branches, select_branch
from flowx_rules.languages.python.operators import apply_binary_operator
from flowx_rules.languages.python.patterns import match_pattern
from flowx_rules.languages.python.purity import is_logging_handler
from flowx_rules.languages.python.session import Frame, TryBlock
from flowx_rules.languages.python.state import Outcome, PathEndedError
from flowx_rules.languages.python.values import MISSING, Instance, ListValue, Namespace, Unknown, Value

_SHORT_BODY_LENGTH = 3
_LOOKUP_ERRORS = frozenset({"KeyError", "IndexError", "LookupError"})
_CATCH_ALL_EXCEPTIONS = frozenset({"Exception", "BaseException"})


def execute_block(frame: Frame, statements: list[ast.stmt]) -> None:
    """Execute `statements`. Raises PathEndedError if no path reaches their end."""
    session = frame.session
    session.add_steps(len(statements) + 1)
    for statement in statements:
        session.line = statement.lineno
        if executor := _EXECUTORS.get(type(statement)):
            executor(frame, statement)


def _execute_expression(frame: Frame, node: ast.Expr) -> None:
    if type(node.value) is not ast.Call:
        evaluate_expression(frame, node.value)
        return
    try:
        evaluate_call(frame, node.value, is_statement=True)
    finally:
        frame.session.is_result_unused = False


def _execute_assignment(frame: Frame, node: ast.Assign) -> None:
    value = evaluate_expression(frame, node.value)
    for target in node.targets:
        assign_target(frame, target, value)


def _execute_annotated_assignment(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign_target(frame, node.target, evaluate_expression(frame, node.value))


def _execute_augmented_assignment(frame: Frame, node: ast.AugAssign) -> None:
    session = frame.session
    current, operand = evaluate_expression(frame, node.target), evaluate_expression(frame, node.value)
    if type(current) is ListValue and type(node.op) in (ast.Add, ast.BitOr):
        call_method(session, current, "extend", (operand,), {})
    else:
        operator = partial(apply_binary_operator, session, type(node.op))
        assign_target(frame, node.target, session.map_values(operator, current, operand))


def _execute_delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        if type(target) is ast.Subscript and type(container := evaluate_expression(frame, target.value)) in (
            Namespace,
            ListValue,
        ):
            call_method(frame.session, container, "pop", (evaluate_expression(frame, target.slice), None), {})


def _execute_if(frame: Frame, node: ast.If) -> None:
    condition = evaluate_condition(frame, node.test)
    if not node.orelse and len(node.body) == 1 and type(node.body[0]) is ast.Raise and None not in condition:
        # A validation: the path continues as it is, under the negated condition.
        frame.session.record_possible_failure()
        frame.session.assume_guard(condition[1] or UNCONDITIONAL)
        return
    run_feasible_branches(
        frame.session, condition, partial(execute_block, frame, node.body), partial(execute_block, frame, node.orelse)
    )


def _execute_match(frame: Frame, node: ast.Match) -> None:
    subject = evaluate_expression(frame, node.subject)

    def run_cases(cases: list[ast.match_case]) -> None:
        if not cases:
            return
        run_rest = partial(run_cases, cases[1:])
        run_body = partial(execute_block, frame, cases[0].body)

        def run_guarded_body() -> None:
            condition = evaluate_expression(frame, cases[0].guard) if cases[0].guard else True
            select_branch(frame.session, condition, run_body, run_rest)

        select_branch(frame.session, match_pattern(frame, cases[0].pattern, subject), run_guarded_body, run_rest)

    run_cases(node.cases)


def _execute_return(frame: Frame, node: ast.Return) -> None:
    value = evaluate_expression(frame, node.value) if node.value else None
    local_variables = None if frame.scope.is_captured else frame.scope.variables
    raise frame.session.record_jump(frame.return_target, value, ignored=local_variables)


def _execute_loop_jump(frame: Frame, node: ast.Break | ast.Continue) -> None:
    if frame.loop_targets is not None:
        break_target, continue_target = frame.loop_targets
        raise frame.session.record_jump(break_target if type(node) is ast.Break else continue_target)


def _execute_raise(frame: Frame, node: ast.Raise) -> None:
    raise frame.session.raise_exception()


def _execute_assert(frame: Frame, node: ast.Assert) -> None:
    evaluate_expression(frame, node.test)
    frame.session.record_possible_failure()


def _execute_with(frame: Frame, node: ast.With | ast.AsyncWith) -> None:
    session = frame.session
    exit_methods = []
    for item in node.items:
        value = evaluate_expression(frame, item.context_expr)
        if type(value) is Instance and (enter := find_object_attribute(session, value, "__enter__")) is not MISSING:
            exit_methods.append(find_object_attribute(session, value, "__exit__"))
            value = call_value(session, enter, (), {})
        if item.optional_vars is not None:
            assign_target(frame, item.optional_vars, value)
    try:
        execute_block(frame, node.body)
    except PathEndedError:
        _call_exit_methods(frame, exit_methods)
        raise
    _call_exit_methods(frame, exit_methods)


def _call_exit_methods(frame: Frame, exit_methods: list[Value]) -> None:
    for method in reversed(exit_methods):
        if method is not MISSING:
            call_value(frame.session, method, (Unknown(), Unknown(), Unknown()), {})


def _execute_try(frame: Frame, node: ast.Try | ast.TryStar) -> None:
    try:
        if any(_is_relevant_handler(frame, node, handler) for handler in node.handlers):
            _execute_try_with_handlers(frame, node)
        else:
            execute_block(frame, node.body)
            execute_block(frame, node.orelse)
    except PathEndedError:
        execute_block(frame, node.finalbody)
        raise
    execute_block(frame, node.finalbody)


def _is_relevant_handler(frame: Frame, node: ast.Try | ast.TryStar, handler: ast.ExceptHandler) -> bool:
    """A handler that only logs matters if the code goes on after it and may test how far a short body got."""
    if not is_logging_handler(frame.session, handler, frame.scope):
        return True
    is_exit_handler = getattr(handler.type, "attr", "") == "NotebookExit"
    if type(handler.body[-1]) is ast.Raise or is_exit_handler:
        return False
    return len(node.body) <= _SHORT_BODY_LENGTH or type(node.body[-1]) not in (ast.Expr, ast.For, ast.With)


def _execute_try_with_handlers(frame: Frame, node: ast.Try | ast.TryStar) -> None:
    """The handlers start from the state at each `raise`, and at the first operation that may raise."""
    session = frame.session
    caught_names = _list_caught_names(node)
    outer_block = session.try_block
    is_short = len(node.body) <= _SHORT_BODY_LENGTH and all(
        type(statement) in (ast.Assign, ast.Return) for statement in node.body
    )
    block = session.try_block = TryBlock(session.create_target(), not caught_names.isdisjoint(_LOOKUP_ERRORS), is_short)
    checkpoint = block.target.checkpoint
    outcomes = []
    try:
        try:
            execute_block(frame, node.body)
        finally:
            session.try_block = outer_block
        execute_block(frame, node.orelse)
        if block.first_failure is None and not block.target.outcomes:
            return
        outcomes.append(session.capture_outcome(checkpoint))
    except PathEndedError:
        if block.first_failure is None and not block.target.outcomes:
            raise

    end_of_body = outcomes[0] if outcomes else session.capture_outcome(checkpoint)
    session.roll_back_changes(checkpoint)
    failures = list(block.target.outcomes)
    if block.first_failure is not None:
        failures.append(_add_later_definitions(block.first_failure, end_of_body))
    session.merge_outcomes(checkpoint, failures)
    if caught_names.isdisjoint(_CATCH_ALL_EXCEPTIONS) and all(handler.type for handler in node.handlers):
        session.record_possible_failure()
    try:
        session.run_branches([(UNCONDITIONAL, partial(_execute_handler, frame, handler)) for handler in node.handlers])
        outcomes.append(session.capture_outcome(checkpoint))
    except PathEndedError:
        if not outcomes:
            raise
    session.merge_outcomes(checkpoint, outcomes)


@lru_cache(maxsize=4096)
def _list_caught_names(node: ast.Try | ast.TryStar) -> frozenset[str]:
    exception_types = (handler.type for handler in node.handlers if handler.type)
    return frozenset(name.id for exception in exception_types for name in ast.walk(exception) if type(name) is ast.Name)


def _add_later_definitions(failure: Outcome, end_of_body: Outcome) -> Outcome:
    """A later operation may be the one that raises, so a handler may see the variables that the body introduces."""
    definitions = {address: change for address, change in end_of_body.changes.items() if address[1] not in change[0]}
    return Outcome(failure.guard, definitions | failure.changes, None)


def _execute_handler(frame: Frame, handler: ast.ExceptHandler) -> None:
    if handler.name:
        set_variable(frame, handler.name, Unknown())
    execute_block(frame, handler.body)


def _declare_outer_names(frame: Frame, node: ast.Global | ast.Nonlocal) -> None:
    frame.outer_names = frame.outer_names or {}
    for name in node.names:
        scope = frame.scope.parent or frame.scope
        while scope.parent is not None and (type(node) is ast.Global or name not in scope.variables):
            scope = scope.parent
        frame.outer_names[name] = scope.variables


_EXECUTORS: dict[type, Callable[[Frame, Value], None]] = {
    ast.Expr: _execute_expression,
    ast.Assign: _execute_assignment,
    ast.AnnAssign: _execute_annotated_assignment,
    ast.AugAssign: _execute_augmented_assignment,
    ast.Delete: _execute_delete,
    ast.If: _execute_if,
    ast.Match: _execute_match,
    ast.Return: _execute_return,
    ast.Raise: _execute_raise,
    ast.Assert: _execute_assert,
    ast.While: partial(execute_while, execute_block=execute_block),
    ast.ClassDef: partial(define_class, execute_block=execute_block),
    ast.Import: partial(execute_import, execute_block=execute_block),
    ast.ImportFrom: partial(execute_import_from, execute_block=execute_block),
    **dict.fromkeys((ast.Break, ast.Continue), _execute_loop_jump),
    **dict.fromkeys((ast.With, ast.AsyncWith), _execute_with),
    **dict.fromkeys((ast.Try, ast.TryStar), _execute_try),
    **dict.fromkeys((ast.Global, ast.Nonlocal), _declare_outer_names),
    **dict.fromkeys((ast.For, ast.AsyncFor), partial(execute_for, execute_block=execute_block)),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), partial(define_function, execute_block=execute_block)),
}
