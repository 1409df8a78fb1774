"""A program with its supplied facts. Relations are derived on first use, and cached."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from flowx_rules import limits
from flowx_rules.common.graph import iter_postorder, reverse_graph
from flowx_rules.datalog.diagnostics import Diagnostic, LimitReached, RuleErrors
from flowx_rules.datalog.fixpoint import Derivation, RuleProfile, Stratum, StratumResult, derive_stratum
from flowx_rules.datalog.program import Program, RelationInfo
from flowx_rules.datalog.relation import Relation
from flowx_rules.datalog.solver_selection import Engine, SolverSelector
from flowx_rules.datalog.syntax import Rule, iter_atoms, list_variables
from flowx_rules.datalog.values import Pattern, Row, sort_rows
from flowx_rules.errors import FlowxError
lazy from flowx_rules.datalog.proofs import Proof, Prover
lazy from flowx_rules.datalog.why_not import WhyNot, explain_absence

type Facts = Mapping[str, Callable[[], Iterable[Row]]]

# Not a valid relation name, so a goal's result cannot collide with a relation.
_ANSWER = "?"

_logger = logging.getLogger(__name__)


class Answer(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]


class _LazyRelations(dict[str, Relation]):
    def __init__(self, fetch: Callable[[str], Relation]) -> None:
        self._fetch = fetch

    def __missing__(self, name: str) -> Relation:
        return self._fetch(name)


class Database:
    """`facts` maps a relation's name to a function that gives its rows, as tuples of strings and integers."""

    def __init__(self, program: Program, facts: Facts, engine: Engine = "auto") -> None:
        self.program = program
        self._engine = SolverSelector(engine)
        self._providers = {name: _cache_relation(provider) for name, provider in facts.items()}
        # A stratum is added atomically, so an interruption leaves no partial relation.
        self._finished = self._find_empty_relations()
        self._profiles: dict[Rule, RuleProfile] = {}
        self._derived_rows = 0

    @property
    def engine_used(self) -> Literal["pydatalog", "compiled"]:
        return self._engine.in_use

    def rows(self, relation: str) -> Set[Row]:
        """Return a relation's rows. The caller must not modify the set."""
        return self._get_relation(relation).rows

    def get_text_rows(self, relation: str) -> list[tuple[Any, ...]]:
        """Return a relation's rows sorted and as strings, since a user's rule can put an integer in any column."""
        rows = self.rows(relation)
        has_numbers = int in set(map(type, chain.from_iterable(rows)))
        return sorted({tuple(map(str, row)) for row in rows} if has_numbers else rows)

    def derive_relations(self, *relations: str) -> None:
        """Derive several relations, choosing the engine for all of them together."""
        missing = [name for name in relations if self.program.get_relation(name).name not in self._finished]
        self._estimate_cost([name for name in missing if self.program.relations[name].has_rules])
        for name in missing:
            if name not in self._finished:
                self._run_derivation(self._derive_relation(name))

    def query(self, goal: str) -> Answer:
        """Return the distinct values of a goal's variables, sorted. Names that start with `_` are left out."""
        rule = self.program.parse_goal(goal)
        rule = replace(rule, head=replace(rule.head, name=_ANSWER))
        self._estimate_cost([atom.name for atom, _ in iter_atoms(rule.body) if atom.name in self.program.relations])
        answer = self._run_derivation(self._derive_stratum(Stratum({_ANSWER: ()}, [rule]))).relations[_ANSWER]
        return Answer(tuple(variable.name for variable in list_variables(rule.head)), sort_rows(answer.rows))

    def prove(self, relation: str, row: Row) -> Proof | None:
        """Return a proof with the fewest recursive steps, or None if the row does not hold."""
        with _convert_limit_errors():
            return self._prover.prove_row(relation, row) if row in self.rows(relation) else None

    def explain_absence(self, relation: str, pattern: Pattern) -> WhyNot:
        """Explain why no row fits a pattern, in which None stands for any value."""
        relation_info = self.program.get_relation(relation)
        if len(pattern) != len(relation_info.columns):
            raise FlowxError(f"`{relation}` has {len(relation_info.columns)} columns, not {len(pattern)}")
        with _convert_limit_errors():
            return explain_absence(
                relation_info, pattern, _LazyRelations(self._get_relation), self._prover.describe_fact
            )

    def get_profiles(self) -> list[RuleProfile]:
        """Return the time and rows of each rule whose relation has been derived, slowest first."""
        return sorted(self._profiles.values(), key=lambda profile: -profile.seconds)

    def get_fired_rules(self) -> set[Rule]:
        """Return the rules that have derived a row so far, even one that was already known."""
        return {rule for rule, profile in self._profiles.items() if profile.fired}

    def with_program(self, program: Program, changed_facts: Facts | None = None) -> Database:
        """Return a database for other rules or facts, which shares the relations that the change cannot affect."""
        changed_facts = changed_facts or {}
        successor = Database(program, changed_facts, self._engine.requested)
        successor._engine.in_use = self._engine.in_use
        successor._providers = self._providers | successor._providers
        successor._finished = successor._find_empty_relations()
        changed = [
            name
            for name, relation_info in program.relations.items()
            if name in changed_facts
            or _get_definition_key(relation_info) != _get_definition_key(self.program.relations.get(name))
        ]
        stale = set(iter_postorder(reverse_graph(program.reads), changed))
        for name in (self._finished.keys() & program.relations.keys()) - stale:
            successor._finished[name] = self._finished[name]
            for old, new in zip(self.program.relations[name].rules, program.relations[name].rules, strict=True):
                successor._profiles[new] = replace(self._profiles[old], rule=new)
        successor._derived_rows = sum(profile.rows for profile in successor._profiles.values())
        return successor

    @cached_property
    def _prover(self) -> Prover:
        return Prover(
            self.program,
            _LazyRelations(self._get_relation),
            supplied=lambda name: self._get_supplied_relation(name).rows,
            has_fired=lambda rule: self._profiles[rule].fired,
        )

    def _find_empty_relations(self) -> dict[str, Relation]:
        """Return the relations without any source of rows. A rule that needs one is skipped at once."""
        return {
            name: Relation()
            for name, relation_info in self.program.relations.items()
            if not (relation_info.rules or relation_info.facts or name in self._providers)
        }

    def _get_relation(self, name: str) -> Relation:
        if name not in self._finished:
            self.derive_relations(name)
        return self._finished[name]

    def _get_supplied_relation(self, name: str) -> Relation:
        return self._providers[name]() if name in self._providers else Relation()

    def _estimate_cost(self, relations: list[str]) -> None:
        self._engine.estimate_cost(
            len(self._get_supplied_relation(name).rows) for name in iter_postorder(self.program.reads, relations)
        )

    def _run_derivation(self, derivation: Derivation) -> StratumResult:
        """Run `derivation` and its dependencies on an explicit stack, since rules can chain to any depth."""
        stack = [derivation]
        with self._engine.pause_garbage_collection():
            while True:
                try:
                    stack.append(self._derive_relation(next(stack[-1])))
                except StopIteration as stop:
                    stack.pop()
                    if not stack:
                        derived: StratumResult = stop.value
                        return derived

    def _derive_relation(self, name: str) -> Derivation:
        _logger.debug("Deriving %s", name)
        members = [self.program.relations[member] for member in self.program.strata[name]]
        given = {relation_info.name: self._get_initial_relation(relation_info) for relation_info in members}
        derived = StratumResult(given, [])
        if rules := [rule for relation_info in members for rule in relation_info.rules]:
            derived = yield from self._derive_stratum(Stratum({member: given[member].rows for member in given}, rules))
        self._profiles.update((profile.rule, profile) for profile in derived.profiles)
        self._finished.update(derived.relations)
        self._derived_rows += sum(profile.rows for profile in derived.profiles)
        return derived

    def _derive_stratum(self, stratum: Stratum) -> Derivation:
        def count_remaining_rows() -> int:
            return limits.DERIVED_ROWS - self._derived_rows

        return self._engine.run_derivation(
            lambda solver: derive_stratum(stratum, self._finished, solver, count_remaining_rows)
        )

    def _get_initial_relation(self, relation_info: RelationInfo) -> Relation:
        """Return the rows that the host supplies, with the facts of the rule files."""
        supplied = self._get_supplied_relation(relation_info.name)
        if widths := set(map(len, supplied.rows)) - {len(relation_info.columns)}:
            column_count = len(relation_info.columns)
            message = f"`{relation_info.name}` has {column_count} columns, but its supplied rows have {min(widths)}"
            raise RuleErrors([Diagnostic(relation_info.span, message)])
        return Relation(supplied.rows | relation_info.facts.keys()) if relation_info.facts else supplied


@contextmanager
def _convert_limit_errors() -> Iterator[None]:
    """An explanation reorders conditions, so it can reach a limit that evaluation did not."""
    try:
        yield
    except LimitReached as limit:
        raise FlowxError(f"the search for an explanation {limit}") from None


def _cache_relation(provider: Callable[[], Iterable[Row]]) -> Callable[[], Relation]:
    return cache(lambda: Relation(provider()))


def _get_definition_key(relation_info: RelationInfo | None) -> object:
    """Return what determines a relation's rows, apart from the relations that it reads."""
    return relation_info and (
        len(relation_info.columns),
        [rule.text for rule in relation_info.rules],
        set(relation_info.facts),
    )
