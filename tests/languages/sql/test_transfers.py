import random
import re

import pytest
from sql_helpers import build_catalog, insert_slots, read_cases, render_effects, render_transfers

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql import (
    UnresolvedReason,
    analyze_procedure_call,
    analyze_scripts,
    analyze_sql,
    find_location_parameters,
)

CASES = read_cases("transfers.txt")


def analyze_case(text, dialect):
    definitions, _, script = insert_slots(text).rpartition("-- activity")
    return analyze_sql(script, dialect, build_catalog(definitions, dialect))


@pytest.mark.parametrize(("dialect", "title", "text", "expected"), CASES, ids=[": ".join(case[:2]) for case in CASES])
def test_transfers(dialect, title, text, expected):
    assert render_transfers(analyze_case(text, dialect)) == set(expected.split("; "))


BODY = "BEGIN SELECT 1 INTO n FROM a; IF n > 0 THEN INSERT INTO b VALUES (CASE WHEN 1 THEN 2 END); END IF; END"


@pytest.mark.parametrize(
    ("dialect", "template"),
    [
        ("postgres", "CREATE OR REPLACE PROCEDURE {name}() LANGUAGE plpgsql AS $any$ DECLARE n int; {body} $any$;"),
        ("postgres", "CREATE FUNCTION {name}() RETURNS void AS $$ {body} $$ LANGUAGE plpgsql;"),
        ("snowflake", "CREATE PROCEDURE {name}() RETURNS int LANGUAGE SQL EXECUTE AS CALLER AS $$ {body} $$;"),
        ("snowflake", "CREATE PROCEDURE {name}() RETURNS int AS DECLARE n int; {body};"),
        ("oracle", "CREATE OR REPLACE EDITIONABLE PROCEDURE {name} (x IN NUMBER) IS n NUMBER; {body} {name};\n/\n"),
        ("mysql", "DELIMITER $$\nCREATE DEFINER=`a`@`%` PROCEDURE {name}() {body}$$\nDELIMITER ;\n"),
        ("db2", "CREATE PROCEDURE {name}() LANGUAGE SQL {body};"),
    ],
)
def test_routines_of_other_dialects(dialect, template):
    text = template.format(name="p", body=BODY) + template.format(name="q", body="BEGIN DELETE FROM z; END")
    effects = analyze_sql("CALL p()", dialect, build_catalog(text, dialect))
    assert str(render_effects(effects)).lower() == str({"reads": {"a"}, "writes": {"b"}})


@pytest.mark.parametrize(
    "comment", ["-- create stored procedure", "-- Drop the old view", "/* create */ -- alter table"]
)
def test_comment_before_a_definition_does_not_hide_it(comment):
    catalog = build_catalog(f"{comment}\n\nCREATE OR ALTER PROCEDURE p AS DELETE a")
    assert render_transfers(analyze_procedure_call(("p",), catalog)) == {"clears a"}


def test_transfers_have_the_line_of_their_statement():
    catalog = build_catalog("-- Header\r\nCREATE PROC p AS\r\n/* a\r\nb */ DELETE a\r\nEXEC ('\r\n\r\nDELETE b')")
    positions = [transfer.position for transfer in analyze_procedure_call(("p",), catalog).transfers]
    assert positions == [SourcePosition("db.sql", 4), SourcePosition("db.sql", 5)]


def test_scripts_of_one_activity_share_a_connection():
    texts = ("USE shop SELECT * INTO #w FROM a", "SELECT 'unclosed", "INSERT b SELECT * FROM #w")
    assert render_transfers(analyze_scripts(texts, "tsql")) == {"shop..a > shop..b", "MALFORMED"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("INSERT log VALUES (@a, @b)", set()),
        ("EXEC ('INSERT ' + LEFT(@a, 3) + ' VALUES (''' + @b + ''')')", {"a"}),
        ("EXEC inner_call @b", {"b"}),
        ("IF @a = 'x' DELETE x IF @b = 'start' INSERT log VALUES (1) ELSE UPDATE log SET k = 1", {"a"}),
        ("IF @a IS NULL RETURN DELETE x", set()),
        ("DECLARE @t sysname = IIF(@a = 1, 'x', 'y') EXEC ('DELETE ' + @t)", {"a"}),
        ("SELECT @a = name FROM tables WHERE id = @b EXEC ('DELETE s.' + @a)", {"b"}),
        ("EXEC ('BULK INSERT t FROM ''' + @a + '''')", {"a"}),
        ("EXEC @a @b", {"a", "b"}),
    ],
)
def test_location_parameters(body, expected):
    catalog = build_catalog(
        f"CREATE PROC p @a int, @b int AS {body}\nGO\nCREATE PROC inner_call @t int AS EXEC ('DELETE s.' + @t)"
    )
    assert find_location_parameters(("p",), catalog) == expected


def test_input_rows_feed_only_the_statements_that_use_the_table_parameter():
    catalog = build_catalog("CREATE PROC p @rows dbo.t READONLY AS INSERT a SELECT * FROM @rows INSERT log VALUES (1)")
    assert render_transfers(analyze_procedure_call(("p",), catalog, has_input_rows=True)) == {"@input > a", "> log"}


def test_seed_rows_are_queried_only_for_values_that_reach_a_location():
    queries = []

    def query_rows(query):
        queries.append(query)
        return [("a", "x"), ("b", "y")]

    catalog = build_catalog(
        """CREATE PROC plain AS SELECT @n = n FROM cfg INSERT log VALUES (@n)
        GO
        CREATE PROC looped @group int AS
        DECLARE c CURSOR FOR SELECT source, 'dw.' + c.target AS t FROM cfg c WHERE g = @group
        FETCH c INTO @source, @target EXEC ('INSERT ' + @target + ' SELECT * FROM ' + @source)""",
        query_rows=query_rows,
    )
    assert not analyze_procedure_call(("plain",), catalog).uses_seed_rows
    effects = analyze_procedure_call(("looped",), catalog, frozendict(group="7"))
    assert queries == ["SELECT source, c.target FROM cfg c WHERE g = 7"]
    assert render_transfers(effects) == {"cfg", "a > dw.x", "b > dw.y"}
    assert (effects.uses_seed_rows, effects.inferred_reads) == (True, {("a",), ("b",)})


def test_call_depth_is_limited():
    catalog = build_catalog("".join(f"CREATE PROC p{n} AS DELETE t{n} EXEC p{n + 1}\nGO\n" for n in range(50)))
    effects = analyze_procedure_call(("p0",), catalog)
    assert (len(effects.clears), effects.unresolved) == (32, (UnresolvedReason.TOO_DEEP,))


def test_repeated_calls_are_analyzed_once():
    text = "".join(f"CREATE PROC p{n} AS EXEC p{n + 1} EXEC p{n + 1}\nGO\n" for n in range(30))
    effects = analyze_procedure_call(("p0",), build_catalog(text + "CREATE PROC p30 AS DELETE t"))
    assert render_transfers(effects) == {"clears t"}


def test_analysis_steps_are_limited(monkeypatch):
    monkeypatch.setattr("flowx_rules.languages.sql.limits.ANALYSIS_STEPS", 5000)
    body = "SET @s += 'a' EXEC p{0} @s SET @s += 'b' EXEC p{0} @s"
    catalog = build_catalog("".join(f"CREATE PROC p{n} @s text = '' AS {body.format(n + 1)}\nGO\n" for n in range(30)))
    assert UnresolvedReason.TOO_LONG in analyze_procedure_call(("p0",), catalog).unresolved


def test_mutated_definitions_give_well_formed_transfers():
    generator = random.Random(5)
    texts = [(dialect, re.findall(r"-- activity|<\w+>|\w+|\s+|.", text)) for dialect, _, text, _ in CASES]
    for _ in range(600):
        dialect, tokens = generator.choice(texts)
        tokens = list(tokens)
        for _ in range(generator.randint(1, 4)):
            start, donor = generator.randrange(len(tokens) + 1), generator.choice(texts)[1]
            tokens[start : start + generator.choice([0, 1, 3])] = donor[generator.randrange(len(donor)) :][:3]
        effects = analyze_case("".join(tokens), dialect)
        assert all(transfer.reads or transfer.write for transfer in effects.transfers)
        assert set(effects.result) <= set(effects.reads)
