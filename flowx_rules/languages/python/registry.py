"""The registry of modelled library functions, methods and properties, by canonical dotted name.

A method is registered as `TYPE.method`, where TYPE is what `get_type_name` returns for its receiver.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.languages.python.conversions import convert_to_text
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import Unknown, Value


class Call:
    """A call of a library function or method."""

    __slots__ = ("arguments", "keywords", "name", "receiver", "session")

    def __init__(
        self, session: Session, name: str, receiver: Value, arguments: tuple[Value, ...], keywords: dict[str, Value]
    ) -> None:
        self.session = session
        self.name = name
        self.receiver = receiver
        self.arguments = arguments
        self.keywords = keywords

    @property
    def method(self) -> str:
        """The last part of the name."""
        return self.name.rpartition(".")[2]

    def get_argument(self, index: int | None, *keywords: str, default: Value = None) -> Value:
        """Return the argument at `index`, or else the one passed under any of `keywords`."""
        if index is not None and index < len(self.arguments):
            return self.arguments[index]
        for keyword in keywords:
            if keyword in self.keywords:
                return self.keywords[keyword]
        return default

    def get_text(self, index: int | None, *keywords: str) -> str:
        """Like `get_argument`, converted to text. An absent argument is the empty string."""
        value = self.get_argument(index, *keywords)
        return "" if value is None else convert_to_text(self.session, value)

    def create_unknown(self) -> Unknown:
        """Return an unknown result that is computed from the receiver and the arguments."""
        return self.session.create_unknown(self.receiver, *self.arguments, *self.keywords.values())


type Implementation = Callable[[Call], Value]


class Model(NamedTuple):
    implementation: Implementation
    # If false, the implementation is called once for each combination of the possible values of the arguments.
    accepts_choices: bool


FUNCTIONS: dict[str, Model] = {}
# For the functions of a module, or the methods of a type, that FUNCTIONS lacks.
FALLBACKS: dict[str, Model] = {}
PROPERTIES: dict[str, Implementation] = {}

_CANONICAL_NAMES = {
    "dbutils": "utils",
    "mssparkutils": "utils",
    "notebookutils": "utils",
    "utils.mssparkutils": "utils",
    "databricks.sdk.runtime": "builtins",
    "pyspark.dbutils.DBUtils": "get_utils",
    "TokenLibrary": "utils.credentials",
    "sqlContext": "spark",
    "sc": "spark.sparkContext",
    "spark._jsparkSession": "spark",
    "spark.sparkSession": "spark",
    "spark._sc": "spark.sparkContext",
    "spark._jvm": "jvm",
    "spark.sparkContext._jvm": "jvm",
    "spark.sparkContext._gateway.jvm": "jvm",
    "jvm.com.microsoft.azure.synapse.tokenlibrary.TokenLibrary": "utils.credentials",
    "pyspark.sql.SparkSession": "spark_builder",
    "pyspark.sql.session.SparkSession": "spark_builder",
    "pyspark.sql.SQLContext": "get_spark",
    "databricks.connect.DatabricksSession": "spark_builder",
    "spark_builder.builder": "spark_builder",
    "delta.DeltaTable": "DeltaTable",
    "delta.tables.DeltaTable": "DeltaTable",
    "databricks.koalas": "pyspark.pandas",
    "datetime.date": "date",
    "datetime.datetime": "date_time",
    "posixpath": "os.path",
    "io.open": "builtins.open",
    "codecs.open": "builtins.open",
    "gzip.open": "builtins.open",
    "fsspec.open": "builtins.open",
    "simplejson": "json",
}
# Global names that the notebook runtimes define.
RUNTIME_NAMES = frozenset({"spark", "sc", "sqlContext", "dbutils", "mssparkutils", "notebookutils", "TokenLibrary"})
_WORD = re.compile(r"\S+")


@lru_cache(maxsize=16_384)
def qualify_name(parent: str, attribute: str) -> str:
    """Return the canonical name of `attribute` of the external object `parent`, which may be empty."""
    if parent == "builtins" and attribute in RUNTIME_NAMES:
        parent = ""
    elif parent == "pyspark.pandas" and attribute not in ("read_table", "sql"):
        parent = "pandas"
    name = f"{parent}.{attribute}" if parent else attribute
    return _CANONICAL_NAMES.get(name, name)


def expand_names(prefixes: str, names: str) -> list[str]:
    """Return `prefix.name` for each of the space-separated `prefixes` and `names`."""
    return [f"{prefix}.{name}" for prefix in _WORD.findall(prefixes) for name in _WORD.findall(names)] or names.split()


def register_function(
    prefixes: str, names: str, *, accepts_choices: bool = False
) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        FUNCTIONS.update(dict.fromkeys(expand_names(prefixes, names), Model(implementation, accepts_choices)))
        return implementation

    return register


def register_fallback(prefixes: str, *, accepts_choices: bool = True) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        FALLBACKS.update(dict.fromkeys(prefixes.split(), Model(implementation, accepts_choices)))
        return implementation

    return register


def register_property(prefixes: str, names: str) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        PROPERTIES.update(dict.fromkeys(expand_names(prefixes, names), implementation))
        return implementation

    return register
