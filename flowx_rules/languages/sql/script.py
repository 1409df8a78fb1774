"""Interprets a script block by block. A condition that is not known takes every branch, and a loop runs once."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from flowx_rules.languages.sql import assignments
from flowx_rules.languages.sql.blocks import Block, Conditional, Loop, Statement, TryCatch
from flowx_rules.languages.sql.conditions import ConditionEvaluator
from flowx_rules.languages.sql.definitions import Definition
from flowx_rules.languages.sql.executor import execute_statement
from flowx_rules.languages.sql.invocation import make_evaluator
from flowx_rules.languages.sql.session import Frame, Session, merge_temporary_tables
from flowx_rules.languages.sql.steps import StepLimitError


def collect_definitions(block: Block, dialect: str) -> list[Definition]:
    """Return what `block` defines and drops, in order, with the definitions in its dynamic SQL."""
    session = Session(dialect, None, execute_block)
    session.is_collecting_definitions = True
    frame = Frame(session)
    for node in block:
        with suppress(StepLimitError, RecursionError):  # Past a limit, plain definitions are still collected.
            execute_block(frame, (node,))
    return session.definitions


def execute_block(frame: Frame, block: Block) -> bool:
    """Return whether execution can continue after `block`."""
    for node in block:
        if isinstance(node, Statement):
            can_continue = execute_statement(frame, node)
        elif isinstance(node, Conditional):
            can_continue = _execute_conditional(frame, node)
        elif isinstance(node, Loop):
            can_continue = _execute_loop(frame, node)
        else:
            can_continue = _execute_try(frame, node)
        if not can_continue:
            return False
    return True


def _execute_conditional(frame: Frame, conditional: Conditional) -> bool:
    conditions = ConditionEvaluator(make_evaluator(frame).evaluate_expression, frame.session.values)
    feasible: list[Block] = []
    for condition, body in conditional.branches:
        is_taken: bool | None = True
        if condition is not None:
            execute_statement(frame, condition)
            can_decide = frame.dialect == "tsql" and not frame.has_labels
            is_taken = conditions.evaluate_condition(condition.tokens[1:]) if can_decide else None
        if is_taken is not False:
            feasible.append(body)
        if is_taken:
            break
    else:
        feasible.append(())
    return _execute_branches(frame, feasible, conditions.dependencies, conditions.compared_parameters)


def _execute_branches(
    frame: Frame, branches: Sequence[Block], dependencies: Iterable[str] = (), compared_parameters: Iterable[str] = ()
) -> bool:
    """Interpret each of `branches` from the current state, and merge the states that they leave."""
    if len(branches) == 1:
        return execute_block(frame, branches[0])
    session = frame.session
    initial_variables, initial_tables = frame.variables, session.temporary_tables
    variable_states, table_states, outcomes = [], [], set()
    for branch in branches:
        frame.variables, session.temporary_tables = dict(initial_variables), dict(initial_tables)
        log_start = len(session.recorder.access_log)
        can_continue = execute_block(frame, branch)
        if can_continue:
            variable_states.append(frame.variables)
        table_states.append(session.temporary_tables)
        if compared_parameters:
            outcomes.add((can_continue, frozenset(session.recorder.access_log[log_start:])))
        session.steps.add_steps((len(initial_variables) + len(initial_tables)) // 4)
    if len(outcomes) > 1:
        session.location_dependencies.update(compared_parameters)
    frame.variables = frame.merge_states(variable_states, session.values.make_choice(dependencies))
    session.temporary_tables = merge_temporary_tables(table_states)
    return bool(variable_states)


def _execute_loop(frame: Frame, loop: Loop) -> bool:
    assignments.widen_assigned_variables(frame, loop.body)
    execute_statement(frame, loop.condition)
    _execute_branches(frame, [loop.body, ()])
    assignments.widen_assigned_variables(frame, loop.body)
    return True


def _execute_try(frame: Frame, block: TryCatch) -> bool:
    """The handler may start after any statement of the body."""
    initial_variables = dict(frame.variables)
    execute_block(frame, block.body)
    frame.variables = initial_variables | frame.variables
    assignments.widen_assigned_variables(frame, block.body)
    return _execute_branches(frame, [block.handler, ()])
