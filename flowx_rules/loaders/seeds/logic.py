"""SQL comparisons and logic over cells that may contain slots.

A truth value is 1, 0, None (SQL's NULL) or UNDECIDED. SQLite treats UNDECIDED as true, so a filter that cannot be
evaluated keeps its rows.
"""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from flowx_rules.symbolic.operations import equals_text
from flowx_rules.symbolic.slots import SlotKind, decode_slot, has_slot, is_slot, make_derived_slot

type Cell = str | int | float | None
type Truth = float | None

UNDECIDED = 0.5

_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = frozendict(
    eq=operator.eq, neq=operator.ne, lt=operator.lt, lte=operator.le, gt=operator.gt, gte=operator.ge
)
_BOOLEANS = frozendict(true=1, false=0)
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]*)?")
_LIKE_TOKEN = re.compile(r"\[[^][]+\]|[%_*?]")
_LIKE_TO_GLOB = frozendict({"%": "*", "_": "?", "*": "[*]", "?": "[?]"})


def is_unknown(cell: Cell) -> bool:
    """Return whether any part of `cell` is a slot."""
    return isinstance(cell, str) and has_slot(cell)


def parse_number(cell: Cell) -> int | float | None:
    """Convert `cell` to a number as SQL Server does implicitly. Return None if that is not possible."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip().lower()
    if match := _NUMBER.fullmatch(text):
        return float(text) if match[1] else int(text)
    return _BOOLEANS.get(text)


def coerce_cell(cell: Cell) -> Cell:
    """Return the other value that SQL Server considers equal to `cell`: a number's text, or a text's number."""
    if not isinstance(cell, str):
        return None if cell is None else str(cell)
    number = parse_number(cell)
    return cell.rstrip() if number is None else number


def merge_cells(cells: Iterable[Cell]) -> Cell:
    """Return the value of alternative `cells`: their common value, or a slot if they differ."""
    distinct_cells = list(dict.fromkeys(cells))
    if len(distinct_cells) > 1:
        return make_derived_slot("either", *distinct_cells)
    return distinct_cells[0] if distinct_cells else None


def convert_to_truth(cell: Cell) -> Truth:
    if isinstance(cell, str):
        number = parse_number(cell)
        return UNDECIDED if number is None else int(number != 0)
    return cell if cell is None or cell == UNDECIDED else int(cell != 0)


def negate_truth(cell: Cell) -> Truth:
    truth = convert_to_truth(cell)
    return None if truth is None else 1 - truth


def evaluate_and(*cells: Cell) -> Truth:
    truths = set(map(convert_to_truth, cells))
    return next((truth for truth in (0, UNDECIDED, None) if truth in truths), 1)


def evaluate_or(*cells: Cell) -> Truth:
    truths = set(map(convert_to_truth, cells))
    return next((truth for truth in (1, UNDECIDED, None) if truth in truths), 0)


def compare_cells(comparison: str, left: Cell, right: Cell) -> Truth:
    """Compare as SQL Server's default collation does, which ignores letter case and trailing spaces."""
    if left is None or right is None:
        return None
    if is_unknown(left) or is_unknown(right):
        equality = _compare_unknown(str(left), str(right))
        return {"eq": equality, "neq": 1 - equality}.get(comparison, UNDECIDED)
    if isinstance(left, str) and isinstance(right, str):
        return int(_COMPARISONS[comparison](left.rstrip().casefold(), right.rstrip().casefold()))
    left_number, right_number = parse_number(left), parse_number(right)
    if left_number is None or right_number is None:
        return UNDECIDED
    return int(_COMPARISONS[comparison](left_number, right_number))


def _compare_unknown(left: str, right: str) -> float:
    if all(is_slot(text) and decode_slot(text).kind is SlotKind.UNIQUE for text in (left, right)):
        return int(left == right)
    return 0 if equals_text(left.casefold(), right.casefold()) is False else UNDECIDED


def evaluate_in(cell: Cell, *candidates: Cell) -> Truth:
    return evaluate_or(*(compare_cells("eq", cell, candidate) for candidate in candidates))


def evaluate_is_null(cell: Cell) -> Truth:
    if isinstance(cell, str) and is_slot(cell) and decode_slot(cell).kind not in (SlotKind.DATE, SlotKind.UNIQUE):
        return UNDECIDED
    return int(cell is None)


def evaluate_like(cell: Cell, pattern: Cell) -> Truth:
    if cell is None or pattern is None:
        return None
    if is_unknown(cell) or is_unknown(pattern):
        return UNDECIDED
    glob = _LIKE_TOKEN.sub(_convert_like_token, str(pattern).casefold())
    return int(fnmatchcase(str(cell).rstrip().casefold(), glob))


def _convert_like_token(match: re.Match[str]) -> str:
    return _LIKE_TO_GLOB.get(match[0]) or match[0].replace("[^", "[!")


def evaluate_case(*arguments: Cell) -> Cell:
    """Evaluate a CASE expression. `arguments` are pairs of a condition and a result, and then the default."""
    alternatives = []
    for condition, result in zip(arguments[:-1:2], arguments[1::2], strict=True):
        if truth := convert_to_truth(condition):
            alternatives.append(result)
            if truth != UNDECIDED:
                return merge_cells(alternatives)
    return merge_cells([*alternatives, arguments[-1]])
