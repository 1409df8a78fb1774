"""Resolves the rows of `declared_write` and `declared_read` to accesses, like those that the interpreter records."""

from collections.abc import Iterator

from flowx_rules.datalog import Database, Program
from flowx_rules.errors import FlowxError, format_suggestion, resolve_name
from flowx_rules.interpreter import DataAccess
from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.linked_services import resolve_store
from flowx_rules.interpreter.notebooks.catalogs import SPARK_CATALOG, get_catalog_store
from flowx_rules.interpreter.records import AccessKind
from flowx_rules.languages.pipeline_expressions import EvaluationPath, Scope
from flowx_rules.locations import Location, Store, kinds
from flowx_rules.locations.paths import build_path_location, build_url_location, parse_storage_url
from flowx_rules.locations.tables import build_dataset_table_location
from flowx_rules.model import Activity, Export, Factory, Reference
from flowx_rules.symbolic.slots import PLACEHOLDER, make_slot

_DECLARED_RELATIONS: frozendict[str, AccessKind] = frozendict(declared_write="write", declared_read="read")
_ALLOWED_DEPENDENCIES = frozenset({"runs", "argument"})


def iter_declared_accesses(export: Export, database: Database, recorded_relations: set[str]) -> Iterator[DataAccess]:
    """`recorded_relations` names every relation whose rows come from the export."""
    check_declaration_dependencies(database.program, recorded_relations)
    for relation, access_kind in _DECLARED_RELATIONS.items():
        for row in sorted(database.rows(relation), key=str):
            pipeline_name, activity_name, service, name = map(str, row)
            label = f"{pipeline_name}/{activity_name}"
            factory_and_activity = _find_activity(export, pipeline_name, activity_name)
            if factory_and_activity is None:
                raise _build_unknown_activity_error(database, relation, label)
            factory, activity = factory_and_activity
            context, scope = FactoryContext(export, factory), Scope(EvaluationPath(label))
            store = _resolve_declared_store(context, activity, service, name, scope, relation)
            location = _parse_declared_name(store, name.replace(PLACEHOLDER, make_slot(f"{label}:{name}")), factory)
            yield DataAccess(pipeline_name, activity_name, access_kind, location)


def check_declaration_dependencies(program: Program, recorded_relations: set[str]) -> None:
    """Reject a declaration rule that depends on relations which the declarations themselves change."""
    for relation in _DECLARED_RELATIONS:
        if forbidden := sorted(program.find_dependencies(relation) & recorded_relations - _ALLOWED_DEPENDENCIES):
            rule = program.get_relation(relation).rules[-1]
            dependency = next((name for name in forbidden if f"{name}(" in rule.text), forbidden[0])
            raise rule.build_error(
                f"`{relation}` may depend on `runs` and `argument` only, but it depends on `{dependency}`"
            )


def _find_activity(export: Export, pipeline_name: str, activity_name: str) -> tuple[Factory, Activity] | None:
    for factory in export.factories:
        pipeline = factory.pipelines.get(pipeline_name.removeprefix(export.qualify_name(factory, "")).casefold())
        if pipeline is None or export.qualify_name(factory, pipeline.name) != pipeline_name:
            continue
        for activity in pipeline.iter_activities():
            if activity.name == activity_name:
                return factory, activity
    return None


def _build_unknown_activity_error(database: Database, relation: str, label: str) -> FlowxError:
    known_labels = (f"{pipeline}/{activity}" for pipeline, activity, _ in database.rows("activity"))
    return FlowxError(f"{relation}: the export has no activity `{label}`{format_suggestion(label, known_labels)}")


def _resolve_declared_store(
    context: FactoryContext, activity: Activity, service: str, name: str, scope: Scope, relation: str
) -> Store:
    """Return the store of the linked service or the Spark catalog that a declaration calls `service`."""
    service = service.removeprefix(context.qualify_name(""))
    if workspace_catalog := get_catalog_store(context, service):
        if activity.type.startswith("Databricks") and activity.linked_service:
            return resolve_store(context, activity.linked_service, kinds.DATABRICKS, scope)
        return workspace_catalog
    if service.casefold() not in context.factory.linked_services:
        known_names = {*context.factory.get_linked_service_names(), SPARK_CATALOG}
        resolve_name(service, known_names, f"{relation}: the export has no linked service")
    return resolve_store(context, Reference(service), kinds.LAKE if "/" in name else kinds.SQL_SERVER, scope)


def _parse_declared_name(store: Store, name: str, factory: Factory) -> Location:
    if store.kind.content_type == "urls":
        return build_url_location(store, name)
    if location := parse_storage_url(name, store.service, factory.fabric_items):
        return location
    if store.kind.content_type == "files" or (store.kind.has_containers and "/" in name):
        return build_path_location(store, name)
    return build_dataset_table_location(store, "", name)
