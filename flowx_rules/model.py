"""The factory model, which every export format is loaded into.

`type_properties` is a definition's `typeProperties`, with ARM expressions evaluated and pipeline expressions left as
text. `file` is relative to the export, with forward slashes, and `json_path` locates the definition in that file.
Every mapping of definitions is keyed by case-folded name and sorted by key.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from flowx_rules.common.json_access import Json

type Properties = Mapping[str, Json]
type Directory = tuple[str, ...]  # Path segments, relative to the export.
type Platform = Literal["datafactory", "synapse", "fabric"]
type PipelineKind = Literal["pipeline", "copy_job", "change_data_capture"]

GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Reference(Struct, frozen=True):
    """A definition's name as written in the referring definition, with the arguments passed to it."""

    name: str
    arguments: Properties = field(default_factory=dict)


class Declaration(Struct, frozen=True):
    """A parameter, a variable or a global parameter."""

    name: str
    type: str  # Lower case, such as "string", "array" or "securestring".
    default: Json = None


type Declarations = Mapping[str, Declaration]


class LibraryVariable(Struct, frozen=True):
    """A variable of a Fabric variable library."""

    library: str
    name: str
    value: Json = None  # None if the export does not determine it.


class Dependency(Struct, frozen=True):
    activity: str
    conditions: tuple[str, ...]


class Branch(Struct, frozen=True):
    """One list of activities inside a container activity."""

    kind: Literal["body", "true", "false", "case", "default"]
    activities: tuple[Activity, ...]
    value: str | None = None  # The value of a Switch case.


class Activity(Struct, frozen=True, eq=False):
    name: str
    type: str
    type_properties: Properties  # Without the nested activities, which are in `branches`.
    active: bool = True  # Also False inside an inactive container.
    depends_on: tuple[Dependency, ...] = ()
    branches: tuple[Branch, ...] = ()
    linked_service: Reference | None = None
    # The datasets of a Copy. The dataset of a Lookup, GetMetadata, Validation or Delete is an input.
    inputs: tuple[Reference, ...] = ()
    outputs: tuple[Reference, ...] = ()
    callee: Reference | None = None  # For ExecutePipeline, InvokePipeline and InvokeCopyJob.
    has_external_callee: bool = False  # Fabric calls a Data Factory or Synapse pipeline, never a local one.
    json_path: str = ""  # In the pipeline's file.

    def iter_activities(self) -> Iterator[Activity]:
        """Yield this activity and then its descendants."""
        yield self
        for branch in self.branches:
            for activity in branch.activities:
                yield from activity.iter_activities()


class Pipeline(Struct, frozen=True, eq=False, dict=True):
    name: str
    file: str
    activities: tuple[Activity, ...] = ()
    parameters: Declarations = field(default_factory=dict)
    variables: Declarations = field(default_factory=dict)
    folder: str = ""
    description: str = ""
    library_variables: Mapping[str, LibraryVariable] = field(default_factory=dict)  # By case-folded alias.
    kind: PipelineKind = "pipeline"  # The other kinds are loaded as one Copy activity for each table.
    json_path: str = ""

    def iter_activities(self) -> Iterator[Activity]:
        """Iterate over every activity, including nested ones."""
        return iter(self._all_activities)

    @cached_property
    def _all_activities(self) -> list[Activity]:
        return [*activity.iter_activities() for activity in self.activities]


class Dataset(Struct, frozen=True, eq=False):
    name: str
    file: str
    type: str
    type_properties: Properties
    linked_service: Reference | None = None
    parameters: Declarations = field(default_factory=dict)
    inline: bool = False  # Defined inside an activity. Its name is generated and never displayed.
    schema: Json = None  # The raw `schema`, or the legacy `structure` if that is empty.
    json_path: str = ""


class LinkedService(Struct, frozen=True, eq=False):
    name: str
    file: str
    type: str
    type_properties: Properties
    parameters: Declarations = field(default_factory=dict)
    inline: bool = False  # Generated from a Fabric connection or a Synapse SQL pool reference.
    runtime: str = ""  # The name of the integration runtime.
    json_path: str = ""


class Stream(Struct, frozen=True):
    """A source, sink or transformation of a data flow."""

    name: str
    dataset: Reference | None = None
    linked_service: Reference | None = None
    flowlet: Reference | None = None
    dataset_arguments: Properties = field(default_factory=dict)  # For the flowlet's datasets, by stream name.


class DataFlow(Struct, frozen=True, eq=False):
    name: str
    file: str
    type: str
    script: str = ""
    sources: tuple[Stream, ...] = ()
    sinks: tuple[Stream, ...] = ()
    transformations: tuple[Stream, ...] = ()
    json_path: str = ""
    script_json_path: str = ""

    def get_script_path(self, line_number: int) -> str:
        """Return the JSON path of a 1-based line of `script`, for `Export.find_source_line`."""
        return f"{self.script_json_path}[{line_number - 1}]"


class Trigger(Struct, frozen=True, eq=False):
    name: str
    file: str
    type: str
    type_properties: Properties
    state: str | None = None
    targets: tuple[Reference, ...] = ()
    upstream_pipelines: tuple[str, ...] = ()  # A ChainingTrigger fires when these pipelines have run.
    json_path: str = ""


class FabricItem(Struct, frozen=True):
    """A Fabric item that has a directory in the repository, or an entry in a deployment file."""

    type: str  # Such as "Notebook" or "SQLDatabase".
    name: str
    logical_id: str  # Lower case. Empty if the item has no id.
    directory: Directory  # Contains no files if only a deployment file lists the item.
    ids: frozenset[str] = frozenset()  # Every lower-case id that refers to the item.


class FabricItems(tuple[FabricItem, ...]):
    """Items with indexes, so that `find_fabric_items` takes constant time."""

    @cached_property
    def by_id(self) -> dict[str, list[FabricItem]]:
        return self._group_items(lambda item: item.ids)

    @cached_property
    def by_name(self) -> dict[str, list[FabricItem]]:
        return self._group_items(lambda item: [item.name.casefold()])

    def _group_items(self, get_keys: Callable[[FabricItem], Iterable[str]]) -> dict[str, list[FabricItem]]:
        groups: dict[str, list[FabricItem]] = {}
        for item in self:
            for key in get_keys(item):
                groups.setdefault(key, []).append(item)
        return groups


class Factory(Struct, frozen=True, eq=False):
    name: str
    platform: Platform = "datafactory"
    has_declared_name: bool = False  # Otherwise `name` is that of a file or directory.
    pipelines: Mapping[str, Pipeline] = field(default_factory=dict)
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    linked_services: Mapping[str, LinkedService] = field(default_factory=dict)
    data_flows: Mapping[str, DataFlow] = field(default_factory=dict)
    triggers: Mapping[str, Trigger] = field(default_factory=dict)
    global_parameters: Declarations = field(default_factory=dict)
    directory: Directory = ()
    fabric_items: tuple[FabricItem, ...] = ()
    title: str = ""  # For display. Unlike `name`, it avoids generic directory names, and need not be unique.
    origin: str = "."  # The path of the template or directory.

    def get_linked_service_names(self) -> set[str]:
        """Return the names of the linked services that are defined or referenced."""
        referrers: list[Activity | Dataset | Stream] = [*self.datasets.values()]
        referrers += (activity for pipeline in self.pipelines.values() for activity in pipeline.iter_activities())
        referrers += (stream for flow in self.data_flows.values() for stream in (*flow.sources, *flow.sinks))
        referenced_names = {referrer.linked_service.name for referrer in referrers if referrer.linked_service}
        undefined_names = {name for name in referenced_names if name.casefold() not in self.linked_services}
        return undefined_names | {service.name for service in self.linked_services.values()}


class SkippedFile(Struct, frozen=True):
    file: str
    problem: str


class SourceLine(NamedTuple):
    """A line of a definition file. `text` is unredacted input: hash it, and never display it."""

    number: int
    start_column: int  # 1-based, after the indentation.
    end_column: int  # Exclusive.
    text: str


class Export(Struct, frozen=True, eq=False):
    factories: tuple[Factory, ...]  # Sorted by name, which is unique.
    skipped: tuple[SkippedFile, ...] = ()
    warnings: tuple[str, ...] = ()
    root: Path = Path()  # The absolute directory that every `file` is relative to.
    work_tree: Path | None = None  # The root of the Git work tree, if the export is only a part of it.
    line_finder: Callable[[str, str], SourceLine | None] | None = None
    # Given a variable library, a variable and the file that uses it, returns the value, or None if it is undetermined.
    find_library_value: Callable[[str, str, str], Json] | None = None

    @property
    def title(self) -> str:
        """The factories' titles, for headings."""
        return ", ".join(dict.fromkeys(factory.title or factory.name for factory in self.factories))

    def iter_pipelines(self) -> Iterator[tuple[Factory, str, Pipeline]]:
        """Yield each pipeline with its factory and its qualified name."""
        for factory in self.factories:
            for pipeline in factory.pipelines.values():
                yield factory, self.qualify_name(factory, pipeline.name), pipeline

    def qualify_name(self, factory: Factory, name: str) -> str:
        """Return the name that facts and output use for the definition `name` of `factory`."""
        return f"{factory.name}/{name}" if len(self.factories) > 1 else name

    def find_source_line(self, file: str, json_path: str) -> SourceLine | None:
        """Return the line of the definition at `json_path` in `file`, or None if the file is unreadable."""
        return self.line_finder(file, json_path) if self.line_finder else None


def parse_reference(json: Json) -> Reference | None:
    """Parse a `{referenceName, parameters}` object."""
    if not isinstance(json, dict) or not isinstance(json.get("referenceName"), str):
        return None
    arguments = json.get("parameters")
    return Reference(json["referenceName"], arguments if isinstance(arguments, dict) else {})


def find_fabric_items(items: Iterable[FabricItem], reference: str, item_type: str = "") -> list[FabricItem]:
    """Return the `items` that `reference` denotes: an id, a SQL database's `<name>-<id>`, or a display name."""
    index = items if isinstance(items, FabricItems) else FabricItems(items)
    reference = reference.strip().casefold()
    name, item_id = reference[:-37], reference[-36:]
    candidate_lists = [index.by_id.get(reference), index.by_name.get(reference)]
    if GUID.fullmatch(item_id):
        candidate_lists = [index.by_id.get(item_id), index.by_name.get(reference), index.by_name.get(name)]
    for candidates in filter(None, candidate_lists):
        if matches := [item for item in candidates if item_type.casefold() in ("", item.type.casefold())]:
            return matches
    return []
