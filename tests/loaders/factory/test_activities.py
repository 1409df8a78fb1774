from loaders.factory.samples import (
    make_activity,
    make_fabric_files,
    make_fabric_item,
    make_lakehouse_table,
    make_pipeline,
    make_reference,
    make_template,
)

from flowx_rules.model import Dependency, Reference


def load_activities(load_files, *activities):
    (factory,) = load_files({"pipeline/P.json": make_pipeline("P", *activities)}).factories
    return factory, list(factory.pipelines["p"].iter_activities())


def test_inactive_container_deactivates_nested_activities(load_files):
    inner = make_activity("Until", "Until", activities=[make_activity("Pause", "Wait")])
    _, activities = load_activities(
        load_files, make_activity("If", "IfCondition", {"state": "Inactive"}, ifFalseActivities=[inner])
    )
    assert [(item.name, item.active) for item in activities] == [("If", False), ("Until", False), ("Pause", False)]


def test_dependency_gets_the_letter_case_of_its_activity(load_files):
    first = make_activity("First", "Wait", {"dependsOn": [{"activity": "SECOND"}, {"activity": "missing"}]})
    _, (activity, _) = load_activities(load_files, first, make_activity("Second", "Wait"))
    assert [dependency.activity for dependency in activity.depends_on] == ["Second", "missing"]


def test_malformed_keys_give_typed_fields(load_files):
    malformed = {
        "Name": 7,
        "Type": "Copy",
        "dependsOn": ["First", None],
        "inputs": make_reference("In"),
        "outputs": [3],
        "state": [],
    }
    _, (first, second) = load_activities(load_files, malformed, {"type": "ExecutePipeline"})
    assert (first.name, first.inputs, first.outputs, first.type_properties) == ("7", (Reference("In"),), (), {})
    assert first.depends_on == (Dependency("First", ("Succeeded",)),)
    assert (second.name, second.callee) == ("Unnamed ExecutePipeline", None)


def test_repeated_activity_names_are_numbered(load_files):
    export = load_files(
        {"pipeline/P.json": make_pipeline("P", make_activity("Step", "Wait"), make_activity("step", "Fail"))}
    )
    assert [item.name for item in export.factories[0].pipelines["p"].iter_activities()] == ["Step", "step (2)"]
    assert "duplicate activity name" in export.warnings[0]


def test_sql_pool_becomes_a_linked_service_with_a_unique_name(load_files):
    files = {
        "pipeline/P.json": make_pipeline(
            "P", make_activity("Call", "SqlPoolStoredProcedure", {"sqlPool": make_reference("Dw")})
        ),
        "dataset/T.json": {"name": "T", "properties": {"type": "SqlPoolTable", "sqlPool": make_reference("Dw")}},
        "linkedService/DW.json": {"name": "DW", "properties": {"type": "AzureSqlDW"}},
    }
    (factory,) = load_files(files).factories
    assert (
        factory.pipelines["p"].activities[0].linked_service
        == factory.datasets["t"].linked_service
        == Reference("Dw (2)")
    )
    assert [(item.type, item.type_properties, item.inline) for item in factory.linked_services.values()] == [
        ("AzureSqlDW", {}, False),
        ("SqlPool", {"database": "Dw"}, True),
    ]


def test_fabric_workspace_is_loaded(load_files):
    (factory,) = load_files(make_fabric_files("sales/")).factories
    assert (factory.name, factory.platform) == ("sales", "fabric")
    copy, notebook = factory.pipelines["load"].activities
    run, lookup = factory.pipelines["report"].activities
    assert (run.callee, run.has_external_callee) == (Reference("Load", {"n": 1}), False)
    assert notebook.type_properties["notebookName"] == "Scoring"
    source, sink, lookup_dataset = (
        factory.datasets[end.name.casefold()] for end in copy.inputs + copy.outputs + lookup.inputs
    )
    assert (sink.inline, sink.type_properties, copy.type_properties["sink"]) == (True, {"table": "t"}, {})
    assert sink.linked_service == lookup_dataset.linked_service == Reference("Bronze")
    external = factory.linked_services[source.linked_service.name]
    assert (external.type, external.type_properties) == ("FabricConnection", {"connection": "c1", "database": "erp"})


def test_inline_stores_with_equal_names_are_distinct(load_files):
    lookups = [
        make_activity(artifact, "Lookup", datasetSettings=make_lakehouse_table("t", artifact)) for artifact in "ab"
    ]
    factory, _ = load_activities(load_files, *lookups)
    assert [item.name for item in factory.linked_services.values()] == ["Bronze", "Bronze (2)"]


def test_external_callees_are_marked(load_files):
    calls = (
        make_activity("Live", "ExecutePipeline", pipeline=make_reference("id-9")),
        make_activity("Old", "InvokePipeline", operationType="InvokeADFPipeline", pipelineName="P"),
    )
    activities = load_files(make_fabric_item("P", "id-1", *calls)).factories[0].pipelines["p"].activities
    assert [(item.callee.name, item.has_external_callee) for item in activities] == [("id-9", False), ("P", True)]


def test_version_1_metadata_is_read(load_files):
    files = make_fabric_item("P", "id-1", make_activity("Run", "ExecutePipeline", pipeline=make_reference("id-2"))) | {
        "x.DataPipeline/pipeline-content.json": {"properties": {}},
        "x.DataPipeline/item.metadata.json": {"displayName": "Older"},
        "x.DataPipeline/item.config.json": {"logicalId": "id-2"},
    }
    assert load_files(files).factories[0].pipelines["p"].activities[0].callee == Reference("Older")


def test_duplicate_pipeline_name_splits_workspaces(load_files):
    export = load_files(make_fabric_files("dev/") | make_fabric_files("prod/"))
    assert [(item.name, len(item.pipelines)) for item in export.factories] == [("dev", 2), ("prod", 2)]


def test_fabric_template_is_loaded(load_files):
    script = make_activity("Run", "Script", {"externalReferences": {"connection": "[parameters('Dw')]"}})
    (factory,) = load_files(
        {"Title.json": make_template({"type": "pipelines", **make_pipeline("P", script)})}
    ).factories
    assert (factory.name, factory.platform, list(factory.linked_services)) == ("Title", "fabric", ["dw"])
