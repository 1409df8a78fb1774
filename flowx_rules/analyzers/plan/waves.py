"""Cuts the sorted units into waves of similar effort."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from flowx_rules.analyzers.plan.units import Unit
from flowx_rules.common.graph import reverse_graph

# A wave may miss its target by this share of the average effort, if fewer dependencies then cross its boundary.
_EFFORT_TOLERANCE = 0.15
_REFINEMENT_PASSES = 3


def assign_waves(units: Sequence[Unit], wave_count: int) -> dict[Unit, int]:
    """Return the wave, from 1, of each of `units`, which are sorted by dependency."""
    waves = {unit: unit.pin for unit in units if unit.pin}
    unpinned = [unit for unit in units if not unit.pin]
    waves |= _cut_sequence(unpinned, _sum_efforts(waves), wave_count)
    _order_calls(units, waves)
    _refine_waves(units, waves, wave_count)
    return waves


def _sum_efforts(waves: dict[Unit, int]) -> Counter[int]:
    efforts: Counter[int] = Counter()
    for unit, wave in waves.items():
        efforts[wave] += unit.effort
    return efforts


def _cut_sequence(units: Sequence[Unit], pinned_efforts: Counter[int], wave_count: int) -> dict[Unit, int]:
    cumulative = [0, *accumulate(unit.effort for unit in units)]
    crossings = _count_crossings(units)
    tolerance = (cumulative[-1] + pinned_efforts.total()) / wave_count * _EFFORT_TOLERANCE
    waves: dict[Unit, int] = {}
    start = 0
    for wave in range(1, wave_count):
        remaining_waves = range(wave, wave_count + 1)
        remaining_effort = cumulative[-1] - cumulative[start] + sum(pinned_efforts[other] for other in remaining_waves)
        target = cumulative[start] + remaining_effort / len(remaining_waves) - pinned_efforts[wave]
        # A wave without a pin takes at least one unit, and leaves one for each later such wave.
        first_end = start if wave in pinned_efforts else min(start + 1, len(units))
        reserved_count = sum(other not in pinned_efforts for other in remaining_waves[1:])
        ends = range(first_end, max(first_end, len(units) - reserved_count) + 1)
        errors = {end: abs(cumulative[end] - target) for end in ends}
        max_error = max(tolerance, min(errors.values()))
        _, _, end = min((crossings[end], error, end) for end, error in errors.items() if error <= max_error)
        waves |= dict.fromkeys(units[start:end], wave)
        start = end
    return waves | dict.fromkeys(units[start:], wave_count)


def _count_crossings(units: Sequence[Unit]) -> list[int]:
    """Return for each index the number of dependencies that a cut before that index separates."""
    indexes = {unit: index for index, unit in enumerate(units)}
    deltas = [0] * (len(units) + 1)
    for unit, index in indexes.items():
        for dependency in unit.dependencies:
            if dependency in indexes and not unit.is_helper and not dependency.is_helper:
                deltas[min(index, indexes[dependency]) + 1] += 1
                deltas[max(index, indexes[dependency]) + 1] -= 1
    return list(accumulate(deltas))


def _order_calls(units: Sequence[Unit], waves: dict[Unit, int]) -> None:
    """Restore the deploy order around pins: delay the callers of a pinned unit, and advance its callees."""
    for unit in units:
        if not unit.pin:
            waves[unit] = max([waves[unit], *(waves[callee] for callee in unit.callees)])
    for unit in reversed(units):
        for callee in unit.callees:
            if not callee.pin:
                waves[callee] = min(waves[callee], waves[unit])


def _refine_waves(units: Sequence[Unit], waves: dict[Unit, int], wave_count: int) -> None:
    """Move single units to separate fewer dependencies or to even out the effort. No order is reversed."""
    predecessors = {unit: unit.dependencies + unit.predecessors for unit in units}
    successors = reverse_graph(predecessors)
    dependents = reverse_graph({unit: unit.dependencies for unit in units})
    efforts = _sum_efforts(waves)
    average = efforts.total() / wave_count
    movable = sorted((unit for unit in units if not unit.pin and not unit.is_helper), key=lambda unit: -unit.effort)

    def compute_excess(effort: int) -> float:
        return max(abs(effort - average) - average * _EFFORT_TOLERANCE, 0) ** 2

    for unit in movable * _REFINEMENT_PASSES:
        current = waves[unit]
        earliest = max((waves[other] for other in predecessors[unit] if waves[other] <= current), default=1)
        latest = min((waves[other] for other in successors[unit] if waves[other] >= current), default=wave_count)
        neighbour_counts = Counter(
            waves[other] for other in (*unit.dependencies, *dependents[unit]) if not other.is_helper
        )
        efforts[current] -= unit.effort
        costs = [
            (
                compute_excess(efforts[wave] + unit.effort) - compute_excess(efforts[wave]),
                -neighbour_counts[wave],
                efforts[wave],
                wave != current,
                wave,
            )
            for wave in range(earliest, latest + 1)
        ]
        *_, waves[unit] = min(costs)
        efforts[waves[unit]] += unit.effort
