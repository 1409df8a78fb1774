"""The patterns of `match` statements."""

import ast
from functools import partial

from flowx_rules.languages.python.comparisons import test_equality
from flowx_rules.languages.python.expressions import evaluate_expression
from flowx_rules.languages.python.names import set_variable
from flowx_rules.languages.python.session import Frame
from flowx_rules.languages.python.values import Namespace, Unknown, Value


def match_pattern(frame: Frame, pattern: ast.pattern, subject: Value) -> Value:
    """Assign the captures of `pattern`, and return whether `subject` matches it, which may be unknown."""
    session = frame.session
    if type(pattern) is ast.MatchValue:
        return session.map_values(partial(test_equality, session), subject, evaluate_expression(frame, pattern.value))
    if type(pattern) is ast.MatchSingleton:
        return session.map_values(partial(test_equality, session), subject, pattern.value)
    if type(pattern) is ast.MatchOr:
        results = [match_pattern(frame, alternative, subject) for alternative in pattern.patterns]
        return True in results or (any(result is not False for result in results) and Unknown())
    if type(pattern) is ast.MatchAs:
        set_variable(frame, pattern.name or "_", subject)
        return pattern.pattern is None or match_pattern(frame, pattern.pattern, subject)
    if getattr(subject, "is_exact", True):
        is_sequence = isinstance(subject, (list, tuple))
        if is_sequence and type(pattern) is ast.MatchSequence and ast.MatchStar not in map(type, pattern.patterns):
            return len(subject) == len(pattern.patterns) and _match_all(frame, pattern.patterns, list(subject))
        if type(pattern) is ast.MatchMapping and pattern.rest is None and type(subject) is Namespace:
            keys = [evaluate_expression(frame, key) for key in pattern.keys]
            has_keys = all(key in subject for key in keys)
            return has_keys and _match_all(frame, pattern.patterns, [subject[key] for key in keys])
    for capture in ast.walk(pattern):
        if isinstance(capture, (ast.MatchAs, ast.MatchStar)) and capture.name:
            set_variable(frame, capture.name, session.create_unknown(subject))
    return Unknown()


def _match_all(frame: Frame, patterns: list[ast.pattern], subjects: list[Value]) -> Value:
    results = [match_pattern(frame, *pair) for pair in zip(patterns, subjects, strict=True)]
    return False not in results and (all(result is True for result in results) or Unknown())
