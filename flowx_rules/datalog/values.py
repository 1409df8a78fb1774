"""The values in rows: their sort order and their formatting."""

import json
from collections.abc import Iterable
from typing import Any

type Value = str | int
# Each column holds a Value. Which kind is up to the relation, so its readers need no casts.
type Row = tuple[Any, ...]
# A row in which None stands for any value.
type Pattern = tuple[Value | None, ...]


def get_sort_key(value: Value) -> tuple[bool, Value]:
    """Sort key that puts every integer before every string."""
    return isinstance(value, str), value


def sort_rows(rows: Iterable[Row]) -> list[Row]:
    ordered = list(rows)
    try:
        ordered.sort()
    except TypeError:  # A column mixes integers and strings, which is rare enough to pay for only here.
        ordered.sort(key=lambda row: [get_sort_key(value) for value in row])
    return ordered


def format_value(value: Value | None) -> str:
    """Format `value` as a rule literal, with control characters escaped."""
    if value is None:
        return "_"
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def format_fact(relation: str, row: Pattern) -> str:
    return f"{relation}({', '.join(map(format_value, row))})"
