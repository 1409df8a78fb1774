import pytest
from builders import (
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_file,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
    set_variable,
)

from flowx_rules import FlowxError

UNKNOWN_CONDITION = "@equals(dayOfWeek(utcNow()), 1)"
VARIABLE_TABLE = make_table("stg", "@variables('t')")


def test_variable_has_latest_preceding_assignment(derive):
    activities = [
        make_writer("Early", VARIABLE_TABLE),
        set_variable("First", "t", "a", after=["Early"]),
        make_writer("Middle", VARIABLE_TABLE, after=["First"]),
        set_variable("Second", "t", "b", after=["Middle"]),
        make_writer("Late", VARIABLE_TABLE, after=["Second", "Early"]),
    ]
    result = derive({"P": make_pipeline(*activities, variables={"t": "start"})})
    assert [result.list_locations("writes", name) for name in ("Early", "Middle", "Late")] == [
        ["stg.start"],
        ["stg.a"],
        ["stg.b"],
    ]


def test_variables_of_one_branch_stay_correlated(derive):
    def build_setters(schema, name):
        return [set_variable(f"{name} s", "s", schema), set_variable(f"{name} t", "t", name)]

    activities = [
        make_if("Which", UNKNOWN_CONDITION, build_setters("sales", "orders"), build_setters("hr", "staff")),
        make_writer("Write", make_table("@variables('s')", "@variables('t')"), after=["Which"]),
    ]
    result = derive({"P": make_pipeline(*activities, variables={"s": None, "t": None})})
    assert result.list_locations("writes", "Write") == ["hr.staff", "sales.orders"]


def test_until_counter_is_widened(derive):
    body = [
        make_writer("Page", make_file("raw", "pages", "@{variables('n')}.json")),
        set_variable("Next", "next", "@string(add(int(variables('n')), 1))", after=["Page"]),
        set_variable("Keep", "n", "@variables('next')", after=["Next"]),
    ]
    loop = make_activity("Pages", "Until", expression=UNKNOWN_CONDITION, activities=body)
    result = derive({"P": make_pipeline(loop, variables={"n": "0", "next": "0"})})
    assert result.list_locations("writes", "Page") == ["raw/pages/<P>.json"]


def test_iteration_reads_previous_assignment(derive):
    body = [make_writer("Write", VARIABLE_TABLE), set_variable("Set", "t", "later", after=["Write"])]
    loop = make_activity("Again", "Until", expression=UNKNOWN_CONDITION, activities=body)
    assert derive({"P": make_pipeline(loop, variables={"t": "first"})}).list_locations("writes", "Write") == [
        "stg.first",
        "stg.later",
    ]


def test_loop_iterates_over_appended_items(derive):
    append = make_activity("Add", "AppendVariable", variableName="names", value="@concat('t_', item())")
    activities = [
        make_for_each("Fill", "@createArray('a', 'b')", append),
        make_for_each("Use", "@variables('names')", make_writer("Write", make_table("stg", "@item()")), after=["Fill"]),
    ]
    assert derive({"P": make_pipeline(*activities, variables={"names": []})}).list_locations("writes", "Write") == [
        "stg.t_a",
        "stg.t_b",
    ]


def test_a_filter_over_known_items_is_applied(derive):
    activities = [
        make_activity("Keep", "Filter", items="@pipeline().parameters.jobs", condition="@item().on"),
        make_for_each(
            "Loop",
            "@activity('Keep').output.value",
            make_writer("Write", make_table("stg", "@item().t")),
            after=["Keep"],
        ),
    ]
    jobs = [{"t": "a", "on": True}, {"t": "b", "on": False}]
    result = derive(
        {"P": make_pipeline(*activities, parameters={"jobs": []})}, triggers={"T": make_schedule("P", jobs=jobs)}
    )
    assert result.list_locations("writes", "Write") == ["stg.a"]


@pytest.mark.parametrize(
    ("mode", "expected_activities"), [("full", {"Full"}), ("other", {"Else"}), ("FULL", {"Full", "Else"})]
)
def test_known_switch_selects_case_and_reports_others(derive, mode, expected_activities):
    cases = [{"value": "full", "activities": [make_writer("Full", make_table("stg", "a"))]}]
    switch = make_activity(
        "Mode",
        "Switch",
        on="@pipeline().parameters.mode",
        cases=cases,
        defaultActivities=[make_writer("Else", make_table("stg", "b"))],
    )
    result = derive(
        {"P": make_pipeline(switch, parameters={"mode": None})}, triggers={"T": make_schedule("P", mode=mode)}
    )
    assert {row["A"] for row in result.analysis.query("writes(_, A, _)")} == expected_activities
    assert result.blind_spots == {(name, "never_reached") for name in {"Full", "Else"} - expected_activities}


def test_boolean_string_selects_branch(derive):
    branches = make_if(
        "If",
        "@pipeline().parameters.on",
        [make_writer("Yes", make_table("a", "a"))],
        [make_writer("No", make_table("a", "b"))],
    )
    result = derive(
        {"P": make_pipeline(branches, parameters={"on": True})}, triggers={"T": make_schedule("P", on="false")}
    )
    assert result.blind_spots == {("Yes", "never_reached")}


def test_a_return_value_flows_back_to_the_caller(derive):
    value = [{"key": "name", "value": {"type": "Expression", "content": "@concat('t_', pipeline().parameters.x)"}}]
    child = make_pipeline(set_variable("Return", "pipelineReturnValue", value), parameters={"x": None})
    name = "@activity('Ask').output.pipelineReturnValue.name"
    parent = make_pipeline(
        make_call("Ask", "Child", x="a"), make_writer("Write", make_table("stg", name), after=["Ask"])
    )
    assert derive({"Parent": parent, "Child": child}).list_locations("writes", "Write") == ["stg.t_a"]


def test_a_secure_string_is_a_slot(derive):
    body = make_pipeline(make_writer("Write", make_table("stg", "@pipeline().parameters.t")))
    body["parameters"] = {"t": {"type": "SecureString", "defaultValue": "canary"}}
    result = derive({"P": body}, triggers={"T": make_schedule("P", t="canary")})
    assert result.list_locations("writes", "Write") == ["stg.<P>"]


def test_an_empty_default_is_not_assumed(derive):
    load = make_pipeline(
        make_writer("Write", make_file("raw", "@pipeline().parameters.dir", "a.csv")), parameters={"dir": ""}
    )
    assert derive({"Load": load, "Use": make_pipeline(make_lookup("Read", make_file("raw", "", "a.csv")))}).edges == []


def test_doubled_argument_is_widened(derive):
    doubled = "@concat(pipeline().parameters.x, pipeline().parameters.x)"
    pipelines = {
        f"L{n}": make_pipeline(make_call("Go", f"L{n + 1}", x=doubled), parameters={"x": None}) for n in range(40)
    }
    pipelines["L40"] = make_pipeline(
        make_writer("Write", make_file("raw", "in", "@pipeline().parameters.x")), parameters={"x": None}
    )
    result = derive(pipelines, triggers={"T": make_schedule("L0", x="ab")})
    assert result.list_locations("writes", "Write") == ["raw/in/<P>"]
    assert any("a value longer than" in warning for warning in result.analysis.warnings)


def build_metadata_driven_load():
    body = make_if("On", "@equals(item().enabled, 1)", [make_writer("Write", make_table("@item().s", "@item().t"))])
    loop = make_for_each("Loop", "@activity('Rows').output.value", body, after=["Rows"])
    return {"Load": make_pipeline(make_lookup("Rows", make_table("ctl", "jobs")), loop)}


def test_supplied_rows_resolve_a_loop_and_its_conditions(derive, tmp_path):
    assert derive(build_metadata_driven_load()).analysis.query("needs_rows(_, A, _, Lookup)") == [
        {"A": "Write", "Lookup": "Rows"}
    ]
    (tmp_path / "rows.csv").write_text("S;T;Enabled\r\nsales;orders;1\r\nhr;staff;0\r\n")
    result = derive(build_metadata_driven_load(), options={"rows": {"load/rows": tmp_path / "rows.csv"}})
    assert result.list_locations("writes", "Write") == ["sales.orders"]


def test_rows_for_a_misspelt_lookup_get_a_suggestion(derive):
    with pytest.raises(FlowxError, match="did you mean `Load/Rows`"):
        derive(build_metadata_driven_load(), options={"rows": {"Load/Row": "rows.csv"}})


def test_a_post_to_create_run_is_a_call_that_does_not_wait(derive):
    url = "https://management.azure.com/subscriptions/1/factories/shop/pipelines/child/createRun?api-version=1"
    result = derive(
        {
            "Parent": make_pipeline(make_activity("Post", "WebActivity", url=url, method="POST")),
            "Child": make_pipeline(),
        }
    )
    [edge] = result.lineage["control_edges"]
    assert (edge["callee_pipeline"], edge["wait_on_completion"], edge["resolved"]) == ("Child", False, True)


def test_an_unparsable_expression_is_a_warning_and_a_blind_spot(derive):
    result = derive({"P": make_pipeline(make_writer("Write", make_table("stg", "@concat('canary'")))})
    assert result.blind_spots == {("Write", "unparsable_expression")}
    assert result.analysis.warnings == ["export.json: P/Write: an expression cannot be parsed: it ends too early"]


@pytest.mark.parametrize(
    ("written_columns", "read_columns", "is_matched"),
    [
        ("target name", "top 5 name = c.target", True),
        ("target as name", "source as name", False),
        ("upper(c.target) name", "upper(target) as [name]", True),
        ("upper(target) name", "upper(source) name", False),
    ],
)
def test_lookup_column_is_identified_through_alias(derive, written_columns, read_columns, is_matched):
    def build_loop(columns, loop_body):
        rows = make_lookup("Rows", make_table("ctl", "t"), sqlReaderQuery=f"select {columns} from ctl.t c")
        return make_pipeline(rows, make_for_each("Each", "@activity('Rows').output.value", loop_body, after=["Rows"]))

    location = make_table("dbo", "@item().name")
    result = derive(
        {
            "A": build_loop(written_columns, make_writer("Write", location)),
            "B": build_loop(read_columns, make_lookup("Read", location)),
        }
    )
    assert result.edges == (["Write > Read: binding"] if is_matched else [])


def test_equal_alternatives_merge_and_stay_correlated(derive):
    def build_choice(number):
        return f"if(equals(pipeline().parameters.p, {number}), 'a', 'b')"

    def build_first_choice(numbers):
        return f"@substring(concat({','.join(map(build_choice, numbers))}), 0, 1)"

    activities = [
        set_variable("One", "one", build_first_choice(range(6))),
        set_variable("Two", "two", build_first_choice(range(6, 12)), after=["One"]),
        make_writer(
            "Write", make_table("s", f"@concat(variables('one'), variables('two'), {build_choice(0)})"), after=["Two"]
        ),
    ]
    result = derive({"P": make_pipeline(*activities, parameters={"p": None}, variables={"one": None, "two": None})})
    assert (result.list_locations("writes", "Write"), result.blind_spots) == (
        ["s.aaa", "s.aba", "s.bab", "s.bbb"],
        set(),
    )


def test_unset_string_variable_is_empty(derive):
    activities = [
        make_if("If", UNKNOWN_CONDITION, [set_variable("Set", "suffix", "_old")]),
        make_writer("Write", make_table("stg", "stock@{variables('suffix')}"), after=["If"]),
    ]
    result = derive({"P": make_pipeline(*activities, variables={"suffix": None})})
    assert result.list_locations("writes", "Write") == ["stg.stock", "stg.stock_old"]


@pytest.mark.parametrize(("setter_after", "expected"), [(["Write"], "stg.a"), ([], "stg.a<P>")])
def test_unset_variable_is_unknown_if_setter_is_concurrent(derive, setter_after, expected):
    activities = [
        make_writer("Write", make_table("stg", "a@{variables('t')}")),
        set_variable("Set", "t", "b", after=setter_after),
    ]
    assert derive({"P": make_pipeline(*activities, variables={"t": None})}).list_locations("writes", "Write") == [
        expected
    ]


@pytest.mark.parametrize(
    ("default_activities", "expected"), [([], ["stg.<P>", "stg.a"]), ([make_activity("Fail", "Fail")], ["stg.a"])]
)
def test_switch_without_match_gives_no_empty_value(derive, default_activities, expected):
    cases = [{"value": "a", "activities": [set_variable("Set", "t", "a")]}]
    switch = make_activity("Switch", "Switch", on="@guid()", cases=cases, defaultActivities=default_activities)
    result = derive(
        {"P": make_pipeline(switch, make_writer("Write", VARIABLE_TABLE, after=["Switch"]), variables={"t": None})}
    )
    assert result.list_locations("writes", "Write") == expected


def test_variable_default_is_evaluated(derive):
    variables = {"t": "@concat('sales_', pipeline().parameters.area)"}
    load = make_pipeline(make_writer("Write", VARIABLE_TABLE), parameters={"area": None}, variables=variables)
    assert derive({"P": load}, triggers={"T": make_schedule("P", area="eu")}).list_locations("writes", "Write") == [
        "stg.sales_eu"
    ]


def test_concurrent_assignments_are_both_possible(derive):
    activities = [
        set_variable("A", "t", "a"),
        set_variable("B", "t", "b"),
        make_writer("Write", VARIABLE_TABLE, ["A", "B"]),
    ]
    assert derive({"P": make_pipeline(*activities, variables={"t": "x"})}).list_locations("writes", "Write") == [
        "stg.a",
        "stg.b",
    ]


def test_missing_column_in_supplied_rows_is_blind_spot(derive, tmp_path):
    (tmp_path / "rows.csv").write_text("s,table,enabled\nsales,orders,1\n")
    result = derive(build_metadata_driven_load(), options={"rows": {"Load/Rows": tmp_path / "rows.csv"}})
    details = [spot["detail"] for spot in result.lineage["blind_spots"] if spot["reason"] == "missing_column"]
    assert details == ["the rows of Load/Rows have no column `t`"]


def test_each_loop_iteration_is_one_transfer(derive):
    body = make_copy("Copy", make_table("src", "@item()"), make_table("stg", "@item()"))
    result = derive({"P": make_pipeline(make_for_each("Loop", "@createArray('a', 'b')", body))})
    rows = result.analysis.query("transfer_edge(_, _, _R, _W), signature(_R, Read), signature(_W, Written)")
    assert sorted((row["Read"], row["Written"]) for row in rows) == [("src.a", "stg.a"), ("src.b", "stg.b")]


def test_ambiguous_secret_parameter_still_names_key_vault_secret(derive):
    secret = {"type": "AzureKeyVaultSecret", "store": make_ref("Vault"), "secretName": "@linkedService().dbSecret"}
    services = {
        "Vault": {"type": "AzureKeyVault", "typeProperties": {"baseUrl": "https://shop.vault.azure.net"}},
        "Db": {"type": "AzureSqlDatabase", "typeProperties": {"connectionString": secret}},
    }
    datasets = {
        "Orders": make_dataset("AzureSqlTable", make_ref("Db", dbSecret="sales-db"), schema="dbo", table="orders")
    }
    result = derive(
        {"P": make_pipeline(make_writer("Write", make_ref("Orders")))}, linkedServices=services, datasets=datasets
    )
    stores = result.analysis.query("writes(_, _, _L), location(_L, Store, _)")
    assert stores == [{"Store": "keyvault://shop/sales-db"}]


def test_variable_default_with_expression_differs_between_invocations(derive):
    callee = make_pipeline(
        make_writer("Write", make_table("@variables('s')", "@variables('t')")),
        parameters={"name": None},
        variables={"s": "stg", "t": "@pipeline().parameters.name"},
    )
    caller = make_pipeline(make_call("A", "Load", name="a"), make_call("B", "Load", name="b"))
    assert derive({"Load": callee, "Main": caller}).list_locations("writes", "Write") == ["stg.a", "stg.b"]
