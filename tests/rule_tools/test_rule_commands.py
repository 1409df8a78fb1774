import json
import re

import pytest

from flowx_rules import FlowxError, analyse
from flowx_rules.rule_tests.runner import find_unfired_rules, run_case
from flowx_rules.rule_tools.scaffold import check_rules, copy_rules

JOIN = 'same_store("Warehouse", "Reporting").'


def test_copied_rules_change_nothing_and_are_never_overwritten(shop, example, tmp_path):
    written, _ = copy_rules(tmp_path)
    assert analyse(example, rules=tmp_path).inventory() == shop.inventory()
    (tmp_path / "identity.dl").write_text("// Switched off.")
    assert copy_rules(tmp_path) == ([], written)
    assert analyse(example, rules=tmp_path).query('data_edge(_, _, _, _, "identity", Key)') == []


def test_every_example_in_the_tuning_file_works(example, tmp_path):
    copy_rules(tmp_path)
    tuning = tmp_path / "tuning.dl"
    tuning.write_text(re.sub(r"^// (?=\w+\(|  )", "", tuning.read_text(), flags=re.MULTILINE))
    analysis = analyse(example, rules=tuning)
    assert analysis.warnings == []
    assert analysis.query('data_edge("BuildMart", "Forecast", "Publish", Reader, _, _)') == [
        {"Reader": "Export forecast"}
    ]


def test_check_finds_what_a_run_would(tmp_path):
    (tmp_path / "bad.dl").write_text('declared_write(P, A, "Warehouse", "a.b") :- reads(P, A, _).')
    with pytest.raises(FlowxError, match=r"bad\.dl:1.*depends on `reads`"):
        check_rules([tmp_path])


def test_list_describes_a_users_relation_too(cli, tmp_path):
    (tmp_path / "mine.dl").write_text("/// Nothing starts it.\nidle(P) :- pipeline(P, _), !starts(_, P).")
    [idle] = json.loads(cli("rules", "list", "idle", "--rules", "mine.dl", "--format", "json").stdout)
    assert (idle["description"], idle["rules"]) == ("Nothing starts it.", ["mine.dl:2"])


def test_profile_shows_time_and_rows_for_rules(cli, example):
    assert re.search(
        r"^[\d.]+ +\d+ +\w+ +rules/\w+/\w+\.dl:\d+$", cli("derive", example, "--profile").stderr, re.MULTILINE
    )


@pytest.fixture
def case(example, tmp_path):
    (tmp_path / "export.path").write_text(str(example))
    (tmp_path / "rules").mkdir()
    return tmp_path


def test_a_case_fails_until_it_is_recorded_and_then_shows_what_changes(case):
    (case / "rules" / "tuning.dl").write_text(JOIN)
    assert not run_case(case).passed
    run_case(case, update=True)
    assert run_case(case).passed
    (case / "rules" / "tuning.dl").write_text("")
    assert list(run_case(case).format_lines()) == [
        "expected/data_edge.tsv",
        "  - BuildMart\tSum sales\tPublish\tExport sales\tidentity\tmart.daily_sales",
    ]


def test_a_broken_rule_never_becomes_the_expectation(case):
    (case / "rules" / "tuning.dl").write_text(JOIN)
    run_case(case, update=True)
    (case / "rules" / "tuning.dl").write_text("same_store(")
    assert "tuning.dl:1" in run_case(case, update=True).error
    assert not (case / "expected" / "stderr.txt").exists()


def test_a_rule_that_no_case_fires_is_named(case):
    suppress = 'suppress(P, W, C, R) :- candidate_edge(P, W, C, R, "{}", _).\n'
    (case / "rules" / "tuning.dl").write_text(suppress.format("pattern") + suppress.format("absent"))
    assert find_unfired_rules([run_case(case)]) == [f"{case}/rules/tuning.dl:2  suppress"]
