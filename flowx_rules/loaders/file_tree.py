"""Lists the files of directories, zip archives and single-file exports."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from flowx_rules.common.files import decode_text, read_bytes
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError
from flowx_rules.loaders import limits
from flowx_rules.model import Directory
lazy from flowx_rules.loaders.archives import ZipArchive

__all__ = ["Directory", "FileTree", "SourceFile", "count_common_segments", "list_archive", "open_tree"]

_IGNORED_DIRECTORIES = {"node_modules", "site-packages", "venv", "__pycache__", "__macosx"}
_JSON_SUFFIXES = {".json", ".jsonc", ".platform", ".schedules"}
_DEFINITION_DIRECTORY = re.compile(
    r"(?:pipeline|dataset|linked[ _-]?service|data[ _-]?flow|trigger|factory|global[ _-]?parameter|adfcdc|notebook"
    r"|sqlscript|sparkjobdefinition)s?|.+\.(?:DataPipeline|CopyJob|Notebook|VariableLibrary)",
    re.IGNORECASE,
)
_CODE_SUFFIXES = {".csv", ".dacpac", ".ipynb", ".py", ".scala", ".sql", ".sqlproj", ".whl", ".yaml", ".yml"}
_COMPANION_DIRECTORIES = {"globalparameters", "factory"}


class SourceFile(Struct, frozen=True, eq=False):
    """A file whose content is read on demand. The read methods raise FlowxError."""

    directory: Directory
    name: str
    read_bytes: Callable[[], bytes]

    @property
    def path(self) -> str:
        return "/".join((*self.directory, self.name))

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def suffix(self) -> str:
        """The extension in lower case, with its dot."""
        _, dot, extension = self.name.rpartition(".")
        return dot + extension.lower() if dot else ""

    @property
    def is_json(self) -> bool:
        return self.suffix in _JSON_SUFFIXES

    def read_text(self) -> str:
        return decode_text(self.read_bytes(), self.path)

    def parse_json(self) -> Json:
        return parse_json(self.read_text(), self.path)


class FileTree:
    """The files under one or more paths, named relative to the directory `root`."""

    def __init__(self, root: Path, name: str = "") -> None:
        self.root = root
        self.name = _sanitize_file_name(name or root.name)
        self.files: list[SourceFile] = []
        self.selected_files: set[SourceFile] = set()  # Given by path, and not found in a directory.
        self.companion_files: list[SourceFile] = []  # The JSON files beside the selected files.
        self.skipped_links: list[str] = []  # Symbolic links whose targets are outside the tree.

    def list_directory(self, directory: Directory) -> list[SourceFile]:
        return self._files_by_directory.get(directory, [])

    def get_file(self, path: str) -> SourceFile | None:
        *directory, name = path.split("/")
        return self._files_by_path.get((tuple(directory), name))

    def resolve_relative_path(self, file: SourceFile, relative_path: str) -> SourceFile | None:
        """Return the JSON file at `relative_path` from the directory of `file`, if it is under `root`."""
        path = posixpath.normpath(posixpath.join(*file.directory, relative_path.replace("\\", "/")))
        *directory, name = path.split("/")
        if not name.lower().endswith(tuple(_JSON_SUFFIXES)) or path.startswith(("/", "../")) or ":" in path:
            return None
        key = (tuple(directory), name)
        # Subdirectories of a single-file export are not listed, but the file can link into them.
        if key not in self._files_by_path and self.selected_files and os.path.isfile(self.root / path):  # noqa: PTH113
            self._files_by_path[key] = SourceFile(*key, partial(read_bytes, self.root / path, path))
        return self._files_by_path.get(key)

    def get_directory_name(self, directory: Directory) -> str:
        return directory[-1].removesuffix(".zip") if directory else self.name

    def get_relative_directory(self, path: Path) -> Directory:
        """Return the segments that lead from `root` to the absolute `path`."""
        try:
            segments = path.relative_to(self.root, walk_up=True).parts
        except ValueError:  # Another drive on Windows.
            segments = ("..", path.name)
        return tuple(map(_sanitize_file_name, segments))

    def list_path(self, path: Path) -> list[SourceFile]:
        """Return the files of the directory or zip archive at `path`, or else that one file."""
        try:
            directory = self.get_relative_directory(_resolve_path(path))
            if path.is_dir():
                return list(_walk_directory(path, directory, self.skipped_links))
            content = read_bytes(path)
        except OSError as error:
            raise FlowxError(f"{error.filename or path}: {error.strerror}") from None
        if path.suffix.lower() == ".zip" or (content.startswith(b"PK") and path.suffix.lower() != ".dacpac"):
            return list_archive(content, str(path), directory)
        return [SourceFile(directory[:-1], directory[-1], lambda: content)]

    @cached_property
    def _files_by_path(self) -> dict[tuple[Directory, str], SourceFile]:
        return {(file.directory, file.name): file for file in (*self.companion_files, *self.files)}

    @cached_property
    def _files_by_directory(self) -> dict[Directory, list[SourceFile]]:
        files_by_directory: dict[Directory, list[SourceFile]] = {}
        for (directory, _), file in sorted(self._files_by_path.items()):
            files_by_directory.setdefault(directory, []).append(file)
        return files_by_directory


def open_tree(paths: Sequence[Path]) -> FileTree:
    """List the files of the export `paths`, relative to their nearest common directory."""
    try:
        tree = FileTree(Path(os.path.commonpath(map(_get_export_directory, paths))))
    except OSError as error:
        raise FlowxError(f"{error.filename}: {error.strerror}") from None
    except ValueError:
        raise FlowxError("the EXPORT paths must be on one drive") from None
    files: list[SourceFile] = []
    for path in paths:
        path_files = tree.list_path(path)
        relative_path = tree.get_relative_directory(_resolve_path(path))
        if [(*file.directory, file.name) for file in path_files[:2]] == [relative_path]:
            tree.selected_files.update(path_files)
            tree.companion_files += _list_companions(path, path_files[0])
        elif len(paths) == 1 and not path.is_dir():  # The members of a single archive need no prefix.
            tree.name = _sanitize_file_name(path.resolve().stem)
            path_files = [SourceFile(file.directory[1:], file.name, file.read_bytes) for file in path_files]
        files += path_files
    # Paths may overlap. A selected file replaces the same file of a directory.
    files_by_path = {(file.directory, file.name): file for file in (*files, *tree.selected_files)}
    tree.files = [files_by_path[key] for key in sorted(files_by_path)]
    companions = {(file.directory, file.name): file for file in tree.companion_files}
    tree.companion_files = [companions[key] for key in sorted(companions.keys() - files_by_path.keys())]
    return tree


def list_archive(content: bytes, name: str, directory: Directory) -> list[SourceFile]:
    """Return the members of a zip archive as files under `directory`. JSON members are read at once."""
    archive = ZipArchive(content, name)
    members = archive.list_members()
    _check_file_count(len(members), name)
    files = {
        member: SourceFile((*directory, *member[:-1]), member[-1], partial(archive.read_member, member))
        for member in members
        if not member[-1].startswith("._") and not any(map(_is_ignored_directory, member[:-1]))
    }
    archive.load_members([member for member, file in files.items() if file.is_json])
    return list(files.values())


def count_common_segments(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the length of the longest common prefix of two paths."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))


def _resolve_path(path: Path) -> Path:
    """Make `path` absolute. A file keeps its own name, even if it is a symbolic link."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _get_export_directory(path: Path) -> Path:
    return path.resolve() if path.is_dir() else path.parent.resolve()


def _list_companions(path: Path, selected_file: SourceFile) -> list[SourceFile]:
    def is_companion_directory(directory: Directory) -> bool:
        return directory[:-1] == selected_file.directory and directory[-1].lower() in _COMPANION_DIRECTORIES

    try:
        files = list(_walk_directory(path.parent, selected_file.directory, [], is_companion_directory))
    except PermissionError:
        return []
    return [file for file in files if file.is_json]


def _walk_directory(
    top: Path, top_directory: Directory, skipped_links: list[str], is_included: Callable[[Directory], bool] = bool
) -> Iterator[SourceFile]:
    """Yield the files under `top`. Append each relevant symbolic link that is not followed to `skipped_links`."""
    real_top = top.resolve()
    pending = [(str(top), top_directory, False)]
    followed: set[Path] = set()
    entry_count = 0
    while pending:
        path, directory, is_behind_link = pending.pop()
        path_prefix = "".join(f"{segment}/" for segment in directory)
        with os.scandir(path) as entries:
            for entry in entries:
                entry_count += 1
                name = _sanitize_file_name(entry.name)
                is_link = entry.is_symlink()
                if not (entry.is_dir(follow_symlinks=False) or (is_link and os.path.isdir(entry))):  # noqa: PTH112
                    file = SourceFile(directory, name, partial(_read_entry, entry, path_prefix + name))
                    if is_link and not file.is_json and not Path(os.path.realpath(entry)).is_relative_to(real_top):
                        if file.suffix in _CODE_SUFFIXES:
                            skipped_links.append(file.path)
                    elif not name.startswith("._"):
                        yield file
                elif _is_ignored_directory(name) or not is_included((*directory, name)):
                    continue
                elif not is_link:
                    pending.append((entry.path, (*directory, name), is_behind_link))
                else:
                    target = Path(entry.path).resolve()
                    if real_top.is_relative_to(target) or Path(path).resolve().is_relative_to(target):
                        continue  # A cycle.
                    if _is_definition_link(name, target, real_top) and not (is_behind_link and target in followed):
                        followed.add(target)
                        pending.append((entry.path, (*directory, name), True))
                    elif not target.is_relative_to(real_top):
                        skipped_links.append(path_prefix + name)
        _check_file_count(entry_count, str(top))


def _is_definition_link(name: str, target: Path, top: Path) -> bool:
    """Return whether the link `name` is a definition directory, or leads to a factory that is not under `top`."""
    if _DEFINITION_DIRECTORY.fullmatch(name):
        return True
    return not target.is_relative_to(top) and os.path.isdir(target / "pipeline")  # noqa: PTH112


def _check_file_count(entry_count: int, name: str) -> None:
    if entry_count > limits.REPOSITORY_FILES:
        raise FlowxError(f"{name}: more than the limit of {limits.REPOSITORY_FILES:,} files; pass a subdirectory")


def _read_entry(entry: os.DirEntry[str], display_path: str) -> bytes:
    if not entry.is_file(follow_symlinks=False) and not os.path.isfile(entry):  # noqa: PTH113 (it never raises)
        raise FlowxError(f"{display_path}: not a regular file, or a link to one")
    return read_bytes(entry, display_path)


def _is_ignored_directory(name: str) -> bool:
    return name.startswith(".") or name.lower() in _IGNORED_DIRECTORIES


def _sanitize_file_name(name: str) -> str:
    """Replace the undecodable bytes of a file name."""
    return name if name.isascii() else name.encode(errors="replace").decode()
