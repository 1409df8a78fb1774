"""The text output of `order`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from flowx_rules.analyzers.order import DeployOrder, MigrationGroup, MigrationOrder, RunOrder, Utility
from flowx_rules.common.formatting import format_count, format_remainder
from flowx_rules.reports.text.view import MAX_ROWS, View

_MAX_UNTRIGGERED_GROUPS = 3


class OrderView(View[MigrationOrder]):
    def _format_result(self, result: MigrationOrder) -> Iterator[str]:
        yield from self._format_groups(result["groups"], set(result["stopped_triggers"]))
        if utilities := result["utilities"]:
            yield ""
            yield "Shared helpers, which join no group"
            yield from self._format_rows([(utility["pipeline"], _describe_utility(utility)) for utility in utilities])
        yield ""
        yield "Deploy order: callees first"
        yield from self._format_waves(result["deploy"])
        if missing := result["deploy"]["missing"]:
            yield f"  Called, but not in the export: {self._join_names(missing)}"
        yield ""
        yield from self._format_run_order(result["run"])
        yield from self._format_watermarks(result["run"])
        yield from self._format_excluded(result["outside"])

    def _format_groups(self, groups: list[MigrationGroup], stopped_triggers: set[str]) -> Iterator[str]:
        yield f"Migration groups: {len(groups):,}. The pipelines of a group move together."
        has_triggers = any(group["triggers"] for group in groups)
        for is_triggered, iterator in groupby(groups, key=lambda group: bool(group["triggers"])):
            section = list(iterator)
            limit = MAX_ROWS
            if has_triggers and not is_triggered:
                limit = _MAX_UNTRIGGERED_GROUPS
                size = format_count(sum(len(group["pipelines"]) for group in section), "pipeline")
                yield f"Reached by no trigger in the export: {format_count(len(section), 'group')}, {size}."
            shown, omitted_count = self._truncate_items(section, limit)
            for group in shown:
                yield from self._format_group(group, stopped_triggers)
            if omitted_count:
                largest_size = format_count(len(section[-omitted_count]["pipelines"]), "pipeline")
                yield f"  {format_remainder(omitted_count)}, of at most {largest_size}"

    def _format_group(self, group: MigrationGroup, stopped_triggers: set[str]) -> Iterator[str]:
        pipelines = group["pipelines"]
        title = pipelines[0] if len(pipelines) == 1 else format_count(len(pipelines), "pipeline")
        activities = format_count(group["activity_count"], "activity")
        yield f"  {group['number']}. {title}, {activities}, {format_count(group['blind_spot_count'], 'blind spot')}"

        triggers_by_pipeline = defaultdict(list)
        for start in group["starts"]:
            suffix = " (stopped)" if start["trigger"] in stopped_triggers else ""
            triggers_by_pipeline[start["pipeline"]].append(start["trigger"] + suffix)
        starts = [f"{name} by {self._join_names(triggers, 2)}" for name, triggers in triggers_by_pipeline.items()]
        shown_starts, omitted_count = self._truncate_items(starts, MAX_ROWS)
        rows = [("started", start) for start in shown_starts]
        if omitted_count:
            rows.append(("", format_remainder(omitted_count)))

        untriggered = [name for name in group["entry_points"] if name not in triggers_by_pipeline]
        for label, names in (
            ("no trigger", untriggered if len(pipelines) > 1 else []),
            ("calls", sorted(set(pipelines) - set(group["entry_points"]))),
            ("helpers", group["utilities"]),
            ("after group", group["after_groups"]),
        ):
            if names:
                rows.append((label, self._join_names(names)))
        for label, text in rows:
            yield f"       {label:<11}  {text}"

    def _format_waves(self, order: DeployOrder | RunOrder) -> Iterator[str]:
        cycle_members = {name for cycle in order["cycles"] for name in cycle["pipelines"]}
        cycle_labels = defaultdict(list)
        cycle_rows = []
        for number, cycle in enumerate(order["cycles"], 1):
            cycle_labels[cycle["wave"]].append(f"(cycle {number})")
            cycle_rows.append(
                (f"Cycle {number}, of {len(cycle['pipelines']):,}:", self._join_names(cycle["pipelines"]))
            )
        wave_rows = []
        for number, wave in enumerate(order["waves"], 1):
            names = cycle_labels[number] + [name for name in wave if name not in cycle_members]
            wave_rows.append((f"{number}.", self._join_names(names)))
        yield from self._format_rows(wave_rows)
        yield from self._format_rows(cycle_rows)

    def _format_run_order(self, order: RunOrder) -> Iterator[str]:
        yield "Run order: writers before their readers"
        yield from self._format_waves(order)
        if order["unordered"]:
            yield f"  With no known hand-off: {self._join_names(order['unordered'])}"
        if pipeline_count := order["pipelines_with_blind_spots"]:
            yield f"  Blind spots in {format_count(pipeline_count, 'pipeline')} may hide more hand-offs."

    def _format_watermarks(self, order: RunOrder) -> Iterator[str]:
        readers = defaultdict(set)
        for watermark in order["watermarks"]:
            readers[watermark["match_key"]].add(f"{watermark['consumer_pipeline']}/{watermark['consumer_activity']}")
        if readers:
            yield ""
            yield "Watermarks: read early in a run and written late. Move their current values too."
            rows = [(key, f"read by {self._join_names(sorted(readers[key]), 1)}") for key in sorted(readers)]
            yield from self._format_rows(rows)


def _describe_utility(utility: Utility) -> str:
    parts = []
    if utility["callers"]:
        parts.append(f"called by {format_count(utility['callers'], 'pipeline')}")
    if utility["producers"]:
        parts.append(f"reads from {format_count(utility['producers'], 'pipeline')}")
    parts += [f"started by {trigger}" for trigger in utility["triggers"]]
    return ", ".join(parts)
