"""Builds the result of `plan`."""

from collections import defaultdict
from collections.abc import Mapping, Set
from math import sqrt

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.order import build_predecessor_graph, find_migration_groups
from flowx_rules.analyzers.plan import limits
from flowx_rules.analyzers.plan.contents import describe_waves
from flowx_rules.analyzers.plan.effort import compute_efforts, read_integer_facts
from flowx_rules.analyzers.plan.types import MigrationPlan, RetirementCandidate
from flowx_rules.analyzers.plan.units import PipelineGraph, build_units
from flowx_rules.analyzers.plan.waves import assign_waves
from flowx_rules.analyzers.rows import count_blind_activities, get_first_column
from flowx_rules.datalog import Database
from flowx_rules.errors import FlowxError

_MIN_DEFAULT_WAVES = 2
_MAX_DEFAULT_WAVES = 8


def build_plan(analysis: Analysis, wave_count: int | None = None) -> MigrationPlan:
    """Return a plan of at most `wave_count` waves. By default there are 2 to 8, by the number of pipelines."""
    database = analysis.database
    database.derive_relations("planned_pipeline", "moves_with", "effort_term", "planned_source", "watermark")
    planned = get_first_column(database, "planned_pipeline")
    efforts = compute_efforts(database, planned)
    pins = {name: wave for name, wave in read_integer_facts(database, "pin_to_wave", 1).items() if name in planned}
    wave_count = _choose_wave_count(wave_count, len(planned), pins)

    graph = _build_pipeline_graph(analysis, planned, efforts, pins)
    total_effort = sum(efforts[name] for name in planned)
    units, orchestrators = build_units(graph, total_effort / wave_count)
    unit_waves = assign_waves(units, wave_count)
    # An empty wave is dropped, unless a pin needs it to keep its number.
    last_pin = max(pins.values(), default=0)
    used_waves = sorted({*unit_waves.values(), *range(1, last_pin + 1)})
    numbers = {wave: number for number, wave in enumerate(used_waves, 1)}
    pipeline_waves = {name: numbers[wave] for unit, wave in unit_waves.items() for name in unit.pipelines}
    return MigrationPlan(
        effort=total_effort,
        waves=describe_waves(analysis, graph, pipeline_waves),
        retirement_candidates=_list_retirement_candidates(database, planned, efforts),
        split_orchestrators=[
            name
            for name in orchestrators
            if any(
                pipeline_waves[callee] != pipeline_waves[name] for callee in set(graph.callees[name]) - graph.helpers
            )
        ],
        outside=sorted(get_first_column(database, "excluded_dependency")),
    )


def _choose_wave_count(requested: int | None, pipeline_count: int, pins: Mapping[str, int]) -> int:
    if requested is not None and not 1 <= requested <= limits.WAVES:
        raise FlowxError(f"the number of waves must be from 1 to {limits.WAVES}, not {requested}")
    max_wave = requested or limits.WAVES
    for name, wave in pins.items():
        if wave > max_wave:
            raise FlowxError(f"pin_to_wave: `{name}` is pinned to wave {wave}, but the last wave is {max_wave}")
    default = min(max(round(sqrt(pipeline_count) / 2), _MIN_DEFAULT_WAVES), _MAX_DEFAULT_WAVES)
    return requested or max([default, *pins.values()])


def _build_pipeline_graph(
    analysis: Analysis, planned: Set[str], efforts: Mapping[str, int], pins: Mapping[str, int]
) -> PipelineGraph:
    database = analysis.database
    blind_spot_counts = count_blind_activities(database)

    def rank_group(group: list[str]) -> tuple[float, int]:
        """The best-known groups move first."""
        effort = sum(efforts[name] for name in group)
        return sum(blind_spot_counts[name] for name in group) / max(effort, 1), effort

    dependencies = [(dependency, name) for name, dependency in database.get_text_rows("pipeline_dependency")]
    return PipelineGraph(
        groups=sorted(find_migration_groups(analysis, planned), key=rank_group),
        efforts=efforts,
        callees=build_predecessor_graph(planned, database.get_text_rows("caller_of")),
        dependencies=build_predecessor_graph(planned, dependencies),
        predecessors=build_predecessor_graph(planned, database.get_text_rows("preferred_order")),
        triggered={pipeline for _, pipeline in database.get_text_rows("starts")},
        helpers=get_first_column(database, "utility"),
        pins=pins,
    )


def _list_retirement_candidates(
    database: Database, planned: Set[str], efforts: Mapping[str, int]
) -> list[RetirementCandidate]:
    backups = get_first_column(database, "backup_pipeline")
    dependents = defaultdict(list)
    for pipeline, dependency in database.get_text_rows("pipeline_dependency"):
        if pipeline in planned and pipeline not in backups:
            dependents[dependency].append(pipeline)
    candidates = {
        name: RetirementCandidate(
            pipeline=name, evidence=evidence, reason=reason, effort=efforts[name], dependents=dependents[name]
        )
        for name, evidence, reason in database.get_text_rows("retirement_candidate")
        if name in efforts
    }
    return list(candidates.values())
