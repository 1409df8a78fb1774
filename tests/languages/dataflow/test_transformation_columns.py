import random

import pytest

from flowx_rules.common.grammar_loader import build_parser
from flowx_rules.languages.dataflow import evaluate_script, limits
from flowx_rules.languages.dataflow.graph import sort_streams
from flowx_rules.languages.dataflow.statements import split_arguments, split_statements
from flowx_rules.languages.dataflow.transformations import transform_columns
from flowx_rules.symbolic.columns import create_table_columns

SOURCES = """parameters{ key as string ('id'), names as string ('id,qty'), unknown as string }
source(output(id as integer, qty as double '0.0', {unit price} as decimal(10,2),
        address as (city as string, lines as (text as string)[]), tags as [string,string]),
    allowSchemaDrift: false) ~> A
source(output(id as integer, label as string), allowSchemaDrift: false) ~> B
source(output(id as integer), allowSchemaDrift: true) ~> Drifting
source(allowSchemaDrift: true) ~> Open
"""
ALL_OF_B = {"id": "B.id", "label": "B.label"}


def transform_script(script):
    """Return the columns of each stream. A source reads a table with the name of its stream."""
    evaluator = evaluate_script(script, {}, "o").evaluator
    streams = {}
    for node in sort_streams(script):
        statement = node.statement
        inputs = [streams[name] for name in statement.inputs if name in streams]
        if statement.operation == "source":
            inputs = [create_table_columns(statement.name)]
        caches = {name: streams[name] for name in node.caches if name in streams}
        streams[statement.name] = transform_columns(statement, inputs, caches, evaluator)[0]
    return streams


def get_output(statements):
    return transform_script(f"{SOURCES}{statements} ~> Out")["Out"]


def format_column(column):
    sources = sorted({f"{dependency.source}.{dependency.column}" for dependency in column.dependencies})
    return " ".join([*sources, "gap"] if column.gap else sources)


CASES = [
    ("A select(mapColumn(id, price = {unit price}))", {"id": "A.id", "price": "A.unit price"}),
    ("B derive(label = upper(label) + toString(id), one = 1L)", {"id": "B.id", "label": "B.id B.label", "one": ""}),
    ("B derive(id = label, label = id)", {"id": "B.label", "label": "B.id"}),
    ('B derive(x = :a, a := "{label}!")', {**ALL_OF_B, "x": "B.label"}),
    ("B derive(x = map(split(label, ','), upper(#item)))", {**ALL_OF_B, "x": "B.label"}),
    ("B derive(($key + '2') = label)", {**ALL_OF_B, "id2": "B.label"}),
    ("B derive(($unknown) = label)", {**ALL_OF_B, "*": "B.label gap"}),
    ("B filter(id > 1)", ALL_OF_B),
    ("B split(id > 1, disjoint: false) ~> S@(big, small)\nS@big sort(asc(id, true))", ALL_OF_B),
    (
        "B split(id > 1) ~> S@(big, small)\nA, S@big join(true()) ~> J\nJ select(mapColumn(k = S@big@id))",
        {"k": "B.id"},
    ),
    ("B alterRow(upsertIf(true()))", ALL_OF_B),
    ("B assert(expectTrue(id > 0, false, 'positive'))", ALL_OF_B),
    ("B, A exists(B@id == A@id, negate: true)", ALL_OF_B),
    ("A, B join(A@id == B@id) ~> J\nJ select(mapColumn(k = B@id, label))", {"k": "B.id", "label": "B.label"}),
    ("B, Open lookup(id == k) ~> L\nL select(mapColumn(z = byName('z')))", {"z": "Open.z"}),
    ("B, Drifting union(byName: true)", {"id": "B.id Drifting.id", "label": "B.label", "*": "Drifting.*"}),
    ("A select(mapColumn(qty, id)) ~> S\nB, S union(byName: false)", {"id": "A.qty B.id", "label": "A.id B.label"}),
    ("A aggregate(groupBy(k = id), total = sum(qty), n = count())", {"k": "A.id", "total": "A.qty", "n": ""}),
    ("B window(over(id), asc(label, true), n = rowNumber(), p = lag(id))", {**ALL_OF_B, "n": "", "p": "B.id"}),
    ("B rank(desc(id, true), output(r as long))", {**ALL_OF_B, "r": "B.id"}),
    ("B keyGenerate(output(sk as long), startAt: 1L)", {**ALL_OF_B, "sk": ""}),
    ("B cast(output(id as string), errors: true)", ALL_OF_B),
    ("B parse(j = label ? (a as string), format: 'json') ~> P\nP select(mapColumn(j.a))", {"a": "B.label"}),
    ("B stringify(s = id ? string, format: 'json')", {**ALL_OF_B, "s": "B.id"}),
    ("B call(mapColumn(id), output(body as (a as string)))", {**ALL_OF_B, "body": "B.id gap"}),
    ("A foldDown(unroll(address.lines), mapColumn(t = address.lines.text))", {"t": "A.address.lines.text"}),
    ("B derive(s = @(a = id, b = label)) ~> D\nD select(mapColumn(x = s.b))", {"x": "B.label"}),
    (
        "A pivot(groupBy(id), pivotBy(tags, ['a', 'b']), q = sum(qty), columnNaming: '$N_$V')",
        {"id": "A.id", "q_a": "A.qty A.tags", "q_b": "A.qty A.tags"},
    ),
    ("A pivot(groupBy(id), pivotBy(tags), {} = sum(qty))", {"id": "A.id", "*": "A.qty A.tags"}),
    ("B unpivot(output(k as string, v as string), ungroupBy(id))", {"id": "B.id", "k": "", "v": "B.label"}),
    (
        "A select(mapColumn(x = C#lookup(id).label, y = C#outputs()[1].id)) ~> S\n"
        "B sink(store: 'cache', keys: ['id']) ~> C\nS sink()",
        {"x": "B.label", "y": "B.id"},
    ),
    # Rules
    ("A select(mapColumn(each(match(type == 'double'), $$ + '_x' = $$)))", {"qty_x": "A.qty"}),
    ("A select(mapColumn(each(match(position == 1 || like(name, 'q%')))))", {"id": "A.id", "qty": "A.qty"}),
    ("A select(mapColumn(each(patternMatch(`^unit`), replace($$, ' ', '_') = $$)))", {"unit_price": "A.unit price"}),
    ("A select(mapColumn(each(address, match(name == 'city'))))", {"city": "A.address.city"}),
    ("A, B join(true()) ~> J\nJ select(mapColumn(each(match(stream == 'B'))))", ALL_OF_B),
    ("B aggregate(groupBy(id), each(match(name != $key), $$ = first($$)))", ALL_OF_B),
    ("B select(mapColumn(each(match(name == $unknown))))", {"id": "B.id gap", "label": "B.label gap"}),
    ("Open select(mapColumn(each(match(name == 'a'), 'b' = $$)))", {"b": "Open.a"}),
    ("Open select(mapColumn(each(match(startsWith(name, 'a')))))", {"*": "Open.* gap"}),
    ("Open derive(each(match(name != 'a'), $$ = trim($$)))", {"a": "Open.a", "*": "Open.*"}),
    ("Drifting select(mapColumn(each(match(true()), 'x_' + $$ = $$)))", {"x_id": "Drifting.id"}),
    # Late binding
    (
        "A select(mapColumn(a = byName($key), b = md5(byNames(split($names, ','))), c = byPosition(2), "
        "d = byPath('address.lines[1].text'), e = byName('absent'), f = byName($unknown), g = expr('qty + 1')))",
        {"a": "A.id", "b": "A.id A.qty", "c": "A.qty", "d": "A.address.lines.text", "e": "", "f": "gap", "g": "A.qty"},
    ),
    ("B aggregate(groupBy(h = sha2(256, columns())))", {"h": "B.id B.label"}),
    ("Drifting select(mapColumn(x = byName('extra')))", {"x": "Drifting.extra"}),
    # Sinks
    ("B sink(mapColumn(name = label), partitionBy('hash', 1))", {"name": "B.label"}),
    ("B sink(allowSchemaDrift: false, input(id as integer, other as string))", {"id": "B.id"}),
    ("Open sink()", {"*": "Open.*"}),
]


@pytest.mark.parametrize(("statements", "expected"), CASES, ids=lambda value: str(value)[:50])
def test_output_columns(statements, expected):
    assert {column.name: format_column(column) for column in get_output(statements).columns} == expected


def test_keys_are_indirect_dependencies():
    output = get_output(
        """A, B join(A@id == B@id, joinType: 'left') ~> J
        J filter(qty > 0) ~> F
        F aggregate(groupBy(label), n = count()) ~> G
        G sort(desc(label, true))"""
    )
    assert {(item.source, item.column, item.transformation) for item in output.indirect} == {
        ("A", "id", "join"),
        ("B", "id", "join"),
        ("A", "qty", "filter"),
        ("B", "label", "group_by"),
        ("B", "label", "sort"),
    }


def test_condition_is_a_value_dependency_and_literals_are_masked():
    output = get_output("""B derive(x = iif(id == 4242, 'hunter2' /* hunter2 */, "hunter2{label}"))""")
    column = output.find_column("x")
    assert {(item.column, item.transformation) for item in column.dependencies} == {
        ("id", "conditional"),
        ("label", "transformation"),
    }
    assert column.expression == "iif(id == ?, ?, concat(?, label))"


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("B derive(x = 'hunter2' 'b')", "malformed"),
        ("B teleport()", "`teleport` is not supported"),
        ("B derive(x = " + "lower(" * 3000 + "id" + ")" * 3001, "nested too deeply"),
        (f"B derive(x = '{'a' * limits.ARGUMENT_LENGTH}')", "longer than the limit"),
        ("Absent filter(true())", "has no input"),
        ("B select(mapColumn(each(patternMatch(`(a+)+$`))))", "mapping rule"),
    ],
    ids=lambda text: text[:30],
)
def test_unsupported_transformation_is_a_gap(statement, reason):
    gap = get_output(statement).columns[0].gap
    assert reason in gap
    assert "hunter2" not in gap


def test_splitter_agrees_with_the_script_grammar():
    script = SOURCES + "".join(f"{statements} ~> Out\n" for statements, _ in CASES)
    parsed = []
    for tree in build_parser("dataflow", start="script", lexer="basic").parse(script).children[1:]:
        *head, name = tree.children[:-1] if getattr(tree.children[-1], "data", "") == "branches" else tree.children
        inputs = tuple(stream.partition("@")[0] for stream in head.pop(0).children) if head[0].data == "streams" else ()
        parsed.append((name.rstrip("@"), inputs, head[0].children[0].lower(), len(head) - 1))
    assert parsed == [
        (item.name, item.inputs, item.operation, sum(bool(argument.text) for argument in split_arguments(item.body)))
        for item in list(split_statements(script))[1:]
    ]


def test_mutated_script_never_raises_or_shows_a_literal():
    generator = random.Random(1)
    fragments = [*"'\"{}()[],:=$@#.?`", "$$", ":=", "each(", "match(", "@(", "1", "byName(", "null()", "mapColumn()"]
    for _ in range(600):
        text = generator.choice(CASES)[0]
        for _ in range(generator.randint(1, 3)):
            index = generator.randrange(len(text))
            text = text[:index] + generator.choice(fragments) + text[index + generator.randint(0, 4) :]
        script = f"{SOURCES}{text} ~> Mutated\nB derive(x = 'hunter2') ~> Last"
        streams = transform_script(script)
        assert format_column(streams["B"].columns[0]) == "B.id"
        assert "hunter2" not in repr(streams)


@pytest.mark.parametrize(
    "template",
    ["{0}, {0} join(true()) ~> {1}", "{0} derive(each(match(true()), $$ + 'a' = $$, $$ + 'b' = $$ + $$)) ~> {1}"],
)
def test_doubling_columns_end_in_a_gap(template, monkeypatch):
    monkeypatch.setattr(limits, "STREAM_COLUMNS", 100)
    steps = "\n".join(template.format(f"S{index}", f"S{index + 1}") for index in range(10))
    output = get_output(f"B filter(true()) ~> S0\n{steps}\nS10 sink()")
    assert any(column.gap for column in output.columns)


def test_doubling_structure_keeps_its_dependencies():
    steps = "\n".join(f"S{index} derive(id = @(a = id, b = id)) ~> S{index + 1}" for index in range(60))
    output = get_output(f"B filter(true()) ~> S0\n{steps}\nS60 aggregate(x = collect(id))")
    assert format_column(output.columns[0]) == "B.id"


def test_nested_rules_stop_at_the_step_limit(monkeypatch):
    monkeypatch.setattr(limits, "TRANSFORMATION_STEPS", 1000)
    nested = "@(each(match(true()), $$ = " * 20 + "$$" + "))" * 20
    assert "limit of 1,000 steps" in get_output(f"A derive(x = {nested})").columns[0].gap
