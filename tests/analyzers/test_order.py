from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_file,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
)

from flowx_rules.analyzers.order import collect_order_warnings, find_migration_groups, order
from flowx_rules.reports.text.order import OrderView

A, B, C = (make_table("dw", name) for name in "abc")


def build_logger_callers(count):
    return {"Log": make_pipeline(), **{f"P{index}": make_pipeline(make_call("Log", "Log")) for index in range(count)}}


def test_the_example_deploys_callees_first_and_runs_writers_first(shop):
    result = order(shop)
    assert result["deploy"]["waves"][1:] == [
        ["BuildMart", "Ingest", "LoadCustomers", "LoadOrders", "LoadProducts"],
        ["Nightly"],
    ]
    assert result["run"]["waves"][2:] == [["BuildMart", "Publish"], ["SendToPartner"]]
    assert result["run"]["unordered"] == ["Ingest", "Nightly"]
    assert len(result["run"]["watermarks"]) == 3
    assert [(len(group["pipelines"]), group["utilities"]) for group in result["groups"]] == [
        (9, ["LogRun"]),
        (1, ["LogRun"]),
    ]


def test_a_data_cycle_is_collapsed_into_one_wave(analysed):
    loop = {"P": make_pipeline(make_copy("C", A, B)), "Q": make_pipeline(make_copy("C", B, A))}
    run = order(
        analysed({**loop, "First": make_pipeline(make_writer("W", A)), "Last": make_pipeline(make_lookup("R", B))})
    )["run"]
    assert run["waves"] == [["First"], ["P", "Q"], ["Last"]]
    assert run["cycles"] == [{"wave": 2, "pipelines": ["P", "Q"]}]


def test_call_cycles_and_missing_callees_are_shown(analysed):
    deploy = order(
        analysed({"Self": make_pipeline(make_call("Again", "Self")), "P": make_pipeline(make_call("Go", "Gone"))})
    )["deploy"]
    assert deploy == {"waves": [["P", "Self"]], "cycles": [{"wave": 1, "pipelines": ["Self"]}], "missing": ["Gone"]}


def test_delete_neither_orders_nor_groups(analysed):
    orders = make_file("raw", "orders", "a.csv")
    analysis = analysed(
        {"P": make_pipeline(make_writer("W", orders)), "Q": make_pipeline(make_activity("D", "Delete", dataset=orders))}
    )
    assert (order(analysis)["run"]["waves"], find_migration_groups(analysis)) == ([], [["P"], ["Q"]])


def test_window_dependency_orders_and_groups(analysed):
    def build_trigger(target, **properties):
        started = {"pipelineReference": make_ref(target)}
        return {"type": "TumblingWindowTrigger", "pipeline": started, "typeProperties": properties}

    triggers = {
        "Early": build_trigger("Q"),
        "Late": build_trigger("P", dependsOn=[{"referenceTrigger": make_ref("Early")}]),
    }
    analysis = analysed({"P": make_pipeline(), "Q": make_pipeline()}, {"triggers": triggers})
    assert (order(analysis)["run"]["waves"], find_migration_groups(analysis)) == ([["Q"], ["P"]], [["P", "Q"]])


def test_logger_with_five_callers_joins_no_group(analysed):
    assert len(find_migration_groups(analysed(build_logger_callers(5)))) == 6
    assert len(find_migration_groups(analysed(build_logger_callers(4)))) == 1


def test_facts_override_the_utility_rule_both_ways(analysed):
    assert len(find_migration_groups(analysed(build_logger_callers(5), rules='not_utility("Log").'))) == 1
    assert len(find_migration_groups(analysed(build_logger_callers(2), rules='utility("Log").'))) == 3


def test_a_mistyped_override_is_reported(analysed):
    analysis = analysed(build_logger_callers(2), rules='utility("Lgo"). not_utility("Lug").')
    assert collect_order_warnings(analysis) == ["utility: the export has no pipeline `Lgo`"]
    assert analysis.warnings == ["not_utility: the export has no pipeline `Lug`; did you mean `Log`?"]


def test_an_orchestrator_with_many_callers_is_no_helper(analysed):
    pipelines = build_logger_callers(5) | {"Log": make_pipeline(make_call("Work", "Work")), "Work": make_pipeline()}
    assert not analysed(pipelines).database.rows("utility")


def test_a_backup_of_a_whole_container_is_a_helper_but_a_reader_of_a_directory_is_not(analysed):
    def build_reader(directory):
        return make_pipeline(
            make_lookup("R", make_file("raw", directory), storeSettings={"recursive": True, "wildcardFileName": "*"})
        )

    writers = {
        f"P{index}": make_pipeline(make_writer("W", make_file("raw", "in", f"{index}.csv"))) for index in range(5)
    }
    analysis = analysed({**writers, "Backup": build_reader(""), "Load": build_reader("in")})
    assert analysis.database.rows("utility") == {("Backup",)}


def test_an_untriggered_caller_follows_the_groups_that_it_uses(analysed):
    pipelines = {
        "P": make_pipeline(),
        "Q": make_pipeline(),
        "Release": make_pipeline(make_call("P", "P"), make_call("Q", "Q")),
    }
    groups = order(analysed(pipelines, {"triggers": {"T": make_schedule("P"), "U": make_schedule("Q")}}))["groups"]
    assert [(group["pipelines"], group["after_groups"]) for group in groups] == [
        (["P"], []),
        (["Q"], []),
        (["Release"], [1, 2]),
    ]


def test_an_untriggered_producer_moves_with_its_triggered_reader(analysed):
    pipelines = {"ByHand": make_pipeline(make_writer("W", C)), "Daily": make_pipeline(make_lookup("R", C))}
    assert find_migration_groups(analysed(pipelines, {"triggers": {"T": make_schedule("Daily")}})) == [
        ["ByHand", "Daily"]
    ]


def test_only_selected_pipelines_are_ordered(analysed):
    result = order(
        analysed({"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline(make_lookup("R", A))}, start_from="Q")
    )
    assert (result["deploy"]["waves"], result["run"]["waves"], result["outside"]) == ([["Q"]], [], ["P"])


def test_dependents_of_a_selected_pipeline_are_listed_as_outside(analysed):
    result = order(
        analysed({"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline(make_lookup("R", A))}, start_from="P")
    )
    assert result["outside"] == ["Q"]


def test_private_callees_of_a_helper_are_helpers(analysed):
    pipelines = build_logger_callers(2) | {
        "Log": make_pipeline(make_call("Format", "Format")),
        "Format": make_pipeline(make_call("Send", "Send")),
        "Send": make_pipeline(),
    }
    utilities = order(analysed(pipelines, rules='utility("Log").'))["utilities"]
    assert [utility["pipeline"] for utility in utilities] == ["Format", "Log", "Send"]


def test_orchestrator_declared_a_utility_splits_its_group_by_domain(analysed):
    pipelines = {
        "Main": make_pipeline(make_call("Sales", "Sales"), make_call("Stock", "Stock")),
        "Sales": make_pipeline(make_call("Load", "LoadSales")),
        "Stock": make_pipeline(make_call("Load", "LoadStock")),
        "LoadSales": make_pipeline(),
        "LoadStock": make_pipeline(),
    }
    result = order(analysed(pipelines, rules='utility("Main").'))
    assert [group["pipelines"] for group in result["groups"]] == [["LoadSales", "Sales"], ["LoadStock", "Stock"]]
    assert [utility["pipeline"] for utility in result["utilities"]] == ["Main"]


def test_file_copy_of_a_container_with_one_producer_joins_no_group(analysed):
    def build_dataset(container):
        return make_dataset("Binary", "Lake", location={"type": "AzureBlobFSLocation", "fileSystem": container})

    source = {"type": "BinarySource", "storeSettings": {"recursive": True, "wildcardFileName": "*"}}
    pipelines = {
        "Backup": make_pipeline(make_copy("Copy", make_ref("Curated"), make_ref("Archive"), source=source)),
        "Manual": make_pipeline(make_writer("W", make_file("curated", "orders", "a.csv"))),
    }
    definitions = {
        "datasets": {"Curated": build_dataset("curated"), "Archive": build_dataset("archive")},
        "triggers": {"Daily": make_schedule("Backup")},
    }
    result = order(analysed(pipelines, definitions))
    assert [(group["pipelines"], group["triggers"]) for group in result["groups"]] == [(["Manual"], [])]


def test_trigger_is_listed_only_with_the_pipeline_that_it_starts(analysed):
    pipelines = {"Manual": make_pipeline(make_writer("W", C)), "Daily": make_pipeline(make_lookup("R", C))}
    lines = OrderView().render_result(order(analysed(pipelines, {"triggers": {"T": make_schedule("Daily")}})))
    assert [line.split() for line in lines[2:4]] == [["started", "Daily", "by", "T"], ["no", "trigger", "Manual"]]


def test_operational_table_neither_groups_nor_orders(analysed):
    analysis = analysed(
        {"P": make_pipeline(make_writer("W", A)), "Q": make_pipeline(make_lookup("R", A))},
        rules='declared_operational("dw.a").',
    )
    assert (find_migration_groups(analysis), order(analysis)["run"]["needs"]) == ([["P"], ["Q"]], [])


def test_chaining_trigger_orders_and_groups(analysed):
    trigger = {
        "type": "ChainingTrigger",
        "pipeline": {"pipelineReference": make_ref("Second")},
        "typeProperties": {"dependsOn": [make_ref("First")], "runDimension": "day"},
    }
    analysis = analysed({"First": make_pipeline(), "Second": make_pipeline()}, {"triggers": {"T": trigger}})
    assert order(analysis)["run"]["waves"] == [["First"], ["Second"]]


def test_manual_repair_of_scheduled_data_joins_no_scheduled_group(analysed):
    pipelines = {
        "Daily": make_pipeline(make_writer("W", A)),
        "Use": make_pipeline(make_lookup("R", A)),
        "Repair": make_pipeline(make_writer("W", A)),
    }
    triggers = {"T": make_schedule("Daily"), "U": make_schedule("Use")}
    assert find_migration_groups(analysed(pipelines, {"triggers": triggers})) == [["Daily", "Use"], ["Repair"]]


def test_manual_load_does_not_draw_other_manual_pipelines_into_a_scheduled_group(analysed):
    pipelines = {
        "Daily": make_pipeline(make_lookup("R", A)),
        "Load": make_pipeline(make_writer("W", A)),
        "Release": make_pipeline(make_call("Go", "Load")),
    }
    groups = order(analysed(pipelines, {"triggers": {"T": make_schedule("Daily")}}))["groups"]
    assert [(group["pipelines"], group["after_groups"]) for group in groups] == [
        (["Daily"], [2]),
        (["Load", "Release"], []),
    ]


def test_manual_pipeline_that_fires_a_storage_trigger_moves_with_its_pipeline(analysed):
    scope = "/subscriptions/0/resourceGroups/r/providers/Microsoft.Storage/storageAccounts/lake"
    properties = {"scope": scope, "events": ["Microsoft.Storage.BlobCreated"], "blobPathBeginsWith": "/raw/blobs/in/"}
    trigger = make_schedule("OnFile") | {"type": "BlobEventsTrigger", "typeProperties": properties}
    pipelines = {"Drop": make_pipeline(make_writer("W", make_file("raw", "in", "a.csv"))), "OnFile": make_pipeline()}
    assert find_migration_groups(analysed(pipelines, {"triggers": {"T": trigger}})) == [["Drop", "OnFile"]]


def test_table_that_a_scheduled_script_writes_and_reads_has_no_sole_source(analysed):
    text = "INSERT INTO dw.a VALUES (1); INSERT INTO dw.b SELECT * FROM dw.a"
    script = make_activity("Run", "Script", service="Warehouse", scripts=[{"type": "NonQuery", "text": text}])
    analysis = analysed(
        {"Daily": make_pipeline(script), "Repair": make_pipeline(make_writer("W", A))},
        {"triggers": {"T": make_schedule("Daily")}},
    )
    assert find_migration_groups(analysis) == [["Daily"], ["Repair"]]
