"""Orders the statements of a script so that each follows the streams that it consumes."""

import re
from functools import lru_cache

from msgspec import Struct

from flowx_rules.common.graph import iter_postorder
from flowx_rules.languages.dataflow.statements import Statement, get_statements

_CACHE_REFERENCE = re.compile(r"(?<!\w)(\w++)#(?:m?lookup|outputs?)\s*+\(", re.IGNORECASE)


class StreamNode(Struct, frozen=True):
    statement: Statement
    caches: tuple[str, ...]  # The cache sinks that its expressions refer to.


@lru_cache(maxsize=1024)
def sort_streams(script: str) -> tuple[StreamNode, ...]:
    """Return the named statements of `script` in dependency order. A script lists a cache sink after its readers."""
    nodes = {}
    for statement in get_statements(script):
        if statement.name:
            caches = _CACHE_REFERENCE.findall(statement.body) if "#" in statement.body else ()
            nodes[statement.name] = StreamNode(statement, tuple(dict.fromkeys(caches)))
    graph = {name: (*node.statement.inputs, *node.caches) for name, node in nodes.items()}
    return tuple(nodes[name] for name in iter_postorder(graph, graph) if name in nodes)
