"""Breadth-first traversal of the steps in rules/analyzers/impact.dl, which describes the nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from flowx_rules.analyzers.impact_types import Direction
from flowx_rules.analyzers.rows import get_first_column
from flowx_rules.datalog import Database

_PIPELINE_NODE_KINDS = frozenset({"pipeline", "activity", "read", "write", "end", "exit"})


class ImpactNode(NamedTuple):
    kind: str
    name: str
    part: str

    @property
    def pipeline(self) -> str | None:
        return self.name if self.kind in _PIPELINE_NODE_KINDS else None

    @property
    def label(self) -> str:
        return f"{self.name}/{self.part}" if self.kind == "activity" else self.name


class _Step(NamedTuple):
    target: ImpactNode
    how: str
    detail: str


class TreeNode(Struct, eq=False):
    """One line of a tree. `reached` holds the graph nodes that it represents, such as ports."""

    node: ImpactNode
    depth: int
    is_control: bool = False
    origin: str = ""
    how: str = ""
    reason: str = ""
    details: set[str] = field(default_factory=set)
    reached: list[ImpactNode] = field(default_factory=list)
    children: dict[tuple[ImpactNode, str], TreeNode] = field(default_factory=dict)


class ImpactTree(Struct):
    direction: Direction
    root: TreeNode
    is_truncated: bool = False
    excluded_pipelines: set[str] = field(default_factory=set)
    activity_depths: dict[ImpactNode, int] = field(default_factory=dict)


class ImpactGraph:
    """The steps and their classification, indexed by direction."""

    def __init__(self, database: Database) -> None:
        self.steps: dict[str, defaultdict[ImpactNode, list[_Step]]] = defaultdict(lambda: defaultdict(list))
        self.first_steps: dict[str, defaultdict[ImpactNode, list[_Step]]] = defaultdict(lambda: defaultdict(list))
        for kind, name, part, to_kind, to_name, to_part, how, detail in database.get_text_rows("impact_step"):
            source, target = ImpactNode(kind, name, part), ImpactNode(to_kind, to_name, to_part)
            self.steps["downstream"][source].append(_Step(target, how, detail))
            self.steps["upstream"][target].append(_Step(source, how, detail))
        for kind, name, part, *columns, how, detail in database.get_text_rows("impact_downstream_step"):
            self.steps["downstream"][ImpactNode(kind, name, part)].append(_Step(ImpactNode(*columns), how, detail))
        for direction, kind, name, part, *columns, how, detail in database.get_text_rows("impact_first_step"):
            self.first_steps[direction][ImpactNode(kind, name, part)].append(_Step(ImpactNode(*columns), how, detail))

        self.owners: dict[ImpactNode, ImpactNode] = {}
        self.ports: defaultdict[ImpactNode, list[ImpactNode]] = defaultdict(list)
        for kind, pipeline, port_id, activity in database.get_text_rows("impact_port"):
            port, owner = ImpactNode(kind, pipeline, port_id), ImpactNode("activity", pipeline, activity)
            self.owners[port] = owner
            self.ports[owner].append(port)

        self.labels: dict[tuple[str, str], str] = {}
        for how, downstream_label, upstream_label in database.get_text_rows("impact_label"):
            self.labels["downstream", how] = downstream_label
            self.labels["upstream", how] = upstream_label
        self.control_steps = database.rows("impact_control_step")
        self.data_steps = get_first_column(database, "impact_data_step")
        self.final_steps = get_first_column(database, "impact_final_step")
        self.listed_activities = database.rows("impact_listed_activity")
        self.excluded_pipelines = get_first_column(database, "left_out")


def traverse_graph(
    graph: ImpactGraph, direction: Direction, subjects: Sequence[ImpactNode], max_depth: int | None
) -> ImpactTree:
    """Follow the data from `subjects`, then the control dependencies of all that it reaches."""
    traversal = _Traversal(graph, direction, subjects, max_depth)
    traversal.expand_tree(follow_control=False)
    traversal.expand_tree(follow_control=True)
    return traversal.tree


class _Traversal:
    def __init__(
        self, graph: ImpactGraph, direction: Direction, subjects: Sequence[ImpactNode], max_depth: int | None
    ) -> None:
        self._graph = graph
        self._direction = direction
        self._subjects = set(subjects)
        self._max_depth = max_depth
        self._visited: set[ImpactNode] = set()
        self._final_nodes: set[ImpactNode] = set()
        self._control_nodes: set[ImpactNode] = set()
        self._expanded_activities: set[ImpactNode] = set()
        root = TreeNode(subjects[0], depth=0)
        self._levels = [[root]]
        self.tree = ImpactTree(direction, root)
        for subject in subjects:
            self._add_node(root, subject, is_control=False)

    def expand_tree(self, follow_control: bool) -> None:
        """`_levels` and each `reached` list grow while they are iterated, which makes this breadth first."""
        self._expanded_activities.clear()
        for level in self._levels:
            for tree_node in level:
                for node in tree_node.reached:
                    for step in self._iter_steps(node):
                        self._follow_step(tree_node, node, step, follow_control)

    def _iter_steps(self, node: ImpactNode) -> Iterator[_Step]:
        """A port has its own steps and those of its activity."""
        steps = self._graph.steps[self._direction]
        if node in self._subjects:
            yield from self._graph.first_steps[self._direction][node]
        yield from steps[node]
        owner = self._graph.owners.get(node)
        if owner and owner not in self._expanded_activities:
            self._expanded_activities.add(owner)
            yield from steps[owner]

    def _follow_step(self, parent: TreeNode, source: ImpactNode, step: _Step, follow_control: bool) -> None:
        graph, target = self._graph, step.target
        is_control = (self._direction, step.how) in graph.control_steps
        if source in self._control_nodes:
            if step.how in graph.data_steps:
                return
            is_control = True
        # An activity that a port already stands for is not listed again as a control dependency.
        if is_control != follow_control or (is_control and target in self.tree.activity_depths):
            return
        if target in self._visited:
            return
        if target.pipeline in graph.excluded_pipelines:
            self.tree.excluded_pipelines.add(target.name)
        elif (self._direction, step.how) not in graph.labels or step.how == "order":
            self._add_node(parent, target, is_control)
            if is_control and (self._direction, target.name, target.part) in graph.listed_activities:
                self._list_activity(parent, target)
        elif step.how in graph.final_steps:
            if target not in self._final_nodes and self._add_child(parent, source, step, is_control):
                self._final_nodes.add(target)
        elif child := self._add_child(parent, source, step, is_control):
            self._add_node(child, target, is_control)

    def _list_activity(self, parent: TreeNode, node: ImpactNode) -> None:
        """Activities that run in sequence become siblings, so that a long pipeline does not make a deep tree."""
        if node.kind == "activity":
            self._add_child(parent, parent.node, _Step(node, "order", ""), is_control=True)

    def _add_child(self, parent: TreeNode, source: ImpactNode, step: _Step, is_control: bool) -> TreeNode | None:
        """Return the child of `parent` for the target of `step`, or None if it would be deeper than the limit."""
        if parent.depth == self._max_depth:
            self.tree.is_truncated = True
            return None
        node = self._graph.owners.get(step.target, step.target)
        child = parent.children.get((node, step.how))
        if child is None:
            origin = self._graph.owners.get(source, source).label
            reason = self._graph.labels[self._direction, step.how]
            child = TreeNode(node, parent.depth + 1, is_control, origin, step.how, reason)
            parent.children[node, step.how] = child
            if child.depth == len(self._levels):
                self._levels.append([])
            self._levels[child.depth].append(child)
        if step.detail:
            child.details.add(step.detail)
        return child

    def _add_node(self, tree_node: TreeNode, node: ImpactNode, is_control: bool) -> None:
        """Data that reaches an activity as a whole reaches each of its ports."""
        ports = () if is_control else self._graph.ports.get(node, ())
        for new_node in (node, *ports):
            if new_node not in self._visited:
                self._visited.add(new_node)
                tree_node.reached.append(new_node)
        if is_control:
            self._control_nodes.add(node)
        owner = self._graph.owners.get(node, node)
        if owner.kind == "activity":
            self.tree.activity_depths.setdefault(owner, tree_node.depth)
