"""Runs notebook code against a small in-memory repository."""

from flowx_rules.languages.python.effects import Connection, DatabaseQuery, DatabaseTable, TableReference
from flowx_rules.languages.python.host import SeedRows
from flowx_rules.languages.python.runner import analyze_notebook
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.notebooks import NotebookIndex
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.symbolic.rendering import render_shape


def build_databricks_source(*cells):
    bodies = ["\n".join(f"# MAGIC {line}" for line in cell.split("\n")) if cell[:1] == "%" else cell for cell in cells]
    return "# Databricks notebook source\n" + "\n\n# COMMAND ----------\n\n".join(bodies) + "\n"


def build_index(files):
    def build_file(path, content):
        *directory, name = path.split("/")
        return SourceFile(tuple(directory), name, lambda: content if isinstance(content, bytes) else content.encode())

    return NotebookIndex(RepositoryIndex(build_file(path, content) for path, content in files.items()))


class MemoryHost:
    platform = "databricks"

    def __init__(self, index, seed_rows):
        self.skipped_functions = set()
        self.index = index
        self.find_module = index.find_module
        self.find_file = index.find_configuration
        self.seed_rows = seed_rows

    def find_notebooks(self, path, caller_file):
        return self.index.find_by_path(path, caller_file).candidates

    def find_seed_rows(self, reference):
        rows = self.seed_rows.get(format_reference(reference))
        return rows and SeedRows(["seed.sql"], rows)

    def describe_linked_service(self, name):
        return Connection("https://lake.dfs.core.windows.net/", name) if name == "Lake" else None


def format_reference(reference):
    if isinstance(reference, TableReference):
        return render_shape(".".join(reference.name))
    if isinstance(reference, DatabaseTable):
        return render_shape(f"db:{reference.name}")
    return render_shape(f"sql:{reference.text}" if isinstance(reference, DatabaseQuery) else reference.path)


class NotebookResult:
    def __init__(self, effects):
        self.effects = effects
        self.reads, self.writes = self.list_names("read"), self.list_names("write")
        self.gaps = [cause for cause, _ in effects.gaps]
        self.transfers = {
            (tuple(sorted(map(format_reference, transfer.reads))), format_reference(transfer.write))
            for transfer in effects.transfers
        }

    def list_names(self, expected_kind):
        return sorted({format_reference(name) for kind, name in self.effects.accesses if kind == expected_kind})


def run_cells(*cells, files=None, arguments=None, seed_rows=None, **options):
    index = build_index({"jobs/main.py": build_databricks_source(*cells), **(files or {})})
    (notebook,) = index.find_by_path("/jobs/main").candidates
    host = MemoryHost(index, seed_rows or {})
    return NotebookResult(analyze_notebook(notebook, host, "main", arguments or {}, **options))
