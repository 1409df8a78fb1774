"""The handlers of all activity types that access data."""

from collections.abc import Iterator

from flowx_rules.common.json_access import Json
from flowx_rules.interpreter.activities import copy, dataflow, external_code, notebook, sql, web
from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.endpoints import get_location_properties
from flowx_rules.interpreter.handler import Handler, SqlText, get_property
from flowx_rules.model import Activity

HANDLERS: dict[str, Handler] = {
    **copy.HANDLERS,
    **dataflow.HANDLERS,
    **external_code.HANDLERS,
    **notebook.HANDLERS,
    **sql.HANDLERS,
    **web.HANDLERS,
}


def iter_location_inputs(factory_context: FactoryContext, activity: Activity) -> Iterator[Json]:
    """Yield every JSON value or SqlText that can affect what is recorded for `activity`."""
    handler, factory = HANDLERS[activity.type], factory_context.factory
    for path in handler.properties:
        yield get_property(activity, path)
    for path in handler.sql_properties:
        yield SqlText(get_property(activity, path))
    if handler.select_inputs:
        yield from handler.select_inputs(factory_context, activity)

    services = [activity.linked_service]
    for reference in (*activity.inputs, *activity.outputs):
        yield reference.arguments
        if dataset := factory.datasets.get(reference.name.casefold()):
            yield get_location_properties(dataset)
            services.append(dataset.linked_service)
    for service in filter(None, services):
        yield service.arguments
        definition = factory.linked_services.get(service.name.casefold())
        if definition and definition.inline:
            yield definition.type_properties
