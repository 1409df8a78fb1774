"""One static OpenLineage job event for each activity that accesses data."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from flowx_rules.common.json_access import Json
from flowx_rules.reports.model import ActivityKey, ReportModel
from flowx_rules.reports.openlineage_names import DatasetName, resolve_dataset_names

# An export has no timestamp, and the output must be reproducible.
_DEFAULT_EVENT_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_PRODUCER = "urn:flowx-rules"
_SPECIFICATION_URL = "https://openlineage.io/spec"
_DIRECT_SUBTYPES = frozenset({"IDENTITY", "TRANSFORMATION", "AGGREGATION"})
_HEADER_BYTES = 200


class _ColumnDependency(NamedTuple):
    source_column: str
    subtype: str
    expression: str
    sink_column: str  # Empty for a join, filter, group or sort key, which affects the whole dataset.
    sources: tuple[DatasetName, ...]  # Several for a read of a directory or wildcard.


class _Job(Struct):
    inputs: set[DatasetName] = field(default_factory=set)
    outputs: dict[DatasetName, set[_ColumnDependency]] = field(default_factory=dict)
    blind_spots: set[str] = field(default_factory=set)


def render_job_events(model: ReportModel, event_time: datetime | None = None) -> str:
    """Return the events as a JSON array, one to a line. Indentation would double the size of column lineage."""
    pipelines = {name: (factory, pipeline) for factory, name, pipeline in model.analysis.export.iter_pipelines()}
    events = []
    for (pipeline_name, activity), job in sorted(_collect_jobs(model).items()):
        if activity_type := model.activity_types.get((pipeline_name, activity)):
            factory, pipeline = pipelines[pipeline_name]
            facets = _build_job_facets(job, factory.platform, activity_type)
            events.append(
                {
                    "eventTime": (event_time or _DEFAULT_EVENT_TIME).isoformat(),
                    "producer": _PRODUCER,
                    "schemaURL": f"{_SPECIFICATION_URL}/2-0-2/OpenLineage.json#/$defs/JobEvent",
                    "job": {"namespace": factory.name, "name": f"{pipeline.name}.{activity}", "facets": facets},
                    "inputs": [dataset._asdict() for dataset in sorted(job.inputs)],
                    "outputs": [_build_output(dataset, job.outputs[dataset]) for dataset in sorted(job.outputs)],
                }
            )
    lines = ",\n".join(json.dumps(event, check_circular=False) for event in events)
    return f"[\n{lines}\n]\n" if lines else "[]\n"


def is_event_file(path: Path) -> bool:
    """Return whether `path` starts like the output of `render_job_events`."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError:
        return False
    return header == b"[]\n" or (header.startswith(b"[") and f'"producer": "{_PRODUCER}"'.encode() in header)


def _collect_jobs(model: ReportModel) -> dict[ActivityKey, _Job]:
    names = resolve_dataset_names(model)
    assets = model.assets_by_location
    jobs: dict[ActivityKey, _Job] = defaultdict(_Job)
    inputs_by_read = defaultdict(set)
    for pipeline, activity, read, location in model.get_rows("openlineage_input"):
        if location in assets and (dataset := names.get(assets[location])):
            jobs[pipeline, activity].inputs.add(dataset)
            inputs_by_read[(pipeline, activity), assets.get(read)].add(dataset)
    for access in model.accesses:
        if access.kind == "write" and access.asset in names:
            jobs[access.activity].outputs[names[access.asset]] = set()
    sources_by_read = {read: tuple(sorted(datasets)) for read, datasets in inputs_by_read.items()}
    for edge in model.column_edges:
        sources = sources_by_read.get((edge.activity, edge.source))
        if sources and (output := names.get(edge.sink)) in jobs[edge.activity].outputs:
            jobs[edge.activity].outputs[output].add(
                _ColumnDependency(
                    edge.source_column, edge.transformation.upper(), edge.expression, edge.sink_column, sources
                )
            )
    for spot in model.inventory["lineage"]["blind_spots"]:
        jobs[spot["pipeline"], spot["activity"]].blind_spots.add(f"{spot['reason']} {spot['detail']}".strip())
    return jobs


def _build_job_facets(job: _Job, platform: str, activity_type: str) -> Json:
    job_type = {"processingType": "BATCH", "integration": platform.upper(), "jobType": activity_type}
    facets = {"jobType": _build_facet("JobTypeJobFacet", "2-0-4", job_type)}
    if job.blind_spots:
        description = f"Lineage is incomplete: {'; '.join(sorted(job.blind_spots))}"
        facets["documentation"] = _build_facet("DocumentationJobFacet", "1-1-0", {"description": description})
    return facets


def _build_output(dataset: DatasetName, dependencies: Iterable[_ColumnDependency]) -> Json:
    by_sink_column = defaultdict(list)
    for dependency in dependencies:
        # OpenLineage has no wildcard, and no subtype for the view column through which a table's column is read.
        if "*" not in (dependency.sink_column, dependency.source_column) and dependency.subtype != "VIEW":
            by_sink_column[dependency.sink_column].append(dependency)
    if not by_sink_column:
        return dataset._asdict()
    indirect_fields = _build_input_fields(by_sink_column.pop("", []))
    fields = {column: {"inputFields": _build_input_fields(by_sink_column[column])} for column in sorted(by_sink_column)}
    content = {"fields": fields, "dataset": indirect_fields}
    return dataset._asdict() | {
        "facets": {"columnLineage": _build_facet("ColumnLineageDatasetFacet", "1-2-0", content)}
    }


def _build_input_fields(dependencies: Iterable[_ColumnDependency]) -> list[Json]:
    transformations: dict[tuple[DatasetName, str], list[Json]] = defaultdict(list)
    for dependency in sorted(dependencies):
        is_direct = dependency.sink_column and dependency.subtype in _DIRECT_SUBTYPES
        transformation = {"type": "DIRECT" if is_direct else "INDIRECT", "subtype": dependency.subtype}
        if dependency.expression:
            transformation["description"] = dependency.expression
        for source in dependency.sources:
            # Two reads can match the same source.
            if transformation not in (entries := transformations[source, dependency.source_column]):
                entries.append(transformation)
    return [
        {"namespace": namespace, "name": name, "field": column, "transformations": entries}
        for ((namespace, name), column), entries in sorted(transformations.items())
    ]


def _build_facet(name: str, version: str, content: Json) -> Json:
    schema_url = f"{_SPECIFICATION_URL}/facets/{version}/{name}.json#/$defs/{name}"
    return {"_producer": _PRODUCER, "_schemaURL": schema_url, **content}
