"""Computes the columns that a Copy writes."""

from collections.abc import Sequence

from flowx_rules.common.json_access import get_object, get_objects
from flowx_rules.interpreter.columns.endpoints import (
    get_endpoint_columns,
    get_location_columns,
    get_query_columns,
    record_sink_columns,
)
from flowx_rules.interpreter.columns.schemas import get_dataset_columns, has_fixed_name
from flowx_rules.interpreter.columns.translator import DUPLICATE_PREFIX, iter_column_pairs, normalize_translator
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint
from flowx_rules.interpreter.sql_recording import SqlResult
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.locations import Location
from flowx_rules.symbolic.columns import WILDCARD, Column, ColumnSet
from flowx_rules.symbolic.slots import has_slot
lazy from flowx_rules.interpreter.activities.copy import QUERY_KEYS

_RUN_TIME_MAPPING = "the column mapping is known only at run time"


def record_copy_columns(
    context: ActivityContext, source: Endpoint | None, reads: Sequence[Location], sink: Endpoint, write: Location
) -> None:
    record_sink_columns(context, sink, compute_copy_columns(context, source, reads, sink, write), write, None)


def compute_copy_columns(
    context: ActivityContext,
    source: Endpoint | None,
    reads: Sequence[Location],
    sink: Endpoint,
    write: Location | None = None,
) -> ColumnSet:
    """Apply the additional columns and the translator to the columns of `reads`, which can be a SqlResult."""
    if source and isinstance(reads, SqlResult):
        options = get_object(context.activity.type_properties, "source")
        query = context.evaluate_text(next(filter(None, map(options.get, QUERY_KEYS)), None))
        columns, source = get_query_columns(context, source, reads, query), None
    else:
        columns = get_endpoint_columns(context, source, reads)
    sink_table = get_location_columns(context, write) if write else ColumnSet()
    sink_names = [column.name for column in sink_table.named_columns] or _get_fixed_names(sink)
    return _map_columns(context, columns, source, sink, sink_names)


def _map_columns(
    context: ActivityContext, columns: ColumnSet, source: Endpoint | None, sink: Endpoint, sink_names: Sequence[str]
) -> ColumnSet:
    properties = context.activity.type_properties
    columns = _add_additional_columns(context, columns)
    translator = normalize_translator(evaluate_json(properties.get("translator"), context.scope))
    if translator is None:
        return columns.copy_with_gap(_RUN_TIME_MAPPING)
    pairs = list(iter_column_pairs(translator))
    if not pairs and _lacks_header(source) and not sink.is_file_based:
        if not sink_names:
            return columns.copy_with_gap("the source has no header, and the order of the sink's columns is unknown")
        pairs = [(f"#{position}", name) for position, name in enumerate(sink_names, 1)]
    if not pairs:
        return columns
    source_names = _get_fixed_names(source) if columns.wildcards else [column.name for column in columns.columns]
    mapped = []
    for source_name, sink_name in pairs:
        if has_slot(sink_name):
            mapped.append(Column(WILDCARD, gap=_RUN_TIME_MAPPING))
        else:
            column = _resolve_source_column(columns, source_name, source_names)
            mapped.append(column.copy_with_name(_resolve_position(sink_name, sink_names)))
    return columns.select_columns(mapped)


def _add_additional_columns(context: ActivityContext, columns: ColumnSet) -> ColumnSet:
    source_options = get_object(context.activity.type_properties, "source")
    definitions = evaluate_json(source_options.get("additionalColumns"), context.scope)
    added = []
    for definition in get_objects(definitions):
        name, value = str(definition.get("name")), str(definition.get("value"))
        if value.startswith(DUPLICATE_PREFIX):
            added.append(columns.resolve_column(value.removeprefix(DUPLICATE_PREFIX)).copy_with_name(name))
        else:
            added.append(Column(name, expression="additional column"))
    return columns.copy_with_columns(added) if added else columns


def _resolve_source_column(columns: ColumnSet, name: str, schema_names: Sequence[str]) -> Column:
    if has_slot(name):
        return Column("", gap=_RUN_TIME_MAPPING)
    if not name:  # The path `$` is the whole document.
        return columns.resolve_column(WILDCARD)
    name = _resolve_position(name, schema_names)
    if columns.find_column(name) or "." not in name:
        return columns.resolve_column(name)
    root, *fields = name.split(".")
    return columns.resolve_column(root).get_field(*fields)


def _resolve_position(name: str, schema_names: Sequence[str]) -> str:
    """Replace a position such as `#2` with the column name, if `schema_names` has one."""
    digits = name[1:]
    if name.startswith("#") and digits.isdecimal() and len(digits) < 10 and 0 < int(digits) <= len(schema_names):
        return schema_names[int(digits) - 1] or name
    return name


def _get_fixed_names(endpoint: Endpoint | None) -> Sequence[str]:
    dataset = endpoint.definition if endpoint else None
    return get_dataset_columns(dataset) if dataset and has_fixed_name(dataset) else ()


def _lacks_header(endpoint: Endpoint | None) -> bool:
    if endpoint is None or endpoint.definition is None or endpoint.format not in ("delimitedtext", "excel"):
        return False
    has_names = any(not name.startswith("#") for name in get_dataset_columns(endpoint.definition))
    return not has_names and not endpoint.definition.type_properties.get("firstRowAsHeader")
