import random
import zipfile
from pathlib import Path

import pytest
from loaders.factory.samples import (
    FACTORY_TYPE,
    FORMATS,
    RESOURCES,
    encode_content,
    make_activity,
    make_fabric_files,
    make_git_files,
    make_linked_files,
    make_parameter_file,
    make_pipeline,
    make_resource,
    make_rest_files,
    make_template,
    serialize_export,
    write_files,
)

from flowx_rules.loaders.factory import discovery, read_export
from flowx_rules.model import Dependency, Reference
from flowx_rules.symbolic.slots import SlotKind, make_slot

WAIT = make_activity("Pause", "Wait")


def get_factory_names(export):
    return [factory.name for factory in export.factories]


def test_git_directory_is_loaded(load_files):
    (shop,) = load_files(make_git_files("src/adf/")).factories
    assert (shop.name, shop.has_declared_name, shop.platform) == ("shop", True, "datafactory")
    load, report = shop.pipelines.values()
    assert (load.file, report.folder) == ("src/adf/pipeline/Load.json", "Daily")
    assert (load.parameters["mode"].type, load.parameters["mode"].default) == ("string", "full")
    pick, _, copy, shape = load.iter_activities()
    assert [(branch.kind, branch.value) for branch in pick.branches] == [("case", "full"), ("default", None)]
    assert pick.type_properties == {"on": "@pipeline().parameters.Mode"}
    assert (copy.inputs[0].arguments, copy.outputs[0].arguments) == ({"table": "raw"}, {"table": "clean"})
    assert shape.type_properties == {"dataflow": {"referenceName": "Tidy"}}
    run, lookup = report.activities
    assert (run.callee, run.type_properties["waitOnCompletion"]) == (Reference("Load", {"Mode": "delta"}), False)
    assert (lookup.inputs, lookup.depends_on) == ((Reference("Orders"),), (Dependency("Run", ("Succeeded",)),))
    assert shop.datasets["orders"].type_properties == {"schema": "sales", "table": "@dataset().table"}
    assert shop.data_flows["tidy"].script == "source() ~> In\nIn sink() ~> Out"
    assert shop.data_flows["tidy"].sinks[0].linked_service == Reference("Warehouse")
    assert shop.triggers["nightly"].targets == (Reference("Report", {"Day": "@trigger().startTime"}),)


@pytest.mark.parametrize("export_format", FORMATS)
def test_every_format_gives_the_same_model(load_files, export_format):
    assert serialize_export(load_files(FORMATS[export_format])) == serialize_export(load_files(make_git_files()))


@pytest.mark.parametrize("export_format", FORMATS)
@pytest.mark.parametrize("separator", ["/", "\\"])
def test_zip_equals_its_directory(load_files, tmp_path, export_format, separator):
    with zipfile.ZipFile(tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/pipeline/._Load.json", b"\0\5")
        for name, content in FORMATS[export_format].items():
            archive.writestr(f"main/{name}".replace("/", separator), encode_content(content))
    assert serialize_export(read_export(tmp_path / "download.zip")) == serialize_export(
        load_files(FORMATS[export_format])
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_windows_encodings_and_line_endings_are_read(load_files, encoding):
    files = {**make_git_files(), "pipeline/Données.json": make_pipeline("Données", WAIT)}
    saved = {name: encode_content(body).decode().replace("\n", "\r\n").encode(encoding) for name, body in files.items()}
    assert serialize_export(load_files(saved)) == serialize_export(load_files(files))


def shuffle_json(value, rng, key=""):
    if isinstance(value, dict):
        return {key: shuffle_json(value[key], rng, key) for key in rng.sample(list(value), len(value))}
    if not isinstance(value, list):
        return value
    items = [shuffle_json(item, rng) for item in value]
    return rng.sample(items, len(items)) if key in ("resources", "value") or key.endswith(".json") else items


@pytest.mark.parametrize("files", [*FORMATS.values(), make_fabric_files()])
def test_model_is_independent_of_json_order(load_files, files):
    for seed in range(3):
        assert serialize_export(load_files(shuffle_json(files, random.Random(seed)))) == serialize_export(
            load_files(files)
        )


def test_nonstandard_directory_names_are_recognized(load_files):
    renamed = {"pipeline/": "Pipelines/dataset/", "linkedService/": "linked_services/", ".json": ".JSON"}
    files = make_git_files("pipelines/adf/")
    for old, new in renamed.items():
        files = {name.replace(old, new): body for name, body in files.items()}
    assert serialize_export(load_files(files)) == serialize_export(load_files(make_git_files()))


def test_unrelated_json_is_ignored_even_if_invalid(load_files):
    unrelated = {
        "package.json": {"name": "build"},
        "tsconfig.json": "{,",
        "pipelines/variables.json": "{{ templated }}",
        "ml/datasets/orders.json": {"type": "object", "name": "orders", "properties": {"activities": {}}},
        "infra/storage.json": make_template({"type": "Microsoft.Storage/storageAccounts"}, 3),
        "integrationRuntime/Own.json": {"name": "Own", "properties": {"type": "SelfHosted", "typeProperties": {}}},
        "node_modules/x/pipeline/Other.json": make_pipeline("Other", WAIT),
        ".git/pipeline/Other.json": "<<<<<<<",
    }
    assert serialize_export(load_files(make_git_files() | unrelated)) == serialize_export(load_files(make_git_files()))


def test_unrecognized_file_in_a_definition_directory_is_reported(load_files):
    export = load_files(make_git_files() | {"pipeline/notes.json": {"todo": 1}})
    assert export.warnings == ("pipeline/notes.json: ignored, because it contains no definition",)


def test_large_file_is_parsed_only_if_it_can_be_a_definition(load_files, monkeypatch):
    monkeypatch.setattr(discovery, "_LARGE_FILE_BYTES", 10)
    export = load_files({"pipeline/One.json": make_pipeline("One"), "pipeline/rows.json": '[{"id": 1}, {"id": '})
    assert (list(export.factories[0].pipelines), export.skipped) == (["one"], ())


def test_one_pipeline_file_is_read_alone(load_files):
    (factory,) = load_files(make_git_files(), entry_path="pipeline/Load.json").factories
    assert (factory.name, factory.has_declared_name, list(factory.pipelines), factory.datasets) == (
        "Load",
        False,
        ["load"],
        {},
    )


def test_unrooted_files_form_one_factory_unless_names_repeat(load_files):
    assert get_factory_names(
        load_files({"a/One.json": make_pipeline("One", WAIT), "b/c/Two.json": make_pipeline("Two", WAIT)})
    ) == ["repo"]
    assert get_factory_names(
        load_files({"a/One.json": make_pipeline("One", WAIT), "b/One.json": make_pipeline("One")})
    ) == ["a", "b"]


def test_notebooks_mark_a_synapse_workspace_and_are_not_read(load_files):
    export = load_files({"pipeline/One.json": make_pipeline("One"), "notebook/Big.json": '{"typeProperties": '})
    assert export.factories[0].platform == "synapse"


def test_paginated_list_is_reported(load_files):
    files = make_rest_files()
    files["shop-pipelines.json"]["nextLink"] = "https://example.org/?token=canary"
    (warning,) = load_files(files).warnings
    assert "nextLink" in warning and "canary" not in warning


def test_lists_of_two_factories_are_distinct(load_files):
    assert get_factory_names(load_files(make_rest_files("east") | make_rest_files("west"))) == ["east", "west"]


@pytest.mark.parametrize("full", ["ARMTemplateForFactory.json", "renamed.json"])
def test_linked_templates_are_skipped_if_the_full_template_exists(load_files, full):
    (shop,) = load_files({full: make_template(*RESOURCES), **make_linked_files()}).factories
    assert shop.pipelines["load"].file == full


def test_master_template_loads_its_linked_templates(load_files):
    assert serialize_export(
        load_files(make_linked_files(), entry_path="linkedTemplates/ArmTemplate_master.json")
    ) == serialize_export(load_files(make_git_files()))


def test_template_published_from_a_git_root_is_excluded(load_files, tmp_path):
    files = make_git_files("adf/") | {"publish/ARMTemplateForFactory.json": make_template(*RESOURCES[1:])}
    export = load_files(files)
    assert (get_factory_names(export), len(export.factories[0].pipelines)) == (["shop"], 2)
    assert export.warnings == (
        "publish/ARMTemplateForFactory.json: skipped, because it is an export of the factory in `adf`",
    )

    write_files(tmp_path, {"prod.json": make_parameter_file(factoryName="live")})
    assert get_factory_names(load_files(files, parameters=tmp_path / "prod.json")) == ["live"]


def test_template_of_another_factory_is_loaded(load_files):
    other = make_template(RESOURCES[0], factory="other")
    assert get_factory_names(load_files(make_git_files("adf/") | {"ARMTemplateForFactory.json": other})) == [
        "other",
        "shop",
    ]


def test_duplicate_factory_names_are_qualified_by_directory(load_files):
    export = load_files({f"{stage}/ARMTemplateForFactory.json": make_template(*RESOURCES) for stage in ("dev", "prod")})
    assert get_factory_names(export) == ["shop (dev)", "shop (prod)"]


def test_factory_name_is_equal_for_equivalent_paths(tmp_path, monkeypatch):
    directory = write_files(tmp_path / "sales", {"arm_template.json": make_template(*RESOURCES, factory=None)})
    monkeypatch.chdir(directory)
    for path in (directory, ".", "../sales/", "arm_template.json"):
        assert get_factory_names(read_export(Path(path))) == ["sales"]


def get_global_parameters(export):
    (factory,) = export.factories
    return {key: declared.default for key, declared in factory.global_parameters.items()}


def make_global_parameters(**values):
    return {name: {"type": "string", "value": value} for name, value in values.items()}


FACTORY = {"name": "shop", "type": FACTORY_TYPE, "properties": {"globalParameters": make_global_parameters(Env="dev")}}
FULL = FORMATS["template"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "ARMTemplateForFactory.json": make_template(
                *RESOURCES, make_resource("globalparameter", "default", make_global_parameters(Env="dev"))
            )
        },
        {"ARMTemplateForFactory.json": make_template(*RESOURCES, FACTORY)},
        FULL | {"factory/shop_ARMTemplateForFactory.json": make_template(FACTORY)},
        FULL | {"globalParameters/shop_GlobalParameters.json": make_global_parameters(Env="dev")},
    ],
)
@pytest.mark.parametrize("entry_path", ["", "ARMTemplateForFactory.json"])
def test_global_parameters_of_a_template(load_files, files, entry_path):
    assert get_global_parameters(load_files(files, entry_path)) == {"env": "dev"}


def test_conflicting_global_parameter_is_a_slot_until_a_factory_is_selected(load_files):
    files = make_git_files() | {
        f"factory/{name}.json": {
            "name": name,
            "properties": {"globalParameters": make_global_parameters(Env=name, Zone="eu")},
        }
        for name in ("shop", "live")
    }
    assert get_global_parameters(load_files(files)) == {"env": make_slot("Env", SlotKind.DEPLOYMENT), "zone": "eu"}
    published = {"out/ARMTemplateForFactory.json": make_template(*RESOURCES, factory="live")}
    assert get_global_parameters(load_files(files | published)) == {"env": "live", "zone": "eu"}
