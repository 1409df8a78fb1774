"""The methods that classes of the analyzed code inherit from `object`, named tuples and pydantic models."""

from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.values import Class, Instance, Value


@register_function("object", "__new__")
def allocate_instance(call: Call) -> Value:
    owner = call.get_argument(1)
    return Instance(owner, call.session.create_dict()) if type(owner) is Class else call.create_unknown()


@register_function("object", "__subclasses__")
def list_subclasses(call: Call) -> Value:
    owner = call.get_argument(0)
    return call.session.create_list(owner.subclasses) if type(owner) is Class else call.create_unknown()


@register_function("dataclasses", "replace")
@register_function("object", "_replace")
def replace_fields(call: Call) -> Value:
    instance = call.get_argument(0)
    if type(instance) is not Instance:
        return call.create_unknown()
    return Instance(instance.type, call.session.create_dict({**instance.attributes, **call.keywords}))


@register_function("object", "_asdict model_dump")
def get_fields(call: Call) -> Value:
    instance = call.get_argument(0)
    return call.session.create_dict(instance.attributes) if type(instance) is Instance else call.create_unknown()
