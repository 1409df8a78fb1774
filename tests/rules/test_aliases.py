import json

import pytest
from builders import (
    make_activity,
    make_dataset,
    make_factory,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
)
from conftest import DeriveResult

from flowx_rules import analyse
from flowx_rules.facts.aliases import resolve_aliases
from flowx_rules.locations import kinds
from flowx_rules.locations.stores import SYNAPSE_CATALOG, build_store_from_fields
from flowx_rules.locations.tables import build_table_location

DELTA_URL = "abfss://raw@lake.dfs.core.windows.net/delta/orders"
BRICKS = {"type": "AzureDatabricks", "typeProperties": {"domain": "https://adb.example.org"}}


@pytest.fixture
def derive_repository(tmp_path):
    """Derive a directory that has the factory and `files`, a mapping from path to text."""

    def run(pipelines, files, options=None, **definitions):
        for path, text in (files | {"factory.json": json.dumps(make_factory(pipelines, **definitions))}).items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        return DeriveResult(analyse(tmp_path, **options or {}))

    return run


def run_notebook(name):
    return make_activity(name, "DatabricksNotebook", service="Bricks", notebookPath=f"/jobs/{name}")


def build_notebook(code):
    return f"# Databricks notebook source\n{code}\n"


def derive_delta_table(derive_repository, *steps):
    notebooks = {
        "setup": f"spark.sql(\"CREATE TABLE silver.orders (id INT) USING DELTA LOCATION '{DELTA_URL}'\")",
        "save": "spark.range(1).write.saveAsTable('silver.orders')",
        "load": "spark.table('silver.orders').show()",
    }
    files = {f"jobs/{name}.py": build_notebook(code) for name, code in notebooks.items()}
    return derive_repository({"P": make_pipeline(*steps)}, files, linkedServices={"Bricks": BRICKS})


def test_table_and_its_directory_match_in_both_directions(derive_repository):
    directory = make_file("raw", "delta/orders")
    steps = [
        run_notebook("save"),
        run_notebook("load"),
        make_writer("Write", directory),
        make_lookup("Read", directory),
    ]
    result = derive_delta_table(derive_repository, *steps, make_lookup("Other", make_file("raw", "delta/stock")))
    assert result.edges == [
        f"{writer} > {reader}: identity" for writer in ("Write", "save") for reader in ("Read", "load")
    ]
    assert [edge["match_key"] for edge in result.lineage["data_edges"]] == ["silver.orders"] * 4
    assert result.list_locations("writes", "save") == ["silver.orders"]


def test_table_and_its_directory_are_one_asset_with_every_name(derive_repository):
    result = derive_delta_table(
        derive_repository, run_notebook("save"), make_lookup("Read", make_file("raw", "delta/orders"))
    )
    assert [(asset["key"], asset["producers"], asset["consumers"]) for asset in result.lineage["assets"]] == [
        ("silver.orders", ["P/save"], ["P/Read"])
    ]
    names = {row["Name"] for row in result.analysis.query('asset_name(_, "silver.orders", Name)')}
    assert names == {"silver.orders", "raw/delta/orders", DELTA_URL}


@pytest.mark.parametrize(("schema", "directory"), [("dbo", "Orders"), ("sales", "sales/Orders")])
def test_lakehouse_table_is_its_directory_under_tables(derive, schema, directory):
    lakehouse = {"type": "Lakehouse", "typeProperties": {"workspaceId": "w", "artifactId": "bronze"}}
    datasets = {
        "Orders": make_dataset("LakehouseTable", "Bronze", schema=schema, table="Orders"),
        "Files": make_dataset(
            "Parquet", "Bronze", location={"type": "LakehouseLocation", "folderPath": f"Tables/{directory}"}
        ),
    }
    steps = make_pipeline(make_writer("Write", make_ref("Orders")), make_lookup("Read", make_ref("Files")))
    assert derive({"P": steps}, linkedServices={"Bronze": lakehouse}, datasets=datasets).edges == [
        "Write > Read: identity"
    ]


def derive_serverless_query(derive, **address):
    script = (
        "source(store: 'synapse', databaseType: 'spark', database: 'raw', tableName: 'orders') ~> input\n"
        "input sink(store: 'synapse', databaseType: 'spark', database: 'curated', tableName: 'orders') ~> output"
    )
    flow = {"sources": [{"name": "input"}], "sinks": [{"name": "output"}], "script": script}
    steps = make_pipeline(
        make_activity("Flow", "ExecuteDataFlow", dataflow=make_ref("Curate")),
        make_lookup("Read", make_table("", "unused"), sqlReaderQuery="SELECT * FROM curated.dbo.orders"),
    )
    return derive(
        {"P": steps},
        linkedServices={"Warehouse": {"type": "AzureSqlDW", "typeProperties": address}},
        dataflows={"Curate": {"type": "MappingDataFlow", "typeProperties": flow}},
    )


def test_serverless_table_is_the_spark_table(derive):
    result = derive_serverless_query(derive, server="ws-ondemand.sql.azuresynapse.net", database="Curated")
    assert (result.edges, result.lineage["assumptions"]) == (["Flow > Read: identity"], [])
    names = {row["Name"] for row in result.analysis.query('asset_name(_, "curated.orders", Name)')}
    assert {"curated.orders", "curated.dbo.orders"} <= names


def test_table_on_another_server_is_not_the_spark_table(derive):
    assert derive_serverless_query(derive, server="dw.example.org", database="curated").edges == []


def test_serverless_table_with_a_hidden_address_is_an_assumption(derive):
    secret = {"type": "AzureKeyVaultSecret", "store": make_ref("Vault"), "secretName": "sql"}
    result = derive_serverless_query(derive, connectionString=secret)
    assert result.edges == ["Flow > Read: inferred"]
    assert [(entry["activity"], entry["kind"]) for entry in result.lineage["assumptions"]] == [("Read", "table_alias")]
    assert result.analysis.query('asset_name(_, "curated.orders", "curated.dbo.orders")')


def build_control_loop(step):
    loop = make_for_each(
        "Loop", "@activity('Rows').output.value", step("Generic", make_table("dbo", "@item().name")), after=["Rows"]
    )
    other_step = make_lookup if step is make_writer else make_writer
    return {
        "Load": make_pipeline(make_lookup("Rows", make_table("cfg", "entities")), loop),
        "Use": make_pipeline(other_step("Orders", make_table("dbo", "orders"))),
    }


def list_edge_details(result):
    return [(edge["match_kind"], edge["confidence"], edge["identity"]) for edge in result.lineage["data_edges"]]


@pytest.mark.parametrize("step", [make_writer, make_lookup])
def test_edge_from_seed_rows_is_inferred(derive_repository, step):
    files = {
        "db/seed.sql": "CREATE TABLE cfg.entities (name sysname);\nINSERT INTO cfg.entities (name) VALUES ('orders');"
    }
    result = derive_repository(build_control_loop(step), files)
    assert list_edge_details(result) == [("inferred", "likely", None)]
    assert "seed_rows" in {entry["kind"] for entry in result.lineage["assumptions"]}


def test_edge_from_recorded_runs_is_observed(derive_repository, tmp_path):
    run = {"pipelineName": "Load", "status": "Succeeded"}
    activity_run = {"pipelineRunId": "r", "activityName": "Rows", "activityType": "Lookup", "activityRunId": "a"}
    files = {
        "runs/pipelines.json": json.dumps({"value": [run | {"runId": "r", "runStart": "2031-01-01T00:00:00Z"}]}),
        "runs/activities.json": json.dumps(
            {"value": [run | activity_run | {"output": {"value": [{"name": "orders"}]}}]}
        ),
    }
    result = derive_repository(build_control_loop(make_writer), files, {"runs": [tmp_path / "runs"]})
    assert list_edge_details(result) == [("observed", "proven", "dbo.orders")]


@pytest.mark.parametrize("catalog", ["spark", "Bricks"])
def test_declaration_names_the_spark_catalog_and_removes_the_blind_spot(derive_repository, tmp_path, catalog):
    files = {
        "jobs/opaque.py": build_notebook("exec(dbutils.widgets.get('code'))"),
        "jobs/load.py": build_notebook("spark.table('silver.orders').show()"),
        "tuning.dl": f'declared_write("P", "opaque", "{catalog}", "hive_metastore.silver.orders").',
    }
    pipelines = {"P": make_pipeline(run_notebook("opaque"), run_notebook("load"))}
    before = derive_repository(pipelines, files, linkedServices={"Bricks": BRICKS})
    after = derive_repository(pipelines, files, {"rules": [tmp_path / "tuning.dl"]}, linkedServices={"Bricks": BRICKS})
    assert (before.edges, before.blind_spots) == ([], {("opaque", "unreadable_code")})
    assert (after.edges, after.blind_spots) == (["opaque > load: identity"], set())


def build_storage_request(name, method, path):
    url = f"https://@{{pipeline().parameters.account}}.blob.core.windows.net/{path}"
    return make_activity(name, "WebActivity", method=method, url=url)


@pytest.mark.parametrize(
    ("method", "step", "expected"), [("GET", make_writer, "Copy > Request"), ("PUT", make_lookup, "Request > Copy")]
)
def test_url_with_an_unknown_account_matches_the_only_account_with_its_path(derive, method, step, expected):
    steps = [build_storage_request("Request", method, "raw/in/a.csv"), step("Copy", make_file("raw", "in", "a.csv"))]
    result = derive({"P": make_pipeline(*steps, parameters={"account": None})})
    assert result.edges == [f"{expected}: inferred"]
    assert [(entry["activity"], entry["kind"]) for entry in result.lineage["assumptions"]] == [
        ("Request", "storage_account")
    ]


def test_url_with_an_unknown_account_matches_neither_of_two_accounts(derive):
    location = {"type": "AzureBlobFSLocation", "fileSystem": "raw", "folderPath": "in", "fileName": "a.csv"}
    steps = [make_writer("First", make_file("raw", "in", "a.csv")), make_writer("Second", make_ref("Other"))]
    result = derive(
        {
            "P": make_pipeline(
                build_storage_request("Request", "GET", "raw/in/a.csv"), *steps, parameters={"account": None}
            )
        },
        linkedServices={
            "Backup": {"type": "AzureBlobFS", "typeProperties": {"url": "https://backup.dfs.core.windows.net"}}
        },
        datasets={"Other": make_dataset("Binary", "Backup", location=location)},
    )
    assert (result.edges, ("Request", "ambiguous_store") in result.blind_spots) == ([], True)


def test_unmatched_read_below_a_directory_that_code_writes_is_a_blind_spot(derive_repository):
    files = {"jobs/save.py": build_notebook(f"spark.range(1).write.format('custom').save('{DELTA_URL}')")}
    steps = make_pipeline(run_notebook("save"), make_lookup("Read", make_file("raw", "delta/orders/eu", "a.csv")))
    result = derive_repository({"P": steps}, files, linkedServices={"Bricks": BRICKS})
    assert result.blind_spots == {("Read", "below_written_folder")}


def test_table_of_another_spark_catalog_is_not_the_serverless_table():
    catalog = build_store_from_fields(SYNAPSE_CATALOG, kinds.HIVE)
    serverless = build_store_from_fields(
        "Sql", kinds.SQL_SERVER, server="ws-ondemand.sql.azuresynapse.net", database="db"
    )
    sql_table, spark_table = build_table_location(serverless, ("t",)), build_table_location(catalog, ("db", "t"))
    other_table = build_table_location(catalog, ("other", "db", "t"))
    assert resolve_aliases([sql_table, spark_table, other_table], []) == {sql_table: [spark_table]}
