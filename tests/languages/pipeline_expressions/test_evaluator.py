import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowx_rules import limits
from flowx_rules.languages.pipeline_expressions import (
    ExpressionReference,
    Scope,
    evaluate_json,
    explore_paths,
    find_references,
)
from flowx_rules.languages.pipeline_expressions.values import CsvCell, PartialRecord
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import is_slot

EXAMPLES = [json.loads(line) for line in Path(__file__).with_name("examples.jsonl").read_text("utf-8").splitlines()]


def build_scope(path=None, **parameters):
    context = {"pipeline": {"parameters": PartialRecord("P", parameters)}}
    return Scope(path, context) if path else Scope(context=context)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["expression"])
def test_constant_expressions_fold(example):
    value = evaluate_json(example["expression"], Scope())
    assert (value, type(value)) == (example["value"], type(example["value"]))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("@concat('a/', pipeline().parameters.x, pipeline().parameters.y, '.csv')", "a/<P>.csv"),
        ("@toUpper(concat('a/', pipeline().parameters.x))", "A/<P>"),
        ("@replace('from {t}', '{t}', pipeline().parameters.x)", "from <P>"),
        ("@replace(concat(pipeline().parameters.x, '.csv'), '.csv', '.json')", "<P>.json"),
        ("@substring(pipeline().parameters.x, 0, 4)", "<P>"),
        ("@utcNow('yyyy/MM/dd')", "<P>/<P>/<P>"),
        ("@utcNow('yyyy-MM-dd')", "<P>"),
        ("@{utcNow('yyyy')}-@{utcNow('MM')}", "<P>"),
        ("@split(utcNow('yyyy/MM'), '/')[1]", "<P>"),
        ("@json(concat('{\"t\": \"x_', pipeline().parameters.x, '\"}')).t", "x_<P>"),
        ("@substring('abc', 2, 9)", "<P>"),
        ("@div(1, 0)", "<P>"),
        ("@noSuchFunction(1)", "<P>"),
    ],
)
def test_what_is_unknown_becomes_a_slot(expression, expected):
    assert render_signature(evaluate_json(expression, build_scope())) == expected


def test_known_operand_can_decide_result():
    assert evaluate_json("@and(pipeline().parameters.x, false)", build_scope()) is False
    assert evaluate_json("@empty(concat('a', pipeline().parameters.x))", build_scope()) is False
    assert is_slot(evaluate_json("@equals(pipeline().parameters.x, pipeline().parameters.x)", build_scope()))


def test_text_from_a_csv_file_compares_as_the_database_value():
    assert evaluate_json("@equals(pipeline().parameters.on, 1)", build_scope(on=CsvCell("1"))) is True
    assert evaluate_json("@equals(pipeline().parameters.on, true)", build_scope(on=CsvCell("0"))) is False
    assert evaluate_json("@equals(pipeline().parameters.on, 1)", build_scope(on="1")) is False


def test_unknown_condition_has_one_outcome_per_path():
    expression = "@{if(pipeline().parameters.c, 'a', 'b')}.@{if(pipeline().parameters.c, 'x', 'y')}"
    results, diagnostics = explore_paths("label", lambda path: evaluate_json(expression, build_scope(path)))
    assert (sorted(value for value, _ in results), diagnostics) == (["a.x", "b.y"], set())


def test_too_many_alternatives_are_widened_and_reported():
    expression = "".join(f"@{{if(pipeline().parameters.c{n}, 'a', 'b')}}" for n in range(20))
    results, diagnostics = explore_paths("label", lambda path: evaluate_json(expression, build_scope(path)))
    assert [render_signature(value) for value, _ in results] == ["<P>"]
    assert [reason for reason, _ in diagnostics] == ["limit"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("@concat('a'", "it ends too early"),
        ("@concat('hunter2')/b", "unexpected text at character 19"),
        ("@orders", "the word at character 2 is no call and no keyword"),
        ("@" + "string(" * 5000 + "1" + ")" * 5000, f"it nests deeper than the limit of {limits.EXPRESSION_NESTING}"),
    ],
    ids=["unclosed", "trailing", "bare word", "deep"],
)
def test_an_unparsable_expression_is_a_slot_with_its_cause(expression, message):
    scope = Scope()
    assert is_slot(evaluate_json(expression, scope))
    assert scope.path.diagnostics == {("unparsable_expression", message)}


def test_references_are_found():
    json_ = {"a": ["@pipeline().parameters.Table", "@{variables('V')}/@{activity('Rows').output}"]}
    assert find_references(json_) == {
        ExpressionReference("parameter", "table"),
        ExpressionReference("variable", "v"),
        ExpressionReference("activity", "rows"),
    }
    assert find_references("@string(pipeline().parameters)") == {ExpressionReference("parameter", None)}


FRAGMENTS = ["@", "@{", "}", "(", ")", "'", ",", ".", "?", "[", "]", " ", "1", "-", "1e999", "a", "null", "'x'", "''"]
FRAGMENTS += [
    f"{name}(" for name in ("concat", "json", "range", "if", "take", "addDays", "utcNow", "item", "mul", "max")
]


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_any_text_gives_a_json_value(text):
    assert json.dumps(evaluate_json("@" + text, build_scope()))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("@contains(concat('in/Actual/', pipeline().parameters.x), 'Actual')", True),
        ("@contains(concat('in/Budget/', utcNow('yyyy')), 'Actual')", False),
        ("@contains(concat('in/Budget/', pipeline().parameters.x), 'Actual')", None),
        ("@contains(concat('in/', utcNow('yyyy')), '/20')", None),
        ("@startsWith(concat('Sales/', pipeline().parameters.x), 'sales')", True),
        ("@startsWith(concat('hr/', pipeline().parameters.x), 'sales')", False),
        ("@startsWith(concat('sa', pipeline().parameters.x), 'sales')", None),
        ("@endsWith(concat(pipeline().parameters.x, '.csv'), '.CSV')", True),
        ("@endsWith(concat(pipeline().parameters.x, '.csv'), '.json')", False),
        ("@equals(concat(pipeline().parameters.x, '/', pipeline().parameters.y), 'orders')", False),
        ("@equals(concat('stg_', pipeline().parameters.x), 'stg_orders')", None),
        ("@equals(concat('stg_', pipeline().parameters.x), '')", False),
        ("@contains(createArray('a', pipeline().parameters.x), 'a')", True),
        ("@contains(createArray('a', pipeline().parameters.x), 'b')", None),
    ],
)
def test_literal_parts_decide_condition(expression, expected):
    value = evaluate_json(expression, build_scope())
    assert is_slot(value) if expected is None else value is expected
