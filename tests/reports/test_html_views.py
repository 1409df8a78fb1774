"""What each view of the HTML report shows, in Chromium."""

import re
from itertools import combinations

import pytest
from builders import make_call, make_copy, make_file, make_lookup, make_pipeline, make_table, make_writer
from playwright.sync_api import expect

from flowx_rules.analyzers.columns import trace_columns
from reports.estate import HUB_TARGET_COUNT
from reports.report_page import ReportPage, write_report

DISABLED = re.compile(r"\bdisabled\b")


@pytest.fixture(scope="module")
def shop_report(browser, shop, tmp_path_factory):
    report = ReportPage(browser, write_report(shop, tmp_path_factory.mktemp("report") / "shop.html"))
    yield report
    report.close()


def contains_box(outer, inner):
    return all(
        outer[start] <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def precedes_box(first, second):
    """Return whether `first` is entirely left of or above `second`."""
    return first["x"] + first["width"] <= second["x"] or first["y"] + first["height"] <= second["y"]


def test_overview_draws_triggers_with_schedule_and_state(report):
    report.show_view("map")
    expect(report.get_card("Daily_0900")).to_contain_text("14:10")
    expect(report.get_card("Daily_0900")).not_to_have_class(DISABLED)
    expect(report.get_card("Evening")).to_contain_text("Stopped")
    expect(report.get_edge("Evening to Master")).to_have_class(re.compile("stopped"))
    report.toggle_filter("Stopped triggers")
    assert {"Daily_0900", "Evening"} & report.get_card_titles() == {"Daily_0900"}


def test_schedule_list_shows_time_state_and_pipelines(report):
    report.show_view("schedules")
    columns = [report.get_column_texts(title) for title in ("Trigger", "Times of day", "State", "Pipelines")]
    assert list(zip(*columns, strict=True)) == [
        ("Daily_0900", "14:10", "Started", "Master"),
        ("Evening", "21:00", "Stopped", "Master"),
    ]
    report.follow_link(report.page.get_by_role("link", name="Daily_0900"))
    assert report.get_card_titles() == {"Daily_0900", "Master", "Land", "Stage", "Mart"}


def test_pipeline_lists_triggers_that_start_it_through_calls(report):
    report.show_view("pipeline", name="Stage")
    expect(report.get_section("Started by").locator("li")).to_contain_text(["14:10", "Stopped"])


def test_activity_graph_shows_dependencies_and_nesting(report):
    report.show_view("pipeline", name="Master")
    land, loop, check, stage, mart = (
        report.get_card(name).bounding_box() for name in ("Land", "Each", "Check", "Stage", "Mart")
    )
    assert precedes_box(land, loop) and precedes_box(loop, mart)
    assert contains_box(loop, check) and contains_box(check, stage)
    assert report.page.locator(".branch > small").all_text_contents() == ["If true", "If false"]
    expect(report.get_edge("Land to Alert: Failed")).to_have_class(re.compile("failed"))


def test_inactive_activity_is_marked(report):
    report.show_view("pipeline", name="Master")
    expect(report.get_card("Old")).to_contain_text("Inactive")
    expect(report.get_card("Old")).to_have_class(DISABLED)


def test_activity_card_shows_reads_writes_and_code(report):
    report.show_view("pipeline", name="Mart")
    expect(report.get_card("North").locator("dt, dd")).to_contain_text(["reads", "mart.sales", "writes", "north"])
    expect(report.get_card("Refresh").locator("dt, dd")).to_have_text(["runs", "etl.refresh_all"])
    report.follow_link(report.get_card("Build").locator(".card-header"))
    assert report.get_section("Writes").locator("a").all_text_contents() == ["dw.orders", "dw.other", "mart.sales"]


def test_connections_show_callers_producers_and_consumers(report):
    report.show_view("pipeline", name="Stage", mode="connections")
    assert report.get_card_titles() == {"Stage", "Land", "Mart", "Master", "Daily_0900", "Evening"}


def test_asset_lineage_spans_many_steps_from_left_to_right(report):
    report.show_view("asset", name="dw.orders")
    titles = ["feed", "orders.csv", "stg.orders", "dw.orders", "mart.sales"]
    positions = [report.get_card(title).bounding_box()["x"] for title in titles]
    assert positions == sorted(set(positions))
    # The independent statement of the same Script is no part of this lineage.
    assert report.get_card_titles() == {*titles, "sales.csv"}


def test_hub_expands_on_request(report):
    report.show_view("asset", name="hub.source")
    drawn_count = len(report.get_card_titles()) - 1
    expect(report.page.locator(".expansion")).to_have_text(f"+{HUB_TARGET_COUNT - drawn_count}")
    while report.page.locator(".expansion").count():
        report.follow_link(report.page.locator(".expansion"))
    assert len(report.get_card_titles()) == HUB_TARGET_COUNT + 1


def test_cards_expand_to_columns(report):
    report.show_view("asset", name="dw.orders")
    for title in ("stg.orders", "dw.orders"):
        report.follow_link(report.get_card(title).locator(".column-toggle"))
    assert sorted(report.page.locator("a.column").all_text_contents()) == ["quantity", "region", "units"]
    row = report.page.locator("a.column", has_text="units").bounding_box()
    arrowhead = report.get_edge("stg.orders to dw.orders").locator(".arrowhead").bounding_box()
    assert row["y"] < arrowhead["y"] < row["y"] + row["height"]


def test_column_is_traced_through_handoffs_and_pass_through_copies(report):
    report.show_view("asset", name="dw.orders", column="units")
    for title, column in (("orders.csv", "Qty"), ("stg.orders", "quantity"), ("mart.sales", "total")):
        expect(report.get_card(title).locator("a.column")).to_have_text([column])
    expect(report.get_card("sales.csv").locator("a.column")).to_have_text(["total", "total"])
    expect(report.get_section("Downstream")).to_contain_text("aggregation")
    expect(report.get_section("Joins, filters and groups")).to_contain_text("region → all rows")


def test_files_with_a_common_suffix_have_different_labels(report):
    report.show_view("asset", name="mart.sales")
    labels = report.get_card("sales.csv").locator(".card-header").all_inner_texts()
    assert len(set(labels)) == 2
    assert report.page.evaluate(
        "[...document.querySelectorAll('.card-header')].every((header) => header.scrollWidth <= header.clientWidth)"
    )


@pytest.mark.parametrize("view", ["map", "lineage"])
def test_cards_do_not_overlap(report, view):
    report.show_view(view)
    boxes = report.page.evaluate(
        "[...document.querySelectorAll('.card')].map((card) => card.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 5
    assert all(precedes_box(first, second) or precedes_box(second, first) for first, second in combinations(boxes, 2))


def test_read_by_includes_readers_that_have_a_handoff(report):
    report.show_view("asset", name="stg.orders")
    expect(report.get_section("Read by").locator("li")).to_have_text(["Mart/Build"])
    report.open_search_result("raw/in/orders.csv")
    expect(report.get_section("Read by")).to_contain_text("Stage/Load as")


def test_hiding_likely_keeps_certain_reads(report):
    report.show_view("asset", name="state/watermarks/<P>.csv", hide="likely")
    expect(report.get_section("Read by").locator("li")).to_have_text(["Stage/Last mark"])


def test_overview_counts_follow_filters(report):
    report.show_view("map")
    handoff_count = int(report.get_figure("hand-offs"))
    assert report.get_figure("calls") == "3"
    report.toggle_filter("Calls")
    report.toggle_filter("likely")
    assert (report.get_figure("calls"), int(report.get_figure("hand-offs"))) == ("0", handoff_count - 1)


def test_operational_assets_are_hidden_by_default(report):
    report.show_view("map")
    expect(report.panel).to_contain_text("Hidden: 1 operational hand-off.")
    report.show_view("pipeline", name="Land")
    expect(report.get_card("Log")).to_contain_text("1 operational asset")
    report.show_view("lineage")
    assert "log.runs" not in report.get_card_titles()
    report.toggle_filter("Operational assets")
    expect(report.get_card("log.runs")).to_contain_text("Operational")


def test_plan_links_each_wave_to_its_pipelines(report):
    report.show_view("plan")
    pipeline_count = int(report.get_column_texts("Pipelines")[0])
    report.follow_link(report.page.locator("tbody").get_by_role("link", name="Wave 1"))
    assert report.get_column_texts("Wave") == ["Wave 1"] * pipeline_count


def test_run_figures_appear_on_cards_and_in_panels(report):
    report.show_view("map")
    expect(report.get_card("Master")).to_contain_text("30 runs, 2 failed")
    expect(report.get_card("Mart")).to_contain_text("No recorded run")
    report.show_view("pipeline", name="Stage", activity="Load")
    expect(report.panel).to_contain_text("Rows copied12,345")


def test_pipeline_panel_shows_blind_spots_and_insights(report):
    report.show_view("pipeline", name="Master")
    expect(report.get_section("Blind spots")).to_contain_text("/Shared/alert")
    report.show_view("pipeline", name="Land")
    expect(report.get_section("Insights")).to_contain_text("<i>Lands</i>")


def test_large_factory_opens_by_folder(open_report, analysed):
    readers = {
        f"Read{index}": make_pipeline(make_lookup("Read", make_table("dbo", "t")), folder=f"Area{index % 2}")
        for index in range(30)
    }
    pipelines = {"Hub": make_pipeline(make_writer("Write", make_table("dbo", "t"))), **readers}
    report = open_report(analysed(pipelines, rules='declared_business("*").'))
    assert report.get_card_titles() == {"Hub", "Area0", "Area1"}
    report.follow_link(report.get_card("Area1"))
    assert report.get_card_titles() == {"Hub", *(f"Read{index}" for index in range(1, 30, 2))}
    assert (report.get_fragment(), report.get_figure("pipelines")) == ("#/map?name=Area1", "15")


def test_links_to_shared_helpers_are_drawn_on_request(open_report, analysed):
    callers = {f"Job{index}": make_pipeline(make_call("Log", "Logger")) for index in range(12)}
    report = open_report(analysed({"Logger": make_pipeline(), **callers}))
    expect(report.page.locator(".edge")).to_have_count(0)
    expect(report.get_section("Shared helpers")).to_contain_text("12 links to it")
    report.toggle_filter("Helper links")
    expect(report.page.locator(".edge")).to_have_count(12)


def test_empty_report_claims_no_coverage(open_report, analysed):
    report = open_report(analysed({"Only": make_pipeline()}, exclude=["*"]))
    assert report.get_figure("coverage") == "n/a"
    expect(report.panel).to_contain_text("1 pipeline that the options exclude")
    for index in reversed(range(report.page.locator("#tabs a").count())):
        report.follow_link(report.page.locator("#tabs a").nth(index))


def test_directory_read_takes_a_column_only_from_the_file_that_has_it(open_report, analysed):
    def map_column(name):
        return {"mappings": [{"source": {"name": name}, "sink": {"name": name}}]}

    pipelines = {
        "Land": make_pipeline(
            *(
                make_copy(
                    name, make_table("src", name), make_file("raw", "in", f"{name}.csv"), translator=map_column(name)
                )
                for name in "ab"
            )
        ),
        "Load": make_pipeline(
            make_copy("Load", make_file("raw", "in"), make_table("dw", "t"), translator=map_column("a"))
        ),
    }
    report = open_report(analysed(pipelines), "#/asset?name=dw.t&column=a")
    assert report.get_card_titles() == {"src.a", "a.csv", "dw.t"}
    report.show_view("asset", name="src.b")
    expect(report.get_card("b.csv").locator(".column-toggle")).to_have_text("1 column")


@pytest.mark.parametrize(
    ("asset", "column"), [("dw.orders", "amount"), ("stg.orders", "id"), ("dw.customers", "region")]
)
def test_column_trace_agrees_with_the_columns_command(shop_report, shop, asset, column):
    trace = trace_columns(shop, f"{asset}.{column}", indirect=False)
    steps = [*trace["upstream"], *trace["downstream"]]
    expected = {
        (f"{step['asset']}@{step['store']}", step["column"].lower())
        for step in (*trace["subjects"], *steps)
        if step["column"]
    }
    shop_report.show_view("asset", name=asset, column=column)
    rows = shop_report.page.locator("a.column").evaluate_all(
        "(rows) => rows.map((row) => [row.parentElement.dataset.node, row.textContent.toLowerCase()])"
    )
    assert len(expected) > 1
    assert {tuple(row) for row in rows} == expected
