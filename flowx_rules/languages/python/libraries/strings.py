"""String methods and templates."""

import re
import string
from functools import partial

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.calls import get_attribute
from flowx_rules.languages.python.conversions import (
    convert_from_json,
    convert_from_text,
    convert_to_items,
    convert_to_text,
    format_representation,
    format_value,
    is_concrete,
    limit_text,
    pad_date_part,
)
from flowx_rules.languages.python.objects import get_subscript
from flowx_rules.languages.python.registry import Call, register_fallback, register_function
from flowx_rules.languages.python.values import Namespace, Unknown, Value
from flowx_rules.symbolic.operations import ends_with, starts_with
from flowx_rules.symbolic.slots import SLOT, has_slot

# These treat a slot like a word, and are right unless the slot's value contains their argument.
_SLOT_PRESERVING_METHODS = frozenset(
    """
    lower upper casefold title capitalize strip lstrip rstrip removeprefix removesuffix split rsplit splitlines
    partition rpartition
    """.split()  # noqa: SIM905
)
_CONCRETE_METHODS = frozenset(
    "find rfind index rindex count swapcase isdigit isalpha isalnum isnumeric isdecimal isspace islower isupper".split()  # noqa: SIM905
)
_FIELD_ACCESSOR = re.compile(r"\.(\w+)|\[([^\]]*)\]")
_MAXIMUM_PADDING = 1_000


@register_fallback("str", accepts_choices=False)
def call_string_method(call: Call) -> Value:
    method, text = call.method, call.receiver
    is_modelled = method in _SLOT_PRESERVING_METHODS or (method in _CONCRETE_METHODS and not has_slot(text))
    if not is_modelled or not all(map(is_concrete, (*call.arguments, *call.keywords.values()))):
        return call.create_unknown()
    call.session.add_steps(len(text) // 1024)
    try:
        return convert_from_json(call.session, getattr(text, method)(*call.arguments, **call.keywords))
    except TypeError, ValueError, OverflowError:
        call.session.record_possible_failure()
        return Unknown()


@register_function("str", "encode decode")
def get_same_string(call: Call) -> Value:
    return call.receiver


@register_function("str", "replace")
def replace_substring(call: Call) -> Value:
    text, old, new = call.receiver, call.get_text(0), call.get_text(1)
    count = call.get_argument(2, "count", default=-1)
    if not old or type(count) is not int or (has_slot(old) and old not in text):
        return call.create_unknown()
    # One more replacement than fits is enough for `limit_text` to report the limit.
    fitting_count = limits.STRING_LENGTH // (len(new) or 1) + 1
    return limit_text(call.session, text.replace(old, new, min(count, fitting_count) if count >= 0 else fitting_count))


@register_function("str", "startswith endswith")
def test_affix(call: Call) -> Value:
    affixes = call.get_argument(0)
    test = starts_with if call.method == "startswith" else ends_with
    results = [
        test(call.receiver, convert_to_text(call.session, affix))
        for affix in (affixes if type(affixes) is tuple else (affixes,))
    ]
    return True in results or (None in results and Unknown())


@register_function("str", "zfill rjust ljust center")
def pad_string(call: Call) -> Value:
    width = call.get_argument(0)
    if has_slot(call.receiver):
        return pad_date_part(call.session, call.receiver)
    if type(width) is not int or abs(width) > _MAXIMUM_PADDING:
        return Unknown()
    fill = () if call.method == "zfill" else (call.get_text(1)[:1] or " ",)
    return getattr(call.receiver, call.method)(width, *fill)


@register_function("str", "join")
def join_strings(call: Call) -> Value:
    """Every candidate of an inexact list is joined, which suits the clauses of a generated query."""
    session = call.session

    def join_items(*items: Value) -> Value:
        texts = [convert_to_text(session, item) for item in items]
        if sum(map(len, texts)) + len(call.receiver) * len(texts) > limits.STRING_LENGTH:
            return limit_text(session, " " * (limits.STRING_LENGTH + 1))
        return convert_from_text(session, call.receiver.join(texts))

    return session.map_values(join_items, *convert_to_items(session, call.get_argument(0)))


@register_function("str", "format format_map")
def format_string(call: Call) -> Value:
    session = call.session
    mapping = call.get_argument(0) if call.method == "format_map" else None
    keywords = mapping if type(mapping) is Namespace else call.keywords
    try:
        fields = list(string.Formatter().parse(call.receiver))
    except ValueError:
        return call.create_unknown()
    session.add_steps(len(fields))
    literals, values, next_index = [], [], 0
    for literal, field, specification, conversion in fields:
        literals.append(literal)
        if field is None:
            values.append("")
            continue
        name = re.split(r"[.\[]", field)[0]
        if not name:
            name, next_index = str(next_index), next_index + 1
        is_index = name.isdecimal() and len(name) < 10
        value = call.get_argument(int(name), default=Unknown()) if is_index else keywords.get(name, Unknown())
        for attribute, key in _FIELD_ACCESSOR.findall(field):
            if attribute:
                value = get_attribute(session, value, attribute)
            else:
                value = get_subscript(session, value, int(key) if key.isdecimal() and len(key) < 10 else key)
        convert = (
            format_representation if conversion == "r" else partial(format_value, specification=specification or "")
        )
        values.append(session.map_values(partial(convert, session), value))

    def join_fields(*texts: Value) -> str:
        parts = (
            literal + limit_text(session, convert_to_text(session, text))
            for literal, text in zip(literals, texts, strict=True)
        )
        return limit_text(session, "".join(parts))

    return session.map_values(join_fields, *values)


@register_function("textwrap", "dedent")
@register_function("inspect", "cleandoc")
@register_function("urllib.parse", "quote_plus")
@register_function("sqlalchemy sqlalchemy.sql", "text")
@register_function("tqdm tqdm.auto tqdm.notebook", "tqdm", accepts_choices=True)
def get_first_argument(call: Call) -> Value:
    """`quote_plus` usually wraps an ODBC connection string, which is parsed in its plain form."""
    return call.get_argument(0, default=Unknown())


@register_function("sqlparse", "split")
def split_statements(call: Call) -> Value:
    """A text of several statements is analyzed like the sequence of them."""
    return call.session.create_list([call.get_argument(0, "sql")], is_exact=False)


@register_function("string jinja2", "Template")
def create_template(call: Call) -> Value:
    return call.session.create_handle("template", source=call.get_text(0, "template", "source"))


@register_function("template", "substitute safe_substitute render")
def render_template(call: Call) -> Value:
    session, mapping = call.session, call.get_argument(0)
    variables = {**(mapping if type(mapping) is Namespace else {}), **call.keywords}
    pattern = r"\{\{\s*(.*?)\s*\}\}" if call.method == "render" else r"\$\{?(\w+)\}?"

    def render_field(field: re.Match[str]) -> str:
        return limit_text(session, convert_to_text(session, variables.get(field[1], Unknown())))

    source = call.receiver.state["source"]
    if "{%" in SLOT.sub("", source):
        return call.create_unknown()
    return limit_text(session, re.sub(pattern, render_field, source))
