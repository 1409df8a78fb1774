"""Facts about the notebooks of the repository."""

from collections.abc import Iterator

from flowx_rules.datalog import Facts, Row
from flowx_rules.loaders.repository import RepositoryIndex
lazy from flowx_rules.loaders.notebooks import NotebookIndex


def build_notebook_facts(repository: RepositoryIndex) -> Facts:
    def iter_notebooks() -> Iterator[Row]:
        for notebook in NotebookIndex(repository).list_notebooks():
            yield notebook.name, notebook.file

    return {"notebook": iter_notebooks}
