"""Lists what each wave contains and needs, once every pipeline has its wave."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.clones.detection import detect_clone_groups
from flowx_rules.analyzers.plan.effort import group_code_users
from flowx_rules.analyzers.plan.types import (
    Bridge,
    CloneSaving,
    CrossWaveCall,
    PipelineRole,
    PlannedCode,
    PlannedPipeline,
    PlannedTrigger,
    PlannedWatermark,
    Source,
    Wave,
)
from flowx_rules.analyzers.plan.units import PipelineGraph
from flowx_rules.analyzers.rows import count_blind_activities, group_by_first_column
from flowx_rules.inventory.types import BlindSpot


def describe_waves(analysis: Analysis, graph: PipelineGraph, pipeline_waves: Mapping[str, int]) -> list[Wave]:
    builder = _WaveBuilder(analysis, graph, pipeline_waves)
    builder.add_blind_spots()
    builder.add_pipelines()
    builder.add_dependencies()
    builder.add_code()
    builder.add_triggers()
    builder.add_sources()
    builder.add_bridges()
    builder.add_watermarks()
    builder.add_clone_savings()
    return list(builder.waves.values())


def _build_empty_wave(number: int) -> Wave:
    return Wave(
        number=number,
        effort=0,
        after_waves=[],
        pipelines=[],
        code=[],
        triggers=[],
        sources=[],
        bridges=[],
        cross_wave_calls=[],
        watermarks=[],
        blind_spots=[],
        clones=[],
    )


class _WaveBuilder:
    def __init__(self, analysis: Analysis, graph: PipelineGraph, pipeline_waves: Mapping[str, int]) -> None:
        self._analysis = analysis
        self._get_rows = analysis.database.get_text_rows
        self._graph = graph
        self._numbers = dict(sorted(pipeline_waves.items()))
        wave_count = max(pipeline_waves.values(), default=0)
        self.waves = {number: _build_empty_wave(number) for number in range(1, wave_count + 1)}

    def add_blind_spots(self) -> None:
        for pipeline, activity, reason, detail in self._get_rows("blind_spot"):
            if number := self._numbers.get(pipeline):
                blind_spot = BlindSpot(pipeline=pipeline, activity=activity, reason=reason, detail=detail)
                self.waves[number]["blind_spots"].append(blind_spot)

    def add_pipelines(self) -> None:
        graph, database = self._graph, self._analysis.database
        activity_counts = Counter(pipeline for pipeline, _, _ in database.rows("activity"))
        blind_spot_counts = count_blind_activities(database)
        called = {*callees for callees in graph.callees.values()}
        for name, number in self._numbers.items():
            role: PipelineRole = "entry point"
            if name in graph.helpers:
                role = "helper"
            elif name in called and name not in graph.triggered:
                role = "callee"
            self.waves[number]["effort"] += graph.efforts[name]
            self.waves[number]["pipelines"].append(
                PlannedPipeline(
                    name=name,
                    role=role,
                    effort=graph.efforts[name],
                    activity_count=activity_counts[name],
                    blind_spot_count=blind_spot_counts[name],
                    pinned=name in graph.pins,
                )
            )

    def add_dependencies(self) -> None:
        prerequisites: dict[int, set[int]] = defaultdict(set)
        for name, number in self._numbers.items():
            prerequisites[number].update(self._numbers[dependency] for dependency in self._graph.dependencies[name])
            for callee in self._graph.callees[name]:
                if self._numbers[callee] != number and callee not in self._graph.helpers:
                    call = CrossWaveCall(caller=name, caller_wave=number, callee=callee)
                    self.waves[self._numbers[callee]]["cross_wave_calls"].append(call)
        for number, others in prerequisites.items():
            self.waves[number]["after_waves"] = sorted(other for other in others if other < number)

    def add_code(self) -> None:
        for (kind, name, file), pipelines in group_code_users(self._analysis.database, self._numbers.keys()).items():
            first_wave = min(self._numbers[pipeline] for pipeline in pipelines)
            code = PlannedCode(kind=kind, name=name, file=file or None, pipelines=pipelines)
            self.waves[first_wave]["code"].append(code)

    def add_triggers(self) -> None:
        schedules = dict(self._get_rows("trigger_schedule"))
        started = group_by_first_column(self._get_rows("starts"))
        for name, trigger_type, state in self._get_rows("trigger"):
            for number, pipelines in self._group_by_wave(started[name]).items():
                schedule = schedules.get(name, "")
                self.waves[number]["triggers"].append(
                    PlannedTrigger(
                        name=name, type=trigger_type, state=state or None, schedule=schedule, pipelines=pipelines
                    )
                )

    def add_sources(self) -> None:
        services = group_by_first_column(self._get_rows("store_service"))
        assets = defaultdict(set)
        for pipeline, store, key in self._get_rows("planned_source"):
            assets[self._numbers[pipeline], store].add(key)
        for (number, store), keys in sorted(assets.items()):
            source = Source(store=store, linked_services=list(services[store]), assets=sorted(keys))
            self.waves[number]["sources"].append(source)

    def add_bridges(self) -> None:
        operational = self._analysis.database.rows("operational_asset")
        pairs = defaultdict(list)
        for producer, consumer, store, key in self._get_rows("planned_data_edge"):
            if self._numbers[producer] != self._numbers[consumer]:
                pairs[store, key, self._numbers[producer], self._numbers[consumer]].append((producer, consumer))
        for (store, key, from_wave, to_wave), edges in sorted(pairs.items()):
            bridge = Bridge(
                store=store,
                key=key,
                from_wave=from_wave,
                to_wave=to_wave,
                producers=sorted({producer for producer, _ in edges}),
                consumers=sorted({consumer for _, consumer in edges}),
                operational=(store, key) in operational,
            )
            self.waves[from_wave]["bridges"].append(bridge)
            self.waves[to_wave]["bridges"].append(bridge)

    def add_watermarks(self) -> None:
        readers = defaultdict(set)
        for producer, _, consumer, reader, key in self._get_rows("watermark"):
            if producer in self._numbers and consumer in self._numbers:
                # The value must exist on the new platform as soon as either end runs there.
                readers[min(self._numbers[producer], self._numbers[consumer]), key].add(f"{consumer}/{reader}")
        for (number, key), names in sorted(readers.items()):
            self.waves[number]["watermarks"].append(PlannedWatermark(key=key, readers=sorted(names)))

    def add_clone_savings(self) -> None:
        """The first member to move is ported. Each later one saves the activities that it shares with the reference."""
        for group_id, group in detect_clone_groups(self._analysis).items():
            members = [
                (self._numbers[member.name], member.name, len(alignment))
                for member, alignment in zip(group.members, group.alignments, strict=True)
                if member.name in self._numbers
            ]
            members.sort(key=lambda member: member[0])
            savings: Counter[int] = Counter()
            for number, _, shared_count in members[1:]:
                savings[number] += shared_count
            names = self._group_by_wave(sorted({name for _, name, _ in members}))
            for number, saved_count in savings.items():
                saving = CloneSaving(id=group_id, pipelines=names[number], activities_saved=saved_count)
                self.waves[number]["clones"].append(saving)

    def _group_by_wave(self, pipelines: list[str]) -> dict[int, list[str]]:
        groups = defaultdict(list)
        for name in pipelines:
            if name in self._numbers:
                groups[self._numbers[name]].append(name)
        return groups
