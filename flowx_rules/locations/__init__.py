"""Stores, and the tables, files and directories in them."""

from flowx_rules.locations.aliases import LocationAlias
from flowx_rules.locations.location import Evidence, Location
from flowx_rules.locations.stores import Store

__all__ = ["Evidence", "Location", "LocationAlias", "Store"]
