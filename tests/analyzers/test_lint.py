import json
import re

import pytest
from builders import (
    LAKE,
    WAREHOUSE,
    make_activity,
    make_call,
    make_copy,
    make_dataset,
    make_factory,
    make_file,
    make_for_each,
    make_if,
    make_lookup,
    make_pipeline,
    make_ref,
    make_schedule,
    make_table,
    make_writer,
    save_template,
    set_variable,
)

from flowx_rules import analyse
from flowx_rules.analyzers.lint import find_unknown_silenced_ids, findings, format_subject, load_checks
from flowx_rules.errors import FlowxError
from flowx_rules.rule_loader import read_built_in_rules

A = make_table("dw", "a")
UNKNOWN = "@equals(rand(0, 2), 1)"
ITEMS = "@pipeline().globalParameters.items"
WRITER_AND_READER = {"Writer": make_pipeline(make_writer("W", A)), "Reader": make_pipeline(make_lookup("R", A))}
UNUSED_DATASET = make_dataset("AzureSqlTable", "Warehouse")

CHECK_FILES = ("lint_data.dl", "lint_definitions.dl", "lint_misses.dl")


def build_case(*activities, definitions=None, **others):
    return {"Main": make_pipeline(*activities), **others}, definitions


def build_flow_activity(name):
    return make_activity("Run", "ExecuteDataFlow", dataflow=make_ref(name))


def run_on_failure(step, other):
    return step | {"dependsOn": [{"activity": other, "dependencyConditions": ["Failed"]}]}


def write_daily_file(name):
    return make_writer("W", make_file("out", "daily", name))


def build_vault_service(vault):
    secret = {"type": "AzureKeyVaultSecret", "store": make_ref(vault), "secretName": "s"}
    return {"type": "AzureSqlDatabase", "typeProperties": {"connectionString": secret}}


def build_second_store_case(service, *others):
    """Write a table in the warehouse, and read one of that name through another linked service."""
    orders = make_dataset("AzureSqlTable", "Second", schema="dw", table="a")
    definitions = {"linkedServices": {"Second": service}, "datasets": {"Orders": orders}}
    return build_case(make_writer("W", A), make_lookup("R", make_ref("Orders")), *others, definitions=definitions)


def build_parameterized_pipeline(step):
    return make_pipeline(step, parameters={"name": None})


NAMED = make_table("dw", "@pipeline().parameters.name")
PARAMETERIZED = {
    "Put": build_parameterized_pipeline(make_writer("W", NAMED)),
    "Get": build_parameterized_pipeline(make_lookup("R", NAMED)),
}
FLOWS = {"dataflows": {"Flow": {"type": "MappingDataFlow", "typeProperties": {}}}}


def build_deep_case(depth):
    chain = {f"Link{index}": make_pipeline(make_call("Next", f"Link{index + 1}")) for index in range(1, depth)}
    chain[f"Link{depth}"] = make_pipeline(make_writer("W", A))
    return build_case(make_call("Next", "Link1"), Reader=make_pipeline(make_lookup("R", A)), **chain)


# For each id: the subject of the finding, a factory that has it, and near misses that do not.
CASES = {
    "deep-call-chain": ("Link101", build_deep_case(101), build_deep_case(100)),
    "missing-pipeline": (
        "Main/Go",
        build_case(make_call("Go", "Gone")),
        build_case(make_call("Go", "OTHER"), Other=make_pipeline()),
        build_case(make_call("Go", "Gone") | {"state": "Inactive"}),
    ),
    "missing-dataset": (
        "Main/R",
        build_case(make_lookup("R", make_ref("Gone"))),
        build_case(make_lookup("R", make_ref("FEED"))),
    ),
    "missing-data-flow": (
        "Main/Run",
        build_case(build_flow_activity("Gone")),
        build_case(build_flow_activity("Flow"), definitions=FLOWS),
    ),
    "malformed-expression": (
        "Main/Set",
        build_case(set_variable("Set", "v", "@concat('a'")),
        build_case(set_variable("Set", "v", "@@concat('a'")),
        build_case(set_variable("Set", "v", "mail@example.org")),
    ),
    "call-cycle": (
        "Main/Go",
        build_case(make_call("Go", "Other"), Other=make_pipeline(make_call("Back", "Main"))),
        build_case(make_call("Go", "Other"), make_call("Again", "Other"), Other=make_pipeline()),
    ),
    "undeclared-argument": (
        "Main/Go",
        build_case(make_call("Go", "Put", nmae="a"), **PARAMETERIZED),
        build_case(make_call("Go", "Put", NAME="a"), **PARAMETERIZED),
        build_case(make_call("Go", "Gone", name="a")),
    ),
    "untriggered-pipeline": (
        "Other",
        build_case(Other=make_pipeline(), definitions={"triggers": {"T": make_schedule("Main")}}),
        build_case(
            make_call("Go", "Other"), Other=make_pipeline(), definitions={"triggers": {"T": make_schedule("Main")}}
        ),
        build_case(Other=make_pipeline()),
    ),
    "unused-dataset": (
        "Spare",
        build_case(definitions={"datasets": {"Spare": UNUSED_DATASET}}),
        build_case(make_lookup("R", make_ref("spare")), definitions={"datasets": {"Spare": UNUSED_DATASET}}),
    ),
    "unused-data-flow": (
        "Flow",
        build_case(definitions=FLOWS),
        build_case(build_flow_activity("Flow"), definitions=FLOWS),
    ),
    "unused-linked-service": (
        "Vault",
        build_case(definitions={"linkedServices": {"Vault": LAKE, "Warehouse": build_vault_service("Vault")}}),
        build_case(
            make_lookup("R", A),
            definitions={"linkedServices": {"Vault": LAKE, "Warehouse": build_vault_service("Vault")}},
        ),
    ),
    "parallel-race": (
        "Reader/R",
        build_case(make_call("Write", "Writer"), make_call("Read", "Reader"), **WRITER_AND_READER),
        build_case(
            make_call("Write", "Writer"),
            make_activity("X", "Wait", ["Write"]),
            make_call("Read", "Reader", ["X"]),
            **WRITER_AND_READER,
        ),
        build_case(
            make_for_each("Each", [1], make_call("Write", "Writer")),
            make_call("Read", "Reader", ["Each"]),
            **WRITER_AND_READER,
        ),
        build_case(
            make_if("If", UNKNOWN, [make_call("Write", "Writer")], [make_call("Read", "Reader")]), **WRITER_AND_READER
        ),
        build_case(
            make_activity("X", "Wait"),
            make_call("Write", "Writer", ["X"]),
            run_on_failure(make_call("Read", "Reader"), "X"),
            **WRITER_AND_READER,
        ),
        build_case(**WRITER_AND_READER),
    ),
    "no-wait-race": (
        "Reader/R",
        build_case(
            make_call("Write", "Writer", wait=False), make_call("Read", "Reader", ["Write"]), **WRITER_AND_READER
        ),
        build_case(
            make_call("Write", "Writer"), make_call("Read", "Reader", ["Write"], wait=False), **WRITER_AND_READER
        ),
        build_case(
            make_call("Write", "Writer", wait=False),
            make_activity("Poll", "Until", ["Write"], expression=UNKNOWN),
            make_call("Read", "Reader", ["Poll"]),
            **WRITER_AND_READER,
        ),
    ),
    "loop-overwrite": (
        "Main/W",
        build_case(make_for_each("Each", ITEMS, write_daily_file("all.csv"))),
        build_case(make_for_each("Each", ITEMS, write_daily_file("@{item()}.csv"))),
        build_case(make_for_each("Each", ITEMS, write_daily_file("@{guid()}.csv"))),
        build_case(make_for_each("Each", ITEMS, write_daily_file(""))),
        build_case(make_for_each("Each", ITEMS, write_daily_file("all.csv"), isSequential=True)),
        build_case(make_for_each("Each", ITEMS, make_if("Last", UNKNOWN, [write_daily_file("all.csv")]))),
    ),
    "near-miss": (
        "Main/R",
        build_case(write_daily_file("Order_Lines.csv"), make_lookup("R", make_file("out", "daily", "orderline.csv"))),
        build_case(write_daily_file("orders.csv"), make_lookup("R", make_file("out", "daily", "orders.csv"))),
        build_case(write_daily_file("orders1.csv"), make_lookup("R", make_file("out", "daily", "orders2.csv"))),
        build_case(write_daily_file("orders.csv"), make_lookup("R", make_file("in", "daily", "Orders.csv"))),
    ),
    "maybe-one-store": (
        "Main/R",
        build_second_store_case(build_vault_service("Vault")),
        build_second_store_case(WAREHOUSE),
        build_second_store_case({"type": "AzureSqlDatabase", "typeProperties": {"server": "erp", "database": "erp"}}),
        build_second_store_case(
            build_vault_service("Vault"), make_copy("Move", make_ref("Orders"), make_table("stg", "orders"))
        ),
        build_second_store_case(build_vault_service("Vault"), make_writer("Fill", make_ref("Orders"))),
    ),
}


def list_subjects(analysis, check_id):
    return [format_subject(finding) for finding in findings(analysis) if finding["id"] == check_id]


@pytest.mark.parametrize("check_id", CASES)
def test_a_check_finds_its_case_and_none_of_its_near_misses(analysed, check_id):
    subject, case, *near_misses = CASES[check_id]
    assert subject in list_subjects(analysed(*case), check_id)
    assert [subject in list_subjects(analysed(*near_miss), check_id) for near_miss in near_misses] == [False] * len(
        near_misses
    )


def test_every_check_has_a_case_and_a_remedy(shop):
    checks = load_checks(shop)
    texts = [rule_file.text for name, rule_file in read_built_in_rules().items() if name in CHECK_FILES]
    assert set(re.findall(r'finding_kind\("(.+?)"', "".join(texts))) == CASES.keys()
    assert all(checks[check_id].remedy for check_id in CASES)


@pytest.mark.parametrize(("customers", "expected"), [(3, ["Main/R"]), (4, [])])
def test_table_in_more_than_three_stores_suggests_no_store(analysed, customers, expected):
    names = [f"Customer{number}" for number in range(customers)]
    definitions = {
        "linkedServices": {name: build_vault_service(name) for name in names},
        "datasets": {name: make_dataset("AzureSqlTable", name, schema="dw", table="a") for name in names},
    }
    case = build_case(
        *(make_writer(name, make_ref(name)) for name in names), make_lookup("R", A), definitions=definitions
    )
    assert list_subjects(analysed(*case), "maybe-one-store") == expected


def test_shared_workers_race_only_with_equal_arguments(analysed):
    def build_calls(name):
        return make_call(f"Put {name}", "Put", name=name), make_call(f"Get {name}", "Get", [f"Put {name}"], name=name)

    assert not list_subjects(
        analysed(*build_case(*build_calls("a"), *build_calls("b"), **PARAMETERIZED)), "parallel-race"
    )
    racing = build_case(
        *build_calls("a"), make_call("Put b", "Put", name="b"), make_call("Get b", "Get", name="b"), **PARAMETERIZED
    )
    assert list_subjects(analysed(*racing), "parallel-race") == ["Get/R"]


def test_nested_call_that_does_not_wait_is_a_race(analysed):
    middle = make_pipeline(make_call("Start", "Writer", wait=False))
    case = build_case(
        make_call("Write", "Middle"), make_call("Read", "Reader", ["Write"]), Middle=middle, **WRITER_AND_READER
    )
    assert list_subjects(analysed(*case), "no-wait-race") == ["Reader/R"]


def test_a_loop_overwrites_through_a_callee_unless_an_argument_names_the_file(analysed):
    loop = make_for_each("Each", ITEMS, make_call("Go", "Put", name="@item()"))
    assert list_subjects(
        analysed(*build_case(loop, Put=build_parameterized_pipeline(write_daily_file("all.csv")))), "loop-overwrite"
    ) == ["Put/W"]
    assert not list_subjects(
        analysed(*build_case(loop, Put=build_parameterized_pipeline(write_daily_file("@pipeline().parameters.name")))),
        "loop-overwrite",
    )


def test_a_malformed_expression_is_never_quoted(analysed):
    results = findings(analysed(*build_case(make_activity("Post", "WebActivity", body="@concat('hunter2' oops)"))))
    assert results[0]["id"] == "malformed-expression"
    assert "hunter2" not in str(results)


@pytest.mark.parametrize(
    ("subject", "expected"), [("*", []), ("main", []), ("Main/A [1]", ["Main/B"]), ("Ma", ["Main/A [1]", "Main/B"])]
)
def test_a_fact_silences_findings(analysed, subject, expected):
    rules = f'silence("missing-pipeline", "{subject}").'
    analysis = analysed(*build_case(make_call("A [1]", "Gone"), make_call("B", "Gone")), rules=rules)
    assert list_subjects(analysis, "missing-pipeline") == expected


def test_silencing_an_unknown_id_is_reported(analysed):
    assert find_unknown_silenced_ids(analysed(*build_case(), rules='silence("near-mis", "*").')) == ["near-mis"]


@pytest.mark.parametrize(("fact", "severity"), [("", "warning"), ('finding_kind("no-waits", "error", "T").', "error")])
def test_a_users_rule_adds_a_finding(analysed, fact, severity):
    rules = fact + 'finding("no-waits", P, A, "waits") :- activity(P, A, "Wait").'
    (finding,) = findings(analysed(*build_case(make_activity("Nap", "Wait")), rules=rules), "warning")
    assert (finding["id"], finding["severity"], finding["pipeline"], finding["activity"]) == (
        "no-waits",
        severity,
        "Main",
        "Nap",
    )


def test_an_unknown_severity_is_refused(analysed):
    with pytest.raises(FlowxError, match="must be one of error, warning, note"):
        findings(analysed(*build_case(), rules='finding_kind("mine", "fatal", "T").'))


def test_findings_outside_the_selection_are_omitted(analysed):
    analysis = analysed(
        *build_case(make_call("Go", "Gone"), Other=make_pipeline(make_call("Go", "Gone"))), start_from="Other"
    )
    assert list(map(format_subject, findings(analysis))) == ["Other/Go"]


def test_race_twelve_calls_deep_is_found(analysed):
    callees = [f"Link{index}" for index in range(1, 12)] + ["Writer"]
    chain = {f"Link{index}": make_pipeline(make_call("Next", callee)) for index, callee in enumerate(callees)}
    case = build_case(make_call("Write", "Link0"), make_call("Read", "Reader"), **chain, **WRITER_AND_READER)
    assert list_subjects(analysed(*case), "parallel-race") == ["Reader/R"]


def test_race_with_fifty_calls_to_each_end_is_one_finding(analysed):
    calls = [make_call(f"{callee} {index}", callee) for callee in WRITER_AND_READER for index in range(50)]
    assert list_subjects(analysed(*build_case(*calls, **WRITER_AND_READER)), "parallel-race") == ["Reader/R"]


def test_steps_after_a_failure_handler_do_not_race(analysed):
    handler = run_on_failure(make_activity("Handler", "Wait"), "X")
    retry = make_for_each("Retry", [1], make_lookup("R", A), after=["Handler"])
    case = build_case(make_activity("X", "Wait"), make_writer("W", A, ["X"]), handler, retry)
    assert not list_subjects(analysed(*case), "parallel-race")


def test_pipeline_that_calls_itself_is_a_cycle(analysed):
    assert list_subjects(analysed(*build_case(make_call("Again", "Main"))), "call-cycle") == ["Main/Again"]


def test_callee_of_an_untriggered_pipeline_is_untriggered(analysed):
    triggers = {"triggers": {"T": make_schedule("Main")}}
    case = build_case(Manual=make_pipeline(make_call("Go", "Callee")), Callee=make_pipeline(), definitions=triggers)
    assert list_subjects(analysed(*case), "untriggered-pipeline") == ["Callee", "Manual"]


def test_selection_keeps_the_findings_of_its_triggers_and_datasets(analysed):
    trigger = make_schedule("Main", undeclared=1)
    broken = make_dataset("AzureSqlTable", "Warehouse", table="@concat('a'")
    definitions = {"triggers": {"T": trigger}, "datasets": {"Used": broken, "Other": broken}}
    case = build_case(
        make_lookup("R", make_ref("Used")),
        Other=make_pipeline(make_lookup("R", make_ref("Other"))),
        definitions=definitions,
    )
    assert list(map(format_subject, findings(analysed(*case, start_from="Main"), "warning"))) == ["Used", "T"]


def test_linked_service_of_a_synapse_workspace_is_never_unused(tmp_path):
    template = json.dumps(make_factory({"Main": make_pipeline()})).replace(
        "Microsoft.DataFactory/factories", "Microsoft.Synapse/workspaces"
    )
    assert not list_subjects(analyse(save_template(tmp_path, json.loads(template))), "unused-linked-service")


def test_tables_named_by_unrelated_run_time_values_do_not_race(analysed):
    def build_calls(written_name, read_name):
        return build_case(
            make_call("Put", "Put", name=written_name), make_call("Get", "Get", name=read_name), **PARAMETERIZED
        )

    one, other = "@pipeline().globalParameters.one", "@pipeline().globalParameters.other"
    assert list_subjects(analysed(*build_calls(one, one)), "parallel-race") == ["Get/R"]
    unrelated = analysed(*build_calls(one, other))
    assert unrelated.database.rows("read_edge")
    assert not list_subjects(unrelated, "parallel-race")
