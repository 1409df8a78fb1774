"""Evaluates expressions, and assigns to the targets of assignments and loops."""

import ast
from collections.abc import Callable
from functools import lru_cache, partial

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import (
    apply_special_method,
    call_method,
    call_value,
    get_attribute,
)
from flowx_rules.languages.python.comparisons import compare_values, negate_value
from flowx_rules.languages.python.conversions import (
    TruthGuards,
    concatenate_texts,
    convert_to_items,
    format_representation,
    format_value,
    get_truth_guards,
    is_concrete,
)
from flowx_rules.languages.python.functions import UNKNOWN_KEYWORDS, Arguments, Keywords
from flowx_rules.languages.python.guards import UNCONDITIONAL, drop_none_operand, intersect_guards, unite_guards
from flowx_rules.languages.python.names import get_variable, set_variable
from flowx_rules.languages.python.objects import (
    build_dict,
    get_subscript,
    limit_iterations,
    run_feasible_branches,
    select_branch,
    set_attribute,
    set_item,
)
from flowx_rules.languages.python.operators import apply_binary_operator, create_set
from flowx_rules.languages.python.session import Frame
from flowx_rules.languages.python.source import remove_slot_delimiters
from flowx_rules.languages.python.subscripts import is_hashable
from flowx_rules.languages.python.values import (
    Choice,
    Column,
    External,
    Function,
    FunctionNode,
    Guard,
    Instance,
    ListValue,
    Namespace,
    Scope,
    Super,
    Unknown,
    Value,
)


def evaluate_expression(frame: Frame, node: ast.expr) -> Value:
    if type(node) is ast.Name:
        return get_variable(frame, node.id)  # The most frequent expression by far.
    return _EVALUATORS.get(type(node), _evaluate_unsupported)(frame, node)


def evaluate_condition(frame: Frame, node: ast.expr) -> TruthGuards:
    """Return the guards under which `node` is true and false. Unlike `evaluate`, this merges no states."""
    if type(node) is ast.UnaryOp and type(node.op) is ast.Not:
        return evaluate_condition(frame, node.operand)[::-1]
    if type(node) is not ast.BoolOp:
        return get_truth_guards(frame.session, evaluate_expression(frame, node))
    is_conjunction = type(node.op) is ast.And
    continuing: Guard | None = UNCONDITIONAL  # Under this guard, no operand so far has decided the result.
    deciding: Guard | None = None
    for operand in node.values:
        if continuing is None:
            break
        guards = evaluate_condition(frame, operand)
        operand_continuing, operand_deciding = guards if is_conjunction else guards[::-1]
        if operand_deciding is not None and (combined := intersect_guards(continuing, operand_deciding)) is not None:
            deciding = unite_guards(deciding, combined)
        continuing = None if operand_continuing is None else intersect_guards(continuing, operand_continuing)
    return (continuing, deciding) if is_conjunction else (deciding, continuing)


def create_function(frame: Frame, name: str, node: FunctionNode, run_body: Callable[[Frame], Value]) -> Function:
    defaults = {parameter: evaluate_expression(frame, default) for parameter, default in _list_defaults(node)}
    scope: Scope | None = frame.scope
    while scope is not None:
        scope.is_captured = True
        scope = scope.parent
    return Function(name, node, defaults, frame.scope, frame.session.cell, run_body)


@lru_cache(maxsize=8192)
def _list_defaults(node: FunctionNode) -> list[tuple[str, ast.expr]]:
    parameters = node.args
    positional = (*parameters.posonlyargs, *parameters.args)
    pairs = [
        *zip(positional[len(positional) - len(parameters.defaults) :], parameters.defaults, strict=True),
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    ]
    return [(parameter.arg, default) for parameter, default in pairs if default is not None]


def assign_target(frame: Frame, target: ast.expr, value: Value) -> None:
    session = frame.session
    if type(target) is ast.Name:
        set_variable(frame, target.id, value)
    elif type(target) is ast.Attribute:
        session.branch_on_values(
            partial(set_attribute, session, target.attr, value), evaluate_expression(frame, target.value)
        )
    elif type(target) is ast.Subscript:
        container, key = evaluate_expression(frame, target.value), evaluate_expression(frame, target.slice)
        session.branch_on_values(partial(set_item, session, value), container, key)
    elif isinstance(target, (ast.Tuple, ast.List)):
        _unpack_targets(frame, target.elts, value)


def _unpack_targets(frame: Frame, targets: list[ast.expr], value: Value) -> None:
    session = frame.session
    if type(value) is Choice:
        session.branch_on_values(partial(_unpack_targets, frame, targets), value)
        return
    items = convert_to_items(session, value)
    star_index = next((index for index, target in enumerate(targets) if type(target) is ast.Starred), None)
    values: list[Value] = items
    if star_index is not None and items.is_exact:
        end = len(items) - (len(targets) - star_index - 1)
        values = [*items[:star_index], session.create_list(items[star_index:end]), *items[end:]]
    if len(values) != len(targets) or type(value) is Unknown:
        values = [session.create_unknown(value) for _ in targets]
    for target, item in zip(targets, values, strict=True):
        assign_target(frame, target.value if type(target) is ast.Starred else target, item)


def _evaluate_unsupported(frame: Frame, node: ast.expr) -> Value:
    return Unknown()


def _evaluate_constant(frame: Frame, node: ast.Constant) -> Value:
    value = node.value
    if type(value) is str:
        return value if value.isascii() else remove_slot_delimiters(value)
    if type(value) is int:
        return value if value.bit_length() <= limits.INTEGER_BITS else Unknown()
    return value if value is None or type(value) in (bool, float) else Unknown()


def _evaluate_attribute(frame: Frame, node: ast.Attribute) -> Value:
    return get_attribute(frame.session, evaluate_expression(frame, node.value), node.attr)


def evaluate_call(frame: Frame, node: ast.Call, is_statement: bool = False) -> Value:
    session, callee_node = frame.session, node.func
    if type(callee_node) is ast.Attribute:
        # Chains of hundreds of DataFrame methods are common, so they are evaluated without recursion.
        chain = [(node, callee_node)]
        while type(inner := chain[-1][1].value) is ast.Call and type(inner.func) is ast.Attribute:
            chain.append((inner, inner.func))
        value = evaluate_expression(frame, inner)
        session.add_steps(len(chain))
        for call_node, method_node in reversed(chain):
            arguments, keywords = _evaluate_arguments(frame, call_node)
            session.is_result_unused = is_statement and call_node is node
            value = call_method(session, value, method_node.attr, arguments, keywords)
        return value
    callee = evaluate_expression(frame, callee_node)
    if type(callee) is External and callee.name in _FRAME_FUNCTIONS:
        return _FRAME_FUNCTIONS[callee.name](frame)
    arguments, keywords = _evaluate_arguments(frame, node)
    session.is_result_unused = is_statement
    return call_value(session, callee, arguments, keywords)


def _evaluate_arguments(frame: Frame, node: ast.Call) -> tuple[Arguments, Keywords]:
    arguments = tuple(_evaluate_items(frame, node.args)[0]) if node.args else ()
    keywords: Keywords = {}
    for keyword in node.keywords:
        value = evaluate_expression(frame, keyword.value)
        if keyword.arg is not None:
            keywords[keyword.arg] = value
        elif type(value) is Namespace:
            keywords.update((key, item) for key, item in value.items() if type(key) is str)
        else:
            keywords[UNKNOWN_KEYWORDS] = frame.session.create_unknown(value)
    return arguments, keywords


def _evaluate_items(frame: Frame, nodes: list[ast.expr]) -> tuple[list[Value], bool]:
    """Return the values of `nodes` with starred ones expanded, and whether their count is exact."""
    values: list[Value] = []
    is_exact = True
    for node in nodes:
        if type(node) is ast.Constant and type(node.value) is str and node.value.isascii():
            values.append(node.value)  # The most frequent argument by far.
        elif type(node) is ast.Starred:
            items = convert_to_items(frame.session, evaluate_expression(frame, node.value))
            values += items[: limits.COLLECTION_LENGTH]
            is_exact = is_exact and items.is_exact
        else:
            values.append(evaluate_expression(frame, node))
    if len(values) > 16:
        frame.session.add_steps(len(values) // 16)
    return values, is_exact


def _get_super(frame: Frame) -> Value:
    function = frame.function
    if function is None or function.owner is None or not function.node.args.args:
        return Unknown()
    return Super(function.owner, get_variable(frame, function.node.args.args[0].arg))


def _get_globals(frame: Frame) -> Value:
    return frame.scope.get_root().variables


def _get_locals(frame: Frame) -> Value:
    return frame.scope.variables


_FRAME_FUNCTIONS = {"builtins.super": _get_super, "builtins.globals": _get_globals, "builtins.locals": _get_locals}


def _evaluate_formatted_string(frame: Frame, node: ast.JoinedStr) -> Value:
    session = frame.session
    parts = [evaluate_expression(frame, part) for part in node.values]
    if Choice not in map(type, parts):
        return concatenate_texts(session, *parts)
    return session.map_values(partial(concatenate_texts, session), *map(drop_none_operand, parts))


def _evaluate_replacement_field(frame: Frame, node: ast.FormattedValue) -> Value:
    session = frame.session
    value = evaluate_expression(frame, node.value)
    if node.conversion == ord("r"):
        return session.map_values(partial(format_representation, session), value)
    if type(value) is Instance:
        value = apply_special_method(session, value, "__str__")
    specification = evaluate_expression(frame, node.format_spec) if node.format_spec else None
    if type(specification) is not str:
        return value
    return session.map_values(lambda option: format_value(session, option, specification), value)


def _evaluate_binary_operation(frame: Frame, node: ast.BinOp) -> Value:
    chain = [node]
    while type(chain[-1].left) is ast.BinOp:
        chain.append(chain[-1].left)
    session = frame.session
    value = evaluate_expression(frame, chain[-1].left)
    for operation in reversed(chain):
        operator = partial(apply_binary_operator, session, type(operation.op))
        value = session.map_values(
            operator, drop_none_operand(value), drop_none_operand(evaluate_expression(frame, operation.right))
        )
    return value


def _evaluate_unary_operation(frame: Frame, node: ast.UnaryOp) -> Value:
    operand = evaluate_expression(frame, node.operand)
    if type(node.op) is ast.Not:
        return negate_value(frame.session, operand)
    if type(operand) is Column:
        return Column(type(node.op).__name__, (operand,), operand.reads)
    if type(node.op) is ast.USub and type(operand) in (int, float):
        return -operand
    return frame.session.create_unknown(operand)


def _evaluate_boolean_operation(frame: Frame, node: ast.BoolOp, index: int = 0) -> Value:
    value = evaluate_expression(frame, node.values[index])
    if index == len(node.values) - 1:
        return value
    session = frame.session
    evaluate_rest = partial(_evaluate_boolean_operation, frame, node, index + 1)
    keep_value = partial(session.narrow_value, value)
    if type(node.op) is ast.And:
        return select_branch(session, value, evaluate_rest, keep_value)
    return select_branch(session, value, keep_value, evaluate_rest)


def _evaluate_comparison(frame: Frame, node: ast.Compare) -> Value:
    session = frame.session
    left = evaluate_expression(frame, node.left)
    result: Value = True
    for operator, right_node in zip(node.ops, node.comparators, strict=True):
        right = evaluate_expression(frame, right_node)
        comparison = session.map_values(partial(compare_values, session, type(operator)), left, right)
        if comparison is False:
            return False
        left, result = right, comparison if result is True else Unknown()
    return result


def _evaluate_conditional(frame: Frame, node: ast.IfExp) -> Value:
    condition = evaluate_condition(frame, node.test)
    return run_feasible_branches(
        frame.session,
        condition,
        partial(evaluate_expression, frame, node.body),
        partial(evaluate_expression, frame, node.orelse),
    )


def _evaluate_subscript(frame: Frame, node: ast.Subscript) -> Value:
    container, key = evaluate_expression(frame, node.value), evaluate_expression(frame, node.slice)
    return frame.session.branch_on_values(partial(get_subscript, frame.session), container, key)


def _evaluate_slice(frame: Frame, node: ast.Slice) -> Value:
    return slice(*(bound and evaluate_expression(frame, bound) for bound in (node.lower, node.upper, node.step)))


def _evaluate_sequence(frame: Frame, node: ast.List | ast.Tuple | ast.Set) -> Value:
    values, is_exact = _evaluate_items(frame, node.elts)
    if type(node) is ast.Set:
        return create_set(frame.session, values, is_exact=is_exact)
    return (
        tuple(values) if type(node) is ast.Tuple and is_exact else frame.session.create_list(values, is_exact=is_exact)
    )


def _evaluate_dict(frame: Frame, node: ast.Dict) -> Value:
    session = frame.session
    dictionary = session.create_dict()
    session.add_steps(len(node.keys) // 8)
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        value = evaluate_expression(frame, value_node)
        if key_node is not None:
            key = evaluate_expression(frame, key_node)
            dictionary[key if is_hashable(key) else Unknown()] = value
            dictionary.is_exact = dictionary.is_exact and (is_concrete(key) or type(key) in (tuple, Instance))
        elif type(value) is Namespace:
            dictionary.update(value)
            dictionary.is_exact = dictionary.is_exact and value.is_exact
        else:
            dictionary[Unknown()] = session.create_unknown(value)
            dictionary.is_exact = False
    return dictionary


def _evaluate_comprehension(frame: Frame, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    session = frame.session
    scope = Scope(session.create_dict(), frame.scope, frame.scope.star_imports)
    inner_frame = Frame(session, scope, frame.function)
    results = session.create_list()

    def add_result() -> None:
        if type(node) is ast.DictComp:
            results.append(
                (
                    evaluate_expression(inner_frame, node.key),
                    evaluate_expression(inner_frame, node.value) if node.value else None,
                )
            )
        elif not isinstance(node, ast.DictComp):
            results.extend(_evaluate_items(inner_frame, [node.elt])[0])
        results.is_exact = results.is_exact and not session.is_conditional(results)

    def apply_filters(index: int, conditions: list[ast.expr]) -> None:
        if conditions:
            condition = evaluate_condition(inner_frame, conditions[0])
            run_feasible_branches(session, condition, partial(apply_filters, index, conditions[1:]), lambda: None)
        elif index + 1 < len(node.generators):
            run_generator(index + 1)
        else:
            add_result()

    def run_generator(index: int) -> None:
        generator = node.generators[index]
        iterable = apply_special_method(session, evaluate_expression(inner_frame, generator.iter), "__iter__")
        items = convert_to_items(session, iterable)
        results.is_exact = results.is_exact and items.is_exact
        for item in limit_iterations(session, items):
            session.add_steps(1)
            assign_target(inner_frame, generator.target, item)
            apply_filters(index, generator.ifs)

    run_generator(0)
    scope.variables.is_discarded = not scope.is_captured
    if type(node) is ast.DictComp:
        return build_dict(session, results)
    return create_set(session, results, is_exact=results.is_exact) if type(node) is ast.SetComp else results


def _evaluate_lambda(frame: Frame, node: ast.Lambda) -> Value:
    return create_function(frame, "lambda", node, lambda call_frame: evaluate_expression(call_frame, node.body))


def _evaluate_named_expression(frame: Frame, node: ast.NamedExpr) -> Value:
    value = evaluate_expression(frame, node.value)
    assign_target(frame, node.target, value)
    return value


def _evaluate_await(frame: Frame, node: ast.Await) -> Value:
    return evaluate_expression(frame, node.value)


def _evaluate_yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> Value:
    """A generator runs eagerly when it is called, and its result is the list of what it yields."""
    session = frame.session
    value = evaluate_expression(frame, node.value) if node.value else None
    items = convert_to_items(session, value) if type(node) is ast.YieldFrom else session.create_list([value])
    if frame.yielded is None:
        frame.yielded = ListValue(frame.scope.variables.created_at)
    frame.yielded.extend(items)
    frame.yielded.is_exact = frame.yielded.is_exact and items.is_exact and not session.is_conditional(frame.yielded)
    session.record_possible_failure()
    return None


_EVALUATORS: dict[type, Callable[[Frame, Value], Value]] = {
    ast.Constant: _evaluate_constant,
    ast.Attribute: _evaluate_attribute,
    ast.Call: evaluate_call,
    ast.JoinedStr: _evaluate_formatted_string,
    ast.FormattedValue: _evaluate_replacement_field,
    ast.BinOp: _evaluate_binary_operation,
    ast.UnaryOp: _evaluate_unary_operation,
    ast.BoolOp: _evaluate_boolean_operation,
    ast.Compare: _evaluate_comparison,
    ast.IfExp: _evaluate_conditional,
    ast.Subscript: _evaluate_subscript,
    ast.Slice: _evaluate_slice,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), _evaluate_sequence),
    ast.Dict: _evaluate_dict,
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), _evaluate_comprehension),
    ast.Lambda: _evaluate_lambda,
    ast.NamedExpr: _evaluate_named_expression,
    ast.Await: _evaluate_await,
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _evaluate_yield),
}
