"""Bounds the interpreter's work in a way that isolates pipelines from each other."""

from collections import Counter

from flowx_rules.interpreter import limits
from flowx_rules.model import Pipeline


class Budget:
    """Each pipeline can spend `reserved`, and beyond that at most as much of `shared` as it leaves to the others."""

    def __init__(self, reserved: int, shared: int) -> None:
        self.shared = shared
        self._reserved = reserved
        self._spent: Counter[Pipeline] = Counter()

    def try_spend(self, pipeline: Pipeline, amount: int = 1) -> bool:
        """Charge `amount` to `pipeline` and return True, or return False and charge nothing."""
        total = self._spent[pipeline] + amount
        overdraft = total - self._reserved
        if overdraft > 0:
            remaining = self.shared - min(amount, overdraft)
            if overdraft > remaining:
                return False
            self.shared = remaining
        self._spent[pipeline] = total
        return True


class Budgets:
    """The budgets of one pass over a factory."""

    def __init__(self) -> None:
        self.invocations = Budget(limits.RESERVED_INVOCATIONS, limits.SHARED_INVOCATIONS)
        self.iterations = Budget(limits.RESERVED_ITERATIONS, limits.SHARED_ITERATIONS)
        self.paths = Budget(limits.RESERVED_PATHS, limits.SHARED_PATHS)

    def add_rows(self, row_count: int) -> None:
        """Enlarge the pools for `row_count` rows of input, so that work that is linear in the rows meets no limit."""
        for budget in (self.invocations, self.iterations, self.paths):
            budget.shared += row_count * limits.SHARED_PER_ROW
