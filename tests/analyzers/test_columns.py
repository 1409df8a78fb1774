import csv
import json
import re
from pathlib import Path

import pytest
from builders import (
    make_activity,
    make_copy,
    make_dataset,
    make_factory,
    make_file,
    make_pipeline,
    make_ref,
    make_table,
    save_template,
)

from flowx_rules.analyzers.columns import is_column_target, list_column_edges, trace_columns
from flowx_rules.errors import FlowxError
from flowx_rules.reports.text.columns import render_column_summary, render_column_trace

PARQUET = make_dataset(
    "Parquet",
    "Lake",
    ["folder", "name"],
    location={
        "type": "AzureBlobFSLocation",
        "fileSystem": "raw",
        "folderPath": "@dataset().folder",
        "fileName": "@dataset().name",
    },
)


def map_columns(name, source, sink, mapping=None):
    return make_copy(name, source, sink, translator=mapping and {"columnMappings": mapping})


def run_flow(name, source, sink, transformation, other_source=None):
    """Return an activity and its data flow. `transformation` reads the streams `In` and `Other`."""
    sources = [
        {"name": "In", "dataset": source},
        *([{"name": "Other", "dataset": other_source}] if other_source else []),
    ]
    script = (
        "".join(f"source() ~> {item['name']}\n" for item in sources) + f"{transformation} ~> Step\nStep sink() ~> Out"
    )
    properties = {"sources": sources, "sinks": [{"name": "Out", "dataset": sink}], "script": script}
    return make_activity(name, "ExecuteDataFlow", dataflow=make_ref(name)), {
        "type": "MappingDataFlow",
        "typeProperties": properties,
    }


def build_factory(*steps):
    """Return pipelines and definitions with one pipeline per step. A step is an activity or a result of `run_flow`."""
    pairs = [step if isinstance(step, tuple) else (step, None) for step in steps]
    flows = {step["name"]: flow for step, flow in pairs if flow}
    return {step["name"]: make_pipeline(step) for step, _ in pairs}, {
        "dataflows": flows,
        "datasets": {"Parquet": PARQUET},
    }


def list_steps(trace, direction):
    return [(step["depth"], step["asset"].rpartition("/")[2], step["column"]) for step in trace[direction]]


# crm.people -> file -> (read as a directory) stg.people -> dw.people -> mart.counts
CHAIN = build_factory(
    map_columns("Extract", make_table("crm", "people"), make_ref("Parquet", folder="people", name="all.parquet")),
    map_columns(
        "Stage", make_ref("Parquet", folder="people", name=""), make_table("stg", "people"), "Email: mail, Age: age"
    ),
    run_flow(
        "Clean", make_table("stg", "people"), make_table("dw", "people"), "In derive(contact = lower(mail) + 'hunter2')"
    ),
    run_flow(
        "Count", make_table("dw", "people"), make_table("mart", "counts"), "In aggregate(groupBy(k = 1), n = sum(age))"
    ),
    run_flow("Adults", make_table("dw", "people"), make_table("mart", "adults"), "In filter(age > 17)"),
    map_columns("Publish", make_table("mart", "adults"), make_table("out", "adults"), "contact: contact"),
)


def test_column_is_followed_upstream_through_wildcards_and_a_directory(analysed):
    trace = trace_columns(analysed(*CHAIN), "dw.people.CONTACT", indirect=False)
    assert list_steps(trace, "upstream") == [
        (1, "stg.people", "mail"),
        (2, "all.parquet", "Email"),
        (3, "crm.people", "Email"),
    ]
    assert [step["activity"] for step in trace["upstream"]] == ["Clean", "Stage", "Extract"]
    assert trace["upstream"][0]["expression"] == "lower(mail) + ?"


def test_literal_read_of_a_generic_write_keeps_its_name(analysed):
    name = "@pipeline().parameters.name"
    land = map_columns("Land", make_table("crm", name), make_table("stg", name))
    pipelines = {
        "Land": make_pipeline(land, parameters={"name": "people"}),
        "Use": make_pipeline(map_columns("Use", make_table("stg", "people"), make_table("dw", "people"), "id: key")),
    }
    analysis = analysed(pipelines)
    upstream = list_steps(trace_columns(analysis, "dw.people.key"), "upstream")
    assert upstream == [(1, "stg.people", "id"), (2, "crm.<P>", "id")]
    for table in ("stg.people", "stg.<P>"):
        trace = trace_columns(analysis, f"{table}.id")
        assert list_steps(trace, "upstream") == [(1, "crm.<P>", "id")]
        assert list_steps(trace, "downstream") == [(1, "dw.people", "key")]


def test_indirect_dependency_affects_all_columns_downstream(analysed):
    analysis = analysed(*CHAIN)
    direct = [(1, "mart.adults", "age"), (1, "mart.counts", "n")]
    assert list_steps(trace_columns(analysis, "dw.people.age", indirect=False), "downstream") == direct
    indirect = [(1, "mart.adults", None), (2, "out.adults", None)]
    assert list_steps(trace_columns(analysis, "dw.people.age"), "downstream") == direct + indirect
    assert (2, "dw.people", "age") in list_steps(trace_columns(analysis, "out.adults.contact"), "upstream")
    assert analysis.query("indirect_column_edge(_, Activity, _, Column, _, Type)") == [
        {"Activity": "Adults", "Column": "age", "Type": "filter"}
    ]


def test_depth_cuts_the_tree(analysed):
    trace = trace_columns(analysed(*CHAIN), "crm.people.email", depth=1)
    assert (len(trace["downstream"]), trace["cut_by_depth"]) == (1, ["downstream"])


def test_unlisted_column_travels_through_wildcards_until_a_mapping_drops_it(analysed):
    trace = trace_columns(analysed(*CHAIN), "crm.people.phone")
    assert trace["is_assumed"]
    assert list_steps(trace, "downstream") == [(1, "all.parquet", "phone")]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("stg.people.mial", "has no known column `mial`.*`mail`"),
        ("stg.poeple.mail", "no table, path or column.*`stg.people`"),
        ("stg.poeple", "did you mean `stg.people`"),
    ],
)
def test_unknown_target_is_an_error(analysed, target, message):
    with pytest.raises(FlowxError, match=message):
        trace_columns(analysed(*CHAIN), target)


def test_target_forms(analysed):
    analysis = analysed(*CHAIN)
    targets = ["[dw].[people].[age]", "people/all.parquet.Email", "column:counts.n", "dw.people", "all.parquet", "a.b"]
    assert [is_column_target(analysis, target) for target in targets] == [True, True, True, False, False, False]
    assert [subject["column"] for subject in trace_columns(analysis, "stg.people")["subjects"]] == ["age", "mail"]


def test_tracked_column_reaches_every_copy_of_its_value(analysed):
    rules = 'tracked_column("personal", Location, "email") :- signature(Location, "crm.people").'
    rows = analysed(*CHAIN, rules).query('column_reaches("personal", _L, Column), signature(_L, Table)')
    assert {f"{row['Table']}.{row['Column']}" for row in rows} == {
        *("crm.people.email", "raw/people/all.parquet.email", "stg.people.mail", "out.adults.contact"),
        *("dw.people.mail", "dw.people.contact", "mart.adults.mail", "mart.adults.contact"),
    }


def test_reader_names_a_column_through_several_wildcards(analysed):
    steps = [
        map_columns(f"C{index}", make_table("s", f"t{index}"), make_table("s", f"t{index + 1}")) for index in range(3)
    ]
    analysis = analysed(
        *build_factory(*steps, map_columns("Last", make_table("s", "t3"), make_table("s", "t4"), "a: b"))
    )
    assert list_steps(trace_columns(analysis, "s.t4.b"), "upstream")[-1] == (4, "s.t0", "a")


def test_column_that_another_activity_writes_is_not_demanded_from_a_wildcard(analysed):
    analysis = analysed(
        *build_factory(
            map_columns("All", make_table("s", "a"), make_table("s", "b")),
            map_columns("Flag", make_table("s", "flags"), make_table("s", "b"), "x: flag"),
            map_columns("Read", make_table("s", "b"), make_table("s", "c"), "flag: flag"),
        )
    )
    assert list_steps(trace_columns(analysis, "s.b.flag"), "upstream") == [(1, "s.flags", "x")]


def test_ambiguous_column_is_decided_by_a_writer_or_else_is_a_gap(analysed):
    join = "In, Other join(known == In@id) ~> Both\nBoth select(mapColumn(known, unknown))"
    analysis = analysed(
        *build_factory(
            map_columns("Fill", make_table("s", "a"), make_table("s", "right"), "x: known"),
            run_flow("Join", make_table("s", "left"), make_table("s", "out"), join, make_table("s", "right")),
        )
    )
    lineage = list_column_edges(analysis)
    assert [(edge["source"], edge["source_column"], edge["sink_column"]) for edge in lineage["edges"][1:]] == [
        ("s.right", "known", "known"),
        ("s.left", "id", None),
        ("s.right", "known", None),
    ]
    assert [gap["reason"] for gap in lineage["gaps"]] == ["no schema shows which input has `unknown`"]
    assert lineage["coverage"] == {
        "target_columns": 3,
        "explained": 2,
        "passed_through": 0,
        "with_gaps": 1,
        "explained_share": 0.6667,
    }
    assert "Explained: 2 of 3 target columns (66%)" in render_column_summary(lineage)
    assert "which input has `unknown`" in "".join(render_column_trace(trace_columns(analysis, "s.out.unknown")))


def test_nested_fields_chain_with_their_structure(analysed):
    analysis = analysed(
        *build_factory(
            map_columns("Whole", make_table("s", "a"), make_table("s", "b"), "home: address, zip: extra.zip"),
            run_flow("Parts", make_table("s", "b"), make_table("s", "c"), "In select(mapColumn(address.city, extra))"),
        )
    )
    trace = trace_columns(analysis, "s.c")
    assert list_steps(trace, "upstream") == [
        *((1, "s.b", "address"), (2, "s.a", "home")),
        *((1, "s.b", "extra.zip"), (2, "s.a", "zip")),
    ]


def test_value_of_all_columns_depends_on_each_known_column(analysed):
    hash_rows = "In select(mapColumn(h = md5(columns())))"
    analysis = analysed(
        *build_factory(
            map_columns("Fill", make_table("s", "a"), make_table("s", "b"), "x: y"),
            run_flow("Known", make_table("s", "b"), make_table("s", "c"), hash_rows),
            run_flow("Unknown", make_table("s", "d"), make_table("s", "e"), hash_rows),
        )
    )
    rows = analysis.query('column_transformation(_, Activity, _, Column, _, "h", "transformation", "md5(columns())")')
    assert rows == [{"Activity": "Known", "Column": "y"}, {"Activity": "Unknown", "Column": "*"}]


def test_wildcard_after_a_gap_stays_open(analysed):
    unknown = make_copy("Unknown", make_table("s", "a"), make_table("s", "b"), translator="@activity('Map').output")
    analysis = analysed(*build_factory(unknown, map_columns("Next", make_table("s", "b"), make_table("s", "c"))))
    assert analysis.query('column_edge(_, "Next", _, From, _, To)') == [{"From": "*", "To": "*"}]


def test_unrelated_run_time_tables_do_not_chain(analysed):
    def build_table(origin):
        return make_table(f"@activity('{origin}').output.schema", f"@activity('{origin}').output.table")

    analysis = analysed(
        *build_factory(
            map_columns("Write", make_table("s", "a"), build_table("One"), "id: id"),
            map_columns("Read", build_table("Two"), make_table("s", "b"), "id: id"),
        )
    )
    assert list_steps(trace_columns(analysis, "s.a.id"), "downstream") == [(1, "<P>.<P>", "id")]
    assert list_steps(trace_columns(analysis, "s.b.id"), "upstream") == [(1, "<P>.<P>", "id")]


def test_run_time_tables_with_the_same_values_chain(analysed):
    shared = make_table("@pipeline().parameters.schema", "@pipeline().parameters.name")
    write = map_columns("Write", make_table("s", "a"), shared, "id: id")
    read = map_columns("Read", shared, make_table("s", "b"), "id: id")
    analysis = analysed({"P": make_pipeline(write, read, parameters={"schema": None, "name": None})})
    assert list_steps(trace_columns(analysis, "s.a.id"), "downstream") == [(1, "<P>.<P>", "id"), (2, "s.b", "id")]


def test_columns_chain_through_a_hand_off_under_default_parameters(analysed):
    parameter = make_table("@pipeline().parameters.schema", "@pipeline().parameters.name")
    defaults = {"schema": "stg", "name": "orders"}
    pipelines = {
        "Write": make_pipeline(map_columns("Write", make_table("s", "a"), parameter, "x: y"), parameters=defaults),
        "Read": make_pipeline(map_columns("Read", make_table("stg", "orders"), make_table("s", "b"), "y: z")),
    }
    assert list_steps(trace_columns(analysed(pipelines), "s.b.z"), "upstream") == [
        (1, "stg.orders", "y"),
        (2, "s.a", "x"),
    ]


def test_write_without_column_analysis_is_a_gap(analysed):
    settings = {"dataflow": make_ref("Query"), "sinks": {"Out": {"name": "Out", "dataset": make_table("s", "b")}}}
    flow = {
        "type": "WranglingDataFlow",
        "typeProperties": {"sources": [{"name": "In", "dataset": make_table("s", "a")}]},
    }
    analysis = analysed(*build_factory((make_activity("Query", "ExecuteWranglingDataflow", **settings), flow)))
    assert [gap["reason"] for gap in list_column_edges(analysis)["gaps"]] == [
        "the columns of this write are not analyzed"
    ]


def test_excluded_pipeline_has_no_edges(analysed):
    lineage = list_column_edges(analysed(*CHAIN, exclude=["Stage"]))
    assert "Stage" not in {edge["pipeline"] for edge in lineage["edges"]}


def test_tree_is_drawn_with_positions(analysed):
    assert list(render_column_trace(trace_columns(analysed(*CHAIN), "stg.people.age", depth=2)))[-6:] == [
        "Downstream: 4 steps, and more past --depth",
        "stg.people.age",
        "└─ dw.people.age  Clean/Clean  export.json:1",
        "   ├─ mart.adults.age  Adults/Adults  export.json:1",
        "   ├─ mart.counts.n  Count/Count  export.json:1  [sum(age)]",
        "   └─ mart.adults (all columns)  Adults/Adults  export.json:1  [indirect: filter]",
    ]


def test_command_prints_csv_and_json(cli, tmp_path):
    formula = map_columns("Copy", make_table("s", "a"), make_file("raw", "out", "a.csv"), {"=SUM(A1)": "x"})
    export = save_template(tmp_path, make_factory({"P": make_pipeline(formula)}))
    (row,) = csv.DictReader(cli("columns", export, "--format", "csv").stdout.splitlines())
    assert (row["source"], row["source_column"], row["sink_column"], row["line"]) == ("s.a", "'=SUM(A1)", "x", "1")
    trace = json.loads(cli("columns", export, "a.csv.x", "--format", "json").stdout)
    assert list_steps(trace, "upstream") == [(1, "s.a", "=SUM(A1)")]


def test_documented_rule_tracks_columns_by_name(analysed):
    (rules,) = re.findall(
        r"```prolog\n(.*?)```", (Path(__file__).parents[2] / "docs" / "columns.md").read_text(), re.DOTALL
    )
    assert analysed(*CHAIN, rules).query('column_reaches("personal", _L, "contact"), signature(_L, "out.adults")') == [
        {}
    ]
