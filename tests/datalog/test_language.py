import pytest

from flowx_rules.datalog import Answer, RuleErrors, RuleFile, load_program
from flowx_rules.datalog.syntax import Column


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - -4", 11),
        ("(1 + 2) * -(3)", -9),
        ("10 - 3 - 2", 5),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("1 / 0", None),
        ("1 % 0", None),
        ('"a" + "b"', None),
        ('"a" * 3', None),
        ('lower("ÄB")', "äb"),
        ('upper("ab")', "AB"),
        ("lower(1)", None),
        ('concat("a", -1, "b")', "a-1b"),
        ('replace("a.b.c", ".", "//")', "a//b//c"),
        ('replace("ab", "", "x")', "ab"),
        ('substring("abcd", 1, 2)', "bc"),
        ('substring("abcd", 3, 9)', "d"),
        ('substring("abcd", -1, 1)', None),
        ('length("")', 0),
        (r'"\u00e9\n\"\\"', 'é\n"\\'),
    ],
)
def test_expression(database, engine, expression, value):
    assert database(f"r({expression}).", engine).rows("r") == (set() if value is None else {(value,)})


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ('starts_with("abc", "ab")', True),
        ('starts_with("ab", "abc")', False),
        ('ends_with("abc", "bc")', True),
        ('contains("abc", "b")', True),
        ('!contains("abc", "b")', False),
        ('contains(123, "2")', False),
        ('!contains(123, "2")', True),
        ('!contains(lower(1), "2")', False),
        ('glob("*.csv", "a.csv")', True),
        ('overlap("a*", "*b")', True),
        ('9 < "1"', True),
        ('1 = "1"', False),
    ],
)
def test_condition(database, engine, condition, holds):
    assert database("", engine).query(condition) == Answer((), [()] if holds else [])


def test_text_that_looks_like_python_stays_text(database, engine):
    text = "'); raise SystemExit #\\\" {0} %s"
    assert database(f'p("{text}"). q(X, "{text}") :- p(X).', engine).rows("q") == {(text.replace("\\", ""),) * 2}


def test_python_keywords_are_ordinary_names(database, engine):
    assert database("def(1). import(None, True) :- def(None), def(True).", engine).rows("import") == {(1, 1)}


def test_two_aggregates_keep_their_own_variables(database, engine):
    db = database("p(1). p(2). q(7). r(A, B) :- A = count : { p(X) }, B = max X + 1 : { q(X) }.", engine)
    assert db.rows("r") == {(2, 8)}


def test_a_named_wildcard_joins_only_when_repeated(database):
    db = database("p(1, 1). p(2, 3). same(X) :- p(X, _V), p(_V, _). last(Y) :- p(_, Y), !p(Y, _Any).")
    assert (db.rows("same"), db.rows("last")) == ({(1,)}, {(3,)})


def test_query_sorts_and_hides_local_variables(database, engine):
    db = database('p("b", 1). p("b", 2). p(3, 1). p("a", 1). q("a").', engine)
    assert db.query("p(X, _Y), !q(X), N = count : { p(X, Z) }.") == Answer(("X", "N"), [(3, 1), ("b", 2)])


def test_relations_are_described():
    text = "// file\n/// Who calls\n/// whom.\n.decl calls(A: pipeline, B)\n\n"
    text += "/// Far.\nfar(X, 1) :-\n calls(X, _).\ntop(X) :- far(X, _)."
    program = load_program([RuleFile("t.dl", text)])
    calls, far = program.relations["calls"], program.relations["far"]
    assert (calls.columns, calls.doc, calls.line) == ((Column("A", "pipeline"), Column("B")), "Who calls whom.", 4)
    assert ([column.name for column in far.columns], far.doc, far.file) == (["X", "Column2"], "Far.", "t.dl")
    assert (calls.has_rules, far.has_rules) == (False, True)
    assert (program.rules[0].line, program.rules[0].text) == (7, "far(X, 1) :-\n calls(X, _).")
    assert program.find_dependencies("top") == {"far", "calls"}


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_newlines_and_a_byte_order_mark_change_nothing(database, newline):
    db = database('\ufeff// a. "comment\np("a.b"). // it\'s\nq(X) :- // here.\n\tp(X).\n'.replace("\n", newline))
    assert (db.rows("q"), db.program.rules[0].line) == ({("a.b",)}, 3)


def test_a_pattern_is_one_atom_of_values(database):
    program = database("p(1, 2, 3).").program
    assert program.parse_pattern('p("a", _, -1).') == ("p", ("a", None, -1))
    for text in ["p(X, 1, 1)", "p(1 + 1, 1, 1)", "p(1)", "!p(1, 1, 1)", "1 = 1", 'glob("a", "a")', ""]:
        with pytest.raises(RuleErrors, match="goal:1"):
            program.parse_pattern(text)
