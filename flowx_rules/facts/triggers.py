"""Facts about triggers."""

import re
from collections.abc import Iterator

from flowx_rules.common.globs import escape_glob
from flowx_rules.common.json_access import get_object, get_objects
from flowx_rules.datalog import Row
from flowx_rules.facts.provider import FactProvider
from flowx_rules.inventory.schedules import describe_trigger
from flowx_rules.locations.kinds import LAKE
from flowx_rules.locations.stores import build_store_from_fields
from flowx_rules.model import Export, Factory, Pipeline, Trigger
from flowx_rules.symbolic.slots import has_slot

_ACCOUNT = re.compile(r"/storageAccounts/([^/]+)/?$", re.IGNORECASE)
_PATH_START = re.compile(r"/?(?P<container>[^/]*)(?:/blobs(?:/|$)|/)?(?P<prefix>.*)", re.DOTALL)
# An event's subject is `.../containers/CONTAINER/blobs/PATH`, so a suffix of it can include the container.
_PATH_END_WITH_CONTAINER = re.compile(r"/?(?P<container>[^/]+)/blobs/(?P<path>.*)", re.DOTALL)


class TriggerFacts(FactProvider):
    def __init__(self, export: Export) -> None:
        self._export = export
        self._triggers = [
            (factory, export.qualify_name(factory, trigger.name), trigger)
            for factory in export.factories
            for trigger in factory.triggers.values()
        ]

    def _get_pipeline_name(self, factory: Factory, reference: str) -> str:
        return get_defined_name(self._export, factory, factory.pipelines.get(reference.casefold()), reference)

    def iter_trigger(self) -> Iterator[Row]:
        return ((name, trigger.type, trigger.state or "") for _, name, trigger in self._triggers)

    def iter_trigger_schedule(self) -> Iterator[Row]:
        return ((name, describe_trigger(trigger)) for _, name, trigger in self._triggers)

    def iter_starts(self) -> Iterator[Row]:
        for factory, name, trigger in self._triggers:
            yield from ((name, self._get_pipeline_name(factory, target.name)) for target in trigger.targets)

    def iter_chained_after(self) -> Iterator[Row]:
        for factory, name, trigger in self._triggers:
            yield from ((name, self._get_pipeline_name(factory, pipeline)) for pipeline in trigger.upstream_pipelines)

    def iter_trigger_waits(self) -> Iterator[Row]:
        for factory, name, trigger in self._triggers:
            for dependency in get_objects(trigger.type_properties.get("dependsOn")):
                upstream_name = get_object(dependency, "referenceTrigger").get("referenceName")
                if isinstance(upstream_name, str):
                    upstream = factory.triggers.get(upstream_name.casefold())
                    yield name, get_defined_name(self._export, factory, upstream, upstream_name)

    def iter_storage_event(self) -> Iterator[Row]:
        return self._iter_event_filters("BlobCreated")

    def iter_deletion_event(self) -> Iterator[Row]:
        return self._iter_event_filters("BlobDeleted")

    def _iter_event_filters(self, event: str) -> Iterator[Row]:
        for _, name, trigger in self._triggers:
            properties = trigger.type_properties
            if trigger.type != "BlobEventsTrigger" or event not in str(properties.get("events")):
                continue
            account = _ACCOUNT.search(str(properties.get("scope")))
            account_name = account[1] if account and not has_slot(account[1]) else ""
            start, end = (str(properties.get(key) or "") for key in ("blobPathBeginsWith", "blobPathEndsWith"))
            if not has_slot(start + end):
                store = build_store_from_fields(name, LAKE, accountname=account_name)
                prefix = _parse_path_start(start)
                yield from ((name, store.id, prefix.rpartition("/")[0], glob) for glob in _iter_globs(prefix, end))


def get_defined_name(export: Export, factory: Factory, definition: Pipeline | Trigger | None, reference: str) -> str:
    """Return the qualified name in the letter case of `definition`, or of `reference` if there is no definition."""
    return export.qualify_name(factory, definition.name if definition else reference)


def _parse_path_start(start: str) -> str:
    path = _PATH_START.fullmatch(start)
    return f"{path['container'].lower()}/{path['prefix']}" if path and path["container"] else ""


def _iter_globs(prefix: str, suffix: str) -> Iterator[str]:
    """Yield globs for the paths that start with `prefix` and whose event subject ends with `suffix`."""
    yield escape_glob(prefix) + "**" + escape_glob(suffix)
    # The two filters may overlap, as when both contain the whole file name.
    for length in range(1, len(suffix) + 1):
        if prefix.endswith(suffix[:length]):
            yield escape_glob(prefix + suffix[length:])
    if whole_path := _PATH_END_WITH_CONTAINER.fullmatch(suffix):
        path = f"{whole_path['container'].lower()}/{whole_path['path']}"
        if path.startswith(prefix):
            yield escape_glob(path)
