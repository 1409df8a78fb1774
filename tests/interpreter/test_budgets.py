"""The slice keeps the number of invocations small, and the budgets bound what remains."""

import pytest
from builders import (
    make_activity,
    make_call,
    make_file,
    make_for_each,
    make_pipeline,
    make_schedule,
    make_table,
    make_writer,
    set_variable,
)

from flowx_rules.interpreter import limits
from flowx_rules.interpreter.literal_slicing import parse_sql_template
from flowx_rules.languages.pipeline_expressions import parse_expression

PARAMETER = "pipeline().parameters.x"
FOUR_ITEMS = "@createArray('a', 'b', 'c', 'd')"
WRITER = make_pipeline(make_writer("Write", make_table("stg", f"@{PARAMETER}")), parameters={"x": None})


def set_budget(monkeypatch, name, reserved, shared):
    monkeypatch.setattr(limits, f"RESERVED_{name}", reserved)
    monkeypatch.setattr(limits, f"SHARED_{name}", shared)


def build_script(text):
    return make_activity("Script", "Script", service="Warehouse", scripts=[{"text": text}])


@pytest.mark.parametrize(
    ("template", "is_significant"),
    [
        ("INSERT INTO ops.log VALUES ('it''s {}')", False),
        ("-- it's a comment\nUPDATE [it's] SET note = N'{}'", False),
        ("EXEC ops.log @note = '{}'", False),
        ("ALTER SESSION SET timezone = 'UTC'; INSERT INTO log (url, n) VALUES (now(), {})", False),
        ("CALL ops.check(['{}'])", False),
        ("INSERT INTO t VALUES ((SELECT a, b FROM {}))", True),
        ("SELECT * FROM read_files('{}')", True),
        ("CREATE TABLE t LOCATION '{}'", True),
        ("SELECT 'a' FROM {}", True),
        ("SELECT * FROM t WHERE {}", True),
        ("EXEC('TRUNCATE TABLE {}')", True),
        ("EXEC sp_executesql N'TRUNCATE TABLE {}'", True),
        ("DECLARE @sql varchar(99) = 'TRUNCATE TABLE {}'; EXEC (@sql)", True),
        ("SELECT * FROM OPENROWSET(BULK '{}', FORMAT = 'csv') AS r", True),
        ("COPY INTO t FROM '{}'", True),
        ("SELECT * FROM IDENTIFIER('{}')", True),
        ("<fetch><entity name='{}'/></fetch>", True),
    ],
)
def test_value_in_sql_literal_is_significant_only_if_it_can_name_location(template, is_significant):
    parsed = parse_sql_template(parse_expression(template.format(f"@{{{PARAMETER}}}")))
    assert bool(parsed.code_parts) == is_significant


def test_literal_argument_of_defined_procedure_is_followed(derive, tmp_path_factory):
    definition = tmp_path_factory.mktemp("sql") / "load.sql"
    definition.write_text("CREATE PROCEDURE etl.load @t sysname AS EXEC('INSERT INTO stg.' + @t + ' VALUES (1)')")
    parent = make_pipeline(
        make_call("Call", "Runner", x="EXEC etl.load @t = '@{pipeline().parameters.t}'"), parameters={"t": None}
    )
    pipelines = {"Parent": parent, "Runner": make_pipeline(build_script(f"@{PARAMETER}"), parameters={"x": None})}
    result = derive(
        pipelines, options={"sql": {"Warehouse": definition}}, triggers={"T": make_schedule("Parent", t="a")}
    )
    assert result.list_locations("writes", "Script") == ["stg.a"]


def test_conditions_in_logged_values_add_no_paths(derive, monkeypatch):
    set_budget(monkeypatch, "PATHS", reserved=0, shared=0)
    script = build_script(f"INSERT INTO ops.log VALUES (@{{if(equals({PARAMETER}, null), 0, {PARAMETER})}})")
    result = derive({"P": make_pipeline(script, parameters={"x": None})})
    assert (result.list_locations("writes", "Script"), result.blind_spots) == (["ops.log"], set())


def test_logged_values_spend_no_budget(derive, monkeypatch):
    set_budget(monkeypatch, "INVOCATIONS", reserved=2, shared=0)
    set_budget(monkeypatch, "ITERATIONS", reserved=0, shared=0)
    statement = "INSERT INTO ops.log VALUES ('@{item()}')"
    parent = make_pipeline(make_for_each("Loop", FOUR_ITEMS, make_call("Call", "Runner", x=statement)))
    result = derive({"Parent": parent, "Runner": make_pipeline(build_script(f"@{PARAMETER}"), parameters={"x": None})})
    assert (result.list_locations("writes", "Script"), result.blind_spots) == (["ops.log"], set())


def test_exhausted_invocation_budget_affects_only_its_pipeline(derive, monkeypatch):
    set_budget(monkeypatch, "INVOCATIONS", reserved=2, shared=0)
    pipelines = {
        "A": make_pipeline(make_for_each("Loop", FOUR_ITEMS, make_call("Many", "Child", x="@item()"))),
        "B": make_pipeline(make_call("One", "Child", x="z")),
        "Child": WRITER,
    }
    result = derive(pipelines)
    assert result.list_locations("writes", "Write") == ["stg.<P>", "stg.a", "stg.b", "stg.z"]
    assert [name for name, reason in result.blind_spots if reason == "limit"] == ["Many"]


def test_pipeline_leaves_half_of_shared_budget(derive, monkeypatch):
    set_budget(monkeypatch, "ITERATIONS", reserved=0, shared=10)

    def build_loop(name):
        return make_for_each(f"Loop {name}", FOUR_ITEMS, make_writer(name, make_table(name, "@item()")))

    result = derive({"A": make_pipeline(*map(build_loop, "abc")), "B": make_pipeline(build_loop("z"))})
    assert [len(result.list_locations("writes", name)) for name in "abcz"] == [4, 1, 1, 4]


def test_exhausted_path_budget_affects_only_its_pipeline(derive, monkeypatch):
    set_budget(monkeypatch, "PATHS", reserved=4, shared=0)

    def build_writer(name, choice_count):
        choices = [f"@{{if(equals({PARAMETER}, {index}), 'a', 'b')}}" for index in range(choice_count)]
        return make_pipeline(make_writer(name, make_table("s", "".join(choices))), parameters={"x": None})

    result = derive({"A": build_writer("Many", 4), "B": build_writer("Few", 1)})
    assert result.list_locations("writes", "Few") == ["s.a", "s.b"]
    assert [name for name, reason in result.blind_spots if reason == "limit"] == ["Many"]


def test_doubled_slots_are_widened(derive):
    doubled = f"@concat({PARAMETER}, '/', {PARAMETER})"
    pipelines = {
        f"L{n}": make_pipeline(make_call("Call", f"L{n + 1}", x=doubled), parameters={"x": None}) for n in range(9)
    }
    pipelines["L9"] = make_pipeline(
        make_writer("Write", make_file("raw", f"@{PARAMETER}", "a.csv")), parameters={"x": None}
    )
    result = derive(pipelines)
    assert result.list_locations("writes", "Write") == ["raw/<P>/a.csv"]
    assert ("Call", "limit") in result.blind_spots


def test_long_variable_chain_is_followed(derive):
    setters = [set_variable(f"S{n}", f"v{n}", f"@variables('v{n - 1}')", after=[f"S{n - 1}"]) for n in range(1, 1200)]
    first = set_variable("S0", "v0", f"@{PARAMETER}")
    last = make_writer("Write", make_table("stg", "@variables('v1199')"), after=["S1199"])
    load = make_pipeline(first, *setters, last, parameters={"x": None}, variables={f"v{n}": None for n in range(1200)})
    assert derive({"P": load}, triggers={"T": make_schedule("P", x="a")}).list_locations("writes", "Write") == ["stg.a"]
