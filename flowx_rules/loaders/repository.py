"""An index of every file under the export and the `--code` paths. File contents are read on demand."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.file_tree import Directory, SourceFile, count_common_segments, list_archive
from flowx_rules.model import FabricItem, FabricItems, Factory, find_fabric_items

type ArtifactKind = Literal["notebook", "spark_job", "sql_script"]


class CodeArtifact(Struct, frozen=True, eq=False):
    """A Synapse notebook, Spark job definition or SQL script, in a Git directory or an ARM template."""

    kind: ArtifactKind
    name: str
    file: str
    load_properties: Callable[[], dict[str, Json]]  # Raises FlowxError if the file is invalid.
    factory: str = ""  # The name of the factory that defines it. Empty if it is outside every factory.


class PathMatch(Struct, frozen=True):
    """The files whose paths share the longest suffix with a workspace path."""

    files: list[SourceFile]
    segment_count: int
    is_exact: bool  # The workspace path equals the file's deployed path or its whole repository path.


class RepositoryIndex:
    """Finds files and code definitions. Names match in any letter case, and results are sorted by path.

    `deployed_paths` maps a file to its workspace path, for the files under a `--code PREFIX=PATH`.
    """

    def __init__(
        self,
        files: Iterable[SourceFile] = (),
        artifacts: Iterable[CodeArtifact] = (),
        fabric_items: Iterable[FabricItem] = (),
        deployed_paths: Mapping[SourceFile, str] = frozendict(),
    ) -> None:
        self.files = sorted(files, key=_get_sort_key)
        self.fabric_items = FabricItems(fabric_items)
        self.warnings: set[str] = set()  # About files that were needed and could not be read.
        self._artifacts = sorted(artifacts, key=lambda artifact: (artifact.file, artifact.name))
        self._deployed_paths = deployed_paths
        self._archive_members: dict[SourceFile, list[SourceFile]] = {}

    def report_unreadable_file(self, error: FlowxError) -> None:
        self.warnings.add(f"{error}; this file is not used")

    def get_file(self, path: str) -> SourceFile | None:
        """Return the file at the repository `path`. An exact match wins over one in another letter case."""
        candidates = self.find_by_name(path.rpartition("/")[2])
        matches = [file for file in candidates if file.path.casefold() == path.casefold()]
        return min(matches, key=lambda file: file.path != path, default=None)

    def find_by_name(self, name: str) -> list[SourceFile]:
        return list(self._files_by_name.get(name.casefold(), ()))

    def find_by_suffix(self, *suffixes: str) -> list[SourceFile]:
        """Return the files that have one of the lower-case `suffixes`, such as `.sql`."""
        return sorted((*self._files_by_suffix.get(suffix, ()) for suffix in set(suffixes)), key=_get_sort_key)

    def list_tree(self, directory: Directory) -> list[SourceFile]:
        """Return the files in `directory` and its subdirectories."""
        start = bisect_left(self.files, (directory, ""), key=_get_sort_key)
        following_files = (self.files[index] for index in range(start, len(self.files)))
        return list(takewhile(lambda file: file.directory[: len(directory)] == directory, following_files))

    def list_directory(self, directory: Directory) -> list[SourceFile]:
        return list(self._files_by_directory.get(directory, ()))

    def find_by_path_suffix(self, path: str, suffixes: Sequence[str] = ("",)) -> PathMatch:
        """Return the files that share the most trailing segments with `path` plus one of `suffixes`."""
        *directory, name = _split_path(path) or [""]
        files_by_rank: dict[tuple[bool, int, bool], list[SourceFile]] = {}
        for file in dict.fromkeys(file for suffix in suffixes for file in self.find_by_name(name + suffix)):
            file_directory = _split_path(self._deployed_paths.get(file, file.path))[:-1]
            segment_count = 1 + count_common_segments(directory[::-1], file_directory[::-1])
            # Databricks accepts a workspace path with or without the leading `/Workspace`.
            is_exact = file_directory in (directory, ["workspace", *directory]) or (
                directory == ["workspace", *file_directory]
            )
            is_deployed_there = is_exact and file in self._deployed_paths
            files_by_rank.setdefault((is_deployed_there, segment_count, is_exact), []).append(file)
        if not files_by_rank:
            return PathMatch([], 0, is_exact=False)
        best_rank = max(files_by_rank)
        _, segment_count, is_exact = best_rank
        return PathMatch(sorted(files_by_rank[best_rank], key=_get_sort_key), segment_count, is_exact)

    def open_archive(self, file: SourceFile) -> list[SourceFile]:
        """Return the members of a dacpac, zip or wheel. Raise FlowxError if it is corrupt."""
        if file not in self._archive_members:
            members = list_archive(file.read_bytes(), file.path, (*file.directory, file.name))
            self._archive_members[file] = sorted(members, key=_get_sort_key)
        return self._archive_members[file]

    def list_artifacts(self, kind: ArtifactKind, factory: Factory | None = None) -> list[CodeArtifact]:
        """Return the artifacts of `kind`. With `factory`, omit those that another factory defines."""
        return [
            artifact
            for artifact in self._artifacts
            if artifact.kind == kind and (factory is None or artifact.factory in ("", factory.name))
        ]

    def find_artifacts(self, kind: ArtifactKind, name: str, factory: Factory | None = None) -> list[CodeArtifact]:
        """Return the artifacts named `name`: those of `factory` if it has any, and otherwise all of them."""
        candidates = self._artifacts_by_name.get((kind, name.casefold()), [])
        own_artifacts = [artifact for artifact in candidates if factory and artifact.factory == factory.name]
        return own_artifacts or list(candidates)

    def find_fabric_items(
        self, reference: str, factory: Factory | None = None, item_type: str = ""
    ) -> list[FabricItem]:
        """Return the items that have the id or name `reference`. With `factory`, keep those nearest to it."""
        items = find_fabric_items(self.fabric_items, reference, item_type)
        if factory is None or len(items) < 2:
            return items
        depths = [count_common_segments(item.directory, factory.directory) for item in items]
        return [item for item, depth in zip(items, depths, strict=True) if depth == max(depths)]

    @cached_property
    def _files_by_name(self) -> dict[str, list[SourceFile]]:
        return _group_by(self.files, lambda file: file.name.casefold())

    @cached_property
    def _files_by_suffix(self) -> dict[str, list[SourceFile]]:
        return _group_by(self.files, lambda file: file.suffix)

    @cached_property
    def _files_by_directory(self) -> dict[Directory, list[SourceFile]]:
        return _group_by(self.files, lambda file: file.directory)

    @cached_property
    def _artifacts_by_name(self) -> dict[tuple[ArtifactKind, str], list[CodeArtifact]]:
        return _group_by(self._artifacts, lambda artifact: (artifact.kind, artifact.name.casefold()))


def _get_sort_key(file: SourceFile) -> tuple[Directory, str]:
    return file.directory, file.name


def _split_path(path: str) -> list[str]:
    return [segment for segment in path.casefold().replace("\\", "/").split("/") if segment not in ("", ".")]


def _group_by[Item, Key](items: Iterable[Item], get_key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups
