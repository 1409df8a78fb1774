"""The interface through which analyzed code sees the repository and the factory."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from flowx_rules.languages.python.effects import Connection, Reference
from flowx_rules.languages.python.source import Notebook, Platform
from flowx_rules.languages.python.values import FunctionNode


class RepositoryFile(NamedTuple):
    file: str
    text: str


class SeedRows(NamedTuple):
    files: Sequence[str]
    rows: list[dict[str, Any]]


class Host(Protocol):
    platform: Platform
    # The functions that proved expensive on unknown arguments and access no data. Runs add to it.
    skipped_functions: set[FunctionNode]

    def find_notebooks(self, path: str, caller_file: str) -> list[Notebook]:
        """Return the notebook that `path` names. Several are returned if candidates tie and differ."""

    def find_module(self, name: str, importer_file: str, level: int) -> Notebook | None:
        """Return a module or package of the repository. `level` counts the leading dots of a relative import."""

    def find_file(self, path: str, caller_file: str) -> RepositoryFile | None:
        """Return the configuration file in the repository that corresponds to the run-time `path`."""

    def find_seed_rows(self, reference: Reference) -> SeedRows | None:
        """Return the rows that the repository seeds for a table or query."""

    def get_library_variable(self, library: str, name: str, caller_file: str) -> Any:
        """Return a variable of a Fabric variable library, as a pipeline value."""

    def describe_linked_service(self, name: str) -> Connection | None:
        """Return the address of a linked service, without credentials."""
