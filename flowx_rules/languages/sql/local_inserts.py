"""Tracks the statements that create and fill T-SQL's temporary tables and table variables."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from flowx_rules.languages.sql.aliases import split_alias
from flowx_rules.languages.sql.expressions import parse_select_items, parse_select_list
from flowx_rules.languages.sql.invocation import make_evaluator
from flowx_rules.languages.sql.local_tables import LocalTable, Row, parse_column_names
from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.row_sources import evaluate_row
from flowx_rules.languages.sql.session import Frame
from flowx_rules.languages.sql.tokens import Cursor, Token, split_tokens, take_until


def track_local_tables(frame: Frame, tokens: Sequence[Token], references: SqlReferences) -> None:
    """Apply the statement `tokens` to the local tables that it declares, creates or writes."""
    cursor = Cursor(tokens)
    verb = cursor.consume_token().word
    if verb == "DECLARE" and cursor.seek_word("TABLE"):
        frame.set_local_table(tokens[1].name, LocalTable(parse_column_names(cursor.peek_token())))
    elif references.created and references.created.name[-1:] and references.created.name[-1].startswith("#"):
        definitions = next((token for token in tokens if token.is_group), None) if not references.writes else None
        frame.set_local_table(
            references.created.name, LocalTable(parse_column_names(definitions) if definitions else ())
        )
    for target in references.writes:
        if isinstance(target, tuple) and (table := frame.get_local_table(target)):
            _track_write(frame, table, target, tokens, is_created=references.created is not None)


def _track_write(frame: Frame, table: LocalTable, name: Name, tokens: Sequence[Token], *, is_created: bool) -> None:
    cursor = Cursor(tokens)
    if name[-1].startswith("#"):
        frame.session.local_table_version += 1
    if tokens[0].word == "UPDATE" and cursor.seek_word("SET"):
        assignments = split_tokens(take_until(cursor.get_remaining(), ("FROM", "WHERE")), (",",))
        table.updated_columns.update(*(assignment[0].name[-1:] for assignment in assignments if assignment))
        return
    snapshot = replace(frame, variables=dict(frame.variables))
    if is_created:
        table.columns = [_get_column_name(item) for item in parse_select_items(tokens)]
        table.inserts.append(partial(_evaluate_insert, snapshot, table.columns, tokens))
    elif cursor.accept_word("INSERT") and not cursor.seek_word("OUTPUT"):
        cursor.accept_word("INTO")
        column_list = cursor.peek_token(1)
        names = parse_column_names(column_list) if column_list.is_group else table.columns
        table.inserts.append(partial(_evaluate_insert, snapshot, names, tokens))
    else:
        table.inserts.append(_make_unknown_rows)


def _get_column_name(item: Sequence[Token]) -> str:
    alias, expression = split_alias(item)
    return alias or "".join(expression[-1].name[-1:])


def _make_unknown_rows() -> list[Row]:
    return [{}]


def _evaluate_insert(frame: Frame, names: Sequence[str], tokens: Sequence[Token]) -> list[Row]:
    """A query gives one row here, whose cells have an alternative for each of the query's rows."""
    evaluator = make_evaluator(frame)
    cursor = Cursor(tokens)
    if cursor.seek_word("VALUES"):
        return [
            evaluate_row(names, group, evaluator.evaluate_with) for group in cursor.get_remaining() if group.is_group
        ]
    rows = []
    for query in split_tokens(tokens, ("UNION",)):
        expressions = parse_select_list(query)
        is_known = len(expressions) == len(names) and Cursor(query).seek_word("SELECT")
        rows.append(dict(zip(names, evaluator.evaluate_query(query, expressions), strict=True)) if is_known else {})
    return rows
