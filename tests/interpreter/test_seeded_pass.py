"""How seed rows combine with static lineage. The Lookup reads a JSON file that is in the repository."""

import json

import pytest
from builders import (
    make_copy,
    make_dataset,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
)

CONFIG = make_dataset("Json", "Lake", location={"fileSystem": "config", "fileName": "jobs.json"})


@pytest.fixture
def derive_loop(derive, tmp_path_factory):
    def run(rows, loop_body, *other_activities):
        directory = tmp_path_factory.mktemp("code")
        (directory / "jobs.json").write_text(json.dumps(rows))
        loop = make_for_each("Loop", "@activity('Rows').output.value", loop_body, after=["Rows"])
        pipelines = {
            "Load": make_pipeline(make_lookup("Rows", make_ref("Config")), loop),
            "Other": make_pipeline(*other_activities),
        }
        return derive(pipelines, options={"code": [str(directory)]}, datasets={"Config": CONFIG})

    return run


def test_only_locations_that_depend_on_seed_rows_are_inferred(derive_loop):
    body = make_copy("Copy", make_table("src", "all"), make_table("stg", "@item().name"))
    result = derive_loop(
        [{"name": "a"}], body, make_writer("Fill", make_table("src", "all")), make_lookup("Use", make_table("stg", "a"))
    )
    assert result.list_locations("writes", "Copy") == ["stg.a"]
    assert result.edges == ["Copy > Use: inferred", "Fill > Copy: identity"]


def test_branch_that_no_seed_row_takes_keeps_static_lineage(derive_loop):
    body = make_if(
        "If",
        "@item().full",
        [make_writer("Full", make_table("stg", "full"))],
        [make_writer("Delta", make_table("stg", "@item().name"))],
    )
    result = derive_loop([{"name": "a", "full": False}], body, make_lookup("Use", make_table("stg", "full")))
    assert (result.edges, result.blind_spots) == (["Full > Use: identity"], set())


def test_seeded_timestamp_and_credential_are_slots(derive_loop):
    rows = [{"name": "a", "since": "1900-01-01T00:00:00", "password": "walrus"}]
    name = "@{item().name}_@{formatDateTime(item().since, 'yyyy')}_x_@{item().password}"
    assert derive_loop(rows, make_writer("Write", make_table("stg", name))).list_locations("writes", "Write") == [
        "stg.a_<P>_x_<P>"
    ]
