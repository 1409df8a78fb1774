"""Offline lineage for Data Factory, Synapse and Fabric pipelines. docs/python-api.md describes this API."""

# The imports are lazy so that `--help` does not load the parsers.
lazy from flowx_rules.analysis import Analysis, analyse
lazy from flowx_rules.analyzers.columns import list_column_edges, trace_columns
lazy from flowx_rules.analyzers.impact import impact
lazy from flowx_rules.analyzers.lint import findings
lazy from flowx_rules.analyzers.order import order
lazy from flowx_rules.analyzers.plan.builder import build_plan
lazy from flowx_rules.config import Options, read_settings
lazy from flowx_rules.errors import FlowxError
lazy from flowx_rules.explanations.edges import explain
lazy from flowx_rules.insights.clones import find_clones
lazy from flowx_rules.inventory.diff import compare

__all__ = [
    "Analysis",
    "FlowxError",
    "Options",
    "analyse",
    "build_plan",
    "compare",
    "explain",
    "find_clones",
    "findings",
    "impact",
    "list_column_edges",
    "order",
    "read_settings",
    "trace_columns",
]
