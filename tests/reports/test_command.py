"""The `report` command: format selection, argument errors and output files."""

import csv
import io
import json
import shutil
import sys

import pexpect
import pytest

from flowx_rules.common.files import write_atomically
from flowx_rules.errors import FlowxError
from flowx_rules.insights.storage import read_insights
from flowx_rules.inventory import get_inventory_path, serialize_inventory

INSIGHTS = {"pipeline_insights": [{"pipeline": "Ingest", "intent": "=Lands the changes, née deltas"}]}


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("a.HTML", b"<!doctype"), ("a.xlsx", b"PK"), ("a.mmd", b"flowchart"), ("a.gv", b"digraph"), ("new/a.json", b"[")],
)
def test_extension_selects_format_and_output_is_deterministic(cli, example, tmp_path, name, prefix):
    contents = []
    for seed in "12":
        assert cli("report", example, "-o", name, "--engine", "compiled", PYTHONHASHSEED=seed).stdout == ""
        contents.append((tmp_path / name).read_bytes())
    assert contents[0].startswith(prefix) and contents[0] == contents[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.pdf"], "give --format"),
        (["-o", "export.json"], "this is the export"),
        (["--format", "xlsx"], "-o estate.xlsx"),
        (["--sheet", "plan", "-o", "a.html"], "--sheet applies to the csv format"),
        (["--sheet", "nothing"], "no sheet `nothing`"),
        (["--event-time", "noon"], "--event-time takes"),
        (["--output-dir", "out"], "no inventory"),
    ],
)
def test_invalid_arguments_write_no_file(cli, tmp_path, arguments, message):
    (tmp_path / "export.json").write_text("{}")
    process = cli("report", "export.json", *arguments)
    assert (process.returncode, message in process.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize("name", ["shop/pipeline/Nightly.json", "tables.csv", "out/metadata/inventory.json"])
def test_input_file_is_not_overwritten(cli, example, shop, tmp_path, name):
    shutil.copytree(example, tmp_path / "shop")
    shutil.copy(example.parent / "tables.csv", tmp_path)
    write_atomically(
        get_inventory_path(tmp_path / "out"), serialize_inventory(shop.inventory() | {"insights": INSIGHTS})
    )
    original = (tmp_path / name).read_bytes()
    process = cli("report", "shop", "--rows", "Ingest/Tables=tables.csv", "--output-dir", "out", "-o", name)
    assert (process.returncode, "not overwritten" in process.stderr) == (2, True)
    assert (tmp_path / name).read_bytes() == original


def test_earlier_events_inside_the_export_are_replaced(cli, example, tmp_path):
    shutil.copytree(example, tmp_path / "shop")
    for day in ("2031-03-06", "2031-03-07"):
        assert cli("report", "shop", "-o", "shop/events.json", "--event-time", day).returncode == 0
    events = json.loads((tmp_path / "shop/events.json").read_text())
    assert {event["eventTime"] for event in events} == {"2031-03-07T00:00:00+00:00"}


def test_html_is_not_printed_on_a_terminal(example):
    output = pexpect.spawn(sys.executable, ["-m", "flowx_rules", "report", str(example)]).read()
    assert b"-o lineage.html" in output and b"doctype" not in output


def test_sheet_option_implies_csv(cli, example):
    assert cli("report", example, "--sheet", "source-to-target").stdout.startswith(
        "pipeline,activity,activity_type,source"
    )


def test_insights_add_csv_columns(cli, example, shop, tmp_path):
    write_atomically(
        get_inventory_path(tmp_path / "out"), serialize_inventory(shop.inventory() | {"insights": INSIGHTS})
    )
    cli("report", example, "-o", "sheet.csv", "--output-dir", "out")
    text = (tmp_path / "sheet.csv").read_text()
    assert text.startswith("\ufeff")
    intents = {record["pipeline"]: record["intent"] for record in csv.DictReader(io.StringIO(text[1:]))}
    assert (intents["Ingest"], intents["Nightly"]) == ("'=Lands the changes, née deltas", "")


def test_invalid_stored_insights_are_rejected(shop, tmp_path):
    invalid_insights = {"insights": {"pipeline_insights": [{"pipeline": 3}]}}
    write_atomically(get_inventory_path(tmp_path), serialize_inventory(shop.inventory() | invalid_insights))
    with pytest.raises(FlowxError, match=r"insights\.pipeline_insights\.0\.pipeline"):
        read_insights(tmp_path)


def test_waves_option_gives_the_plan_of_the_plan_command(cli, example):
    plan = json.loads(cli("plan", example, "--waves", "3", "--format", "json").stdout)
    records = csv.DictReader(io.StringIO(cli("report", example, "--waves", "3", "--sheet", "plan").stdout))
    assert [int(record["effort"]) for record in records] == [wave["effort"] for wave in plan["waves"]]
    assert len(plan["waves"]) == 3
