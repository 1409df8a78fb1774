"""Computes the result columns of a FetchXML query. With slots in it, a query is often not well-formed XML."""

import re
from collections.abc import Callable

from flowx_rules.symbolic.columns import (
    Column,
    ColumnSet,
    Dependency,
    Transformation,
    create_unknown_columns,
    derive_column,
)

_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(?P<closing>/?)(?P<name>[\w-]++)(?P<attributes>[^<>]*+)>", re.DOTALL)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+\\?["']([^"'\\]*+)""")
_KEY_ROLES = {"condition": Transformation.FILTER, "order": Transformation.SORT}


def analyze_fetchxml(text: str, resolve_entity: Callable[[str], ColumnSet]) -> ColumnSet:
    """An attribute of a linked entity is named `alias.attribute`. The default alias is the entity and its number."""
    open_entities: list[tuple[ColumnSet, str]] = []  # Each with the prefix of its result columns.
    columns: list[Column] = []
    keys: set[Dependency] = set()
    fallbacks: tuple[Column, ...] = ()
    link_count = 0
    for tag in _TAG.finditer(text):
        name = (tag["name"] or "").lower()
        attributes = {key.lower(): value for key, value in _ATTRIBUTE.findall(tag["attributes"] or "")}
        if name in ("entity", "link-entity") and tag["closing"]:
            del open_entities[-1:]
        elif name in ("entity", "link-entity"):
            entity = resolve_entity(attributes.get("name", "").lower())
            prefix = ""
            if open_entities:
                link_count += 1
                prefix = f"{attributes.get('alias') or attributes.get('name', '') + str(link_count)}."
                keys |= _get_key(entity, attributes.get("from"), Transformation.JOIN)
                keys |= _get_key(open_entities[-1][0], attributes.get("to"), Transformation.JOIN)
            else:
                fallbacks = (*entity.wildcards, *entity.fallbacks)  # The primary key is returned unlisted.
            if not tag["attributes"].endswith("/"):
                open_entities.append((entity, prefix))
        elif open_entities and not tag["closing"]:
            entity, prefix = open_entities[-1]
            if name == "attribute" and "name" in attributes:
                column = entity.resolve_column(attributes["name"])
                if "aggregate" in attributes:
                    column = derive_column(column.name, [column], Transformation.AGGREGATION)
                columns.append(column.copy_with_name(attributes.get("alias") or prefix + column.name))
            elif name == "all-attributes":
                columns += (
                    create_unknown_columns("all attributes of a linked entity").columns if prefix else entity.columns
                )
            elif name in _KEY_ROLES and "entityname" not in attributes:
                keys |= _get_key(entity, attributes.get("attribute"), _KEY_ROLES[name])
    if not fallbacks:
        return create_unknown_columns("the query is not FetchXML, or is known only at run time")
    return ColumnSet(tuple(columns) or fallbacks, frozenset(keys), fallbacks)


def _get_key(entity: ColumnSet, attribute: str | None, role: Transformation) -> frozenset[Dependency]:
    return ColumnSet().copy_with_indirect([entity.resolve_column(attribute)] if attribute else [], role).indirect
