"""Evaluates the expressions of an ARM template. A value that is known only at deployment becomes a slot."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from flowx_rules import limits
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.functions import CONCRETE_FUNCTIONS, SYMBOLIC_FUNCTIONS
from flowx_rules.languages.arm.limits import COPY_ITERATIONS
from flowx_rules.languages.arm.parser import MEMBER_ACCESS, ArmCall, ArmExpression, is_expression, parse_expression
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.symbolic.slots import SlotKind, compute_digest, decode_slot, has_slot, is_slot, make_slot

_ARGUMENT_ERRORS = (ArithmeticError, AttributeError, FlowxError, LookupError, StopIteration, TypeError, ValueError)
_PARAMETER = re.compile(r"parameters\(\s*'([^']*)'", re.IGNORECASE)
_SYMBOL_REFERENCE = re.compile(r"(?:parameters|variables)\('")
_VALUE_OVERHEAD_BYTES = 16


class ExpansionError(Exception):
    """An expression is cyclic, or exceeds a limit."""


def create_deployment_slot(origin: str) -> str:
    return make_slot(origin, SlotKind.DEPLOYMENT)


class ExpansionBudget(Struct):
    """Bounds the total size of a template's expression results, which can grow exponentially."""

    remaining_bytes: int = limits.ARM_EXPANSION

    def consume_value(self, value: Json, depth: int = 0) -> None:
        self.remaining_bytes -= _VALUE_OVERHEAD_BYTES + (len(value) if isinstance(value, str) else 0)
        if self.remaining_bytes < 0:
            raise ExpansionError(f"ARM expressions expand past the limit of {limits.ARM_EXPANSION // 2**20} MiB")
        if isinstance(value, (dict, list)):
            if depth >= limits.JSON_NESTING:
                raise ExpansionError(f"an ARM value is nested deeper than the limit of {limits.JSON_NESTING} levels")
            for item in value.values() if isinstance(value, dict) else value:
                self.consume_value(item, depth + 1)


class _LoopIteration(Struct, eq=False):
    name: str
    is_resource_loop: bool
    index: int | str = 0  # A slot if the loop's count is unknown.


class EvaluationState(Struct):
    """The state that the scopes of one template share."""

    budget: ExpansionBudget
    warn: Callable[[str], None]
    loops: list[_LoopIteration] = field(default_factory=list)  # The active `copy` loops, outermost first.


class TemplateScope:
    """The parameters and variables of one template. `parameter_values` is keyed by lower-case name."""

    def __init__(
        self, template: Object, parameter_values: Object, state: EvaluationState, *, resolves_secrets: bool
    ) -> None:
        members = lowercase_keys(template)
        parameters = members.get("parameters")
        self._declared_names = {name.lower(): name for name in parameters} if isinstance(parameters, dict) else {}
        self._parameters = lowercase_keys(parameters)
        self._variables = lowercase_keys(members.get("variables"))
        self._variable_loops = {_get_loop_name(loop): loop for loop in _get_property_loops(self._variables)}
        self._parameter_values = parameter_values
        self._budget = state.budget
        self._warn = state.warn
        self._loops = state.loops
        self._resolves_secure_values = resolves_secrets
        self._cache: dict[tuple[str, str], Json] = {}
        self._depth = 0

    def expand_value(self, json: Json) -> Json:
        """Copy a value with every expression in it evaluated."""
        if type(json) is str:
            return self._expand_text(json) if json[:1] == "[" else json
        if type(json) is list:
            return [self.expand_value(item) for item in json]
        if type(json) is not dict:
            return json
        loops = _get_property_loops(json) if "copy" in json else ()
        expanded = {
            self.evaluate_name(key) if key[:1] == "[" else key: self.expand_value(value)
            for key, value in json.items()
            if not loops or key != "copy"
        }
        for loop in loops:
            expanded[coerce_text(lowercase_keys(loop)["name"])] = self._expand_loop(loop)
        if isinstance(json.get("referenceName"), str):
            expanded["referenceName"] = self.evaluate_name(json["referenceName"])
        return expanded

    def iter_copies(self, loop: Json, body: Json, *, is_resource_loop: bool = True) -> Iterator[None]:
        """Yield once for each iteration of the `copy` `loop` over `body`, with `copyIndex()` set accordingly."""
        count = self.expand_value(lowercase_keys(loop).get("count"))
        if isinstance(count, str) and re.fullmatch("[0-9]{1,9}", count):
            count = int(count)
        iteration = _LoopIteration(_get_loop_name(loop), is_resource_loop)
        indexes: range | list[str]
        if not isinstance(count, int):
            self._warn(f"the `count` of the `copy` loop `{iteration.name}` is unknown, so one iteration is read")
            indexes = [create_deployment_slot(f"copyIndex({iteration.name})")]
        elif count > COPY_ITERATIONS:
            raise ExpansionError(f"a `copy` loop has more than the limit of {COPY_ITERATIONS} iterations")
        else:
            indexes = range(count)
        self._loops.append(iteration)
        try:
            for iteration.index in indexes:
                self._budget.consume_value(body)
                yield
        finally:
            self._loops.remove(iteration)

    def _expand_loop(self, loop: Json) -> list[Json]:
        body = lowercase_keys(loop)["input"]
        return [self.expand_value(body) for _ in self.iter_copies(loop, body, is_resource_loop=False)]

    def _get_copy_index(self, *arguments: Json) -> Json:
        """Evaluate `copyIndex([name], [offset])`. Without a name, it refers to the resource's loop."""
        name = arguments[0].lower() if arguments and isinstance(arguments[0], str) else None
        offset = sum(argument for argument in arguments if isinstance(argument, int))
        loop = next(loop for loop in reversed(self._loops) if loop.name == name or (not name and loop.is_resource_loop))
        if isinstance(loop.index, int):
            return loop.index + offset
        return _create_result_slot("add", [loop.index, offset]) if offset else loop.index

    def expand_code(self, json: Json) -> Json:
        """Return a copy of a notebook or script. A source line such as `[f(x) for x in y]` is not an expression."""
        if isinstance(json, dict):
            return {key: self.expand_code(value) for key, value in json.items()}
        if isinstance(json, list):
            return [self.expand_code(item) for item in json]
        if isinstance(json, str) and json[:1] == "[" and (json[:2] == "[[" or _SYMBOL_REFERENCE.search(json)):
            return self._expand_text(json)
        return json

    def evaluate_name(self, text: str) -> str:
        """Evaluate the name `text`. An unresolved or empty parameter is replaced by its own name."""
        name = coerce_name(self.expand_value(text))
        if not name or name.endswith("/"):
            name += "".join(
                self._declared_names.get(parameter.lower(), parameter) for parameter in _PARAMETER.findall(text)[-1:]
            )
        return name

    def _expand_text(self, text: str) -> Json:
        if text.startswith("[[") and text.endswith("]"):
            return text[1:]
        if not is_expression(text):
            return text
        try:
            expression = parse_expression(text)
            if expression is None:
                self._warn("an ARM expression does not parse, so its value is unknown")
                return create_deployment_slot(f"expression#{compute_digest(text)}")
            return self._evaluate_expression(expression)
        except RecursionError:
            raise _build_depth_error() from None

    def _evaluate_expression(self, expression: ArmExpression) -> Json:
        if not isinstance(expression, ArmCall):
            return expression
        self._depth += 1
        try:
            if self._depth > limits.EXPRESSION_NESTING:
                raise _build_depth_error()
            value = self._evaluate_call(expression)
        finally:
            self._depth -= 1
        self._budget.consume_value(value)
        return value

    def _evaluate_call(self, call: ArmCall) -> Json:
        function = call.function.lower()
        if function == "if" and len(call.arguments) == 3:
            condition = self._evaluate_expression(call.arguments[0])
            if isinstance(condition, bool):
                return self._evaluate_expression(call.arguments[1 if condition else 2])
        values = [self._evaluate_expression(argument) for argument in call.arguments]
        if function in ("parameters", "variables") and len(values) == 1:
            return self._resolve_symbol(function, coerce_name(values[0]))
        try:
            if function == MEMBER_ACCESS:
                return _select_member(*values)
            if function == "copyindex":
                return self._get_copy_index(*values)
            if function == "length" and isinstance(values[0], (dict, list)):  # Its items may be unknown.
                return len(values[0])
            if function in SYMBOLIC_FUNCTIONS:
                return SYMBOLIC_FUNCTIONS[function](*values)
            if function in CONCRETE_FUNCTIONS and not _contains_slot(values):
                return CONCRETE_FUNCTIONS[function](*values)
        except OverflowError:
            self._warn(f"an ARM value is longer than the limit of {limits.VALUE_LENGTH:,}, so it is treated as unknown")
        except _ARGUMENT_ERRORS:
            self._warn(f"the arguments of the ARM function `{call.function}` are invalid, so its value is unknown")
        return _create_result_slot(call.function, values)

    def _resolve_symbol(self, namespace: str, name: str) -> Json:
        key = (namespace, name.lower())
        if key not in self._cache:
            self._cache[key] = (
                self._resolve_parameter(name) if namespace == "parameters" else self._resolve_variable(name)
            )
        return self._cache[key]

    def _resolve_parameter(self, name: str) -> Json:
        key = name.lower()
        declaration = lowercase_keys(self._parameters.get(key))
        value = self._parameter_values.get(key)
        if value is None:
            value = self.expand_value(declaration.get("defaultvalue"))
        is_hidden = (
            not self._resolves_secure_values
            and value != ""
            and coerce_text(declaration.get("type")).lower().startswith("secure")
        )
        return create_deployment_slot(self._declared_names.get(key, name)) if value is None or is_hidden else value

    def _resolve_variable(self, name: str) -> Json:
        key = name.lower()
        if key in self._variable_loops:
            return self._expand_loop(self._variable_loops[key])
        if key in self._variables:
            return self.expand_value(self._variables[key])
        return create_deployment_slot(name)


def _get_property_loops(json: Object) -> list[Json]:
    """Return the loops under the key `copy` of `json`, unless that key is ordinary data."""
    loops = coerce_list(json.get("copy"))
    return loops if all({"name", "count", "input"} <= lowercase_keys(loop).keys() for loop in loops) else []


def _get_loop_name(loop: Json) -> str:
    return coerce_text(lowercase_keys(loop).get("name")).lower()


def _build_depth_error() -> ExpansionError:
    return ExpansionError(
        f"an ARM expression refers to itself, or nests deeper than the limit of {limits.EXPRESSION_NESTING} levels"
    )


def _select_member(container: Json, key: Json) -> Json:
    if is_slot(container) and not _contains_slot(key):
        return create_deployment_slot(f"{decode_slot(container).origin}.{key}")
    if _contains_slot(key) or isinstance(container, str):
        return _create_result_slot("select", [container, key])
    return lowercase_keys(container)[key.lower()] if isinstance(container, dict) else container[key]


def _contains_slot(value: Json) -> bool:
    if isinstance(value, (dict, list)):
        return any(map(_contains_slot, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and has_slot(value)


def _create_result_slot(function: str, values: list[Json]) -> str:
    """Return a slot for a call. It identifies the arguments by digest, because they may be secret."""
    return create_deployment_slot(
        f"{function}()#{compute_digest(SYMBOLIC_FUNCTIONS['string'](values))}" if values else f"{function}()"
    )
