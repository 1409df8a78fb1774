"""Loops over a Lookup resolve from the scripts and data files of the repository."""

import json

import pytest
from loaders.factory.samples import make_activity, make_pipeline, make_reference, write_files
from notebook_helpers import build_databricks_source

from flowx_rules import analyse
from flowx_rules.loaders import limits

TABLE_SOURCE = {"type": "AzureSqlSource"}
TABLE_DATASET = {"type": "AzureSqlTable", "typeProperties": {"schema": "cfg", "table": "entities"}}
DELTA_DATASET = {"type": "AzureDatabricksDeltaLakeDataset", "typeProperties": {"database": "default", "table": "jobs"}}
SERVICES = {"AzureSqlTable": "Db", "AzureDatabricksDeltaLakeDataset": "Delta"}
SEEDS = {"db/seed.sql": "INSERT cfg.entities (name, enabled, password) VALUES ('a', 1, 'canary'), ('b', 0, 'canary')"}


def make_file_dataset(name, **type_properties):
    location = {"type": "AzureBlobFSLocation", "fileSystem": "setup", "folderPath": "prod", "fileName": name}
    dataset_type = "Json" if name.endswith(".json") else "DelimitedText"
    return {"type": dataset_type, "typeProperties": {"location": location, **type_properties}}


@pytest.fixture
def analyse_loop(tmp_path):
    """Analyse a loop that writes the table `dw.<target>` for each row of a Lookup on `dataset`."""

    def write_and_analyse(files, dataset=TABLE_DATASET, source=TABLE_SOURCE, target="@item().name", **options):
        copy = make_activity("Put", "Copy", {"outputs": [make_reference("Target", table=target)]})
        loop = make_activity(
            "Loop", "ForEach", {"dependsOn": ["Rows"]}, items="@activity('Rows').output.value", activities=[copy]
        )
        lookup = make_activity("Rows", "Lookup", dataset=make_reference("entities"), source=source, firstRowOnly=False)
        definitions = {
            "dataset/entities": {**dataset, "linkedServiceName": SERVICES.get(dataset["type"], "Lake")},
            "dataset/Target": {
                "type": "AzureSqlTable",
                "linkedServiceName": "Db",
                "parameters": {"table": {"type": "string"}},
                "typeProperties": {"schema": "dw", "table": "@dataset().table"},
            },
            "linkedService/Db": {"type": "AzureSqlDatabase", "typeProperties": {"server": "s", "database": "shop"}},
            "linkedService/Lake": {"type": "AzureBlobFS", "typeProperties": {"url": "https://a.dfs.core.windows.net"}},
            "linkedService/Delta": {"type": "AzureDatabricksDeltaLake", "typeProperties": {"domain": "https://adb"}},
            "pipeline/Load": make_pipeline("Load", lookup, loop)["properties"],
        }
        factory = {
            f"adf/{path}.json": {"name": path.partition("/")[2], "properties": body}
            for path, body in definitions.items()
        }
        return analyse(write_files(tmp_path, factory | files), inventory_only=True, engine="compiled", **options)

    return write_and_analyse


def get_written_tables(analysis):
    return sorted({row["Name"] for row in analysis.query('writes("Load", "Put", _L), signature(_L, Name)')})


def get_seed_errors(analysis):
    blind_spots = analysis.inventory()["lineage"]["blind_spots"]
    return [spot["detail"] for spot in blind_spots if spot["reason"] == "unreadable_seed"]


def test_table_rows_resolve_the_loop_and_are_an_assumption(analyse_loop):
    analysis = analyse_loop(SEEDS)
    (assumption,) = analysis.inventory()["lineage"]["assumptions"]
    assert get_written_tables(analysis) == ["dw.a", "dw.b"]
    assert (assumption["kind"], assumption["detail"]) == ("seed_rows", "rows taken from db/seed.sql")


@pytest.mark.parametrize(
    ("procedure", "caller_properties", "value", "expected"),
    [
        ("usp_SeedEntities", {}, "'orders'", ["dw.orders"]),
        ("seed_entities", {}, "'orders'), (@extra", ["dw.<P>", "dw.orders"]),
        ("seed_entities", {"state": "Inactive"}, "'orders'", ["dw.<P>"]),
        ("seed_entities", {"linkedServiceName": "Other"}, "'orders'", ["dw.<P>"]),
        ("init_run", {}, "'orders'", ["dw.<P>"]),
    ],
)
def test_seed_procedure_that_an_activity_runs(analyse_loop, procedure, caller_properties, value, expected):
    properties = {"linkedServiceName": "Db"} | caller_properties
    call = make_activity("Seed", "SqlServerStoredProcedure", properties, storedProcedureName=f"[cfg].[{procedure}]")
    script = f"""CREATE TABLE cfg.entities (name varchar(20))
GO
CREATE PROCEDURE cfg.{procedure} @extra varchar(20) = 'unused' AS
IF @extra IS NULL THROW 50000, 'extra is required', 1;
IF NOT EXISTS (SELECT 1 FROM cfg.entities WHERE name = 'orders') INSERT INTO cfg.entities (name) VALUES ({value});
"""
    analysis = analyse_loop({"adf/pipeline/Deploy.json": make_pipeline("Deploy", call), "sql/objects.sql": script})
    assert get_written_tables(analysis) == expected


def test_no_code_ignores_seed_data(analyse_loop):
    assert get_written_tables(analyse_loop(SEEDS, no_code=True)) == ["dw.<P>"]


def test_procedure_gets_the_arguments_of_the_lookup(analyse_loop):
    procedure = "CREATE PROC cfg.list @on bit AS SELECT name FROM cfg.entities WHERE enabled = @on"
    source = {"sqlReaderStoredProcedureName": "cfg.list", "storedProcedureParameters": {"on": {"value": "@false"}}}
    assert get_written_tables(analyse_loop(SEEDS | {"db/list.sql": procedure}, source=source)) == ["dw.b"]


def test_missing_dataset_is_assumed_to_be_on_the_only_database(analyse_loop):
    other_dataset = {"adf/dataset/entities.json": {"name": "Other", "properties": {"type": "Json"}}}
    analysis = analyse_loop(SEEDS | other_dataset, source={"sqlReaderQuery": "SELECT name FROM cfg.entities"})
    assumptions = analysis.inventory()["lineage"]["assumptions"]
    assert get_written_tables(analysis) == ["dw.a", "dw.b"]
    assert "the query runs on Db, the only database" in [assumption["detail"] for assumption in assumptions]


def test_watermark_is_not_taken_from_seed_rows(analyse_loop):
    source = {"sqlReaderQuery": "SELECT ISNULL(MAX(name), '') AS name FROM cfg.entities"}
    assert get_written_tables(analyse_loop(SEEDS, source=source)) == ["dw.<P>"]


def test_query_that_lists_its_rows_needs_no_script(analyse_loop):
    source = {"sqlReaderQuery": "SELECT 'a' AS name UNION ALL SELECT 'b'"}
    assert get_written_tables(analyse_loop({}, source=source)) == ["dw.a", "dw.b"]


@pytest.mark.parametrize(
    ("path", "expected"), [("setup_rows.py", ["dw.a", "dw.b_<P>", "dw.c_<P>"]), ("log_rows.py", ["dw.<P>"])]
)
def test_sql_strings_of_a_setup_notebook_are_seed_data(analyse_loop, path, expected):
    code = """
statements = ["INSERT INTO cfg.entities (name) VALUES ('a')", f"INSERT INTO cfg.entities (name) VALUES ('b_{zone}')"]
cursor.execute("INSERT INTO cfg.entities (name) VALUES ('c_{}')".format(zone))
print("INSERT INTO cfg.entities (name) VALUES ('printed')")
def add_row():
    cursor.execute("INSERT INTO cfg.entities (name) VALUES ('uncalled')")
"""
    assert get_written_tables(analyse_loop({path: code})) == expected


@pytest.mark.parametrize("expected", ["true", "1"])
def test_bit_equals_a_boolean_and_a_number(analyse_loop, expected):
    target = f"@concat(item().name, if(equals(item().enabled, {expected}), '_on', '_off'))"
    assert get_written_tables(analyse_loop(SEEDS, target=target)) == ["dw.a_on", "dw.b_off"]


@pytest.mark.parametrize(
    ("files", "dataset"),
    [
        ({"entities.json": [{"name": "a"}, {"name": "b"}]}, make_file_dataset("entities.json")),
        ({"entities.json": '{"name": "a"}\r\n{"name": "b"}\r\n'}, make_file_dataset("entities.json")),
        ({"dev/e.csv": "name\nx", "prod/e.csv": "name\na\nb"}, make_file_dataset("e.csv", firstRowAsHeader=True)),
        ({"E.CSV": "name;note\r\na;é\r\nb;\r\n".encode("cp1252")}, make_file_dataset("e.csv", firstRowAsHeader=True)),
    ],
)
def test_data_file_resolves_the_loop(analyse_loop, files, dataset):
    assert get_written_tables(analyse_loop(files, dataset)) == ["dw.a", "dw.b"]


def test_csv_without_a_header_has_generated_columns(analyse_loop):
    analysis = analyse_loop(
        {"e.csv": "1|a\n\n2|b"}, make_file_dataset("e.csv", columnDelimiter="|"), target="@item().Prop_1"
    )
    assert get_written_tables(analysis) == ["dw.a", "dw.b"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/e.json": [{"name": "a"}], "b/e.json": [{"name": "b"}]}, "different rows: a/e.json, b/e.json"),
        ({"e.json": '[{"name": canary}]'}, "e.json:1:11: not valid JSON"),
    ],
)
def test_unusable_data_file_is_a_blind_spot(analyse_loop, files, message):
    analysis = analyse_loop(files, make_file_dataset("e.json"))
    (error,) = get_seed_errors(analysis)
    assert (get_written_tables(analysis), message in error, "canary" in error) == (["dw.<P>"], True, False)


def test_exceeded_limit_is_a_blind_spot(analyse_loop, monkeypatch):
    monkeypatch.setattr(limits, "SEED_ROWS", 1)
    assert get_seed_errors(analyse_loop(SEEDS)) == ["cfg.entities has more than the limit of 1 rows"]


@pytest.mark.parametrize(
    ("files", "dataset", "source"),
    [
        (SEEDS, TABLE_DATASET, {"sqlReaderQuery": "SELECT name + password AS name FROM cfg.entities"}),
        ({"e.json": [{"name": "a", "password": "canary"}]}, make_file_dataset("e.json"), {}),
    ],
)
def test_credential_in_seed_rows_reaches_no_output(analyse_loop, files, dataset, source):
    inventory = analyse_loop(files, dataset, source, target="@concat(item().name, item().password)").inventory()
    assert inventory["lineage"]["assumptions"]
    assert "canary" not in json.dumps(inventory)


CREATE_JOBS = "%sql\nCREATE TABLE default.jobs (name STRING)"
ENSURE_JOBS = "%sql\nCREATE TABLE IF NOT EXISTS jobs (name STRING)"
INSERT_JOB = '%sql\nINSERT INTO jobs VALUES ("a")'


@pytest.fixture
def analyse_delta_loop(analyse_loop):
    """Analyse the loop over `default.jobs`. `notebooks` has the cells of each file. An activity runs `run_path`."""

    def write_and_analyse(notebooks, run_path="/other"):
        pipeline = make_pipeline("Run", make_activity("Run", "DatabricksNotebook", notebookPath=run_path))
        files = {path: build_databricks_source(*cells) for path, cells in notebooks.items()}
        source = {"type": "AzureDatabricksDeltaLakeSource"}
        return analyse_loop(files | {"adf/pipeline/Run.json": pipeline}, DELTA_DATASET, source)

    return write_and_analyse


@pytest.mark.parametrize("path", ["nb/job_table.py", "nb/setup.py", "nb/01_setup_jobs.py", "nb/latest.py"])
def test_notebook_of_any_name_seeds_a_delta_lookup(analyse_delta_loop, path):
    analysis = analyse_delta_loop({path: [CREATE_JOBS, INSERT_JOB]})
    assert get_written_tables(analysis) == ["dw.a"]
    assert [entry["detail"] for entry in analysis.inventory()["lineage"]["assumptions"]] == [f"rows taken from {path}"]


@pytest.mark.parametrize(
    "path", ["tests/jobs.py", "nb/test_jobs.py", "nb/test_setup.py", "samples/jobs.py", "nb/JobsDemo.py"]
)
def test_rows_of_a_test_or_a_sample_are_not_seed_data(analyse_delta_loop, path):
    assert get_written_tables(analyse_delta_loop({path: [CREATE_JOBS, INSERT_JOB]})) == ["dw.<P>"]


@pytest.mark.parametrize("path", ["nb/jobs.py", "nb/setup.py"])
@pytest.mark.parametrize(
    ("use_cell", "expected"),
    [
        ("%sql\nUSE other", "dw.<P>"),
        ("spark.sql('USE SCHEMA other')", "dw.<P>"),
        ("%sql\nUSE other;\nUSE default", "dw.a"),
        ("%sql\nUSE CATALOG hive_metastore", "dw.a"),
    ],
)
def test_use_statement_selects_the_schema_of_later_cells(analyse_delta_loop, path, use_cell, expected):
    assert get_written_tables(analyse_delta_loop({path: [use_cell, ENSURE_JOBS, INSERT_JOB]})) == [expected]


@pytest.mark.parametrize(
    ("cells", "run_path", "expected"),
    [
        ([ENSURE_JOBS, INSERT_JOB], "/other", "dw.a"),
        ([ENSURE_JOBS, INSERT_JOB], "/nb/jobs", "dw.<P>"),
        ([ENSURE_JOBS, INSERT_JOB], "@concat('/nb/', pipeline().RunId)", "dw.<P>"),
        ([ENSURE_JOBS, "%sql\nTRUNCATE TABLE jobs", INSERT_JOB], "/nb/jobs", "dw.a"),
        (["spark.sql('CREATE OR REPLACE TABLE jobs (name STRING)')", INSERT_JOB], "/nb/jobs", "dw.a"),
        (["%sql\nINSERT INTO jobs (name) VALUES ('a')"], "/other", "dw.<P>"),
        ([CREATE_JOBS, """spark.sql(f"INSERT INTO jobs VALUES ('a_{run}')")"""], "/other", "dw.<P>"),
        ([CREATE_JOBS, """cursor.execute("INSERT INTO jobs VALUES ('a')")"""], "/other", "dw.<P>"),
    ],
)
def test_rows_of_a_run_are_not_seed_data(analyse_delta_loop, cells, run_path, expected):
    assert get_written_tables(analyse_delta_loop({"nb/jobs.py": cells}, run_path)) == [expected]


@pytest.mark.parametrize(("rows", "expected"), [("VALUES ('b')", "dw.b"), ("SELECT name FROM requests", "dw.<P>")])
def test_other_notebooks_add_rows_to_a_seeded_spark_table(analyse_delta_loop, rows, expected):
    notebooks = {"nb/add.py": [f"%sql\nINSERT INTO jobs {rows}"], "nb/jobs.py": [CREATE_JOBS, INSERT_JOB]}
    assert set(get_written_tables(analyse_delta_loop(notebooks))) == {"dw.a", expected}


def test_spark_table_does_not_seed_a_sql_database(analyse_loop):
    cells = ["%sql\nCREATE TABLE cfg.entities (name STRING)", "%sql\nINSERT INTO cfg.entities VALUES ('a')"]
    assert get_written_tables(analyse_loop({"nb/jobs.py": build_databricks_source(*cells)})) == ["dw.<P>"]


def test_build_script_of_a_package_is_not_seed_data(analyse_loop):
    code = """setup(description="INSERT INTO cfg.entities (name) VALUES ('a')")"""
    assert get_written_tables(analyse_loop({"setup.py": code})) == ["dw.<P>"]
