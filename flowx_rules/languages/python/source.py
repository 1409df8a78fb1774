"""Notebooks and Python files, independent of the format in which they are stored."""

from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

type Platform = Literal["databricks", "synapse", "fabric"]


class Cell(Struct, frozen=True, eq=False):
    """One code cell. A Python file is a single cell whose `number` is 0."""

    file: str
    number: int  # 1-based, counting markdown cells too, as the editor does.
    first_line: int  # The line of `text` in the file, or 1 if the file is JSON.
    text: str  # It may start with a magic such as `%sql`.
    language: str = "python"  # The language of the cell if no magic overrides it.
    is_parameter_cell: bool = False


class Lakehouse(NamedTuple):
    """A Fabric lakehouse, as notebook metadata identifies it."""

    id: str
    name: str


class Notebook(Struct, frozen=True, eq=False, dict=True):
    """A notebook or Python file. `error` says why it has no cells, if it could not be read."""

    name: str
    file: str
    cells: tuple[Cell, ...]
    default_lakehouse: Lakehouse | None = None
    error: str = ""

    @cached_property
    def folded_text(self) -> str:
        """The code of all cells in lower case, for searches."""
        return "\n".join(cell.text for cell in self.cells).lower()


def remove_slot_delimiters(text: str) -> str:
    """Remove the two noncharacters that delimit a slot, so that analyzed text cannot forge one."""
    return text.replace("\ufdd0", "").replace("\ufdd1", "")
