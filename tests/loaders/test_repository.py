import zipfile

import pytest
from loaders.factory.samples import RESOURCES, make_fabric_files, make_git_files, make_template, write_files

from flowx_rules.errors import FlowxError
from flowx_rules.loaders import limits
from flowx_rules.loaders.factory import read_repository

LOGICAL_ID = "bf2101e2-a101-b8df-43bf-5f6ba130a279"
OBJECT_ID = "a130a279-5f6b-43bf-b8df-a101bf2101e2"
DEPLOYED_ID = "075e5656-613d-41f4-89ed-63f6837c0ff6"


def get_paths(files):
    return [file.path for file in files]


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_files_are_found_by_suffix_name_and_directory(tmp_path):
    files = {"db/Load.SQL": "SELECT 1", "db/etl/a.sql": "", "db2/b.sql": "", "venv/c.sql": "", ".git/d.sql": ""}
    index = read_repository([write_files(tmp_path, make_git_files("adf/") | files)]).repository
    assert get_paths(index.find_by_suffix(".sql")) == ["db/Load.SQL", "db/etl/a.sql", "db2/b.sql"]
    assert get_paths(index.find_by_name("load.sql")) == ["db/Load.SQL"]
    assert get_paths(index.list_tree(("db",))) == ["db/Load.SQL", "db/etl/a.sql"]
    assert get_paths(index.list_directory(("db",))) == ["db/Load.SQL"]
    assert index.get_file("DB/load.sql").read_text() == "SELECT 1"
    assert index.get_file("load.sql") is None


def test_no_code_gives_an_empty_index(tmp_path):
    index = read_repository(
        [write_files(tmp_path, make_git_files() | {"a.sql": ""})], no_code=True, code=[("", tmp_path / "missing")]
    ).repository
    assert index.files == []


def test_code_behind_a_link_that_leaves_the_export_is_not_indexed(tmp_path):
    root = write_files(tmp_path, make_git_files("adf/") | {"adf/a.py": "", "outside.py": ""}) / "adf"
    (root / "b.py").symlink_to("a.py")
    (root / "c.py").symlink_to("../outside.py")
    export, repository = read_repository([root])
    assert get_paths(repository.find_by_suffix(".py")) == ["a.py", "b.py"]
    assert export.warnings[0].startswith("c.py: symbolic link leaves the export")


def test_single_file_export_indexes_no_sibling(tmp_path):
    write_files(tmp_path, {"a.json": make_template(*RESOURCES), "b.json": [], "c.sql": ""})
    assert get_paths(read_repository([tmp_path / "a.json"]).repository.files) == ["a.json"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/Repos/me/shop/sales/load", (["code/sales/load.py"], 2, False)),
        ("/Shared/load", (["code/sales/load.py", "code/stock/load.sql"], 1, False)),
        ("/Workspace/code/stock/Load", (["code/stock/load.sql"], 3, True)),
        ("/Shared/other", ([], 0, False)),
    ],
)
def test_longest_path_suffix_wins(tmp_path, path, expected):
    write_files(tmp_path, make_git_files() | {"code/sales/load.py": "", "code/stock/load.sql": ""})
    match = read_repository([tmp_path]).repository.find_by_path_suffix(path, (".py", ".sql"))
    assert (get_paths(match.files), match.segment_count, match.is_exact) == expected


def test_code_prefix_selects_one_of_tied_files(tmp_path):
    write_files(tmp_path, make_git_files("adf/") | {"adf/old/load.py": "", "code/load.py": ""})
    index = read_repository([tmp_path / "adf"], code=[("/Shared/etl", tmp_path / "code")]).repository
    match = index.find_by_path_suffix("/Shared/etl/load", (".py",))
    assert (get_paths(match.files), match.is_exact) == (["../code/load.py"], True)


def test_code_zip_is_listed_and_dacpac_is_opened_on_demand(tmp_path):
    write_files(tmp_path, make_git_files("adf/"))
    code = [write_zip(tmp_path / "code.zip", {"etl/a.py": "x"}), write_zip(tmp_path / "db.dacpac", {"model.xml": "y"})]
    index = read_repository([tmp_path / "adf"], code=[("", path) for path in code]).repository
    assert index.get_file("../code.zip/etl/a.py").read_text() == "x"
    (member,) = index.open_archive(index.get_file("../db.dacpac"))
    assert (member.path, member.read_text()) == ("../db.dacpac/model.xml", "y")


def test_missing_code_path_is_an_error(tmp_path):
    with pytest.raises(FlowxError, match="missing: No such file"):
        read_repository([write_files(tmp_path, make_git_files())], code=[("", tmp_path / "missing")])


def test_file_count_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "REPOSITORY_FILES", 3)
    with pytest.raises(FlowxError, match="more than the limit of 3 files"):
        read_repository([write_files(tmp_path, make_git_files())])


def test_artifacts_of_the_factory_win(tmp_path):
    notebook = {"name": "Clean", "properties": {"cells": []}}
    files = make_git_files("a/") | {"a/notebook/Clean.json": notebook, "b/notebook/Clean.json": "{"}
    export, index = read_repository([write_files(tmp_path, files)])
    (artifact,) = index.find_artifacts("notebook", "clean", export.factories[0])
    assert (artifact.file, artifact.factory, artifact.load_properties()) == (
        "a/notebook/Clean.json",
        "shop",
        {"cells": []},
    )
    assert len(index.list_artifacts("notebook")) == 2


def test_template_artifact_keeps_source_lines(tmp_path):
    source = ["[print(x) for x in y]", "[[1, 2]", "[parameters('factoryName')]"]
    notebook = {
        "type": "Microsoft.Synapse/workspaces/notebooks",
        "name": "shop/Clean",
        "properties": {"source": source},
    }
    index = read_repository([write_files(tmp_path, {"a.json": make_template(*RESOURCES, notebook)})]).repository
    (artifact,) = index.find_artifacts("notebook", "Clean")
    assert artifact.load_properties() == {"source": ["[print(x) for x in y]", "[1, 2]", "shop"]}


@pytest.mark.parametrize("reference", [LOGICAL_ID.upper(), OBJECT_ID, f"Renamed-{OBJECT_ID}", DEPLOYED_ID, "meta"])
def test_fabric_item_is_found_by_any_id(tmp_path, reference):
    files = make_fabric_files("src/") | {
        "src/Meta.SQLDatabase/.platform": {"metadata": {"displayName": "Meta"}, "config": {"logicalId": LOGICAL_ID}},
        "config/items.json": [{"name": "Meta.SQLDatabase", "id": DEPLOYED_ID}],
    }
    (item,) = read_repository([write_files(tmp_path, files)]).repository.find_fabric_items(reference)
    assert (item.type, item.name, item.directory) == ("SQLDatabase", "Meta", ("src", "Meta.SQLDatabase"))


def test_fabric_cicd_parameter_file_maps_an_id(tmp_path):
    text = f"""find_replace:
      - find_value: "{DEPLOYED_ID}" # Lakehouse
        replace_value:
          PROD: "$items.Lakehouse.Raw Zone.$id"
      - find_value: "{OBJECT_ID}"
        replace_value:
          PROD: "$workspace.$id"
    """
    repository = read_repository([write_files(tmp_path, make_fabric_files() | {"parameter.yml": text})]).repository
    assert [(item.type, item.name) for item in repository.find_fabric_items(DEPLOYED_ID)] == [("Lakehouse", "Raw Zone")]
    assert repository.find_fabric_items(OBJECT_ID) == []


def test_source_lines_point_at_names(tmp_path):
    text = """{ // A comment with a " and a {.
      "properties": {"activities": [
        {"type": "Until", "name": "Outer", "typeProperties": {"activities": [
          {"type": "Wait",
           "name": "Inner"}]}}]},
      "name": "P"}"""
    export = read_repository([write_files(tmp_path, {"pipeline/P.json": text})], no_code=True).export
    pipeline = export.factories[0].pipelines["p"]
    lines = [export.find_source_line(pipeline.file, node.json_path) for node in (pipeline, *pipeline.iter_activities())]
    assert [line.number for line in lines] == [6, 3, 5]
    assert (lines[0].start_column, lines[0].end_column) == (7, 19)


def test_source_line_of_a_data_flow_script_in_a_template(tmp_path):
    export = read_repository([write_files(tmp_path, {"a.json": make_template(*RESOURCES)})]).export
    flow = export.factories[0].data_flows["tidy"]
    assert export.find_source_line(flow.file, flow.get_script_path(2)).text.strip() == '"In sink() ~> Out"'
