"""Bounds the work of one analysis."""

from flowx_rules.languages.sql import limits


class StepLimitError(Exception):
    """The analysis has used all of its steps. What it has recorded is still valid."""


class StepCounter:
    """A step is roughly the work of handling one token, one table or one alternative of a value."""

    def __init__(self) -> None:
        self.remaining_steps = limits.ANALYSIS_STEPS

    def add_steps(self, step_count: int) -> None:
        self.remaining_steps -= step_count
        if self.remaining_steps < 0:
            raise StepLimitError
