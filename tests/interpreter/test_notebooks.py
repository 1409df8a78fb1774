"""Notebook activities in a repository: locations, edges, assumptions, columns and findings."""

import json
from pathlib import Path

import pytest
from builders import (
    make_activity,
    make_factory,
    make_file,
    make_lookup,
    make_pipeline,
    make_table,
    make_writer,
    save_template,
)
from conftest import DeriveResult
from notebook_helpers import build_databricks_source

from flowx_rules import analyse, findings

DATABRICKS = {"type": "AzureDatabricks", "typeProperties": {"domain": "https://adb-1.azuredatabricks.net"}}


def run_notebook(name, after=(), **arguments):
    return make_activity(
        name, "DatabricksNotebook", after, "Bricks", notebookPath=f"/etl/{name}", baseParameters=arguments
    )


@pytest.fixture
def derive_repository(tmp_path):
    def derive_lineage(activities, **sources):
        (tmp_path / "etl").mkdir()
        for name, code in sources.items():
            (tmp_path / "etl" / f"{name}.py").write_text(build_databricks_source(code))
        save_template(
            tmp_path, make_factory({"Main": make_pipeline(*activities)}, linkedServices={"Bricks": DATABRICKS})
        )
        return DeriveResult(analyse(tmp_path, min_confidence="possible"))

    return derive_lineage


def get_lake_url(path):
    host = make_factory({})["resources"][0]["properties"]["typeProperties"]["url"].split("/")[2]
    container, _, rest = path.partition("/")
    return f"abfss://{container}@{host}/{rest}"


LAND = make_writer("Land", make_file("raw", "orders", "a.csv"))


def test_mount_from_set_up_code_gives_a_proven_edge(derive_repository):
    result = derive_repository(
        [LAND, run_notebook("load")],
        load="spark.read.csv('dbfs:/mnt/in/orders')",
        setup=f"def mount(name): dbutils.fs.mount('{get_lake_url('raw')}', '/mnt/' + name)\nmount('in')",
    )
    assert (result.edges, result.blind_spots) == (["Land > load: containment"], set())


def test_mount_without_a_definition_is_an_assumption_or_a_blind_spot(derive_repository):
    result = derive_repository(
        [LAND, run_notebook("load"), run_notebook("other")],
        load="spark.read.csv('/mnt/raw/orders')",
        other="spark.read.csv('/mnt/elsewhere/orders')",
    )
    assert (result.edges, result.blind_spots) == (["Land > load: inferred"], {("other", "unreadable_code")})
    assert [assumption["kind"] for assumption in result.lineage["assumptions"]] == ["mount"]


def test_directory_copy_writes_its_subdirectories(derive_repository):
    result = derive_repository(
        [run_notebook("stage"), run_notebook("load")],
        stage="dbutils.fs.cp('/Volumes/c/s/in', '/Volumes/c/s/raw', recurse=True)",
        load="spark.read.csv('/Volumes/c/s/raw/crm/a.csv')",
    )
    assert result.edges == ["stage > load: pattern"]


def test_database_location_joins_a_table_and_its_directory(derive_repository):
    result = derive_repository(
        [run_notebook("save"), run_notebook("load")],
        save="spark.range(1).write.saveAsTable('hive_metastore.silver.orders')",
        load=f"spark.read.load('{get_lake_url('silver/orders')}')",
        setup=f"%sql\nCREATE DATABASE silver LOCATION '{get_lake_url('silver')}'",
    )
    assert result.edges == ["save > load: identity"]


def test_view_from_set_up_code_reads_its_table(derive_repository):
    result = derive_repository(
        [run_notebook("save"), run_notebook("load")],
        save="spark.range(1).write.saveAsTable('silver.orders')",
        load="spark.table('gold.recent')",
        setup="%sql\nCREATE VIEW gold.recent AS SELECT * FROM silver.orders",
    )
    assert result.edges == ["save > load: identity"]


def test_seeded_spark_table_names_the_targets(derive_repository):
    result = derive_repository(
        [run_notebook("load")],
        load="for row in spark.sql('SELECT name FROM ctl.jobs WHERE active = 1').collect():\n"
        "  spark.range(1).write.saveAsTable('silver.' + row.name)",
        setup="%sql\nINSERT INTO ctl.jobs (name, active) VALUES ('a', 1), ('b', 0)",
    )
    assert result.list_locations("writes", "load") == ["silver.a"]


def test_exit_value_names_the_table_of_a_later_activity(derive_repository):
    lookup = make_lookup("Read", make_table("dbo", "@activity('pick').output.runOutput.name"), after=["pick"])
    code = "import json\ndbutils.notebook.exit(json.dumps({'name': 'orders'}))"
    assert derive_repository([run_notebook("pick"), lookup], pick=code).list_locations("reads", "Read") == [
        "dbo.orders"
    ]


def test_connection_with_a_secret_address_is_inferred(derive_repository):
    code = "spark.range(1).write.jdbc(dbutils.secrets.get('scope', 'url'), 'dbo.orders')"
    result = derive_repository([run_notebook("save"), make_lookup("Read", make_table("dbo", "orders"))], save=code)
    assert result.edges == ["save > Read: inferred"]


def test_similar_file_name_is_an_assumption(derive_repository):
    result = derive_repository([run_notebook("Load orders")], load_orders="spark.table('s.a')")
    assert result.list_locations("reads", "Load orders") == ["s.a"]
    assert [assumption["kind"] for assumption in result.lineage["assumptions"]] == ["code_matched_by_name"]


def test_fabric_notebook_writes_to_its_default_lakehouse(tmp_path):
    metadata = {"dependencies": {"lakehouse": {"default_lakehouse": "id-1", "default_lakehouse_name": "Gold"}}}
    sources = {"Save": "spark.range(1).write.saveAsTable('orders')", "Load": "spark.read.load('Tables/orders')"}
    for name, source in sources.items():
        (tmp_path / f"{name}.Notebook").mkdir()
        document = {"metadata": metadata, "cells": [{"cell_type": "code", "source": source}]}
        (tmp_path / f"{name}.Notebook" / "notebook-content.ipynb").write_text(json.dumps(document))
    activities = [make_activity(name, "TridentNotebook", notebookId="unmapped") for name in sources]
    (tmp_path / "Main.DataPipeline").mkdir()
    content = {"properties": {"activities": activities}}
    (tmp_path / "Main.DataPipeline" / "pipeline-content.json").write_text(json.dumps(content))
    result = DeriveResult(analyse(tmp_path))
    assert (result.list_locations("writes", "Save"), result.edges) == (["gold.orders"], ["Save > Load: inferred"])


def test_fabric_notebook_reads_a_variable_library(tmp_path):
    source = """spark.table(notebookutils.variableLibrary.getLibrary('Settings').source)
spark.table(notebookutils.variableLibrary.get('$(/**/Settings/lookup)'))"""
    variables = [{"name": "source", "value": "s.a"}, {"name": "lookup", "value": "s.b"}]
    files = {
        "Load.Notebook/notebook-content.ipynb": {"cells": [{"cell_type": "code", "source": source}]},
        "Settings.VariableLibrary/variables.json": {"variables": variables},
        "Main.DataPipeline/pipeline-content.json": {
            "properties": {"activities": [make_activity("Load", "TridentNotebook", notebookId="unmapped")]}
        },
    }
    for path, document in files.items():
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(json.dumps(document))
    assert DeriveResult(analyse(tmp_path)).list_locations("reads", "Load") == ["s.a", "s.b"]


@pytest.mark.parametrize(
    "root",
    [
        *(f"abfss://raw@{name}.dfs.core.windows.net" for name in ("$NAME", "${NAME}", "<name>", "__NAME__", "")),
        "wasbs://{{container}}@#{name}#.blob.core.windows.net/raw",
        "abfss://raw@lake.dfs.core.windows.net/user@example.org",
        "s3://${BUCKET}/raw",
    ],
)
def test_unusual_storage_root_keeps_the_path(derive_repository, root):
    result = derive_repository(
        [run_notebook("save"), run_notebook("load"), run_notebook("other")],
        save=f"spark.range(1).write.parquet('{root}/orders')",
        load=f"spark.read.parquet('{root}/orders')",
        other=f"spark.read.parquet('{root}/customers')",
    )
    assert [edge.partition(":")[0] for edge in result.edges] == ["save > load"]


def test_spark_job_receives_its_command_line(tmp_path):
    definitions = {
        "pipeline/Main.json": make_pipeline(make_activity("Job", "SparkJob", sparkJob={"referenceName": "Load"})),
        "sparkJobDefinition/Load.json": {"jobProperties": {"file": "abfss://c@a/jobs/load.py", "args": ["s.a"]}},
    }
    files = {path: json.dumps({"name": Path(path).stem, "properties": body}) for path, body in definitions.items()}
    for path, text in {**files, "jobs/load.py": "import sys\nspark.table(sys.argv[1])"}.items():
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    assert DeriveResult(analyse(tmp_path)).list_locations("reads", "Job") == ["s.a"]


def test_run_time_name_is_a_blind_spot_with_its_position(derive_repository):
    result = derive_repository([run_notebook("load")], load="spark.table(input())")
    assert [spot["detail"] for spot in result.lineage["blind_spots"]] == [
        "etl/load.py, cell 1, line 2: the name of a table is known only at run time"
    ]


def test_lint_reports_missing_and_unused_notebooks(derive_repository):
    result = derive_repository([run_notebook("load"), run_notebook("absent")], load="%run ./lib", lib="", old="x = 1")
    messages = {
        (finding["id"], finding["message"]) for finding in findings(result.analysis) if "notebook" in finding["id"]
    }
    assert messages == {
        ("missing-notebook", "notebook /etl/absent is not in the repository"),
        ("unused-notebook", "nothing runs etl/old.py"),
    }


def test_unused_notebook_may_be_run_by_a_run_time_name(derive_repository):
    dynamic = make_activity("any", "DatabricksNotebook", (), "Bricks", notebookPath="@pipeline().RunId")
    result = derive_repository([run_notebook("load"), dynamic], load="dbutils.notebook.run(input(), 0)", old="x = 1")
    messages = [finding["message"] for finding in findings(result.analysis) if "notebook" in finding["id"]]
    assert messages == ["nothing runs etl/old.py, unless by a run-time name"]


COLUMN_CASES = {
    "a.select('x', F.col('y').alias('z'), F.lit('x').alias('k'))": {"a.x>x", "a.y>z"},
    "a.selectExpr('x + y AS z')": {"a.x>z", "a.y>z"},
    "a.select('x', 'y').withColumn('z', F.when(a.x > 1, 'y').otherwise(0)).drop('x', 'y')": {"a.x>z"},
    "a.select('x').withColumnRenamed('x', 'z').filter('z > 1')": {"a.x>z"},
    "a.alias('l').join(b, a.id == b.id).select('l.x', b['y'])": {"a.x>x", "b.y>y"},
    "a.select('x').union(b.select('y'))": {"a.x>x", "b.y>x"},
    "a.groupBy('x').agg(F.sum('y').alias('z'))": {"a.x>x", "a.y>z"},
    "spark.sql('SELECT z AS k FROM {rows}', rows=a.select(F.upper('x').alias('z')))": {"a.x>k"},
    "a.select('x').describe()": set(),
}
COLUMN_PRELUDE = "from pyspark.sql import functions as F\na, b = spark.table('s.a'), spark.table('s.b')\n"


def list_column_edges(result):
    rows = result.analysis.query("column_edge(_, _, _Source, From, _, To), signature(_Source, Table)")
    return {f"{row['Table'].removeprefix('s.')}.{row['From']}>{row['To']}" for row in rows}


@pytest.mark.parametrize("expression", COLUMN_CASES)
def test_dataframe_columns(derive_repository, expression):
    result = derive_repository([run_notebook("load")], load=f"{COLUMN_PRELUDE}{expression}.write.saveAsTable('s.out')")
    assert list_column_edges(result) == COLUMN_CASES[expression]


def test_insert_into_assigns_declared_columns_by_position(derive_repository):
    code = "spark.sql('CREATE TABLE s.out (x INT, y INT)')\na.select('y', 'x').write.insertInto('s.out')"
    result = derive_repository([run_notebook("load")], load=COLUMN_PRELUDE + code)
    assert list_column_edges(result) == {"a.y>x", "a.x>y"}


def test_insert_assigns_declared_columns_by_position(derive_repository):
    code = "%sql\nCREATE TABLE s.out (first INT, second INT);\nINSERT INTO s.out SELECT y, x FROM s.a"
    assert list_column_edges(derive_repository([run_notebook("load")], load=code)) == {"a.y>first", "a.x>second"}


def list_column_gaps(result):
    result.analysis.database.derive_relations("column_gap")
    return {(column, reason) for *_, column, reason in result.analysis.database.rows("column_gap")}


INSERT = "INSERT OVERWRITE TABLE s.out SELECT y, x FROM s.a"


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("CREATE TABLE IF NOT EXISTS s.out USING delta AS SELECT 1 AS p, 2 AS q FROM s.b", "p q"),
        ("-- The target\nCREATE OR REPLACE TABLE hive_metastore.s.out (p INT, q INT)", "p q"),
        ("USE s; CREATE TABLE out (p INT, q INT); CREATE TABLE other.out (q INT, p INT)", "p q"),
        ("CREATE TABLE s.out (p INT, q INT); CREATE TABLE IF NOT EXISTS s.out (q INT, p INT)", "p q"),
        ("CREATE TABLE s.out (p INT); DROP TABLE s.out; CREATE TABLE IF NOT EXISTS s.out (q INT, p INT)", "q p"),
        ("CREATE TABLE s.out (p INT, q INT); ALTER TABLE s.out SET LOCATION '/mnt/raw/out'", "p q"),
        ("CREATE TABLE s.out USING parquet PARTITIONED BY (p) AS SELECT 1 AS p, 2 AS q FROM s.b", "q p"),
        ("CREATE TABLE s.out (p INT, q INT) USING delta PARTITIONED BY (p)", "p q"),
        ("CREATE TABLE s.out (p INT) PARTITIONED BY (q INT)", "p q"),
    ],
)
def test_insert_uses_the_current_definition_of_its_table(derive_repository, statements, expected):
    code = f"%sql\n{statements};\n{INSERT};\nCREATE OR REPLACE TABLE s.out (later INT, latest INT)"
    result = derive_repository([run_notebook("load")], load=code)
    first, second = expected.split()
    assert (list_column_edges(result), list_column_gaps(result)) == ({f"a.y>{first}", f"a.x>{second}"}, set())


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("CREATE TABLE other.out (p INT, q INT)", {"x", "y"}),
        ("CREATE TABLE s.out AS SELECT * FROM s.b", {"x", "y"}),
        ("CREATE TABLE s.out (p INT); ALTER TABLE s.out ADD COLUMNS (q INT)", {"x"}),
    ],
)
def test_insert_into_an_undeclared_column_is_a_gap(derive_repository, statement, expected):
    result = derive_repository([run_notebook("load")], load=f"%sql\n{statement};\n{INSERT}")
    assert {column for column, _ in list_column_gaps(result)} == expected


def test_insert_that_reads_its_target_assigns_by_position(derive_repository):
    code = "%sql\nCREATE TABLE s.out (p INT, q INT);\nINSERT INTO s.out SELECT q, p FROM s.out"
    assert list_column_edges(derive_repository([run_notebook("load")], load=code)) == {"out.q>p", "out.p>q"}


@pytest.mark.parametrize(
    ("view", "select_list"),
    [
        ("TEMP VIEW v USING parquet OPTIONS (path '{}')", "x, y"),
        ("OR REPLACE TEMPORARY VIEW v USING com.databricks.spark.csv OPTIONS (header = true, path = '{}')", "x, y"),
        ("TEMPORARY VIEW v (x INT, y INT) USING csv OPTIONS (path '{}', header 'true')", "*"),
    ],
)
def test_temporary_view_has_the_columns_of_its_path(derive_repository, view, select_list):
    code = f"%sql\nCREATE {view.format(get_lake_url('raw/in'))};\nCREATE TABLE s.out AS SELECT {select_list} FROM v"
    result = derive_repository([run_notebook("load")], load=code)
    assert {edge.rpartition(".")[2] for edge in list_column_edges(result)} == {"x>x", "y>y"}
    assert not list_column_gaps(result)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a.toDF(*[name.strip() for name in a.columns])", "column names are known only at run time"),
        ("a.withColumnRenamed('x', a.columns[0])", "column names are known only at run time"),
        ("a.withColumns({name: F.lit(1) for name in a.columns})", "column names are known only at run time"),
        ("a.toDF('p', 'q')", "renames by position"),
    ],
)
def test_gap_of_a_supported_method_names_its_cause(derive_repository, expression, expected):
    result = derive_repository([run_notebook("load")], load=f"{COLUMN_PRELUDE}{expression}.write.saveAsTable('s.out')")
    (reason,) = {reason for _, reason in list_column_gaps(result)}
    assert expected in reason


def test_delta_merge_columns(derive_repository):
    code = (
        "from delta.tables import DeltaTable\nDeltaTable.forName(spark, 's.out').alias('t')"
        ".merge(a.alias('s'), 't.id = s.id').whenMatchedUpdate(set={'z': 's.x'}).execute()"
    )
    assert list_column_edges(derive_repository([run_notebook("load")], load=COLUMN_PRELUDE + code)) == {"a.x>z"}


def test_credentials_reach_no_output(derive_repository, tmp_path):
    (tmp_path / "settings.json").write_text('{"password": "walrus1"}')
    code = f"""{COLUMN_PRELUDE}import json, pyodbc, vendor
settings = json.load(open('settings.json'))
spark.read.csv('https://lake.blob.core.windows.net/raw/a.csv?sig=walrus2')
spark.read.csv('s3a://key:walrus3@bucket/a.csv')
spark.read.csv('/mnt/raw/' + settings['password'] + dbutils.widgets.get('password'))
a.withColumn('k', F.lit('walrus4')).write.jdbc('jdbc:sqlserver://host;password=walrus5', 'out')
pyodbc.connect('Server=other;Pwd=walrus6').execute("EXEC login @password = 'walrus7'")
vendor.send(a, 'walrus8')
"""
    result = derive_repository([run_notebook("load", password="walrus9")], load=code)
    relations = [result.analysis.query(query) for query in ("location(A, B, C)", "column_edge(A, B, C, D, E, F)")]
    assert "out" in json.dumps(result.inventory)
    assert "walrus" not in json.dumps([result.inventory, relations, findings(result.analysis)])
