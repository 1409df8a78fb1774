"""Evaluates pipeline expressions symbolically: constants are folded, and run-time values become slots."""

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import exceeds_nesting_limit
from flowx_rules.languages.pipeline_expressions.date_functions import DATE_FUNCTIONS, call_date_function
from flowx_rules.languages.pipeline_expressions.functions import call_function
from flowx_rules.languages.pipeline_expressions.limits import SLOTS_PER_VALUE
from flowx_rules.languages.pipeline_expressions.parser import (
    Call,
    Constant,
    ExpressionSyntaxError,
    Node,
    is_expression,
    parse_expression,
)
from flowx_rules.languages.pipeline_expressions.scope import GuardedValue, Scope
from flowx_rules.languages.pipeline_expressions.values import (
    SuppliedRow,
    Value,
    compute_fingerprint,
    convert_to_boolean,
    convert_to_text,
    get_member,
    make_unknown_result,
)
from flowx_rules.symbolic.secrets import protect_members
from flowx_rules.symbolic.slots import count_slots, make_slot

_CONTEXT_FUNCTIONS = {"pipeline", "item", "dataset", "linkedservice", "trigger", "triggerbody", "triggeroutputs"}
_RANDOM_FUNCTIONS = {"guid", "rand"}
_SKIPPED_VALUE = make_slot("SQL data")
_NO_VALUE = sentinel("_NO_VALUE")


def evaluate_json(json: Json, scope: Scope) -> Value:
    """Evaluate every expression in `json`. Errors are added to `scope.path.diagnostics`, and are never raised."""
    if isinstance(json, str):
        return _evaluate_expression(json, scope) if is_expression(json) else json
    if isinstance(json, list):
        return _limit_size([evaluate_json(item, scope) for item in json], scope)
    if not isinstance(json, dict):
        return json
    json_type = json.get("type")
    if json_type == "Expression":
        return evaluate_json(json["value"] if "value" in json else json.get("content"), scope)
    if json_type in ("SecureString", "AzureKeyVaultSecret"):
        return make_slot(scope.path.make_unique_origin("secret"))
    return _limit_size(protect_members({key: evaluate_json(json[key], scope) for key in sorted(json)}), scope)


def evaluate_text(json: Json, scope: Scope) -> str:
    """Evaluate `json` to a string without surrounding whitespace. An absent property gives the empty string."""
    if json is None:
        return ""
    if type(json) is str and "@" not in json:
        return json.strip()
    return convert_to_text(evaluate_json(json, scope)).strip()


def _evaluate_expression(text: str, scope: Scope) -> Value:
    try:
        return _evaluate_node(parse_expression(text), scope)
    except ExpressionSyntaxError as error:
        scope.path.diagnostics.add(("unparsable_expression", str(error)))
        return make_slot(scope.path.make_unique_origin("unparsable"))


def _evaluate_node(node: Node, scope: Scope) -> Value:
    if type(node) is Constant:
        return node.value
    if type(node) is Call:
        # `pipeline()` and `item()` are most of all calls, so they skip the dispatch.
        return scope.context[node.function] if node.function in scope.context else _evaluate_call(node, scope)
    target = _evaluate_node(node.target, scope)
    key = node.key.value if type(node.key) is Constant else _evaluate_node(node.key, scope)
    try:
        return get_member(target, key)
    except LookupError:
        if node.optional:
            return None
        if isinstance(target, SuppliedRow):
            return _report_missing_column(target, convert_to_text(key), scope)
        return make_unknown_result("member", target, key)


def _report_missing_column(row: SuppliedRow, column: str, scope: Scope) -> Value:
    scope.path.diagnostics.add(("missing_column", f"the rows of {row.lookup_name} have no column `{column}`"))
    return make_slot(f"{row.lookup_name}.{column.casefold()}")


def _evaluate_call(call: Call, scope: Scope) -> Value:
    function = call.function
    if function in _CONTEXT_FUNCTIONS:  # `scope` has no value for it.
        return make_slot(f"{scope.path.label}:{function}")
    if function in _RANDOM_FUNCTIONS:
        return scope.path.make_unique_slot(function)
    if function == "if" and len(call.arguments) == 3:
        return _evaluate_conditional(scope, *call.arguments)

    skipped_nodes = scope.skipped_nodes
    arguments = [_SKIPPED_VALUE if node in skipped_nodes else _evaluate_node(node, scope) for node in call.arguments]
    if function in ("variables", "activity") and len(arguments) == 1:
        name = convert_to_text(arguments[0]).casefold()
        alternatives = scope.get_variable(name) if function == "variables" else scope.get_activity(name)
        value = scope.path.choose_value(alternatives, _NO_VALUE)
        return make_unknown_result(function, scope.path.label, name) if value is _NO_VALUE else value
    if function in DATE_FUNCTIONS:
        return call_date_function(function, arguments, scope.path)
    return _limit_size(call_function(function, arguments), scope)


def _evaluate_conditional(scope: Scope, condition_node: Node, true_node: Node, false_node: Node) -> Value:
    condition = _evaluate_node(condition_node, scope)
    outcome = convert_to_boolean(condition)
    if outcome is None:
        key = compute_fingerprint(condition)
        outcome = scope.path.choose_value([GuardedValue(True, {key: 0b01}), GuardedValue(False, {key: 0b10})], None)
    if outcome is None:
        return make_unknown_result("if", condition, _evaluate_node(true_node, scope), _evaluate_node(false_node, scope))
    return _evaluate_node(true_node if outcome else false_node, scope)


def _limit_size(value: Value, scope: Scope) -> Value:
    """Widen an oversized `value` to a slot. An argument that each call doubles or wraps would grow without bound."""
    if message := _describe_exceeded_limit(value):
        scope.path.diagnostics.add(("limit", message))
        return make_slot(scope.path.make_unique_origin("large value"))
    return value


def _describe_exceeded_limit(value: Value) -> str | None:
    if isinstance(value, str):
        if len(value) > limits.VALUE_LENGTH:
            return f"a value longer than {limits.VALUE_LENGTH:,} characters"
        if count_slots(value) > SLOTS_PER_VALUE:
            return f"a value with more than {SLOTS_PER_VALUE} run-time parts"
    elif isinstance(value, (list, dict)):
        if exceeds_nesting_limit(value):
            return f"a value nested deeper than {limits.JSON_NESTING}"
        if len(compute_fingerprint(value)) > limits.COLLECTION_LENGTH:
            return f"an array or object longer than {limits.COLLECTION_LENGTH:,} characters"
    return None
