import json

import pytest
from builders import make_activity, make_factory, make_for_each, make_lookup, make_pipeline, make_table, make_writer

from flowx_rules import analyse
from flowx_rules.reports.text.summary import format_summary

PROCEDURES = {
    "db/Shop.sqlproj": "<Project />",
    "db/etl/load.sql": "CREATE PROCEDURE etl.load AS INSERT dw.orders SELECT * FROM stg.orders",
    "db/etl/run.sql": "CREATE PROCEDURE etl.run AS EXEC etl.load",
}


def summarize(directory, files, export=".", **options):
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(content if isinstance(content, str) else json.dumps(content))
    analysis = analyse(directory / export, **options)
    return [" ".join(line.split()) for line in format_summary(analysis, analysis.inventory(), export)]


def call_procedure(name):
    return make_activity(name, "SqlServerStoredProcedure", service="Warehouse", storedProcedureName=name)


def build_loop():
    loop = make_for_each(
        "Loop", "@activity('Rows').output.value", make_writer("Copy", make_table("stg", "@item().name")), after=["Rows"]
    )
    return make_lookup("Rows", make_table("cfg", "tables")), loop


def test_summary_says_which_code_is_attached_to_which_store(tmp_path):
    lines = summarize(
        tmp_path, PROCEDURES | {"export.json": make_factory({"P": make_pipeline(call_procedure("etl.run"))})}
    )
    assert "2 procedures in db/etl, attached to mssql://dw.example.org/shop" in lines
    assert not any(line.startswith("--sql") for line in lines)


def test_summary_lists_assumptions(tmp_path):
    seed = "CREATE TABLE cfg.tables (name sysname);\nINSERT cfg.tables (name) VALUES ('orders');"
    lines = summarize(tmp_path, {"db/seed.sql": seed, "export.json": make_factory({"P": make_pipeline(*build_loop())})})
    assert any(line.startswith("1 seed rows") for line in lines)


def test_summary_counts_operational_and_hidden_edges_apart(tmp_path):
    steps = make_pipeline(
        make_lookup("Get", make_table("etl", "log")),
        make_activity("Set", "Script", service="Warehouse", scripts=[{"text": "UPDATE etl.log SET a = 1"}]),
    )
    pipelines = {f"P{index}": steps for index in range(3)}
    pipelines["Load"] = make_pipeline(*build_loop(), make_lookup("Read", make_table("stg", "orders")))
    lines = summarize(tmp_path, {"export.json": make_factory(pipelines)})
    assert "Hand-offs 0 1 more with --min-confidence possible" in lines
    assert "Operational 9 more hand-offs, through 1 log or control table" in lines


def test_summary_never_suggests_an_option_that_was_given(tmp_path):
    files = {"export.json": make_factory({"P": make_pipeline(*build_loop(), call_procedure("etl.missing"))})}
    assert [line.split()[0] for line in summarize(tmp_path, files) if line.startswith("--")] == ["--rows", "--sql"]
    files = PROCEDURES | {"rows.csv": "other\nvalue\n"}
    options = {"rows": {"P/Rows": tmp_path / "rows.csv"}, "sql": {"warehouse": tmp_path / "db"}}
    assert not any(line.startswith("--") for line in summarize(tmp_path, files, **options))


def test_summary_suggests_the_work_tree_when_code_is_missing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {".git/HEAD": "", "adf/export.json": make_factory({"P": make_pipeline(call_procedure("etl.run"))})}
    assert "flowx-rules derive . to find code in the whole repository" in summarize(tmp_path, files, "adf")


def test_summary_lists_several_factories(tmp_path):
    files = {f"{name}/pipeline/{name}.json": {"name": name, "properties": make_pipeline()} for name in ("east", "west")}
    lines = summarize(tmp_path, files)
    assert lines[1:3] == ["east 1 pipeline east", "west 1 pipeline west"]
    assert {"--factory east to analyze one factory", "No activity touches data."} <= set(lines)


@pytest.mark.parametrize("body", ["INSERT t SELECT * FROM erp.dbo.a, erp.dbo.b", "SELECT 1"])
def test_procedure_is_attached_to_the_store_that_runs_it(tmp_path, body):
    files = {"db/Shop.sqlproj": "<Project />", "db/run.sql": f"CREATE PROCEDURE etl.run AS {body}"}
    lines = summarize(tmp_path, files | {"export.json": make_factory({"P": make_pipeline(call_procedure("etl.run"))})})
    assert "1 procedure in db/run.sql, attached to mssql://dw.example.org/shop" in lines


@pytest.mark.parametrize(
    ("notebook_path", "expected"),
    [
        ("/etl/load", "--code"),
        ("@concat('/', pipeline().parameters.stage, '/load')", "--code"),
        ("@concat('/etl/', item().name)", "--rows"),
        ("@concat('/etl/', pipeline().parameters.stage)", "--runs"),
    ],
)
def test_summary_suggests_the_input_that_resolves_a_notebook_path(tmp_path, notebook_path, expected):
    notebook = make_activity("Run", "DatabricksNotebook", notebookPath=notebook_path)
    loop = make_for_each("Loop", "@activity('Rows').output.value", notebook, after=["Rows"])
    pipeline = make_pipeline(make_lookup("Rows", make_table("cfg", "tables")), loop)
    pipeline["parameters"] = {"stage": {"type": "string"}}
    lines = summarize(tmp_path, {"export.json": make_factory({"P": pipeline})})
    assert [line.split()[0] for line in lines if line.startswith("--")] == [expected]
