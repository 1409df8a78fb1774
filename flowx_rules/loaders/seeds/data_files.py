"""Reads the rows of a JSON or CSV file in the repository, as a Lookup on that file returns them."""

import csv
import io
from collections.abc import Collection
from itertools import islice

from flowx_rules import limits
from flowx_rules.common.files import decode_source
from flowx_rules.common.json_access import Json
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.lookup_rows import Row, parse_json_lines, parse_rows


def read_json_rows(file: SourceFile) -> list[Json]:
    """Return the items of an array, the objects of a JSON Lines file, or else the whole document as one row."""
    document = parse_json_lines(file.read_text(), file.path)
    return _check_row_count(document if isinstance(document, list) else [document], file)


def read_csv_rows(file: SourceFile, columns: Collection[str]) -> list[Row]:
    """Return the rows under the header, which names one of `columns`."""
    return parse_rows(file.read_bytes(), file.path, columns)


def read_headerless_rows(file: SourceFile, delimiter: str) -> list[Row]:
    """Return the rows with the column names that Data Factory generates: `Prop_0`, `Prop_1` and so on."""
    text = io.StringIO(decode_source(file.read_bytes(), file.path), newline=None)
    try:
        records = list(islice(filter(any, csv.reader(text, delimiter=delimiter, strict=True)), limits.LOOKUP_ROWS + 1))
    except (csv.Error, TypeError, ValueError) as error:
        raise FlowxError(f"{file.path}: not valid CSV ({error})") from None
    return _check_row_count([{f"Prop_{index}": cell for index, cell in enumerate(record)} for record in records], file)


def _check_row_count[Item](rows: list[Item], file: SourceFile) -> list[Item]:
    if len(rows) > limits.LOOKUP_ROWS:
        raise FlowxError(f"{file.path}: more than the limit of {limits.LOOKUP_ROWS:,} rows")
    return rows
