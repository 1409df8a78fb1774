"""Function and class definitions."""

import ast
from functools import partial

from flowx_rules.languages.python.calls import call_value
from flowx_rules.languages.python.expressions import create_function, evaluate_expression
from flowx_rules.languages.python.loops import BlockExecutor
from flowx_rules.languages.python.names import set_variable
from flowx_rules.languages.python.purity import is_transparent_wrapper
from flowx_rules.languages.python.registry import FUNCTIONS
from flowx_rules.languages.python.session import Frame
from flowx_rules.languages.python.values import Class, External, Function, Instance, Partial, Scope, Unknown, Value

_BINDINGS_BY_DECORATOR = {
    "builtins.staticmethod": "staticmethod",
    "builtins.classmethod": "classmethod",
    "builtins.property": "property",
    "functools.cached_property": "property",
}


def define_function(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef, execute_block: BlockExecutor) -> None:
    function = create_function(frame, node.name, node, partial(_run_function_body, node.body, execute_block))
    frame.session.functions_by_name.setdefault(node.name, []).append(function)
    if node.decorator_list and getattr(node.decorator_list[0], "attr", "") == "setter":
        if type(getter := frame.scope.variables.get(node.name)) is Function:
            getter.setter = function
        return
    frame.session.definition_count += not frame.session.activations
    set_variable(frame, node.name, _apply_decorators(frame, node.decorator_list, function))


def _run_function_body(body: list[ast.stmt], execute_block: BlockExecutor, frame: Frame) -> Value:
    """A final `return` is evaluated as the result of the body, which spares most calls a merge of states."""
    last_statement = body[-1]
    if type(last_statement) is not ast.Return or last_statement.value is None:
        execute_block(frame, body)
        return None
    execute_block(frame, body[:-1])
    frame.session.line = last_statement.lineno
    return evaluate_expression(frame, last_statement.value)


def _apply_decorators(frame: Frame, decorator_nodes: list[ast.expr], value: Value) -> Value:
    """A library decorator that is not modelled, such as a retry or a cache, is assumed to call what it wraps."""
    for decorator_node in reversed(decorator_nodes):
        decorator = evaluate_expression(frame, decorator_node)
        if type(decorator) is External and decorator.name in _BINDINGS_BY_DECORATOR and type(value) is Function:
            value.binding = _BINDINGS_BY_DECORATOR[decorator.name]
        elif type(decorator) in (Function, Partial, Class, Instance) or (
            type(decorator) is External and decorator.name in FUNCTIONS
        ):
            decorated = call_value(frame.session, decorator, (value,), {})
            value = value if is_transparent_wrapper(frame.session, decorated, value) else decorated
    return value


def define_class(frame: Frame, node: ast.ClassDef, execute_block: BlockExecutor) -> None:
    session = frame.session
    bases = [evaluate_expression(frame, base) for base in node.bases]
    scope = Scope(session.create_dict(), frame.scope, frame.scope.star_imports)
    execute_block(Frame(session, scope), node.body)
    fields = list(dict.fromkeys(field for base in bases if type(base) is Class for field in base.fields))
    for statement in node.body:
        if (
            type(statement) is ast.AnnAssign
            and type(statement.target) is ast.Name
            and statement.target.id not in fields
        ):
            fields.append(statement.target.id)
    defined_class = Class(node.name, bases, _list_ancestors(bases), scope.variables, fields)
    for attribute in scope.variables.values():
        if type(attribute) is Function and attribute.closure is scope:
            # A method does not see the names of the class body.
            attribute.closure, attribute.owner = frame.scope, defined_class
    if any(type(base) is External and base.name.startswith("enum.") for base in bases):
        _create_members(frame, defined_class)
    for base in bases:
        if type(base) is Class:
            base.subclasses.append(defined_class)
    if type(hook := defined_class.find_inherited_attribute("__init_subclass__")) is Function:
        keywords = {keyword.arg: evaluate_expression(frame, keyword.value) for keyword in node.keywords if keyword.arg}
        call_value(session, hook, (defined_class,), keywords)
    set_variable(frame, node.name, _apply_decorators(frame, node.decorator_list, defined_class))


def _list_ancestors(bases: list[Value]) -> list[Class]:
    """Approximate the method resolution order: a class that several bases share comes after all of them."""
    ancestors = [*(base, *base.ancestors) for base in bases if type(base) is Class]
    return list(dict.fromkeys(reversed(ancestors)))[::-1]


def _create_members(frame: Frame, enumeration: Class) -> None:
    enumeration.members = []
    for name, value in list(enumeration.attributes.items()):
        if type(value) is not Function and not name.startswith("_"):
            if value == External("enum.auto"):
                value = name.lower() if External("enum.StrEnum") in enumeration.bases else Unknown()
            member = Instance(enumeration, frame.session.create_dict({"name": name, "value": value}))
            frame.session.store_value(enumeration.attributes, name, member)
            enumeration.members.append(member)
