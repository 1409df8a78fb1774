"""The Spark catalog of each platform, and the location of a table in it."""

from flowx_rules.interpreter.context import FactoryContext
from flowx_rules.interpreter.linked_services import build_synapse_catalog_store
from flowx_rules.locations import Location, Store, kinds
from flowx_rules.locations.stores import SYNAPSE_CATALOG, build_store_from_fields
from flowx_rules.locations.tables import DEFAULT_SPARK_CATALOGS, build_table_location

# The name under which rules and users refer to the catalog of a Synapse or Fabric workspace.
SPARK_CATALOG = "Spark catalog"


def get_workspace_catalog(context: FactoryContext) -> Store:
    """Return the catalog of the Synapse or Fabric workspace."""
    if context.factory.platform == "fabric":
        return build_store_from_fields(context.qualify_name(SPARK_CATALOG), kinds.HIVE)
    return build_synapse_catalog_store(context)


def get_catalog_store(context: FactoryContext, name: str) -> Store | None:
    """Return the workspace's catalog if a user calls it `name` and no linked service has that name."""
    names = (SPARK_CATALOG.casefold(), SYNAPSE_CATALOG.casefold(), "spark", *DEFAULT_SPARK_CATALOGS)
    is_catalog = name.casefold() in names and name.casefold() not in context.factory.linked_services
    return get_workspace_catalog(context) if is_catalog else None


def build_catalog_location(catalog: Store, name: tuple[str, ...]) -> Location:
    """Locate `table`, `database.table` or `catalog.database.table`."""
    return build_table_location(catalog, name[-3:])
