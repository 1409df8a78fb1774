"""Serializes replies, and truncates them to the size limit."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules import limits
from flowx_rules.common.json_access import Json

# A short list of objects, such as a plan's waves, keeps all its items. Their own lists are truncated instead.
_MAX_INTACT_ITEMS = 8

type Reply = dict[str, Json]


class _TruncatableValue(NamedTuple):
    size: int
    path: str
    parent: dict[str, Json]
    key: str


def serialize_reply(reply: Json) -> str:
    return json.dumps(reply, ensure_ascii=False)


def truncate_reply(complete_reply: Reply) -> Reply:
    """Shorten the largest lists and strings until the reply fits, and list them under `truncated`."""
    reply: Reply = json.loads(serialize_reply(complete_reply))  # A copy: the cached analysis can own parts of it.
    while (excess := len(serialize_reply(reply)) - limits.REPLY_CHARACTERS) > 0:
        size, path, parent, key = max(_iter_truncatable_values(reply, ""), key=lambda value: value.size)
        value = parent[key]
        if len(value) <= 1:
            return {"ok": False, "error": f"the reply cannot be cut to {limits.REPLY_CHARACTERS:,} characters"}
        length = max(int(len(value) * (0.95 - excess / size)), len(value) // 10, 1)
        parent[key] = value[:length]
        reply.setdefault("truncated", {}).setdefault(path, {"total": len(value)})["shown"] = length
    return reply


def _iter_truncatable_values(parent: dict[str, Json], prefix: str) -> Iterator[_TruncatableValue]:
    for key, value in parent.items():
        if isinstance(value, dict):
            yield from _iter_truncatable_values(value, f"{prefix}{key}.")
        elif isinstance(value, list) and 0 < len(value) <= _MAX_INTACT_ITEMS and isinstance(value[0], dict):
            for index, item in enumerate(value):
                yield from _iter_truncatable_values(item, f"{prefix}{key}[{index}].")
        elif isinstance(value, (list, str)):
            yield _TruncatableValue(len(serialize_reply(value)), prefix + key, parent, key)
