"""Facts about pipelines and activities."""

from collections.abc import Iterator
from functools import cached_property

from flowx_rules.common.json_access import get_object
from flowx_rules.datalog import Facts, Row
from flowx_rules.facts.provider import FactProvider
from flowx_rules.facts.triggers import TriggerFacts, get_defined_name
from flowx_rules.interpreter import Trace
from flowx_rules.interpreter.activities.web import WEB_ACTIVITY_TYPES
from flowx_rules.interpreter.slicing import get_callee
from flowx_rules.model import Activity, Export, Factory


def build_factory_facts(export: Export, trace: Trace) -> Facts:
    return {**_PipelineFacts(export, trace).collect_facts(), **TriggerFacts(export).collect_facts()}


class _PipelineFacts(FactProvider):
    def __init__(self, export: Export, trace: Trace) -> None:
        self._export = export
        self._trace = trace

    @cached_property
    def _activities(self) -> list[tuple[Factory, str, Activity]]:
        return [
            (factory, pipeline_name, activity)
            for factory, pipeline_name, pipeline in self._export.iter_pipelines()
            for activity in pipeline.iter_activities()
        ]

    def iter_pipeline(self) -> Iterator[Row]:
        return ((name, pipeline.folder) for _, name, pipeline in self._export.iter_pipelines())

    def iter_activity(self) -> Iterator[Row]:
        return ((pipeline, activity.name, activity.type) for _, pipeline, activity in self._activities)

    def iter_inactive(self) -> Iterator[Row]:
        return ((pipeline, activity.name) for _, pipeline, activity in self._activities if not activity.active)

    def iter_reached(self) -> Iterator[Row]:
        return iter(self._trace.visited_activities)

    def iter_not_reached(self) -> Iterator[Row]:
        return iter(self._trace.sliced_activities - self._trace.visited_activities)

    def iter_runs(self) -> Iterator[Row]:
        return iter(self._trace.code_calls)

    def iter_inside(self) -> Iterator[Row]:
        for _, pipeline, container in self._activities:
            for branch in container.branches:
                yield from ((pipeline, activity.name, container.name) for activity in branch.activities)

    def iter_depends_on(self) -> Iterator[Row]:
        for _, pipeline, activity in self._activities:
            for dependency in activity.depends_on:
                yield pipeline, activity.name, dependency.activity

    def iter_calls(self) -> Iterator[Row]:
        for factory, caller, activity in self._activities:
            if not activity.callee or not activity.active:
                continue
            if activity.has_external_callee:
                callee = f"(another factory)/{activity.callee.name}"
            else:
                callee = get_defined_name(self._export, factory, get_callee(factory, activity), activity.callee.name)
            is_asynchronous = str(activity.type_properties.get("waitOnCompletion")).lower() == "false"
            yield caller, activity.name, callee, "false" if is_asynchronous else "true"
        for web_call in self._trace.web_calls:
            yield *web_call, "false"

    def iter_global_segment(self) -> Iterator[Row]:
        """Only values that are already visible in a path are recorded, since a global parameter may be a secret."""
        values = {
            segment
            for factory in self._export.factories
            for parameter in factory.global_parameters.values()
            if isinstance(parameter.default, str)
            for segment in parameter.default.lower().split("/")
        }
        for access in self._trace.accesses if values else ():
            yield from ((segment,) for segment in access.location.segments if segment.lower() in values)

    def iter_web_header(self) -> Iterator[Row]:
        for _, pipeline, activity in self._activities:
            if activity.type in WEB_ACTIVITY_TYPES and activity.active:
                header_names = get_object(activity.type_properties, "headers")
                yield from ((pipeline, activity.name, name.lower()) for name in header_names)
