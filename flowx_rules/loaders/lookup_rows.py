"""Reads a Lookup's rows from CSV or JSON, in the formats that query tools and spreadsheets save."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from flowx_rules import limits
from flowx_rules.common import files
from flowx_rules.common.json_access import Json
from flowx_rules.common.jsonc import parse_json
from flowx_rules.errors import FlowxError

type Row = dict[str, Json]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_JSON_LINES_START = re.compile(r"\s*\{.*\}[ \r]*\n\s*\{")
_BETWEEN_JSON_LINES = re.compile(r"\}(?=[ \r]*\n\s*\{)")

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 100
_DIRECTIVE = re.compile(r'"?(?:sep=(?P<separator>[^"\n])|#TYPE [^\n]*)"?[,;\t| ]*(?=\n)', re.IGNORECASE)
_HEADER_UNDERLINE = re.compile(r"[-+ ]+")
_FIXED_WIDTH_UNDERLINE = re.compile(r"-+(?: +-+)+")
_TRAILER = re.compile(r"\(\d+ rows?(?:\(s\))?(?: affected)?\)|Completion time: .*")
_QUOTING_ADVICE = "put quotes around cells that contain a separator or a line break, or save the rows as JSON"


class _CsvRecord(NamedTuple):
    line: int
    cells: list[str]

    @property
    def nonempty_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_rows(path: Path, columns: Collection[str] = ()) -> list[Row]:
    """Read a Lookup's rows. CSV cells stay text, except that `NULL` is None.

    `columns` are names that the pipeline reads from the rows, in any letter case. They identify the header
    row, and a file that has none of them is rejected.
    """
    return parse_rows(files.read_bytes(path), str(path), columns)


def parse_rows(data: bytes, path: str, columns: Collection[str]) -> list[Row]:
    """Parse the content `data` of the file at `path`, as `read_rows` does."""
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise FlowxError(f"{path}: this is an Excel workbook or a zip file; save the sheet as CSV UTF-8")
    text = io.StringIO(files.decode_source(data, path), newline=None).read()
    if not text.strip():
        raise FlowxError(f"{path}: the file is empty; for a Lookup that returns no rows, write `[]`")
    is_json = _JSON_START.match(text) or path.lower().endswith((".json", ".jsonl"))
    rows = list(islice((_iter_json_rows if is_json else _iter_csv_rows)(path, text, columns), limits.LOOKUP_ROWS + 1))
    if len(rows) > limits.LOOKUP_ROWS:
        raise FlowxError(f"{path}: more than the limit of {limits.LOOKUP_ROWS:,} rows")
    if rows and columns and not _count_known_columns({name for row in rows for name in row}, columns):
        raise FlowxError(f"{path}: {_format_missing_columns(columns)}; save the result of the Lookup's own query")
    return rows


def _count_known_columns(names: Collection[str], columns: Collection[str]) -> int:
    return len({name.casefold() for name in names} & {column.casefold() for column in columns})


def _format_missing_columns(columns: Collection[str]) -> str:
    return f"no row names a column that the pipeline reads ({', '.join(sorted(columns))})"


def parse_json_lines(text: str, path: str) -> Json:
    """Parse a JSON document, or one object on each line as an array."""
    if _JSON_LINES_START.match(text):
        text = "[" + _BETWEEN_JSON_LINES.sub("},", text) + "]"
    return parse_json(text, path)


def _iter_json_rows(path: str, text: str, columns: Collection[str]) -> Iterator[Row]:
    for row_number, row in enumerate(_unwrap_rows(parse_json_lines(text, path), columns), 1):
        if not isinstance(row, dict):
            raise FlowxError(f'{path}: row {row_number} is not an object such as {{"column": "value"}}')
        yield row


def _unwrap_rows(document: Json, columns: Collection[str]) -> list[Json]:
    """Find the rows in a list, a Lookup's output, the result of `FOR JSON ... ROOT`, or a single row."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        members = {name.casefold(): value for name, value in document.items()}
        if "firstrow" in members:
            return [members["firstrow"]] if members["firstrow"] else []
        if "count" in members and isinstance(members.get("value"), list):
            return list(members["value"])
        match list(members.values()):
            case [[dict(), *_] | [] as rows] if not _count_known_columns(members, columns):
                return list(rows)
    return [document]


def _iter_csv_rows(path: str, text: str, columns: Collection[str]) -> Iterator[Row]:
    separators = _SEPARATORS
    if directive := _DIRECTIVE.match(text):
        separators, text = directive["separator"] or separators, text[directive.end() :]
    text = _convert_fixed_width_to_tsv(text)
    samples = {separator: _sample_records(path, text, separator) for separator in separators}
    separator, header = (
        _find_header_by_names(path, samples, columns) if columns else _find_header_by_shape(path, samples)
    )
    names = _get_column_names(path, header)
    body = (record for record in _iter_records(path, text, separator) if record.line > header.line)
    for record in _iter_data_records(path, body):
        if len(record.cells) <= max(names) or any(record.cells[max(names) + 1 :]):
            raise FlowxError(
                f"{path}:{record.line}: the header on line {header.line} has {max(names) + 1} columns, "
                f"but this row has {len(record.cells)}; {_QUOTING_ADVICE}"
            )
        yield {name: None if record.cells[index] == "NULL" else record.cells[index] for index, name in names.items()}


def _convert_fixed_width_to_tsv(text: str) -> str:
    """Convert sqlcmd's fixed-width columns to TSV. The header's underline gives the column boundaries."""
    first_lines = text.split("\n", _HEADER_SEARCH_ROWS)[:_HEADER_SEARCH_ROWS]
    underline = next((line for line in first_lines if _FIXED_WIDTH_UNDERLINE.fullmatch(line.strip())), None)
    if underline is None:
        return text
    spans = list(pairwise([0, *(gap.end() for gap in re.finditer("(?<=-) +(?=-)", underline)), None]))
    aligned = io.StringIO()
    csv.writer(aligned, delimiter="\t", lineterminator="\n").writerows(
        [line] if _TRAILER.match(line) else [line[start:end] for start, end in spans] for line in text.split("\n")
    )
    return aligned.getvalue()


def _iter_records(path: str, text: str, separator: str) -> Iterator[_CsvRecord]:
    """Yield the records that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ", strict=True)
    line = 1
    try:
        for cells in reader:
            if (record := _CsvRecord(line, [cell.strip() for cell in cells])).nonempty_cells:
                yield record
            line = reader.line_num + 1
    except csv.Error as error:
        raise FlowxError(f"{path}:{line}: not valid CSV ({error}); check the quotes in this row") from None


def _sample_records(path: str, text: str, separator: str) -> list[_CsvRecord]:
    sample: list[_CsvRecord] = []
    with suppress(FlowxError):  # The wrong `separator` causes quoting errors.
        sample.extend(islice(_iter_records(path, text, separator), _HEADER_SEARCH_ROWS))
    return sample


def _find_header_by_names(
    path: str, samples: dict[str, list[_CsvRecord]], columns: Collection[str]
) -> tuple[str, _CsvRecord]:
    candidates = [
        (separator, record)
        for separator, sample in samples.items()
        for record in sample
        if _count_known_columns(record.cells, columns)
    ]
    if not candidates:
        raise FlowxError(
            f"{path}: {_format_missing_columns(columns)}; add a header row. SSMS writes one only with "
            '"Include column headers when copying or saving the results" (Tools > Options > Query Results)'
        )
    return max(
        candidates,
        key=lambda candidate: (_count_known_columns(candidate[1].cells, columns), len(candidate[1].nonempty_cells)),
    )


def _find_header_by_shape(path: str, samples: dict[str, list[_CsvRecord]]) -> tuple[str, _CsvRecord]:
    split_rows = {separator: sum(len(record.cells) > 1 for record in sample) for separator, sample in samples.items()}
    separator, *tied_separators = (
        separator for separator, count in split_rows.items() if count == max(split_rows.values())
    )
    sample = samples[separator]
    if not sample:
        raise FlowxError(f"{path}: no header row can be read; check the quotes in the first row")
    if tied_separators and split_rows[separator]:
        raise FlowxError(
            f"{path}:{sample[0].line}: the separator could be {separator!r} or {tied_separators[0]!r}; "
            f"name it in a first line such as `sep={separator}`"
        )
    widths = Counter(len(record.nonempty_cells) for record in sample if len(record.nonempty_cells) > 1)
    modal_width = max(widths, key=lambda width: (widths[width], width), default=1)
    index = next(index for index, record in enumerate(sample) if len(record.nonempty_cells) >= modal_width)
    # A title has one cell, or a blank line after it. Any other row is the header, even if its width differs.
    while index and len(sample[index - 1].nonempty_cells) > 1 and sample[index - 1].line == sample[index].line - 1:
        index -= 1
    if index and split_rows[separator] == 1:
        raise FlowxError(f"{path}:{sample[index].line}: only this row has several cells; {_QUOTING_ADVICE}")
    return separator, sample[index]


def _get_column_names(path: str, header: _CsvRecord) -> dict[int, str]:
    names = {index: name for index, name in enumerate(header.cells) if name}
    first_indexes: dict[str, int] = {}
    for index, name in names.items():
        if (first_index := first_indexes.setdefault(name.casefold(), index)) != index:
            raise FlowxError(
                f"{path}:{header.line}: columns {first_index + 1} and {index + 1} have the same name; rename one"
            )
    return names


def _iter_data_records(path: str, body: Iterator[_CsvRecord]) -> Iterator[_CsvRecord]:
    """Yield the records of `body`, without the header's underline and the query tool's trailer."""
    has_trailer = False
    for index, record in enumerate(body):
        if len(record.nonempty_cells) == 1 and _TRAILER.fullmatch(record.nonempty_cells[0]):
            has_trailer = True
        elif has_trailer:
            raise FlowxError(f"{path}:{record.line}: a second result starts here; keep only the Lookup's rows")
        elif index or not all(map(_HEADER_UNDERLINE.fullmatch, record.nonempty_cells)):
            yield record
