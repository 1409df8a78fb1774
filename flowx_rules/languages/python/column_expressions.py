"""Computes the source columns that a Spark column expression depends on."""

from collections.abc import Callable
from typing import NamedTuple

from flowx_rules.languages.python import values
from flowx_rules.languages.python.values import Choice, DataFrame, Value, get_alternatives
from flowx_rules.languages.sql_columns import analyze_expression
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Transformation,
    build_structure,
    derive_column,
    merge_columns,
)
from flowx_rules.symbolic.slots import has_slot

DIALECT = "databricks"

_RUN_TIME_COLUMN = "a column is selected at run time"
_MASK = "?"
_MAXIMUM_EXPRESSION_LENGTH = 300
_AGGREGATES = frozenset(
    """
    sum count avg mean min max first last countDistinct count_distinct sumDistinct sum_distinct approx_count_distinct
    collect_list collect_set array_agg stddev stddev_pop stddev_samp variance var_pop var_samp median mode percentile
    percentile_approx max_by min_by corr any_value bool_and bool_or count_if
    """.split()  # noqa: SIM905
)
# These functions read every string argument as a column name. The others do so for their first argument only.
_VARIADIC_FUNCTIONS = frozenset(
    """
    concat coalesce greatest least array struct hash xxhash64 datediff date_diff months_between countDistinct
    count_distinct create_map arrays_zip array_union array_except array_intersect nvl ifnull nanvl corr max_by min_by
    partitionBy orderBy levenshtein make_date call_udf pow atan2
    """.split()  # noqa: SIM905
)
# These take a literal first, and then columns.
_FORMATTING_FUNCTIONS = frozenset({"concat_ws", "format_string", "date_trunc", "locate"})
_LITERAL_FUNCTIONS = frozenset({"lit", "when", "rowsBetween", "rangeBetween"})
_OPERATORS = {
    "Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "Mod": "%", "Pow": "**", "BitAnd": "&", "BitOr": "|",
    "Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=",
}  # fmt: skip


class ColumnResolver(NamedTuple):
    columns: ColumnSet  # The input of the DataFrame method.
    get_columns: Callable[[DataFrame], ColumnSet]

    def resolve_all(self, operands: Value) -> list[Column]:
        """Resolve the arguments of a method such as `select`: names, `*`, columns, and lists of them."""
        resolved = []
        for operand in operands:
            if isinstance(operand, (list, tuple)):
                resolved += self.resolve_all(operand)
            elif type(operand) is Choice:
                resolved += self.resolve_all(get_alternatives(operand))
            elif (name := _get_referenced_name(operand)).endswith(WILDCARD):
                resolved += self._expand_wildcard(operand, name)
            else:
                resolved.append(self.resolve_operand(operand))
        return resolved

    def resolve_operand(self, operand: Value) -> Column:
        """Resolve a column name or a column expression."""
        if type(operand) is str:
            return self._resolve_name(operand)
        if type(operand) is Choice:
            return merge_columns([self.resolve_operand(option) for option in get_alternatives(operand)])
        if type(operand) is not values.Column:
            return Column(WILDCARD, gap=_RUN_TIME_COLUMN)
        function, arguments = operand.function, operand.arguments
        match function, arguments:
            case (("col" | "column"), [name]):
                return self.resolve_operand(name)
            case "attribute", [dataframe, name]:
                return self._replace_input(dataframe).resolve_operand(name)
            case "expr", [text]:
                return self.resolve_sql(text)[0]
            case (("alias" | "name"), [column, name, *_]):
                if type(name) is not str or has_slot(name):
                    return Column(WILDCARD, gap=_RUN_TIME_COLUMN)
                return self.resolve_operand(column).copy_with_name(name)
            case (("getField" | "getItem"), [column, str(name)]) if not has_slot(name):
                return self.resolve_operand(column).get_field(name)
            case "either", _:
                return merge_columns([self.resolve_operand(argument) for argument in arguments])
            case "struct", _:
                return build_structure("struct", self.resolve_all(arguments), format_masked(operand))
        return self._resolve_call(operand)

    def resolve_sql(self, text: Value) -> list[Column]:
        if type(text) is not str or has_slot(text.strip()[:1]):
            return [Column(WILDCARD, gap=_RUN_TIME_COLUMN)]
        return list(analyze_expression(text, DIALECT, self.columns).columns) or [Column(WILDCARD)]

    def resolve_condition(self, condition: Value) -> list[Column]:
        """Resolve a condition, in which a string is SQL."""
        conditions = (option for option in get_alternatives(condition) if option is not None)
        return [
            *(self.resolve_sql(option) if type(option) is str else self.resolve_all([option])) for option in conditions
        ]

    def _replace_input(self, dataframe: DataFrame) -> ColumnResolver:
        return self._replace(columns=self.get_columns(dataframe))

    def _resolve_call(self, call: values.Column) -> Column:
        inputs = []
        for index, argument in enumerate(call.arguments):
            for item in argument if isinstance(argument, (list, tuple)) else get_alternatives(argument):
                is_name = (
                    type(item) is str
                    and _is_name_position(call, index)
                    and (item, call.function) != (WILDCARD, "count")
                )
                is_unknown_name = type(item) is values.Unknown and _is_name_position(call, index)
                if is_name or is_unknown_name or type(item) is values.Column:
                    inputs += self.resolve_all([item])
        if call.function == "over":
            transformation = Transformation.WINDOW
        else:
            transformation = (
                Transformation.AGGREGATION if call.function in _AGGREGATES else Transformation.TRANSFORMATION
            )
        expression = format_masked(call)
        keeps_name = call.function in ("cast", "astype") and inputs
        return derive_column(inputs[0].name if keeps_name else expression, inputs, transformation, expression)

    def _resolve_name(self, name: str) -> Column:
        if has_slot(name):
            return Column(WILDCARD, gap=_RUN_TIME_COLUMN)
        first, *rest = (
            [name.strip("`")]
            if name.count("`") == 2 and name[0] == name[-1] == "`"
            else name.replace("`", "").split(".")
        )
        if rest and first.lower() in self.columns.qualifiers:
            return self.columns.resolve_column(rest[0], first).get_field(*rest[1:])
        return self.columns.resolve_column(first).get_field(*rest)

    def _expand_wildcard(self, operand: Value, name: str) -> list[Column]:
        if type(operand) is values.Column and operand.function == "attribute":
            return list(self.get_columns(operand.arguments[0]).columns)
        prefix = name.removesuffix(WILDCARD).removesuffix(".")
        if not prefix:
            return list(self.columns.columns)
        if prefix.lower() in self.columns.qualifiers:
            return [column for column in self.columns.columns if prefix.lower() in column.qualifiers]
        return list(self._resolve_name(prefix).list_fields())


def _get_referenced_name(operand: Value) -> str:
    if type(operand) is values.Column and operand.function in ("col", "column", "attribute") and operand.arguments:
        operand = operand.arguments[-1]
    return operand if type(operand) is str else ""


def _is_name_position(call: values.Column, index: int) -> bool:
    """Return whether a string at `index` of the arguments names a column."""
    if call.function in _VARIADIC_FUNCTIONS:
        return True
    if call.function in _FORMATTING_FUNCTIONS:
        return index > 0
    return index == 0 and call.function not in _LITERAL_FUNCTIONS and call.function not in _OPERATORS


def format_masked(operand: Value, is_name: bool = False, depth: int = 8) -> str:
    """Return the text of a column expression, with each literal replaced by a mask."""
    if type(operand) is str and is_name and not has_slot(operand):
        return operand
    if type(operand) is not values.Column or not depth:
        return _MASK
    if name := _get_referenced_name(operand):
        return format_masked(name, is_name=True)
    texts = [
        format_masked(argument, _is_name_position(operand, index), depth - 1)
        for index, argument in enumerate(operand.arguments)
    ]
    if operand.function == "expr":
        return f"expr({_MASK})"
    if operand.function in _OPERATORS:
        return f"({f' {_OPERATORS[operand.function]} '.join(texts)})"[:_MAXIMUM_EXPRESSION_LENGTH]
    return f"{operand.function}({', '.join(texts)})"[:_MAXIMUM_EXPRESSION_LENGTH]
