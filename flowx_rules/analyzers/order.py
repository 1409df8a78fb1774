"""Builds the result of `order` from the relations in rules/analyzers/order.dl."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypedDict

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.rows import count_blind_activities, get_first_column, group_by_first_column
from flowx_rules.common.graph import find_components
from flowx_rules.datalog import Database


class TriggerStart(TypedDict, closed=True):
    trigger: str
    pipeline: str


class MigrationGroup(TypedDict, closed=True):
    number: int
    pipelines: list[str]
    entry_points: list[str]
    triggers: list[str]
    starts: list[TriggerStart]
    utilities: list[str]
    after_groups: list[int]
    activity_count: int
    blind_spot_count: int


class Utility(TypedDict, closed=True):
    pipeline: str
    callers: int
    producers: int
    triggers: list[str]


class Cycle(TypedDict, closed=True):
    wave: int
    pipelines: list[str]


class DeployOrder(TypedDict, closed=True):
    waves: list[list[str]]
    cycles: list[Cycle]
    missing: list[str]


class RunDependency(TypedDict, closed=True):
    first: str
    then: str
    why: str


class Watermark(TypedDict, closed=True):
    producer_pipeline: str
    producer_activity: str
    consumer_pipeline: str
    consumer_activity: str
    match_key: str


class RunOrder(TypedDict, closed=True):
    waves: list[list[str]]
    cycles: list[Cycle]
    needs: list[RunDependency]
    unordered: list[str]
    watermarks: list[Watermark]
    pipelines_with_blind_spots: int


class MigrationOrder(TypedDict, closed=True):
    groups: list[MigrationGroup]
    utilities: list[Utility]
    stopped_triggers: list[str]
    deploy: DeployOrder
    run: RunOrder
    outside: list[str]


def order(analysis: Analysis) -> MigrationOrder:
    """Return the migration groups, the deploy order and the run order, as `order --format json` prints them."""
    database = analysis.database
    database.derive_relations("deploy_before", "run_before", "moves_with", "blind_spot")
    selected = get_first_column(database, "shown_pipeline")
    return MigrationOrder(
        groups=list(_describe_groups(database, find_migration_groups(analysis))),
        utilities=list(_describe_utilities(database, selected)),
        stopped_triggers=[name for name, _, state in database.get_text_rows("trigger") if state.lower() == "stopped"],
        deploy=_build_deploy_order(database, selected),
        run=_build_run_order(database, selected),
        outside=sorted(get_first_column(database, "excluded_dependency")),
    )


def find_migration_groups(analysis: Analysis, pipelines: Collection[str] | None = None) -> list[list[str]]:
    """Return the components of `moves_with` among `pipelines`, by default the selected ones, the largest first.

    A shared helper is a group of one.
    """
    if pipelines is None:
        pipelines = get_first_column(analysis.database, "shown_pipeline")
    pairs = analysis.database.get_text_rows("moves_with")
    reversed_pairs = [(other, one) for one, other in pairs]
    graph = build_predecessor_graph(pipelines, pairs + reversed_pairs)
    groups = [sorted(component) for component in find_components(graph)]
    return sorted(groups, key=lambda group: (-len(group), group))


def collect_order_warnings(analysis: Analysis) -> list[str]:
    """Return warnings about `utility` facts, and about call chains that the ordering rules do not follow."""
    database = analysis.database
    unknown_names = get_first_column(database, "utility") - get_first_column(database, "pipeline")
    warnings = [f"utility: the export has no pipeline `{name}`" for name in sorted(unknown_names)]
    for pipeline, depth in database.get_text_rows("exceeds_call_depth")[:1]:
        warnings.append(f"`{pipeline}` is more than {depth} calls deep, so watermarks and run order may be incomplete")
    return warnings


def build_predecessor_graph(names: Collection[str], pairs: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Map each of `names` to its predecessors among them. Each of `pairs` starts with a predecessor and a successor."""
    graph: dict[str, list[str]] = {name: [] for name in sorted(names)}
    for predecessor, successor, *_ in pairs:
        if predecessor in graph and successor in graph:
            graph[successor].append(predecessor)
    return graph


def _build_deploy_order(database: Database, selected: set[str]) -> DeployOrder:
    waves, cycles = _assign_waves(selected, database.get_text_rows("deploy_before"))
    callees = {callee for _, callee, _, _ in database.get_text_rows("shown_call")}
    return DeployOrder(waves=waves, cycles=cycles, missing=sorted(callees - selected))


def _build_run_order(database: Database, selected: set[str]) -> RunOrder:
    dependencies = [
        RunDependency(first=first, then=then, why=why)
        for first, then, why in database.get_text_rows("run_before")
        if first in selected and then in selected
    ]
    pairs = [(dependency["first"], dependency["then"]) for dependency in dependencies]
    ordered = {*pair for pair in pairs}
    waves, cycles = _assign_waves(ordered, pairs)
    watermarks = [
        Watermark(
            producer_pipeline=producer,
            producer_activity=writer,
            consumer_pipeline=consumer,
            consumer_activity=reader,
            match_key=key,
        )
        for producer, writer, consumer, reader, key in database.get_text_rows("watermark")
        if producer in selected and consumer in selected
    ]
    return RunOrder(
        waves=waves,
        cycles=cycles,
        needs=dependencies,
        unordered=sorted(selected - ordered),
        watermarks=watermarks,
        pipelines_with_blind_spots=len(get_first_column(database, "blind_spot") & selected),
    )


def _assign_waves(names: Collection[str], pairs: Iterable[Sequence[str]]) -> tuple[list[list[str]], list[Cycle]]:
    """Put each of `names` in the first wave after all of its predecessors. The members of a cycle share a wave."""
    predecessors = build_predecessor_graph(names, pairs)
    wave_numbers: dict[str, int] = {}
    cycles = []
    for component in find_components(predecessors):
        earlier_waves = [wave_numbers.get(other, 0) for name in component for other in predecessors[name]]
        wave_number = max(earlier_waves, default=0) + 1
        wave_numbers |= dict.fromkeys(component, wave_number)
        if len(component) > 1 or component[0] in predecessors[component[0]]:
            cycles.append(Cycle(wave=wave_number, pipelines=sorted(component)))

    waves: list[list[str]] = [[] for _ in range(max(wave_numbers.values(), default=0))]
    for name in predecessors:
        waves[wave_numbers[name] - 1].append(name)
    return waves, sorted(cycles, key=lambda cycle: (cycle["wave"], cycle["pipelines"]))


def _group_triggers_by_pipeline(database: Database) -> dict[str, list[str]]:
    return group_by_first_column((pipeline, trigger) for trigger, pipeline in database.get_text_rows("starts"))


def _describe_utilities(database: Database, selected: set[str]) -> Iterator[Utility]:
    caller_counts = Counter(callee for callee, _ in database.rows("caller_of"))
    producer_counts = Counter(consumer for _, consumer in database.rows("pipeline_data_edge"))
    triggers = _group_triggers_by_pipeline(database)
    for name in sorted(get_first_column(database, "utility") & selected):
        yield Utility(
            pipeline=name, callers=caller_counts[name], producers=producer_counts[name], triggers=triggers[name]
        )


def _describe_groups(database: Database, groups: list[list[str]]) -> Iterator[MigrationGroup]:
    utilities = get_first_column(database, "utility")
    triggered = get_first_column(database, "triggered")
    callers = group_by_first_column(database.get_text_rows("caller_of"))
    triggers = _group_triggers_by_pipeline(database)
    dependencies = group_by_first_column(database.get_text_rows("pipeline_dependency"))
    activity_counts = Counter(pipeline for pipeline, _, _ in database.rows("activity"))
    blind_spot_counts = count_blind_activities(database)

    groups = [group for group in groups if len(group) > 1 or group[0] not in utilities]
    groups.sort(key=triggered.isdisjoint)  # The sort is stable: triggered groups first, each part by size.
    group_numbers = {name: number for number, group in enumerate(groups, 1) for name in group}
    for number, group in enumerate(groups, 1):
        members = set(group)
        external_dependencies = {*dependencies[name] for name in group} - members
        yield MigrationGroup(
            number=number,
            pipelines=group,
            entry_points=[name for name in group if triggers[name] or members.isdisjoint(callers[name])],
            triggers=sorted({*triggers[name] for name in group}),
            starts=[TriggerStart(trigger=trigger, pipeline=name) for name in group for trigger in triggers[name]],
            utilities=sorted(external_dependencies & utilities),
            after_groups=sorted({group_numbers[name] for name in external_dependencies if name in group_numbers}),
            activity_count=sum(activity_counts[name] for name in group),
            blind_spot_count=sum(blind_spot_counts[name] for name in group),
        )
