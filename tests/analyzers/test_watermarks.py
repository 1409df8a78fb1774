import random

import pytest
from builders import (
    make_activity,
    make_call,
    make_file,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_writer,
)

from flowx_rules.analyzers.order import collect_order_warnings, order

STATE = make_file("state", "marks", "orders.csv")
UNKNOWN = "@equals(rand(0, 2), 1)"
HELPERS = {"Get": make_pipeline(make_lookup("R", STATE)), "Save": make_pipeline(make_writer("W", STATE))}


def get_watermarks(analysis):
    rows = analysis.database.rows("watermark")
    return {f"{producer}/{writer} -> {consumer}/{reader}" for producer, writer, consumer, reader, _ in rows}


def build_call_chain(length, target):
    """Return pipelines `Link0` to `Link<length - 1>`, each calling the next, and the last calling `target`."""
    callees = [f"Link{index}" for index in range(1, length)] + [target]
    return {f"Link{index}": make_pipeline(make_call("Next", callee)) for index, callee in enumerate(callees)}


def test_example_has_one_watermark_across_a_call(shop):
    assert get_watermarks(shop) == {"CopyTable/Save watermark -> Ingest/Last watermark"}


def test_read_before_write_in_one_pipeline(analysed):
    load = make_pipeline(
        make_lookup("Get", STATE), make_activity("Work", "Wait", ["Get"]), make_writer("Save", STATE, ["Work"])
    )
    assert get_watermarks(analysed({"Load": load})) == {"Load/Save -> Load/Get"}


def test_both_ends_may_be_in_callees_and_containers(analysed):
    main = make_pipeline(make_call("Get", "Get"), make_for_each("Each", [1], make_call("Work", "Link0"), after=["Get"]))
    assert get_watermarks(analysed({"Main": main, **HELPERS, **build_call_chain(1, "Save")})) == {"Save/W -> Get/R"}


def test_writer_may_call_the_reader(analysed):
    main = make_pipeline(make_call("Get", "Get"), make_writer("Save", STATE, ["Get"]))
    assert get_watermarks(analysed({"Main": main, "Get": HELPERS["Get"]})) == {"Main/Save -> Get/R"}


def test_watermark_thirty_calls_deep_does_not_reverse_the_run_order(analysed):
    main = make_pipeline(make_call("Get", "Get"), make_call("Work", "Link0", ["Get"]))
    analysis = analysed({"Main": main, **HELPERS, **build_call_chain(30, "Save")})
    assert get_watermarks(analysis) == {"Save/W -> Get/R"}
    assert (order(analysis)["run"]["needs"], collect_order_warnings(analysis)) == ([], [])


def test_call_chain_past_the_limit_is_reported(analysed):
    main = make_pipeline(make_call("Get", "Get"), make_call("Work", "Link0", ["Get"]))
    (warning,) = collect_order_warnings(analysed({"Main": main, **HELPERS, **build_call_chain(100, "Save")}))
    assert warning.startswith("`Save` is more than 100 calls deep")


def test_helpers_with_sixty_calls_each_keep_their_watermark(analysed):
    steps = []
    for index in range(60):
        steps.append(make_call(f"Get {index}", "Get", [f"Save {index - 1}"] if index else []))
        steps.append(make_call(f"Save {index}", "Save", [f"Get {index}"]))
    assert get_watermarks(analysed({"Main": make_pipeline(*steps), **HELPERS})) == {"Save/W -> Get/R"}


def test_call_with_other_arguments_makes_no_watermark(analysed):
    state = make_file("state", "marks", "@{pipeline().parameters.name}.csv")
    helpers = {
        "Get": make_pipeline(make_lookup("R", state), parameters={"name": None}),
        "Save": make_pipeline(make_writer("W", state), parameters={"name": None}),
    }
    main = make_pipeline(
        make_call("Get a", "Get", name="a"),
        make_call("Save b", "Save", ["Get a"], name="b"),
        make_call("Get b", "Get", ["Save b"], name="b"),
    )
    analysis = analysed({"Main": main, **helpers})
    assert analysis.database.rows("data_edge")
    assert not get_watermarks(analysis)


@pytest.mark.parametrize(
    "steps",
    [
        [make_writer("Save", STATE), make_lookup("Get", STATE, ["Save"])],
        [make_writer("Save", STATE), make_lookup("Get", STATE)],
        [make_writer("Reset", STATE), make_lookup("Get", STATE, ["Reset"]), make_writer("Save", STATE, ["Get"])],
        [
            make_for_each("Each", [1], make_writer("Reset", STATE)),
            make_lookup("Get", STATE, ["Each"]),
            make_writer("Save", STATE, ["Get"]),
        ],
        [
            make_if("If", UNKNOWN, [make_writer("Reset", STATE), make_lookup("Get", STATE, ["Reset"])]),
            make_writer("Save", STATE, ["If"]),
        ],
        [make_activity("Get", "GetMetadata", dataset=STATE), make_writer("Save", STATE, ["Get"])],
    ],
    ids=["written first", "unordered", "reset in each run", "reset in a loop", "reset in one branch", "metadata only"],
)
def test_other_data_edges_are_not_watermarks(analysed, steps):
    analysis = analysed({"Load": make_pipeline(*steps)})
    assert analysis.database.rows("data_edge")
    assert not get_watermarks(analysis)


def test_conditional_initialization_does_not_hide_a_watermark(analysed):
    load = make_pipeline(
        make_if("New", UNKNOWN, [make_writer("Create", STATE)]),
        make_lookup("Get", STATE, ["New"]),
        make_writer("Save", STATE, ["Get"]),
    )
    assert get_watermarks(analysed({"Load": load})) == {"Load/Save -> Load/Get"}


def test_parallel_loops_over_one_file_mark_every_writer(analysed):
    def build_loop(name):
        return make_for_each(
            name, [1], make_lookup(f"Get {name}", STATE), make_call(f"Run {name}", name, [f"Get {name}"])
        )

    extractor = make_pipeline(make_writer("Save", STATE))
    analysis = analysed({"Main": make_pipeline(build_loop("A"), build_loop("B")), "A": extractor, "B": extractor})
    assert get_watermarks(analysis) == {f"{writer}/Save -> Main/Get {reader}" for writer in "AB" for reader in "AB"}


def test_ranges_equal_the_transitive_closure_of_dependencies(analysed):
    generator, pipelines, expected = random.Random(6), {}, set()
    for name in map(str, range(30)):
        closure, steps = {}, []
        for step in "abcdefghij":
            direct = [other for other in closure if generator.random() < 0.25]
            closure[step] = set(direct).union(*map(closure.get, direct))
            steps.append(make_activity(step, "Wait", direct))
        pipelines[name] = make_pipeline(*generator.sample(steps, len(steps)))
        expected |= {(name, step, other) for step in closure for other in closure[step]}
    goal = "awaits_numbers(P, A, _From, _To), activity_number(P, B, _N), _From <= _N, _N <= _To"
    assert set(analysed(pipelines).database.query(goal).rows) == expected
