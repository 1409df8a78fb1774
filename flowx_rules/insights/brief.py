"""The brief: as much of the factory summary as fits a budget, as data or as Markdown."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from flowx_rules import limits
from flowx_rules.analysis import Analysis
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError, resolve_name
from flowx_rules.insights.markdown import render_markdown
from flowx_rules.insights.summary import FactorySummary

Format = Literal["markdown", "json"]

# When not all fits, the sections share the budget in these proportions. An unused share goes to the other sections.
_SHARES = {"waves": 2, "clone_groups": 2, "pipelines": 5, "activities": 8, "hand_offs": 3, "calls": 2}


def build_brief(
    analysis: Analysis, pipelines: Sequence[str] = (), budget: int = limits.BRIEF_CHARACTERS, format: Format = "json"
) -> dict[str, Json]:
    """Return the brief, cut so that `render` gives at most `budget` characters in that format."""
    names = {str(name) for (name,) in analysis.database.rows("shown_pipeline")}
    factory_summary = FactorySummary(
        analysis, dict.fromkeys(resolve_name(name, names, "there is no pipeline") for name in pipelines)
    )
    summary = factory_summary.count_totals()
    sections = {
        "waves": list(factory_summary.iter_waves()),
        "clone_groups": list(factory_summary.iter_clone_groups()),
        "pipelines": list(factory_summary.iter_pipelines()),
        "activities": list(factory_summary.iter_activities()),
        "hand_offs": factory_summary.list_links("data"),
        "calls": factory_summary.list_links("control"),
    }
    order = _order_entries(sections)[:budget]

    def select_entries(count: int) -> dict[str, Json]:
        counts = Counter(order[:count])
        omitted = {
            name: len(entries) - counts[name] for name, entries in sections.items() if len(entries) > counts[name]
        }
        return {"summary": summary, **{name: sections[name][: counts[name]] for name in sections}, "omitted": omitted}

    def measure_length(count: int) -> int:
        return len(render_brief(select_entries(count), format))

    # The complete brief has no note on omissions, so it can fit where a slightly shorter one does not.
    if measure_length(len(order)) <= budget:
        return select_entries(len(order))
    if measure_length(0) > budget:
        raise FlowxError(f"a budget of {budget} characters is too small; the summary alone takes {measure_length(0)}")
    return select_entries(bisect_right(range(len(order)), budget, key=measure_length) - 1)


def render_brief(brief: dict[str, Json], format: Format) -> str:
    return json.dumps(brief, indent=2) + "\n" if format == "json" else render_markdown(brief)


def _order_entries(sections: dict[str, list[Json]]) -> list[str]:
    """Return, for each entry in the order of admission, the name of its section."""
    order = []
    for name, entries in sections.items():
        length = 0
        for entry in entries:
            order.append((length / _SHARES[name], name))
            length += len(str(entry))
    return [name for _, name in sorted(order)]
