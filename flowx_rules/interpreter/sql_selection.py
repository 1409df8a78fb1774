"""Selects, among the definitions of one name in a repository, the one that a store has deployed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from flowx_rules.languages.sql.catalog import Match
from flowx_rules.languages.sql.definitions import ROUTINE_KINDS, Definition, ObjectKind
from flowx_rules.languages.sql.index import DefinitionIndex
from flowx_rules.languages.sql.names import Name, get_database, get_schema
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.loaders.file_tree import Directory, count_common_segments
from flowx_rules.loaders.sql_projects import ProjectKind, SqlProject, SqlSources

_MIGRATION = re.compile(r"(?:^|/)(?:(?:v|r|script|migration|release|sprint)?[ _-]?\d|R__)", re.IGNORECASE)
_OUTDATED = re.compile(
    r"(?:^|[/_. -])(?:old|archived?|backups?|bak|bkp|deprecated|obsolete|legacy|rollback|tests?|copy)(?:[/.]|$)",
    re.IGNORECASE,
)
_VIEW_NAME = re.compile(r"v[w_]|view_|ext_|.*_(?:vw?|view)$", re.IGNORECASE)


class StoreEvidence(NamedTuple):
    """What the export says about one store. Names are in lower case."""

    service: str  # Empty if only code names the store.
    names: frozenset[str]  # Of its database or Fabric item. Empty if the export does not show them.
    other_names: frozenset[str]  # Of the factory's other databases.
    procedures: frozenset[Name]  # Those that activities call on it.
    factory_directory: Directory
    is_only_database: bool


class _Rank(NamedTuple):
    """The evidence for one definition, strongest first."""

    is_named: bool  # Its project, its directory or a USE statement names the store's database.
    is_current: bool
    is_beside_referrer: bool
    procedure_count: int
    is_named_as_service: bool
    factory_proximity: int
    kind: ProjectKind


class DefinitionSelector:
    def __init__(self, sources: SqlSources, index: DefinitionIndex, evidence: StoreEvidence) -> None:
        self._sources = sources
        self._index = index
        self._evidence = evidence

    def select_definition(self, candidates: Sequence[Definition], database: str, referrer: str) -> Match | None:
        """Return the best of `candidates`, a conflict if the best ones differ, or None if none is in this store."""
        ranks = {
            candidate: rank
            for candidate in candidates
            if (rank := self._rank_definition(candidate, database.lower(), referrer))
        }
        if all(candidate.is_drop for candidate in ranks):
            return None
        best_rank = max(rank for candidate, rank in ranks.items() if not candidate.is_drop)
        best = self._break_ties([candidate for candidate, rank in ranks.items() if rank == best_rank])
        if not best:
            return None
        match = select_unique_definition(best)
        if match.definition is None or best_rank.is_named:
            return match
        label = self._get_project(best[0]).label
        store = self._evidence.service or "a connection in code"
        return Match(best[0], f"{label} is matched to {store} by the names of its objects")

    def list_scripts(self) -> list[SqlScript]:
        """Return the scripts of the attached projects, then the others that are of no other database."""
        attached: list[SqlScript] = []
        unattached: list[SqlScript] = []
        for script in self._index.scripts:
            project = self._sources.projects_by_script[script]
            names = self._get_script_names(script)
            if names & self._evidence.names:
                attached.append(script)
            elif not (self._evidence.names and names & self._evidence.other_names):
                (attached if self._procedure_counts.get(project) else unattached).append(script)
        return attached + unattached

    @cached_property
    def _procedure_scripts(self) -> dict[Name, set[SqlScript]]:
        """The scripts that seem to define each procedure that is called on the store."""
        return {
            name: {
                script
                for script, header in self._index.headers.get(name[-1], ())
                if header.kind in (*ROUTINE_KINDS, ObjectKind.SYNONYM)
                and not header.is_drop
                and _is_same_schema(header.name, name)
            }
            for name in self._evidence.procedures
        }

    @cached_property
    def _procedure_counts(self) -> dict[SqlProject, int]:
        counts: dict[SqlProject, int] = {}
        for scripts in self._procedure_scripts.values():
            for project in {self._sources.projects_by_script[script] for script in scripts}:
                counts[project] = counts.get(project, 0) + 1
        return counts

    def _get_project(self, definition: Definition) -> SqlProject:
        return self._sources.projects_by_script[self._index.get_script(definition)]

    def _get_script_names(self, script: SqlScript, database: str | None = None) -> frozenset[str]:
        """Return what the database of `script` may be called. `database` is the one that USE has selected."""
        project = self._sources.projects_by_script[script]
        used_names = frozenset(self._index.list_databases(script) if database is None else {database} - {""})
        if project.kind is ProjectKind.SCRIPTS:
            return used_names or frozenset(script.path.lower().removesuffix(".sql").split("/"))
        return (
            used_names or project.names if project.kind is ProjectKind.SYNAPSE_SCRIPTS else used_names | project.names
        )

    def _rank_definition(self, definition: Definition, database: str, referrer: str) -> _Rank | None:
        evidence = self._evidence
        script, project = self._index.get_script(definition), self._get_project(definition)
        declared_database = get_database(definition.name).lower()
        names = self._get_script_names(script, declared_database)
        is_other_database = bool(database) and database not in evidence.names
        rank = _Rank(
            is_named=database in names if is_other_database else not names.isdisjoint(evidence.names),
            is_current=script.is_deployed and definition.is_readable and not _OUTDATED.search(script.path),
            is_beside_referrer=self._sources.projects_by_path.get(referrer) is project,
            procedure_count=self._procedure_counts.get(project, 0),
            is_named_as_service=any(len(name) > 2 and name in evidence.service.lower() for name in names),
            factory_proximity=count_common_segments(script.path.split("/"), evidence.factory_directory),
            kind=project.kind,
        )
        if rank.is_named:
            return rank
        is_claimed = not names.isdisjoint(evidence.other_names)
        is_routine = definition.kind in ROUTINE_KINDS
        # A directory may be named for a subject area, and where the database is not known a qualifier may name it.
        is_declared = bool(declared_database) or project.kind is not ProjectKind.SCRIPTS
        if evidence.names and (is_other_database or (is_claimed and is_declared)):
            return None
        if is_other_database and not is_routine:
            return None
        if is_routine or definition.kind is ObjectKind.DATA_SOURCE or rank.is_beside_referrer:
            return rank
        # A table of one database often has the name of a view in another, so a name alone is weaker evidence here.
        if definition.kind is not ObjectKind.TABLE and self._is_also_table(definition):
            return None
        if rank.procedure_count or (evidence.is_only_database and not is_claimed):
            return rank
        is_named_as_view = definition.kind is not ObjectKind.TABLE and _VIEW_NAME.match(definition.name[-1])
        return rank if is_named_as_view and not is_claimed else None

    def _is_also_table(self, definition: Definition) -> bool:
        """Return whether another script of the repository defines a plain table with the name of `definition`."""
        if definition.kind is ObjectKind.TRIGGER:
            return False
        own_script = self._index.get_script(definition)
        kinds_by_script: dict[SqlScript, set[ObjectKind]] = {}
        for script, header in self._index.headers.get(definition.name[-1], ()):
            if script is not own_script and not header.is_drop and _is_same_schema(header.name, definition.name):
                kinds_by_script.setdefault(script, set()).add(header.kind)
        return {ObjectKind.TABLE} in kinds_by_script.values() and not _MIGRATION.search(own_script.path)

    def _break_ties(self, candidates: list[Definition]) -> list[Definition]:
        """Return the definitions that remain after each project's scripts have run in order."""
        by_project: dict[SqlProject, list[Definition]] = {}
        for candidate in candidates:
            by_project.setdefault(self._get_project(candidate), []).append(candidate)
        return [*self._select_in_project(definitions) for definitions in by_project.values()]

    def _select_in_project(self, candidates: list[Definition]) -> list[Definition]:
        common_length = min(
            count_common_segments(candidate.file.split("/"), candidates[0].file.split("/")) for candidate in candidates
        )
        paths = {candidate.file: candidate.file.split("/")[common_length:] for candidate in candidates}
        # Paths that first differ in a number are versions of one database. Others may be different databases.
        if len(paths) > 1 and all(path and _MIGRATION.match(path[0]) for path in paths.values()):
            # Flyway runs its repeatable migrations after the versioned ones.
            final = sorted(candidates, key=lambda candidate: "/R__" in f"/{candidate.file}")[-1]
            return [] if final.is_drop else [final]
        created = {self._index.get_script(candidate): candidate for candidate in candidates if not candidate.is_drop}
        remaining = _keep_best(list(created.values()), lambda item: self._count_procedures(item, common_length))
        return _keep_best(remaining, lambda item: item.statement.verb == "ALTER")

    def _count_procedures(self, definition: Definition, common_length: int) -> int:
        """Count the store's procedures in the directory where the path of `definition` leaves the other paths."""
        segments = definition.file.split("/")[: common_length + 1]
        return sum(
            any(script.path.split("/")[: common_length + 1] == segments for script in scripts)
            for scripts in self._procedure_scripts.values()
        )


def _keep_best(definitions: list[Definition], get_score: Callable[[Definition], int]) -> list[Definition]:
    if len(definitions) < 2:
        return definitions
    scores = list(map(get_score, definitions))
    return [definition for definition, score in zip(definitions, scores, strict=True) if score == max(scores)]


def _is_same_schema(first: Name, second: Name) -> bool:
    return (get_schema(first) or "dbo") == (get_schema(second) or "dbo")


def select_unique_definition(definitions: Sequence[Definition]) -> Match:
    """Return the first of `definitions` if they are all equivalent, and otherwise a conflict."""
    if len(definitions) > 1 and len({definition.fingerprint for definition in definitions}) > 1:
        return Match(None, conflicting_files=tuple(sorted({definition.file for definition in definitions})))
    return Match(definitions[0])


def select_supplied_definition(
    index: DefinitionIndex, evidence: StoreEvidence, candidates: Sequence[Definition], database: str
) -> Match | None:
    """Select among definitions that `--sql` supplies: the last one wins, as it would on the server."""
    databases = {*index.list_databases(script) for script in index.scripts} if database else set()
    created = [candidate for candidate in candidates if not candidate.is_drop]
    if not created or (database and database.lower() not in databases | evidence.names):
        return None
    deployed = [candidate for candidate in created if index.get_script(candidate).is_deployed]
    return Match((deployed or created)[-1])


def select_nearest_definition(
    path: str, candidates: Sequence[Definition], database: str, referrer: str
) -> Match | None:
    """Select the last of the `candidates` that are nearest to the file at `path`, whatever their database."""
    created = [candidate for candidate in candidates if not candidate.is_drop]
    nearest = _keep_best(created, lambda candidate: count_common_segments(candidate.file.split("/"), path.split("/")))
    return Match(nearest[-1]) if nearest else None
