"""Resolves table names against the session's temporary views and current database."""

import re

from flowx_rules.languages.python.access_table import SPARK_FORMAT_METHODS
from flowx_rules.languages.python.effects import PathReference, References, TableReference
from flowx_rules.languages.python.libraries.storage_paths import access_path, resolve_path, write_path
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import DataFrame, Value, get_alternatives

type TableName = tuple[str, ...]

# The first of the two parts of a name that stands for the Delta table at a path, whatever the path looks like.
PATH_QUALIFIER = "DELTA"

_NAME_PART = re.compile(r"`([^`]*)`|([^.`]+)")
_FILE_FORMATS = frozenset(SPARK_FORMAT_METHODS.split())


def split_table_name(text: str) -> TableName:
    """Split `catalog.database.table` into lower-case parts. The path in ``delta.`path` `` keeps its case."""
    parts = tuple(quoted or plain.strip() for quoted, plain in _NAME_PART.findall(text.strip()))
    return (parts[0].lower(), parts[1]) if _is_path_name(parts) else tuple(part.lower() for part in parts)


def _is_path_name(name: TableName) -> bool:
    return len(name) == 2 and (name[0] == PATH_QUALIFIER or (name[0].lower() in _FILE_FORMATS and "/" in name[1]))


def use_namespace(session: Session, catalog: str | None, database: str | None) -> None:
    """Apply `USE`. Selecting a catalog resets the database."""
    if catalog is not None:
        session.store_value(session.spark_namespace, "catalog", catalog)
    session.store_value(session.spark_namespace, "database", database or "")


def qualify_table(session: Session, name: TableName) -> list[TableReference]:
    """Return the tables that `name` may denote. There are several if branches select different databases."""
    names = [name]
    for length, key in ((1, "database"), (2, "catalog")):
        prefixes = [
            prefix
            for prefix in get_alternatives(session.narrow_value(session.spark_namespace[key]))
            if type(prefix) is str
        ]
        if len(names[0]) == length and any(prefixes):
            names = [(prefix, *parts) for prefix in prefixes if prefix for parts in names]
        elif len(names[0]) == 1 and key == "catalog" and any(prefixes):
            names = [(prefix, "default", *name) for prefix in prefixes if prefix]
    return [TableReference(parts) for parts in names]


def find_temporary_view(session: Session, name: TableName) -> DataFrame | None:
    if len(name) != 1 and name[:1] != ("global_temp",):
        return None
    view = session.temporary_views.get(name[-1])
    return view if type(view) is DataFrame else None


def read_table(session: Session, name: TableName) -> DataFrame:
    if view := find_temporary_view(session, name):
        return view
    if _is_path_name(name):
        return DataFrame(access_path(session, "read", name[1], name[0].lower()), "read", (name[1], name[0].lower()))
    tables = qualify_table(session, name) if name else []
    for table in tables:
        session.record_access("read", table)
    return DataFrame(frozenset(tables), "read", ())


def find_write_targets(session: Session, name: TableName) -> list[TableReference | PathReference]:
    """Return what a write to `name` changes. A temporary view over one table passes the write on."""
    if view := find_temporary_view(session, name):
        return [
            source
            for source in view.reads
            if len(view.reads) == 1 and isinstance(source, (TableReference, PathReference))
        ]
    if _is_path_name(name):
        return [PathReference(name[1], name[0].lower())]
    return [*qualify_table(session, name)] if name else []


def write_table(session: Session, reads: References, name: TableName, data: Value) -> None:
    for target in find_write_targets(session, name):
        write_target(session, reads, target, data)


def write_target(session: Session, reads: References, target: TableReference | PathReference, data: Value) -> None:
    if isinstance(target, PathReference):
        write_path(session, reads, target, data)
    else:
        session.record_transfer(reads, target, data)


def clear_target(session: Session, target: TableReference | PathReference) -> None:
    if isinstance(target, PathReference):
        access_path(session, "clear", target.path, target.format)
    else:
        session.record_access("clear", target)


def declare_table_location(session: Session, name: TableName, path: str) -> None:
    if name and (resolved_path := resolve_path(session, path, is_local_api=False)):
        for table in qualify_table(session, name):
            session.effects.table_locations[table, PathReference(resolved_path)] = None
