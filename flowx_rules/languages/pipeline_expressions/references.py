"""Finds the parameters, variables and activities that the expressions in a JSON value refer to."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.languages.pipeline_expressions.parser import (
    Call,
    Constant,
    ExpressionSyntaxError,
    Member,
    Node,
    is_expression,
    parse_expression,
    walk_nodes,
)


class ExpressionReference(NamedTuple):
    kind: Literal["parameter", "variable", "activity"]
    name: str | None  # Case-folded. None if the name is computed, so that it can be any name.


def find_references(json: Json) -> set[ExpressionReference]:
    return {*_find_text_references(text) for text in iter_expressions(json)}


def iter_expressions(json: Json) -> Iterator[str]:
    """Yield every string in `json` that contains an expression."""
    stack = [json]
    while stack:
        item = stack.pop()
        if not item:
            continue
        if isinstance(item, str):
            if is_expression(item):
                yield item
        elif isinstance(item, (dict, frozendict)):
            stack.extend(item.values())
        elif isinstance(item, (list, tuple)):
            stack.extend(item)


def _find_text_references(text: str) -> frozenset[ExpressionReference]:
    root = try_parse_expression(text)
    return find_node_references(root) if root else frozenset()


@lru_cache(maxsize=65_536)
def find_node_references(root: Node) -> frozenset[ExpressionReference]:
    references = []
    whole_record_count = 0  # The uses of `pipeline().parameters` that select no member.
    for node, _ in walk_nodes(root):
        if reference := get_reference(node):
            references.append(reference)
            if reference.kind == "parameter":
                whole_record_count -= 1
        elif _is_parameters_record(node):
            whole_record_count += 1
    if whole_record_count > 0:
        references.append(ExpressionReference("parameter", None))
    return frozenset(references)


@lru_cache(maxsize=65_536)
def reads_loop_item(root: Node) -> bool:
    return any(isinstance(node, Call) and node.function == "item" for node, _ in walk_nodes(root))


def get_reference(node: Node) -> ExpressionReference | None:
    """Return the reference that `node` itself is, if any."""
    match node:
        case Call("variables", (name,)):
            return ExpressionReference("variable", _get_constant_name(name))
        case Call("activity", (name,)):
            return ExpressionReference("activity", _get_constant_name(name))
        case Member(target, name) if _is_parameters_record(target):
            return ExpressionReference("parameter", _get_constant_name(name))
    return None


def _is_parameters_record(node: Node) -> bool:
    match node:
        case Member(Call("pipeline"), key):
            return _get_constant_name(key) == "parameters"
    return False


def _get_constant_name(node: Node) -> str | None:
    return str(node.value).casefold() if isinstance(node, Constant) else None


def find_member_names(json: Json) -> set[str]:
    """Return every member name that an expression in `json` selects, such as `table` in `item().table`."""
    names = set()
    for root in filter(None, map(try_parse_expression, iter_expressions(json))):
        for node, _ in walk_nodes(root):
            if isinstance(node, Member) and (name := _get_constant_name(node.key)):
                names.add(name)
    return names


def try_parse_expression(text: str) -> Node | None:
    """Return the syntax tree of `text`, or None after a syntax error, which the evaluator reports."""
    try:
        return parse_expression(text)
    except ExpressionSyntaxError:
        return None
