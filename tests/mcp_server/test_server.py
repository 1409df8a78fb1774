import asyncio
import json
import shutil
import sys

import pytest
from builders import make_factory, save_template
from mcp import Client, StdioServerParameters

import flowx_rules
from flowx_rules import FlowxError, limits
from flowx_rules.cli import mcp as commands
from flowx_rules.common.files import guard_reads
from flowx_rules.inventory import get_inventory_path, read_inventory
from flowx_rules.mcp_server.commands import handle_call
from flowx_rules.mcp_server.replies import serialize_reply
from flowx_rules.mcp_server.workspace import Workspace

SHOP = {"export": "shop"}


@pytest.fixture
def root(example, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "file.json").write_text("{}")
    return shutil.copytree(example.parent, tmp_path / "root")


def test_a_whole_session_through_the_real_client(root, shop_insights):
    async def run_session():
        server = StdioServerParameters(command=sys.executable, args=["-m", "flowx_rules", "mcp", str(root)])
        async with Client(server) as client:

            async def call_tool(command, **parameters):
                result = await client.call_tool("flowx", {"command": command, "parameters": parameters})
                assert json.loads(result.content[0].text) == result.structured_content
                assert result.is_error != result.structured_content["ok"]
                return result.structured_content

            assert [tool.name for tool in (await client.list_tools()).tools] == ["flowx"]
            derived = await call_tool("discover", **SHOP, output_dir="out")
            assert (derived["summary"]["pipeline_count"], derived["messages"]) == (
                11,
                ["wrote out/metadata/inventory.json"],
            )
            assert "**watermark**" in (await call_tool("brief", **SHOP))["brief"]
            assert (await call_tool("query", **SHOP, goal='calls(P, _, "CopyTable", _)'))["rows"] == [{"P": "Ingest"}]
            assert (await call_tool("why", **SHOP, producer="LoadOrders", consumer="BuildMart"))["connected"]
            assert "BuildMart" in str(await call_tool("impact", **SHOP, thing="dw.orders"))
            assert (await call_tool("enrich", output_dir="out", insights={"x": 1}))["violations"][0]["path"] == "x"
            assert (await call_tool("enrich", output_dir="out", insights={"overview": "Short."}))["ok"]
            assert (await call_tool("enrich", output_dir="out", insights_path="insights.json"))["ok"]
            assert "kept 16 insights" in (await call_tool("derive", **SHOP, output_dir="out"))["messages"]
            assert "did you mean `brief`" in (await call_tool("breif"))["error"]

    asyncio.run(run_session())
    assert read_inventory(get_inventory_path(root / "out"))["insights"] == shop_insights


@pytest.mark.parametrize(
    ("command", "parameters", "answer"),
    [
        ("plan", {"waves": 2}, lambda analysis: flowx_rules.build_plan(analysis, 2)),
        ("order", {}, flowx_rules.order),
        ("columns", {}, flowx_rules.list_column_edges),
        ("lint", {}, lambda analysis: {"findings": flowx_rules.findings(analysis)}),
        ("clones", {}, lambda analysis: {"groups": flowx_rules.find_clones(analysis)}),
    ],
)
def test_reply_equals_python_api(root, shop, command, parameters, answer):
    reply = handle_call(Workspace(root), command, SHOP | parameters)
    expected = json.loads(json.dumps(answer(shop)))
    assert {key: reply.get(key) for key in expected} == expected


def test_diff_compares_stored_inventory_with_export(root):
    workspace = Workspace(root)
    handle_call(workspace, "derive", SHOP | {"output_dir": "out"})
    (root / "shop/pipeline/LoadOrders.json").unlink()
    reply = handle_call(workspace, "diff", {"old": "out", "new": "shop"})
    assert "LoadOrders" in str(reply["lost"])


def is_refused(root, command, parameters):
    reply = handle_call(Workspace(root), command, parameters)
    untouched = [path.name for path in (root.parent / "outside").iterdir()] == ["file.json"]
    return untouched and "leads outside the directory" in reply.get("error", "")


@pytest.mark.parametrize(
    "parameters",
    [
        {"export": "../outside"},
        {"output_dir": "../outside"},
        {"output_dir": "../root-beside"},
        {"rules": "../outside"},
        {"parameters": "../outside/file.json"},
        {"rows": {"Ingest/Tables": "../outside/file.json"}},
        {"sql": {"Warehouse": "../outside"}},
        {"code": "/Shared=../outside"},
        {"runs": ["../outside"]},
    ],
)
def test_parameter_outside_root_is_refused(root, parameters):
    assert is_refused(root, "derive", SHOP | parameters)


def test_enrich_path_or_setting_outside_root_is_refused(root):
    assert is_refused(root, "enrich", {"output_dir": "out", "insights_path": str(root.parent / "outside/file.json")})
    assert is_refused(root, "enrich", {"output_dir": "../outside", "insights": {}})
    (root / "flowx-rules.toml").write_text('rules = "../outside"')
    assert is_refused(root, "derive", SHOP)


@pytest.mark.parametrize(
    ("link", "target", "parameters"),
    [
        ("linked", "", {"export": "linked"}),
        ("shop/pipeline/Linked.json", "file.json", {}),
        ("ARMTemplateParametersForFactory.json", "file.json", {"export": "ARMTemplateForFactory.json"}),
        ("flowx-rules.toml", "file.json", {}),
        ("warehouse/linked.sql", "file.json", {"sql": {"Warehouse": "warehouse"}}),
        ("warehouse/linked.dl", "file.json", {"rules": ["warehouse"]}),
        ("metadata", "", {"output_dir": "."}),
    ],
)
def test_symbolic_link_outside_root_is_refused(root, link, target, parameters):
    save_template(root, make_factory({})).rename(root / "ARMTemplateForFactory.json")
    (root / link).symlink_to(root.parent / "outside" / target)
    assert is_refused(root, "derive", SHOP | parameters)


def test_analysis_is_cached_until_file_or_option_changes(root):
    workspace, rows = Workspace(root), {"rows": {"Ingest/Tables": "tables.csv"}}
    with guard_reads(workspace.check_read):
        plain = workspace.get_analysis(["shop"], {})
        assert workspace.get_analysis(["./shop"], {}) is plain
        assert workspace.get_analysis(["shop"], rows) is not plain
        (root / "tables.csv").write_text("source_schema,source_table\nsales,returns\n")
        assert "sales.returns" in str(workspace.get_analysis(["shop"], rows).inventory())
        (root / "shop/pipeline/New.json").write_text('{"name": "New", "properties": {"activities": []}}')
        assert workspace.get_analysis(["shop"], rows).inventory()["summary"]["pipeline_count"] == 12


def test_long_reply_is_truncated_and_marked(root):
    reply = handle_call(Workspace(root), "query", SHOP | {"goal": "activity(P, A, _), activity(Q, B, _)"})
    assert limits.REPLY_CHARACTERS * 0.8 < len(serialize_reply(reply)) <= limits.REPLY_CHARACTERS
    assert reply["truncated"] == {"rows": {"total": 32 * 32, "shown": len(reply["rows"])}}


@pytest.mark.parametrize(
    ("command", "parameters", "words"),
    [
        ("derive", {}, "`export`: field required"),
        ("derive", SHOP | {"outputdir": "x"}, "did you mean `output_dir`"),
        ("derive", SHOP | {"rules": 3}, "`rules`: input should be"),
        ("derive", {"export": "missing"}, "missing: No such file"),
        ("derive", {"export": "a\0b"}, "no file name can"),
        ("query", SHOP | {"goal": "cals(A, B, C, D)"}, "calls"),
        ("enrich", {"output_dir": "out"}, "either"),
    ],
)
def test_bad_input_gets_a_reply(root, command, parameters, words):
    reply = handle_call(Workspace(root), command, parameters)
    assert not reply["ok"]
    assert words in reply["error"]


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, root):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(FlowxError, match=r"pip install '\.\[mcp\]'"):
        commands.run_server(root)
