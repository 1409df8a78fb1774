"""Static checks of one rule: names, arities and variable binding."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from flowx_rules import limits
from flowx_rules.datalog.diagnostics import Diagnostic
from flowx_rules.datalog.functions import AGGREGATES, FUNCTIONS, TESTS
from flowx_rules.datalog.ir import AggregateGoal, FlatRule, find_bound_registers, flatten_rule
from flowx_rules.datalog.syntax import Aggregate, Atom, Call, Rule, Variable, iter_atoms, iter_subterms, list_variables
from flowx_rules.errors import find_nearest_name

# The column names of each relation.
type Signatures = Mapping[str, Sequence[str]]


def check_rule(rule: Rule, signatures: Signatures, unparsed_names: Collection[str] = ()) -> Iterator[Diagnostic]:
    """Yield the diagnostics of a rule's conditions, expressions and variables."""
    terms = [term for node in (rule.head, *rule.body) for term in iter_subterms(node)]
    if (
        len(rule.body) + sum(len(condition.body) for condition in rule.body if isinstance(condition, Aggregate))
        > limits.RULE_CONDITIONS
    ):
        yield _report_long_rule(rule, f"{limits.RULE_CONDITIONS} conditions")
        return
    if len(terms) > limits.RULE_TERMS:
        yield _report_long_rule(rule, f"{limits.RULE_TERMS} variables, values and operations")
        return

    yield from check_references(rule, signatures, unparsed_names)

    calls = [term for term in terms if isinstance(term, Call)]
    for call in calls:
        if call.name in FUNCTIONS:
            yield from check_arity(rule, call, FUNCTIONS[call.name].parameters)
        else:
            yield _report_unknown_function(rule, call, signatures)

    if all(call.name in FUNCTIONS for call in calls):
        yield from _report_unbound_variables(
            rule, flatten_rule(rule), [term for term in terms if isinstance(term, Variable)]
        )


def check_references(rule: Rule, signatures: Signatures, unparsed_names: Collection[str] = ()) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each atom of the body whose relation is unknown or has another arity."""
    for atom, _ in iter_atoms(rule.body):
        if atom.name in TESTS:
            yield from check_arity(rule, atom, TESTS[atom.name].parameters)
        elif atom.name in signatures:
            yield from check_arity(rule, atom, signatures[atom.name])
        elif atom.name not in unparsed_names:
            yield _report_unknown_relation(rule, atom, signatures)


def check_arity(rule: Rule, node: Atom | Call, parameters: Sequence[str]) -> Iterator[Diagnostic]:
    given, repeats = len(node.arguments), "..." in parameters
    expected_count = len(parameters) - repeats
    if given < expected_count or (given > expected_count and not repeats):
        amount = f"{'at least ' if repeats else ''}{expected_count} argument{'' if expected_count == 1 else 's'}"
        help = f"it is `{node.name}({', '.join(parameters)})`"
        yield rule.build_diagnostic(node, f"`{node.name}` takes {amount}, not {given}", help)


def _report_long_rule(rule: Rule, limit: str) -> Diagnostic:
    return rule.build_diagnostic(
        rule.head, f"this rule is longer than the limit of {limit}", "split it into several rules"
    )


def _report_at_name(rule: Rule, node: Atom | Call, message: str, help: str) -> Diagnostic:
    start = rule.text.index(node.name, node.start)
    return Diagnostic(rule.span.get_subspan(start, start + len(node.name)), message, help)


def _report_unknown_relation(rule: Rule, atom: Atom, signatures: Signatures) -> Diagnostic:
    if atom.name == "not":
        return _report_at_name(rule, atom, "negation is written `!`", "as in `!relation(X)`")
    if atom.name in FUNCTIONS:
        help = f"use its result, as in `X = {atom.name}(...)`"
        return _report_at_name(rule, atom, f"`{atom.name}` is a function, not a relation", help)
    match = find_nearest_name(atom.name, [*signatures, *TESTS])
    help = f"did you mean `{match}`?" if match else "give it a rule, a fact or a `.decl`"
    return _report_at_name(rule, atom, f"unknown relation `{atom.name}`", help)


def _report_unknown_function(rule: Rule, call: Call, signatures: Signatures) -> Diagnostic:
    names = [name for name in FUNCTIONS if name.isalpha()]
    if call.name in AGGREGATES:
        help = f"write `N = {call.name}{'' if call.name == 'count' else ' X'} : {{ relation(X) }}`"
        return _report_at_name(rule, call, f"`{call.name}` is an aggregate, not a function", help)
    if call.name in signatures or call.name in TESTS:
        return _report_at_name(rule, call, f"`{call.name}` gives no value", "write it as a condition of its own")
    match = find_nearest_name(call.name, names)
    help = f"did you mean `{match}`?" if match else f"the functions are {', '.join(names)}"
    return _report_at_name(rule, call, f"unknown function `{call.name}`", help)


def _report_unbound_variables(rule: Rule, flat: FlatRule, written: list[Variable]) -> Iterator[Diagnostic]:
    aggregate_goals = [goal for goal in flat.goals if isinstance(goal, AggregateGoal)]
    bound = find_bound_registers(flat.goals, flat.constants)
    # Only the unbound group variable is reported, and not the variables that depend on its aggregate.
    groups = {register for aggregate_goal in aggregate_goals for register in aggregate_goal.inputs} - bound
    bound = find_bound_registers(flat.goals, bound | groups) if groups else bound
    for aggregate_goal in aggregate_goals:
        bound |= find_bound_registers(aggregate_goal.goals, bound)
    bound -= groups

    for variable in written:
        register = flat.register_by_offset.get(variable.start)
        if register is None or register in bound:
            continue
        bound.add(register)
        if variable.name == "_":
            yield rule.build_diagnostic(
                variable, "`_` has no value here", "it can only skip a column of a relation in a body"
            )
        elif register in groups:
            help = f"`{variable.name}` also occurs outside the braces, so a relation outside them must bind it"
            yield rule.build_diagnostic(
                variable, f"nothing outside the aggregate gives `{variable.name}` a value", help
            )
        else:
            message = f"nothing in this rule gives `{variable.name}` a value"
            yield rule.build_diagnostic(variable, message, _format_binding_help(rule, variable, written))


def _format_binding_help(rule: Rule, unbound: Variable, written: list[Variable]) -> str:
    if not rule.body:
        return f'a fact holds only values; for text, write `"{unbound.name}"`'
    uses = Counter(variable.name for variable in written)
    binding = [variable for atom, _ in iter_atoms(rule.body) if not atom.negated for variable in list_variables(atom)]
    singletons = {
        variable.name: variable
        for variable in binding
        if uses[variable.name] == 1 and variable.name[0] != "_" and variable.name != unbound.name
    }
    only = next(iter(singletons)) if len(singletons) == 1 and uses[unbound.name] == 1 else None
    if name := find_nearest_name(unbound.name, singletons) or only:
        line = rule.span.get_subspan(singletons[name].start, singletons[name].end).line
        return f"line {line} uses `{name}`, which appears nowhere else; did you mean `{name}`?"
    if any(
        atom.negated and unbound.name in [variable.name for variable in list_variables(atom)]
        for atom, _ in iter_atoms(rule.body)
    ):
        return "a negation binds nothing: write `_` for any value, or bind it in another condition"
    return f"use it as an argument of a relation in the body, or set it with `{unbound.name} = ...`"
