"""Converts the model and the trace to rows of the relations that rules/schema declares."""

from flowx_rules.facts.accesses import build_access_facts
from flowx_rules.facts.columns import build_column_facts
from flowx_rules.facts.declared_accesses import iter_declared_accesses
from flowx_rules.facts.definitions import build_definition_facts
from flowx_rules.facts.factory import build_factory_facts

__all__ = [
    "build_access_facts",
    "build_column_facts",
    "build_definition_facts",
    "build_factory_facts",
    "iter_declared_accesses",
]
