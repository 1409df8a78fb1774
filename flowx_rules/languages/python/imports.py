"""Import statements. A module of the repository is interpreted once per run, and any other is external."""

import ast
from functools import lru_cache, reduce

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import get_attribute
from flowx_rules.languages.python.cells import PythonCode, UnsupportedCode, parse_cell
from flowx_rules.languages.python.loops import BlockExecutor
from flowx_rules.languages.python.names import set_variable
from flowx_rules.languages.python.registry import RUNTIME_NAMES, qualify_name
from flowx_rules.languages.python.session import Frame, Session
from flowx_rules.languages.python.state import PathEndedError
from flowx_rules.languages.python.unknown_code import UNDEFINED, is_known_library
from flowx_rules.languages.python.values import External, Module, Value

# Canonical roots that are also plausible names of a project's own modules.
_AMBIGUOUS_ROOTS = frozenset({"utils", "spark", "date", "retry", "jvm"})


def execute_import(frame: Frame, node: ast.Import, execute_block: BlockExecutor) -> None:
    for alias in node.names:
        module = import_module(frame.session, alias.name, 0, execute_block)
        if alias.asname:
            set_variable(frame, alias.asname, module)
            continue
        root_name, *submodule_names = alias.name.split(".")
        parent = import_module(frame.session, root_name, 0, execute_block) if submodule_names else module
        set_variable(frame, root_name, parent)
        for count, name in enumerate(submodule_names, 1):
            child = import_module(frame.session, ".".join((root_name, *submodule_names[:count])), 0, execute_block)
            if type(parent) is Module:
                parent.scope.variables.setdefault(name, child)
            parent = child


def execute_import_from(frame: Frame, node: ast.ImportFrom, execute_block: BlockExecutor) -> None:
    session, module_name = frame.session, node.module or ""
    module = import_module(session, module_name, node.level, execute_block)
    for alias in node.names:
        if alias.name == "*":
            _import_all(frame, module)
        elif type(module) is Module and alias.name not in module.scope.variables:
            submodule_name = f"{module_name}.{alias.name}".lstrip(".")
            submodule = import_module(session, submodule_name, node.level, execute_block)
            set_variable(frame, alias.asname or alias.name, submodule)
        else:
            set_variable(frame, alias.asname or alias.name, get_attribute(session, module, alias.name))


def _import_all(frame: Frame, module: Value) -> None:
    libraries = [module.name] if type(module) is External else module.scope.star_imports
    frame.scope.star_imports.extend([name for name in libraries if name not in frame.scope.star_imports])
    if type(module) is Module:
        for name, value in list(module.scope.variables.items()):
            if not str(name).startswith("_"):
                set_variable(frame, name, value)


@lru_cache(maxsize=4096)
def _is_library(name: str) -> bool:
    root = name.partition(".")[0]
    return root not in _AMBIGUOUS_ROOTS and (is_known_library(name) or root in RUNTIME_NAMES)


@lru_cache(maxsize=4096)
def _get_external_module(name: str, level: int) -> External:
    prefix = UNDEFINED if level or name.partition(".")[0] in _AMBIGUOUS_ROOTS else ""
    return External(reduce(qualify_name, name.split("."), prefix))


def import_module(session: Session, name: str, level: int, execute_block: BlockExecutor) -> Value:
    """Return the module `name`. `level` counts the leading dots of a relative import."""
    source = session.host.find_module(name, session.cell.file, level) if level or not _is_library(name) else None
    if source is None:
        return _get_external_module(name, level)
    if source.file in session.modules:
        return session.modules[source.file]

    module = session.modules[source.file] = Module(source.name, source.file, session.create_module_scope())
    module.scope.variables.update(__name__=source.name, __file__=source.file)
    if source.error or len(session.call_stack) >= limits.CALL_DEPTH:
        session.record_gap(f"module {source.file}: {source.error or 'imports are nested too deeply'}")
        return module
    if source.cells:
        session.effects.code["module", source.name, source.file] = None
    cell, line, try_block = session.cell, session.line, session.try_block
    session.call_stack.append(module)
    session.try_block = None
    checkpoint = session.create_checkpoint()
    try:
        for session.cell in source.cells:
            code = parse_cell(session.cell.text, session.cell.language)
            if type(code) is UnsupportedCode:
                session.line = code.line
                session.record_gap(code.cause)
            elif type(code) is PythonCode:
                execute_block(Frame(session, module.scope), code.statements)
    except PathEndedError:
        session.record_gap("the module raises an exception when it is imported")
    finally:
        # The module stays loaded when the branch that imported it is rolled back.
        session.commit_changes(checkpoint)
        session.call_stack.pop()
        session.cell, session.line, session.try_block = cell, line, try_block
    return module
