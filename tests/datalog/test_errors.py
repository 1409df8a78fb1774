import contextlib
import random
import re
from textwrap import dedent

import pytest

from flowx_rules.datalog import RuleErrors
from flowx_rules.errors import FlowxError


def test_error_shows_position_source_line_and_help(errors):
    assert str(errors(".decl copy(A, B)\ncopies(Act, Sink) :-\n    copy(Act, Dst).")) == dedent("""\
        t.dl:2:13: error: nothing in this rule gives `Sink` a value
            copies(Act, Sink) :-
                        ^^^^
            help: line 3 uses `Dst`, which appears nowhere else; did you mean `Dst`?""")


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("a(X) :- base(X)\nc(X) :- a(X).", "\n", "full stop is missing"),
        ("a(X) :- base(X) // note.", " ", "full stop is missing"),
        ("a(X) :- base(X) base(X).", "base", "comma is missing"),
        ("a('x.csv').", "'x.csv'", "double quotes"),
        ("a(“x”).", "“x”", "double quotes"),
        ('a("x).', '"x).', "no closing quote"),
        ("a(x) :- base(x).", "x", "write `X` for a variable"),
        ("a(X) :- base(X), not base(X).", "not", "written `!`"),
        ("a(X) :- base(X), not(X).", "not", "written `!`"),
        ("a(X) <= base(X).", "<=", "followed by `:-`"),
        ("a(X) :- base(X); base(X).", ";", "no alternatives"),
        ("a(X) :- base(X), X == 1.", "=", "equality is written"),
        ("a(X) :- Base(X).", "Base", "lower-case letter"),
        ("a(1.5).", ".5", "whole"),
        (r'a("c:\data").', r'"c:\data"', "invalid escape"),
        (r'a("\ud800").', r'"\ud800"', "invalid escape"),
        ("# note\na(1).", "#", "starts with `//`"),
        (".output base", ".", "the directives are"),
        (".decl a(X\nc(1).", "\n", "closing parenthesis"),
        ("a(N) :- N = sum X : { base(X) }.", "sum", "no aggregate `sum`"),
        ("a(N) :- N = min : { base(X) }.", "min", "takes a value"),
        ("a(N) :- N = count : { M = count : { base(_) } }.", "count : { base(_) }", "cannot hold another"),
        ("a(X) :- bsae(X).", "bsae", "did you mean `base`?"),
        ("a(lowr(X)) :- base(X).", "lowr", "did you mean `lower`?"),
        ("a(X) :- base(X), lower(X).", "lower", "is a function"),
        ("a(X) :- base(X, 1).", "base(X, 1)", "takes 1 argument, not 2"),
        ("base(1, 2).", "base(1, 2)", "takes 1 argument, not 2"),
        ("a(concat()).", "concat()", "at least 1 argument"),
        ("a(X) :- base(X), !base(Y).", "Y", "a negation binds nothing"),
        ("a(X) :- base(X + 1).", "X", "gives `X` a value"),
        ("a(Load).", "Load", 'write `"Load"`'),
        ("a(_) :- base(1).", "_", "`_` has no value"),
        ("a(X, N) :- N = count : { base(X) }.", "X", "nothing outside the aggregate"),
        ("a(N) :- N = min Y : { base(_) }.", "Y", "gives `Y` a value"),
        ("a(X) :- base(X), !b(X). b(X) :- c(X). c(X) :- a(X).", "!b(X)", "through negation: a -> b -> c -> a"),
        ("a(N) :- N = count : { a(_) }.", "a(_)", "through `count`: a -> a"),
        (".decl base(A, B)", ".decl base(A, B)", "t.dl:1 has `.decl base(X)`"),
        ('glob("a", "b").', 'glob("a", "b").', "built-in test"),
    ],
)
def test_one_mistake_gives_one_error(errors, text, marked, words):
    error = errors(".decl base(X)\n" + text)
    assert [diagnostic.span.text for diagnostic in error.diagnostics] == [marked]
    assert words in str(error)


def test_all_errors_of_all_files_come_in_order(errors):
    error = errors("a(1)\nb(2)\nc(X) :- a(X), b(X), nope(X).\nd('x').", "e(X) :- d(Y).")
    places = [(diagnostic.span.file, diagnostic.span.line, diagnostic.span.column) for diagnostic in error.diagnostics]
    assert places == [("t.dl", 1, 5), ("t.dl", 2, 5), ("t.dl", 3, 21), ("t.dl", 4, 3), ("u.dl", 1, 3)]


def test_messages_are_short_and_hold_no_terminal_escape(errors):
    message = str(errors('a("\x1b[2J' + "x" * 5_000 + '", \x1b).'))
    assert "\x1b" not in message
    assert len(message) < 500


def test_a_host_can_point_at_a_rule(database):
    rule = database("a(1).\nb(X) :- a(X).").program.rules[0]
    assert str(rule.build_error("no", "yes")) == "t.dl:2:1: error: no\n    b(X) :- a(X).\n    ^^^^\n    help: yes"


def test_a_wrong_name_in_a_goal_or_a_call_gets_the_nearest(database):
    db = database("calls(1).")
    with pytest.raises(RuleErrors, match=r"goal:1:1: .*\n.*\n    \^{4}\n.*did you mean `calls`"):
        db.query("call(X)")
    with pytest.raises(FlowxError, match="did you mean `calls`"):
        db.rows("call")


def test_mutated_rules_never_give_a_traceback(database):
    text = """/// doc
.decl e(A: t, B)
e(1, "a"). e(-2, 1).
p(X, lower(Y)) :- e(X, Y), !e(Y, _), X * (2 + X) >= 0, !glob("{a,*}", Y).
q(X, N, M) :- p(X, _), N = count : { e(X, Z), Z != 1 }, M = max Z : { e(_, Z) }."""
    pieces = re.findall(r'\w+|"[^"]*"|:-|\s+|.', text)
    spare = [*pieces, *"'\"\\;#\0é“", "not", "_U", "min", ".decl", "1.5"]
    loaded = 0
    for seed in range(3_000):
        rng, mutant = random.Random(seed), list(pieces)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(mutant))
            mutant[at : at + rng.randint(0, 2)] = rng.choices(spare, k=rng.randint(0, 1))
        with contextlib.suppress(RuleErrors):
            db = database("".join(mutant))
            loaded += 1
            for name, info in db.program.relations.items():
                assert all(db.prove(name, row) for row in db.rows(name))
                db.explain_absence(name, (1,) * len(info.columns))
            db.query("".join(mutant[rng.randrange(len(mutant)) :]))
    assert 100 < loaded < 2_000
