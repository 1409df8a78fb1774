"""Converts the inline datasets and connections of Fabric and Synapse activities to named definitions."""

from collections.abc import Iterable

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.values import Object, coerce_name, lowercase_keys
from flowx_rules.loaders.factory.raw_factory import DefinitionKind, RawDefinition
from flowx_rules.loaders.factory.validation import (
    coerce_reference,
    coerce_sorted_object,
    expect_object,
    extract_type_properties,
    parse_declarations,
    sort_keys,
    unwrap_expression,
)
from flowx_rules.model import Dataset, LinkedService, Reference

CONNECTION_KEYS = frozenset(
    {"linkedservicename", "linkedservice", "connectionsettings", "externalreferences", "sqlpool"}
)
COMMON_KEYS = frozenset({"name", "type", "description", "annotations", "parameters", "folder"})
_DATASET_KEYS = COMMON_KEYS | CONNECTION_KEYS | {"schema", "structure"}


class NameAllocator:
    """Allocates names that are unique in any letter case. A duplicate gets a numeric suffix."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys((name.casefold() for name in reserved_names), 1)

    def allocate_name(self, preferred_name: str) -> str:
        name, key = preferred_name, preferred_name.casefold()
        while name.casefold() in self._last_suffix:
            self._last_suffix[key] += 1
            name = f"{preferred_name} ({self._last_suffix[key]})"
        self._last_suffix[name.casefold()] = 1
        return name


class InlineDefinitions:
    """The inline definitions of one factory."""

    def __init__(self, dataset_names: Iterable[str], linked_service_names: Iterable[str]) -> None:
        self.datasets: list[Dataset] = []
        self.linked_services: dict[str, LinkedService] = {}  # By content, so that equal connections are shared.
        self._dataset_names = NameAllocator(dataset_names)
        self._linked_service_names = NameAllocator(linked_service_names)

    def build_dataset(self, definition: RawDefinition, *, inline: bool = False) -> Dataset:
        members = lowercase_keys(definition.body)
        properties = sort_keys(extract_type_properties(definition.body, definition.json_path, _DATASET_KEYS))
        return Dataset(
            name=definition.name,
            file=definition.file,
            type=coerce_name(members.get("type")),
            type_properties=properties,
            linked_service=self.resolve_connection(members, properties, definition.file),
            parameters=parse_declarations(members.get("parameters")),
            inline=inline,
            schema=members.get("schema") or members.get("structure") or None,
            json_path=definition.json_path,
        )

    def add_dataset(self, preferred_name: str, file: str, body: Json, json_path: str) -> Reference:
        name = self._dataset_names.allocate_name(preferred_name)
        definition = RawDefinition(DefinitionKind.DATASET, name, file, json_path, expect_object(body, json_path))
        self.datasets.append(self.build_dataset(definition, inline=True))
        return Reference(name)

    def resolve_connection(self, members: Object, type_properties: Object, file: str) -> Reference | None:
        """Return the linked service of the dataset or activity with the lower-case `members`."""
        if CONNECTION_KEYS.isdisjoint(members):
            return None
        if pool := lowercase_keys(members.get("sqlpool")).get("referencename"):
            return self._add_linked_service(_get_display_name(pool, "SQL pool"), file, "SqlPool", {"database": pool})
        if reference := coerce_reference(members.get("linkedservicename") or members.get("linkedservice")):
            return reference
        service = lowercase_keys(members.get("linkedservice") or members.get("connectionsettings"))
        properties = lowercase_keys(service.get("properties"))
        service_type = coerce_name(properties.get("type"))
        if address := coerce_sorted_object(properties.get("typeproperties")):
            name = coerce_name(service.get("name")) or service_type or "store"
            return self._add_linked_service(name, file, service_type, address)
        external_references = properties.get("externalreferences") or members.get("externalreferences")
        if connection := lowercase_keys(external_references).get("connection"):
            address = {"connection": connection}
            if type_properties.get("database"):
                address["database"] = type_properties["database"]
            name = _get_display_name(connection, "connection")
            return self._add_linked_service(name, file, "FabricConnection", address)
        return None

    def _add_linked_service(self, preferred_name: str, file: str, service_type: str, properties: Object) -> Reference:
        properties = sort_keys(properties)
        content = repr((service_type, properties))
        if content not in self.linked_services:
            name = self._linked_service_names.allocate_name(preferred_name)
            self.linked_services[content] = LinkedService(name, file, service_type, properties, inline=True)
        return Reference(self.linked_services[content].name)


def _get_display_name(value: Json, noun: str) -> str:
    """Return `value` as a name, or `dynamic <noun>` if it is an expression."""
    name = coerce_name(unwrap_expression(value))
    return name if name and "@" not in name else f"dynamic {noun}"
