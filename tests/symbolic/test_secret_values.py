import pytest

from flowx_rules.common.redaction import HIDDEN, redact_path, redact_text
from flowx_rules.symbolic.rendering import render_origins
from flowx_rules.symbolic.secrets import protect_value, reveal_secret_name
from flowx_rules.symbolic.slots import is_slot, make_derived_slot, make_member_slot

GENERATED = "Xk29fj3Lq8Zp4Rt7Vw1Yb5"


@pytest.mark.parametrize("name", ["ApiKey", "Password", "dbSecret", "db_pass", "DB_PW", "lakeKey", "sas", "pwd2"])
def test_credential_becomes_slot(name):
    protected = protect_value(name, "walrus")
    assert is_slot(protected)
    assert "walrus" not in render_origins(protected)


@pytest.mark.parametrize(
    "name", ["secretName", "tokenUrl", "secret_scope", "country_code", "objectKey", "bypass", "secretary", "table"]
)
def test_other_value_is_unchanged(name):
    assert protect_value(name, "orders") == "orders"


def test_ambiguous_name_is_judged_by_value():
    assert is_slot(protect_value("vendorKey", GENERATED))
    assert protect_value("vendorKey", "acme") == "acme"


def test_nested_members_and_key_value_rows_are_protected():
    rows = [{"login": {"password": "a"}, "PropertyName": "ApiKey", "PropertyValue": "b"}, {"name": "t", "value": "c"}]
    first, second = protect_value("", rows)
    assert is_slot(first["login"]["password"])
    assert is_slot(first["PropertyValue"])
    assert second == {"name": "t", "value": "c"}


def test_only_unmodified_ambiguous_value_is_revealed():
    protected = protect_value("dbSecret", "warehouse")
    assert reveal_secret_name(f"dev-{protected}") == "dev-warehouse"
    assert is_slot(reveal_secret_name(protect_value("password", "walrus")))
    assert is_slot(reveal_secret_name(make_derived_slot("replace", protected)))
    assert is_slot(reveal_secret_name(make_member_slot(protected, "name")))


@pytest.mark.parametrize(
    "text",
    [
        "--user ann --password walrus",
        '["--api-key","walrus"]',
        "sqlcmd -U ann -P walrus",
        "CREATE USER ann IDENTIFIED BY 'walrus'",
        "ALTER ROLE ann WITH PASSWORD 'walrus'",
        "<login><password>walrus</password></login>",
        "/app;jsessionid=walrus",
    ],
)
def test_text_with_credential_is_hidden(text):
    assert redact_text(text) == HIDDEN


@pytest.mark.parametrize("text", ["--table orders --mode full", "raw/year=2031/a.csv", "select 'a' from t"])
def test_text_without_credential_is_unchanged(text):
    assert redact_text(text) == text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("v1/items&apikey=wal/rus&page=1", "v1/items&page=1"),
        ("app;jsessionid=walrus/items", "app/items"),
        ("https://a.blob.core.windows.net/in/a.csv?sv=1&sig=wal/rus", "https://a.blob.core.windows.net/in/a.csv"),
        ("sftp://ann:walrus@host/in", "sftp://host/in"),
        ("api/token=walrus/items", "api/items"),
        ("sales/country_code=nl/a?.csv", "sales/country_code=nl/a?.csv"),
        ("abfss://raw@lake.dfs.core.windows.net/a", "abfss://raw@lake.dfs.core.windows.net/a"),
    ],
)
def test_path_credentials_are_removed(path, expected):
    assert redact_path(path) == expected
