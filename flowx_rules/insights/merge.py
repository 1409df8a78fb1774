"""Saves a new inventory over an enriched one. Insights whose subject is gone move to a file of stale insights."""

import json
from collections.abc import Iterable
from pathlib import Path

from flowx_rules.common.files import lock_directory, read_text, write_atomically
from flowx_rules.common.formatting import format_count
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.insights.references import LISTS, ReferenceIndex, get_entries, get_subject
from flowx_rules.inventory import Inventory, get_inventory_path, serialize_inventory
from flowx_rules.inventory.storage import StoredInventory, merge_with_existing

_Lists = dict[str, list[Json]]


def get_stale_insights_path(output_directory: Path) -> Path:
    return get_inventory_path(output_directory).with_name("insights.set-aside.json")


def get_replaced_insights_path(output_directory: Path) -> Path:
    return get_inventory_path(output_directory).with_name("insights.replaced.json")


def set_insights(inventory: StoredInventory, insights: Json) -> StoredInventory:
    return {name: value for name, value in inventory.items() if name != "insights"} | {"insights": insights}


def save_inventory(inventory: Inventory, output_directory: Path) -> list[str]:
    """Write `inventory` to `output_dir`, and return the status messages."""
    with lock_directory(get_inventory_path(output_directory).parent):
        return _replace_inventory(inventory, output_directory)


def _replace_inventory(derived: Inventory, output_directory: Path) -> list[str]:
    path, stale_path = get_inventory_path(output_directory), get_stale_insights_path(output_directory)
    inventory = merge_with_existing(derived, path)
    insights = inventory.get("insights") or {}
    if not isinstance(insights, dict) or not _has_valid_lists(insights):
        raise FlowxError(f"{path}: its `insights` do not have the form that `enrich` writes; correct or remove them")
    stored = _read_stale_insights(stale_path)
    reference_index = ReferenceIndex(inventory)

    stale = {
        name: [entry for entry in get_entries(insights, name) if get_subject(name, entry) not in reference_index]
        for name in LISTS
    }
    kept = {name: subtract_entries(get_entries(insights, name), stale[name]) for name in LISTS}
    restored = {name: _find_restorable_entries(name, stored[name], kept[name], reference_index) for name in LISTS}
    current = {name: kept[name] + restored[name] for name in LISTS}
    if "insights" in inventory or _count_entries(restored):
        changed = {name: current[name] for name in LISTS if stale[name] or restored[name]}
        inventory = set_insights(inventory, insights | changed)

    # An entry is written to one file before it is removed from the other, so a crash cannot lose it.
    stored = {name: subtract_entries(stored[name], stale[name]) + stale[name] for name in LISTS}
    if _count_entries(stale):
        _write_stale_insights(stale_path, stored)
    write_atomically(path, serialize_inventory(inventory), is_update=True)
    remaining = {name: subtract_entries(stored[name], current[name]) for name in LISTS}
    if remaining != stored:
        _write_stale_insights(stale_path, remaining)
    return [
        f"wrote {path}",
        *_format_messages(
            _count_entries(kept), _count_entries(restored), _count_entries(stale), _count_entries(remaining), stale_path
        ),
    ]


def _find_restorable_entries(
    list_name: str, stale_entries: list[Json], kept: list[Json], reference_index: ReferenceIndex
) -> list[Json]:
    """Return the latest stale entry for entry subject that exists again and has no entry in `kept`."""
    latest = {get_subject(list_name, entry): entry for entry in stale_entries}
    covered = {get_subject(list_name, entry) for entry in kept}
    return [entry for subject, entry in latest.items() if subject in reference_index and subject not in covered]


def subtract_entries(entries: list[Json], excluded: list[Json]) -> list[Json]:
    texts = {json.dumps(entry, sort_keys=True) for entry in excluded}
    return [entry for entry in entries if json.dumps(entry, sort_keys=True) not in texts]


def _count_entries(lists: _Lists) -> int:
    return sum(map(len, lists.values()))


def _has_valid_lists(block: dict[str, Json]) -> bool:
    return all(isinstance(block.get(name, []), list) for name in LISTS)


def _read_stale_insights(path: Path) -> _Lists:
    stored = parse_json(read_text(path), str(path)) if path.exists() else {}
    if not isinstance(stored, dict) or stored.keys() - LISTS or not _has_valid_lists(stored):
        raise FlowxError(f"{path}: should hold only the lists {' and '.join(LISTS)}; correct or remove it")
    return {name: get_entries(stored, name) for name in LISTS}


def _write_stale_insights(path: Path, stored: _Lists) -> None:
    if _count_entries(stored):
        write_atomically(path, serialize_inventory(stored), is_update=True)
    else:
        path.unlink()


def _format_messages(kept: int, restored: int, stale: int, remaining: int, stale_path: Path) -> Iterable[str]:
    if kept:
        yield f"kept {format_count(kept, 'insight')}"
    if restored:
        yield f"restored {format_count(restored, 'insight')} from {stale_path}"
    if stale:
        yield (
            f"moved {format_count(stale, 'insight')} to {stale_path}, as this inventory lacks the pipeline or edge; "
            "entry is restored when that exists again"
        )
    if remaining > stale:
        yield f"{stale_path} still holds {format_count(remaining - stale, 'insight')} from earlier runs"
