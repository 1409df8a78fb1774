"""Notebook formats and reference resolution."""

import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notebook_helpers import build_databricks_source, build_index

from flowx_rules.languages.python.cells import parse_cell
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.notebooks import NotebookIndex
from flowx_rules.loaders.repository import RepositoryIndex

FABRIC_SOURCE = """# Fabric notebook source

# METADATA ********************

# META {"dependencies": {"lakehouse": {"default_lakehouse": "id", "default_lakehouse_name": "Gold"}}}

# MARKDOWN ********************

# Title

# PARAMETERS CELL ********************

table = "a"

# CELL ********************

frozen = 1

# METADATA ********************

# META {"frozen": true}

# CELL ********************

# MAGIC %%sql
# MAGIC SELECT 1
"""


def load_notebook(name, content):
    (notebook,) = build_index({name: content}).find_by_path(name).candidates
    return notebook


def summarize_cells(notebook):
    return [(cell.number, cell.text.strip(), cell.is_parameter_cell) for cell in notebook.cells]


def test_fabric_source():
    notebook = load_notebook("Load.Notebook/notebook-content.py", FABRIC_SOURCE)
    assert summarize_cells(notebook) == [(2, 'table = "a"', True), (4, "%%sql\nSELECT 1", False)]
    assert (notebook.name, notebook.default_lakehouse) == ("Load", ("id", "Gold"))


def test_jupyter_notebook_omits_markdown_and_frozen_cells():
    cells = [
        {"cell_type": "markdown", "source": "a"},
        {"cell_type": "code", "source": ["x = 1\r\n", "y = 2"], "metadata": {"tags": ["parameters"]}},
        {"cell_type": "code", "source": "b", "metadata": {"run_control": {"frozen": True}}},
    ]
    assert summarize_cells(load_notebook("a.ipynb", json.dumps({"cells": cells}))) == [(2, "x = 1\ny = 2", True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_do_not_matter(encoding, line_end):
    source = build_databricks_source("name = 'café crème'", "%sql\nSELECT 1").replace("\n", line_end)
    expected = [(1, "name = 'café crème'", False), (2, "%sql\nSELECT 1", False)]
    assert summarize_cells(load_notebook("a.py", source.encode(encoding))) == expected


def test_databricks_archive():
    archive = io.BytesIO()
    commands = [{"position": 2, "command": "b"}, {"position": 1, "command": "a"}]
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("etl/load.python", json.dumps({"language": "python", "commands": commands}))
    (notebook,) = build_index({"all.dbc": archive.getvalue()}).find_by_path("/Shared/etl/load").candidates
    assert [cell.text for cell in notebook.cells] == ["a", "b"]


def test_longest_suffix_wins_and_only_different_code_ties():
    index = build_index({"a/load.py": "x = 1", "b/load.py": "x = 2", "a/same.py": "y", "b/same.py": "y\n"})
    assert [notebook.file for notebook in index.find_by_path("/Shared/b/load").candidates] == ["b/load.py"]
    assert len(index.find_by_path("/Shared/load").candidates) == 2
    match = index.find_by_path("/Shared/same")
    assert (len(match.candidates), match.is_by_name_alone) == (1, True)


def test_invalid_file_gives_an_error_and_no_cells():
    notebook = load_notebook("a.ipynb", '{"cells": 3}')
    assert (notebook.cells, notebook.error) == ((), "`cells` is missing or is not an array")


FRAGMENTS = [*FABRIC_SOURCE.splitlines(keepends=True), "%run", " ./a {", "%fs cp", "!ls", "\0", "\ufdd0", "%%", "\\\n"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(["", "# Databricks notebook source\n"]), st.lists(st.sampled_from(FRAGMENTS), max_size=20))
def test_any_source_parses_or_has_an_error(header, fragments):
    notebook = load_notebook("a.py", header + "".join(fragments))
    assert all(
        parse_cell(cell.text, cell.language) is not None and "\ufdd0" not in cell.text for cell in notebook.cells
    )


@pytest.mark.parametrize("source", [FABRIC_SOURCE, build_databricks_source("x = 1", "%sql\nSELECT 1")])
def test_header_with_no_break_spaces_is_recognized(source):
    variant = load_notebook("a.py", source.replace(" ", "\xa0", 3))
    assert summarize_cells(variant) == summarize_cells(load_notebook("a.py", source))


def test_configuration_past_the_limit_costs_a_warning(monkeypatch):
    monkeypatch.setattr("flowx_rules.languages.python.limits.SOURCE_LENGTH", 2)
    repository = RepositoryIndex([SourceFile((), "tables.yaml", lambda: b"source: orders")])
    assert NotebookIndex(repository).find_configuration("tables.yaml", "main.py") is None
    assert repository.warnings == {"tables.yaml: the text exceeds the limit of 2 characters; this file is not used"}


@pytest.mark.parametrize("fields", [{"cell_type": "sql"}, {"cell_type": ["code"]}, {}])
def test_cell_of_an_unknown_type_is_reported(fields):
    cells = [{"cell_type": "raw", "source": "text"}, {"source": "spark.table('a')", **fields}]
    (cell,) = load_notebook("a.ipynb", json.dumps({"cells": cells})).cells
    assert cell.number == 2
    assert parse_cell(cell.text, cell.language).cause.startswith("`cell_type` is missing or unknown")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"lib/db/__init__.py": "\n"}, "lib/db/db.py"),
        ({"lib/db/__init__.py": "from .db import connect"}, "lib/db/__init__.py"),
        ({"lib/db/__init__.py": "", "lib/db/other.py": ""}, "lib/db/__init__.py"),
    ],
)
def test_empty_package_stands_for_its_only_module_of_the_same_name(files, expected):
    index = build_index({"lib/db/db.py": "def connect(): pass", **files})
    assert index.find_module("db", "jobs/main.py", 0).file == expected
