import json
from pathlib import Path

import pytest
from builders import (
    LAKE,
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_factory,
    make_file,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)

from flowx_rules import FlowxError, analyse, read_settings
from flowx_rules.explanations.edges import explain, format_explanation
from flowx_rules.explanations.messages import format_consumer, format_producer
from flowx_rules.explanations.selectors import get_lineage
from flowx_rules.rule_tests.runner import find_cases

GOLDEN = Path(__file__).parents[1] / "golden"
CASES = [case for topic in ("core", "dataflow", "files", "sql", "values") for case in find_cases(GOLDEN / topic)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_edge_has_a_proof_that_cites_both_its_ends(case, monkeypatch):
    monkeypatch.chdir(case)
    analysis = analyse(next(case.glob("export*")), read_settings(), min_confidence="possible", engine="compiled")
    for edge in get_lineage(analysis)["data_edges"]:
        producer, consumer = format_producer(edge), format_consumer(edge)
        cited = [line for line in format_explanation(analysis, producer, consumer) if line.endswith(".json")]
        assert any(f"─ {producer} writes" in line for line in cited)
        assert any(f"─ {consumer} consumes" in line for line in cited)


def test_a_proof_names_the_expression_and_who_supplied_its_value(tmp_path):
    pipelines = {
        "Main": make_pipeline(make_call("Go", "Load", t="@pipeline().parameters.name"), parameters={"name": None}),
        "Load": make_pipeline(
            make_writer("Write", make_table("stg", "@pipeline().parameters.t")), parameters={"t": None}
        ),
        "Report": make_pipeline(make_lookup("Read", make_table("stg", "orders"))),
    }
    analysis = analyse(
        save_template(tmp_path, make_factory(pipelines, triggers={"Daily": make_schedule("Main", name="orders")}))
    )
    text = "\n".join(format_explanation(analysis, "load", "report"))
    assert text.startswith("Load/Write writes stg.orders, and Report/Read reads it.")
    assert "table = @pipeline().parameters.t" in text
    assert 'called by Main/Go (export.json) with t = "orders"' in text
    assert 'started by trigger Daily (export.json) with name = "orders"' in text
    assert "by rules/matching/identity.dl:" in text


@pytest.mark.parametrize(
    ("producer", "consumer", "relation"),
    [("Nightly", "Ingest", "control_edge"), ("EveryNight", "Nightly", "trigger_edge")],
)
def test_calls_and_triggers_are_proved_too(shop, producer, consumer, relation):
    [edge] = explain(shop, producer, consumer)["edges"]
    assert edge["proof"][0]["relation"] == edge["relation"] == relation
    assert any(step["kind"] == "supplied" and step["source"].endswith(".json") for step in edge["proof"])


OTHER_LAKE = {
    "linkedServices": {"Other": LAKE | {"typeProperties": {"url": "https://other.dfs.core.windows.net"}}},
    "datasets": {"There": make_dataset("Binary", "Other", location={"fileSystem": "raw", "fileName": "a.csv"})},
}


def explain_pair(directory, written, read_dataset, rules=(), **source):
    pipelines = {
        "A": make_pipeline(make_writer("Write", written)),
        "B": make_pipeline(make_lookup("Read", read_dataset, **source)),
    }
    return explain(analyse(save_template(directory, make_factory(pipelines, **OTHER_LAKE)), rules=rules), "A", "B")


@pytest.mark.parametrize(
    ("written", "read_dataset", "reason"),
    [
        (make_file("raw", "", "a.csv"), make_ref("There"), "stores_differ"),
        (make_file("raw", "in", "Orders.csv"), make_file("raw", "in", "orders.csv"), "case_differs"),
        (make_table("stg", "orders"), make_table("dbo", "orders"), "schema_differs"),
        (make_file("raw", "in", "a.csv"), make_file("raw", "ins", "a.csv"), "segment_differs"),
        (make_file("raw", "in"), make_file("raw", "in", "data_1.csv"), "not_taken_in"),
    ],
)
def test_suggested_rule_makes_the_edge(tmp_path, written, read_dataset, reason):
    before = explain_pair(tmp_path, written, read_dataset)
    assert (before["connected"], before["misses"][0]["reason"]) == (False, reason)
    (tmp_path / "tuning.dl").write_text(before["misses"][0]["rule"])
    assert explain_pair(tmp_path, written, read_dataset, rules=tmp_path / "tuning.dl")["connected"]


@pytest.mark.parametrize(
    ("written", "read_dataset", "source", "reason"),
    [
        (make_file("raw", "in", "a.parquet"), make_file("raw", "in"), {"wildcardFileName": "*.csv"}, "not_taken_in"),
        (make_file("raw", "in", "a.csv"), make_file("curated", "in", "a.csv"), {}, "segment_differs"),
        (make_table("stg", "orders"), make_table("dw", "orders"), {}, "schema_differs"),
        (make_table("dw", "orders1"), make_table("dw", "orders2"), {}, "unrelated"),
    ],
)
def test_no_rule_is_suggested_without_evidence(tmp_path, written, read_dataset, source, reason):
    causes = explain_pair(tmp_path, written, read_dataset, storeSettings=source)["misses"]
    assert [(cause["reason"], cause["rule"]) for cause in causes] == [(reason, None)]


@pytest.mark.parametrize(("notebook", "is_suggested"), [("/etl/LoadOrderLines", True), ("/etl/send_report", False)])
def test_declaration_is_suggested_only_for_code_named_after_the_location(analysed, notebook, is_suggested):
    consumer = make_pipeline(make_activity("Run", "DatabricksNotebook", notebookPath=notebook))
    analysis = analysed({"A": make_pipeline(make_writer("Write", make_table("stg", "order_lines"))), "B": consumer})
    (cause,) = explain(analysis, "A", "B")["misses"]
    assert cause["rule"] == ('declared_read("B", "Run", "Warehouse", "stg.order_lines").' if is_suggested else None)
    assert is_suggested or "--code PATH" in cause["sentence"]


def test_slot_that_may_contain_slashes_is_explained(analysed):
    written = make_file("raw", "sales/@{pipeline().parameters.name}", "data.csv")
    pipelines = {
        "A": make_pipeline(make_writer("Write", written), parameters={"name": None}),
        "B": make_pipeline(make_lookup("Read", make_file("raw", "sales/eu/north", "data.csv"))),
    }
    (cause,) = explain(analysed(pipelines), "A", "B")["misses"]
    assert cause["reason"] == "too_vague"
    assert "contains slashes" in cause["sentence"]


@pytest.mark.parametrize(("producer", "consumer", "expected"), [("A", "B", "unrelated"), ("B", "A", "blind_spot")])
def test_unknown_source_explains_only_a_missing_read(analysed, producer, consumer, expected):
    source = make_table("@pipeline().parameters.name", "@pipeline().parameters.name")
    pipelines = {
        "A": make_pipeline(make_copy("Move", source, make_file("raw", "in", "a.csv")), parameters={"name": None}),
        "B": make_pipeline(make_writer("Write", make_file("other", "out", "b.csv"))),
    }
    assert [cause["reason"] for cause in explain(analysed(pipelines), producer, consumer)["misses"]] == [expected]


def test_indirect_path_passes_through_callees_of_both_ends(analysed):
    raw, curated = make_table("raw", "orders"), make_table("curated", "orders")
    pipelines = {
        "Ingest": make_pipeline(make_call("Go", "Land"), make_call("Log", "Log")),
        "Land": make_pipeline(make_writer("W", raw)),
        "Clean": make_pipeline(make_copy("C", raw, curated)),
        "Report": make_pipeline(make_call("Go", "Export"), make_call("Log", "Log")),
        "Export": make_pipeline(make_lookup("R", curated)),
        "Log": make_pipeline(),
    }
    assert explain(analysed(pipelines), "Ingest", "Report")["misses"][0]["sentence"] == (
        "There is an indirect path: Ingest -> Land (is called) -> Clean/C (reads raw.orders) -> "
        "Export/R (reads curated.orders). Report calls Export."
    )


@pytest.mark.parametrize(
    ("producer", "consumer", "reason", "option"),
    [
        ("CopyTable", "LoadOrders", "hidden", "--min-confidence possible"),
        ("BuildMart", "LoadOrders", "reversed", None),
        ("EveryNight", "CopyTable", "indirect", None),
        ("LogRun", "ArchiveRunLog", "blind_spot", "--sql Warehouse=sql-directory"),
        ("LoadOrders/Stage", "ArchiveRunLog", "unrelated", None),
    ],
)
def test_other_causes_of_a_missing_edge(shop, producer, consumer, reason, option):
    cause = explain(shop, producer, consumer)["misses"][0]
    assert (cause["reason"], cause["option"]) == (reason, option)


def test_a_suppressed_edge_names_the_fact_that_removes_it(example, tmp_path):
    (tmp_path / "tuning.dl").write_text('\nsuppress("LoadOrders", "Merge", "BuildMart", "Sum sales").')
    [cause] = explain(analyse(example, rules=tmp_path / "tuning.dl"), "LoadOrders", "BuildMart")["misses"]
    assert "tuning.dl:2 suppresses the edge" in cause["sentence"]


@pytest.mark.parametrize(("name", "expected"), [("Publsh", "Publish"), ("sum sales", "BuildMart/Sum sales")])
def test_mistyped_name_gets_a_suggestion(shop, name, expected):
    with pytest.raises(FlowxError, match=f"did you mean `{expected}`"):
        explain(shop, name, "Ingest")


def test_proof_cites_the_sql_file_and_line_and_the_assumption(tmp_path):
    procedure = make_activity("Run", "SqlServerStoredProcedure", service="Warehouse", storedProcedureName="etl.load")
    save_template(
        tmp_path,
        make_factory(
            {"A": make_pipeline(procedure), "B": make_pipeline(make_lookup("Read", make_table("dw", "orders")))}
        ),
    )
    (tmp_path / "db").mkdir()
    (tmp_path / "db" / "load.sql").write_text(
        "CREATE PROCEDURE etl.load AS\n\nINSERT INTO dw.orders VALUES ('hunter2')"
    )
    text = "\n".join(format_explanation(analyse(tmp_path), "A", "B"))
    assert "at db/load.sql:3" in text
    assert "(inferred, likely)" in text and "assumption (code matched by name)" in text
    assert "hunter2" not in text


def test_proof_says_that_an_observed_edge_comes_from_recorded_runs(analysed, tmp_path):
    run = {"runId": "1", "pipelineName": "A", "status": "Succeeded", "runStart": "2025-03-01T02:00:00Z"}
    (tmp_path / "runs.json").write_text(json.dumps({"value": [run | {"parameters": {"name": "orders"}}]}))
    pipelines = {
        "A": make_pipeline(
            make_writer("Write", make_table("dw", "@pipeline().parameters.name")), parameters={"name": None}
        ),
        "B": make_pipeline(make_lookup("Read", make_table("dw", "orders"))),
    }
    text = " ".join(format_explanation(analysed(pipelines, runs=tmp_path / "runs.json"), "A", "B"))
    assert "(observed, proven)" in text and "with values from recorded runs" in text


def test_proof_cites_the_notebook_cell_and_line(tmp_path):
    def run_notebook(name):
        return make_pipeline(make_activity("Run", "DatabricksNotebook", notebookPath=f"/etl/{name}"))

    save_template(tmp_path, make_factory({"A": run_notebook("load"), "B": run_notebook("report")}))
    (tmp_path / "etl").mkdir()
    header = "# Databricks notebook source\n"
    load = "rows = spark.range(1)\n\n# COMMAND ----------\n\nname = 'dw.orders'\nrows.write.saveAsTable(name)\n"
    (tmp_path / "etl" / "load.py").write_text(header + load)
    (tmp_path / "etl" / "report.py").write_text(header + "spark.table('dw.orders').show()\n")
    assert "at etl/load.py, cell 2, line 7" in "\n".join(format_explanation(analyse(tmp_path), "A", "B"))
