"""Binds arguments to the parameters of a pipeline, a dataset or a linked service."""

from collections.abc import Mapping

from flowx_rules.common.redaction import is_credential_name
from flowx_rules.languages.pipeline_expressions import EvaluationPath, GuardedValue, Scope, evaluate_json, explore_paths
from flowx_rules.languages.pipeline_expressions.values import CsvCell, PartialRecord, Value, parse_json_text
from flowx_rules.model import Declaration, Declarations, LibraryVariable, Properties
from flowx_rules.symbolic import origins
from flowx_rules.symbolic.secrets import protect_named_value, protect_value
from flowx_rules.symbolic.slots import is_slot, make_slot

_SCALAR_TYPES = {"bool", "boolean", "int", "integer", "float"}
_MAX_INTEGER_DIGITS = 19


def bind_arguments(declarations: Declarations, arguments: Properties, scope: Scope) -> dict[str, Value]:
    """Return each parameter's argument or default value. A parameter that has neither, or is secret, is omitted."""
    if not declarations:
        return {}
    arguments = {name.casefold(): argument for name, argument in arguments.items()}
    values = {}
    for name, declaration in declarations.items():
        if name in arguments:
            value = evaluate_json(arguments[name], scope)
        elif declaration.default is not None:
            value = protect_value("", declaration.default)
        else:
            continue
        if not is_secret(declaration) or is_slot(value):
            values[name] = protect_named_value(declaration.name, cast_to_declared_type(value, declaration))
    return values


def bind_record(declarations: Declarations, arguments: Properties, scope: Scope, owner: str) -> PartialRecord:
    """Return the result of `dataset()` or `linkedService()` in the definition named `owner`."""
    if any(name.casefold() not in declarations for name in arguments):
        declarations = {**{name.casefold(): Declaration(name, "string") for name in arguments}, **declarations}
    return PartialRecord(f"{scope.path.label}:{owner}", bind_arguments(declarations, arguments, scope))


def bind_defaults(declarations: Declarations) -> Mapping[str, Value]:
    return bind_arguments(declarations, {}, Scope())


def evaluate_default(declaration: Declaration, label: str, context_values: Mapping[str, Value]) -> list[GuardedValue]:
    """Return the possible initial values of a variable. Its default can be an expression over `context_values`."""

    def compute_value(path: EvaluationPath) -> Value:
        value = evaluate_json(declaration.default, Scope(path, context_values))
        return protect_named_value(declaration.name, cast_to_declared_type(value, declaration))

    alternatives, _ = explore_paths(label, compute_value)
    return alternatives


def is_secret(declaration: Declaration) -> bool:
    return declaration.type == "securestring" or is_credential_name(declaration.name)


def cast_to_declared_type(value: Value, declaration: Declaration) -> Value:
    """Convert a string `value` to the type of `declaration`. The editor stores arguments of every type as strings."""
    if declaration.type in ("array", "object"):
        return parse_json_text(value)
    if declaration.type not in _SCALAR_TYPES or not isinstance(value, str) or is_slot(value):
        return value
    if "int" in declaration.type and value.isdecimal() and len(value) <= _MAX_INTEGER_DIGITS:
        return int(value)
    return CsvCell(value)


def make_library_value(variable: LibraryVariable) -> Value:
    """Return the value of `variable`, or a slot that is the same in every pipeline, whatever its alias there."""
    if variable.value is not None:
        return protect_value(variable.name, variable.value)
    library, name = variable.library.casefold(), variable.name.casefold()
    return make_slot(f"libraryVariables.{library}.{name}", sources=(origins.LibraryVariable(library, name),))
