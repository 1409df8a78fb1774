import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowx_rules.datalog import Database, RuleErrors, RuleFile, functions, load_program
from flowx_rules.datalog import solver_selection as engines

PATHS = ".decl edge(A, B)\npath(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).\n"


def build_chain(length):
    return [(n, n + 1) for n in range(length)]


def build_program(text):
    return load_program([RuleFile("t.dl", text)])


def log_calls(log, **facts):
    return {name: lambda name=name: log.append(name) or facts[name] for name in facts}


def test_relation_is_union_of_supplied_stated_and_derived_rows(database, engine):
    assert database("p(1). p(X + 1) :- p(X), X > 4, X < 7.", engine, p=[(5,)]).rows("p") == {(1,), (5,), (6,), (7,)}


def test_a_provider_is_called_once_and_only_when_needed(engine):
    log = []
    program = build_program(".decl a(X) .decl b(X) .decl c(X) .decl none(X) p(X) :- a(X), b(X). q(X) :- c(X), none(X).")
    db = Database(program, log_calls(log, a=[], b=[(1,)], c=[(1,)]), engine)
    assert db.rows("p") == db.rows("q") == db.rows("a") == set()
    assert log == ["a"]


def test_a_provider_may_read_the_database(engine):
    program = build_program(".decl b(X) a(1 + 1). c(X) :- a(_), b(X).")
    db = Database(program, {"b": lambda: [(x * 10,) for (x,) in db.rows("a")]}, engine)
    assert db.rows("c") == {(20,)}


def test_supplied_rows_must_fit_the_declaration(database):
    with pytest.raises(RuleErrors, match=r"t\.dl:1:1: .* 2 columns, but its supplied rows have 1"):
        database(PATHS, edge=[(1,)]).rows("path")


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        pytest.param(build_chain(10), "pydatalog", id="small"),
        pytest.param([(n, -n) for n in range(1, 6_000)], "compiled", id="many supplied rows"),
        pytest.param(build_chain(300), "compiled", id="many derived rows"),
    ],
)
def test_auto_chooses_by_size(database, edges, expected):
    db = database(PATHS, "auto", edge=edges)
    assert db.rows("path") == database(PATHS, edge=edges).rows("path")
    assert db.engine_used == expected


def test_pydatalog_finishes_a_stratum_that_needed_a_trial_run(database, monkeypatch):
    monkeypatch.setattr(engines, "UNCHECKED_RESOLUTIONS", 10)
    db = database(PATHS, "pydatalog", edge=build_chain(20))
    assert (len(db.rows("path")), db.engine_used) == (210, "pydatalog")


def test_pydatalog_works_in_any_thread(database):
    with ThreadPoolExecutor(4) as pool:
        sizes = pool.map(lambda n: len(database(PATHS, "pydatalog", edge=build_chain(n)).rows("path")), range(30, 34))
    assert list(sizes) == [465, 496, 528, 561]


def test_with_program_keeps_what_the_change_cannot_affect():
    log = []
    text = PATHS + ".decl hidden(A)\nshown(X) :- path(X, _), !hidden(X).\n"
    old = Database(build_program(text), log_calls(log, edge=build_chain(3)))
    assert old.rows("shown") == {(0,), (1,), (2,)}

    new = old.with_program(build_program("\n" + text + "hidden(1)."))
    assert new.rows("path") is old.rows("path")
    assert (new.rows("shown"), len(old.rows("shown"))) == ({(0,), (2,)}, 3)
    assert new.prove("path", (0, 2)).rule.line == 4
    assert new.with_program(old.program).rows("shown") == old.rows("shown")
    assert new.with_program(new.program, {"edge": lambda: [(7, 8)]}).rows("shown") == {(7,)}
    assert old.with_program(old.program, {"hidden": lambda: [(0,)]}).rows("shown") == {(1,), (2,)}
    assert len(old.with_program(build_program(text.replace("edge(Y, Z)", "edge(Z, Y)"))).rows("path")) == 9
    assert log == ["edge"]


def test_profile_and_fired_rules(database, engine):
    db = database(PATHS + "path(X, X) :- edge(X, X).", engine, edge=build_chain(4))
    db.derive_relations("path")
    assert {profile.rule.line: profile.rows for profile in db.get_profiles()} == {2: 4, 3: 6, 4: 0}
    assert {rule.line for rule in db.get_fired_rules()} == {2, 3}


def test_an_interruption_leaves_nothing_half_derived(database, engine, monkeypatch):
    interruptions = [KeyboardInterrupt]

    def length(text):
        if len(text) == 3 and interruptions:
            raise interruptions.pop()
        return len(text)

    monkeypatch.setitem(functions.FUNCTIONS, "length", functions.Builtin(length, ("Text",)))
    db = database('s("a"). s(concat(X, "a")) :- s(X), length(X) < 5.', engine)
    with pytest.raises(KeyboardInterrupt):
        db.rows("s")
    assert db.rows("s") == {("a" * n,) for n in range(1, 6)}
    assert gc.isenabled()
