"""Computes the output columns of each data flow transformation."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.languages.dataflow import limits
from flowx_rules.languages.dataflow.column_expressions import RUN_TIME_NAME, ExpressionAnalyzer, list_declared_columns
from flowx_rules.languages.dataflow.evaluator import DataFlowEvaluator
from flowx_rules.languages.dataflow.parser import (
    Assignment,
    Call,
    ColumnReference,
    Declaration,
    Expression,
    Option,
    Schema,
    parse_argument,
)
from flowx_rules.languages.dataflow.statements import ScriptError, Statement, split_arguments
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Transformation,
    create_unknown_columns,
    derive_column,
    join_column_sets,
    merge_columns,
    union_by_name,
    union_by_position,
)
from flowx_rules.symbolic.slots import has_slot

_OPTION_NAME = re.compile(r"(\w+)\s*:(?!=)")
# Calls that configure a transformation. Any other positional argument is a condition or a mapping.
_CLAUSES = frozenset(
    {"partitionby", "mapcolumn", "groupby", "ungroupby", "pivotby", "over", "asc", "desc", "unroll", "unrollmultiple"}
)


def transform_columns(
    statement: Statement, inputs: Sequence[ColumnSet], caches: Mapping[str, ColumnSet], evaluator: DataFlowEvaluator
) -> list[ColumnSet]:
    """Return the output columns of `statement`, or for `compose` the columns that it passes to each flowlet input.

    The input of a `source` is its table, file or query. `caches` holds the cache sinks that `statement` refers to.
    An invalid statement raises nothing: its result is a gap.
    """
    inputs = inputs or [create_unknown_columns(f"`{statement.name}` has no input")]
    try:
        step = _Step(statement, inputs, caches, evaluator)
        if statement.operation == "compose":
            return step.map_flowlet_inputs()
        if statement.operation not in _TRANSFORMATIONS:
            raise ScriptError(f"the transformation `{statement.operation}` is not supported")
        output = _TRANSFORMATIONS[statement.operation](step)
        if len(output.columns) + len(output.fallbacks) > limits.STREAM_COLUMNS:
            raise ScriptError(f"the stream exceeds the limit of {limits.STREAM_COLUMNS:,} columns")
        return [step.add_lookup_keys(output)]
    except ScriptError as error:
        return [columns.copy_with_gap(f"`{statement.name}`: {error}") for columns in inputs]
    except RecursionError:
        return [columns.copy_with_gap(f"`{statement.name}`: an expression is nested too deeply") for columns in inputs]


class _Step:
    """One transformation with its inputs. Options are parsed on demand, so credentials among them are never read."""

    def __init__(
        self,
        statement: Statement,
        inputs: Sequence[ColumnSet],
        caches: Mapping[str, ColumnSet],
        evaluator: DataFlowEvaluator,
    ) -> None:
        self.name = statement.name
        self.inputs = inputs
        self.input = inputs[0]
        self.caches = caches
        self.evaluator = evaluator
        self.analyzer = ExpressionAnalyzer(self.input, caches, evaluator)
        self.declarations: tuple[Declaration, ...] = ()
        self.expressions: list[Expression] = []
        self._clauses: list[Call] = []
        self._options: dict[str, str] = {}
        for argument in split_arguments(statement.body):
            text = argument.text
            if option_name := _OPTION_NAME.match(text):
                self._options[option_name[1].lower()] = text
            elif text and not (statement.operation == "sink" and text.startswith("partitionBy")):
                self._add_argument(text)

    def _add_argument(self, text: str) -> None:
        match parse_argument(text):
            case Schema(declarations):
                self.declarations = declarations
            case Call(function) as clause if function in _CLAUSES:
                self._clauses.append(clause)
            case Assignment(ColumnReference(name), value) if name.startswith(":"):
                self.analyzer.locals[name] = value
            case Option():
                pass
            case expression:
                self.expressions.append(expression)

    def get_option(self, name: str) -> Json:
        option = parse_argument(self._options[name]) if name in self._options else None
        return self.analyzer.evaluate_constant(option.value) if isinstance(option, Option) else None

    def get_names(self, option_name: str) -> list[str]:
        """Return the column names in an option whose value is a name or a list of names."""
        value = self.get_option(option_name)
        names = value if isinstance(value, list) else [value]
        return [name for name in names if isinstance(name, str) and name and not has_slot(name)]

    def get_clauses(self, *functions: str) -> list[Call]:
        return [clause for clause in self._clauses if clause.function in functions]

    def analyze_clauses(self, *functions: str) -> list[Column]:
        return self.analyzer.analyze_mappings([*clause.arguments for clause in self.get_clauses(*functions)])

    def qualify_columns(self, columns: Iterable[Column]) -> list[Column]:
        """Make this stream the qualifier of `columns`. Of several columns with one name, the first is kept."""
        qualifiers = frozenset({self.name.lower()})
        unique: dict[object, Column] = {}
        for index, column in enumerate(columns):
            unique.setdefault(index if column.is_wildcard else column.name.lower(), column)
        return [replace(column, qualifiers=qualifiers) for column in unique.values()]

    def add_columns(self, base: ColumnSet, columns: Iterable[Column]) -> ColumnSet:
        """Add or replace `columns` in `base`. A wildcard that a rule changed replaces the original one."""
        claimed = self.qualify_columns(columns)
        wildcards = [column for column in claimed if column.is_wildcard]
        replacements = {_get_wildcard_sources(item): item for item in wildcards if item.gap != RUN_TIME_NAME}
        kept: list[Column] = []
        for column in base.columns:
            if column.is_wildcard and (replacement := replacements.get(_get_wildcard_sources(column))):
                kept += map(column.instantiate_wildcard, sorted(replacement.excluded_names - column.excluded_names))
            else:
                kept.append(column)
        named = [column for column in claimed if not column.is_wildcard]
        return replace(base, columns=(*kept, *wildcards)).copy_with_columns(named)

    def add_keys(self, columns: ColumnSet, keys: Iterable[Expression], role: Transformation) -> ColumnSet:
        return columns.copy_with_indirect(self.analyzer.analyze_mappings(map(_convert_to_condition, keys)), role)

    def add_sort_keys(self, columns: ColumnSet) -> ColumnSet:
        return columns.copy_with_indirect(self.analyze_clauses("asc", "desc"), Transformation.SORT)

    def add_lookup_keys(self, columns: ColumnSet) -> ColumnSet:
        for cache in self.caches.values():
            columns = columns.add_dependencies(cache.indirect)
        return columns.copy_with_indirect(self.analyzer.lookup_keys, Transformation.JOIN)

    def join_inputs(self) -> ColumnSet:
        """Let the expressions of this transformation refer to all of its inputs."""
        for other in self.inputs[1:]:
            self.analyzer.inputs = join_column_sets(self.analyzer.inputs, other)
        return self.analyzer.inputs

    def map_flowlet_inputs(self) -> list[ColumnSet]:
        mapped = list(self.inputs)
        for index, (columns, clause) in enumerate(zip(self.inputs, self.get_clauses("mapcolumn"), strict=False)):
            self.analyzer.inputs = columns
            mapped[index] = columns.select_columns(self.analyzer.analyze_mappings(clause.arguments))
        return mapped


def _get_wildcard_sources(wildcard: Column) -> frozenset[object]:
    return frozenset(item.source for item in wildcard.dependencies if item.column.endswith(WILDCARD))


def _convert_to_condition(expression: Expression) -> Expression:
    """In a condition, a top-level `=` compares."""
    return Call("equals", (expression.target, expression.value)) if isinstance(expression, Assignment) else expression


def _apply_declaration(column: Column, declaration: Declaration) -> Column:
    fields = tuple(_apply_declaration(column.get_field(field.name), field) for field in declaration.fields)
    return replace(column, name=declaration.name, data_type=declaration.data_type, fields=fields)


def _apply_source(step: _Step) -> ColumnSet:
    """Handle `source` and a flowlet's `input`."""
    generated = [Column(name, expression="file path") for name in step.get_names("rowurlcolumn")]
    base = step.input.copy_with_columns(generated) if generated else step.input
    if not step.declarations:
        return base.copy_with_qualifier(step.name)
    columns = [_apply_declaration(base.resolve_column(item.name), item) for item in step.declarations]
    if step.get_option("allowschemadrift") is not False:
        undeclared = base.drop_columns(item.name for item in step.declarations).columns
        columns += [replace(column, is_drift=True) if column.is_wildcard else column for column in undeclared]
    fallbacks = (*base.wildcards, *base.fallbacks)
    return ColumnSet(tuple(step.qualify_columns([*columns, *generated])), base.indirect, fallbacks)


def _apply_sink(step: _Step) -> ColumnSet:
    """Handle `sink` and a flowlet's `output`."""
    output = _apply_select(step) if step.get_clauses("mapcolumn") else step.input
    if step.declarations and not step.get_clauses("mapcolumn") and step.get_option("allowschemadrift") is False:
        matches = (step.input.find_column(declaration.name) for declaration in step.declarations)
        output = output.select_columns(column for column in matches if column)
    keys = (output.find_column(name) for name in step.get_names("keys"))
    return output.copy_with_indirect((key for key in keys if key), Transformation.JOIN)


def _apply_select(step: _Step) -> ColumnSet:
    """Handle `select` and `foldDown`. An unrolled array has the same dotted path as its elements."""
    columns = step.analyze_clauses("mapcolumn") if step.get_clauses("mapcolumn") else step.input.columns
    claimed = step.qualify_columns(columns)
    names = [column.name for column in claimed if not column.is_wildcard]
    return step.input.select_columns(item.exclude_names(names) if item.is_wildcard else item for item in claimed)


def _apply_derive(step: _Step) -> ColumnSet:
    """Handle `derive`, `parse` and `stringify`."""
    return step.add_columns(step.input, step.analyzer.analyze_mappings(step.expressions))


def _apply_filter(step: _Step) -> ColumnSet:
    """Handle the transformations that select rows and keep the columns of their first input."""
    indirect = step.join_inputs().indirect
    return step.add_keys(step.input.add_dependencies(indirect), step.expressions, Transformation.FILTER)


def _apply_split(step: _Step) -> ColumnSet:
    """Later transformations can refer to a column as `Split@branch@column`."""
    return _apply_filter(step).add_qualifier(step.name)


def _apply_sort(step: _Step) -> ColumnSet:
    return step.add_sort_keys(step.input)


def _apply_join(step: _Step) -> ColumnSet:
    """Handle `join` and `lookup`."""
    joined = step.add_sort_keys(step.add_keys(step.join_inputs(), step.expressions, Transformation.JOIN))
    if score_names := step.get_names("scorecolumn"):
        keys = step.analyzer.analyze_mappings(map(_convert_to_condition, step.expressions))
        return step.add_columns(joined, [derive_column(name, keys, expression="fuzzy match") for name in score_names])
    return joined


def _apply_union(step: _Step) -> ColumnSet:
    if step.get_option("byname") is False:
        result = union_by_position(*(columns.select_columns(list_declared_columns(columns)) for columns in step.inputs))
    else:
        result = union_by_name(*step.inputs)
    return result.select_columns(step.qualify_columns(result.columns))


def _apply_aggregate(step: _Step) -> ColumnSet:
    keys = step.analyze_clauses("groupby")
    aggregates = step.analyzer.analyze_mappings(step.expressions, Transformation.AGGREGATION)
    return _group_rows(step, keys, aggregates)


def _group_rows(step: _Step, keys: Sequence[Column], values: Iterable[Column]) -> ColumnSet:
    grouped = step.input.copy_with_indirect(keys, Transformation.GROUP_BY).select_columns(())
    return step.add_columns(grouped, [*keys, *values])


def _apply_window(step: _Step) -> ColumnSet:
    result = step.add_sort_keys(step.input.copy_with_indirect(step.analyze_clauses("over"), Transformation.WINDOW))
    return step.add_columns(result, step.analyzer.analyze_mappings(step.expressions, Transformation.AGGREGATION))


def _apply_rank(step: _Step) -> ColumnSet:
    keys = step.analyze_clauses("asc", "desc")
    ranks = [derive_column(item.name, keys, Transformation.WINDOW, "rank") for item in step.declarations]
    return step.add_columns(step.input, ranks)


def _apply_key_generate(step: _Step) -> ColumnSet:
    keys = [Column(item.name, expression="surrogate key", data_type=item.data_type) for item in step.declarations]
    return step.add_columns(step.input, keys)


def _apply_cast(step: _Step) -> ColumnSet:
    columns = []
    for declaration in step.declarations:
        column = derive_column(declaration.name, [step.input.resolve_column(declaration.name)], expression="cast")
        columns.append(replace(column, data_type=declaration.data_type))
    return step.add_columns(step.input, columns)


def _apply_pivot(step: _Step) -> ColumnSet:
    """Without listed values, the names of the new columns are data, so they form a wildcard."""
    arguments = [*clause.arguments for clause in step.get_clauses("pivotby")]
    key = derive_column("", step.analyzer.analyze_mappings(arguments[:1]), Transformation.CONDITIONAL)
    values = step.analyzer.evaluate_constant(arguments[1]) if len(arguments) > 1 else None
    naming = str(step.get_option("columnnaming") or "$N$V")
    columns = []
    for aggregate in step.analyzer.analyze_mappings(step.expressions, Transformation.AGGREGATION):
        column = merge_columns([aggregate, key])
        if isinstance(values, list) and not has_slot(f"{naming}{''.join(map(str, values))}"):
            columns += [
                column.copy_with_name(naming.replace("$N", column.name).replace("$V", str(item))) for item in values
            ]
        else:
            columns.append(column.copy_with_name(WILDCARD))
    return _group_rows(step, step.analyze_clauses("groupby"), columns)


def _apply_unpivot(step: _Step) -> ColumnSet:
    keys = step.analyze_clauses("ungroupby")
    unpivoted = [step.input.resolve_column(name) for name in step.get_names("pivotvalues")]
    unpivoted = unpivoted or list_declared_columns(step.input.drop_columns(key.name for key in keys))
    labels = [Column(item.name, expression="unpivot") for item in step.declarations[:1]]
    values = [derive_column(item.name, unpivoted, expression="unpivot") for item in step.declarations[1:]]
    return step.input.select_columns(step.qualify_columns([*keys, *labels, *values]))


def _apply_external_call(step: _Step) -> ColumnSet:
    request = step.analyze_clauses("mapcolumn") or list_declared_columns(step.input)
    response = replace(derive_column("", request, expression="external call"), gap="an external service computes it")
    return step.add_columns(step.input, [response.copy_with_name(item.name) for item in step.declarations])


_TRANSFORMATIONS: dict[str, Callable[[_Step], ColumnSet]] = {
    **dict.fromkeys(("source", "input"), _apply_source),
    **dict.fromkeys(("sink", "output"), _apply_sink),
    **dict.fromkeys(("select", "folddown"), _apply_select),
    **dict.fromkeys(("derive", "parse", "stringify"), _apply_derive),
    **dict.fromkeys(("filter", "exists", "alterrow", "assert"), _apply_filter),
    **dict.fromkeys(("join", "lookup"), _apply_join),
    "split": _apply_split,
    "sort": _apply_sort,
    "union": _apply_union,
    "aggregate": _apply_aggregate,
    "window": _apply_window,
    "rank": _apply_rank,
    "keygenerate": _apply_key_generate,
    "cast": _apply_cast,
    "pivot": _apply_pivot,
    "unpivot": _apply_unpivot,
    "call": _apply_external_call,
}
