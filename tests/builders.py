"""Short ways to write the JSON of a small factory."""

import json

LAKE = {"type": "AzureBlobFS", "typeProperties": {"url": "https://lake.dfs.core.windows.net"}}
WAREHOUSE = {"type": "AzureSqlDatabase", "typeProperties": {"server": "dw.example.org", "database": "shop"}}
VENDOR = {"type": "RestService", "typeProperties": {"url": "https://vendor.example.org"}}
SPECIAL_CHARACTER_NAMES = [
    '</script><img src=x onerror="document.title=1">',
    'say "hi" & <b>bye</b> &amp; #35; \\N\\',
    "`tick` **bold** _it_ $$x^2$$ fa:fa-user",
    '%%{init: {"theme": "dark"}}%% --> end ] | [',
    "=SUM(A1)",
    "- 1. $title ünï 数据",
    "red\x1b[31m\u202eline\nbreak",
]


def make_ref(name, /, **arguments):
    return {"referenceName": name, "parameters": arguments}


def make_dataset(type_, service, parameters=(), /, **settings):
    declared = {name: {"type": "string"} for name in parameters}
    service = make_ref(service) if isinstance(service, str) else service
    return {"type": type_, "linkedServiceName": service, "parameters": declared, "typeProperties": settings}


def make_table(schema, name):
    return make_ref("Table", schema=schema, table=name)


def make_file(container, folder, name=""):
    return make_ref("File", container=container, folder=folder, name=name)


def make_activity(name, type_, /, after=(), service=None, **settings):
    depends_on = [{"activity": other, "dependencyConditions": ["Succeeded"]} for other in after]
    beside = {"linkedServiceName": make_ref(service)} if service else {}
    return {"name": name, "type": type_, "dependsOn": depends_on, "typeProperties": settings, **beside}


def make_copy(name, source, sink, /, after=(), **settings):
    return make_activity(name, "Copy", after, **settings) | {"inputs": [source], "outputs": [sink]}


def make_writer(name, sink, after=()):
    return make_copy(name, make_ref("Feed"), sink, after)


def make_lookup(name, source, after=(), **source_settings):
    return make_activity(name, "Lookup", after, dataset=source, source=source_settings, firstRowOnly=False)


def make_call(name, callee, /, after=(), wait=True, **arguments):
    return make_activity(
        name, "ExecutePipeline", after, pipeline=make_ref(callee), waitOnCompletion=wait, parameters=arguments
    )


def set_variable(name, variable, value, after=()):
    return make_activity(name, "SetVariable", after, variableName=variable, value=value)


def make_for_each(name, items, *body, after=(), **settings):
    return make_activity(name, "ForEach", after, items=items, activities=list(body), **settings)


def make_if(name, condition, then=(), otherwise=(), after=()):
    branches = {"ifTrueActivities": list(then), "ifFalseActivities": list(otherwise)}
    return make_activity(name, "IfCondition", after, expression=condition, **branches)


def make_pipeline(*activities, parameters=None, variables=None, folder=None):
    """`parameters` and `variables` map each name to its default, or to None."""

    def declared(defaults):
        types = {list: "array", dict: "object", bool: "bool", int: "int"}
        return {
            name: {"type": types.get(type(default), "string")} | ({} if default is None else {"defaultValue": default})
            for name, default in (defaults or {}).items()
        }

    body = {"activities": list(activities), "parameters": declared(parameters), "variables": declared(variables)}
    return body | ({"folder": {"name": folder}} if folder else {})


def make_schedule(target, /, **arguments):
    return {"type": "ScheduleTrigger", "pipelines": [{"pipelineReference": make_ref(target), "parameters": arguments}]}


def make_factory(pipelines, **others):
    """Return an ARM template. Keywords such as `datasets` or `triggers` add to the standard definitions."""
    location = {
        "type": "AzureBlobFSLocation",
        "fileSystem": "@dataset().container",
        "folderPath": "@dataset().folder",
        "fileName": "@dataset().name",
    }
    in_table = {"schema": "@dataset().schema", "table": "@dataset().table"}
    standard = {
        "pipelines": pipelines,
        "linkedServices": {"Lake": LAKE, "Warehouse": WAREHOUSE, "Vendor": VENDOR},
        "datasets": {
            "Feed": make_dataset("RestResource", "Vendor", relativeUrl="feed"),
            "Table": make_dataset("AzureSqlTable", "Warehouse", ("schema", "table"), **in_table),
            "File": make_dataset("DelimitedText", "Lake", ("container", "folder", "name"), location=location),
        },
    }
    resources = [
        {"type": f"Microsoft.DataFactory/factories/{kind}", "name": f"shop/{name}", "properties": body}
        for kind in standard | others
        for name, body in (standard.get(kind, {}) | others.get(kind, {})).items()
    ]
    return {"resources": resources}


def save_template(folder, template):
    path = folder / "export.json"
    path.write_text(json.dumps(template), encoding="utf-8")
    return path
