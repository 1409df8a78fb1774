"""Algorithms on directed graphs. All are iterative, so a path may have any length."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping

# The successors of each node. A node without successors may be absent as a key.
type Graph[Node] = Mapping[Node, Collection[Node]]


def iter_postorder[Node](graph: Graph[Node], roots: Iterable[Node], visited: set[Node] | None = None) -> Iterator[Node]:
    """Yield each node reachable from `roots` after its successors, except on cycles. Skip and extend `visited`."""
    if visited is None:
        visited = set()
    for root in roots:
        if root in visited:
            continue
        visited.add(root)
        stack = [(root, iter(graph.get(root, ())))]
        while stack:
            for successor in stack[-1][1]:
                if successor not in visited:
                    visited.add(successor)
                    stack.append((successor, iter(graph.get(successor, ()))))
                    break
            else:
                yield stack.pop()[0]


def reverse_graph[Node](graph: Graph[Node]) -> dict[Node, list[Node]]:
    """Return the predecessors of each node."""
    predecessors: dict[Node, list[Node]] = {node: [] for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            predecessors.setdefault(successor, []).append(node)
    return predecessors


def find_components[Node](graph: Graph[Node]) -> list[list[Node]]:
    """Return the strongly connected components by Kosaraju's algorithm, each after the components that it reaches."""
    predecessors = reverse_graph(graph)
    finish_order = list(iter_postorder(predecessors, predecessors))
    visited: set[Node] = set()
    return [list(iter_postorder(graph, [root], visited)) for root in reversed(finish_order) if root not in visited]


def find_shortest_path[Node](graph: Graph[Node], starts: Iterable[Node], targets: Collection[Node]) -> list[Node]:
    """Return the nodes of a shortest path from one of `starts` to one of `targets`, or [] if there is none."""
    parents = {start: start for start in starts}
    queue = deque(parents)
    while queue:
        node = queue.popleft()
        if node in targets:
            path = [node]
            while parents[path[-1]] != path[-1]:
                path.append(parents[path[-1]])
            return path[::-1]
        for successor in graph.get(node, ()):
            if successor not in parents:
                parents[successor] = node
                queue.append(successor)
    return []
