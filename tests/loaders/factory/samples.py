"""One small factory, in each export format."""

import json

from msgspec.structs import asdict

SCHEMA = "http://schema.management.azure.com/schemas/2015-01-01/deploymentTemplate.json#"
FACTORY_TYPE = "Microsoft.DataFactory/factories"
FACTORY_ID = f"/subscriptions/1/resourceGroups/data/providers/{FACTORY_TYPE}"


def make_reference(name, **arguments):
    return {"referenceName": name, **({"parameters": arguments} if arguments else {})}


def make_activity(name, kind, extra_members=None, **type_properties):
    return {"name": name, "type": kind, "dependsOn": [], "typeProperties": type_properties, **(extra_members or {})}


def make_pipeline(name, *activities):
    return {"name": name, "properties": {"activities": list(activities)}}


COPY = make_activity(
    "Write",
    "Copy",
    {"inputs": [make_reference("Orders", table="raw")], "outputs": [make_reference("Orders", table="clean")]},
    source={"type": "AzureSqlSource"},
    sink={"type": "AzureSqlSink"},
)
SWITCH = make_activity(
    "Pick",
    "Switch",
    on="@pipeline().parameters.Mode",
    cases=[
        {"value": "full", "activities": [make_activity("Each", "ForEach", items="@range(0, 2)", activities=[COPY])]}
    ],
    defaultActivities=[make_activity("Shape", "ExecuteDataFlow", dataFlow=make_reference("Tidy"))],
)
RUN = make_activity(
    "Run", "ExecutePipeline", pipeline=make_reference("Load"), parameters={"Mode": "delta"}, waitOnCompletion=False
)
SHOP = {
    "pipeline": {
        "Load": {"activities": [SWITCH], "parameters": {"Mode": {"type": "String", "defaultValue": "full"}}},
        "Report": {
            "activities": [
                RUN,
                make_activity("Read", "Lookup", {"dependsOn": [{"activity": "Run"}]}, dataset=make_reference("Orders")),
            ],
            "folder": {"name": "Daily"},
        },
    },
    "dataset": {
        "Orders": {
            "type": "AzureSqlTable",
            "linkedServiceName": make_reference("Warehouse"),
            "schema": [{"name": "id"}],
            "typeProperties": {"schema": "sales", "table": "@dataset().table"},
        }
    },
    "linkedService": {
        "Warehouse": {"type": "AzureSqlDatabase", "typeProperties": {"server": "dw", "database": "shop"}}
    },
    "dataflow": {
        "Tidy": {
            "type": "MappingDataFlow",
            "typeProperties": {
                "sources": [{"name": "In", "dataset": make_reference("Orders")}],
                "sinks": [{"name": "Out", "linkedService": make_reference("Warehouse")}],
                "scriptLines": ["source() ~> In", "In sink() ~> Out"],
            },
        }
    },
    "trigger": {
        "Nightly": {
            "type": "ScheduleTrigger",
            "runtimeState": "Started",
            "pipelines": [
                {"pipelineReference": make_reference("Report"), "parameters": {"Day": "@trigger().startTime"}}
            ],
            "typeProperties": {"recurrence": {"frequency": "Day"}},
        }
    },
}


def make_resource(kind, name, properties):
    return {
        "name": f"[concat(parameters('factoryName'), '/{name}')]",
        "type": f"{FACTORY_TYPE}/{kind}s",
        "properties": properties,
    }


def make_template(*resources, factory="shop", variables=None, **parameters):
    declared = {"factoryName": {"type": "string", "defaultValue": factory}, **parameters}
    return {"$schema": SCHEMA, "parameters": declared, "variables": variables or {}, "resources": list(resources)}


def make_parameter_file(**values):
    return {"parameters": {name: {"value": value} for name, value in values.items()}}


RESOURCES = [make_resource(kind, name, body) for kind, bodies in SHOP.items() for name, body in bodies.items()]


def make_git_files(root=""):
    files = {
        f"{kind}/{name}.json": {"name": name, "properties": SHOP[kind][name]} for kind in SHOP for name in SHOP[kind]
    }
    return {root + path: body for path, body in {**files, "factory/shop.json": {"name": "shop"}}.items()}


def make_linked_files():
    link = {"templateLink": {"uri": "[concat(parameters('uri'), '/ArmTemplate_1.json')]"}}
    return {
        "linkedTemplates/ArmTemplate_master.json": make_template(
            {"type": "Microsoft.Resources/deployments", "properties": link}
        ),
        "linkedTemplates/ArmTemplate_0.json": make_template(*RESOURCES[:2], factory=None),
        "linkedTemplates/ArmTemplate_1.json": make_template(*RESOURCES[2:], factory=None),
    }


def _list_resources(kind, factory):
    common = {"type": f"{FACTORY_TYPE}/{kind}s", "etag": "1"}
    return [
        {"id": f"{FACTORY_ID}/{factory}/{kind}s/{name}", "name": name, "properties": body, **common}
        for name, body in SHOP[kind].items()
    ]


def make_rest_files(factory="shop"):
    return {f"{factory}-{kind}s.json": {"value": _list_resources(kind, factory)} for kind in SHOP}


def _flatten_properties(value):
    if isinstance(value, list):
        return [_flatten_properties(item) for item in value]
    if not isinstance(value, dict):
        return value
    flat = {key: _flatten_properties(item) for key, item in value.items()}
    for key, item in flat.pop("typeProperties", {}).items():
        flat["schemaTypePropertiesSchema" if key == "schema" else key] = item
    return {**flat, "additionalProperties": None, "unset": None} if "type" in flat else flat


def make_az_files():
    lists = {kind: _flatten_properties(_list_resources(kind, "shop")) for kind in SHOP}
    for item in lists["pipeline"]:
        item.update(item.pop("properties"))
    return {f"{kind}s.json": items for kind, items in lists.items()}


def make_fabric_item(name, item_id, *activities, directory="", kind="DataPipeline"):
    platform = {"metadata": {"type": kind, "displayName": name}, "config": {"logicalId": item_id}}
    files = {f"{directory}{item_id}.{kind}/.platform": platform}
    if kind == "DataPipeline":
        files[f"{directory}{item_id}.{kind}/pipeline-content.json"] = {"properties": {"activities": list(activities)}}
    return files


def make_lakehouse_table(table, artifact="a1", name="Bronze"):
    store = {"name": name, "properties": {"type": "Lakehouse", "typeProperties": {"artifactId": artifact}}}
    return {"type": "LakehouseTable", "linkedService": store, "typeProperties": {"table": table}}


def make_fabric_files(directory=""):
    source = {
        "type": "AzureSqlTable",
        "externalReferences": {"connection": "c1"},
        "typeProperties": {"database": "erp"},
    }
    copy = make_activity(
        "Write", "Copy", source={"datasetSettings": source}, sink={"datasetSettings": make_lakehouse_table("t")}
    )
    return {
        **make_fabric_item(
            "Load", "id-1", copy, make_activity("Score", "TridentNotebook", notebookId="ID-3"), directory=directory
        ),
        **make_fabric_item(
            "Report",
            "id-2",
            make_activity(
                "Run", "InvokePipeline", operationType="InvokeFabricPipeline", pipelineId="id-1", parameters={"n": 1}
            ),
            make_activity("Read", "Lookup", datasetSettings=make_lakehouse_table("t", name="f00d")),
            directory=f"{directory}reports/",
        ),
        **make_fabric_item("Scoring", "id-3", directory=f"{directory}code/", kind="Notebook"),
    }


FORMATS = {
    "git": make_git_files(),
    "template": {"ARMTemplateForFactory.json": make_template(*RESOURCES)},
    "linked": make_linked_files(),
    "rest": make_rest_files(),
    "az": make_az_files(),
}


def encode_content(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)).encode()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_content(content))
    return directory


def serialize_export(model):
    """Serialize an export, without its source positions."""

    def get_members(struct):
        if isinstance(struct, frozenset):
            return sorted(struct)
        return {
            key: value
            for key, value in asdict(struct).items()
            if key not in ("file", "json_path", "script_json_path", "directory", "origin", "title")
        }

    return json.dumps([model.factories, model.skipped, model.warnings], default=get_members, indent=1)
