"""A factory after discovery: its definitions are grouped, but are still JSON."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from flowx_rules.common.json_access import Json
from flowx_rules.languages.arm.values import Object, lowercase_keys
from flowx_rules.loaders.factory.validation import parse_declarations
from flowx_rules.loaders.file_tree import Directory, FileTree, count_common_segments
from flowx_rules.loaders.repository import CodeArtifact
from flowx_rules.model import Declarations, Platform
from flowx_rules.symbolic.slots import has_slot

type ExportFormat = Literal["template", "linked templates", "definitions", "workspace"]


class DefinitionKind(StrEnum):
    PIPELINE = "pipeline"
    DATASET = "dataset"
    LINKED_SERVICE = "linked service"
    DATA_FLOW = "data flow"
    TRIGGER = "trigger"
    FACTORY = "factory"
    GLOBALS = "global parameter"
    COPY_JOB = "Copy job"
    CHANGE_DATA_CAPTURE = "change data capture"


_KINDS_BY_NAME = {
    kind.replace(" ", "") + plural: kind for kind in DefinitionKind if kind.islower() for plural in ("", "s")
}
_KINDS_BY_NAME["factories"] = DefinitionKind.FACTORY
_KINDS_BY_NAME["adfcdc"] = _KINDS_BY_NAME["adfcdcs"] = DefinitionKind.CHANGE_DATA_CAPTURE
_PIPELINE_KINDS = (DefinitionKind.PIPELINE, DefinitionKind.COPY_JOB, DefinitionKind.CHANGE_DATA_CAPTURE)
_SEPARATORS = str.maketrans("", "", " _-")
_FACTORY_TYPES = ("microsoft.datafactory/factories", "microsoft.synapse/workspaces")


@lru_cache(maxsize=1024)
def get_kind_by_name(name: str) -> DefinitionKind | None:
    """Return the kind that a directory name denotes, such as `linkedService` or `Linked_Services`."""
    return _KINDS_BY_NAME.get(name.lower().translate(_SEPARATORS))


def get_kind_by_resource_type(resource_type: str) -> DefinitionKind | None:
    """Return the kind of an Azure resource type, such as `Microsoft.DataFactory/factories/pipelines`."""
    parent, _, child = resource_type.lower().rpartition("/")
    if resource_type.lower() in _FACTORY_TYPES:
        return DefinitionKind.FACTORY
    return get_kind_by_name(child) if parent in _FACTORY_TYPES else None


def get_kind_by_template_type(resource_type: str) -> DefinitionKind | None:
    """Return the kind of `resource_type`. Fabric templates use types without a provider, such as `pipelines`."""
    return get_kind_by_resource_type(resource_type) if "/" in resource_type else get_kind_by_name(resource_type)


class RawDefinition(NamedTuple):
    kind: DefinitionKind
    name: str
    file: str
    json_path: str  # The path of `body` in the file.
    body: Object
    factory: str = ""  # The factory name that the definition declares. It may contain slots.


class GlobalParameterSet(NamedTuple):
    """The global parameters that one file defines for one factory."""

    factory: str
    declarations: Declarations


class RawFactory(Struct, eq=False):
    export_format: ExportFormat
    directory: Directory
    origin: str  # The path of the template or directory, for messages.
    fallback_name: str
    platform: Platform = "datafactory"
    is_generated: bool = False  # A template that the service published or exported under its own file name.
    declared_names: set[str] = field(default_factory=set)
    definitions: list[RawDefinition] = field(default_factory=list)
    global_parameter_sets: list[GlobalParameterSet] = field(default_factory=list)
    item_names: dict[str, str] = field(default_factory=dict)  # Fabric items, by lower-case id.
    artifacts: list[CodeArtifact] = field(default_factory=list)  # The code that a template embeds.
    # The path and content of a Fabric `.schedules` file, by the path of its item's content file.
    schedules: dict[str, tuple[str, Object]] = field(default_factory=dict)
    title: str = ""

    @property
    def is_template(self) -> bool:
        return self.export_format in ("template", "linked templates")

    @property
    def declared_name(self) -> str | None:
        return min(self.declared_names) if len({name.casefold() for name in self.declared_names}) == 1 else None

    def has_name(self, name: str | None) -> bool:
        return name is not None and any(
            name.casefold() == declared_name.casefold() for declared_name in self.declared_names
        )

    def get_names(self, kind: DefinitionKind) -> set[str]:
        return {definition.name.casefold() for definition in self.definitions if definition.kind is kind}

    def get_pipeline_names(self) -> set[str]:
        """Return the case-folded names of the definitions that are loaded as pipelines."""
        return {definition.name.casefold() for definition in self.definitions if definition.kind in _PIPELINE_KINDS}

    def add_definition(self, definition: RawDefinition) -> None:
        factory = "" if has_slot(definition.factory) else definition.factory
        if factory:
            self.declared_names.add(factory)
        if definition.kind is DefinitionKind.FACTORY:
            self.add_global_parameters(factory, lowercase_keys(definition.body).get("globalparameters"))
        elif definition.kind is DefinitionKind.GLOBALS:
            self.add_global_parameters(factory, definition.body)
        else:
            self.definitions.append(definition)

    def add_global_parameters(self, factory: str, json: Json) -> None:
        self.global_parameter_sets.append(GlobalParameterSet(factory, parse_declarations(json, "value")))

    def merge_from(self, other: RawFactory) -> None:
        self.declared_names |= other.declared_names
        self.definitions += other.definitions
        self.global_parameter_sets += other.global_parameter_sets
        self.item_names |= other.item_names
        self.schedules |= other.schedules
        if other.platform != "datafactory":
            self.platform = other.platform


def create_directory_factory(export_format: ExportFormat, tree: FileTree, directory: Directory) -> RawFactory:
    return RawFactory(export_format, directory, "/".join(directory) or ".", tree.get_directory_name(directory))


def split_by_factory_name(template: RawFactory) -> list[RawFactory]:
    """Return one raw factory for each factory to which `template` deploys pipelines."""
    definitions_by_factory: dict[str, list[RawDefinition]] = {}
    for definition in template.definitions:
        definitions_by_factory.setdefault(definition.factory.casefold(), []).append(definition)
    factory_keys = [
        key
        for key, definitions in definitions_by_factory.items()
        if key and any(definition.kind in _PIPELINE_KINDS for definition in definitions)
    ]
    if len(factory_keys) < 2:
        return [template]
    return [
        replace(
            template,
            declared_names={name for name in template.declared_names if name.casefold() == key},
            definitions=definitions_by_factory[key] + definitions_by_factory.get("", []),
            global_parameter_sets=[
                entry for entry in template.global_parameter_sets if entry.factory.casefold() in ("", key)
            ],
        )
        for key in sorted(factory_keys)
    ]


def merge_directories(tree: FileTree, raw_factories: list[RawFactory]) -> Iterator[RawFactory]:
    """Merge `raw_factories` that have no root marker. They are kept apart only if they define the same name."""
    if len(raw_factories) < 2:
        yield from raw_factories
        return
    directories = [raw_factory.directory for raw_factory in raw_factories]
    common_directory = min(directories)[: count_common_segments(min(directories), max(directories))]

    def get_subdirectory(raw_factory: RawFactory) -> Directory:
        return raw_factory.directory[: len(common_directory) + 1]

    names = [
        (kind, name) for raw_factory in raw_factories for kind in DefinitionKind for name in raw_factory.get_names(kind)
    ]
    if len(set(names)) < len(names):
        for _, group in groupby(sorted(raw_factories, key=get_subdirectory), get_subdirectory):
            yield from merge_directories(tree, list(group))
        return
    merged_factory = create_directory_factory(raw_factories[0].export_format, tree, common_directory)
    for raw_factory in raw_factories:
        merged_factory.merge_from(raw_factory)
    yield merged_factory
