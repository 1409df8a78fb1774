import pytest
from builders import make_activity, make_file, make_lookup, make_pipeline, make_ref, make_writer

SCOPE = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/lake"


def build_blob_trigger(event, **filters):
    arguments = {"name": "@triggerBody().fileName"}
    return {
        "type": "BlobEventsTrigger",
        "typeProperties": {"scope": SCOPE, "events": [f"Microsoft.Storage.{event}"], **filters},
        "pipelines": [{"pipelineReference": make_ref("React"), "parameters": arguments}],
    }


def derive_reaction(derive, trigger, **definitions):
    paths = {"Root": make_file("raw", "", "done.csv"), "Nested": make_file("raw", "in", "done.csv")}
    paths["Other"] = make_file("other", "", "done.csv")
    steps = [make_writer(name, path) for name, path in paths.items()]
    steps += [make_activity(f"Delete {name}", "Delete", dataset=path) for name, path in paths.items()]
    reaction = make_pipeline(
        make_lookup("Read", make_file("raw", "", "@pipeline().parameters.name")), parameters={"name": None}
    )
    return derive({"Fill": make_pipeline(*steps), "React": reaction}, triggers={"OnFile": trigger}, **definitions)


def list_firing_activities(derive, trigger):
    return [edge["producer_activity"] for edge in derive_reaction(derive, trigger).lineage["event_edges"]]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"blobPathEndsWith": "done.csv"}, ["Nested", "Other", "Root"]),
        ({"blobPathEndsWith": "in/done.csv"}, ["Nested"]),
        ({"blobPathEndsWith": "/raw/blobs/done.csv"}, ["Root"]),
        ({"blobPathEndsWith": "/raw/blobs/done.csv", "blobPathBeginsWith": "/other/blobs/"}, []),
        ({"blobPathEndsWith": "done.csv", "blobPathBeginsWith": "/raw/blobs/in/done.csv"}, ["Nested"]),
    ],
)
def test_path_filters_select_the_firing_writes(derive, filters, expected):
    assert list_firing_activities(derive, build_blob_trigger("BlobCreated", **filters)) == expected


@pytest.mark.parametrize(
    ("scope", "lake_url", "expected"),
    [
        (SCOPE, {"type": "AzureKeyVaultSecret", "store": make_ref("Vault"), "secretName": "lake"}, ["Nested"]),
        ("", "https://lake.dfs.core.windows.net", ["Nested"]),
        (SCOPE, "https://other.dfs.core.windows.net", []),
    ],
)
def test_trigger_is_assumed_to_watch_an_account_only_if_an_address_is_unknown(derive, scope, lake_url, expected):
    trigger = build_blob_trigger("BlobCreated", blobPathBeginsWith="/raw/blobs/in/", scope=scope)
    lake = {"type": "AzureBlobFS", "typeProperties": {"url": lake_url}}
    lineage = derive_reaction(derive, trigger, linkedServices={"Lake": lake}).lineage
    assert [edge["producer_activity"] for edge in lineage["event_edges"]] == expected
    assert [entry["activity"] for entry in lineage["assumptions"]] == expected


def test_deletion_fires_a_blob_deleted_trigger(derive):
    trigger = build_blob_trigger("BlobDeleted", blobPathBeginsWith="/raw/blobs/in/")
    assert list_firing_activities(derive, trigger) == ["Delete Nested"]


def test_chaining_trigger_records_its_upstream_pipeline(derive):
    trigger = {
        "type": "ChainingTrigger",
        "typeProperties": {"dependsOn": [make_ref("first")], "runDimension": "day"},
        "pipeline": {"pipelineReference": make_ref("Second")},
    }
    result = derive({"First": make_pipeline(), "Second": make_pipeline()}, triggers={"Chain": trigger})
    assert result.analysis.database.rows("chained_after") == {("Chain", "First")}
    assert [(edge["pipeline"], edge["schedule"]) for edge in result.lineage["trigger_edges"]] == [
        ("Second", "after first")
    ]
