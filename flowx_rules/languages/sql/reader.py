"""The entry points of the SQL analysis: a script, a procedure call, and an access of a dataset's table."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.accesses import record_references
from flowx_rules.languages.sql.blocks import parse_blocks
from flowx_rules.languages.sql.calls import ANY_PARAMETER, record_undefined_procedure
from flowx_rules.languages.sql.catalog import SqlCatalog
from flowx_rules.languages.sql.effects import INPUT_ROWS, SqlEffects, SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.invocation import find_routine, invoke_routine
from flowx_rules.languages.sql.lexer import tokenize_sql
from flowx_rules.languages.sql.names import Name
from flowx_rules.languages.sql.references import SqlReferences
from flowx_rules.languages.sql.routines import Parameter
from flowx_rules.languages.sql.script import execute_block
from flowx_rules.languages.sql.session import NO_SOURCES, Frame, Session, Variable
from flowx_rules.languages.sql.source import SourceText
from flowx_rules.languages.sql.sqlcmd import replace_delimiters
from flowx_rules.languages.sql.steps import StepLimitError
from flowx_rules.languages.sql.substitution import substitute_slots
from flowx_rules.languages.sql.tokens import Cursor
from flowx_rules.languages.sql.values import QUERY_RESULT, make_constant
from flowx_rules.symbolic.slots import SLOT, compute_digest, is_slot, make_slot

_CLAUSE = "SELECT|FROM|WHERE|JOIN"
_KEYWORD_TOUCHING_SLOT = re.compile(
    rf"(?<!\S)(?:{_CLAUSE})(?={SLOT.pattern})|({SLOT.pattern})(?=(?:{_CLAUSE})\s)", re.IGNORECASE
)
_INPUT_SOURCES = frozenset({INPUT_ROWS})

# A key for each parameter that is passed, in lower case and without `@`. A value of None is unknown.
type Arguments = frozendict[str, str | None]


class _Analysis(NamedTuple):
    effects: SqlEffects
    unknown_slots: frozenset[str]
    location_dependencies: frozenset[str]


def analyze_sql(text: str, dialect: str, catalog: SqlCatalog | None = None) -> SqlEffects:
    """Return what the script `text` reads, writes and calls. What cannot be read is in `unresolved`."""
    return analyze_scripts((text,), dialect, catalog)


@lru_cache(maxsize=16_384)
def analyze_scripts(
    texts: tuple[str, ...], dialect: str, catalog: SqlCatalog | None = None, arguments: Arguments = frozendict()
) -> SqlEffects:
    """Analyze `texts` in order on one connection, so that they share temporary tables and the default schema.

    `arguments` are the values of the parameters that are bound to the scripts.
    """
    # Texts that differ only in their slots share one analysis.
    placeholders: dict[str, str] = {}

    def get_placeholder(slot: re.Match[str]) -> str:
        return placeholders.setdefault(slot[0], make_slot(str(len(placeholders))))

    templates = tuple(SLOT.sub(get_placeholder, text) for text in texts)
    analysis = _analyze_templates(templates, dialect, catalog, arguments)
    originals = {placeholder: original for original, placeholder in placeholders.items()}
    return _rename_slots(analysis, originals, f"{texts}:{arguments}")


@lru_cache(maxsize=16_384)
def analyze_procedure_call(
    name: Name,
    catalog: SqlCatalog,
    arguments: Arguments = frozendict(),
    *,
    has_input_rows: bool = False,
) -> SqlEffects:
    """Return the effects of calling the procedure `name`.

    With `has_input_rows`, the reads of a transfer include INPUT_ROWS if the caller's rows feed it.
    """

    def call_procedure(frame: Frame) -> None:
        _call_procedure(frame, name, _make_variables(frame, arguments), has_input_rows)

    return _rename_slots(_run_with_seed_rows(call_procedure, catalog.dialect, catalog), {}, f"{name}:{arguments}")


@lru_cache(maxsize=4_096)
def find_location_parameters(name: Name, catalog: SqlCatalog) -> frozenset[str]:
    """Return the parameters of the procedure `name` whose values can change what it accesses, in lower case."""
    keys = [_get_key(parameter) for parameter in _find_parameters(name, catalog)]

    return _find_relevant_keys(keys, partial(_call_procedure, name=name), catalog.dialect, catalog)


@lru_cache(maxsize=4_096)
def find_script_parameters(
    texts: tuple[str, ...], keys: tuple[str, ...], dialect: str, catalog: SqlCatalog | None
) -> frozenset[str]:
    """Return those of `keys`, the parameters that are bound to `texts`, whose values can change what is accessed."""
    return _find_relevant_keys(keys, partial(_execute_texts, texts=texts), dialect, catalog)


def _find_relevant_keys(
    keys: Sequence[str], execute: Callable[..., None], dialect: str, catalog: SqlCatalog | None
) -> frozenset[str]:
    """Run `execute` with a distinct unknown for each of `keys`, and see which of them reach a location."""

    def execute_symbolically(frame: Frame) -> None:
        execute(frame, variables={key: Variable(frame.session.values.make_unknown([key])) for key in keys})

    effects, _, dependencies = _run_analysis(execute_symbolically, dialect, catalog)
    is_any_relevant = ANY_PARAMETER in dependencies or UnresolvedReason.TOO_LONG in effects.unresolved
    return frozenset(keys) if is_any_relevant else dependencies.intersection(keys)


@lru_cache(maxsize=16_384)
def analyze_table_access(name: Name, catalog: SqlCatalog, *, writing: bool) -> SqlEffects:
    """Return the effects of reading or inserting into `name`, which may be a view or have triggers."""
    references = SqlReferences(catalog.dialect, events={"INSERT"})
    (references.add_write if writing else references.add_read)(name)

    def record_access(frame: Frame) -> None:
        frame.result_sources |= record_references(frame, references, _INPUT_SOURCES if writing else NO_SOURCES, None)

    return _rename_slots(_run_with_seed_rows(record_access, catalog.dialect, catalog), {}, f"{name}")


@lru_cache(maxsize=4_096)
def _analyze_templates(
    texts: tuple[str, ...], dialect: str, catalog: SqlCatalog | None, arguments: Arguments
) -> _Analysis:
    def execute_scripts(frame: Frame) -> None:
        _execute_texts(frame, texts, _make_variables(frame, arguments))

    return _run_with_seed_rows(execute_scripts, dialect, catalog)


def _make_variables(frame: Frame, arguments: Arguments) -> dict[str, Variable]:
    values = frame.session.values
    return {
        key: Variable(values.make_unknown() if text is None else make_constant(text)) for key, text in arguments.items()
    }


def _execute_texts(frame: Frame, texts: Sequence[str], variables: dict[str, Variable]) -> None:
    prefix = "@" if frame.dialect in ("tsql", "mysql") else ""
    for text in texts:
        frame.variables |= {prefix + key.upper(): variable for key, variable in variables.items()}
        try:
            _execute_text(frame, text)
        except SqlSyntaxError as error:
            frame.session.recorder.unresolved.add(error.reason)


def _execute_text(frame: Frame, text: str) -> None:
    text = _KEYWORD_TOUCHING_SLOT.sub(r"\g<0> ", replace_delimiters(text) if frame.dialect == "mysql" else text)
    if is_slot(text.strip()):
        frame.session.recorder.unresolved.add(UnresolvedReason.RUN_TIME)
    elif frame.dialect == "soql":
        _execute_soql(frame, text)
    else:
        execute_block(frame, parse_blocks(SourceText(text, frame.dialect)))


def _execute_soql(frame: Frame, text: str) -> None:
    """A subquery of SOQL names a relationship, and not an object."""
    references = SqlReferences(frame.dialect)
    cursor = Cursor(tokenize_sql(text, frame.dialect))
    if cursor.seek_word("FROM"):
        references.add_read(cursor.consume_token().name)
    elif cursor:
        references.unresolved.add(
            UnresolvedReason.RUN_TIME if cursor.tokens[-1].is_slot else UnresolvedReason.STATEMENT
        )
    frame.result_sources |= record_references(frame, references, NO_SOURCES, None)


def _find_parameters(name: Name, catalog: SqlCatalog) -> Sequence[Parameter]:
    _, match = find_routine(Frame(Session(catalog.dialect, catalog, execute_block)), name)
    return match.definition.routine.parameters if match and match.definition else ()


def _get_key(parameter: Parameter) -> str:
    return parameter.name.lstrip("@").lower()


def _call_procedure(frame: Frame, name: Name, variables: dict[str, Variable], has_input_rows: bool = False) -> None:
    name, match = find_routine(frame, name)
    if match is None or match.definition is None:
        record_undefined_procedure(frame, name)
        return
    parameters = match.definition.routine.parameters
    arguments = {
        parameter.name: variables[key] for parameter in parameters if (key := _get_key(parameter)) in variables
    }
    tables = [parameter.name for parameter in parameters if parameter.is_table and has_input_rows]
    arguments |= dict.fromkeys(tables, Variable(frame.session.values.make_unknown(), _INPUT_SOURCES))
    implicit_sources = _INPUT_SOURCES if has_input_rows and not tables else NO_SOURCES
    frame.result_sources |= invoke_routine(frame, name, match, arguments, implicit_sources).sources


def _run_with_seed_rows(action: Callable[[Frame], None], dialect: str, catalog: SqlCatalog | None) -> _Analysis:
    """Seed rows are expensive to load, so they answer only the queries whose results turn out to reach a location.

    Those rows may name a procedure that has further such queries, so this is repeated.
    """
    analysis = _run_analysis(action, dialect, catalog)
    seeded_queries: frozenset[str] = frozenset()
    for _ in range(limits.SEED_QUERY_ROUNDS if catalog and catalog.query_rows else 0):
        dependencies = analysis.location_dependencies
        if QUERY_RESULT not in dependencies or dependencies <= seeded_queries:
            break
        seeded_queries |= dependencies
        analysis = _run_analysis(action, dialect, catalog, seeded_queries)
    return analysis


def _run_analysis(
    action: Callable[[Frame], None],
    dialect: str,
    catalog: SqlCatalog | None,
    seeded_queries: frozenset[str] = frozenset(),
) -> _Analysis:
    session = Session(dialect, catalog, execute_block, seeded_queries)
    frame = Frame(session)
    try:
        action(frame)
    except StepLimitError:
        session.recorder.unresolved.add(UnresolvedReason.TOO_LONG)
    except RecursionError:  # Blocks, brackets and calls can each be within their limit, and exceed Python's together.
        session.recorder.unresolved.add(UnresolvedReason.TOO_DEEP)
    effects = session.recorder.build_effects(frame.result_sources)
    return _Analysis(effects, session.values.unknown_slots, frozenset(session.location_dependencies))


def _rename_slots(analysis: _Analysis, originals: dict[str, str], scope: str) -> SqlEffects:
    """Restore `originals`. Equal slots are one value, so the unknowns of two analyses get different ones."""
    if not originals and not analysis.unknown_slots:
        return analysis.effects

    def rename_slot(slot: str) -> str:
        if slot in analysis.unknown_slots:
            return make_slot(f"sql variable#{compute_digest(slot + scope)}")
        return originals.get(slot, slot)

    return substitute_slots(analysis.effects, rename_slot)
