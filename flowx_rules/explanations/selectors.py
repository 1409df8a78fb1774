"""Resolves the two names that `why` is given, and selects the data edges between them."""

from functools import lru_cache
from typing import NamedTuple

from flowx_rules.analysis import Analysis
from flowx_rules.errors import FlowxError, resolve_name
from flowx_rules.inventory.types import DataEdge, Lineage


class ActivitySelector(NamedTuple):
    """A pipeline or a trigger, or one activity of a pipeline."""

    pipeline: str
    activity: str | None = None

    def matches_activity(self, pipeline: str, activity: str | None = None) -> bool:
        return pipeline == self.pipeline and self.activity in (None, activity)

    def __str__(self) -> str:
        return self.pipeline if self.activity is None else f"{self.pipeline}/{self.activity}"


def resolve_selector(analysis: Analysis, name: str) -> ActivitySelector:
    """Return the selector for `name`, in any letter case. Raise FlowxError if the export has none."""
    selectors = _index_selectors(analysis)
    name = name.strip()
    if name not in selectors and name.casefold() not in map(str.casefold, selectors):
        # An unqualified name is too short for the edit-distance suggestion to find its qualified form.
        qualified_names = [known for known in selectors if known.casefold().endswith(f"/{name.casefold()}")]
        if qualified_names:
            raise FlowxError(f"`{name}` is not a complete name; did you mean `{min(qualified_names)}`?")
    return selectors[resolve_name(name, selectors, "the export has no pipeline, activity or trigger")]


@lru_cache(maxsize=2)
def _index_selectors(analysis: Analysis) -> dict[str, ActivitySelector]:
    database = analysis.database
    selectors = [ActivitySelector(pipeline, activity) for pipeline, activity, _ in database.rows("activity")]
    selectors += [ActivitySelector(pipeline) for pipeline, _ in database.rows("pipeline")]
    selectors += [ActivitySelector(trigger) for trigger, _, _ in database.rows("trigger")]
    selectors += [ActivitySelector(callee) for _, _, callee, _ in database.rows("calls")]
    return {str(selector): selector for selector in selectors}


@lru_cache(maxsize=2)
def get_lineage(analysis: Analysis) -> Lineage:
    """Return the inventory's lineage. The result is cached, so the caller must not modify it."""
    return analysis.inventory()["lineage"]


def select_data_edges(analysis: Analysis, producer: ActivitySelector, consumer: ActivitySelector) -> list[DataEdge]:
    return [
        edge
        for edge in get_lineage(analysis)["data_edges"]
        if producer.matches_activity(edge["producer_pipeline"], edge["producer_activity"])
        and consumer.matches_activity(edge["consumer_pipeline"], edge["consumer_activity"])
    ]
