import json

import pytest

from flowx_rules import FlowxError, analyse
from flowx_rules.insights import merge
from flowx_rules.insights.enrich import enrich
from flowx_rules.insights.merge import get_stale_insights_path, save_inventory
from flowx_rules.insights.references import LISTS
from flowx_rules.inventory import get_inventory_path, read_inventory


@pytest.fixture(scope="module")
def only_ingest(example):
    return analyse(example, start_from="Ingest").inventory()


@pytest.fixture
def enriched(out, shop_insights):
    enrich(out, shop_insights)
    return out


def read_merged_insights(directory):
    return read_inventory(get_inventory_path(directory))["insights"]


def read_stale_insights(directory):
    return (
        json.loads(get_stale_insights_path(directory).read_text())
        if get_stale_insights_path(directory).exists()
        else {}
    )


def list_entries(*blocks):
    return sorted(json.dumps(entry) for block in blocks for name in LISTS for entry in block.get(name, []))


def test_deriving_again_changes_no_byte(shop, enriched):
    before = get_inventory_path(enriched).read_bytes()
    assert save_inventory(shop.inventory(), enriched)[1:] == ["kept 16 insights"]
    assert get_inventory_path(enriched).read_bytes() == before
    assert not get_stale_insights_path(enriched).exists()


def test_filtered_runs_add_stale_insights_and_full_run_restores_them(
    example, shop, only_ingest, enriched, shop_insights
):
    assert "moved 2 insights" in save_inventory(analyse(example, min_confidence="proven").inventory(), enriched)[2]
    messages = "\n".join(save_inventory(only_ingest, enriched))
    assert "restored 1 insight" in messages
    assert "still holds 1 insight" in messages
    assert {each["pipeline"] for each in read_merged_insights(enriched)["pipeline_insights"]} == {
        "Ingest",
        "CopyTable",
        "LogRun",
    }
    assert list_entries(read_merged_insights(enriched), read_stale_insights(enriched)) == list_entries(shop_insights)

    save_inventory(shop.inventory(), enriched)
    assert list_entries(read_merged_insights(enriched)) == list_entries(shop_insights)
    assert read_merged_insights(enriched)["overview"] == shop_insights["overview"]
    assert not get_stale_insights_path(enriched).exists()


def test_stale_insight_never_replaces_newer_one(shop, out):
    old, new = ({"pipeline_insights": [{"pipeline": "Publish", "intent": intent}]} for intent in ("old", "new"))
    enrich(out, new)
    get_stale_insights_path(out).write_text(json.dumps(old))
    save_inventory(shop.inventory(), out)
    assert (read_merged_insights(out), read_stale_insights(out)) == (new, old)


@pytest.mark.parametrize("failing_write", [1, 2, 3])
def test_crash_at_any_write_loses_and_duplicates_nothing(
    example, shop, only_ingest, enriched, shop_insights, monkeypatch, failing_write
):
    save_inventory(analyse(example, exclude="CopyTable").inventory(), enriched)
    write, written = merge.write_atomically, []

    def write_then_crash(path, text, is_update):
        written.append(path)
        if len(written) == failing_write:
            raise KeyboardInterrupt
        write(path, text)

    monkeypatch.setattr(merge, "write_atomically", write_then_crash)
    with pytest.raises(KeyboardInterrupt):
        save_inventory(only_ingest, enriched)
    save_inventory(shop.inventory(), enriched)
    assert list_entries(read_merged_insights(enriched)) == list_entries(shop_insights)
    assert not get_stale_insights_path(enriched).exists()


def test_an_inventory_that_flowx_wrote_keeps_its_pipelines_and_their_insights(only_ingest, out):
    theirs = {"source": "adf", "pipelines": [{"name": "Publish"}]}
    insights = {"pipeline_insights": [{"pipeline": "Publish"}]}
    get_inventory_path(out).write_text(json.dumps(theirs))
    assert enrich(out, insights)["ok"]
    save_inventory(only_ingest, out)
    saved = read_inventory(get_inventory_path(out))
    assert list(saved.items()) == [*theirs.items(), ("lineage", only_ingest["lineage"]), ("insights", insights)]


@pytest.mark.parametrize("damage", ["{", "[]", '{"pipeline_insights": 1}', '{"notes": "mine"}'])
def test_invalid_stale_file_stops_run_before_any_write(only_ingest, enriched, damage):
    get_stale_insights_path(enriched).write_text(damage)
    before = get_inventory_path(enriched).read_bytes()
    with pytest.raises(FlowxError, match="set-aside"):
        save_inventory(only_ingest, enriched)
    assert (get_inventory_path(enriched).read_bytes(), get_stale_insights_path(enriched).read_text()) == (
        before,
        damage,
    )
