"""Reads the column mappings of a Copy's `translator`, in each of its forms."""

import json
import re
from collections.abc import Iterator

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.model import Properties
from flowx_rules.symbolic.slots import has_slot

# The value of an additional column that duplicates a source column starts with this.
DUPLICATE_PREFIX = "$$COLUMN:"

_MAPPING_KEYS = ("mappings", "schemaMapping", "columnMappings")
_PATH_SEGMENT = re.compile(r"""\['((?:[^'\\]|\\.)*+)'\]|\["([^"]*+)"\]|\[[\d*]*+\]|([^.\[\]]++)""")


def normalize_translator(translator: Json) -> Properties | None:
    """Return the evaluated `translator` as an object, or None if its mappings are known only at run time."""
    if isinstance(translator, str) and translator.strip():
        try:
            translator = json.loads(translator)
        except ValueError, RecursionError:
            return None
    if not translator:
        return {}
    if not isinstance(translator, dict):
        return None
    for key in _MAPPING_KEYS:
        value = translator.get(key)
        is_unknown_text = isinstance(value, str) and (key != "columnMappings" or has_slot(value))
        if value and (is_unknown_text or not isinstance(value, str | list | dict)):
            return None
    return translator


def iter_mappings(translator: Properties) -> Iterator[tuple[str, str]]:
    """Yield each source and sink column as written. A position is `#1`."""
    pairs = [
        (_get_column(get_object(mapping, "source")), _get_column(get_object(mapping, "sink")))
        for mapping in get_objects(translator.get("mappings"))
    ]
    pairs += get_object(translator, "schemaMapping").items()
    pairs += get_object(translator, "columnMappings").items()
    if isinstance(text := translator.get("columnMappings"), str):
        for item in text.split(","):
            source, _, sink = item.partition(":")
            pairs.append((source.strip(), sink.strip()))
    for source, sink in pairs:
        if source and sink and isinstance(source, str) and isinstance(sink, str):
            yield source, sink


def iter_column_pairs(translator: Properties) -> Iterator[tuple[str, str]]:
    """Yield each source and sink column, with JSON paths as dotted paths from the root of the document."""
    collection = _convert_to_dotted_path(str(translator.get("collectionReference") or ""))
    names = {get_object(mapping, "source").get("name") for mapping in get_objects(translator.get("mappings"))}
    for source, sink in iter_mappings(translator):
        is_relative = collection and source not in names and not source.startswith(("$", "#"))
        if is_relative:
            yield (
                ".".join(filter(None, (collection, _convert_to_dotted_path(f"$.{source}")))),
                _convert_to_dotted_path(sink),
            )
        else:
            yield _convert_to_dotted_path(source), _convert_to_dotted_path(sink)


def _get_column(side: Properties) -> Json:
    return side.get("name") or side.get("path") or (side.get("ordinal") and f"#{side['ordinal']}")


def _convert_to_dotted_path(path: str) -> str:
    """Convert `$['a'][0]['b']` or `$.a.b` to `a.b`. Any other text is a column name."""
    if not path.startswith(("$.", "$[", "['")):
        return "" if path == "$" else path
    segments = ("".join(groups) for groups in _PATH_SEGMENT.findall(path.removeprefix("$")))
    return ".".join(filter(None, segments))
