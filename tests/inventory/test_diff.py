import json

import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
)

from flowx_rules import FlowxError, analyse
from flowx_rules.inventory.diff import compare, has_changes, read_lineage
from flowx_rules.reports.text.diff import format_diff_markdown, format_diff_text

STAGED, FINAL = make_table("stg", "orders"), make_table("dw", "orders")


def build_edge(key="dw.a", kind="identity", store="mssql://dw/shop", consumer="B"):
    ends = {"producer_pipeline": "A", "producer_activity": "W", "consumer_pipeline": consumer, "consumer_activity": "R"}
    return ends | {"match_key": key, "match_kind": kind, "store": store}


def format_edges(old, new, section="data_edges"):
    return format_diff_text(compare({section: old}, {section: new}))[:-1]


def strip_to_first_release(lineage):
    """Return `lineage` with only the keys that the first release wrote."""
    stripped = {key: lineage[key] for key in lineage.keys() - {"accesses", "code", "assumptions", "triggers"}}
    for key in ("trigger_edges", "data_edges", "assets"):
        stripped[key] = [
            {name: entry[name] for name in entry.keys() - {"schedule", "operational"}} for entry in lineage[key]
        ]
    return stripped


@pytest.fixture
def derive_lineage(analysed):
    """Derive a small factory: Load writes the sink dataset, Merge reads its table, and Report reads Merge's."""

    def derive(sink_table="orders", notebook="/etl/score", frequency="Week", rules="", services=None):
        pipelines = {
            "Load": make_pipeline(make_writer("Write", make_ref("Sink")), make_call("Merge", "Merge", ["Write"])),
            "Merge": make_pipeline(make_copy("Copy", STAGED, FINAL)),
            "Report": make_pipeline(
                make_lookup("Read", FINAL), make_activity("Run", "DatabricksNotebook", notebookPath=notebook)
            ),
        }
        recurrence = {"frequency": frequency, "interval": 1, "startTime": "2025-01-06T02:00:00Z", "timeZone": "UTC"}
        definitions = {
            "datasets": {"Sink": make_dataset("AzureSqlTable", "Warehouse", schema="stg", table=sink_table)}
            if sink_table
            else {},
            "triggers": {"Timer": make_schedule("Load") | {"typeProperties": {"recurrence": recurrence}}},
            "linkedServices": services or {},
        }
        return analysed(pipelines, definitions, rules).inventory()["lineage"]

    return derive


def test_different_key_is_a_different_edge():
    assert format_edges([build_edge(), build_edge("dw.b")], [build_edge("dw.c"), build_edge()]) == [
        "+ hand-off A/W -> B/R  dw.c (identity)",
        "- hand-off A/W -> B/R  dw.b (identity)",
    ]


def test_stronger_kind_with_a_more_specific_key_is_a_change():
    assert format_edges([build_edge("dw.<P>", "expression")], [build_edge()]) == [
        "~ hand-off A/W -> B/R  dw.a (match_key dw.<P> -> dw.a, match_kind expression -> identity)"
    ]


def test_call_that_stops_waiting_is_a_change():
    edge = {"caller_pipeline": "A", "activity_name": "Run", "callee_pipeline": "B", "wait_on_completion": True}
    assert format_edges([edge], [edge | {"wait_on_completion": False}], "control_edges") == [
        "~ call A/Run -> B  (wait_on_completion True -> False)"
    ]


def test_renamed_store_is_counted_and_not_listed(analysed):
    def derive(server):
        service = {"type": "AzureSqlDatabase", "typeProperties": {"server": server, "database": "shop"}}
        pipelines = {
            "P": make_pipeline(make_writer("W", FINAL), *(make_lookup(f"R{index}", FINAL) for index in range(4)))
        }
        return analysed(pipelines, {"linkedServices": {"Warehouse": service}}).inventory()["lineage"]

    assert format_diff_text(compare(derive("old"), derive("new")))[:-2] == [
        "~ 5 activities and 4 hand-offs: store mssql://old/shop -> mssql://new/shop"
    ]


def test_renamed_sink_table_lists_the_reader_that_lost_its_writer_first(derive_lineage):
    assert format_diff_text(compare(derive_lineage(), derive_lineage(sink_table="purchases"))) == [
        "! Merge/Copy reads stg.orders, which nothing writes now; was Load/Write",
        "    downstream: Report/Read",
        "~ activity Load/Write",
        "    - writes stg.orders in mssql://dw.example.org/shop",
        "    + writes stg.purchases in mssql://dw.example.org/shop",
        "    downstream: Merge/Copy, Report/Read",
        "- hand-off Load/Write -> Merge/Copy  stg.orders (identity, proven)",
        "    downstream: Report/Read",
        "Reads that lost their writer: 1.",
        "Activities: 1 changed.",
        "Edges: 0 gained, 1 lost, 0 changed.",
    ]


def test_deleted_dataset_is_a_lost_write_and_a_new_blind_spot(derive_lineage):
    (change,) = compare(derive_lineage(), derive_lineage(sink_table=None))["activities"]
    assert [(fact["aspect"], fact["name"]) for fact in change["lost"]] == [("writes", "stg.orders")]
    assert [(fact["aspect"], fact["name"]) for fact in change["gained"]] == [("blind spot", "missing_definition")]


def test_different_notebook_is_a_change(derive_lineage):
    lines = format_diff_text(compare(derive_lineage(), derive_lineage(notebook="/etl/rank")))
    assert lines[0] == "~ activity Report/Run"
    assert "    + runs /etl/rank (notebook, not in the repository)" in lines


def test_deleted_notebook_file_is_a_change():
    def build_lineage(file):
        return {
            "accesses": [],
            "code": [{"pipeline": "P", "activity": "A", "kind": "notebook", "name": "n", "file": file}],
        }

    assert not has_changes(compare(build_lineage("old/n.py"), build_lineage("new/n.py")))
    assert "    + runs n (notebook, not in the repository)" in format_diff_text(
        compare(build_lineage("n.py"), build_lineage(None))
    )


@pytest.mark.parametrize("detail", ["etl/load.py, cell {0}, line {0}: exec", "db/load.sql:{0}: dynamic SQL"])
def test_blind_spot_that_moves_within_its_file_is_no_change(detail):
    old, new = (
        {
            "accesses": [],
            "blind_spots": [{"pipeline": "P", "activity": "A", "reason": "limit", "detail": detail.format(line)}],
        }
        for line in (3, 40)
    )
    assert not has_changes(compare(old, new))


def test_schedule_change_lists_what_the_trigger_runs(derive_lineage):
    change, downstream, _ = format_diff_text(compare(derive_lineage(), derive_lineage(frequency="Month")))
    assert change.startswith("~ trigger Timer -> Load  (schedule every week") and "-> every month" in change
    assert downstream == "    downstream: Merge, Merge/Copy, Report/Read"


def test_inventory_of_the_first_release_is_compared_on_what_it_holds(derive_lineage):
    stored = strip_to_first_release(derive_lineage())
    code_is_known = 'declared_read("Report", "Run", "Warehouse", "dw.orders").'
    for current in (derive_lineage(frequency="Month"), derive_lineage(rules=code_is_known)):
        assert not has_changes(compare(stored, current))
        assert not has_changes(compare(current, stored))
    assert compare(stored, derive_lineage(sink_table="purchases"))["lost_writers"]
    assert [change["activity"] for change in compare(stored, derive_lineage(notebook="/etl/rank"))["activities"]] == [
        "Run"
    ]


def test_asset_that_a_later_release_names_differently_is_no_change():
    def build_assets(store, key):
        return [{"store": store, "key": key, "producers": [], "consumers": ["P/A"]}]

    stored = {"assets": build_assets("mssql://ws-ondemand/lake", "dbo.orders")}
    assert not has_changes(compare(stored, {"assets": build_assets("spark://ws", "lake.orders"), "accesses": []}))


@pytest.mark.parametrize("key_width", [1, 1000])
def test_markdown_fits_a_pull_request_comment(key_width):
    edges = [build_edge(f"dw.{'t' * key_width}{index}") for index in range(5000)]
    text = "\n".join(format_diff_markdown(compare({}, {"data_edges": edges})))
    assert len(text) < 65_536
    assert text.endswith(f"And {5000 - text.count('| gained |'):,} more edges.")


def test_markdown_puts_lost_writers_first(derive_lineage):
    lines = format_diff_markdown(compare(derive_lineage(), derive_lineage(sink_table="purchases")))
    assert [line for line in lines if line.startswith("#")] == [
        "### Readers that lost their writer",
        "### Activities",
        "### Edges",
    ]
    assert "| `Merge/Copy` | `stg.orders` | `Load/Write` | `Report/Read` |" in lines


def test_downstream_list_is_bounded():
    readers = [
        build_edge(consumer=f"C{index}") | {"producer_pipeline": "B", "producer_activity": "R"} for index in range(50)
    ]
    (entry,) = compare({"data_edges": readers}, {"data_edges": [*readers, build_edge()]})["gained"]
    assert (len(entry["downstream"]), entry["more_downstream"]) == (20, True)


@pytest.mark.parametrize(
    ("lineage", "message"),
    [
        (None, "no lineage here"),
        ({"data_edges": [{}]}, r"data_edges\[0\] has no `producer_"),
        ({"data_edges": [], "accesses": [1]}, r"accesses\[0\] has no `pipeline`"),
        ({"data_edges": [], "assets": [{"store": "", "key": ""}]}, "producers must be a list of names"),
    ],
)
def test_malformed_inventory_is_rejected(tmp_path, lineage, message):
    (tmp_path / "old.json").write_text(json.dumps({"lineage": lineage}))
    with pytest.raises(FlowxError, match=message):
        read_lineage(tmp_path / "old.json")


def test_diff_and_check_exit_1_only_on_a_difference(cli, example):
    cli("derive", example, "--output-dir", "out")
    assert cli("diff", "out", example).returncode == 0
    assert cli("derive", example, "--check", "out/metadata/inventory.json").returncode == 0
    process = cli("derive", example, "--check", "out", "--min-confidence", "possible", "--format", "json")
    assert (process.returncode, len(json.loads(process.stdout)["gained"])) == (1, 3)


def test_lineage_rules_alone_give_the_same_inventory(shop, example):
    assert analyse(example, inventory_only=True).inventory() == shop.inventory()
