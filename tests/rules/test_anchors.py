import pytest
from builders import make_file, make_lookup, make_pipeline, make_table, make_writer


def build_loop_path(container, directory):
    return make_file(container, directory, "@pipeline().parameters.name")


def derive_unrelated_pair(derive, location, extra_activities=(), **definitions):
    """Two pipelines that share no values access locations with one signature."""
    parameters = {"zone": None, "source": None, "name": None}
    pipelines = {
        "Load": make_pipeline(make_writer("Write", location), *extra_activities, parameters=parameters),
        "Use": make_pipeline(make_lookup("Read", location), parameters=parameters),
    }
    return derive(pipelines, **definitions)


@pytest.mark.parametrize(("directory", "is_anchor"), [("sales", True), ("dev", False), ("PROD", False)])
def test_environment_name_is_no_anchor(derive, directory, is_anchor):
    location = build_loop_path("@pipeline().parameters.zone", f"{directory}/@{{pipeline().parameters.source}}")
    result = derive_unrelated_pair(derive, location)
    assert result.edges == (["Write > Read: expression"] if is_anchor else [])
    assert (("Read", "run_time_location") in result.blind_spots) != is_anchor


def test_global_parameter_that_most_paths_share_is_no_anchor(derive):
    location = build_loop_path("raw", "@{pipeline().globalParameters.tenant}/@{pipeline().parameters.source}")
    global_parameters = {"default": {"tenant": {"type": "string", "value": "blue"}}}
    assert derive_unrelated_pair(derive, location, globalparameters=global_parameters).edges == []


@pytest.mark.parametrize(
    ("directory", "expected_edges"),
    [("blue/@{pipeline().parameters.source}", []), ("blue", ["Write > Read: expression"])],
)
def test_segment_of_nearly_every_path_anchors_only_a_literal_directory(derive, directory, expected_edges):
    others = [make_writer(f"Other{index}", make_file("archive", f"blue/{index}", "a.csv")) for index in range(10)]
    assert derive_unrelated_pair(derive, build_loop_path("raw", directory), others).edges == expected_edges


def test_path_with_only_date_slots_is_anchored(derive):
    location = make_file("raw", "@{utcnow('yyyy/MM')}", "@{utcnow('dd')}.csv")
    result = derive_unrelated_pair(derive, location)
    assert (result.edges, result.blind_spots) == (["Write > Read: expression"], set())


@pytest.mark.parametrize(("schema", "expected_edges"), [("stg", ["Write > Read: expression"]), ("dbo", [])])
def test_default_schema_is_no_anchor(derive, schema, expected_edges):
    assert derive_unrelated_pair(derive, make_table(schema, "@pipeline().parameters.name")).edges == expected_edges


@pytest.mark.parametrize(("reader_count", "edge_count"), [(4, 20), (5, 0)])
def test_schema_that_many_pipelines_load_and_read_is_no_anchor(derive, reader_count, edge_count):
    location = make_table("stg", "@pipeline().parameters.name")
    steps = [make_writer("Write", location)] * 5 + [make_lookup("Read", location)] * reader_count
    pipelines = {f"P{index}": make_pipeline(step, parameters={"name": None}) for index, step in enumerate(steps)}
    result = derive(pipelines)
    assert len(result.lineage["data_edges"]) == edge_count
    assert (("Read", "run_time_location") in result.blind_spots) == (edge_count == 0)


@pytest.mark.parametrize(("directory", "expected_edges"), [("data", []), ("orders", ["Write > Read: expression"])])
def test_layout_directory_after_a_slot_is_no_anchor(derive, directory, expected_edges):
    location = make_file("raw", f"@{{pipeline().parameters.source}}/{directory}")
    assert derive_unrelated_pair(derive, location).edges == expected_edges
