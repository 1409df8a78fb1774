"""Which factories are loaded, from which paths, under which names and with which parameters."""

import pytest
from loaders.factory.samples import (
    RESOURCES,
    make_git_files,
    make_parameter_file,
    make_pipeline,
    make_resource,
    make_template,
    write_files,
)

from flowx_rules.errors import FlowxError
from flowx_rules.loaders.factory import read_export, read_repository
from flowx_rules.symbolic.slots import is_slot

RELEASES = {f"releases/v1.{minor} Export.json": make_template(*RESOURCES, factory=None) for minor in range(6, 12)}
STAGES = {f"{stage}/ARMTemplateForFactory.json": make_template(*RESOURCES) for stage in ("dev", "prod")}
UNNAMED_FACTORY = {"pipeline/Load.json": make_pipeline("Load")}


def get_origins(export):
    return [factory.origin for factory in export.factories]


def test_only_the_latest_release_is_loaded(load_files):
    export = load_files(RELEASES)
    assert get_origins(export) == ["releases/v1.11 Export.json"]
    assert export.warnings == (
        "releases/v1.10 Export.json and 4 more: skipped, because releases/v1.11 Export.json is a later release",
    )


def test_releases_of_a_git_root_give_one_warning(load_files):
    renamed = make_template(make_resource("pipeline", "Old", {}), factory=None)
    export = load_files(make_git_files("adf/") | RELEASES | {f"releases/v1.{n} Export.json": renamed for n in (1, 2)})
    assert (get_origins(export), len(export.warnings)) == (["adf"], 1)


@pytest.mark.parametrize("names", [("sales1", "sales2"), ("sales v1", "stock v2")])
def test_numbered_templates_are_not_releases(load_files, names):
    assert len(load_files({f"{name}.json": make_template(*RESOURCES, factory=None) for name in names}).factories) == 2


def test_versions_without_common_pipelines_are_both_loaded(load_files):
    files = {f"a v{index}.json": make_template(RESOURCES[index], factory=None) for index in (0, 1)}
    assert len(load_files(files).factories) == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("SHOP (prod)", ["prod/ARMTemplateForFactory.json"]),
        ("dev/ARMTemplateForFactory.json", ["dev/ARMTemplateForFactory.json"]),
        ("shop", list(STAGES)),
        ("v1.7 Export", ["releases/v1.7 Export.json"]),
    ],
)
def test_factory_option_selects_by_name_or_path(load_files, name, expected):
    export = load_files(STAGES | RELEASES, factory=[name])
    assert (get_origins(export), export.warnings) == (expected, ())


def test_unknown_factory_error_lists_the_factories(load_files):
    with pytest.raises(FlowxError, match=r"2 factories \(`shop \(dev\)`, `shop \(prod\)`\), and none is named `x`"):
        load_files(STAGES, factory=["x"])


def test_invalid_file_of_an_unselected_factory_is_ignored(load_files):
    files = make_git_files("a/") | make_git_files("b/") | {"b/pipeline/Bad.json": "{"}
    assert get_origins(load_files(files, factory=["a"])) == ["a"]
    with pytest.raises(FlowxError, match=r"Bad\.json"):
        load_files(files, factory=["b"])


def test_definition_outside_every_factory_is_reported_by_file(load_files):
    export = load_files(make_git_files("adf/") | {"old.json": make_git_files()["dataset/Orders.json"]})
    assert export.warnings == ("old.json: skipped, because it is outside every factory",)


def test_several_paths_are_one_export(tmp_path):
    write_files(tmp_path / "sales" / "adf", UNNAMED_FACTORY)
    write_files(tmp_path / "stock" / "export", UNNAMED_FACTORY)
    write_files(tmp_path, {"a.json": make_template(RESOURCES[1]), "unlisted.json": make_template(RESOURCES[0])})
    paths = [tmp_path / "sales/adf", tmp_path / "stock/export", tmp_path / "a.json", tmp_path / "sales/adf/pipeline"]
    export = read_repository(paths).export
    assert {name: pipeline.file for _, name, pipeline in export.iter_pipelines()} == {
        "sales/Load": "sales/adf/pipeline/Load.json",
        "shop/Report": "a.json",
        "stock/Load": "stock/export/pipeline/Load.json",
    }


def test_title_avoids_generic_directory_names(tmp_path):
    directory = write_files(tmp_path / "sales" / "src" / "workspace", UNNAMED_FACTORY)
    assert (read_export(directory).factories[0].name, read_export(directory).title) == ("workspace", "sales")
    service = {"name": "syn1-WorkspaceDefaultStorage", "properties": {"type": "AzureBlobFS"}}
    assert read_export(write_files(directory, {"linkedService/a.json": service})).title == "syn1"


def test_work_tree_is_reported_only_for_a_part_of_it(tmp_path):
    write_files(tmp_path, make_git_files("adf/") | {".git/HEAD": ""})
    assert (read_export(tmp_path / "adf").work_tree, read_export(tmp_path).work_tree) == (tmp_path, None)


def test_symbolic_links_to_definition_directories_are_followed(tmp_path):
    root = write_files(tmp_path / "adf", make_git_files())
    (root / "trigger").rename(tmp_path / "shared")
    (root / "trigger").symlink_to("../shared")
    (tmp_path / "shared" / "pipeline").symlink_to(root)
    (root / "pipeline" / "pipeline").symlink_to(".")
    (root / "docs").symlink_to(write_files(tmp_path / "docs", {"a.json": make_template(*RESOURCES)}))
    export = read_export(root)
    assert [list(factory.triggers) for factory in export.factories] == [["nightly"]]
    assert export.warnings == ("docs: symbolic link leaves the export, and is not followed; pass its target as a path",)


def test_parameter_file_applies_to_a_git_directory(load_files, tmp_path):
    values = {
        "factoryName": "live",
        "Warehouse_properties_typeProperties_server": "live.example.org",
        "Warehouse_database": "",
        "Orders_area": "prod",
        "Load_properties_parameters_Mode_defaultValue": "delta",
        "Nightly_properties_Report_parameters_Day": "today",
        "default_properties_Env_value": "prod",
        "Clean_properties_bigDataPool_referenceName": "pool",
        "Retired_connectionString": "canary",
    }
    files = make_git_files() | {
        "arm-template-parameters-definition.json": {"datasets": {"typeProperties": {"schema": "=:-area:string"}}},
        "factory/shop.json": {"name": "shop", "properties": {"globalParameters": {"Env": {"value": "dev"}}}},
    }
    write_files(tmp_path, {"prod.json": make_parameter_file(**values)})
    export = load_files(files, parameters=tmp_path / "prod.json")
    (factory,) = export.factories
    service = factory.linked_services["warehouse"].type_properties
    assert (factory.name, service["server"], is_slot(service["database"])) == ("live", "live.example.org", True)
    assert factory.datasets["orders"].type_properties["schema"] == "prod"
    assert factory.datasets["orders"].schema == [{"name": "id"}]
    assert factory.pipelines["load"].parameters["mode"].default == "delta"
    assert factory.triggers["nightly"].targets[0].arguments == {"Day": "today"}
    assert factory.global_parameters["env"].default == "prod"
    assert export.warnings == ("prod.json: these parameters match no property of the export: retired_connectionstring",)
