"""The properties of a dataset, of its `location` or of an inline data flow endpoint that name and format its data."""

# Each tuple is in order of preference.
CONTAINER_FIELDS = ("container", "fileSystem", "bucketName", "bucket")
FOLDER_FIELDS = ("folderPath",)
FILE_FIELDS = ("fileName", "key")
URL_FIELDS = ("relativeUrl", "path", "listName", "resourceName", "entity")
SCHEMA_FIELDS = ("schema", "schemaName", "dataset", "keyspace", "context")
TABLE_FIELDS = (
    *("table", "tableName", "collectionName", "collection", "entityName", "entity", "objectApiName", "reportId"),
    *("objectName", "openHubDestinationName", "indexName", "path"),
)
# In these dataset types, the `database` property has the role of the schema.
DATABASE_QUALIFIED_TYPES = frozenset({"azuredatabricksdeltalakedataset", "teradatatable"})

# The extensions of generated file names, by dataset type or data flow `format`.
EXTENSIONS = frozendict(
    delimitedtext=("csv", "txt", "tsv"),
    delimited=("csv", "txt", "tsv"),
    parquet=("parquet",),
    delta=("parquet",),
    iceberg=("parquet",),
    json=("json",),
    avro=("avro",),
    orc=("orc",),
    xml=("xml",),
)

# The extension that a compression codec appends, except in INTERNALLY_COMPRESSED_FORMATS.
COMPRESSION_EXTENSIONS = frozendict(
    gzip=".gz", bzip2=".bz2", deflate=".deflate", zipdeflate=".zip", tar=".tar", targzip=".tar.gz"
)
INTERNALLY_COMPRESSED_FORMATS = frozenset({"parquet", "orc", "avro"})
