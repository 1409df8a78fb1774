"""Discovery of SQL in a repository, and its attachment to stores."""

import json
import zipfile

import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_factory,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
    save_template,
)

import flowx_rules
from flowx_rules import FlowxError, analyse

LOAD = "CREATE PROCEDURE etl.load AS INSERT dw.{0} SELECT * FROM stg.{0}\n"
PUBLISH_PROFILE = "<P><PropertyGroup><TargetDatabaseName>Shop</TargetDatabaseName></PropertyGroup></P>"
SOURCE = {"type": "SqlServer", "typeProperties": {"server": "erp.example.org", "database": "erp"}}
SOURCE_TABLE = make_dataset("SqlServerTable", "Source", schema="dbo", table="customers")


def run_procedure(name="etl.load", service="Warehouse", activity_name="Run", **arguments):
    parameters = {key: {"value": value} for key, value in arguments.items()}
    return make_activity(
        activity_name,
        "SqlServerStoredProcedure",
        service=service,
        storedProcedureName=name,
        storedProcedureParameters=parameters,
    )


def make_project(*items):
    return f'<Project xmlns="urn:msbuild"><ItemGroup>{"".join(items)}</ItemGroup></Project>'


class Repository:
    def __init__(self, directory):
        self.directory = directory

    def add_files(self, files):
        for path, content in files.items():
            (self.directory / path).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    def analyze(self, files, *activities, pipelines=None, options=None, **definitions):
        self.add_files(files)
        (self.directory / "adf").mkdir(exist_ok=True)
        pipelines = pipelines or {"Top": make_pipeline(*activities or [run_procedure()])}
        save_template(self.directory / "adf", make_factory(pipelines, **definitions))
        self.analysis = analyse(self.directory, inventory_only=True, **options or {})
        self.lineage = self.analysis.inventory()["lineage"]
        return self

    def list_names(self, relation, activity_name="Run"):
        rows = self.analysis.query(f'{relation}(_, "{activity_name}", _Location), signature(_Location, Text)')
        return sorted(row["Text"] for row in rows)

    def list_transfers(self):
        query = "transfer_edge(_, _, _Read, _Written), signature(_Read, Read), signature(_Written, Written)"
        return sorted(f"{row['Read']} > {row['Written']}" for row in self.analysis.query(query))

    def list_values(self, key, field):
        return sorted(entry[field] for entry in self.lineage[key])


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.mark.parametrize(
    ("files", "match_kind"),
    [
        ({"db/Shop.sqlproj": make_project(), "db/load.sql": LOAD.format("a")}, "identity"),
        ({"db/Db.sqlproj": "<broken", "db/load.sql": LOAD.format("a")}, "inferred"),
        (
            {
                "db/Db.sqlproj": make_project(),
                "db/prod.publish.xml": PUBLISH_PROFILE,
                "db/load.sql": LOAD.format("a"),
            },
            "identity",
        ),
        ({"sql/shop/load.sql": LOAD.format("a")}, "identity"),
        ({"sql/load.sql": "USE [Shop]\nGO\n" + LOAD.format("a")}, "identity"),
        ({"Shop.SQLDatabase/load.sql": LOAD.format("a")}, "identity"),
        ({"sql/load.sql": LOAD.format("a")}, "inferred"),
    ],
    ids=["project name", "invalid project", "publish profile", "directory", "USE", "Fabric item", "procedure names"],
)
def test_edge_is_proven_only_if_the_code_names_its_database(repository, files, match_kind):
    repository.analyze(files, run_procedure(), make_lookup("Get", make_table("dw", "a")))
    assert repository.list_values("data_edges", "match_kind") == [match_kind]
    assert repository.list_values("assumptions", "kind") == (
        ["code_matched_by_name"] if match_kind == "inferred" else []
    )
    assert [(code["kind"], code["name"], code["file"]) for code in repository.lineage["code"]] == [
        ("procedure", "etl.load", next(path for path in files if path.endswith(".sql")))
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"m/V2__a.sql": LOAD.format("old"), "m/V10__b.sql": LOAD.format("new"), "m/U10__b.sql": LOAD.format("old")},
        {"m/V1.1__a.sql": LOAD.format("new"), "m/V1__b.sql": LOAD.format("old")},
        {"m/R__load.sql": LOAD.format("new"), "m/V1__a.sql": LOAD.format("old")},
        {"m/1.9/load.sql": LOAD.format("old"), "m/1.10/load.sql": LOAD.format("new")},
        {"sql/archive/load.sql": LOAD.format("old"), "sql/load.sql": LOAD.format("new")},
        {"sql/a.sql": LOAD.format("new").replace("CREATE", "ALTER"), "sql/b.sql": LOAD.format("old")},
        {"a/load.sql": LOAD.format("new"), "b/load.sql": "-- Copy\n" + LOAD.format("[NEW]")},
        {"sql/load.sql": LOAD.format("new"), "sql/teardown.sql": "DROP PROCEDURE etl.load"},
        {"sql/load.sql": LOAD.format("new"), "sql/draft.sql": "CREATE PROC etl.load AS PRINT 'unclosed"},
        {"shop/load.sql": LOAD.format("new"), "other/load.sql": LOAD.format("old")},
        {
            "db/Db.sqlproj": make_project('<Build Include="Procs\\Load%20New.sql" />'),
            "db/Procs/Load New.sql": LOAD.format("new"),
            "db/Procs/unlisted.sql": LOAD.format("old"),
        },
        {
            "db/Db.sqlproj": make_project('<Build Remove="drafts\\**" />'),
            "db/load.sql": LOAD.format("new"),
            "db/drafts/load.sql": LOAD.format("old"),
            "db/bin/Debug/create.sql": LOAD.format("old"),
        },
    ],
    ids=[
        "numbered migrations",
        "dotted versions",
        "repeatable migration",
        "version directories",
        "archive",
        "ALTER",
        "equal copies",
        "teardown script",
        "syntax error",
        "named directory",
        "Build Include",
        "Build Remove",
    ],
)
def test_deployed_definition_is_selected(repository, files):
    assert repository.analyze(files).list_names("writes") == ["dw.new"]
    assert repository.lineage["blind_spots"] == []


def test_later_migration_drops_a_procedure(repository):
    repository.analyze({"m/001_add.sql": LOAD.format("a"), "m/002_remove.sql": "DROP PROC IF EXISTS etl.load"})
    assert repository.list_values("blind_spots", "reason") == ["procedure"]
    assert repository.list_values("code", "file") == [None]


def test_conflicting_definitions_are_a_blind_spot_that_the_option_settles(repository):
    files = {"sql/red/load.sql": LOAD.format("a"), "sql/blue/load.sql": LOAD.format("b")}
    assert repository.analyze(files).list_names("writes") == []
    assert repository.list_values("blind_spots", "detail") == [
        "etl.load has different definitions in sql/blue/load.sql and sql/red/load.sql; "
        "select one with --sql Warehouse=PATH"
    ]
    repository.analyze({}, options={"sql": {"Warehouse": repository.directory / "sql" / "red"}})
    assert (repository.list_names("writes"), repository.list_values("code", "file")) == (["dw.a"], ["sql/red/load.sql"])


@pytest.mark.parametrize("prefix", ["", "sql/"], ids=["two projects", "one project"])
def test_other_calls_on_the_store_break_a_tie(repository, prefix):
    files = {
        f"{prefix}red/load.sql": LOAD.format("a") + "GO\nCREATE PROC etl.log AS PRINT 1",
        f"{prefix}blue/load.sql": LOAD.format("b"),
    }
    script = make_activity("Log", "Script", service="Warehouse", scripts=[{"text": "EXEC @rc = [etl].[log]"}])
    assert repository.analyze(files, run_procedure(), script).list_names("writes") == ["dw.a"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"db/Erp.sqlproj": make_project(), "db/load.sql": LOAD.format("a")}, []),
        ({"db/load.sql": "USE erp\nGO\n" + LOAD.format("a")}, []),
        ({"sql/erp/load.sql": LOAD.format("a")}, ["dw.a"]),
    ],
    ids=["project", "USE", "directory of a subject area"],
)
def test_code_that_names_another_database_is_not_attached(repository, files, expected):
    definitions = {"linkedServices": {"Source": SOURCE}, "datasets": {"Customers": SOURCE_TABLE}}
    repository.analyze(files, run_procedure(), make_lookup("Get", make_ref("Customers")), **definitions)
    assert repository.list_names("writes") == expected


def test_script_parameters_are_bound(repository):
    files = {"shop/copy.sql": "CREATE PROC etl.copy @t sysname, @note text AS EXEC ('INSERT dw.' + @t + ' VALUES (1)')"}
    parameters = [{"name": "Table", "value": "@pipeline().parameters.name"}, {"name": "note", "value": "any"}]
    script = make_activity(
        "Run",
        "Script",
        service="Warehouse",
        scripts=[{"text": "EXEC etl.copy @table, @note", "parameters": parameters}],
    )
    pipelines = {
        "Top": make_pipeline(make_call("Start", "Child", name="a")),
        "Child": make_pipeline(script, parameters={"name": None}),
    }
    assert repository.analyze(files, pipelines=pipelines).list_names("writes") == ["dw.a"]


def test_view_of_one_database_is_not_applied_to_a_table_of_another(repository):
    files = {"sql/views.sql": "CREATE VIEW dbo.customers AS SELECT * FROM dw.customers\nGO\n" + LOAD.format("a")}
    activities = (
        run_procedure(),
        make_lookup("Source", make_ref("Customers")),
        make_lookup("View", make_table("dbo", "customers")),
    )
    repository.analyze(files, *activities, linkedServices={"Source": SOURCE}, datasets={"Customers": SOURCE_TABLE})
    assert repository.list_names("reads", "Source") == ["dbo.customers"]
    assert repository.list_names("reads", "View") == ["dbo.customers", "dw.customers"]


def test_three_part_name_is_followed_into_another_project(repository):
    files = {
        "shop/Shop.sqlproj": make_project(
            '<SqlCmdVariable Include="Ref"><DefaultValue>Ref</DefaultValue></SqlCmdVariable>'
        ),
        "shop/load.sql": "CREATE PROC etl.load AS INSERT dw.a SELECT * FROM [$(Ref)].dbo.v",
        "shop/v.sql": "CREATE VIEW dbo.v AS SELECT * FROM wrong",
        "ref/Ref.sqlproj": make_project(),
        "ref/v.sql": "CREATE VIEW dbo.v AS SELECT * FROM rates",
    }
    repository.analyze(files)
    rows = repository.analysis.query(
        "reads(_, _, _Location), location(_Location, Store, _), signature(_Location, Text)"
    )
    assert sorted((row["Store"], row["Text"]) for row in rows) == [
        ("mssql://dw.example.org/ref", "dbo.rates"),
        ("mssql://dw.example.org/ref", "dbo.v"),
    ]


def test_includes_and_variables_keep_their_source_positions(repository):
    files = {
        "shop/load.sql": ':r ..\\common\\names.sql\nCREATE PROC etl.load AS\n:r "body.sql"\nDELETE $(Schema).b',
        "shop/body.sql": "\n\nINSERT $(Schema).a VALUES (1)",
        "common/names.sql": ':setvar Schema "dw"',
    }
    query = "transfer_position(_Transfer, File, _, Line), transfer_write(_Transfer, _Table), signature(_Table, Name)"
    rows = repository.analyze(files).analysis.query(query)
    assert sorted((row["Name"], row["File"], row["Line"]) for row in rows) == [
        ("dw.a", "shop/body.sql", 3),
        ("dw.b", "shop/load.sql", 4),
    ]


@pytest.mark.parametrize("included", ["absent.sql", "load.sql"], ids=["missing", "cyclic"])
def test_unusable_include_is_a_blind_spot(repository, included):
    repository.analyze({"shop/load.sql": f"CREATE PROC etl.load AS DELETE a\n:r {included}"})
    assert repository.list_values("blind_spots", "reason") == ["unreadable_sql"]


def test_deployment_file_supplies_the_location_of_an_external_table(repository):
    files = {
        "shop/lake.sql": "CREATE EXTERNAL DATA SOURCE lake WITH (LOCATION = '$(Lake)')\nGO\n"
        "CREATE EXTERNAL TABLE ext.a (k int) WITH (LOCATION = 'a/', DATA_SOURCE = lake)",
        "deploy.yml": "arguments: '/Variables:Lake=abfss://raw@lake.dfs.core.windows.net /v:Other=$(value)'",
    }
    repository.analyze(
        files,
        make_writer("Put", make_ref("File", container="raw", folder="a", name="")),
        make_lookup("Get", make_table("ext", "a")),
    )
    assert repository.list_values("data_edges", "consumer_activity") == ["Get"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [("abfss://raw@$(Account).dfs.core.windows.net", "raw/sales/orders"), ("$(Url)", "<P>/sales/orders")],
)
def test_unknown_account_of_a_data_source_is_an_assumption(repository, url, expected):
    files = {
        "shop/lake.sql": f"CREATE EXTERNAL DATA SOURCE lake WITH (LOCATION = '{url}')\nGO\n"
        "CREATE EXTERNAL TABLE ext.a (k int) WITH (LOCATION = 'sales/orders/', DATA_SOURCE = lake)"
    }
    put = make_writer("Put", make_ref("File", container="raw", folder="sales/orders", name=""))
    repository.analyze(files, put, make_lookup("Get", make_table("ext", "a")), options={"min_confidence": "possible"})
    assert repository.list_names("reads", "Get") == sorted([expected, "ext.a"])
    assert repository.list_values("assumptions", "kind") == ["storage_account"]
    assert repository.list_values("data_edges", "consumer_activity") == ["Get"]


def test_undefined_function_is_listed_as_code_without_a_file(repository):
    repository.analyze({}, make_lookup("Get", make_table("dw", "a"), sqlReaderQuery="SELECT dbo.rate(k) FROM a"))
    assert [(code["name"], code["file"]) for code in repository.lineage["code"]] == [("dbo.rate", None)]
    assert repository.list_values("blind_spots", "reason") == ["unreadable_sql"]


def test_arguments_stay_paired_through_pipelines_and_loops(repository):
    files = {
        "shop/copy.sql": "CREATE PROC etl.copy @from sysname, @to sysname AS "
        "EXEC ('INSERT ' + @to + ' SELECT * FROM ' + @from)"
    }
    arguments = {"from": "@pipeline().parameters.source", "to": "@pipeline().parameters.target"}
    items = [{"source": "a", "target": "x"}, {"source": "b", "target": "y"}]
    loop = make_for_each(
        "Each",
        "@pipeline().parameters.items",
        make_call("Call", "Child", source="@item().source", target="@item().target"),
    )
    pipelines = {
        "Top": make_pipeline(make_call("Start", "Loop", items=items)),
        "Loop": make_pipeline(loop, parameters={"items": []}),
        "Child": make_pipeline(run_procedure("etl.copy", **arguments), parameters={"source": None, "target": None}),
    }
    assert repository.analyze(files, pipelines=pipelines).list_transfers() == ["dbo.a > dbo.x", "dbo.b > dbo.y"]


def test_seed_rows_name_the_tables_of_dynamic_sql(repository):
    files = {
        "shop/seed.sql": "CREATE TABLE cfg (name sysname, layer int)\nGO\nINSERT cfg VALUES ('a', 1), ('b', 2)",
        "shop/load.sql": "CREATE PROC etl.load @layer int AS DECLARE @sql varchar(max) = ''\n"
        "SELECT @sql += 'INSERT dw.' + name + ' SELECT * FROM stg.' + name + ';' "
        "FROM cfg WHERE layer = @layer EXEC (@sql)",
    }
    repository.analyze(files, run_procedure(layer=2), make_lookup("Get", make_table("dw", "b")))
    assert repository.list_transfers() == ["stg.b > dw.b"]
    assert repository.list_values("data_edges", "match_kind") == ["inferred"]
    assert repository.list_values("assumptions", "kind") == ["seed_rows"]


def test_copy_feeds_a_sink_procedure_and_a_trigger(repository):
    files = {
        "shop/all.sql": "CREATE PROC upsert @rows t READONLY AS "
        "MERGE dw.a USING @rows s ON 1 = 1 WHEN MATCHED THEN DELETE;"
        "INSERT log VALUES (1)\nGO\nCREATE TRIGGER i ON dw.b AFTER INSERT AS INSERT history SELECT * FROM inserted"
    }
    upsert = make_copy(
        "Upsert", make_table("stg", "a"), make_table("dw", "unused"), sink={"sqlWriterStoredProcedureName": "upsert"}
    )
    repository.analyze(files, upsert, make_copy("Insert", make_table("stg", "b"), make_table("dw", "b")))
    assert repository.list_transfers() == ["stg.a > dw.a", "stg.b > dbo.history", "stg.b > dw.b"]


def test_procedure_that_an_activity_creates_is_followed(repository):
    text = "CREATE OR ALTER PROC etl.load @t sysname AS EXEC ('INSERT dw.' + @t + ' VALUES (@{pipeline().RunId})')"
    setup = make_activity(
        "Setup", "Script", service="Warehouse", scripts=[{"text": {"value": text, "type": "Expression"}}]
    )
    repository.analyze({"sql/load.sql": LOAD.format("old")}, setup, run_procedure(t="a"))
    assert (repository.list_names("writes", "Setup"), repository.list_names("writes")) == ([], ["dw.a"])
    assert (repository.list_values("code", "file"), repository.lineage["assumptions"]) == (["adf/export.json"], [])


def test_activity_without_a_linked_service_is_followed(repository):
    repository.analyze({"sql/load.sql": LOAD.format("a")}, run_procedure(service=None))
    assert (repository.list_names("writes"), repository.list_values("blind_spots", "reason")) == (
        ["dw.a"],
        ["missing_definition"],
    )


def test_synapse_script_is_attached_to_its_database(repository):
    def make_script(database, name):
        content = {"query": LOAD.format(name), "currentConnection": {"databaseName": database}}
        return json.dumps({"name": database, "properties": {"content": content, "type": "SqlQuery"}})

    files = {"ws/sqlscript/shop.json": make_script("Shop", "a"), "ws/sqlscript/other.json": make_script("Other", "b")}
    assert repository.analyze(files).list_names("writes") == ["dw.a"]


@pytest.mark.parametrize("option_name", [None, "Sales"], ids=["discovered", "--sql with the item's name"])
def test_fabric_warehouse_is_attached_by_its_id(tmp_path, option_name):
    def make_platform(item_type, name, number):
        config = {"logicalId": f"{number}{'0' * 7}-1111-2222-3333-{'4' * 12}"}
        return {"metadata": {"type": item_type, "displayName": name}, "config": config}

    platform = make_platform("Warehouse", "Sales", 1)
    properties = {"type": "DataWarehouse", "typeProperties": {"artifactId": platform["config"]["logicalId"]}}
    run = run_procedure(service=None) | {"linkedService": {"name": "connection", "properties": properties}}
    files = {
        "Top.DataPipeline/.platform": json.dumps(make_platform("DataPipeline", "Top", 2)),
        "Top.DataPipeline/pipeline-content.json": json.dumps({"properties": {"activities": [run]}}),
        "Sales.Warehouse/.platform": json.dumps(platform),
        "Sales.Warehouse/load.sql": LOAD.format("a"),
        "Other.Warehouse/load.sql": LOAD.format("b"),
    }
    Repository(tmp_path).add_files(files)
    options = {"sql": {option_name: tmp_path / "Other.Warehouse"}} if option_name else {}
    lineage = analyse(tmp_path, inventory_only=True, **options).inventory()["lineage"]
    expected = "Other.Warehouse/load.sql" if option_name else "Sales.Warehouse/load.sql"
    assert ([code["file"] for code in lineage["code"]], lineage["assumptions"]) == ([expected], [])


def test_impact_follows_statements_and_the_join_of_a_delete(tmp_path):
    text = "DELETE t FROM dw.t t JOIN stg.gone g ON g.k = t.k INSERT dw.other SELECT * FROM stg.other"
    script = make_activity("Run", "Script", service="Warehouse", scripts=[{"text": text}])
    impact = json.dumps(
        flowx_rules.impact(analyse(save_template(tmp_path, make_factory({"Top": make_pipeline(script)}))), "stg.gone")
    )
    assert ("dw.t" in impact, "dw.other" in impact) == (True, False)


def test_unlisted_linked_service_has_no_default_schema(repository):
    text = "CREATE TABLE IF NOT EXISTS t AS SELECT * FROM s"
    script = make_activity("Run", "Script", service="Other", scripts=[{"text": text}])
    repository.analyze({}, script, linkedServices={"Other": {"type": "Exasol", "typeProperties": {"server": "x"}}})
    assert repository.list_transfers() == ["s > t"]


def make_element(element_type, name, *children, **properties):
    values = "".join(
        f'<Property Name="{key}"><Value><![CDATA[{value}]]></Value></Property>' for key, value in properties.items()
    )
    return f'<Element Type="{element_type}" Name="{name}">{values}{"".join(children)}</Element>'


def make_relationship(name, entry):
    content = entry if entry.startswith("<") else f'<References Name="{entry}" />'
    return f'<Relationship Name="{name}"><Entry>{content}</Entry></Relationship>'


def save_dacpac(path, model):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.xml", f'<DataSchemaModel xmlns="urn:dac"><Model>{model}</Model></DataSchemaModel>')


def test_dacpac_defines_a_database(repository):
    parameter = make_element("SqlSubroutineParameter", "[etl].[load].[@t]", DefaultExpressionScript="'a'")
    header = '<Annotation><Property Name="HeaderContents" Value="CREATE VIEW dbo.v AS" /></Annotation>'
    column = make_element("SqlSimpleColumn", "[ext].[e].[k]", IsIdentity="True")
    elements = [
        make_element(
            "SqlProcedure",
            "[etl].[load]",
            make_relationship("Parameters", parameter),
            BodyScript="EXEC ('INSERT dw.' + @t + ' SELECT * FROM v')",
        ),
        make_element("SqlView", "[dbo].[v]", header, QueryScript="SELECT * FROM s"),
        make_element("SqlSynonym", "[dbo].[s]", ForObjectScript="[ext].[e]"),
        make_element(
            "SqlExternalTable",
            "[ext].[e]",
            make_relationship("Columns", column),
            make_relationship("DataSource", "[lake]"),
            Location="e/",
        ),
        make_element("SqlExternalDataSource", "[lake]", Location="abfss://raw@lake.dfs.core.windows.net"),
        make_element(
            "SqlDmlTrigger",
            "[dw].[i]",
            make_relationship("Parent", "[dw].[a]"),
            IsInsertTrigger="True",
            BodyScript="INSERT log VALUES (1)",
        ),
    ]
    save_dacpac(repository.directory / "Shop.dacpac", "".join(elements))
    repository.analyze({})
    assert repository.list_names("reads") == ["dbo.s", "dbo.v", "ext.e", "raw/e"]
    assert repository.list_names("writes") == ["dbo.log", "dw.a"]


def test_dacpac_model_is_limited(repository, monkeypatch):
    monkeypatch.setattr("flowx_rules.languages.sql.limits.XML_NODES", 100)
    save_dacpac(repository.directory / "Shop.dacpac", "<a/>" * 100)
    with pytest.raises(FlowxError, match=r"Shop\.dacpac/model\.xml: more than the limit of 100 XML tags"):
        repository.analyze({}, options={"sql": {"Warehouse": repository.directory / "Shop.dacpac"}})


@pytest.mark.parametrize(
    ("limit_name", "limit", "unit"),
    [("SCRIPT_CHARACTERS", 100, "characters of SQL"), ("SCRIPT_DEFINITIONS", 2, "definitions")],
)
def test_script_past_a_limit_costs_a_warning(repository, monkeypatch, limit_name, limit, unit):
    monkeypatch.setattr(f"flowx_rules.languages.sql.limits.{limit_name}", limit)
    repository.analyze({"sql/dump.sql": f"{LOAD.format('b')}\nGO\n" * 3, "sql/load.sql": LOAD.format("a")})
    assert repository.list_names("writes") == ["dw.a"]
    assert repository.analysis.warnings == [
        f"sql/dump.sql: more than the limit of {limit} {unit}; this file is not used"
    ]


def test_project_file_with_a_doctype_costs_a_warning(repository):
    repository.analyze({"db/Shop.sqlproj": '<!DOCTYPE a [<!ENTITY b "c">]><Project/>', "db/load.sql": LOAD.format("a")})
    assert repository.list_names("writes") == ["dw.a"]
    assert repository.analysis.warnings == [
        "db/Shop.sqlproj: invalid XML: a DOCTYPE is not supported; this file is not used"
    ]


def test_only_the_definitions_of_a_large_dump_are_parsed(repository):
    rows = "INSERT t VALUES " + "(1, 'a')," * 500_000 + "\nGO\n"
    repository.analyze({"sql/dump.sql": "USE shop\nGO\n" + rows + LOAD.format("a")})
    assert (repository.list_names("writes"), repository.lineage["assumptions"]) == (["dw.a"], [])


def test_unusable_discovered_files_do_not_stop_the_run(repository):
    save_dacpac(repository.directory / "Invalid.dacpac", "<")
    files = {"Corrupt.dacpac": b"PK\x03\x04", "sql/binary.sql": bytes(range(256)), "sql/load.sql": LOAD.format("a")}
    assert repository.analyze(files).list_names("writes") == ["dw.a"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends(repository, encoding, newline):
    text = "-- Größe der Aufträge\nSET ANSI_NULLS ON\nGO\n" + LOAD.format("aufträge")
    files = {"sql/Load.SQL": text.replace("\n", newline).encode(encoding)}
    assert repository.analyze(files).list_names("writes") == ["dw.aufträge"]


def test_no_code_follows_only_the_option(repository):
    assert repository.analyze({"sql/load.sql": LOAD.format("a")}, options={"no_code": True}).list_names("writes") == []
    options = {"no_code": True, "sql": {"Warehouse": repository.directory / "sql" / "load.sql"}}
    assert repository.analyze({}, options=options).list_names("writes") == ["dw.a"]


@pytest.mark.parametrize("name", ["warehouse", "SHOP"], ids=["linked service", "database"])
def test_option_overrides_discovery_and_the_last_definition_wins(repository, name):
    files = {"shop/load.sql": LOAD.format("a"), "own/a.sql": LOAD.format("b"), "own/b.sql": LOAD.format("c")}
    repository.analyze(files, options={"sql": {name: repository.directory / "own"}})
    assert (repository.list_names("writes"), repository.lineage["assumptions"]) == (["dw.c"], [])


def test_short_option_name_must_be_unambiguous(repository):
    template = json.dumps(make_factory({"Other": make_pipeline(run_procedure())}, linkedServices={"Source": SOURCE}))
    files = {"second/export.json": template.replace('"shop/', '"second/'), "sql/load.sql": LOAD.format("a")}
    repository.analyze(files, options={"sql": {"Source": repository.directory / "sql"}})
    with pytest.raises(FlowxError, match="`Warehouse` is ambiguous; use one of `second/Warehouse`, `shop/Warehouse`"):
        repository.analyze({}, options={"sql": {"Warehouse": repository.directory / "sql"}})


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("Warehose", {"db/a.sql": LOAD}, "no linked service `Warehose`; did you mean `Warehouse`"),
        ("Warehouse", {}, "No such file"),
        ("Warehouse", {"db/a.txt": ""}, r"holds no \.sql or \.dacpac file"),
        ("Warehouse", {"db/a.sql": "SELECT 1"}, "defines no procedure"),
        ("Warehouse", {"db/a.sql": "\n\nCREATE PROC p AS PRINT 'secret"}, r"db/a\.sql:3: .*closed$"),
        ("Warehouse", {"db/a.dacpac": "text"}, r"db/a\.dacpac: "),
    ],
)
def test_unusable_option_is_refused(repository, name, files, message):
    with pytest.raises(FlowxError, match=message):
        repository.analyze(files, options={"sql": {name: repository.directory / "db"}})


def test_credentials_reach_no_relation(repository):
    files = {
        "shop/Shop.sqlproj": make_project(
            '<SqlCmdVariable Include="Password"><DefaultValue>walrus1</DefaultValue></SqlCmdVariable>'
        ),
        "shop/load.sql": """CREATE EXTERNAL DATA SOURCE lake WITH (LOCATION = 'https://u:walrus2@a.example/c?sig=walrus3')
            GO
            CREATE PROC etl.load @password sysname, @text sysname AS
            COPY INTO t FROM 'https://a.example/c/f.csv?sig=walrus4' WITH (CREDENTIAL = (SECRET = 'walrus5'))
            INSERT [$(Password)] SELECT * FROM OPENROWSET(BULK 'f.csv', DATA_SOURCE = 'lake') r
            SELECT * FROM OPENROWSET('MSOLEDBSQL', 'Server=s;Pwd=walrus6', 'SELECT 1')
            EXEC ('INSERT s.' + @password) EXEC (@text) EXEC ('CREATE LOGIN l WITH PASSWORD = walrus7 x')""",
    }
    repository.analyze(files, run_procedure(password="walrus8", text="walrus9"))
    assert repository.list_names("reads") == ["c/f.csv"]
    assert "walrus" not in json.dumps(
        [repository.analysis.inventory(), repository.analysis.query("signature(Location, Text)")]
    )


@pytest.mark.parametrize(("drop_version", "expected"), [(1, ["dbo.log", "dw.a"]), (3, ["dw.a"])])
def test_later_migration_drops_a_trigger(repository, drop_version, expected):
    files = {
        "sql/V0__load.sql": LOAD.format("a"),
        "sql/V2__audit.sql": "CREATE TRIGGER dw.audit ON dw.a AFTER INSERT AS INSERT dbo.log VALUES (1)",
        f"sql/V{drop_version}__change.sql": "DROP TRIGGER IF EXISTS dw.audit\nGO\nCREATE INDEX i ON dw.b (k)",
    }
    assert repository.analyze(files).list_names("writes") == expected
