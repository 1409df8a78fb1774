"""Stores the inventory in an output directory, and preserves the keys that other tools added."""

import json
from collections.abc import Mapping
from math import isfinite
from pathlib import Path

import msgspec

from flowx_rules.common.files import read_text
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import replace_lone_surrogates
from flowx_rules.errors import FlowxError
from flowx_rules.inventory.builder import SCHEMA_VERSION
from flowx_rules.inventory.types import Inventory

# An inventory on disk. Another tool or an earlier release can have written it, so any key can be absent.
type StoredInventory = dict[str, Json]


def get_inventory_path(output_dir: Path) -> Path:
    return output_dir / "metadata" / "inventory.json"


def serialize_inventory(inventory: Mapping[str, Json]) -> bytes:
    """Serialize `inventory`. msgspec indents it, since `json` is several times slower at that."""
    compact_json = replace_lone_surrogates(json.dumps(inventory, check_circular=False)).encode()
    return msgspec.json.format(compact_json, indent=2) + b"\n"


def read_inventory(path: Path) -> StoredInventory:
    try:
        inventory = json.loads(read_text(path), parse_float=_parse_finite_number, parse_constant=_parse_finite_number)
    except json.JSONDecodeError as error:
        raise FlowxError(f"{path}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except ValueError:
        raise FlowxError(f"{path}: not valid JSON: a number is NaN, or too large") from None
    except RecursionError:
        raise FlowxError(f"{path}: nested too deeply to be an inventory") from None
    if not isinstance(inventory, dict):
        raise FlowxError(f"{path}: not an inventory, which is a JSON object")
    if inventory.get("schema_version", SCHEMA_VERSION) != SCHEMA_VERSION:
        raise FlowxError(f"{path}: its schema_version is not {SCHEMA_VERSION}; a newer flowx-rules may have written it")
    return inventory


def _parse_finite_number(number: str) -> float:
    if not isfinite(value := float(number)):
        raise ValueError(number)
    return value


def merge_with_existing(inventory: Inventory, path: Path) -> StoredInventory:
    """Return `inventory` with the keys that other tools added to the file at `path`."""
    existing = read_inventory(path) if path.exists() else {}
    # flowx writes no schema_version. All of its inventory stays, and only the lineage is ours.
    from_flowx = "pipelines" in existing and "schema_version" not in existing
    return existing | ({"lineage": inventory["lineage"]} if from_flowx else dict(inventory))
