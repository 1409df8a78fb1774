"""Models of the libraries that notebooks use."""

from functools import cache
from importlib import import_module

_MODEL_MODULES = (
    *("builtin_functions", "concurrency", "containers", "databases", "dataframes", "dates", "delta", "files"),
    *("instances", "iteration", "notebook_utilities", "paths", "regular_expressions", "serialization"),
    *("spark_io", "spark_session", "storage_clients", "strings", "unknown_receivers"),
)


@cache
def register_models() -> None:
    """Import the modules whose decorators fill the registry. An import statement would not, if imports are lazy."""
    for name in _MODEL_MODULES:
        import_module(f"{__name__}.{name}")
