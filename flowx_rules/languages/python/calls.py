"""Attribute access and calls."""

from flowx_rules.languages.python.conversions import PRIMITIVE_TYPES, ROW_MARKER
from flowx_rules.languages.python.functions import UNKNOWN_KEYWORDS, Arguments, Keywords, call_function
from flowx_rules.languages.python.guards import drop_none
from flowx_rules.languages.python.registry import FALLBACKS, FUNCTIONS, PROPERTIES, Call, Model, qualify_name
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.unknown_code import check_foreign_call, check_library_call, is_known_library
from flowx_rules.languages.python.values import (
    MISSING,
    Choice,
    Class,
    Column,
    DataFrame,
    External,
    Function,
    Handle,
    Instance,
    ListValue,
    Method,
    Module,
    Namespace,
    Partial,
    Super,
    Unknown,
    Value,
    get_type_name,
)

_WRITER_PROPERTIES = ("write", "writeStream")
_OBJECT_TYPES = (Instance, Class, Module, Super, External)


def get_attribute(session: Session, value: Value, name: str) -> Value:
    """Return `value.name`."""
    value_type = type(value)
    if value_type is Choice:
        return session.branch_on_values(lambda option: get_attribute(session, option, name), drop_none(value))
    if value_type is External and name in _WRITER_PROPERTIES:
        # A name from a notebook or module that is missing may be a DataFrame.
        return get_attribute(session, Unknown(is_foreign=True), name)
    if value_type is External:
        qualified_name = qualify_name(value.name, name)
        if implementation := PROPERTIES.get(qualified_name):
            return implementation(Call(session, qualified_name, None, (), {}))
        return External(qualified_name)
    if value_type in _OBJECT_TYPES:
        attribute = find_object_attribute(session, value, name)
        return (
            session.narrow_value(attribute)
            if attribute is not MISSING
            else _get_missing_attribute(session, value, name)
        )
    if value_type is Function:
        return value.name if name == "__name__" else Unknown()
    if value_type is Namespace and value.default_factory is ROW_MARKER:
        return session.narrow_value(value[name]) if name in value else session.create_unknown(value)

    qualified_name = f"{get_type_name(value)}.{name}"
    if implementation := PROPERTIES.get(qualified_name):
        return implementation(Call(session, qualified_name, value, (), {}))
    if value_type is Unknown:
        return session.narrow_value(value.derive_result(name))
    if qualified_name in FUNCTIONS or value_type is str:
        return Method(value, name)
    if value_type is Handle and f"{value.kind}.__getattr__" in FUNCTIONS:
        return call_method(session, value, "__getattr__", (name,), {})
    if value_type is DataFrame and not value.is_pandas:
        return Column("attribute", (value, name))
    if value_type is Column:
        return Column("getField", (value, name), value.reads)
    return session.create_unknown(value)


def find_object_attribute(session: Session, value: Value, name: str) -> Value:
    """Return an attribute of an instance, class or module of the repository, or MISSING."""
    if type(value) is Module:
        return value.scope.variables.get(name, MISSING)
    if type(value) is Class:
        return value.name if name == "__name__" else _bind_attribute(session, value.find_attribute(name), None, value)
    if type(value) is Super:
        receiver_class = value.receiver.type if type(value.receiver) is Instance else value.receiver
        return _bind_attribute(session, value.owner.find_inherited_attribute(name), value.receiver, receiver_class)
    if name in value.attributes:
        return value.attributes[name]
    if name in ("__class__", "__dict__"):
        return value.type if name == "__class__" else value.attributes
    return _bind_attribute(session, value.type.find_attribute(name), value, value.type)


def _bind_attribute(session: Session, attribute: Value, instance: Value, owner: Value) -> Value:
    if type(attribute) is not Function or attribute.binding == "staticmethod":
        return attribute
    if attribute.binding == "classmethod":
        return Partial(attribute, (owner,), {})
    if instance is None:
        return attribute
    if attribute.binding == "property":
        return call_value(session, attribute, (instance,), {})
    return Partial(attribute, (instance,), {})


def _get_missing_attribute(session: Session, value: Value, name: str) -> Value:
    """The attribute may be inherited from a library class, or come from a star import."""
    if type(value) is Module:
        return External(f"{value.name}.{name}")
    owner = value.type if type(value) is Instance else value.owner if type(value) is Super else value
    if type(value) is Instance and (fallback := find_object_attribute(session, value, "__getattr__")) is not MISSING:
        return call_value(session, fallback, (name,), {})
    if f"object.{name}" in FUNCTIONS:
        return Partial(External(f"object.{name}"), (value,), {})
    if (
        type(value) is Instance
        and name == "start"
        and (run := find_object_attribute(session, value, "run")) is not MISSING
    ):
        return run  # A subclass of `threading.Thread`.
    external_bases = [base.name for base in owner.bases if type(base) is External]
    return External(f"{external_bases[0]}.{name}") if external_bases else Unknown(is_foreign=True)


def apply_special_method(session: Session, value: Value, name: str) -> Value:
    """Return the result of a method such as `__str__` if the class of `value` defines it, or else `value`."""
    if type(value) is not Instance or (method := find_object_attribute(session, value, name)) is MISSING:
        return value
    return call_value(session, method, (), {})


def call_method(session: Session, receiver: Value, name: str, arguments: Arguments, keywords: Keywords) -> Value:
    """Return the result of `receiver.name(...)`."""
    if type(receiver) is Choice:
        return _call_method_of_options(session, drop_none(receiver), name, arguments, keywords)
    if type(receiver) is External and name in _WRITER_PROPERTIES:
        return call_value(session, External(qualify_name(receiver.name, name)), arguments, keywords)
    if type(receiver) in _OBJECT_TYPES:
        return call_value(session, get_attribute(session, receiver, name), arguments, keywords)
    type_name = get_type_name(receiver)
    call = Call(session, f"{type_name}.{name}", receiver, arguments, keywords)
    if model := FUNCTIONS.get(call.name) or FALLBACKS.get(type_name):
        return apply_model(model, call)
    return call.create_unknown()


def _call_method_of_options(
    session: Session, receiver: Value, name: str, arguments: Arguments, keywords: Keywords
) -> Value:
    def call_option(option: Value) -> Value:
        return call_method(session, option, name, tuple(map(session.narrow_value, arguments)), keywords)

    if type(receiver) is not Choice:
        return call_option(receiver)
    # A string method changes nothing, and a method of an owned list changes only that option: neither needs a branch.
    option_types = {type(option.value) for option in receiver.options}
    is_isolated = option_types == {str} or (receiver.owns_options and option_types == {ListValue})
    if not is_isolated or not all(type(argument) in PRIMITIVE_TYPES for argument in (*arguments, *keywords.values())):
        return session.branch_on_values(call_option, receiver)
    result = session.map_values(call_option, receiver)
    if type(result) is Choice and option_types == {str}:
        result.owns_options = True
    return result


def call_value(session: Session, callee: Value, arguments: Arguments, keywords: Keywords) -> Value:
    """Return the result of `callee(...)`."""
    session.add_steps(1)
    callee_type = type(callee)
    if callee_type is External:
        return _call_external(Call(session, callee.name, None, arguments, keywords))
    if callee_type is Function:
        return call_function(session, callee, arguments, keywords)
    if callee_type is Partial:
        return call_value(session, callee.function, (*callee.arguments, *arguments), callee.keywords | keywords)
    if callee_type is Method:
        return call_method(session, callee.receiver, callee.name, arguments, keywords)
    if callee_type is Class:
        return _instantiate_class(session, callee, arguments, keywords)
    if callee_type is Choice:
        return session.branch_on_values(
            lambda option: call_value(session, option, arguments, keywords), drop_none(callee)
        )
    if callee_type is Instance and (method := find_object_attribute(session, callee, "__call__")) is not MISSING:
        return call_value(session, method, arguments, keywords)
    call = Call(session, "unknown", callee, arguments, keywords)
    if callee_type is Unknown:
        check_foreign_call(call, "")
    return call_unknown_code(call, is_foreign=callee_type is Unknown and callee.is_foreign)


def apply_model(model: Model, call: Call) -> Value:
    call.session.is_result_unused = False  # The model may use the result of a function that it calls.
    if model.accepts_choices or Choice not in map(type, (*call.arguments, *call.keywords.values())):
        return model.implementation(call)
    positional_count = len(call.arguments)

    def apply_to_options(*values: Value) -> Value:
        keywords = dict(zip(call.keywords, values[positional_count:], strict=True))
        return model.implementation(Call(call.session, call.name, call.receiver, values[:positional_count], keywords))

    return call.session.branch_on_values(apply_to_options, *call.arguments, *call.keywords.values())


def _call_external(call: Call) -> Value:
    if model := FUNCTIONS.get(call.name) or FALLBACKS.get(call.name.rpartition(".")[0]):
        return apply_model(model, call)
    check_library_call(call)
    return call_unknown_code(call, is_foreign=not is_known_library(call.name))


def call_unknown_code(call: Call, *, is_foreign: bool) -> Value:
    """Return the result of a call that is not modelled. Foreign code may call the functions that it is given."""
    call.session.record_possible_failure()
    result = call.create_unknown()
    result.is_foreign = is_foreign
    if is_foreign:
        for argument in (*call.arguments, *call.keywords.values()):
            if type(argument) in (Function, Partial):
                call.session.run_optionally(_bind_call(call.session, argument))
    return result


def _bind_call(session: Session, callee: Value) -> Value:
    return lambda: call_value(session, callee, (), {UNKNOWN_KEYWORDS: Unknown(is_foreign=True)})


def _instantiate_class(session: Session, owner: Class, arguments: Arguments, keywords: Keywords) -> Value:
    if owner.members is not None:
        matches = (member for member in owner.members if arguments and member.attributes["value"] == arguments[0])
        return next(matches, Unknown())
    allocator = owner.find_attribute("__new__")
    if allocator is MISSING:
        instance = Instance(owner, session.create_dict())
    elif type(instance := call_value(session, allocator, (owner, *arguments), keywords)) is not Instance:
        return instance
    initializer = find_object_attribute(session, instance, "__init__")
    if initializer is MISSING:
        for name in owner.fields:
            instance.attributes[name] = default if (default := owner.find_attribute(name)) is not MISSING else Unknown()
        instance.attributes.update(zip(owner.fields, arguments, strict=False), **keywords)
        initializer = find_object_attribute(session, instance, "__post_init__")
        arguments, keywords = (), {}
    if initializer is not MISSING:
        call_value(session, initializer, arguments, keywords)
    return instance
