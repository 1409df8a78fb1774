import json
import os
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from flowx_rules import FlowxError
from flowx_rules.insights.enrich import enrich, load_insights_argument
from flowx_rules.insights.merge import get_replaced_insights_path, save_inventory
from flowx_rules.insights.models import build_json_schema
from flowx_rules.inventory import get_inventory_path, read_inventory

WATERMARK = "state/watermarks/<P>.csv"


def build_relationship(source, target, edge_type, identity, **more):
    edge = {"edge_type": edge_type, "edge_identity": identity}
    return {"from_pipeline": source, "to_pipeline": target, "lineage_edge": edge, **more}


def wrap_relationships(*relationships):
    return {"pipeline_relationships": list(relationships)}


def wrap_insights(*insights):
    return {"pipeline_insights": list(insights)}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_example_insights_merge_as_the_last_key_and_other_bytes_stay(out, shop_insights):
    before = get_inventory_path(out).read_text()
    assert enrich(out, shop_insights) == {"ok": True, "pipeline_insights": 11, "pipeline_relationships": 5}
    after = get_inventory_path(out).read_text()
    assert after.startswith(before.removesuffix("\n}\n") + ',\n  "insights": {')
    assert json.loads(after)["insights"] == shop_insights


def test_repeating_a_merge_bare_or_wrapped_changes_nothing(out, shop_insights):
    enrich(out, shop_insights)
    once = read_files(out)
    assert enrich(out, {"insights": shop_insights})["ok"]
    assert read_files(out) == once


def test_replaced_insights_are_backed_up_unless_extended(out, shop_insights):
    enrich(out, wrap_insights(shop_insights["pipeline_insights"][0]))
    enrich(out, shop_insights)
    assert not get_replaced_insights_path(out).exists()
    enrich(out, {"overview": "Shorter."})
    assert read_inventory(get_inventory_path(out))["insights"] == {"overview": "Shorter."}
    assert json.loads(get_replaced_insights_path(out).read_text()) == shop_insights


def test_every_replaced_block_is_kept_and_reported(out):
    replies = [enrich(out, wrap_insights({"pipeline": name})) for name in ("Ingest", "Nightly", "Publish")]
    assert [reply.get("replaced") for reply in replies] == [None, 1, 1]
    assert replies[-1]["replaced_file"] == "metadata/insights.replaced.json"
    backups = {path.name: json.loads(path.read_text()) for path in out.glob("metadata/insights.replaced*")}
    assert backups == {
        "insights.replaced.1.json": wrap_insights({"pipeline": "Ingest"}),
        "insights.replaced.json": wrap_insights({"pipeline": "Nightly"}),
    }


def test_concurrent_writers_lose_no_insight(out, shop):
    inventory = shop.inventory()
    names = [pipeline["name"] for pipeline in inventory["pipelines"]]
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(enrich, out, wrap_insights({"pipeline": name, "intent": f"#{name}#"})) for name in names]
        futures += [pool.submit(save_inventory, inventory, out) for _ in range(4)]
    assert all(future.result() for future in futures)
    stored = "".join(path.read_text() for path in out.glob("metadata/*.json"))
    assert [name for name in names if f"#{name}#" not in stored] == []


def test_temporary_file_of_killed_run_is_removed(out):
    leftovers = [out / "metadata" / name for name in (".77.flowx-rules.tmp", ".flowx-rules.77.tmp")]
    for path in leftovers:
        path.write_text("{")
    enrich(out, {})
    assert not any(path.exists() for path in leftovers)


@pytest.mark.parametrize(
    "given",
    [
        {},
        wrap_insights({"pipeline": "Ingest", "intent": None}),
        wrap_relationships(build_relationship("Ingest", "CopyTable", "data", WATERMARK)),
        wrap_relationships(build_relationship("CopyTable", "Ingest", "data", "state/watermarks/{schema}{table}.csv")),
        wrap_relationships(
            build_relationship("Ingest", "CopyTable", "data", WATERMARK),
            build_relationship("Ingest", "CopyTable", "control", "Copy"),
        ),
    ],
)
def test_accepted(out, given):
    assert enrich(out, given)["ok"]
    jsonschema.validate(given, build_json_schema())


CALL = build_relationship("Ingest", "CopyTable", "control", "Copy")
FIRST = "pipeline_relationships[0]"
EDGE = f"{FIRST}.lineage_edge"


@pytest.mark.parametrize(
    ("given", "path", "words"),
    [
        ([], "$", "must be an object"),
        ({"insights": "text"}, "insights", "must be an object"),
        ({"insights": {}, "summary": {}}, "summary", "only `insights`"),
        ({"overveiw": ""}, "overveiw", "did you mean `overview`"),
        ({"overview": 1}, "overview", "must be text"),
        ({"pipeline_insights": {}}, "pipeline_insights", "must be a list"),
        (wrap_insights({"intent": "x"}), "pipeline_insights[0].pipeline", "required"),
        (wrap_insights({"pipeline": ["Ingest"]}), "pipeline_insights[0].pipeline", "must be text"),
        (
            {"insights": wrap_insights({"pipeline": "ingest"})},
            "insights.pipeline_insights[0].pipeline",
            "mean `Ingest`",
        ),
        (wrap_insights({"pipeline": "Ingest", "colour": ""}), "pipeline_insights[0].colour", "the fields here are"),
        (
            wrap_insights({"pipeline": "Ingest", "conversion_notes": [1]}),
            "pipeline_insights[0].conversion_notes[0]",
            "text",
        ),
        (wrap_insights({"pipeline": "Ingest"}, {"pipeline": "Ingest"}), "pipeline_insights[1]", "same pipeline"),
        (wrap_relationships({"from_pipeline": "Ingest", "to_pipeline": "CopyTable"}), EDGE, "required"),
        (wrap_relationships(CALL | {"to_pipeline": "CopyTabel"}), f"{FIRST}.to_pipeline", "mean `CopyTable`"),
        (wrap_relationships(CALL | {"lineage_edge": CALL["lineage_edge"] | {"x": 1}}), f"{EDGE}.x", "unknown field"),
        (
            wrap_relationships(build_relationship("Ingest", "CopyTable", "call", "Copy")),
            f"{EDGE}.edge_type",
            "`control` or `data`",
        ),
        (wrap_relationships(build_relationship("Ingest", "CopyTable", "control", "Cpy")), EDGE, "mean `Copy`"),
        (wrap_relationships(build_relationship("CopyTable", "Ingest", "control", "Copy")), EDGE, "swap"),
        (
            wrap_relationships(build_relationship("Ingest", "CopyTable", "data", "watermarks/<P>.csv")),
            EDGE,
            f"mean `{WATERMARK}`",
        ),
        (
            wrap_relationships(build_relationship("Nightly", "Ingest", "data", "Ingest")),
            EDGE,
            "include control `Ingest`",
        ),
        (wrap_relationships(build_relationship("Ingest", "Publish", "data", "dw.orders")), EDGE, "has no edge"),
        (wrap_relationships(CALL, CALL | {"risk_if_ignored": "x"}), "pipeline_relationships[1]", "same link"),
    ],
)
def test_violation_has_json_path_and_nothing_is_written(out, given, path, words):
    before = read_files(out)
    reply = enrich(out, given)
    assert not reply["ok"]
    assert [each["path"] for each in reply["violations"]] == [path]
    assert words in reply["violations"][0]["message"]
    assert read_files(out) == before


def test_schema_and_reference_violations_are_reported_together(out):
    given = wrap_insights({"pipeline": "Nope", "intent": 3}) | wrap_relationships(
        build_relationship("Ingest", "CopyTable", "data", "x", y=1)
    )
    paths = {each["path"] for each in enrich(out, given)["violations"]}
    assert paths == {"pipeline_insights[0].pipeline", "pipeline_insights[0].intent", f"{FIRST}.y", EDGE}


def test_an_interrupted_write_leaves_the_inventory_whole(out, shop_insights, monkeypatch):
    def write_half(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        raise KeyboardInterrupt

    before = read_files(out)
    monkeypatch.setattr(os, "fsync", write_half)
    with pytest.raises(KeyboardInterrupt):
        enrich(out, shop_insights)
    assert read_files(out) == before


def test_a_missing_or_foreign_inventory_is_bad_input(out, tmp_path):
    with pytest.raises(FlowxError, match="run `derive`"):
        enrich(tmp_path, {})
    get_inventory_path(out).write_text("{}")
    with pytest.raises(FlowxError, match="not an inventory"):
        enrich(out, {})


def test_insights_come_from_exactly_one_source_in_any_encoding(tmp_path):
    path = tmp_path / "insights.json"
    path.write_text('{"overview": "café"}', encoding="utf-16")
    assert load_insights_argument(None, path) == {"overview": "café"}
    for inline, file in ((None, None), ("{}", path)):
        with pytest.raises(FlowxError, match="either"):
            load_insights_argument(inline, file)


def test_the_command_exits_0_1_or_2(cli, out):
    def get_exit_status(insights):
        return cli("enrich", "--output-dir", out, "--insights", insights).returncode

    assert [get_exit_status("{}"), get_exit_status('{"x": 1}'), get_exit_status("{")] == [0, 1, 2]


def test_the_published_schema_is_current(cli, example, shop_insights):
    published = json.loads((example.parents[1] / "docs" / "insights.schema.json").read_text())
    assert published == json.loads(cli("enrich", "--schema").stdout)
    jsonschema.validate(shop_insights, published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(wrap_insights({"pipeline": "Ingest", "colour": ""}), published)
