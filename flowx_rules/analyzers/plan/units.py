"""Divides the pipelines into units, each of which moves in one wave, and sorts the units by dependency."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from msgspec import Struct, field

from flowx_rules.common.graph import Graph, find_components, iter_postorder, reverse_graph

# As multiples of a wave's effort: the largest group that stays whole, and the largest call tree in a split group.
_MAX_GROUP_SIZE = 1.25
_MAX_SUBTREE_SIZE = 0.8


class PipelineGraph(Struct, frozen=True):
    """The planned pipelines. Each graph has every pipeline as a key."""

    groups: Sequence[Sequence[str]]  # In the order in which independent groups should move.
    efforts: Mapping[str, int]
    callees: Graph[str]
    dependencies: Graph[str]  # Callees, producers and upstream triggers' pipelines.
    predecessors: Graph[str]  # Those that should move no later, if the dependencies allow it.
    triggered: Set[str]  # Started directly by a trigger.
    helpers: Set[str]
    pins: Mapping[str, int]


class Unit(Struct, eq=False):
    pipelines: list[str]
    effort: int
    pin: int | None
    is_helper: bool
    is_split_orchestrator: bool = False
    callees: list[Unit] = field(default_factory=list)
    dependencies: list[Unit] = field(default_factory=list)
    predecessors: list[Unit] = field(default_factory=list)


def build_units(graph: PipelineGraph, wave_effort: float) -> tuple[list[Unit], list[str]]:
    """Return the units, each after its dependencies except in a cycle, and the orchestrators that were split."""
    units: list[Unit] = []
    for group in graph.groups:
        pins = {graph.pins[name] for name in group if name in graph.pins}
        unit = _build_unit(graph, group, min(pins, default=None))
        if len(pins) <= 1 and unit.effort <= wave_effort * _MAX_GROUP_SIZE:
            units.append(unit)
        else:
            units += _split_group(graph, group, wave_effort * _MAX_SUBTREE_SIZE)
    orchestrators = sorted(unit.pipelines[0] for unit in units if unit.is_split_orchestrator)

    _link_units(graph, units)
    ordered: list[Unit] = []
    for component in _sort_components(units):
        pins = {unit.pin for unit in component if unit.pin}
        if len(component) == 1:
            ordered += component
        elif len(pins) <= 1 and sum(unit.effort for unit in component) <= wave_effort:
            ordered.append(_build_unit(graph, [*unit.pipelines for unit in component], min(pins, default=None)))
        else:
            ordered += _split_false_cycle(graph, component) or _sort_cycle(component)
    _link_units(graph, ordered)
    return ordered, orchestrators


def _build_unit(graph: PipelineGraph, pipelines: Sequence[str], pin: int | None) -> Unit:
    effort = sum(graph.efforts[name] for name in pipelines)
    return Unit(list(pipelines), effort, pin, is_helper=set(pipelines) <= graph.helpers)


def _split_group(graph: PipelineGraph, group: Sequence[str], max_effort: float) -> Iterator[Unit]:
    """Yield the largest call trees within `max_effort`. Each orchestrator above them is a unit of its own."""
    roots, children = _build_dominator_forest(graph, group)
    subtree_efforts: dict[str, int] = {}
    subtree_pins: dict[str, set[int]] = {}
    for name in iter_postorder(children, roots):
        subtree_efforts[name] = graph.efforts[name] + sum(subtree_efforts[child] for child in children[name])
        subtree_pins[name] = {*subtree_pins[child] for child in children[name]}
        if name in graph.pins:
            subtree_pins[name].add(graph.pins[name])

    stack: list[tuple[str, int | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        name, inherited_pin = stack.pop()
        pin = graph.pins.get(name, inherited_pin)
        has_other_pin = bool(subtree_pins[name] - {pin})
        if children[name] and (has_other_pin or (pin is None and subtree_efforts[name] > max_effort)):
            orchestrator = _build_unit(graph, [name], pin)
            orchestrator.is_split_orchestrator = True
            yield orchestrator
            stack += [(child, pin) for child in reversed(children[name])]
        else:
            yield _build_unit(graph, list(iter_postorder(children, [name])), pin)


def _build_dominator_forest(graph: PipelineGraph, group: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the roots and the children. A pipeline's parent is the nearest one that all of its starts pass through."""
    members = set(group)
    callers = reverse_graph({name: [callee for callee in graph.callees[name] if callee in members] for name in group})
    parents: dict[str, str | None] = {}
    depths: dict[str | None, int] = {None: 0}

    def find_common_ancestor(one: str | None, other: str | None) -> str | None:
        while one is not None and other is not None and one != other:
            if depths[one] >= depths[other]:
                one = parents[one]
            else:
                other = parents[other]
        return one if one == other else None

    for name in iter_postorder(callers, group):
        # In a call cycle, a caller may not have been visited yet.
        known_callers = [caller for caller in callers[name] if caller in parents]
        parent = known_callers[0] if known_callers and name not in graph.triggered else None
        for caller in known_callers[1:]:
            parent = find_common_ancestor(parent, caller)
        parents[name], depths[name] = parent, depths[parent] + 1

    children: dict[str, list[str]] = {name: [] for name in group}
    roots: list[str] = []
    for name in group:
        parent = parents[name]
        (roots if parent is None else children[parent]).append(name)
    return roots, children


def _link_units(graph: PipelineGraph, units: Sequence[Unit]) -> None:
    owners = {name: unit for unit in units for name in unit.pipelines}

    def find_other_units(unit: Unit, names: Iterable[str]) -> list[Unit]:
        return list(dict.fromkeys(owners[name] for name in names if owners[name] is not unit))

    for unit in units:
        unit.callees = find_other_units(unit, (*graph.callees[name] for name in unit.pipelines))
        unit.dependencies = find_other_units(unit, (*graph.dependencies[name] for name in unit.pipelines))
        unit.predecessors = find_other_units(unit, (*graph.predecessors[name] for name in unit.pipelines))


def _sort_components(units: Sequence[Unit]) -> list[list[Unit]]:
    """Return the cycles and the single units in postorder, which keeps each near the first unit that needs it."""
    components = find_components({unit: unit.dependencies for unit in units})
    indexes = {unit: index for index, component in enumerate(components) for unit in component}
    condensation: dict[int, list[int]] = defaultdict(list)
    for unit in units:
        condensation[indexes[unit]] += [indexes[dependency] for dependency in unit.dependencies]
    # A backup depends on many groups, and would interleave them if it came first.
    helpers_last = sorted(units, key=lambda unit: unit.is_helper)
    preferences = {unit: unit.predecessors + unit.dependencies for unit in units}
    roots = [indexes[unit] for unit in iter_postorder(preferences, helpers_last)]
    return [components[index] for index in iter_postorder(condensation, roots)]


def _split_false_cycle(graph: PipelineGraph, component: list[Unit]) -> list[Unit]:
    """If the units form a cycle but their pipelines do not, return a unit for each pipeline, in dependency order."""
    pins = {name: unit.pin for unit in component for name in unit.pipelines}
    dependencies = {name: [other for other in graph.dependencies[name] if other in pins] for name in sorted(pins)}
    if len(find_components(dependencies)) < len(dependencies):
        return []
    return [_build_unit(graph, [name], pins[name]) for name in iter_postorder(dependencies, dependencies)]


def _sort_cycle(component: list[Unit]) -> Iterator[Unit]:
    """Put callees before their callers, and otherwise, as far as the cycle allows, producers before consumers."""
    members = set(component)
    dependencies = {unit: [other for other in unit.dependencies if other in members] for unit in component}
    dependents = reverse_graph(dependencies)
    consumers_first = sorted(component, key=lambda unit: len(dependents[unit]) - len(dependencies[unit]))
    callees = {unit: [callee for callee in unit.callees if callee in members] for unit in component}
    return iter_postorder(callees, list(iter_postorder(dependencies, consumers_first)))
