"""Merges the global parameters that several files define for one factory."""

from flowx_rules.loaders.factory.raw_factory import GlobalParameterSet, RawFactory
from flowx_rules.model import Declaration, Declarations
lazy from flowx_rules.languages.arm.evaluator import create_deployment_slot


def resolve_global_parameters(raw_factory: RawFactory, discovered: list[RawFactory]) -> Declarations:
    """Return the global parameters of `raw_factory`, completed from `discovered` files that define nothing else."""
    adjacent_sets: list[GlobalParameterSet] = []
    named_sets: list[GlobalParameterSet] = []
    for source in discovered:
        if not source.definitions:
            if raw_factory.directory in (source.directory, source.directory[:-1]):
                adjacent_sets += source.global_parameter_sets
            named_sets += (entry for entry in source.global_parameter_sets if raw_factory.has_name(entry.factory))
    fallback_parameters = _merge_parameter_sets(raw_factory, adjacent_sets or named_sets)
    own_parameters = _merge_parameter_sets(raw_factory, raw_factory.global_parameter_sets)
    return dict(sorted((fallback_parameters | own_parameters).items()))


def _merge_parameter_sets(raw_factory: RawFactory, sets: list[GlobalParameterSet]) -> dict[str, Declaration]:
    """Merge the `sets` that may apply to `raw_factory`. A parameter with conflicting values becomes a slot."""
    applicable_sets = [entry for entry in sets if not entry.factory or raw_factory.has_name(entry.factory)]
    merged: dict[str, Declaration] = {}
    for parameter_set in sorted(applicable_sets or sets, key=lambda entry: entry.factory):
        for key, declaration in parameter_set.declarations.items():
            first = merged.setdefault(key, declaration)
            if first.default != declaration.default:
                merged[key] = Declaration(first.name, first.type, create_deployment_slot(first.name))
    return merged
