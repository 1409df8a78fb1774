import pytest
from builders import VENDOR, make_activity, make_dataset, make_lookup, make_pipeline, make_ref, make_table, make_writer


def build_secret(name):
    return {"type": "AzureKeyVaultSecret", "store": make_ref("Vault"), "secretName": name}


def build_file_dataset(location_type, **location):
    return "Binary", {"location": {"type": location_type, "folderPath": "In", "fileName": "a.csv", **location}}


ORDERS = "AzureSqlTable", {"schema": "Sales", "table": "Orders"}
CONNECTORS = [
    (
        "SqlServer",
        {"connectionString": "Server=tcp:DB.example.org,1433;Database=Shop"},
        ORDERS,
        "mssql://db.example.org/shop",
        "sales.orders",
    ),
    (
        "SqlServer",
        {"server": "db\\Finance", "database": "shop"},
        ("SqlServerTable", {"tableName": "[Order.Lines]"}),
        "mssql://db/finance/shop",
        "dbo.order.lines",
    ),
    (
        "PostgreSqlV2",
        {"server": "pg", "port": 6432, "database": "shop"},
        ("PostgreSqlV2Table", {"table": "Orders"}),
        "postgres://pg:6432/shop",
        "public.orders",
    ),
    (
        "MySql",
        {"connectionString": "Server=my;Port=3306;Database=shop"},
        ("MySqlTable", {"tableName": "`orders`"}),
        "mysql://my/shop",
        "orders",
    ),
    ("Oracle", {"connectionString": "host=ora;port=1521;sid=XE"}, ORDERS, "oracle://ora/xe", "SALES.ORDERS"),
    ("Oracle", {"server": "ora:1521/XE"}, ORDERS, "oracle://ora/xe", "SALES.ORDERS"),
    (
        "Snowflake",
        {"connectionString": "jdbc:snowflake://acme.snowflakecomputing.com/?user=u&db=SHOP"},
        ORDERS,
        "snowflake://acme/shop",
        "Sales.Orders",
    ),
    ("SnowflakeV2", {"accountIdentifier": "acme", "database": "shop"}, ORDERS, "snowflake://acme/shop", "Sales.Orders"),
    (
        "CosmosDb",
        {"connectionString": "AccountEndpoint=https://c.documents.azure.com:443/;Database=shop"},
        ("CosmosDbSqlApiCollection", {"collectionName": "Carts"}),
        "azurecosmos://c.documents.azure.com/shop",
        "Carts",
    ),
    (
        "MongoDbV2",
        {"connectionString": "mongodb://u:p@mongo:27017/?ssl=true", "database": "shop"},
        ("MongoDbV2Collection", {"collection": "carts"}),
        "mongodb://mongo/shop",
        "carts",
    ),
    (
        "AzureDatabricksDeltaLake",
        {"domain": "https://adb.example.org"},
        ("AzureDatabricksDeltaLakeDataset", {"database": "Gold", "table": "T"}),
        "databricks://adb.example.org",
        "gold.t",
    ),
    (
        "Dynamics",
        {"serviceUri": "https://org.crm.dynamics.com"},
        ("DynamicsEntity", {"entityName": "Account"}),
        "dynamics://org.crm.dynamics.com",
        "account",
    ),
    ("Warehouse", {"workspaceId": "w1", "artifactId": "a1", "endpoint": "e"}, ORDERS, "fabric://a1", "sales.orders"),
    (
        "AzureBlobStorage",
        {"connectionString": "AccountName=Lake;AccountKey=k"},
        build_file_dataset("AzureBlobStorageLocation", container="Raw"),
        "abfss://lake.dfs.core.windows.net",
        "abfss://raw@lake.dfs.core.windows.net/In/a.csv",
    ),
    (
        "AzureStorage",
        {"serviceEndpoint": "https://lake.blob.core.windows.net/"},
        ("AzureBlob", {"folderPath": "raw/In", "fileName": "a.csv"}),
        "abfss://lake.dfs.core.windows.net",
        "abfss://raw@lake.dfs.core.windows.net/In/a.csv",
    ),
    (
        "AzureStorage",
        {"connectionString": "AccountName=lake"},
        ("AzureTable", {"tableName": "Log"}),
        "azuretable://lake.table.core.windows.net",
        "log",
    ),
    (
        "AzureFileStorage",
        {"connectionString": "AccountName=lake", "fileShare": "share"},
        build_file_dataset("AzureFileStorageLocation"),
        "azurefile://lake.file.core.windows.net",
        "azurefile://lake.file.core.windows.net/share/in/a.csv",
    ),
    (
        "AmazonS3",
        {"accessKeyId": "id"},
        build_file_dataset("AmazonS3Location", bucketName="drop"),
        "s3://s3.amazonaws.com",
        "s3://drop/In/a.csv",
    ),
    (
        "FileServer",
        {"host": "\\\\files\\Share\\Drop"},
        build_file_dataset("FileServerLocation"),
        "file://files",
        "file://files/share/drop/in/a.csv",
    ),
    (
        "Sftp",
        {"host": "sftp.example.org", "port": 22},
        build_file_dataset("SftpLocation"),
        "sftp://sftp.example.org",
        "sftp://sftp.example.org/In/a.csv",
    ),
    (
        "RestService",
        {"url": "https://u:p@api.example.org/v1?key=k"},
        ("RestResource", {"relativeUrl": "orders?token=t"}),
        "https://api.example.org",
        "https://api.example.org/v1/orders",
    ),
    ("AzureSqlDatabase", {"connectionString": build_secret("DW")}, ORDERS, "keyvault://vault/dw", "sales.orders"),
    (
        "AzureBlobFS",
        {"url": "https://REDACTED.dfs.core.windows.net"},
        build_file_dataset("AzureBlobFSLocation", fileSystem="raw"),
        "linkedservice:S",
        "raw/In/a.csv",
    ),
]


@pytest.mark.parametrize(
    ("type_", "properties", "dataset_definition", "store", "identity"), CONNECTORS, ids=[row[0] for row in CONNECTORS]
)
def test_connector_store_and_identity(derive, type_, properties, dataset_definition, store, identity):
    result = derive(
        {"P": make_pipeline(make_writer("Write", make_ref("D")), make_lookup("Read", make_ref("D")))},
        linkedServices={"S": {"type": type_, "typeProperties": properties}},
        datasets={"D": make_dataset(dataset_definition[0], "S", **dataset_definition[1])},
    )
    [edge] = result.lineage["data_edges"]
    assert (edge["store"], edge["identity"], edge["match_kind"]) == (store, identity, "identity")


def build_parameterized_services():
    text = "Data Source=dw.example.org;Initial Catalog=@{linkedService().db}"
    service = {
        "type": "SqlServer",
        "parameters": {"db": {"type": "string"}},
        "typeProperties": {"connectionString": text},
    }
    return {
        "linkedServices": {"Any": service, "Twin": service},
        "datasets": {
            name: make_dataset("SqlServerTable", make_ref(name, db="@dataset().db"), ["db"], table="orders")
            for name in ("Any", "Twin")
        },
    }


def test_dynamic_store_matches_only_itself_as_likely(derive):
    db = "@pipeline().parameters.db"
    steps = [
        make_writer("Write", make_ref("Any", db=db)),
        make_lookup("Same", make_ref("Any", db=db)),
        make_lookup("Twin", make_ref("Twin", db=db)),
    ]
    assert derive({"P": make_pipeline(*steps, parameters={"db": None})}, **build_parameterized_services()).edges == [
        "Write > Same: expression"
    ]


def test_a_three_part_name_reaches_the_other_database(derive):
    steps = [
        make_writer("Write", make_table("dbo", "orders")),
        make_lookup("Read", make_ref("Any", db="erp"), sqlReaderQuery="select * from Shop..Orders"),
    ]
    assert derive({"P": make_pipeline(*steps)}, **build_parameterized_services()).edges == ["Write > Read: identity"]


def build_key_vault_factory(*steps):
    service = {"type": "AzureSqlDW", "typeProperties": {"connectionString": build_secret("dw")}}
    return {"pipelines": {"P": make_pipeline(*steps)}, "linkedServices": {"Warehouse": service}}


def read_query(name, text):
    return make_lookup(name, make_table("dbo", "unused"), sqlReaderQuery=text)


@pytest.mark.parametrize(
    ("written", "consumed", "kind"),
    [
        ("orders", "orders", "identity"),
        ("orders_@{pipeline().parameters.a}", "orders_@{pipeline().parameters.a}", "expression"),
        ("orders_@{pipeline().parameters.a}", "orders_eu", "pattern"),
    ],
)
def test_named_databases_of_a_key_vault_store_are_distinct(derive, written, consumed, kind):
    definitions = build_key_vault_factory(
        read_query("Write", f"insert into shop.dbo.{written} values (1)"),
        read_query("Same", f"select * from SHOP.dbo.{consumed}"),
        read_query("Unnamed", f"select * from dbo.{consumed}"),
        read_query("Other", f"select * from erp.dbo.{consumed}"),
    )
    assert derive(**definitions).edges == [f"Write > Same: {kind}", f"Write > Unnamed: {kind}"]


def test_equal_names_in_two_named_databases_are_two_assets(derive):
    definitions = build_key_vault_factory(
        read_query("Write", "insert into shop.dbo.orders select * from erp.dbo.orders, erp.dbo.items"),
        read_query("Read", "select * from dbo.items"),
    )
    assets = derive(**definitions).lineage["assets"]
    assert {asset["key"]: (asset["producers"], asset["consumers"]) for asset in assets} == {
        "dbo.items": ([], ["P/Read", "P/Write"]),
        "erp.dbo.orders": ([], ["P/Write"]),
        "shop.dbo.orders": (["P/Write"], []),
    }


def test_secret_name_propagates_as_an_argument(derive):
    service = {
        "type": "SqlServer",
        "parameters": {"secret": {"type": "string"}},
        "typeProperties": {"connectionString": build_secret("@linkedService().secret")},
    }
    datasets = {
        name: make_dataset("SqlServerTable", make_ref("Any", secret=name), table="orders") for name in ("dw", "erp")
    }
    steps = [
        make_writer("Write", make_ref("dw")),
        make_lookup("Same", make_ref("dw")),
        make_lookup("Other", make_ref("erp")),
    ]
    assert derive({"P": make_pipeline(*steps)}, linkedServices={"Any": service}, datasets=datasets).edges == [
        "Write > Same: identity"
    ]


def test_same_store_keeps_the_databases_of_a_parameterised_service_apart(derive):
    definitions = build_parameterized_services()
    definitions["linkedServices"]["Twin"] = {
        **definitions["linkedServices"]["Any"],
        "typeProperties": {"server": "alias.example.org", "database": "@linkedService().db"},
    }
    steps = [
        make_writer("Write", make_ref("Any", db="a")),
        make_writer("Other", make_ref("Any", db="b")),
        make_lookup("Read", make_ref("Twin", db="a")),
    ]
    result = derive({"P": make_pipeline(*steps)}, rules='same_store("any", "TWIN").', **definitions)
    assert result.edges == ["Write > Read: identity"]


def test_fetchxml_reads_its_entities(derive):
    query = '<fetch><entity name="account"><link-entity name="contact"/></entity></fetch>'
    result = derive(
        {"P": make_pipeline(make_lookup("Read", make_ref("D"), query=query))},
        linkedServices={"Crm": {"type": "Dynamics", "typeProperties": {"serviceUri": "https://org.example.org"}}},
        datasets={"D": make_dataset("DynamicsEntity", "Crm", entityName="dummy")},
    )
    assert result.list_locations("reads", "Read") == ["account", "contact"]


def test_sp_executesql_statement_is_analyzed(derive):
    parameters = {"stmt": {"value": "insert dw.a select * from stg.a", "type": "String"}}
    run = make_activity(
        "Run",
        "SqlServerStoredProcedure",
        service="Warehouse",
        storedProcedureName="sp_executesql",
        storedProcedureParameters=parameters,
    )
    result = derive({"P": make_pipeline(run)})
    assert (result.list_locations("reads", "Run"), result.list_locations("writes", "Run"), result.blind_spots) == (
        ["stg.a"],
        ["dw.a"],
        set(),
    )


def derive_service_pair(derive, first_service, second_service, written, consumed=None):
    """Write through `first_service`, read through `second_service`, and return the edges."""
    datasets = {
        "A": make_dataset(written[0], "One", **written[1]),
        "B": make_dataset(written[0], "Other", **consumed or written[1]),
    }
    steps = make_pipeline(make_writer("Write", make_ref("A")), make_lookup("Read", make_ref("B")))
    return derive({"P": steps}, linkedServices={"One": first_service, "Other": second_service}, datasets=datasets).edges


def build_service(type_, runtime=None, **properties):
    return {"type": type_, "typeProperties": properties} | ({"connectVia": make_ref(runtime)} if runtime else {})


IN_BUCKET = build_file_dataset("AmazonS3Location", bucketName="drop")
CONFIG = "OracleTable", {"table": "config"}


@pytest.mark.parametrize(
    ("first_service", "second_service", "dataset_definition", "is_one_store"),
    [
        (
            build_service("AmazonS3"),
            build_service("AmazonS3", serviceUrl="https://s3.eu-west-1.amazonaws.com"),
            IN_BUCKET,
            True,
        ),
        (build_service("AmazonS3"), build_service("AmazonS3", serviceUrl="https://s3.example.org"), IN_BUCKET, False),
        (
            *(build_service("Dynamics", serviceUri=f"https://o{api}.crm4.dynamics.com") for api in ("", ".api")),
            ORDERS,
            True,
        ),
        (
            *(build_service("FileServer", name, host="D:\\data") for name in ("Paris", "PARIS")),
            build_file_dataset("FileServerLocation"),
            True,
        ),
        (
            *(build_service("FileServer", name, host="D:\\data") for name in ("Paris", "Oslo")),
            build_file_dataset("FileServerLocation"),
            False,
        ),
        (
            *(build_service("SqlServer", name, server="localhost", database="a") for name in ("Paris", "Oslo")),
            ORDERS,
            False,
        ),
        (*(build_service("SqlServer", name, server="db", database="a") for name in ("Paris", "Oslo")), ORDERS, True),
        (*(build_service("Oracle", server="ora/erp", username=name) for name in ("hr", "HR")), CONFIG, True),
        (*(build_service("Oracle", server="ora/erp", username=name) for name in ("hr", "finance")), CONFIG, False),
        (*(build_service("Odbc", connectionString=f"Server=db;DBQ={name}") for name in "ab"), ORDERS, False),
        (*(build_service("SqlServer", connectionString="placeholder-text") for _ in "ab"), ORDERS, False),
    ],
)
def test_store_equality_of_two_linked_services(derive, first_service, second_service, dataset_definition, is_one_store):
    assert derive_service_pair(derive, first_service, second_service, dataset_definition) == (
        ["Write > Read: identity"] if is_one_store else []
    )


@pytest.mark.parametrize(("query", "is_match"), [("action=put&page=2", True), ("action=list", False)])
def test_paging_parameter_does_not_distinguish_urls(derive, query, is_match):
    written = "RestResource", {"relativeUrl": "api.php?action=put"}
    edges = derive_service_pair(derive, VENDOR, VENDOR, written, {"relativeUrl": f"api.php?{query}"})
    assert edges == (["Write > Read: identity"] if is_match else [])


@pytest.mark.parametrize(
    ("definition", "schema", "table_name", "query"),
    [
        (
            build_service("SnowflakeV2", accountIdentifier="a", database="d", schema="stage"),
            "STAGE",
            "ORDERS",
            "orders",
        ),
        (build_service("AzurePostgreSql", server="pg", database="d"), "public", "Orders", '"Orders"'),
    ],
)
def test_a_query_and_a_dataset_agree_on_schema_and_case(derive, definition, schema, table_name, query):
    steps = make_pipeline(
        make_writer("Write", make_ref("D")), make_lookup("Read", make_ref("D"), query=f"select * from {query}")
    )
    dataset_definition = make_dataset("Table", "S", schema=schema, table=table_name)
    assert derive({"P": steps}, linkedServices={"S": definition}, datasets={"D": dataset_definition}).edges == [
        "Write > Read: identity"
    ]


def test_a_store_chosen_at_run_time_is_a_blind_spot(derive):
    steps = make_pipeline(make_lookup("Read", make_ref("Any", db="@pipeline().parameters.db")), parameters={"db": None})
    assert derive({"P": steps}, **build_parameterized_services()).blind_spots == {("Read", "run_time_store")}


def test_a_fabric_query_reaches_other_items_by_name_and_by_onelake_url(derive):
    def build_item(name, type_, **properties):
        address = {"workspaceId": "w", "artifactId": f"id-of-{name}", **properties}
        return {"name": name, "properties": build_service(type_, **address)}

    def write_lakehouse(name, root, **properties):
        sink = {"linkedService": build_item("Lh", "Lakehouse", rootFolder=root), "typeProperties": properties}
        return make_activity(name, "Copy", sink={"datasetSettings": sink}) | {"inputs": [make_ref("Feed")]}

    def build_script(name, text):
        return make_activity(name, "Script", scripts=[{"text": text}]) | {
            "linkedService": build_item("Gold", "DataWarehouse")
        }

    result = derive(
        {
            "P": make_pipeline(
                write_lakehouse("Table", "Tables", table="orders"),
                write_lakehouse("File", "Files", location={"folderPath": "in", "fileName": "a.csv"}),
                build_script("By name", "insert gold.dbo.orders select * from [LH].dbo.orders"),
                build_script("Own", "select * from orders"),
                build_script(
                    "By URL", "copy into a from 'https://onelake.dfs.fabric.microsoft.com/w/id-of-Lh/Files/in/a.csv'"
                ),
                build_script("Elsewhere", "select * from silver.dbo.orders"),
            )
        }
    )
    assert result.edges == ["By name > Own: identity", "File > By URL: identity", "Table > By name: identity"]
    assert result.blind_spots == {("Elsewhere", "missing_definition")}
