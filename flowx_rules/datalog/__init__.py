"""A stratified Datalog with proofs. It knows nothing of Data Factory; docs/engine.md describes how it works."""

from flowx_rules.datalog.database import Answer, Database, Facts
from flowx_rules.datalog.diagnostics import Diagnostic, RuleErrors, RuleFile, SourceSpan
from flowx_rules.datalog.fixpoint import RuleProfile
from flowx_rules.datalog.program import Program, RelationInfo, load_program
from flowx_rules.datalog.solver_selection import Engine
from flowx_rules.datalog.syntax import Column, Rule
from flowx_rules.datalog.values import Pattern, Row, Value, format_fact, format_value, sort_rows
lazy from flowx_rules.datalog.parser import parse_file
lazy from flowx_rules.datalog.proofs import Proof
lazy from flowx_rules.datalog.render import Cite, list_proof_steps, render_proof, render_why_not
lazy from flowx_rules.datalog.why_not import Failure, RuleAttempt, WhyNot

__all__ = [
    "Answer",
    "Cite",
    "Column",
    "Database",
    "Diagnostic",
    "Engine",
    "Facts",
    "Failure",
    "Pattern",
    "Program",
    "Proof",
    "RelationInfo",
    "Row",
    "Rule",
    "RuleAttempt",
    "RuleErrors",
    "RuleFile",
    "RuleProfile",
    "SourceSpan",
    "Value",
    "WhyNot",
    "format_fact",
    "format_value",
    "list_proof_steps",
    "load_program",
    "parse_file",
    "render_proof",
    "render_why_not",
    "sort_rows",
]
