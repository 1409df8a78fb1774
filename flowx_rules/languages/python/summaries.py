"""Summarizes what the statements of one function can do, from their syntax alone."""

import ast
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.languages.python.access_table import PATH_ACCESSES, PATH_COPIES
from flowx_rules.languages.python.effects import Effect
from flowx_rules.languages.python.unknown_code import is_known_library
from flowx_rules.languages.python.values import FunctionNode


class Summary(NamedTuple):
    effect: Effect
    free_names: frozenset[str]
    attributes: frozenset[str]  # Any of them may be a method that the analyzed code defines.
    global_names: frozenset[str]


_MUTATING_METHODS = frozenset(
    "append extend insert add update setdefault pop remove clear put option options add_argument".split()  # noqa: SIM905
)
# Every modelled access involves one of these names, or a handle that one of them created.
# Those that strings and lists have too are left out.
ACCESS_NAMES = frozenset(
    """
    mergeInto to_table write_database extractall
    sql table read readStream write writeStream writeTo save load saveAsTable insertInto forName forPath fs
    createOrReplaceTempView createTempView createOrReplaceGlobalTempView createGlobalTempView registerTempTable
    setCurrentDatabase setCurrentCatalog createTable createExternalTable open connect create_engine getConnection
    connect_to_artifact cursor execute executemany executeQuery executeUpdate prepareCall callproc read_sql
    read_sql_query read_sql_table to_sql read_text read_bytes write_text write_bytes glob iglob rglob iterdir ZipFile
    ExcelWriter exec eval __import__ import_module runpy shutil subprocess system popen setattr globals
    """.split()  # noqa: SIM905
) | {name.rpartition(".")[2] for name in (*PATH_ACCESSES, *PATH_COPIES)} - _MUTATING_METHODS - {
    "replace",
    "copy",
    "parse",
}
# Methods that are accesses only on the receiver of this name, as in `spark.conf.set`.
_ACCESS_METHODS = {
    "conf": {"set"},
    "widgets": {"text", "dropdown", "combobox", "multiselect"},
    "notebook": {"run", "runMultiple"},
    "os": {"remove", "replace"},
    "ElementTree": {"parse"},
    "ET": {"parse"},
}
_COLLECTION_DISPLAYS = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)


class _Collector:
    """The names that the nodes of one function use."""

    def __init__(self) -> None:
        self.loaded: set[str] = set()
        self.stored: set[str] = set()
        self.parameters: set[str] = set()
        self.global_names: set[str] = set()
        self.collections: set[str] = set()  # Variables that are assigned a list, set or dictionary display.
        self.attributes: set[tuple[str, str]] = set()  # Each with the variable that it belongs to, if any.
        self.mutated: list[ast.expr] = []
        self.has_nonlocal = False
        self.has_access = False
        self.exit_count = 0

    def add_node(self, node: ast.AST) -> None:
        if type(node) is ast.Name:
            (self.loaded if type(node.ctx) is ast.Load else self.stored).add(node.id)
        elif type(node) is ast.Attribute:
            self._add_attribute(node)
        elif type(node) is ast.Subscript and type(node.ctx) is not ast.Load:
            self.mutated.append(node.value)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, _COLLECTION_DISPLAYS):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            self.collections.add(getattr(target, "id", "-"))
        elif type(node) is ast.ExceptHandler:
            # Logging decorators exit from a handler. That adds no path on which the notebook continues.
            self.exit_count -= sum(getattr(child, "attr", "") == "exit" for child in ast.walk(node))
        elif type(node) is ast.Import:
            self.has_access |= not all(is_known_library(alias.name) for alias in node.names)
        elif type(node) is ast.ImportFrom:
            self.has_access |= bool(node.level) or not is_known_library(node.module or "")
        elif type(node) is ast.Global:
            self.global_names.update(node.names)
        elif type(node) is ast.Nonlocal:
            self.has_nonlocal = True
        elif type(node) is ast.arg:
            self.parameters.add(node.arg)

    def _add_attribute(self, node: ast.Attribute) -> None:
        variable = getattr(node.value, "id", "")
        self.attributes.add((variable, node.attr))
        self.has_access |= node.attr in _ACCESS_METHODS.get(variable or getattr(node.value, "attr", ""), ())
        self.exit_count += node.attr == "exit"
        if type(node.ctx) is not ast.Load:
            self.mutated.append(node)
        elif node.attr in _MUTATING_METHODS:
            self.mutated.append(node.value)


@lru_cache(maxsize=8192)
def summarize_function(function: FunctionNode | ast.ExceptHandler) -> Summary:
    names = _Collector()
    for node in ast.walk(function):
        names.add_node(node)
    free_names = names.loaded - names.stored - names.parameters
    attributes = {attribute for variable, attribute in names.attributes if variable not in names.collections}
    if names.has_access or names.exit_count > 0 or not ACCESS_NAMES.isdisjoint(attributes | free_names):
        effect = Effect.ACCESS
    elif names.has_nonlocal or (names.global_names and not _assigns_only_flags(function, names.global_names)):
        effect = Effect.MUTATION
    else:
        always_raises = type(function) is ast.FunctionDef and type(function.body[-1]) is ast.Raise
        is_constructor = getattr(function, "name", "") == "__init__"
        effects = (_classify_mutation(target, names, is_constructor) for target in names.mutated)
        effect = max([Effect.ARGUMENT_MUTATION if always_raises else Effect.NONE, *effects])
    return Summary(effect, frozenset(free_names), frozenset(attributes), frozenset(names.global_names))


def _classify_mutation(target: ast.expr, names: _Collector, is_constructor: bool) -> Effect:
    """Return the effect of a change to `target`, which depends on the variable that its expression starts from."""
    root = target
    while isinstance(root, (ast.Attribute, ast.Subscript, ast.Call)):
        root = root.func if isinstance(root, ast.Call) else root.value
    variable = getattr(root, "id", "")
    if variable in names.parameters:
        is_own_state = is_constructor and variable == "self"
        return Effect.ARGUMENT_MUTATION if root is target or is_own_state else Effect.MUTATION
    is_local = variable in names.stored and variable not in names.global_names
    return Effect.NONE if is_local or not variable else Effect.MUTATION


def _assigns_only_flags(function: ast.AST, names: set[str]) -> bool:
    """Return whether `function` sets `names` only to booleans and numbers, or changes them by a number."""
    target_count = flag_count = 0
    for node in ast.walk(function):
        if type(node) is ast.Name and type(node.ctx) is ast.Store:
            target_count += node.id in names
        elif isinstance(node, (ast.Assign, ast.AugAssign)) and isinstance(getattr(node.value, "value", None), int):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            flag_count += sum(getattr(target, "id", "") in names for target in targets)
    return flag_count == target_count
