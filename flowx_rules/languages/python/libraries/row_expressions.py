"""Evaluates filters and projections on one known row."""

import re
from collections.abc import Callable
from functools import lru_cache

lazy import sqlglot
lazy from sqlglot import exp

from flowx_rules.languages.python.conversions import convert_to_text, is_concrete
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import Column, ListValue, Namespace, Unknown, Value

_COLUMN_REFERENCES = ("col", "column", "attribute")
_STRING_FUNCTIONS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "trim": str.strip}
_FUNCTIONS_BY_SQL_NODE = {
    "eq": "Eq",
    "neq": "NotEq",
    "and": "BitAnd",
    "or": "BitOr",
    "not": "Invert",
    "is": "eqNullSafe",
    "paren": "cast",
    "lower": "lower",
    "upper": "upper",
    "trim": "trim",
}
_PLAIN_NAME = re.compile(r"[\w.*` ]+")


def evaluate_condition(session: Session, condition: Value, row: Namespace) -> bool | None:
    """Return whether `row` satisfies a column or a SQL condition, or None if that is unknown."""
    result = _evaluate_column(session, _parse_condition(condition) if type(condition) is str else condition, row)
    return result if type(result) is bool else None


@lru_cache(maxsize=1024)
def _parse_condition(text: str) -> Value:
    try:
        return _convert_sql(sqlglot.parse_one(text, dialect="databricks"))
    except sqlglot.errors.SqlglotError, RecursionError:
        return Column("unknown", ())


def _convert_sql(node: exp.Expr) -> Value:
    if isinstance(node, exp.Column):
        return Column("col", (node.name,))
    if isinstance(node, (exp.Literal, exp.Boolean)):
        return node.this
    if isinstance(node, exp.Null):
        return None
    if isinstance(node, exp.In) and node.expressions:
        return Column("isin", tuple(map(_convert_sql, (node.this, *node.expressions))))
    operands = (operand for operand in (node.this, node.expression) if isinstance(operand, exp.Expr))
    return Column(_FUNCTIONS_BY_SQL_NODE.get(node.key, "unknown"), tuple(map(_convert_sql, operands)))


def _get_field(row: Value, path: str) -> Value:
    for name in path.replace("`", "").lower().split("."):
        if type(row) is not Namespace:
            return Unknown()
        row = next((value for key, value in row.items() if str(key).lower() == name), Unknown())
    return row


def _evaluate_column(session: Session, column: Value, row: Namespace) -> Value:
    if type(column) is not Column:
        return column
    function, operands = column.function, column.arguments
    session.add_steps(1)
    if not operands:
        return Unknown()
    if function in _COLUMN_REFERENCES:
        return _get_field(row, convert_to_text(session, operands[-1]))
    if function in _STRING_FUNCTIONS or function.startswith("explode"):
        value = (
            _get_field(row, operands[0]) if type(operands[0]) is str else _evaluate_column(session, operands[0], row)
        )
        if function.startswith("explode"):
            return value
        return _STRING_FUNCTIONS[function](value) if type(value) is str else Unknown()
    values = [_evaluate_column(session, operand, row) for operand in operands]
    match function, values:
        case (("lit" | "alias" | "cast"), [value, *_]):
            return value
        case (("getField" | "getItem"), [value, str(name)]):
            return _get_field(value, name)
        case (("Eq" | "eqNullSafe"), [left, right]):
            return _test_equality(left, right)
        case "NotEq", [left, right]:
            return _negate_condition(_test_equality(left, right))
        case "isNull", [value]:
            return _test_equality(value, None)
        case "isNotNull", [value]:
            return _negate_condition(_test_equality(value, None))
        case "Invert", [value]:
            return _negate_condition(value)
        case "isin", [value, *candidates]:
            members = [
                *(candidate if isinstance(candidate, (list, tuple)) else [candidate]) for candidate in candidates
            ]
            return _combine_conditions([_test_equality(value, member) for member in members], decisive=True)
        case (("BitAnd" | "BitOr"), _):
            return _combine_conditions(values, decisive=function == "BitOr")
    return Unknown()


def _negate_condition(value: Value) -> Value:
    return not value if type(value) is bool else Unknown()


def _combine_conditions(values: list[Value], *, decisive: bool) -> Value:
    if any(value is decisive for value in values):
        return decisive
    return not decisive if all(type(value) is bool for value in values) else Unknown()


def _test_equality(left: Value, right: Value) -> Value:
    """Compare as Spark does after its implicit casts, since seed rows and CSV files do not keep types."""
    if not is_concrete(left) or not is_concrete(right):
        return Unknown()
    if left is None or right is None:
        return left is right
    left_text, right_text = ({"true": "1", "false": "0"}.get(str(value).lower(), str(value)) for value in (left, right))
    return left_text == right_text


def project_row(
    session: Session, operation: str, operands: tuple[Value, ...], row: Namespace
) -> list[dict[str, Value]] | None:
    """Return the rows that `select`, `selectExpr` or `withColumn` makes of `row`, or None if they are unknown."""
    results: list[dict[str, Value]] = [{}]
    if operation == "withColumn" and len(operands) == 2:
        results, operands = [dict(row)], (Column("alias", (operands[1], operands[0])),)
    for column in (*(operand if type(operand) is ListValue else [operand]) for operand in operands):
        if type(column) is str and _PLAIN_NAME.fullmatch(column) and (operation == "select" or " " not in column):
            column = Column("col", (column,))
        if type(column) is not Column or not column.arguments:
            return None
        name = (
            convert_to_text(session, column.arguments[-1])
            if column.function in ("alias", *_COLUMN_REFERENCES)
            else "col"
        )
        if name.endswith("*"):
            fields = _get_field(row, name[:-2]) if name != "*" else row
            if type(fields) is not Namespace:
                return None
            results = [result | fields for result in results]
            continue
        expression = column.arguments[0] if column.function == "alias" else column
        value = _evaluate_column(session, expression, row)
        is_exploded = type(expression) is Column and expression.function.startswith("explode")
        values = value if is_exploded and type(value) is ListValue else [value]
        session.add_steps(len(results) * len(values))
        results = [result | {name.rpartition(".")[2]: item} for result in results for item in values]
    return results
