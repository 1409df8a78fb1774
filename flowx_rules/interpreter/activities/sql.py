"""Handlers for Script and stored procedure activities, and the SQL of a Copy, a Lookup or a data flow."""

from collections.abc import Container, Iterator, Sequence

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.common.source_position import SourcePosition
from flowx_rules.interpreter.activities.external_code import record_arguments
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.interpreter.handler import Handler, SqlText
from flowx_rules.interpreter.linked_services import resolve_activity_store, resolve_store
from flowx_rules.interpreter.records import DataAccess
from flowx_rules.interpreter.sql_catalogs import (
    find_relevant_parameters,
    find_relevant_script_parameters,
    get_catalog,
)
from flowx_rules.interpreter.sql_recording import EffectRecorder, SqlResult, resolve_table
from flowx_rules.interpreter.sql_usage import UNNAMED_SERVICE, get_sql_template
from flowx_rules.languages.sql.effects import SqlEffects, SqlTransfer, UnresolvedReason
from flowx_rules.languages.sql.names import split_name
from flowx_rules.locations import Location, Store, kinds
from flowx_rules.locations.tables import build_table_location
from flowx_rules.model import Activity
from flowx_rules.symbolic.secrets import protect_named_value
lazy from flowx_rules.languages.fetchxml import parse_fetchxml_entities
lazy from flowx_rules.languages.kql import analyze_kql
lazy from flowx_rules.languages.sql import (
    analyze_procedure_call,
    analyze_scripts,
    analyze_table_access,
    analyze_undefined_call,
    find_location_parameters,
)
lazy from flowx_rules.symbolic.columns import ColumnSet

__all__ = [
    "HANDLERS",
    "SqlResult",
    "record_procedure_call",
    "record_query",
    "record_view_access",
    "resolve_table",
    "select_procedure_inputs",
]

_STATEMENT_PARAMETERS = ("stmt", "statement", "command")


def record_query(
    context: ActivityContext, store: Store, text: str, position: SourcePosition | None = None
) -> SqlResult:
    """Record `text`, which is in the language of `store`. `position` is where it is, if not in the activity."""
    return _record_texts(context, store, (text,), position)


def record_procedure_call(
    context: ActivityContext,
    store: Store,
    name: str,
    parameters: Json,
    inputs: Sequence[Location | DataAccess] = (),
    input_columns: ColumnSet | None = None,
) -> SqlResult:
    """Record a call of the procedure `name`. `inputs` are the rows that a Copy passes to it."""
    dialect = store.kind.language or "generic"
    procedure = split_name(name, dialect)
    if not procedure[-1]:
        context.record_unresolved("missing_definition", "no procedure is named")
        return SqlResult()
    arguments = _get_arguments(parameters)
    if procedure[-1] == "sp_executesql" and (statement := _find_statement(arguments)):
        return record_query(context, store, context.evaluate_text(statement))
    location = build_table_location(store, procedure)
    context.record_code_call("procedure", location.signature)
    record_arguments(context, parameters)
    if catalog := get_catalog(context.factory_context, store):
        values = _evaluate_arguments(
            context, arguments, find_location_parameters(procedure, catalog) if arguments else ()
        )
        effects = analyze_procedure_call(procedure, catalog, values, has_input_rows=bool(inputs))
    else:
        effects = analyze_undefined_call(procedure)
    result = EffectRecorder(context, store, effects, inputs=inputs, input_columns=input_columns).record_effects()
    if not result:
        result.append(location)
    return result


def record_view_access(
    context: ActivityContext, table: Location, *, writing: bool, inputs: Sequence[Location | DataAccess] = ()
) -> list[Location]:
    """Record what a dataset's `table` stands for, if it is a view, a synonym or an external table, and its triggers.

    Return the tables and files behind a table that is read. `inputs` are the rows that are written.
    """
    catalog = get_catalog(context.factory_context, table.store)
    if catalog is None:
        return []
    effects = analyze_table_access(table.segments, catalog, writing=writing)
    if not effects.followed and not effects.ambiguous:
        return []
    return EffectRecorder(context, table.store, effects, inputs=inputs).record_effects(own_table=table.segments)


def select_procedure_inputs(
    factory_context: FactoryContext, activity: Activity, name: Json, parameters: Json
) -> Iterator[Json]:
    """Yield the procedure's `name`, and those of its `parameters` that can reach a location."""
    yield name
    arguments = _get_arguments(parameters)
    if not name or not arguments:
        return
    if factory_context.with_arguments:
        yield parameters
    elif "sp_executesql" in str(name).lower():
        yield SqlText(_find_statement(arguments))
    else:
        literal_name = name if isinstance(name, str) and "@" not in name else None
        relevant = find_relevant_parameters(factory_context, activity, literal_name)
        yield [value for key, value in arguments.items() if relevant is None or key in relevant]


def _get_arguments(parameters: Json) -> dict[str, Json]:
    """Return the JSON value of each parameter, by its lower-case name without `@`."""
    return {
        key.lstrip("@").lower(): get_object(parameter).get("value") for key, parameter in get_object(parameters).items()
    }


def _find_statement(arguments: dict[str, Json]) -> Json:
    return next(filter(None, map(arguments.get, _STATEMENT_PARAMETERS)), None)


def _evaluate_arguments(
    context: ActivityContext, arguments: dict[str, Json], relevant: Container[str]
) -> frozendict[str, str | None]:
    """An argument that is not `relevant` is left unknown, so that calls which differ in it share an analysis."""
    texts = {
        key: context.evaluate_text(value) for key, value in arguments.items() if key in relevant and value is not None
    }
    return frozendict((key, protect_named_value(key, texts.get(key))) for key in arguments)


def _record_texts(
    context: ActivityContext,
    store: Store,
    texts: Sequence[str],
    position: SourcePosition | None = None,
    arguments: frozendict[str, str | None] = frozendict(),
) -> SqlResult:
    texts = tuple(filter(None, texts))
    if not texts:
        return SqlResult()
    match store.kind.language:
        case "fetchxml":
            effects = _analyze_fetchxml("".join(texts))
        case "kql":
            effects = analyze_kql(";".join(texts))
        case dialect:
            catalog = get_catalog(context.factory_context, store)
            effects = analyze_scripts(texts, dialect or "generic", catalog, arguments)
    if effects.unresolved:
        context.record_unresolved_query("".join(texts))
    return EffectRecorder(context, store, effects, position).record_effects()


def _analyze_fetchxml(text: str) -> SqlEffects:
    entities = tuple((entity,) for entity in parse_fetchxml_entities(text) or ())
    if not entities:
        return SqlEffects(unresolved=(UnresolvedReason.RUN_TIME,))
    return SqlEffects(transfers=(SqlTransfer(entities, None),), result=entities)


def _resolve_sql_store(context: ActivityContext) -> Store:
    """Where a deployment fills in the SQL pool or the linked service, the code can be followed all the same."""
    service = context.activity.linked_service
    store = resolve_activity_store(context, service, kinds.SQL_SERVER, context.scope)
    return store or resolve_store(context.factory_context, UNNAMED_SERVICE, kinds.SQL_SERVER, context.scope)


def _interpret_script(context: ActivityContext) -> None:
    properties = context.activity.type_properties
    texts = [script.get("text") for script in get_objects(properties.get("scripts"))] or [properties.get("command")]
    if not any(texts):
        context.record_unresolved("missing_definition", "the script is not in the export")
    else:
        bound = _select_script_arguments(context.factory_context, context.activity)
        arguments = _evaluate_arguments(context, bound, bound)
        store = _resolve_sql_store(context)
        result = _record_texts(context, store, list(map(context.evaluate_text, texts)), arguments=arguments)
        context.record_transfer(result.accesses, None)


def _select_script_arguments(factory_context: FactoryContext, activity: Activity) -> dict[str, Json]:
    """Return the JSON value of each parameter of a Script activity that can reach a location, by lower-case name."""
    key = (_select_script_arguments, activity)
    if key not in factory_context.cache:
        scripts = get_objects(activity.type_properties.get("scripts"))
        parameters = [*get_objects(script.get("parameters")) for script in scripts]
        names = [str(parameter.get("name", "")).lstrip("@").lower() for parameter in parameters]
        # Two scripts may bind one name to different values.
        arguments = {
            name: parameter.get("value")
            for name, parameter in zip(names, parameters, strict=True)
            if names.count(name) == 1
        }
        texts = tuple(get_sql_template(script.get("text")) for script in scripts)
        relevant = (
            find_relevant_script_parameters(factory_context, activity, texts, tuple(arguments)) if arguments else ()
        )
        factory_context.cache[key] = {name: value for name, value in arguments.items() if name in relevant}
    selected: dict[str, Json] = factory_context.cache[key]
    return selected


def _select_script_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    yield from _select_script_arguments(factory_context, activity).values()


def _interpret_stored_procedure(context: ActivityContext) -> None:
    properties = context.activity.type_properties
    name = context.evaluate_text(properties.get("storedProcedureName"))
    result = record_procedure_call(
        context, _resolve_sql_store(context), name, properties.get("storedProcedureParameters")
    )
    context.record_transfer(result.accesses, None)


def _select_stored_procedure_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    name, parameters = map(activity.type_properties.get, ("storedProcedureName", "storedProcedureParameters"))
    return select_procedure_inputs(factory_context, activity, name, parameters)


HANDLERS = {
    "Script": Handler(_interpret_script, sql_properties=("scripts.text",), select_inputs=_select_script_inputs),
    "AzureDataExplorerCommand": Handler(_interpret_script, ("command",)),
    "SqlServerStoredProcedure": Handler(_interpret_stored_procedure, select_inputs=_select_stored_procedure_inputs),
    "SqlPoolStoredProcedure": Handler(_interpret_stored_procedure, select_inputs=_select_stored_procedure_inputs),
}
