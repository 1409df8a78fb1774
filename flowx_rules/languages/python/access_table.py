"""The library functions that access data by path, and the Spark data sources. A new one is a new row."""

from typing import Literal, NamedTuple

from flowx_rules.languages.python.effects import AccessKind
from flowx_rules.languages.python.registry import expand_names


class PathAccess(NamedTuple):
    """A function whose first argument is a path. A write is fed by the receiver and the other arguments."""

    kind: AccessKind
    format: str = ""
    result: Literal["unknown", "pandas", "text", "listing", "names", "tree"] = "unknown"
    is_local_api: bool = True  # It sees the driver's file system, in which storage appears only under mount points.


class PathCopy(NamedTuple):
    """A function whose first two arguments are a source path and a target path."""

    deletes_source: bool = False
    is_local_api: bool = True


def _build_rows[Row](prefixes: str, names: str, row: Row) -> dict[str, Row]:
    return dict.fromkeys(expand_names(prefixes, names), row)


# The names under which these functions accept a path as a keyword argument.
PATH_KEYWORDS = (
    *("path", "file", "dir", "filepath_or_buffer", "path_or_buf", "path_or_buffer", "io", "excel_writer"),
    *("source", "table_or_uri", "table_uri", "top", "pathname", "fname", "filename"),
)
SOURCE_KEYWORDS = ("src", "source", "from_")
TARGET_KEYWORDS = ("dest", "dst", "to")

PATH_ACCESSES: dict[str, PathAccess] = {
    **_build_rows("pandas polars", "read_csv read_table read_fwf scan_csv", PathAccess("read", "csv", "pandas")),
    **_build_rows("pandas polars", "read_parquet scan_parquet", PathAccess("read", "parquet", "pandas")),
    **_build_rows("pandas polars", "read_json read_ndjson", PathAccess("read", "json", "pandas")),
    **_build_rows("pandas polars", "read_delta scan_delta", PathAccess("read", "delta", "pandas")),
    **_build_rows(
        "pandas polars",
        "read_excel ExcelFile read_xml read_orc read_feather read_pickle read_sas",
        PathAccess("read", result="pandas"),
    ),
    **_build_rows("pandas_frame", "to_csv write_csv sink_csv", PathAccess("write", "csv")),
    **_build_rows("pandas_frame", "to_parquet write_parquet sink_parquet", PathAccess("write", "parquet")),
    **_build_rows("pandas_frame", "to_json write_json", PathAccess("write", "json")),
    **_build_rows("pandas_frame", "to_delta write_delta", PathAccess("write", "delta")),
    **_build_rows(
        "pandas_frame", "to_excel write_excel to_xml to_orc to_feather to_pickle to_file", PathAccess("write")
    ),
    **_build_rows("geopandas", "read_file read_parquet", PathAccess("read", result="pandas")),
    "pyarrow.parquet.read_table": PathAccess("read", "parquet", "pandas"),
    "openpyxl.load_workbook": PathAccess("read"),
    "xml.etree.ElementTree.parse": PathAccess("read"),
    "joblib.load": PathAccess("read"),
    "deltalake.DeltaTable": PathAccess("read", "delta", "pandas"),
    "deltalake.write_deltalake": PathAccess("write", "delta"),
    **_build_rows("os", "remove unlink rmdir", PathAccess("delete")),
    "shutil.rmtree": PathAccess("delete"),
    "os.listdir": PathAccess("metadata", result="names"),
    "os.scandir": PathAccess("metadata", result="listing"),
    "os.walk": PathAccess("metadata", result="tree"),
    **_build_rows("spark.sparkContext", "textFile wholeTextFiles binaryFiles", PathAccess("read", is_local_api=False)),
    "dataframe.saveAsTextFile": PathAccess("write", "text", is_local_api=False),
    "utils.fs.ls": PathAccess("metadata", result="listing", is_local_api=False),
    **_build_rows("hadoop", "listStatus globStatus listFiles", PathAccess("metadata", is_local_api=False)),
    "utils.fs.head": PathAccess("read", result="text", is_local_api=False),
    **_build_rows("", "utils.fs.rm hadoop.delete", PathAccess("delete", is_local_api=False)),
    **_build_rows("utils.fs", "put append", PathAccess("write", is_local_api=False)),
}

PATH_COPIES: dict[str, PathCopy] = {
    **_build_rows("utils.fs", "cp fastcp", PathCopy(is_local_api=False)),
    **_build_rows("", "utils.fs.mv hadoop.rename", PathCopy(deletes_source=True, is_local_api=False)),
    **_build_rows("shutil", "copy copy2 copyfile copytree unpack_archive", PathCopy()),
    **_build_rows("", "shutil.move os.rename os.replace", PathCopy(deletes_source=True)),
}

# The methods of DataFrameReader and DataFrameWriter that are named after a file format.
SPARK_FORMAT_METHODS = "csv json parquet orc text avro xml excel delta"

# The methods of readers and writers that neither access nor locate data.
BUILDER_SETTINGS = """
    mode partitionBy partitionedBy bucketBy sortBy clusterBy outputMode trigger queryName
"""

# Spark data sources that take a connection instead of a path, with the connector that each stands for.
CONNECTORS_BY_FORMAT = {
    **dict.fromkeys(("jdbc", "sqlserver", "com.microsoft.sqlserver.jdbc.spark"), "jdbc"),
    **dict.fromkeys(("sqldw", "com.databricks.spark.sqldw"), "jdbc"),
    **dict.fromkeys(("postgresql", "mysql", "mariadb", "redshift", "oracle"), "jdbc"),
    **dict.fromkeys(("snowflake", "net.snowflake.spark.snowflake"), "snowflake"),
    **dict.fromkeys(("cosmos.oltp", "cosmos.olap", "cosmos.oltp.changefeed"), "cosmos"),
    **dict.fromkeys(("com.microsoft.kusto.spark.synapse.datasource", "com.microsoft.kusto.spark.datasource"), "kusto"),
}
# The options of those sources, in lower case and best first.
TABLE_OPTIONS = ("dbtable", "table", "spark.cosmos.container", "kustotable")
QUERY_OPTIONS = ("query", "kustoquery")
ADDRESS_OPTIONS = ("url", "sfurl", "host", "spark.cosmos.accountendpoint", "kustocluster")
DATABASE_OPTIONS = ("database", "databasename", "sfdatabase", "spark.cosmos.database", "kustodatabase")
STATEMENT_OPTIONS = ("preactions", "postactions")

# Spark data sources that are not modelled, and whose `load` and `save` take a name that is not a path.
NAMED_FORMATS = frozenset({"bigquery", "es", "org.elasticsearch.spark.sql"})
# Spark sources and sinks that hold no lasting data.
TRANSIENT_FORMATS = frozenset({"console", "memory", "noop", "rate"})
