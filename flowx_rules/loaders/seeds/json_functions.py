"""SQL Server's JSON functions and STRING_SPLIT. The Copy Data tool seeds its control table through OPENJSON."""

import json
from functools import lru_cache

from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql.string_functions import select_json_path
from flowx_rules.loaders.seeds.logic import Cell, is_unknown
from flowx_rules.symbolic.secrets import protect_value
from flowx_rules.symbolic.slots import is_slot, make_derived_slot


def get_json_value(text: Cell, path: Cell) -> Cell:
    """Evaluate JSON_VALUE: the scalar at `path`, or None."""
    value = _select_path(text, path)
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None or isinstance(value, (dict, list)) else str(value)


def get_json_fragment(text: Cell, path: Cell = "$") -> Cell:
    """Evaluate JSON_QUERY: the text of the object or array at `path`, or None."""
    value = _select_path(text, path)
    if isinstance(value, (dict, list)):
        return _format_json(value)
    return value if is_slot(value) else None


def list_json_rows(text: Cell, path: Cell, has_schema: int) -> str:
    """Return the rows of OPENJSON as JSON that SQLite can iterate. If they are unknown, there is one row: a slot."""
    try:
        value = _select_path(text, path)
    except ValueError:
        value = make_derived_slot("openjson", text, path)
    if is_slot(value):
        return _format_json([value])
    if not isinstance(value, (dict, list)):
        return "[]"
    if has_schema:  # An object is then one row, and each row is passed on as text.
        return _format_json([_format_json(row) for row in (value if isinstance(value, list) else [value])])
    return _format_json(value)


def list_split_rows(text: Cell, separator: Cell) -> str:
    """Return the rows of STRING_SPLIT as a JSON array."""
    if text is None:
        return "[]"
    if is_unknown(separator) or not separator:
        return _format_json([make_derived_slot("string_split", text)])
    return _format_json(str(text).split(str(separator)))


def _select_path(text: Cell, path: Cell) -> Json:
    """Return the value at `path` in the JSON `text`. Raise ValueError if either is invalid or unknown."""
    if text is None:
        return None
    if not isinstance(path, str) or is_unknown(path):
        raise ValueError("the path is unknown")
    return select_json_path(_parse_document(str(text)), path)


@lru_cache(maxsize=16)
def _parse_document(text: str) -> Json:
    try:
        return protect_value("", parse_json(text, "JSON"))
    except FlowxError:
        raise ValueError("not valid JSON") from None


def _format_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
