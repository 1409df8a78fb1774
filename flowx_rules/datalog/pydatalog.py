"""Solves a plan as one pyDatalog clause.

The clause is built from engine objects, because pyDatalog's `load` and `ask` run their text as Python. Each step is
a primitive predicate over our own indexes, so nothing is asserted and nothing global changes.
"""

import warnings
from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import Any

from flowx_rules.datalog.ir import Compute, Register
from flowx_rules.datalog.plans import QueryPlan, Scan, Step, get_outputs
from flowx_rules.datalog.solver import PlanFunction, Relations, Solver, StepCounter
from flowx_rules.datalog.step_evaluator import StepEvaluator, build_step_evaluator
from flowx_rules.datalog.values import Row

# pyDatalog's source has an invalid escape sequence, which Python reports when it compiles the module.
with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    from pyDatalog import Logic, pyEngine

# pyDatalog keeps every subgoal until its query is answered, so each query starts from a few rows only.
_ROWS_PER_QUERY = 200
# Setting up a query costs about as much as this many resolutions.
_QUERY_COST = 4

_numbers = count()


def build_pydatalog_solver(spend: Callable[[int], None]) -> Solver:
    """`spend` receives each number of resolutions in advance, and can raise to stop the solver."""

    def prepare_plan(plan: QueryPlan, relations: Relations, counter: StepCounter) -> PlanFunction:
        Logic(True)  # Gives this thread an engine if it has none.
        evaluators = [build_step_evaluator(step, relations, counter, prepare_plan) for step in plan.steps]
        return _Clause(plan, evaluators, counter, spend).solve_rows

    return prepare_plan


def _build_literal(terms: list[Any], resolve: Callable[[Any, Any], None]) -> Any:
    literal = pyEngine.Literal(f"flowx{next(_numbers)}", terms)
    literal.pred.prim = resolve
    return literal


class _Clause:
    """`result(...) <= start(...) & step(...) & ...`

    pyDatalog answers a repeated subgoal from its table without calling us, so a cross product would run uncounted.
    Each scanned row therefore gets a unique id, which makes the next scan's subgoal a new one.
    """

    def __init__(
        self, plan: QueryPlan, evaluators: list[StepEvaluator], counter: StepCounter, spend: Callable[[int], None]
    ) -> None:
        self._plan, self._counter, self._spend = plan, counter, spend
        self._chunk: Sequence[Row] = ()
        self._results: set[Row] = set()
        self._row_ids = count()

        start, steps = plan.start, list(zip(plan.steps, evaluators, strict=True))
        self._first_scan: StepEvaluator | None = None
        if not start and steps and isinstance(steps[0][0], Scan):
            # Its rows are fed in chunks, like the new rows of a recursive round.
            (first, self._first_scan), *steps = steps
            start = get_outputs(first)

        following = [step for step, _ in steps]
        row_id = pyEngine.Var("row_id")
        body = [
            _build_literal(
                [*self._build_terms(start), row_id], self._build_scan_resolver(lambda _: self._chunk, 0, following)
            )
        ]
        for position, (step, evaluate_step) in enumerate(steps, 1):
            inputs, outputs = self._build_terms(step.inputs), self._build_terms(get_outputs(step))
            if isinstance(step, Scan):
                previous, row_id = row_id, pyEngine.Var(f"row_id{position}")
                resolve = self._build_scan_resolver(evaluate_step, len(inputs), following[position:], row_id_count=1)
                body.append(_build_literal([*inputs, previous, *outputs, row_id], resolve))
            else:
                body.append(_build_literal([*inputs, *outputs], self._build_filter_resolver(step, evaluate_step)))

        def resolve_head(literal: Any, subgoal: Any) -> None:
            subgoal.schedule((pyEngine.ADD_CLAUSE, (subgoal, pyEngine.Clause(literal, body))))

        self._head = _build_literal([*self._build_terms(plan.result), row_id], resolve_head)

    def solve_rows(self, rows: Collection[Row]) -> set[Row]:
        if self._first_scan:
            rows = self._first_scan(tuple(self._plan.constants[register] for register in self._plan.steps[0].inputs))
        pending = list(rows)
        self._results = set()
        for offset in range(0, len(pending), _ROWS_PER_QUERY):
            self._spend(_QUERY_COST)
            self._chunk = pending[offset : offset + _ROWS_PER_QUERY]
            self._results.update(answer[:-1] for answer in self._head.ask())
        self._counter.add_steps(0, len(self._results))
        return self._results

    def _build_terms(self, registers: Sequence[Register]) -> list[Any]:
        constants = self._plan.constants
        return [
            pyEngine.Const(constants[register]) if register in constants else pyEngine.Var(f"v{register}")
            for register in registers
        ]

    def _build_scan_resolver(
        self, evaluate_step: StepEvaluator, inputs: int, following: Sequence[Step], row_id_count: int = 0
    ) -> Callable[[Any, Any], None]:
        next_scan = next((index for index, step in enumerate(following) if isinstance(step, Scan)), len(following))

        def resolve_literal(literal: Any, subgoal: Any) -> None:
            given = literal.terms[: inputs + row_id_count]
            rows = evaluate_step(tuple([term.id for term in given[:inputs]]))
            self._spend(len(rows) * (1 + next_scan))
            for row in rows:
                terms = [*given, *map(pyEngine.Const, row), pyEngine.Const(next(self._row_ids))]
                subgoal.fact(pyEngine.Literal(literal.pred, terms))

        return resolve_literal

    def _build_filter_resolver(self, step: Step, evaluate_step: StepEvaluator) -> Callable[[Any, Any], None]:
        def resolve_literal(literal: Any, subgoal: Any) -> None:
            given = literal.terms[: len(step.inputs)]
            for row in evaluate_step(tuple([term.id for term in given])):
                if isinstance(step, Compute) and isinstance(row[0], str):
                    self._counter.add_steps(len(row[0]), 0)
                subgoal.fact(pyEngine.Literal(literal.pred, [*given, *map(pyEngine.Const, row)]) if row else True)

        return resolve_literal
