"""Translates the constructs that turn text into rows and back: table functions, OPENJSON and FOR JSON."""

import re

from sqlglot import exp

from flowx_rules.loaders.seeds.results import UnsupportedSqlError
from flowx_rules.loaders.seeds.sandbox import DOCUMENT_PARAMETER_PREFIX, quote_name
from flowx_rules.loaders.seeds.syntax import parse_data_type, quote_text
lazy from flowx_rules.loaders.seeds.translator import QueryTranslator

_JSON_OPTIONS = frozenset(["PATH", "AUTO", "INCLUDE_NULL_VALUES", "WITHOUT_ARRAY_WRAPPER"])


def rewrite_table_function(translator: QueryTranslator, table: exp.Expr) -> None:
    function = table.this
    is_lateral = isinstance(table, exp.Lateral)
    if isinstance(function, exp.OpenJSON):
        sql = _translate_openjson(translator, function, is_lateral)
    elif isinstance(function, exp.Anonymous) and function.name.lower() == "string_split":
        arguments = map(translator.translate_query, function.expressions[:2])
        rows = f"json_each({translator.format_call('split_rows', *arguments)})"
        sql = rows if is_lateral else f"(SELECT value FROM {rows})"
    elif isinstance(function, exp.Anonymous) and not is_lateral:
        name = tuple(filter(None, [table.text("db"), function.name]))
        sql = translator.environment.resolve_source(
            translator, name, list(map(translator.translate_query, function.expressions))
        )
    else:
        raise UnsupportedSqlError("SQLite has no lateral subqueries")
    if table.args.get("cross_apply") is False and isinstance(table.parent, exp.Join):
        table.parent.set("side", "LEFT")
    table.replace(exp.Table(this=exp.Var(this=sql), alias=table.args.get("alias"), joins=table.args.get("joins")))


def _translate_openjson(translator: QueryTranslator, function: exp.OpenJSON, is_lateral: bool) -> str:
    if isinstance(function.this, exp.Parameter):
        document = translator.translate_variable(function.this, DOCUMENT_PARAMETER_PREFIX)
    else:
        document = translator.translate_query(function.this)
    path = translator.translate_query(function.args["path"]) if function.args.get("path") else "'$'"
    rows = f"json_each({translator.format_call('json_rows', document, path, str(len(function.expressions)))})"
    if not function.expressions:
        return rows if is_lateral else f"(SELECT key, value FROM {rows})"
    if is_lateral:
        raise UnsupportedSqlError("SQLite has no lateral subqueries")
    projections = []
    for column in function.expressions:
        extract = "'json_query'" if column.args.get("as_json") else "'json_value'"
        column_path = quote_text(column.text("path") or f'$."{column.name}"')
        value = translator.format_call("call", extract, "value", column_path)
        value = translator.format_call("call", "'convert'", quote_text(parse_data_type(column.args["kind"])[0]), value)
        projections.append(f"{value} AS {quote_name(column.name)}")
    return f"(SELECT {', '.join(projections)} FROM {rows})"


def translate_for_json(translator: QueryTranslator, query: exp.Expr) -> str:
    """Translate `SELECT ... FOR JSON PATH` of named, flat columns to a query that returns one text."""
    clause = query.args["for_"].pop()
    names = [projection.alias_or_name for projection in query.expressions]
    options = [option.name.upper() for option in clause.expressions]
    is_flat = all(re.fullmatch(r"[\w ]+", name) for name in names)
    if clause.text("kind").upper() != "JSON" or not is_flat or not _JSON_OPTIONS.issuperset(options):
        raise UnsupportedSqlError("this FOR JSON or FOR XML is not evaluated")
    row = f"json_object({', '.join(f'{quote_text(name)}, {quote_name(name)}' for name in names)})"
    text = f"group_concat({row})" if "WITHOUT_ARRAY_WRAPPER" in options else f"json_group_array({row})"
    return f"SELECT {text} AS json FROM ({translator.generate_sql(query)})"
