"""Records the schemas that datasets declare."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from flowx_rules.common.json_access import Json, get_object, get_objects
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.endpoints import Endpoint, get_location_properties
from flowx_rules.locations import Location
from flowx_rules.locations.dataset_fields import FILE_FIELDS, TABLE_FIELDS
from flowx_rules.model import Dataset
from flowx_rules.symbolic.slots import SLOT


@lru_cache(maxsize=4096)
def get_dataset_columns(dataset: Dataset) -> tuple[str, ...]:
    """Return the top-level column names of the dataset's schema. The columns of a file without a header are `#1`..."""
    return tuple(_iter_column_names(dataset.schema))


def _iter_column_names(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict):  # A JSON Schema.
        yield from get_object(schema, "properties") or get_object(schema, "items", "properties")
    for position, column in enumerate(get_objects(schema), 1):
        name = column.get("name")
        yield name if isinstance(name, str) and name else f"#{position}"


def record_schema(context: ActivityContext, location: Location, names: Iterable[str], dataset: str = "") -> None:
    if not context.invocation.uses_defaults:
        context.factory_context.trace.table_schemas.add((location, tuple(names), dataset))


def record_dataset_schema(context: ActivityContext, endpoint: Endpoint, location: Location) -> None:
    dataset = endpoint.definition
    if dataset is None or not (names := get_dataset_columns(dataset)):
        return
    if has_fixed_name(dataset):
        record_schema(context, location, names)
    elif location.segments and SLOT.sub("", location.segments[-1]).partition(".")[0].strip("_-*"):
        record_schema(context, location, names, endpoint.dataset or dataset.name)


def has_fixed_name(dataset: Dataset) -> bool:
    """Return whether the dataset's parameters, if it has any, leave its table or file name unchanged."""
    properties = get_location_properties(dataset)
    names = [properties[key] for key in (*TABLE_FIELDS, *FILE_FIELDS) if properties.get(key)]
    return not any("dataset()" in str(value) for value in names or properties.values())
