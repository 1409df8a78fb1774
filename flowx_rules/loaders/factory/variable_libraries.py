"""Reads the values of Fabric variable libraries."""

from collections.abc import Iterable

from flowx_rules.common.json_access import Json
from flowx_rules.errors import resolve_name
from flowx_rules.languages.arm.values import Object, coerce_name, lowercase_keys
from flowx_rules.loaders.factory.diagnostics import LoadDiagnostics
from flowx_rules.loaders.factory.validation import expect_list, expect_object
from flowx_rules.loaders.file_tree import SourceFile, count_common_segments
from flowx_rules.model import Directory, FabricItem

_VALUE_SET_DIRECTORY = "valuesets"
_PLACEHOLDERS = ("", "00000000-0000-0000-0000-000000000000")  # A deployment replaces these values.


class VariableLibraries:
    """The libraries among `items`, with the overrides of `value_set` applied to their default values."""

    def __init__(
        self, files: Iterable[SourceFile], items: Iterable[FabricItem], value_set: str, diagnostics: LoadDiagnostics
    ) -> None:
        self._libraries = [item for item in items if item.type == "VariableLibrary"]
        self._diagnostics = diagnostics
        self._values: dict[Directory, Object] = {}
        self._variable_files: dict[Directory, SourceFile] = {}
        value_set_files: dict[tuple[Directory, str], SourceFile] = {}
        directories = {library.directory for library in self._libraries}
        for file in files if directories else ():
            if file.directory in directories and file.name.lower() == "variables.json":
                self._variable_files[file.directory] = file
            elif file.directory[:-1] in directories and "".join(file.directory[-1:]).lower() == _VALUE_SET_DIRECTORY:
                value_set_files[file.directory[:-1], file.stem] = file
        if value_set:
            resolve_name(value_set, {name for _, name in value_set_files}, "--value-set: the export has no value set")
        self._override_files = {
            directory: file
            for (directory, name), file in value_set_files.items()
            if name.casefold() == value_set.casefold()
        }

    def get_value(self, library_name: str, variable_name: str, pipeline_file: str) -> Json:
        """Return a variable's value in the library nearest to `pipeline_file`, or None if it is undetermined."""
        depths = {
            library.directory: count_common_segments(library.directory, pipeline_file.split("/"))
            for library in self._libraries
            if library.name.casefold() == library_name.casefold()
        }
        nearest_directories = [directory for directory, depth in depths.items() if depth == max(depths.values())]
        values = [self._load_values(directory).get(variable_name.casefold()) for directory in nearest_directories]
        if not values or values[0] in _PLACEHOLDERS or any(value != values[0] for value in values):
            return None
        return values[0]

    def _load_values(self, directory: Directory) -> Object:
        if directory not in self._values:
            defaults = self._read_values(self._variable_files.get(directory), "variables")
            overrides = self._read_values(self._override_files.get(directory), "variableOverrides")
            self._values[directory] = defaults | overrides
        return self._values[directory]

    def _read_values(self, file: SourceFile | None, key: str) -> Object:
        if file is not None:
            with self._diagnostics.capture_errors(file.path):
                entries = expect_list(lowercase_keys(expect_object(file.parse_json(), "")).get(key.lower()), key)
                variables = map(lowercase_keys, entries)
                return {coerce_name(variable.get("name")).casefold(): variable.get("value") for variable in variables}
        return {}
