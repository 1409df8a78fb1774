"""Reads FetchXML, the query language of Dynamics and Dataverse. With slots in it, it is often not well-formed XML."""

import re

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FETCH = re.compile(r"<fetch\b", re.IGNORECASE)
_ENTITY = re.compile(r"""<(?:link-)?entity\s(?:[^<>]*?\s)??name\s*+=\s*+\\?["']?([^"'<>\s\\/]+)""", re.IGNORECASE)


def parse_fetchxml_entities(text: str) -> tuple[str, ...] | None:
    """Return the entities that a query reads, sorted, or None when the text is not FetchXML."""
    text = _COMMENT.sub("", text)
    start = _FETCH.search(text)
    if start is None or "select" in text[: start.start()].lower():
        return None
    return tuple(sorted({name.lower() for name in _ENTITY.findall(text)}))
