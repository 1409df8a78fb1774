"""Facts about the translators of Copy activities, as they are written."""

from collections.abc import Iterator, Mapping

from flowx_rules.common.json_access import get_object, get_objects
from flowx_rules.datalog import Row
from flowx_rules.interpreter import Trace
from flowx_rules.interpreter.activities.copy import QUERY_KEYS
from flowx_rules.interpreter.columns.translator import DUPLICATE_PREFIX, iter_mappings
from flowx_rules.languages.pipeline_expressions import Scope, evaluate_json
from flowx_rules.model import Activity, Export
from flowx_rules.symbolic.slots import has_slot

_SQL_KEYS = (*QUERY_KEYS, "sqlReaderStoredProcedureName", "preCopyScript", "sqlWriterStoredProcedureName")


def iter_mapping_rows(export: Export) -> Iterator[Row]:
    for activity_key, copy in _index_copies(export).items():
        added_columns = {}
        for column in get_objects(get_object(copy.type_properties, "source").get("additionalColumns")):
            value = str(column.get("value"))
            is_duplicate = value.startswith(DUPLICATE_PREFIX)
            added_columns[str(column.get("name"))] = value.removeprefix(DUPLICATE_PREFIX) if is_duplicate else ""
        for source, sink in iter_mappings(get_object(evaluate_json(copy.type_properties.get("translator"), Scope()))):
            if not has_slot(source + sink):
                yield *activity_key, added_columns.get(source, source), sink


def iter_copy_end_rows(export: Export, trace: Trace) -> Iterator[Row]:
    copies = _index_copies(export)
    for access in trace.accesses:
        copy = copies.get((access.pipeline, access.activity))
        # A table that SQL accesses has no dataset, but neither has an inline Fabric endpoint.
        if copy and (access.dataset or not _runs_sql(copy)):
            yield access.pipeline, access.activity, "sink" if access.access == "write" else "source", access.location.id


def _index_copies(export: Export) -> Mapping[tuple[str, str], Activity]:
    return {
        (name, activity.name): activity
        for _, name, pipeline in export.iter_pipelines()
        for activity in pipeline.iter_activities()
        if activity.type == "Copy" and activity.active
    }


def _runs_sql(copy: Activity) -> bool:
    return any(get_object(copy.type_properties, side).get(key) for side in ("source", "sink") for key in _SQL_KEYS)
