"""Links, history, lists, search, keyboard use and accessibility of the HTML report, in Chromium."""

import subprocess
from pathlib import Path

import pytest
from builders import SPECIAL_CHARACTER_NAMES, make_pipeline, make_table, make_writer
from playwright.sync_api import expect

from reports.benchmark import measure_durations
from reports.estate import NOTEBOOK_COUNT, analyse_estate

RUN_AXE = """async () => (await axe.run()).violations.map(
    ({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`)"""


def test_link_survives_regeneration_with_filters_and_selection(open_report, estate, tmp_path):
    report = open_report(estate)
    report.toggle_filter("likely")
    report.open_search_result("dw.orders")
    report.follow_link(report.get_card("stg.orders").locator(".card-header"))
    regenerated = analyse_estate(tmp_path, {"Added": make_pipeline(make_writer("Write", make_table("aaa", "first")))})
    reopened = open_report(regenerated, report.get_fragment())
    reopened.assert_heading("stg.orders")
    expect(reopened.page.locator(".card.subject b")).to_have_text("dw.orders")
    expect(reopened.page.get_by_label("likely", exact=True)).not_to_be_checked()


@pytest.mark.parametrize(
    ("view", "parameters", "message"),
    [
        ("17", {}, 'no view named "17"'),
        ("asset", {"name": "orders"}, 'no asset named "orders"'),
        ("pipeline", {"name": "Master", "activity": "Gone"}, 'no activity named "Gone"'),
        ("asset", {"name": "dw.other", "column": "gone"}, 'no column named "gone"'),
    ],
)
def test_unknown_link_is_reported(report, view, parameters, message):
    report.show_view(view, **parameters)
    expect(report.page.locator("#toolbar")).to_contain_text(message)
    assert report.page.title() == "Not found · shop"


def test_title_names_the_view_and_the_factory(report):
    report.show_view("pipeline", name="Master", activity="Land")
    assert report.page.title() == "Master/Land · shop"


def test_back_restores_checkboxes_with_their_arrows(report):
    report.show_view("asset", name="stg.orders")
    report.toggle_filter("proven")
    assert "orders.csv" not in report.get_card_titles()
    report.go_back()
    expect(report.page.get_by_label("proven", exact=True)).to_be_checked()
    assert "orders.csv" in report.get_card_titles()


def test_back_restores_list_filter_sort_length_and_scroll(report):
    report.show_view("blind-spots")
    report.page.get_by_label("Filter rows").fill("job_")
    report.page.get_by_role("button", name="Detail").click()
    while (more_button := report.page.get_by_role("button", name="Show more")).is_visible():
        more_button.click()
    last_link = report.page.locator("tbody .activity a").last
    last_link.scroll_into_view_if_needed()
    scroll_top = report.page.locator(".list").evaluate("(list) => list.scrollTop")
    report.follow_link(last_link)
    report.go_back()
    expect(report.page.get_by_label("Filter rows")).to_have_value("job_")
    assert report.get_column_texts("Detail") == [f"/Shared/job_{index}" for index in range(NOTEBOOK_COUNT)]
    assert report.page.locator(".list").evaluate("(list) => list.scrollTop") == scroll_top > 0


def test_back_restores_zoom_and_open_sections(report):
    report.show_view("pipeline", name="Master")
    report.page.get_by_label("Zoom in").click(click_count=3)
    report.get_section("Activities").locator("summary").click()
    box = report.get_card("Each").bounding_box()
    report.follow_link(report.page.locator("#tabs").get_by_text("Schedules"))
    report.go_back()
    assert report.get_card("Each").bounding_box() == pytest.approx(box, abs=1)
    expect(report.get_section("Activities")).to_have_attribute("open", "")


def test_dragging_pans_without_following_a_link(report):
    report.show_view("pipeline", name="Notebooks")
    box = report.get_card("Run 1").bounding_box()
    report.page.mouse.move(box["x"] + 100, box["y"] + 20)
    report.page.mouse.down()
    report.page.mouse.move(box["x"] + 40, box["y"] + 20, steps=4)
    report.page.mouse.up()
    assert report.get_card("Run 1").bounding_box()["x"] == pytest.approx(box["x"] - 60, abs=2)
    assert "activity" not in report.get_fragment()


def test_list_filters_by_text_and_category(report):
    report.show_view("blind-spots")
    report.page.get_by_label("Filter rows").fill("master ALERT")
    assert report.get_column_texts("Detail") == ["/Shared/alert"]
    report.page.get_by_label("Filter rows").fill("")
    report.page.get_by_label("Reason", exact=True).select_option("procedure")
    assert set(report.get_column_texts("Pipeline")) == {"Mart", "Two unknowns"}


def test_list_sorts_numbers_in_both_directions(report):
    report.show_view("pipelines")
    for is_descending in (True, False):
        report.page.get_by_role("button", name="Activities").click()
        counts = [int(text) for text in report.get_column_texts("Activities")]
        assert counts == sorted(counts, reverse=is_descending)


def test_blind_spots_count_rows_and_activities_separately(report, estate):
    spots = estate.inventory()["lineage"]["blind_spots"]
    activity_count = len({(spot["pipeline"], spot["activity"]) for spot in spots})
    assert activity_count < len(spots)
    report.show_view("blind-spots")
    expect(report.page.locator("#toolbar")).to_contain_text(f"{len(spots)} blind spots in {activity_count} activities")


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("two unk", "Two unknowns"),
        ("raw/in/orders.csv", "raw/in/orders.csv"),
        ("abfss://raw@lake.dfs.core.windows.net/in/orders.csv", "raw/in/orders.csv"),
        ("/Shared/alert", "Alert"),
        ("etl.refresh_all", "Refresh"),
        ("feed Land/Orders", "Orders"),
        ("mart.sales.total", "total"),
        ("evening", "Evening"),
    ],
)
def test_search_finds_each_kind_of_name(report, query, heading):
    report.open_search_result(query)
    report.assert_heading(heading)


def test_search_finds_text_that_only_a_list_prints(report):
    report.open_search_result("<i>Lands")
    assert report.get_column_texts("Pipeline") == ["Land"]


def test_activity_result_shows_the_activity(report):
    report.open_search_result("Run 129")
    report.assert_heading("Run 129")
    expect(report.page.locator(".card.selected", has_text="Run 129")).to_be_in_viewport(ratio=0.99)


def test_all_search_results_can_be_opened(report):
    report.search_box.fill("job_")
    report.follow_link(report.search_results.get_by_text("Show all"))
    report.page.get_by_role("button", name=f"Show all {NOTEBOOK_COUNT}").click()
    expect(report.page.locator('[data-section="Notebook"] li')).to_have_count(NOTEBOOK_COUNT)


@pytest.mark.parametrize("key", ["Escape", "Tab"])
def test_search_results_stay_in_the_window_and_close(report, key):
    report.search_box.fill("sales.csv")
    expect(report.search_results).to_be_in_viewport(ratio=1)
    report.search_box.press(key)
    expect(report.search_results).to_be_hidden()
    report.search_box.fill("")


def test_arrows_are_reachable_by_keyboard(report):
    report.show_view("map")
    report.page.locator(".card-header").last.focus()
    report.page.keyboard.press("Tab")
    expect(report.page.locator(".edge").first).to_be_focused()
    report.get_edge("Stage to Mart: 1 hand-off").focus()
    report.wait_for_navigation(lambda: report.page.keyboard.press("Enter"))
    expect(report.panel).to_contain_text("Stage/Load writes stg.orders, and Mart/Build reads it.")
    expect(report.get_edge("Stage to Mart: 1 hand-off")).to_be_focused()


@pytest.mark.parametrize(
    ("view", "parameters"),
    [
        ("map", {}),
        ("pipeline", {"name": "Master", "activity": "Alert"}),
        ("asset", {"name": "hub.source"}),
        ("asset", {"name": "dw.orders", "column": "units"}),
        ("trigger", {"name": "Evening"}),
        ("schedules", {}),
        ("plan", {}),
        ("search", {"query": "orders"}),
    ],
)
def test_view_has_no_accessibility_violation_or_page_overflow(report, axe_source, view, parameters):
    if not report.page.evaluate("'axe' in window"):
        report.page.evaluate(axe_source)
    # Each width checks one of the two colour schemes.
    report.page.emulate_media(color_scheme="dark" if report.page.viewport_size["width"] < 1000 else "light")
    report.show_view(view, **parameters)
    if view == "search":
        report.search_box.fill("orders")
    assert report.page.evaluate(RUN_AXE) == []
    assert report.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    report.search_box.fill("")


def test_special_characters_stay_text(open_report, special_names):
    report = open_report(special_names)
    for name in SPECIAL_CHARACTER_NAMES:
        report.open_search_result(name.split("\n")[0])
        report.assert_heading(name.replace("\x1b", "\\u001b").replace("\u202e", "\\u202e"))
        assert report.page.locator("img, u, b b").count() == 0
    for index in range(report.page.locator("#tabs a").count()):
        report.show_view("search")
        report.follow_link(report.page.locator("#tabs a").nth(index))
        assert report.page.locator("img, u, b b").count() == 0


def test_benchmark_performs_each_kind_of_click(browser, estate_report):
    actions = " ".join(measure_durations(browser, estate_report, repeat_count=1))
    for expected in ("open", "tab Plan", "search", ".expansion", ".column-toggle", ".edge", "th button", ".trigger a"):
        assert expected in actions


def test_scripts_pass_type_check_and_lint(npm):
    process = subprocess.run([npm, "run", "lint"], cwd=Path(__file__).parent, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def test_wide_mode_hides_the_panel_until_a_selection(report):
    report.show_view("asset", name="dw.orders")
    report.page.get_by_role("button", name="Wide").click()
    assert report.page.locator(".viewport").bounding_box()["width"] == report.page.viewport_size["width"]
    report.follow_link(report.get_card("dw.orders").locator(".card-header"))
    expect(report.get_section("Written by")).to_be_visible()
