"""The clusters, pipelines, activities and triggers of the page, and the control links between them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowx_rules.common.formatting import format_count
from flowx_rules.common.json_access import Json
from flowx_rules.model import Activity, Branch
from flowx_rules.reports.graph import get_pipeline_folders, iter_links
from flowx_rules.reports.html.clusters import Cluster, build_clusters
from flowx_rules.reports.model import ReportModel, RunStatistics
from flowx_rules.reports.tables.table import group_values

_BRANCH_LABELS = frozendict(body="", true="If true", false="If false", default="Default")


class _PlacedActivity(NamedTuple):
    pipeline: str
    activity: Activity
    container: str | None
    branch_label: str


class DefinitionIndex:
    """Assigns each definition its index in the page's arrays."""

    def __init__(self, model: ReportModel) -> None:
        self._model = model
        self._lineage = model.inventory["lineage"]
        folders = get_pipeline_folders(model.analysis)
        self._pipelines = {
            name: pipeline for _, name, pipeline in model.analysis.export.iter_pipelines() if name in folders
        }
        self._wave_labels = {
            pipeline["name"]: f"Wave {wave['number']}" for wave in model.plan["waves"] for pipeline in wave["pipelines"]
        }
        self.clusters: list[Json] = []
        self._cluster_indexes: dict[str, int] = {}
        self._add_cluster(build_clusters(model.analysis.export.title, folders, self._wave_labels.get), None)

        referenced = {call["callee_pipeline"] for call in self._lineage["control_edges"]}
        referenced.update(edge["pipeline"] for edge in self._lineage["trigger_edges"])
        self._pipeline_indexes = {name: index for index, name in enumerate(sorted(referenced | folders.keys()))}
        self._activities = [
            placed
            for name, pipeline in self._pipelines.items()
            for placed in _iter_placed_activities(name, pipeline.activities)
        ]
        self.activity_indexes = {
            (placed.pipeline, placed.activity.name): index for index, placed in enumerate(self._activities)
        }

    def _add_cluster(self, cluster: Cluster, parent: int | None) -> int:
        """Append `cluster` and its descendants to `clusters`. Return the number of pipelines in it."""
        index = len(self.clusters)
        path = "" if parent is None else f"{self.clusters[parent]['path']}/{cluster.name}".removeprefix("/")
        record: Json = {"kind": cluster.kind, "name": cluster.name, "path": path, "parent": parent}
        self.clusters.append(record)
        pipeline_count = 0
        for member in cluster.members:
            if isinstance(member, Cluster):
                pipeline_count += self._add_cluster(member, index)
            else:
                self._cluster_indexes[member] = index
                pipeline_count += 1
        record["pipelineCount"] = pipeline_count
        return pipeline_count

    def build_pipelines(self) -> list[Json]:
        model = self._model
        utilities = {name for (name,) in model.get_rows("utility")}
        retirements = {
            candidate["pipeline"]: f"Candidate for retirement: {candidate['reason']}"
            for candidate in model.plan["retirement_candidates"]
        }
        origins = group_values(
            (pipeline, f"{name or origin_type} ({int(run_count):,})")
            for pipeline, origin_type, name, run_count, _ in model.get_rows("run_origin")
        )
        records = []
        for name in self._pipeline_indexes:
            runs = model.pipeline_runs.get(name)
            properties = [
                ("File", self._pipelines[name].file if name in self._pipelines else ""),
                ("Plan", self._wave_labels.get(name) or retirements.get(name, "")),
                *_iter_run_properties(runs),
                ("Run by", ", ".join(origins[name])),
            ]
            records.append(
                {
                    "name": name,
                    "cluster": self._cluster_indexes.get(name),
                    "isUtility": name in utilities,
                    "properties": [(label, value) for label, value in properties if value],
                    "runSummary": _summarize_runs(runs),
                }
            )
        return records

    def build_activities(self) -> list[Json]:
        model = self._model
        unreached = set(model.get_rows("not_reached"))
        data_activities = set(model.get_rows("touches_data"))
        blind_spot_counts = Counter((spot["pipeline"], spot["activity"]) for spot in self._lineage["blind_spots"])
        datasets = group_values(
            ((pipeline, name), dataset) for pipeline, name, _, dataset in model.get_rows("through_dataset")
        )
        code = self._group_code()
        records = []
        for pipeline, activity, container, branch_label in self._activities:
            key = pipeline, activity.name
            state = "Not reached" if key in unreached else ""
            records.append(
                {
                    "pipeline": self._pipeline_indexes[pipeline],
                    "name": activity.name,
                    "type": activity.type,
                    "parent": None if container is None else self.activity_indexes[pipeline, container],
                    "branch": branch_label,
                    "dependencies": [
                        {
                            "activity": self.activity_indexes[pipeline, dependency.activity],
                            "conditions": dependency.conditions,
                        }
                        for dependency in activity.depends_on
                        if (pipeline, dependency.activity) in self.activity_indexes
                    ],
                    "state": state if activity.active else "Inactive",
                    "touchesData": key in data_activities,
                    "blindSpotCount": blind_spot_counts[key],
                    "code": list(code[key].values()),
                    "datasets": datasets[key],
                    "properties": list(_iter_run_properties(model.activity_runs.get(key))),
                    "runSummary": _summarize_runs(model.activity_runs.get(key)),
                }
            )
        return records

    def _group_code(self) -> dict[tuple[str, str], dict[str, Json]]:
        """Return each activity's code by name: what it starts first, and then what that code reaches."""
        code: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        for pipeline, activity, kind, name in self._model.get_rows("runs"):
            code[pipeline, activity][name.casefold()] = {"kind": kind, "name": name, "file": ""}
        for entry in self._lineage["code"]:
            record = {"kind": entry["kind"], "name": entry["name"], "file": entry["file"] or ""}
            code[entry["pipeline"], entry["activity"]][entry["name"].casefold()] = record
        return code

    def build_triggers(self) -> list[Json]:
        targets = group_values((edge["trigger"], edge["pipeline"]) for edge in self._lineage["trigger_edges"])
        return [
            {
                "name": trigger["name"],
                "type": trigger["type"],
                "state": trigger["state"] or "",
                "schedule": trigger["description"],
                "pipelines": [self._pipeline_indexes[name] for name in targets[trigger["name"]]],
            }
            for trigger in self._lineage["triggers"]
        ]

    def iter_calls(self) -> Iterator[Json]:
        for call in self._lineage["control_edges"]:
            activity = self.activity_indexes.get((call["caller_pipeline"], call["activity_name"]))
            if activity is not None:
                callee = self._pipeline_indexes[call["callee_pipeline"]]
                yield {"activity": activity, "callee": callee, "waits": call["wait_on_completion"]}

    def iter_events(self) -> Iterator[Json]:
        trigger_indexes = {trigger["name"]: index for index, trigger in enumerate(self._lineage["triggers"])}
        for event in (link.edge for link in iter_links(self._model.inventory) if link.kind == "fire"):
            activity = self.activity_indexes.get((event["producer_pipeline"], event["producer_activity"]))
            if activity is not None and event["trigger"] in trigger_indexes:
                yield {"activity": activity, "trigger": trigger_indexes[event["trigger"]], "key": event["match_key"]}


def _iter_placed_activities(
    pipeline: str, activities: Sequence[Activity], container: str | None = None, branch_label: str = ""
) -> Iterator[_PlacedActivity]:
    for activity in activities:
        yield _PlacedActivity(pipeline, activity, container, branch_label)
        for branch in activity.branches:
            yield from _iter_placed_activities(pipeline, branch.activities, activity.name, _format_branch(branch))


def _format_branch(branch: Branch) -> str:
    return f"Case {branch.value}" if branch.kind == "case" else _BRANCH_LABELS[branch.kind]


def _format_duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _summarize_runs(runs: RunStatistics | None) -> str:
    if runs is None:
        return ""
    if not runs.run_count:
        return "No recorded run"
    failures = f", {runs.failure_count:,} failed" if runs.failure_count else ""
    return format_count(runs.run_count, "run") + failures


def _iter_run_properties(runs: RunStatistics | None) -> Iterator[tuple[str, str]]:
    if runs is None:
        return
    yield "Runs", _summarize_runs(runs)
    if runs.run_count:
        yield "Last run", runs.last_run
        yield "Median time", _format_duration(runs.median_seconds)
    if runs.rows_copied:
        yield "Rows copied", f"{runs.rows_copied:,}"
