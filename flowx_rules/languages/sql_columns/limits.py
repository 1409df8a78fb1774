"""Limits of the SQL column analysis. A statement past a limit becomes a column gap."""

# Characters in one statement.
STATEMENT_LENGTH = 200_000
# Queries evaluated for one statement, counting each iteration of a recursive CTE.
QUERY_EVALUATIONS = 20_000
# Iterations of a recursive CTE. Each one can move a dependency into one more column.
RECURSIVE_CTE_ITERATIONS = 8
# Columns of one query result.
QUERY_COLUMNS = 20_000
# Joins in one FROM clause.
JOINS = 300
