"""Built-in functions on single values, `functools.partial` and `contextlib`."""

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import (
    apply_special_method,
    call_method,
    call_value,
    find_object_attribute,
    get_attribute,
)
from flowx_rules.languages.python.comparisons import negate_value
from flowx_rules.languages.python.conversions import (
    ROW_MARKER,
    convert_from_text,
    convert_to_text,
    format_representation,
    format_value,
    is_concrete,
)
from flowx_rules.languages.python.imports import import_module
from flowx_rules.languages.python.objects import set_attribute
from flowx_rules.languages.python.registry import Call, register_fallback, register_function
from flowx_rules.languages.python.statements import execute_block
from flowx_rules.languages.python.values import (
    MISSING,
    Class,
    DataFrame,
    External,
    Instance,
    ListValue,
    Module,
    Namespace,
    Partial,
    Unknown,
    Value,
)
from flowx_rules.symbolic.rendering import get_literal_text
from flowx_rules.symbolic.slots import has_only_date_slots

_TYPES_BY_NAME: dict[str, tuple[type, ...]] = {
    "str": (str,),
    "bool": (bool,),
    "int": (int, bool),
    "float": (float,),
    "tuple": (tuple,),
    "DataFrame": (DataFrame,),
    "NoneType": (type(None),),
    **dict.fromkeys(("list", "List", "set", "Set"), (ListValue,)),
    **dict.fromkeys(("dict", "Dict", "Mapping"), (Namespace,)),
}
_DECIDABLE_TYPES = (str, bool, int, float, tuple, type(None), ListValue, Namespace, Instance)


@register_function("builtins", "print display displayHTML", accepts_choices=True)
@register_function("pprint", "pprint", accepts_choices=True)
@register_function("time", "sleep", accepts_choices=True)
def ignore_call(call: Call) -> None:
    return None


@register_fallback("logging")
@register_function("logger", "debug info warning warn error exception critical", accepts_choices=True)
def get_logger(call: Call) -> Value:
    return call.session.create_handle("logger") if call.method == "getLogger" else Unknown()


@register_function("builtins", "exec", accepts_choices=True)
@register_function("runpy", "run_path run_module", accepts_choices=True)
def report_dynamic_code(call: Call) -> Value:
    call.session.record_gap(f"`{call.method}` runs code that is not analyzed")
    return Unknown(call.create_unknown().reads, is_foreign=True)


@register_function("", "builtins.__import__ importlib.import_module")
def import_named_module(call: Call) -> Value:
    name = call.get_text(0, "name")
    # `__import__` returns the root of a dotted name, and a relative name needs its package.
    parts = name.split(".") if call.method == "import_module" else [name]
    if not all(part.isidentifier() for part in parts):
        return report_dynamic_code(call)
    return import_module(call.session, name, 0, execute_block)


@register_function("subprocess", "run call check_call check_output Popen", accepts_choices=True)
@register_function("os", "system popen", accepts_choices=True)
def report_subprocess(call: Call) -> Value:
    if "pip" not in convert_to_text(call.session, call.get_argument(0, "args")):
        call.session.record_gap(f"`{call.name}` starts a program that is not analyzed")
    return call.create_unknown()


@register_function("unknown", "run_line_magic run_cell_magic")
def report_magic(call: Call) -> Value:
    if call.get_text(0) in ("run", "sql", "fs", "sh"):
        call.session.record_gap(f"`{call.method}` runs code that is not analyzed")
    return call.create_unknown()


@register_function("builtins", "str repr format", accepts_choices=True)
def convert_to_string(call: Call) -> Value:
    session = call.session

    def convert(value: Value) -> Value:
        if call.method == "repr":
            return format_representation(session, value)
        return convert_from_text(
            session, format_value(session, value, call.get_text(1) if call.method == "format" else "")
        )

    return session.map_values(convert, apply_special_method(session, call.get_argument(0, default=""), "__str__"))


@register_function("builtins", "int float abs")
def convert_to_number(call: Call) -> Value:
    value = call.get_argument(0, default=0)
    if not is_concrete(value):
        call.session.record_possible_failure()
        is_date_part = type(value) is str and has_only_date_slots(value)
        return value if is_date_part or type(value) is Unknown else call.create_unknown()
    try:
        number = {"int": int, "float": float, "abs": abs}[call.method](value)  # type: ignore[operator]
    except TypeError, ValueError, OverflowError:
        call.session.record_possible_failure()
        return Unknown()
    return number if abs(number) < 2**limits.INTEGER_BITS else Unknown()


@register_function("builtins", "bool", accepts_choices=True)
def convert_to_boolean(call: Call) -> Value:
    return negate_value(call.session, negate_value(call.session, call.get_argument(0)))


@register_function("builtins", "len")
def get_length(call: Call) -> Value:
    value = call.get_argument(0)
    if isinstance(value, (list, tuple, dict)) and getattr(value, "is_exact", True):
        return len(value)
    if type(value) is Unknown:
        return value.derive_result("len")
    return len(value) if type(value) is str and is_concrete(value) else call.create_unknown()


@register_function("builtins", "isinstance")
def test_instance(call: Call) -> Value:
    value, expected = call.get_argument(0), call.get_argument(1)
    results = [_is_instance(value, candidate) for candidate in (expected if type(expected) is tuple else (expected,))]
    return True in results or (None in results and Unknown())


def _is_instance(value: Value, expected: Value) -> bool | None:
    if type(expected) is Class and type(value) is Instance:
        return value.type.is_subclass(expected)
    expected_types = _TYPES_BY_NAME.get(expected.name.rpartition(".")[2]) if type(expected) is External else None
    if expected_types is None or type(value) not in (*_DECIDABLE_TYPES, DataFrame):
        return None
    return type(value) in expected_types


@register_function("builtins", "type")
def get_type(call: Call) -> Value:
    value = call.get_argument(0)
    if type(value) is Instance:
        return value.type
    if type(value) is ListValue:
        return External("builtins.set" if value.is_set else "builtins.list")
    if type(value) is Namespace and value.default_factory is None:
        return External("builtins.dict")
    # Text without a literal part may stand for a sum of numbers.
    if type(value) is tuple or is_concrete(value) or (type(value) is str and get_literal_text(value)):
        return External(f"builtins.{type(value).__name__}")
    return Unknown()


@register_function("builtins", "getattr hasattr")
def get_named_attribute(call: Call) -> Value:
    session, receiver, name = call.session, call.get_argument(0), call.get_argument(1)
    if type(name) is not str or not is_concrete(name):
        return Unknown(call.create_unknown().reads, is_foreign=True)
    if type(receiver) is Namespace and receiver.default_factory is ROW_MARKER and receiver.is_exact:
        return name in receiver if call.method == "hasattr" else receiver.get(name, call.get_argument(2))
    if type(receiver) in (Instance, Class, Module):
        is_present = find_object_attribute(session, receiver, name) is not MISSING
        if call.method == "hasattr":
            return is_present
        if not is_present and len(call.arguments) > 2:
            return call.arguments[2]
    return Unknown() if call.method == "hasattr" else get_attribute(session, receiver, name)


@register_function("enum", "auto")
def create_automatic_value(call: Call) -> Value:
    return External(call.name)  # The definition of the class replaces it.


@register_function("builtins", "setattr")
def set_named_attribute(call: Call) -> None:
    set_attribute(call.session, call.get_text(1), call.get_argument(2), call.get_argument(0))


@register_fallback("builtins.str pyspark.sql.DataFrame pyspark.sql.dataframe.DataFrame")
def call_unbound_method(call: Call) -> Value:
    """As in `map(str.strip, names)` and `reduce(DataFrame.unionByName, frames)`."""
    return call_method(call.session, call.get_argument(0), call.method, call.arguments[1:], call.keywords)


@register_function("functools", "partial", accepts_choices=True)
def bind_arguments(call: Call) -> Value:
    return Partial(call.get_argument(0), call.arguments[1:], call.keywords)


@register_function("contextlib", "contextmanager asynccontextmanager")
def create_context_manager(call: Call) -> Value:
    return Partial(External("contextlib.enter_generator"), call.arguments[:1], {})


@register_function("contextlib", "enter_generator", accepts_choices=True)
def enter_generator(call: Call) -> Value:
    """The generator runs to its end before the body of the `with` statement does."""
    yielded = call_value(call.session, call.get_argument(0), call.arguments[1:], call.keywords)
    return yielded[0] if type(yielded) is ListValue and yielded else Unknown()


@register_function("contextlib", "closing")
@register_function("types", "MappingProxyType")
@register_function("typing", "cast")
def get_last_argument(call: Call) -> Value:
    return call.arguments[-1] if call.arguments else Unknown()


@register_function("", "dataclasses.field pydantic.Field")
def get_field_default(call: Call) -> Value:
    factory = call.get_argument(None, "default_factory")
    return call_value(call.session, factory, (), {}) if factory else call.get_argument(0, "default", default=Unknown())
