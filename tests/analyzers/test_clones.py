import json

import pytest
from builders import (
    make_activity,
    make_call,
    make_factory,
    make_file,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
    save_template,
)

from flowx_rules import analyse
from flowx_rules.insights.brief import build_brief
from flowx_rules.insights.clones import find_clones
from flowx_rules.reports.text.clones import format_clone_group, format_clone_overview

SECRET = "hunter2"


@pytest.fixture
def detect_clones(tmp_path):
    return lambda **pipelines: find_clones(analyse(save_template(tmp_path, make_factory(pipelines))))


def get_member_names(group, key="pipeline"):
    return [member[key] for member in group["members"]]


def build_load_activities(name, *more):
    return [
        make_lookup(f"Read {name}", make_table("src", name)),
        make_if(
            f"Any {name}",
            f"@activity('Read {name}').output.any",
            [make_writer("Save", make_file("raw", name))],
            after=[f"Read {name}"],
        ),
        *more,
    ]


def build_wait_chain(count):
    return [make_activity(f"Wait {index}", "Wait", [f"Wait {index - 1}"] if index else []) for index in range(count)]


def test_names_values_and_the_order_in_the_file_are_masked(detect_clones):
    (group,) = detect_clones(
        A=make_pipeline(*build_load_activities("orders")),
        B=make_pipeline(*reversed(build_load_activities("items"))),
        C=make_pipeline(),
        D=make_pipeline(),
    )
    assert (get_member_names(group), group["activities_saved"]) == (["A", "B"], 3)
    assert group["differences"] == [
        {
            "settings": [
                {"activity": "Read orders", "setting": "input.table"},
                {"activity": "Save", "setting": "output.folder"},
            ],
            "distinct": 2,
            "values": ["orders", "items"],
        }
    ]


def test_dependencies_their_conditions_and_branch_sides_are_structure(detect_clones):
    first, second = build_wait_chain(2)
    on_failure = second | {"dependsOn": [{"activity": "Wait 0", "dependencyConditions": ["Failed"]}]}
    assert not detect_clones(
        Chain=make_pipeline(first, second),
        Parallel=make_pipeline(first, second | {"dependsOn": []}),
        Handler=make_pipeline(first, on_failure),
        Cycle=make_pipeline(make_activity("Wait 0", "Wait", ["Wait 1"]), second),
        Then=make_pipeline(make_if("If", "@x()", then=[first])),
        Else=make_pipeline(make_if("If", "@x()", otherwise=[first])),
    )


def test_a_near_clone_joins_the_more_common_structure_and_a_more_distant_one_does_not(detect_clones):
    fail = make_activity("Stop", "Fail")
    (group,) = detect_clones(
        Adds=make_pipeline(*build_wait_chain(10), fail),
        B=make_pipeline(*build_wait_chain(10)),
        C=make_pipeline(*build_wait_chain(10)),
        Lacks=make_pipeline(*build_wait_chain(8)),
        Far=make_pipeline(*build_wait_chain(13)),
    )
    members = [(member["pipeline"], member["exact"], member["adds"], member["lacks"]) for member in group["members"]]
    assert members == [
        ("B", True, [], []),
        ("C", True, [], []),
        ("Adds", False, ["Stop"], []),
        ("Lacks", False, [], ["Wait 8", "Wait 9"]),
    ]
    assert group["activities_saved"] == 28
    assert "  near: Adds adds Stop" in format_clone_overview([group])


def test_loops_are_found_and_what_repeats_inside_them_counts_once(detect_clones):
    def build_loop(index):
        both = make_if(f"If {index}", "@item()", [make_call(f"Yes {index}", "X")], [make_call(f"No {index}", "Y")])
        return make_for_each(f"Loop {index}", "@pipeline().parameters.items", both)

    loops, branches = detect_clones(Main=make_pipeline(*map(build_loop, range(6))))
    assert (get_member_names(loops, "activity"), loops["activities_saved"]) == (
        [f"Loop {index}" for index in range(6)],
        20,
    )
    assert (get_member_names(branches, "branch"), branches["activities_saved"]) == (["true", "false"], 1)
    assert branches["differences"][0]["values"] == ["X", "Y"]


def test_parameter_defaults_are_differences(detect_clones):
    (group,) = detect_clones(
        **{name: make_pipeline(*build_wait_chain(1), parameters={"region": name}) for name in ("east", "west")}
    )
    assert list(format_clone_group(group))[-3:] == ["parameters.region", "  east  east", "  west  west"]


def test_only_selected_pipelines_are_compared(example, shop):
    assert get_member_names(find_clones(shop)[0]) == ["LoadCustomers", "LoadOrders", "LoadProducts"]
    assert get_member_names(find_clones(analyse(example, exclude="LoadOrders"))[0]) == ["LoadCustomers", "LoadProducts"]


def test_no_secret_reaches_clones_or_the_brief(tmp_path):
    def build_pipeline_with_secrets(index):
        secret = f"{SECRET}{'x' * index}"
        arguments = {
            "password": secret,
            "wrapped": {"type": "SecureString", "value": secret},
            "declared": secret,
            "forwarded": secret,
            "address": f"https://example.org/{secret}",
            "text": f"select '{secret}' from t",
            "options": f"Server=a;Pwd={secret}",
            "generated": f"a1b2c3d4e5{secret}",
            "region": f"region{index}",
        }
        web = {"url": f"https://example.org/{secret}", "headers": {"x": secret}, "body": secret}
        body = make_pipeline(
            make_activity("Web", "WebActivity", **web),
            make_lookup("Sql", make_table("a", "b"), sqlReaderQuery=f"SELECT '{secret}' FROM a.b"),
            make_lookup("Rest", make_ref("Feed", path=secret, page="@pipeline().parameters.page")),
            make_activity("Set", "SetVariable", variableName="v", value=secret),
            make_call("Call", "Callee", **arguments),
            parameters={"apiKey": secret, "page": secret},
            variables={"v": secret},
        )
        return body | {"description": [f"The API key is {secret}", f"Posts to https://example.org/{secret}"][index]}

    callee = make_pipeline(make_activity("Post", "WebActivity", body="@pipeline().parameters.forwarded"))
    callee["parameters"] = {"declared": {"type": "SecureString"}, "forwarded": {"type": "string"}}
    analysis = analyse(
        save_template(
            tmp_path,
            make_factory({"A": build_pipeline_with_secrets(0), "B": build_pipeline_with_secrets(1), "Callee": callee}),
        )
    )
    shown = json.dumps([find_clones(analysis), build_brief(analysis), build_brief(analysis, ["A", "B"])])
    assert SECRET not in shown
    assert all(text in shown for text in ("region1", "headers", "Posts to https://example.org"))


def test_the_command_shows_one_group(cli, example):
    assert "  LoadOrders     erp/orders\n" in cli("clones", example, "--group", "c1").stdout
