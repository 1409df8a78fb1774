"""Resolves and assigns variables."""

import builtins

from flowx_rules.languages.python.registry import FUNCTIONS, RUNTIME_NAMES, qualify_name
from flowx_rules.languages.python.session import Frame
from flowx_rules.languages.python.unknown_code import UNDEFINED, is_known_library
from flowx_rules.languages.python.values import MISSING, Choice, External, Scope, Unknown, Value

_BUILTIN_NAMES = frozenset({*dir(builtins), "display", "displayHTML", "getArgument", "exit", "quit", "get_ipython"})
_SPARK_FUNCTIONS = "pyspark.sql.functions"
# `from pyspark.sql.functions import *` replaces these.
_SHADOWED_BUILTINS = frozenset({"abs", "filter", "hash", "max", "min", "pow", "round", "slice", "sum"})
# What `from MODULE import *` provides, where that differs from the registered functions of the module.
_STAR_EXPORTS = {
    "delta": {"DeltaTable"},
    "delta.tables": {"DeltaTable"},
    "datetime": {"date", "datetime", "timedelta", "timezone"},
    "pyspark.sql": {"SparkSession", "SQLContext", "Row", "Window", "DataFrame"},
    "utils": {"mssparkutils", "fs", "notebook", "credentials"},
}


def get_variable(frame: Frame, name: str) -> Value:
    scope: Scope | None = frame.scope
    if frame.outer_names and name in frame.outer_names:
        scope = Scope(frame.outer_names[name], None, [])
    while scope is not None:
        value = scope.variables.get(name, MISSING)
        if value is not MISSING:
            return frame.session.narrow_value(value) if type(value) is Choice or type(value) is Unknown else value
        scope = scope.parent
    return _resolve_unbound_name(frame, name)


def set_variable(frame: Frame, name: str, value: Value) -> None:
    outer_names = frame.outer_names
    variables = outer_names[name] if outer_names and name in outer_names else frame.scope.variables
    frame.session.store_value(variables, name, value)


def _resolve_unbound_name(frame: Frame, name: str) -> Value:
    star_imports = frame.scope.star_imports
    if name in _BUILTIN_NAMES:
        is_shadowed = name in _SHADOWED_BUILTINS and _SPARK_FUNCTIONS in star_imports
        return External(f"{_SPARK_FUNCTIONS if is_shadowed else 'builtins'}.{name}")
    if name in RUNTIME_NAMES or name in FUNCTIONS:
        return External(qualify_name("", name))
    for module in reversed(star_imports):
        if name in _STAR_EXPORTS.get(module, ()) or f"{module}.{name}" in FUNCTIONS:
            return External(qualify_name(module, name))
    if name.endswith(("Type", "Field")) and "pyspark.sql.types" in star_imports:
        return External(f"pyspark.sql.types.{name}")
    if _SPARK_FUNCTIONS in star_imports and all(map(is_known_library, star_imports)):
        return External(f"{_SPARK_FUNCTIONS}.{name}")
    frame.session.record_possible_failure()
    return External(f"{UNDEFINED}.{name}")
