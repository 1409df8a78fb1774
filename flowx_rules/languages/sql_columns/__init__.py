"""Column dependencies of one SQL statement or expression. Importing this package imports sqlglot."""

from flowx_rules.languages.sql_columns.queries import TableResolver
from flowx_rules.languages.sql_columns.results import StatementColumns, TableWrite
from flowx_rules.languages.sql_columns.session import SqlSession
from flowx_rules.languages.sql_columns.statements import analyze_expression, analyze_statement
from flowx_rules.languages.sql_columns.tsql_tokens import FILE_SCHEMA

__all__ = [
    "FILE_SCHEMA",
    "SqlSession",
    "StatementColumns",
    "TableResolver",
    "TableWrite",
    "analyze_expression",
    "analyze_statement",
]
