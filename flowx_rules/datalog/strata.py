"""Groups mutually recursive relations, and rejects recursion through negation or an aggregate."""

from collections.abc import Iterable, Iterator, Mapping

from flowx_rules.common.graph import Graph, find_components, find_shortest_path
from flowx_rules.datalog.diagnostics import Diagnostic
from flowx_rules.datalog.syntax import Rule, iter_atoms


def compute_strata(graph: Graph[str]) -> dict[str, tuple[str, ...]]:
    """Map each relation to its strongly connected component. `graph` lists the relations that each one reads."""
    strata: dict[str, tuple[str, ...]] = {}
    for component in find_components(graph):
        strata.update(dict.fromkeys(component, tuple(sorted(component))))
    return strata


def check_stratification(
    rules: Iterable[Rule], graph: Graph[str], strata: Mapping[str, tuple[str, ...]]
) -> Iterator[Diagnostic]:
    for rule in rules:
        head = rule.head.name
        for atom, aggregate in iter_atoms(rule.body):
            if (atom.negated or aggregate) and strata.get(atom.name) is strata[head]:
                cycle = " -> ".join([head, *find_shortest_path(graph, [atom.name], [head])])
                operator = f"`{aggregate.function}`" if aggregate else "negation"
                help = (
                    f"`{atom.name}` must be complete before it is used here; use a relation that does not need `{head}`"
                )
                yield rule.build_diagnostic(atom, f"`{head}` depends on itself through {operator}: {cycle}", help)
