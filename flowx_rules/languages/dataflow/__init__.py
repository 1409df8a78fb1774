"""Mapping data flow scripts: the locations of sources and sinks, and the streams between them."""

from flowx_rules.languages.dataflow.script import EvaluatedScript, ScriptDiagnostic, ScriptEndpoint, evaluate_script

__all__ = ["EvaluatedScript", "ScriptDiagnostic", "ScriptEndpoint", "evaluate_script"]
