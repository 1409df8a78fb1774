"""Finds and runs the code of a notebook or Spark activity."""

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.common.redaction import redact_text
from flowx_rules.errors import FlowxError
from flowx_rules.interpreter.activities.external_code import CODE_ACTIVITY_TYPES, get_code_name
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.handler import get_property
from flowx_rules.interpreter.linked_services import resolve_store
from flowx_rules.interpreter.notebooks.catalogs import get_workspace_catalog
from flowx_rules.interpreter.notebooks.definitions import NotebookRun, apply_definitions
from flowx_rules.interpreter.notebooks.locator import Locator
from flowx_rules.interpreter.notebooks.recorder import Recorder
from flowx_rules.interpreter.notebooks.workspace import Workspace, get_workspace
from flowx_rules.languages.pipeline_expressions import evaluate_json
from flowx_rules.languages.pipeline_expressions.values import PartialRecord, Value, parse_json_text
from flowx_rules.languages.python.source import Platform
from flowx_rules.loaders.notebooks import NotebookMatch
from flowx_rules.locations import Store, kinds
from flowx_rules.symbolic.rendering import render_signature
from flowx_rules.symbolic.secrets import protect_value
from flowx_rules.symbolic.slots import has_slot, make_slot

RUNS_KEY = "notebook runs"


def run_activity_code(context: ActivityContext, platform: Platform, command_line_property: str) -> Value:
    """Record what the activity's code accesses, and return the activity's output."""
    workspace = get_workspace(context.factory_context, platform)
    kind = CODE_ACTIVITY_TYPES[context.activity.type].kind
    reference = context.evaluate_text(get_code_name(context.activity)).partition("?")[0]
    name = render_signature(redact_text(reference))
    if has_slot(reference.rpartition("/")[2]):
        return None
    command_line = evaluate_json(context.activity.type_properties.get(command_line_property), context.scope)
    if context.activity.type == "SparkJob":
        match, default_command_line = _find_spark_job(context, workspace, reference)
        command_line = command_line or default_command_line
    elif kind == "spark":
        match = workspace.index.find_by_path(reference)
    else:
        match = workspace.index.find_notebook(platform, reference)
        if not match.candidates and platform == "fabric":
            match = workspace.index.find_notebook(
                platform, context.evaluate_text(get_property(context.activity, "notebookId"))
            )

        if not match.candidates and platform == "fabric":
            # An id from another workspace matches no item, but an activity is often named after its notebook.
            match = workspace.index.find_by_similar_name(context.activity.name)

    if len(match.candidates) != 1:
        if match.candidates:
            files = ", ".join(notebook.file for notebook in match.candidates)
            context.record_unresolved("ambiguous_code", f"{name} matches {files}; select one with --code PREFIX=PATH")
        else:
            context.record_code(kind, name, None)
        return None
    notebook = match.candidates[0]
    context.record_code(kind, name, notebook.file)
    if match.is_by_name_alone:
        context = context.record_assumption("code_matched_by_name", f"{name} is taken to be {notebook.file}")
    words = command_line if isinstance(command_line, list) else [] if command_line is None else [command_line]
    effects = workspace.run_notebook(notebook, _evaluate_arguments(context), words)
    locator = Locator(workspace, _get_catalog(context, platform), notebook.default_lakehouse)
    Recorder(context, locator, effects).record_effects()
    context.factory_context.cache.setdefault(RUNS_KEY, {})[id(effects), locator] = NotebookRun(
        locator, notebook, effects
    )
    return None if effects.exit_value is None else _build_output(context, platform, effects.exit_value)


def finish_factory(context: FactoryContext) -> None:
    apply_definitions(context, list(context.cache.pop(RUNS_KEY, {}).values()))


def _find_spark_job(context: ActivityContext, workspace: Workspace, name: str) -> tuple[NotebookMatch, Json]:
    """Return the main file of a Synapse Spark job, and the arguments in its definition."""
    factory_context = context.factory_context
    definitions = factory_context.external_inputs.repository.find_artifacts("spark_job", name, factory_context.factory)
    try:
        job = get_object(definitions[0].load_properties(), "jobProperties") if definitions else {}
    except FlowxError:
        job = {}
    file = context.evaluate_text(get_property(context.activity, "file") or job.get("file"))
    return (workspace.index.find_by_path(file) if file.endswith(".py") else NotebookMatch([])), job.get("args")


def _evaluate_arguments(context: ActivityContext) -> dict[str, Value]:
    arguments = {}
    declared = context.activity.type_properties.get(CODE_ACTIVITY_TYPES[context.activity.type].arguments)
    for name, json in get_object(declared).items():
        wrapper = get_object(json)
        declared_type = str(wrapper.get("type", "")).lower()
        if declared_type in ("securestring", "azurekeyvaultsecret"):
            arguments[name] = make_slot(f"{context.scope.path.label}.{name}")
            continue
        is_wrapped = "value" in wrapper and declared_type != "expression"
        value = evaluate_json(wrapper["value"] if is_wrapped else json, context.scope)
        arguments[name] = protect_value(name, _convert_argument(value, declared_type))
    return arguments


def _convert_argument(value: Value, declared_type: str) -> Value:
    """Synapse and Fabric store a literal of any type as a string."""
    if isinstance(value, str) and declared_type == "bool" and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, str) and declared_type == "int" and value.isdecimal() and len(value) < 20:
        return int(value)
    return value


def _get_catalog(context: ActivityContext, platform: Platform) -> Store:
    service = context.activity.linked_service
    if platform == "databricks" and service is not None:
        kind = kinds.LINKED_SERVICE_KINDS["azuredatabricks"]
        return resolve_store(context.factory_context, service, kind, context.scope)
    return get_workspace_catalog(context.factory_context)


def _build_output(context: ActivityContext, platform: Platform, exit_value: str) -> Value:
    origin = context.scope.path.label
    if platform == "databricks":
        return PartialRecord(origin, {"runOutput": parse_json_text(exit_value)})
    result = PartialRecord(f"{origin}.result", {"exitValue": exit_value})
    status = PartialRecord(f"{origin}.status", {"Output": PartialRecord(f"{origin}.status.output", {"result": result})})
    return PartialRecord(origin, {"result": result, "status": status})
