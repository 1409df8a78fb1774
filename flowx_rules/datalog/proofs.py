"""Rebuilds the proof of a row from the finished relations. Evaluation records only each row's round."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import islice
from typing import Literal

from msgspec import Struct, field

from flowx_rules.datalog.conditions import format_condition
from flowx_rules.datalog.ir import AggregateGoal, FlatRule, Goal, Match, flatten_rule
from flowx_rules.datalog.plans import Candidate, Probe, Scan, Step
from flowx_rules.datalog.program import Program
from flowx_rules.datalog.search import Binding, Search, bind_head, substitute_binding
from flowx_rules.datalog.solver import Relations
from flowx_rules.datalog.syntax import Condition, Rule
from flowx_rules.datalog.values import Row, format_fact

_COUNTED_SHOWN = 5


class Proof(Struct, eq=False):
    """One node of a proof. A fact that is needed twice is one node, so a walk should remember what it has seen.

    derived     `rule` gives `row` from the premises, one for each condition in written order
    stated      `rule` is this fact, written in a rule file
    supplied    the host gave `row`
    absent      no row fits `row`, in which None is any value
    comparison  a comparison, an assignment or a built-in test
    aggregate   the premises give the winning value of `min` or `max`, or the first rows that `count` counted
    """

    kind: Literal["derived", "stated", "supplied", "absent", "comparison", "aggregate"]
    text: str
    relation: str = ""
    row: Row = ()
    rule: Rule | None = None
    premises: list[Proof] = field(default_factory=list)
    # Remarks to show under it.
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<proof of {self.text}>"


class Prover:
    def __init__(
        self,
        program: Program,
        relations: Relations,
        supplied: Callable[[str], Collection[Row]],
        has_fired: Callable[[Rule], bool],
    ) -> None:
        self._program = program
        self._relations = relations
        self._supplied = supplied
        self._has_fired = has_fired
        self._flatten = cache(flatten_rule)
        self._searches: dict[Rule, Search] = {}

    def prove_row(self, relation: str, row: Row) -> Proof:
        """Prove a row that holds. A work list replaces recursion, since a proof can have any height."""
        nodes: dict[tuple[str, Row], Proof] = {}
        unexplained: list[Proof] = []

        def get_node(name: str, values: Row) -> Proof:
            if (name, values) not in nodes:
                node = nodes[name, values] = self.describe_fact(name, values)
                if node.kind == "derived":
                    unexplained.append(node)
            return nodes[name, values]

        root = get_node(relation, row)
        while unexplained:
            node = unexplained.pop()
            node.rule, binding = self._find_derivation(node.relation, node.row)
            flat = self._flatten(node.rule)
            node.premises = self._build_premises(node.rule.body, flat.goals, flat, binding, get_node)
        return root

    def describe_fact(self, relation: str, row: Row) -> Proof:
        """Return the proof node of a row, without premises."""
        text = format_fact(relation, row)
        if row in self._supplied(relation):
            return Proof("supplied", text, relation, row)
        statement = self._program.relations[relation].facts.get(row)
        return Proof("stated" if statement else "derived", text, relation, row, statement)

    def _find_derivation(self, relation: str, row: Row) -> tuple[Rule, Binding]:
        """Use the rule with the fewest derived conditions, among those that need only rows of earlier rounds."""
        rules = filter(self._has_fired, self._program.relations[relation].rules)
        for rule in sorted(rules, key=self._count_derived_conditions):
            if (binding := self._solve_rule(rule, row)) is not None:
                return rule, binding
        raise AssertionError(f"no rule gives {format_fact(relation, row)}")

    def _count_derived_conditions(self, rule: Rule) -> int:
        matches = _list_positive_matches(self._flatten(rule))
        return sum(self._program.relations[match.relation].has_rules for match in matches)

    def _solve_rule(self, rule: Rule, row: Row) -> Binding | None:
        flat = self._flatten(rule)
        given = bind_head(flat, row)
        if given is None:
            return None
        if rule not in self._searches:
            goals = flat.goals + flat.head_goals
            self._searches[rule] = Search(flat, goals, given, self._relations, self._rank_by_selectivity)
        stratum = self._program.strata[rule.head.name]
        recursive = {match.origin: match for match in _list_positive_matches(flat) if match.relation in stratum}

        def is_from_earlier_round(step: Step, binding: Binding) -> bool:
            if not isinstance(step, (Scan, Probe)) or step.origin not in recursive:
                return True
            premise = substitute_binding(recursive[step.origin], binding)
            return self._relations[step.relation].get_round(premise) < self._relations[rule.head.name].get_round(row)

        return next(self._searches[rule].iter_solutions(given, is_from_earlier_round), None)

    def _rank_by_selectivity(self, candidate: Candidate) -> tuple[float, ...]:
        """Rank by rows per key. Source order suits forward evaluation, but not a search from the head."""
        if candidate.is_filter or not isinstance(candidate.goal, Match):
            return (0,)
        relation = self._relations[candidate.goal.relation]
        rows_per_key = len(relation.rows) / max(1, len(relation.get_keys(candidate.known_columns)))
        return 1 if candidate.is_connected else 2, rows_per_key

    def _build_premises(
        self,
        body: Sequence[Condition],
        goals: Sequence[Goal],
        flat: FlatRule,
        binding: Binding,
        get_node: Callable[[str, Row], Proof],
    ) -> list[Proof]:
        main_goals = {goal.origin: goal for goal in goals if isinstance(goal, (Match, AggregateGoal))}

        def build_premise(condition: Condition) -> Proof:
            goal = main_goals.get(condition)
            if isinstance(goal, Match):
                row = substitute_binding(goal, binding)
                if goal.negated:
                    return Proof("absent", f"no {format_fact(goal.relation, row)}", goal.relation, row)
                return get_node(goal.relation, row)
            node = Proof("aggregate" if goal else "comparison", format_condition(condition, flat, binding))
            if goal:
                for witness in self._find_witnesses(goal, flat, binding):
                    node.premises += self._build_premises(goal.origin.body, goal.goals, flat, witness, get_node)
                if goal.origin.value is None and (total := int(binding[goal.target])) > _COUNTED_SHOWN:
                    node.notes.append(f"the first {_COUNTED_SHOWN} of {total:,}:")
            return node

        return [build_premise(condition) for condition in body]

    def _find_witnesses(self, aggregate_goal: AggregateGoal, flat: FlatRule, binding: Binding) -> list[Binding]:
        is_count = aggregate_goal.origin.value is None
        given = binding if is_count else binding | {aggregate_goal.collected[0]: binding[aggregate_goal.target]}
        search = Search(flat, aggregate_goal.goals, given, self._relations, self._rank_by_selectivity)
        return list(islice(search.iter_solutions(given), _COUNTED_SHOWN if is_count else 1))


def _list_positive_matches(rule: FlatRule) -> list[Match]:
    return [goal for goal in rule.goals if isinstance(goal, Match) and not goal.negated]
