import zipfile

import pytest
from loaders.factory.samples import (
    RESOURCES,
    make_activity,
    make_git_files,
    make_linked_files,
    make_pipeline,
    make_resource,
    make_template,
    write_files,
)

from flowx_rules import limits
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.factory import read_export


def test_comments_line_breaks_and_lone_surrogates_parse():
    text = '{ // note\n"url": "https://a/*b*/", /* "x": \n */ "sql": "a\nb", "odd": "\\ud800 \\ud83d\\ude00 \\\\ud800"}'
    assert parse_json(text, "a.json") == {"url": "https://a/*b*/", "sql": "a\nb", "odd": "\ufffd \U0001f600 \\ud800"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: the file is empty"),
        ('{\n "a": [1,\n ]}', "2:9: not valid JSON: a comma before a closing bracket"),
        ('/* a\nb */ {"a" 1}', "2:11: not valid JSON: expecting ':' delimiter"),
        ('{"a": 1', "1:8: not valid JSON: the text ends too early"),
        ("{\n<<<<<<< HEAD\n}", "2:1: unresolved merge conflict marker"),
        ("version https://git-lfs.example.org", "1:1: this is a Git LFS pointer"),
        ("[" * 101 + "]" * 101, "1:101: nested deeper than the limit of 100 levels"),
        ("[" * 100_000, "1:101: nested deeper than the limit of 100 levels"),
        ("9" * 5000, " a number has too many digits"),
    ],
    ids=lambda value: value[:20],
)
def test_json_errors_give_position_and_cause(text, message):
    with pytest.raises(FlowxError) as caught:
        parse_json(text, "a.json")
    assert str(caught.value).startswith(f"a.json:{message}")


INVALID = {
    "pipeline/Cut.json": ('{"password": "canary", ', "line 1, column 24: not valid JSON"),
    "pipeline/Latin.json": ('{\n"name": "Données"}'.encode("cp1252"), "line 2: this is not UTF-8"),
    "pipeline/Three.json": (
        {"name": "Three", "properties": {"activities": 3}},
        "properties.activities: expected a list",
    ),
    "pipeline/Inner.json": (
        make_pipeline("Inner", make_activity("Each", "ForEach", activities=["canary"])),
        "properties.activities[0].typeProperties.activities[0]: expected an object, found text",
    ),
    "dataset/Flat.json": ({"name": "Flat", "properties": []}, "properties: expected an object"),
    "pipeline/Twin.json": (
        make_pipeline("Twin"),
        "properties: the pipeline `Twin` is defined differently in pipeline/old/",
    ),
    "pipeline/old/Twin.json": (
        make_pipeline("TWIN", make_activity("Pause", "Wait")),
        "properties: the pipeline `TWIN` is",
    ),
    "elsewhere/export.json": ('{"typeProperties": ', "line 1, column 20"),
}
INVALID_FILES = make_git_files() | {name: content for name, (content, _) in INVALID.items()}


def test_one_error_lists_every_invalid_file(load_files):
    with pytest.raises(FlowxError, match="--skip-invalid") as caught:
        load_files(INVALID_FILES)
    for name, (_, message) in INVALID.items():
        assert f"{name}: {message}" in str(caught.value)
    assert "canary" not in str(caught.value)


def test_skip_invalid_records_files_and_continues(load_files):
    export = load_files(INVALID_FILES, skip_invalid=True)
    assert [skipped.file for skipped in export.skipped] == sorted(INVALID)
    assert list(export.factories[0].pipelines) == ["load", "report"]


def test_invalid_resource_does_not_affect_others(load_files):
    export = load_files({"a.json": make_template(make_resource("pipeline", "Bad", 3), *RESOURCES)}, skip_invalid=True)
    assert export.skipped[0].problem == "resources[0].properties: expected an object, found a number"
    assert list(export.factories[0].pipelines) == ["load", "report"]


def test_identical_duplicate_is_accepted(load_files):
    files = make_git_files()
    assert len(load_files(files | {"pipeline/copy.json": files["pipeline/Load.json"]}).factories[0].pipelines) == 2


def test_missing_linked_template_is_an_error(load_files):
    files = make_linked_files()
    del files["linkedTemplates/ArmTemplate_1.json"]
    with pytest.raises(FlowxError, match=r"ArmTemplate_1\.json is missing"):
        load_files(files)


def test_invalid_parameter_file_is_an_error(load_files, tmp_path):
    with pytest.raises(FlowxError, match=r"a\.parameters\.json: parameters\.Env: expected an object"):
        load_files({"a.json": make_template(*RESOURCES), "a.parameters.json": {"parameters": {"Env": "dev"}}})
    write_files(tmp_path, {"wrong.json": make_template()})
    with pytest.raises(FlowxError, match=r"wrong\.json: this is a template"):
        load_files(make_git_files(), parameters=tmp_path / "wrong.json", skip_invalid=True)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ({"name": "build"}, "export.json", r"export\.json: no factory found"),
        ({"name": "build"}, "absent.json", r"absent\.json: No such file"),
        ("{", "export.json", r"no factory is left(.|\n)*export\.json: line 1"),
        (b"PK\3\4 cut short", "export.json", r"export\.json: the zip archive is corrupt"),
    ],
)
def test_input_without_a_factory(load_files, content, name, message):
    with pytest.raises(FlowxError, match=message):
        load_files({"export.json": content}, entry_path=name, skip_invalid=True)


@pytest.mark.parametrize(
    ("limit", "message"), [("UNPACKED_ZIP_BYTES", "unpacks to more"), ("FILE_BYTES", "a.json: larger")]
)
def test_zip_over_a_limit_is_rejected(tmp_path, monkeypatch, limit, message):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", " " * 2**21)
    monkeypatch.setattr(limits, limit, 2**20)
    with pytest.raises(FlowxError, match=message):
        read_export(tmp_path / "big.zip")
