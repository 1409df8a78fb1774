"""The table-level reader and the column analysis parse SQL independently, and must find the same tables."""

import random

import pytest
from sql_helpers import insert_slots, read_cases

from flowx_rules.languages.sql import analyze_sql
from flowx_rules.languages.sql_columns import FILE_SCHEMA, SqlSession, analyze_statement
from flowx_rules.symbolic.columns import create_table_columns

CASES = [case for case in read_cases("statements.txt") if case[0] != "kql"]
COMPARED_VERBS = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE")


def list_statements():
    return [*analyze_sql(insert_slots(text), dialect).statements for dialect, _, text, _ in CASES]


def find_tables(session, statement):
    """Return the permanent tables that the column analysis meets, or None if it reports a gap for a whole input."""
    tables = set()

    def resolve_table(name):
        tables.add(name)
        return create_table_columns(name)

    output = session.execute_statement(statement.text, statement.dialect, resolve_table)
    tables.update(write.name for write in output.writes)
    column_sets = filter(None, (output.result, *(write.columns for write in output.writes)))
    if any(wildcard.gap for column_set in column_sets for wildcard in column_set.wildcards):
        return None
    return {name for name in tables if name[0] != FILE_SCHEMA and "/" not in name[-1] and name[0].lower() != "dual"}


@pytest.mark.parametrize(("dialect", "title", "text", "_"), CASES, ids=[": ".join(case[:2]) for case in CASES])
def test_both_readers_find_the_same_tables(dialect, title, text, _):
    session = SqlSession()
    for statement in analyze_sql(insert_slots(text), dialect).statements:
        tables = find_tables(session, statement)
        # In a PostgreSQL routine, only the token walker knows that SELECT INTO assigns a variable.
        if dialect == "postgres" and " INTO n " in statement.text:
            continue
        if tables is not None and statement.text.upper().startswith(COMPARED_VERBS):
            assert tables == set(statement.names), statement.text


def test_most_statements_are_compared():
    statements = [item for item in list_statements() if item.text.upper().startswith(COMPARED_VERBS)]
    parsed_count = sum(find_tables(SqlSession(), statement) is not None for statement in statements)
    assert parsed_count > 0.8 * len(statements) > 50


def test_mutated_statement_never_raises_or_shows_a_literal():
    generator = random.Random(1)
    statements = list_statements()
    fragments = [
        "(",
        ")",
        ",",
        "*",
        ".",
        "=",
        "AS",
        "@v",
        "#t",
        "SELECT",
        "FROM",
        "INTO",
        "OUTPUT",
        "WITH",
        "(SELECT 1)",
    ]
    for _ in range(500):
        statement = generator.choice(statements)
        words = statement.text.replace("*", "a + 'hunter2' AS b").split()
        index = generator.randrange(len(words))
        words[index : index + generator.randint(0, 2)] = generator.sample(fragments, generator.randint(0, 1))
        output = analyze_statement(" ".join(words), statement.dialect, create_table_columns)
        columns = [
            *column_set.columns for column_set in (output.result, *(w.columns for w in output.writes)) if column_set
        ]
        assert not any("hunter2" in column.expression + column.gap for column in columns)
