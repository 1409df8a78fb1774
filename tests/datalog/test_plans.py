"""Rule authors rely on the order of evaluation for speed."""

import pytest

from flowx_rules.datalog.ir import flatten_rule
from flowx_rules.datalog.plans import plan_rule

DECLARATIONS = ".decl a(X, Y) .decl b(X, Y) .decl c(X, Y)"


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ("a(X, Y), b(Y, Z), c(Z, W), W != X", [0, 1, 2, 3]),
        ('a(X, Y), b(Y, Z), c(Z, "k")', [2, 1, 0]),
        ("a(X, Y), b(Z, W), c(Y, Z), W != X", [0, 2, 1, 3]),
        ("a(X, Y), b(Y, Z), c(Y, X), Z != X", [0, 2, 1, 3]),
        ("X < Y, a(X, Y), b(Y, Z), !c(X, _), Z != X", [1, 0, 3, 2, 4]),
        ("a(X, Y), b(Z, W), Z = Y, W != X", [0, 2, 1, 3]),
    ],
)
def test_order_of_steps(database, body, order):
    (rule,) = database(f"{DECLARATIONS} r(X) :- {body}.").program.rules
    assert [rule.body.index(step.origin) for step in plan_rule(flatten_rule(rule)).steps] == order
