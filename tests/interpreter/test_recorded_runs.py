import json

import pytest
from builders import make_call, make_file, make_for_each, make_lookup, make_pipeline, make_table, make_writer

from flowx_rules.symbolic.date_detection import replace_dates
from flowx_rules.symbolic.rendering import render_shape

TIMES = {"runStart": "2026-12-01T02:00:00Z", "runEnd": "2026-12-01T02:05:00Z", "status": "Succeeded"}
LOOP = make_pipeline(
    make_lookup("Rows", make_table("ctl", "jobs")),
    make_for_each(
        "Loop", "@activity('Rows').output.value", make_call("Call", "Child", x="@item().name"), after=["Rows"]
    ),
)
CHILD = make_pipeline(make_writer("Write", make_table("stg", "@pipeline().parameters.x")), parameters={"x": None})
FILE_WRITER = make_pipeline(
    make_writer("Write", make_file("raw", "@pipeline().parameters.x", "a.csv")), parameters={"x": None}
)


@pytest.fixture
def derive_with_runs(derive, tmp_path_factory):
    """Each run of the pipeline `Load` is a pair of its parameters and the outputs of its Lookup `Rows`."""

    def run(pipelines, runs):
        pipeline_runs, activity_runs = [], []
        for index, (parameters, outputs) in enumerate(runs):
            pipeline_runs.append({"runId": f"r{index}", "pipelineName": "Load", "parameters": parameters, **TIMES})
            lookup = {"pipelineRunId": f"r{index}", "pipelineName": "Load", "activityName": "Rows", **TIMES}
            activity_runs += [
                {**lookup, "activityType": "Lookup", "activityRunId": f"a{index}-{number}", "output": output}
                for number, output in enumerate(outputs)
            ]
        directory = tmp_path_factory.mktemp("runs")
        (directory / "pipelines.json").write_text(json.dumps({"value": pipeline_runs}))
        (directory / "activities.json").write_text(json.dumps({"value": activity_runs}))
        return derive(pipelines, options={"runs": [directory]})

    return run


def build_output(*names):
    return {"count": len(names), "value": [{"name": name} for name in names]}


def test_recorded_rows_add_observed_edges_and_keep_static_ones(derive_with_runs):
    report = make_pipeline(
        make_lookup("Orders", make_table("stg", "orders")), make_writer("Jobs", make_table("ctl", "jobs"))
    )
    runs = [({}, [build_output("orders")]), ({}, [build_output("orders", "stock")])]
    result = derive_with_runs({"Load": LOOP, "Child": CHILD, "Report": report}, runs)
    assert result.list_locations("writes", "Write") == ["stg.<P>", "stg.orders", "stg.stock"]
    assert {"Jobs > Rows: identity", "Write > Orders: observed"} <= set(result.edges)


def test_lookup_with_several_outputs_in_one_run_stays_symbolic(derive_with_runs):
    result = derive_with_runs({"Load": LOOP, "Child": CHILD}, [({}, [build_output("a"), build_output("b")])])
    assert result.list_locations("writes", "Write") == ["stg.<P>"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("sales/2026/12/0{}", "raw/sales/<P>/<P>/<P>/a.csv"),
        ("sales/1000{}", "raw/sales/<P>/a.csv"),
        ("sales/6a1f0c52-0050-4c1e-9d55-3b7e2f9a005{}", "raw/sales/<P>/a.csv"),
        ("sales/6a1f0c52-0050-4c1e-9d55-3b7e2f9a0050", "raw/sales/6a1f0c52-0050-4c1e-9d55-3b7e2f9a0050/a.csv"),
    ],
)
def test_runs_that_differ_in_dates_or_ids_give_one_location(derive_with_runs, template, expected):
    result = derive_with_runs({"Load": FILE_WRITER}, [({"x": template.format(day)}, []) for day in (1, 2, 3)])
    assert result.list_locations("writes", "Write") == ["raw/<P>/a.csv", expected]


def test_recorded_credentials_are_slots(derive_with_runs):
    loop = make_for_each(
        "Loop",
        "@activity('Rows').output.value",
        make_writer("Row", make_table("stg", "@item().apiKey")),
        after=["Rows"],
    )
    by_parameter = make_writer("Parameter", make_table("stg", "@pipeline().parameters.db_pass"))
    load = make_pipeline(
        make_lookup("Rows", make_table("ctl", "jobs")), loop, by_parameter, parameters={"db_pass": None}
    )
    result = derive_with_runs({"Load": load}, [({"db_pass": "walrus"}, [{"value": [{"apiKey": "walrus"}]}])])
    assert result.list_locations("writes", "Row") == result.list_locations("writes", "Parameter") == ["stg.<P>"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-12-01T02:00:00.1234567Z", "<yyyy>-<MM>-<dd>T<HH>:<mm>:<ss>.<fffffff>Z"),
        ("orders_20261201.csv", "orders_<yyyy><MM><dd>.csv"),
        ("orders_20261201020304.csv", "orders_<yyyy><MM><dd><HH><mm><ss>.csv"),
        ("year=2026/month=12/day=01/a", "year=<yyyy>/month=<MM>/day=<dd>/a"),
        ("12/01/2026 02:00:00", "<MM>/<dd>/<yyyy> <HH>:<mm>:<ss>"),
        ("sales/2026/12", "sales/<yyyy>/<MM>"),
        ("census_2020", "census_2020"),
        ("120261201", "120261201"),
    ],
)
def test_dates_become_date_slots(text, expected):
    assert render_shape(replace_dates(text, "origin")) == expected


@pytest.mark.parametrize(("key", "expected"), [("ApiKey", ["stg.<P>"]), ("Target", ["stg.<P>", "stg.walrus"])])
def test_value_column_is_credential_if_query_selects_one(derive_with_runs, key, expected):
    lookup = make_lookup(
        "Rows", make_table("ctl", "jobs"), sqlReaderQuery=f"SELECT value FROM ctl.settings WHERE name = '{key}'"
    )
    load = make_pipeline(
        lookup, make_writer("Write", make_table("stg", "@activity('Rows').output.firstRow.value"), after=["Rows"])
    )
    result = derive_with_runs({"Load": load}, [({}, [{"firstRow": {"value": "walrus"}}])])
    assert result.list_locations("writes", "Write") == expected


def test_unread_columns_make_no_run_distinct(derive_with_runs, caplog):
    caplog.set_level("DEBUG", logger="flowx_rules.interpreter.factory")
    runs = [({}, [{"value": [{"name": "orders", "note": note}]}]) for note in "abcd"]
    result = derive_with_runs({"Load": LOOP, "Child": CHILD}, runs)
    assert result.list_locations("writes", "Write") == ["stg.<P>", "stg.orders"]
    assert sum(message.endswith(": Load") for message in caplog.messages) == 2
