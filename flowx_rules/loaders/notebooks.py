"""Resolves references to notebooks, Python modules and configuration files in the repository."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from flowx_rules.common.files import decode_source
from flowx_rules.errors import FlowxError
from flowx_rules.languages.python import limits
from flowx_rules.languages.python.host import RepositoryFile
from flowx_rules.languages.python.source import Cell, Lakehouse, Notebook, Platform
from flowx_rules.loaders import notebook_formats
from flowx_rules.loaders.file_tree import SourceFile, count_common_segments
from flowx_rules.loaders.repository import CodeArtifact, RepositoryIndex
from flowx_rules.model import Factory

_NOTEBOOK_MARKER = re.compile("notebook source")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?/|test_[^/]*$)", re.IGNORECASE)
_SOURCE_SUFFIXES = (".py", ".sql", ".scala", ".r")
_NOTEBOOK_SUFFIXES = (*_SOURCE_SUFFIXES, ".ipynb")
_CONFIGURATION_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".csv", ".txt", ".sql")
_DEFINITION_DIRECTORIES = frozenset(
    {"pipeline", "dataset", "linkedservice", "dataflow", "trigger", "notebook", "sqlscript"}
)

# The factories of one repository share what has been read.
_NOTEBOOKS_BY_REPOSITORY: WeakKeyDictionary[RepositoryIndex, dict[SourceFile | CodeArtifact, Notebook]] = (
    WeakKeyDictionary()
)


class NotebookMatch(NamedTuple):
    candidates: list[Notebook]  # Several if they tie and differ.
    is_by_name_alone: bool = False  # Only the last segment of a longer path matches.


class NotebookIndex:
    """Reads each notebook once, on demand. A file that cannot be read gives a notebook with an `error`."""

    def __init__(self, repository: RepositoryIndex, factory: Factory | None = None) -> None:
        self._repository = repository
        self._factory = factory
        self._notebooks = _NOTEBOOKS_BY_REPOSITORY.setdefault(repository, {})
        self._modules: dict[tuple[str, str, int], Notebook | None] = {}
        self._configuration_texts: dict[SourceFile, str | None] = {}

    def find_notebook(self, platform: Platform, reference: str, caller_file: str = "") -> NotebookMatch:
        """Resolve a notebook's path, name or id. `caller_file` is the notebook that runs it, if one does."""
        name = reference.rstrip("/").rpartition("/")[2].strip()
        if platform == "synapse" and (artifacts := self._repository.find_artifacts("notebook", name, self._factory)):
            return NotebookMatch(_deduplicate_notebooks(map(self.load_notebook, artifacts)))
        if platform == "fabric" and (files := self._find_fabric_files(name)):
            return NotebookMatch(_deduplicate_notebooks(map(self.load_notebook, files)))
        if platform != "databricks":
            # Teams that deploy by script keep these notebooks as Jupyter files.
            return NotebookMatch(
                _deduplicate_notebooks(map(self.load_notebook, self._repository.find_by_name(f"{name}.ipynb")))
            )
        return self.find_by_path(reference, caller_file)

    def find_by_path(self, path: str, caller_file: str = "") -> NotebookMatch:
        """Resolve a workspace path or a URL to the files that have the longest common suffix with it."""
        suffixes = ("",) if path.lower().endswith(_NOTEBOOK_SUFFIXES) else _NOTEBOOK_SUFFIXES
        is_relative = bool(caller_file) and not path.startswith("/")
        if is_relative:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(caller_file), path))
        match = self._repository.find_by_path_suffix(path, suffixes)
        if not match.files:
            match = self._archives.find_by_path_suffix(path, (".python", *_SOURCE_SUFFIXES))
        if not match.files:
            return self.find_by_similar_name(path.rpartition("/")[2])
        notebooks = [self.load_notebook(file) for file in match.files]
        # A notebook wins over a plain file of the same name, such as its DDL script.
        candidates = _deduplicate_notebooks(
            [notebook for notebook in notebooks if _has_numbered_cells(notebook)] or notebooks
        )
        return NotebookMatch(candidates, match.segment_count == 1 and not match.is_exact and not is_relative)

    def find_by_similar_name(self, name: str) -> NotebookMatch:
        """Return the notebooks whose names differ from `name` only in punctuation, spaces and letter case."""
        files = self._files_by_normalized_name.get(_normalize_name(name), ())
        notebooks = filter(_has_numbered_cells, map(self.load_notebook, files))
        return NotebookMatch(_deduplicate_notebooks(notebooks), is_by_name_alone=True)

    @cached_property
    def _files_by_normalized_name(self) -> dict[str, list[SourceFile]]:
        files: dict[str, list[SourceFile]] = {}
        for file in self._repository.find_by_suffix(*_NOTEBOOK_SUFFIXES):
            if name := _normalize_name(_get_notebook_name(file)):
                files.setdefault(name, []).append(file)
        return files

    def _find_fabric_files(self, reference: str) -> list[SourceFile]:
        items = self._repository.find_fabric_items(reference, self._factory, "Notebook")
        files = (file for item in items for file in self._repository.list_directory(item.directory))
        return [file for file in files if _is_fabric_notebook(file)]

    @cached_property
    def _archives(self) -> RepositoryIndex:
        """The members of the repository's `.dbc` archives and wheels."""
        members = []
        for archive in self._repository.find_by_suffix(".dbc", ".whl"):
            try:
                members += self._repository.open_archive(archive)
            except FlowxError as error:
                self._repository.report_unreadable_file(error)
        return RepositoryIndex(members)

    def find_module(self, name: str, importer_file: str, level: int) -> Notebook | None:
        key = (name, posixpath.dirname(importer_file), level)
        if key not in self._modules:
            self._modules[key] = self._search_module(self._repository, *key) or self._search_module(
                self._archives, *key
            )
        return self._modules[key]

    def _search_module(
        self, repository: RepositoryIndex, name: str, importer_directory: str, level: int
    ) -> Notebook | None:
        """`sys.path` is unknown, so any directory may be on it. The match that is nearest to the importer wins."""
        importer = tuple(filter(None, importer_directory.split("/")))
        parts = tuple(filter(None, name.split(".")))
        if level:
            parts = (*importer[: max(0, len(importer) - level + 1)], *parts)
        if not parts:
            return Notebook(name, importer_directory, ())
        matches = [
            (file, module_path)
            for file in (*repository.find_by_name(f"{parts[-1]}.py"), *repository.find_by_name("__init__.py"))
            if (module_path := _get_module_path(file))[-len(parts) :] == parts and (not level or module_path == parts)
        ]
        if matches:
            file, _ = max(matches, key=lambda match: (count_common_segments(match[1], importer), -len(match[1])))
            notebook = self.load_notebook(file if level else self._find_wrapped_module(repository, file) or file)
            return Notebook(name or parts[-1], notebook.file, notebook.cells, error=notebook.error)
        # A directory without `__init__.py` is a namespace package.
        directories = (file.directory for file in repository.find_by_suffix(".py"))
        is_package = any(
            directory[end - len(parts) : end] == parts
            for directory in directories
            for end in range(len(parts), len(directory) + 1)
        )
        return Notebook(name, "/".join(parts), ()) if is_package else None

    def _find_wrapped_module(self, repository: RepositoryIndex, file: SourceFile) -> SourceFile | None:
        """Return `db/db.py` if `file` is an empty `db/__init__.py`, and the package has no other module.

        Such a package exports nothing, so `import db` means the module, with the package's directory on `sys.path`.
        """
        if file.name != "__init__.py" or not file.directory or self.load_notebook(file).folded_text.strip():
            return None
        depth = len(file.directory)
        modules = [
            other
            for other in repository.find_by_suffix(".py")
            if other.directory[:depth] == file.directory and other.name != "__init__.py"
        ]
        return modules[0] if [module.stem for module in modules] == [file.directory[-1]] else None

    def find_configuration(self, path: str, caller_file: str) -> RepositoryFile | None:
        """Return the one file that has the name of `path`, and the longest common suffix with it."""
        if not path.lower().endswith(_CONFIGURATION_SUFFIXES):
            return None
        if ":" not in path and not path.startswith("/"):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(caller_file), path))
        files = self._repository.find_by_path_suffix(path).files
        texts = {
            self._read_configuration(file): file.path
            for file in reversed(files)
            if "".join(file.directory[-1:]).lower() not in _DEFINITION_DIRECTORIES
        }
        if len(texts) != 1:
            return None
        text, file_path = texts.popitem()
        return None if text is None else RepositoryFile(file_path, text)

    def _read_configuration(self, file: SourceFile) -> str | None:
        if file not in self._configuration_texts:
            try:
                self._configuration_texts[file] = _read_source(file)
            except FlowxError as error:
                self._repository.report_unreadable_file(error)
                self._configuration_texts[file] = None
        return self._configuration_texts[file]

    def list_notebooks(self) -> list[Notebook]:
        """Return every notebook of the repository, without plain Python and SQL files."""
        artifacts = map(self.load_notebook, self._repository.list_artifacts("notebook", self._factory))
        files = self._search_files(self._repository.find_by_suffix(*_NOTEBOOK_SUFFIXES), _NOTEBOOK_MARKER)
        return [notebook for notebook in (*artifacts, *files) if _has_numbered_cells(notebook)]

    def search_code(self, platform: Platform, *patterns: re.Pattern[str]) -> list[Notebook]:
        """Return the code outside tests that can run on `platform`, and whose lower-case text has any of `patterns`."""
        files = self._repository.find_by_suffix(*((".ipynb",) if platform == "synapse" else _NOTEBOOK_SUFFIXES))
        files = [
            file
            for file in files
            if not _TEST_FILE.search(file.path) and (platform == "fabric") == _is_fabric_notebook(file)
        ]
        artifacts = self._repository.list_artifacts("notebook", self._factory) if platform == "synapse" else []
        notebooks = (*map(self.load_notebook, artifacts), *self._search_files(files, *patterns))
        return [notebook for notebook in notebooks if _has_match(patterns, notebook.folded_text)]

    def _search_files(self, files: list[SourceFile], *patterns: re.Pattern[str]) -> Iterator[Notebook]:
        """Most source files are irrelevant, so one is decoded only if its bytes match an ASCII pattern."""
        for file in files:
            with suppress(FlowxError):
                is_loaded = file in self._notebooks or file.suffix == ".ipynb"
                if is_loaded or _has_match(patterns, file.read_bytes().replace(b"\0", b"").lower().decode("latin-1")):
                    yield self.load_notebook(file)

    def load_notebook(self, source: SourceFile | CodeArtifact) -> Notebook:
        if source not in self._notebooks:
            self._notebooks[source] = _load_notebook(source)
        return self._notebooks[source]


def _has_match(patterns: Iterable[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _load_notebook(source: SourceFile | CodeArtifact) -> Notebook:
    if isinstance(source, CodeArtifact):
        # A template holds many notebooks, so the name is part of the position.
        name, file = (
            source.name,
            source.file if source.file.endswith(f"/{source.name}.json") else f"{source.file}#{source.name}",
        )
    else:
        name, file = _get_notebook_name(source), source.path
    try:
        cells, lakehouse = _read_cells(source, file)
    except FlowxError as error:
        return Notebook(name, file, (), error=str(error).removeprefix(file).lstrip(": "))
    if sum(len(cell.text) for cell in cells) > limits.SOURCE_LENGTH:
        return Notebook(name, file, (), error=f"the code exceeds the limit of {limits.SOURCE_LENGTH:,} characters")
    return Notebook(name, file, tuple(cells), lakehouse)


def _read_cells(source: SourceFile | CodeArtifact, file: str) -> tuple[list[Cell], Lakehouse | None]:
    if isinstance(source, CodeArtifact):
        document = source.load_properties()
    elif any(directory.endswith(".dbc") for directory in source.directory):
        return notebook_formats.parse_archived_notebook(file, source.parse_json()), None
    elif source.suffix == ".ipynb":
        document = source.parse_json()
    else:
        return notebook_formats.parse_source_notebook(
            file, _read_source(source), notebook_formats.get_language(source.suffix)
        )
    if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
        raise FlowxError(f"{file}: `cells` is missing or is not an array")
    return notebook_formats.parse_json_notebook(file, document)


def _read_source(file: SourceFile) -> str:
    data = file.read_bytes()
    if len(data) > 4 * limits.SOURCE_LENGTH:
        raise FlowxError(f"{file.path}: the text exceeds the limit of {limits.SOURCE_LENGTH:,} characters")
    return decode_source(data, file.path)


def _get_notebook_name(file: SourceFile) -> str:
    return file.directory[-1].removesuffix(".Notebook") if _is_fabric_notebook(file) and file.directory else file.stem


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _is_fabric_notebook(file: SourceFile) -> bool:
    return file.stem.lower() == "notebook-content" or file.name.lower() == "artifact.content.ipynb"


def _has_numbered_cells(notebook: Notebook) -> bool:
    return bool(notebook.cells) and notebook.cells[0].number > 0


def _get_module_path(file: SourceFile) -> tuple[str, ...]:
    return file.directory if file.name == "__init__.py" else (*file.directory, file.stem)


def _deduplicate_notebooks(notebooks: Iterable[Notebook]) -> list[Notebook]:
    """Keep the first of the notebooks that have the same code, such as copies in two formats."""
    notebooks = list(notebooks)
    if len(notebooks) < 2:
        return notebooks
    distinct: dict[tuple[str, ...], Notebook] = {}
    for notebook in notebooks:
        lines = (line.strip() for cell in notebook.cells for line in cell.text.splitlines())
        distinct.setdefault(tuple(filter(None, lines)), notebook)
    return list(distinct.values())
