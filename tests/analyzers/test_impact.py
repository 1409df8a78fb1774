import pytest
from builders import (
    WAREHOUSE,
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
    set_variable,
)

from flowx_rules.analyzers.impact import impact
from flowx_rules.errors import FlowxError
from flowx_rules.reports.text.impact import ImpactView

A, B, X, Y = (make_table("dw", name) for name in "abxy")


def list_steps(result, direction, dependency="data"):
    return [
        (step["depth"], step["name"], step["how"]) for step in result[direction] if step["dependency"] == dependency
    ]


def get_names(result, direction, dependency="data"):
    return {name for _, name, _ in list_steps(result, direction, dependency)}


def build_script(name, text, after=()):
    return make_activity(name, "Script", after, "Warehouse", scripts=[{"type": "NonQuery", "text": text}])


def test_table_has_data_and_control_steps_in_both_directions(shop):
    result = impact(shop, "DW.Orders", depth=2)
    assert list_steps(result, "upstream") == [(1, "LoadOrders/Merge", "hand-off"), (2, "LoadOrders/Stage", "hand-off")]
    assert list_steps(result, "upstream", "control") == [(2, "Nightly/Orders", "call")]
    assert list_steps(result, "downstream") == [
        (1, "BuildMart/Sum sales", "hand-off"),
        (2, "mart.daily_sales", "output"),
    ]
    assert (2, "BuildMart/Forecast", "order") in list_steps(result, "downstream", "control")
    assert result["cut_by_depth"] == ["upstream", "downstream"]
    assert result["blind_spots"][0]["activity"] == "Forecast"


@pytest.mark.parametrize(
    ("target", "direction", "expected"),
    [
        ("Publish", "downstream", "OutboxFile"),
        ("SendToPartner", "upstream", "OutboxFile"),
        ("EveryNight", "downstream", "Nightly"),
        ("LoadOrders/Stage", "downstream", "LoadOrders/Merge"),
        ("Sum sales", "upstream", "LoadOrders/Merge"),
        ("daily_sales", "upstream", "BuildMart/Sum sales"),
        ("raw/erp/", "downstream", "LoadProducts/Stage"),
        ("raw/erp/orders/2024/05/01/changes.parquet", "downstream", "LoadOrders/Stage"),
        ("abfss://state@shoplake.dfs.core.windows.net/watermarks/orders.csv", "downstream", "Ingest/Last watermark"),
        ("watermarks/orders.csv", "upstream", "CopyTable/Save watermark"),
        ("[dw].[orders]", "upstream", "LoadOrders/Merge"),
        ("raw\\erp", "downstream", "LoadProducts/Stage"),
        ("code:forecast", "downstream", "BuildMart/Forecast"),
        ("PartnerInbox", "upstream", "SendToPartner/Upload"),
        ("SalesByDay", "downstream", "BuildMart/Sum sales"),
        ("Erp", "downstream", "CopyTable/Land changes"),
        ("Vault", "downstream", "SendToPartner/Upload"),
    ],
)
def test_each_kind_of_target_resolves(shop, target, direction, expected):
    assert expected in {step["name"] for step in impact(shop, target, depth=1)[direction]}


def test_independent_activity_of_the_same_pipeline_is_not_reached(analysed):
    both = make_pipeline(make_copy("One", A, B), make_copy("Other", X, Y))
    analysis = analysed(
        {"Both": both, "ReadB": make_pipeline(make_lookup("R", B)), "ReadY": make_pipeline(make_lookup("R", Y))}
    )
    assert get_names(impact(analysis, "dw.a"), "downstream") == {"Both/One", "ReadB/R"}
    assert get_names(impact(analysis, "ReadB"), "upstream") == {"Both/One", "dw.a"}


def test_later_activity_is_a_control_dependency_and_its_table_is_not_listed(analysed):
    main = make_pipeline(
        make_for_each("Each", [1], make_lookup("R", A), make_writer("Sibling", X)), make_writer("After", B, ["Each"])
    )
    result = impact(analysed({"Main": main}), "dw.a")
    assert get_names(result, "downstream") == {"Main/R"}
    assert get_names(result, "downstream", "control") == {"Main/After"}
    text = "\n".join(ImpactView().render_result(result))
    assert text.index("uses this data") < text.index("waits for this step") < text.index("Main/After  waits for it")


def test_next_step_of_a_waiting_caller_is_a_control_dependency(analysed):
    pipelines = {
        "Main": make_pipeline(make_call("Load", "Middle"), make_writer("After", X, ["Load"])),
        "Middle": make_pipeline(make_call("Load", "Load")),
        "Detached": make_pipeline(make_call("Load", "Load", wait=False), make_writer("After", Y, ["Load"])),
        "Load": make_pipeline(make_copy("Copy", A, B)),
    }
    assert get_names(impact(analysed(pipelines), "dw.a"), "downstream", "control") == {"Main/After"}


def test_lookup_result_flows_through_a_variable(analysed):
    main = make_pipeline(
        make_lookup("Get", A),
        set_variable("Set", "last", "@activity('Get').output.value", ["Get"]),
        make_copy("Load", X, B, ["Set"], source={"additionalColumns": [{"value": "@variables('last')"}]}),
        make_writer("Other", Y, ["Set"]),
        variables={"last": ""},
    )
    result = impact(analysed({"Main": main}), "dw.a")
    assert list_steps(result, "downstream") == [
        (1, "Main/Get", "hand-off"),
        (2, "Main/Set", "result"),
        (3, "dw.b", "output"),
    ]


def test_hidden_possible_match_is_not_an_output_or_a_source(analysed):
    loop = make_for_each("Each", "@pipeline().globalParameters.items", make_writer("W", make_table("stg", "@item()")))
    analysis = analysed(
        {"Load": make_pipeline(loop), "Use": make_pipeline(make_copy("C", make_table("stg", "orders"), B))}
    )
    assert list_steps(impact(analysis, "Load"), "downstream") == [(1, "Use/C", "possible")]
    assert list_steps(impact(analysis, "stg.<P>"), "downstream") == [(1, "Use/C", "possible")]
    assert list_steps(impact(analysis, "Use"), "upstream") == [(1, "Load/W", "possible")]
    assert list_steps(impact(analysis, "stg.orders"), "upstream") == [(1, "Load/W", "possible")]


@pytest.mark.parametrize("activity_type", ["Delete", "GetMetadata", "Validation"])
def test_deletes_and_metadata_reads_are_not_followed(analysed, activity_type):
    orders = make_file("raw", "orders", "a.csv")
    consumer = make_pipeline(make_activity("T", activity_type, dataset=orders))
    analysis = analysed({"Load": make_pipeline(make_writer("W", orders)), "Clean": consumer})
    assert analysis.database.rows("data_edge")
    assert "Clean/T" not in get_names(impact(analysis, "Load"), "downstream")
    assert "Clean/T" not in get_names(impact(analysis, "a.csv"), "downstream")


def test_other_linked_service_to_the_same_store_is_not_a_user(analysed):
    definitions = {
        "linkedServices": {"Twin": WAREHOUSE},
        "datasets": {"T": make_dataset("AzureSqlTable", "Twin", table="t")},
    }
    analysis = analysed(
        {"One": make_pipeline(make_lookup("R", A)), "Other": make_pipeline(make_lookup("R", make_ref("T")))},
        definitions,
    )
    assert get_names(impact(analysis, "Twin"), "downstream") == {"Other/R"}


def test_undefined_linked_service_has_its_writers_upstream(analysed):
    definitions = {"datasets": {"T": make_dataset("AzureSqlTable", "Undefined", table="t")}}
    analysis = analysed({"Load": make_pipeline(make_writer("W", make_ref("T")))}, definitions)
    assert list_steps(impact(analysis, "Undefined", depth=1), "upstream") == [(1, "Load/W", "hand-off")]


def test_read_only_dataset_has_the_writers_of_its_table_upstream(analysed):
    definitions = {"datasets": {"T": make_dataset("AzureSqlTable", "Warehouse", schema="dw", table="a")}}
    analysis = analysed(
        {"Load": make_pipeline(make_writer("W", A)), "Use": make_pipeline(make_lookup("R", make_ref("T")))}, definitions
    )
    assert list_steps(impact(analysis, "T", depth=1), "upstream") == [(1, "Load/W", "hand-off")]


def test_container_includes_its_activities(analysed):
    analysis = analysed({"Main": make_pipeline(make_for_each("Each", [1], make_copy("C", A, B)))})
    result = impact(analysis, "Main/Each")
    assert (get_names(result, "upstream"), get_names(result, "downstream")) == ({"dw.a"}, {"dw.b"})


def test_tumbling_window_dependency_is_a_control_step(analysed):
    def build_trigger(target, **properties):
        started = {"pipelineReference": make_ref(target)}
        return {"type": "TumblingWindowTrigger", "pipeline": started, "typeProperties": properties}

    triggers = {
        "Early": build_trigger("P"),
        "Late": build_trigger("Q", dependsOn=[{"referenceTrigger": make_ref("Early")}]),
    }
    analysis = analysed({"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline()}, {"triggers": triggers})
    assert list_steps(impact(analysis, "P"), "downstream", "control") == [(1, "Late", "window"), (2, "Q", "start")]


def test_trigger_reaches_the_outputs_of_its_pipelines(analysed):
    analysis = analysed({"P": make_pipeline(make_writer("W", A))}, {"triggers": {"Daily": make_schedule("P")}})
    assert list_steps(impact(analysis, "Daily"), "downstream") == [(1, "P", "start"), (2, "dw.a", "output")]


def test_cycle_terminates_and_lists_each_node_once(analysed):
    analysis = analysed({"P": make_pipeline(make_copy("C", A, B)), "Q": make_pipeline(make_copy("C", B, A))})
    assert list_steps(impact(analysis, "P"), "downstream") == [(1, "Q/C", "hand-off")]


def test_name_of_two_kinds_lists_the_choices(analysed):
    analysis = analysed({"Table": make_pipeline(make_lookup("R", A))})
    with pytest.raises(FlowxError, match="`dataset:Table`, `pipeline:Table`"):
        impact(analysis, "Table")
    assert get_names(impact(analysis, "dataset:Table"), "downstream") == {"Table/R"}


def test_name_of_a_notebook_and_two_tables_lists_the_choices(analysed):
    notebook = make_activity("Run", "DatabricksNotebook", notebookPath="/etl/orders")
    analysis = analysed(
        {"P": make_pipeline(notebook, make_copy("C", make_table("stg", "orders"), make_table("dw", "orders")))}
    )
    with pytest.raises(FlowxError, match=r"`code:/etl/orders`, `table:dw\.orders`, `table:stg\.orders`"):
        impact(analysis, "orders")
    assert get_names(impact(analysis, "code:/etl/orders"), "downstream") == {"P/Run"}


def test_mistyped_name_gets_a_suggestion(shop):
    with pytest.raises(FlowxError, match="did you mean `BuildMart`"):
        impact(shop, "BildMart")


def test_traversal_stops_at_excluded_pipelines_and_names_them(analysed):
    analysis = analysed({"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline(make_lookup("R", A))}, exclude="Q")
    result = impact(analysis, "P")
    assert (result["downstream"], result["outside"]) == ([], ["Q"])
    with pytest.raises(FlowxError, match="outside the selection"):
        impact(analysis, "Q")


def test_user_rule_adds_a_step_between_activities(analysed):
    rules = 'impact_step("activity", "P", "R", "activity", "Q", "W", "hand-off", "by e-mail").'
    analysis = analysed({"P": make_pipeline(make_lookup("R", A)), "Q": make_pipeline(make_writer("W", B))}, rules=rules)
    assert get_names(impact(analysis, "dw.a"), "downstream") == {"P/R", "Q/W", "dw.b"}
    assert get_names(impact(analysis, "dw.b"), "upstream") >= {"Q/W", "P/R", "dw.a"}


def test_long_chain_is_complete_in_json_and_truncated_in_text(analysed):
    result = impact(
        analysed({f"P{index}": make_pipeline(make_call("Next", f"P{index + 1}")) for index in range(1200)}), "P0"
    )
    assert result["downstream"][-1]["depth"] == 1200
    assert "and 1,170 more, no nearer than these" in ImpactView().render_result(result)
    assert max(map(len, ImpactView(show_all=True).render_result(result))) < 200


def test_independent_statements_of_one_script_are_not_joined(analysed):
    script = build_script("Run", "INSERT INTO dw.b SELECT * FROM dw.a; INSERT INTO dw.y SELECT * FROM dw.x")
    analysis = analysed({"P": make_pipeline(script)})
    assert get_names(impact(analysis, "dw.a"), "downstream") == {"P/Run", "dw.b"}
    assert get_names(impact(analysis, "dw.y"), "upstream") == {"P/Run", "dw.x"}


def test_dependent_statements_of_one_script_are_followed(analysed):
    script = build_script("Run", "INSERT INTO dw.b SELECT * FROM dw.a; INSERT INTO dw.y SELECT * FROM dw.b")
    steps = impact(analysed({"P": make_pipeline(script)}), "dw.y")["upstream"]
    assert [(step["name"], step["details"]) for step in steps] == [
        ("P/Run", ["dw.y"]),
        ("P/Run", ["dw.b"]),
        ("dw.a", []),
    ]


def test_iterations_of_one_copy_are_not_joined(analysed):
    loop = make_for_each("Each", ["a", "b"], make_copy("C", make_table("stg", "@item()"), make_table("dw", "@item()")))
    assert get_names(impact(analysed({"P": make_pipeline(loop)}), "stg.a"), "downstream") == {"P/C", "dw.a"}


def test_update_of_a_table_is_not_downstream_of_that_table(analysed):
    script = build_script("Run", "INSERT INTO dw.a SELECT id + 1 FROM dw.a")
    assert impact(analysed({"P": make_pipeline(script)}), "dw.a")["downstream"] == []


def test_delete_with_a_join_reaches_the_table_and_its_readers(analysed):
    delete = make_pipeline(build_script("Purge", "DELETE b FROM dw.b AS b JOIN dw.a AS a ON a.id = b.id"))
    assert list_steps(impact(analysed({"P": delete}), "dw.a"), "downstream")[-1] == (2, "dw.b", "output")
    analysis = analysed({"P": delete, "Q": make_pipeline(make_lookup("R", B))})
    assert list_steps(impact(analysis, "dw.a"), "downstream") == [(1, "P/Purge", "hand-off"), (2, "Q/R", "delete")]
    assert list_steps(impact(analysis, "dw.b"), "upstream") == [(1, "P/Purge", "delete"), (2, "dw.a", "source")]


def test_declared_reads_feed_declared_writes(analysed):
    rules = 'declared_read("P", "Run", "Warehouse", "dw.a"). declared_write("P", "Run", "Warehouse", "dw.b").'
    analysis = analysed(
        {"P": make_pipeline(make_activity("Run", "DatabricksNotebook", notebookPath="/n"))}, rules=rules
    )
    assert get_names(impact(analysis, "dw.a"), "downstream") == {"P/Run", "dw.b"}


def test_path_ends_at_an_operational_table_unless_it_is_the_subject(analysed):
    pipelines = {"Load": make_pipeline(make_copy("C", A, X)), "Audit": make_pipeline(make_copy("C", X, B))}
    analysis = analysed(pipelines, rules='declared_operational("dw.x").')
    assert list_steps(impact(analysis, "dw.a"), "downstream") == [(1, "Load/C", "hand-off"), (2, "dw.x", "operational")]
    assert list_steps(impact(analysis, "dw.b"), "upstream") == [(1, "Audit/C", "hand-off"), (2, "dw.x", "operational")]
    assert get_names(impact(analysis, "dw.x"), "downstream") == {"Audit/C", "dw.b"}


def test_path_ends_at_a_refreshed_model(analysed):
    url = "https://westeurope.asazure.windows.net/servers/bi/models/Sales/refreshes"
    refresh = make_activity("Refresh", "WebActivity", ["Load"], url=url, method="POST")
    last_step = impact(analysed({"P": make_pipeline(make_copy("Load", A, B), refresh)}), "dw.a")["downstream"][-1]
    assert (last_step["kind"], last_step["how"]) == ("asset", "refresh")
    assert "sales" in last_step["name"].lower()


@pytest.mark.parametrize("name", ["shop.dw.a", "[shop].[dw].[a]", "dw.dbo.a", "hive_metastore.dw.a", "`dw`.`a`"])
def test_table_is_found_by_its_qualified_names(analysed, name):
    assert [
        subject["name"] for subject in impact(analysed({"P": make_pipeline(make_lookup("R", A))}), name)["subjects"]
    ] == ["dw.a"]


def test_column_is_followed_through_values_and_join_keys(analysed):
    text = "INSERT INTO dw.b (total) SELECT a.amount FROM dw.a AS a JOIN dw.x AS x ON x.id = a.id"
    analysis = analysed({"P": make_pipeline(build_script("Run", text))})
    result = impact(analysis, "dw.a.amount")
    assert [(subject["kind"], subject["name"]) for subject in result["subjects"]] == [("column", "dw.a.amount")]
    assert list_steps(result, "downstream") == [(1, "dw.b.total", "value")]
    assert list_steps(impact(analysis, "column:dw.x.id"), "downstream") == [(1, "dw.b.*", "indirect")]
    assert any("dw.b.total" in line and "P/Run" in line for line in ImpactView().render_result(result))


def test_partly_read_script_joins_reads_and_writes_that_have_no_transfer(analysed):
    text = "SELECT @sql = body FROM dw.a; EXEC (@sql); INSERT INTO dw.b VALUES (1)"
    assert "dw.b" in get_names(impact(analysed({"P": make_pipeline(build_script("Run", text))}), "dw.a"), "downstream")


def test_read_that_a_user_rule_derives_is_followed(analysed):
    rules = 'reads("Q", "Mail", Location) :- signature(Location, "dw.a").'
    analysis = analysed(
        {"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline(make_activity("Mail", "Teams"))}, rules=rules
    )
    assert get_names(impact(analysis, "P"), "downstream") == {"Q/Mail"}
