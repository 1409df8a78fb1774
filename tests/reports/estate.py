"""A factory with an instance of everything that a report shows."""

from builders import (
    make_activity,
    make_call,
    make_copy,
    make_factory,
    make_file,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)

from flowx_rules.analysis import analyse

NOTEBOOK_COUNT = 130
HUB_TARGET_COUNT = 30
LONG_DIRECTORY = "exports/partners/international/wholesale/quarterly/statements"

_RULES = """
declared_operational("log.*").
history_period("Master", "2031-03-01", "2031-03-30").
history_period("Mart", "2031-03-01", "2031-03-30").
pipeline_runs("Master", 30, 2, "2031-03-30T14:10:00Z", 600).
activity_runs("Stage", "Load", 30, 0, "2031-03-30T14:12:00Z", 40, 12345).
"""


def build_daily_trigger(state, hour, minute):
    recurrence = {
        "frequency": "Day",
        "interval": 1,
        "startTime": "2030-01-01T00:00:00",
        "timeZone": "GMT Standard Time",
        "schedule": {"hours": [hour], "minutes": [minute]},
    }
    return make_schedule("Master") | {"runtimeState": state, "typeProperties": {"recurrence": recurrence}}


def build_script(name, text, after=()):
    return make_activity(name, "Script", after, service="Warehouse", scripts=[{"type": "NonQuery", "text": text}])


def build_notebook(name, path):
    return make_activity(name, "DatabricksNotebook", service="Spark", notebookPath=path)


def build_pipelines():
    mapping = {"mappings": [{"source": {"name": "Qty"}, "sink": {"name": "quantity"}}]}
    on_failure = {"dependsOn": [{"activity": "Land", "dependencyConditions": ["Failed"]}]}
    watermark = make_file("state", "watermarks", "@concat(pipeline().parameters.Table, '.csv')")
    hub_statements = (f"INSERT INTO fan.t{index} SELECT * FROM hub.source" for index in range(HUB_TARGET_COUNT))
    return {
        "Master": make_pipeline(
            make_call("Mart", "Mart", after=["Each"]),
            make_for_each(
                "Each",
                "@createArray(1)",
                make_if(
                    "Check",
                    "@pipeline().parameters.Full",
                    [make_call("Stage", "Stage")],
                    [make_lookup("Peek", make_table("ref", "x"))],
                ),
                after=["Land"],
            ),
            make_call("Land", "Land"),
            build_notebook("Alert", "/Shared/alert") | on_failure,
            make_call("Old", "Land") | {"state": "Inactive"},
            parameters={"Full": None},
        ),
        "Land": make_pipeline(
            make_writer("Orders", make_file("raw", "in", "orders.csv")),
            make_writer("Log", make_table("log", "runs")),
            make_writer("Save mark", watermark),
            parameters={"Table": None},
        ),
        "Stage": make_pipeline(
            make_copy("Load", make_file("raw", "in"), make_table("stg", "orders"), translator=mapping),
            make_lookup("Last mark", watermark),
            make_copy("Audit", make_table("log", "runs"), make_table("dw", "audit")),
            parameters={"Table": None},
        ),
        "Mart": make_pipeline(
            build_script(
                "Build",
                "INSERT INTO dw.orders (units) SELECT quantity * 2 FROM stg.orders WHERE region = 'north';"
                "INSERT INTO mart.sales (total) SELECT SUM(units) FROM dw.orders;"
                "INSERT INTO dw.other (id) SELECT id FROM stg.other;",
            ),
            make_copy(
                "North", make_table("mart", "sales"), make_file("out", f"{LONG_DIRECTORY}/north/current", "sales.csv")
            ),
            make_copy(
                "South", make_table("mart", "sales"), make_file("out", f"{LONG_DIRECTORY}/south/current", "sales.csv")
            ),
            make_activity(
                "Refresh", "SqlServerStoredProcedure", service="Warehouse", storedProcedureName="etl.refresh_all"
            ),
        ),
        "Hub": make_pipeline(build_script("Fan out", ";".join(hub_statements))),
        "Notebooks": make_pipeline(
            *(build_notebook(f"Run {index}", f"/Shared/job_{index}") for index in range(NOTEBOOK_COUNT))
        ),
        "Two unknowns": make_pipeline(
            make_activity(
                "Both",
                "Script",
                service="Warehouse",
                scripts=[{"type": "NonQuery", "text": "EXEC etl.first_unknown; EXEC etl.second_unknown"}],
            )
        ),
    }


def analyse_estate(directory, extra_pipelines=(), **options):
    triggers = {"Daily_0900": build_daily_trigger("Started", 14, 10), "Evening": build_daily_trigger("Stopped", 21, 0)}
    spark = {"type": "AzureDatabricks", "typeProperties": {"domain": "https://spark.example.org"}}
    template = make_factory(
        build_pipelines() | dict(extra_pipelines), triggers=triggers, linkedServices={"Spark": spark}
    )
    rules = directory / "estate.dl"
    rules.write_text(_RULES)
    return analyse(save_template(directory, template), rules=[rules], engine="compiled", **options)
