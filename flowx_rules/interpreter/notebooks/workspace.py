"""The notebooks of one factory on one platform: runs them, caches the results, and answers their look-ups."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.notebooks.stores import get_factory_stores, has_known_server
from flowx_rules.interpreter.parameters import make_library_value
from flowx_rules.interpreter.seed_lookup import query_seed_rows
from flowx_rules.languages.pipeline_expressions.values import Value, compute_fingerprint
from flowx_rules.languages.python import limits
from flowx_rules.languages.python.effects import (
    Connection,
    DatabaseQuery,
    Effects,
    PathReference,
    Reference,
    TableReference,
)
from flowx_rules.languages.python.host import RepositoryFile, SeedRows
from flowx_rules.languages.python.runner import analyze_notebook
from flowx_rules.languages.python.source import Notebook, Platform
from flowx_rules.languages.python.values import FunctionNode
from flowx_rules.loaders.notebooks import NotebookIndex
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.locations import kinds
from flowx_rules.model import Factory, LibraryVariable
from flowx_rules.model import Reference as ServiceReference
from flowx_rules.symbolic.slots import compute_digest, has_slot
lazy from flowx_rules.loaders.seeds.database import query_statement_rows

# These patterns are applied to lower-case code.
_MOUNT_CALL = re.compile(r"mount\s*\(|external\s+volume")
_FUNCTION_DEFINITION = re.compile(r"def\s+(\w*mount\w*)")
_LITERAL_INSERT = re.compile(
    r"insert\s+(?:into|overwrite)\s+(?:table\s+)?(?:[^\s(]*\.)?`?(\w+)`?\s*(?:\([^()]*\)\s*)?"
    r"""values\s*\(\s*['"\d](?!\{)"""
)
_WORD = re.compile(r"\w+")

type _EffectCache = dict[tuple[Notebook, str], Effects]
# Columns and arguments need another interpretation of the factory, which reuses the runs of the first.
_EFFECTS_BY_REPOSITORY: WeakKeyDictionary[RepositoryIndex, dict[tuple[Factory, Platform], _EffectCache]] = (
    WeakKeyDictionary()
)


class Workspace:
    """Implements the `Host` protocol."""

    def __init__(self, context: FactoryContext, platform: Platform) -> None:
        self.platform = platform
        self.skipped_functions: set[FunctionNode] = set()
        self.context = context
        self.index = get_notebook_index(context)
        self.stores = get_factory_stores(context)
        effects_by_workspace = _EFFECTS_BY_REPOSITORY.setdefault(context.external_inputs.repository, {})
        self._effects = effects_by_workspace.setdefault((context.factory, platform), {})
        self._seed_statements: dict[str, list[tuple[str, str]]] = {}
        self._truncated_notebooks: set[Notebook] = set()

    def run_notebook(
        self, notebook: Notebook, arguments: Mapping[str, Value] = frozendict(), command_line: Sequence[Value] = ()
    ) -> Effects:
        fingerprint = compute_fingerprint([dict(arguments), list(command_line)])
        if (effects := self._effects.get((notebook, fingerprint))) is None:
            label = f"{notebook.name}#{compute_digest(notebook.file + fingerprint)}"
            # Otherwise a loop in the pipeline would multiply the time that a runaway notebook takes.
            step_limit = limits.STEPS_AFTER_TRUNCATION if notebook in self._truncated_notebooks else limits.STEPS
            effects = analyze_notebook(notebook, self, label, arguments, command_line, step_limit)
            self._effects[notebook, fingerprint] = effects
            if effects.is_truncated:
                self._truncated_notebooks.add(notebook)
        return effects

    @cached_property
    def mounts(self) -> dict[str, dict[str, str]]:
        """For each mount point that any code in the repository creates, the file that defines each source."""
        if self.platform != "databricks":
            return {}  # Elsewhere a mount lasts only as long as the session that creates it.
        notebooks = self.index.search_code(self.platform, _MOUNT_CALL)
        helper_names = {name for notebook in notebooks for name in _FUNCTION_DEFINITION.findall(notebook.folded_text)}
        if helper_names:
            notebooks += self.index.search_code(self.platform, re.compile(rf"\b(?:{'|'.join(sorted(helper_names))})\("))
        mounts: dict[str, dict[str, str]] = {}
        for notebook in notebooks:
            for mount_point, source in self.run_notebook(notebook).mounts.items():
                if "://" in source and not has_slot(mount_point):
                    mounts.setdefault(mount_point, {}).setdefault(source, notebook.file)
        return mounts

    def find_notebooks(self, path: str, caller_file: str) -> list[Notebook]:
        return self.index.find_notebook(self.platform, path, caller_file).candidates

    def find_module(self, name: str, importer_file: str, level: int) -> Notebook | None:
        return self.index.find_module(name, importer_file, level)

    def find_file(self, path: str, caller_file: str) -> RepositoryFile | None:
        return self.index.find_configuration(path, caller_file)

    def find_seed_rows(self, reference: Reference) -> SeedRows | None:
        if isinstance(reference, TableReference):
            return self._query_spark_seeds(f"SELECT * FROM {'.'.join(reference.name)}")
        if isinstance(reference, PathReference):
            return None
        query = reference.text if isinstance(reference, DatabaseQuery) else f"SELECT * FROM {reference.name}"
        if reference.connection.connector == "spark":
            return self._query_spark_seeds(query)
        seed = query_seed_rows(self.context, self.stores.resolve_connection(reference.connection).store, query)
        return None if seed is None else SeedRows(seed.files, seed.build_records())

    def _query_spark_seeds(self, query: str) -> SeedRows | None:
        """Answer `query` from the rows that set-up code inserts into Spark tables."""
        words = set(_WORD.findall(query.lower()))
        statements = [*self._load_seed_statements(name) for name in sorted(words & self._seed_notebooks.keys())]
        seed = query_statement_rows(tuple(statements), query) if statements else None
        return None if seed is None else SeedRows(seed.files, seed.build_records())

    @cached_property
    def _seed_notebooks(self) -> dict[str, list[Notebook]]:
        """The code that inserts literal rows, by the name of the table."""
        notebooks: dict[str, list[Notebook]] = {}
        for notebook in self.index.search_code(self.platform, _LITERAL_INSERT):
            for name in set(_LITERAL_INSERT.findall(notebook.folded_text)):
                notebooks.setdefault(name, []).append(notebook)
        return notebooks

    def _load_seed_statements(self, table_name: str) -> list[tuple[str, str]]:
        if table_name not in self._seed_statements:
            self._seed_statements[table_name] = []  # The set-up code may read the table too.
            runs = [(notebook.file, self.run_notebook(notebook)) for notebook in self._seed_notebooks[table_name]]
            self._seed_statements[table_name] = [
                (file, text)
                for file, effects in runs
                for text, name in effects.seed_statements.items()
                if name == table_name
            ]
        return self._seed_statements[table_name]

    def get_library_variable(self, library: str, name: str, caller_file: str) -> Value:
        find_value = self.context.export.find_library_value
        return make_library_value(
            LibraryVariable(library, name, find_value(library, name, caller_file) if find_value else None)
        )

    def describe_linked_service(self, name: str) -> Connection | None:
        if name.casefold() not in self.context.factory.linked_services:
            return None
        store = self.stores.resolve_service(ServiceReference(name))
        if not has_known_server(store):
            return None
        host = store.server.partition("://")[2]
        address = f"https://{host}/" if store.kind.scheme == kinds.LAKE.scheme else host
        return Connection(address, name, database=store.known_database)


def get_notebook_index(context: FactoryContext) -> NotebookIndex:
    return context.get_cached(NotebookIndex, lambda: NotebookIndex(context.external_inputs.repository, context.factory))


def get_workspace(context: FactoryContext, platform: Platform) -> Workspace:
    return context.get_cached((Workspace, platform), lambda: Workspace(context, platform))
