import json
import re
from importlib.resources import files

import pytest
from builders import make_call, make_factory, make_pipeline, make_table, make_writer, save_template

from flowx_rules import FlowxError, analyse
from flowx_rules.insights.brief import build_brief, render_brief
from flowx_rules.insights.enrich import enrich
from flowx_rules.insights.skill import install_skill


def test_every_link_of_the_markdown_can_be_cited_as_it_stands(shop, out):
    text = render_brief(build_brief(shop, format="markdown"), "markdown")
    cited = [
        {"from_pipeline": source, "to_pipeline": target, "lineage_edge": json.loads(edge)}
        for source, target, edge in re.findall(r"- `(.+)` -> `(.+)` `(\{.+\})`", text)
    ]
    summary = build_brief(shop)["summary"]
    assert len(cited) == summary["calls"] + summary["hand_offs"] > 15
    assert enrich(out, {"pipeline_relationships": cited})["ok"]


def test_the_watermark_is_marked_and_comes_first(shop):
    first, *others = build_brief(shop)["hand_offs"]
    assert (first["from_pipeline"], first["to_pipeline"], first["watermark"]) == ("CopyTable", "Ingest", True)
    assert not any(link["watermark"] for link in others)


def test_one_pipeline_in_depth(shop):
    brief = build_brief(shop, ["buildmart"])
    assert [each["name"] for each in brief["pipelines"]] == ["BuildMart"]
    flow, notebook, _ = brief["activities"]
    assert (flow["reads"], flow["writes"]) == (["dw.customers", "dw.orders"], ["mart.daily_sales"])
    assert notebook["unknown"] == ["notebook /shop/forecast"]
    assert {link["to_pipeline"] for link in brief["hand_offs"]} == {"BuildMart"}
    with pytest.raises(FlowxError, match="did you mean `BuildMart`"):
        build_brief(shop, ["BuildMrt"])


@pytest.mark.parametrize("format", ["markdown", "json"])
def test_a_big_factory_fills_the_budget_and_says_what_is_omitted(tmp_path, format):
    loads = {f"Load{n}": make_pipeline(make_writer("Save", make_table("dw", f"t{n}"))) for n in range(200)}
    main = make_pipeline(*(make_call(f"Run {name}", name) for name in loads))
    analysis = analyse(save_template(tmp_path, make_factory(loads | {"Main": main})))
    brief = build_brief(analysis, budget=5_000, format=format)
    assert 4_500 < len(render_brief(brief, format)) <= 5_000
    assert len(brief["pipelines"]) + brief["omitted"]["pipelines"] == 201
    assert {each["name"] for each in brief["pipelines"][:2]} == {"Main", "Load0"}
    assert brief["clone_groups"][0]["size"] == 200
    with pytest.raises(FlowxError, match="too small"):
        build_brief(analysis, budget=50, format=format)


def test_the_factorys_text_cannot_become_markdown(tmp_path):
    analysis = analyse(save_template(tmp_path, make_factory({"A": make_pipeline(folder="x`\n# <b>\x1b")})))
    assert "  - folder: `` x`\\n# <b>\\x1b ``\n" in render_brief(build_brief(analysis), "markdown")


def test_the_skill_followed_as_written_ends_in_a_merged_inventory(cli, example, tmp_path):
    assert cli("skill", "install").returncode == 0
    skill = (tmp_path / ".claude/skills/flowx-insights/SKILL.md").read_text(encoding="utf-8")
    assert skill.startswith("---\nname: flowx-insights\ndescription: ")
    (tmp_path / "OUT").mkdir()
    (tmp_path / "OUT/insights.json").write_text(re.search(r"```json\n(.*?)```", skill, re.DOTALL)[1])
    filled = {"EXPORT": example, "NAME": "Ingest", "OTHER": "Publish"}
    for command in re.findall(r"^flowx-rules ((?:derive|brief|enrich) .*)", skill, re.MULTILINE):
        assert cli(*(filled.get(word, word) for word in command.split())).returncode == 0
    assert "insights" in json.loads((tmp_path / "OUT/metadata/inventory.json").read_text())


def test_an_edited_skill_is_replaced_only_by_force(tmp_path):
    path = install_skill(tmp_path)
    assert install_skill(tmp_path) == path
    path.write_text("mine")
    with pytest.raises(FlowxError, match="--force"):
        install_skill(tmp_path)
    assert path.read_text() == "mine"
    install_skill(tmp_path, force=True)
    assert path.read_bytes() == files("flowx_rules.insights").joinpath("SKILL.md").read_bytes()
