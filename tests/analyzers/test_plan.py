import json
import random

import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_file,
    make_for_each,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
)

from flowx_rules import FlowxError
from flowx_rules.analyzers.plan.builder import build_plan
from flowx_rules.reports.text.plan import PlanView

A, B = make_table("dw", "a"), make_table("dw", "b")
CHAIN = {
    "Load": make_pipeline(make_writer("W", A)),
    "Clean": make_pipeline(make_copy("C", A, B)),
    "Report": make_pipeline(make_lookup("R", B)),
}


def list_waves(plan):
    return [[member["name"] for member in wave["pipelines"]] for wave in plan["waves"]]


def get_wave_numbers(plan):
    return {member["name"]: wave["number"] for wave in plan["waves"] for member in wave["pipelines"]}


def list_candidates(plan):
    return [(candidate["pipeline"], candidate["evidence"]) for candidate in plan["retirement_candidates"]]


def build_domains(*names):
    """Return an orchestrator `Main` above one call tree of three pipelines for each of `names`."""
    pipelines = {"Main": make_pipeline(*(make_call(name, name) for name in names))}
    for name in names:
        pipelines[name] = make_pipeline(make_call("Load", f"{name}Load"), make_call("Use", f"{name}Use", ["Load"]))
        pipelines[f"{name}Load"] = make_pipeline(make_writer("W", make_table("dw", name)))
        pipelines[f"{name}Use"] = make_pipeline(make_lookup("R", make_table("dw", name)))
    return pipelines


def test_example_plan_lists_what_each_wave_needs(shop):
    plan = build_plan(shop)
    first, second = plan["waves"]
    assert {"Ingest", "CopyTable", "LogRun"} <= set(list_waves(plan)[0])
    assert {trigger["name"]: trigger["schedule"] for trigger in second["triggers"]}["EveryNight"].startswith(
        "every day"
    )
    assert {"store": "mssql://erp.example.org/erp", "linked_services": ["Erp"]}.items() <= first["sources"][1].items()
    assert [watermark["readers"] for watermark in first["watermarks"]] == [["Ingest/Last watermark"]] * 3
    assert "audit.log_run" in [code["name"] for code in first["code"]]
    assert "Forecast" in [blind_spot["activity"] for blind_spot in second["blind_spots"]]
    assert sum(saving["activities_saved"] for wave in plan["waves"] for saving in wave["clones"]) == 6
    assert (second["after_waves"], plan["split_orchestrators"]) == ([1], ["Nightly"])
    assert list_candidates(plan) == [("ArchiveRunLog", "no trigger")]


def test_command_prints_the_requested_number_of_waves(cli, example):
    assert len(json.loads(cli("plan", example, "--waves", "3", "--format", "json").stdout)["waves"]) == 3


def test_producers_move_first_and_crossing_tables_are_bridges(analysed):
    plan = build_plan(analysed(CHAIN), 3)
    assert list_waves(plan) == [["Load"], ["Clean"], ["Report"]]
    bridges = [(bridge["key"], bridge["from_wave"], bridge["to_wave"]) for bridge in plan["waves"][1]["bridges"]]
    assert bridges == [("dw.a", 1, 2), ("dw.b", 2, 3)]


def test_independent_groups_stay_whole_and_are_balanced(analysed):
    pipelines = build_domains(*"ABCDEF")
    del pipelines["Main"]
    plan = build_plan(analysed(pipelines), 3)
    assert [len(wave) for wave in list_waves(plan)] == [6, 6, 6]
    assert not any(wave["bridges"] or wave["cross_wave_calls"] for wave in plan["waves"])


def test_giant_group_is_split_below_its_orchestrator(analysed):
    plan = build_plan(analysed(build_domains(*"ABCDEF")), 3)
    numbers = get_wave_numbers(plan)
    assert all(numbers[name] == numbers[f"{name}Load"] == numbers[f"{name}Use"] for name in "ABCDEF")
    assert (numbers["Main"], plan["split_orchestrators"]) == (3, ["Main"])
    assert {call["caller"] for call in plan["waves"][0]["cross_wave_calls"]} == {"Main"}


def test_small_data_cycle_stays_in_one_wave(analysed):
    cycle = {"P": make_pipeline(make_copy("C", A, B)), "Q": make_pipeline(make_copy("C", B, A))}
    readers = {f"Use{index}": make_pipeline(make_lookup("R", B)) for index in range(6)}
    numbers = get_wave_numbers(build_plan(analysed(cycle | readers), 4))
    assert numbers["P"] == numbers["Q"] == 1


@pytest.mark.parametrize("seed", range(8))
def test_random_factory_has_each_pipeline_once_and_no_dependency_on_a_later_wave(analysed, seed):
    generator = random.Random(seed)
    pipelines, dependencies = {}, []
    names = [f"P{index}" for index in generator.sample(range(40), 40)]
    for index, name in enumerate(names):
        steps = [make_writer("W", make_table("dw", name))]
        for other in generator.sample(names[:index], min(index, generator.randrange(3))):
            steps.append(
                make_call(other, other) if generator.random() < 0.5 else make_lookup(other, make_table("dw", other))
            )
            dependencies.append((name, other))
        pipelines[name] = make_pipeline(*steps)
    wave_count = generator.randrange(2, 7)
    plan = build_plan(analysed(pipelines), wave_count)
    numbers = get_wave_numbers(plan)
    assert sorted(name for wave in list_waves(plan) for name in wave) == sorted(names)
    assert all(numbers[dependency] <= numbers[name] for name, dependency in dependencies)
    assert len(plan["waves"]) == wave_count
    assert max(wave["effort"] for wave in plan["waves"]) <= 1.5 * plan["effort"] / wave_count


def test_call_cycle_larger_than_a_wave_is_planned(analysed):
    pipelines = {f"P{index}": make_pipeline(make_call("Next", f"P{(index + 1) % 12}")) for index in range(12)}
    assert sorted(get_wave_numbers(build_plan(analysed(pipelines), 3))) == sorted(pipelines)


def test_wave_count_is_at_most_the_number_of_pipelines(analysed):
    assert list_waves(build_plan(analysed({"Only": make_pipeline()}), 5)) == [["Only"]]
    assert (
        PlanView().render_result(build_plan(analysed({"Only": make_pipeline()}, exclude="*")))[0].startswith("0 waves")
    )


def test_pin_moves_a_pipeline_with_its_private_callees(analysed):
    pins = 'pin_to_wave("F", 1). pin_to_wave("A", 3).'
    numbers = get_wave_numbers(build_plan(analysed(build_domains(*"ABCDEF"), rules=pins), 3))
    assert [numbers[name] for name in ("F", "FLoad", "A", "AUse", "Main")] == [1, 1, 3, 3, 3]


def test_pin_before_a_producer_makes_a_backward_bridge(analysed):
    plan = build_plan(analysed(CHAIN, rules='pin_to_wave("Report", 1). pin_to_wave("Clean", 2).'), 2)
    assert "from later wave 2: dw.b" in "\n".join(PlanView().render_result(plan))


def test_weights_and_overrides_set_the_effort(analysed):
    notebook = make_activity("Run", "DatabricksNotebook", notebookPath="/etl/shared")
    pipelines = {
        "Copy": make_pipeline(make_writer("W", A)),
        "Fixed": make_pipeline(make_writer("W", B)),
        "One": make_pipeline(notebook),
        "Other": make_pipeline(notebook),
        "Rare": make_pipeline(
            make_activity("Run", "AzureFunctionActivity", functionName="f"), make_activity("Mail", "Teams")
        ),
    }
    rules = 'effort_weight("Copy", 10). effort_weight("notebook", 20). pipeline_effort("Fixed", 7).'
    (wave,) = build_plan(analysed(pipelines, rules=rules), 1)["waves"]
    assert [member["effort"] for member in wave["pipelines"]] == [
        2 + 10,
        7,
        2 + 1 + 2 + 10,
        2 + 1 + 2 + 10,
        2 + 2 + 3 + 2 + 3,
    ]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('pin_to_wave("Load", 4).', "pinned to wave 4, but the last wave is 3"),
        ('pin_to_wave("Load", "1").', "must be an integer of at least 1"),
        ('pin_to_wave("Load", 1). pin_to_wave("Load", 2).', "conflicts with"),
        ('effort_weight("Copy", -1).', "must be an integer of at least 0"),
    ],
)
def test_invalid_fact_is_rejected(analysed, rules, message):
    with pytest.raises(FlowxError, match=message):
        build_plan(analysed(CHAIN, rules=rules), 3)


def test_mistyped_names_are_reported(analysed):
    rules = 'pin_to_wave("Laod", 1). pipeline_effort("Claen", 1). keep_pipeline("X*"). effort_weight("Cpy", 1).'
    pipelines = CHAIN | {"Code": make_pipeline(make_activity("Run", "DatabricksNotebook", notebookPath="/n"))}
    warnings = analysed(pipelines, rules=rules).warnings
    assert [warning.partition(":")[0] for warning in warnings] == [
        "effort_weight",
        "keep_pipeline",
        "pin_to_wave",
        "pipeline_effort",
    ]
    assert warnings[0].endswith("did you mean `Copy`?")


def test_untriggered_pipeline_is_kept_only_if_it_is_the_sole_source_of_live_data(analysed):
    pipelines = {
        "Daily": make_pipeline(make_copy("C", A, B), make_lookup("R", B, ["C"])),
        "Reference": make_pipeline(make_writer("W", A), make_call("Go", "Step")),
        "Step": make_pipeline(),
        "Repair": make_pipeline(make_writer("W", B)),
    }
    triggers = {"triggers": {"T": make_schedule("Daily") | {"runtimeState": "Stopped"}}}
    (candidate,) = build_plan(analysed(pipelines, triggers))["retirement_candidates"]
    assert (candidate["pipeline"], candidate["dependents"]) == ("Repair", ["Daily"])
    assert not list_candidates(build_plan(analysed(pipelines, triggers, rules='keep_pipeline("rep*").')))
    assert list_waves(build_plan(analysed(pipelines, triggers, start_from="Repair"))) == [["Repair"]]


def test_run_history_decides_retirement(analysed, tmp_path):
    runs = [{"runId": "1", "pipelineName": "Manual", "status": "Succeeded", "runStart": "2025-03-01T02:00:00Z"}]
    (tmp_path / "runs.json").write_text(json.dumps({"value": runs}))
    pipelines = {name: make_pipeline() for name in ("Dead", "Handler", "Stopped", "Yearly")}
    pipelines["Manual"] = make_pipeline(make_call("On failure", "Handler"))
    triggers = {"Live": make_schedule("Yearly"), "Old": make_schedule("Stopped") | {"runtimeState": "Stopped"}}
    plan = build_plan(analysed(pipelines, {"triggers": triggers}, runs=tmp_path / "runs.json"))
    assert list_candidates(plan) == [("Dead", "run history"), ("Stopped", "run history")]


def test_backup_needs_no_bridge_and_keeps_no_producer_alive(analysed):
    def build_dataset(container):
        return make_dataset("Binary", "Lake", location={"type": "AzureBlobFSLocation", "fileSystem": container})

    source = {"type": "BinarySource", "storeSettings": {"recursive": True, "wildcardFileName": "*"}}
    pipelines = {name: make_pipeline(make_writer("W", make_file("raw", name, "a.csv"))) for name in ("Daily", "Old")}
    pipelines["Backup"] = make_pipeline(make_copy("Copy", make_ref("Raw"), make_ref("Archive"), source=source))
    definitions = {
        "datasets": {"Raw": build_dataset("raw"), "Archive": build_dataset("archive")},
        "triggers": {"T": make_schedule("Daily"), "U": make_schedule("Backup")},
    }
    plan = build_plan(analysed(pipelines, definitions))
    assert (list_waves(plan), list_candidates(plan)) == ([["Daily"], ["Backup"]], [("Old", "no trigger")])
    assert not plan["waves"][0]["bridges"]


def test_operational_table_is_bridged_apart_and_orders_nothing(analysed):
    plan = build_plan(analysed(CHAIN, rules='declared_operational("dw.*").'), 3)
    assert [wave["after_waves"] for wave in plan["waves"]] == [[], [], []]
    assert {bridge["operational"] for wave in plan["waves"] for bridge in wave["bridges"]} == {True}


def test_table_that_one_script_writes_and_reads_is_no_source(analysed):
    text = "INSERT INTO dw.b SELECT * FROM dw.a; INSERT INTO dw.c SELECT * FROM dw.b"
    script = make_activity("Run", "Script", service="Warehouse", scripts=[{"type": "NonQuery", "text": text}])
    (wave,) = build_plan(analysed({"P": make_pipeline(script)}))["waves"]
    assert [source["assets"] for source in wave["sources"]] == [["dw.a"]]


def test_callees_without_data_edges_keep_the_order_of_their_calls(analysed):
    steps = [
        make_call("Z", "Z"),
        make_activity("Pause", "Wait", ["Z"]),
        make_call("Y", "Y", ["Pause"]),
        make_call("X", "X", ["Y"]),
    ]
    callees = {name: make_pipeline(*(make_activity(f"Wait {index}", "Wait") for index in range(10))) for name in "XYZ"}
    assert list_waves(build_plan(analysed({"Main": make_pipeline(*steps), **callees}), 3)) == [
        ["Z"],
        ["Y"],
        ["Main", "X"],
    ]


def test_hidden_possible_match_orders_the_waves(analysed):
    loop = make_for_each("Each", "@pipeline().globalParameters.items", make_writer("W", make_table("stg", "@item()")))
    pipelines = {"Load": make_pipeline(loop), "Export": make_pipeline(make_lookup("R", make_table("stg", "orders")))}
    assert list_waves(build_plan(analysed(pipelines))) == [["Load"], ["Export"]]


def test_call_trees_that_feed_each_other_are_split_to_keep_the_data_order(analysed):
    padding = [make_activity(f"Wait {index}", "Wait") for index in range(5)]
    pipelines = {
        "Main": make_pipeline(make_call("One", "One"), make_call("Other", "Other")),
        "One": make_pipeline(make_call("First", "First"), make_lookup("R", B)),
        "Other": make_pipeline(make_call("Second", "Second"), make_lookup("R", A)),
        "First": make_pipeline(make_writer("W", A), *padding),
        "Second": make_pipeline(make_writer("W", B), *padding),
    }
    plan = build_plan(analysed(pipelines), 2)
    assert all(bridge["from_wave"] < bridge["to_wave"] for wave in plan["waves"] for bridge in wave["bridges"])
    assert len(plan["waves"]) == 2
