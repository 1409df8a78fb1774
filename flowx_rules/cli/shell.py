"""`shell`: ask questions and try rules, with the export read once."""

import sys

from typer import Exit, Typer

from flowx_rules.cli import progress
from flowx_rules.cli.options import ExportPaths, add_export_options, load_analysis
from flowx_rules.cli.output import EXIT_BAD_INPUT, print_error, print_lines, print_status
from flowx_rules.common.files import decode_text
from flowx_rules.common.formatting import format_count
from flowx_rules.config import Options
from flowx_rules.errors import FlowxError
lazy from flowx_rules.repl.input_parser import split_entries
lazy from flowx_rules.repl.session import ShellSession
lazy from flowx_rules.repl.terminal import read_terminal_entries

commands = Typer()

_TERMINAL_ROW_LIMIT = 40


@commands.command("shell")
@add_export_options
def run_shell(export: ExportPaths, options: Options) -> None:
    """Ask questions and try rules interactively.

    \b
    Examples:
      flowx-rules shell export.json --rules tuning.dl
      flowx-rules shell export.json < questions.txt
    """
    is_script = not sys.stdin.isatty()
    session = ShellSession(load_analysis(export, options), row_limit=0 if is_script else _TERMINAL_ROW_LIMIT)
    progress.stop_display()
    if is_script:
        entries = split_entries(decode_text(sys.stdin.buffer.read(), "standard input").splitlines())
    else:
        size = format_count(len(session.analysis.database.rows("pipeline")), "pipeline")
        print_status(f"{size}. Try calls(Caller, _, Callee, _) or :help. Tab completes, and Ctrl-D exits.")
        entries = read_terminal_entries(session)

    has_failed = False
    for entry in entries:
        try:
            progress.start_display()
            print_lines(session.run_entry(entry))
        except FlowxError as error:
            print_error(str(error))
            has_failed = True
        except KeyboardInterrupt:
            if is_script:
                raise
            print_status("Interrupted.")
        if session.is_closed:
            break
    if is_script and has_failed:
        raise Exit(EXIT_BAD_INPUT)
