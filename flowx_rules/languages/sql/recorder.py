"""Collects the accesses of one analysis, and builds its SqlEffects."""

from collections.abc import Iterable

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.languages.sql.effects import (
    AmbiguousDefinition,
    FollowedDefinition,
    SqlEffects,
    SqlStatement,
    SqlTransfer,
    Target,
    UnresolvedReason,
    sort_targets,
)
from flowx_rules.languages.sql.names import Name


class Recorder:
    def __init__(self) -> None:
        self.statements: dict[SqlStatement, None] = {}
        self.procedures: set[Name] = set()
        self.functions: set[Name] = set()
        self.followed: set[FollowedDefinition] = set()
        self.ambiguous: set[AmbiguousDefinition] = set()
        self.unresolved: set[UnresolvedReason] = set()
        self.original_texts: dict[Name, str] = {}
        self.uses_seed_rows = False
        self.access_log: list[tuple[bool, Target]] = []  # Whether each access is a write, and its target.
        self._transfers: dict[tuple[frozenset[Target], Target, bool], SourcePosition | None] = {}
        self._read_positions: dict[Target, SourcePosition | None] = {}
        self._certain_accesses: set[tuple[bool, Target]] = set()

    def record_read(self, target: Target, position: SourcePosition | None, *, is_inferred: bool) -> None:
        self._read_positions.setdefault(target, position)
        self._log_access((False, target), is_inferred)

    def record_write(
        self,
        sources: frozenset[Target],
        target: Target,
        position: SourcePosition | None,
        *,
        is_clear: bool,
        is_inferred: bool,
    ) -> None:
        self._transfers.setdefault((sources, target, is_clear), position)
        self._log_access((True, target), is_inferred)

    def _log_access(self, access: tuple[bool, Target], is_inferred: bool) -> None:
        self.access_log.append(access)
        if not is_inferred:
            self._certain_accesses.add(access)

    def build_effects(self, result: Iterable[Target]) -> SqlEffects:
        inferred = set(self.access_log) - self._certain_accesses
        conflicts = {conflict.name for conflict in self.ambiguous}
        return SqlEffects(
            transfers=self._build_transfers(),
            result=tuple(sort_targets(set(result))),
            statements=tuple(self.statements),
            procedures=tuple(sorted(self.procedures - conflicts)),
            functions=tuple(sorted(self.functions - conflicts)),
            followed=tuple(sorted(self.followed)),
            ambiguous=tuple(sorted(self.ambiguous)),
            inferred_reads=frozenset(target for is_write, target in inferred if not is_write),
            inferred_writes=frozenset(target for is_write, target in inferred if is_write),
            original_texts=frozendict(self.original_texts),
            uses_seed_rows=self.uses_seed_rows,
            unresolved=tuple(sorted(self.unresolved)),
        )

    def _build_transfers(self) -> tuple[SqlTransfer, ...]:
        """A table that is emptied and refilled counts as written, and not as cleared."""
        written = {target for _, target, is_clear in self._transfers if not is_clear}
        transfers = [
            SqlTransfer(tuple(sort_targets(sources)), target, is_clear and target not in written, position)
            for (sources, target, is_clear), position in self._transfers.items()
            if sources or not is_clear or target not in written
        ]
        feeding_reads = {*transfer.reads for transfer in transfers}
        reads_by_position: dict[SourcePosition | None, set[Target]] = {}
        for target, position in self._read_positions.items():
            if target not in feeding_reads:
                reads_by_position.setdefault(position, set()).add(target)
        for position, reads in reads_by_position.items():
            transfers.append(SqlTransfer(tuple(sort_targets(reads)), None, position=position))
        return tuple(transfers)
