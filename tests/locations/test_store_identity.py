import json
import random

import pytest
from builders import (
    VENDOR,
    make_activity,
    make_copy,
    make_dataset,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
)

from flowx_rules.locations import kinds
from flowx_rules.locations.fabric import normalize_fabric_store
from flowx_rules.locations.paths import parse_storage_url
from flowx_rules.locations.stores import build_connection_store, build_store_from_fields
from flowx_rules.locations.web import format_endpoint, parse_web_location
from flowx_rules.model import FabricItem

ORDERS = {"schema": "sales", "table": "orders"}
SFTP_FILE = {"location": {"type": "SftpLocation", "folderPath": "in", "fileName": "a.csv"}}
DESCRIPTOR = "(DESCRIPTION=(ADDRESS=(PROTOCOL=tcp)(HOST=ora)(PORT=1521))(CONNECT_DATA=(SERVICE_NAME={})))"
LOGICAL_ID = "7b2e0d63-0901-4d2f-8e66-4c8f3a0b0901"
LIVE_ID = "3a0b0901-4c8f-8e66-4d2f-09017b2e0d63"
FABRIC_ITEMS = (
    FabricItem("SQLDatabase", "Meta", LOGICAL_ID, (), frozenset({LOGICAL_ID, LIVE_ID})),
    FabricItem("Lakehouse", "Bronze", "bronze-id", (), frozenset({"bronze-id"})),
    FabricItem("Notebook", "Bronze", "notebook-id", (), frozenset({"notebook-id"})),
)


def build_service(service_type, **properties):
    return {"type": service_type, "typeProperties": properties}


def build_secret_service(service_type, secret_name):
    secret = {"type": "AzureKeyVaultSecret", "store": make_ref("Vault"), "secretName": secret_name}
    return build_service(service_type, connectionString=secret)


def derive_pair(derive, writer_service, reader_service, written=ORDERS, consumed=None, rules=None, **source):
    datasets = {"Sink": make_dataset("Any", "A", **written), "Source": make_dataset("Any", "B", **consumed or written)}
    steps = make_pipeline(make_writer("Write", make_ref("Sink")), make_lookup("Read", make_ref("Source"), **source))
    return derive({"P": steps}, rules, linkedServices={"A": writer_service, "B": reader_service}, datasets=datasets)


@pytest.mark.parametrize(
    ("writer_service", "reader_service", "is_same_store"),
    [
        (build_service("Oracle", server=DESCRIPTOR.format("erp")), build_service("Oracle", server="ora/erp"), True),
        (build_service("Oracle", server=DESCRIPTOR.format("crm")), build_service("Oracle", server="ora/erp"), False),
        (
            build_service("Odbc", connectionString="Driver={ODBC Driver 18 for SQL Server};Server=db;Database=shop"),
            build_service("SqlServer", server="db", database="shop"),
            True,
        ),
        (*(build_service("Odbc", connectionString=f"DSN={name};UID=u") for name in ("erp", "ERP")), True),
        (*(build_service("Odbc", connectionString=f"DSN={name};UID=u") for name in ("erp", "crm")), False),
        (
            build_service("MongoDbV2", connectionString="mongodb://u:p@mongo/admin", database="shop"),
            build_service("MongoDb", server="mongo", databaseName="shop"),
            True,
        ),
        (*(build_service("SapTable", server="sap", clientId=client) for client in ("100", "200")), False),
        (*(build_service("SapTable", server="sap", systemNumber=number) for number in ("01", "02")), False),
        (*(build_service(name, server="sap", clientId="100") for name in ("SapTable", "SapOpenHub")), True),
        (*(build_service("Presto", host="presto", catalog=name) for name in ("hive", "tpch")), False),
        (*(build_service("QuickBooks", endpoint="quickbooks.example.org", companyId=name) for name in "12"), False),
        (*(build_service("Dynamics", hostName="crm", organizationName=name) for name in "ab"), False),
        (
            *(
                build_service("AzureSqlDW", server=f"dw{link}.database.windows.net", database="a")
                for link in ("", ".privatelink")
            ),
            True,
        ),
    ],
)
def test_fields_that_identify_a_store(derive, writer_service, reader_service, is_same_store):
    edges = derive_pair(derive, writer_service, reader_service).edges
    assert edges == (["Write > Read: identity"] if is_same_store else [])


@pytest.mark.parametrize(
    ("service", "written", "consumed"),
    [
        (build_service("Cassandra", host="c"), *({"keyspace": name, "tableName": "t"} for name in "ab")),
        (build_service("SapOdp", server="s"), *({"context": name, "objectName": "t"} for name in ("SAPI", "BW"))),
        (build_service("SqlServer", server="s"), {"tableName": "[v1.2].[stock]"}, {"schema": "v1", "table": "2.stock"}),
    ],
)
def test_qualifiers_distinguish_tables(derive, service, written, consumed):
    service["typeProperties"]["database"] = "shop"
    assert derive_pair(derive, service, service, written).edges == ["Write > Read: identity"]
    assert derive_pair(derive, service, service, written, consumed).edges == []


@pytest.mark.parametrize(("schema", "expected_edges"), [("Sales, public", ["Write > Read: identity"]), ("", [])])
def test_postgres_search_path_qualifies_a_bare_name(derive, schema, expected_edges):
    services = [build_service("PostgreSqlV2", server="pg", database="shop", schema=name) for name in ("", schema)]
    assert derive_pair(derive, *services, query="select * from orders").edges == expected_edges


def test_odata_query_does_not_replace_the_resource(derive):
    service = build_service("SapCloudForCustomer", url="https://c4c.example.org/odata")
    result = derive_pair(derive, service, service, {"path": "Accounts"}, query="$top=10")
    assert (result.edges, result.blind_spots) == (["Write > Read: identity"], set())


def test_sql_of_an_unlisted_linked_service_is_not_read_as_tsql(derive):
    script = make_activity(
        "Run", "Script", service="New", scripts=[{"text": "CREATE TABLE IF NOT EXISTS t AS SELECT * FROM s"}]
    )
    result = derive({"P": make_pipeline(script)}, linkedServices={"New": build_service("DuckHouse", server="duck")})
    assert (result.list_locations("reads", "Run"), result.list_locations("writes", "Run")) == (["s"], ["t"])


def test_two_logins_on_one_sftp_host_are_two_stores_until_a_hint_joins_them(derive):
    services = [build_service("Sftp", host="sftp.example.org", userName=name) for name in ("canary1", "canary2")]
    result = derive_pair(derive, *services, SFTP_FILE)
    assert (result.edges, result.blind_spots) == ([], {("Read", "ambiguous_store")})
    assert "canary" not in json.dumps(result.inventory)
    joined = derive_pair(derive, *services, SFTP_FILE, rules='same_store("A", "B").')
    assert (joined.edges, joined.blind_spots) == (["Write > Read: identity"], set())
    [asset] = [asset for asset in joined.lineage["assets"] if asset["store"].startswith("sftp:")]
    assert (asset["producers"], asset["consumers"]) == (["P/Write"], ["P/Read"])


def test_single_sftp_login_is_not_part_of_the_store(derive):
    service = build_service("Sftp", host="sftp.example.org", userName="shop")
    [edge] = derive_pair(derive, service, service, SFTP_FILE).lineage["data_edges"]
    assert edge["store"] == "sftp://sftp.example.org"


@pytest.mark.parametrize(
    ("query", "is_same_resource"),
    [
        ("region=eu&report=orders&page=2&$top=5&apikey=canary&startDate=2031", True),
        ("report=customers&region=eu", False),
        ("report=orders", False),
    ],
)
def test_query_parameters_distinguish_urls(derive, query, is_same_resource):
    result = derive_pair(
        derive, VENDOR, VENDOR, {"relativeUrl": "api?report=orders&region=eu"}, {"relativeUrl": f"api?{query}"}
    )
    assert result.edges == (["Write > Read: identity"] if is_same_resource else [])
    assert not any(text in json.dumps(result.inventory) for text in ("canary", "orders"))


def test_query_of_the_linked_service_distinguishes_urls(derive):
    services = [build_service("RestService", url=f"https://example.org/api?report={name}") for name in "ab"]
    assert derive_pair(derive, *services, {"relativeUrl": ""}).edges == []


@pytest.mark.parametrize("hidden_side", [0, 1])
def test_table_reached_by_address_and_through_key_vault_is_a_blind_spot(derive, hidden_side):
    services = [build_service("AzureSqlDatabase", server="dw", database="shop")]
    services.insert(hidden_side, build_secret_service("AzureSqlDatabase", "dw"))
    result = derive_pair(derive, *services)
    assert (result.edges, result.blind_spots) == ([], {("Read", "ambiguous_store")})


def test_stores_of_different_kinds_are_not_ambiguous(derive):
    services = build_service("AzureSqlDatabase", server="dw", database="shop"), build_secret_service("PostgreSql", "pg")
    assert derive_pair(derive, *services).blind_spots == set()


def test_copy_between_two_stores_shows_that_they_differ(derive):
    result = derive(
        {"P": make_pipeline(make_copy("Copy", make_ref("Source"), make_table("sales", "orders")))},
        linkedServices={"Erp": build_secret_service("SqlServer", "erp")},
        datasets={"Source": make_dataset("SqlServerTable", "Erp", **ORDERS)},
    )
    assert result.blind_spots == set()


def test_arguments_of_one_linked_service_show_that_its_stores_differ(derive):
    service = build_secret_service("SqlServer", "@linkedService().name") | {"parameters": {"name": {"type": "string"}}}
    datasets = {name: make_dataset("SqlServerTable", make_ref("Any", name=name), **ORDERS) for name in ("erp", "crm")}
    steps = make_pipeline(make_writer("Write", make_ref("erp")), make_lookup("Read", make_ref("crm")))
    assert derive({"P": steps}, linkedServices={"Any": service}, datasets=datasets).blind_spots == set()


def test_same_store_is_transitive_and_names_the_first_secret(derive):
    services = {name: build_secret_service("SqlServer", name) for name in "abc"}
    datasets = {name: make_dataset("SqlServerTable", name, **ORDERS) for name in "abc"}
    steps = make_pipeline(
        make_lookup("First", make_ref("a")), make_writer("Write", make_ref("b")), make_lookup("Last", make_ref("c"))
    )
    result = derive(
        {"P": steps}, 'same_store("a", "b"). same_store("a", "c").', linkedServices=services, datasets=datasets
    )
    assert [edge["store"] for edge in result.lineage["data_edges"]] == ["keyvault://vault/a"] * 2


def test_original_case_and_host_are_recorded(derive):
    service = build_service("SqlServer", server="DB.example.org", database="Shop")
    database = derive_pair(derive, service, service, {"schema": "Sales", "table": "Orders"}).analysis.database
    assert ("mssql://db.example.org/shop/sales.orders", "Sales.Orders") in database.rows("original_name")
    assert ("mssql://db.example.org/shop", "db.example.org", "Shop") in database.rows("store_address")


@pytest.mark.parametrize(
    ("connection_string", "expected"),
    [
        ("jdbc:sqlserver://dw.example.org:1433;databaseName=Shop;password=canary", "mssql://dw.example.org/shop"),
        ("jdbc:postgresql://pg:5432/shop?user=u&password=canary", "postgres://pg/shop"),
        ("jdbc:mysql://u:canary@my/shop", "mysql://my/shop"),
        ("jdbc:oracle:thin:hr/canary@ora:1521:XE", "oracle://ora/xe"),
        ("jdbc:oracle:thin:@//ora:1522/erp", "oracle://ora:1522/erp"),
        ("jdbc:oracle:thin:@" + DESCRIPTOR.format("erp"), "oracle://ora/erp"),
        ("DRIVER={PostgreSQL Unicode};Server=pg;Database=shop;Pwd={a;canary}", "postgres://pg/shop"),
        ("canary", "linkedservice:Notebook"),
    ],
)
def test_connection_string_store(connection_string, expected):
    assert build_connection_store("Notebook", connection_string).id == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("wasbs://raw@lake.blob.core.windows.net/in/a.csv", "abfss://raw@lake.dfs.core.windows.net/in/a.csv"),
        ("https://lake.blob.core.windows.net/raw/a.csv?sig=canary", "abfss://raw@lake.dfs.core.windows.net/a.csv"),
        ("adl://old.azuredatalakestore.net/in/a.csv", "adl://old.azuredatalakestore.net/in/a.csv"),
        ("https://old.azuredatalakestore.net/webhdfs/v1/in/a.csv", "adl://old.azuredatalakestore.net/in/a.csv"),
        ("s3a://drop/in/a.csv", "s3://drop/in/a.csv"),
        ("hdfs://node/in/a.csv", "hdfs://node/in/a.csv"),
        ("abfss://ws@onelake.dfs.fabric.microsoft.com/Bronze.Lakehouse/Files/a.csv", "fabric://bronze-id/Files/a.csv"),
    ],
)
def test_storage_url_identity(url, expected):
    assert parse_storage_url(url, "Query", FABRIC_ITEMS).identity == expected


@pytest.mark.parametrize(
    "store",
    [
        build_store_from_fields("S", kinds.FABRIC_SQL, artifactid=LOGICAL_ID),
        build_store_from_fields("S", kinds.FABRIC_SQL, artifactid=f"Meta-{LIVE_ID}"),
        build_store_from_fields("S", kinds.FABRIC_SQL, artifactid="dw").copy_with_database("meta"),
        build_store_from_fields("S", kinds.SQL_SERVER, server="a.database.fabric.microsoft.com", database="Meta"),
        build_store_from_fields("S", kinds.SQL_SERVER, connectionstring="connection://c", database=f"Meta-{LIVE_ID}"),
    ],
    ids=["logical id", "name and id", "three-part name", "SQL endpoint", "connection"],
)
def test_fabric_database_is_one_store_however_it_is_spelled(store):
    assert normalize_fabric_store(store, FABRIC_ITEMS).id == f"fabric://{LOGICAL_ID}"


def test_database_on_another_server_is_no_fabric_item():
    store = build_store_from_fields("S", kinds.SQL_SERVER, server="dw.example.org", database="Meta")
    assert normalize_fabric_store(store, FABRIC_ITEMS) == store


def test_random_addresses_raise_nothing_and_keep_no_password():
    generator = random.Random(0)
    fragments = [
        *("jdbc:oracle:thin:", "jdbc:sqlserver://", "https://", "abfss://", "adl://", "Server=", "DSN=", "Driver="),
        *("host", "a.blob.core.windows.net", "onelake.dfs.fabric.microsoft.com", "(HOST=", "/datasets/", "/refreshes"),
        *"/\\:,;@?&=(){}' ",
    ]
    for _ in range(3_000):
        text = "".join(generator.choices(fragments, k=generator.randint(0, 8)))
        assert "canary" not in build_connection_store("S", f"{text};Password=canary").id
        url = f"{text}?password=canary"
        locations = filter(None, (parse_storage_url(url, "S"), parse_web_location(url, "S")))
        assert "canary" not in format_endpoint(url) + "".join(location.id for location in locations)


def test_library_variable_identifies_a_store_whatever_its_alias(derive):
    def build_pipeline(name, alias, variable):
        address = {"workspaceId": "w", "artifactId": f"@pipeline().libraryVariables.{alias}"}
        text = "INSERT sales.orders VALUES (1)" if name == "Write" else "SELECT * FROM sales.orders"
        script = make_activity(name, "Script", scripts=[{"text": text}])
        script["linkedService"] = {"name": "Dw", "properties": build_service("DataWarehouse", **address)}
        declaration = {"type": "String", "libraryName": "Settings", "variableName": variable}
        return make_pipeline(script) | {"libraryVariables": {alias: declaration}}

    steps = [("Write", "dw", "gold"), ("Same", "other", "gold"), ("Different", "dw", "silver")]
    result = derive({name: build_pipeline(name, alias, variable) for name, alias, variable in steps})
    assert result.edges == ["Write > Same: expression"]
    assert "run_time_store" not in {reason for _, reason in result.blind_spots}


@pytest.mark.parametrize("value", ["https://a.example.org/b?sig=canary", "Server=a;Password=canary;"])
@pytest.mark.parametrize("field", ["schema", "table", "database"])
def test_credential_that_reaches_a_name_is_not_shown(derive, field, value):
    service = build_service("SqlServer", server="dw", database=value if field == "database" else "shop")
    result = derive_pair(derive, service, service, ORDERS | {field: value})
    assert len(result.lineage["accesses"]) == 3
    rows = [result.analysis.database.get_text_rows(name) for name in ("original_name", "store_address")]
    assert "canary" not in json.dumps([result.inventory, rows]).lower()


@pytest.mark.parametrize(("catalog", "expected_edges"), [("hive_metastore", ["Write > Read: identity"]), ("main", [])])
def test_default_spark_catalog_may_be_omitted(derive, catalog, expected_edges):
    service = build_service("AzureDatabricksDeltaLake", domain="https://adb.example.org")
    assert derive_pair(derive, service, service, query=f"select * from {catalog}.sales.orders").edges == expected_edges
