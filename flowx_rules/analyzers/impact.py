"""Builds the result of `impact`: the upstream and downstream trees of a target."""

from collections import defaultdict
from collections.abc import Iterable

from flowx_rules.analysis import Analysis
from flowx_rules.analyzers.impact_graph import ImpactGraph, ImpactNode, TreeNode, traverse_graph
from flowx_rules.analyzers.impact_types import DIRECTIONS, ImpactResult, ImpactStep, ImpactSubject
from flowx_rules.analyzers.rows import get_first_column
from flowx_rules.common.formatting import truncate_list
from flowx_rules.datalog import Database
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.inventory.types import BlindSpot
lazy from flowx_rules.analyzers.columns import is_column_target
lazy from flowx_rules.analyzers.impact_columns import trace_column_impact

_KINDS = ("pipeline", "activity", "asset", "dataset", "data flow", "linked service", "trigger", "code", "column")
_KIND_BY_PREFIX = frozendict({kind.replace(" ", "-"): kind for kind in _KINDS}, table="asset", path="asset")
_MAX_CHOICES = 10
_GRAPH_RELATIONS = ("impact_step", "impact_downstream_step", "impact_port", "impact_listed_activity", "blind_spot")


def impact(analysis: Analysis, thing: str, depth: int | None = None) -> ImpactResult:
    """Return what is upstream and downstream of `thing`, to at most `depth` steps. Each tree is listed in preorder."""
    kind, name = _parse_target(thing)
    # Relations that do not depend on the query are derived in `analysis`, which keeps them for its next question.
    analysis.database.derive_relations("impact_name")
    candidates = _find_candidates(_add_query(analysis, name), kind)
    if not candidates and kind in (None, "column") and is_column_target(analysis, name):
        return trace_column_impact(analysis, name, depth)
    subjects = _select_subjects(analysis.database, candidates, kind, name)

    analysis.database.derive_relations(*_GRAPH_RELATIONS)
    database = _add_query(analysis, name)
    graph = ImpactGraph(database)
    upstream, downstream = (traverse_graph(graph, direction, subjects, depth) for direction in DIRECTIONS)

    nearest_first = sorted([*upstream.activity_depths.items(), *downstream.activity_depths.items()], key=_get_depth_key)
    reached_activities = dict.fromkeys(activity for activity, _ in nearest_first)
    blind_spots = _index_blind_spots(database)
    return ImpactResult(
        subjects=[_describe_node(subject) for subject in subjects],
        upstream=list(_iter_steps(upstream.root)),
        downstream=list(_iter_steps(downstream.root)),
        cut_by_depth=[tree.direction for tree in (upstream, downstream) if tree.is_truncated],
        outside=sorted(upstream.excluded_pipelines | downstream.excluded_pipelines),
        blind_spots=[*blind_spots.get(activity, ()) for activity in reached_activities],
        blind_spots_elsewhere=len(blind_spots.keys() - reached_activities.keys()),
    )


def _get_depth_key(item: tuple[ImpactNode, int]) -> tuple[int, ImpactNode]:
    node, depth = item
    return depth, node


def _parse_target(target: str) -> tuple[str | None, str]:
    """Split `target` into the kind that its prefix names, if it has one, and the name."""
    prefix, separator, name = target.partition(":")
    kind = _KIND_BY_PREFIX.get(prefix.strip().lower()) if separator else None
    return kind, (name if kind else target).strip().strip("/")


def _add_query(analysis: Analysis, name: str) -> Database:
    spellings = {name.lower(), name.lower().replace("\\", "/").strip("/")}
    facts = {"impact_query": lambda: [(spelling,) for spelling in spellings]}
    return analysis.database.with_program(analysis.program, facts)


def _find_candidates(database: Database, kind: str | None) -> list[ImpactNode]:
    """Return the nodes of `kind`, or of any kind, that match the query with the best rank."""
    ranked = [(rank, ImpactNode(*node)) for rank, *node in database.get_text_rows("impact_subject")]
    ranked = [(rank, node) for rank, node in ranked if kind in (None, node.kind)]
    best_rank = min((rank for rank, _ in ranked), default=None)
    return [node for rank, node in ranked if rank == best_rank]


def _select_subjects(database: Database, subjects: list[ImpactNode], kind: str | None, name: str) -> list[ImpactNode]:
    """Return the selected ones among `subjects`. Raise FlowxError if there are none, or if their kinds differ."""
    if not subjects:
        known_names = (text for text, node_kind, _, _ in database.rows("impact_name") if kind in (None, node_kind))
        description = kind or "pipeline, activity, table, path or definition"
        raise FlowxError(f"the export has no {description} `{name}`{format_suggestion(name, map(str, known_names))}")

    if len({subject.kind for subject in subjects}) > 1:
        choices = truncate_list(sorted({_format_choice(subject) for subject in subjects}), _MAX_CHOICES)
        raise FlowxError(f"`{name}` names several things; ask for one of {', '.join(choices)}")

    excluded = get_first_column(database, "left_out")
    if selected := [subject for subject in subjects if subject.pipeline not in excluded]:
        return selected
    raise FlowxError(f"`{name}` is outside the selection of --from, --folder and --exclude")


def _format_choice(node: ImpactNode) -> str:
    prefix = node.kind.replace(" ", "-")
    if node.kind == "asset":
        prefix = "path" if "/" in node.name else "table"
    return f"`{prefix}:{node.label}`"


def _index_blind_spots(database: Database) -> dict[ImpactNode, list[BlindSpot]]:
    blind_spots = defaultdict(list)
    for pipeline, activity, reason, detail in database.get_text_rows("blind_spot"):
        blind_spot = BlindSpot(pipeline=pipeline, activity=activity, reason=reason, detail=detail)
        blind_spots[ImpactNode("activity", pipeline, activity)].append(blind_spot)
    return blind_spots


def _describe_node(node: ImpactNode) -> ImpactSubject:
    return ImpactSubject(
        kind=node.kind,
        name=node.label,
        pipeline=node.pipeline,
        activity=node.part if node.kind == "activity" else None,
        store=node.part if node.kind == "asset" else None,
    )


def _iter_steps(root: TreeNode) -> Iterable[ImpactStep]:
    stack = list(reversed(root.children.values()))
    while stack:
        tree_node = stack.pop()
        yield {
            "depth": tree_node.depth,
            **_describe_node(tree_node.node),
            "from": tree_node.origin,
            "dependency": "control" if tree_node.is_control else "data",
            "how": tree_node.how,
            "reason": tree_node.reason,
            "details": sorted(tree_node.details),
        }
        stack += reversed(tree_node.children.values())
