"""Loads an export: lists its files, discovers its factories, builds their models and indexes the code."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from flowx_rules.common.formatting import truncate_list
from flowx_rules.errors import FlowxError
from flowx_rules.languages.arm.values import Object, coerce_text
from flowx_rules.loaders.code_artifacts import iter_git_artifacts
from flowx_rules.loaders.fabric_items import discover_fabric_items
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.discovery import discover_factories
from flowx_rules.loaders.factory.factories import FactoryBuilder
from flowx_rules.loaders.factory.global_parameters import resolve_global_parameters
from flowx_rules.loaders.factory.naming import assign_factory_names, choose_title
from flowx_rules.loaders.factory.raw_factory import RawFactory
from flowx_rules.loaders.factory.selection import narrow_declared_names, select_factories
from flowx_rules.loaders.factory.templates import FACTORY_NAME_PARAMETERS, read_parameter_file
from flowx_rules.loaders.factory.variable_libraries import VariableLibraries
from flowx_rules.loaders.file_tree import FileTree, SourceFile, open_tree
from flowx_rules.loaders.repository import CodeArtifact, RepositoryIndex
from flowx_rules.model import Declarations, Export, FabricItems
from flowx_rules.symbolic.slots import has_slot
lazy from flowx_rules.loaders.factory.git_parameters import GitParameterApplier
lazy from flowx_rules.loaders.source_lines import SourceLineFinder

_logger = logging.getLogger(__name__)


class LoadedRepository(NamedTuple):
    export: Export
    repository: RepositoryIndex


def read_export(path: Path, **options: Any) -> Export:
    """Return the factories at `path`, without an index of the code. `options` are those of `read_repository`."""
    return read_repository([path], no_code=True, **options).export


def read_repository(
    paths: Sequence[Path],
    *,
    parameters: Path | None = None,
    skip_invalid: bool = False,
    code: Sequence[tuple[str, Path]] = (),
    no_code: bool = False,
    factory: Sequence[str] = (),
    value_set: str | None = None,
) -> LoadedRepository:
    """Read the files, directories or zip archives at `paths` as one export.

    `parameters` is an ARM parameter file that replaces the one beside each template. Invalid definitions raise one
    FlowxError that lists them all, unless `skip_invalid` is set, which records them in `Export.skipped`. `code` holds
    more paths to index, each with its workspace prefix or "". With `no_code`, the index is empty. `factory` selects
    factories by name or path, and `value_set` selects the values of Fabric variable libraries.
    """
    display_path = ", ".join(map(str, paths))
    _logger.debug("Reading %s", display_path)
    diagnostics = LoadDiagnostics()
    parameter_values = read_parameter_file(parameters) if parameters else None
    tree = open_tree(paths)
    files, deployed_paths = _list_code_files(tree, () if no_code else code)
    for link in tree.skipped_links:
        diagnostics.add_warning(link, "symbolic link leaves the export, and is not followed; pass its target as a path")
    discovered, id_mappings = discover_factories(tree, parameter_values, diagnostics)
    for raw_factory in discovered:
        raw_factory.title = choose_title(raw_factory, tree.root.parts)
    selected = select_factories(discovered, factory, diagnostics, prefer_templates=parameters is not None)
    global_parameters = _apply_parameters(selected, discovered, tree, parameters, parameter_values or {}, diagnostics)
    if len(paths) > 1:  # Directories such as `sales/adf` and `stock/workspace` are better named by their titles.
        for raw_factory in selected:
            raw_factory.fallback_name = raw_factory.title
    names = assign_factory_names(selected)

    fabric_items = FabricItems(discover_fabric_items(files, id_mappings))
    libraries = VariableLibraries(files, fabric_items, value_set or "", diagnostics)
    factories = [
        FactoryBuilder(raw, fabric_items, libraries, diagnostics).build_factory(names[raw], global_parameters[raw])
        for raw in sorted(selected, key=names.__getitem__)
    ]
    _raise_load_errors(display_path, diagnostics, skip_invalid=skip_invalid, has_factories=bool(factories))
    get_line_finder = cache(lambda: SourceLineFinder(tree.get_file))
    export = Export(
        tuple(factories),
        diagnostics.get_skipped_files(),
        diagnostics.format_warnings(),
        root=tree.root,
        work_tree=_find_work_tree(paths, tree.root),
        line_finder=lambda file, json_path: get_line_finder().find_line(file, json_path),
        find_library_value=libraries.get_value,
    )
    if no_code:
        return LoadedRepository(export, RepositoryIndex())
    artifacts = _iter_artifacts(files, discovered, names)
    return LoadedRepository(export, RepositoryIndex(files, artifacts, fabric_items, deployed_paths))


def _apply_parameters(
    selected: list[RawFactory],
    discovered: list[RawFactory],
    tree: FileTree,
    parameter_file: Path | None,
    values: Object,
    diagnostics: LoadDiagnostics,
) -> dict[RawFactory, Declarations]:
    """Apply the `values` of `parameter_file` to the `selected` Git roots. Return each factory's global parameters."""
    factory_name = next(filter(None, (coerce_text(values.get(name)) for name in FACTORY_NAME_PARAMETERS)), "")
    for raw_factory in selected:
        narrow_declared_names(raw_factory, [factory_name])
    global_parameters = {raw: resolve_global_parameters(raw, discovered) for raw in selected}
    if parameter_file is None:
        return global_parameters
    git_roots = [raw for raw in selected if raw.export_format == "definitions"]
    applier = GitParameterApplier(values)
    named_factories = [raw for raw in selected if raw.has_name(factory_name)]
    for root in git_roots:
        if root in named_factories or not named_factories:
            applier.apply_to_definitions(root, tree)
            global_parameters[root] = applier.apply_to_global_parameters(global_parameters[root])
    if factory_name and len(selected) == len(git_roots) == 1 and not has_slot(factory_name):
        git_roots[0].declared_names, git_roots[0].title = {factory_name}, factory_name
    unapplied_names = applier.get_unapplied_names()
    if unapplied_names and not any(raw.is_template for raw in selected):
        listing = ", ".join(truncate_list(unapplied_names, 3))
        diagnostics.add_warning(parameter_file.name, f"these parameters match no property of the export: {listing}")
    return global_parameters


def _find_work_tree(paths: Sequence[Path], root: Path) -> Path | None:
    """Return the root of the Git work tree that contains `root`, unless it is one of the export `paths`."""
    work_tree = next((directory for directory in (root, *root.parents) if os.path.lexists(directory / ".git")), None)
    return None if work_tree in {path.resolve() for path in paths} else work_tree


def _list_code_files(
    tree: FileTree, code: Sequence[tuple[str, Path]]
) -> tuple[list[SourceFile], dict[SourceFile, str]]:
    """Return the files of `tree` and of the `code` paths, and the workspace path of each file under a prefix."""
    files = {(file.directory, file.name): file for file in tree.files}
    deployed_paths = {}
    for prefix, path in code:
        depth = len(tree.get_relative_directory(path.resolve()))
        for listed_file in tree.list_path(path):
            file = files.setdefault((listed_file.directory, listed_file.name), listed_file)
            if prefix:
                deployed_paths[file] = "/".join((prefix, *file.directory[depth:], file.name))
    return list(files.values()), deployed_paths


def _iter_artifacts(
    files: list[SourceFile], discovered: list[RawFactory], names: Mapping[RawFactory, str]
) -> Iterator[CodeArtifact]:
    git_roots = {raw.directory: name for raw, name in names.items() if raw.export_format == "definitions"}
    yield from iter_git_artifacts(files, git_roots)
    for raw_factory in discovered:
        # A template that duplicates a selected factory also duplicates its code.
        if raw_factory in names or not raw_factory.definitions:
            yield from (replace(artifact, factory=names.get(raw_factory, "")) for artifact in raw_factory.artifacts)


def _raise_load_errors(path: str, diagnostics: LoadDiagnostics, *, skip_invalid: bool, has_factories: bool) -> None:
    if diagnostics.errors and not skip_invalid:
        raise FlowxError(
            f"{path}: some definitions cannot be read:{diagnostics.format_errors()}\n"
            "Fix them, or pass --skip-invalid to continue without them."
        )
    if diagnostics.errors and not has_factories:
        raise FlowxError(f"{path}: no factory is left once these are skipped:{diagnostics.format_errors()}")
    if not has_factories:
        raise FlowxError(
            f"{path}: no factory found. Expected an ARM template, a Git directory of Data Factory, Synapse or Fabric, "
            "a saved list of definitions, or a zip of one of these."
        )
