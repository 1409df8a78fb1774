"""Evaluates data flow expressions for one invocation of a data flow. A run-time value becomes a slot."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count

from msgspec import Struct

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow.functions import FUNCTIONS, check_length
from flowx_rules.languages.dataflow.parser import (
    Assignment,
    Call,
    ColumnReference,
    Constant,
    Expression,
    Parameter,
    parse_expression,
)
from flowx_rules.languages.dataflow.statements import ScriptError
from flowx_rules.symbolic.java_dates import PATTERN_BY_FUNCTION, format_symbolic_java_date, is_date_pattern
from flowx_rules.symbolic.slots import SlotKind, has_slot, make_derived_slot, make_slot

# An argument without these characters, such as `raw/orders` or `2031-03-07`, is a literal even if it would parse.
_CODE_MARKER = re.compile(r"""['"(\[$]""")
_CONVERSION_BY_TYPE = {"boolean": "toboolean", "integer": "tointeger", "long": "tolong", "short": "toshort"}


class ParameterDeclaration(Struct, frozen=True):
    type: str
    default: str  # Source text of the default value, or empty.


class DataFlowEvaluator:
    def __init__(
        self, declarations: Mapping[str, ParameterDeclaration], arguments: Mapping[str, Json], origin: str
    ) -> None:
        self._declarations = declarations
        self._arguments = {name.lower(): value for name, value in arguments.items()}
        self._origin = origin
        self._parameters: dict[str, Json] = {}
        self._bindings: Mapping[str, Json] = {}
        self._unique_numbers = count(1)

    def evaluate_code(self, code: str) -> Json:
        return self._evaluate_expression(parse_expression(code), 0)

    def evaluate_with(self, expression: Expression, bindings: Mapping[str, Json]) -> Json:
        """Evaluate `expression` with values for the variables of a mapping rule, such as `name`, `type` and `$$`."""
        self._bindings = bindings
        try:
            return self._evaluate_expression(expression, 0)
        finally:
            self._bindings = {}

    def create_slot(self, name: str) -> str:
        return make_slot(f"{self._origin}.{name}")

    def _evaluate_expression(self, expression: Expression, depth: int) -> Json:
        if depth > limits.EXPRESSION_NESTING:
            raise ScriptError(f"an expression nests deeper than the limit of {limits.EXPRESSION_NESTING}")
        match expression:
            case Constant(value):
                return value
            case ColumnReference() | Parameter() if self._bindings and _get_key(expression) in self._bindings:
                return self._bindings[_get_key(expression)]
            case ColumnReference(name, stream):
                return self.create_slot(f"column.{stream}@{name}" if stream else f"column.{name}")
            case Assignment(_, value):
                return self._evaluate_expression(value, depth + 1)
            case Parameter(name):
                return self._evaluate_parameter(name, depth + 1)
            case Call("iif" | "case", arguments):
                return self._evaluate_conditional(arguments, depth + 1)
        return self._call_function(expression.function, self._evaluate_all(expression.arguments, depth + 1))

    def _evaluate_all(self, expressions: Iterable[Expression], depth: int) -> list[Json]:
        values, length = [], 0
        for expression in expressions:
            values.append(self._evaluate_expression(expression, depth))
            length += sum(len(str(leaf)) + 1 for leaf in _iter_leaves(values[-1]))
            check_length(length)
        return values

    def _evaluate_parameter(self, name: str, depth: int) -> Json:
        key = name.lower()
        if key not in self._parameters:
            self._parameters[key] = self._evaluate_expression(self._get_binding(name), depth)
        return self._parameters[key]

    def _get_binding(self, name: str) -> Expression:
        declaration = self._declarations.get(name.lower(), ParameterDeclaration("", ""))
        if name.lower() not in self._arguments:
            return parse_expression(declaration.default) if declaration.default else Constant(self.create_slot(name))
        argument_value = self._arguments[name.lower()]
        argument = _parse_parameter_value(argument_value)
        if argument_value is not None and declaration.type in _CONVERSION_BY_TYPE:
            return Call(_CONVERSION_BY_TYPE[declaration.type], (argument,))
        return argument

    def _evaluate_conditional(self, arguments: tuple[Expression, ...], depth: int) -> Json:
        """Evaluate `condition, value, condition, value, ..., otherwise`."""
        unknown_conditions, outcomes = [], []
        fallback: Expression = arguments[-1] if len(arguments) % 2 else Constant(None)
        for condition, outcome in zip(arguments[::2], arguments[1::2], strict=False):
            condition_value = self._evaluate_expression(condition, depth)
            if condition_value is True:
                fallback = outcome
                break
            if condition_value is not False:
                unknown_conditions.append(condition_value)
                outcomes.append(outcome)
        values = self._evaluate_all([*outcomes, fallback], depth)
        if all(value == values[0] for value in values):
            return values[0]
        return self._create_result_slot("case", [*unknown_conditions, *values])

    def _call_function(self, function: str, values: list[Json]) -> Json:
        if function in ("uuid", "random"):
            return make_slot(f"{self._origin}.{function}#{next(self._unique_numbers)}", SlotKind.UNIQUE)
        with suppress(ValueError, TypeError, ArithmeticError):
            if pattern := _get_date_pattern(function, values):
                return format_symbolic_java_date(pattern, f"{self._origin}.now")
            if function in FUNCTIONS:
                return FUNCTIONS[function](*values)
        return self._create_result_slot(function, values)

    def _create_result_slot(self, function: str, values: list[Json]) -> str:
        leaves = [str(leaf) for leaf in _iter_leaves(values)]
        if not any(map(has_slot, leaves)):
            # `byName('id')` or `Cache#output()` reads rows, so its slot must differ between data flows.
            leaves.append(self.create_slot("rows"))
        return make_derived_slot(function, *leaves)


def _get_key(variable: ColumnReference | Parameter) -> str:
    return f"${variable.name}" if isinstance(variable, Parameter) else variable.name


def _parse_parameter_value(argument_value: Json) -> Expression:
    if not isinstance(argument_value, str) or not _CODE_MARKER.search(argument_value):
        return Constant(argument_value)
    try:
        return parse_expression(argument_value)
    except ScriptError:
        is_quoted = len(argument_value) > 1 and argument_value[0] == argument_value[-1] and argument_value[0] in "'\""
        return Constant(argument_value[1:-1] if is_quoted else argument_value)


def _get_date_pattern(function: str, values: list[Json]) -> str | None:
    match function, values:
        case "tostring", [_, str(pattern), *_] if is_date_pattern(pattern):
            return pattern
    return PATTERN_BY_FUNCTION.get(function)


def _iter_leaves(value: Json) -> Iterator[Json]:
    """Yield the scalars in nested arrays, and a marker per array so that empty arrays count towards the size limit."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(reversed(item))
            yield "["
        else:
            yield item
