"""Chooses the solver for each stratum. The choice depends on counts and not on time, so it is deterministic."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from flowx_rules.datalog.compiled import compile_plan
from flowx_rules.datalog.fixpoint import Derivation
from flowx_rules.datalog.plans import QueryPlan
from flowx_rules.datalog.solver import PlanFunction, Relations, Solver, StepCounter
lazy from flowx_rules.datalog.pydatalog import build_pydatalog_solver

Engine = Literal["auto", "pydatalog", "compiled"]

# pyDatalog's resolutions in about 0.25 s, and the usual number for each supplied row. See docs/engine.md.
AUTO_RESOLUTIONS = 36_000
RESOLUTIONS_PER_SUPPLIED_ROW = 8
# Past this many resolutions in one stratum, the compiled solver first checks that the stratum terminates.
UNCHECKED_RESOLUTIONS = 100_000


class _BudgetExceeded(Exception):
    pass


class _ResolutionBudget:
    def __init__(self, resolutions: float) -> None:
        self.remaining = resolutions

    def spend_resolutions(self, resolutions: int) -> None:
        self.remaining -= resolutions
        if self.remaining < 0:
            raise _BudgetExceeded

    def prepare_plan(self, plan: QueryPlan, relations: Relations, counter: StepCounter) -> PlanFunction:
        return build_pydatalog_solver(self.spend_resolutions)(plan, relations, counter)


class SolverSelector:
    """`auto` starts with pyDatalog and switches permanently to the compiled solver when its budget is spent."""

    def __init__(self, engine: Engine) -> None:
        self.requested = engine
        self.in_use: Literal["pydatalog", "compiled"] = "compiled" if engine == "compiled" else "pydatalog"
        self._budget = _ResolutionBudget(AUTO_RESOLUTIONS)

    def estimate_cost(self, row_counts: Iterable[int]) -> None:
        """Switch solvers if `row_counts`, the sizes of a request's supplied relations, predict too many resolutions."""
        if self.requested != "auto" or self.in_use == "compiled":
            return
        expected = 0
        for rows in row_counts:
            expected += rows * RESOLUTIONS_PER_SUPPLIED_ROW
            if expected > AUTO_RESOLUTIONS:
                self.in_use = "compiled"
                return

    @contextmanager
    def pause_garbage_collection(self) -> Iterator[None]:
        """Scanning rows for cycles triples the time. Only unbounded pyDatalog creates cycles."""
        pauses = gc.isenabled() and self.requested != "pydatalog"
        try:
            if pauses:
                gc.disable()
            yield
        finally:
            if pauses:
                gc.enable()

    def run_derivation(self, derive_with: Callable[[Solver], Derivation]) -> Derivation:
        if self.in_use == "compiled":
            return (yield from derive_with(compile_plan))
        budget = self._budget if self.requested == "auto" else _ResolutionBudget(UNCHECKED_RESOLUTIONS)
        try:
            return (yield from derive_with(budget.prepare_plan))
        except _BudgetExceeded:
            pass
        if self.requested == "auto":
            self.in_use = "compiled"
            return (yield from derive_with(compile_plan))
        # pyDatalog would take minutes to reach a limit, so a trial run raises that error for it.
        yield from derive_with(compile_plan)
        return (yield from derive_with(_ResolutionBudget(float("inf")).prepare_plan))
