"""Substitutes the variables of Spark SQL: `${x}`, `$x`, `:x`, `{x}`, `getArgument('x')` and `IDENTIFIER(...)`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from flowx_rules.languages.python.conversions import convert_to_text, limit_text
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import MISSING, DataFrame, Value

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = r"--[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_VARIABLE = r"\$\{(?:(?:hivevar|hiveconf|var|spark|env):)?(?P<braced>[\w.]+)\}|\$(?P<bare>[A-Za-z_]\w*)"
_VARIABLE_PATTERN = re.compile(_VARIABLE)
_POSSIBLE_MARKER = re.compile(r":(?<![\w:]:)[a-z_]")
_POSSIBLE_SETTING = re.compile(r"set\s+(?:var|[\w.:]+\s*=)")
# Statements that define a variable. They are removed from the text.
_DEFINITION = re.compile(
    rf"""(?P<leading>(?:\s++|{_COMMENT})*+)
    (?: CREATE\s+WIDGET\s+\w+\s+(?P<widget>\w+)\s+DEFAULT\s+
      | DECLARE\s+(?:OR\s+REPLACE\s+)?(?:VARIABLE\s+|VAR\s+)?(?P<declared>\w+)(?:\s+\w+)??\s*(?:=|\bDEFAULT\b)
      | SET\s+VAR(?:IABLE)?\s+(?P<assigned>\w+)\s*=
      | SET\s+(?:(?:hivevar|hiveconf|var):)?(?P<setting>[\w.]+)\s*=
      | REMOVE\s+WIDGET\b )
    (?P<value>.*)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_STATEMENT = re.compile(rf"(?:{_STRING}|{_COMMENT}|[^;])*+;?")
_MARKER = re.compile(
    rf"{_STRING}|{_COMMENT}|(?<![\w:`\])]):(?P<name>[A-Za-z_]\w*)|getArgument\(\s*['\"](?P<argument>\w+)['\"]\s*\)",
    re.I,
)
_IDENTIFIER_CLAUSE = re.compile(
    rf"\bIDENTIFIER\s*\(((?:{_STRING}|[^()'\"]|\((?:{_STRING}|[^()'\"])*+\))*+)\)", re.IGNORECASE
)
_OPERAND = re.compile(rf"({_STRING})|(?:concat\s*\(|\|\||[\s,()])|([\w.]+|.)", re.IGNORECASE)
_FORMAT_FIELD = re.compile(r"\{(\w+)\}")


def substitute_variables(session: Session, text: str, arguments: Mapping[str, Value]) -> str:
    """Return `text` with its variables replaced. `arguments` are those of `spark.sql`. Line numbers are preserved."""
    if arguments:
        text = _FORMAT_FIELD.sub(lambda field: _format_argument(session, field, arguments), text)
    if not _needs_substitution(text):
        return text
    statements = (_substitute_statement(session, statement, arguments) for statement in _STATEMENT.findall(text))
    return limit_text(session, "".join(statements))


@lru_cache(maxsize=4096)
def _needs_substitution(text: str) -> bool:
    folded = text.lower()
    if any(word in folded for word in ("$", "identifier", "widget", "getargument", "declare")):
        return True
    return bool(_POSSIBLE_MARKER.search(folded) or _POSSIBLE_SETTING.search(folded))


def _format_argument(session: Session, field: re.Match[str], arguments: Mapping[str, Value]) -> str:
    value = arguments.get(field[1], MISSING)
    if type(value) is DataFrame:
        view_name = f"_argument_{field[1].lower()}"
        session.store_value(session.temporary_views, view_name, value)
        return view_name
    return field[0] if value is MISSING else format_literal(session, value)


def format_literal(session: Session, value: Value) -> str:
    """Return `value` as a SQL literal."""
    if value is None:
        return "NULL"
    if type(value) in (int, float, bool):
        return str(int(value) if type(value) is bool else value)
    return "'" + convert_to_text(session, value).replace("'", "''") + "'"


def _find_variable(session: Session, name: str) -> Value:
    value = session.widgets.get(name, MISSING)
    return session.narrow_value(session.spark_configuration.get(name.lower(), MISSING) if value is MISSING else value)


def _substitute_statement(session: Session, statement: str, arguments: Mapping[str, Value]) -> str:
    def substitute_text(variable: re.Match[str]) -> str:
        value = _find_variable(session, variable["braced"] or variable["bare"])
        if value is MISSING and variable["bare"]:
            return variable[0]
        text = convert_to_text(
            session, session.get_cluster_setting(variable["braced"].lower()) if value is MISSING else value
        )
        return limit_text(session, text)

    def substitute_marker(marker: re.Match[str]) -> str:
        name = marker["name"] or marker["argument"]
        if name is None:
            return marker[0]
        value = arguments[name] if name in arguments else _find_variable(session, name)
        return format_literal(session, session.get_cluster_setting(name) if value is MISSING else value)

    statement = _MARKER.sub(substitute_marker, _VARIABLE_PATTERN.sub(substitute_text, statement))
    if definition := _DEFINITION.match(statement):
        _define_variable(session, definition)
        return "\n" * statement.count("\n")
    return _IDENTIFIER_CLAUSE.sub(lambda clause: _evaluate_concatenation(session, clause[1]), statement)


def _define_variable(session: Session, definition: re.Match[str]) -> None:
    value = definition["value"].strip().removesuffix(";").strip()
    if name := definition["setting"]:
        session.store_value(session.spark_configuration, name.lower(), value)
    elif name := definition["declared"] or definition["assigned"]:
        session.store_value(session.spark_configuration, name.lower(), _evaluate_concatenation(session, value))
    elif (name := definition["widget"]) and name not in session.widgets:
        default = re.match(_STRING, value)
        session.store_value(session.widgets, name, default[0][1:-1] if default else "")


def _evaluate_concatenation(session: Session, expression: str) -> str:
    """Evaluate string literals and variables that `||` or `concat` joins. Any other expression is a slot."""
    parts = []
    for literal, name in _OPERAND.findall(expression):
        value = literal[1:-1] if not name else session.spark_configuration.get(name.lower(), MISSING)
        if value is MISSING:
            return session.get_slot(session.create_unknown())
        parts.append(convert_to_text(session, value))
    return limit_text(session, "".join(parts))
