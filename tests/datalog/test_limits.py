import pytest

from flowx_rules import limits
from flowx_rules.datalog import RuleErrors
from flowx_rules.datalog import solver_selection as engines

NUMBERS = [(n,) for n in range(300)]


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "DERIVED_ROWS", 20_000)
    monkeypatch.setattr(limits, "RULE_STEPS", 2_000_000)
    monkeypatch.setattr(limits, "RULE_ROUNDS", 1_000)
    monkeypatch.setattr(engines, "UNCHECKED_RESOLUTIONS", 2_000)
    monkeypatch.setattr(engines, "AUTO_RESOLUTIONS", 3_000)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("engine", ["auto", "compiled", "pydatalog"])
@pytest.mark.parametrize(
    ("rules", "limit"),
    [
        ("n(0). n(X + 1) :- n(X).", "1,000 rounds"),
        ("n(2). n(X * X) :- n(X).", "64 bits"),
        ('n("a"). n(concat(X, X)) :- n(X).', "65,536 characters"),
        ('n("aa"). n(replace(X, "a", X)) :- n(X).', "65,536 characters"),
        ('n("a"). n(concat(X, Y)) :- n(X), b(Y).', "20,000 derived rows"),
        ("n(A, B, C) :- b(A), b(B), b(C).", "20,000 derived rows"),
        ("n(A) :- b(A), b(B), b(C), b(D), A + B + C + D < 0.", "2,000,000 steps"),
        ("n(N) :- N = count : { b(A), b(B), b(C) }.", "20,000 derived rows"),
        pytest.param(f'n(concat(A, "{"x" * 60_000}")) :- b(A).', "2,000,000 steps", id="much long text"),
    ],
)
def test_nonterminating_rule_is_reported_and_database_stays_usable(database, engine, rules, limit):
    db = database(f".decl b(X)\nfine(X) :- b(X), X < 2.\n{rules}", engine, b=NUMBERS)
    for _ in range(2):
        with pytest.raises(RuleErrors, match=rf"t\.dl:3:\d+: error: this rule .* the limit of {limit}"):
            db.rows("n")
    assert db.rows("fine") == {(0,), (1,)}


@pytest.mark.parametrize(
    "text",
    [
        "p(" + "lower(" * 5_000 + '"a"' + ")" * 5_001 + ".",
        "p(" + "1 + " * 5_000 + "1).",
        "p(X) :- q(X), X = " + "-" * 5_000 + "X. q(1).",
        "q(1). p(X) :- " + "q(X), " * 5_000 + "q(X).",
        "p(concat(" + "1, " * 5_000 + "1)).",
        "p(" + "1, " * 5_000 + "1).",
        "p(" + "9" * 5_000 + ").",
        'p("' + "x" * 70_000 + '").',
    ],
    ids=["calls", "sum", "minus", "conditions", "terms", "columns", "integer", "text"],
)
def test_an_oversized_rule_is_refused(errors, text):
    assert "the limit of" in str(errors(text))


def test_the_largest_allowed_rules_run(database, engine):
    joins = limits.RULE_CONDITIONS
    body = ", ".join(f"e(X{n}, X{n + 1})" for n in range(joins))
    nested = "lower(" * (limits.EXPRESSION_NESTING - 1) + '"A"' + ")" * (limits.EXPRESSION_NESTING - 1)
    db = database(f"e(1, 2). e(2, 1). p(X0, X{joins}) :- {body}. q(X) :- X = {nested}.", engine)
    assert (db.rows("p"), db.rows("q")) == ({(1, 1), (2, 2)}, {("a",)})
    assert len(db.prove("p", (1, 1)).premises) == joins
    assert db.prove("q", ("a",)).premises[0].text == f'"a" = {nested}'


def test_relations_may_chain_past_the_recursion_limit(database):
    db = database("r0(1).\n" + "\n".join(f"r{n + 1}(X) :- r{n}(X)." for n in range(1_500)))
    assert db.prove("r1500", (1,)).premises[0].text == "r1499(1)"


@pytest.mark.usefixtures("small_limits")
def test_an_aggregate_costs_a_look_up_for_each_group(database):
    """A scan for each of the 5,000 groups would pass the limit on steps many times over."""
    text = '.decl p(X, Y) .decl kind(Y, A, B) n(X, N) :- p(X, _), N = count : { kind(Y, "a", "b"), p(X, Y) }.'
    db = database(text, p=[(n, n) for n in range(5_000)], kind=[(n, "a", "b") for n in range(5_000)])
    assert db.rows("n") == {(n, 1) for n in range(5_000)}
