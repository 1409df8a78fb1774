"""Separates the parts of an expression that can affect which tables a SQL text accesses from those that cannot.

A value that is concatenated into a string literal or a VALUES list, such as a log message, names no table. Leaving
it out of the slice keeps it from multiplying the invocations of its pipeline.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from flowx_rules.languages.pipeline_expressions.parser import Call, Constant, Node

# Stands for one computed part of the text.
_HOLE = "\0"
_TOKEN = re.compile(
    r"""(?P<literal>'[^']*+(?:''[^']*+)*+')|(?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))"""
    r"""|\[(?!\s*')[^\]]{0,256}+\]|"[^"]*+"|[^'"\[/\0-]++|.""",
    re.DOTALL,
)
_SQL_STATEMENT = re.compile(
    r"[\s;(]*(select|insert|update|delete|merge|with|declare|set|if|begin|truncate|exec|execute|call|alter|create"
    r"|drop|use)\b",
    re.IGNORECASE,
)
_PROCEDURE_CALL = re.compile(
    r"\b(?:exec|execute|call)\s+(?:@\w+\s*=\s*)?(?!immediate\b)([\w.\[\]\"]+)(?=[\s(;]|$)", re.IGNORECASE
)
# In a text with one of these constructs, any string literal can be SQL, a path or the name of an object.
_DYNAMIC_CONSTRUCT = re.compile(
    r"\b(exec|execute|call|prepare|open(rowset|query|datasource)|external_query|dblink|bulk|unload|options\s*\("
    r"|copy\s+into|identifier\s*\(|(create|alter|replace)\s+(function|procedure|external))",
    re.IGNORECASE,
)
_SYSTEM_PROCEDURE = re.compile(r"\b(sp_execute|sp_rename|sp_prep|sp_msforeach|sp_sqlexec|xp_)", re.IGNORECASE)
# The code before a string literal that is a path or the name of an object.
_NAME_CONTEXT = re.compile(
    r"\b((from|join|into|to|location|outfile|infile|inpath|directory|url|search_path)\s*=?|table\s*\("
    r"|(from|join|apply)\s+[\w.]+\s*\([^()]*)\s*N?\Z",
    re.IGNORECASE,
)
# The code before an item of a VALUES list, whose earlier items can have one level of parentheses.
_VALUES_CONTEXT = re.compile(r"\bvalues\s*\(((?:[^();]|\([^()]*\))*,)?\s*\Z", re.IGNORECASE)
_MAX_CONTEXT_LENGTH = 2_000


class SqlTemplate(NamedTuple):
    """The computed parts of a SQL text."""

    code_parts: tuple[Node, ...]
    data_parts: tuple[Node, ...] = ()  # These cannot affect a location, except as an argument of a procedure.
    procedures: tuple[str, ...] = ()  # The procedures that the text calls.


@lru_cache(maxsize=16_384)
def parse_sql_template(root: Node) -> SqlTemplate:
    """Classify the parts of the expression `root`, whose value is SQL."""
    parts = list(_flatten_concatenation(root))
    computed_parts = tuple(part for part in parts if not isinstance(part, Constant))
    text = "".join(str(part.value).replace(_HOLE, " ") if isinstance(part, Constant) else _HOLE for part in parts)
    code, data_flags = _classify_holes(text)
    if (
        not _SQL_STATEMENT.match(code)
        or _SYSTEM_PROCEDURE.search(code)
        or _DYNAMIC_CONSTRUCT.search(_PROCEDURE_CALL.sub(" ", code))
    ):
        return SqlTemplate(computed_parts)
    classified_parts = list(zip(computed_parts, data_flags, strict=True))
    return SqlTemplate(
        tuple(part for part, is_data in classified_parts if not is_data),
        tuple(part for part, is_data in classified_parts if is_data),
        tuple(_PROCEDURE_CALL.findall(code)),
    )


def _classify_holes(text: str) -> tuple[str, list[bool]]:
    """Return `text` without comments and with empty literals, and for each hole whether it is data."""
    code = ""
    data_flags: list[bool] = []
    for token in _TOKEN.finditer(text):
        if hole_count := token[0].count(_HOLE):
            preceding_code = code[-_MAX_CONTEXT_LENGTH:]
            if token["literal"]:
                is_data = not _NAME_CONTEXT.search(preceding_code)
            else:
                is_data = token[0] == _HOLE and bool(_VALUES_CONTEXT.search(preceding_code))
            data_flags += [is_data] * hole_count
        if not token["comment"]:
            code += "''" if token["literal"] else token[0]
    return code, data_flags


def _flatten_concatenation(node: Node) -> Iterator[Node]:
    if isinstance(node, Call) and node.function == "concat":
        for argument in node.arguments:
            yield from _flatten_concatenation(argument)
    else:
        yield node
