"""Parses one statement with sqlglot, and formats names and expressions."""

import logging
import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from flowx_rules.languages.sql.names import Name, fold_identifier
from flowx_rules.languages.sql_columns import limits
from flowx_rules.languages.sql_columns.tsql_tokens import (
    FILE_SCHEMA,
    extract_nested_statement,
    extract_output_clause,
    normalize_tokens,
)
from flowx_rules.symbolic.slots import is_slot

_IDENTIFIER_CALL = re.compile(r"""\bIDENTIFIER\s*\(\s*'([^']+)'\s*\)""", re.IGNORECASE)
# A parallel Copy replaces these, as in `WHERE ?AdfDynamicRangePartitionCondition`.
_PARTITION_HOOK = re.compile(r"\?A?[dD]f\w*Partition\w*")
_LITERAL_TOKENS = {token_type for token_type in TokenType if token_type.name.endswith(("STRING", "NUMBER"))}
_VALUE_ENDS = {*_LITERAL_TOKENS, TokenType.VAR, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.NULL}

# sqlglot logs the text of each statement that it does not support, literals included.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


class UnsupportedSqlError(Exception):
    """The columns of a statement cannot be analyzed. The message quotes no SQL text."""


class ParsedStatement(NamedTuple):
    tree: exp.Expr
    output: exp.Expr | None = None  # Its OUTPUT clause, as a SELECT or an INSERT ... SELECT.
    nested: ParsedStatement | None = None  # A write whose OUTPUT rows it selects from.


@cache
def get_dialect(name: str) -> Dialect:
    """Return sqlglot's dialect `name`, or its generic dialect if it has none."""
    return Dialect.get_or_raise(name if Dialect.get(name) else None)


@lru_cache(maxsize=4096)
def parse_statement(text: str, dialect: str) -> ParsedStatement:
    """Return the syntax trees of `text`. Callers share them and must not modify them."""
    if len(text) > limits.STATEMENT_LENGTH:
        raise UnsupportedSqlError(f"a statement exceeds the limit of {limits.STATEMENT_LENGTH:,} characters")
    text = _PARTITION_HOOK.sub("NULL", _IDENTIFIER_CALL.sub(r"\1", text))
    # Behind ODBC, the database can be of any kind.
    for candidate in (dialect, "tsql", "mysql") if dialect == "generic" else (dialect,):
        # sqlglot's function builders raise built-in exceptions for unexpected arguments.
        with suppress(SqlglotError, ValueError, TypeError, LookupError, AttributeError, AssertionError):
            return _parse_text(text, candidate)
    raise UnsupportedSqlError("a SQL statement cannot be parsed")


def _parse_text(text: str, dialect: str) -> ParsedStatement:
    tokens = _remove_run_time_clauses(get_dialect(dialect).tokenize(text))
    if dialect != "tsql":
        return ParsedStatement(_parse_tokens(tokens, text, dialect))
    tokens, nested_tokens = extract_nested_statement(normalize_tokens(tokens))
    return _parse_tsql(tokens, text)._replace(nested=_parse_tsql(nested_tokens, text) if nested_tokens else None)


def _parse_tsql(tokens: list[Token], text: str) -> ParsedStatement:
    tokens, output_tokens = extract_output_clause(tokens)
    output = _parse_tokens(output_tokens, text, "tsql") if output_tokens else None
    return ParsedStatement(_parse_tokens(tokens, text, "tsql"), output)


def _parse_tokens(tokens: list[Token], text: str, dialect: str) -> exp.Expr:
    trees = [tree for tree in get_dialect(dialect).parser().parse(tokens, text) if tree]
    if len(trees) != 1 or isinstance(trees[0], exp.Command):
        raise ValueError("not one supported statement")
    if any(dot.expression is None for dot in trees[0].find_all(exp.Dot)):
        raise ValueError("a name ends in a dot")
    return trees[0]


def _remove_run_time_clauses(tokens: list[Token]) -> list[Token]:
    """Drop a slot that follows a complete value, as in `WHERE a = 1 <P>`, and give `TOP <P>` a number."""
    result: list[Token] = []
    for token in tokens:
        previous_type = result[-1].token_type if result else None
        if token.token_type is not TokenType.VAR or not is_slot(token.text):
            result.append(token)
        elif previous_type is TokenType.TOP:
            result.append(Token.number(1))
        elif previous_type not in _VALUE_ENDS:
            result.append(token)
    return result


def get_table_name(table: exp.Expr, dialect: str) -> Name:
    """Return the folded parts of a table's name. `#` and `@` prefixes are kept, and so is the case of a path."""
    if isinstance(table, exp.Schema | exp.UserDefinedFunction):
        table = table.this
    if isinstance(table, exp.Identifier):
        table = exp.Table(this=table.copy())
    if not isinstance(table, exp.Table):
        raise UnsupportedSqlError("the target of a statement is not a table")
    if isinstance(table.this, exp.Parameter):
        return (f"@{table.this.name.lower()}",)
    nodes = table.parts
    if len(nodes) == 2 and (nodes[0].name == FILE_SCHEMA or "/" in nodes[1].name):
        return nodes[0].name.lower(), nodes[1].name
    parts = [*fold_identifier(node.name, dialect, quoted=bool(node.args.get("quoted"))) for node in nodes]
    if table.catalog and not table.db:
        parts.insert(-1, "")
    if parts and nodes[-1].args.get("global_"):
        parts[-1] = f"##{parts[-1]}"
    elif parts and nodes[-1].args.get("temporary"):
        parts[-1] = f"#{parts[-1]}"
    return tuple(parts)


def format_masked(expression: exp.Expr, dialect: str) -> str:
    """Return the SQL text of `expression` without comments, and with `?` in place of each literal."""
    if "masked" not in expression.meta:
        expression.meta["masked"] = _mask_literals(expression, get_dialect(dialect))
    return str(expression.meta["masked"])


def _mask_literals(expression: exp.Expr, dialect: Dialect) -> str:
    try:
        text = dialect.generate(expression, comments=False)
        tokens = dialect.tokenize(text)
    except SqlglotError, ValueError, TypeError, LookupError, AttributeError, RecursionError:
        return "?"
    parts = []
    position = 0
    for token in tokens:
        if token.token_type in _LITERAL_TOKENS:
            parts += [text[position : token.start], "?"]
            position = token.end + 1
    return "".join(parts) + text[position:]
