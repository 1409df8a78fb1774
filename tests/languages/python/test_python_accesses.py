"""What each modelled API reads and writes."""

import json

import pytest
from notebook_helpers import run_cells

PRELUDE = """
import json, shutil, yaml, pyodbc, pandas as pd
from delta.tables import *
from pyspark.sql import functions as F
source = spark.table('src')
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("source.write.mode('append').partitionBy('day').parquet('/mnt/out')", "/mnt/out"),
        ("source.write.format('delta').option('path', 'dbfs:/mnt/out').save()", "/mnt/out"),
        ("source.write.saveAsTable('Gold.`Out`')", "gold.out"),
        ("source.write.insertInto('out')", "out"),
        ("source.writeTo('main.gold.out').using('delta').createOrReplace()", "main.gold.out"),
        ("source.writeStream.option('checkpointLocation', '/state').toTable('out')", "out"),
        ("source.writeStream.foreachBatch(lambda rows, _: rows.write.saveAsTable('out')).start()", "out"),
        ("source.write.jdbc('jdbc:sqlserver://host', 'dbo.out')", "db:dbo.out"),
        ("source.write.format('sqldw').options(url='jdbc:sqlserver://host', dbTable='out').save()", "db:out"),
        ("source.write.synapsesql('pool.dbo.out')", "db:pool.dbo.out"),
        ("DeltaTable.forName(spark, 'out').merge(source, 'a = b').whenMatchedUpdateAll().execute()", "out"),
        ("DeltaTable.forPath(spark, '/mnt/out').alias('t').merge(source, '').execute()", "/mnt/out"),
        ("source.mergeInto('out', 'a = b').whenMatched().updateAll().merge()", "out"),
        ("DeltaTable.forName(spark, 'src').clone('/mnt/out')", "/mnt/out"),
        ("import pyspark.pandas as ps\nps.read_table('src').to_table('out')", "out"),
        ("sql('INSERT INTO out SELECT * FROM src')", "out"),
        ("source.toPandas().to_csv('/dbfs/mnt/out.csv')", "/mnt/out.csv"),
        ("with open('/lakehouse/default/Files/a.json', 'w') as f: json.dump(source.collect(), f)", "Files/a.json"),
        ("source.toPandas().to_csv('/tmp/a.csv')\ndbutils.fs.cp('file:/tmp/a.csv', '/mnt/a.csv')", "/mnt/a.csv"),
        ("dbutils.fs.put('/mnt/count.txt', str(source.count()))", "/mnt/count.txt"),
        ("spark.createDataFrame(source.collect()).write.saveAsTable('out')", "out"),
        ("source.createOrReplaceTempView('v')\nspark.sql('INSERT INTO out SELECT * FROM v')", "out"),
        ("spark.sql('CREATE TABLE out AS SELECT * FROM {rows}', rows=source)", "out"),
        ("spark.sql('CACHE TABLE c AS SELECT * FROM src')\nspark.table('c').write.saveAsTable('out')", "out"),
        ("spark.sql(\"INSERT OVERWRITE DIRECTORY '/mnt/out' USING parquet SELECT * FROM src\")", "/mnt/out"),
        ("spark.sql('USE gold')\nsource.write.saveAsTable('out')", "gold.out"),
        ("spark.sql('USE CATALOG main')\nsource.write.saveAsTable('gold.out')", "main.gold.out"),
        (
            "mssparkutils.fs.mount('abfss://raw@lake.dfs.core.windows.net/a/', '/raw')\n"
            "source.write.json(f'synfs:/{mssparkutils.env.getJobId()}/raw/b')",
            "abfss://raw@lake.dfs.core.windows.net/a/b",
        ),
        (
            "from azure.storage.blob import BlobServiceClient\n"
            "client = BlobServiceClient('https://lake.blob.core.windows.net').get_blob_client('raw', 'a.csv')\n"
            "client.upload_blob(source.toPandas().to_csv())",
            "abfss://raw@lake.dfs.core.windows.net/a.csv",
        ),
    ],
)
def test_write_is_fed_by_its_source(code, expected):
    result = run_cells(PRELUDE, code)
    assert (("src",), expected) in result.transfers
    assert (result.writes, result.gaps) == ([expected], [])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("spark.read.option('header', True).csv(['/mnt/a', '/mnt/b'])", ["/mnt/a", "/mnt/b"]),
        ("spark.readStream.format('cloudFiles').option('cloudFiles.format', 'csv').load('/mnt/a')", ["/mnt/a"]),
        ("reader = spark.read\nreader.option('path', '/mnt/a')\nreader.load()", ["/mnt/a"]),
        ("spark.sql('SELECT * FROM parquet.`/mnt/A`')", ["/mnt/A"]),
        ("spark.read.format('jdbc').option('query', 'SELECT 1 FROM t').load()", ["sql:SELECT 1 FROM t"]),
        (
            "pd.read_excel('abfss://raw@lake.dfs.core.windows.net/a.xlsx')",
            ["abfss://raw@lake.dfs.core.windows.net/a.xlsx"],
        ),
        ("pd.read_csv('local.csv')\nopen('/tmp/a')\npd.read_json('https://example.org/a')", []),
        ("pyodbc.connect('').cursor().execute('EXEC etl.load ?, ?', 'a', 1)", ["sql:EXEC etl.load 'a', 1"]),
        ("pyodbc.connect('').execute('{CALL etl.load (?)}', ['a'])", ["sql:EXEC etl.load 'a'"]),
        ("for entry in dbutils.fs.ls('/mnt/a/'): spark.read.csv(entry.path)", ["/mnt/a/<P>"]),
        ("%fs cp -r /mnt/a /mnt/b", ["/mnt/a"]),
    ],
)
def test_read(code, expected):
    assert run_cells(PRELUDE, code).reads == sorted([*expected, "src"])


def test_independent_writes_are_separate_transfers():
    code = """
orders, stock = spark.table('orders'), spark.table('stock')
orders.join(spark.table('customers'), 'id').write.saveAsTable('a')
stock.transform(lambda frame: frame.filter('n > 0')).write.saveAsTable('b')
"""
    assert run_cells(code).transfers == {(("customers", "orders"), "a"), (("stock",), "b")}


def test_write_from_an_undefined_name_is_recorded():
    assert run_cells("inherited.write.mode('overwrite').saveAsTable('out')").writes == ["out"]


def test_path_that_is_none_on_one_branch_is_no_gap():
    result = run_cells("spark.read.parquet('/mnt/a' if input() else None)")
    assert (result.reads, result.gaps) == (["/mnt/a"], [])


def test_move_reads_and_deletes_its_source():
    result = run_cells("dbutils.fs.mv('/mnt/a', '/mnt/b', True)")
    assert (result.transfers, result.list_names("delete")) == ({(("/mnt/a",), "/mnt/b")}, ["/mnt/a"])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM ${zone}.orders",
        "SELECT * FROM $zone.orders",
        "SELECT * FROM IDENTIFIER(:zone || '.orders')",
        "SET var.name = ${zone}.orders;\nSELECT * FROM ${var.name}",
        "CREATE WIDGET TEXT name DEFAULT 'orders';\nSELECT * FROM raw.${name}",
        "DECLARE VARIABLE name STRING = 'raw.orders';\nSELECT * FROM IDENTIFIER(name)",
        "USE raw;\nWITH recent (SELECT payload:id, '12:30' FROM orders) SELECT * FROM recent",
    ],
)
def test_sql_variables(sql):
    result = run_cells(f"%sql\n{sql}", arguments={"zone": "raw"})
    assert (result.reads, result.gaps) == (["raw.orders"], [])


def test_position_is_the_line_of_the_statement_in_the_file():
    effects = run_cells("x = 1", "%sql\nSELECT 1;\nINSERT INTO a VALUES (1)").effects
    assert [tuple(transfer.position) for transfer in effects.transfers] == [("jobs/main.py", 8, 2)]


TABLES = [{"name": "a", "active": True}, {"name": "b", "active": False}]
CONFIGURATION_FILES = {
    "config/tables.json": json.dumps({"tables": TABLES}),
    "config/tables.yaml": "tables:\n- {name: a, active: true}\n- {name: b, active: false}",
    "config/tables.csv": "name,active\na,1\nb,0",
}


@pytest.mark.parametrize(
    "rows",
    [
        "[row for row in json.load(open('../config/tables.json'))['tables'] if row['active']]",
        "yaml.safe_load(dbutils.fs.head('/mnt/config/tables.yaml'))['tables'][:1]",
        "spark.read.json('/mnt/tables.json').select(F.explode('tables').alias('t')).select('t.*').where('active').collect()",
        "spark.read.csv('/mnt/tables.csv', header=True).filter(F.col('active') == 1).collect()",
        "spark.table('control').filter(\"active = 1 AND name IN ('a', 'b')\").collect()",
        "spark.createDataFrame([('a',)], 'name string').collect()",
    ],
)
def test_rows_name_the_tables(rows):
    code = f"for row in {rows}: source.write.saveAsTable(row['name'])"
    assert run_cells(PRELUDE, code, files=CONFIGURATION_FILES, seed_rows={"control": TABLES}).writes == ["a"]


def test_condition_that_cannot_be_evaluated_keeps_its_rows():
    code = "for row in spark.table('control').filter('due < now()').collect(): spark.table(row.name)"
    assert run_cells(code, seed_rows={"control": TABLES}).reads == ["a", "b", "control"]


def test_linked_service_lookup_gives_its_address_and_no_credential():
    code = "spark.read.csv('abfss://raw@' + mssparkutils.credentials.getFullConnectionString('Lake').split('//')[1])"
    assert run_cells(code).reads == ["abfss://raw@lake.dfs.core.windows.net/;<P>"]


@pytest.mark.parametrize(
    "expression",
    [
        "spark.createDataFrame(source.toPandas()['id'].apply(look_up))",
        "source.groupBy('id').applyInPandas(look_up, 'id int')",
        "source.withColumn('key', F.udf(look_up)('id'))",
    ],
)
def test_row_callback_feeds_the_result(expression):
    prelude = "import pandas\nfrom pyspark.sql import functions as F\nsource = spark.table('src')"
    callback = "def look_up(value): return pandas.read_csv('/dbfs/mnt/keys.csv')"
    result = run_cells(prelude, callback, f"{expression}.write.saveAsTable('out')")
    assert result.transfers == {(("/mnt/keys.csv", "src"), "out")}


def test_listing_of_a_storage_client_names_the_files_that_are_read():
    code = """from azure.storage.blob import BlobServiceClient
container = BlobServiceClient('https://lake.blob.core.windows.net').get_container_client('raw')
for blob in container.list_blobs(name_starts_with='orders/'): container.download_blob(blob.name)"""
    result = run_cells(code)
    directory = "abfss://raw@lake.dfs.core.windows.net/orders"
    assert (result.list_names("metadata"), result.reads) == ([directory], [f"{directory}/<P>"])


@pytest.mark.parametrize("increment", ["index += 1", "index = index + 1"])
def test_counter_of_a_loop_of_unknown_length_is_unknown(increment):
    loop = "for chunk in pandas.read_csv('/dbfs/mnt/in.csv', chunksize=9):\n chunk.to_csv(f'/dbfs/mnt/{index}.csv')"
    result = run_cells("import pandas\nindex = 0", f"{loop}\n {increment}")
    assert result.transfers == {(("/mnt/in.csv",), "/mnt/<P>.csv")}


def test_extraction_of_an_archive_is_a_write():
    assert run_cells("import zipfile\nzipfile.ZipFile(input()).extractall('/dbfs/mnt/out')").writes == ["/mnt/out"]


@pytest.mark.parametrize(
    "code",
    [
        "__import__('datetime').date.today()",
        "from azure.storage.blob import ResourceTypes, generate_account_sas\ngenerate_account_sas(ResourceTypes())",
        "import pathlib, shutil\nshutil.copy(pathlib.Path.home() / 'a', pathlib.Path(__file__).parents[0] / 'a')",
    ],
)
def test_code_without_data_leaves_no_trace(code):
    result = run_cells(code)
    assert (result.gaps, result.effects.accesses) == ([], {})


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("for root, _, names in os.walk('/dbfs/mnt/a'): open(f'{root}/{names[0]}')", ["/mnt/a/<P>", "/mnt/a/<P>/<P>"]),
        ("for text in sqlparse.split('SELECT * FROM a; SELECT * FROM b'): spark.sql(text)", ["a", "b"]),
        ("spark.range(1).createTempView('a')\nspark.catalog.dropTempView('a')\nspark.table('a')", ["a"]),
    ],
)
def test_indirect_reads(code, expected):
    assert run_cells("import os, sqlparse", code).reads == expected


def test_hadoop_file_system():
    code = """hadoop = sc._gateway.jvm.org.apache.hadoop.fs
files = hadoop.FileSystem.get(sc._jsc.hadoopConfiguration())
if files.exists(hadoop.Path('/mnt/a')): files.rename(hadoop.Path('/mnt/a'), hadoop.Path('/mnt', 'b'))"""
    result = run_cells(code)
    assert (result.transfers, result.gaps) == ({(("/mnt/a",), "/mnt/b")}, [])


def test_indent_of_the_first_line_is_ignored():
    assert run_cells("  spark.table('a')\nspark.table('b')").reads == ["a", "b"]
