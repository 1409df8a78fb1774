import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_table,
    make_writer,
)

NAME = "@pipeline().parameters.name"
INLINE_NAME = "@{pipeline().parameters.name}"


def build_generic_pipeline(*activities, default=None):
    return make_pipeline(*activities, parameters={"name": default})


def probe(name, dataset):
    return make_activity(name, "GetMetadata", dataset=dataset)


@pytest.mark.parametrize("min_confidence", ["likely", "possible"])
def test_endpoint_with_only_a_possible_match_is_a_blind_spot(derive, min_confidence):
    pipelines = {
        "Load": build_generic_pipeline(make_writer("Write", make_table("stg", NAME))),
        "Use": make_pipeline(
            make_lookup("Read", make_table("stg", "orders")), make_lookup("Other", make_table("dw", "orders"))
        ),
    }
    result = derive(pipelines, options={"min_confidence": min_confidence})
    assert result.edges == (["Write > Read: pattern"] if min_confidence == "possible" else [])
    assert result.blind_spots == {("Write", "possible_match"), ("Read", "possible_match")}


def test_writer_with_a_confident_reader_has_no_blind_spot(derive):
    pipelines = {
        "Load": build_generic_pipeline(
            make_writer("Write", make_table("stg", NAME)), make_lookup("Check", make_table("stg", NAME))
        ),
        "Use": make_pipeline(make_lookup("Read", make_table("stg", "orders"))),
    }
    assert derive(pipelines).blind_spots == {("Read", "possible_match")}


@pytest.mark.parametrize(
    ("template", "literal"),
    [
        (make_table("stg", NAME), make_table("stg", "orders")),
        (make_file("raw", "in", NAME), make_file("raw", "in", "a.csv")),
    ],
    ids=["table", "file"],
)
def test_known_partner_rules_out_a_generic_one(derive, template, literal):
    pipelines = {
        "Writes": build_generic_pipeline(make_writer("Generic write", template)),
        "Reads": build_generic_pipeline(make_lookup("Generic read", template)),
        "Literal": make_pipeline(make_writer("Write", literal), make_lookup("Read", literal)),
    }
    assert derive(pipelines).edges == ["Generic write > Generic read: expression", "Write > Read: identity"]


def test_statement_that_rewrites_a_table_is_not_its_known_partner(derive):
    orders = make_table("stg", "orders")
    pipelines = {
        "Load": build_generic_pipeline(make_writer("Write", make_table("stg", NAME))),
        "Export": build_generic_pipeline(make_lookup("Read", make_table("stg", f"o{INLINE_NAME}"))),
        "Clean": make_pipeline(make_copy("Deduplicate", orders, orders)),
    }
    assert derive(pipelines).edges == ["Deduplicate > Read: pattern", "Write > Deduplicate: pattern"]


@pytest.mark.parametrize("generic_side", ["reader", "writer"])
def test_default_parameter_rules_out_other_files(derive, generic_side):
    generic_step, literal_step = (make_lookup, make_writer) if generic_side == "reader" else (make_writer, make_lookup)
    pipelines = {
        "Generic": build_generic_pipeline(generic_step("Generic", make_file("raw", "in", NAME)), default="rates.csv"),
        "Literal": make_pipeline(
            *(literal_step(name, make_file("raw", "in", f"{name}.csv")) for name in ("rates", "towns"))
        ),
    }
    expected = "rates > Generic: default" if generic_side == "reader" else "Generic > rates: default"
    assert derive(pipelines).edges == [expected]


@pytest.mark.parametrize("generic_side", ["reader", "writer"])
@pytest.mark.parametrize("is_related", [False, True])
def test_probe_of_a_generic_path_matches_only_in_a_related_pipeline(derive, generic_side, is_related):
    paths = [make_file("raw", f"{INLINE_NAME}/in", "a.csv"), make_file("raw", "erp/in", "a.csv")]
    written, probed = paths if generic_side == "writer" else paths[::-1]
    pipelines = {
        "Load": build_generic_pipeline(make_writer("Write", written)),
        "Check": build_generic_pipeline(probe("Probe", probed)),
    }
    if is_related:
        pipelines["Main"] = build_generic_pipeline(
            make_call("A", "Load", name=NAME), make_call("B", "Check", name=NAME)
        )
    assert derive(pipelines).edges == (["Write > Probe: pattern"] if is_related else [])


def test_generic_load_does_not_feed_a_control_table(derive):
    loop = make_for_each(
        "Loop",
        "@activity('Rows').output.value",
        make_writer("Write", make_table("etl", "@item().name")),
        after=["Rows"],
    )
    assert derive({"Load": make_pipeline(make_lookup("Rows", make_table("etl", "tables")), loop)}).edges == []


@pytest.mark.parametrize(("directory", "expected_edges"), [("in", ["Write > Read: pattern"]), ("", [])])
def test_list_file_matches_only_below_a_literal_directory(derive, directory, expected_edges):
    listed_read = make_lookup("Read", make_file("raw", directory), storeSettings={"fileListPath": "config/list.txt"})
    result = derive({"P": make_pipeline(make_writer("Write", make_file("raw", "in", "a.csv")), listed_read)})
    assert (result.edges, ("Read", "file_list") in result.blind_spots) == (expected_edges, True)


@pytest.mark.parametrize("generic_side", ["reader", "writer"])
def test_slot_that_may_contain_slashes_is_a_blind_spot(derive, generic_side):
    generic_step, literal_step = (make_lookup, make_writer) if generic_side == "reader" else (make_writer, make_lookup)
    pipelines = {
        "Generic": build_generic_pipeline(
            generic_step("Generic", make_file("raw", f"sales/{INLINE_NAME}", "data.csv"))
        ),
        "Dated": make_pipeline(
            literal_step("Dated", make_file("raw", "sales/@{utcnow('yyyy/MM/dd')}", "data.csv")),
            literal_step("Other name", make_file("raw", "sales/@{utcnow('yyyy/MM/dd')}", "other.csv")),
        ),
    }
    result = derive(pipelines)
    assert (result.edges, result.blind_spots) == ([], {("Generic", "possible_match"), ("Dated", "possible_match")})


@pytest.mark.parametrize(
    ("directory", "is_recursive", "expected"),
    [("sales/eu", True, ["Write > Read: pattern"]), ("sales/eu", False, []), ("stock/eu", True, [])],
)
def test_directory_above_the_pivot_may_contain_the_template(derive, directory, is_recursive, expected):
    written = make_file("raw", f"sales/{INLINE_NAME}/day={INLINE_NAME}", "data.csv")
    settings = {"recursive": is_recursive, "wildcardFileName": "*.csv"}
    pipelines = {
        "Load": build_generic_pipeline(make_writer("Write", written)),
        "Use": make_pipeline(make_lookup("Read", make_file("raw", directory), storeSettings=settings)),
    }
    assert derive(pipelines, options={"min_confidence": "possible"}).edges == expected


def test_template_matches_only_names_with_its_prefix(derive):
    wildcard_reads = [
        make_lookup(pattern, make_file("raw", "in"), storeSettings={"wildcardFileName": pattern})
        for pattern in ("orders_eu*.csv", "stock_eu*.csv")
    ]
    pipelines = {
        "Load": build_generic_pipeline(make_writer("Write", make_file("raw", "in", f"orders_{INLINE_NAME}.csv"))),
        "Use": make_pipeline(*wildcard_reads),
    }
    assert derive(pipelines).edges == ["Write > orders_eu*.csv: pattern"]


def test_dated_writer_does_not_match_a_template_without_that_date(derive):
    pipelines = {
        "Load": make_pipeline(make_writer("Write", make_file("raw", "sales/@{utcnow('yyyy')}/eu", "a.csv"))),
        "Use": build_generic_pipeline(
            make_lookup("Read", make_file("raw", f"sales/{INLINE_NAME}/{INLINE_NAME}", "a.csv"))
        ),
    }
    assert derive(pipelines).edges == []


def test_dated_reader_does_not_match_a_template_without_that_date(derive):
    pipelines = {
        "Load": build_generic_pipeline(
            make_writer("Write", make_file("raw", f"sales/{INLINE_NAME}/{INLINE_NAME}", "a.csv"))
        ),
        "Use": make_pipeline(make_lookup("Read", make_file("raw", "sales/@{utcnow('yyyy')}/eu", "a.csv"))),
    }
    assert derive(pipelines).edges == []
