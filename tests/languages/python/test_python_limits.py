"""Runaway and malformed code ends at a limit, with a gap and without an exception."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notebook_helpers import build_index, run_cells

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.runner import UNEXPECTED_VALUE

STEP_LIMIT = 20_000


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("while True: pass", "iterations"),
        ("for a in range(99):\n for b in range(99):\n  for c in range(99): pass", "steps"),
        ("def recurse(n): return recurse(n + 1)\nx = recurse(0)", "nested deeper"),
        ("def walk(path):\n for entry in dbutils.fs.ls(path): walk(entry.path)\nwalk('/mnt/a')", "recursion of `walk`"),
        ("text = 'ab'\nfor _ in range(64): text += text", "characters"),
        ("text = 'a' * 1000000 * 999999999999", "characters"),
        ("text = 'a' * 99999\ntext.replace('a', text)", "characters"),
        ("text = 'a' * 99999\ntext.join(text)", "characters"),
        ("text = 'a' * 900000\nf'" + "{text}" * 3000 + "'", "characters"),
        ("items = [1]\nfor _ in range(64): items += items", "items"),
        ("dbutils.notebook.run('main', 0)", "recursively"),
        ("x = " + "(" * 500 + ")" * 500, "syntax"),
        ("x = " + "-" * 2000 + "1", "nested too deeply|parser rejects"),
    ],
)
def test_runaway_code_leaves_a_gap(code, expected):
    gaps = run_cells(code, step_limit=STEP_LIMIT * 5).gaps
    assert any(word in gap for gap in gaps for word in expected.split("|")), gaps


@pytest.mark.parametrize(
    "expression",
    [
        "9 ** 9 ** 9",
        "1 << 99999999999",
        "re.match('(a+)+$', 'a' * 99 + 'b')",
        "re.match('(?x)(a+) +b', 'a' * 40)",
        "f'{1:999999999}'",
        "'a'.zfill(999999999999)",
    ],
)
def test_expensive_operation_is_not_computed(expression):
    result = run_cells(f"import re\nspark.table(f'a_{{len(str({expression}))}}')")
    assert result.reads in (["a_<P>"], ["a_1"])


def test_expensive_helper_without_accesses_is_skipped():
    branches = "\n".join(f"    if row.get({index}): total = total + row[{index}]" for index in range(30))
    code = f"def score(row):\n  total = 0\n  for _ in range(90):\n{branches}\n  return total"
    result = run_cells(code, "for _ in range(90): score(input())\nspark.table('a')", step_limit=STEP_LIMIT)
    assert (result.reads, result.gaps) == (["a"], [])


BRANCHES = "".join(f"  if row.get({index}): total = row[{index}]\n" for index in range(40))


@pytest.mark.parametrize(
    ("statement", "target", "expected"),
    [
        ("if target == 'b': spark.table(target)", "'b'", ["b"]),
        ("if target != 'a': target.updateExpr({})", "DeltaTable.forName(spark, 'b')", ["b"]),
        ("if target != 'a': target.name = 'b'", "settings", ["b"]),
        ("if target != 'a': names['table'] = 'b'", "'b'", ["b"]),
    ],
)
def test_expensive_helper_that_was_inert_once_is_analyzed_again(statement, target, expected):
    prelude = "from delta.tables import *\nclass Settings: name = ''\nsettings, names = Settings(), {'table': ''}"
    code = f"def score_row(row, target):\n{BRANCHES}  {statement}\n  return 1"
    calls = f"x = score_row(input(), 'a')\nx = score_row(input(), {target})"
    result = run_cells(prelude, code, calls, "if name := settings.name or names['table']: spark.table(name)")
    assert sorted({*result.reads, *result.writes}) == expected


@pytest.mark.parametrize(
    "code",
    [
        "key = (1,)\nfor _ in range(90): key = (key, key)\n{}.get(key)\n{1}.add(key)",
        "class A: pass\nfor _ in range(60):\n class B(A): pass\n class A(A, B): pass\nA().absent",
    ],
)
def test_shared_structure_is_not_expanded(code):
    assert run_cells(code + "\nspark.table('a')").reads == ["a"]


def test_configuration_file_that_does_not_parse_is_named_as_the_cause():
    result = run_cells("import json\njson.load(open('settings.json'))", files={"jobs/settings.json": '{"a": 1,}'})
    assert result.gaps == ["the configuration file is empty, or `json.load` cannot parse it"]


def test_accesses_count_as_several_steps():
    result = run_cells("for a in range(99):\n for b in range(99): spark.table(f't{a}_{b}')", step_limit=STEP_LIMIT)
    assert result.effects.is_truncated
    assert len(result.reads) < STEP_LIMIT // limits.STEPS_PER_ACCESS


def test_oversized_notebook_is_refused():
    (notebook,) = build_index({"a.py": "x" * (limits.SOURCE_LENGTH + 1)}).find_by_path("a").candidates
    assert (notebook.cells, "limit" in notebook.error) == ((), True)


SCALA_FRAGMENTS = [
    "val x = ",
    "def f(a: Int) = ",
    "if (x) ",
    "{",
    "}",
    "(",
    ")",
    "\n",
    's"${x}$',
    '"',
    "/*",
    ".f(x)",
    "x",
]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SCALA_FRAGMENTS), max_size=15))
def test_any_scala_cell_costs_only_itself(fragments):
    result = run_cells("%scala\nx;" + "".join(fragments), "spark.table('a')")
    assert result.reads == ["a"]
    assert not [gap for gap in result.gaps if gap.startswith(UNEXPECTED_VALUE)]


ATOMS = [
    *("x", "y", "frame", "spark", "spark.read", "frame.write", "dbutils.fs", "None", "1", "-1", "''", "'a/{}%s'"),
    *(
        "input()",
        "[]",
        "[x, 1]",
        "{}",
        "{'a': y}",
        "()",
        "F",
        "F.col('a')",
        "json",
        "re",
        "pd",
        "os.path",
        "Job",
        "get_first",
    ),
]
METHODS = """
    get format split join replace load save table sql option options csv jdbc select filter collect first append pop
    update items loads dumps sub search group cp ls mount withColumn agg groupBy alias saveAsTable createDataFrame
    toPandas to_csv read_sql strftime startswith zfill insert extend setdefault merge execute transform drop
"""
FUNCTIONS = "str len list dict zip map sorted next max isinstance getattr open range enumerate int eval get_first Job"


def extend_expression(inner):
    arguments = st.lists(inner, max_size=3).map(", ".join)
    return st.one_of(
        st.builds("({}).{}({})".format, inner, st.sampled_from(METHODS.split()), arguments),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS.split()), arguments),
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["+", "%", "*", "|", "==", "in", "or", "<", "is"]), inner
        ),
        st.builds("({})[{}]".format, inner, inner),
        st.builds("({} if input() else {})".format, inner, inner),
        st.builds("[{} for x in {}]".format, inner, inner),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), extend_expression, max_leaves=6)
STATEMENT_FORMS = [
    *("x = {0}", "y = {0}; x += {1}", "x, y = {0}", "x[{0}] = {1}", "frame = {0}", "for y in {0}: {1}"),
    *("if {0}: x = {1}", "try: y = {0}\nexcept KeyError: y = {1}", "with {0} as x: {1}", "frame.write.save({0})"),
]
STATEMENTS = st.builds(str.format, st.sampled_from(STATEMENT_FORMS), EXPRESSIONS, EXPRESSIONS)
PRELUDE = """
import json, re, os, pandas as pd
from pyspark.sql import functions as F
class Job: pass
def get_first(a=1, *b): return a
x, y, frame = 'a', [], spark.table('a')
"""


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STATEMENTS, min_size=1, max_size=5))
def test_random_program_keeps_its_first_access(statements):
    result = run_cells(PRELUDE, *statements, step_limit=STEP_LIMIT)
    assert "a" in result.reads
    assert not [gap for gap in result.gaps if gap.startswith(UNEXPECTED_VALUE)]
