import pytest
from builders import make_activity, make_copy, make_dataset, make_lookup, make_pipeline, make_ref, make_table

from flowx_rules.analyzers.columns import list_column_edges, trace_columns
from flowx_rules.reports.text.columns import render_column_trace

EDGES = "column_edge(_, _, _S, SourceColumn, _T, SinkColumn), signature(_S, Source), signature(_T, Sink)"
PROJECT = """CREATE TABLE stg.orders (id int, amount money, customer int)
GO
CREATE TABLE dw.orders (sk int IDENTITY, id int, total money, loaded date DEFAULT getdate(), PRIMARY KEY CLUSTERED (sk))
GO
CREATE VIEW stg.big AS SELECT id, amount * 2 AS doubled FROM orders WHERE customer > 0
GO
CREATE FUNCTION stg.since(@day date) RETURNS TABLE AS RETURN (SELECT id AS n FROM stg.orders)
GO
CREATE SYNONYM stg.alias FOR stg.orders
GO
CREATE EXTERNAL DATA SOURCE lake WITH (LOCATION = 'abfss://raw@lake.dfs.core.windows.net')
GO
CREATE EXTERNAL TABLE ext.orders (id int) WITH (LOCATION = '/orders/', DATA_SOURCE = lake, FILE_FORMAT = parquet)
GO
CREATE PROCEDURE etl.fill AS
    INSERT INTO dw.orders (id) SELECT id FROM #changes
GO
CREATE PROCEDURE etl.load AS
    SELECT customer AS id INTO #changes FROM stg.orders
    EXEC etl.fill
GO
CREATE PROCEDURE etl.upsert @rows etl.row_list READONLY AS
    MERGE dw.orders t USING @rows s ON t.id = s.id WHEN MATCHED THEN UPDATE SET total = s.price;
GO
CREATE PROCEDURE etl.list AS SELECT amount AS price FROM stg.orders
GO
CREATE TRIGGER dw.audit ON dw.prices AFTER INSERT AS INSERT dw.history (old) SELECT price FROM inserted
"""


@pytest.fixture
def analyse_project(analysed, tmp_path):
    def analyse_activities(*activities, **definitions):
        (tmp_path / "db.sql").write_text(PROJECT)
        return analysed({"P": make_pipeline(*activities)}, definitions, sql={"Warehouse": tmp_path / "db.sql"})

    return analyse_activities


def run_script(text):
    return make_activity("Script", "Script", service="Warehouse", scripts=[{"text": text}])


def list_edges(analysis):
    return sorted("{Source}.{SourceColumn} > {Sink}.{SinkColumn}".format(**row) for row in analysis.query(EDGES))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("INSERT x (a) SELECT b FROM y; INSERT z (c) SELECT d FROM w", ["dbo.w.d > dbo.z.c", "dbo.y.b > dbo.x.a"]),
        (
            "INSERT dw.orders SELECT * FROM stg.orders",
            [
                "stg.orders.amount > dw.orders.total",
                "stg.orders.customer > dw.orders.loaded",
                "stg.orders.id > dw.orders.id",
            ],
        ),
        ("INSERT x (a) SELECT amount FROM stg.orders JOIN y ON 1 = 1", ["stg.orders.amount > dbo.x.a"]),
        ("CREATE TABLE x (a int); INSERT x SELECT b FROM y", ["dbo.y.b > dbo.x.a"]),
        ("INSERT x (a) SELECT n FROM stg.since('2031-01-01')", ["stg.orders.id > dbo.x.a"]),
        ("INSERT x (a) SELECT id FROM stg.alias", ["stg.orders.id > dbo.x.a"]),
        (
            "DECLARE c CURSOR LOCAL FOR SELECT b FROM y; FETCH NEXT FROM c INTO @v; INSERT x (a) VALUES (@v)",
            ["dbo.y.b > dbo.x.a"],
        ),
        ("EXEC etl.load", ["stg.orders.customer > dw.orders.id"]),
        ("INSERT x (a) EXEC etl.list", ["stg.orders.amount > dbo.x.a"]),
        ("EXEC ('INSERT x (a) SELECT b FROM ' + 'y')", ["dbo.y.b > dbo.x.a"]),
        ("INSERT dw.prices (price) SELECT b FROM y", ["dbo.y.b > dw.prices.price", "dw.prices.price > dw.history.old"]),
        (
            "INSERT x (a) SELECT b FROM OPENROWSET(BULK 'in/a.parquet', DATA_SOURCE = 'lake', FORMAT = 'parquet') r",
            ["raw/in/a.parquet.b > dbo.x.a"],
        ),
        (
            "INSERT x (a) SELECT id FROM ext.orders",
            ["ext.orders.id > dbo.x.a", "raw/orders.* > ext.orders.*", "raw/orders.id > ext.orders.id"],
        ),
        (
            "CREATE EXTERNAL TABLE ext.out WITH (LOCATION = 'out/', DATA_SOURCE = lake) AS SELECT b FROM y",
            ["dbo.y.b > ext.out.b", "dbo.y.b > raw/out.b"],
        ),
        ("COPY INTO x FROM 'https://lake.dfs.core.windows.net/raw/a.csv'", ["raw/a.csv.* > dbo.x.*"]),
    ],
)
def test_script_columns(analyse_project, text, expected):
    assert list_edges(analyse_project(run_script(text))) == expected


def test_view_resolves_to_its_base_table_and_is_an_indirect_dependency(analyse_project):
    analysis = analyse_project(make_copy("Copy", make_table("stg", "big"), make_table("out", "big")))
    assert [edge for edge in list_edges(analysis) if "doubled" in edge] == [
        "stg.orders.amount > out.big.doubled",
        "stg.orders.amount > stg.big.doubled",
    ]
    (step,) = trace_columns(analysis, "stg.big.doubled")["downstream"]
    assert (step["asset"], step["transformation"]) == ("out.big", "view")


def test_condition_and_query_that_write_nothing_are_listed_as_readers(analyse_project):
    script = run_script("IF EXISTS (SELECT 1 FROM x WHERE k = 1) INSERT x (a) SELECT b FROM y")
    analysis = analyse_project(
        script, make_lookup("Latest", make_table("x", "x"), sqlReaderQuery="SELECT MAX(a) FROM x")
    )
    assert list_column_edges(analysis)["gaps"] == []
    for target, expected in (("y.b", ("a", "Latest")), ("x.k", ("k", "Script"))):
        trace = trace_columns(analysis, target)
        assert [(reader["column"], reader["activity"]) for reader in trace["readers"]] == [expected]
        assert f"P/{expected[1]}" in list(render_column_trace(trace))[-1]


def test_edge_has_the_file_and_line_of_its_statement(analyse_project):
    edge = list_column_edges(analyse_project(run_script("EXEC etl.load")))["edges"][0]
    assert edge["file"].endswith("db.sql")
    assert "FROM #changes" in PROJECT.splitlines()[edge["line"] - 1]


def test_copy_maps_the_columns_of_its_query_or_procedure(analyse_project):
    sources = {
        "a": {"sqlReaderQuery": "SELECT 2 * n AS price FROM y"},
        "b": {"sqlReaderStoredProcedureName": "etl.list"},
    }
    mapping = {"columnMappings": "price: cost"}
    copies = [
        make_copy(name, make_table("x", "x"), make_table("out", name), source=sources[name], translator=mapping)
        for name in sources
    ]
    assert list_edges(analyse_project(*copies)) == ["dbo.y.n > out.a.cost", "stg.orders.amount > out.b.cost"]


def test_copy_into_a_defined_table_supplies_no_generated_column(analyse_project):
    edges = list_edges(analyse_project(make_copy("Copy", make_table("erp", "t"), make_table("dw", "orders"))))
    assert edges == ["erp.t.* > dw.orders.*", "erp.t.id > dw.orders.id", "erp.t.total > dw.orders.total"]


def test_sink_procedure_receives_the_mapped_columns(analyse_project):
    sink = {"sqlWriterStoredProcedureName": "etl.upsert"}
    load = make_copy(
        "Copy",
        make_table("erp", "t"),
        make_table("x", "x"),
        sink=sink,
        translator={"columnMappings": "n: id, p: price"},
    )
    assert list_edges(analyse_project(load)) == ["erp.t.p > dw.orders.total"]


def test_data_flow_source_query(analyse_project):
    script = "source(output(b as string), query: 'select id as b from stg.orders') ~> In\nIn sink() ~> Out"
    streams = {
        "sources": [{"name": "In", "dataset": make_table("x", "x")}],
        "sinks": [{"name": "Out", "dataset": make_table("o", "t")}],
    }
    flow = {"type": "MappingDataFlow", "typeProperties": {**streams, "script": script}}
    analysis = analyse_project(make_activity("Flow", "ExecuteDataFlow", dataflow=make_ref("F")), dataflows={"F": flow})
    assert list_edges(analysis) == ["stg.orders.id > o.t.b"]


def test_fetchxml_query_with_a_linked_entity(analyse_project):
    service = {"type": "Dynamics", "typeProperties": {"serviceUri": "https://crm.example.org"}}
    query = """<fetch><entity name="account"><attribute name="name"/>
        <link-entity name="company" from="id" to="owner"><attribute name="code"/></link-entity>
        <filter><condition attribute="state" operator="eq" value="hunter2"/></filter></entity></fetch>"""
    mapping = {"columnMappings": "name: n, company1.code: c, accountid: k"}
    load = make_copy("Copy", make_ref("Entity"), make_table("o", "t"), source={"query": query}, translator=mapping)
    definitions = {"linkedServices": {"Crm": service}, "datasets": {"Entity": make_dataset("DynamicsEntity", "Crm")}}
    analysis = analyse_project(load, **definitions)
    assert list_edges(analysis) == ["account.accountid > o.t.k", "account.name > o.t.n", "company.code > o.t.c"]
    keys = analysis.query("indirect_column_edge(_, _, _, Column, _, Type)")
    assert [(row["Column"], row["Type"]) for row in keys] == [("id", "join"), ("owner", "join"), ("state", "filter")]


def test_soql_query(analyse_project):
    source = {
        "query": "SELECT Id, Owner.Name FROM Account WHERE CreatedDate > LAST_N_DAYS:30 AND x > 2031-01-01T00:00:00Z"
    }
    service = {"type": "SalesforceV2", "typeProperties": {"environmentUrl": "https://crm.example.org"}}
    definitions = {
        "linkedServices": {"Crm": service},
        "datasets": {"Object": make_dataset("SalesforceV2Object", "Crm")},
    }
    analysis = analyse_project(
        make_copy("Copy", make_ref("Object"), make_table("o", "t"), source=source), **definitions
    )
    assert list_edges(analysis) == ["account.Id > o.t.Id", "account.Owner.Name > o.t.Name"]


def test_dataset_schema_decides_the_unqualified_columns_of_a_query(analyse_project):
    known = make_dataset("AzureSqlTable", "Warehouse", table="y") | {"schema": [{"name": "a"}]}
    load = make_copy(
        "Copy", make_ref("Known"), make_table("o", "t"), source={"sqlReaderQuery": "SELECT a, b FROM y CROSS JOIN z"}
    )
    assert list_edges(analyse_project(load, datasets={"Known": known})) == ["dbo.y.a > o.t.a", "dbo.z.b > o.t.b"]


def test_update_does_not_complete_the_schema_of_its_table(analyse_project):
    analysis = analyse_project(
        run_script("UPDATE y SET flag = 1"), make_copy("Copy", make_table("dbo", "y"), make_table("o", "t"))
    )
    assert list_edges(analysis) == ["dbo.y.* > o.t.*", "dbo.y.flag > o.t.flag"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (run_script("INSERT x (a) SELECT 'hunter2' b c FROM y"), "cannot be parsed"),
        (
            make_copy("C", make_table("x", "x"), make_table("o", "t"), source={"sqlReaderQuery": "@guid()"}),
            "only at run time",
        ),
        (
            make_copy("C", make_table("x", "x"), make_table("o", "t"), source={"sqlReaderStoredProcedureName": "p"}),
            "no definition",
        ),
    ],
)
def test_unknown_sql_is_a_gap(analyse_project, step, reason):
    (gap,) = list_column_edges(analyse_project(step))["gaps"]
    assert reason in gap["reason"]


def test_literals_reach_no_column_output(analyse_project):
    text = """INSERT x SELECT 'hunter2', HASHBYTES('hunter2', a) h, CASE WHEN p = 'hunter2' THEN 1 END k
        FROM OPENROWSET(BULK 'https://lake.dfs.core.windows.net/raw/a.csv?sig=hunter2') r WHERE q = N'hunter2' """
    added = {"additionalColumns": [{"name": "token", "value": "hunter2"}]}
    lineage = list_column_edges(
        analyse_project(run_script(text), make_copy("C", make_table("a", "a"), make_table("b", "b"), source=added))
    )
    assert len(lineage["edges"]) == 4
    assert "hunter2" not in str(lineage)
