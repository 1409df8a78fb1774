"""Formats derived relations as the inventory. The rules select every row."""

from collections import Counter, defaultdict
from typing import Any

from flowx_rules.datalog import Database
from flowx_rules.errors import FlowxError
from flowx_rules.inventory.schedules import parse_schedule
from flowx_rules.inventory.types import (
    AccessEntry,
    ActivityEntry,
    Asset,
    AssumptionEntry,
    BlindSpot,
    CodeEntry,
    ControlEdge,
    DataEdge,
    EventEdge,
    Inventory,
    PipelineEntry,
    Summary,
    TriggerEdge,
    TriggerEntry,
)
from flowx_rules.model import Export

SCHEMA_VERSION = 1

_RELATIONS = (
    *("shown_pipeline", "shown_call", "inventory_edge", "trigger_edge", "event_edge"),
    *("asset_producer", "asset_consumer", "blind_spot", "touches_data"),
    *("inventory_access", "code", "operational_location"),
)


def build_inventory(export: Export, database: Database) -> Inventory:
    database.derive_relations(*_RELATIONS)
    _check_tiers(database)
    builder = _InventoryBuilder(database)
    pipelines = builder.build_pipelines()
    return {
        "schema_version": SCHEMA_VERSION,
        "pipelines": pipelines,
        "lineage": {
            "control_edges": builder.build_control_edges(),
            "data_edges": builder.build_data_edges(),
            "trigger_edges": builder.build_trigger_edges(),
            "event_edges": builder.build_event_edges(),
            "triggers": builder.build_triggers(export),
            "assets": builder.build_assets(),
            "accesses": builder.build_accesses(),
            "code": builder.build_code(),
            "assumptions": builder.build_assumptions(),
            "blind_spots": builder.build_blind_spots(),
            "skipped_files": [{"file": skipped.file, "problem": skipped.problem} for skipped in export.skipped],
        },
        "summary": builder.build_summary(pipelines),
    }


def _check_tiers(database: Database) -> None:
    confidences = dict(database.get_text_rows("confidence"))
    seen_kinds = set()
    for kind, rank, confidence in database.rows("kind"):
        if not isinstance(rank, int) or confidence not in confidences:
            raise FlowxError(f"the tier of `{kind}` needs an integer rank, and one of {', '.join(confidences)}")
        if kind in seen_kinds:
            raise FlowxError(f"`{kind}` has two tiers; to change a built-in one, edit a copy of tiers.dl")
        seen_kinds.add(kind)


class _InventoryBuilder:
    def __init__(self, database: Database) -> None:
        self._get_rows = database.get_text_rows
        self._excluded_pipelines = {pipeline for (pipeline,) in self._get_rows("left_out")}

    def _get_selected_rows(self, relation: str) -> list[tuple[Any, ...]]:
        """Return the rows of `relation` whose first column is a selected pipeline."""
        return [row for row in self._get_rows(relation) if row[0] not in self._excluded_pipelines]

    def build_pipelines(self) -> list[PipelineEntry]:
        strategies = dict(self._get_rows("strategy"))
        predecessors = defaultdict(list)
        for pipeline, activity, predecessor in self._get_rows("depends_on"):
            predecessors[pipeline, activity].append(predecessor)
        activities = defaultdict(list)
        for pipeline, name, activity_type in self._get_rows("activity"):
            strategy = strategies.get(activity_type, "unsupported")
            entry: ActivityEntry = {"name": name, "type": activity_type, "strategy": strategy}
            if (pipeline, name) in predecessors:
                entry["depends_on"] = predecessors[pipeline, name]
            activities[pipeline].append(entry)
        return [{"name": name, "activities": activities[name]} for (name,) in self._get_rows("shown_pipeline")]

    def build_control_edges(self) -> list[ControlEdge]:
        defined_pipelines = dict(self._get_rows("pipeline"))
        return [
            {
                "caller_pipeline": caller,
                "callee_pipeline": callee,
                "activity_name": activity,
                "wait_on_completion": wait == "true",
                "resolved": callee in defined_pipelines,
            }
            for caller, callee, activity, wait in self._get_rows("shown_call")
        ]

    def build_data_edges(self) -> list[DataEdge]:
        identities = dict(self._get_rows("identity"))
        datasets: dict[tuple[str, str, str], str] = {}
        for pipeline, activity, location, dataset in self._get_rows("through_dataset"):
            datasets.setdefault((pipeline, activity, location), dataset)
        operational_locations = {location for (location,) in self._get_rows("operational_location")}
        edges: list[DataEdge] = []
        for row in self._get_rows("inventory_edge"):
            producer, writer, consumer, reader, store, key, kind, confidence, access, location = row
            edges.append(
                {
                    "dataset_name": datasets.get((producer, writer, location)),
                    "identity": identities.get(location, key) if confidence == "proven" else None,
                    "producer_pipeline": producer,
                    "producer_activity": writer,
                    "consumer_pipeline": consumer,
                    "consumer_activity": reader,
                    "match_kind": kind,
                    "match_key": key,
                    "confidence": confidence,
                    "store": store,
                    "access": access,
                    "operational": location in operational_locations,
                }
            )
        return edges

    def build_trigger_edges(self) -> list[TriggerEdge]:
        descriptions = dict(self._get_rows("trigger_schedule"))
        return [
            {
                "trigger": trigger,
                "pipeline": pipeline,
                "type": trigger_type,
                "state": state or None,
                "schedule": descriptions.get(trigger, ""),
            }
            for trigger, pipeline, trigger_type, state in self._get_rows("trigger_edge")
            if pipeline not in self._excluded_pipelines
        ]

    def build_triggers(self, export: Export) -> list[TriggerEntry]:
        """Return the triggers, except those that start only excluded pipelines."""
        schedules = {
            export.qualify_name(factory, trigger.name): parse_schedule(trigger)
            for factory in export.factories
            for trigger in factory.triggers.values()
        }
        descriptions = dict(self._get_rows("trigger_schedule"))
        starts = self._get_rows("starts")
        selected_triggers = {trigger for trigger, pipeline in starts if pipeline not in self._excluded_pipelines}
        excluded_triggers = {trigger for trigger, _ in starts} - selected_triggers
        return [
            {
                "name": name,
                "type": trigger_type,
                "state": state or None,
                "description": descriptions.get(name, ""),
                "schedule": schedules.get(name),
            }
            for name, trigger_type, state in self._get_rows("trigger")
            if name not in excluded_triggers
        ]

    def build_event_edges(self) -> list[EventEdge]:
        return [
            {
                "producer_pipeline": producer,
                "producer_activity": activity,
                "trigger": trigger,
                "pipeline": pipeline,
                "match_key": key,
            }
            for producer, activity, trigger, pipeline, key in self._get_selected_rows("event_edge")
            if pipeline not in self._excluded_pipelines
        ]

    def build_assets(self) -> list[Asset]:
        producers, consumers = self._group_by_asset("asset_producer"), self._group_by_asset("asset_consumer")
        operational_assets = set(self._get_rows("operational_asset"))
        return [
            {
                "store": store,
                "key": key,
                "producers": sorted(producers[store, key]),
                "consumers": sorted(consumers[store, key]),
                "operational": (store, key) in operational_assets,
            }
            for store, key in sorted(producers.keys() | consumers.keys())
        ]

    def _group_by_asset(self, relation: str) -> defaultdict[tuple[str, str], list[str]]:
        activities = defaultdict(list)
        for store, key, pipeline, activity in self._get_rows(relation):
            activities[store, key].append(f"{pipeline}/{activity}")
        return activities

    def build_accesses(self) -> list[AccessEntry]:
        return [
            {"pipeline": pipeline, "activity": activity, "access": access, "store": store, "key": key}
            for pipeline, activity, access, store, key in self._get_rows("inventory_access")
        ]

    def build_code(self) -> list[CodeEntry]:
        return [
            {"pipeline": pipeline, "activity": activity, "kind": kind, "name": name, "file": file or None}
            for pipeline, activity, kind, name, file in self._get_selected_rows("code")
        ]

    def build_assumptions(self) -> list[AssumptionEntry]:
        return [
            {"pipeline": pipeline, "activity": activity, "kind": kind, "detail": detail}
            for pipeline, activity, kind, detail in self._get_selected_rows("assumption")
        ]

    def build_blind_spots(self) -> list[BlindSpot]:
        return [
            {"pipeline": pipeline, "activity": activity, "reason": reason, "detail": detail}
            for pipeline, activity, reason, detail in self._get_selected_rows("blind_spot")
        ]

    def build_summary(self, pipelines: list[PipelineEntry]) -> Summary:
        strategies = Counter(activity["strategy"] for pipeline in pipelines for activity in pipeline["activities"])
        supported_count = strategies["deterministic"] + strategies["agentic"]
        data_activity_count = len(self._get_selected_rows("touches_data"))
        unresolved_count = len(
            {(pipeline, activity) for pipeline, activity, *_ in self._get_selected_rows("blind_spot")}
        )
        return {
            "pipeline_count": len(pipelines),
            "activity_count": strategies.total(),
            "deterministic_count": strategies["deterministic"],
            "agentic_count": strategies["agentic"],
            "unsupported_count": strategies["unsupported"],
            "coverage_pct": _compute_percentage(supported_count, strategies.total()),
            "lineage_coverage_pct": _compute_percentage(data_activity_count - unresolved_count, data_activity_count),
        }


def _compute_percentage(part: int, total: int) -> float:
    return round(100 * part / total, 1) if total else 100.0
