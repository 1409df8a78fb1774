"""An abstract interpreter for pipelines. It records the locations that each activity accesses."""

from flowx_rules.interpreter.passes import interpret_export
from flowx_rules.interpreter.records import DataAccess, Invocation, Trace, Transfer, UnresolvedAccess
from flowx_rules.loaders.external_inputs import ExternalInputs, load_external_inputs

__all__ = [
    "DataAccess",
    "ExternalInputs",
    "Invocation",
    "Trace",
    "Transfer",
    "UnresolvedAccess",
    "interpret_export",
    "load_external_inputs",
]
