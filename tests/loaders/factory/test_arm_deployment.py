"""Templates are loaded as Azure deploys them: loops, conditions and links."""

import pytest
from loaders.factory.samples import FACTORY_TYPE, RESOURCES, make_activity, make_resource, make_template

from flowx_rules.errors import FlowxError
from flowx_rules.symbolic.slots import is_slot

TABLES = {"tables": ["stock", "orders"]}
TABLE_LOOP = {"name": "tables", "count": "[length(variables('tables'))]"}


def make_looped_pipeline(name, loop, **properties):
    full_name = f"[concat(parameters('factoryName'), '/', {name})]"
    return {**make_resource("pipeline", "", properties), "name": full_name, "copy": loop}


def make_link(link, **parameters):
    arguments = {name: {"value": value} for name, value in parameters.items()}
    return {"type": "Microsoft.Resources/deployments", "properties": {"templateLink": link, "parameters": arguments}}


def get_pipeline_names(export):
    return {factory.name: [pipeline.name for pipeline in factory.pipelines.values()] for factory in export.factories}


@pytest.mark.parametrize(
    ("name", "loop", "expected"),
    [
        ("variables('tables')[copyIndex()]", TABLE_LOOP, ["orders", "stock"]),
        ("'P', padLeft(copyIndex('Tables', 1), 2, '0')", TABLE_LOOP, ["P01", "P02"]),
        ("'P', range(5, 3)[copyIndex()]", {"name": "n", "count": 3}, ["P5", "P6", "P7"]),
    ],
)
def test_resource_loop_deploys_one_resource_per_iteration(load_files, name, loop, expected):
    export = load_files({"a.json": make_template(make_looped_pipeline(name, loop), variables=TABLES)})
    assert (get_pipeline_names(export), export.warnings) == ({"shop": expected}, ())


def test_condition_is_evaluated_per_iteration(load_files):
    looped = make_looped_pipeline("'P', copyIndex()", {"name": "n", "count": 3})
    looped["condition"] = "[equals(mod(copyIndex(), 2), 0)]"
    empty = make_looped_pipeline("'Never'", {"name": "n", "count": 0})
    assert get_pipeline_names(load_files({"a.json": make_template(looped, empty)})) == {"shop": ["P0", "P2"]}


def test_property_loops_nest_inside_a_resource_loop(load_files):
    value = "[concat(variables('tables')[copyIndex()], variables('suffixes')[copyIndex('activities')])]"
    activity = make_activity("[concat('Set', copyIndex('activities'))]", "SetVariable", value=value)
    looped = make_looped_pipeline(
        "'P', copyIndex()", TABLE_LOOP, copy=[{"name": "activities", "count": 2, "input": activity}]
    )
    variables = TABLES | {"copy": [{"name": "suffixes", "count": 2, "input": "[string(copyIndex('suffixes', 8))]"}]}
    (factory,) = load_files({"a.json": make_template(looped, variables=variables)}).factories
    activities = factory.pipelines["p1"].activities
    assert {item.name: item.type_properties["value"] for item in activities} == {"Set0": "orders8", "Set1": "orders9"}


def test_key_named_copy_is_data_unless_it_is_a_loop(load_files):
    body = {"activities": [make_activity("Set", "SetVariable", copy=[{"name": "a"}])]}
    (factory,) = load_files({"a.json": make_template(make_resource("pipeline", "P", body))}).factories
    assert factory.pipelines["p"].activities[0].type_properties == {"copy": [{"name": "a"}]}


def test_loop_with_unknown_count_is_read_once_with_a_warning(load_files):
    activity = make_activity("Set", "SetVariable", value="[variables('tables')[copyIndex()]]")
    looped = make_looped_pipeline("'P'", {"name": "n", "count": "[parameters('count')]"}, activities=[activity])
    export = load_files({"a.json": make_template(looped, variables=TABLES, count={"type": "int"})})
    assert is_slot(export.factories[0].pipelines["p"].activities[0].type_properties["value"])
    assert export.warnings == ("a.json: the `count` of the `copy` loop `n` is unknown, so one iteration is read",)


def test_oversized_loops_are_rejected(load_files):
    with pytest.raises(FlowxError, match="limit of 800 iterations"):
        load_files({"a.json": make_template(make_looped_pipeline("'P'", {"name": "n", "count": 801}))})
    body = "x" * 1000
    for name in "abc":
        body = {"copy": [{"name": name, "count": 800, "input": body}]}
    with pytest.raises(FlowxError, match="expand past the limit"):
        load_files({"a.json": make_template(make_resource("pipeline", "P", body))})


@pytest.mark.parametrize("guard", [{"condition": False}, {"existing": True}])
def test_child_resource_is_deployed_without_its_parent(load_files, guard):
    children = [{"type": "pipelines", "name": "Child", "properties": {}}]
    template = make_template({"type": FACTORY_TYPE, "name": "shop", "resources": children, **guard})
    assert list(load_files({"a.json": template}).factories[0].pipelines) == ["child"]


def test_factory_is_the_first_segment_of_a_resource_name(load_files):
    template = make_template(RESOURCES[0], make_resource("pipeline", "a/b", {}))
    assert get_pipeline_names(load_files({"a.json": template})) == {"shop": ["b", "Load"]}


def test_loop_over_factories_gives_one_factory_each(load_files):
    looped = {**make_resource("pipeline", "", {"description": "[string(copyIndex())]"}), "copy": TABLE_LOOP}
    looped["name"] = "[concat(variables('tables')[copyIndex()], '/Load')]"
    export = load_files({"a.json": make_template(looped, variables=TABLES)})
    assert get_pipeline_names(export) == {"orders": ["Load"], "stock": ["Load"]}


@pytest.mark.parametrize("entry_path", ["", "main.json"])
@pytest.mark.parametrize(
    "link",
    [
        {"relativePath": "./parts/a.json"},
        {"uri": "[uri('https://example.org/v1/', 'parts/a.json?sig=1')]"},
        {"uri": "[concat(parameters('location'), '/parts/a.json', parameters('token'))]"},
    ],
)
def test_linked_template_deploys_into_the_same_factory(load_files, link, entry_path):
    factory_name = "[parameters('factoryName')]"
    files = {
        "main.json": make_template(*RESOURCES[2:], make_link(link, factoryName=factory_name)),
        "parts/a.json": make_template(
            RESOURCES[0], make_link({"relativePath": "../b.json"}, factoryName=factory_name), factory=None
        ),
        "b.json": make_template(RESOURCES[1], factory=None),
    }
    export = load_files(files, entry_path)
    assert (get_pipeline_names(export), export.warnings) == ({"shop": ["Load", "Report"]}, ())
    pipeline = export.factories[0].pipelines["load"]
    assert (pipeline.file, bool(export.find_source_line(pipeline.file, pipeline.json_path))) == ("parts/a.json", True)


@pytest.mark.parametrize("relative_path", ["missing.json", "../outside.json"])
def test_link_that_leaves_the_export_is_reported(load_files, relative_path):
    files = {
        "adf/main.json": make_template(RESOURCES[0], make_link({"relativePath": relative_path})),
        "outside.json": make_template(RESOURCES[1]),
    }
    export = load_files(files, "adf/main.json")
    assert get_pipeline_names(export) == {"shop": ["Load"]}
    assert "resources[1]: the linked template at `relativePath` is not in the export" in export.warnings[0]


def test_link_cycle_is_rejected(load_files):
    with pytest.raises(FlowxError, match="templates form a cycle"):
        load_files({"a.json": make_template(RESOURCES[0], make_link({"relativePath": "a.json"}))})
