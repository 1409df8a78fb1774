import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from builders import (
    make_activity,
    make_copy,
    make_factory,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
)
from pull.server import FakeCredential, FakeService

from flowx_rules import FlowxError, analyse, findings
from flowx_rules.pull.command import pull_target
from flowx_rules.pull.targets import parse_target

YESTERDAY = (datetime.now(UTC) - timedelta(days=1)).isoformat()


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "live"


@pytest.fixture
def service(example):
    with FakeService("datafactory") as service:
        service.load_git_directory(example)
        yield service


def run_pull(service, directory, run_days=0):
    return pull_target(service.target, directory, FakeCredential(), run_days)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.json")}


@pytest.mark.parametrize(("platform", "scope"), [("datafactory", "management.azure"), ("synapse", "azuresynapse")])
def test_pulled_directory_gives_same_lineage(platform, scope, example, shop, directory):
    credential = FakeCredential()
    with FakeService(platform) as service:
        service.load_git_directory(example)
        pull_target(service.target, directory, credential)
    for key in ("control_edges", "trigger_edges", "data_edges"):
        assert analyse(directory).inventory()["lineage"][key] == shop.inventory()["lineage"][key]
    assert [scope in name for name in credential.scopes] == [True]
    assert {method for method, _ in service.requests} == {"GET"}


def test_notebook_outputs_are_not_stored(directory):
    with FakeService("synapse") as service:
        cell = {"cell_type": "code", "source": ["print(rows)"], "outputs": [{"text": "canary"}]}
        service.lists["/notebooks"] = [{"name": "../Load", "properties": {"cells": [cell]}}]
        run_pull(service, directory)
    (path,) = (directory / "notebook").iterdir()
    assert json.loads(path.read_text())["properties"]["cells"] == [cell | {"outputs": []}]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0.01"}])
def test_throttled_get_and_post_are_retried(service, directory, headers):
    for path in ("/triggers", "/queryPipelineRuns"):
        service.replies[path] = [(429, headers, {"error": {"code": "TooManyPipelineRunQueryRequests"}})]
    run_pull(service, directory, run_days=1)
    assert service.count_requests("/queryPipelineRuns") == 2
    assert any((directory / "trigger").iterdir())


@pytest.mark.parametrize(("status", "advice"), [(401, "az login"), (403, "Reader role"), (404, "resource group")])
def test_error_names_role_or_id(service, directory, status, advice):
    service.replies["/pipelines"] = [(status, {}, {})]
    with pytest.raises(FlowxError, match=advice):
        run_pull(service, directory)


def test_resource_provider_is_never_registered(service, directory):
    message = "The subscription is not registered to use namespace 'Microsoft.DataFactory'"
    service.replies["/pipelines"] = [
        (409, {}, {"error": {"code": "MissingSubscriptionRegistration", "message": message}})
    ]
    with pytest.raises(FlowxError, match="409"):
        run_pull(service, directory)
    assert service.requests == [("GET", "/pipelines")]


@pytest.mark.parametrize("is_redirect", [False, True])
def test_token_is_sent_to_no_other_host(service, directory, is_redirect):
    with FakeService("datafactory") as other:
        url = f"{other.target.endpoint}/pipelines"
        reply = (307, {"Location": url}, {}) if is_redirect else (200, {}, {"value": [], "nextLink": url})
        service.replies["/pipelines"] = [reply]
        with pytest.raises(FlowxError, match=r"307|another host"):
            run_pull(service, directory)
    assert other.requests == []


def test_repeating_page_link_is_an_error(service, directory):
    link = f"{service.target.endpoint}{service.target.path}/pipelines"
    service.replies["/pipelines"] = [(200, {}, {"value": [], "nextLink": link})] * 3
    with pytest.raises(FlowxError, match="do not end"):
        run_pull(service, directory)


def test_interrupted_pull_resumes(service, directory):
    service.replies["/triggers"] = [(400, {}, {})]
    with pytest.raises(FlowxError, match="resume"):
        run_pull(service, directory)
    request_count = service.count_requests("/pipelines")
    run_pull(service, directory)
    assert service.count_requests("/pipelines") == request_count
    assert len(list((directory / "pipeline").iterdir())) == 11


def test_second_pull_deletes_removed_definitions_and_keeps_other_files(service, directory):
    run_pull(service, directory)
    (directory / "notes.txt").write_text("mine")
    removed = service.lists["/pipelines"].pop()["name"]
    run_pull(service, directory)
    assert not (directory / "pipeline" / f"{removed}.json").exists()
    assert (directory / "notes.txt").read_text() == "mine"


def test_edited_file_is_not_overwritten(service, directory):
    run_pull(service, directory)
    (directory / "pipeline/Ingest.json").write_text("edited")
    with pytest.raises(FlowxError, match=r"Ingest\.json: `pull` did not write"):
        run_pull(service, directory)
    assert (directory / "pipeline/Ingest.json").read_text() == "edited"


def test_foreign_directory_is_refused(service, directory, tmp_path):
    run_pull(service, directory)
    before = read_tree(tmp_path)
    with FakeService("synapse") as other, pytest.raises(FlowxError, match="another factory"):
        run_pull(other, directory)
    with pytest.raises(FlowxError, match="new or empty directory"):
        run_pull(service, tmp_path)
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize(
    "text", ["shop", "https://shop.dev.azuresynapse.net.example.org", "http://a.dev.azuresynapse.net"]
)
def test_invalid_target_is_refused(text):
    with pytest.raises(FlowxError, match="Fabric workspace id"):
        parse_target(text)


def load_loop_factory(service):
    target = make_table("@pipeline().parameters.schema", "@item().name")
    loop = make_for_each(
        "Loop", "@activity('Rows').output.value", make_copy("Put", make_ref("Feed"), target), after=["Rows"]
    )
    pipelines = {
        "Top": make_pipeline(
            make_lookup("Rows", make_table("ctl", "jobs")), loop, parameters={"schema": None, "note": None}
        ),
        "Use": make_pipeline(make_lookup("Orders", make_table("stg", "orders"))),
    }
    for resource in make_factory(pipelines)["resources"]:
        definition = {"name": resource["name"].partition("/")[2], "properties": resource["properties"]}
        service.lists.setdefault(f"/{resource['type'].rpartition('/')[2].lower()}", []).append(definition)


def add_run(service, run_id, schema="stg"):
    parameters = {"schema": schema, "note": f"canary {run_id}"}
    origin = {"name": "canary@example.org", "invokedByType": "Manual"}
    run = {"runId": run_id, "pipelineName": "Top", "status": "Succeeded", "runStart": YESTERDAY, "message": "canary"}
    service.lists.setdefault("/queryPipelineRuns", []).append(run | {"parameters": parameters, "invokedBy": origin})
    rows = [{"name": "orders", "password": "canary", "salary": "canary"}, {"name": "Server=a;Password=canary"}]
    prefix = "/pipelines/Top" if service.target.platform == "synapse" else ""
    common = {"status": "Succeeded", "input": {"query": "canary"}}
    service.lists[f"{prefix}/pipelineruns/{run_id}/queryActivityruns"] = [
        common
        | {"activityRunId": f"{run_id}a", "activityName": "Rows", "activityType": "Lookup", "output": {"value": rows}},
        common
        | {"activityRunId": f"{run_id}b", "activityName": "Loop", "activityType": "ForEach", "output": {"x": "canary"}},
        common
        | {"activityRunId": f"{run_id}c", "activityName": "Put", "activityType": "Copy", "output": {"rowsCopied": 7}},
    ]


@pytest.mark.parametrize("platform", ["datafactory", "synapse"])
def test_runs_are_sampled_and_reduced_and_resolve_loop(platform, directory):
    with FakeService(platform) as service:
        load_loop_factory(service)
        for number, schema in enumerate(["stg", "stg", "stg", "dw"]):
            add_run(service, f"r{number}", schema)
        assert run_pull(service, directory, run_days=7).run_counts == (4, 2)
    assert [path for path, content in read_tree(directory).items() if b"canary" in content] == []
    analysis = analyse(directory)
    assert analysis.query('activity_runs("Top", "Put", Count, _, _, _, Rows)') == [{"Count": 2, "Rows": 14}]
    assert {"never-run", "manual-only"} <= {finding["id"] for finding in findings(analysis)}
    edges = analysis.inventory()["lineage"]["data_edges"]
    assert ("Put", "Orders", "observed") in [
        (edge["producer_activity"], edge["consumer_activity"], edge["match_kind"]) for edge in edges
    ]


def test_older_history_is_kept(directory):
    with FakeService("datafactory") as service:
        load_loop_factory(service)
        add_run(service, "expired")
        add_run(service, "kept")
        run_pull(service, directory, run_days=7)
        service.lists["/queryPipelineRuns"].pop(0)
        add_run(service, "new")
        run_pull(service, directory, run_days=7)
    assert analyse(directory).query('pipeline_runs("Top", Count, _, _, _)') == [{"Count": 3}]


def build_definition(content, path="pipeline-content.json"):
    return {
        "definition": {"parts": [{"path": path, "payload": base64.b64encode(json.dumps(content).encode()).decode()}]}
    }


def test_fabric_workspace_with_long_running_operation_and_jobs(directory):
    invoke = make_activity("Run", "InvokePipeline", pipelineId="id-child", operationType="InvokeFabricPipeline")
    with FakeService("fabric") as service, FakeService("fabric") as regional:
        service.lists["/items"] = [
            {"id": "id-parent", "type": "DataPipeline", "displayName": "Parent"},
            {"id": "id-child", "type": "DataPipeline", "displayName": "Child"},
            {"id": "id-notebook", "type": "Notebook", "displayName": "Load"},
            {"id": "id-lake", "type": "Lakehouse", "displayName": "Lake"},
        ]
        accepted = {"Location": f"{regional.target.endpoint}/v1/operations/7", "Retry-After": "0"}
        job = {"id": "j1", "status": "Completed", "invokeType": "Scheduled", "startTimeUtc": YESTERDAY}
        service.lists["/items/id-parent/jobs/instances"] = [job]
        service.replies = {
            "/items/id-parent/getDefinition": [(200, {}, build_definition({"properties": make_pipeline(invoke)}))],
            "/items/id-notebook/getDefinition": [(200, {}, build_definition("", "../../../escape.py"))],
            "/items/id-child/getDefinition": [(202, accepted, None)],
            "/v1/operations/7": [(200, accepted, {"status": "Running"}), (200, {}, {"status": "Succeeded"})],
            "/v1/operations/7/result": [(200, {}, build_definition({"properties": make_pipeline()}))],
            "/datapipelines/pipelineruns/j1/queryactivityruns": [
                (200, {}, [{"pipelineName": "id-parent", "activityName": "Run", "status": "Failed"}])
            ],
        }
        run_pull(service, directory, run_days=7)
    analysis = analyse(directory)
    assert analysis.query("calls(Caller, _, Callee, _)") == [{"Caller": "Parent", "Callee": "Child"}]
    assert analysis.query('activity_runs("Parent", "Run", 1, Failures, _, _, _)') == [{"Failures": 1}]
    assert [path.is_relative_to(directory / "Load.Notebook") for path in directory.parent.rglob("escape.py")] == [True]
    assert regional.requests == []
