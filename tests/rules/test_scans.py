import random

import pytest
from builders import (
    make_activity,
    make_copy,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_table,
    make_writer,
)

from flowx_rules.common.globs import can_globs_overlap


def read_wildcard(name, pattern):
    return make_lookup(name, make_file("raw", "in"), storeSettings={"wildcardFileName": pattern})


def write_split_files(name, prefix):
    sink = {"formatSettings": {"maxRowsPerFile": 10, "fileNamePrefix": prefix, "fileExtension": ".csv"}}
    return make_activity(name, "Copy", sink=sink) | {
        "inputs": [make_table("a", "b")],
        "outputs": [make_file("raw", "in")],
    }


def count_rows(result, relation):
    return len(result.analysis.database.rows(relation))


def test_indexed_scan_finds_the_same_pairs_as_comparing_all(derive):
    generator = random.Random(0)

    def build_words(alphabet, count):
        return {"".join(generator.choices(alphabet, k=generator.randint(1, 4))) for _ in range(count)}

    writers = {
        f"{stem}.csv": make_writer(f"{stem}.csv", make_file("raw", "in", f"{stem}.csv"))
        for stem in build_words("ab_", 30)
    }
    writers |= {f"{stem}_*.csv": write_split_files(f"{stem}_*.csv", stem) for stem in build_words("ab", 12)}
    patterns = {f"{stem}*.csv" for stem in build_words("ab_*", 40) if "**" not in f"{stem}*"}
    result = derive(
        {"P": make_pipeline(*writers.values(), *(read_wildcard(f"make_lookup {glob}", glob) for glob in patterns))}
    )
    expected = {(name, f"make_lookup {glob}") for name in writers for glob in patterns if can_globs_overlap(name, glob)}
    assert {(edge["producer_activity"], edge["consumer_activity"]) for edge in result.lineage["data_edges"]} == expected


@pytest.mark.parametrize(
    ("written_name", "pattern", "edge_count"),
    [
        ("@{item()}_@{utcnow('yyyyMMdd')}.csv", "@{item()}_*.csv", 200),
        ("@{item()}_@{pipeline().RunId}", "@{item()}_*", 200),
        ("eu_@{item()}_a.csv", "*@{item()}_*.csv", 200),
        ("@{item()}_@{utcnow('yyyyMMdd')}.csv", "other_@{item()}_*.csv", 0),
    ],
)
def test_candidates_in_one_directory_grow_linearly(derive, written_name, pattern, edge_count):
    body = [make_writer("Write", make_file("raw", "in", written_name)), read_wildcard("Read", pattern)]
    result = derive({"P": make_pipeline(make_for_each("Loop", [f"t{index}" for index in range(200)], *body))})
    assert len(result.lineage["data_edges"]) == edge_count
    assert count_rows(result, "containment_candidate") + count_rows(result, "unification_candidate") <= 400


def test_directory_with_too_many_unknown_names_is_a_blind_spot(derive):
    body = [make_writer("Write", make_file("raw", "in/@{item()}")), read_wildcard("Read", "*@{item()}_*.csv")]
    result = derive({"P": make_pipeline(make_for_each("Loop", [f"t{index}" for index in range(330)], *body))})
    assert (result.edges, result.blind_spots) == ([], {("Read", "crowded_location")})


def test_crowded_table_is_an_asset_and_a_blind_spot(derive):
    steps = make_pipeline(make_writer("Log", make_table("etl", "log")), make_lookup("Read", make_table("etl", "log")))
    result = derive({f"P{index}": steps for index in range(320)})
    [log] = [asset for asset in result.lineage["assets"] if asset["key"] == "etl.log"]
    assert (len(log["producers"]), len(log["consumers"]), result.edges) == (320, 320, [])
    assert result.blind_spots == {("Read", "crowded_location")}


def test_busy_tables_share_one_limit_and_leave_other_edges(derive):
    steps = [
        step(f"{step.__name__} {index}", make_table("etl", f"t{index}"))
        for index in range(5)
        for step in (make_writer, make_lookup)
    ]
    pipelines = {f"P{index}": make_pipeline(*steps) for index in range(150)}
    pipelines["Quiet"] = make_pipeline(
        make_writer("Write", make_table("dw", "orders")), make_lookup("Read", make_table("dw", "orders"))
    )
    result = derive(pipelines)
    assert result.edges == ["Write > Read: identity"]
    assert result.blind_spots == {(f"make_lookup {index}", "crowded_location") for index in range(5)}


def test_file_with_many_writers_and_many_distinct_readers_is_crowded(derive):
    name = "abcdefghijklmnopqrstuvwxyz"
    patterns = [f"*{name[start:end]}*" for start in range(26) for end in range(start + 1, 27)]
    writers = [make_writer(f"Write {index}", make_file("raw", "in", f"{name}.csv")) for index in range(300)]
    result = derive({"P": make_pipeline(*writers, *(read_wildcard(pattern, pattern) for pattern in patterns))})
    assert (result.edges, result.blind_spots) == ([], {(pattern, "crowded_location") for pattern in patterns})


def test_crowded_bound_location_is_a_blind_spot(derive):
    location = make_table("dbo", "@pipeline().parameters.name")
    steps = [step(f"{step.__name__} {index}", location) for index in range(320) for step in (make_writer, make_lookup)]
    result = derive({"P": make_pipeline(*steps, parameters={"name": None})})
    assert result.edges == []
    assert ("make_lookup 0", "crowded_location") in result.blind_spots


def test_table_copied_into_a_directory_feeds_only_the_reader_of_its_name(derive):
    copies = [make_copy(name, make_table("sales", name), make_file("raw", "in")) for name in ("Orders", "Towns")]
    result = derive({"P": make_pipeline(*copies, make_lookup("Read", make_file("raw", "in", "sales.Orders.txt")))})
    assert result.edges == ["Orders > Read: containment"]
