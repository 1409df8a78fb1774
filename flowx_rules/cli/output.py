"""Writes results to stdout, and diagnostics to stderr."""

import json
import os
import sys
from collections.abc import Iterable

from flowx_rules.cli import progress
from flowx_rules.common.formatting import escape_control_characters

EXIT_DIFFERENCES = 1
EXIT_BAD_INPUT = 2


def write_output(content: str | bytes) -> None:
    """Write `content` unescaped. Its format must already exclude control characters."""
    progress.stop_display()
    if isinstance(content, bytes):
        sys.stdout.buffer.write(content)
    else:
        sys.stdout.write(content)
    sys.stdout.flush()


def discard_output() -> None:
    """Redirect stdout, and what is buffered for it, to the null device."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_lines(lines: Iterable[str]) -> None:
    write_output("".join(f"{escape_control_characters(line)}\n" for line in lines))


def print_json(value: object) -> None:
    write_output(json.dumps(value, indent=2) + "\n")


def print_status(message: str) -> None:
    progress.stop_display()
    print(escape_control_characters(message), file=sys.stderr)


def print_warning(message: str) -> None:
    print_status(f"warning: {message}")


def print_error(message: str) -> None:
    print_status(message if ": error: " in message else f"error: {message}")
