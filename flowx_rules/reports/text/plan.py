"""The text output of `plan`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from flowx_rules.analyzers.plan.types import Bridge, MigrationPlan, PlannedTrigger, RetirementCandidate, Source, Wave
from flowx_rules.common.formatting import format_count, format_remainder
from flowx_rules.explanations.messages import BLIND_SPOT_CAUSES
from flowx_rules.reports.text.view import View

_MAX_LINES_PER_LABEL = 3
_LABEL_WIDTH = 11


class PlanView(View[MigrationPlan]):
    def _format_result(self, result: MigrationPlan) -> Iterator[str]:
        waves = result["waves"]
        pipelines = format_count(sum(len(wave["pipelines"]) for wave in waves), "pipeline")
        yield f"{format_count(len(waves), 'wave')} for {pipelines}, with an effort of {result['effort']:,} points."
        if orchestrators := result["split_orchestrators"]:
            yield f"Too large for one wave, and split below: {self._join_names(orchestrators)}"
        for wave in waves:
            yield ""
            yield _format_heading(wave)
            for label, lines in self._iter_sections(wave):
                yield from self._format_section(label, lines)
        yield from self._format_retirement(result["retirement_candidates"])
        yield from self._format_excluded(result["outside"])

    def _iter_sections(self, wave: Wave) -> Iterator[tuple[str, list[str]]]:
        by_effort = sorted(wave["pipelines"], key=lambda pipeline: -pipeline["effort"])
        for label, role in (("starts at", "entry point"), ("callees", "callee"), ("helpers", "helper")):
            yield label, self._join_line([pipeline["name"] for pipeline in by_effort if pipeline["role"] == role])
        yield "pinned", self._join_line([pipeline["name"] for pipeline in by_effort if pipeline["pinned"]])
        kinds = dict.fromkeys(code["kind"] for code in wave["code"])
        yield "code", [self._format_code(wave, kind) for kind in kinds]
        yield "triggers", [self._format_trigger(trigger) for trigger in wave["triggers"]]
        sources = sorted(wave["sources"], key=lambda source: -len(source["assets"]))
        yield "sources", [self._format_source(source) for source in sources]
        yield "bridges", list(self._format_bridges(wave))
        callers = Counter((call["caller"], call["caller_wave"]) for call in wave["cross_wave_calls"])
        yield "called by", self._join_line([f"{caller} (wave {number})" for caller, number in callers])
        yield "watermarks", [watermark["key"] for watermark in wave["watermarks"]]
        yield "risk", list(self._format_risk(wave))
        if saved_count := sum(saving["activities_saved"] for saving in wave["clones"]):
            group_ids = self._join_names([saving["id"] for saving in wave["clones"]])
            yield "clones", [f"{format_count(saved_count, 'activity')} saved by {group_ids}"]

    def _format_section(self, label: str, lines: Sequence[str]) -> Iterator[str]:
        shown, omitted_count = self._truncate_items(lines, _MAX_LINES_PER_LABEL)
        if omitted_count:
            shown = [*shown, format_remainder(omitted_count)]
        for line in shown:
            yield f"  {label:<{_LABEL_WIDTH}} {line}"
            label = ""

    def _join_line(self, names: Sequence[str]) -> list[str]:
        return [self._join_names(names, 3)] if names else []

    def _format_code(self, wave: Wave, kind: str) -> str:
        names = [code["name"] for code in wave["code"] if code["kind"] == kind]
        noun = "Spark job" if kind == "spark" else kind.replace("_", " ")
        return f"{format_count(len(names), noun)}: {self._join_names(names, 2)}"

    def _format_trigger(self, trigger: PlannedTrigger) -> str:
        name = f"{trigger['name']} (stopped)" if trigger["state"] == "Stopped" else trigger["name"]
        return f"{name} starts {self._join_names(trigger['pipelines'], 1)}: {trigger['schedule'] or trigger['type']}"

    def _format_source(self, source: Source) -> str:
        store = source["store"]
        # A store whose address is unknown is named after its linked service.
        if services := [name for name in source["linked_services"] if f":{name}" not in store]:
            store += f" ({self._join_names(services, 1)})"
        return f"{store}: {self._join_names(source['assets'], 1)}"

    def _format_bridges(self, wave: Wave) -> Iterator[str]:
        number = wave["number"]
        business = [bridge for bridge in wave["bridges"] if not bridge["operational"]]
        incoming = [bridge for bridge in business if bridge["to_wave"] == number]
        for label, bridges in (
            ("to", [bridge for bridge in business if bridge["from_wave"] == number]),
            ("from", [bridge for bridge in incoming if bridge["from_wave"] < number]),
            ("from later", [bridge for bridge in incoming if bridge["from_wave"] > number]),
        ):
            if bridges:
                yield f"{label} {_format_other_waves(bridges, number)}: {self._join_keys(bridges)}"
        if operational := [bridge for bridge in wave["bridges"] if bridge["operational"]]:
            yield f"operational: {self._join_keys(operational)}"

    def _join_keys(self, bridges: Sequence[Bridge]) -> str:
        return self._join_names(list(dict.fromkeys(bridge["key"] for bridge in bridges)), 1)

    def _format_risk(self, wave: Wave) -> Iterator[str]:
        causes = {(spot["pipeline"], spot["activity"], spot["reason"]) for spot in wave["blind_spots"]}
        counts = Counter(sorted(BLIND_SPOT_CAUSES.get(reason, reason) for _, _, reason in causes))
        if activity_count := sum(pipeline["blind_spot_count"] for pipeline in wave["pipelines"]):
            reasons = self._join_names([f"{cause} ({count:,})" for cause, count in counts.most_common()], 2)
            yield f"blind spots in {format_count(activity_count, 'activity')}: {reasons}"

    def _format_retirement(self, candidates: Sequence[RetirementCandidate]) -> Iterator[str]:
        if not candidates:
            return
        effort = sum(candidate["effort"] for candidate in candidates)
        yield ""
        yield f"Candidates for retirement, in no wave: {format_count(len(candidates), 'pipeline')}, effort {effort:,}"
        for reason in dict.fromkeys(candidate["reason"] for candidate in candidates):
            names = [candidate["pipeline"] for candidate in candidates if candidate["reason"] == reason]
            yield f"  {reason}: {self._join_names(names, 3)}"
        if feeding := [candidate["pipeline"] for candidate in candidates if candidate["dependents"]]:
            yield f"  Of these, planned pipelines read what is written by: {self._join_names(feeding, 3)}"
        if any(candidate["evidence"] == "no trigger" for candidate in candidates):
            yield "  They may be started manually or by another scheduler; --runs PATH decides by run history."
        yield '  A keep_pipeline("NAME") fact puts a pipeline back into the plan.'


def _format_heading(wave: Wave) -> str:
    activity_count = sum(pipeline["activity_count"] for pipeline in wave["pipelines"])
    sizes = f"{format_count(len(wave['pipelines']), 'pipeline')}, {format_count(activity_count, 'activity')}"
    heading = f"Wave {wave['number']}: {sizes}, effort {wave['effort']:,}"
    return f"{heading}, after {_format_wave_numbers(wave['after_waves'])}" if wave["after_waves"] else heading


def _format_other_waves(bridges: Sequence[Bridge], number: int) -> str:
    numbers = {*(bridge["from_wave"], bridge["to_wave"]) for bridge in bridges}
    return _format_wave_numbers(sorted(numbers - {number}))


def _format_wave_numbers(numbers: Sequence[int]) -> str:
    noun = "wave" if len(numbers) == 1 else "waves"
    return f"{noun} {', '.join(map(str, numbers))}"
