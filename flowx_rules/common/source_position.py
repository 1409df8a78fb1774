"""A position in a source file of the repository."""

from typing import NamedTuple


class SourcePosition(NamedTuple):
    """`line` and `cell` count from 1, and are 0 if unknown. In a notebook, `line` is relative to the cell."""

    file: str
    line: int = 0
    cell: int = 0


def describe_position(position: SourcePosition) -> str:
    cell = f", cell {position.cell}" if position.cell else ""
    return f"{position.file}{cell}, line {position.line}"
