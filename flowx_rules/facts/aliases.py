"""Finds the other names of each accessed table: its directory, or the same table in another catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from flowx_rules.locations import Evidence, Location, LocationAlias, Store
from flowx_rules.locations.stores import SYNAPSE_CATALOG

_SERVERLESS_HOST_SUFFIX = "-ondemand.sql.azuresynapse.net"
_LAKEHOUSE_TABLE_DIRECTORY = "Tables"
_TABLE_FILES_GLOB = "**/*"


def resolve_aliases(
    locations: Collection[Location], recorded_aliases: Collection[LocationAlias]
) -> dict[Location, list[Location]]:
    """Return the transitive alias targets of each of `locations`. A target inherits the evidence of its source."""
    known_locations = [*locations, *(end for alias in recorded_aliases for end in (alias.location, alias.target))]
    aliases_by_name = defaultdict(list)
    for alias in {*recorded_aliases, *_iter_serverless_aliases(known_locations), *_iter_lakehouse_aliases(locations)}:
        aliases_by_name[_get_name(alias.location)].append(alias)

    targets = {}
    for location in locations:
        if not aliases_by_name or _get_name(location) not in aliases_by_name:
            continue
        reached, pending = {location}, [location]
        while pending:
            source = pending.pop()
            for alias in aliases_by_name.get(_get_name(source), ()):
                target = alias.target.copy_with_evidence(alias.evidence).copy_with_evidence(source.evidence)
                target = replace(target, assumed=location.assumed)
                if target not in reached and _get_name(target) != _get_name(location):
                    reached.add(target)
                    pending.append(target)
        targets[location] = sorted(reached - {location}, key=lambda target: (target.id, target.naming, target.text))
    return targets


def _get_name(location: Location) -> tuple[str, str, bool, str]:
    return location.store.text, location.store.named_database, location.shape == "table", location.text


def _iter_serverless_aliases(locations: Collection[Location]) -> Iterator[LocationAlias]:
    """Synapse serverless SQL exposes the Spark table `database.table` as `database.dbo.table`."""
    catalogs = {
        (location.store.service.removesuffix(SYNAPSE_CATALOG), location.segments[0]): location.store
        for location in locations
        if location.store.service.endswith(SYNAPSE_CATALOG) and len(location.segments) == 2
        if not location.store.database  # A three-part name is in another catalog.
    }
    for location in locations if catalogs else ():
        store = location.store
        if store.kind.scheme != "mssql" or location.segments[:-1] != ("dbo",):
            continue
        factory_name, separator, _ = store.service.rpartition("/")
        database = store.known_database or store.named_database
        catalog, evidence = catalogs.get((factory_name + separator, database)), _get_serverless_evidence(store)
        if catalog and evidence is not None:
            yield LocationAlias(location, Location(catalog, "table", (database, location.segments[-1])), evidence)


def _get_serverless_evidence(store: Store) -> Evidence | None:
    """Return how `store` is known to be a serverless endpoint, or None if it is known to be another server."""
    if store.original_host.endswith(_SERVERLESS_HOST_SUFFIX):
        return ""
    return "inferred" if store.is_dynamic or not store.has_address else None


def _iter_lakehouse_aliases(locations: Iterable[Location]) -> Iterator[LocationAlias]:
    """A lakehouse stores the table `dbo.t` in `Tables/t`, or the table `s.t` in `Tables/s/t` if it has schemas."""
    for location in locations:
        store, segments = location.store, location.segments
        if store.kind.scheme != "fabric" or location.shape == "table" or segments[:1] != (_LAKEHOUSE_TABLE_DIRECTORY,):
            continue
        for depth in (2, 3):
            if len(segments) >= depth:
                name = tuple(part.lower() for part in ("dbo", *segments[1:depth])[-2:])
                directory = Location(store, "folder", segments[:depth], _TABLE_FILES_GLOB, depth)
                yield LocationAlias(Location(store, "table", name), directory)
