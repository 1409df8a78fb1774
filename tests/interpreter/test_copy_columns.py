import json

import pytest
from builders import make_call, make_copy, make_dataset, make_file, make_for_each, make_pipeline, make_ref, make_table

EDGES = "column_edge(_, _, _S, SourceColumn, _T, SinkColumn), signature(_S, Source), signature(_T, Sink)"
QUANTITY = {"mappings": [{"source": {"name": "Qty"}, "sink": {"name": "quantity"}}]}


def list_edges(analysis):
    return sorted("{Source}:{SourceColumn} > {Sink}:{SinkColumn}".format(**row) for row in analysis.query(EDGES))


def list_gaps(analysis):
    return [(row["Column"], row["Reason"]) for row in analysis.query("column_gap(_, _, _, Column, Reason)")]


def build_table(name, *columns):
    schema = [{"name": column} for column in columns]
    return make_dataset("AzureSqlTable", "Warehouse", schema="dw", table=name) | {"schema": schema}


def build_path_mapping(source_path, sink_name):
    return {"source": {"path": source_path}, "sink": {"name": sink_name}}


@pytest.mark.parametrize(
    ("translator", "expected"),
    [
        (QUANTITY, [("Qty", "quantity")]),
        (json.dumps(QUANTITY), [("Qty", "quantity")]),
        ({"mappings": [{"source": {"ordinal": 2}, "sink": {"path": "$.qty"}}]}, [("#2", "qty")]),
        ({"columnMappings": {"Qty": "quantity"}}, [("Qty", "quantity")]),
        ({"columnMappings": "Qty: quantity, Sku: sku,"}, [("Qty", "quantity"), ("Sku", "sku")]),
        ({"schemaMapping": {"$.line.qty": "quantity"}}, [("line.qty", "quantity")]),
        (
            {
                "mappings": [build_path_mapping("$['id']", "id"), build_path_mapping("[['item'][0]['no.']", "item")],
                "collectionReference": "$['lines']",
            },
            [("id", "id"), ("lines.item.no.", "item")],
        ),
        ({"type": "Expression", "value": """@json('{"columnMappings": "a: b"}')"""}, [("a", "b")]),
        ({"type": "TabularTranslator", "typeConversion": True}, [("*", "*")]),
        (None, [("*", "*")]),
    ],
)
def test_each_translator_form(analysed, translator, expected):
    analysis = analysed(
        {"P": make_pipeline(make_copy("Copy", make_table("stg", "t"), make_table("dw", "t"), translator=translator))}
    )
    assert list_edges(analysis) == [f"stg.t:{source} > dw.t:{sink}" for source, sink in expected]
    assert list_gaps(analysis) == []


@pytest.mark.parametrize(
    ("translator", "column"),
    [
        ("@activity('Map').output.value", "*"),
        ({"mappings": "@activity('Map').output.value"}, "*"),
        ({"mappings": [{"source": {"name": "@guid()"}, "sink": {"name": "id"}}, {"source": 3}, None]}, "id"),
    ],
)
def test_run_time_mapping_is_a_gap(analysed, translator, column):
    analysis = analysed(
        {"P": make_pipeline(make_copy("Copy", make_table("stg", "t"), make_table("dw", "t"), translator=translator))}
    )
    assert list_edges(analysis) == []
    assert list_gaps(analysis) == [(column, "the column mapping is known only at run time")]


def test_mapping_is_passed_as_a_parameter(analysed):
    translator = "@json(pipeline().parameters.mapping)"
    load = make_copy(
        "Copy", make_table("stg", "t"), make_table("dw", "@pipeline().parameters.name"), translator=translator
    )
    calls = [make_call(name, "Load", name=name, mapping=json.dumps({"columnMappings": f"{name}1: x"})) for name in "ab"]
    analysis = analysed(
        {"Top": make_pipeline(*calls), "Load": make_pipeline(load, parameters={"name": None, "mapping": None})}
    )
    assert list_edges(analysis) == ["stg.t:a1 > dw.a:x", "stg.t:b1 > dw.b:x"]


def test_each_loop_iteration_pairs_its_own_source_and_sink(analysed):
    load = make_copy("Copy", make_table("stg", "@item()"), make_table("dw", "@item()"), translator=QUANTITY)
    analysis = analysed({"P": make_pipeline(make_for_each("Each", "@createArray('a', 'b')", load))})
    assert list_edges(analysis) == ["stg.a:Qty > dw.a:quantity", "stg.b:Qty > dw.b:quantity"]


@pytest.mark.parametrize(("value", "expected"), [("$$FILEPATH", []), ("$$COLUMN:Count", ["Count"])])
def test_additional_column_has_a_source_only_if_it_duplicates_one(analysed, value, expected):
    source = {"additionalColumns": [{"name": "Qty", "value": value}]}
    load = make_copy("Copy", make_table("stg", "t"), make_table("dw", "t"), translator=QUANTITY, source=source)
    analysis = analysed({"P": make_pipeline(load)})
    assert list_edges(analysis) == [f"stg.t:{name} > dw.t:quantity" for name in expected]
    assert analysis.query("column_mapping(_, _, Source, _)") == [{"Source": "".join(expected)}]


def test_copy_end_names_the_source_and_the_sink(analysed):
    analysis = analysed({"P": make_pipeline(make_copy("Copy", make_table("stg", "t"), make_table("dw", "t")))})
    rows = analysis.query("copy_end(_, _, Side, _L), signature(_L, Name)")
    assert rows == [{"Side": "sink", "Name": "dw.t"}, {"Side": "source", "Name": "stg.t"}]


def test_source_schema_names_the_columns_and_the_sink_schema_does_not_add_any(analysed):
    datasets = {"In": build_table("a", "id", "name"), "Out": build_table("b", "ID", "loaded")}
    analysis = analysed(
        {"P": make_pipeline(make_copy("Copy", make_ref("In"), make_ref("Out")))}, {"datasets": datasets}
    )
    assert list_edges(analysis) == ["dw.a:id > dw.b:id", "dw.a:name > dw.b:name"]


def test_sink_schema_names_the_columns_of_an_unknown_source(analysed):
    analysis = analysed(
        {"P": make_pipeline(make_copy("Copy", make_table("stg", "t"), make_ref("Out")))},
        {"datasets": {"Out": build_table("b", "id")}},
    )
    assert list_edges(analysis) == ["stg.t:* > dw.b:*", "stg.t:id > dw.b:id"]


@pytest.mark.parametrize(("names", "expected"), [("a", ["id"]), ("ab", ["*", "*"])])
def test_schema_of_a_parameterized_dataset_counts_only_for_a_single_table(analysed, names, expected):
    generic = make_dataset("AzureSqlTable", "Warehouse", ["name"], table="@dataset().name") | {
        "structure": [{"name": "id"}]
    }
    copies = [make_copy(name, make_ref("Any", name=name), make_table("dw", name)) for name in names]
    analysis = analysed({"P": make_pipeline(*copies)}, {"datasets": {"Any": generic}})
    assert [edge.rpartition(":")[2] for edge in list_edges(analysis)] == expected


def test_file_without_a_header_maps_by_position(analysed):
    copies = [
        make_copy(name, make_file("raw", "in", "a.csv"), sink)
        for name, sink in (("A", make_ref("Out")), ("B", make_table("s", "t")))
    ]
    analysis = analysed({"P": make_pipeline(*copies)}, {"datasets": {"Out": build_table("b", "id", "name")}})
    assert list_edges(analysis) == ["raw/in/a.csv:#1 > dw.b:id", "raw/in/a.csv:#2 > dw.b:name"]
    assert [column for column, _ in list_gaps(analysis)] == ["*"]
