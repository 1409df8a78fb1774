"""The entry point of the `flowx-rules` command."""

import atexit
import gc
import os
import sys
lazy from contextlib import suppress
lazy from typing import NoReturn

lazy from flowx_rules import cli

# Allocations between collections of the youngest generation. A run creates millions of tuples and few cycles.
_COLLECTION_THRESHOLD = 5_000_000
_MONITORING_TOOL_IDS = range(6)
# Packages whose imports have no side effects. A run uses only a part of each.
_LAZY_PACKAGES = frozenset(
    [
        *("flowx_rules", "lark", "msgspec", "platformdirs", "pydantic", "typer"),
        *("annotationlib", "contextlib", "dataclasses", "importlib", "inspect", "logging", "pkgutil", "tokenize"),
        *("traceback", "typing"),
    ]
)


def main() -> None:
    gc.set_threshold(_COLLECTION_THRESHOLD, 50, 50)
    sys.set_lazy_imports_filter(_is_lazy_import)
    sys.set_lazy_imports("all")
    try:
        cli.main()
    except SystemExit as stop:
        # A profiler or a debugger still needs the interpreter.
        if isinstance(stop.code, int) and not any(map(sys.monitoring.get_tool, _MONITORING_TOOL_IDS)):
            _exit_without_teardown(stop.code)
        raise


def _exit_without_teardown(status: int) -> NoReturn:
    """End the process without freeing its objects, which would take a twentieth of a run."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # `cli.main` has reported a failed write.
            stream.flush()
    os._exit(status)


def _is_lazy_import(importer: str | None, imported: str, names: tuple[str, ...] | None) -> bool:
    """False makes the import eager, even if it is a `lazy import` statement."""
    return (importer or "").partition(".")[0] in _LAZY_PACKAGES


if __name__ == "__main__":
    main()
