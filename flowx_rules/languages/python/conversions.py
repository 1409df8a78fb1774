"""Converts abstract values to text, to truth values and to sequences, and to and from JSON."""

import re
from functools import partial
from typing import Any

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.guards import FALSE, TRUE, UNCONDITIONAL, intersect_guards, unite_guards
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import (
    Choice,
    Class,
    DataFrame,
    Function,
    Guard,
    Handle,
    Instance,
    ListValue,
    Module,
    Namespace,
    Partial,
    Timestamp,
    Unknown,
    Value,
)
from flowx_rules.symbolic.dotnet_dates import format_symbolic_date
from flowx_rules.symbolic.secrets import protect_members
from flowx_rules.symbolic.slots import SLOT, SlotKind, decode_slot, has_slot, is_slot

# The guards under which a value is true and false. None means that it cannot be.
type TruthGuards = tuple[Guard | None, Guard | None]

PRIMITIVE_TYPES = (str, int, bool, float, type(None))

_ALWAYS_TRUE_TYPES = (Function, Class, Module, Partial, Timestamp, Handle, Instance)
_DATE_DIRECTIVE = re.compile(r"%-?.")
_DATE_FORMATS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "MM",
    "%-m": "%M",
    "%d": "dd",
    "%-d": "%d",
    "%H": "HH",
    "%-H": "%H",
    "%I": "hh",
    "%M": "mm",
    "%S": "ss",
    "%f": "ffffff",
    "%b": "MMM",
    "%B": "MMMM",
    "%a": "ddd",
    "%A": "dddd",
    "%p": "tt",
    "%F": "yyyy-MM-dd",
    "%T": "HH:mm:ss",
}
_PADDED_DATE_FORMATS = {"M": "MM", "d": "dd", "H": "HH", "m": "mm", "s": "ss", "yyyy": "yyyy"}
_LARGE_WIDTH = re.compile(r"\d{4}")
_MAXIMUM_DEPTH = 20


def is_concrete(value: Value) -> bool:
    """Return whether `value` is a fully known primitive."""
    return not has_slot(value) if type(value) is str else type(value) in PRIMITIVE_TYPES


def convert_to_text(session: Session, value: Value, depth: int = 3) -> str:
    """Convert as `str()` does. Whatever is unknown becomes a slot."""
    value_type = type(value)
    if value_type is str:
        return str(value)
    if value_type in PRIMITIVE_TYPES:
        return str(value)
    if value_type is Unknown:
        return session.get_slot(value)
    if value_type is Timestamp:
        return format_timestamp(session, value, "%Y-%m-%d %H:%M:%S" if value.has_time else "%Y-%m-%d")
    if value_type is Handle and "text" in value.state:
        return convert_to_text(session, value.state["text"])
    if value_type is Instance and value.type.members is not None:
        return convert_to_text(session, value.attributes["value"])
    if depth and (value_type is tuple or (value_type is ListValue and value.is_exact)):
        session.add_steps(len(value))
        items = ", ".join(format_representation(session, item, depth - 1) for item in value)
        return limit_text(session, f"({items})" if value_type is tuple else f"[{items}]")
    if depth and value_type is Namespace and value.is_exact:
        items = ", ".join(
            ": ".join(format_representation(session, part, depth - 1) for part in pair) for pair in value.items()
        )
        return limit_text(session, f"{{{items}}}")
    return session.get_slot(session.create_unknown(value))


def format_representation(session: Session, value: Value, depth: int = 3) -> str:
    """Convert as `repr()` does."""
    return f"'{value}'" if type(value) is str else convert_to_text(session, value, depth)


def limit_text(session: Session, text: str) -> str:
    """Return `text`, or a slot if it exceeds the length limit."""
    if len(text) < 1024:
        return text
    session.add_steps(len(text) // 1024)
    if len(text) <= limits.STRING_LENGTH:
        return text
    session.record_gap(f"a string exceeds the limit of {limits.STRING_LENGTH:,} characters")
    return session.get_slot(Unknown())


def concatenate_texts(session: Session, *values: Value) -> str:
    texts = [value if type(value) is str else convert_to_text(session, value) for value in values]
    is_too_long = sum(map(len, texts)) > limits.STRING_LENGTH
    return limit_text(session, " " * (limits.STRING_LENGTH + 1) if is_too_long else "".join(texts))


def convert_from_text(session: Session, text: str) -> Value:
    """Return the unknown value that `text` consists of, or else `text`. A date slot stays text."""
    if is_slot(text) and decode_slot(text).kind is SlotKind.VALUE:
        return session.narrow_value(session.get_unknown(text))
    return text


def format_value(session: Session, value: Value, specification: str) -> str:
    """Convert as `format()` does."""
    if not specification:
        return convert_to_text(session, value)
    if type(value) is Timestamp:
        return format_timestamp(session, value, specification)
    if is_concrete(value) and not _LARGE_WIDTH.search(specification):
        try:
            return format(value, specification)
        except ValueError, TypeError, OverflowError:
            session.record_possible_failure()
    if type(value) is str and "0" in specification:
        return pad_date_part(session, value)
    return convert_to_text(session, value)


def pad_date_part(session: Session, text: str) -> str:
    """Return the zero-padded form of a date slot such as the month. Other text is returned unchanged."""
    if is_slot(text) and (padded_format := _PADDED_DATE_FORMATS.get(decode_slot(text).date_format)):
        return format_symbolic_date(padded_format, session.label)
    return text


def format_timestamp(session: Session, timestamp: Timestamp, pattern: str) -> str:
    """Convert as `strftime` does. Each directive of an unknown timestamp becomes a date slot."""

    def format_directive(directive: re.Match[str]) -> str:
        if directive[0] == "%%":
            return "%"
        if directive[0] not in _DATE_FORMATS:
            return session.get_slot(Unknown())
        if timestamp.value is None:
            return format_symbolic_date(_DATE_FORMATS[directive[0]], session.label)
        text = timestamp.value.strftime(directive[0].replace("-", ""))
        return str(int(text)) if "-" in directive[0] else text

    return limit_text(session, _DATE_DIRECTIVE.sub(format_directive, pattern))


def get_truth_guards(session: Session, value: Value) -> TruthGuards:
    value_type = type(value)
    if value_type is bool:
        return (UNCONDITIONAL, None) if value else (None, UNCONDITIONAL)
    if value_type is Choice:
        guards: list[Guard | None] = [None, None]
        for option in value.options:
            for index, guard in enumerate(get_truth_guards(session, option.value)):
                combined = None if guard is None else intersect_guards(option.guard, guard)
                if combined is not None and session.is_feasible(combined):
                    guards[index] = unite_guards(guards[index], combined)
        return (guards[0], guards[1]) if guards != [None, None] else (UNCONDITIONAL, UNCONDITIONAL)
    if value_type is str and has_slot(value) and not SLOT.sub("", value):
        value = convert_from_text(session, value)
        value_type = type(value)
    if value_type is Unknown and value.negated is not None:
        return get_truth_guards(session, value.negated)[::-1]
    if value_type is Unknown:
        if_true: Guard = {value: TRUE}
        if_false: Guard = {value: FALSE}
        return (if_true if session.is_feasible(if_true) else None, if_false if session.is_feasible(if_false) else None)
    if (
        value_type in PRIMITIVE_TYPES
        or value_type is tuple
        or (value_type in (ListValue, Namespace) and value.is_exact)
    ):
        return (UNCONDITIONAL, None) if value else (None, UNCONDITIONAL)
    if value_type in _ALWAYS_TRUE_TYPES or (value_type is DataFrame and not value.is_pandas):
        return UNCONDITIONAL, None
    return UNCONDITIONAL, UNCONDITIONAL


def convert_to_items(session: Session, value: Value) -> ListValue:
    """Return a new list of what iteration over `value` yields."""
    value_type = type(value)
    if value_type is tuple or (value_type is str and not has_slot(value)):
        items = session.create_list(value)
    elif value_type is ListValue:
        items = session.create_list(value, is_exact=value.is_exact)
    elif value_type is Namespace:
        is_row = value.default_factory is ROW_MARKER
        items = session.create_list(value.values() if is_row else value, is_exact=value.is_exact)
    elif value_type is Choice:
        candidates = (
            item
            for option in value.options
            if option.value is not None
            for item in convert_to_items(session, option.value)
        )
        items = session.create_list({id(item): item for item in candidates}.values(), is_exact=False)
    elif value_type is DataFrame and "chunksize" in (value.keywords or ()):
        items = session.create_list([value], is_exact=False)
    elif value_type is Class and value.members is not None:
        items = session.create_list(value.members)
    elif value_type is Instance and value.type.fields:
        items = session.create_list(value.attributes.values())
    else:
        session.record_possible_failure()
        item = session.create_unknown(value)
        item.is_foreign = value_type is Unknown and value.is_foreign
        items = session.create_list([item], is_exact=False)
    session.add_steps(len(items) // 16)
    if not items.is_exact and len(items) > 1:
        items[:] = _summarize_candidates(session, items)
    return items


def _summarize_candidates(session: Session, items: ListValue) -> list[Value]:
    """Keep one of the candidates that differ only in unknown parts, or each loop over a work list would extend it."""
    groups: dict[object, list[Value]] = {}
    for item in items:
        groups.setdefault(_get_shape(item), []).append(item)
    return [
        session.create_unknown(*group) if shape is Unknown and len(group) > 1 else group[0]
        for shape, group in groups.items()
    ]


def _get_shape(value: Value, depth: int = 2) -> object:
    value_type = type(value)
    if value_type is str:
        return SLOT.sub(_get_slot_shape, value) if has_slot(value) else value
    if value_type is Unknown:
        return Unknown
    if value_type in PRIMITIVE_TYPES:
        return value_type, value
    if depth and value_type is Choice:
        return frozenset(_get_shape(option.value, depth - 1) for option in value.options)
    if depth and value_type in (tuple, Namespace) and len(value) < 32:
        members = value if value_type is tuple else (*value, *value.values())
        return value_type, *(_get_shape(member, depth - 1) for member in members)
    return id(value)


def _get_slot_shape(slot: re.Match[str]) -> str:
    return f"<{decode_slot(slot[0]).date_format}>"


# The `default_factory` of a dictionary that represents a Row, whose fields are also attributes and positions.
ROW_MARKER = sentinel("ROW_MARKER")


def convert_from_json(
    session: Session, data: Any, *, hides_credentials: bool = False, depth: int = _MAXIMUM_DEPTH
) -> Value:
    """Convert parsed JSON or YAML, or a pipeline value. Subclasses of list and dict are only partly known."""
    session.add_steps(1)
    if isinstance(data, str):
        return convert_from_text(session, str(data))
    if not depth or not isinstance(data, (dict, list, tuple)):
        return data if type(data) in PRIMITIVE_TYPES else Unknown()
    convert = partial(convert_from_json, session, hides_credentials=hides_credentials, depth=depth - 1)
    if isinstance(data, tuple):
        return tuple(map(convert, data))
    if isinstance(data, list):
        return session.create_list(map(convert, data), is_exact=type(data) is list)
    members = protect_members(data) if hides_credentials else data
    dictionary = session.create_dict((key, convert(member)) for key, member in members.items())
    if type(data) is not dict:
        dictionary[Unknown()] = Unknown()
        dictionary.is_exact = False
    return dictionary


def convert_to_json(session: Session, value: Value, depth: int = _MAXIMUM_DEPTH) -> Any:
    """Convert to plain JSON data. Whatever is unknown becomes a slot."""
    session.add_steps(1)
    if type(value) is Namespace and depth:
        return {convert_to_text(session, key): convert_to_json(session, item, depth - 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and depth:
        return [convert_to_json(session, item, depth - 1) for item in value]
    return value if type(value) in PRIMITIVE_TYPES else convert_to_text(session, value, 0)
