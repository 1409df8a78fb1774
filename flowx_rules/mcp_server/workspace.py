"""The directory that the MCP server can read and write, and the cached analysis of an export in it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from flowx_rules.analysis import Analysis, analyse
from flowx_rules.config import PathLike, read_settings
from flowx_rules.errors import FlowxError
from flowx_rules.insights.merge import get_replaced_insights_path, get_stale_insights_path
from flowx_rules.inventory import get_inventory_path
from flowx_rules.loaders.run_history import PULL_DIRECTORY

type _FileVersion = tuple[int, ...] | None


class OutsideWorkspaceError(Exception):
    """A path resolves outside the root. It is no FlowxError, which loaders turn into a blind spot."""


class Workspace:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise FlowxError(f"{root}: not a directory")
        self.root = root.resolve()
        self._cached: tuple[object, Analysis] | None = None
        self._file_versions: dict[Path, _FileVersion] = {}  # Of each file read since the analysis was loaded.

    def resolve_path(self, path: PathLike) -> Path:
        """Return `path` with symbolic links resolved. It must be inside the root."""
        try:
            resolved = Path(os.path.realpath(self.root / path))
        except ValueError:
            raise FlowxError("a path holds a character that no file name can") from None
        if not resolved.is_relative_to(self.root):
            raise OutsideWorkspaceError(f"{path}: leads outside the directory that this server was started for")
        return resolved

    def resolve_output_directory(self, path: str) -> Path:
        directory = self.resolve_path(path)
        for get_path in (get_inventory_path, get_stale_insights_path, get_replaced_insights_path):
            self.resolve_path(get_path(directory))
        return directory

    def check_read(self, path: Path) -> None:
        """Refuse a file outside the root, and record the version of any other."""
        self.resolve_path(path)
        self._file_versions.setdefault(path, _get_file_version(path))

    def strip_root(self, message: str) -> str:
        return message.replace(f"{self.root}{os.sep}", "")

    def get_analysis(self, exports: Sequence[str], overrides: Mapping[str, Any]) -> Analysis:
        """Return the cached analysis if the options are equal and no file was added, removed or changed."""
        paths = [self.resolve_path(export) for export in exports]
        options = read_settings(self.root).apply_overrides(overrides).map_paths(self.resolve_path)
        key = (paths, options, list(self._iter_listings([*paths, *options.list_paths()])))
        is_changed = any(_get_file_version(path) != version for path, version in self._file_versions.items())
        if self._cached is None or self._cached[0] != key or is_changed:
            self._cached, self._file_versions = None, {}
            self._cached = key, analyse(paths, options)
        return self._cached[1]

    def _iter_listings(self, paths: Sequence[Path]) -> Iterator[tuple[str, list[str]]]:
        """Yield the file names in each directory under `paths`. The loader also reads beside a single file."""
        visited = set()
        for top in dict.fromkeys(path if path.is_dir() else path.parent for path in paths):
            for directory, subdirectories, file_names in os.walk(top, followlinks=True):
                resolved = Path(os.path.realpath(directory))
                if resolved in visited or not resolved.is_relative_to(self.root):
                    subdirectories.clear()
                    continue
                visited.add(resolved)
                subdirectories[:] = sorted(name for name in subdirectories if name[0] != "." or name == PULL_DIRECTORY)
                yield directory, sorted(file_names)


def _get_file_version(path: Path) -> _FileVersion:
    try:
        status = path.stat()
    except OSError:
        return None  # The loader reports the error.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
