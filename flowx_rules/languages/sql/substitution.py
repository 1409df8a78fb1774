"""Replaces the slots in the result of an analysis."""

from collections.abc import Callable, Iterable
from functools import cache

from msgspec.structs import replace

from flowx_rules.languages.sql.effects import FileReference, SqlEffects, SqlStatement, SqlTransfer, Target
from flowx_rules.languages.sql.names import Name
from flowx_rules.symbolic.slots import SLOT, has_slot


def substitute_slots(effects: SqlEffects, rename: Callable[[str], str]) -> SqlEffects:
    """Return `effects` with each slot replaced by `rename(slot)`."""
    substitution = _Substitution(rename)
    names = map(substitution.apply_to_name, effects.original_texts)
    return replace(
        effects,
        transfers=tuple(map(substitution.apply_to_transfer, effects.transfers)),
        result=substitution.apply_to_targets(effects.result),
        statements=tuple(map(substitution.apply_to_statement, effects.statements)),
        procedures=tuple(map(substitution.apply_to_name, effects.procedures)),
        functions=tuple(map(substitution.apply_to_name, effects.functions)),
        original_texts=frozendict(zip(names, effects.original_texts.values(), strict=True)),
        inferred_reads=frozenset(substitution.apply_to_targets(effects.inferred_reads)),
        inferred_writes=frozenset(substitution.apply_to_targets(effects.inferred_writes)),
    )


class _Substitution:
    def __init__(self, rename: Callable[[str], str]) -> None:
        self._rename = cache(rename)

    def apply_to_text(self, text: str) -> str:
        return SLOT.sub(lambda slot: self._rename(slot[0]), text) if has_slot(text) else text

    def apply_to_name(self, name: Name) -> Name:
        return tuple(map(self.apply_to_text, name))

    def apply_to_target(self, target: Target) -> Target:
        if isinstance(target, FileReference):
            return replace(target, path=self.apply_to_text(target.path))
        return self.apply_to_name(target)

    def apply_to_targets(self, targets: Iterable[Target]) -> tuple[Target, ...]:
        return tuple(map(self.apply_to_target, targets))

    def apply_to_transfer(self, transfer: SqlTransfer) -> SqlTransfer:
        write = transfer.write and self.apply_to_target(transfer.write)
        return transfer._replace(reads=self.apply_to_targets(transfer.reads), write=write)

    def apply_to_statement(self, statement: SqlStatement) -> SqlStatement:
        if not has_slot(statement.text):
            return statement
        names = {self.apply_to_name(written): self.apply_to_name(name) for written, name in statement.names.items()}
        return statement._replace(text=self.apply_to_text(statement.text), names=frozendict(names))
