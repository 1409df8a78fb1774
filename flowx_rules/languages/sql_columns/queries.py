"""Computes the result columns of a query: select lists, joins, CTEs and set operations."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from sqlglot import exp

from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql_columns import limits
from flowx_rules.languages.sql_columns.expressions import (
    RUN_TIME_GAP,
    Scope,
    add_indirect_keys,
    analyze_scalar,
    replace_inputs,
)
from flowx_rules.languages.sql_columns.parser import UnsupportedSqlError, get_table_name
from flowx_rules.languages.sql_columns.table_operators import analyze_table_function, analyze_values, apply_pivot
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Dependency,
    Transformation,
    assign_by_position,
    create_unknown_columns,
    derive_column,
    join_column_sets,
    union_by_name,
    union_by_position,
)
from flowx_rules.symbolic.slots import has_slot, is_slot

type TableResolver = Callable[[Name], ColumnSet]
type FunctionResolver = Callable[[Name], ColumnSet | None]


class QueryAnalyzer:
    """Analyzes the queries of one statement."""

    def __init__(
        self,
        dialect: str,
        resolve_table: TableResolver,
        resolve_function: FunctionResolver | None = None,
        variables: Mapping[str, Column] = frozendict(),
    ) -> None:
        self.dialect = dialect
        self.resolve_table = resolve_table
        self.references: set[Dependency] = set()
        self._resolve_function = resolve_function
        self._variables = variables
        self._ctes: dict[str, ColumnSet] = {}
        self._evaluation_count = 0

    def create_scope(self, inputs: ColumnSet, parent: Scope | None = None) -> Scope:
        return Scope(inputs, self.dialect, self.analyze_query, self._variables, self.references, parent)

    def analyze_query(self, query: exp.Expr, parent: Scope | None = None) -> ColumnSet:
        """Return the result columns of `query`. `parent` is the scope of correlated references."""
        self._evaluation_count += 1
        if self._evaluation_count > limits.QUERY_EVALUATIONS:
            raise UnsupportedSqlError(f"a statement exceeds the limit of {limits.QUERY_EVALUATIONS:,} subqueries")
        outer_ctes = self._ctes
        self.define_ctes(query, parent)
        try:
            match query:
                case exp.Select():
                    return self._analyze_select(query, parent)
                case exp.SetOperation():
                    return self._analyze_set_operation(query, parent)
                case exp.Subquery() | exp.Paren() | exp.Return():
                    return self.analyze_query(query.this, parent)
                case exp.Values():
                    return analyze_values(query, self.create_scope(ColumnSet(), parent))
                case exp.Table() if is_slot(query.name) and isinstance(query.parent, exp.Subquery):
                    return create_unknown_columns(RUN_TIME_GAP)
                case exp.Table():
                    return self.analyze_from(query, (), parent)
            return create_unknown_columns(f"{query.key.upper()} is not supported as a query")
        finally:
            self._ctes = outer_ctes

    def define_ctes(self, statement: exp.Expr, parent: Scope | None = None) -> None:
        clause = statement.args.get("with_")
        if not clause:
            return
        self._ctes = dict(self._ctes)
        may_recurse = self.dialect in ("tsql", "oracle", "snowflake", "db2") or clause.args.get("recursive")
        for cte in clause.expressions:
            key = cte.alias.lower()
            if not (may_recurse and isinstance(cte.this, exp.Union) and _refers_to(cte.this.expression, key)):
                self._ctes[key] = rename_by_position(self.analyze_query(cte.this, parent), cte.alias_column_names)
                continue
            anchor = _flatten_set_operation(cte.this)[0]
            self._ctes[key] = rename_by_position(self.analyze_query(anchor, parent), cte.alias_column_names)
            for _ in range(limits.RECURSIVE_CTE_ITERATIONS):
                previous = self._ctes[key]
                self._ctes[key] = rename_by_position(self.analyze_query(cte.this, parent), cte.alias_column_names)
                if self._ctes[key] == previous:
                    break

    def define_cte(self, name: str, columns: ColumnSet) -> None:
        self._ctes = {**self._ctes, name: columns}

    def find_cte(self, table: exp.Table) -> ColumnSet | None:
        is_plain_name = not table.db and get_table_name(table, self.dialect)[-1][:1] not in ("#", "@")
        return self._ctes.get(table.name.lower()) if is_plain_name else None

    def _analyze_set_operation(self, operation: exp.SetOperation, parent: Scope | None) -> ColumnSet:
        results = [self.analyze_query(operand, parent) for operand in _flatten_set_operation(operation)]
        if isinstance(operation, exp.Union):
            return union_by_name(*results) if operation.args.get("by_name") else union_by_position(*results)
        result = results[0]
        for other in results[1:]:
            result = result.copy_with_indirect(other.columns, Transformation.FILTER).add_dependencies(other.indirect)
        return result

    def _analyze_select(self, select: exp.Select, parent: Scope | None) -> ColumnSet:
        clause = select.args.get("from_")
        joins = [*(select.args.get("joins") or ()), *(select.args.get("laterals") or ())]
        inputs = self.analyze_from(clause.this, joins, parent) if clause else ColumnSet()
        scope = self.create_scope(inputs, parent)
        result = add_indirect_keys(inputs, [select.args.get("where")], scope, Transformation.FILTER)
        result = result.select_columns(analyze_select_list(select.expressions, scope))

        filters = [select.args.get("having"), select.args.get("qualify")]
        result = add_indirect_keys(result, filters, scope, Transformation.FILTER)
        if group := select.args.get("group"):
            result = _add_ordinal_keys(result, group.expressions, Transformation.GROUP_BY)
            result = add_indirect_keys(result, [group], scope, Transformation.GROUP_BY)
        if order := select.args.get("order"):
            result = _add_ordinal_keys(result, [key.this for key in order.expressions], Transformation.SORT)
            scope.aliases |= {column.name.lower(): column for column in result.named_columns}
            result = add_indirect_keys(result, [order], scope, Transformation.SORT)
        return result

    def analyze_from(self, first: exp.Expr, joins: Sequence[exp.Expr], parent: Scope | None) -> ColumnSet:
        """Return the qualified columns of the table `first`, joined with each of `joins`."""
        scope = self.create_scope(ColumnSet(), parent)
        inputs = self.analyze_source(first, scope)
        joins = (*(first.args.get("joins") or ()), *joins)
        if len(joins) > limits.JOINS:
            raise UnsupportedSqlError(f"a query exceeds the limit of {limits.JOINS} joins")
        for join in joins:
            scope = replace_inputs(scope, inputs)
            if isinstance(join, exp.Join):
                inputs = self._apply_join(join, scope)
            else:
                inputs = join_column_sets(inputs, self.analyze_source(join, scope))
        return inputs.add_dependencies(scope.indirect)

    def _apply_join(self, join: exp.Join, scope: Scope) -> ColumnSet:
        left = scope.inputs
        if join.this.args.get("joins"):
            right = self.analyze_from(join.this, (), scope.parent)
        else:
            right = self.analyze_source(join.this, scope)
        using = [key.name for key in join.args.get("using") or ()]
        if join.method == "NATURAL":
            using = [column.name for column in left.named_columns if right.find_named_column(column.name)]
        joined = join_column_sets(left, right, using, is_outer=join.side in ("FULL", "RIGHT"))
        joined = add_indirect_keys(joined, [join.args.get("on")], replace_inputs(scope, joined), Transformation.JOIN)
        if join.kind in ("SEMI", "ANTI"):
            return left.add_dependencies(joined.indirect)
        for pivot in join.args.get("pivots") or ():
            joined = apply_pivot(pivot, replace_inputs(scope, joined))
        return joined

    def analyze_source(self, source: exp.Expr, scope: Scope) -> ColumnSet:
        """Return the qualified columns of one FROM item. `scope` holds the items to its left."""
        qualifiers = [source.alias] if source.alias else []
        body = source.this if isinstance(source, exp.Lateral) else source
        if isinstance(body, exp.Table) and isinstance(body.this, exp.Identifier | exp.Parameter | exp.Dot):
            name = get_table_name(body, self.dialect)
            columns = self.find_cte(body) or self.resolve_table(name)
            qualifiers = qualifiers or [body.name, ".".join(name[-2:])]
        elif isinstance(body, exp.Subquery | exp.Select | exp.Values):
            columns = self.analyze_query(body, scope if body is not source else scope.parent)
            qualifiers = qualifiers or ([body.alias] if body.alias else [])
        else:
            columns = self._analyze_function(body, scope, source.alias_column_names)
        columns = rename_by_position(columns, source.alias_column_names)
        if qualifiers:
            columns = columns.copy_with_qualifier(*qualifiers)
        for pivot in source.args.get("pivots") or ():
            columns = apply_pivot(pivot, replace_inputs(scope, columns))
        return columns

    def _analyze_function(self, source: exp.Expr, scope: Scope, names: Sequence[str]) -> ColumnSet:
        call = source.this if isinstance(source, exp.Table) else source
        schema = source.db if isinstance(source, exp.Table) else ""
        if isinstance(call, exp.Dot) and isinstance(call.this, exp.Identifier) and call.name.lower() != "nodes":
            schema, call = call.this.name, call.expression
        if isinstance(call, exp.Anonymous) and self._resolve_function:
            name = get_table_name(exp.table_(call.name, schema or None), self.dialect)
            if columns := self._resolve_function(name):
                return add_indirect_keys(columns, [call], scope, Transformation.FILTER)
        return analyze_table_function(call, scope, names)


def analyze_select_list(projections: Sequence[exp.Expr], scope: Scope) -> list[Column]:
    columns: list[Column] = []
    for projection in projections:
        columns += _analyze_projection(projection, scope)
        if len(columns) > limits.QUERY_COLUMNS:
            raise UnsupportedSqlError(f"a query exceeds the limit of {limits.QUERY_COLUMNS:,} columns")
        # Other dialects than T-SQL can use an alias later in the query. `trim(a) AS a` leaves `a` to the input.
        if isinstance(projection, exp.Alias) and scope.dialect != "tsql":
            key = projection.alias.lower()
            if all(reference.name.lower() != key for reference in projection.find_all(exp.Column)):
                scope.aliases[key] = columns[-1]
    return columns


def _analyze_projection(projection: exp.Expr, scope: Scope) -> Iterator[Column]:
    match projection:
        case exp.Star():
            yield from _expand_star(projection, scope.inputs.columns, scope)
        case exp.Column(this=exp.Star() as star):
            qualifier = projection.table.lower()
            if qualifier in scope.inputs.qualifiers:
                columns = tuple(column for column in scope.inputs.columns if qualifier in column.qualifiers)
            else:
                columns = scope.resolve_path([part.name for part in projection.parts[:-1]]).list_fields()
            yield from _expand_star(star, columns, scope)
        case exp.Column() if has_slot(projection.name):
            yield Column(WILDCARD, gap=RUN_TIME_GAP)
        case exp.Aliases():
            value = analyze_scalar(projection.this, scope)
            yield from (derive_column(alias.name, [value], expression=value.expression) for alias in projection.aliases)
        case exp.EQ(this=exp.Parameter() as variable) if scope.dialect == "tsql":
            yield analyze_scalar(projection.expression, scope).copy_with_name(f"@{variable.name}")
        case exp.EQ(this=exp.Literal() as alias) if scope.dialect == "tsql":
            yield analyze_scalar(projection.expression, scope).copy_with_name(alias.name)
        case _:
            column = analyze_scalar(projection, scope)
            is_cast = isinstance(projection, exp.Cast) and scope.dialect != "tsql"
            yield column.copy_with_name(projection.output_name) if is_cast else column


def _expand_star(star: exp.Star, columns: tuple[Column, ...], scope: Scope) -> tuple[Column, ...]:
    expanded = ColumnSet(columns)
    if excluded := star.args.get("except_"):
        expanded = expanded.drop_columns(column.name for column in excluded)
    if replacements := star.args.get("replace"):
        expanded = expanded.copy_with_columns(analyze_scalar(replacement, scope) for replacement in replacements)
    for renaming in star.args.get("rename") or ():
        expanded = expanded.rename_column(renaming.this.name, renaming.alias)
    return expanded.columns


def rename_by_position(columns: ColumnSet, names: Sequence[str]) -> ColumnSet:
    """Apply a column alias list, as in `AS t(a, b)`."""
    if not names or [column.name for column in columns.columns] == list(names):
        return columns
    remaining = () if columns.wildcards else columns.columns[len(names) :]
    return replace(columns, columns=(*assign_by_position(names, columns), *remaining))


def _add_ordinal_keys(result: ColumnSet, keys: Sequence[exp.Expr], role: Transformation) -> ColumnSet:
    """Handle keys such as `GROUP BY 1`."""
    ordinals = [int(key.name) for key in keys if isinstance(key, exp.Literal) and key.is_int]
    return result.copy_with_indirect([*result.columns[ordinal - 1 : ordinal] for ordinal in ordinals], role)


def _flatten_set_operation(operation: exp.SetOperation) -> list[exp.Expr]:
    """Return the operands of a left-deep chain of one operator. A chain can be longer than the recursion limit."""
    operands = [operation.expression]
    left = operation.this
    while type(left) is type(operation) and left.args.get("by_name") == operation.args.get("by_name"):
        operands.append(left.expression)
        left = left.this
    return [left, *reversed(operands)]


def _refers_to(query: exp.Expr, cte_name: str) -> bool:
    return any(not table.db and table.name.lower() == cte_name for table in query.find_all(exp.Table))
