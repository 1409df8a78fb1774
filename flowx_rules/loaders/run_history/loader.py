"""Finds the files of recorded runs, and matches their runs to the export's pipelines."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from flowx_rules.common.files import decode_source, read_bytes, read_text
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history.aggregation import HistoryBuilder
from flowx_rules.loaders.run_history.history import RunHistory
from flowx_rules.loaders.run_history.log_analytics import parse_table
from flowx_rules.loaders.run_history.rest_replies import parse_reply
from flowx_rules.model import Export, Factory

_JSON_SUFFIXES = (".json",)
_TABLE_SUFFIXES = (".csv", ".tsv")

_logger = logging.getLogger(__name__)


def load_run_history(export: Export, paths: Mapping[Path, Factory | None]) -> RunHistory:
    """Read the files and directories `paths`, each with its factory if known. An unparsable file costs a warning."""
    builder = HistoryBuilder(export)
    files = {file: factory for path, factory in paths.items() for file in _iter_files(path)}
    for file, factory in files.items():
        _logger.debug("Reading %s", file)
        try:
            if file.suffix.lower() in _TABLE_SUFFIXES:
                page = parse_table(decode_source(read_bytes(file), str(file)), str(file), builder.warnings)
            else:
                page = parse_reply(read_text(file), str(file))
        except FlowxError as error:
            builder.warnings.append(f"{error}; its runs are not used")
        else:
            builder.add_page(page, str(file), factory)
    return builder.build_history()


def _iter_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise FlowxError(f"--runs: {path}: no such file or directory")
    if not path.is_dir():
        yield path
        return
    suffixes = (*_JSON_SUFFIXES, *_TABLE_SUFFIXES)
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() in suffixes and file.is_file())
    if not files:
        raise FlowxError(f"--runs: {path}: this directory holds no .json or .csv file")
    yield from files
