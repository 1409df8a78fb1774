import json

import pytest
from builders import (
    make_activity,
    make_dataset,
    make_factory,
    make_file,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
)

from flowx_rules import analyse
from flowx_rules.languages.dataflow import limits


def build_flow(source="", sink="", service=None):
    service_reference = {"linkedService": make_ref(service)} if service else {}
    script = f"source({source}) ~> In\nIn sink({sink}) ~> Out"
    endpoints = {"sources": [{"name": "In", **service_reference}], "sinks": [{"name": "Out", **service_reference}]}
    return {"type": "MappingDataFlow", "typeProperties": {**endpoints, "script": script}}


def run_flow(name):
    return make_activity(name, "ExecuteDataFlow", dataflow=make_ref(name))


def test_workspace_tables_need_no_linked_service(derive):
    lake = "store: 'synapse', databaseType: 'spark', format: 'table', database: '{}', tableName: 'Orders'".format
    flows = {
        "Fill": build_flow(sink=lake("shop")),
        "Same": build_flow(lake("Shop"), "store: 'cache'"),
        "Other": build_flow(lake("archive"), "store: 'sqlserver', tableName: 'lost'"),
    }
    result = derive({"P": make_pipeline(*map(run_flow, flows))}, dataflows=flows)
    assert (result.edges, result.blind_spots) == (["Fill > Same: identity"], {("Other", "missing_definition")})


def test_a_sql_pool_is_one_store_however_it_is_reached(derive):
    text = "Data Source=tcp:ws.sql.azuresynapse.net,1433;Initial Catalog=@{linkedService().DBName}"
    server = {"type": "AzureSqlDW", "parameters": {"DBName": {}}, "typeProperties": {"connectionString": text}}
    orders = {"schema": "dw", "table": "orders"}
    datasets = {
        "Pool": {"type": "SqlPoolTable", "sqlPool": make_ref("pool1"), "typeProperties": orders},
        **{
            name: make_dataset("AzureSqlDWTable", make_ref("ws-WorkspaceDefaultSqlServer", DBName=name), **orders)
            for name in ("pool1", "pool2")
        },
    }
    sink = "store: 'synapse', databaseType: 'sql', database: 'pool1', schemaName: 'dw', tableName: 'orders'"
    result = derive(
        {"P": make_pipeline(run_flow("Fill"), *(make_lookup(name, make_ref(name)) for name in datasets))},
        dataflows={"Fill": build_flow(sink=sink)},
        datasets=datasets,
        linkedServices={"ws-WorkspaceDefaultSqlServer": server},
    )
    assert result.edges == ["Fill > Pool: identity", "Fill > pool1: identity"]


def test_moved_files_and_partitions_keep_their_subdirectories(derive):
    source = "fileSystem: 'raw', wildcardPaths: ['in/sales/*.csv'], moveFiles: ['in', 'done']"
    sink = "format: 'parquet', fileSystem: 'gold', folderPath: 'sales', partitionBy('key', 0, year)"
    steps = [
        run_flow("Flow"),
        make_lookup("Moved", make_file("raw", "done/sales")),
        make_lookup("Not moved", make_file("raw", "done/stock")),
        make_lookup("All years", make_file("gold", ""), storeSettings={"wildcardFolderPath": "sales/year=*"}),
        make_lookup("One year", make_file("gold", "sales/year=2031")),
    ]
    result = derive({"P": make_pipeline(*steps)}, dataflows={"Flow": build_flow(source, sink, "Lake")})
    assert result.edges == ["Flow > All years: containment", "Flow > Moved: identity"]
    assert result.blind_spots == {("One year", "below_written_folder")}


def build_table_flow(script, sources="", sinks="", flowlets=()):
    """Each letter of `sources` and `sinks` is a stream on the table `dbo.<letter>`."""
    properties = {
        "sources": [{"name": name, "dataset": make_table("dbo", name)} for name in sources],
        "sinks": [{"name": name, "dataset": make_table("dbo", name)} for name in sinks],
        "transformations": [{"name": name, "flowlet": make_ref(flowlet)} for name, flowlet in dict(flowlets).items()],
        "scriptLines": script.splitlines(),
    }
    return {"type": "MappingDataFlow", "typeProperties": properties}


def list_transfers(analysis):
    transfers = analysis.fact_source.trace.transfers
    return sorted(
        ("".join(sorted(read.segments[-1] for read in item.reads)), item.write.segments[-1] if item.write else "")
        for item in transfers
    )


def list_column_edges(analysis):
    rows = analysis.query("column_edge(_, _, _S, From, _T, To), signature(_S, Source), signature(_T, Sink)")
    return sorted("{Source}.{From} > {Sink}.{To}".format(**row).replace("dbo.", "") for row in rows)


def test_each_sink_is_fed_only_by_its_upstream_sources(analysed):
    script = """source() ~> a
        source() ~> b
        source() ~> c
        source() ~> d
        a, b exists(a@id == b@id) ~> Kept
        c derive(n = Cache#output().n) ~> Numbered
        Kept sink() ~> x
        Numbered sink() ~> y
        b sink(store: 'cache') ~> Cache"""
    analysis = analysed(
        {"P": make_pipeline(run_flow("F"))}, {"dataflows": {"F": build_table_flow(script, "abcd", "xy")}}
    )
    assert list_transfers(analysis) == [("ab", "x"), ("bc", "y"), ("d", "")]


def test_sink_after_a_malformed_statement_is_fed_by_all_sources(analysed):
    script = "source() ~> a\nsource() ~> b\na derive(x = 'open) ~> Broken\nBroken sink() ~> x"
    analysis = analysed({"P": make_pipeline(run_flow("F"))}, {"dataflows": {"F": build_table_flow(script, "ab", "x")}})
    assert list_transfers(analysis) == [("ab", "x")]
    assert list_column_edges(analysis) == []
    assert "`Broken`" in analysis.query("column_gap(_, _, _, _, Reason)")[0]["Reason"]


def test_flowlet_connects_each_input_to_its_own_output(analysed):
    flowlet = """input(output(v as string), order: 1, allowSchemaDrift: false) ~> Second
        input(output(v as string), order: 0, allowSchemaDrift: false) ~> First
        First derive(w = upper(v)) ~> Upper
        Upper output(mapColumn(w)) ~> one
        Second output() ~> two"""
    script = """source() ~> a
        source() ~> b
        a, b compose(mapColumn(v = p), mapColumn(v = q), composition: 'Inner') ~> Call@(one, two)
        Call@one sink() ~> x
        Call@two sink() ~> y"""
    flows = {"F": build_table_flow(script, "ab", "xy", {"Call": "Inner"}), "Inner": build_table_flow(flowlet)}
    analysis = analysed({"P": make_pipeline(run_flow("F"))}, {"dataflows": flows})
    assert list_transfers(analysis) == [("a", "x"), ("b", "y")]
    assert list_column_edges(analysis) == ["a.p > x.w", "b.q > y.v"]


def test_nested_flowlet_is_interpreted_for_each_call(analysed):
    inner = build_flow(sink="store: 'sqlserver', tableName: ($name)", service="Warehouse")
    inner["typeProperties"] |= {"sources": [], "script": inner["typeProperties"]["script"].replace("source", "input")}
    outer = "input() ~> In\nIn compose(composition: 'Inner', name: ($name)) ~> Save"
    script = "source() ~> a\na compose(name: ('x')) ~> X\na compose(name: ('y')) ~> Y"
    flows = {
        "F": build_table_flow(script, "a", flowlets={"X": "Outer", "Y": "Outer"}),
        "Outer": build_table_flow(outer, flowlets={"Save": "Inner"}),
        "Inner": inner,
    }
    analysis = analysed({"P": make_pipeline(run_flow("F"))}, {"dataflows": flows})
    assert list_transfers(analysis) == [("a", "x"), ("a", "y")]


@pytest.mark.parametrize(
    ("callees", "message"),
    [
        ([[0]], "calls itself"),
        ([[index + 1] for index in range(limits.FLOWLET_DEPTH + 2)], "nested deeper"),
        ([[index + 1, index + 1] for index in range(30)], "exceeds the limit"),
    ],
)
def test_flowlet_calls_are_limited(analysed, callees, message):
    flows = {
        f"F{index}": build_table_flow("", flowlets={f"Call{number}": f"F{callee}" for number, callee in enumerate(row)})
        for index, row in enumerate([*callees, []])
    }
    analysis = analysed({"P": make_pipeline(run_flow("F0"))}, {"dataflows": flows})
    assert any(message in row["Detail"] for row in analysis.query('gap(_, _, "limit", Detail)'))


def test_column_transfer_has_the_line_of_its_sink(tmp_path):
    flow = build_table_flow("source() ~> a\na select(mapColumn(id)) ~> Ids\nIds sink() ~> x", "a", "x")
    text = json.dumps(make_factory({"P": make_pipeline(run_flow("F"))}, dataflows={"F": flow}), indent=1)
    (tmp_path / "export.json").write_text(text)
    (row,) = analyse(tmp_path / "export.json").query("column_transfer_position(_, _, _, Line)")
    assert "Ids sink()" in text.splitlines()[row["Line"] - 1]
