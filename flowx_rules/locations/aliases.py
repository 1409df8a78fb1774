"""Records that two names denote one asset. The rules draw the consequences."""

from typing import NamedTuple

from flowx_rules.locations.location import Evidence, Location


class LocationAlias(NamedTuple):
    """Every access to `location`, a table, is also an access to `target`: its directory, or another table."""

    location: Location
    target: Location
    evidence: Evidence = ""
