"""Abstract values. `None`, numbers, strings (which may hold slots) and tuples represent themselves."""

import ast
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from flowx_rules.languages.python.effects import NO_REFERENCES, Connection, References
from flowx_rules.languages.python.source import Cell

type Value = Any
# For each condition, a bit mask of its outcomes that are still possible. A guard is never mutated.
type Guard = dict[object, int]
type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

MISSING = sentinel("MISSING")


class Namespace(dict[Any, Value]):
    """A dictionary, a scope or the attributes of an object. Mutate it only through `State.store`."""

    __slots__ = ("created_at", "default_factory", "is_discarded", "is_exact")

    def __init__(self, created_at: int, items: Any = ()) -> None:
        dict.__init__(self, items)
        self.created_at = created_at
        self.is_exact = True  # False if a key may be absent, or unknown keys may be present.
        self.is_discarded = False  # True for the locals of a finished call that no closure captured.
        self.default_factory: Value = None


class ListValue(list[Value]):
    """A list or set. Items that any branch appends are kept, and the list is then inexact."""

    __slots__ = ("created_at", "is_exact", "is_set")

    def __init__(
        self, created_at: int, items: Iterable[Value] = (), *, is_exact: bool = True, is_set: bool = False
    ) -> None:
        list.__init__(self, items)
        self.created_at = created_at
        self.is_exact = is_exact  # False if the items are only candidates, so that the length is unknown.
        self.is_set = is_set


class Unknown:
    """A value that is known only at run time. Two uses of one instance are the same value."""

    __slots__ = ("connection", "derived", "equalities", "is_foreign", "negated", "reads", "slot")

    def __init__(self, reads: References = NO_REFERENCES, *, is_foreign: bool = False) -> None:
        self.reads = reads  # The data that it was computed from.
        self.is_foreign = is_foreign  # It comes from code that is neither in the repository nor modelled.
        self.slot = ""  # Allocated when it is first converted to text.
        self.connection: Connection | None = None  # Set for a secret or a linked service's connection string.
        self.negated: Unknown | None = None  # Set if this value is `not negated`.
        self.derived: dict[object, Unknown] | None = None
        self.equalities: dict[str, Unknown] | None = None  # The condition `self == text`, by text.

    def derive_result(self, key: object) -> Unknown:
        """Return the result of the pure operation that `key` identifies, such as an attribute access."""
        if self.derived is None:
            self.derived = {}
        if (result := self.derived.get(key)) is None:
            result = self.derived[key] = Unknown(self.reads, is_foreign=self.is_foreign)
        return result


class Option(Struct):
    guard: Guard
    value: Value


class Choice:
    """One of several values, depending on branches whose conditions are unknown. Choices do not nest."""

    __slots__ = ("options", "owns_options")

    def __init__(self, options: list[Option]) -> None:
        self.options = options
        self.owns_options = False  # True if each option is an object that exists only under its guard.


class Scope(Struct, eq=False):
    variables: Namespace
    parent: Scope | None
    star_imports: list[str]  # Libraries imported with `*`. All scopes of a module share the list.
    is_captured: bool = False

    def get_root(self) -> Scope:
        scope = self
        while scope.parent is not None:
            scope = scope.parent
        return scope


class Function(Struct, eq=False):
    name: str
    node: FunctionNode
    defaults: dict[str, Value]
    closure: Scope
    cell: Cell
    run_body: Callable[[Any], Value]  # Called with the frame of the activation.
    binding: str = "instance"  # In a class: "instance", "staticmethod", "classmethod" or "property".
    owner: Class | None = None
    setter: Function | None = None  # Of a property.


class Class(Struct, eq=False):
    name: str
    bases: list[Value]
    ancestors: list[Class]  # The base classes that the analyzed code defines, transitively, in look-up order.
    attributes: Namespace
    fields: list[str]  # Annotated names, from which dataclasses and named tuples get their constructor.
    members: list[Instance] | None = None  # Set for an enumeration.
    subclasses: list[Class] = field(default_factory=list)

    def find_attribute(self, name: str) -> Value:
        """Return the attribute of this class or of a base class, or MISSING."""
        if name in self.attributes:
            return self.attributes[name]
        return self.find_inherited_attribute(name)

    def find_inherited_attribute(self, name: str) -> Value:
        return next((base.attributes[name] for base in self.ancestors if name in base.attributes), MISSING)

    def is_subclass(self, other: Class) -> bool:
        return self is other or other in self.ancestors


class Instance(Struct, eq=False):
    type: Class
    attributes: Namespace


class Super(Struct, eq=False):
    owner: Class
    receiver: Value


class Partial(Struct, eq=False):
    """A callable with leading arguments bound: a bound method, or the result of `functools.partial`."""

    function: Value
    arguments: tuple[Value, ...]
    keywords: dict[str, Value]


class Module(Struct, eq=False):
    """A module or package of the repository."""

    name: str
    file: str
    scope: Scope


class External(Struct, frozen=True):
    """A module, function or object outside the repository, by its canonical dotted name."""

    name: str


class Handle(Struct, eq=False):
    """A library object with state, such as a DataFrameReader. Its methods are registered as `kind.method`."""

    kind: str
    state: Namespace


class Method(Struct, eq=False):
    """A method of a built-in value or of a handle, not yet called."""

    receiver: Value
    name: str


class Timestamp(Struct, eq=False):
    """A date or datetime. `value` is None if it is known only at run time."""

    value: datetime | None
    has_time: bool


class Column(Struct, eq=False):
    """A Spark column expression: a function, method or operator with its arguments."""

    function: str
    arguments: tuple[Value, ...]
    reads: References = NO_REFERENCES


class DataFrame(Struct, eq=False):
    """A Spark or pandas DataFrame: the data that feeds it, and the operation that produced it.

    `operation` is a method name whose receiver is `arguments[0]`, or one of "read", "sql", "literal" and "either".
    """

    reads: References
    operation: str
    arguments: tuple[Value, ...]
    keywords: dict[str, Value] | None = None
    is_pandas: bool = False


def get_alternatives(value: Value) -> list[Value]:
    """Return the possible values of a choice, or else the value alone."""
    return [option.value for option in value.options] if type(value) is Choice else [value]


def get_type_name(value: Value) -> str:
    """Return the prefix under which the methods of `value` are registered."""
    if type(value) is Handle:
        return value.kind
    if type(value) is DataFrame and value.is_pandas:
        return "pandas_frame"
    return _TYPE_NAMES.get(type(value), "object")


_TYPE_NAMES: dict[type, str] = {
    str: "str",
    tuple: "list",
    ListValue: "list",
    Namespace: "dict",
    Timestamp: "timestamp",
    Column: "column",
    DataFrame: "dataframe",
    Unknown: "unknown",
}
