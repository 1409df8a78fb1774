"""Runs Spark SQL against the session: temporary views are resolved away, and each write is a transfer."""

import re
from collections.abc import Mapping

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.conversions import convert_from_text
from flowx_rules.languages.python.effects import NO_REFERENCES, PathReference, TableDefinition
from flowx_rules.languages.python.libraries.spark_tables import (
    clear_target,
    declare_table_location,
    find_temporary_view,
    find_write_targets,
    qualify_table,
    read_table,
    split_table_name,
    use_namespace,
    write_target,
)
from flowx_rules.languages.python.libraries.sql_variables import substitute_variables
from flowx_rules.languages.python.libraries.storage_paths import access_path, resolve_path
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import DataFrame, Value
from flowx_rules.languages.sql import FileReference, SparkStatement, Target, parse_spark_sql
from flowx_rules.symbolic.slots import has_slot

_EXTERNAL_VOLUME = re.compile(
    r"\s*CREATE\s+EXTERNAL\s+VOLUME\s+(?:IF\s+NOT\s+EXISTS\s+)?(?P<name>\S+)\s+LOCATION\s+['\"](?P<source>[^'\"]+)",
    re.IGNORECASE,
)
_DATABASE_SOURCE = re.compile(
    r"\bUSING\s+[\w.]*(?:jdbc|sqlserver|sqldw|postgresql|mysql|snowflake)[\w.]*\s+OPTIONS\b", re.I
)
_CREATE_TABLE = re.compile(
    r"\s*(?:CREATE|REPLACE)\s+(?:\w+\s+){0,3}?TABLE\b(?P<condition>\s+IF\s+NOT\s+EXISTS\b)?", re.I
)


def run_spark_sql(
    session: Session, text: str, arguments: Mapping[str, Value] = frozendict(), *, is_cell: bool = False
) -> DataFrame:
    """Run the statements of `text`, and return the result of the last one."""
    session.record_possible_failure()
    session.add_steps(len(text) // 256)
    result = DataFrame(NO_REFERENCES, "literal", (None, None))
    if type(convert_from_text(session, text.strip())) is not str:
        session.record_gap("a SQL statement is known only at run time")
        return DataFrame(session.find_reads((text,)), "unknown", ())
    for statement in parse_spark_sql(substitute_variables(session, text, arguments)):
        session.add_steps(limits.STEPS_PER_ACCESS)
        if is_cell:
            session.line = statement.line
        result = _run_statement(session, statement)
    return result


def _run_statement(session: Session, statement: SparkStatement) -> DataFrame:
    references = statement.references
    if volume := _EXTERNAL_VOLUME.match(statement.text):
        for table in qualify_table(session, split_table_name(volume["name"])):
            session.effects.mounts["/".join(("/Volumes", *table.name))] = volume["source"].rstrip("/")
        return DataFrame(NO_REFERENCES, "unknown", ())
    for reason in sorted(references.unresolved):
        session.record_gap(f"Spark SQL: {reason}")
    if references.namespace is not None:
        use_namespace(session, references.namespace.database, references.namespace.schema)
    inputs = {target: _read_target(session, target) for target in references.reads}
    reads = session.find_reads((*inputs.values(), statement.text))
    result = DataFrame(reads, "sql", (statement.text, inputs))

    created = references.created
    if created is not None and _DATABASE_SOURCE.search(statement.text):
        session.record_gap("Spark SQL: a table or view over another database is not analyzed")
    if created is not None and created.kind == "temporary":
        session.store_value(session.temporary_views, created.name[-1], result)
        return result
    if created is not None and created.kind == "view":
        session.effects.views.update(dict.fromkeys(qualify_table(session, created.name), reads))
    elif created is not None and created.location is not None:
        if created.kind != "database":
            declare_table_location(session, created.name, created.location.path)
        elif path := resolve_path(session, created.location.path, is_local_api=False):
            session.effects.database_locations[qualify_table(session, (*created.name, ""))[0].name[:-1]] = path
    if not inputs and not has_slot(statement.text):
        for name in references.writes or ([created.name] if created is not None else []):
            if not isinstance(name, FileReference):
                session.effects.seed_statements[statement.text] = name[-1]
    _record_table_definitions(session, statement, result)
    for name in references.writes:
        for target in _find_targets(session, name):
            write_target(session, reads, target, result)
    for name in references.clears:
        if isinstance(name, FileReference) or find_temporary_view(session, name) is None:
            for target in _find_targets(session, name):
                clear_target(session, target)
    return result


def _record_table_definitions(session: Session, statement: SparkStatement, result: DataFrame) -> None:
    references, effects = statement.references, session.effects
    creation = _CREATE_TABLE.match(statement.text)
    if creation and references.created:
        names = [references.created.name]
    else:
        names = [name for name in references.clears if references.is_drop and not isinstance(name, FileReference)]
    is_conditional = bool(creation and creation["condition"])
    for table in (*qualify_table(session, name) for name in names):
        definition = TableDefinition(table, result if creation else None, is_conditional, len(effects.transfers))
        effects.table_definitions.append(definition)


def _read_target(session: Session, target: Target) -> DataFrame:
    if isinstance(target, FileReference):
        file_format = target.format.lower()
        return DataFrame(access_path(session, "read", target.path, file_format), "read", (target.path, file_format))
    return read_table(session, target)


def _find_targets(session: Session, target: Target) -> list[Value]:
    if isinstance(target, FileReference):
        return [PathReference(target.path, target.format.lower())]
    return find_write_targets(session, target)
