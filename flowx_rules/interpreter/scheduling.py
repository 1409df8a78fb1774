"""Sorts sibling activities topologically."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec import Struct

from flowx_rules.common.graph import iter_postorder
from flowx_rules.languages.pipeline_expressions import ExpressionReference
from flowx_rules.model import Activity


class Schedule(Struct, frozen=True):
    # The keys are in topological order. An edge that closes a cycle is omitted.
    predecessors: Mapping[Activity, list[Activity]]
    successor_counts: Mapping[Activity, int]

    def are_concurrent(self, first: Activity, second: Activity) -> bool:
        """Return whether both activities are in this schedule, and neither depends transitively on the other."""
        graph = self.predecessors
        if first not in graph or second not in graph:
            return False
        return first not in iter_postorder(graph, [second]) and second not in iter_postorder(graph, [first])


def build_schedule(siblings: Sequence[Activity], references: Mapping[Activity, set[ExpressionReference]]) -> Schedule:
    """Order `siblings` so that each follows its dependencies and the activities whose output it reads."""
    successor_counts = dict.fromkeys(siblings, 0)
    if len(siblings) <= 1:
        return Schedule({activity: [] for activity in siblings}, successor_counts)
    by_name = {activity.name.casefold(): activity for activity in sorted(siblings, key=attrgetter("name"))}
    graph = {activity: _find_predecessors(activity, by_name, references) for activity in by_name.values()}
    predecessors: dict[Activity, list[Activity]] = {}
    for activity in iter_postorder(graph, graph):
        predecessors[activity] = [other for other in graph[activity] if other in predecessors]
        for predecessor in predecessors[activity]:
            successor_counts[predecessor] += 1
    return Schedule(predecessors, successor_counts)


def _find_predecessors(
    activity: Activity, siblings: Mapping[str, Activity], references: Mapping[Activity, set[ExpressionReference]]
) -> list[Activity]:
    names = {dependency.activity.casefold() for dependency in activity.depends_on}
    for nested in activity.iter_activities() if activity.branches else [activity]:
        if nested in references:
            names.update([name for kind, name in references[nested] if kind == "activity" and name])
    return [siblings[name] for name in sorted(names) if siblings.get(name, activity) is not activity]
