import pytest

from flowx_rules import limits
from flowx_rules.languages.dataflow import evaluate_script
from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.slots import SlotKind, find_slots, is_slot, make_slot

TABLE = make_slot("item.table")


def evaluate_source(code, arguments=None, declarations="", origin="Load/Clean"):
    return evaluate_script(f"parameters{{{declarations}}}\nsource(folderPath: ({code})) ~> In", arguments or {}, origin)


def evaluate_path(*arguments, **options):
    flow = evaluate_source(*arguments, **options)
    assert flow.diagnostics == ()
    return flow.endpoints["In"].properties["folderPath"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (r"'it\'s\n\\ \d'", "it's\n\\ \\d"),
        ("'{$p}'", "{$p}"),
        ('"a/{upper($p)}/\\{b\\}"', "a/EU/{b}"),
        ('''"{concat($p, "}", '"')}"''', 'eu}"'),
        ("'a' /* b */ + // c\n $P", "aeu"),
        ("concatWS('/', 'a', null(), $p)", "a/eu"),
        ("toString(1 + 2 * 3 - 4 - 1 + -1)", "1"),
        ("iif($p == 'eu' && !false(), 'a', 'b')", "a"),
        ("iif($p === 'EU' || $unknown, 'a', 'b')", "a"),
        ("iif($unknown, 'a', 'a')", "a"),
        ("case($p == 'us', 'a', length($p) >= 2, 'b', 'c')", "b"),
        ("case(in(['us'], $p), 'a', 'c')", "c"),
        ("coalesce(null(), $p)", "eu"),
        ("replace(trim(' a.b '), '.', '/')", "a/b"),
        ("split('a/b/c', '/')[2]", "b"),
        ("substring('abcdef', 2, 3) + left('abc', 1) + right('abc', 2) + right('abc', 0)", "bcdabc"),
        ("lpad('7', 3, '0')", "007"),
        (" + ".join(["'a'"] * 500), "a" * 500),
    ],
    ids=lambda text: text[:40],
)
def test_folds_constant_expressions(code, expected):
    assert evaluate_path(code, {"p": "'eu'"}) == expected


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("'eu'", "eu"),
        ("concat('e', 'u')", "eu"),
        ("$other + '/x'", "raw/x"),
        (f"'stg_{TABLE}'", f"stg_{TABLE}"),
        (f"concat('stg_', {TABLE})", f"stg_{TABLE}"),
        (TABLE, TABLE),
        (7, "7"),
        (True, "true"),
        ("'where kind = 'A''", "where kind = 'A'"),
        *[(text, text) for text in ("", "eu", "007", "raw/orders", "2031-03-07", "[stg].[a b]", f"{TABLE}_old")],
    ],
)
def test_parses_arguments(argument, expected):
    assert evaluate_path("$p", {"P": argument, "other": "'raw'"}, "p as string ('default')") == expected


def test_arguments_take_their_declared_types():
    arguments = {"full": "True", "n": "2", "names": ["a", "b"]}
    assert (
        evaluate_path("iif($full, $names[$n], 'x')", arguments, "full as boolean, n as integer, names as string[]")
        == "b"
    )


def test_a_null_argument_is_null():
    assert evaluate_path("iif(isNull($p), 'none', $p)", {"p": None}) == "none"


def test_a_missing_argument_takes_the_default_or_is_unknown():
    declarations = "d as decimal(10,2), m as [string,string] (['a' -> 'b']), a as string[] (['x', 'y']), B as string"
    assert evaluate_path("$a[2] + $B", {}, declarations) == "y" + make_slot("Load/Clean.B")


def test_case_functions_leave_slots_whole():
    assert evaluate_path("upper('a' + lower($p))", {"p": TABLE}) == "A" + TABLE


@pytest.mark.parametrize(
    "code",
    ["md5($p)", "left($p, 2)", "split($p, '/')[1]", "replace($p, ' ', '_')", "iif($p == 'a', 'b', 'c')", "$p + 1"],
)
def test_undecidable_call_gives_the_same_slot_in_every_flow(code):
    result = evaluate_path(code, {"p": TABLE})
    assert is_slot(result)
    assert result == evaluate_path(code, {"p": TABLE}, origin="Other/Flow") != TABLE
    assert result != evaluate_path(code, {"p": make_slot("item.schema")})


@pytest.mark.parametrize("code", ["byName('a')", "Cache#outputs()[1].path", "In@{file name}", "['a'][0]"])
def test_row_value_slot_differs_between_flows(code):
    assert is_slot(evaluate_path(code))
    assert evaluate_path(code) != evaluate_path(code, origin="Other/Flow")


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        ("toString(currentDate(), 'yyyy/MM/dd')", "yyyy/MM/dd"),
        ("toString(currentUTC() - days(1), 'YYYYMMdd_HH')", "yyyyMMdd_HH"),
        (r"toString($when, '\'day=\'dd E')", "'day='dd ddd"),
        ("replace(toString(addDays(currentDate(), -1)), '-', '/')", "yyyy/MM/dd"),
        ("toString(year(currentDate())) + '/' + lpad(toString(month(currentDate())), 2, '0')", "yyyy/MM"),
    ],
)
def test_dates_equal_those_of_pipelines(code, pattern):
    assert evaluate_path(code) == format_symbolic_date(pattern, "elsewhere")


def test_a_number_format_is_no_date():
    assert [slot.kind for slot in find_slots(evaluate_path("toString($n, '000')"))] == [SlotKind.VALUE]


def test_each_uuid_is_new_but_a_parameter_holds_one():
    first, second, third = find_slots(evaluate_path("uuid() + $id + $id", {"id": "uuid()"}))
    assert first != second == third
    assert first.kind == second.kind == SlotKind.UNIQUE


DOUBLING = ", ".join(f"p{n} as string ($p{n + 1} + $p{n + 1})" for n in range(30))


@pytest.mark.parametrize(
    ("code", "declarations", "message"),
    [
        ("lower(" * 2000 + "'a'" + ")" * 2000, "", "nests deeper"),
        ("$a", "a as string ($b), b as string ($a)", "nests deeper"),
        ("$p0", DOUBLING, "longer than"),
        ("lpad('a', 9999999999, 'b')", "", "longer than"),
        (f"'{'a' * limits.VALUE_LENGTH}'", "", "longer than"),
        ("'hunter2' 'b'", "", "malformed"),
        ("null()", "", "null"),
    ],
    ids=lambda text: text[:20],
)
def test_evaluation_error_gives_a_slot_and_a_diagnostic(code, declarations, message):
    flow = evaluate_source(code, {}, declarations)
    (diagnostic,) = flow.diagnostics
    assert diagnostic.stream == "In"
    assert diagnostic.message.startswith("line 2: folderPath: ")
    assert message in diagnostic.message
    assert "hunter2" not in diagnostic.message
    assert is_slot(flow.endpoints["In"].properties["folderPath"])
