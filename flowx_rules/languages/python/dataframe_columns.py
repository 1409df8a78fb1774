"""Computes the columns of a DataFrame from the operations that produced it. Any other operation is a gap."""

from collections.abc import Callable, Sequence

from flowx_rules.languages.python.column_expressions import DIALECT, ColumnResolver
from flowx_rules.languages.python.effects import Reference
from flowx_rules.languages.python.libraries.rows import get_schema_names
from flowx_rules.languages.python.values import DataFrame, Namespace, Value, get_alternatives
from flowx_rules.languages.sql import FileReference, Name, parse_spark_sql
from flowx_rules.languages.sql_columns import analyze_statement
from flowx_rules.symbolic.columns import (
    WILDCARD,
    Column,
    ColumnSet,
    Transformation,
    create_unknown_columns,
    derive_column,
    join_column_sets,
    union_by_name,
    union_by_position,
)
from flowx_rules.symbolic.slots import has_slot

# Returns the columns of a source, given the column names that the code declares for it.
type SourceResolver = Callable[[Reference, list[str]], ColumnSet]

_COLUMN_PRESERVING_OPERATIONS = frozenset(
    """
    cache persist unpersist checkpoint localCheckpoint coalesce repartition repartitionByRange hint limit distinct
    sample na fill fillna withWatermark toPandas
    """.split()  # noqa: SIM905
)
_KEY_TRANSFORMATIONS = {
    **dict.fromkeys(("orderBy", "sort", "sortWithinPartitions"), Transformation.SORT),
    **dict.fromkeys(("dropDuplicates", "drop_duplicates"), Transformation.GROUP_BY),
}
_GROUPING_OPERATIONS = ("groupBy", "groupby", "rollup", "cube")
_GROUPED_AGGREGATES = ("count", "sum", "avg", "mean", "min", "max")
_SOURCE_OPERATIONS = ("read", "sql", "literal", "parse", "unknown")
_NAMING_OPERATIONS = ("toDF", "withColumns", "withColumnRenamed", "withColumnsRenamed")
_RUN_TIME_NAMES = "the column names are known only at run time"
_UNKNOWN_POSITIONS = "`toDF` renames by position, and the columns of its input are not known"


class DataFrameAnalyzer:
    def __init__(self, resolve_source: SourceResolver) -> None:
        self._resolve_source = resolve_source
        self._columns: dict[DataFrame, ColumnSet] = {}

    def get_columns(self, dataframe: Value) -> ColumnSet:
        if type(dataframe) is not DataFrame:
            return create_unknown_columns("the data does not come from a DataFrame that was analyzed")
        # A chain may have thousands of operations, so it is walked without recursion.
        pending = []
        current: Value = dataframe
        while type(current) is DataFrame and current not in self._columns:
            pending.append(current)
            current = current.arguments[0] if current.operation not in _SOURCE_OPERATIONS else None
        for current in reversed(pending):
            self._columns[current] = self._compute_columns(current)
        return self._columns[dataframe]

    def get_written_columns(self, dataframe: Value, target_names: Sequence[str]) -> ColumnSet:
        """Return the columns that `dataframe` writes to a table whose columns, if known, are `target_names`."""
        if target_names and type(dataframe) is DataFrame and dataframe.operation == "sql":
            text, inputs = dataframe.arguments
            return self._compute_statement(text, inputs, target_names)
        return self.get_columns(dataframe)

    def _compute_columns(self, dataframe: DataFrame) -> ColumnSet:
        operation = dataframe.operation
        if operation in _SOURCE_OPERATIONS:
            return self._compute_source(dataframe)
        receiver, *operands = dataframe.arguments
        if operation == "merge" and not dataframe.is_pandas:
            return self._compute_merge(*dataframe.arguments)
        columns = self.get_columns(receiver)
        if operation in _COLUMN_PRESERVING_OPERATIONS or operation in _GROUPING_OPERATIONS:
            return columns
        if dataframe.is_pandas and operation != "either":
            return columns.copy_with_gap("pandas operations are not analyzed")
        operands += (dataframe.keywords or {}).values() if operation != "join" else ()
        if receiver.operation in _GROUPING_OPERATIONS or operation == "agg":
            return self._compute_aggregation(receiver, operation, operands)
        if receiver.operation == "na" and operation == "drop":
            operation = "dropna"
        result = self._combine_inputs(dataframe, columns, operands) or self._transform_input(
            operation, columns, operands
        )
        return result or columns.copy_with_gap(f"the DataFrame method `{operation}` is not analyzed")

    def _compute_source(self, dataframe: DataFrame) -> ColumnSet:
        if dataframe.operation == "sql":
            return self._compute_statement(*dataframe.arguments)
        if dataframe.operation == "read" and dataframe.reads:
            names = get_schema_names(
                (dataframe.keywords or {}).get("SCHEMA") or (dataframe.keywords or {}).get("schema")
            )
            return self._resolve_sources(dataframe, names)
        if dataframe.operation == "literal" and type(dataframe.arguments[0]) is DataFrame:
            return self.get_columns(dataframe.arguments[0])
        if dataframe.operation == "literal" and not dataframe.reads:
            return ColumnSet(tuple(map(Column, get_schema_names(dataframe.arguments[1]) or [WILDCARD])))
        return create_unknown_columns("the rows are computed by Python code")

    def _compute_statement(
        self, text: str, inputs: dict[Name | FileReference, DataFrame], target_names: Sequence[str] = ()
    ) -> ColumnSet:
        """`target_names` are the columns of the table that is written, to which `INSERT` assigns by position."""
        tables = {
            (target.format.lower(), target.path) if isinstance(target, FileReference) else target: table
            for target, table in inputs.items()
        }
        references = [statement.references for statement in parse_spark_sql(text)]
        written_names = {*item.writes for item in references}

        def resolve_table(name: Name) -> ColumnSet:
            declared_names = list(target_names) if name in written_names else []
            if name not in tables:
                return ColumnSet(tuple(map(Column, declared_names or [WILDCARD])))
            if declared_names and tables[name].operation == "read":
                return self._resolve_sources(tables[name], declared_names)
            return self.get_columns(tables[name])

        statement = analyze_statement(text, DIALECT, resolve_table)
        created = references[0].created if references else None
        if created and created.location in inputs and all(write.kind == "schema" for write in statement.writes):
            # A temporary view with `USING` has no query: it reads the files of its `path` option.
            names = [column.name for write in statement.writes for column in write.columns.columns]
            return self._resolve_sources(inputs[created.location], names)
        if created and created.kind == "temporary" and all(write.kind == "schema" for write in statement.writes):
            return statement.result or create_unknown_columns("a temporary view has neither a query nor a path")
        if statement.writes:
            return union_by_name(*(write.columns for write in statement.writes))
        return statement.result or create_unknown_columns("the columns of this kind of SQL statement are not analyzed")

    def _resolve_sources(self, dataframe: DataFrame, names: list[str]) -> ColumnSet:
        """Return the columns that `dataframe` reads. `names` are those that the code declares."""
        sources = [self._resolve_source(source, names) for source in sorted(dataframe.reads, key=repr)]
        return union_by_name(*sources) if sources else create_unknown_columns("the source is known only at run time")

    def _transform_input(self, operation: str, columns: ColumnSet, operands: list[Value]) -> ColumnSet | None:
        resolver = ColumnResolver(columns, self.get_columns)
        if operation in _KEY_TRANSFORMATIONS:
            keys = [operand for operand in operands if type(operand) is not bool]
            return columns.copy_with_indirect(resolver.resolve_all(keys), _KEY_TRANSFORMATIONS[operation])
        match operation, operands:
            case "select", _:
                return columns.select_columns(resolver.resolve_all(operands))
            case "selectExpr", _:
                return columns.select_columns([*resolver.resolve_sql(text) for text in _flatten_operands(operands)])
            case (("filter" | "where"), [condition]):
                return columns.copy_with_indirect(resolver.resolve_condition(condition), Transformation.FILTER)
            case "dropna", _:
                subsets = [operand for operand in operands if isinstance(operand, (list, tuple))]
                return columns.copy_with_indirect(resolver.resolve_all(subsets), Transformation.FILTER)
            case "withColumn", [name, column]:
                return _assign_columns(resolver, {name: column}) if _is_name(name) else _add_unknown_column(columns)
            case "withColumns", [Namespace() as assignments] if all(map(_is_name, assignments)):
                return _assign_columns(resolver, assignments)
            case "withColumnRenamed", [old_name, new_name] if _is_name(old_name) and _is_name(new_name):
                return columns.rename_column(old_name, new_name)
            case "withColumnsRenamed", [Namespace() as names] if all(map(_is_name, (*names, *names.values()))):
                for old_name, new_name in names.items():
                    columns = columns.rename_column(old_name, new_name)
                return columns
            case "drop", _:
                # `drop(other.id)` removes one of two columns that have that name, so the name stays.
                return columns.drop_columns(name for name in _flatten_operands(operands) if _is_name(name))
            case "alias", [name] if _is_name(name):
                return columns.copy_with_qualifier(name)
            case "toDF", _ if not operands:
                return columns
            case "toDF", _ if all(map(_is_name, operands)):
                return _rename_by_position(columns, operands)
            case "alias", _:
                return columns.copy_with_gap("the alias of a DataFrame is known only at run time")
        return columns.copy_with_gap(_RUN_TIME_NAMES) if operation in _NAMING_OPERATIONS else None

    def _combine_inputs(self, dataframe: DataFrame, columns: ColumnSet, operands: list[Value]) -> ColumnSet | None:
        match dataframe.operation, operands:
            case (("either" | "unionByName"), [other, *_]):
                return union_by_name(columns, self.get_columns(other))
            case (("union" | "unionAll"), [other]):
                return union_by_position(columns, self.get_columns(other))
            case (("subtract" | "exceptAll" | "intersect" | "intersectAll"), [other]):
                other_columns = self.get_columns(other)
                return columns.copy_with_indirect(other_columns.columns, Transformation.FILTER).add_dependencies(
                    other_columns.indirect
                )
            case (("join" | "crossJoin"), _):
                arguments = dict(zip(("other", "on", "how"), operands, strict=False)) | (dataframe.keywords or {})
                return self._compute_join(columns, arguments)
        return None

    def _compute_join(self, left: ColumnSet, arguments: dict[str, Value]) -> ColumnSet:
        right = self.get_columns(arguments.get("other"))
        keys = [key for key in _flatten_operands([arguments.get("on")]) if key is not None]
        join_type = str(arguments.get("how", "")).lower()
        using = [key for key in keys if _is_name(key)]
        joined = join_column_sets(left, right, using, is_outer=join_type.startswith(("full", "outer", "right")))
        conditions = ColumnResolver(joined, self.get_columns).resolve_all([key for key in keys if not _is_name(key)])
        joined = joined.copy_with_indirect(conditions, Transformation.JOIN)
        return left.add_dependencies(joined.indirect) if join_type.endswith(("semi", "anti")) else joined

    def _compute_aggregation(self, receiver: DataFrame, operation: str, operands: list[Value]) -> ColumnSet:
        columns = self.get_columns(receiver)
        resolver = ColumnResolver(columns, self.get_columns)
        keys = resolver.resolve_all(receiver.arguments[1:]) if receiver.operation in _GROUPING_OPERATIONS else []
        if operation == "agg" and operands and type(operands[0]) is Namespace:
            aggregates = [_aggregate_column(resolver, str(function), name) for name, function in operands[0].items()]
        elif operation == "agg":
            aggregates = resolver.resolve_all(operands)
        elif operation == "count":
            aggregates = [Column("count", expression="count(*)")]
        elif operation in _GROUPED_AGGREGATES and operands:
            aggregates = [_aggregate_column(resolver, operation, name) for name in operands]
        else:
            return columns.copy_with_gap(f"the DataFrame method `{operation}` is not analyzed")
        return columns.select_columns((*keys, *aggregates)).copy_with_indirect(keys, Transformation.GROUP_BY)

    def _compute_merge(self, source: Value, target_alias: Value, condition: Value, clauses: Value) -> ColumnSet:
        """Columns of the target itself are left out, since they carry no lineage."""
        source_columns = ColumnSet() if source is None else self.get_columns(source)
        target = ColumnSet((Column(WILDCARD),)).copy_with_qualifier(*([target_alias] if _is_name(target_alias) else []))
        resolver = ColumnResolver(join_column_sets(source_columns, target), self.get_columns)
        keys = resolver.resolve_condition(condition)
        results = []
        for method, first_argument, second_argument in clauses:
            is_condition_omitted = type(first_argument) is Namespace
            assignments = first_argument if is_condition_omitted else second_argument
            keys += resolver.resolve_condition(None if is_condition_omitted else first_argument)
            if method.endswith("All"):
                results.append(source_columns)
            elif type(assignments) is Namespace and all(map(_is_name, assignments)):
                assigned = (
                    resolver.resolve_condition(value)[:1] or [Column(name)] for name, value in assignments.items()
                )
                names = (name.rpartition(".")[2].strip("`") for name in assignments)
                results.append(
                    source_columns.select_columns(
                        column.copy_with_name(name) for (column,), name in zip(assigned, names, strict=True)
                    )
                )
            elif assignments is not None:
                results.append(source_columns.copy_with_gap("the assignments of a merge are known only at run time"))
        return union_by_name(*results).copy_with_indirect(keys, Transformation.JOIN)


def _is_name(value: Value) -> bool:
    return type(value) is str and not has_slot(value)


def _flatten_operands(operands: list[Value]) -> list[Value]:
    return [*(operand if isinstance(operand, (list, tuple)) else get_alternatives(operand)) for operand in operands]


def _assign_columns(resolver: ColumnResolver, assignments: dict[str, Value]) -> ColumnSet:
    return resolver.columns.copy_with_columns(
        resolver.resolve_operand(column).copy_with_name(name) for name, column in assignments.items()
    )


def _rename_by_position(columns: ColumnSet, names: list[str]) -> ColumnSet:
    if columns.wildcards or len(names) != len(columns.columns):
        return columns.select_columns(Column(name, gap=_UNKNOWN_POSITIONS) for name in names)
    return columns.select_columns(map(Column.copy_with_name, columns.columns, names, strict=True))


def _add_unknown_column(columns: ColumnSet) -> ColumnSet:
    return columns.select_columns((*columns.columns, Column(WILDCARD, gap="a column is named at run time")))


def _aggregate_column(resolver: ColumnResolver, function: str, name: Value) -> Column:
    column = resolver.resolve_operand(name)
    expression = f"{function if function.isidentifier() else 'aggregate'}({column.name})"
    return derive_column(expression, [column], Transformation.AGGREGATION, expression)
