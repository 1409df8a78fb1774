"""Extracts the SQL with which notebooks fill control tables. The Python around it is not interpreted."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
lazy import ast

from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.repository import CodeArtifact, RepositoryIndex
from flowx_rules.symbolic.slots import compute_digest, has_slot, make_slot
lazy from flowx_rules.languages.python.cells import PythonCode, SqlCode, parse_cell
lazy from flowx_rules.languages.python.source import Notebook
lazy from flowx_rules.languages.sql import SparkStatement, parse_spark_sql
lazy from flowx_rules.languages.sql.sqlcmd import SqlScript
lazy from flowx_rules.loaders.notebooks import NotebookIndex

_SETUP_NAME = re.compile(r"set_?up|deploy|seed|bootstrap|(?<![a-z])init(?!_*\.py)", re.IGNORECASE)
_SAMPLE_PATH = re.compile(
    r"(?<![a-z])(?:test|fixture|sample|example|demo|mock|dummy|scratch|sandbox|tutorial)s?(?![a-z])"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEED_STATEMENT = re.compile(
    r"\s*+(?:(?:INSERT\s+(?:INTO|OVERWRITE)|MERGE\s+INTO|EXEC(?:UTE)?|DECLARE\s+@)\b"
    r"|(?:CREATE\s+(?:OR\s+REPLACE\s+)?|TRUNCATE\s+|DROP\s+)TABLE\b"
    r"|USE\s++(?:(?:DATABASE|SCHEMA)\s++)?[^\s;]++[\s;]*+\Z)",
    re.IGNORECASE,
)
_USE_STATEMENT = re.compile(
    r"(?:^|;)[ \t]*+(USE\s++(?!CATALOG\s)(?:(?:DATABASE|SCHEMA)\s++)?[^\s;]++)", re.IGNORECASE | re.MULTILINE
)
_TEMPLATE_FIELD = re.compile(r"\$?\{[\w.]*\}|%(?:\(\w+\))?[sd]\b")
# This pattern is applied to lower-case code.
_INSERT_KEYWORDS = re.compile(r"insert\s+(?:into|overwrite)|merge\s+into")
_VALUES_KEYWORD = re.compile(r"\bVALUES\b", re.IGNORECASE)
_IF_NOT_EXISTS = re.compile(r"\bIF\s+NOT\s+EXISTS\b", re.IGNORECASE)
_OVERWRITE = re.compile(r"\bINSERT\s+OVERWRITE\b", re.IGNORECASE)


class _SparkTables(NamedTuple):
    """The last name parts of the tables that one notebook changes."""

    created: set[str]
    filled: set[str]  # It inserts literal rows.
    emptied: set[str]  # No row of an earlier run remains.


def list_setup_scripts(repository: RepositoryIndex) -> list[SqlScript]:
    """Return one script for each SQL cell or SQL string in the notebooks whose names indicate setup code."""
    sources: list[SourceFile | CodeArtifact] = [
        file for file in repository.find_by_suffix(".ipynb", ".py") if _SETUP_NAME.search(_get_notebook_name(file))
    ]
    sources += (artifact for artifact in repository.list_artifacts("notebook") if _SETUP_NAME.search(artifact.name))
    return [
        script
        for notebook in map(NotebookIndex(repository).load_notebook, sources)
        if not _is_build_script(notebook) and not notebook.name.lower().startswith("test_")
        for script in _build_scripts(notebook.file, _iter_notebook_sql(notebook))
    ]


def list_spark_seed_scripts(notebooks: Iterable[Notebook], is_run: Callable[[Notebook], bool]) -> list[SqlScript]:
    """Return the statements that fill each Spark table that one of `notebooks` creates and gives literal rows.

    If `is_run` says that an activity runs that notebook, it must empty the table first, or its rows record runs.
    """
    statements = {
        notebook: [*parse_spark_sql(text) for text in _iter_notebook_sql(notebook, is_spark_only=True)]
        for notebook in notebooks
        if not _is_build_script(notebook) and not _SAMPLE_PATH.search(_WORD_BOUNDARY.sub("_", notebook.file).lower())
    }
    seeded_names: dict[Notebook, set[str]] = {}
    for notebook in statements:
        created, filled, emptied = _find_spark_tables(statements[notebook])
        seeded_names[notebook] = created & filled & emptied if is_run(notebook) else created & filled
    all_names = {*names for names in seeded_names.values()}
    scripts: list[SqlScript] = []
    # An insert without a column list needs the table's definition, so the notebooks that have one come first.
    for notebook in sorted(statements, key=lambda notebook: not seeded_names[notebook]):
        texts = [
            statement.text
            for statement in statements[notebook]
            if statement.references.namespace or not all_names.isdisjoint(_get_changed_names(statement))
        ]
        scripts += _build_scripts(notebook.file, texts) if all_names else ()
    return scripts


def search_inserting_notebooks(index: NotebookIndex) -> list[Notebook]:
    """Return the Databricks notebooks and Python files that may insert rows. SQL files are seed scripts already."""
    notebooks = index.search_code("databricks", _INSERT_KEYWORDS)
    return [notebook for notebook in notebooks if not notebook.file.lower().endswith(".sql")]


def _find_spark_tables(statements: Iterable[SparkStatement]) -> _SparkTables:
    tables = _SparkTables(set(), set(), set())
    for statement in statements:
        references, text, names = statement.references, statement.text, _get_changed_names(statement)
        if references.created:
            tables.created.update(names)
        if not references.reads and not has_slot(text) and _VALUES_KEYWORD.search(text):
            tables.filled.update(names)
        if (references.created and not _IF_NOT_EXISTS.search(text)) or references.clears or _OVERWRITE.search(text):
            tables.emptied.update(names)
    return tables


def _get_changed_names(statement: SparkStatement) -> set[str]:
    references = statement.references
    created = [references.created.name] if references.created and references.created.kind == "table" else []
    targets = (*references.writes, *references.clears, *created)
    return {target[-1] for target in targets if isinstance(target, tuple)}


def _is_build_script(notebook: Notebook) -> bool:
    """Return whether `notebook` is the `setup.py` of a package, which is a plain file without numbered cells."""
    return notebook.file.rpartition("/")[2] == "setup.py" and not any(cell.number for cell in notebook.cells)


def _get_notebook_name(file: SourceFile) -> str:
    return "".join(file.directory[-1:]) if file.stem == "notebook-content" else file.name


def _build_scripts(file: str, texts: Iterable[str]) -> Iterator[SqlScript]:
    """Yield a script for each of `texts`. It starts with the last `USE` statement of the texts before it."""
    prefix = ""
    for text in texts:
        yield SqlScript(file, partial(str, prefix + text))
        if use_statements := _USE_STATEMENT.findall(text):
            prefix = f"{use_statements[-1]};\n"


def _iter_notebook_sql(notebook: Notebook, *, is_spark_only: bool = False) -> Iterator[str]:
    for cell in notebook.cells:
        for text in _iter_sql_texts(cell.text, cell.language, is_spark_only=is_spark_only):
            yield _replace_template_fields(text, notebook.file)


def _iter_sql_texts(text: str, language: str, *, is_spark_only: bool) -> Iterator[str]:
    code = parse_cell(text, language)
    if isinstance(code, SqlCode):
        yield code.text
    pending: list[ast.AST] = list(reversed(code.statements)) if isinstance(code, PythonCode) else []
    while pending:
        node = pending.pop()
        match node:
            case ast.Call(func=ast.Name(id="print")) | ast.FunctionDef() | ast.ClassDef():
                continue  # A function may be called any number of times, or never.
            case ast.Call(func=ast.Attribute(attr=method)) if is_spark_only and method.startswith("exec"):
                continue  # The statement goes to another database.
            case ast.Constant(value=str()) | ast.JoinedStr():
                if _SEED_STATEMENT.match(string := _render_string(node)):
                    yield string
            case _:
                pending += reversed(list(ast.iter_child_nodes(node)))


def _render_string(node: ast.expr) -> str:
    """Return the text of a string literal, with a slot for each field of an f-string."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_render_string, node.values))
    if isinstance(node, ast.Constant):
        return str(node.value)
    return make_slot(f"field#{compute_digest(ast.dump(node, include_attributes=True))}")


def _replace_template_fields(text: str, file: str) -> str:
    """Replace the fields that `format`, `%` or a widget fills with slots."""
    return _TEMPLATE_FIELD.sub(lambda field: make_slot(f"field#{compute_digest(file + field[0])}"), text)
