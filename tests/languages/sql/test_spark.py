import pytest
from sql_helpers import render_target

from flowx_rules.languages.sql import FileReference, UnresolvedReason, parse_spark_sql
from flowx_rules.languages.sql.references import CreatedObject, NamespaceChange


def get_references(text):
    [statement] = parse_spark_sql(text)
    return statement.references


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("SELECT * FROM parquet.`/mnt/Raw/t` JOIN json.t", "/mnt/Raw/t json.t", ""),
        ("WITH a (SELECT * FROM s), b (k) AS (SELECT 1 FROM a) INSERT INTO t SELECT * FROM b", "s", "t"),
        ("INSERT OVERWRITE DIRECTORY '/out' USING parquet SELECT * FROM s", "s", "/out"),
        ("INSERT OVERWRITE t PARTITION (d) SELECT * FROM s VERSION AS OF 3", "s", "t"),
        ("INSERT INTO t BY NAME SELECT * FROM s", "s", "t"),
        ("INSERT INTO t REPLACE WHERE d > 1 SELECT * FROM s", "s", "t"),
        ("FROM s INSERT OVERWRITE TABLE a SELECT k INSERT INTO b SELECT k", "s", "a b"),
        ("MERGE WITH SCHEMA EVOLUTION INTO delta.`/t` d USING s ON 1 = 1 WHEN NOT MATCHED THEN INSERT *", "s", "/t"),
        ("COPY INTO t FROM (SELECT * FROM '/in') FILEFORMAT = CSV", "/in", "t"),
        ("CREATE OR REPLACE TABLE t DEEP CLONE delta.`/s`", "/s", "t"),
        ("REPLACE TABLE t USING delta AS SELECT payload:from FROM read_files('/in', format => 'csv')", "/in", "t"),
        ("CREATE OR REFRESH STREAMING TABLE t AS SELECT * FROM STREAM s JOIN STREAM(u)", "s u", "t"),
        ("APPLY CHANGES INTO t FROM STREAM(s) KEYS (k) SEQUENCE BY at", "s", "t"),
        ("RESTORE TABLE t TO VERSION AS OF 1", "", "t"),
        ("CREATE TABLE t (k int) USING delta PARTITIONED BY (k)", "", ""),
        ("CACHE TABLE t", "", ""),
        ("DESCRIBE HISTORY t", "", ""),
        ("SET spark.sql.x = from y", "", ""),
    ],
)
def test_reads_and_writes(text, reads, writes):
    references = get_references(text)
    assert sorted(map(render_target, references.reads)) == reads.split()
    assert sorted(map(render_target, references.writes)) == writes.split()
    assert not references.unresolved


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CACHE LAZY TABLE v AS SELECT 1", CreatedObject("temporary", ("v",))),
        ("CREATE GLOBAL TEMP VIEW v AS SELECT location '/no' FROM t", CreatedObject("temporary", ("v",))),
        (
            "CREATE TABLE IF NOT EXISTS db.t (k int) USING DELTA LOCATION '/T'",
            CreatedObject("table", ("db", "t"), FileReference("/T", format="delta")),
        ),
        (
            "CREATE TEMP VIEW v USING csv OPTIONS (header 'true', path \"/in\")",
            CreatedObject("temporary", ("v",), FileReference("/in", format="csv")),
        ),
        ("CREATE DATABASE db LOCATION '/db'", CreatedObject("database", ("db",), FileReference("/db"))),
        ("ALTER TABLE t SET LOCATION '/new'", CreatedObject("table", ("t",), FileReference("/new"))),
    ],
)
def test_created_objects(text, expected):
    assert get_references(text).created == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("USE db", (None, "db")),
        ("USE DATABASE db", (None, "db")),
        ("USE CATALOG c", ("c", "")),
        ("USE c.db", ("c", "db")),
    ],
)
def test_namespace_changes(text, expected):
    assert get_references(text).namespace == NamespaceChange(*expected)


def test_statements_have_their_text_and_line():
    statements = parse_spark_sql("-- Load\nDROP TABLE t;\n\nSELECT 1\nFROM s;")
    assert [(statement.text, statement.line) for statement in statements] == [
        ("DROP TABLE t", 2),
        ("SELECT 1\nFROM s", 4),
    ]


def test_unclosed_quote_is_unresolved():
    assert get_references("SELECT 'a").unresolved == {UnresolvedReason.MALFORMED}
