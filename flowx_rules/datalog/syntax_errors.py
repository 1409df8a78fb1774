"""Converts a parse error into a diagnostic with a cause and a fix."""

import re

from lark import UnexpectedInput, UnexpectedToken

from flowx_rules.datalog.diagnostics import Diagnostic, SourceSpan

_CODE = re.compile(r'//.*|("(?:\\.|[^"\\\n])*+"|\S)')
_NEXT_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*+"|\w+|:-|\S')
_NEXT_HEAD = re.compile(r"\w+\s*\(.*\)\s*:-")

# Notation from other languages: a pattern for the text at the error, the cause, and the fix.
_COMMON_MISTAKES = [
    (r"'[^'\n]*'?|[\u2018\u201c].*?[\u2019\u201d]", "text needs straight double quotes", 'write it as "text"'),
    (r'"(?!(?:\\.|[^"\\\n])*+").*', "this text has no closing quote", 'end it with `"` on the same line'),
    (r"(?:not|NOT)\b|~|\\\+", "negation is written `!`", "as in `!relation(X)`"),
    (r"(?:and|AND)\b|&&?", "conditions are joined by commas", "write `,` token_span"),
    (r"(?:or|OR)\b|\|\|?|;(?!\s*\Z)", "a rule has no alternatives", "write one rule for each, with the same head"),
    (r"(?<==)=", "equality is written `=`", "use one `=`, both to compare and to assign"),
    (r"(?<=<)>", "inequality is written `!=`", ""),
    (r"#|%|--|/\*", "a comment starts with `//`", ""),
    (r"(?<=\d)\.\d+", "numbers are whole", "use an integer, or put it in double quotes"),
    (r"(?:count|min|max)\b(?=[^,()]*:)", "an aggregate goes right of `=`", "as in `N = count : { p(X) }, N > 1`"),
]

_TOKEN_NAMES = {
    "NAME": "a relation",
    "VARIABLE": "a variable",
    "STRING": "a value",
    "COMPARATOR": "a comparison",
    "COMMA": "`,`",
    "LPAR": "`(`",
    "PARENTHESIS": "`)`",
    "COLON": "`:`",
    "LBRACE": "`{`",
    "BRACE": "`}`",
    "DOT": "`.`",
}


def explain_syntax_error(statement: SourceSpan, error: UnexpectedInput, *, is_goal: bool) -> Diagnostic:
    text = statement.text
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text) if ended else error.pos_in_stream or 0
    expected = (error.accepts or set()) if isinstance(error, UnexpectedToken) else set()
    code = [match for match in _CODE.finditer(text, 0, position) if match[1]]
    previous_end = code[-1].end() if code else 0
    after_previous = statement.get_subspan(previous_end, previous_end + 1)

    token_match = _NEXT_TOKEN.match(text, position)
    if token_match is None:
        if "DOT" in expected:
            return _report_missing_period(after_previous)
        return Diagnostic(
            after_previous, f"this {'goal' if is_goal else 'statement'} is unfinished", _format_expected(expected)
        )

    token_span = statement.get_subspan(*token_match.span())
    before = "".join(match[1] for match in code)
    ends_head = not is_goal and before.endswith(")") and ":-" not in before and "DOT" in expected
    if ends_head and (arrow := re.compile(r"<=|<-|:=|=|:(?!-)|if\b").match(text, position)):
        return Diagnostic(
            statement.get_subspan(*arrow.span()), "a rule's head is followed by `:-`", "as in `a(X) :- b(X).`"
        )
    for pattern, message, help in _COMMON_MISTAKES:
        if mistake := re.compile(pattern).match(text, position):
            return Diagnostic(statement.get_subspan(*mistake.span()), message, help)
    if token_match[0] == ";":
        return _report_missing_period(token_span)
    starts_next = token_match[0][0].islower() and (
        token_span.column <= statement.column or _NEXT_HEAD.match(text, position)
    )
    if starts_next and not is_goal and "DOT" in expected:
        return _report_missing_period(after_previous)
    if starts_next and not is_goal and "PARENTHESIS" in expected:
        return Diagnostic(after_previous, "a closing parenthesis is missing")
    return _report_unexpected_token(token_span, text[token_match.end() :], before, expected)


def _report_missing_period(span: SourceSpan) -> Diagnostic:
    return Diagnostic(span, "a full stop is missing", "every rule and fact ends with `.`")


def _report_unexpected_token(token_span: SourceSpan, rest: str, before: str, expected: set[str]) -> Diagnostic:
    """Report a token that matches none of the common mistakes."""
    word = token_span.text
    called = rest.lstrip().startswith("(")
    if word == "(" and (name := re.search(r"\b(NOT|[A-Z]\w*)$", before)):
        return _report_capitalized_name(token_span.get_subspan(-len(name[0]), 0), name[0])
    if word[0].isupper() and called:
        return _report_capitalized_name(token_span, word)
    if word == "decl" and not before:
        return Diagnostic(token_span, "a declaration starts with `.decl`", "as in `.decl name(Column: type)`")
    if word[0].islower() and before.endswith(("=count(", "=min(", "=max(")):
        return Diagnostic(token_span, "an aggregate takes conditions in braces", "as in `N = count : { p(X) }`")
    if word[0].islower() and not called and "STRING" in expected:
        help = f'write `{word[0].upper()}{word[1:]}` for a variable, or `"{word}"` for text'
        return Diagnostic(token_span, f"`{word}` is neither a variable nor text", help)
    if word[0].islower() and not called and not before:
        return Diagnostic(token_span, f"`{word}` needs parentheses", f"write `{word}(...)`, or `//` before a comment")
    if word[0].isalpha() and "COMMA" in expected:
        return Diagnostic(token_span, "a comma is missing before this", "commas separate conditions, and arguments")
    if word == "." and not before and rest[:1].isalpha():
        return Diagnostic(token_span, "the directives are `.decl` and `.public`", "remove this line")
    return Diagnostic(token_span, f"unexpected `{word[:40]}`", _format_expected(expected))


def _report_capitalized_name(span: SourceSpan, name: str) -> Diagnostic:
    return Diagnostic(span, "a relation's name starts with a lower-case letter", f"`{name}` would be a variable")


def _format_expected(expected: set[str]) -> str:
    if "STRING" in expected:
        return "expected a condition" if "NOT" in expected else "expected a variable or a value"
    names = [name for token, name in _TOKEN_NAMES.items() if token in expected]
    return f"expected {' or '.join(names)}" if names else ""
