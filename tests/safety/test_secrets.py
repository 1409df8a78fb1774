"""Every field that can contain a credential has a marker. No command may print it."""

import json
import re

from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_factory,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)

from flowx_rules.locations.kinds import LINKED_SERVICE_KINDS

SECRET_KEYS = """
    password pwd accountKey sasToken servicePrincipalKey servicePrincipalCredential servicePrincipalEmbeddedCert
    servicePrincipalEmbeddedCertPassword clientSecret clientKey accessKey secretAccessKey secretKey consumerKey
    consumerSecret apiKey functionKey key keyFileContent privateKey privateKeyContent privateKeyPassphrase passPhrase
    credString accessToken refreshToken encryptedCredential authHeaders
"""
KEYS = {key: f"canary{key}" for key in SECRET_KEYS.split()}
SECURE = {"type": "SecureString", "value": "canarySecure"}
URL = "https://user:canaryUser@host.example.org/api?sig=canaryQuery"
KEYS_IN_PATH = "T01/Canary7xKq2Lm9Zp4Rt8Vw3Yb/bot12:canary_A-1bc"
LOCATORS = [
    {"connectionString": "Server=tcp:db.example.org;Database=d;User ID=u;Password=canaryA;Pwd='canary;B'"},
    {"connectionString": SECURE | {"value": "AccountName=acc;AccountKey=canaryC==;SharedAccessSignature=sig=canaryD"}},
    {"connectionString": "mongodb://user:canaryE@db.example.org:27017/?authMechanism=canaryF", "database": "d"},
    {"connectionString": "jdbc:snowflake://acc.snowflakecomputing.com/?user=u&password=canaryG&db=d"},
    {"connectionString": "AccountEndpoint=https://acc.documents.azure.com/;AccountKey=canaryH;Database=d"},
    {"connectionString": "[parameters('connection')]"},
    {"connectionString": SECURE},
    {"connectionString": "user/canaryOracle@db.example.org:1521/service"},
    {"server": "user/canaryOracle@db.example.org:1521/service"},
    {"sasUri": "https://acc.blob.core.windows.net/box?sv=2020&sig=canaryI"},
    dict.fromkeys(("url", "host", "server", "endpoint", "serviceEndpoint", "serviceUri", "siteUrl", "domain"), URL),
]
PASSED = {"password": "canaryArgument", "token": SECURE, "dsn": "Server=a;Password=canaryDsn", "link": URL}
PASSED |= {"dbPass": "canaryPass", "lakeKey": "canaryKey", "source": "scott/canaryLogin@db.example.org:1521/erp"}
PASSED |= {"dbSecret": "canaryDbSecret", "db_pass": "canaryDbPass", "options": "--user ann --password canaryOption"}
PASSED |= {"statement": "CREATE USER ann IDENTIFIED BY 'canaryIdentified'"}
# These are passed on as `p0`, `p1` and so on.
RENAMED = ("dbSecret", "db_pass", "lakeKey", "password")
PATHS = ("in&apikey=canaryPath", "app;jsessionid=canarySession/a", "https://acc.blob.core.windows.net/a?sig=canarySas")
ROWS = "table,ApiKey,Password\norders,canaryRowKey,canaryRowPassword\n"


def build_stores(types):
    """Return a linked service for each of `types` and each form of address, and a dataset for each."""
    services = {
        f"{type_}{number}": {"type": type_, "typeProperties": KEYS | locator}
        for type_ in types
        for number, locator in enumerate(LOCATORS)
    }
    properties = {"table": "t", "relativeUrl": "v1/items?code=canaryRelative", "location": {"folderPath": "box/in"}}
    return services, {name: make_dataset("Any", name, **properties) for name in services}


def build_loader(suffix):
    """Two of these differ only in their secrets, which `clones` would otherwise show as the differences."""
    passed = json.loads(json.dumps(PASSED).replace("canary", f"canary{suffix}"))
    headers = {"Authorization": f"Bearer canary{suffix}", "x-custom": f"canary{suffix}"}
    renamed = {f"p{index}": f"@pipeline().parameters.{name}" for index, name in enumerate(RENAMED)}
    return make_pipeline(
        make_activity("Web", "WebActivity", url=passed["link"], headers=headers, body=passed, authentication=KEYS),
        make_activity("Hook", "WebHook", url=f"https://hooks.example.org/services/canary{suffix}"),
        make_activity("Function", "AzureFunctionActivity", functionName=f"run?code=canary{suffix}", headers=headers),
        make_activity("Notebook", "DatabricksNotebook", notebookPath="/load", baseParameters=passed),
        make_activity("Procedure", "SqlServerStoredProcedure", service="Warehouse", storedProcedureName="etl.load",
                 storedProcedureParameters={name: {"value": value} for name, value in passed.items()}),
        make_activity("Script", "Script", service="Warehouse",
                 scripts=[{"text": f"COPY INTO a.b FROM '{URL}' WITH (CREDENTIAL=(SECRET='canary{suffix}'))"}]),
        make_lookup("Broken", make_table("a", f"@concat('pwd=canary{suffix}"), additionalHeaders=headers),
        make_copy("Fetch", make_ref("Keyed", **passed), make_file("raw", "in", "@pipeline().parameters.secure")),
        make_call("Call", "Child", **passed),
        make_call("Rename", "Renamed", **renamed),
        parameters=passed | {"token": None},
        variables={"apiKey": f"canary{suffix}"},
    )  # fmt: skip


def build_consumer(expressions):
    """Return a pipeline that uses each of `expressions` in a path and as a notebook argument."""
    arguments = {f"a{index}": expression for index, expression in enumerate(expressions)}
    writes = [
        make_writer(f"Write {name}", make_file("raw", "out", expression)) for name, expression in arguments.items()
    ]
    return make_pipeline(
        make_activity("Notebook", "DatabricksNotebook", notebookPath="/load", baseParameters=arguments), *writes
    )


def save_export_with_secrets(directory):
    services, datasets = build_stores(["AzureSqlDatabase", "AzureBlobStorage", "RestService"])
    services["Keyed"] = {
        "type": "RestService",
        "parameters": {name: {"type": "string", "defaultValue": "canaryDefault"} for name in ("password", "token")},
        "typeProperties": {"url": f"https://api.example.org/{KEYS_IN_PATH}?key=@{{linkedService().password}}"},
    }
    forwarding_reference = make_ref("Keyed", password="@dataset().password", token="@dataset().token")
    datasets["Keyed"] = make_dataset(
        "RestResource", forwarding_reference, PASSED, relativeUrl="feed?token=@{dataset().password}"
    )
    datasets["Url"] = make_dataset("RestResource", "Vendor", ["path"], relativeUrl="@dataset().path")
    pipelines = {
        "Child": make_pipeline(
            make_writer(
                "Write", make_file("raw", "@pipeline().parameters.password", "@pipeline().globalParameters.apiKey")
            ),
            *(make_writer(f"Write {name}", make_ref(name)) for name in datasets),
            parameters=dict.fromkeys(PASSED),
        ),
        "Reader": make_pipeline(
            *(make_lookup(f"Read {name}", make_ref(name)) for name in datasets if name.endswith("0"))
        ),
        "Renamed": build_consumer([f"@pipeline().parameters.p{index}" for index in range(len(RENAMED))])
        | {"parameters": {f"p{index}": {"type": "string"} for index in range(len(RENAMED))}},
        "Paths": make_pipeline(
            *(make_writer(f"File {index}", make_file("raw", path, "a.csv")) for index, path in enumerate(PATHS)),
            *(make_writer(f"Url {index}", make_ref("Url", path=path)) for index, path in enumerate(PATHS)),
        ),
        "Rows": make_pipeline(
            make_lookup("Rows", make_table("ctl", "jobs")),
            make_for_each(
                "Loop",
                "@activity('Rows').output.value",
                *build_consumer(["@item().table", "@item().ApiKey", "@item().Password", "@string(item())"])[
                    "activities"
                ],
                after=["Rows"],
            ),
        ),
        "One": build_loader("One"),
        "Two": build_loader("Two"),
    }
    for name in ("One", "Two"):
        pipelines[name]["parameters"]["secure"] = {"type": "securestring", "defaultValue": f"canary{name}"}
    template = make_factory(
        pipelines,
        linkedServices=services,
        datasets=datasets,
        triggers={"Daily": make_schedule("One", **PASSED)},
        globalParameters={"default": {"apiKey": {"type": "string", "value": "canaryGlobal"}}},
    )
    parameter_values = {"connection": {"value": "Server=db.example.org;Password=canaryParameter"}}
    (directory / "export.parameters.json").write_text(json.dumps({"parameters": parameter_values}))
    return save_template(directory, template | {"parameters": {"connection": {"type": "secureString"}}})


def test_no_store_kind_keeps_a_secret(derive):
    services, datasets = build_stores({kind: name for name, kind in LINKED_SERVICE_KINDS.items()}.values())
    load = make_pipeline(*(make_writer(f"Write {name}", make_ref(name)) for name in datasets))
    result = derive({"Load": load}, linkedServices=services, datasets=datasets)
    addresses = result.analysis.query("store_address(Store, Host, Database)")
    output = json.dumps([result.inventory, addresses])
    assert "mssql://db.example.org/d" in output
    assert not re.findall(r".{0,40}canary\w*", output, re.IGNORECASE)


def test_no_command_prints_a_secret(every_output, empty_export, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "flowx-rules.toml").write_text('[rows]\n"Rows/Rows" = "rows.csv"\n')
    # `diff` applies the settings to both exports, so the other one needs the Lookup too.
    rows_pipeline = make_pipeline(make_lookup("Rows", make_table("ctl", "jobs")))
    empty_export.write_text(json.dumps({"name": "Rows", "properties": rows_pipeline}))
    monkeypatch.chdir(tmp_path)
    outputs = every_output(save_export_with_secrets(tmp_path), empty_export)
    assert "mssql://db.example.org/d" in outputs["derive --format json"]
    assert "/out/orders" in outputs["derive --format json"]
    leaks = {
        command: sorted(set(matches))[:5]
        for command, text in outputs.items()
        if (matches := re.findall(r".{0,40}canary\w*", text, re.IGNORECASE))
    }
    assert not leaks, json.dumps(leaks, indent=1)
