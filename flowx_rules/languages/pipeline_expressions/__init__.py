"""The pipeline expression language: a parser and a symbolic evaluator."""

from flowx_rules.languages.pipeline_expressions.evaluator import evaluate_json, evaluate_text
from flowx_rules.languages.pipeline_expressions.parser import ExpressionSyntaxError, parse_expression
from flowx_rules.languages.pipeline_expressions.references import ExpressionReference, find_references
from flowx_rules.languages.pipeline_expressions.scope import EvaluationPath, GuardedValue, Scope, explore_paths

__all__ = [
    "EvaluationPath",
    "ExpressionReference",
    "ExpressionSyntaxError",
    "GuardedValue",
    "Scope",
    "evaluate_json",
    "evaluate_text",
    "explore_paths",
    "find_references",
    "parse_expression",
]
