"""Generates factories of any size from a seed, with their hand-offs planted so that the answer can be checked."""

import json
import random
from dataclasses import dataclass, field
from functools import partial

from builders import (
    make_activity,
    make_call,
    make_copy,
    make_factory,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
)

AREA_SIZE = 10
DATABRICKS = {"type": "AzureDatabricks", "typeProperties": {"domain": "https://adb-1.1.azuredatabricks.net"}}
SEED_ROWS = 5


@dataclass
class GeneratedFactory:
    pipelines: dict = field(default_factory=dict)
    triggers: dict = field(default_factory=dict)
    dataflows: dict = field(default_factory=dict)
    # Code and other files beside the definitions, by path.
    files: dict = field(default_factory=dict)
    # Each is (producer pipeline, producer activity, consumer pipeline, consumer activity).
    handoffs: set = field(default_factory=set)

    def write_files(self, directory):
        """Write it as a Git-mode directory."""
        definitions = {"triggers": self.triggers, "dataflows": self.dataflows, "linkedServices": {"Spark": DATABRICKS}}
        template = make_factory(self.pipelines, **definitions)
        for name, text in self.files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text)
        for resource in template["resources"]:
            kind, name = resource["type"].rpartition("/")[2], resource["name"].partition("/")[2]
            path = directory / kind.removesuffix("s") / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"name": name, "properties": resource["properties"]}, indent=2))
        return directory


def add_literal_loader(generated, name, upstream):
    """Files and tables with literal names, and one wildcard."""
    wildcard = {"source": {"storeSettings": {"wildcardFileName": "*.csv"}}}
    generated.handoffs |= {
        (name, "Land", name, "Load"),
        *((other, "Load", name, f"Read {other}") for other in upstream),
    }
    return [
        make_copy("Land", make_ref("Feed"), make_file("raw", f"in/{name}", "data.csv")),
        make_copy("Load", make_file("raw", f"in/{name}"), make_table("dw", name), after=["Land"], **wildcard),
        *(make_lookup(f"Read {other}", make_table("dw", other)) for other in upstream),
    ]


def add_metadata_loader(generated, name, upstream):
    """Loops over a control table, with dated folders and a watermark for each row."""
    landed = make_file("raw", f"{name}/@{{item().name}}/@{{utcNow('yyyy/MM/dd')}}", "data.csv")
    mark = make_file("state", f"marks_{name}", "@concat(item().name, '.json')")
    body = [
        make_lookup("Old mark", mark),
        make_copy("Land", make_ref("Feed"), landed, after=["Old mark"]),
        make_copy("New mark", make_ref("Feed"), mark, after=["Land"]),
    ]
    generated.handoffs |= {
        (name, "New mark", name, "Old mark"),
        *((other, "Land", name, f"Read {other}") for other in upstream),
    }
    return [
        make_lookup(
            "Rows", make_table("ctl", "jobs"), sqlReaderQuery=f"select name from ctl.jobs where area = '{name}'"
        ),
        make_for_each("Loop", "@activity('Rows').output.value", *body, after=["Rows"]),
        *(make_lookup(f"Read {other}", make_file("raw", other)) for other in upstream),
    ]


def add_script_loader(generated, name, upstream):
    joins = " ".join(f"LEFT JOIN dw.{other} u{n} ON u{n}.id = s.id" for n, other in enumerate(upstream))
    merge = f"""
        BEGIN TRY
          WITH fresh AS (SELECT s.id, MAX(s.at) AS at FROM stg.{name} s {joins} GROUP BY s.id)
          MERGE dw.{name} t USING fresh f ON t.id = f.id
          WHEN MATCHED AND f.at > '@{{pipeline().TriggerTime}}' THEN UPDATE SET at = f.at
          WHEN NOT MATCHED THEN INSERT (id, at) VALUES (f.id, f.at);
        END TRY BEGIN CATCH THROW END CATCH"""
    generated.handoffs |= {(name, "Stage", name, "Merge"), *((other, "Merge", name, "Merge") for other in upstream)}
    return [
        make_copy(
            "Stage", make_ref("Feed"), make_table("stg", name), sink={"preCopyScript": f"TRUNCATE TABLE stg.{name}"}
        ),
        make_activity("Merge", "Script", after=["Stage"], service="Warehouse", scripts=[{"text": merge}]),
    ]


def add_data_flow_loader(generated, name, upstream):
    columns = ", ".join(f"column{n} as string" for n in range(20))
    sources = {"Own": f"in/{name}", **{f"From{n}": f"out/{other}" for n, other in enumerate(upstream)}}
    script = [
        "parameters{ zone as string ('raw') }",
        *(
            f"source(output({columns}), format: 'parquet', fileSystem: ($zone), folderPath: '{folder}') ~> {stream}"
            for stream, folder in sources.items()
        ),
        f"{', '.join(sources)} union(byName: true) ~> All",
        "All derive(total = iif(isNull(column1), 0, toInteger(column1))) ~> Summed",
        f"Summed sink(format: 'parquet', fileSystem: ($zone), folderPath: ('out/' + '{name}')) ~> Out",
    ]
    ends = {
        side: [{"name": stream, "linkedService": make_ref("Lake")} for stream in streams]
        for side, streams in (("sources", sources), ("sinks", ["Out"]))
    }
    generated.dataflows[name] = {"type": "MappingDataFlow", "typeProperties": {**ends, "scriptLines": script}}
    generated.handoffs |= {(name, "Land", name, "Flow"), *((other, "Flow", name, "Flow") for other in upstream)}
    return [
        make_copy("Land", make_ref("Feed"), make_file("raw", f"in/{name}", "data.parquet")),
        make_activity("Flow", "ExecuteDataFlow", after=["Land"], dataflow=make_ref(name)),
    ]


def add_notebook_loader(generated, name, upstream):
    """A notebook with a widget and a shared `%run` helper, which joins a landed file to earlier Delta directories."""
    generated.files["notebooks/common.py"] = (
        "# Databricks notebook source\n"
        "def get_path(zone, name):\n"
        "    return f'abfss://{zone}@lake.dfs.core.windows.net/{name}'\n"
    )
    generated.files[f"notebooks/{name}.py"] = f"""# Databricks notebook source
# MAGIC %run ./common

# COMMAND ----------

name = dbutils.widgets.get("name")
rows = spark.read.csv(get_path("raw", f"in/{{name}}/data.csv")).select("id", "amount")
for other in {upstream!r}:
    rows = rows.join(spark.read.format("delta").load(get_path("curated", other)), "id")
rows.withColumnRenamed("amount", "total").write.format("delta").save(get_path("curated", name))
"""
    generated.handoffs |= {(name, "Land", name, "Build"), *((other, "Build", name, "Build") for other in upstream)}
    properties = {"notebookPath": f"/Shared/notebooks/{name}", "baseParameters": {"name": name}}
    return [
        make_copy("Land", make_ref("Feed"), make_file("raw", f"in/{name}", "data.csv")),
        make_activity("Build", "DatabricksNotebook", after=["Land"], service="Spark", **properties),
    ]


def add_procedure_loader(generated, name, upstream, column_count=10):
    """A procedure in a SQL project, which joins the staged table to the earlier loaders' tables."""
    columns = ", ".join(f"s.column{number}" for number in range(column_count))
    definitions = ", ".join(f"column{number} int" for number in range(column_count))
    joins = " ".join(f"JOIN dw.{other} ON dw.{other}.column0 = s.column0" for other in upstream)
    generated.files["shop/shop.sqlproj"] = '<Project><Sdk Name="Microsoft.Build.Sql" /></Project>'
    generated.files[f"shop/tables/{name}.sql"] = (
        f"CREATE TABLE stg.{name} ({definitions})\nGO\nCREATE TABLE dw.{name} ({definitions})\nGO\n"
    )
    generated.files[f"shop/procedures/{name}.sql"] = (
        f"CREATE PROCEDURE etl.{name} AS BEGIN INSERT INTO dw.{name} SELECT {columns} FROM stg.{name} s {joins} END"
    )
    generated.handoffs |= {(name, "Stage", name, "Merge"), *((other, "Merge", name, "Merge") for other in upstream)}
    call_properties = {"service": "Warehouse", "storedProcedureName": f"etl.{name}"}
    return [
        make_copy("Stage", make_ref("Feed"), make_table("stg", name)),
        make_activity("Merge", "SqlServerStoredProcedure", after=["Stage"], **call_properties),
    ]


def add_seeded_loader(generated, name, upstream, row_count=SEED_ROWS):
    """A loop over a control table whose rows are in a deployment script."""
    rows = ",\n".join(f"('{name}', '{name}_{number}')" for number in range(row_count))
    generated.files["shop/shop.sqlproj"] = '<Project><Sdk Name="Microsoft.Build.Sql" /></Project>'
    generated.files["shop/jobs.sql"] = "CREATE TABLE ctl.jobs (area varchar(50), name varchar(50))"
    generated.files[f"shop/seed/{name}.sql"] = f"INSERT INTO ctl.jobs (area, name) VALUES {rows};"
    generated.handoffs |= {(other, "Put", name, f"Read {other}") for other in upstream}
    put = make_copy("Put", make_ref("Feed"), make_table("stg", "@item().name"))
    return [
        make_lookup(
            "Rows", make_table("ctl", "jobs"), sqlReaderQuery=f"select name from ctl.jobs where area = '{name}'"
        ),
        make_for_each("Loop", "@activity('Rows').output.value", put, after=["Rows"]),
        *(make_lookup(f"Read {other}", make_table("stg", f"{other}_0")) for other in upstream),
    ]


SHAPES = {
    "literal": add_literal_loader,
    "metadata": add_metadata_loader,
    "sql": add_script_loader,
    "dataflow": add_data_flow_loader,
    "notebook": add_notebook_loader,
    "procedure": add_procedure_loader,
    "seed": add_seeded_loader,
}
# In these shapes, the size is the number of control rows or columns of each loader, among 10 pipelines.
WIDE_SHAPES = {"rows": (add_seeded_loader, "row_count"), "columns": (add_procedure_loader, "column_count")}


def generate_factory(shape, size, seed=1):
    """Each area has a trigger, a parent and its loaders. A loader reads up to two earlier ones and calls a logger."""
    if shape in WIDE_SHAPES:
        function, parameter = WIDE_SHAPES[shape]
        add_loader, size = partial(function, **{parameter: size}), AREA_SIZE
    else:
        add_loader = SHAPES[shape]
    generator, generated, loaders = random.Random(seed), GeneratedFactory(), []
    log = make_activity("Write", "SqlServerStoredProcedure", service="Warehouse", storedProcedureName="audit.log")
    generated.pipelines["Log"] = make_pipeline(log, parameters={"message": None})
    for first in range(1, size, AREA_SIZE):
        area = f"area{first // AREA_SIZE}"
        names = [f"load{number}" for number in range(first + 1, min(first + AREA_SIZE, size))]
        for name in names:
            upstream = generator.sample(loaders[-30:], min(len(loaders), generator.randint(1, 2)))
            steps = add_loader(generated, name, upstream)
            done = make_call("Log", "Log", after=[steps[-1]["name"]], message=f"@concat('{name} ', pipeline().RunId)")
            generated.pipelines[name] = make_pipeline(*steps, done, folder=area)
            loaders.append(name)
        calls = [make_call(name, name, after=names[:position][-1:]) for position, name in enumerate(names)]
        generated.pipelines[area] = make_pipeline(*calls, folder=area)
        generated.triggers[area] = make_schedule(area)
    return generated
