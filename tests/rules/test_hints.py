import pytest
from builders import (
    make_activity,
    make_call,
    make_file,
    make_lookup,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
)

from flowx_rules import FlowxError, analyse

DECLARATION_RULE = (
    'declared_write(Pipeline, Activity, "Warehouse", Table) :-'
    ' runs(Pipeline, Activity, "notebook", "/load"), argument(Pipeline, Activity, "target", Table).'
)


def build_notebook_pipelines():
    arguments = {"target": "@pipeline().parameters.t", "apiKey": "canary", "dsn": "Server=a;Password=canary"}
    return {
        "Run": make_pipeline(
            make_activity("Load", "DatabricksNotebook", notebookPath="/load", baseParameters=arguments),
            parameters={"t": None},
        ),
        "Parent": make_pipeline(
            make_call("A", "Run", t="dw.a"), make_call("B", "Run", t="dw.b"), make_lookup("Read", make_table("dw", "b"))
        ),
    }


def test_arguments_propagate_from_callers_without_secrets(derive):
    rows = derive(build_notebook_pipelines()).analysis.query("argument(_, _, Name, Value)")
    assert rows == [{"Name": "target", "Value": "dw.a"}, {"Name": "target", "Value": "dw.b"}]


def test_declaration_adds_the_edge_and_removes_the_blind_spot(derive):
    before, after = derive(build_notebook_pipelines()), derive(build_notebook_pipelines(), rules=DECLARATION_RULE)
    assert (before.edges, before.blind_spots) == ([], {("Load", "notebook")})
    assert (after.edges, after.blind_spots) == (["Load > Read: identity"], set())


def test_declared_directory_matches_its_readers(derive):
    pipelines = build_notebook_pipelines() | {"Use": make_pipeline(make_lookup("Files", make_file("raw", "scores")))}
    result = derive(pipelines, rules='declared_write("Run", "Load", "lake", "raw/scores/").')
    assert result.edges == ["Load > Files: identity"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('declared_write(P, A, "Warehouse", "a.b") :- reads(P, A, _).', "tuning.dl:1.* depends on `reads`"),
        ('declared_write("Run", "Lod", "Warehouse", "a.b").', "did you mean `Run/Load`"),
        ('declared_read("Run", "Load", "Warehous", "a.b").', "did you mean `Warehouse`"),
        ('tier("mine", 5, "sure").', "the tier of `mine` needs"),
        ('tier("pattern", 5, "likely").', "`pattern` has two tiers"),
    ],
)
def test_invalid_hint_is_an_error(derive, rules, message):
    with pytest.raises(FlowxError, match=message):
        derive(build_notebook_pipelines(), rules=rules)


def test_hint_with_an_unknown_name_is_a_warning(derive):
    rules = 'same_store("Warehouse", "Archive").  suppress("Run", "Lod", "Parent", "Raed").'
    assert derive(build_notebook_pipelines(), rules=rules).analysis.warnings == [
        "same_store: the export has no linked service or store `Archive`",
        "suppress: the export has no activity `Parent/Raed`; did you mean `Parent/Read`?",
        "suppress: the export has no activity `Run/Lod`; did you mean `Run/Load`?",
    ]


def test_canonical_store_prefers_an_address(example, tmp_path):
    (tmp_path / "tuning.dl").write_text('same_store("Reporting", "Warehouse").')
    edges = analyse(example, rules=tmp_path / "tuning.dl").inventory()["lineage"]["data_edges"]
    assert [edge["store"] for edge in edges if edge["match_key"] == "mart.daily_sales"] == [
        "mssql://dw.example.org/shop"
    ]


def test_tier_sets_the_confidence_of_a_custom_kind(derive):
    rules = """match("copied", W, R, "k") :- signature(W, "a.x"), signature(R, "b.x").  tier("copied", 15, "proven")."""
    result = derive(
        {"P": make_pipeline(make_writer("Write", make_table("a", "x")), make_lookup("Read", make_table("b", "x")))},
        rules=rules,
    )
    assert [(edge["match_kind"], edge["confidence"]) for edge in result.lineage["data_edges"]] == [("copied", "proven")]


def build_foldered_pipelines():
    return {
        "Main": make_pipeline(make_call("Go", "Load", t="orders"), folder="Sales"),
        "Load": make_pipeline(
            make_writer("Write", make_table("stg", "@pipeline().parameters.t")),
            parameters={"t": None},
            folder="Sales/In",
        ),
        "Report": make_pipeline(make_lookup("Read", make_table("stg", "orders")), folder="Salesforce"),
    }


@pytest.mark.parametrize(
    ("options", "names", "edges"),
    [
        ({"start_from": "nightly"}, ["Load", "Main"], []),
        ({"folder": "sales"}, ["Load", "Main"], []),
        ({"exclude": "m*"}, ["Load", "Report"], ["Write > Read: identity"]),
    ],
)
def test_options_select_pipelines_while_values_propagate_from_all(derive, options, names, edges):
    result = derive(build_foldered_pipelines(), options=options, triggers={"Nightly": make_schedule("Main")})
    assert ([entry["name"] for entry in result.inventory["pipelines"]], result.edges) == (names, edges)
