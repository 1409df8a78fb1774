"""Shows the current step on a terminal, once a command has run for a second."""

import logging
import sys
import threading
import time
lazy import shutil

from flowx_rules.common.formatting import escape_line, truncate_text

_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.1

_logger = logging.getLogger("flowx_rules")


class _ProgressHandler(logging.Handler):
    """Shows the latest step that the package has logged."""

    def __init__(self) -> None:
        super().__init__()
        self._step = "Working"
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._refresh_line, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._step = record.getMessage()

    def stop_thread(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _refresh_line(self) -> None:
        start_time, line = time.monotonic(), ""
        self._stopped.wait(_DELAY_SECONDS)
        while not self._stopped.is_set():
            text = escape_line(f"{time.monotonic() - start_time:.0f} s  {self._step}")
            line = truncate_text(text, shutil.get_terminal_size().columns - 1).ljust(len(line))
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            self._stopped.wait(_REFRESH_SECONDS)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


def start_display() -> None:
    """Show progress until the next output."""
    if sys.stderr.isatty() and not _logger.handlers:
        _logger.setLevel(logging.DEBUG)
        _logger.addHandler(_ProgressHandler())


def stop_display() -> None:
    for handler in _logger.handlers[:]:
        if isinstance(handler, _ProgressHandler):
            _logger.removeHandler(handler)
            handler.stop_thread()
