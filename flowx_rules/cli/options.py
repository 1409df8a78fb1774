"""The arguments and options that all commands which read an export share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flowx_rules.cli import progress
from flowx_rules.cli.output import print_warning
from flowx_rules.common.formatting import truncate_list
from flowx_rules.config import OPTION_SPECS, Options, OptionSpec, read_settings
from flowx_rules.errors import FlowxError
lazy from flowx_rules.analysis import Analysis, analyse

_MAX_WARNINGS = 20
_EXPORT_HELP = "A repository, a Git directory, an ARM template, a zip or a saved list."

ExportPath = Annotated[Path, Argument(metavar="EXPORT", help=_EXPORT_HELP)]
ExportPaths = Annotated[list[Path], Argument(metavar="EXPORT...", help=f"{_EXPORT_HELP} Several form one estate.")]


def _build_annotation(spec: OptionSpec) -> Any:
    """Return the typer annotation of an option. None means that the command line does not set it."""
    flag = f"--{spec.name}"
    if spec.shape == "flag":
        negation = "" if spec.name.startswith("no-") else f"/--no-{spec.name}"
        return Annotated[bool | None, Option(flag + negation, help=spec.help)]
    if spec.shape == "value":
        value_type: Any = spec.value_type | None
        return Annotated[value_type, Option(flag, metavar=spec.metavar, case_sensitive=False, help=spec.help)]
    return Annotated[list[str] | None, Option(flag, metavar=spec.metavar, help=f"{spec.help} Repeatable.")]


def _build_options(arguments: dict[str, Any]) -> Options:
    """Return the settings file's options, overridden by the command line's `arguments`."""
    overrides = {}
    for attribute, value in arguments.items():
        spec = OPTION_SPECS[attribute]
        if value not in (None, []):
            overrides[attribute] = _parse_assignments(spec, value) if spec.shape == "mapping" else value
    return read_settings().apply_overrides(overrides)


def _parse_assignments(spec: OptionSpec, texts: list[str]) -> dict[str, str]:
    assignments = {}
    for text in texts:
        name, _, path = text.partition("=")
        if not name or not path:
            raise FlowxError(f"--{spec.name} takes {spec.metavar}, not `{name}`")
        assignments[name.strip()] = path.strip()
    return assignments


_SHARED_PARAMETERS = [
    inspect.Parameter(attribute, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_build_annotation(spec))
    for attribute, spec in OPTION_SPECS.items()
]


def add_export_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add one typer option for each field of `Options` to `command`, which receives them as `options`."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        options = _build_options({attribute: arguments.pop(attribute) for attribute in OPTION_SPECS})
        command(options=options, **arguments)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != "options"
    ]
    parameters += _SHARED_PARAMETERS
    # Typer reads the options from the signature.
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def load_analysis(export: Path | Sequence[Path], options: Options, inventory_only: bool = False) -> Analysis:
    """Analyse `export`, and print the warnings."""
    progress.start_display()
    analysis = analyse(export, options, inventory_only=inventory_only)
    for warning in truncate_list(analysis.warnings, _MAX_WARNINGS):
        print_warning(warning)
    progress.start_display()
    return analysis
