"""Loads the definitions that `--sql NAME=PATH` supplies, and resolves NAME to linked services."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from flowx_rules.errors import FlowxError, resolve_name
from flowx_rules.languages.sql.index import DefinitionIndex
from flowx_rules.loaders.file_tree import FileTree, SourceFile
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.loaders.sql_projects import SqlSources
from flowx_rules.locations.addresses import parse_connection_string
from flowx_rules.locations.kinds import LINKED_SERVICE_KINDS, SQL_SERVER
from flowx_rules.model import Export, Factory, LinkedService, find_fabric_items

_IDENTIFYING_FIELDS = {*SQL_SERVER.database_fields, "artifactid", "connection"}


def load_sql_options(export: Export, paths: Mapping[str, Path]) -> dict[str, DefinitionIndex]:
    """Return the definitions for each linked service that `paths` names, by its case-folded qualified name."""
    indexes = {}
    for name, path in paths.items():
        for qualified_name, service in _resolve_services(export, name).items():
            kind = LINKED_SERVICE_KINDS.get(service.type.lower()) if service else None
            indexes[qualified_name.casefold()] = load_definitions(path, (kind and kind.language) or "tsql", export.root)
    return indexes


def load_definitions(path: Path, dialect: str, root: Path) -> DefinitionIndex:
    """Parse the SQL at `path`, with file names relative to `root`. Raise FlowxError if any file is unusable."""
    tree = FileTree(root.resolve())
    files = tree.list_path(path)
    # Discovery skips a linked file that is outside the directory. `--sql` asks for every file in it.
    for link in tree.skipped_links:
        if link.lower().endswith(".sql"):
            files += tree.list_path(tree.root / link)
    if len(files) == 1 and not path.is_dir() and files[0].suffix not in (".sql", ".dacpac"):
        files = [SourceFile(files[0].directory, f"{files[0].name}.sql", files[0].read_bytes)]
    index = SqlSources(RepositoryIndex(files)).get_index(dialect)
    if not index.scripts:
        raise FlowxError(f"{path}: holds no .sql or .dacpac file")
    definition_count = 0
    for script in index.scripts:
        definitions, error = index.parse_script(script)
        definition_count += len(definitions)
        if script.read_error:
            raise script.read_error
        if error and script.is_deployed:
            raise FlowxError(f"{script.path}:{error.line}: cannot read this as {dialect} SQL: {error.reason}")
    if not definition_count:
        raise FlowxError(f"{path}: defines no procedure, view, function, synonym or table")
    return index


def _resolve_services(export: Export, name: str) -> dict[str, LinkedService | None]:
    """Return the linked services that `name` stands for: by their own name if any has it, or else by an alias."""
    services: dict[str, LinkedService | None] = {}
    owners: dict[str, dict[str, Factory]] = {}  # The qualified names of the linked services of each alias.
    for factory in export.factories:
        for service_name in sorted(factory.get_linked_service_names()):
            qualified_name = export.qualify_name(factory, service_name)
            service = services[qualified_name] = factory.linked_services.get(service_name.casefold())
            for alias in (service_name, *(iter_service_aliases(factory, service) if service else ())):
                for spelling in {alias, export.qualify_name(factory, alias)}:
                    owners.setdefault(spelling.casefold(), {})[qualified_name] = factory
    matches = owners.get(name.casefold())
    if not matches or name.casefold() in map(str.casefold, services):
        qualified_name = resolve_name(name, services, "--sql: the export has no linked service")
        return {qualified_name: services[qualified_name]}
    if len(set(matches.values())) > 1:
        raise FlowxError(f"--sql: `{name}` is ambiguous; use one of {', '.join(f'`{match}`' for match in matches)}")
    return {qualified_name: services[qualified_name] for qualified_name in matches}


def iter_service_aliases(factory: Factory, service: LinkedService) -> Iterator[str]:
    """Yield the database name, the Fabric connection and the Fabric item of `service`."""
    fields = {key.lower(): value for key, value in service.type_properties.items() if isinstance(value, str)}
    fields |= parse_connection_string(fields.get("connectionstring", ""))
    for key, value in fields.items():
        if key in _IDENTIFYING_FIELDS and value:
            yield value
            yield from (item.name for item in find_fabric_items(factory.fabric_items, value))
