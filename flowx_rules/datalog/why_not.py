"""Explains an absent row by the partial binding with which each rule gets furthest."""

from collections.abc import Callable, Collection
from difflib import SequenceMatcher
from heapq import nsmallest
from itertools import islice
from operator import eq
from typing import Literal, NamedTuple

from flowx_rules import limits
from flowx_rules.datalog.conditions import format_condition
from flowx_rules.datalog.ir import AggregateGoal, FlatRule, Match, flatten_rule
from flowx_rules.datalog.plans import Candidate
from flowx_rules.datalog.program import RelationInfo
from flowx_rules.datalog.proofs import Proof
from flowx_rules.datalog.search import Binding, Search, bind_head, substitute_binding
from flowx_rules.datalog.solver import Relations
from flowx_rules.datalog.syntax import Condition, Rule
from flowx_rules.datalog.values import Pattern, Row, format_fact, format_value, sort_rows

_SHORTLIST_SIZE = 50
_MIN_SIMILARITY = 0.6


class Failure(NamedTuple):
    """The condition at which an attempt stops. `relation` and `pattern` can be asked about in turn.

    missing  no row fits `pattern`; `fact` is the nearest, if any is near
    blocked  `fact` holds, and the rule negates it
    false    a comparison, a test or an aggregate fails, or an expression has no value
    """

    kind: Literal["missing", "blocked", "false"]
    text: str
    relation: str = ""
    pattern: Pattern = ()
    fact: Proof | None = None


class RuleAttempt(NamedTuple):
    """A rule's furthest attempt. Conditions count from 1; a `position` of 0 means an expression in the head."""

    rule: Rule
    held: list[str]
    position: int
    failure: Failure
    # False when the search met its limit, so that some other attempt may get further.
    is_exhaustive: bool


class WhyNot(NamedTuple):
    """`holds` is a row that fits after all. Otherwise `attempts` has each rule that could give one, furthest first."""

    relation: str
    pattern: Pattern
    holds: Row | None
    attempts: list[RuleAttempt]
    nearest: Proof | None


# Returns the proof node of a row.
type Describe = Callable[[str, Row], Proof]


def explain_absence(relation_info: RelationInfo, pattern: Pattern, relations: Relations, describe: Describe) -> WhyNot:
    nearest = _find_nearest_row(relations[relation_info.name].rows, pattern)
    if nearest is not None and all(expected in (None, value) for expected, value in zip(pattern, nearest, strict=True)):
        return WhyNot(relation_info.name, pattern, nearest, [], None)
    attempts = [
        attempt for rule in relation_info.rules if (attempt := _attempt_rule(rule, pattern, relations, describe))
    ]
    attempts.sort(key=lambda attempt: -len(attempt.held) / max(1, len(attempt.rule.body)))
    return WhyNot(
        relation_info.name, pattern, None, attempts, None if nearest is None else describe(relation_info.name, nearest)
    )


def _rank_by_connection(candidate: Candidate) -> tuple[float, ...]:
    """Keep source order, but postpone a relation that shares no variable with the bound ones."""
    return (0,) if candidate.is_filter or candidate.is_connected else (1,)


def _attempt_rule(rule: Rule, pattern: Pattern, relations: Relations, describe: Describe) -> RuleAttempt | None:
    flat = flatten_rule(rule)
    given = bind_head(flat, pattern)
    if given is None:
        return None
    search = Search(flat, flat.goals + flat.head_goals, given, relations, _rank_by_connection)
    attempts = search.iter_partial_bindings(given)
    passed, binding = max(islice(attempts, limits.WHY_NOT_ATTEMPTS), key=lambda attempt: attempt[0])

    failed = search.steps[passed].origin
    unfinished = {step.origin for step in search.steps[passed:]}
    held = [_format_goal(condition, flat, binding) for condition in rule.body if condition not in unfinished]
    position = 0 if failed is rule.head else rule.body.index(failed) + 1
    failure = _describe_failure(failed, flat, binding, relations, describe)
    return RuleAttempt(rule, held, position, failure, is_exhaustive=next(attempts, None) is None)


def _find_match(condition: Condition, flat: FlatRule) -> Match | None:
    return next((goal for goal in flat.goals if isinstance(goal, Match) and goal.origin is condition), None)


def _format_goal(condition: Condition, flat: FlatRule, binding: Binding) -> str:
    if match := _find_match(condition, flat):
        text = format_fact(match.relation, substitute_binding(match, binding))
        return f"no {text}" if match.negated else text
    return format_condition(condition, flat, binding)


def _describe_failure(
    failed: Condition, flat: FlatRule, binding: Binding, relations: Relations, describe: Describe
) -> Failure:
    if match := _find_match(failed, flat):
        pattern = substitute_binding(match, binding)
        row = _find_nearest_row(relations[match.relation].rows, pattern)
        fact = None if row is None else describe(match.relation, row)
        kind: Literal["blocked", "missing"] = "blocked" if match.negated else "missing"
        return Failure(kind, _format_goal(failed, flat, binding), match.relation, pattern, fact)
    text = format_condition(failed, flat, binding)
    for goal in flat.goals:
        if isinstance(goal, AggregateGoal) and goal.origin is failed:
            result = format_value(binding[goal.target]) if goal.target in binding else "undefined"
            text += f" (the {goal.origin.function} is {result})"
    return Failure("false", text)


def _find_nearest_row(rows: Collection[Row], pattern: Pattern) -> Row | None:
    """Prefer the most equal columns, then the earlier ones, then similar text in the others."""
    scores = [sum(map(eq, row, pattern, strict=False)) for row in rows]
    best = max(scores, default=0)
    closest = sort_rows(row for row, score in zip(rows, scores, strict=True) if score == best)
    if not closest:
        return None
    agreement = max(tuple(map(eq, row, pattern, strict=False)) for row in closest)
    closest = [row for row in closest if tuple(map(eq, row, pattern, strict=False)) == agreement]
    differing = [column for column, value in enumerate(pattern) if value is not None and not agreement[column]]
    if not differing:
        return closest[0]

    def join_columns(row: Pattern) -> str:
        return " ".join(str(row[column]) for column in differing).casefold()

    def compute_similarity(row: Row) -> float:
        return SequenceMatcher(None, expected, join_columns(row)).ratio()

    expected = join_columns(pattern)
    shortlist = nsmallest(
        _SHORTLIST_SIZE, closest, key=lambda row: -sum(map(eq, expected, join_columns(row), strict=False))
    )
    row = max(shortlist, key=compute_similarity)
    return row if best or compute_similarity(row) >= _MIN_SIMILARITY else None
