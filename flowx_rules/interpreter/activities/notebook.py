"""The handlers for notebook and Spark activities. The Python interpreter is imported only if there is code."""

from collections.abc import Iterator
from typing import NamedTuple

from flowx_rules.common.json_access import Json
from flowx_rules.interpreter.activities.external_code import (
    CODE_ACTIVITY_TYPES,
    interpret_code_activity,
    select_code_inputs,
)
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.handler import Handler
from flowx_rules.languages.pipeline_expressions.values import Value
from flowx_rules.model import Activity
lazy from flowx_rules.interpreter.notebooks.activity import finish_factory, run_activity_code
lazy from flowx_rules.languages.python.source import Platform

_HAS_CODE_KEY = "has notebook code"


class _ActivityType(NamedTuple):
    platform: Platform
    command_line_property: str = ""


_ACTIVITY_TYPES = {
    "DatabricksNotebook": _ActivityType("databricks"),
    "DatabricksSparkPython": _ActivityType("databricks", "parameters"),
    "HDInsightSpark": _ActivityType("databricks", "arguments"),
    "SynapseNotebook": _ActivityType("synapse"),
    "SparkJob": _ActivityType("synapse", "args"),
    "TridentNotebook": _ActivityType("fabric"),
}


def _has_code(context: FactoryContext) -> bool:
    """Return whether the repository has any file that can hold a notebook."""
    if _HAS_CODE_KEY not in context.cache:
        repository = context.external_inputs.repository
        files = repository.find_by_suffix(".py", ".ipynb", ".sql", ".scala", ".r", ".dbc")
        context.cache[_HAS_CODE_KEY] = bool(files or repository.list_artifacts("notebook"))
    return bool(context.cache[_HAS_CODE_KEY])


def interpret_notebook_activity(context: ActivityContext) -> Value:
    interpret_code_activity(context)
    if not _has_code(context.factory_context):
        return None
    return run_activity_code(context, *_ACTIVITY_TYPES[context.activity.type])


def select_notebook_inputs(context: FactoryContext, activity: Activity) -> Iterator[Json]:
    yield from select_code_inputs(context, activity)
    if _has_code(context):
        names = (
            CODE_ACTIVITY_TYPES[activity.type].arguments,
            _ACTIVITY_TYPES[activity.type].command_line_property,
            "file",
        )
        yield from map(activity.type_properties.get, names)


def finish_notebooks(context: FactoryContext) -> None:
    if context.cache.get(_HAS_CODE_KEY):
        finish_factory(context)


HANDLERS = dict.fromkeys(
    _ACTIVITY_TYPES, Handler(interpret_notebook_activity, select_inputs=select_notebook_inputs, finish=finish_notebooks)
)
