"""The kinds of store. To support a connector, add a `StoreKind` and list its type names in the tables below."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class StoreKind(Struct, frozen=True, eq=False):
    scheme: str
    content_type: Literal["tables", "files", "urls"] = "tables"
    # The language of a source's query: "fetchxml", "kql", "soql" or a SQL dialect such as "generic".
    # None if a query can only filter the dataset's own object, as an OData query does.
    language: str | None = None
    default_schema: str = ""
    default_port: str = ""
    # Properties of the linked service, or keys of its connection string, in lower case and in order of preference.
    host_fields: tuple[str, ...] = (
        *("server", "datasource", "host", "hostname", "servername", "address", "system", "url", "endpoint"),
    )
    port_fields: tuple[str, ...] = ("port", "portnumber")
    database_fields: tuple[str, ...] = ("database", "initialcatalog", "databasename", "db", "dbq")
    schema_fields: tuple[str, ...] = ()  # These override `default_schema`.
    container_fields: tuple[str, ...] = ()
    login_fields: tuple[str, ...] = ()  # Set if each login has its own root directory.
    ignores_case: bool = True
    has_containers: bool = False
    has_schemas: bool = True  # If False, `a.b` is a table of the database `a`.
    has_instances: bool = False  # The path after the host names a server instance, not a database.
    is_single_database: bool = False  # A connection cannot reach another database.
    azure_endpoint: str = ""  # Set for the services of a storage account.
    public_host: str = ""  # The host if the linked service names none.
    ignored_host_pattern: str = ""  # Matches the part of a host name that does not distinguish stores.


_ACCOUNT_FIELDS = ("url", "serviceendpoint", "sasuri", "containeruri", "accountname", "blobendpoint", "host")
_USER_FIELDS = ("username", "userid", "uid", "user")

OTHER_FILES = StoreKind("file", "files", database_fields=(), ignores_case=False)
_BUCKETS = replace(OTHER_FILES, has_containers=True, host_fields=("serviceurl",))
LAKE = replace(OTHER_FILES, scheme="abfss", host_fields=_ACCOUNT_FIELDS, has_containers=True, azure_endpoint="dfs")
S3 = replace(
    _BUCKETS, scheme="s3", public_host="s3.amazonaws.com", ignored_host_pattern=r"(?<=^s3)[.-].*(?=\.amazonaws\.com$)"
)
GCS = replace(_BUCKETS, scheme="gs", public_host="storage.googleapis.com")
_OCI = replace(_BUCKETS, scheme="oci")
AZURE_FILES = replace(
    LAKE, scheme="azurefile", azure_endpoint="file", container_fields=("fileshare",), ignores_case=True
)
DATA_LAKE_STORE = replace(OTHER_FILES, scheme="adl", host_fields=("datalakestoreuri",))
HDFS = replace(OTHER_FILES, scheme="hdfs")
_FILE_SERVER = replace(OTHER_FILES, ignores_case=True)
_SFTP = replace(OTHER_FILES, scheme="sftp", default_port="22", login_fields=_USER_FIELDS)
_FTP = replace(_SFTP, scheme="ftp", default_port="21")

HTTP = replace(OTHER_FILES, scheme="https", content_type="urls", host_fields=("url", "baseurl"), default_port="443")
_SHAREPOINT = replace(HTTP, host_fields=("siteurl",))

OTHER_TABLES = StoreKind("db", language="generic")
SQL_SERVER = StoreKind(
    "mssql",
    language="tsql",
    default_schema="dbo",
    default_port="1433",
    has_instances=True,
    ignored_host_pattern=r"\.privatelink(?=\.(?:database|sql)\.)",
)
_AZURE_SQL = replace(SQL_SERVER, is_single_database=True)
FABRIC_SQL = replace(SQL_SERVER, scheme="fabric", host_fields=("artifactid",), database_fields=())
LAKEHOUSE = replace(FABRIC_SQL, has_containers=True, container_fields=("rootfolder",), ignores_case=False)
_SYBASE = StoreKind("sybase", language="tsql", default_schema="dbo", schema_fields=("schema",))
_POSTGRES = StoreKind(
    "postgres",
    language="postgres",
    default_schema="public",
    default_port="5432",
    schema_fields=("schema", "searchpath", "currentschema"),
    is_single_database=True,
)
_REDSHIFT = StoreKind("redshift", language="redshift", default_schema="public", default_port="5439")
_VERTICA = StoreKind("vertica", language="generic", default_schema="public", default_port="5433")
_NETEZZA = StoreKind("netezza", language="generic", default_port="5480")
_INFORMIX = StoreKind("informix", language="generic", host_fields=("host", "hostname", "server"))
_MYSQL = StoreKind("mysql", language="mysql", default_port="3306", has_schemas=False)
_ORACLE = StoreKind(
    "oracle",
    language="oracle",
    default_port="1521",
    host_fields=("server", "datasource", "host", "hostname", "dbq", "url"),
    database_fields=("servicename", "sid"),
    schema_fields=_USER_FIELDS,
)
_SNOWFLAKE = StoreKind(
    "snowflake",
    language="snowflake",
    default_schema="PUBLIC",
    host_fields=("accountidentifier", "url", "host", "server"),
    schema_fields=("schema",),
    ignored_host_pattern=r"(?:\.privatelink)?\.snowflakecomputing\.com$|\.privatelink$",
)
_DB2 = StoreKind("db2", language="db2", default_port="50000", schema_fields=("currentschema", *_USER_FIELDS))
_HANA = StoreKind(
    "hana", language="hana", host_fields=("server", "servernode", "url"), schema_fields=("currentschema", *_USER_FIELDS)
)
_TERADATA = StoreKind("teradata", language="teradata", host_fields=("server", "dbcname", "url"), has_schemas=False)
DATABRICKS = StoreKind(
    "databricks", language="databricks", default_schema="default", host_fields=("domain", "host"), port_fields=()
)
HIVE = StoreKind("hive", language="databricks", default_schema="default")
_PRESTO = StoreKind("presto", language="generic", database_fields=("catalog",))
_CASSANDRA = StoreKind("cassandra", language="generic", default_port="9042", database_fields=())
_BIGQUERY = StoreKind(
    "bigquery", language="bigquery", database_fields=("projectid", "project"), public_host="bigquery.googleapis.com"
)
# Services that the connector queries with SQL. Where many customers share a host, an account id is the database.
_SQL_SERVICES = replace(OTHER_TABLES, database_fields=("companyid", "sellerid", "clientcustomerid", "httppath"))

_OBJECTS = StoreKind("service", has_schemas=False)
_SERVICES = replace(_OBJECTS, database_fields=())
_DOCUMENTS = replace(_OBJECTS, ignores_case=False, host_fields=("accountendpoint", "server", "url"))
_AZURE_TABLES = replace(_SERVICES, scheme="azuretable", host_fields=_ACCOUNT_FIELDS, azure_endpoint="table")
_KUSTO = replace(_OBJECTS, scheme="azurekusto", language="kql", ignores_case=False)
_COSMOS = replace(_DOCUMENTS, scheme="azurecosmos", default_port="443")
_MONGO = replace(_DOCUMENTS, scheme="mongodb", default_port="27017")
_DYNAMICS = replace(
    _SERVICES,
    scheme="dynamics",
    language="fetchxml",
    host_fields=("serviceuri", "hostname"),
    ignored_host_pattern=r"\.api(?=\.crm)",
)
DYNAMICS_ON_PREMISES = replace(_DYNAMICS, database_fields=("organizationname",))
_SALESFORCE = replace(_SERVICES, scheme="salesforce", language="soql", host_fields=("environmenturl",))
# An SAP client is a separate set of data in one system.
_SAP = StoreKind(
    "sap",
    host_fields=("server", "messageserver"),
    port_fields=("systemnumber", "systemid"),
    database_fields=("clientid",),
)
_SAP_CUBES = replace(_SAP, language="generic")

POWER_BI = StoreKind("powerbi", has_schemas=False)
ANALYSIS_SERVICES = StoreKind("asazure", has_schemas=False)


def _index_by_type(kinds: dict[str, StoreKind]) -> frozendict[str, StoreKind]:
    return frozendict({name.lower(): kind for names, kind in kinds.items() for name in names.split()})


LINKED_SERVICE_KINDS = _index_by_type(
    {
        "AzureBlobFS AzureBlobStorage AzureStorage": LAKE,
        "AzureFileStorage": AZURE_FILES,
        "AzureTableStorage": _AZURE_TABLES,
        "AzureDataLakeStore": DATA_LAKE_STORE,
        "AmazonS3 AmazonS3Compatible": S3,
        "GoogleCloudStorage": GCS,
        "OracleCloudStorage": _OCI,
        "FileServer": _FILE_SERVER,
        "Sftp": _SFTP,
        "FtpServer": _FTP,
        "Hdfs": HDFS,
        "RestService HttpServer OData DynamicsAX SapOdata SapEcc SapCloudForCustomer Web": HTTP,
        "SharePointOnlineList": _SHAREPOINT,
        "AzureSqlDatabase AzureSqlDW SqlPool": _AZURE_SQL,
        "SqlServer AzureSqlMI AmazonRdsForSqlServer": SQL_SERVER,
        "Warehouse DataWarehouse FabricSqlDatabase": FABRIC_SQL,
        "Lakehouse": LAKEHOUSE,
        "Sybase": _SYBASE,
        "PostgreSql PostgreSqlV2 AzurePostgreSql Greenplum": _POSTGRES,
        "AmazonRedshift": _REDSHIFT,
        "Vertica": _VERTICA,
        "Netezza": _NETEZZA,
        "Informix": _INFORMIX,
        "MySql AzureMySql MariaDB AzureMariaDB": _MYSQL,
        "Oracle AmazonRdsForOracle": _ORACLE,
        "Snowflake SnowflakeV2": _SNOWFLAKE,
        "Db2": _DB2,
        "SapHana": _HANA,
        "Teradata": _TERADATA,
        "AzureDatabricks AzureDatabricksDeltaLake": DATABRICKS,
        "Hive Spark Impala": HIVE,
        "Presto": _PRESTO,
        "Cassandra": _CASSANDRA,
        "GoogleBigQuery GoogleBigQueryV2": _BIGQUERY,
        "Odbc MicrosoftAccess Couchbase Drill": OTHER_TABLES,
        "AmazonMWS Concur Eloqua GoogleAdWords HBase Hubspot Jira Magento Marketo OracleServiceCloud": _SQL_SERVICES,
        "Paypal Phoenix QuickBooks Responsys SalesforceMarketingCloud ServiceNow Shopify Square": _SQL_SERVICES,
        "Xero Zoho": _SQL_SERVICES,
        "AzureDataExplorer KustoDatabase": _KUSTO,
        "CosmosDb": _COSMOS,
        "MongoDb MongoDbV2 MongoDbAtlas CosmosDbMongoDbApi": _MONGO,
        "Dynamics DynamicsCrm CommonDataServiceForApps": _DYNAMICS,
        "Salesforce SalesforceV2 SalesforceServiceCloud SalesforceServiceCloudV2": _SALESFORCE,
        "SapTable SapOpenHub SapOdp": _SAP,
        "SapBW": _SAP_CUBES,
        "Office365 AzureSearch ServiceNowV2": _OBJECTS,
        "AppFigures Asana Dataworld GoogleSheets Quickbase Smartsheet TeamDesk Twilio Zendesk": _OBJECTS,
    }
)

# For a linked service that the export lacks: by the dataset's type, its location's type, or a data flow's `store`.
DATASET_KINDS = _index_by_type(
    {
        "AzureBlobFSLocation AzureBlobStorageLocation AzureBlob AzureBlobFSFile": LAKE,
        "AzureFileStorageLocation": AZURE_FILES,
        "AzureTable": _AZURE_TABLES,
        "AzureDataLakeStoreLocation AzureDataLakeStoreFile": DATA_LAKE_STORE,
        "AmazonS3Location AmazonS3CompatibleLocation AmazonS3Object": S3,
        "GoogleCloudStorageLocation": GCS,
        "OracleCloudStorageLocation": _OCI,
        "FileServerLocation FileShare": _FILE_SERVER,
        "SftpLocation": _SFTP,
        "FtpServerLocation": _FTP,
        "HdfsLocation": HDFS,
        "HttpServerLocation HttpFile RestResource ODataResource DynamicsAXResource WebTable rest": HTTP,
        "SapEccResource SapCloudForCustomerResource": HTTP,
        "SharePointOnlineListResource": _SHAREPOINT,
        "AzureSqlTable AzureSqlDWTable SqlPoolTable synapseanalytics": _AZURE_SQL,
        "SqlServerTable AzureSqlMITable AmazonRdsForSqlServerTable sqlserver": SQL_SERVER,
        "WarehouseTable DataWarehouseTable FabricSqlDatabaseTable": FABRIC_SQL,
        "LakehouseTable LakehouseLocation": LAKEHOUSE,
        "SybaseTable": _SYBASE,
        "PostgreSqlTable PostgreSqlV2Table AzurePostgreSqlTable GreenplumTable postgres": _POSTGRES,
        "AmazonRedshiftTable": _REDSHIFT,
        "VerticaTable": _VERTICA,
        "MySqlTable AzureMySqlTable MariaDBTable AzureMariaDBTable mysql": _MYSQL,
        "OracleTable AmazonRdsForOracleTable": _ORACLE,
        "SnowflakeTable SnowflakeV2Table snowflake": _SNOWFLAKE,
        "Db2Table": _DB2,
        "SapHanaTable": _HANA,
        "TeradataTable": _TERADATA,
        "AzureDatabricksDeltaLakeDataset": DATABRICKS,
        "HiveObject SparkObject ImpalaObject hive": HIVE,
        "GoogleBigQueryObject GoogleBigQueryV2Object": _BIGQUERY,
        "AzureDataExplorerTable azuredataexplorer": _KUSTO,
        "CosmosDbSqlApiCollection DocumentDbCollection": _COSMOS,
        "MongoDbCollection MongoDbV2Collection MongoDbAtlasCollection CosmosDbMongoDbApiCollection": _MONGO,
        "DynamicsEntity DynamicsCrmEntity CommonDataServiceForAppsEntity dynamics": _DYNAMICS,
        "SalesforceObject SalesforceV2Object SalesforceServiceCloudObject SalesforceServiceCloudV2Object": _SALESFORCE,
        "SapTableResource SapOpenHubTable SapOdpResource": _SAP,
        "Office365Table AzureSearchIndex ServiceNowV2Object": _OBJECTS,
    }
)

# By a lower-case substring of an ODBC driver's name or of a JDBC URL's scheme.
DRIVER_KINDS = frozendict(
    {
        "sql server": SQL_SERVER,
        "sqlserver": SQL_SERVER,
        "sqlncli": SQL_SERVER,
        "msodbcsql": SQL_SERVER,
        "redshift": _REDSHIFT,
        "postgres": _POSTGRES,
        "mysql": _MYSQL,
        "mariadb": _MYSQL,
        "oracle": _ORACLE,
        "snowflake": _SNOWFLAKE,
        "db2": _DB2,
        "hdbodbc": _HANA,
        "jdbc:sap": _HANA,
        "teradata": _TERADATA,
        "vertica": _VERTICA,
        "netezza": _NETEZZA,
        "informix": _INFORMIX,
        "simba spark": DATABRICKS,
        "mongodb": _MONGO,
    }
)
