import random
import re
import subprocess
import sys

import pytest
from sql_helpers import insert_slots, read_cases, render_effects

from flowx_rules.languages.fetchxml import parse_fetchxml_entities
from flowx_rules.languages.kql import analyze_kql
from flowx_rules.languages.sql import FileReference, UnresolvedReason, analyze_sql, parse_spark_sql, split_name
from flowx_rules.symbolic.slots import make_slot

CASES = read_cases("statements.txt")
DIALECTS = sorted({dialect for dialect, *_ in CASES})


def analyze_text(text, dialect):
    return analyze_kql(text) if dialect == "kql" else analyze_sql(text, dialect)


@pytest.mark.parametrize(("dialect", "title", "text", "expected"), CASES, ids=[": ".join(case[:2]) for case in CASES])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_statement_effects(dialect, title, text, expected, newline):
    effects = analyze_text(insert_slots(text).replace("\n", newline), dialect)
    fields = (field.split(" ", 1) for field in expected.split("; ") if field)
    assert render_effects(effects) == {name: set(values.split(", ")) for name, values in fields}


def test_texts_that_differ_only_in_slots_keep_their_slots():
    for first, second in ("a", "b"), ("b", "a"), ("c", "c"):
        effects = analyze_sql(f"INSERT {make_slot(first)} SELECT * FROM s.{make_slot(second)}", "tsql")
        assert (effects.writes, effects.reads) == ([(make_slot(first),)], [("s", make_slot(second))])


def test_unknown_variables_of_two_scripts_are_different_values():
    writes = analyze_sql("EXEC ('INSERT s.' + @t)", "tsql").writes
    assert writes != analyze_sql("EXEC ('SELECT * FROM s.' + @t)", "tsql").reads


@pytest.mark.parametrize(
    ("text", "dialect", "expected"),
    [
        ("[Stg].[Order.Lines]]]", "tsql", ("stg", "order.lines]")),
        (" Db..Order Lines ", "tsql", ("db", "", "order lines")),
        ('Sales."Orders"', "postgres", ("sales", "Orders")),
        ('hr."Emp"', "oracle", ("HR", "Emp")),
        ("`p.Ds.T`", "bigquery", ("p", "Ds", "T")),
        (f"[{make_slot('S.x')}].T_{make_slot('T')}", "tsql", (make_slot("S.x"), f"t_{make_slot('T')}")),
    ],
)
def test_split_name(text, dialect, expected):
    assert split_name(text, dialect) == expected


def test_fetchxml_entities():
    text = f"""<?xml version="1.0"?><fetch {make_slot("top")}><entity name="Account"><attribute name="x"/>
        <!-- <link-entity name="old"> -->
        <link-entity from="a" entityname="no" name = 'new_{make_slot("T")}'/></entity></fetch>"""
    assert parse_fetchxml_entities(text) == ("account", f"new_{make_slot('T')}")
    assert parse_fetchxml_entities("SELECT '<fetch>' FROM account") is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("SELECT * FROM " + "(" * 5000 + "t" + ")" * 5000, UnresolvedReason.TOO_DEEP),
        ("SELECT 1 " * 500_000, UnresolvedReason.TOO_LONG),
        ("BEGIN " * 5000 + "DELETE t", UnresolvedReason.TOO_DEEP),
        ("SET @s = 'SELECT 1;' " + "SET @s = @s + @s " * 80 + "EXEC (@s)", UnresolvedReason.DYNAMIC),
        (
            "SET @s = '' " + "".join(f"IF @a{n} = 1 SET @s += ' DELETE t{n}' " for n in range(80)) + "EXEC (@s)",
            UnresolvedReason.DYNAMIC,
        ),
    ],
    ids=["brackets", "length", "blocks", "doubling", "branches"],
)
def test_exceeded_limit_is_reported(text, reason):
    assert reason in analyze_sql(text, "tsql").unresolved


def test_deepest_allowed_nesting_is_read():
    assert analyze_sql("SELECT * FROM (" * 100 + "SELECT * FROM t" + ") q" * 100, "tsql").reads == [("t",)]


def test_mutated_text_gives_well_formed_effects():
    generator = random.Random(3)
    texts = [re.findall(r"\w+|\s+|.", insert_slots(text)) for _, _, text, _ in CASES]
    for _ in range(1500):
        tokens = list(generator.choice(texts))
        for _ in range(generator.randint(1, 4)):
            start, donor = generator.randrange(len(tokens) + 1), generator.choice(texts)
            tokens[start : start + generator.choice([0, 1, 3, 99])] = donor[generator.randrange(len(donor)) :][:3]
        text = "".join(tokens)
        effects = analyze_text(text, generator.choice(DIALECTS))
        targets = effects.reads + effects.writes + effects.clears
        assert all(isinstance(name, FileReference) or (1 <= len(name) <= 4 and name[-1]) for name in targets), text
        assert all(statement.line >= 1 for statement in parse_spark_sql(text))


def test_sqlglot_is_not_imported():
    program = "import sys, flowx_rules.languages.sql as sql; sql.analyze_sql('SELECT f()', 'postgres'); "
    program += "sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
