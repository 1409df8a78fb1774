"""The command line. The command modules use lazy imports, so that `--help` loads no parser."""

import os
import sys
import warnings
from importlib import import_module

import typer

from flowx_rules.cli import progress
from flowx_rules.cli.output import EXIT_BAD_INPUT, discard_output, print_error
from flowx_rules.common.files import protect_input_files
from flowx_rules.errors import FlowxError

# The modules that define `commands`, in the order of `--help`.
_COMMAND_MODULES = (
    *("derive", "query", "why", "shell", "diff", "impact", "columns", "order"),
    *("plan", "lint", "clones", "report", "pull", "rules", "insights", "mcp"),
)


def build_app(command_name: str = "") -> typer.Typer:
    """Return the application. If `command_name` has a module of its own, the other modules are not loaded."""
    app = typer.Typer(
        help="Find what calls what, and who reads what is written, in a Data Factory, Synapse or Fabric repository.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [command_name] if command_name in _COMMAND_MODULES else _COMMAND_MODULES:
        app.add_typer(import_module(f"{__name__}.{name}").commands)
    return app


def main() -> None:
    """Run the command in `sys.argv`, and turn each expected error into a message and an exit status."""
    warnings.simplefilter("ignore", SyntaxWarning)  # The Azure SDK's source has invalid escape sequences.
    _configure_streams()
    try:
        with protect_input_files():
            build_app(*sys.argv[1:2])(prog_name="flowx-rules")
    except FlowxError as error:
        print_error(str(error))
        sys.exit(EXIT_BAD_INPUT)
    except MemoryError:
        print_error("there is not enough memory for this input")
        sys.exit(EXIT_BAD_INPUT)
    except OSError as error:
        discard_output()
        print_error(f"{error.filename or 'standard output'}: {error.strerror}")
        sys.exit(EXIT_BAD_INPUT)
    finally:
        progress.stop_display()
        _flush_output()


def _configure_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    # Always buffered: under PYTHONUNBUFFERED, a short write to a full disk would truncate the result silently.
    sys.stdout = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8", newline="\n")


def _flush_output() -> None:
    """Drop what a closed pipe did not accept, which Python would otherwise report at exit."""
    try:
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        discard_output()
