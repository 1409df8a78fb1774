"""Reads a pipeline and its activities."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec.structs import force_setattr

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.languages.arm.values import Object, coerce_list, coerce_name, coerce_text, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.inline import CONNECTION_KEYS, InlineDefinitions, NameAllocator
from flowx_rules.loaders.factory.raw_factory import RawDefinition
from flowx_rules.loaders.factory.validation import (
    coerce_sorted_object,
    expect_list,
    expect_object,
    extract_type_properties,
    join_json_path,
    parse_declarations,
    parse_references,
    unwrap_expression,
)
from flowx_rules.model import Activity, Branch, Dependency, LibraryVariable, Pipeline, PipelineKind, Reference
lazy from flowx_rules.loaders.factory.variable_libraries import VariableLibraries

_ACTIVITY_KEYS = CONNECTION_KEYS | {
    *("name", "type", "description", "state", "oninactivemarkas"),
    *("dependson", "policy", "userproperties", "inputs", "outputs"),
}
_BRANCH_KINDS: Mapping[str, Literal["body", "true", "false", "default"]] = frozendict(
    activities="body", iftrueactivities="true", iffalseactivities="false", defaultactivities="default"
)
_BRANCH_KEYS = frozenset([*_BRANCH_KINDS, "cases"])
_CALL_ACTIVITY_TYPES = {"executepipeline", "invokepipeline", "invokecopyjob"}


class PipelineReader:
    """Reads one pipeline, and adds its inline definitions to `inline`. `item_names` is keyed by Fabric item id."""

    def __init__(
        self,
        definition: RawDefinition,
        inline: InlineDefinitions,
        item_names: Mapping[str, str],
        libraries: VariableLibraries,
        diagnostics: LoadDiagnostics,
    ) -> None:
        self._definition = definition
        self._inline = inline
        self._item_names = item_names
        self._libraries = libraries
        self._diagnostics = diagnostics
        self._activity_names = NameAllocator()
        self._declared_names: dict[str, str] = {}  # By case-folded name.
        self._dependencies: list[Dependency] = []

    def read_pipeline(self, kind: PipelineKind) -> Pipeline:
        members = lowercase_keys(self._definition.body)
        activities_path = join_json_path(self._definition.json_path, "activities")
        pipeline = Pipeline(
            name=self._definition.name,
            file=self._definition.file,
            activities=self._read_activities(members.get("activities"), activities_path, is_active=True),
            parameters=parse_declarations(members.get("parameters")),
            variables=parse_declarations(members.get("variables")),
            folder=coerce_name(lowercase_keys(members.get("folder")).get("name")),
            description=coerce_name(members.get("description")),
            library_variables=dict(self._iter_library_variables(members.get("libraryvariables"))),
            kind=kind,
            json_path=self._definition.json_path,
        )
        self._normalize_dependency_names()
        return pipeline

    def _iter_library_variables(self, json: Json) -> Iterator[tuple[str, LibraryVariable]]:
        for alias, declaration in coerce_sorted_object(json).items():
            members = lowercase_keys(declaration)
            library, name = coerce_name(members.get("libraryname")), coerce_name(members.get("variablename")) or alias
            value = self._libraries.get_value(library, name, self._definition.file)
            yield alias.casefold(), LibraryVariable(library, name, value)

    def _read_activities(self, json: Json, json_path: str, is_active: bool) -> tuple[Activity, ...]:
        bodies = enumerate(expect_list(json, json_path))
        return tuple([self._read_activity(body, f"{json_path}[{index}]", is_active) for index, body in bodies])

    def _read_activity(self, body: Json, json_path: str, is_active: bool) -> Activity:
        members = lowercase_keys(expect_object(body, json_path))
        activity_type = coerce_name(members.get("type"))
        name = self._allocate_activity_name(
            coerce_name(members.get("name")) or f"Unnamed {activity_type or 'activity'}"
        )
        is_active = is_active and coerce_text(members.get("state")).lower() != "inactive"
        properties = extract_type_properties(body, json_path, _ACTIVITY_KEYS)
        properties_path = f"{json_path}.typeProperties" if "typeproperties" in members else json_path
        has_branches = not _BRANCH_KEYS.isdisjoint(map(str.lower, properties))
        branches = tuple(self._extract_branches(properties, properties_path, is_active)) if has_branches else ()
        properties = self._normalize_properties(properties)

        inputs = parse_references(members.get("inputs")) or parse_references(properties.get("dataset"))
        outputs = parse_references(members.get("outputs"))
        if "datasetSettings" in properties:
            inputs += self._extract_dataset(properties, f"{name}/dataset", properties_path)
        if "source" in properties:
            inputs += self._extract_dataset(properties["source"], f"{name}/source", f"{properties_path}.source")
        if "sink" in properties:
            outputs += self._extract_dataset(properties["sink"], f"{name}/sink", f"{properties_path}.sink")
        operation = coerce_text(properties.get("operationType")) if activity_type == "InvokePipeline" else ""
        return Activity(
            name=name,
            type=activity_type,
            type_properties=properties,
            active=is_active,
            depends_on=self._read_dependencies(members.get("dependson")),
            branches=branches,
            linked_service=self._inline.resolve_connection(members, properties, self._definition.file),
            inputs=inputs,
            outputs=outputs,
            callee=self._resolve_callee(properties) if activity_type.lower() in _CALL_ACTIVITY_TYPES else None,
            has_external_callee=operation not in ("", "InvokeFabricPipeline"),
            json_path=json_path,
        )

    def _read_dependencies(self, json: Json) -> tuple[Dependency, ...]:
        if not json:
            return ()
        dependencies = []
        for entry in coerce_list(json):
            members = lowercase_keys(entry)
            if name := coerce_name(members.get("activity", entry)):
                conditions = [item for item in coerce_list(members.get("dependencyconditions")) if coerce_text(item)]
                dependencies.append(Dependency(name, tuple(conditions) or ("Succeeded",)))
        self._dependencies += dependencies
        return tuple(dependencies)

    def _normalize_dependency_names(self) -> None:
        """Give each dependency the letter case of the activity that it names, which may be declared after it."""
        for dependency in self._dependencies:
            declared_name = self._declared_names.get(dependency.activity.casefold(), dependency.activity)
            force_setattr(dependency, "activity", declared_name)

    def _allocate_activity_name(self, declared_name: str) -> str:
        name = self._activity_names.allocate_name(declared_name)
        self._declared_names[name.casefold()] = name
        if name != declared_name:
            message = f"`{self._definition.name}` has a duplicate activity name; the duplicate is renamed `{name}`"
            self._diagnostics.add_warning(self._definition.file, message)
        return name

    def _normalize_properties(self, properties: Object) -> Object:
        if "dataFlow" in properties:
            properties["dataflow"] = properties.pop("dataFlow")
        if "notebookId" in properties and (
            notebook_name := self._item_names.get(coerce_text(properties["notebookId"]).lower())
        ):
            properties["notebookName"] = notebook_name
        return coerce_sorted_object(properties)

    def _extract_branches(self, properties: Object, json_path: str, is_active: bool) -> Iterator[Branch]:
        """Remove the nested activities from `properties`, and yield them as branches."""
        keys = {key.lower(): key for key in properties}
        if key := keys.get("cases"):
            for index, case in enumerate(expect_list(properties.pop(key), f"{json_path}.{key}")):
                case_path = f"{json_path}.{key}[{index}]"
                members = lowercase_keys(expect_object(case, case_path))
                activities = self._read_activities(members.get("activities"), f"{case_path}.activities", is_active)
                yield Branch("case", activities, _get_case_value(members.get("value")))
        for lowercase_key, kind in _BRANCH_KINDS.items():
            if key := keys.get(lowercase_key):
                yield Branch(kind, self._read_activities(properties.pop(key), f"{json_path}.{key}", is_active))

    def _extract_dataset(self, parent: Json, role: str, json_path: str) -> tuple[Reference, ...]:
        """Remove the inline dataset from `parent`, if it has one, and return a reference to it."""
        body = parent.pop("datasetSettings", None) if isinstance(parent, dict) else None
        if body is None:
            return ()
        name = f"{self._definition.name}/{role}"
        return (self._inline.add_dataset(name, self._definition.file, body, f"{json_path}.datasetSettings"),)

    def _resolve_callee(self, properties: Object) -> Reference | None:
        """Return the pipeline that the normalized `properties` call."""
        members = lowercase_keys(properties)
        pipeline = members.get("pipeline")
        reference_name = lowercase_keys(pipeline).get("referencename")
        item_id = members.get("pipelineid") or members.get("copyjobid")
        target = reference_name or item_id or members.get("pipelinename") or pipeline
        name = coerce_name(unwrap_expression(target))
        if not name:
            return None
        name = self._item_names.get(name.lower(), name)
        return Reference(name, get_object(members, "parameters"))


def _get_case_value(json: Json) -> str | None:
    value = unwrap_expression(json)
    return str(value) if isinstance(value, (str, int, float)) else None
