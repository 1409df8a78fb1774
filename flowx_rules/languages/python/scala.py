"""Translates the plain statements of a Scala cell to Python, in which Spark's API is the same.

Definitions, assignments and call chains are translated, and so are the bodies of conditions, loops and `try`.
Anything else is left out, so the caller still reports the cell as a gap. Line numbers are preserved.
"""

import ast
import re
import warnings
from collections.abc import Iterator

_TOKEN = re.compile(
    r'''(?P<string>[sf]?(?:"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"))|(?P<comment>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))|[(){};\n]'''
)
_CONTINUATION = re.compile(r"\s*(?:\.|else\b|catch\b|finally\b|\{)")
_INTERPOLATION = re.compile(r"\$\{([^{}]*)\}|\$([A-Za-z_]\w*)")
_DECLARATION = re.compile(r"(?:(?:lazy|private|final)\s+)*va[lr]\s+(\w+)\s*(?::[^=]+)?=\s*")
_DEFINITION = re.compile(r"def\s+(\w+)\s*(?:\(([^()]*)\))?\s*(?::[^={]+)?=?\s*")
_PARAMETER = re.compile(r"(?:^|,)\s*(\w+)\s*:")
_REPLACEMENTS = {"true": "True", "false": "False", "null": "None", "===": "==", "=!=": "!=", "&&": "&", "||": "|"}
_REPLACED_WORD = re.compile(r"\b(?:true|false|null)\b|===|=!=|&&|\|\||\$(?=\Z)|:\s*_\*|\bnew\s|\.stripMargin\b")
_COLLECTION = re.compile(r"\b(?:Seq|List|Array)\(")
_MAXIMUM_NESTING = 8
# Names that Scala notebooks use without a Python equivalent.
_PRELUDE = """
from pyspark.sql.functions import *
from delta.tables import *
println, _sequence = print, lambda *items: [*items]
"""


def translate_scala(text: str) -> list[ast.stmt]:
    text = _TOKEN.sub(lambda token: "\n" * token[0].count("\n") if token["comment"] else token[0], text)
    return [*ast.parse(_PRELUDE).body, *_translate_block(text, 1, _MAXIMUM_NESTING)]


def _translate_block(text: str, first_line: int, depth: int) -> list[ast.stmt]:
    statements = []
    for line, statement in _split_statements(text, first_line) if depth else ():
        statements += _translate_statement(statement, line, depth)
    return statements


def _split_statements(text: str, line: int) -> Iterator[tuple[int, str]]:
    """Yield each statement with its line. One ends at a line end outside brackets, unless an operator continues it."""
    start = nesting = 0
    for token in _TOKEN.finditer(text + "\n"):
        nesting += (token[0] in ("(", "{")) - (token[0] in (")", "}"))
        if token[0] not in ("\n", ";") or nesting > 0:
            continue
        statement = text[start : token.start()]
        if statement.strip() and (statement.rstrip()[-1] in ".+=," or _CONTINUATION.match(text, token.end())):
            continue
        if statement.strip():
            yield line, statement.strip()
        line += text.count("\n", start, token.end())
        start, nesting = token.end(), 0


def _iter_blocks(text: str, line: int) -> Iterator[tuple[int, str]]:
    """Yield the contents of each outermost pair of braces, with its line."""
    start = nesting = 0
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            start = start if nesting else token.end()
            nesting += 1
        elif token[0] == "}" and nesting:
            nesting -= 1
            if not nesting:
                yield line + text.count("\n", 0, start), text[start : token.start()]


def _translate_statement(text: str, line: int, depth: int) -> list[ast.stmt]:
    if definition := _DEFINITION.match(text):
        rest, rest_line = text[definition.end() :], line + definition[0].count("\n")
        body = _translate_block(rest[1:-1] if rest.startswith("{") else rest, rest_line, depth - 1)
        if body and type(last := body[-1]) is ast.Expr:
            body[-1] = ast.copy_location(ast.Return(last.value), last)
        header = f"def {definition[1]}({', '.join(_PARAMETER.findall(definition[2] or ''))}): pass"
        return _replace_body(_parse_statement(header, line), body)
    if re.match(r"(?:if|for|while|try)\b", text):
        blocks = (_translate_block(block, block_line, depth - 1) for block_line, block in _iter_blocks(text, line))
        return [*_replace_body(_parse_statement("if input(): pass", line), block) for block in blocks]
    if declaration := _DECLARATION.match(text):
        value = _translate_expression(text[declaration.end() :])
        return _parse_statement(f"{declaration[1]} = ({value})", line) or _parse_statement(
            f"{declaration[1]} = input()", line
        )
    if assignment := re.match(r"(\w+)\s*\+?=(?![=>])", text):
        return _parse_statement(f"{assignment[0]} ({_translate_expression(text[assignment.end() :])})", line)
    if text.startswith("return "):
        return _parse_statement(f"return ({_translate_expression(text.removeprefix('return '))})", line)
    return _parse_statement(f"({_translate_expression(text)})", line)


def _replace_body(statements: list[ast.stmt], body: list[ast.stmt]) -> list[ast.stmt]:
    for statement in statements:
        if body and isinstance(statement, (ast.FunctionDef, ast.If)):
            statement.body = body
    return statements


def _parse_statement(source: str, line: int) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.increment_lineno(ast.parse(source), line - 1).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return []


def _translate_expression(text: str) -> str:
    parts: list[str] = []
    start = 0
    for token in _TOKEN.finditer(text):
        if token["string"]:
            parts += (_translate_code(text[start : token.start()]), _translate_string(token[0]))
            start = token.end()
    return "".join(parts) + _translate_code(text[start:])


def _translate_code(code: str) -> str:
    return _COLLECTION.sub("_sequence(", _REPLACED_WORD.sub(lambda word: _REPLACEMENTS.get(word[0], ""), code))


def _translate_string(literal: str) -> str:
    if literal.startswith('"""'):
        return "r" + re.sub(r"(?m)^[ \t]*\|", "", literal)
    if literal.startswith('"'):
        return literal
    content = re.sub(r"(?m)^[ \t]*\|", "", literal[1:])
    return "f" + _INTERPOLATION.sub(lambda field: f"{{{field[1] or field[2]}}}", content)
