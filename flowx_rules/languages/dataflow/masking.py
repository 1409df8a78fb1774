"""Formats a data flow expression with `?` in place of each literal."""

from flowx_rules.languages.dataflow.parser import (
    FUNCTION_BY_OPERATOR,
    Assignment,
    Call,
    ColumnReference,
    Constant,
    Expression,
    Parameter,
)

_OPERATOR_BY_FUNCTION = {function: operator for operator, function in reversed(FUNCTION_BY_OPERATOR.items())}
_OPERATOR_BY_FUNCTION["add"] = "+"


def format_masked(expression: Expression) -> str:
    match expression:
        case Constant() | Call("tointeger" | "tofloat", [Constant()]):
            return "?"
        case Parameter(name):
            return f"${name}"
        case ColumnReference(name, stream):
            text = name if name.lstrip(":#").isidentifier() else f"{{{name}}}"
            return f"{stream}@{text}" if stream else text
        case Assignment(target, value):
            return f"{format_masked(target)} = {format_masked(value)}"
        case Call("at", [parent, Constant(str(name))], "."):
            return f"{format_masked(parent)}.{name}"
        case Call(function, [_, _, *_] as operands) if function in _OPERATOR_BY_FUNCTION:
            return f" {_OPERATOR_BY_FUNCTION[function]} ".join(map(_format_operand, operands))
    return f"{expression.spelling or expression.function}({', '.join(map(format_masked, expression.arguments))})"


def _format_operand(operand: Expression) -> str:
    is_operation = isinstance(operand, Call) and operand.function in _OPERATOR_BY_FUNCTION
    return f"({format_masked(operand)})" if is_operation else format_masked(operand)
