import json

import pytest
from builders import make_activity, make_file, make_lookup, make_pipeline, make_writer

BLOB_URL = "https://lake.blob.core.windows.net/raw/in/a.csv"
REFRESH_URL = "https://api.powerbi.com/v1.0/myorg/groups/g1/datasets/Sales-Id/refreshes"
HOST = "@{pipeline().parameters.host}"


def build_request(method, url, **properties):
    return make_activity("Request", "WebActivity", method=method, url=url, **properties)


def derive_request(derive, method, url, *other_activities, rules=None, **properties):
    steps = make_pipeline(build_request(method, url, **properties), *other_activities, parameters={"host": None})
    return derive({"P": steps}, rules=rules)


@pytest.mark.parametrize(
    ("method", "url"),
    [
        ("GET", "https://shop.vault.azure.net/secrets/key?api-version=7.0"),
        ("GET", f"https://{HOST}.vault.azure.net/secrets/key"),
        ("GET", f"{HOST}/secrets/key?api-version=7.0"),
        ("GET", f"{HOST}secrets/key"),
        ("POST", "https://login.microsoftonline.com/tenant/oauth2/v2.0/token"),
        ("POST", "https://vendor.example.org/oauth2/token"),
        ("POST", "https://management.azure.com/subscriptions/0/providers/Microsoft.Sql/servers/s/databases/d/pause"),
        ("POST", "https://shop.webhook.office.com/webhookb2/canary"),
        ("POST", "https://dc.services.visualstudio.com/v2/track"),
        ("GET", REFRESH_URL),
    ],
)
def test_endpoint_that_moves_no_data_is_no_blind_spot(derive, method, url):
    result = derive_request(derive, method, url)
    assert (result.blind_spots, result.lineage["assets"]) == (set(), [])
    assert not result.analysis.database.rows("touches_data")


@pytest.mark.parametrize(
    ("method", "url"),
    [
        ("POST", "https://vendor.example.org/orders"),
        ("GET", HOST),
        ("POST", "https://prod-1.westeurope.logic.azure.com/workflows/1/triggers/manual/paths/invoke"),
        ("POST", f"https://management.azure.com/subscriptions/0/factories/f/pipelines/{HOST}/createRun"),
        ("GET", "https://shop.vault.azure.net.example.org/orders"),
        (HOST, BLOB_URL),
    ],
)
def test_other_endpoint_is_a_blind_spot(derive, method, url):
    assert derive_request(derive, method, url).blind_spots == {("Request", "web")}


@pytest.mark.parametrize(("resource", "is_known"), [("https://vault.azure.net", True), ("https://example.org", False)])
def test_token_audience_identifies_a_run_time_host(derive, resource, is_known):
    result = derive_request(derive, "GET", f"{HOST}name", authentication={"type": "MSI", "resource": resource})
    assert result.blind_spots == (set() if is_known else {("Request", "web")})


@pytest.mark.parametrize(
    ("method", "url", "access"),
    [
        ("GET", BLOB_URL, "read"),
        ("HEAD", BLOB_URL, "metadata"),
        ("DELETE", BLOB_URL, "delete"),
        ("GET", "https://lake.dfs.core.windows.net/raw?resource=filesystem&directory=in", "read"),
    ],
)
def test_storage_request_consumes_the_file(derive, method, url, access):
    result = derive_request(derive, method, url, make_writer("Write", make_file("raw", "in", "a.csv")))
    assert [(edge["consumer_activity"], edge["access"]) for edge in result.lineage["data_edges"]] == [
        ("Request", access)
    ]
    assert result.blind_spots == set()


def test_storage_put_writes_the_file_and_hides_its_signature(derive):
    result = derive_request(
        derive, "PUT", f"{BLOB_URL}?sv=1&sig=canary", make_lookup("Read", make_file("raw", "in", "a.csv"))
    )
    assert result.edges == ["Request > Read: identity"]
    assert "canary" not in json.dumps(result.inventory)


def test_storage_request_binds_run_time_values(derive):
    url = f"https://lake.blob.core.windows.net/raw/{HOST}.csv"
    assert derive_request(derive, "PUT", url, make_lookup("Read", make_file("raw", "", f"{HOST}.csv"))).edges == [
        "Request > Read: binding"
    ]


def test_server_side_copy_keeps_its_blind_spot(derive):
    result = derive_request(derive, "PUT", BLOB_URL, headers={"x-ms-copy-source": "https://other.example.org/a"})
    assert (result.list_locations("writes", "Request"), result.blind_spots) == (["raw/in/a.csv"], {("Request", "web")})


@pytest.mark.parametrize(
    ("url", "store", "key"),
    [
        (REFRESH_URL, "powerbi://api.powerbi.com", "sales-id"),
        (
            "https://eu.asazure.windows.net/servers/As/models/Sales/refreshes",
            "asazure://eu.asazure.windows.net/as",
            "sales",
        ),
    ],
)
def test_refresh_writes_a_model(derive, url, store, key):
    result = derive_request(derive, "POST", url)
    assert [(asset["store"], asset["key"], asset["producers"]) for asset in result.lineage["assets"]] == [
        (store, key, ["P/Request"])
    ]
    assert result.blind_spots == set()


def test_user_can_classify_an_endpoint_whose_path_stays_hidden(derive):
    rules = 'web_endpoint("alerts.example.org/**", "none").'
    result = derive_request(derive, "POST", "https://alerts.example.org/canary?key=canary", rules=rules)
    assert result.blind_spots == set()
    assert result.analysis.database.rows("web_request") == {("P", "Request", "POST", "alerts.example.org/_", "", "")}


def test_fabric_refresh_activity_writes_a_model(derive):
    result = derive({"P": make_pipeline(make_activity("Refresh", "PBISemanticModelRefresh", datasetId="Sales-Id"))})
    assert (result.list_locations("writes", "Refresh"), result.blind_spots) == (["sales-id"], set())
