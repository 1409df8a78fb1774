"""Computes the columns of VALUES, PIVOT, UNPIVOT and built-in table functions."""

from collections.abc import Sequence

from sqlglot import exp

from flowx_rules.languages.sql_columns.expressions import Scope, add_indirect_keys, analyze_scalar, iter_inputs
from flowx_rules.languages.sql_columns.parser import format_masked
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Transformation,
    create_unknown_columns,
    derive_column,
    merge_columns,
    union_by_position,
)

# The result columns of functions that sqlglot parses as anonymous calls.
_RESULT_NAMES = {"string_split": ("value", "ordinal"), "range": ("id",), "json_tuple": (), "stack": (), "nodes": ()}
_GENERATORS = (exp.Explode, exp.Unnest, exp.OpenJSON, exp.GenerateSeries)
_OPENJSON_NAMES = ("key", "value", "type")


def analyze_values(values: exp.Values, scope: Scope) -> ColumnSet:
    """Merge the rows of a VALUES list. Rows of literals after the first add no dependency and are skipped."""
    rows: list[ColumnSet] = []
    for row in values.expressions:
        if not rows or row.find(exp.Column, exp.Parameter):
            items = row.expressions if isinstance(row, exp.Tuple) else [row]
            rows.append(ColumnSet(tuple(analyze_scalar(item, scope).copy_with_name("") for item in items)))
    return union_by_position(*rows).add_dependencies(scope.indirect) if rows else ColumnSet()


def analyze_table_function(call: exp.Expr, scope: Scope, alias_names: Sequence[str]) -> ColumnSet:
    """Return the columns of a function that expands its arguments into rows."""
    function_name = call.name.lower() if isinstance(call, exp.Anonymous | exp.Dot) else call.key
    is_known = function_name in _RESULT_NAMES or isinstance(call, _GENERATORS)
    if not is_known and (isinstance(call, exp.Anonymous | exp.Dot) or not call.find(exp.Column)):
        return create_unknown_columns(f"the table function `{function_name}` has no supported definition")
    if type(call) in (exp.Explode, exp.ExplodeOuter, exp.Unnest) and len(alias_names) == 1:
        array = call.expressions[0] if isinstance(call, exp.Unnest) else call.this
        return ColumnSet((analyze_scalar(array, scope).copy_with_name(alias_names[0]),))
    names = alias_names or _RESULT_NAMES.get(function_name)
    arguments = [call]
    if isinstance(call, exp.OpenJSON):
        names = [definition.name for definition in call.expressions] or _OPENJSON_NAMES
        arguments = [call.this]
    inputs = [*iter_inputs(argument, scope) for argument in arguments]
    value = derive_column("", inputs, expression=format_masked(call, scope.dialect))
    return ColumnSet(tuple(value.copy_with_name(name) for name in names or (WILDCARD,)))


def apply_pivot(pivot: exp.Pivot, scope: Scope) -> ColumnSet:
    """Apply a PIVOT or UNPIVOT clause to the inputs of `scope`."""
    clauses = [clause for clause in pivot.args.get("fields") or () if isinstance(clause, exp.In)]
    result = _unpivot_columns(pivot, clauses, scope) if pivot.unpivot else _pivot_columns(pivot, clauses, scope)
    return result.copy_with_qualifier(pivot.alias) if pivot.alias else result


def _pivot_columns(pivot: exp.Pivot, clauses: Sequence[exp.In], scope: Scope) -> ColumnSet:
    keys = [clause.this for clause in clauses]
    consumed = [column.name for node in (*pivot.expressions, *keys) for column in node.find_all(exp.Column)]
    conditions = derive_column("", [*iter_inputs(key, scope) for key in keys], Transformation.CONDITIONAL)
    aggregates = [merge_columns([analyze_scalar(node, scope), conditions]) for node in pivot.expressions]
    names = [identifier.name for identifier in pivot.args.get("columns") or ()]
    groups = scope.inputs.drop_columns(consumed)
    groups = add_indirect_keys(groups, keys, scope, Transformation.GROUP_BY)
    if not names or not aggregates:
        return groups.select_columns((*groups.columns, Column(WILDCARD, gap="the PIVOT values are not listed")))
    return groups.copy_with_columns(
        aggregates[index % len(aggregates)].copy_with_name(name) for index, name in enumerate(names)
    )


def _unpivot_columns(pivot: exp.Pivot, clauses: Sequence[exp.In], scope: Scope) -> ColumnSet:
    references = [column for clause in clauses for item in clause.expressions for column in item.find_all(exp.Column)]
    value = derive_column("", [analyze_scalar(reference, scope) for reference in references], expression="UNPIVOT")
    value_names = [identifier.name for node in pivot.expressions for identifier in node.find_all(exp.Identifier)]
    labels = [Column(clause.this.name, expression="UNPIVOT") for clause in clauses]
    kept = scope.inputs.drop_columns(reference.name for reference in references)
    return kept.copy_with_columns([*map(value.copy_with_name, value_names), *labels])
