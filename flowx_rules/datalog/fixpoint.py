"""Derives one stratum by semi-naive rounds, with either solver."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from time import perf_counter

from msgspec import Struct

from flowx_rules import limits
from flowx_rules.datalog.diagnostics import LimitReached, RuleErrors
from flowx_rules.datalog.functions import TESTS
from flowx_rules.datalog.ir import Match, flatten_rule
from flowx_rules.datalog.plans import plan_rule
from flowx_rules.datalog.relation import Relation
from flowx_rules.datalog.solver import PlanFunction, Relations, Solver, StepCounter
from flowx_rules.datalog.syntax import Atom, Rule, iter_atoms
from flowx_rules.datalog.values import Row


class RuleProfile(Struct):
    """The cost of a rule. `rows` counts the rows that were new in the round that derived them."""

    rule: Rule
    seconds: float = 0.0
    rows: int = 0
    fired: bool = False


class Stratum(Struct, frozen=True):
    """Mutually recursive relations, with their rows before any rule runs."""

    initial_rows: dict[str, Collection[Row]]
    rules: Sequence[Rule]


class StratumResult(Struct, frozen=True):
    relations: dict[str, Relation]
    profiles: list[RuleProfile]


# Yields the name of each lower relation that it needs. The caller derives that relation, then resumes it.
type Derivation = Generator[str, None, StratumResult]


def derive_stratum(
    stratum: Stratum, finished: Relations, solver: Solver, remaining_rows: Callable[[], int]
) -> Derivation:
    """Derive at most `remaining_rows()` rows. It has no side effects, so it can be abandoned."""
    partial_relations = {name: Relation(rows) for name, rows in stratum.initial_rows.items()}
    relations = ChainMap(partial_relations, finished)  # type: ignore[arg-type]
    evaluators = [_RuleEvaluator(rule, relations, solver) for rule in stratum.rules]
    readers = defaultdict(list)
    for evaluator in evaluators:
        for atom in evaluator.positive_atoms:
            if atom.name in partial_relations:
                readers[atom.name].append((evaluator, atom))

    tasks: list[tuple[_RuleEvaluator, Atom | None, Collection[Row]]] = [
        (evaluator, None, [()]) for evaluator in evaluators
    ]
    total = 0
    for round_number in range(1, limits.RULE_ROUNDS + 1):
        new: dict[str, set[Row]] = {}
        for evaluator, delta, rows in tasks:
            if evaluator.is_ready or (yield from evaluator.request_inputs()):
                total += _merge_rows(
                    new, evaluator.rule.head.name, evaluator.derive_new_rows(delta, rows, remaining_rows() - total)
                )
        # Rows join their relations only between rounds, so a row's round is the height of its shortest proof.
        for name, added in new.items():
            partial_relations[name].add_rows(added)
            if readers:
                partial_relations[name].rounds.append((round_number, list(added)))
        tasks = [(evaluator, atom, added) for name, added in new.items() for evaluator, atom in readers.get(name, ())]
        if not tasks:
            return StratumResult(partial_relations, [evaluator.profile for evaluator in evaluators])
    largest = max((evaluator for evaluator, _, _ in tasks), key=lambda evaluator: evaluator.profile.rows)
    raise _build_limit_error(largest.rule, f"is still deriving after the limit of {limits.RULE_ROUNDS:,} rounds")


def _merge_rows(new: dict[str, set[Row]], name: str, rows: set[Row]) -> int:
    """Add `rows` to the round's `new` rows of the relation `name`, and return the number added."""
    if not rows:
        return 0
    before = len(new.get(name, ()))
    if before:
        new[name] |= rows
    else:
        new[name] = rows
    return len(new[name]) - before


def _build_limit_error(rule: Rule, cause: str) -> RuleErrors:
    help = "bound a recursion that builds new values, as in `N < 100`, and join each condition to the others"
    return rule.build_error(f"this rule {cause}", help)


class _RuleEvaluator:
    """One rule during one derivation. It is planned only when all its positive atoms have rows."""

    def __init__(self, rule: Rule, relations: Relations, solver: Solver) -> None:
        self.rule = rule
        self.profile = RuleProfile(rule)
        self.is_ready = False
        self._body_atoms = [(atom, aggregate) for atom, aggregate in iter_atoms(rule.body) if atom.name not in TESTS]
        self.positive_atoms = [atom for atom, aggregate in self._body_atoms if not atom.negated and not aggregate]
        self._relations = relations
        self._solver = solver
        self._counter = StepCounter()
        self._plan_functions: dict[int | None, PlanFunction] = {}

    def request_inputs(self) -> Generator[str, None, bool]:
        """Yield the body's relations in source order. Return False at the first positive atom that has no rows."""
        if self._has_empty_relation(self.positive_atoms):
            return False
        for atom in self.positive_atoms:
            if atom.name not in self._relations:
                yield atom.name
                if self._has_empty_relation([atom]):
                    return False
        for atom, _ in self._body_atoms:
            if atom.name not in self._relations:
                yield atom.name
        self.is_ready = not self._has_empty_relation(self.positive_atoms)
        return self.is_ready

    def derive_new_rows(self, delta: Atom | None, rows: Collection[Row], remaining_rows: int) -> set[Row]:
        started = perf_counter()
        known = self._relations[self.rule.head.name].rows
        try:
            self._counter.remaining_rows = remaining_rows + len(known)
            derived = self._get_plan_function(delta)(rows)
            new = derived - known if known else derived
            self._counter.add_steps(0, len(new) + len(known))
        except LimitReached as limit:
            raise _build_limit_error(self.rule, str(limit)) from None
        self.profile.fired = self.profile.fired or bool(derived)
        self.profile.rows += len(new)
        self.profile.seconds += perf_counter() - started
        return new

    def _has_empty_relation(self, atoms: Iterable[Atom]) -> bool:
        return any(atom.name in self._relations and not self._relations[atom.name].rows for atom in atoms)

    def _get_plan_function(self, delta: Atom | None) -> PlanFunction:
        position = delta.start if delta else None
        if position not in self._plan_functions:
            flat = flatten_rule(self.rule)
            match = next((goal for goal in flat.goals if isinstance(goal, Match) and goal.origin is delta), None)
            self._plan_functions[position] = self._solver(plan_rule(flat, match), self._relations, self._counter)
        return self._plan_functions[position]
