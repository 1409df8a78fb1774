import pytest

from flowx_rules import FlowxError, analyse
from flowx_rules.repl.input_parser import split_entries
from flowx_rules.repl.session import ShellSession

JOIN = 'same_store("Warehouse", "Reporting").'
EDGE = "hand-off BuildMart/Sum sales -> Publish/Export sales  mart.daily_sales (identity, proven)"
GOAL = 'data_edge("BuildMart", _, "Publish", _, _, _)'


@pytest.fixture
def session(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ShellSession(shop)


def test_a_typed_fact_takes_effect_and_can_be_unprocess(session):
    assert f"+ {EDGE}" in session.run_entry(JOIN)
    assert (session.run_entry(GOAL), session.run_entry(":typed"), session.run_entry(":diff")[0]) == (
        ["yes"],
        [JOIN],
        f"+ {EDGE}",
    )
    assert f"- {EDGE}" in session.run_entry(":undo")
    assert session.run_entry(GOAL) == ["no"]


def test_saving_appends_and_later_runs_get_the_same_edges(session, example, tmp_path):
    (tmp_path / "mine.dl").write_text("// Kept.\r\n")
    session.run_entry(JOIN)
    session.run_entry(":save mine.dl")
    assert (tmp_path / "mine.dl").read_text() == f"// Kept.\n\n{JOIN}\n"
    assert session.run_entry(":typed") == ["Nothing is unsaved."]
    assert analyse(example, rules="mine.dl").inventory() == session.analysis.inventory()


def test_reload_needs_no_export_and_survives_a_broken_file(example, tmp_path):
    (tmp_path / "export").symlink_to(example)
    (tuning := tmp_path / "tuning.dl").write_text("")
    session = ShellSession(analyse(tmp_path / "export", rules=tuning))
    (tmp_path / "export").unlink()
    tuning.write_text(JOIN)
    assert session.run_entry(":reload") == [f"+ {EDGE}", "Edges: 1 gained, 0 lost, 0 changed."]
    tuning.write_text("same_store(")
    with pytest.raises(FlowxError, match=r"tuning\.dl:1"):
        session.run_entry(":reload")
    assert session.run_entry(GOAL) == ["yes"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("call(A, B, C, D)", "did you mean `calls`"),
        (":describe wirtes", "did you mean `writes`"),
        (":qiut", "did you mean `:quit`"),
        (":undo", "no typed fact"),
        (":why Nightly", "two names"),
        (":limit many", "a number of rows"),
        ("odd(X) :- pipeline(X, _), !odd(X).", "odd"),
        ('declared_write("BuildMart", "Forcast", "Warehouse", "a.b").', "did you mean `BuildMart/Forecast`"),
    ],
)
def test_a_bad_entry_changes_nothing(session, shop, entry, message):
    with pytest.raises(FlowxError, match=message):
        session.run_entry(entry)
    assert session.analysis is shop


@pytest.mark.parametrize("name", ["identity.dl", "notes.txt"])
def test_save_refuses_a_name_that_would_not_load_as_a_new_rule_file(session, tmp_path, name):
    session.run_entry(JOIN)
    with pytest.raises(FlowxError, match=name):
        session.run_entry(f":save {name}")
    assert list(tmp_path.iterdir()) == []


def test_a_mistyped_value_or_relation_gets_a_hint(session):
    assert session.run_entry('calls(C, _, "Logrun", _)')[-1].endswith('did you mean "LogRun"?')
    assert session.run_entry('same_stor("Warehouse", "Reporting").')[-1].endswith("did you mean `same_store`?")


def test_why_and_whynot_work_on_a_users_own_relation(session):
    session.run_entry("idle(P) :- pipeline(P, _), !starts(_, P), !calls(_, _, P, _).")
    assert session.run_entry(':why idle("ArchiveRunLog")')[1] == "holds by typed-1:1"
    assert session.run_entry(':whynot idle("Ingest")')[0] == "typed-1:1 stops at condition 3 of 3"


def test_long_result_is_truncated_with_a_note(session):
    session.run_entry(":limit 2")
    assert session.run_entry("pipeline(P, _)")[2:] == [
        "ArchiveRunLog",
        "BuildMart",
        "(2 of 11 rows; :limit 0 shows all)",
    ]


def test_impact_takes_a_quoted_name_and_options(session):
    assert "└─ LoadOrders/Merge  writes dw.orders" in session.run_entry(":impact dw.orders")
    lines = session.run_entry(':impact "BuildMart/Sum sales" --depth 1 --all')
    assert lines[0] == "activity  BuildMart/Sum sales"
    assert "There are more steps past --depth: upstream and downstream." in lines


def test_entries_may_span_lines():
    script = ["// A note.", "a(X) :-", '  b(X, "("),', "  c(X).", "a(X),", "b(X, _)", "broken(", "", ":quit"]
    assert list(split_entries(script)) == ['a(X) :-\n  b(X, "("),\n  c(X).', "a(X),\nb(X, _)", "broken(", ":quit"]


def test_a_piped_script_continues_after_an_error_and_exits_2(cli, example):
    process = cli("shell", example, stdin=f"\ufeffcall(\r\n\r\n{JOIN}\r\n{GOAL}\r\n:quit\r\n{GOAL}")
    assert (process.returncode, process.stdout.count("yes\n")) == (2, 1)
    assert "unfinished" in process.stderr
