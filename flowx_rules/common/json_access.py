"""Tolerant access to parsed JSON whose shape is not validated."""

from collections.abc import Mapping
from typing import Any

# Input JSON only. Results have TypedDicts.
type Json = Any


def get_object(json: Json, *path: str) -> Mapping[str, Json]:
    """Return the object at the keys `path`, or an empty one if `json` has no object there."""
    for key in path:
        json = json.get(key) if isinstance(json, dict) else None
    return json if isinstance(json, dict) else {}


def get_objects(json: Json) -> list[Mapping[str, Json]]:
    """Return the objects in the array `json`, or none if it is not an array."""
    if not isinstance(json, list):
        return []
    return [item for item in json if isinstance(item, dict)]
