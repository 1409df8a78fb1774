"""Methods of lists, sets and dictionaries, and `collections`."""

import ast

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.comparisons import test_equality
from flowx_rules.languages.python.conversions import ROW_MARKER, convert_to_items, is_concrete
from flowx_rules.languages.python.guards import join_alternatives
from flowx_rules.languages.python.objects import build_dict, set_item
from flowx_rules.languages.python.operators import apply_binary_operator, create_set
from flowx_rules.languages.python.registry import Call, register_function
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.subscripts import find_dict_value, is_hashable
from flowx_rules.languages.python.values import MISSING, Class, Instance, ListValue, Namespace, Unknown, Value

_DEEP_COPY_DEPTH = 20


def _add_items(session: Session, collection: Value, items: ListValue, index: Value = None) -> None:
    if type(collection) is not ListValue:
        return
    if len(collection) + len(items) > limits.COLLECTION_LENGTH:
        session.record_gap(f"a list exceeds the limit of {limits.COLLECTION_LENGTH:,} items")
        collection.is_exact = False
        return
    if collection.is_set:
        session.add_steps(len(collection) // 64)
        items[:] = [item for item in items if not is_concrete(item) or item not in collection]
    position = index if type(index) is int else len(collection)
    collection[position:position] = items
    collection.is_exact = collection.is_exact and items.is_exact and not session.is_conditional(collection)


@register_function("list", "append add put", accepts_choices=True)
def append_item(call: Call) -> None:
    _add_items(call.session, call.receiver, call.session.create_list(call.arguments[:1]))


@register_function("list", "insert", accepts_choices=True)
def insert_item(call: Call) -> None:
    _add_items(call.session, call.receiver, call.session.create_list(call.arguments[1:2]), call.get_argument(0))


@register_function("list", "extend update", accepts_choices=True)
def extend_list(call: Call) -> None:
    _add_items(call.session, call.receiver, convert_to_items(call.session, call.get_argument(0)))


@register_function("list", "pop popleft get get_nowait")
def pop_item(call: Call) -> Value:
    collection = call.receiver
    if type(collection) is not ListValue or not collection:
        return Unknown()
    index = call.get_argument(0, default=-1) if call.method == "pop" else 0
    is_known_index = type(index) is int and -len(collection) <= index < len(collection)
    if collection.is_exact and is_known_index and not call.session.is_conditional(collection):
        return collection.pop(index)
    collection.is_exact = False
    call.session.add_steps(len(collection) // 4)
    return join_alternatives(collection)


@register_function("list", "remove discard clear")
def remove_item(call: Call) -> None:
    session, collection = call.session, call.receiver
    if type(collection) is not ListValue:
        return
    session.add_steps(len(collection) // 8)
    if session.is_conditional(collection) or not all(map(is_concrete, call.arguments)):
        collection.is_exact = False
    elif call.method == "clear":
        collection.clear()
    else:
        collection[:] = [item for item in collection if test_equality(session, item, call.get_argument(0)) is not True]


@register_function("list", "sort reverse")
def reorder_list(call: Call) -> None:
    collection = call.receiver
    if type(collection) is not ListValue:
        return
    call.session.add_steps(len(collection) // 8)
    is_sortable = not call.keywords and all(type(item) is str and is_concrete(item) for item in collection)
    if call.session.is_conditional(collection) or (call.method == "sort" and not is_sortable):
        collection.is_exact = collection.is_exact and len(collection) < 2
    elif call.method == "sort":
        collection.sort()
    else:
        collection.reverse()


@register_function("copy", "copy deepcopy")
def copy_value(call: Call) -> Value:
    return _copy_value(call.session, call.get_argument(0), _DEEP_COPY_DEPTH if call.method == "deepcopy" else 1)


def _copy_value(session: Session, value: Value, depth: int) -> Value:
    session.add_steps(1)
    if depth and type(value) is Instance:
        return Instance(value.type, _copy_value(session, value.attributes, depth))
    if depth and type(value) is ListValue:
        items = (_copy_value(session, item, depth - 1) for item in value)
        return ListValue(session.time, items, is_exact=value.is_exact, is_set=value.is_set)
    if depth and type(value) is Namespace:
        dictionary = session.create_dict((key, _copy_value(session, item, depth - 1)) for key, item in value.items())
        dictionary.is_exact, dictionary.default_factory = value.is_exact, value.default_factory
        return dictionary
    return value


@register_function("list", "copy union")
def copy_list(call: Call) -> Value:
    parts = [convert_to_items(call.session, value) for value in (call.receiver, *call.arguments)]
    items = call.session.create_list([*part for part in parts], is_exact=all(part.is_exact for part in parts))
    return create_set(call.session, items, is_exact=items.is_exact) if call.method == "union" else items


@register_function("list", "intersection difference")
def select_subset(call: Call) -> Value:
    operator = ast.Sub if call.method == "difference" else ast.BitAnd
    subset = call.receiver
    for argument in call.arguments:
        subset = apply_binary_operator(call.session, operator, subset, convert_to_items(call.session, argument))
    return subset


@register_function("list", "index")
def find_index(call: Call) -> Value:
    call.session.add_steps(len(call.receiver) // 8)
    for index, item in enumerate(call.receiver if getattr(call.receiver, "is_exact", True) else ()):
        is_equal = test_equality(call.session, item, call.get_argument(0))
        if is_equal is True and len(call.arguments) == 1:
            return index
        if is_equal is not False:
            break
    call.session.record_possible_failure()
    return Unknown()


@register_function("list", "empty")
def test_empty_queue(call: Call) -> Value:
    return not call.receiver if getattr(call.receiver, "is_exact", True) else Unknown()


@register_function("dict", "get pop setdefault")
def get_dict_value(call: Call) -> Value:
    session, dictionary, key = call.session, call.receiver, call.get_argument(0)
    values, may_be_absent = find_dict_value(session, dictionary, key)
    default = call.get_argument(1, "default")
    if call.method == "pop" and values and not may_be_absent:
        session.store_value(dictionary, key, MISSING)
    if call.method == "setdefault" and may_be_absent:
        set_item(session, default, dictionary, key)
        return default
    return join_alternatives([*values, default]) if may_be_absent else values[0]


@register_function("dict", "keys values items")
def list_dict(call: Call) -> Value:
    call.session.add_steps(len(call.receiver) // 16)
    return call.session.create_list(getattr(call.receiver, call.method)(), is_exact=call.receiver.is_exact)


@register_function("dict", "update")
def update_dict(call: Call) -> None:
    source = _convert_to_dict(call, call.get_argument(0))
    call.session.add_steps(len(source) // 4)
    for key, value in source.items():
        set_item(call.session, value, call.receiver, key)


def _convert_to_dict(call: Call, source: Value) -> Namespace:
    session = call.session
    if type(source) is Instance:
        source = source.attributes
    if type(source) is Namespace:
        dictionary = session.create_dict(source)
        dictionary.is_exact = source.is_exact
        session.add_steps(len(source) // 16)
    else:
        dictionary = build_dict(session, convert_to_items(session, () if source is None else source))
    dictionary.update(call.keywords)
    return dictionary


@register_function("builtins", "dict vars")
@register_function("collections", "OrderedDict")
@register_function("dataclasses", "asdict")
def create_dict(call: Call) -> Value:
    source = call.get_argument(0)
    return source if type(source) is Unknown and not call.keywords else _convert_to_dict(call, source)


@register_function("dict", "copy asDict to_dict")
def copy_dict(call: Call) -> Value:
    call.keywords = {}
    return _convert_to_dict(call, call.receiver)


@register_function("builtins.dict", "fromkeys")
def create_dict_from_keys(call: Call) -> Value:
    keys = convert_to_items(call.session, call.get_argument(0))
    keys[:] = [(key, call.get_argument(1)) for key in keys if is_hashable(key)]
    return build_dict(call.session, keys)


@register_function("collections", "defaultdict")
def create_default_dict(call: Call) -> Value:
    dictionary = _convert_to_dict(call, call.get_argument(1))
    dictionary.default_factory = call.get_argument(0)
    return dictionary


@register_function("collections", "namedtuple")
def create_named_tuple(call: Call) -> Value:
    fields = call.get_argument(1, "field_names")
    names = fields.replace(",", " ").split() if type(fields) is str else convert_to_items(call.session, fields)
    return Class(call.get_text(0), [], [], call.session.create_dict(), [name for name in names if type(name) is str])


@register_function("types", "SimpleNamespace", accepts_choices=True)
@register_function("pyspark.sql pyspark.sql.types", "Row", accepts_choices=True)
def create_row(call: Call) -> Value:
    row = call.session.create_dict({**dict(enumerate(call.arguments)), **call.keywords})
    row.default_factory = ROW_MARKER
    return row


@register_function("queue", "Queue SimpleQueue")
def create_queue(call: Call) -> Value:
    return call.session.create_list()
