import json
from urllib.parse import unquote

from builders import make_call, make_factory, make_pipeline, save_template

from flowx_rules.analysis import analyse
from flowx_rules.analyzers.impact import impact
from flowx_rules.analyzers.lint import findings
from flowx_rules.analyzers.order import order
from flowx_rules.reports.sarif import build_sarif
from flowx_rules.reports.text.impact import ImpactView
from flowx_rules.reports.text.lint import LintView
from flowx_rules.reports.text.order import OrderView


def test_impact_prints_a_tree(cli, example):
    process = cli("impact", example, "SendToPartner", "--depth", "1")
    assert "└─ OutboxFile  starts it\n" in process.stdout
    assert process.returncode == 0


def test_order_prints_json_and_warns_of_an_unused_fact(cli, example, tmp_path):
    (tmp_path / "own.dl").write_text('utility("Nobody").')
    process = cli("order", example, "--format", "json", "--rules", "own.dl")
    assert json.loads(process.stdout)["deploy"]["waves"][-1] == ["Nightly"]
    assert "no pipeline `Nobody`" in process.stderr


def test_lint_exits_1_only_on_findings(cli, example):
    assert cli("lint", example).returncode == 1
    clean = cli("lint", example, "--min-severity", "error")
    assert (clean.returncode, clean.stdout) == (0, "No findings.\n")


def test_sarif_points_at_the_files_from_the_current_directory(cli, example):
    root = example.parent.parent
    log = json.loads(cli("lint", "examples/shop", "--format", "sarif", cwd=root).stdout)
    (run,) = log["runs"]
    uris = [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in run["results"]]
    assert log["version"] == "2.1.0"
    assert "examples/shop/dataset/OldOrders.json" in uris
    assert all((root / unquote(uri)).is_file() for uri in uris)
    assert {result["ruleId"] for result in run["results"]} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_control_characters_in_names_are_escaped(analysed):
    name = "[a](example.org)\n\x1b[2J"
    analysis = analysed({name: make_pipeline(make_call("Go", "Gone"))})
    lines = [
        *ImpactView(show_all=True).render_result(impact(analysis, "Gone")),
        *OrderView(show_all=True).render_result(order(analysis)),
        *LintView(show_all=True).render_result(findings(analysis)),
    ]
    assert any("example.org" in line for line in lines)
    assert all(line.isprintable() for line in lines)
    message = build_sarif(analysis, findings(analysis))["runs"][0]["results"][0]["message"]["text"]
    assert message.startswith(r"\[a\](")


def test_empty_pipeline_has_results(tmp_path):
    analysis = analyse(save_template(tmp_path, make_factory({"P": make_pipeline()})))
    assert "Upstream, supplies this data: none known" in ImpactView().render_result(impact(analysis, "P"))
    assert "  1.  P" in OrderView().render_result(order(analysis))


def test_both_engines_agree(example):
    def compute_results(engine):
        analysis = analyse(example, engine=engine)
        return impact(analysis, "Lake"), order(analysis), findings(analysis)

    assert compute_results("pydatalog") == compute_results("compiled")
