"""JSON, YAML, TOML, INI and CSV text, and command-line arguments."""

import ast
import configparser
import csv
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

lazy import yaml

from flowx_rules.languages.python.conversions import (
    convert_from_json,
    convert_to_items,
    convert_to_json,
    convert_to_text,
    is_concrete,
    limit_text,
)
from flowx_rules.languages.python.libraries.files import open_path, read_file
from flowx_rules.languages.python.registry import Call, register_function, register_property
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import Class, Handle, Instance, Unknown, Value
from flowx_rules.symbolic.slots import SLOT

_SLOT_OR_STRING = rf'"(?:[^"\\]|\\.)*+"|({SLOT.pattern})+'


def parse_json_text(text: str) -> Any:
    """Parse JSON in which a slot may stand for a whole value."""
    quoted = re.sub(_SLOT_OR_STRING, lambda token: f'"{token[0]}"' if token[1] else token[0], text)
    return json.loads(quoted, strict=False)


def _parse_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text.strip())


@lru_cache(maxsize=64)  # PyYAML is slow, and each run of a notebook reads its configuration again.
def _parse_yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error


_PARSERS: dict[str, Callable[[str], Any]] = {
    "json": parse_json_text,
    "ast": _parse_literal,
    "yaml": _parse_yaml,
    "tomllib": tomllib.loads,
    "toml": tomllib.loads,
}


def parse_text(session: Session, parse: Callable[[str], Any], text: str) -> Value | None:
    """Return the value that `text` denotes, with credentials replaced by slots, or None if it is invalid."""
    session.add_steps(len(text) // 256)
    try:
        return convert_from_json(session, parse(text), hides_credentials=True)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError, csv.Error:
        return None


@register_function("json tomllib toml", "load loads")
@register_function("yaml", "load safe_load full_load")
@register_function("ast", "literal_eval")
def load_document(call: Call) -> Value:
    session, source = call.session, call.get_argument(0, "s", "fp", "stream")
    is_file = type(source) is Handle and source.kind == "file"
    if is_file:
        source = read_file(session, source)
    value = parse_text(session, _PARSERS[call.name.partition(".")[0]], source) if type(source) is str else None
    if value is not None:
        return value
    if is_file and is_concrete(source):
        session.record_gap(f"the configuration file is empty, or `{call.name}` cannot parse it")
    session.record_possible_failure()
    # A pipeline may pass an object where the notebook expects its JSON text.
    return source if isinstance(source, (list, dict)) else call.create_unknown()


@register_function("csv", "DictReader")
def load_csv_records(call: Call) -> Value:
    session, source = call.session, call.get_argument(0, "f")
    text = read_file(session, source) if type(source) is Handle and source.kind == "file" else None
    delimiter = call.get_argument(None, "delimiter", default=",")
    if type(text) is not str or len(call.arguments) > 1 or call.keywords.keys() - {"f", "delimiter"}:
        return call.create_unknown()
    records = parse_text(session, lambda lines: list(csv.DictReader(lines.splitlines(), delimiter=delimiter)), text)
    return call.create_unknown() if records is None else records


@register_function("builtins", "eval")
def evaluate_literal(call: Call) -> Value:
    """`eval` is often used to parse a list or a boolean that a widget holds."""
    source = call.get_argument(0)
    if type(source) is str and (value := parse_text(call.session, _parse_literal, source)) is not None:
        return value
    call.session.record_gap("`eval` runs code that is not analyzed")
    return Unknown(call.create_unknown().reads, is_foreign=True)


@register_function("json", "dumps")
def dump_json(call: Call) -> Value:
    return limit_text(
        call.session, json.dumps(convert_to_json(call.session, call.get_argument(0, "obj")), ensure_ascii=False)
    )


@register_function("configparser", "ConfigParser RawConfigParser")
def create_ini_parser(call: Call) -> Value:
    return call.session.create_handle("ini", sections=Unknown())


def _parse_ini(text: str) -> Any:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError from error
    # A value that may be interpolated is left out, so it is unknown.
    return {
        name: {key: value for key, value in section.items() if "%(" not in value and "${" not in value}
        for name, section in parser.items()
    }


@register_function("ini", "read read_file read_string")
def read_ini(call: Call) -> None:
    session, source = call.session, call.get_argument(0)
    if call.method == "read":
        source = open_path(session, convert_to_text(session, source), "r")
    if type(source) is Handle and source.kind == "file":
        source = read_file(session, source)
    sections = parse_text(session, _parse_ini, source) if type(source) is str else None
    session.store_value(call.receiver.state, "sections", sections or Unknown())


@register_function("ini", "get __getitem__")
def get_ini_value(call: Call) -> Value:
    value = call.receiver.state["sections"]
    for index, key in enumerate(call.arguments[:2]):
        if not isinstance(value, dict) or type(key) is not str:
            return Unknown()
        value = value.get(key.lower() if index else key, Unknown())
    return value


@register_property("sys", "argv")
def get_command_line(call: Call) -> Value:
    return call.session.create_list(call.session.command_line)


@register_function("argparse", "ArgumentParser")
def create_argument_parser(call: Call) -> Value:
    return call.session.create_handle("argument_parser", declarations=call.session.create_list(), defaults={})


@register_function("argument_parser", "add_argument")
def declare_argument(call: Call) -> None:
    flags = tuple(flag for flag in call.arguments if type(flag) is str)
    if flags:
        call.receiver.state["declarations"].append((flags, call.keywords))


@register_function("argument_parser", "set_defaults")
def set_argument_defaults(call: Call) -> None:
    call.receiver.state["defaults"].update(call.keywords)


@register_function("argument_parser", "parse_args parse_known_args")
def parse_arguments(call: Call) -> Value:
    session = call.session
    given = call.get_argument(0, "args")
    words = [
        convert_to_text(session, word)
        for word in (session.command_line[1:] if given is None else convert_to_items(session, given))
    ]
    words = [*(word.split("=", 1) if word.startswith("--") else [word]) for word in words]
    defaults = call.receiver.state["defaults"]
    values = session.create_dict(defaults)
    declarations = sorted(call.receiver.state["declarations"], key=lambda declaration: declaration[0][0][:1] != "-")
    for flags, options in declarations:
        name = options.get("dest") or max(flags, key=len).lstrip("-").replace("-", "_")
        name = convert_to_text(session, name)
        if name in defaults:
            options = {**options, "default": defaults[name]}
        values[name] = _take_argument(session, words, flags, options)
    namespace = Instance(Class("Namespace", [], [], session.create_dict(), []), values)
    return namespace if call.method == "parse_args" else (namespace, Unknown())


def _take_argument(session: Session, words: list[str], flags: tuple[str, ...], options: dict[str, Value]) -> Value:
    """Remove the words of one argument from `words`, and return its value."""
    if not flags[0].startswith("-"):
        return convert_from_json(session, words.pop(0)) if words else options.get("default", Unknown())
    index = next((index for index, word in enumerate(words) if word in flags), None)
    if options.get("action") in ("store_true", "store_false"):
        if index is not None:
            del words[index]
        return (index is not None) == (options["action"] == "store_true")
    if index is None or index + 1 == len(words):
        return Unknown() if options.get("required") is True else options.get("default")
    value = words[index + 1]
    del words[index : index + 2]
    return (
        convert_from_json(session, value)
        if "nargs" not in options and is_concrete(options.get("action"))
        else Unknown()
    )
