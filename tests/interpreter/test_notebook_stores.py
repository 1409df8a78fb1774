"""Databases and control data that notebooks reach without a linked service."""

import pytest
from builders import make_activity, make_pipeline
from conftest import DeriveResult
from loaders.factory.samples import write_files
from notebook_helpers import build_databricks_source

from flowx_rules import analyse
from flowx_rules.reports.text.summary import format_summary

CONNECT = "import pyodbc\nconnection = pyodbc.connect('Server=sql.example.org')\n"


@pytest.fixture
def derive_notebooks(tmp_path):
    def derive_lineage(files=frozendict(), **sources):
        activities = [make_activity(name, "DatabricksNotebook", notebookPath=f"/etl/{name}") for name in sources]
        notebooks = {f"etl/{name}.py": build_databricks_source(code) for name, code in sources.items()}
        pipeline = {"name": "Main", "properties": make_pipeline(*activities)}
        return DeriveResult(analyse(write_files(tmp_path, {"pipeline/Main.json": pipeline, **notebooks, **files})))

    return derive_lineage


@pytest.mark.parametrize(
    "connect",
    [
        "from db import connect\nconnection = connect()",
        "import pyodbc\nconnection = pyodbc.connect(dbutils.widgets.get('address'))",
        "import pyodbc\nconnection = pyodbc.connect('Uid=loader')",
    ],
)
def test_unknown_connection_is_one_store_and_a_blind_spot(derive_notebooks, connect):
    result = derive_notebooks(
        write=f"{connect}\nconnection.cursor().execute('UPDATE dbo.jobs SET state = 1')",
        read=f"{connect}\nimport pandas\npandas.read_sql('SELECT * FROM dbo.jobs', connection)",
    )
    assert {access["store"] for access in result.lineage["accesses"]} == {"code(mssql://<P>)"}
    assert {("write", "run_time_store"), ("read", "run_time_store")} <= result.blind_spots
    assert [edge["confidence"] for edge in result.lineage["data_edges"]] == ["likely"]


def test_connection_in_code_is_never_shown_as_a_linked_service(derive_notebooks):
    result = derive_notebooks(
        {"db/mark.sql": "CREATE PROCEDURE dbo.mark AS UPDATE dbo.jobs SET state = 1"},
        load=f"{CONNECT}connection.execute('EXEC dbo.mark; EXEC dbo.missing')",
    )
    assert [access["store"] for access in result.lineage["accesses"]] == ["mssql://sql.example.org"]
    assert "is matched to a connection in code" in result.lineage["assumptions"][0]["detail"]
    assert result.analysis.query("service_store(Service, _, _)") == []
    assert not any("--sql" in line for line in format_summary(result.analysis, result.analysis.inventory(), "."))


def test_unreadable_sql_in_a_notebook_has_its_position(derive_notebooks):
    (blind_spot,) = derive_notebooks(load=f"{CONNECT}connection.execute('EXEC (@text)')").lineage["blind_spots"]
    assert blind_spot["detail"].startswith("etl/load.py, cell 1, line 4: ")


@pytest.mark.parametrize(
    ("path", "is_operational"), [("_control/stages", True), ("etl/watermarks", True), ("watermarks/eu/orders", False)]
)
def test_delta_directory_with_the_state_of_stages_is_operational(derive_notebooks, path, is_operational):
    url = f"abfss://lake@account.dfs.core.windows.net/{path}"
    code = f"spark.read.load('{url}').first()\nspark.createDataFrame([(1,)], 'id int').write.save('{url}')"
    edges = derive_notebooks(bronze=code, silver=code).lineage["data_edges"]
    assert [edge["operational"] for edge in edges] == [is_operational] * 2
