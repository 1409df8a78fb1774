"""The options of a run. The command line, the settings file and the MCP server all derive theirs from `Options`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, get_args
lazy import tomllib

from msgspec import Struct
lazy import msgspec

from flowx_rules.common.files import read_text
from flowx_rules.errors import FlowxError, format_suggestion

SETTINGS_FILE = "flowx-rules.toml"

# Plain aliases, because `get_args` and typer read them.
Confidence = Literal["proven", "likely", "possible"]
Engine = Literal["auto", "pydatalog", "compiled"]
PathLike = str | Path

type OptionShape = Literal["value", "list", "mapping", "flag"]


class OptionSpec(Struct, frozen=True):
    """How one field of `Options` appears in the interfaces."""

    name: str  # On the command line, without the dashes, and in the settings file.
    shape: OptionShape
    help: str
    metavar: str | None = None
    holds_paths: bool = False
    choices: Any = None  # A Literal type.

    @property
    def value_type(self) -> Any:
        """The type that a settings file or an MCP call may give."""
        types = {"value": self.choices or str, "list": list[str] | str, "mapping": dict[str, str], "flag": bool}
        return types[self.shape]


def _declare_option(default: Any, *arguments: Any, **keywords: Any) -> Any:
    return field(default=default, metadata={"spec": OptionSpec(*arguments, **keywords)})


@dataclass(frozen=True)
class Options:
    rules: Sequence[PathLike] = _declare_option(
        (), "rules", "list", "Add a file or directory of rules.", "PATH", holds_paths=True
    )
    min_confidence: Confidence = _declare_option(
        "likely", "min-confidence", "value", "Hide weaker hand-offs.  [default: likely]", choices=Confidence
    )
    parameters: PathLike | None = _declare_option(
        None, "parameters", "value", "An ARM parameter file with an environment's values.", "FILE", holds_paths=True
    )
    rows: Mapping[str, PathLike] = _declare_option(
        frozendict(), "rows", "mapping", "A Lookup's rows, as CSV or JSON.", "PIPELINE/LOOKUP=FILE", holds_paths=True
    )
    sql: Mapping[str, PathLike] = _declare_option(
        frozendict(), "sql", "mapping", "A database's procedures and views.", "LINKED_SERVICE=PATH", holds_paths=True
    )
    start_from: Sequence[str] = _declare_option(
        (), "from", "list", "Show only what this trigger or pipeline starts.", "NAME"
    )
    folder: Sequence[str] = _declare_option((), "folder", "list", "Show only the pipelines in this folder.", "NAME")
    exclude: Sequence[str] = _declare_option((), "exclude", "list", "Hide the pipelines whose names match.", "GLOB")
    engine: Engine = _declare_option("auto", "engine", "value", "The Datalog solver.  [default: auto]", choices=Engine)
    skip_invalid: bool = _declare_option(False, "skip-invalid", "flag", "Continue past invalid definition files.")
    code: Sequence[PathLike] = _declare_option(
        (), "code", "list", "Another directory, zip or dacpac of code.", "[PREFIX=]PATH", holds_paths=True
    )
    no_code: bool = _declare_option(False, "no-code", "flag", "Follow no notebook, SQL project or seed data.")
    runs: Sequence[PathLike] = _declare_option(
        (), "runs", "list", "A file or directory of recorded runs.", "PATH", holds_paths=True
    )
    factory: Sequence[str] = _declare_option((), "factory", "list", "Read only this factory of the export.", "NAME")
    value_set: str | None = _declare_option(
        None, "value-set", "value", "The value set of Fabric variable libraries.", "NAME"
    )

    def __post_init__(self) -> None:
        for attribute, spec in OPTION_SPECS.items():
            value = getattr(self, attribute)
            if spec.choices and value not in get_args(spec.choices):
                raise FlowxError(f"{spec.name} is one of {', '.join(get_args(spec.choices))}, not `{value}`")
            if spec.shape == "list" and isinstance(value, PathLike):
                object.__setattr__(self, attribute, (value,))

    @property
    def code_roots(self) -> list[tuple[str, Path]]:
        """The workspace prefix, or "", and the path of each `code` entry."""
        return [_split_prefix(entry) for entry in self.code]

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Options:
        """Return these options with the fields in `overrides`. A mapping is extended, and any other is replaced."""
        values = dict(overrides)
        for attribute, value in overrides.items():
            if OPTION_SPECS[attribute].shape == "mapping":
                values[attribute] = {**getattr(self, attribute), **value}
        return replace(self, **values)

    def map_paths(self, convert: Callable[[Path], Path]) -> Options:
        """Return these options with `convert` applied to every path."""
        values: dict[str, Any] = {}
        for attribute, spec in OPTION_SPECS.items():
            value = getattr(self, attribute)
            if not spec.holds_paths or not value:
                continue
            if attribute == "code":
                values[attribute] = [_join_prefix(prefix, convert(path)) for prefix, path in self.code_roots]
            elif spec.shape == "mapping":
                values[attribute] = {name: convert(Path(path)) for name, path in value.items()}
            elif spec.shape == "list":
                values[attribute] = [convert(Path(path)) for path in value]
            else:
                values[attribute] = convert(Path(value))
        return replace(self, **values)

    def list_paths(self) -> list[Path]:
        """Return every path that these options name."""
        paths: list[Path] = []

        def collect_path(path: Path) -> Path:
            paths.append(path)
            return path

        self.map_paths(collect_path)
        return paths


OPTION_SPECS: Mapping[str, OptionSpec] = {option.name: option.metadata["spec"] for option in fields(Options)}

_EXPECTED_VALUES = {
    "value": "a string",
    "list": "a string or a list of strings",
    "mapping": 'a table such as { "name" = "path" }',
    "flag": "true or false",
}


def _split_prefix(entry: PathLike) -> tuple[str, Path]:
    """Split `PREFIX=PATH`. A `Path` object has no prefix, and `=PATH` gives a path that contains `=`."""
    if isinstance(entry, Path) or "=" not in entry:
        return "", Path(entry)
    prefix, _, path = entry.partition("=")
    if not path.strip():
        raise FlowxError(f"--code takes [PREFIX=]PATH, not `{entry}`")
    return prefix.strip(), Path(path.strip())


def _join_prefix(prefix: str, path: Path) -> PathLike:
    return f"{prefix}={path}" if prefix else path


def read_settings(folder: Path = Path()) -> Options:
    """Return the options in the settings file of the directory `folder`, with paths resolved against it."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Options()
    text = read_text(path)
    try:
        settings = dict(_convert_setting(key, value) for key, value in tomllib.loads(text).items())
        return Options(**settings).map_paths(folder.joinpath)
    except (tomllib.TOMLDecodeError, FlowxError) as error:
        raise FlowxError(f"{path}: {error}") from None


def _convert_setting(key: str, value: object) -> tuple[str, Any]:
    """Return the field of `Options` for the setting `key`, and its validated value."""
    attributes = {spec.name: attribute for attribute, spec in OPTION_SPECS.items()}
    key = key.lower().replace("_", "-")
    if key not in attributes:
        raise FlowxError(f"there is no setting `{key}`{format_suggestion(key, attributes)}")
    spec = OPTION_SPECS[attributes[key]]
    if spec.choices and isinstance(value, str):
        return attributes[key], value.lower()
    try:
        return attributes[key], msgspec.convert(value, spec.value_type)
    except msgspec.ValidationError:
        raise FlowxError(f"`{key}` must be {_EXPECTED_VALUES[spec.shape]}") from None
