"""The columns of the table or files behind a dataset."""

import re
from collections.abc import Sequence

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.columns.fetchxml import analyze_fetchxml
from flowx_rules.interpreter.columns.schemas import record_dataset_schema
from flowx_rules.interpreter.columns.tables import TableColumns
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.interpreter.sql_recording import SqlResult
from flowx_rules.languages.sql.names import Name
from flowx_rules.locations import Location
from flowx_rules.symbolic.columns import ColumnSet, create_table_columns, create_unknown_columns, union_by_name
lazy from flowx_rules.languages.sql_columns import analyze_statement

_SOQL_ALL_FIELDS = re.compile(r"\bFIELDS\s*\(\s*\w+\s*\)", re.IGNORECASE)
_SOQL_CONDITION = re.compile(r"\sWHERE\s", re.IGNORECASE)


def get_endpoint_columns(
    context: ActivityContext, endpoint: Endpoint | None, locations: Sequence[Location]
) -> ColumnSet:
    """Return the columns that are read from `locations`, and record the schema of the dataset."""
    if endpoint is None or not locations:
        return create_unknown_columns("the source has no known location")
    for location in locations:
        record_dataset_schema(context, endpoint, location)
    column_sets = [get_location_columns(context, location) for location in locations]
    return column_sets[0] if len(column_sets) == 1 else union_by_name(*column_sets)


def get_query_columns(context: ActivityContext, endpoint: Endpoint, result: SqlResult, query: str) -> ColumnSet:
    """Return the columns of the recorded `result` of `query`, or of a procedure if `query` is empty."""
    # The dataset's schema describes its own table, which the query can read.
    if not endpoint.is_file_based and (table := endpoint.get_object_location()):
        for location in result:
            if (location.store, location.segments) == (table.store, table.segments):
                record_dataset_schema(context, endpoint, location)
    if endpoint.store.kind.language == "fetchxml":
        tables = TableColumns(context, endpoint.store)
        return analyze_fetchxml(query, lambda entity: tables.resolve_name((entity,)))
    if endpoint.store.kind.language == "soql" and len(result) == 1:
        return _analyze_soql(query, result[0])
    return result.columns or create_unknown_columns("the query is empty")


def _analyze_soql(query: str, sobject: Location) -> ColumnSet:
    """The select list of SOQL is SQL, but its conditions have other literals. A subquery names a relationship."""

    def resolve_object(name: Name) -> ColumnSet:
        if name[-1].lower() == sobject.segments[-1].lower():
            return create_table_columns(sobject)
        return create_unknown_columns("a subquery reads a related object")

    query = _SOQL_ALL_FIELDS.sub("*", query)
    output = analyze_statement(query, "soql", resolve_object)
    if output.error:
        output = analyze_statement(_SOQL_CONDITION.split(query)[0], "soql", resolve_object)
    return output.result or create_unknown_columns("the query is not a SELECT")


def get_location_columns(context: ActivityContext, location: Location) -> ColumnSet:
    """Return the columns of a table as the repository defines it, or else a wildcard."""
    if location.shape != "table":
        return create_table_columns(location)
    return TableColumns(context, location.store).resolve_name(location.segments, location)


def record_sink_columns(
    context: ActivityContext, endpoint: Endpoint, columns: ColumnSet, sink: Location, position: SourcePosition | None
) -> None:
    record_dataset_schema(context, endpoint, sink)
    context.record_columns(columns, sink, position)
