import json
import shutil

import pytest

from flowx_rules import FlowxError, read_settings


def test_derive_prints_the_same_json_whatever_the_hash_seed(cli, example, tmp_path):
    piped = cli("derive", example, "--output-dir", "out", PYTHONHASHSEED="1")
    assert json.loads(piped.stdout)["summary"]["pipeline_count"] == 11
    assert piped.stdout == cli("derive", example, PYTHONHASHSEED="2").stdout
    assert piped.stdout == (tmp_path / "out" / "metadata" / "inventory.json").read_text()


def test_options_override_settings(cli, example, tmp_path):
    shutil.copy(example.parent / "tables.csv", tmp_path)
    settings = 'min-confidence = "proven"\r\n[rows]\r\n"Ingest/Tables" = "tables.csv"\r\n'
    (tmp_path / "flowx-rules.toml").write_bytes(settings.encode("utf-8-sig"))
    goal = 'shown_edge("CopyTable", _, _, _, Kind, _, _)'
    assert json.loads(cli("query", example, goal, "--format", "json").stdout) == [{"Kind": "identity"}]
    assert cli("query", example, goal, "--format", "text").stdout.split()[:3] == ["Kind", "----", "identity"]
    assert (
        cli("query", example, goal, "--format", "csv", "--min-confidence", "likely").stdout
        == "Kind\nexpression\nidentity\n"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('min-confidense = "proven"', "did you mean `min-confidence`"),
        ("rules = 3", "`rules` must be a string or a list"),
        ('engine = "fast"', "engine is one of"),
        ("rules = [", "flowx-rules.toml: "),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, text, message):
    (tmp_path / "flowx-rules.toml").write_text(text)
    with pytest.raises(FlowxError, match=message):
        read_settings(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rows", "Ingest/Tables"], "--rows takes PIPELINE/LOOKUP=FILE"),
        (["--from", "Nihgtly"], "did you mean `Nightly`"),
        (["--rules", "absent.dl"], "absent.dl: No such file"),
    ],
)
def test_bad_usage_exits_2_with_nothing_on_stdout(cli, example, arguments, message):
    done = cli("derive", example, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_derive_keeps_insights_and_moves_stale_ones(cli, example, tmp_path):
    cli("derive", example, "--output-dir", "out")
    cli("enrich", "--output-dir", "out", "--insights-path", example.parent / "insights.json")
    enriched = (tmp_path / "out" / "metadata" / "inventory.json").read_text()
    assert "kept" in cli("derive", example, "--output-dir", "out").stderr
    assert (tmp_path / "out" / "metadata" / "inventory.json").read_text() == enriched
    assert "insights.set-aside.json" in cli("derive", example, "--output-dir", "out", "--from", "Ingest").stderr


def test_derive_does_not_overwrite_the_inventory_that_it_checks(cli, example, tmp_path):
    cli("derive", example, "--output-dir", "out", "--from", "Ingest")
    path = tmp_path / "out/metadata/inventory.json"
    before = path.read_bytes()
    process = cli("derive", example, "--output-dir", "out", "--check", path)
    assert (process.returncode, "reads that file" in process.stderr, path.read_bytes()) == (2, True, before)


def test_code_prefix_without_path_is_refused(cli, example):
    process = cli("derive", example, "--code", "/Shared=")
    assert (process.returncode, process.stderr) == (2, "error: --code takes [PREFIX=]PATH, not `/Shared=`\n")
