import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
)


def build_script(text):
    return make_activity("Script", "Script", service="Warehouse", scripts=[{"text": text}])


def list_signature_pairs(result, goal):
    rows = result.analysis.query(f"{goal}, signature(_First, First), signature(_Second, Second)")
    return [(row["First"], row["Second"]) for row in rows]


def test_access_kind_belongs_to_the_location(derive):
    delete = make_activity(
        "Delete", "Delete", dataset=make_file("raw", "in"), storeSettings={"fileListPath": "raw/list.txt"}
    )
    steps = make_pipeline(
        make_writer("Data", make_file("raw", "in", "a.csv")),
        make_writer("List", make_file("raw", "", "list.txt")),
        delete,
    )
    edges = derive({"P": steps}).lineage["data_edges"]
    assert {edge["producer_activity"]: edge["access"] for edge in edges} == {"Data": "delete", "List": "read"}


def test_independent_statements_are_separate_transfers(derive):
    result = derive(
        {"P": make_pipeline(build_script("INSERT dw.a SELECT * FROM stg.a; INSERT dw.b SELECT * FROM stg.b"))}
    )
    assert list_signature_pairs(result, "transfer_edge(_, _, _First, _Second)") == [
        ("stg.a", "dw.a"),
        ("stg.b", "dw.b"),
    ]


def test_each_iteration_of_a_copy_is_a_transfer(derive):
    result = derive(
        {
            "P": make_pipeline(
                make_for_each(
                    "Loop", ["a", "b"], make_copy("Copy", make_table("stg", "@item()"), make_table("dw", "@item()"))
                )
            )
        }
    )
    assert result.analysis.database.rows("transfer") == {("P/Copy#1", "P", "Copy"), ("P/Copy#2", "P", "Copy")}


def test_internal_edge_joins_the_statements_of_one_activity(derive):
    result = derive(
        {"P": make_pipeline(build_script("INSERT dw.b SELECT * FROM dw.a; INSERT dw.c SELECT * FROM dw.b"))}
    )
    assert (list_signature_pairs(result, "internal_edge(_, _, _First, _Second)"), result.edges) == (
        [("dw.b", "dw.b")],
        [],
    )


def test_declared_reads_feed_declared_writes(derive):
    rules = 'declared_read("P", "Run", "Warehouse", "stg.a"). declared_write("P", "Run", "Warehouse", "dw.a").'
    result = derive({"P": make_pipeline(make_activity("Run", "DatabricksNotebook", notebookPath="/load"))}, rules=rules)
    assert list_signature_pairs(result, "transfer_edge(_, _, _First, _Second)") == [("stg.a", "dw.a")]


def test_query_and_derive_list_the_same_edges(shop):
    keys = ("producer_pipeline", "producer_activity", "consumer_pipeline", "consumer_activity", "store", "match_key")
    listed_edges = [tuple(edge[key] for key in keys) for edge in shop.inventory()["lineage"]["data_edges"]]
    assert listed_edges
    assert listed_edges == sorted(row[: len(keys)] for row in shop.database.rows("inventory_edge"))


def test_locations_that_only_a_users_rules_define_make_an_edge(derive):
    rules = 'writes("P", "A", "out"). reads("P", "B", "in"). match("queue", "out", "in", "orders").'
    result = derive({"P": make_pipeline(make_activity("A", "Wait"), make_activity("B", "Wait"))}, rules=rules)
    assert [(edge["match_kind"], edge["store"], edge["access"]) for edge in result.lineage["data_edges"]] == [
        ("queue", "", "read")
    ]


def test_inventory_lists_each_access_and_unknown_code(derive):
    steps = [build_script("TRUNCATE TABLE stg.a"), make_copy("Copy", make_table("erp", "a"), make_table("stg", "a"))]
    lineage = derive(
        {"P": make_pipeline(*steps, make_activity("Run", "DatabricksNotebook", notebookPath="/load"))}
    ).lineage
    assert [(entry["activity"], entry["access"], entry["key"]) for entry in lineage["accesses"]] == [
        ("Copy", "read", "erp.a"),
        ("Copy", "write", "stg.a"),
        ("Script", "clear", "stg.a"),
    ]
    assert lineage["code"] == [{"pipeline": "P", "activity": "Run", "kind": "notebook", "name": "/load", "file": None}]


@pytest.mark.parametrize(("exclude", "expected"), [("Load", ("Use", "Load")), ("Use", ("Load", "Use"))])
def test_edge_to_an_excluded_pipeline_crosses_the_selection(derive, exclude, expected):
    pipelines = {
        "Load": make_pipeline(make_writer("Write", make_table("a", "b"))),
        "Use": make_pipeline(make_lookup("Read", make_table("a", "b"))),
    }
    result = derive(pipelines, options={"exclude": exclude})
    assert result.analysis.database.rows("crosses_selection_boundary") == {expected}


def test_dataset_without_a_container_is_a_blind_spot_and_no_asset(derive):
    result = derive({"P": make_pipeline(make_lookup("Read", make_ref("File", container="", folder="", name="")))})
    assert (result.blind_spots, result.lineage["assets"]) == ({("Read", "no_location")}, [])


def test_edge_of_two_equally_ranked_kinds_is_listed_once(derive):
    source = {"storeSettings": {"fileListPath": "raw/in/list.txt"}}
    steps = [
        make_writer("Write", make_file("raw", "in", "list.txt")),
        make_activity("Delete", "Delete", dataset=make_file("raw", "in"), **source),
    ]
    rules = """
        match("mirrored", Written, Read, Key) :- same_canonical_path(Written, _), identity(Written, Key),
            naming(Read, "listed").
        tier("mirrored", 10, "proven").
    """
    edges = derive({"P": make_pipeline(*steps)}, rules=rules).lineage["data_edges"]
    assert [(edge["match_kind"], edge["access"]) for edge in edges] == [("identity", "read")]


def test_edge_prefers_a_probe_to_a_deletion(derive):
    rules = 'location_access("P", "Delete", Location, "metadata") :- through_dataset("P", "Delete", Location, _).'
    steps = [
        make_writer("Write", make_file("raw", "in", "a.csv")),
        make_activity("Delete", "Delete", dataset=make_file("raw", "in")),
    ]
    assert [edge["access"] for edge in derive({"P": make_pipeline(*steps)}, rules=rules).lineage["data_edges"]] == [
        "metadata"
    ]


def test_read_below_a_partitioned_sink_is_a_blind_spot(derive):
    script = (
        "source(format: 'parquet', fileSystem: 'raw', folderPath: 'in') ~> input\n"
        "input sink(format: 'parquet', fileSystem: 'raw', folderPath: 'out', partitionBy('key', 0, year)) ~> output"
    )
    streams = {
        key: [{"name": name, "linkedService": make_ref("Lake")}]
        for key, name in (("sources", "input"), ("sinks", "output"))
    }
    steps = make_pipeline(
        make_activity("Flow", "ExecuteDataFlow", dataflow=make_ref("Split")),
        make_lookup("Read", make_file("raw", "out/2031", "a.csv")),
    )
    flow = {"type": "MappingDataFlow", "typeProperties": streams | {"script": script}}
    assert derive({"P": steps}, dataflows={"Split": flow}).blind_spots == {("Read", "below_written_folder")}


def test_call_to_an_excluded_pipeline_crosses_the_selection(derive):
    result = derive(
        {"Main": make_pipeline(make_call("Go", "Load")), "Load": make_pipeline()}, options={"exclude": "Load"}
    )
    assert result.analysis.database.rows("crosses_selection_boundary") == {("Main", "Load")}
