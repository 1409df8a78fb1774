"""Validates insights against an inventory on disk, and merges them into it."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flowx_rules.common.files import lock_directory, read_text, write_atomically
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError, format_suggestion
from flowx_rules.insights.merge import get_replaced_insights_path, set_insights, subtract_entries
from flowx_rules.insights.models import Insights, LineageEdge, PipelineInsight, PipelineRelationship
from flowx_rules.insights.references import LISTS, ReferenceIndex, get_entries
from flowx_rules.inventory import get_inventory_path, read_inventory, serialize_inventory
from flowx_rules.inventory.storage import StoredInventory

_MODEL_BY_FIELD: dict[str, type[BaseModel]] = {
    "pipeline_insights": PipelineInsight,
    "pipeline_relationships": PipelineRelationship,
    "lineage_edge": LineageEdge,
}
_MESSAGES = {
    "missing": "this field is required",
    "string_type": "must be text",
    "list_type": "must be a list",
    "model_type": "must be an object",
    "literal_error": "must be `control` or `data`",
}


def load_insights_argument(inline: Json, path: Path | None) -> Json:
    """Return the insights from `inline` or from the file `path`. `inline` is JSON, as text or already parsed."""
    if (inline is None) == (path is None):
        raise FlowxError("enrich takes either the insights or the path of a file that holds them")
    if path is not None:
        return parse_json(read_text(path), str(path))
    return parse_json(inline, "insights") if isinstance(inline, str) else inline


def enrich(output_dir: Path, insights: Json) -> dict[str, Json]:
    """Merge insights, bare or wrapped in `{"insights": ...}`. If anything is wrong, list it all and write nothing."""
    path = get_inventory_path(output_dir)
    if not path.exists():
        raise FlowxError(f"{path}: there is no inventory to enrich; run `derive` with this output directory first")
    with lock_directory(path.parent):
        return _merge_insights(output_dir, insights)


def _merge_insights(output_directory: Path, given: Json) -> dict[str, Json]:
    path = get_inventory_path(output_directory)
    inventory = read_inventory(path)
    if not isinstance(inventory.get("pipelines"), list):
        raise FlowxError(f"{path}: not an inventory, as it has no list of `pipelines`")
    if violations := [
        {"path": json_path, "message": message} for json_path, message in _find_violations(given, inventory)
    ]:
        return {"ok": False, "violations": violations}

    insights = Insights.model_validate(given.get("insights", given)).model_dump(exclude_unset=True, exclude_none=True)
    reply: dict[str, Json] = {"ok": True, **{name: len(get_entries(insights, name)) for name in LISTS}}
    if replaced_count := _count_replaced(inventory.get("insights") or {}, insights):
        backup_path = _save_replaced(inventory["insights"], output_directory)
        reply |= {"replaced": replaced_count, "replaced_file": backup_path.relative_to(output_directory).as_posix()}
    write_atomically(path, serialize_inventory(set_insights(inventory, insights)), is_update=True)
    return reply


def _count_replaced(earlier: Json, insights: Json) -> int:
    """Return the number of entries and other fields of `earlier` that `insights` drops or changes."""
    if not isinstance(earlier, dict):
        return 1
    entry_count = sum(len(subtract_entries(get_entries(earlier, name), get_entries(insights, name))) for name in LISTS)
    return entry_count + sum(insights.get(name) != value for name, value in earlier.items() if name not in LISTS)


def _save_replaced(earlier: Json, output_directory: Path) -> Path:
    """Write the block `earlier` to the file of replaced insights. Its previous content moves to a numbered file."""
    path = get_replaced_insights_path(output_directory)
    if path.exists():
        numbered_paths = (path.with_suffix(f".{number}.json") for number in count(1))
        path.rename(next(numbered for numbered in numbered_paths if not os.path.lexists(numbered)))
    write_atomically(path, serialize_inventory(earlier))
    return path


def _find_violations(given: Json, inventory: StoredInventory) -> Iterator[tuple[str, str]]:
    insights, prefix = given, ""
    if isinstance(given, dict) and "insights" in given:
        insights, prefix = given["insights"], "insights."
        yield from ((name, "only `insights` may be set at the top level") for name in given if name != "insights")
    for path, message in (*_find_schema_violations(insights), *ReferenceIndex(inventory).find_violations(insights)):
        yield (prefix + path).removesuffix(".") or "$", message


def _find_schema_violations(insights: Json) -> Iterator[tuple[str, str]]:
    try:
        Insights.model_validate(insights)
    except ValidationError as validation_error:
        for error in validation_error.errors():
            path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
            yield path.removeprefix("."), _format_validation_error(error)


def _format_validation_error(error: ErrorDetails) -> str:
    if error["type"] != "extra_forbidden":
        return _MESSAGES.get(error["type"], error["msg"])
    *parents, name = (step for step in error["loc"] if isinstance(step, str))
    fields = (_MODEL_BY_FIELD[parents[-1]] if parents else Insights).model_fields
    return f"unknown field `{name}`" + (format_suggestion(name, fields) or f"; the fields here are {', '.join(fields)}")
