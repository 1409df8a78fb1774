import random

import pytest

from flowx_rules import limits
from flowx_rules.languages.dataflow import ScriptEndpoint, evaluate_script
from flowx_rules.symbolic.slots import make_slot

SCRIPT = r"""parameters{
    zone as string ('us')
}
source(output(
        {unit's (net), price} as decimal(10,2),
        address as (query as string, lines as string[])[]
    ),
    format: 'delimited', // it's the default
    fileSystem: 'raw',
    purgeFiles: true,
    wildcardPaths:[("stock/{$zone}/*.csv"), 'extra/*']) ~> Files
/* source(tableName: 'old') ~> Retired
*/
source(format: 'query',
    query: 'select 1 where note <> \') ~> x\'') ~> Items
Files, Items join(Files@sku == Items@sku, joinType:'inner')~> Both
Both split(qty > 0, disjoint: false) ~> ByQty@(held, gone)
ByQty@held sink(tableName: ('stock_' + $zone),
    preSQLs:['delete from audit'],
    mapColumn(fileName = name),
    partitionBy('hash', 1)) ~> Out"""

ENDPOINTS = {
    "Files": ScriptEndpoint(
        "source",
        {
            "format": "delimited",
            "fileSystem": "raw",
            "purgeFiles": True,
            "wildcardPaths": ["stock/us/*.csv", "extra/*"],
        },
    ),
    "Items": ScriptEndpoint("source", {"format": "query", "query": "select 1 where note <> ') ~> x'"}),
    "Out": ScriptEndpoint("sink", {"tableName": "stock_us", "preSQLs": ["delete from audit"]}),
}


@pytest.mark.parametrize(
    "script",
    [SCRIPT, SCRIPT.replace("\n", "\r\n"), SCRIPT.replace("// it's the default", "").replace("\n", " ")],
    ids=["lf", "crlf", "one line"],
)
def test_evaluates_endpoints(script):
    result = evaluate_script(script, {}, "o")
    assert (result.endpoints, result.flowlet_arguments, result.diagnostics) == (ENDPOINTS, {}, ())


def test_one_script_gives_each_invocation_its_own_values():
    runs = [evaluate_script(SCRIPT, {"zone": zone}, "o") for zone in ("'eu'", "'apac'")]
    assert [run.endpoints["Out"].properties["tableName"] for run in runs] == ["stock_eu", "stock_apac"]


def test_credentials_are_not_read():
    script = "source(entity: 'orders', password: 'hunter2', headers: ['key' -> 'hunter2'], body: ('hunter2')) ~> In"
    assert evaluate_script(script, {}, "o").endpoints["In"].properties == {"entity": "orders"}


def test_an_unknown_list_is_a_list_and_an_unknown_flag_a_slot():
    flow = evaluate_script("source(wildcardPaths: ($paths), purgeFiles: ($purge)) ~> In", {}, "o")
    assert flow.endpoints["In"].properties == {
        "wildcardPaths": [make_slot("o.paths")],
        "purgeFiles": make_slot("o.purge"),
    }


@pytest.mark.parametrize(
    "broken",
    ["source(a: 'hunter2)", 'source(a: "hunter2)', "source(a: ('b')", "source(a: 'b'))", "source({a)", "source", "/*"],
)
def test_malformed_statement_does_not_affect_other_statements(broken):
    flow = evaluate_script(f"source(fileName: 'a') ~> A\n{broken} ~> B\nA sink(fileName: 'c') ~> C", {}, "o")
    assert flow.endpoints == {
        "A": ScriptEndpoint("source", {"fileName": "a"}),
        "C": ScriptEndpoint("sink", {"fileName": "c"}),
    }
    (diagnostic,) = flow.diagnostics
    assert diagnostic.stream == "B"
    assert diagnostic.message.startswith("line 2: ")
    assert "hunter2" not in diagnostic.message


def test_broken_parameters_leave_their_values_unknown():
    flow = evaluate_script("parameters{\n p as string ('a)\n}\nsource(fileName: ($p)) ~> In", {}, "o")
    assert flow.endpoints["In"].properties == {"fileName": make_slot("o.p")}
    assert [diagnostic.stream for diagnostic in flow.diagnostics] == [""]


def test_a_script_that_is_truncated_is_reported():
    flow = evaluate_script("source() ~> In\nIn sink(", {}, "o")
    assert list(flow.endpoints) == ["In"]
    assert [diagnostic.message[:7] for diagnostic in flow.diagnostics] == ["line 2:"]


def test_reading_stops_at_the_limit_of_unreadable_statements():
    *errors, last = evaluate_script("/* ~> a\n" * 5_000, {}, "o").diagnostics
    assert len(errors) == limits.UNREADABLE_FLOW_STATEMENTS
    assert "the rest of the script is skipped" in last.message


@pytest.mark.parametrize(
    ("between", "row_url"),
    [
        ("Named filter(path == 'a')", f"out/{make_slot('o.column.region')}.csv"),
        ("Named derive(path = 'later')", "later"),
        ("Named select(mapColumn(path = other))", None),
        ("Named, In union(byName: true)", None),
        ("Step filter(true())", None),
    ],
)
def test_a_path_column_is_followed_to_its_derive(between, row_url):
    script = f"""source() ~> In
        In derive(n = 1, path = 'out/' + region + '.csv') ~> Named
        {between} ~> Step
        Step sink(rowUrlColumn: 'path') ~> Out"""
    assert evaluate_script(script, {}, "o").endpoints["Out"].properties.get("rowUrl") == row_url


def test_a_flowlet_receives_evaluated_arguments():
    call = r"In compose(mapColumn(a = b), name: ($p + '\'s\\'), $n = 2, composition: 'Save') ~> Call@(output1)"
    arguments = evaluate_script(call, {}, "outer").flowlet_arguments["Call"]
    assert set(arguments) == {"name", "n"}
    flowlet = evaluate_script("input() ~> Rows\nRows sink(fileName: ($name + toString($n))) ~> Out", arguments, "inner")
    assert flowlet.endpoints["Out"].properties == {"fileName": make_slot("outer.p") + "'s\\2"}


FRAGMENTS = [*"'\"{}()[],:~\\$@#/*+-=!\n", "~> a\n", "/*", "//", "null()", "9" * 30, "1.5", "iif(", make_slot("x")]


def mutate_text(text, generator):
    for _ in range(generator.randint(1, 4)):
        index = generator.randrange(len(text) + 1)
        text = (
            text[:index]
            + generator.choice(FRAGMENTS) * generator.choice((0, 1, 1, 50))
            + text[index + generator.randint(0, 3) :]
        )
    return text


def test_mutation_never_raises_or_affects_earlier_statements():
    generator = random.Random(1)
    for _ in range(400):
        script = "source(fileName: 'a') ~> First\n" + mutate_text(SCRIPT, generator)
        flow = evaluate_script(script, {"zone": mutate_text("lower('EU')", generator)}, "o")
        assert flow.endpoints["First"] == ScriptEndpoint("source", {"fileName": "a"})
