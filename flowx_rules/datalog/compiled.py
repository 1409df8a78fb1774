"""Solves a plan by compiling it to nested Python loops.

The source is built from fixed fragments and numbers. Constants, functions and indexes reach it as arguments.
"""

import marshal
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2s
from typing import Any

from flowx_rules.common.cache import load_cached
from flowx_rules.datalog.functions import copy_value
from flowx_rules.datalog.ir import Check, Compute, Register
from flowx_rules.datalog.plans import AggregateStep, Probe, QueryPlan, Scan, Step
from flowx_rules.datalog.solver import AggregateCache, PlanFunction, Relations, StepCounter, count_steps_per_row

# Python refuses more than 20 nested loops in one function.
_LOOPS_PER_FUNCTION = 16
_STEPS_BETWEEN_CHECKS = 100_000
# In the innermost loop, repeating this many rows is cheaper than removing the duplicates.
_MAX_REPEATED_ROWS = 16


def compile_plan(plan: QueryPlan, relations: Relations, counter: StepCounter) -> PlanFunction:
    generator = _CodeGenerator(plan, relations, counter)
    return _compile_source(generator.generate_source())(*generator.arguments.values())


@lru_cache(maxsize=1024)
def _compile_source(source: str) -> Callable[..., PlanFunction]:
    namespace: dict[str, Any] = {}
    name = f"plan-{blake2s(source.encode(), digest_size=16).hexdigest()}"
    code = load_cached(name, sys.version + source, lambda: marshal.dumps(compile(source, "<plan>", "exec")))
    exec(marshal.loads(code), namespace)
    prepare: Callable[..., PlanFunction] = namespace["prepare"]
    return prepare


def _format_tuple(registers: Iterable[Register | None]) -> str:
    return "(" + "".join("_, " if register is None else f"v{register}, " for register in registers) + ")"


def _format_key(registers: Sequence[Register]) -> str:
    return f"v{registers[0]}" if len(registers) == 1 else _format_tuple(registers)


class _CodeGenerator:
    def __init__(self, plan: QueryPlan, relations: Relations, counter: StepCounter) -> None:
        self.arguments: dict[str, object] = {"add_steps": counter.add_steps}
        self.arguments.update((f"v{register}", value) for register, value in plan.constants.items())
        self._plan = plan
        self._relations = relations
        self._counter = counter
        self._lines: list[str] = []
        self._depth = 2

    def generate_source(self) -> str:
        self._write_lines("results = set()", "add = results.add", "steps = 0")
        self._write_loop(self._plan.start, self._plan.steps, loops=1)
        self._write_lines("add_steps(steps, len(results))", "return results")
        header = [f"def prepare({', '.join(self.arguments)}):", " def run(rows):"]
        return "\n".join([*header, *self._lines, " return run"])

    def _write_lines(self, *lines: str) -> None:
        self._lines += [" " * self._depth + line for line in lines]

    def _add_argument(self, value: object) -> str:
        name = f"a{len(self.arguments)}"
        self.arguments[name] = value
        return name

    def _write_step_count(self, steps: str) -> None:
        self._write_lines(
            f"if (steps := steps + {steps}) > {_STEPS_BETWEEN_CHECKS}: add_steps(steps, len(results)); steps = 0"
        )

    def _write_loop(self, outputs: Sequence[Register | None], steps: Sequence[Step], loops: int) -> None:
        """Write a loop over `rows` whose body is all the remaining steps."""
        outer_depth = self._depth
        needs_function = loops % _LOOPS_PER_FUNCTION == 0
        if needs_function:
            self._write_lines("def run_inner_loop(rows):", " nonlocal steps")
            self._depth += 1
        self._write_step_count(f"{count_steps_per_row(steps)} * len(rows)")
        self._write_lines(f"for {_format_tuple(outputs)} in rows:")
        self._depth += 1
        for position, step in enumerate(steps):
            if isinstance(step, Scan):
                self._write_lookup(step, steps[position + 1 :])
                self._write_loop(step.outputs, steps[position + 1 :], loops + 1)
                break
            self._write_filter(step)
        else:
            self._write_lines(f"add({_format_tuple(self._plan.result)})")
        self._depth = outer_depth
        if needs_function:
            self._write_lines("run_inner_loop(rows)")

    def _write_lookup(self, scan: Scan, following: Sequence[Step]) -> None:
        """Write the look-up that sets `rows`. `following` holds the steps that run for each of them."""
        relation, key = self._relations[scan.relation], _format_key(scan.inputs)
        lookup = self._add_argument(relation.get_index(scan.columns).get)
        self._write_lines(f"rows = {lookup}({key})", "if rows is None: continue")
        output_columns = tuple(column for column, register in enumerate(scan.outputs) if register is not None)
        is_whole_plan = len(self._plan.steps) == 1 and set(self._plan.start) <= set(scan.inputs)
        if len(scan.columns) + len(output_columns) < len(scan.outputs) and not is_whole_plan:
            # Rows that differ only under a `_` would repeat all the work that follows.
            distinct_rows = self._add_argument(relation.get_distinct_rows(scan.columns, output_columns))
            max_rows = 1 if any(isinstance(step, Scan) for step in following) else _MAX_REPEATED_ROWS
            self._write_lines(f"if len(rows) > {max_rows}: rows = {distinct_rows}[{key}].values()")

    def _write_filter(self, step: Probe | Check | Compute | AggregateStep) -> None:
        if isinstance(step, (Probe, Check)):
            self._write_lines(f"if {'not ' if step.expected else ''}({self._format_condition(step)}): continue")
            return
        target = f"v{step.target}"
        if isinstance(step, AggregateStep):
            groups = self._add_argument(AggregateCache(step, compile_plan(step.plan, self._relations, self._counter)))
            self._write_lines(f"{target} = {groups}[{_format_key(step.inputs)}]", f"if {target} is None: continue")
        elif step.function is copy_value:
            self._write_lines(f"{target} = v{step.inputs[0]}")
        else:
            function = self._add_argument(step.function)
            self._write_lines(f"{target} = {function}{_format_tuple(step.inputs)}", f"if {target} is None: continue")
            self._write_lines(f"if {target}.__class__ is str:")
            self._depth += 1
            self._write_step_count(f"len({target})")
            self._depth -= 1

    def _format_condition(self, step: Probe | Check) -> str:
        if isinstance(step, Probe):
            keys = self._add_argument(self._relations[step.relation].get_keys(step.columns))
            return f"{_format_key(step.inputs)} in {keys}"
        if step.test is operator.eq:
            return f"v{step.inputs[0]} == v{step.inputs[1]}"
        return self._add_argument(step.test) + _format_tuple(step.inputs)
