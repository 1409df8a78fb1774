import os
import shutil
from pathlib import Path

import pytest
from builders import (
    SPECIAL_CHARACTER_NAMES,
    make_call,
    make_factory,
    make_lookup,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
    save_template,
)
from playwright.sync_api import sync_playwright

from flowx_rules.analysis import analyse
from reports.benchmark import launch_browser
from reports.estate import analyse_estate
from reports.report_page import WIDTHS, ReportPage, write_report


def require_tool(path, name):
    """Return `path`. If it is missing, skip the test, or fail it in CI."""
    if not path or not Path(path).exists():
        end_test = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        end_test(f"{name} is not installed; .ci/run installs it")
    return path


def require_node_module(relative_path):
    return require_tool(Path(__file__).parent / "node_modules" / relative_path, f"node_modules/{relative_path}")


@pytest.fixture(scope="session")
def dot():
    return require_tool(shutil.which("dot"), "Graphviz")


@pytest.fixture(scope="session")
def npm():
    require_node_module(".bin/biome")
    return require_tool(shutil.which("npm"), "Node.js")


@pytest.fixture(scope="session")
def mermaid():
    return require_node_module("@mermaid-js/tiny/dist/mermaid.tiny.js")


@pytest.fixture(scope="session")
def axe_source():
    return require_node_module("axe-core/axe.min.js").read_text()


@pytest.fixture(scope="package")
def browser():
    """Playwright runs an event loop, which must stop before other packages' asyncio tests start."""
    require_tool(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="session")
def shop(example):
    rows, sql = {"Ingest/Tables": example.parent / "tables.csv"}, {"Warehouse": example.parent / "warehouse"}
    return analyse(example, rows=rows, sql=sql, engine="compiled")


@pytest.fixture(scope="session")
def estate(tmp_path_factory):
    return analyse_estate(tmp_path_factory.mktemp("estate"))


@pytest.fixture(scope="session")
def special_names(tmp_path_factory):
    """Each name with special characters is that of an activity, and without slashes of a pipeline and a folder."""
    pipelines = {"Reader": make_pipeline(make_lookup("Read", make_table("dbo", "a<i>b")))}
    for name in SPECIAL_CHARACTER_NAMES:
        segment = name.replace("/", "")
        pipelines[segment] = make_pipeline(
            make_writer(name, make_table("dbo", "a<i>b")), make_call("Call", f"{segment}?"), folder=segment
        )
    template = make_factory(pipelines, triggers={"<u>Daily": make_schedule("Reader")})
    return analyse(save_template(tmp_path_factory.mktemp("special_names"), template), engine="compiled")


@pytest.fixture(scope="package")
def estate_report(estate, tmp_path_factory):
    insights = {"overview": "A nightly load.", "pipeline_insights": [{"pipeline": "Land", "intent": "<i>Lands</i>"}]}
    return write_report(estate, tmp_path_factory.mktemp("report") / "estate.html", insights)


@pytest.fixture(scope="package")
def estate_pages(browser, estate_report):
    pages = {width: ReportPage(browser, estate_report, width) for width in WIDTHS}
    yield pages
    for page in pages.values():
        page.close()


@pytest.fixture(params=WIDTHS)
def report(request, estate_pages):
    """The estate's report at each width. Tests share the page, and each starts from an empty search."""
    report = estate_pages[request.param]
    report.show_view("search")
    yield report
    errors, report.errors = report.errors, []
    assert errors == []


@pytest.fixture(params=WIDTHS)
def open_report(request, browser, tmp_path):
    """Write the report of an analysis, and open it in a page of its own at each width."""
    pages = []

    def open_page(analysis, fragment=""):
        pages.append(ReportPage(browser, write_report(analysis, tmp_path / "report.html"), request.param, fragment))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()
