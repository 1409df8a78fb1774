import pytest
from builders import make_activity, make_for_each, make_lookup, make_pipeline, make_table, make_writer


def build_script(name, text):
    return make_activity(name, "Script", service="Warehouse", scripts=[{"text": text}])


def build_pipelines(table_name, count):
    """Each pipeline looks the table up and updates it."""
    schema, name = table_name.split(".")
    steps = make_pipeline(
        make_lookup("Get", make_table(schema, name)), build_script("Set", f"UPDATE {table_name} SET x = 1")
    )
    return {f"P{index}": steps for index in range(count)}


def list_operational_keys(result):
    return [asset["key"] for asset in result.lineage["assets"] if asset["operational"]]


@pytest.mark.parametrize(
    ("table_name", "is_operational"),
    [
        ("dbo.watermarks", True),
        ("dbo.errorlog", True),
        ("etl.run_log", True),
        ("audit.events", True),
        ("dbo.pipeline_runs", True),
        ("meta.entities", True),
        ("dbo.metadata_tables", True),
        ("dbo.document_metadata", False),
        ("dbo.catalog", False),
        ("dbo.logins", False),
        ("dbo.orders", False),
    ],
)
def test_shared_table_with_an_operational_name(derive, table_name, is_operational):
    result = derive(build_pipelines(table_name, 3))
    assert list_operational_keys(result) == ([table_name] if is_operational else [])
    assert {edge["operational"] for edge in result.lineage["data_edges"]} == {is_operational}


def test_table_of_one_pipeline_is_not_operational(derive):
    assert list_operational_keys(derive(build_pipelines("dbo.watermarks", 1))) == []


def test_table_that_much_of_the_factory_looks_up_is_operational_by_any_name(derive):
    assert list_operational_keys(derive(build_pipelines("dbo.estado", 5))) == ["dbo.estado"]


@pytest.mark.parametrize(("pipeline_count", "expected"), [(3, []), (10, ["web.access_log"])])
def test_copied_table_is_operational_only_if_very_widely_accessed(derive, pipeline_count, expected):
    pipelines = build_pipelines("web.access_log", pipeline_count)
    pipelines["Load"] = make_pipeline(make_writer("Copy", make_table("web", "access_log")))
    assert list_operational_keys(derive(pipelines)) == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("INSERT fw.stages SELECT * FROM fw.batches", ["fw.batches", "fw.run_log", "fw.stages"]),
        ("INSERT fw.orders SELECT * FROM stg.orders", ["fw.run_log"]),
        ("INSERT dw.orders SELECT * FROM fw.orders", ["fw.run_log"]),
    ],
)
def test_schema_of_a_control_table_is_operational_unless_data_crosses_it(derive, statement, expected):
    pipelines = build_pipelines("fw.run_log", 3) | {"Other": make_pipeline(build_script("Run", statement))}
    assert list_operational_keys(derive(pipelines)) == expected


def test_table_whose_rows_drive_loops_is_operational(derive):
    loop = make_for_each(
        "Loop", "@activity('Rows').output.value", make_writer("Copy", make_table("stg", "@item().name")), after=["Rows"]
    )
    steps = make_pipeline(make_lookup("Rows", make_table("dbo", "entities")), loop)
    assert list_operational_keys(derive({f"P{index}": steps for index in range(3)})) == ["dbo.entities"]


def test_user_overrules_the_classification(derive):
    pipelines = build_pipelines("dbo.watermarks", 3) | {
        "Other": make_pipeline(make_lookup("Read", make_table("dbo", "settings")))
    }
    result = derive(pipelines, rules='declared_business("*.Watermarks"). declared_operational("dbo.set*").')
    assert list_operational_keys(result) == ["dbo.settings"]


@pytest.mark.parametrize(
    ("table_name", "is_operational"),
    [("dbo.watermarks", True), ("ctl.stages", True), ("dbo.load_state", True), ("dbo.quality_control", False)],
)
def test_state_table_of_two_stages_in_one_pipeline_is_operational(derive, table_name, is_operational):
    stages = [build_script(name, f"SELECT x FROM {table_name}; UPDATE {table_name} SET x = 1") for name in "AB"]
    assert list_operational_keys(derive({"P": make_pipeline(*stages)})) == ([table_name] if is_operational else [])


def test_table_that_a_copy_loads_is_not_a_state_table(derive):
    stages = [build_script(name, "SELECT x FROM ctl.rods; UPDATE ctl.rods SET x = 1") for name in "AB"]
    pipeline = make_pipeline(*stages, make_writer("Copy", make_table("ctl", "rods")))
    assert list_operational_keys(derive({"P": pipeline})) == []
