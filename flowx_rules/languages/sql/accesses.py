"""Records the reads and writes of one statement, through temporary tables, views, synonyms, functions and triggers."""

import re

from msgspec.structs import replace

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.catalog import Match
from flowx_rules.languages.sql.definitions import INDIRECT_KINDS, ObjectKind
from flowx_rules.languages.sql.effects import FileReference, Target, UnresolvedReason
from flowx_rules.languages.sql.invocation import find_routine, invoke_routine
from flowx_rules.languages.sql.names import Name, get_database, get_schema, parse_word_set
from flowx_rules.languages.sql.options import find_option
from flowx_rules.languages.sql.references import SqlReferences, make_file_reference
from flowx_rules.languages.sql.session import NO_SOURCES, CallResult, Frame, Sources, Variable
from flowx_rules.languages.sql.values import NULL

_TEMPORARY_SCHEMAS = parse_word_set("global_temp pg_temp _SESSION SESSION")
_DATA_SOURCE_KINDS = frozenset({ObjectKind.DATA_SOURCE})
# Methods of OPENROWSET and of the xml, hierarchyid and spatial types, which look like functions in a schema.
_TYPE_METHOD = re.compile(
    r"filepath|filename|value|query|nodes|exist|modify|write|tostring|get(?:ancestor|descendant|level)|isdescendantof|makevalid|reduce"
    r"|st(?:as|area|buffer|centroid|contains|distance|envelope|equals|geom|intersect|is|length|num|point|union|within)\w*"
)
_SYSTEM_PACKAGE = re.compile(r"(?:dbms|utl|owa|apex)_\w+")
_SYSTEM_SCHEMAS = parse_word_set(
    "sys pg_catalog information_schema sysibm sysfun snowflake safe net ml aead keys hll_count"
)


def record_references(
    frame: Frame, references: SqlReferences, inputs: Sources, position: SourcePosition | None
) -> Sources:
    """Record a statement whose variables carry data from `inputs`. Return the sources of the rows that it produces."""
    frame.session.recorder.unresolved |= references.unresolved
    if references.moves:
        for source, destination in references.moves:
            moved = _read_target(frame, source, position, follows_definitions=False)
            _write_target(frame, destination, moved, position, None)
        return NO_SOURCES
    sources = inputs | _read_references(frame, references, position)
    created = references.created
    if created and (created.kind == "temporary" or _is_local_temporary_name(created.name)):
        frame.session.temporary_tables[_get_temporary_key(created.name)] = NO_SOURCES
    events = None if created or references.is_drop else frozenset(references.events)
    for target in references.writes:
        _write_target(frame, target, sources, position, events)
    for target in references.clears:
        _write_target(frame, target, sources, position, events, is_clear=True)
    if created and created.kind == "table" and created.location:
        if references.writes:  # CREATE EXTERNAL TABLE AS SELECT writes the files, too.
            _write_target(frame, replace(created.location, is_directory=True), sources, position, None)
        else:
            _write_target(frame, created.name, _read_target(frame, created.location, position), position, None)
    return sources


def resolve_names(frame: Frame, references: SqlReferences, text: str) -> frozendict[Name, Name]:
    """Return the qualified name of each permanent table in `references`, and note that `text` spells it."""
    targets = (*references.reads, *references.writes, *references.clears)
    tables = [target for target in targets if not isinstance(target, FileReference)]
    names = frozendict({table: name for table in tables if (name := _resolve_permanent_name(frame, table))})
    for name in names.values():
        frame.session.recorder.original_texts.setdefault(name, text)
    return names


def _resolve_permanent_name(frame: Frame, target: Target) -> Name | None:
    """Return the qualified name of a table, or None for a file, a variable or a temporary table."""
    if isinstance(target, FileReference) or target[0].startswith("@") or _is_temporary(frame, target):
        return None
    if frame.is_in_trigger and target in (("inserted",), ("deleted",)):
        return None
    # A global temporary table is shared between connections, so it can pass data between activities.
    return target[-1:] if target[-1].startswith("##") else frame.qualify_name(target)


def _is_local_temporary_name(name: Name) -> bool:
    return bool(name) and name[-1].startswith("#") and not name[-1].startswith("##")


def _get_temporary_key(name: Name) -> Name:
    return name[-1:] if _is_local_temporary_name(name) or get_schema(name) in _TEMPORARY_SCHEMAS else name


def _is_temporary(frame: Frame, name: Name) -> bool:
    return _is_local_temporary_name(name) or _get_temporary_key(name) in frame.session.temporary_tables


def _is_schema_uncertain(frame: Frame, written: Target, name: Name) -> bool:
    """Return whether an unqualified name may be in any of several schemas, and if so report it."""
    if len(frame.search_path) < 2 or isinstance(written, FileReference) or len(written) > 1:
        return False
    if frame.session.catalog and frame.session.catalog.find_definition(name):
        return False
    frame.session.recorder.unresolved.add(UnresolvedReason.DEFAULT_SCHEMA)
    return True


def _read_references(frame: Frame, references: SqlReferences, position: SourcePosition | None) -> Sources:
    frame.session.steps.add_steps(5 * (len(references.reads) + len(references.scalar_functions)))
    sources: set[Target] = set()
    for target in references.reads:
        sources |= _read_target(frame, target, position)
    for name in references.table_functions:
        sources |= _call_function(frame, name, UnresolvedReason.TABLE_FUNCTION)
    for name in dict.fromkeys(references.scalar_functions):
        if _is_user_defined_function(name, frame.dialect):
            sources |= _call_function(frame, name, UnresolvedReason.SCALAR_FUNCTION)
        elif frame.dialect != "tsql":  # Only T-SQL requires the schema of a user-defined function.
            sources |= _call_function(frame, name, None)
    return frozenset(sources)


def _is_user_defined_function(name: Name, dialect: str) -> bool:
    if len(name) < 2 or name[0].startswith("@") or (dialect == "tsql" and _TYPE_METHOD.fullmatch(name[-1])):
        return False
    return not any(part.lower() in _SYSTEM_SCHEMAS or _SYSTEM_PACKAGE.fullmatch(part.lower()) for part in name[:-1])


def _call_function(frame: Frame, name: Name, reason_if_undefined: UnresolvedReason | None) -> Sources:
    name, match = find_routine(frame, name)
    if match:
        return invoke_routine(frame, name, match, None).sources
    if reason_if_undefined:
        frame.session.recorder.unresolved.add(reason_if_undefined)
        frame.session.recorder.functions.add(name)
    return NO_SOURCES


def _read_target(
    frame: Frame, target: Target, position: SourcePosition | None, *, follows_definitions: bool = True
) -> Sources:
    session = frame.session
    if isinstance(target, FileReference):
        file = _resolve_file(frame, target, UnresolvedReason.STAGE)
        if file:
            session.recorder.record_read(file[0], position, is_inferred=file[1])
        return frozenset(file[:1]) if file else NO_SOURCES
    name = _resolve_permanent_name(frame, target)
    if name is None:
        return session.temporary_tables.get(_get_temporary_key(target), NO_SOURCES)
    is_inferred = _is_schema_uncertain(frame, target, name) or frame.is_inferred
    session.recorder.record_read(name, position, is_inferred=is_inferred)
    match = session.find_match(name, INDIRECT_KINDS) if follows_definitions else None
    return _read_definition(frame, name, match) | {name} if match else frozenset({name})


def _read_definition(caller: Frame, name: Name, match: Match) -> Sources:
    """Return the sources of the view, synonym or external table `match`."""
    session, definition = caller.session, match.definition
    assert definition is not None
    frame = caller.enter_definition(name, match)
    key = (definition, get_database(name), frame.is_inferred)
    if key in session.call_cache:
        result, _, accesses = session.call_cache[key]
        session.recorder.access_log += accesses
        return result.sources
    if definition in session.call_stack:
        return NO_SOURCES
    if len(session.call_stack) >= limits.CALL_DEPTH:
        session.recorder.unresolved.add(UnresolvedReason.TOO_DEEP)
        return NO_SOURCES
    references = definition.references
    log_start = len(session.recorder.access_log)
    session.call_stack.append(definition)
    if definition.kind is not ObjectKind.EXTERNAL_TABLE:
        session.recorder.unresolved |= references.unresolved
        resolve_names(frame, references, definition.text)
        sources = _read_references(frame, references, frame.position)
    elif references.created and references.created.location:
        sources = _read_target(frame, references.created.location, frame.position)
    else:  # An elastic query's table, in another database.
        session.recorder.unresolved.add(UnresolvedReason.REMOTE)
        sources = NO_SOURCES
    session.call_stack.pop()
    session.call_cache[key] = CallResult(sources), {}, frozenset(session.recorder.access_log[log_start:])
    return sources


def _resolve_file(frame: Frame, file: FileReference, reason: UnresolvedReason) -> tuple[FileReference, bool] | None:
    """Return `file` with the URL of its data source, and whether that is inferred. Report an unknown stage."""
    if not file.data_source or "://" in file.path:
        return replace(file, data_source=""), frame.is_inferred
    name = (file.data_source.upper() if frame.dialect == "snowflake" else file.data_source,)
    match = frame.session.find_match(name, _DATA_SOURCE_KINDS)
    if match and match.definition and (url := find_option(match.definition.tokens, "LOCATION", "URL")):
        path = f"{make_file_reference(url).path.rstrip('/')}/{file.path.lstrip('/')}"
        return replace(file, path=path, data_source=""), frame.is_inferred or bool(match.assumption)
    if frame.dialect != "snowflake":
        return file, frame.is_inferred
    frame.session.recorder.unresolved.add(reason)
    return None


def _write_target(
    frame: Frame,
    target: Target,
    sources: Sources,
    position: SourcePosition | None,
    events: frozenset[str] | None,
    *,
    is_clear: bool = False,
) -> None:
    """`events` is None for DDL, which neither reaches through a view nor fires a trigger."""
    recorder = frame.session.recorder
    sources |= frame.implicit_sources
    frame.session.steps.add_steps(len(sources))
    if isinstance(target, FileReference):
        if file := _resolve_file(frame, target, UnresolvedReason.WRITES_FILES):
            recorder.record_write(sources, file[0], position, is_clear=is_clear, is_inferred=file[1])
    elif name := _resolve_permanent_name(frame, target):
        is_inferred = (events is not None and _is_schema_uncertain(frame, target, name)) or frame.is_inferred
        recorder.record_write(sources, name, position, is_clear=is_clear, is_inferred=is_inferred)
        if events is not None and not _fire_triggers(frame, name, events, sources):
            _write_definition(frame, name, sources, position, events, is_clear)
    elif target[0].startswith("@"):
        variable = frame.variables.get(target[0].upper(), Variable(NULL))
        frame.variables[target[0].upper()] = variable._replace(sources=variable.sources | sources)
    else:
        tables, key = frame.session.temporary_tables, _get_temporary_key(target)
        is_emptied = is_clear and not events
        tables[key] = NO_SOURCES if is_emptied else tables.get(key, NO_SOURCES) | sources


def _write_definition(
    caller: Frame, name: Name, sources: Sources, position: SourcePosition | None, events: frozenset[str], is_clear: bool
) -> None:
    """If `name` is a view, a synonym or an external table, write what it stands for."""
    session = caller.session
    match = session.find_match(name, INDIRECT_KINDS)
    if match is None or match.definition is None or match.definition in session.call_stack:
        return
    if match.definition.is_materialized:  # It stores its own rows.
        return
    references = match.definition.references
    is_external = match.definition.kind is ObjectKind.EXTERNAL_TABLE
    target = references.created.location if is_external and references.created else references.sole_table
    if target is None or len(session.call_stack) >= limits.CALL_DEPTH:
        session.recorder.unresolved.add(UnresolvedReason.INDIRECT_WRITE)
        return
    session.call_stack.append(match.definition)
    _write_target(caller.enter_definition(name, match), target, sources, position, events, is_clear=is_clear)
    session.call_stack.pop()


def _fire_triggers(frame: Frame, table: Name, events: frozenset[str], sources: Sources) -> bool:
    """Interpret the triggers on `table` for `events`. Return whether one of them replaces the statement."""
    session = frame.session
    is_replaced = False
    for match in session.catalog.find_triggers(table) if session.catalog and events else ():
        trigger = match.definition.trigger if match.definition else None
        if trigger and events.isdisjoint(trigger.events):
            continue
        if session.record_match(table, match) and match.definition and trigger:
            old_rows = NO_SOURCES
            if match.definition.reads_old_rows and (events & trigger.events) - {"INSERT"}:
                is_inferred = frame.is_inferred or bool(match.assumption)
                session.recorder.record_read(table, match.definition.position, is_inferred=is_inferred)
                old_rows = frozenset({table})
            invoke_routine(frame, table, match, None, sources | old_rows)
            is_replaced |= trigger.is_instead_of
    return is_replaced
