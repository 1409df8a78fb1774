"""Groups a repository's SQL into projects: SQL projects, Fabric items, dacpacs, Synapse scripts and loose files."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property, lru_cache, partial, reduce

from msgspec import Struct

from flowx_rules.common.files import decode_source
from flowx_rules.common.json_access import get_object
from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql.index import DefinitionIndex
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.loaders.file_tree import Directory, SourceFile, count_common_segments
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.symbolic.secrets import protect_named_value
lazy from flowx_rules.loaders.sql_dacpac import convert_model
lazy from flowx_rules.loaders.sql_manifest import read_manifest
lazy from flowx_rules.loaders.sql_variables import find_deployment_variables

_FABRIC_ITEM_TYPES = (".warehouse", ".sqldatabase")
_BUILD_DIRECTORIES = {"bin", "obj"}
_NOTEBOOK_HEADER = re.compile(r"\ufeff?-- (?:Databricks|Fabric) notebook source")
_UNDO_SCRIPT = re.compile(r"(?:^U\d[\d._]*__.*|.*[._-](?:down|undo|rollback))\.sql", re.IGNORECASE)
_NUMBER = re.compile(r"(\d{1,20})")


class ProjectKind(IntEnum):
    """In increasing order of preference, for when two projects define the same object."""

    DACPAC = 0  # It may be an outdated build.
    SCRIPTS = 1
    SYNAPSE_SCRIPTS = 2
    PROJECT = 3  # A `.sqlproj` file or a Fabric item.


class SqlProject(Struct, frozen=True, eq=False):
    kind: ProjectKind
    directory: Directory
    label: str  # How messages name it.
    scripts: list[SqlScript]  # In deployment order.
    names: frozenset[str] = frozenset()  # What its database may be called, in lower case.


class SqlSources:
    """The SQL of one repository. No file is read until it is needed."""

    def __init__(self, repository: RepositoryIndex) -> None:
        self._repository = repository
        self._scripts_by_path: dict[str, SqlScript] = {}
        self._indexes: dict[str, DefinitionIndex] = {}

    @cached_property
    def projects(self) -> list[SqlProject]:
        project_files = {file.directory: file for file in self._repository.find_by_suffix(".sqlproj")}
        files_by_root: dict[Directory, list[SourceFile]] = {}
        loose_files: dict[Directory, list[SourceFile]] = {}
        for file in sorted(self._repository.find_by_suffix(".sql"), key=lambda file: get_natural_key(file.path)):
            root = _find_project_root(file.directory, project_files)
            if root is None and not _UNDO_SCRIPT.fullmatch(file.name):
                loose_files.setdefault(_get_top_directory(file.directory), []).append(file)
            elif root is not None and _BUILD_DIRECTORIES.isdisjoint(file.directory[len(root) :][:1]):
                files_by_root.setdefault(root, []).append(file)
        projects = [self._build_project(root, files, project_files.get(root)) for root, files in files_by_root.items()]
        projects += map(self._build_loose_project, loose_files.values())
        projects += self._iter_synapse_projects()
        source_names = {*project.names for project in projects if project.kind is ProjectKind.PROJECT}
        dacpacs = [file for file in self._repository.find_by_suffix(".dacpac") if file.stem.lower() not in source_names]
        return projects + [self._build_dacpac_project(file) for file in dacpacs if file.stem not in ("master", "msdb")]

    @cached_property
    def projects_by_script(self) -> dict[SqlScript, SqlProject]:
        return {script: project for project in self.projects for script in project.scripts}

    @cached_property
    def projects_by_path(self) -> dict[str, SqlProject]:
        return {script.path: project for script, project in self.projects_by_script.items()}

    def get_index(self, dialect: str) -> DefinitionIndex:
        """Every kind of project but loose scripts is written in T-SQL."""
        if dialect not in self._indexes:
            projects = [
                project for project in self.projects if dialect == "tsql" or project.kind is ProjectKind.SCRIPTS
            ]
            self._indexes[dialect] = DefinitionIndex([*project.scripts for project in projects], dialect)
        return self._indexes[dialect]

    def _make_script(self, file: SourceFile, variables: dict[str, str]) -> SqlScript:
        script = SqlScript(
            file.path,
            partial(_read_sql_file, file),
            find_variable=partial(self._find_variable, variables),
            resolve_include=self._find_include,
            report_error=self._repository.report_unreadable_file,
        )
        self._scripts_by_path[file.path.lower()] = script
        return script

    @cached_property
    def _deployment_variables(self) -> dict[str, str]:
        return find_deployment_variables(self._repository, self._scripts_by_path.values())

    def _find_variable(self, project_variables: dict[str, str], name: str) -> str | None:
        value: str | None = protect_named_value(
            name, project_variables.get(name) or self._deployment_variables.get(name)
        )
        return value

    def _find_include(self, script: SqlScript, path: str) -> SqlScript | None:
        """A path is relative to the including file in a SQL project, and to any working directory otherwise."""
        path = path.replace("\\", "/").lower()
        directory = script.path.lower()
        while directory:
            directory = posixpath.dirname(directory)
            if included := self._scripts_by_path.get(posixpath.normpath(posixpath.join(directory, path))):
                return included
        candidates = self._repository.find_by_path_suffix(path).files
        return self._scripts_by_path.get(candidates[0].path.lower()) if len(candidates) == 1 else None

    def _build_project(self, root: Directory, files: list[SourceFile], project_file: SourceFile | None) -> SqlProject:
        item_name = root[-1].lower().rpartition(".")[0] if _is_fabric_item(root) else ""
        names = frozenset({item_name} if item_name else ())
        if project_file is None:
            scripts = [self._make_script(file, {}) for file in files]
            return SqlProject(ProjectKind.PROJECT, root, "/".join(root), scripts, names)
        profiles = [file for file in self._repository.list_tree(root) if file.name.lower().endswith(".publish.xml")]
        manifest = read_manifest(project_file, profiles, self._repository.report_unreadable_file)
        by_path = {
            "/".join((*file.directory[len(root) :], file.name)).lower(): self._make_script(file, manifest.variables)
            for file in files
        }
        before = _list_with_includes(by_path[path] for path in manifest.pre_deployment if path in by_path)
        after = _list_with_includes(by_path[path] for path in manifest.post_deployment if path in by_path)
        deployment_scripts = before | after
        built = [
            script for path, script in by_path.items() if manifest.is_built(path) and script not in deployment_scripts
        ]
        own_scripts = set(by_path.values())
        deployed = [script for script in dict.fromkeys((*before, *built, *after)) if script in own_scripts]
        for script in own_scripts.difference(deployed):
            script.is_deployed = False
        scripts = deployed + [script for script in by_path.values() if not script.is_deployed]
        return SqlProject(ProjectKind.PROJECT, root, project_file.path, scripts, names | manifest.names)

    def _build_loose_project(self, files: list[SourceFile]) -> SqlProject:
        directory = reduce(_get_common_directory, (file.directory for file in files))
        scripts = [self._make_script(file, {}) for file in files]
        return SqlProject(ProjectKind.SCRIPTS, directory, "/".join(directory) or ".", scripts)

    def _build_dacpac_project(self, file: SourceFile) -> SqlProject:
        scripts = [
            SqlScript(
                f"{file.path}/{name}",
                partial(self._read_dacpac_member, file, name),
                report_error=self._repository.report_unreadable_file,
            )
            for name in ("predeploy.sql", "model.xml", "postdeploy.sql")
        ]
        return SqlProject(ProjectKind.DACPAC, file.directory, file.path, scripts, frozenset({file.stem.lower()}))

    def _read_dacpac_member(self, dacpac: SourceFile, name: str) -> str:
        member = next((file for file in self._repository.open_archive(dacpac) if file.name.lower() == name), None)
        if member is None and name == "model.xml":
            raise FlowxError(f"{dacpac.path}: the archive has no model.xml")
        if member is None:
            return ""
        return convert_model(member.read_bytes(), member.path) if name == "model.xml" else _read_sql_file(member)

    def _iter_synapse_projects(self) -> Iterator[SqlProject]:
        """Yield one project for each database that the SQL scripts of a workspace are connected to."""
        scripts_by_database: dict[tuple[str, str], list[SqlScript]] = {}
        for artifact in sorted(
            self._repository.list_artifacts("sql_script"), key=lambda item: get_natural_key(item.name)
        ):
            try:
                content = get_object(artifact.load_properties(), "content")
            except FlowxError:
                continue
            connection = get_object(content, "currentConnection")
            database = str(connection.get("databaseName") or connection.get("name") or "").lower()
            if isinstance(query := content.get("query"), str):
                script = SqlScript(artifact.file, partial(str, query))
                scripts_by_database.setdefault((artifact.factory, database), []).append(script)
        for (_, database), scripts in scripts_by_database.items():
            directory = tuple(scripts[0].path.split("/")[:-1])
            names = frozenset({database} - {"", "master"})
            label = f"the SQL scripts of {database}" if names else "the workspace's SQL scripts"
            yield SqlProject(ProjectKind.SYNAPSE_SCRIPTS, directory, label, scripts, names)


@lru_cache(maxsize=2)
def load_sql_sources(repository: RepositoryIndex) -> SqlSources:
    """Every interpretation of one repository shares its parsed definitions."""
    return SqlSources(repository)


def get_natural_key(path: str) -> list[tuple[str, int]]:
    """Order paths with their numbers compared by value, so that `V2` precedes `V10`."""
    parts = _NUMBER.split(path.lower().removesuffix(".sql").replace("__", "\0"))
    return [(text, int(number)) for text, number in zip(parts[::2], [*parts[1::2], "-1"], strict=True)]


def _read_sql_file(file: SourceFile) -> str:
    """A SQL notebook defines Spark objects, and none of a database."""
    text = decode_source(file.read_bytes(), file.path)
    return "" if _NOTEBOOK_HEADER.match(text) else text


def _is_fabric_item(directory: Directory) -> bool:
    return bool(directory) and directory[-1].lower().endswith(_FABRIC_ITEM_TYPES)


def _find_project_root(directory: Directory, project_files: dict[Directory, SourceFile]) -> Directory | None:
    ancestors = (directory[:length] for length in range(len(directory), -1, -1))
    return next((ancestor for ancestor in ancestors if ancestor in project_files or _is_fabric_item(ancestor)), None)


def _get_top_directory(directory: Directory) -> Directory:
    """The path of a `--code` directory may start with any number of `..`."""
    return directory[: directory.count("..") + 1]


def _get_common_directory(first: Directory, second: Directory) -> Directory:
    return first[: count_common_segments(first, second)]


def _list_with_includes(scripts: Iterable[SqlScript]) -> dict[SqlScript, None]:
    """Return `scripts`, each followed by those that it includes, transitively."""
    ordered: dict[SqlScript, None] = {}
    pending = list(scripts)[::-1]
    while pending:
        script = pending.pop()
        if script not in ordered:
            ordered[script] = None
            pending += script.list_includes()[::-1]
    return ordered
