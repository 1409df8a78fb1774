"""Arranges the steps of rules/analyzers/column_flow.dl as trees."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from flowx_rules.analyzers.column_types import ColumnName, ColumnReader, ColumnStep, Direction, TransferPosition
from flowx_rules.datalog import Database


class ColumnNode(NamedTuple):
    store: str
    asset: str
    name: str  # In lower case. Empty for all columns of the asset.


class _Edge(NamedTuple):
    source: ColumnNode
    sink: ColumnNode
    transfer: str
    transformation: str
    expression: str
    is_connected: bool  # A path can continue through `source`.


class _TreeNode(Struct):
    node: ColumnNode
    depth: int
    edge: _Edge | None = None
    is_repeated: bool = False
    children: list[_TreeNode] = field(default_factory=list)


class ColumnTree(Struct):
    direction: Direction
    nodes: set[ColumnNode]
    steps: list[ColumnStep] = field(default_factory=list)
    is_cut: bool = False


class ColumnGraph:
    def __init__(
        self, database: Database, assets: Mapping[str, tuple[str, str]], positions: Mapping[str, TransferPosition]
    ) -> None:
        database.derive_relations(
            "column_step", "specific_step", "unconnected_step", "location_column", "shown_reference"
        )
        self.positions = positions
        self._names: dict[ColumnNode, str] = {}
        self._outgoing: defaultdict[ColumnNode, list[_Edge]] = defaultdict(list)
        self._incoming: defaultdict[ColumnNode, list[_Edge]] = defaultdict(list)
        for _, _, location, column in database.get_text_rows("sink_column"):
            self._names.setdefault(ColumnNode(*assets[location], column.lower()), column)
        for location, name, column in database.get_text_rows("location_column"):
            self._names.setdefault(ColumnNode(*assets[location], name), column)
        self._references = [
            (ColumnNode(*assets[location], column.lower()), pipeline, activity)
            for pipeline, activity, location, column in database.get_text_rows("shown_reference")
        ]
        unconnected = set(database.get_text_rows("unconnected_step"))
        specific_reads: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for *step_key, read in database.get_text_rows("specific_step"):
            specific_reads[tuple(step_key)].append(read)
        # For a column of `raw/orders`, that column of each location such as `raw/<P>` whose writer supplies it.
        self._generic_nodes: defaultdict[ColumnNode, set[ColumnNode]] = defaultdict(set)
        for transfer, origin, name, source_column, sink, sink_column, *details in database.get_text_rows("column_step"):
            source = ColumnNode(*assets[origin], name)
            target = ColumnNode(*assets[sink], sink_column.lower())
            transformation, expression = details
            edge = _Edge(source, target, transfer, transformation, expression, (transfer, origin) not in unconnected)
            reads = specific_reads.get((transfer, origin, name, source_column, sink_column), ())
            specific_nodes = [ColumnNode(*assets[read], name) for read in reads]
            for node in (source, *specific_nodes):
                self._names.setdefault(node, source_column if source_column.lower() == name else name)
                self._outgoing[node].append(edge)
                self._outgoing[node._replace(name="")].append(edge)
            for node in specific_nodes:
                self._generic_nodes[node].add(source)
                self._generic_nodes[node._replace(name="")].add(source._replace(name=""))
            self._incoming[target] += [edge._replace(source=node) for node in specific_nodes] or [edge]
        for node, generic_nodes in self._generic_nodes.items():
            self._incoming[node] += (*self._incoming.get(generic, ()) for generic in sorted(generic_nodes - {node}))

    def add_generic_nodes(self, nodes: set[ColumnNode]) -> set[ColumnNode]:
        """Return `nodes` and the same columns as their writers name them."""
        return nodes.union(*(self._generic_nodes.get(node, ()) for node in nodes))

    def get_name(self, node: ColumnNode) -> str:
        return self._names.get(node, node.name)

    def describe_node(self, node: ColumnNode) -> ColumnName:
        return ColumnName(asset=node.asset, store=node.store, column=self.get_name(node) or None)

    def find_nodes(self, assets: Collection[tuple[str, str]], column: str) -> list[ColumnNode]:
        """Return the column of each asset with its nested fields, or all known columns if `column` is empty."""
        name = column.lower()
        return sorted(
            node
            for node in self._names
            if (node.store, node.asset) in assets
            and (not name or node.name == name or node.name.startswith(f"{name}."))
        )

    def list_readers(self, nodes: Collection[ColumnNode]) -> list[ColumnReader]:
        """Return the activities that name one of `nodes` and have no step from it."""
        positions = ((node, self.positions[edge.transfer]) for node in nodes for edge in self._outgoing.get(node, ()))
        with_steps = {(node, position["pipeline"], position["activity"]) for node, position in positions}
        return [
            ColumnReader(**self.describe_node(node), pipeline=pipeline, activity=activity)
            for node, pipeline, activity in sorted(set(self._references) - with_steps)
            if node in nodes
        ]

    def build_tree(
        self, subjects: Sequence[ColumnNode], direction: Direction, max_depth: int | None, indirect: bool
    ) -> ColumnTree:
        """Search breadth first, so that each column is expanded once, at the end of a shortest path."""
        tree = ColumnTree(direction, set(subjects))
        roots = [_TreeNode(subject, 0) for subject in subjects]
        queue = deque(roots)
        followed_keys: set[ColumnNode] = set()
        while queue:
            parent = queue.popleft()
            edges = self._list_edges(parent, direction, indirect, followed_keys)
            if parent.depth == max_depth:
                tree.is_cut = tree.is_cut or bool(edges)
                continue
            for node, edge in edges:
                is_visited = node in tree.nodes
                has_edges = bool((self._incoming if direction == "upstream" else self._outgoing).get(node))
                child = _TreeNode(node, parent.depth + 1, edge, is_visited and has_edges)
                parent.children.append(child)
                if not is_visited and (edge.is_connected or direction == "downstream"):
                    tree.nodes.add(node)
                    queue.append(child)
        for index, root in enumerate(roots):
            tree.steps += self._iter_steps(root, index)
        return tree

    def _list_edges(
        self, parent: _TreeNode, direction: Direction, indirect: bool, followed_keys: set[ColumnNode]
    ) -> list[tuple[ColumnNode, _Edge]]:
        """Return one edge per neighbour, activity and position. The keys of an asset are listed once."""
        node = parent.node
        if direction == "downstream":
            edges = [edge for edge in self._outgoing.get(node, ()) if edge.is_connected or not parent.depth]
            edges = [edge for edge in edges if indirect or edge.sink.name]
            # What affects all columns of an asset affects all that is computed from it.
            pairs = [(edge.sink if node.name else edge.sink._replace(name=""), edge) for edge in edges]
        else:
            edges = list(self._incoming.get(node, ()))
            if indirect and (all_columns := node._replace(name="")) not in followed_keys:
                followed_keys.add(all_columns)
                edges += self._incoming.get(all_columns, ())
            pairs = [(edge.source, edge) for edge in edges]
        unique: dict[object, tuple[ColumnNode, _Edge]] = {}
        for neighbour, edge in sorted(pairs, key=lambda pair: (not pair[1].sink.name, pair)):
            unique.setdefault((neighbour, *self.positions[edge.transfer].values()), (neighbour, edge))
        return list(unique.values())

    def _iter_steps(self, root: _TreeNode, subject_index: int) -> Iterator[ColumnStep]:
        stack = root.children[::-1]
        while stack:
            item = stack.pop()
            stack += item.children[::-1]
            if edge := item.edge:
                is_value = bool(edge.sink.name and item.node.name)
                is_inherited = bool(edge.sink.name) and not is_value
                yield ColumnStep(
                    subject=subject_index,
                    depth=item.depth,
                    **self.describe_node(item.node),
                    dependency="value" if is_value else "indirect",
                    transformation="rows" if is_inherited else edge.transformation,
                    expression=edge.expression if is_value else "",
                    **self.positions[edge.transfer],
                    is_repeated=item.is_repeated,
                )
