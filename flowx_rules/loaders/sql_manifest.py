"""Reads what a `.sqlproj` file and its publish profiles say about a project."""

import posixpath
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from flowx_rules.errors import FlowxError
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.sql_xml import parse_xml


class Manifest(NamedTuple):
    """Paths are in lower case, and relative to the project's directory."""

    names: frozenset[str]  # Of the project and of the databases that it is published to, in lower case.
    variables: dict[str, str]  # SQLCMD variables, by lower-case name.
    builds_all_files: bool  # As an SDK-style project does, unless it removes them.
    built_paths: frozenset[str]
    removed_patterns: tuple[str, ...]
    pre_deployment: tuple[str, ...]
    post_deployment: tuple[str, ...]

    def is_built(self, path: str) -> bool:
        if path in self.built_paths:
            return True
        return self.builds_all_files and not any(fnmatchcase(path, pattern) for pattern in self.removed_patterns)


def read_manifest(
    project_file: SourceFile, profile_files: Iterable[SourceFile], report_error: Callable[[FlowxError], None]
) -> Manifest:
    """A project file that is not valid XML gives a project that builds every file in its directory."""
    project = _read_document(project_file, report_error)
    profiles = [_read_document(file, report_error) for file in profile_files]
    built_paths = _list_paths(project, "Build", "Include")
    is_sdk_style = project.get("Sdk") is not None or project.find("{*}Sdk") is not None
    names = [project_file.stem, project.findtext("{*}PropertyGroup/{*}Name") or ""]
    names += [profile.findtext("{*}PropertyGroup/{*}TargetDatabaseName") or "" for profile in profiles]
    variables = _read_variables(project, "DefaultValue")
    for profile in profiles:
        variables = _read_variables(profile, "Value") | variables
    return Manifest(
        names=frozenset(name.strip().lower() for name in names if name.strip()),
        variables=variables,
        builds_all_files=is_sdk_style or not built_paths or any("*" in path for path in built_paths),
        built_paths=frozenset(built_paths),
        removed_patterns=_list_paths(project, "Build", "Remove"),
        pre_deployment=_list_paths(project, "PreDeploy", "Include"),
        post_deployment=_list_paths(project, "PostDeploy", "Include"),
    )


def _read_document(file: SourceFile, report_error: Callable[[FlowxError], None]) -> Element:
    try:
        return parse_xml(file.read_bytes(), file.path)
    except FlowxError as error:
        report_error(error)
        return Element("Project")


def _list_paths(project: Element, item_type: str, attribute: str) -> tuple[str, ...]:
    values = [item.get(attribute, "") for item in project.iterfind(f"{{*}}ItemGroup/{{*}}{item_type}")]
    paths = [path.strip() for value in values for path in value.split(";") if path.strip()]
    return tuple(posixpath.normpath(unquote(path).replace("\\", "/")).lower() for path in paths)


def _read_variables(document: Element, value_element: str) -> dict[str, str]:
    variables = document.iterfind("{*}ItemGroup/{*}SqlCmdVariable")
    values = {
        item.get("Include", "").lower(): (item.findtext(f"{{*}}{value_element}") or "").strip() for item in variables
    }
    return {name: unquote(value) for name, value in values.items() if value and "$(" not in value}
