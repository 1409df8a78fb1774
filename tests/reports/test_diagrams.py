"""Mermaid and DOT, through their own renderers."""

import subprocess
from xml.etree import ElementTree

import pytest
from builders import make_call, make_lookup, make_pipeline, make_schedule, make_table, make_writer

from flowx_rules.common.formatting import escape_line
from flowx_rules.reports.diagrams import Diagram

RENDER = """async (source) => {
    document.body.innerHTML = (await mermaid.render("diagram", source)).svg;
    return [...document.querySelectorAll(".nodeLabel, .edgeLabel")].map((label) => label.textContent);
}"""


@pytest.fixture
def render_with_dot(dot):
    def get_labels(diagram):
        svg = subprocess.run(
            [dot, "-Tsvg"], input=diagram.render_dot().encode(), capture_output=True, check=True
        ).stdout
        return {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")}

    return get_labels


@pytest.fixture
def render_with_mermaid(browser, mermaid):
    def get_labels(diagram):
        page = browser.new_page()
        page.add_script_tag(path=mermaid)
        return set(page.evaluate(RENDER, diagram.render_mermaid()))

    return get_labels


@pytest.fixture(params=["render_with_dot", "render_with_mermaid"])
def render_labels(request):
    return request.getfixturevalue(request.param)


def test_example_renders(render_labels, shop):
    assert {"Nightly", "EveryNight", "Warehouse", "dw.orders"} <= render_labels(Diagram(shop))


def test_special_characters_render_as_text(render_labels, special_names):
    names = [name for row in special_names.database.rows("pipeline") for name in row if name]
    assert len(names) > 10
    assert {*map(escape_line, names), "<u>Daily", "dbo.a<i>b"} <= render_labels(Diagram(special_names))


def test_diagram_contains_only_selected_pipelines(analysed):
    pipelines = {
        "Main": make_pipeline(
            make_call("Go", "Write", wait=False), make_call("Lost", "Gone"), make_lookup("Read", make_table("dbo", "t"))
        ),
        "Write": make_pipeline(make_writer("Write", make_table("dbo", "t")), folder="Load"),
        "Other": make_pipeline(make_lookup("Read", make_table("dbo", "t"))),
    }
    analysis = analysed(pipelines, {"triggers": {"Daily": make_schedule("Main")}}, start_from=["Daily"])
    assert Diagram(analysis).render_mermaid().splitlines()[2:] == [
        '  n0["Gone (not in the export)"]:::missing',
        '  n1["Main"]',
        '  n3(["Daily"])',
        '  subgraph f1["Load"]',
        '    n2["Write"]',
        "  end",
        "  n3 --> n1",
        "  n1 --> n0",
        '  n1 -->|"does not wait"| n2',
        '  n2 ==>|"dbo.t"| n1',
    ]


@pytest.mark.parametrize(("calls", "fits"), [(500, True), (501, False)])
def test_mermaid_edge_limit(analysed, calls, fits):
    main = make_pipeline(*(make_call(f"C{n}", f"P{n}") for n in range(calls)))
    assert Diagram(analysed({"Main": main})).is_within_mermaid_limits() is fits


def test_operational_handoffs_are_omitted(analysed):
    pipelines = {
        "Write": make_pipeline(make_writer("Write", make_table("log", "t"))),
        "Read": make_pipeline(make_lookup("Read", make_table("log", "t"))),
    }
    assert "log.t" in Diagram(analysed(pipelines, rules='declared_business("log.*").')).render_mermaid()
    assert "log.t" not in Diagram(analysed(pipelines, rules='declared_operational("log.*").')).render_mermaid()


def test_stopped_trigger_is_labelled(estate):
    assert '|"stopped"|' in Diagram(estate).render_mermaid()
