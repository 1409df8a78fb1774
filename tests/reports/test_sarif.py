"""The SARIF log, against the properties that GitHub code scanning requires."""

import json
from urllib.parse import unquote

import pytest
from builders import make_call, make_factory, make_pipeline

from flowx_rules import analyse
from flowx_rules.analyzers.lint import findings
from flowx_rules.reports.sarif import build_sarif


def build_run(analysis):
    (run,) = build_sarif(analysis, findings(analysis))["runs"]
    return run


def get_location(result):
    return result["locations"][0]["physicalLocation"]


@pytest.fixture
def lint_template(tmp_path, monkeypatch):
    """Return the results for a template with two missing callees, and the template's lines."""
    monkeypatch.chdir(tmp_path)

    def lint(indent):
        path = tmp_path / "my factory" / "export.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            json.dumps(
                make_factory({"Main": make_pipeline(make_call("One", "Gone"), make_call("Two", "Lost"))}), indent=indent
            )
        )
        results = build_run(analyse(path, engine="compiled"))["results"]
        return [result for result in results if result["level"] == "error"], path.read_text().splitlines()

    return lint


def test_rules_and_results_have_required_properties(shop):
    run = build_run(shop)
    rules = run["tool"]["driver"]["rules"]
    assert rules and all(rule[key]["text"] for rule in rules for key in ("shortDescription", "fullDescription", "help"))
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert get_location(result)["region"].keys() == {"startLine", "startColumn", "endLine", "endColumn"}
    fingerprints = [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]
    assert len(set(fingerprints)) == len(fingerprints)


def test_region_is_the_line_of_the_activity(lint_template):
    results, lines = lint_template(indent=2)
    for result, name in zip(results, ("One", "Two"), strict=True):
        region = get_location(result)["region"]
        assert (
            lines[region["startLine"] - 1][region["startColumn"] - 1 : region["endColumn"] - 1] == f'"name": "{name}",'
        )
        assert unquote(get_location(result)["artifactLocation"]["uri"]) == "my factory/export.json"


def test_fingerprints_survive_reformatting(lint_template):
    before, after = ([result["partialFingerprints"] for result in lint_template(indent)[0]] for indent in (2, None))
    assert before == after != []


def test_custom_finding_about_an_undefined_name_has_a_file_and_help(analysed):
    run = build_run(analysed({"Main": make_pipeline()}, rules='finding("custom", "Gone", "", "see [a](b) {0}").'))
    (result,) = (result for result in run["results"] if result["ruleId"] == "custom")
    assert get_location(result)["artifactLocation"]["uri"].endswith("export.json")
    assert result["message"]["text"] == r"Gone: see \[a\](b) {{0}}"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["text"]
