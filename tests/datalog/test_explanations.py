import random
from textwrap import dedent

import pytest

from flowx_rules import limits
from flowx_rules.datalog import render_proof, render_why_not

COPIES = """\
.decl input(Act, Src) .decl output(Act, Dst) .decl inactive(Act)
input("Old", "Raw").
copies(Act, Src, Dst) :- input(Act, Src), output(Act, Dst), !inactive(Act), Src != Dst.
first(upper(Dst), Act) :- output(_, Dst), Act = min A : { copies(A, _, Dst) }.
shared(Dst) :- output(_, Dst), 2 <= count : { copies(_, _, Dst) }.
"""
PATHS = ".decl edge(A, B)\npath(X, Z) :- path(X, Y), edge(Y, Z).\npath(X, Y) :- edge(X, Y).\n"


@pytest.fixture
def copies(database, engine):
    outputs = [("Load", "Orders"), ("Load", "Audit"), ("Old", "Orders"), ("Loop", "Raw")]
    return database(COPIES, engine, input=[("Load", "Raw"), ("Loop", "Raw")], output=outputs, inactive=[("Old",)])


def cite_source(relation, row):
    return f"{row[0]}.json"


def render_absence(db, text):
    return render_why_not(db.explain_absence(*db.program.parse_pattern(text)), cite_source)


def compute_height(proof):
    return max((1 + compute_height(premise) for premise in proof.premises), default=0)


def test_a_proof_cites_rules_and_sources(copies):
    assert render_proof(copies.prove("first", ("ORDERS", "Load")), cite_source) == dedent("""\
        holds by t.dl:4
        ├─ output("Load", "Orders")            Load.json
        └─ "Load" = min A : { copies(A, _, "Orders") }
           └─ copies("Load", "Raw", "Orders")  by t.dl:3
              ├─ input("Load", "Raw")          Load.json
              ├─ output("Load", "Orders")      Load.json
              ├─ no inactive("Load")
              └─ "Raw" != "Orders\"""")


def test_proofs_of_supplied_and_absent_facts(copies):
    assert render_proof(copies.prove("input", ("Old", "Raw"))) == "is a stated fact: t.dl:2"
    assert render_proof(copies.prove("input", ("Load", "Raw")), cite_source) == "is a supplied fact: Load.json"
    assert copies.prove("copies", ("Old", "Raw", "Orders")) is None


def test_deep_proof_is_truncated(database):
    db = database(".decl next(A, B)\nr(0).\nr(Y) :- r(X), next(X, Y).", next=[(n, n + 1) for n in range(3_000)])
    assert render_proof(db.prove("r", (3_000,)), depth=2) == dedent("""\
        holds by t.dl:3
        ├─ r(2999)       by t.dl:3
        │  ├─ r(2998) …  by t.dl:3
        │  └─ next(2998, 2999)
        └─ next(2999, 3000)
        … marks a step cut off at depth 2; ask why that fact holds to see the rest""")


def test_a_fact_is_explained_once(database):
    db = database("n(0). n(X + 1) :- n(X), n(X), X < 60.")
    lines = render_proof(db.prove("n", (60,)), depth=100).splitlines()
    assert (len(lines), sum("(see above)" in line for line in lines)) == (181, 59)


def test_recursive_proofs_are_as_short_as_the_shortest_path(database, engine):
    for seed in range(10):
        rng = random.Random(seed)
        edges = [(rng.randrange(9), rng.randrange(9)) for _ in range(14)]
        distance = dict.fromkeys(edges, 1)
        for length in range(2, 10):
            distance = {(a, d): length for a, b in distance for c, d in edges if b == c} | distance
        db = database(PATHS, engine, edge=edges)
        assert {row: compute_height(db.prove("path", row)) for row in db.rows("path")} == distance


def test_why_not_names_the_nearest_fact(copies):
    assert render_absence(copies, 'copies("Load", "Raw", "orders")') == dedent("""\
        t.dl:3 stops at condition 2 of 4
        ├─ ok       input("Load", "Raw")
        └─ missing  output("Load", "orders")
           nearest: output("Load", "Orders")  Load.json""")


@pytest.mark.parametrize(
    ("pattern", "ending"),
    [
        ('copies("Old", _, _)', '└─ blocked  no inactive("Old")\n   present: inactive("Old")  Old.json'),
        ('copies("Loop", _, _)', '├─ ok       no inactive("Loop")\n└─ false    "Raw" != "Raw"'),
        ('copies("Zzz", _, _)', 'condition 1 of 4\n└─ missing  input("Zzz", _)'),
        ('shared("Orders")', '2 <= count : { copies(_, _, "Orders") } (the count is 1)'),
        ('first("orders", _)', '└─ false    first(upper("Audit"), "Load")'),
        ('input("Lod", _)', 'is not a given fact\nnearest: input("Load", "Raw")  Load.json'),
        ('copies("Load", _, "Audit")', 'it holds: copies("Load", "Raw", "Audit")'),
    ],
)
def test_why_not(copies, pattern, ending):
    assert render_absence(copies, pattern).endswith(ending)


def test_why_not_puts_the_furthest_rule_first_and_skips_other_heads(database):
    db = database('a(1). b(2).\nr(X, "k") :- b(X), a(X).\nr(X, "k") :- a(X), b(X).\nr(X, "other") :- a(X).')
    attempts = db.explain_absence("r", (1, "k")).attempts
    assert [(attempt.rule.line, attempt.position) for attempt in attempts] == [(3, 2), (2, 1)]


def test_why_not_reports_search_limit(database, monkeypatch):
    monkeypatch.setattr(limits, "WHY_NOT_ATTEMPTS", 20)
    db = database(".decl n(X) r(X) :- n(X), n(Y), X + Y < 0.", n=[(n,) for n in range(50)])
    assert "cut short" in render_absence(db, "r(_)")
    monkeypatch.undo()
    assert "cut short" not in render_absence(db, "r(_)")


def test_control_characters_are_escaped(database):
    db = database(".decl a(X) b(1) :- a(_).", a=[("\x1b[2J\x9b",)])
    assert render_proof(db.prove("b", (1,))).endswith(r'a("\u001b[2J\u009b")')
