"""Finds definitions among many scripts. A regular expression indexes each script, and few are ever parsed."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.errors import FlowxError
from flowx_rules.languages.sql import limits
from flowx_rules.languages.sql.batches import BatchIndex
from flowx_rules.languages.sql.blocks import Block, parse_blocks
from flowx_rules.languages.sql.definitions import Definition, ObjectKind, UnreadableDefinition
from flowx_rules.languages.sql.effects import SqlSyntaxError, UnresolvedReason
from flowx_rules.languages.sql.headers import USE_LINE, Header, iter_headers
from flowx_rules.languages.sql.names import split_name
from flowx_rules.languages.sql.script import collect_definitions
from flowx_rules.languages.sql.sqlcmd import SqlScript

# Of a longer script, such as a dump, only the batches that define a requested name are parsed.
_MAX_WHOLE_SCRIPT_LENGTH = 1_000_000


class ScriptError(NamedTuple):
    line: int
    reason: UnresolvedReason


class ParsedScript(NamedTuple):
    definitions: dict[str, list[Definition]]  # Keyed as `DefinitionIndex.headers` is.
    error: ScriptError | None  # The first syntax error.


class DefinitionIndex:
    def __init__(self, scripts: Iterable[SqlScript], dialect: str) -> None:
        self.scripts = list(scripts)
        self.dialect = dialect
        self._parsed_scripts: dict[tuple[SqlScript, str | None], ParsedScript] = {}
        self._batch_indexes: dict[SqlScript, BatchIndex] = {}
        self._databases: dict[SqlScript, list[str]] = {}
        self._scripts_by_definition: dict[Definition, SqlScript] = {}

    @cached_property
    def headers(self) -> dict[str, list[tuple[SqlScript, Header]]]:
        """By the last part of their name, in the order of the scripts."""
        headers: dict[str, list[tuple[SqlScript, Header]]] = {}
        for script, script_headers in self._headers_by_script.items():
            for header in script_headers:
                headers.setdefault(header.name[-1], []).append((script, header))
        return headers

    @cached_property
    def _headers_by_script(self) -> dict[SqlScript, list[Header]]:
        return {script: self._scan_headers(script) for script in self.scripts}

    def find_candidates(self, name: str, kinds: frozenset[ObjectKind]) -> list[Definition]:
        """Return each definition and DROP of an object of `kinds` called `name`, in the order of the scripts."""
        candidates = self._find_by_name(name, kinds)
        if ObjectKind.TRIGGER not in kinds:
            return candidates
        # A trigger is indexed by its table, which a DROP need not name.
        trigger_names = dict.fromkeys(candidate.name[-1] for candidate in candidates)
        drops = [drop for key in trigger_names for drop in self._find_by_name(key, kinds) if drop.is_drop]
        return sorted(dict.fromkeys((*candidates, *drops)), key=self._get_order)

    def _get_order(self, definition: Definition) -> tuple[int, int]:
        return self.scripts.index(self.get_script(definition)), definition.position.line if definition.position else 0

    def _find_by_name(self, name: str, kinds: frozenset[ObjectKind]) -> list[Definition]:
        unnamed = [(script, header) for script, header in self.headers.get("", ()) if not header.is_drop]
        scripts = dict.fromkeys(
            script for script, header in (*unnamed, *self.headers.get(name, ())) if header.kind in kinds
        )
        return [
            definition
            for script in scripts
            for definition in self.parse_script(script, name).definitions.get(name, ())
            if definition.kind in kinds
        ]

    def has_definition(self, definition: Definition) -> bool:
        return definition in self._scripts_by_definition

    def get_script(self, definition: Definition) -> SqlScript:
        return self._scripts_by_definition[definition]

    def list_databases(self, script: SqlScript) -> list[str]:
        """Return the databases that `script` selects with USE."""
        if script not in self._databases:
            self._databases[script] = [
                split_name(name, self.dialect)[0].lower() for name in dict.fromkeys(USE_LINE.findall(script.text))
            ]
        return self._databases[script]

    def parse_script(self, script: SqlScript, name: str | None = None) -> ParsedScript:
        """Return the definitions of `script`. If `name` is given, those of other names may be missing."""
        key = script, name if len(script.raw_text) > _MAX_WHOLE_SCRIPT_LENGTH else None
        if key not in self._parsed_scripts:
            self._parsed_scripts[key] = self._collect_definitions(*key)
        return self._parsed_scripts[key]

    def _collect_definitions(self, script: SqlScript, name: str | None) -> ParsedScript:
        headers = self._headers_by_script[script]
        block, error = ((), None) if script.read_error else self._parse_batches(script, name)
        definitions = collect_definitions(block, self.dialect)
        if error:
            parsed_names = {definition.name[-1] for definition in definitions if not definition.is_drop}
            position = SourcePosition(script.path, error.line)
            definitions += [
                UnreadableDefinition(kind, header_name, self.dialect, position, error.reason)
                for kind, header_name, is_drop, _ in headers
                if name in (None, header_name[-1]) and header_name[-1] not in parsed_names
                if not is_drop and kind is not ObjectKind.TRIGGER
            ]
        by_name: dict[str, list[Definition]] = {}
        for definition in definitions:
            if definition.file == script.path:  # An included file is indexed on its own.
                indexed_name = definition.trigger.table if definition.trigger else definition.name
                by_name.setdefault(indexed_name[-1], []).append(definition)
                self._scripts_by_definition[definition] = script
        return ParsedScript(by_name, error)

    def _scan_headers(self, script: SqlScript) -> list[Header]:
        text = script.text if self.dialect == "tsql" else script.raw_text
        headers = list(islice(iter_headers(text, self.dialect), limits.SCRIPT_DEFINITIONS + 1))
        if len(headers) <= limits.SCRIPT_DEFINITIONS:
            return headers
        script.set_error(FlowxError(f"{script.path}: more than the limit of {limits.SCRIPT_DEFINITIONS:,} definitions"))
        return []

    def _parse_batches(self, script: SqlScript, name: str | None) -> tuple[Block, ScriptError | None]:
        if script not in self._batch_indexes:
            source = script.expand_text(self.dialect)
            if len(source.text) <= _MAX_WHOLE_SCRIPT_LENGTH:
                with suppress(SqlSyntaxError):
                    return parse_blocks(source), None
            self._batch_indexes[script] = BatchIndex(source)
        batch_index = self._batch_indexes[script]
        block, error = batch_index.parse_batches(name)
        if error is None:
            return block, None
        position = batch_index.source.get_position(error.offset)
        return block, ScriptError(position.line if position else 1, error.reason)
