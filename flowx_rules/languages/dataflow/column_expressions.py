"""Resolves the column references of data flow expressions, mapping lists and mapping rules."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow import limits
from flowx_rules.languages.dataflow.evaluator import DataFlowEvaluator
from flowx_rules.languages.dataflow.functions import compile_pattern
from flowx_rules.languages.dataflow.masking import format_masked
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
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Transformation,
    build_structure,
    derive_column,
)
from flowx_rules.symbolic.slots import has_slot

RUN_TIME_NAME = "a column name is known only at run time"
_UNDECIDED_RULE = "a mapping rule depends on column names, types or parameters that are known only at run time"

# The name that is bound to `name` and `$$` when a rule is applied to a wildcard.
_ANY_NAME = "unlisted_column"
_MATCHED_COLUMN = ("$", "0", "1")
_CACHE_FUNCTIONS = ("#lookup", "#mlookup", "#output", "#outputs")
_METADATA_FUNCTIONS = frozenset({"columnnames", "hascolumn", "haspath", "origincolumns", "name"})
_STRUCTURE_PRESERVING = frozenset({"first", "last", "collect", "collectunique", "array", "filter", "sort", "slice"})
# A condition that uses only these functions has one result for every name that it does not mention.
_EQUALITY_FUNCTIONS = frozenset(
    {"equals", "notequals", "equalsignorecase", "in", "array", "not", "and", "or", "iif", "lower", "upper", "split"}
)
_SCALAR_TYPES = ("string", "integer", "long", "short", "double", "float", "decimal", "boolean", "date", "timestamp")
_TYPE_BY_FUNCTION = {
    **{f"to{name}": name for name in _SCALAR_TYPES},
    **dict.fromkeys(("concat", "trim", "lower", "upper", "replace", "substring", "left", "right"), "string"),
}


class ExpressionAnalyzer:
    """Analyzes the expressions of one transformation."""

    def __init__(self, inputs: ColumnSet, caches: Mapping[str, ColumnSet], evaluator: DataFlowEvaluator) -> None:
        self.inputs = inputs
        self.locals: dict[str, Expression] = {}
        self.lookup_keys: list[Column] = []
        self._caches = {name.lower(): columns for name, columns in caches.items()}
        self._evaluator = evaluator
        self._step_count = 0
        self._local_columns: dict[str, Column] = {}
        self._matched: Column | None = None  # The column that a rule is being applied to.
        self._bindings: Mapping[str, Json] = {}
        self._spellings: dict[str, str] = {}  # The strings in the current rule's condition, by their lower case.

    def evaluate_constant(self, expression: Expression) -> Json:
        return self._evaluator.evaluate_with(expression, self._bindings)

    def analyze_mappings(
        self, mappings: Iterable[Expression], transformation: Transformation = Transformation.IDENTITY
    ) -> list[Column]:
        """Return the columns of a list of `name = value`, `column` and `each(...)` items."""
        columns: list[Column] = []
        for mapping in mappings:
            if isinstance(mapping, Call) and mapping.function == "each":
                columns += self._apply_rule(mapping.arguments, transformation)
            elif isinstance(mapping, Assignment):
                columns.append(self._analyze_assignment(mapping, transformation))
            else:
                columns.append(self.analyze_value(mapping, transformation))
        return columns

    def analyze_value(self, expression: Expression, transformation: Transformation = Transformation.IDENTITY) -> Column:
        """Return the column that `expression` computes, with its masked text if it is not a plain reference."""
        column = self._analyze_within_budget(expression)
        if transformation is not Transformation.IDENTITY:
            column = _transform_column(column, transformation)
        elif _is_reference(expression):
            return column
        return replace(column, expression=format_masked(expression))

    def _analyze_assignment(self, assignment: Assignment, transformation: Transformation) -> Column:
        column = self.analyze_value(assignment.value, transformation)
        target = assignment.target
        is_literal = isinstance(target, ColumnReference) and target.name not in self._bindings
        name = target.name if isinstance(target, ColumnReference) and is_literal else self.evaluate_constant(target)
        if self._matched and self._matched.is_wildcard:
            if str(name).lower() == _ANY_NAME:
                return replace(self._matched, dependencies=column.dependencies, expression=column.expression)
            if _ANY_NAME in str(name).lower() or has_slot(str(name)):
                return Column(WILDCARD, gap=_UNDECIDED_RULE, is_drift=self._matched.is_drift)
        if not isinstance(name, str) or has_slot(name):
            return Column(WILDCARD, column.dependencies, column.expression, RUN_TIME_NAME)
        return column.copy_with_name(name)

    def _analyze_within_budget(self, expression: Expression) -> Column:
        column = self._analyze_node(expression)
        self._step_count += 1 + len(column.dependencies)
        if self._step_count > limits.TRANSFORMATION_STEPS:
            raise ScriptError(f"the expressions exceed the limit of {limits.TRANSFORMATION_STEPS:,} steps")
        return column

    def _analyze_node(self, expression: Expression) -> Column:
        match expression:
            case ColumnReference(name, stream):
                return self._resolve_reference(name, stream)
            case Parameter(name) if name in _MATCHED_COLUMN and self._matched:
                return self._matched
            case Call():
                return self._analyze_call(expression)
            case Constant(str()):
                return Column("", data_type="string")
        return Column("")

    def _resolve_reference(self, name: str, stream: str = "") -> Column:
        if name in self.locals:
            if name not in self._local_columns:
                self._local_columns[name] = Column("")  # Ends a cyclic definition.
                self._local_columns[name] = self._analyze_within_budget(self.locals[name])
            return self._local_columns[name]
        if not stream and name.startswith("#") and not self.inputs.find_named_column(name):
            return Column("")  # A lambda variable. The array is another argument of the same call.
        stream = stream.partition("@")[0]
        qualified = self.inputs.find_named_column(name, stream) if stream else None
        if stream and not qualified and not self.inputs.find_named_column(name):
            qualified = self.inputs.find_column(name, stream)
        return qualified or self.inputs.resolve_column(name)

    def _analyze_call(self, call: Call) -> Column:
        function, arguments = call.function, call.arguments
        match function, arguments:
            case "at" | "byitem", [parent, Constant(str(name))]:
                cache = self._resolve_cache(parent)
                return cache.resolve_column(name) if cache else self._analyze_within_budget(parent).get_field(name)
            case "at", [parent, subscript]:
                array, key_column = self._analyze_within_budget(parent), self._analyze_within_budget(subscript)
                return derive_column("", [array, key_column]) if key_column.dependencies else array
            case "@", _:
                return build_structure("", self.analyze_mappings(arguments))
            case (("byname" | "bynames" | "bypath" | "byposition" | "byorigin" | "byorigins" | "expr"), [key, *others]):
                stream = self.evaluate_constant(others[0]) if others else ""
                return self._resolve_dynamic(function, self.evaluate_constant(key), str(stream))
            case "columns", _:
                return derive_column("", list_declared_columns(self.inputs))
        if cache := self._resolve_cache(call):
            return derive_column("", list_declared_columns(cache))
        if function in _METADATA_FUNCTIONS:
            return Column("")
        operands = [self._analyze_within_budget(argument) for argument in arguments]
        if function in ("iif", "case"):
            for index in range(0, len(operands) - 1, 2):
                operands[index] = derive_column("", [operands[index]], Transformation.CONDITIONAL)
        column = derive_column("", operands)
        if function in _STRUCTURE_PRESERVING and operands and operands[0].fields:
            return replace(column, fields=_transform_column(operands[0], Transformation.TRANSFORMATION).fields)
        return replace(column, data_type=_TYPE_BY_FUNCTION[function]) if function in _TYPE_BY_FUNCTION else column

    def _resolve_cache(self, expression: Expression) -> ColumnSet | None:
        """Return the columns of the cache sink that `expression` takes rows from, as in `Cache#outputs()[1]`."""
        match expression:
            case Call("at", [parent, Call("tointeger")]):
                return self._resolve_cache(parent)
            case Call(function, keys) if function.endswith(_CACHE_FUNCTIONS):
                self.lookup_keys += [self._analyze_within_budget(key) for key in keys]
                return self._caches.get(function.partition("#")[0])
        return None

    def _resolve_dynamic(self, function: str, key: Json, stream: str) -> Column:
        """Resolve the `byName` family. A name that no column has gives null, which is not a gap."""
        if isinstance(key, list):
            return derive_column("", [self._resolve_dynamic("byname", item, stream) for item in key])
        if function == "byposition" and isinstance(key, int):
            return self._resolve_position(key)
        if self._matched and key == _ANY_NAME:
            return self._matched
        if not isinstance(key, str) or has_slot(key):
            return Column("", gap=RUN_TIME_NAME)
        if function == "expr":
            return self._analyze_within_budget(parse_expression(key))
        path = re.findall(r'[^.\[\]"]+', re.sub(r"\[\d+\]", "", key)) if function == "bypath" else []
        name, *fields = path or [key]
        column = self.inputs.find_column(name, stream) or self.inputs.find_column(name)
        return column.get_field(*fields) if column else Column("")

    def _resolve_position(self, position: int) -> Column:
        leading = self.inputs.columns[: max(position, 0)]
        wildcard = next((column for column in leading if column.is_wildcard), None)
        if wildcard is None:
            return leading[-1] if len(leading) == position > 0 else Column("")
        if len(self.inputs.wildcards) == 1 and wildcard is leading[0] and not wildcard.excluded_names:
            return wildcard.instantiate_wildcard(f"#{position}")
        return Column("", gap=RUN_TIME_NAME)

    def _apply_rule(self, arguments: Sequence[Expression], transformation: Transformation) -> list[Column]:
        """Apply `each([structure,] match(condition), name = value, ...)` to every input column that matches."""
        selectors = [argument for argument in arguments if not isinstance(argument, Assignment)]
        assignments = [argument for argument in arguments if isinstance(argument, Assignment)]
        if not selectors or not isinstance(matcher := selectors[-1], Call) or not matcher.arguments:
            return [Column(WILDCARD, gap="a mapping rule has no condition")]
        candidates = (
            self._analyze_within_budget(selectors[0]).list_fields() if len(selectors) > 1 else self.inputs.columns
        )
        outer_state = self._matched, self._bindings
        columns = []
        for position, column, matches in self._match_columns(matcher, candidates):
            self._bind_column(column, position)
            results = [self._analyze_assignment(assignment, transformation) for assignment in assignments] or [column]
            if matches is None and not column.is_drift:
                results = [replace(result, gap=result.gap or _UNDECIDED_RULE) for result in results]
            # Whether a rule selects or renames a drifted column is unknown, and such a column may not exist.
            if not column.is_drift or matches:
                columns += [result for result in results if not (result.is_drift and result.gap)]
        self._matched, self._bindings = outer_state
        return columns

    def _match_columns(self, matcher: Call, candidates: Sequence[Column]) -> Iterator[tuple[int, Column, bool | None]]:
        """Yield the position and the result of the condition for each candidate that can match."""
        self._spellings = {name.lower(): name for name in self._list_mentioned_names(matcher)}
        for position, column in enumerate(candidates, 1):
            matches = self._test_condition(matcher, column, position)
            if column.is_wildcard:
                if matcher.function != "match" or not _is_name_comparison(matcher.arguments[0]):
                    matches = None
                exceptions = []
                for name in self._spellings.values() if matches is not None else ():
                    named = column.instantiate_wildcard(name)
                    if name.lower() not in column.excluded_names and self._test_condition(matcher, named, 0) != matches:
                        exceptions.append(name)
                        if not matches:
                            yield position, named, True
                column = column.exclude_names(exceptions)
            if matches is not False:
                yield position, column, matches

    def _test_condition(self, matcher: Call, column: Column, position: int) -> bool | None:
        self._bind_column(column, position)
        value = self.evaluate_constant(matcher.arguments[0])
        if matcher.function == "match":
            return value if isinstance(value, bool) else None
        try:
            return compile_pattern(value, column.name).search(column.name) is not None
        except ValueError, TypeError:
            return None

    def _bind_column(self, column: Column, position: int) -> None:
        unknown = self._evaluator.create_slot("column metadata")
        name = _ANY_NAME if column.is_wildcard else column.name
        stream = next(iter(column.qualifiers)) if len(column.qualifiers) == 1 else None
        self._matched = column
        self._bindings = {
            **dict.fromkeys(("name", "$$", "$0", "$1"), name),
            "type": column.data_type or unknown,
            "position": position if position and not column.is_wildcard else unknown,
            "stream": self._spellings.get(stream, stream) if stream else unknown,
        }

    def _list_mentioned_names(self, matcher: Call) -> list[str]:
        names: list[Json] = []
        for node in _iter_nodes(matcher.arguments[0]):
            is_argument = isinstance(node, Parameter) and node.name not in _MATCHED_COLUMN
            if is_argument or isinstance(node, Constant) or (isinstance(node, Call) and node.function == "split"):
                value = self.evaluate_constant(node)
                names += value if isinstance(value, list) else [value]
        return [name for name in names if isinstance(name, str) and not has_slot(name)]


def list_declared_columns(columns: ColumnSet) -> list[Column]:
    """Return all columns except the wildcards for schema drift."""
    return [column for column in columns.columns if not column.is_drift]


def _transform_column(column: Column, transformation: Transformation) -> Column:
    fields = tuple(_transform_column(field, transformation) for field in column.fields)
    return replace(column, dependencies=derive_column("", [column], transformation).dependencies, fields=fields)


def _is_reference(expression: Expression) -> bool:
    while isinstance(expression, Call) and expression.spelling == ".":
        expression = expression.arguments[0]
    if isinstance(expression, Parameter):
        return expression.name in _MATCHED_COLUMN
    return isinstance(expression, ColumnReference) and not expression.name.startswith(":")


def _iter_nodes(expression: Expression) -> Iterator[Expression]:
    pending = [expression]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending += node.arguments


def _is_name_comparison(condition: Expression) -> bool:
    return all(node.function in _EQUALITY_FUNCTIONS for node in _iter_nodes(condition) if isinstance(node, Call))
