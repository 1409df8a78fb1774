import csv
import io
import json

import pytest
from builders import (
    make_call,
    make_factory,
    make_lookup,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from flowx_rules import FlowxError, analyse, findings
from flowx_rules.insights.brief import build_brief
from flowx_rules.loaders.run_history.aggregation import HistoryBuilder
from flowx_rules.loaders.run_history.log_analytics import parse_table
from flowx_rules.loaders.run_history.rest_replies import parse_reply

STATISTICS = "pipeline_runs(Pipeline, Count, Failures, Last, Median)"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    pipelines = {
        "Nightly": make_pipeline(make_call("Run", "Load")),
        "Load": make_pipeline(
            make_lookup("Rows", make_table("ctl", "jobs")), make_writer("Put", make_table("dw", "orders"))
        ),
        "Repair": make_pipeline(),
        "Unused": make_pipeline(),
        "Paused": make_pipeline(),
    }
    triggers = {"Night": make_schedule("Nightly"), "Off": make_schedule("Paused") | {"runtimeState": "Stopped"}}
    return save_template(tmp_path_factory.mktemp("export"), make_factory(pipelines, triggers=triggers))


@pytest.fixture
def analyse_runs(export, tmp_path):
    def analyse_file(content, name="runs.json", encoding="utf-8"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
        return analyse(export, runs=tmp_path)

    return analyse_file


def build_run(run_id, name, status="Succeeded", day=1, seconds=60, origin=("Manual", "Manual")):
    return {
        "runId": run_id,
        "pipelineName": name,
        "status": status,
        "runStart": f"2026-12-{day:02}T02:00:00.1234567Z",
        "durationInMs": seconds * 1000,
        "invokedBy": {"invokedByType": origin[0], "name": origin[1], "id": None},
        "parameters": None,
    }


def build_table(rows, delimiter=","):
    text = io.StringIO()
    header = ["TimeGenerated [UTC]", "RunId", "PipelineName", "Status", "Start [UTC]", "End [UTC]", "Parameters"]
    csv.writer(text, delimiter=delimiter).writerows([["Query results"], [], header, *(["", *row] for row in rows), []])
    return text.getvalue()


@pytest.mark.parametrize("wrap", [list, lambda runs: {"continuationToken": None, "value": runs}])
def test_statistics_count_each_run_once(analyse_runs, wrap):
    runs = [build_run("a", "load"), build_run("b", "Load", "Failed", 3, 10), build_run("c", "Load", day=2, seconds=500)]
    assert analyse_runs(wrap([*runs, runs[0]])).query(STATISTICS) == [
        {"Pipeline": "Load", "Count": 3, "Failures": 1, "Last": "2026-12-03T02:00:00Z", "Median": 60}
    ]


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2026-12-13T14:00:00Z", "2026-12-13T14:01:30Z"),
        ("12/13/2026, 2:00:00.000 PM", "12/13/2026, 2:01:30.000 PM"),
        ("13.12.2026, 14:00:00,000", "13.12.2026, 14:01:30,000"),
    ],
)
def test_log_analytics_export_keeps_final_row_of_run(analyse_runs, delimiter, encoding, start, end):
    rows = [["a", "Load", "Failed", start, end, '{"city": "Zürich"}'], ["a", "Load", "InProgress", start, "", ""]]
    analysis = analyse_runs(build_table(rows, delimiter), "runs.csv", encoding)
    assert analysis.query(STATISTICS) == [
        {"Pipeline": "Load", "Count": 1, "Failures": 1, "Last": "2026-12-13T14:00:00Z", "Median": 90}
    ]
    assert [run.parameters for (run,) in analysis.fact_source.history.runs.values()] == [{"city": "Zürich"}]
    assert analysis.warnings == []


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"value": [{"runId": "a", "pipel', "runs.json", "not a complete JSON list"),
        ([build_run("a", "Deleted")], "runs.json", "`Deleted`"),
        ([{"pipelineName": "Load", "activityName": "Renamed"}], "runs.json", "`Load/Renamed`"),
        ([{"name": "x"}], "runs.json", "holds no pipeline run"),
        ("a,b\n1,2\n", "runs.csv", "PipelineName"),
        (build_table([["a", "Load", "Failed", "1/2/2026, 2:00:00 AM", "", ""]]), "runs.csv", "day-first"),
        (build_table([["a", "Load", "Failed", "", "", '{"cut": "sho']]), "runs.csv", "cut short"),
        (
            {
                "pipelineName": "Load",
                "activityName": "Rows",
                "activityType": "Lookup",
                "status": "Succeeded",
                "output": {"SecureOutput": "**********"},
            },
            "runs.json",
            "secure",
        ),
    ],
)
def test_unusable_history_costs_one_warning(analyse_runs, content, name, message):
    (warning,) = analyse_runs(content, name).warnings
    assert message in warning


@pytest.mark.parametrize("content", [[{}] * 9, {"value": [{}] * 9}, {"parameters": {"a": [[]] * 9}}])
def test_file_with_too_many_containers_is_not_decoded(analyse_runs, monkeypatch, content):
    monkeypatch.setattr("flowx_rules.limits.HISTORY_FILE_CONTAINERS", 8)
    (warning,) = analyse_runs(content).warnings
    assert "runs.json: more than the limit of 8 JSON objects and arrays" in warning


def test_missing_path_is_an_error(export, tmp_path):
    with pytest.raises(FlowxError, match=r"--runs: .*no such file"):
        analyse(export, runs=tmp_path / "absent")


def test_brief_shows_run_statistics(analyse_runs):
    brief = build_brief(analyse_runs([build_run("a", "Load", "Failed")]))
    runs = {pipeline["name"]: pipeline["runs"] for pipeline in brief["pipelines"]}
    assert runs["Load"] == "1, 1 failed, last 2026-12-01T02:00:00Z, median 60 s"
    assert runs["Unused"] == "none from 2026-12-01 to 2026-12-01"


def list_history_findings(analysis):
    ids = ("never-run", "manual-only", "failing-trigger")
    return {(finding["id"], finding["name"]) for finding in findings(analysis) if finding["id"] in ids}


def test_lint_reports_unused_manual_and_failing(analyse_runs, export):
    night = ("ScheduleTrigger", "Night")
    runs = [build_run("a", "Nightly", "Failed", origin=night), build_run("b", "Repair")]
    unused = {("never-run", "Unused"), ("never-run", "Paused")}
    assert list_history_findings(analyse_runs(runs)) == {
        ("failing-trigger", "Night"),
        ("manual-only", "Repair"),
        *unused,
    }
    runs += [build_run("c", "Nightly", origin=night), build_run("d", "Repair", origin=("PipelineActivity", "Run"))]
    assert list_history_findings(analyse_runs(runs)) == unused
    assert list_history_findings(analyse(export)) == set()


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(["Load", "Rows", "Lookup", "Copy"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.sampled_from(["value", "rowsCopied"]), values),
    max_leaves=4,
)
FIELDS = ["status", "runStart", "durationInMs", "parameters", "invokedBy", "activityName", "activityType", "output"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), JSON_VALUES, max_size=4), st.text(max_size=30))
def test_arbitrary_fields_give_history_or_error(shop, fields, cell):
    builder = HistoryBuilder(shop.export)
    try:
        builder.add_page(parse_table(f"RunId,PipelineName,Start,Parameters\nb,Ingest,{cell}", "t", []), "t", None)
        builder.add_page(parse_reply(json.dumps({"runId": "a", "pipelineName": "Ingest", **fields}), "r"), "r", None)
    except FlowxError as error:
        assert str(error).startswith(("r:", "t:"))
    else:
        assert builder.build_history().pipeline_statistics["Ingest"].run_count >= 1


@pytest.mark.parametrize("name", ["runs.json", "runs.csv"])
def test_history_past_the_limit_is_refused(analyse_runs, monkeypatch, name):
    monkeypatch.setattr("flowx_rules.limits.HISTORY_RUNS", 2)
    contents = {
        "runs.json": [build_run(run_id, "Load") for run_id in "abcd"],
        "runs.csv": build_table([[run_id, "Load"] for run_id in "abcd"]),
    }
    with pytest.raises(FlowxError, match=f"{name}: the history has more than the limit of 2 runs"):
        analyse_runs(contents[name], name)
