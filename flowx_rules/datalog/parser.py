"""Turns the text of rule files and goals into syntax trees."""

import json
import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput

from flowx_rules import limits
from flowx_rules.common.grammar_loader import build_parser
from flowx_rules.datalog.diagnostics import MAX_DIAGNOSTICS, Diagnostic, RuleErrors, RuleFile, SourceSpan
from flowx_rules.datalog.functions import AGGREGATES, INTEGERS
from flowx_rules.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Column,
    Comparison,
    Condition,
    Constant,
    ParsedFile,
    RelationDeclaration,
    Rule,
    Term,
    Variable,
    list_variables,
)
from flowx_rules.datalog.syntax_errors import explain_syntax_error
from flowx_rules.datalog.values import Pattern

GOAL = "goal"

# Finds where a statement ends even if it is malformed.
_STATEMENT = re.compile(
    r"""
    (?P<gap> (?: \s+ | //.* )*+ )
    (?P<statement>
        \.(?:decl|public)\b (?: //.* | [^).] )*+ \)?+ (?: \.(?!\w) )?
      | \.\w.*
      | (?: "(?:\\.|[^"\\\n])*+"? | '[^'\n]*+' | //.* | \w++(?:\.\w++)*+ | [^.] )*+ (?: \.(?!(?:decl|public)\b) )?
    )
    """,
    re.VERBOSE,
)
# After an error such as a missing period, parsing resumes at an unindented line that continues no list.
_RECOVERY_POINT = re.compile(r"(?<![,{\s-])\s*\n(?=[a-z]\w*\()")
_DEFINED_NAME = re.compile(r"^[ \t]*(?:\.?(?:decl|public)\s+)?(\w+)", re.MULTILINE)


@lru_cache(maxsize=256)
def parse_file(file: RuleFile) -> ParsedFile:
    source = _normalize_newlines(file)
    parsed = ParsedFile([], [], [], set())
    position = 0
    while (match := _STATEMENT.match(source.text, position)) and match["statement"]:
        span = SourceSpan(source, *match.span("statement"))
        position = span.end
        try:
            first, rest = _parse_span(span, "statement")
        except _StatementSyntaxError as error:
            parsed.diagnostics.append(error.diagnostic)
            if recovery_point := _RECOVERY_POINT.search(source.text, error.diagnostic.span.start, span.end):
                position = recovery_point.end()
            parsed.unparsed_names.update(_DEFINED_NAME.findall(source.text[span.start : position]))
            if len(parsed.diagnostics) == MAX_DIAGNOSTICS:  # Probably not a rule file at all.
                parsed.unparsed_names.update(_DEFINED_NAME.findall(source.text[position:]))
                break
            continue
        if isinstance(first, Atom):
            parsed.rules.append(Rule(first, rest, span, _extract_documentation(match["gap"])))
        else:
            parsed.declarations.append(RelationDeclaration(first, rest, span, _extract_documentation(match["gap"])))
    return parsed


def parse_goal(text: str) -> Rule:
    """Read a query as a rule whose head lists the variables to show."""
    source = _normalize_newlines(RuleFile(GOAL, text))
    span = SourceSpan(source, 0, len(source.text))
    try:
        body = _parse_span(span, "goal")
    except _StatementSyntaxError as error:
        raise RuleErrors([error.diagnostic]) from None
    result_variables: dict[str, Variable] = {}
    for variable in list_variables(*body, enter_braces=False):
        if not variable.name.startswith("_"):
            result_variables.setdefault(variable.name, variable)
    return Rule(Atom(GOAL, tuple(result_variables.values()), 0, span.end), body, span)


def extract_pattern(goal: Rule) -> tuple[str, Pattern]:
    """Read a goal that must be one atom of constants and `_`."""
    atom = goal.body[0]
    if len(goal.body) > 1 or not isinstance(atom, Atom) or atom.negated:
        raise goal.build_error("expected one fact", 'write a relation with its values, such as `name("text", _)`')
    for argument in atom.arguments:
        if not isinstance(argument, Constant) and argument.name != "_":
            raise RuleErrors(
                [goal.build_diagnostic(argument, "expected a value", "put text in double quotes, or `_` for any")]
            )
    return atom.name, tuple(argument.value if isinstance(argument, Constant) else None for argument in atom.arguments)


def _normalize_newlines(file: RuleFile) -> RuleFile:
    return RuleFile(file.name, file.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _extract_documentation(gap: str) -> str:
    """Join the `///` lines among the comments that come before a statement."""
    lines = [line.strip() for line in gap.split("\n")]
    return " ".join(filter(None, (line.lstrip("/").strip() for line in lines if line.startswith("///"))))


class _StatementSyntaxError(Exception):
    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


class _SemanticError(Exception):
    """An error that the grammar does not catch. Its arguments are a start offset, an end offset, a message and help."""


def _parse_span(span: SourceSpan, start: str) -> Any:
    try:
        return _get_parser().parse(span.text, start=start)
    except UnexpectedInput as error:
        raise _StatementSyntaxError(explain_syntax_error(span, error, is_goal=start == "goal")) from None
    except _SemanticError as error:
        begin, end, message, help = error.args
        raise _StatementSyntaxError(Diagnostic(span.get_subspan(begin, end), message, help)) from None


@cache
def _get_parser() -> Lark:
    return build_parser("datalog", start=["statement", "goal"], lexer="basic", transformer=_TreeBuilder())


def _get_offsets(token: Any) -> tuple[int, int]:
    return token.start_pos, token.end_pos


def _build_call(name: str, arguments: tuple[Term, ...], start: int, end: int) -> Call:
    depth = 1 + max([argument.depth for argument in arguments if isinstance(argument, Call)], default=0)
    if depth > limits.EXPRESSION_NESTING:
        message = f"this expression is nested deeper than the limit of {limits.EXPRESSION_NESTING}"
        raise _SemanticError(start, end, message, "give its parts names, as in `Part = ...`")
    return Call(name, arguments, start, end, depth)


class _TreeBuilder(Transformer[Token, Any]):
    """One method for each named alternative of the grammar, called while parsing."""

    def declaration(self, children: list[Any]) -> tuple[str, tuple[Column, ...]]:
        _, name, *columns = children
        return str(name), tuple(columns)

    def column(self, words: list[Token]) -> Column:
        return Column(*map(str, words))

    def rule(self, children: list[Any]) -> tuple[Atom, tuple[Condition, ...]]:
        return self.positive(children), children[1] if len(children) > 1 else ()

    def goal(self, children: list[tuple[Condition, ...]]) -> tuple[Condition, ...]:
        return children[0]

    def conditions(self, children: list[Condition]) -> tuple[Condition, ...]:
        return tuple(children)

    def positive(self, children: list[Call]) -> Atom:
        call = children[0]
        return Atom(call.name, call.arguments, call.start, call.end)

    def negative(self, children: list[Any]) -> Atom:
        mark, call = children
        return Atom(call.name, call.arguments, mark.start_pos, call.end, negated=True)

    def comparison(self, children: list[Any]) -> Comparison:
        left, operator, right = children
        return Comparison(str(operator), left, right)

    def aggregate(self, children: list[Any]) -> Aggregate:
        left, operator, function, value, body, brace = children
        forms = "write `N = count : { ... }`, `N = min X : { ... }` or `N = max X : { ... }`"
        if function not in AGGREGATES:
            raise _SemanticError(*_get_offsets(function), f"there is no aggregate `{function}`", forms)
        if (value is None) != (function == "count"):
            raise _SemanticError(
                *_get_offsets(function), f"`{function}` takes {'a' if value is None else 'no'} value", forms
            )
        for inner in body:
            if isinstance(inner, Aggregate):
                help = "give the inner one a rule of its own"
                raise _SemanticError(inner.start, inner.end, "one aggregate cannot hold another", help)
        return Aggregate(str(operator), left, str(function), value, body, function.start_pos, brace.end_pos)

    def call(self, children: list[Any]) -> Call:
        name, *arguments, parenthesis = children
        return _build_call(str(name), tuple(arguments), name.start_pos, parenthesis.end_pos)

    def operation(self, children: list[Any]) -> Call:
        left, operator, right = children
        return _build_call(str(operator), (left, right), left.start, right.end)

    def opposite(self, children: list[Any]) -> Term:
        minus, term = children
        if isinstance(term, Constant) and isinstance(term.value, int):
            return Constant(-term.value, minus.start_pos, term.end)
        return _build_call("-", (Constant(0, *_get_offsets(minus)), term), minus.start_pos, term.end)

    def variable(self, children: list[Any]) -> Variable:
        token = children[0]
        return Variable(token.value, token.start_pos, token.end_pos)

    def integer(self, children: list[Token]) -> Constant:
        token = children[0]
        # Counting first, because int() refuses thousands of digits.
        if len(token) > limits.INTEGER_BITS or int(token) not in INTEGERS:
            message = f"this integer is larger than the limit of {limits.INTEGER_BITS} bits"
            raise _SemanticError(*_get_offsets(token), message, "put it in double quotes to make it text")
        return Constant(int(token), *_get_offsets(token))

    def string(self, children: list[Token]) -> Constant:
        token = children[0]
        try:
            text = json.loads(token, strict=False) if "\\" in token else token[1:-1]
            text.encode()  # Half of a surrogate pair could never be printed.
        except ValueError:
            help = r"write `\\` for a backslash; the escapes are those of JSON"
            raise _SemanticError(*_get_offsets(token), "this text has an invalid escape", help) from None
        if len(text) > limits.VALUE_LENGTH:
            message = f"this text is longer than the limit of {limits.VALUE_LENGTH:,} characters"
            raise _SemanticError(*_get_offsets(token), message, "")
        return Constant(text, *_get_offsets(token))
