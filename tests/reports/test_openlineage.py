"""OpenLineage events: their structure, their dataset names and the column lineage facet."""

import json

import pytest
from builders import make_copy, make_dataset, make_file, make_lookup, make_pipeline, make_ref, make_table, make_writer
from openlineage.client import event_v2, facet_v2
from openlineage.client.serde import Serde

from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.openlineage import render_job_events

COLUMN_LINEAGE = facet_v2.column_lineage_dataset
JOB_FACET_CLASSES = {
    "jobType": facet_v2.job_type_job.JobTypeJobFacet,
    "documentation": facet_v2.documentation_job.DocumentationJobFacet,
}


def index_events_by_job(analysis):
    return {event["job"]["name"]: event for event in json.loads(render_job_events(ReportModel(analysis)))}


def build_facet(facet_class, _producer, _schemaURL, **content):
    return facet_class(producer=_producer, **content)


def build_input_field(transformations, **field):
    entries = [COLUMN_LINEAGE.Transformation(**transformation) for transformation in transformations]
    return COLUMN_LINEAGE.InputField(transformations=entries, **field)


def build_column_lineage(fields, dataset, **properties):
    columns = {
        name: COLUMN_LINEAGE.Fields([build_input_field(**field) for field in column["inputFields"]])
        for name, column in fields.items()
    }
    indirect_fields = [build_input_field(**field) for field in dataset]
    return build_facet(COLUMN_LINEAGE.ColumnLineageDatasetFacet, fields=columns, dataset=indirect_fields, **properties)


def build_output(facets=(), **name):
    return event_v2.OutputDataset(facets={key: build_column_lineage(**facets[key]) for key in facets}, **name)


def rebuild_event(event):
    """Build `event` from the classes that OpenLineage generates from its schema, which reject unknown fields."""
    facets = {name: build_facet(JOB_FACET_CLASSES[name], **facet) for name, facet in event["job"]["facets"].items()}
    return event_v2.JobEvent(
        eventTime=event["eventTime"],
        producer=event["producer"],
        job=event_v2.Job(**event["job"] | {"facets": facets}),
        inputs=[event_v2.InputDataset(**name) for name in event["inputs"]],
        outputs=[build_output(**output) for output in event["outputs"]],
    )


def parse_without_empty_values(text):
    return json.loads(text, object_hook=lambda pairs: {key: value for key, value in pairs.items() if value})


def summarize_fields(fields):
    return [
        (field["field"], transformation["type"], transformation["subtype"])
        for field in fields
        for transformation in field["transformations"]
    ]


def test_events_match_official_client_serialization(estate):
    events = list(index_events_by_job(estate).values())
    assert all(facet in json.dumps(events) for facet in ("columnLineage", "documentation"))
    for event in events:
        serialized = Serde.to_json(rebuild_event(event))
        assert parse_without_empty_values(serialized) == parse_without_empty_values(json.dumps(event))


def test_wildcard_input_and_columns_use_producer_dataset_name(shop):
    events = index_events_by_job(shop)
    (landed,) = events["LoadOrders.Stage"]["inputs"]
    assert landed.items() <= next(
        output.items() for output in events["CopyTable.Land changes"]["outputs"] if output["name"] == landed["name"]
    )
    (staged,) = events["LoadOrders.Stage"]["outputs"]
    (source,) = staged["facets"]["columnLineage"]["fields"]["amount"]["inputFields"]
    assert (source["namespace"], source["name"], source["field"]) == (*landed.values(), "Amount")


def test_column_facet_has_transformation_types(estate):
    events = index_events_by_job(estate)
    facets = {output["name"]: output["facets"]["columnLineage"] for output in events["Mart.Build"]["outputs"]}
    orders, sales = facets["shop.dw.orders"], facets["shop.mart.sales"]
    assert summarize_fields(orders["fields"]["units"]["inputFields"]) == [("quantity", "DIRECT", "TRANSFORMATION")]
    assert summarize_fields(orders["dataset"]) == [("region", "INDIRECT", "FILTER")]
    assert summarize_fields(sales["fields"]["total"]["inputFields"]) == [("units", "DIRECT", "AGGREGATION")]
    assert '"*"' not in json.dumps(events)


def test_input_remains_when_producer_is_excluded(analysed):
    pipelines = {
        "Land": make_pipeline(make_writer("Write", make_file("raw", "in", "a.csv"))),
        "Load": make_pipeline(make_copy("Copy", make_file("raw", "in"), make_table("dw", "t"))),
    }
    (event,) = index_events_by_job(analysed(pipelines, exclude=["Land"])).values()
    assert event["inputs"] == [{"namespace": "abfss://raw@lake.dfs.core.windows.net", "name": "/in"}]


def test_reader_in_another_letter_case_uses_the_writers_name(analysed):
    pipelines = {
        "Load": make_pipeline(
            make_writer("Write", make_table("Dw", "Orders")), make_lookup("Read", make_table("DW", "ORDERS"))
        )
    }
    events = index_events_by_job(analysed(pipelines))
    names = [events["Load.Read"]["inputs"][0]["name"], events["Load.Write"]["outputs"][0]["name"]]
    assert names[0] == names[1] != names[1].lower()


def test_fully_dynamic_name_is_omitted_and_documented(analysed):
    dynamic_table = make_table("@pipeline().parameters.S", "@pipeline().parameters.T")
    analysis = analysed({"Any": make_pipeline(make_lookup("Read", dynamic_table), parameters={"S": None, "T": None})})
    (event,) = index_events_by_job(analysis).values()
    assert event["inputs"] == []
    assert "run_time_location" in event["job"]["facets"]["documentation"]["description"]


FILE = {"location": {"container": "raw", "folderPath": "in", "fileName": "a.csv"}}
TABLE = {"schema": "dw", "table": "t"}
SERVER = {"server": "db.example.org", "database": "shop"}
BLOB = {"serviceEndpoint": "https://acct.blob.core.windows.net"}
COSMOS = {"accountEndpoint": "https://c.documents.azure.com:443/", "database": "shop"}
FABRIC_ENDPOINT = "abc-def.datawarehouse.fabric.microsoft.com"
SERVERLESS_ENDPOINT = "ws-ondemand.sql.azuresynapse.net"
KUSTO = {"endpoint": "https://k.kusto.windows.net", "database": "shop"}


@pytest.mark.parametrize(
    ("type_", "service", "settings", "expected"),
    [
        ("AzureBlobFS", BLOB, FILE, "abfss://raw@acct.dfs.core.windows.net /in/a.csv"),
        ("AzureBlobStorage", BLOB, FILE, "wasbs://raw@acct.blob.core.windows.net in/a.csv"),
        ("AmazonS3", {}, FILE, "s3://raw in/a.csv"),
        ("GoogleCloudStorage", {}, FILE, "gs://raw in/a.csv"),
        ("SqlServer", SERVER, TABLE, "mssql://db.example.org:1433 shop.dw.t"),
        ("SqlServer", SERVER | {"server": "db.example.org,14"}, TABLE, "mssql://db.example.org:14 shop.dw.t"),
        ("AzureSqlDW", SERVER, TABLE, "sqlserver://db.example.org:1433 dw.t"),
        ("PostgreSqlV2", SERVER, TABLE, "postgres://db.example.org:5432 shop.dw.t"),
        ("MySql", SERVER, {"table": "t"}, "mysql://db.example.org:3306 shop.t"),
        ("Oracle", {"server": "db.example.org:1521/erp"}, TABLE, "oracle://db.example.org:1521 erp.DW.T"),
        ("SnowflakeV2", {"accountIdentifier": "org-a", "database": "SHOP"}, TABLE, "snowflake://org-a SHOP.dw.t"),
        (
            "SnowflakeV2",
            {"accountIdentifier": "xy1.us-east-1", "database": "S"},
            TABLE,
            "snowflake://xy1.us-east-1.aws S.dw.t",
        ),
        ("SnowflakeV2", {"accountIdentifier": "xy1", "database": "S"}, TABLE, "snowflake://xy1.us-west-1.aws S.dw.t"),
        (
            "SnowflakeV2",
            {"accountIdentifier": "xy1.east-us-2.azure", "database": "S"},
            TABLE,
            "snowflake://xy1.east-us-2.azure S.dw.t",
        ),
        (
            "SqlServer",
            SERVER | {"database": "Shop"},
            {"schema": "Dw", "table": "T"},
            "mssql://db.example.org:1433 Shop.Dw.T",
        ),
        (
            "AzureSqlDatabase",
            {"server": FABRIC_ENDPOINT, "database": "Sales"},
            TABLE,
            f"fabric-warehouse://{FABRIC_ENDPOINT} Sales.dw.t",
        ),
        (
            "AzureSqlDW",
            {"server": SERVERLESS_ENDPOINT, "database": "lake"},
            TABLE,
            f"sqlserver://{SERVERLESS_ENDPOINT}:1433 lake.dw.t",
        ),
        ("CosmosDb", COSMOS, {"collectionName": "t"}, "azurecosmos://c.documents.azure.com/dbs/shop colls/t"),
        ("AzureDataExplorer", KUSTO, {"table": "t"}, "azurekusto://k.kusto.windows.net shop/t"),
        ("SqlServer", {}, TABLE, "linkedservice:Store dw.t"),
    ],
)
def test_dataset_names_follow_conventions(analysed, type_, service, settings, expected):
    analysis = analysed(
        {"Load": make_pipeline(make_writer("Write", make_ref("Sink")))},
        {
            "linkedServices": {"Store": {"type": type_, "typeProperties": service}},
            "datasets": {"Sink": make_dataset("Any", "Store", **settings)},
        },
    )
    (output,) = index_events_by_job(analysis)["Load.Write"]["outputs"]
    assert f"{output['namespace']} {output['name']}" == expected
