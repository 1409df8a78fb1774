"""The declaration of how one activity type is interpreted."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from flowx_rules.common.json_access import Json, get_object
from flowx_rules.interpreter.context import ActivityContext, FactoryContext
from flowx_rules.languages.pipeline_expressions.values import Value
from flowx_rules.model import Activity


class SqlText(Struct, frozen=True):
    """Marks an input as SQL. A value that occurs only inside its string literals usually names no location."""

    json: Json


class Handler(Struct, frozen=True):
    """The program slice follows only the declared inputs, so every other value is a slot in `interpret`.

    The arguments of the activity's datasets and linked services are always inputs.
    """

    # Records the activity's accesses, and returns its `output` if any part of that is known.
    interpret: Callable[[ActivityContext], Value]
    # Dotted paths in `typeProperties` whose values can affect a location.
    properties: tuple[str, ...] = ()
    # The same, for properties that contain SQL.
    sql_properties: tuple[str, ...] = ()
    # Yields the inputs that depend on the activity, as JSON or SqlText.
    select_inputs: Callable[[FactoryContext, Activity], Iterable[Json]] | None = None
    # Called after each pass over a factory, even if no activity has this type.
    finish: Callable[[FactoryContext], None] | None = None


def get_property(activity: Activity, dotted_path: str) -> Json:
    """Return the JSON at `dotted_path` in the activity's `typeProperties`, or None. An array maps to an array."""
    json: Json = activity.type_properties
    for key in dotted_path.split("."):
        json = [get_object(item).get(key) for item in json] if isinstance(json, list) else get_object(json).get(key)
    return json
