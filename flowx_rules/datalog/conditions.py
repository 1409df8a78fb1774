"""Formats a rule's conditions with the values of a binding substituted for its variables."""

from flowx_rules.datalog.ir import FlatRule
from flowx_rules.datalog.search import Binding
from flowx_rules.datalog.syntax import Aggregate, Atom, Call, Comparison, Condition, Constant, Term, Variable
from flowx_rules.datalog.values import format_value


def format_condition(condition: Condition, rule: FlatRule, binding: Binding) -> str:
    def format_term(node: Term) -> str:
        if isinstance(node, Constant):
            return format_value(node.value)
        if isinstance(node, Variable):
            register = rule.register_by_offset.get(node.start)
            return format_value(binding[register]) if register in binding else node.name
        if node.name.isalpha():
            return format_call(node)
        return f" {node.name} ".join(map(format_operand, node.arguments))

    def format_operand(node: Term) -> str:
        return f"({format_term(node)})" if isinstance(node, Call) and not node.name.isalpha() else format_term(node)

    def format_call(node: Atom | Call) -> str:
        return f"{node.name}({', '.join(map(format_term, node.arguments))})"

    def format_aggregate(node: Aggregate) -> str:
        function = node.function if node.value is None else f"{node.function} {format_term(node.value)}"
        return f"{function} : {{ {', '.join(format_condition(inner, rule, binding) for inner in node.body)} }}"

    if isinstance(condition, Atom):
        return f"!{format_call(condition)}" if condition.negated else format_call(condition)
    right = format_term(condition.right) if isinstance(condition, Comparison) else format_aggregate(condition)
    return f"{format_term(condition.left)} {condition.operator} {right}"
