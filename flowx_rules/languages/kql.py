"""Reads a subset of Kusto Query Language: leading tables, join and union operands, and ingestion from a query."""

import re

from flowx_rules.languages.sql.effects import SqlEffects, SqlTransfer, UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set
from flowx_rules.symbolic.slots import SLOT, is_slot

_NAME = rf"(?:\w|{SLOT.pattern})+"
_TOKEN = re.compile(
    rf"""//.*|\[['"][^'"\n]*['"]\]|'(?:\\.|[^'\\\n])*+'?|"(?:\\.|[^"\\\n])*+"?|\.[a-z-]+|{_NAME}|<\||\S"""
)
_OPTION = re.compile(r"\b(?:kind|withsource|isfuzzy|hint\.\w+)\s*=\s*\w+")
_TABLE = re.compile(rf"""\[['"](.+)['"]\]|(?!\d)({_NAME})""")
_INGEST_COMMANDS = parse_word_set(".set .append .set-or-append .set-or-replace")
_TABLE_OPERATORS = parse_word_set("join lookup union")
_QUERY_WRAPPERS = parse_word_set("materialize toscalar")
_VALUE_CONSTRUCTORS = parse_word_set("print range datatable datetime timespan dynamic ago now true false set declare")
_UNSUPPORTED_OPERATORS = parse_word_set("find search evaluate invoke externaldata")


def analyze_kql(text: str) -> SqlEffects:
    """Return the effects of a query or a command. Table names are case-sensitive."""
    tokens = [token for token in _TOKEN.findall(_OPTION.sub(" ", text)) if not token.startswith("//")]
    if len(tokens) == 1 and is_slot(tokens[0]):
        return SqlEffects(unresolved=(UnresolvedReason.RUN_TIME,))
    if tokens and tokens[0].startswith("."):
        return _analyze_command(tokens)
    tables, unresolved = _read_query(tokens)
    return SqlEffects(transfers=(SqlTransfer(tables, None),) if tables else (), result=tables, unresolved=unresolved)


def _parse_table_name(token: str) -> str:
    match = _TABLE.fullmatch(token)
    return match[1] or match[2] if match else ""


def _analyze_command(tokens: list[str]) -> SqlEffects:
    command, first, second = [*(token for token in tokens if token != "async"), "", ""][:3]
    if command in _INGEST_COMMANDS and _parse_table_name(first) and "<|" in tokens:
        tables, unresolved = _read_query(tokens[tokens.index("<|") + 1 :])
        return SqlEffects(transfers=(SqlTransfer(tables, (_parse_table_name(first),)),), unresolved=unresolved)
    if command in (".clear", ".drop") and first == "table" and _parse_table_name(second):
        return SqlEffects(transfers=(SqlTransfer((), (_parse_table_name(second),), is_clear=True),))
    return SqlEffects(unresolved=() if command == ".show" else (UnresolvedReason.STATEMENT,))


def _read_query(tokens: list[str]) -> tuple[tuple[Name, ...], tuple[UnresolvedReason, ...]]:
    """Return the tables that a query reads, and why it may read more."""
    tokens = [";", *tokens, ";", ";"]
    tables: set[Name] = set()
    unresolved: set[UnresolvedReason] = set()
    local_names = {tokens[index + 1] for index, token in enumerate(tokens) if token == "let"}
    is_in_union = [False]  # One entry for each open bracket.
    expects_table = True
    for previous, token, following, second_following in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
        if token == "(":
            is_in_union.append(False)
            expects_table |= previous == "in" and second_following == "|"
        elif token == ")" and len(is_in_union) > 1:
            is_in_union.pop()
            expects_table = False
        elif token in (";", "|"):
            is_in_union[-1], expects_table = False, token == ";"
        elif token in _TABLE_OPERATORS or token in _QUERY_WRAPPERS or (token == "," and is_in_union[-1]):
            is_in_union[-1] |= token == "union"
            expects_table = True
        elif token == "{" or (token in _UNSUPPORTED_OPERATORS and previous in (";", "|")):
            unresolved.add(UnresolvedReason.STATEMENT)
            expects_table = False
        elif expects_table and token not in ("let", "=") and previous != "let":
            expects_table = False
            if token in _VALUE_CONSTRUCTORS or token in local_names:
                continue
            table = _parse_table_name(token)
            if token == "*" or following == "*" or (table and following == "("):
                unresolved.add(UnresolvedReason.TABLE_FUNCTION if following == "(" else UnresolvedReason.STATEMENT)
            elif table and following in ("|", ";", ")", ",", "on") and not (is_slot(token) and previous == "="):
                tables.add((table,))
    return tuple(sorted(tables)), tuple(sorted(unresolved))
