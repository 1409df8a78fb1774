"""The Excel workbook, with a sheet for each table."""

from collections.abc import Sequence
from datetime import UTC, datetime
from io import BytesIO
from itertools import batched

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from flowx_rules.common.formatting import escape_control_characters, truncate_text
from flowx_rules.reports.limits import EXCEL_MAX_CELL_CHARACTERS, EXCEL_MAX_DATA_ROWS
from flowx_rules.reports.model import ReportModel
from flowx_rules.reports.tables.catalog import build_tables
from flowx_rules.reports.tables.table import Column, Row, flatten_cell

# A fixed creation time makes the output reproducible.
_CREATION_TIME = datetime(1980, 1, 1, tzinfo=UTC)
_MAX_COLUMN_WIDTH = 70
_FILTER_BUTTON_WIDTH = 4


def render_workbook(model: ReportModel) -> bytes:
    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        title = escape_control_characters(model.analysis.export.title)
        workbook.set_properties({"title": title, "created": _CREATION_TIME})
        header_format = workbook.add_format({"bold": True, "font_color": "#FFFFFF", "bg_color": "#17203A"})
        for table in build_tables(model):
            # A table with more rows than a sheet holds continues in "Title 2".
            pages = list(batched(table.rows, EXCEL_MAX_DATA_ROWS, strict=False)) or [()]
            for number, rows in enumerate(pages, 1):
                sheet = workbook.add_worksheet(table.title if number == 1 else f"{table.title} {number}")
                _write_sheet(sheet, table.columns, rows, header_format)
    return buffer.getvalue()


def _write_sheet(sheet: Worksheet, columns: Sequence[Column], rows: Sequence[Row], header_format: Format) -> None:
    for column_index, column in enumerate(columns):
        sheet.write_string(0, column_index, column.title, header_format)
    texts: list[dict[str, str]] = [{} for _ in columns]  # Most values of a column repeat, so each is escaped once.
    for row_index, row in enumerate(rows, 1):
        for column_index, cell in enumerate(row):
            value = cell if isinstance(cell, str) else flatten_cell(cell)
            if not isinstance(value, str):
                sheet.write_number(row_index, column_index, value)
            elif value:
                if (text := texts[column_index].get(value)) is None:
                    text = truncate_text(escape_control_characters(value), EXCEL_MAX_CELL_CHARACTERS)
                    texts[column_index][value] = text
                # `write_string` stores text as text, where `write` would detect formulas and links.
                sheet.write_string(row_index, column_index, text)
    for column_index, (column, column_texts) in enumerate(zip(columns, texts, strict=True)):
        width = max([len(column.title) + _FILTER_BUTTON_WIDTH, *(len(text) + 1 for text in column_texts.values())])
        sheet.set_column(column_index, column_index, min(width, _MAX_COLUMN_WIDTH))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), len(columns) - 1)
