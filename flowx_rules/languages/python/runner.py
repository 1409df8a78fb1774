"""Runs notebooks: cells, parameters, `%run`, `notebook.run` and `runMultiple`."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.cells import RUN_MAGIC_FUNCTION, PythonCode, SqlCode, parse_cell
from flowx_rules.languages.python.conversions import (
    convert_from_json,
    convert_from_text,
    convert_to_items,
    convert_to_text,
)
from flowx_rules.languages.python.effects import Effects
from flowx_rules.languages.python.host import Host
from flowx_rules.languages.python.libraries import register_models
from flowx_rules.languages.python.libraries.serialization import parse_json_text, parse_text
from flowx_rules.languages.python.libraries.spark_sql import run_spark_sql
from flowx_rules.languages.python.objects import get_subscript, limit_iterations
from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.session import Frame, Session
from flowx_rules.languages.python.source import Cell, Notebook
from flowx_rules.languages.python.state import PathEndedError, StepLimitError
from flowx_rules.languages.python.statements import execute_block
from flowx_rules.languages.python.values import Namespace, Unknown, Value
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import has_slot

UNEXPECTED_VALUE = "the rest of the cell is not analyzed, because of an unexpected value"

_RUN_COMMAND = re.compile(
    r"""\s*(?:-[\w-]+\s+)*(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^{$#]+))(?P<arguments>.*)"""
)
_RUN_WIDGET = re.compile(r"""\$(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_DISPLAYABLE_PATH = re.compile(r"[\w ./<>()&-]{1,200}")


def analyze_notebook(
    notebook: Notebook,
    host: Host,
    label: str,
    arguments: Mapping[str, Any] = frozendict(),
    command_line: Sequence[Any] = (),
    step_limit: int = limits.STEPS,
) -> Effects:
    """Return what one run of `notebook` accesses. The code is interpreted abstractly and never executed.

    `arguments` and `command_line` hold pipeline values, and `label` identifies the run in the origins of slots.
    """
    register_models()
    session = Session(host, label, step_limit)
    session.cell = Cell(notebook.file, 0, 1, "")
    try:
        session.command_line = [notebook.file, *(convert_from_json(session, word) for word in command_line)]
        values = {name: convert_from_json(session, value) for name, value in arguments.items()}
        exit_value = _run_isolated(session, notebook, values)
        session.effects.exit_value = exit_value if type(exit_value) is str else None
    except StepLimitError:
        session.effects.is_truncated = True
        session.record_gap(f"the analysis stopped at the limit of {step_limit:,} steps")
    except PathEndedError:
        pass
    return session.effects


def _run_isolated(session: Session, notebook: Notebook, arguments: dict[str, Value]) -> Value:
    """Run `notebook` with variables and widgets of its own, and return its exit value."""
    caller_state = (session.notebook_scope, session.widgets, session.exit_target, session.try_block)
    session.notebook_scope = session.create_module_scope()
    session.notebook_scope.variables.update(__name__="__main__", __file__=notebook.file)
    session.widgets = session.create_dict()
    session.try_block = None
    target = session.exit_target = session.create_target()
    try:
        return session.run_to_target(target, partial(_run_cells, session, notebook, arguments))
    finally:
        session.notebook_scope, session.widgets, session.exit_target, session.try_block = caller_state


def _run_cells(session: Session, notebook: Notebook, arguments: dict[str, Value]) -> None:
    """Run the cells in the current scope. Arguments become widgets, or variables after the parameter cell."""
    if notebook.error:
        is_own_position = session.cell.file == notebook.file
        session.record_gap(notebook.error if is_own_position else f"{notebook.file}: {notebook.error}")
    if session.host.platform == "databricks":
        for name, value in arguments.items():
            text = session.map_values(
                lambda option: convert_from_text(session, convert_to_text(session, option)), value
            )
            session.store_value(session.widgets, name, text)
        arguments = {}
    parameter_cell = next((cell for cell in notebook.cells if cell.is_parameter_cell), None)
    if parameter_cell is None:
        _assign_arguments(session, arguments)
    cell, line = session.cell, session.line
    session.call_stack.append(notebook)
    try:
        for session.cell in notebook.cells:
            _run_cell(session)
            if session.cell is parameter_cell:
                _assign_arguments(session, arguments)
    finally:
        session.call_stack.pop()
        session.cell, session.line = cell, line


def _assign_arguments(session: Session, arguments: dict[str, Value]) -> None:
    for name, value in arguments.items():
        session.store_value(session.notebook_scope.variables, name, value)


def _run_cell(session: Session) -> None:
    exit_count = len(session.exit_target.outcomes) if session.exit_target else 0
    session.line = 1
    try:
        code = parse_cell(session.cell.text, session.cell.language)
        if isinstance(code, PythonCode):
            if code.gap:
                session.record_gap(code.gap)
            execute_block(Frame(session, session.notebook_scope), code.statements)
        elif isinstance(code, SqlCode):
            result = run_spark_sql(session, code.text, is_cell=True)
            session.store_value(session.notebook_scope.variables, "_sqldf", result)
        else:
            session.line = code.line
            session.record_gap(code.cause)
    except RecursionError:
        session.record_gap("the code is nested too deeply")
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError) as error:
        # A model received a value that it does not expect. The message may quote that value, so it is left out.
        session.record_gap(f"{UNEXPECTED_VALUE} ({type(error).__name__})")
    except PathEndedError:
        if session.exit_target and len(session.exit_target.outcomes) > exit_count:
            raise
        # A notebook that a pipeline runs rarely fails on every path, so the later cells are analyzed too.
        session.record_gap("the cell raises an exception on every path that the analysis finds")


def _find_child_notebook(session: Session, path: str) -> Notebook | None:
    """Return the notebook at `path`, or record why it cannot be run."""
    if has_slot(path.rpartition("/")[2]):
        session.record_gap("the name of a notebook is known only at run time")
        return None
    candidates = session.host.find_notebooks(path, session.cell.file)
    name = render_signature(path)
    name = name if _DISPLAYABLE_PATH.fullmatch(name) else "?"
    session.effects.code["notebook", name, candidates[0].file if len(candidates) == 1 else None] = None
    if not candidates:
        session.record_gap(f"notebook {name} is not in the repository")
    elif len(candidates) > 1:
        session.record_gap(
            f"notebook {name} matches several files: {', '.join(notebook.file for notebook in candidates)}"
        )
    elif (
        len(session.call_stack) >= limits.CALL_DEPTH
        or session.call_stack.count(candidates[0]) >= limits.SYMBOLIC_RECURSION_DEPTH
    ):
        session.record_gap(f"notebook {name} is run recursively or nested too deeply")
    else:
        return candidates[0]
    return None


@register_function("", RUN_MAGIC_FUNCTION)
def run_inline(call: Call) -> None:
    """`%run` shares the caller's variables."""
    session = call.session
    command = _RUN_COMMAND.match(call.get_text(0))
    if command is None:
        return
    notebook = _find_child_notebook(session, (command["double"] or command["single"] or command["bare"] or "").strip())
    if notebook is None:
        return
    arguments = {name: "".join(values) for name, *values in _RUN_WIDGET.findall(command["arguments"])}
    if type(parsed := parse_text(session, parse_json_text, command["arguments"])) is Namespace:
        arguments = _convert_to_arguments(parsed)
    if notebook not in session.call_stack:
        _run_cells(session, notebook, arguments)


def _convert_to_arguments(value: Value) -> dict[str, Value]:
    return {name: item for name, item in value.items() if type(name) is str} if type(value) is Namespace else {}


@register_function("utils.notebook", "run")
def run_child(call: Call) -> Value:
    arguments = call.get_argument(2, "arguments", "parameters")
    return _run_child(call.session, call.get_text(0, "path", "name"), arguments)


def _run_child(session: Session, path: str, arguments: Value) -> Value:
    session.record_possible_failure()
    notebook = _find_child_notebook(session, path)
    if notebook is None:
        return Unknown()
    values = _convert_to_arguments(arguments)
    if arguments is not None and not (type(arguments) is Namespace and len(values) == len(arguments)):
        values = dict.fromkeys(_find_parameter_names(notebook)) | values
        values = {name: Unknown() if value is None else value for name, value in values.items()}
    result = _run_isolated(session, notebook, values)
    return session.map_values(lambda text: convert_from_text(session, text) if type(text) is str else "", result)


_PARAMETER_ASSIGNMENT = re.compile(r"(?m)^(\w+)[ \t]*(?::[^=\n]+)?=")
_WIDGET_DECLARATION = re.compile(r"""widgets\.\w+\(\s*(?:name\s*=\s*)?["'](\w+)""")


def _find_parameter_names(notebook: Notebook) -> list[str]:
    """Return the parameters and widgets of `notebook`, any of which unknown arguments may override."""
    names = []
    for cell in notebook.cells:
        names += (_PARAMETER_ASSIGNMENT if cell.is_parameter_cell else _WIDGET_DECLARATION).findall(cell.text)
    return names


@register_function("utils.notebook", "runMultiple")
def run_children(call: Call) -> Value:
    session, graph = call.session, call.get_argument(0, "dag")

    def run_activity(activity: Value) -> None:
        if type(activity) is not Namespace:
            _run_child(session, convert_to_text(session, activity), None)
            return
        path = activity.get("path", activity.get("name"))
        session.branch_on_values(
            lambda name, arguments: _run_child(session, convert_to_text(session, name), arguments),
            path,
            activity.get("args"),
        )

    activities = get_subscript(session, graph, "activities") if type(graph) is Namespace else graph
    for activity in limit_iterations(session, convert_to_items(session, activities)):
        session.branch_on_values(run_activity, activity)
    return Unknown()
