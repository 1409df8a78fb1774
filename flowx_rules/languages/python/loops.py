"""Loops: known items are unrolled, and an unknown number of iterations is approximated by two."""

import ast
from collections.abc import Callable
from functools import lru_cache, partial

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import apply_special_method
from flowx_rules.languages.python.conversions import convert_to_items
from flowx_rules.languages.python.expressions import assign_target, evaluate_condition, evaluate_expression
from flowx_rules.languages.python.functions import review_activations
from flowx_rules.languages.python.objects import limit_iterations
from flowx_rules.languages.python.session import Frame
from flowx_rules.languages.python.state import JumpTarget
from flowx_rules.languages.python.values import MISSING, Choice, Unknown, Value, get_alternatives

type BlockExecutor = Callable[[Frame, list[ast.stmt]], None]

# Iterations of a `while` loop whose condition stays true while an unknown condition may leave it.
_UNDECIDED_WHILE_ITERATIONS = 2


def execute_for(frame: Frame, node: ast.For | ast.AsyncFor, execute_block: BlockExecutor) -> None:
    session = frame.session

    def run_loop(iterable: Value) -> None:
        items = convert_to_items(session, iterable)
        break_target = session.create_target()

        def run_item(item: Value) -> None:
            assign_target(frame, node.target, item)
            _run_iteration(frame, node.body, break_target, execute_block)

        def run_items() -> None:
            for item in limit_iterations(session, items):
                if items.is_exact:
                    run_item(item)
                elif len(items) == 1:
                    _run_repeatedly(frame, node, partial(run_item, item))
                else:
                    session.run_optionally(partial(run_item, item))
            execute_block(frame, node.orelse)

        session.run_to_target(break_target, run_items)

    iterable = apply_special_method(session, evaluate_expression(frame, node.iter), "__iter__")
    # Branching on the iterable keeps its items consistent with the other values of the branch that chose it.
    if type(iterable) is Choice and len(iterable.options) <= 4:
        session.branch_on_values(lambda option: option is None or run_loop(option), iterable)  # type: ignore[func-returns-value]
    else:
        run_loop(iterable)


def execute_while(frame: Frame, node: ast.While, execute_block: BlockExecutor) -> None:
    session = frame.session
    break_target = session.create_target()
    run_iteration = partial(_run_iteration, frame, node.body, break_target, execute_block)

    def run_iterations() -> None:
        undecided_iterations = 0
        for _ in range(limits.LOOP_ITERATIONS):
            true_guard, false_guard = evaluate_condition(frame, node.test)
            if true_guard is None:
                break
            if false_guard is not None or undecided_iterations == _UNDECIDED_WHILE_ITERATIONS:
                _run_repeatedly(frame, node, run_iteration)
                break
            jump_count = _count_jumps(frame, break_target)
            run_iteration()
            undecided_iterations += _count_jumps(frame, break_target) > jump_count
        else:
            session.record_gap(f"a loop exceeds the limit of {limits.LOOP_ITERATIONS:,} iterations")
        execute_block(frame, node.orelse)

    session.run_to_target(break_target, run_iterations)


def _count_jumps(frame: Frame, break_target: JumpTarget) -> int:
    targets = (break_target, frame.return_target, frame.session.exit_target)
    return sum(len(target.outcomes) for target in targets if target is not None)


def _run_iteration(frame: Frame, body: list[ast.stmt], break_target: JumpTarget, execute_block: BlockExecutor) -> None:
    review_activations(frame.session)
    outer_targets = frame.loop_targets
    continue_target = frame.session.create_target()
    frame.loop_targets = (break_target, continue_target)
    try:
        frame.session.run_to_target(continue_target, partial(execute_block, frame, body))
    finally:
        frame.loop_targets = outer_targets


def _run_repeatedly(frame: Frame, loop: ast.stmt, run_iteration: Callable[[], None]) -> None:
    """Run a loop body that runs an unknown number of times.

    Counters that it changes are widened to unknown. If it changes a counter or a flag that it also tests, a second
    iteration covers the branches that the first could not take.
    """
    session = frame.session
    for counter in _list_counters(loop):
        if type(evaluate_expression(frame, counter)) is int:
            assign_target(frame, counter, Unknown())
    checkpoint = session.create_checkpoint()
    session.run_optionally(run_iteration)
    needs_second_iteration = False
    for namespace, key, previous in session.find_previous_values(checkpoint):
        current = namespace.get(key, MISSING)
        if current is previous:
            continue
        if type(previous) in (int, float):
            session.store_value(namespace, key, Unknown(session.find_reads((current,))))
        elif type(previous) is str and type(current) is Choice:
            # A string that the loop extends is of no use without any iteration.
            extended = [text for text in get_alternatives(current) if text != previous]
            if len(extended) == 1 and type(extended[0]) is str and extended[0].startswith(previous):
                session.store_value(namespace, key, extended[0])
        if previous is None or type(previous) in (int, bool):
            needs_second_iteration = needs_second_iteration or key in _list_tested_names(loop)
    if needs_second_iteration:
        session.run_optionally(run_iteration)


@lru_cache(maxsize=4096)
def _list_counters(loop: ast.stmt) -> list[ast.expr]:
    """Return the variables that `loop` computes from their own value, as in `count += 1`."""
    counters: list[ast.expr] = []
    for node in ast.walk(loop):
        match node:
            case ast.AugAssign(target=ast.Name() | ast.Attribute(value=ast.Name()) as target):
                counters.append(target)
            case ast.Assign(targets=[ast.Name(id=name) as target, *_], value=ast.BinOp(left=ast.Name(id=operand))):
                if name == operand:
                    counters.append(target)
    return counters


@lru_cache(maxsize=4096)
def _list_tested_names(loop: ast.stmt) -> frozenset[str]:
    """Return the variables and attributes in the conditions of `loop`."""
    tests = (node.test for node in ast.walk(loop) if isinstance(node, (ast.If, ast.IfExp, ast.While)))
    return frozenset(getattr(node, "id", "") or getattr(node, "attr", "") for test in tests for node in ast.walk(test))
