"""Resolves table names to columns, through the definitions in the repository's SQL projects."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from flowx_rules.interpreter.columns.schemas import record_schema
from flowx_rules.interpreter.context import ActivityContext
from flowx_rules.interpreter.sql_catalogs import get_catalog
from flowx_rules.interpreter.sql_recording import resolve_file, resolve_table
from flowx_rules.languages.sql.effects import FileReference
from flowx_rules.languages.sql.names import Name, get_database, get_schema
from flowx_rules.locations import Location, Store
from flowx_rules.symbolic.columns import (
    ColumnSet,
    Dependency,
    Transformation,
    create_source_column,
    create_table_columns,
    create_unknown_columns,
    union_by_name,
)
lazy from flowx_rules.languages.sql.definitions import Definition, ObjectKind
lazy from flowx_rules.languages.sql_columns import FILE_SCHEMA, analyze_statement


class TableColumns:
    """Resolves the names of one store for one evaluation of an activity, whose accesses are already recorded."""

    def __init__(self, context: ActivityContext, store: Store) -> None:
        self._context = context
        self._store = store
        self._catalog = get_catalog(context.factory_context, store)
        self._columns: dict[Name, ColumnSet] = {}
        # A recorded location can have evidence that the one built from its name lacks.
        self._recorded = {
            (access.access == "read", access.location.store, access.location.segments): access.location
            for access in context.accesses
        }

    def find_location(self, target: Name | FileReference, *, is_read: bool) -> Location | None:
        """Return the recorded location of a qualified table name or a file, preferring the given kind of access."""
        if isinstance(target, FileReference):
            location = resolve_file(self._context, self._store, target)
        else:
            location = resolve_table(self._context, self._store, target)
        if location is None:
            return None
        key = location.store, location.segments
        return self._recorded.get((is_read, *key)) or self._recorded.get((not is_read, *key))

    def define_schema(self, name: Name, schema: ColumnSet) -> None:
        """Declare the columns of a table that a statement of the activity creates."""
        if location := self.find_location(name, is_read=True):
            self._columns[name] = self._bind_schema(location, schema)

    def resolve_written_name(self, name: Name, qualified_names: Mapping[Name, Name]) -> ColumnSet:
        """Return the columns of `name` as a statement spells it."""
        if name[0] == FILE_SCHEMA or (len(name) == 2 and "/" in name[1]):
            files = [create_table_columns(location) for location in self._find_files(name[1])]
            return union_by_name(*files) if files else create_unknown_columns("a file has no known location")
        return self.resolve_name(qualified_names.get(name, name))

    def resolve_name(self, name: Name, location: Location | None = None) -> ColumnSet:
        """Return the columns of the qualified `name`. Those of a view depend on the columns of its base tables."""
        if name not in self._columns:
            self._columns[name] = create_unknown_columns(f"the view `{name[-1]}` refers to itself")
            self._columns[name] = self._build_columns(name, location or self.find_location(name, is_read=True))
        return self._columns[name]

    def resolve_function(self, name: Name) -> ColumnSet | None:
        """Return the result of an inline table-valued function."""
        definition = self._catalog.find_definition(name, [ObjectKind.FUNCTION]) if self._catalog else None
        if definition is None:
            return None
        if name not in self._columns:
            self._columns[name] = create_unknown_columns(f"the function `{name[-1]}` is not a single query")
            self._columns[name] = self._analyze_definition(definition, name) or self._columns[name]
        return self._columns[name]

    def find_trigger_table(self, trigger: Name, tables: Iterable[Name]) -> Name | None:
        """Return the one of `tables` on which `trigger` is defined."""
        for table in tables:
            matches = self._catalog.find_triggers(table) if self._catalog else ()
            if any(match.definition and match.definition.name == trigger for match in matches):
                return table
        return None

    def _build_columns(self, name: Name, location: Location | None) -> ColumnSet:
        if location is None:
            return create_unknown_columns(f"`{name[-1]}` is not a known table")
        definition = self._catalog.find_definition(name) if self._catalog else None
        if definition is None or definition.kind in (ObjectKind.PROCEDURE, ObjectKind.FUNCTION):
            return create_table_columns(location)
        if definition.kind is ObjectKind.SYNONYM:
            target = definition.references.sole_table
            return self.resolve_name(target) if isinstance(target, tuple) else create_table_columns(location)
        if definition.kind is ObjectKind.EXTERNAL_TABLE:
            created = definition.references.created
            for file in self._find_files(created.location.path) if created and created.location else ():
                self._context.record_columns(create_table_columns(file), location, definition.position)
        columns = self._analyze_definition(definition, name)
        if definition.kind is not ObjectKind.VIEW:
            return self._bind_schema(location, columns) if columns else create_table_columns(location)
        if columns is None:
            self._context.record_columns(
                create_unknown_columns("the view cannot be parsed"), location, definition.position
            )
            return create_table_columns(location)
        self._context.record_columns(columns, location, definition.position)
        return columns.select_columns(
            replace(column, dependencies=column.dependencies | {Dependency(location, column.name, Transformation.VIEW)})
            for column in columns.columns
        )

    def _bind_schema(self, location: Location, schema: ColumnSet) -> ColumnSet:
        if schema.wildcards or not schema.columns:
            return create_table_columns(location)
        # A Copy need not supply an identity column or one with a default.
        record_schema(
            self._context,
            location,
            [item.name for item in schema.columns if not (item.is_generated or item.expression)],
        )
        columns = (
            replace(create_source_column(location, item.name), is_generated=item.is_generated)
            for item in schema.columns
        )
        return replace(create_table_columns(location, [schema.columns[0].name]), columns=tuple(columns))

    def _analyze_definition(self, definition: Definition, name: Name) -> ColumnSet | None:
        """Return the columns that `definition` declares or selects. `name` is the name by which it was reached."""
        assert self._catalog is not None

        def resolve_inner_name(inner_name: Name) -> ColumnSet:
            candidates = _qualify_inner_name(inner_name, get_database(name), get_schema(definition.name))
            recorded = (item for item in candidates if self.find_location(item, is_read=True))
            return self.resolve_written_name(inner_name, {inner_name: next(recorded, inner_name)})

        writes = analyze_statement(
            definition.text, self._catalog.dialect, resolve_inner_name, resolve_function=self.resolve_function
        ).writes
        return writes[0].columns if writes else None

    def _find_files(self, path: str) -> list[Location]:
        """Return the recorded file reads at `path`, which is a URL or is relative to a data source."""
        if location := self.find_location(FileReference(path.partition("?")[0]), is_read=True):
            return [location]
        suffix = path.lower().strip("/*")
        return [
            location
            for (is_read, _, _), location in self._recorded.items()
            if is_read and location.shape != "table" and f"/{location.text.lower().strip('/*')}".endswith(f"/{suffix}")
        ]


def _qualify_inner_name(name: Name, database: str, schema: str) -> Sequence[Name]:
    """Return the names that `name` can denote in a definition of `database` and `schema`, most specific first."""
    if len(name) > 2:
        return [name]
    names = [(schema, *name), ("", *name)] if len(name) == 1 else [name]
    return [(database, *item) if database else item[not item[0] :] for item in names]
