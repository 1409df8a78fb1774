"""The handler for activities that run external code. It records the name of the code and its arguments."""

from collections.abc import Iterator

from msgspec import Struct

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.common.redaction import HIDDEN, is_secret_name, looks_generated, redact_text
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.handler import Handler, get_property
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.languages.pipeline_expressions.values import convert_to_text
from flowx_rules.model import Activity
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.slots import has_slot


class CodeActivityType(Struct, frozen=True):
    kind: str
    name_paths: tuple[str, ...]  # Dotted paths in `typeProperties`. The first that has a value names the code.
    arguments: str = ""  # The property that contains the named arguments.


CODE_ACTIVITY_TYPES = {
    "DatabricksNotebook": CodeActivityType("notebook", ("notebookPath",), "baseParameters"),
    "SynapseNotebook": CodeActivityType("notebook", ("notebook.referenceName",), "parameters"),
    "TridentNotebook": CodeActivityType("notebook", ("notebookName", "notebookId"), "parameters"),
    "DatabricksSparkPython": CodeActivityType("spark", ("pythonFile",)),
    "DatabricksSparkJar": CodeActivityType("spark", ("mainClassName",)),
    "DatabricksJob": CodeActivityType("spark", ("jobId",), "jobParameters"),
    "SparkJob": CodeActivityType("spark", ("sparkJob.referenceName",)),
    "HDInsightSpark": CodeActivityType("spark", ("entryFilePath",)),
    "HDInsightHive": CodeActivityType("script", ("scriptPath",), "defines"),
    "HDInsightPig": CodeActivityType("script", ("scriptPath",), "defines"),
    "DataLakeAnalyticsU-SQL": CodeActivityType("script", ("scriptPath",), "parameters"),
    "AzureFunctionActivity": CodeActivityType("function", ("functionName",)),
    "AzureFunction": CodeActivityType("function", ("functionName",)),
    "ExecuteSSISPackage": CodeActivityType("package", ("packageLocation.packagePath",), "packageParameters"),
    "AzureMLExecutePipeline": CodeActivityType(
        "model", ("mlPipelineId", "mlPipelineEndpointId"), "mlPipelineParameters"
    ),
    "RefreshDataflow": CodeActivityType("dataflow", ("dataflowId",)),
}


def get_code_name(activity: Activity) -> Json:
    """Return the unevaluated name of the code that `activity` runs."""
    names = (get_property(activity, path) for path in CODE_ACTIVITY_TYPES[activity.type].name_paths)
    return next(filter(None, names), None)


def interpret_code_activity(context: ActivityContext) -> None:
    activity_type = CODE_ACTIVITY_TYPES[context.activity.type]
    # The name of an Azure Function can have a query string, which can contain its key.
    name = context.evaluate_text(get_code_name(context.activity)).partition("?")[0]
    context.record_code_call(activity_type.kind, render_signature(redact_text(name)))
    if has_slot(name.rpartition("/")[2]):
        context.record_unresolved_query(name)
    record_arguments(context, context.activity.type_properties.get(activity_type.arguments))


def record_arguments(context: ActivityContext, arguments: Json) -> None:
    """Record the rows of the `argument` relation, except for values that can be credentials."""
    if not context.factory_context.with_arguments or context.invocation.uses_defaults:
        return
    for name, json in get_object(arguments).items():
        wrapper = get_object(json)
        if is_secret_name(name) or wrapper.get("type") in ("SecureString", "AzureKeyVaultSecret"):
            continue
        text = redact_text(convert_to_text(evaluate_json(wrapper.get("value", json), context.scope)))
        if text != HIDDEN and not looks_generated(text):
            context.factory_context.trace.arguments.add((*context.activity_key, name, render_signature(text)))


def select_code_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    """Yield the inputs of `interpret_code_activity`."""
    yield get_code_name(activity)
    if factory_context.with_arguments:
        yield activity.type_properties.get(CODE_ACTIVITY_TYPES[activity.type].arguments)


HANDLERS = dict.fromkeys(CODE_ACTIVITY_TYPES, Handler(interpret_code_activity, select_inputs=select_code_inputs))
