"""The workbook and the CSV reports, read back with independent libraries."""

import csv
import io

import pytest
from builders import SPECIAL_CHARACTER_NAMES, make_pipeline, make_table, make_writer
from openpyxl import load_workbook

from flowx_rules.errors import FlowxError
from flowx_rules.reports import workbook as workbook_module
from flowx_rules.reports.csv_report import render_csv, resolve_sheet_id
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.catalog import TABLE_BUILDERS
from flowx_rules.reports.workbook import render_workbook

WAREHOUSE = "mssql://dw.example.org/shop"


def open_workbook(analysis):
    return load_workbook(io.BytesIO(render_workbook(ReportModel(analysis))))


def read_records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_csv_records(analysis, sheet_id="pipelines"):
    return list(csv.DictReader(io.StringIO(render_csv(ReportModel(analysis), sheet_id))))


@pytest.fixture(scope="module")
def workbook(estate):
    return open_workbook(estate)


def test_every_sheet_has_a_filter_and_a_frozen_header(workbook):
    expected = ["Summary", "Plan", "Pipelines", "Source to target", "Assets", "Columns", "Schedules", "Blind spots"]
    assert [name for name in workbook.sheetnames if name in (*expected, "Findings")] == [*expected, "Findings"]
    for sheet in workbook:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_summary_has_factory_name_and_numeric_totals(workbook, estate):
    values = {record["Measure"]: record["Value"] for record in read_records(workbook["Summary"])}
    assert workbook.properties.title == values["Factory"] == "shop"
    assert (values["Pipelines"], values["Operational hand-offs"]) == (7, 1)
    assert values["Lineage coverage (%)"] == estate.inventory()["summary"]["lineage_coverage_pct"]


def test_each_pipeline_is_in_one_wave_or_is_a_retirement_candidate(workbook):
    names = [
        record["Pipeline"] for title in ("Wave pipelines", "Retirement") for record in read_records(workbook[title])
    ]
    assert sorted(names) == [record["Pipeline"] for record in read_records(workbook["Pipelines"])]


def test_mapping_pairs_reads_and_writes_by_statement(workbook):
    records = read_records(workbook["Source to target"])
    pairs = [(record["Source"], record["Target"]) for record in records if record["Activity"] in ("Build", "Peek")]
    assert pairs == [
        ("dw.orders", "mart.sales"),
        ("stg.orders", "dw.orders"),
        ("stg.other", "dw.other"),
        ("ref.x", None),
    ]


def test_column_sheet_has_value_and_indirect_dependencies_with_masked_literals(workbook):
    records = [record for record in read_records(workbook["Columns"]) if record["Target"] == "dw.orders"]
    assert [(record["Target column"], record["Source column"], record["Transformation"]) for record in records] == [
        ("units", "quantity", "transformation"),
        (None, "region", "filter"),
    ]
    assert "north" not in str(records)


def test_schedule_sheet_has_times_and_states(workbook):
    records = read_records(workbook["Schedules"])
    assert [(record["Times of day"], record["State"]) for record in records] == [
        ("14:10", "Started"),
        ("21:00", "Stopped"),
    ]


def test_run_history_adds_pipeline_columns(workbook):
    run_counts = {record["Pipeline"]: record["Runs"] for record in read_records(workbook["Pipelines"])}
    assert (run_counts["Master"], run_counts["Mart"], run_counts["Land"]) == (30, 0, None)


def test_text_is_never_a_formula_or_a_link(analysed):
    names = [*SPECIAL_CHARACTER_NAMES[:-1], "{=1+1}", "https://example.org", "<r><t>x</t></r>", "+1", "007"]
    analysis = analysed({"Load": make_pipeline(*(make_writer(name, make_table("dbo", "t")) for name in names))})
    cells = open_workbook(analysis)["Source to target"]["B"][1:]
    assert {(cell.value, cell.data_type, cell.hyperlink) for cell in cells} == {(name, "s", None) for name in names}


def test_table_longer_than_a_sheet_continues_in_another(estate, monkeypatch):
    monkeypatch.setattr(workbook_module, "EXCEL_MAX_DATA_ROWS", 100)
    workbook = open_workbook(estate)
    row_count = sum(len(read_records(workbook[title])) for title in ("Blind spots", "Blind spots 2"))
    assert row_count == len(estate.inventory()["lineage"]["blind_spots"])


def test_empty_selection_claims_no_coverage(analysed):
    summary = read_records(open_workbook(analysed({"Only": make_pipeline()}, exclude=["*"]))["Summary"])
    assert {record["Measure"]: record["Value"] for record in summary}["Lineage coverage (%)"] == "n/a"


def test_each_table_has_its_id_and_rectangular_rows(estate):
    model = ReportModel(estate)
    for table_id, build_table in TABLE_BUILDERS.items():
        table = build_table(model)
        assert table.id == table_id
        assert all(len(row) == len(table.columns) for row in table.rows)


def test_pipeline_csv_has_one_row_per_pipeline(shop):
    records = {record["pipeline"]: record for record in read_csv_records(shop)}
    assert len(records) == 11
    assert list(records["LoadOrders"].items()) == [
        ("pipeline", "LoadOrders"),
        ("folder", "Warehouse"),
        ("activities", "3"),
        ("datasets", "LakeParquet; WarehouseTable"),
        ("stores", f"abfss://shoplake.dfs.core.windows.net; {WAREHOUSE}"),
        ("triggers", ""),
        ("calls", "LogRun"),
        ("called_by", "Nightly"),
        ("hand_offs_in", "2"),
        ("hand_offs_out", "2"),
        ("blind_spots", "0"),
        ("clone_group", "C1"),
    ]


def test_source_to_target_csv_equals_the_sheet(workbook, estate):
    sheet_rows = [[value or "" for value in record.values()] for record in read_records(workbook["Source to target"])]
    assert [list(record.values()) for record in read_csv_records(estate, "source-to-target")] == sheet_rows


def test_csv_escapes_formulas_and_control_characters(special_names):
    names = [record["pipeline"] for record in read_csv_records(special_names)]
    assert "'=SUM(A1)" in names and "\x1b" not in "".join(names)


def test_sheet_is_found_by_title_and_a_misspelling_gets_a_suggestion():
    assert resolve_sheet_id("Source to target") == resolve_sheet_id("source_to_target") == "source-to-target"
    with pytest.raises(FlowxError, match="schedules"):
        resolve_sheet_id("shedules")
