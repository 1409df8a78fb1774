"""Resolves the column references of a scalar SQL expression."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace
from sqlglot import exp

from flowx_rules.languages.sql_columns.parser import format_masked
from flowx_rules.symbolic.columns import (
    Column,
    ColumnSet,
    Dependency,
    Transformation,
    build_structure,
    compose_transformations,
    derive_column,
)
from flowx_rules.symbolic.slots import has_slot

RUN_TIME_GAP = "part of the SQL text is known only at run time"

_PSEUDO_COLUMNS = frozenset({"default", "$action", "system_user", "session_user", "current_user", "sysdate"})
_ORACLE_PSEUDO_COLUMNS = frozenset({"rownum", "rowid", "level", "user", "systimestamp", "ora_rowscn"})
_SEQUENCE_MEMBERS = frozenset({"nextval", "currval"})
_XML_METHODS = frozenset({"value", "query", "nodes", "exist"})
# Their results have the structure of their first argument, or of its elements.
_ELEMENT_ACCESSORS = (exp.Paren, exp.Explode, exp.Alias)


class Scope(Struct):
    """The columns that the expressions of one query can refer to."""

    inputs: ColumnSet
    dialect: str
    analyze_subquery: Callable[[exp.Expr, Scope], ColumnSet]
    variables: Mapping[str, Column]
    references: set[Dependency]  # The sources of every column that the statement names.
    parent: Scope | None = None
    aliases: dict[str, Column] = field(default_factory=dict)  # Select-list aliases that later expressions can use.
    indirect: set[Dependency] = field(default_factory=set)  # Collected from subqueries.

    def iter_chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def resolve_path(self, path: Sequence[str]) -> Column:
        """Resolve a dotted name: optional table qualifiers, a column, and optional nested fields."""
        for scope in self.iter_chain():
            for start, end in ((0, 2), (1, 3), (0, 1), (1, 2), (2, 3)):
                qualifier = ".".join(path[start:end]).lower()
                if end < len(path) and qualifier in scope.inputs.qualifiers:
                    return scope.inputs.resolve_column(path[end], qualifier).get_field(*path[end + 1 :])
        name, *fields = path
        if fields and self.dialect == "tsql":
            return Column(path[-1], gap=f"no input has the alias `{name}`")
        if self.dialect != "tsql" and not fields and name.lower() in self.variables:
            return self.variables[name.lower()]
        return self._resolve_unqualified(name).get_field(*fields)

    def _resolve_unqualified(self, name: str) -> Column:
        for scope in self.iter_chain():
            inputs = scope.inputs
            if column := inputs.find_named_column(name) or scope.aliases.get(name.lower()) or inputs.find_column(name):
                return column
        return self.inputs.resolve_column(name)


def analyze_scalar(expression: exp.Expr, scope: Scope) -> Column:
    """Return the column that `expression` computes. Its name is empty unless the expression implies one."""
    if isinstance(expression, exp.Alias):
        return analyze_scalar(expression.this, scope).copy_with_name(expression.alias)
    if reference := _resolve_reference(expression, scope):
        return reference
    text = format_masked(expression, scope.dialect)
    if isinstance(expression, exp.Struct):
        return build_structure("", [_analyze_field(item, scope) for item in expression.expressions], text)
    return derive_column("", iter_inputs(expression, scope), expression=text)


def _analyze_field(expression: exp.Expr, scope: Scope) -> Column:
    if isinstance(expression, exp.PropertyEQ):
        return analyze_scalar(expression.expression, scope).copy_with_name(expression.name)
    return analyze_scalar(expression, scope)


def _resolve_reference(expression: exp.Expr, scope: Scope) -> Column | None:
    """Return the column that `expression` selects unchanged, or None if it computes a value."""
    match expression:
        case exp.Column() if not expression.is_star:
            return _resolve_column(expression, scope)
        case exp.Parameter() if expression.name.isdigit():
            return scope.inputs.resolve_column(f"#{expression.name}")
        case exp.Parameter():
            return scope.variables.get(expression.name.lower(), Column("")).copy_with_name("")
        case exp.Dot(expression=exp.Identifier()):
            parent = _resolve_reference(expression.this, scope)
            return parent and parent.get_field(expression.name)
        case exp.Bracket(expressions=[exp.Literal() as key]):
            parent = _resolve_reference(expression.this, scope)
            return parent and (parent.get_field(key.name) if key.is_string and parent.fields else parent)
        case _ if isinstance(expression, _ELEMENT_ACCESSORS):
            return _resolve_reference(expression.this, scope)
    return None


def _resolve_column(reference: exp.Column, scope: Scope) -> Column:
    path = [part.name for part in reference.parts]
    name = path[-1]
    if has_slot(name):
        # Without a table, as in VALUES, the text can only be a value.
        has_inputs = any(outer.inputs.columns for outer in scope.iter_chain())
        return Column("", gap=RUN_TIME_GAP if has_inputs else "")
    if not reference.this.args.get("quoted"):
        is_oracle_pseudo_column = scope.dialect == "oracle" and name.lower() in _ORACLE_PSEUDO_COLUMNS
        if is_oracle_pseudo_column or name.lower() in (_SEQUENCE_MEMBERS if len(path) > 1 else _PSEUDO_COLUMNS):
            return Column(name, expression=name)
    column = scope.resolve_path(path)
    scope.references |= column.dependencies
    return column.copy_with_name(name)


def iter_inputs(expression: exp.Expr, scope: Scope) -> Iterator[Column]:
    """Yield each column that `expression` uses, with the transformation that is applied to it."""
    pending = [(expression, Transformation.TRANSFORMATION)]
    while pending:
        node, transformation = pending.pop()
        if isinstance(node, exp.Exists):
            scope.indirect |= scope.analyze_subquery(node.this, scope).indirect
        elif isinstance(node, exp.Query):
            result = scope.analyze_subquery(node, scope)
            scope.indirect |= result.indirect
            yield derive_column("", result.columns, transformation)
        elif reference := _resolve_reference(node, scope) or _resolve_xml_method(node, scope):
            yield derive_column("", [reference], transformation)
        elif isinstance(node, exp.Star) and not isinstance(node.find_ancestor(exp.Func), exp.Count):
            yield derive_column("", scope.inputs.columns, transformation)
        else:
            for child in node.iter_expressions():
                pending.append((child, compose_transformations(transformation, _get_role(child, node))))


def _resolve_xml_method(node: exp.Expr, scope: Scope) -> Column | None:
    """sqlglot parses the column in `t.doc.value(...)` as the qualifier of a function."""
    if not (isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous)):
        return None
    if node.expression.name.lower() not in _XML_METHODS:
        return None
    parts = [part for part in node.this.dfs() if not isinstance(part, exp.Dot)]
    is_name = all(isinstance(part, exp.Identifier) for part in parts)
    return scope.resolve_path([part.name for part in parts]) if is_name else None


def _get_role(child: exp.Expr, parent: exp.Expr) -> Transformation:
    """Return the transformation that `parent` applies to its operand `child`."""
    if isinstance(parent, exp.If | exp.Case) and child.arg_key == "this":
        return Transformation.CONDITIONAL
    if isinstance(parent, exp.Window) and child.arg_key != "this":
        return Transformation.WINDOW
    if isinstance(parent, exp.AggFunc):
        return Transformation.AGGREGATION
    return Transformation.TRANSFORMATION


def add_indirect_keys(
    columns: ColumnSet, keys: Sequence[exp.Expr | None], scope: Scope, role: Transformation
) -> ColumnSet:
    """Return `columns` with the sources of the expressions `keys` as indirect dependencies of type `role`."""
    inputs = [column for key in keys if key is not None for column in iter_inputs(key, scope)]
    return columns.copy_with_indirect(inputs, role).add_dependencies(scope.indirect)


def replace_inputs(scope: Scope, inputs: ColumnSet) -> Scope:
    """Return a scope with other inputs, the same parent, and the same collected indirect dependencies."""
    return replace(scope, inputs=inputs, aliases={})
