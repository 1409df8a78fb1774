"""Computes what one SQL statement returns, writes and assigns, column by column."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from sqlglot import exp

from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql_columns.expressions import Scope, add_indirect_keys, analyze_scalar, replace_inputs
from flowx_rules.languages.sql_columns.parser import (
    ParsedStatement,
    UnsupportedSqlError,
    get_table_name,
    parse_statement,
)
from flowx_rules.languages.sql_columns.queries import (
    FunctionResolver,
    QueryAnalyzer,
    TableResolver,
    analyze_select_list,
    rename_by_position,
)
from flowx_rules.languages.sql_columns.results import StatementColumns, TableWrite
from flowx_rules.languages.sql_columns.tsql_tokens import NESTED_OUTPUT
from flowx_rules.symbolic.columns import (
    Column,
    ColumnSet,
    Transformation,
    assign_by_position,
    create_unknown_columns,
    join_column_sets,
    union_by_name,
)

# The splitter yields `INSERT INTO t EXEC p` as the statements of `p`, then `INSERT INTO t`, which reads this name.
EXEC_RESULT: Name = ("@exec result",)

_TOO_DEEP = "a SQL statement is nested too deeply"
_ASSUMED_NAME = "INSERT has no column list and the table has no known schema, so the name is that of the query"
_UNDECLARED_NAME = "INSERT has more values than the table's definition has columns, so the name is that of the query"
_SPARK_FILE_FORMATS = frozenset({"parquet", "orc", "avro", "csv", "json", "hive", "textfile"})
_SELECT_INTO_VARIABLE_DIALECTS = frozenset({"oracle", "mysql", "snowflake", "db2", "hana", "teradata"})
_GENERATED_CONSTRAINTS = (
    exp.GeneratedAsIdentityColumnConstraint,
    exp.AutoIncrementColumnConstraint,
    exp.ComputedColumnConstraint,
)


def analyze_statement(
    text: str,
    dialect: str,
    resolve_table: TableResolver,
    *,
    resolve_function: FunctionResolver | None = None,
    variables: Mapping[str, Column] = frozendict(),
) -> StatementColumns:
    """Analyze one statement. Invalid `text` raises nothing: it sets `error`.

    `resolve_table` returns the columns of a table name. It is also called for write targets, to get their schema.
    `variables` holds the values of scalar variables by lower-case name.
    """
    queries = QueryAnalyzer(dialect, resolve_table, resolve_function, variables)
    try:
        return _StatementAnalyzer(queries).analyze_parsed(parse_statement(text, dialect))
    except UnsupportedSqlError as error:
        return StatementColumns(create_unknown_columns(str(error)), error=str(error))
    except RecursionError:
        return StatementColumns(create_unknown_columns(_TOO_DEEP), error=_TOO_DEEP)


def analyze_expression(text: str, dialect: str, columns: ColumnSet) -> ColumnSet:
    """Return the columns that the select list `text` computes from `columns`. Invalid `text` gives a gap."""
    queries = QueryAnalyzer(dialect, lambda _: create_unknown_columns("an expression has a subquery on a table"))
    scope = queries.create_scope(columns)
    try:
        select = parse_statement(f"SELECT {text}", dialect).tree
        if not isinstance(select, exp.Select):
            return columns.copy_with_gap("a SQL expression cannot be parsed")
        return columns.select_columns(analyze_select_list(select.expressions, scope)).add_dependencies(scope.indirect)
    except UnsupportedSqlError, RecursionError:
        return columns.copy_with_gap("a SQL expression cannot be parsed")


class _StatementAnalyzer:
    def __init__(self, queries: QueryAnalyzer) -> None:
        self._queries = queries
        self._dialect = queries.dialect
        self._output = StatementColumns(references=queries.references)
        self._has_output = False
        self._output_inputs = ColumnSet()  # What an OUTPUT clause can refer to.

    def analyze_parsed(self, parsed: ParsedStatement) -> StatementColumns:
        for statement in filter(None, (parsed.nested, parsed)):
            self._has_output = statement.output is not None
            if statement is not parsed:
                self._queries.define_ctes(parsed.tree)
            self._analyze_tree(statement.tree)
            if statement.output:
                rows = self._analyze_output(statement.output)
                self._queries.define_cte(NESTED_OUTPUT, rows)
                if statement is parsed and isinstance(statement.output, exp.Select):
                    self._output.result = rows
        return self._output

    def _analyze_tree(self, statement: exp.Expr) -> None:
        if isinstance(statement, exp.Query):
            self._analyze_select(statement)
            return
        self._queries.define_ctes(statement)
        match statement:
            case exp.Insert():
                self._analyze_insert(statement)
            case exp.MultitableInserts():
                self._analyze_multitable_insert(statement)
            case exp.Update():
                self._analyze_update(statement)
            case exp.Delete():
                self._analyze_delete(statement)
            case exp.Merge():
                self._analyze_merge(statement)
            case exp.Create() | exp.Cache():
                self._analyze_create(statement)
            case exp.Declare():
                self._analyze_declare(statement)
            case exp.Set():
                scope = self._queries.create_scope(ColumnSet())
                self._analyze_assignments([item.this for item in statement.expressions], scope)

    def _get_name(self, table: exp.Expr) -> Name:
        return get_table_name(table, self._dialect)

    def _analyze_select(self, query: exp.Query) -> None:
        result = self._queries.analyze_query(query)
        first_select: exp.Expr = query
        while isinstance(first_select, exp.SetOperation | exp.Subquery):
            first_select = first_select.this
        into = first_select.args.get("into")
        if into and self._dialect in _SELECT_INTO_VARIABLE_DIALECTS:
            names = [variable.name for variable in into.expressions or [into.this]]
            self._output.assignments += assign_by_position(names, result)
        elif into:
            is_temporary = bool(into.args.get("temporary"))
            self._output.writes.append(TableWrite(self._get_name(into.this), result, "create", is_temporary))
        elif variables := [column for column in result.columns if column.name.startswith("@")]:
            self._output.assignments += [column.copy_with_name(column.name[1:]) for column in variables]
        else:
            self._output.result = result

    def _analyze_create(self, create: exp.Create | exp.Cache) -> None:
        kind = str(create.args.get("kind") or "TABLE").upper()
        if kind not in ("TABLE", "VIEW", "FUNCTION"):
            return
        name = self._get_name(create.this)
        is_temporary = isinstance(create, exp.Cache) or create.find(exp.TemporaryProperty) is not None
        declared = _parse_schema(create.this) if isinstance(create.this, exp.Schema) else ColumnSet()
        template = create.args.get("clone") or create.find(exp.LikeProperty)
        query = create.expression or (template.this if template else None)
        if query is None:
            if kind != "FUNCTION" and declared.columns:
                declared = _order_partition_columns(create, declared)
                self._output.writes.append(TableWrite(name, declared, "schema", is_temporary))
            return
        columns = rename_by_position(self._queries.analyze_query(query), [item.name for item in declared.columns])
        columns = _order_partition_columns(create, columns)
        if isinstance(template, exp.LikeProperty):
            empty = ColumnSet(tuple(Column(column.name) for column in columns.named_columns))
            self._output.writes.append(TableWrite(name, empty, "schema", is_temporary))
        else:
            self._output.writes.append(TableWrite(name, columns, "create" if kind == "TABLE" else "view", is_temporary))

    def _analyze_declare(self, declare: exp.Declare) -> None:
        scope = self._queries.create_scope(ColumnSet())
        for item in declare.expressions:
            for variable in item.this if isinstance(item.this, list) else [item.this]:
                if isinstance(schema := item.args.get("kind"), exp.Schema):
                    self._output.writes.append(
                        TableWrite((f"@{variable.name.lower()}",), _parse_schema(schema), "schema")
                    )
                elif default := item.args.get("default"):
                    self._output.assignments.append(analyze_scalar(default, scope).copy_with_name(variable.name))

    def _analyze_insert(self, insert: exp.Insert) -> None:
        if isinstance(insert.this, exp.Directory):
            raise UnsupportedSqlError("INSERT writes a directory")
        query = insert.expression or insert.args.get("source")
        if query:
            values = self._queries.analyze_query(query)
        else:
            values = ColumnSet() if insert.args.get("default") else self._queries.resolve_table(EXEC_RESULT)
        name = self._get_name(insert.this)
        names = [column.name for column in insert.this.expressions]
        partition = insert.this.find(exp.Partition) or insert.args.get("partition")
        constants = (
            [Column(key.this.name) for key in partition.expressions if isinstance(key, exp.EQ)] if partition else []
        )
        if insert.args.get("by_name"):
            inserted = values
        else:
            inserted = self._assign_values(name, names, values, [column.name for column in constants])
        inserted = inserted.copy_with_columns(constants)
        if conflict := insert.args.get("conflict"):
            target = self._queries.resolve_table(name).copy_with_qualifier(name[-1])
            scope = self._queries.create_scope(join_column_sets(target, inserted.copy_with_qualifier("excluded")))
            inserted = union_by_name(inserted, self._analyze_assignments(conflict.expressions, scope))
        self._output.writes.append(TableWrite(name, inserted, "insert"))
        self._set_modified_rows(name, ColumnSet())

    def _analyze_multitable_insert(self, statement: exp.MultitableInserts) -> None:
        source = self._queries.analyze_query(statement.args["source"])
        scope = self._queries.create_scope(source)
        for branch in statement.expressions:
            insert = branch.this
            values = self._queries.analyze_query(insert.expression, scope) if insert.expression else source
            values = add_indirect_keys(values, [branch.expression], scope, Transformation.FILTER)
            name = self._get_name(insert.this)
            inserted = self._assign_values(name, [column.name for column in insert.this.expressions], values)
            self._output.writes.append(TableWrite(name, inserted.add_dependencies(source.indirect), "insert"))

    def _assign_values(
        self, table: Name, names: Sequence[str], values: ColumnSet, skipped_names: Sequence[str] = ()
    ) -> ColumnSet:
        """Name the inserted `values` after the column list `names`, or else after the schema of `table`."""
        if not names:
            schema = self._queries.resolve_table(table).drop_columns(skipped_names)
            if schema.wildcards or not schema.columns:
                return values.select_columns(
                    replace(column, gap=column.gap or _ASSUMED_NAME)
                    if column.name and not column.is_wildcard
                    else column
                    for column in values.columns
                )
            fills_all = len(values.columns) == len(schema.columns)
            names = [column.name for column in schema.columns if fills_all or not column.is_generated]
            if not values.wildcards and (added := values.columns[len(schema.columns) :]):
                # ALTER TABLE or schema evolution has extended the table.
                names = [column.name for column in schema.columns]
                added = tuple(replace(column, gap=column.gap or _UNDECLARED_NAME) for column in added)
                return values.select_columns((*assign_by_position(names, values), *added))
        return values.select_columns(assign_by_position(names, values))

    def _analyze_assignments(self, assignments: Sequence[exp.Expr], scope: Scope) -> ColumnSet:
        """Return the columns that a SET list assigns. Assignments to variables go to the statement's output."""
        columns: list[Column] = []
        for assignment in assignments:
            if not isinstance(assignment, exp.EQ):
                continue
            target, value = assignment.this, assignment.expression
            if isinstance(target, exp.Parameter):
                self._output.assignments.append(analyze_scalar(value, scope).copy_with_name(target.name))
            elif isinstance(target, exp.Tuple):
                if isinstance(value, exp.Tuple):
                    row = ColumnSet(tuple(analyze_scalar(item, scope) for item in value.expressions))
                else:
                    row = self._queries.analyze_query(value, scope)
                scope.indirect |= row.indirect
                columns += assign_by_position([item.name for item in target.expressions], row)
            else:
                columns.append(analyze_scalar(value, scope).copy_with_name(target.name))
        return ColumnSet(tuple(columns), scope.inputs.indirect | scope.indirect)

    def _resolve_target(self, statement: exp.Expr, target: exp.Expr, sources: Sequence[exp.Expr]) -> tuple[Name, Scope]:
        """Return the table that an UPDATE or DELETE changes, and its scope. `target` can be an alias in `sources`."""
        items = [*_list_from_items(source) for source in sources]
        name = self._get_name(target)
        listed: list[exp.Expr] = [
            item for item in items if isinstance(item, exp.Table) and self._get_name(item) == name
        ]
        if len(name) == 1:
            listed = [item for item in items if item.alias_or_name.lower() == target.name.lower()] or listed
        if target.alias and target not in listed:
            listed = []
        inputs = ColumnSet()
        for source in sources if listed else (target, *sources):
            inputs = join_column_sets(inputs, self._queries.analyze_from(source, (), None))
        return self._find_base_table(statement, listed[0] if listed else target), self._queries.create_scope(inputs)

    def _find_base_table(self, statement: exp.Expr, target: exp.Expr) -> Name:
        """Return the table behind `target`, which can be a CTE or a subquery on one table."""
        if isinstance(target, exp.Table):
            if self._queries.find_cte(target) is None:
                return self._get_name(target)
            ctes = (cte for cte in statement.find_all(exp.CTE) if cte.alias.lower() == target.name.lower())
            target = next(ctes)
        tables = {self._get_name(table) for table in target.find_all(exp.Table)}
        if len(tables) != 1:
            raise UnsupportedSqlError("a statement writes through a query of several tables")
        return tables.pop()

    def _analyze_update(self, update: exp.Update) -> None:
        clause = update.args.get("from_")
        name, scope = self._resolve_target(update, update.this, [clause.this] if clause else [])
        # In MySQL's `UPDATE a JOIN b SET b.x = ...`, each assignment names its table.
        tables = {item.alias_or_name.lower(): item for item in _list_from_items(update.this)[1:]}
        assignments_by_table: dict[Name, list[exp.Expr]] = {}
        for assignment in update.expressions:
            table = tables.get(assignment.this.text("table").lower()) if isinstance(assignment, exp.EQ) else None
            assignments_by_table.setdefault(self._get_name(table) if table else name, []).append(assignment)
        for table_name, assignments in assignments_by_table.items():
            assigned = self._analyze_assignments(assignments, scope)
            assigned = add_indirect_keys(assigned, [update.args.get("where")], scope, Transformation.FILTER)
            self._output.writes.append(TableWrite(table_name, replace(assigned, is_partial=True), "update"))
        self._set_modified_rows(name, scope.inputs)

    def _analyze_delete(self, delete: exp.Delete) -> None:
        targets = delete.args.get("tables") or [delete.this]
        sources = [source for source in (delete.this, *(delete.args.get("using") or ())) if source]
        name, scope = self._resolve_target(delete, targets[0], sources)
        keys = add_indirect_keys(scope.inputs, [delete.args.get("where")], scope, Transformation.FILTER)
        self._output.writes.append(TableWrite(name, keys.select_columns(()), "delete"))
        self._set_modified_rows(name, scope.inputs)

    def _set_modified_rows(self, name: Name, inputs: ColumnSet) -> None:
        if self._has_output:
            rows = self._queries.resolve_table(name).copy_with_qualifier("inserted", "deleted")
            self._output_inputs = join_column_sets(rows, inputs)

    def _analyze_output(self, clause: exp.Expr) -> ColumnSet:
        """Return the columns of an OUTPUT clause, and add the write of its INTO."""
        select = clause.expression if isinstance(clause, exp.Insert) else clause
        scope = self._queries.create_scope(self._output_inputs)
        values = self._output_inputs.select_columns(analyze_select_list(select.expressions, scope))
        if isinstance(clause, exp.Insert):
            name = self._get_name(clause.this)
            columns = self._assign_values(name, [column.name for column in clause.this.expressions], values)
            self._output.writes.append(TableWrite(name, columns, "insert"))
        return values

    def _analyze_merge(self, merge: exp.Merge) -> None:
        target = self._queries.analyze_from(merge.this, (), None)
        source = self._queries.analyze_from(merge.args["using"], (), None)
        name = self._find_base_table(merge, merge.this)
        scope = self._queries.create_scope(join_column_sets(target, source))
        branches = merge.args["whens"].expressions if merge.args.get("whens") else []
        keys = add_indirect_keys(scope.inputs, [merge.args.get("on")], scope, Transformation.JOIN)
        keys = add_indirect_keys(keys, [when.args.get("condition") for when in branches], scope, Transformation.FILTER)
        self._set_modified_rows(name, scope.inputs)
        results = [keys.select_columns(())]
        for when in branches:
            action = when.args.get("then")
            if not isinstance(action, exp.Update | exp.Insert):
                continue
            if any(isinstance(item, exp.Star) for item in (action.this, *action.expressions)):
                results.append(source)
            elif isinstance(action, exp.Update):
                results.append(self._analyze_assignments(action.expressions, scope))
            else:
                source_scope = replace_inputs(scope, source)
                values = ColumnSet(tuple(analyze_scalar(item, source_scope) for item in _list_items(action.expression)))
                results.append(self._assign_values(name, [item.name for item in _list_items(action.this)], values))
        is_partial = not any(isinstance(when.args.get("then"), exp.Insert) for when in branches)
        merged = replace(union_by_name(*results).add_dependencies(scope.indirect), is_partial=is_partial)
        self._output.writes.append(TableWrite(name, merged, "merge"))


def _list_items(node: exp.Expr | None) -> list[exp.Expr]:
    if not node:
        return []
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _list_from_items(source: exp.Expr) -> list[exp.Expr]:
    return [source, *(join.this for join in source.args.get("joins") or ())]


def _order_partition_columns(create: exp.Create | exp.Cache, columns: ColumnSet) -> ColumnSet:
    """Return `columns` in the order of the table. Spark puts the partition columns last, except in a Delta table."""
    partitioning = create.find(exp.PartitionedByProperty)
    if partitioning is None or columns.wildcards:
        return columns
    file_format = create.find(exp.FileFormatProperty)
    is_reordered = file_format is not None and file_format.name.lower() in _SPARK_FILE_FORMATS
    last_columns = []
    for key in partitioning.this.expressions:
        column = columns.find_named_column(key.name)
        if column is None and isinstance(key, exp.ColumnDef):
            last_columns.append(Column(key.name))
        elif column is not None and is_reordered:
            last_columns.append(column)
    return columns.drop_columns(column.name for column in last_columns).copy_with_columns(last_columns)


def _parse_schema(schema: exp.Schema) -> ColumnSet:
    return ColumnSet(
        tuple(
            Column(
                definition.name,
                expression="DEFAULT" if definition.find(exp.DefaultColumnConstraint) else "",
                is_generated=definition.find(*_GENERATED_CONSTRAINTS) is not None,
            )
            for definition in schema.expressions
            if isinstance(definition, exp.ColumnDef | exp.Identifier)
        )
    )
