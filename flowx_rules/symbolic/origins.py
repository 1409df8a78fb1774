"""Typed origins: the run-time inputs that the value of a slot is computed from."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

# `trigger().outputs.body.fileName` and `triggerBody().fileName` are the same field.
_TRIGGER_ENVELOPES = ("outputs", "body")


class _Origin(Struct, frozen=True, array_like=True, tag=True):
    def select_member(self, name: str) -> Self:
        """Return the origin of the member `name` (case-folded) of a value that has this origin."""
        return self


class LookupColumn(_Origin, frozen=True):
    """A column of a Lookup's result, or the whole row if `column` is empty."""

    lookup_id: str  # Equal for Lookups that read the same tables.
    column: str = ""

    def select_member(self, name: str) -> Self:
        return self if self.column else replace(self, column=name)


class TriggerField(_Origin, frozen=True):
    """A field of a trigger's event, or the whole event if `field` is empty."""

    trigger: str
    field: str = ""

    def select_member(self, name: str) -> Self:
        return self if self.field or name in _TRIGGER_ENVELOPES else replace(self, field=name)


class ProcedureParameter(_Origin, frozen=True):
    """A parameter of a stored procedure, before an argument is bound to it."""

    procedure: str
    name: str


class LibraryVariable(_Origin, frozen=True):
    """A variable of a Fabric variable library whose value is not in the export."""

    library: str
    name: str


class SecretValue(_Origin, frozen=True):
    """A known value that is probably a credential. Only `symbolic.secrets` reads `text`."""

    text: str

    def __repr__(self) -> str:
        return "SecretValue(...)"


type Origin = LibraryVariable | LookupColumn | SecretValue | TriggerField | ProcedureParameter
