"""The inventory: its structure, its construction from derived relations, and its file."""

from flowx_rules.inventory.builder import build_inventory
from flowx_rules.inventory.storage import get_inventory_path, read_inventory, serialize_inventory
from flowx_rules.inventory.types import Inventory

__all__ = ["Inventory", "build_inventory", "get_inventory_path", "read_inventory", "serialize_inventory"]
