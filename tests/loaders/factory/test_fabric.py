"""Variable libraries, schedules, Copy jobs, change data capture and chained triggers."""

import pytest
from loaders.factory.samples import (
    make_activity,
    make_fabric_item,
    make_git_files,
    make_reference,
    make_resource,
    make_template,
)

from flowx_rules.errors import FlowxError
from flowx_rules.model import LibraryVariable, Reference

TABLE = {"schema": "dbo", "table": "stock"}


def make_library_files(value="dev", directory=""):
    library = f"{directory}id-9.VariableLibrary/"
    declaration = {"libraryName": "config", "variableName": "Zone"}
    return {
        **make_fabric_item("Config", "id-9", kind="VariableLibrary", directory=directory),
        library + "variables.json": {"variables": [{"name": "zone", "value": value}]},
        library + "valueSets/Prod.json": {"name": "Prod", "variableOverrides": [{"name": "zone", "value": "live"}]},
        library + "valueSets/Test.json": {"name": "Test", "variableOverrides": []},
        f"{directory}P.DataPipeline/pipeline-content.json": {
            "properties": {"libraryVariables": {"Alias": declaration}}
        },
    }


def get_library_values(export):
    return [factory.pipelines["p"].library_variables["alias"].value for factory in export.factories]


@pytest.mark.parametrize(("value_set", "expected"), [(None, "dev"), ("prod", "live"), ("Test", "dev")])
def test_value_set_overrides_the_default(load_files, value_set, expected):
    (factory,) = load_files(make_library_files(), value_set=value_set).factories
    assert factory.pipelines["p"].library_variables == {"alias": LibraryVariable("config", "Zone", expected)}


@pytest.mark.parametrize("placeholder", ["", "00000000-0000-0000-0000-000000000000"])
def test_placeholder_value_is_unknown(load_files, placeholder):
    assert get_library_values(load_files(make_library_files(placeholder))) == [None]


def test_each_workspace_uses_its_own_library(load_files):
    assert get_library_values(load_files(make_library_files("a", "a/") | make_library_files("b", "b/"))) == ["a", "b"]


def test_unknown_value_set_is_an_error(load_files):
    with pytest.raises(FlowxError, match="no value set `Prd`; did you mean `Prod`"):
        load_files(make_library_files(), value_set="Prd")


def test_invalid_library_is_an_error(load_files):
    with pytest.raises(FlowxError, match=r"variables\.json: variables: expected a list"):
        load_files(make_library_files() | {"id-9.VariableLibrary/variables.json": {"variables": 3}})


@pytest.mark.parametrize(
    ("configuration", "expected"),
    [
        ({"type": "Cron", "interval": 15}, [{"frequency": "Minute", "interval": 15}]),
        (
            {"type": "Daily", "times": ["14:30", "02:00", "06:00"]},
            [
                {"frequency": "Day", "interval": 1, "schedule": {"hours": [2, 6], "minutes": [0]}},
                {"frequency": "Day", "interval": 1, "schedule": {"hours": [14], "minutes": [30]}},
            ],
        ),
        (
            {"type": "Weekly", "times": ["01:00"], "weekdays": ["Monday"]},
            [{"frequency": "Week", "interval": 1, "schedule": {"hours": [1], "minutes": [0], "weekDays": ["Monday"]}}],
        ),
        (
            {"type": "Monthly", "recurrence": 3, "times": ["01:00"], "occurrence": {"dayOfMonth": 9}},
            [{"frequency": "Month", "interval": 3, "schedule": {"hours": [1], "minutes": [0], "monthDays": [9]}}],
        ),
    ],
)
def test_schedule_becomes_triggers(load_files, configuration, expected):
    schedule = {"enabled": False, "configuration": configuration, "parameters": [{"name": "Zone", "value": "eu"}]}
    files = make_fabric_item("Load", "id-1") | {"id-1.DataPipeline/.schedules": {"schedules": [schedule]}}
    triggers = list(load_files(files).factories[0].triggers.values())
    assert [trigger.type_properties["recurrence"] for trigger in triggers] == expected
    first = triggers[0]
    assert (first.name, first.state, first.targets) == (
        "Load schedule",
        "Stopped",
        (Reference("Load", {"Zone": "eu"}),),
    )


def make_copy_job_files():
    external = {"type": "SqlServer", "typeProperties": {"database": "erp"}, "externalReferences": {"connection": "c1"}}
    lakehouse = {"type": "Lakehouse", "typeProperties": {"artifactId": "a1"}}
    job = {
        "properties": {
            "source": {"type": "SqlServerTable", "connectionSettings": external},
            "destination": {"type": "LakehouseTable", "connectionSettings": lakehouse},
        },
        "activities": [
            {"properties": {"source": {"datasetSettings": TABLE}, "destination": {"datasetSettings": TABLE}}}
        ],
    }
    files = make_fabric_item("Load", "id-1", make_activity("Run", "InvokeCopyJob", copyJobId="id-2"))
    files |= make_fabric_item("Load", "id-2", kind="CopyJob") | {"id-2.CopyJob/copyjob-content.json": job}
    return files


def test_copy_job_becomes_a_pipeline_with_a_unique_name(load_files):
    (factory,) = load_files(make_copy_job_files()).factories
    assert factory.pipelines["load"].activities[0].callee == Reference("Load (2)")
    (copy,) = factory.pipelines["load (2)"].activities
    datasets = [factory.datasets[reference.name.casefold()] for reference in copy.inputs + copy.outputs]
    services = [factory.linked_services[dataset.linked_service.name.casefold()] for dataset in datasets]
    assert (copy.name, copy.type, datasets[1].type_properties) == ("dbo.stock", "Copy", TABLE)
    assert [service.type_properties for service in services] == [
        {"connection": "c1", "database": "erp"},
        {"artifactId": "a1"},
    ]


def make_entity(name, **properties):
    entries = [{"name": key, "value": value} for key, value in properties.items()]
    return {"name": name, "properties": {"dslConnectorProperties": entries}}


CAPTURE = {
    "SourceConnectionsInfo": [
        {
            "SourceEntities": [make_entity("erp.a", schemaName="erp", tableName="a"), make_entity("erp.b")],
            "Connection": {"linkedService": make_reference("Warehouse")},
        }
    ],
    "TargetConnectionsInfo": [
        {
            "TargetEntities": [make_entity("raw/b", fileSystem="raw", folderPath="b")],
            "Connection": {"linkedService": make_reference("Lake")},
            "DataMapperMappings": [{"sourceEntityName": "erp.b", "targetEntityName": "raw/b"}],
        }
    ],
    "Policy": {"recurrence": {"frequency": "Minute", "interval": 15}},
}


@pytest.mark.parametrize(
    "files",
    [
        make_git_files() | {"adfcdc/Follow.json": {"name": "Follow", "properties": CAPTURE}},
        {"a.json": make_template(make_resource("adfcdc", "Follow", CAPTURE))},
    ],
)
def test_change_data_capture_becomes_a_triggered_pipeline(load_files, files):
    (factory,) = load_files(files).factories
    (copy,) = factory.pipelines["follow"].activities
    source, sink = (factory.datasets[reference.name.casefold()] for reference in copy.inputs + copy.outputs)
    assert (source.linked_service.name, source.type_properties) == ("Warehouse", {"tableName": "erp.b"})
    assert sink.type_properties == {"location": {"fileSystem": "raw", "folderPath": "b"}}
    assert (factory.platform, factory.triggers["follow policy"].targets) == ("datafactory", (Reference("Follow"),))


def test_chaining_trigger_names_its_upstream_pipelines(load_files):
    trigger = {
        "type": "ChainingTrigger",
        "pipeline": {"pipelineReference": make_reference("Report")},
        "typeProperties": {"dependsOn": [make_reference("Load")]},
    }
    (factory,) = load_files(
        make_git_files() | {"trigger/After.json": {"name": "After", "properties": trigger}}
    ).factories
    assert factory.triggers["after"].upstream_pipelines == ("Load",)
