"""Splits each notebook format into cells: Jupyter and Synapse JSON, Databricks and Fabric source, and plain files."""

import json
import re
from collections.abc import Iterator

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.languages.python.source import Cell, Lakehouse, remove_slot_delimiters

_LANGUAGES_BY_NAME = {
    **dict.fromkeys(("sql", "sparksql", "hql"), "sql"),
    **dict.fromkeys(("scala", "spark"), "Scala"),
    **dict.fromkeys(("r", "sparkr"), "R"),
    **dict.fromkeys(("csharp", "c#"), "C#"),
}
_TEXT_CELL_TYPES = ("markdown", "raw", "heading")
# The parser reports a cell in a language that it does not know as "<language> code is not analyzed".
_UNKNOWN_CELL_LANGUAGE = "`cell_type` is missing or unknown, so the cell's"
_COMMENT = r"(?:#|--|//)"
DATABRICKS_HEADER = re.compile(rf"\s*{_COMMENT}\sDatabricks\snotebook\ssource", re.IGNORECASE)
_DATABRICKS_SEPARATOR = re.compile(rf"(?m)^{_COMMENT} COMMAND -{{5,}}[ \t]*$")
_FABRIC_HEADER = re.compile(rf"\s*{_COMMENT}\s(?:Fabric|Synapse\sAnalytics)\snotebook\ssource", re.IGNORECASE)
_FABRIC_SEPARATOR = re.compile(rf"(?m)^{_COMMENT} (CELL|PARAMETERS CELL|MARKDOWN|METADATA) \*{{5,}}[ \t]*$")
_MAGIC_PREFIX = re.compile(rf"(?m)^{_COMMENT} MAGIC(?: |$)")
_METADATA_PREFIX = re.compile(rf"(?m)^{_COMMENT} META ?")
_HEADER_LINE = re.compile(rf"(?m)^{_COMMENT}[ \xa0](?:Databricks\snotebook\ssource|DBTITLE \d).*")
_CONFIGURED_LAKEHOUSE = re.compile(r'%%configure.*?"defaultLakehouse"\s*:\s*\{\s*"name"\s*:\s*"([^"]+)"', re.DOTALL)


def get_language(name: Json) -> str:
    """Return the language that a file extension or a kernel's language `name` stands for."""
    return _LANGUAGES_BY_NAME.get(str(name).lower().removeprefix("."), "python")


def parse_json_notebook(file: str, document: Json) -> tuple[list[Cell], Lakehouse | None]:
    """Return the code cells and the default lakehouse of a Jupyter document or of a Synapse notebook's properties."""
    metadata = get_object(document, "metadata")
    language = get_language(
        get_object(metadata, "application/vnd.databricks.v1+notebook").get("language")
        or get_object(metadata, "language_info").get("name")
        or get_object(metadata, "kernelspec").get("language")
    )
    cells = []
    for number, cell in enumerate(get_objects(get_object(document).get("cells")), 1):
        cell_metadata = get_object(cell, "metadata")
        cell_type = cell.get("cell_type")
        if cell_type in _TEXT_CELL_TYPES or get_object(cell_metadata, "run_control").get("frozen") is True:
            continue
        tags = cell_metadata.get("tags")
        is_parameter_cell = isinstance(tags, list) and "parameters" in tags
        cell_language = language if cell_type == "code" else _UNKNOWN_CELL_LANGUAGE
        cells.append(Cell(file, number, 1, _join_source(cell.get("source")), cell_language, is_parameter_cell))
    return cells, _find_lakehouse(metadata, cells)


def _join_source(source: Json) -> str:
    text = "".join(line for line in source if isinstance(line, str)) if isinstance(source, list) else source
    return _normalize_text(text) if isinstance(text, str) else ""


def _normalize_text(text: str) -> str:
    return remove_slot_delimiters(text).replace("\r\n", "\n").replace("\r", "\n")


def _find_lakehouse(metadata: Json, cells: list[Cell]) -> Lakehouse | None:
    for cell in cells[:3]:
        if configured := _CONFIGURED_LAKEHOUSE.match(cell.text.lstrip()):
            return Lakehouse("", configured[1])
    settings = get_object(metadata, "dependencies", "lakehouse") or get_object(metadata, "trident", "lakehouse")
    lakehouse = Lakehouse(
        str(settings.get("default_lakehouse") or ""), str(settings.get("default_lakehouse_name") or "")
    )
    return lakehouse if any(lakehouse) else None


def parse_archived_notebook(file: str, document: Json) -> list[Cell]:
    """Return the cells of a member of a Databricks `.dbc` archive."""
    commands = [
        command
        for command in get_objects(get_object(document).get("commands"))
        if isinstance(command.get("position"), (int, float))
    ]
    language = get_language(get_object(document).get("language"))
    commands.sort(key=lambda command: command["position"])
    return [
        Cell(file, number, 1, _join_source(command.get("command")), language)
        for number, command in enumerate(commands, 1)
    ]


def parse_source_notebook(file: str, text: str, language: str) -> tuple[list[Cell], Lakehouse | None]:
    """Return the code cells and the default lakehouse of a source file. A plain file is one cell."""
    text = _normalize_text(text)
    if _FABRIC_HEADER.match(text):
        return _parse_fabric_source(file, text, language)
    if not DATABRICKS_HEADER.match(text):
        return [Cell(file, 0, 1, text, language)], None
    sections = _iter_sections(_DATABRICKS_SEPARATOR, _HEADER_LINE.sub("", text))
    return [
        Cell(file, number, line, _MAGIC_PREFIX.sub("", body), language)
        for number, (_, line, body) in enumerate(sections, 1)
    ], None


def _iter_sections(separator: re.Pattern[str], text: str) -> Iterator[tuple[str, int, str]]:
    """Yield the kind, the first line and the text of each section. The first section has no kind."""
    kind, line, start = "", 1, 0
    for match in separator.finditer(text):
        yield kind, line, text[start : match.start()]
        line += text.count("\n", start, match.end())
        kind, start = match[match.lastindex or 0], match.end()
    yield kind, line, text[start:]


def _parse_fabric_source(file: str, text: str, language: str) -> tuple[list[Cell], Lakehouse | None]:
    cells: list[Cell] = []
    notebook_metadata: Json = None
    number = 0
    for kind, line, body in _iter_sections(_FABRIC_SEPARATOR, text):
        if kind == "METADATA":
            metadata = _parse_metadata(body)
            if number == 0:
                notebook_metadata = metadata
                is_warehouse_notebook = get_object(metadata, "kernel_info").get("name") == "sqldatawarehouse"
                language = "T-SQL" if is_warehouse_notebook else language
            elif metadata.get("frozen") is True and cells and cells[-1].number == number:
                cells.pop()
        elif kind:
            number += 1
            if kind != "MARKDOWN":
                cells.append(Cell(file, number, line, _MAGIC_PREFIX.sub("", body), language, kind == "PARAMETERS CELL"))
    return cells, _find_lakehouse(notebook_metadata, cells)


def _parse_metadata(text: str) -> Json:
    try:
        return get_object(json.loads(_METADATA_PREFIX.sub("", text)))
    except ValueError, RecursionError:
        return {}
