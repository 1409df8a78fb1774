"""SQL text with the file and line of each of its characters."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from flowx_rules.common.source_position import SourcePosition

_BLOCK_LENGTH = 1024


class Segment(NamedTuple):
    """From `offset` on, the text is that of `position.file`, starting at `position.line`."""

    offset: int
    position: SourcePosition


class SourceText:
    """`segments` is empty for SQL that is inline in an activity or built at run time."""

    def __init__(self, text: str, dialect: str, segments: Sequence[Segment] = ()) -> None:
        self.text = text
        self.dialect = dialect
        self._segments = segments

    @cached_property
    def _normalized_text(self) -> str:
        """The text with the same offsets, in which each line break is one line feed."""
        return self.text.replace("\r\n", " \n").replace("\r", "\n")

    @cached_property
    def _block_lines(self) -> list[int]:
        """The line at each multiple of `_BLOCK_LENGTH`. An entry for each line of a dump would take too much memory."""
        text = self._normalized_text
        counts = (text.count("\n", start, start + _BLOCK_LENGTH) for start in range(0, len(text), _BLOCK_LENGTH))
        return list(accumulate(counts, initial=1))

    def get_line(self, offset: int) -> int:
        """Return the 1-based line of `offset` in the text itself."""
        if offset == 0:
            return 1
        block = min(offset, len(self.text)) // _BLOCK_LENGTH
        return self._block_lines[block] + self._normalized_text.count("\n", block * _BLOCK_LENGTH, offset)

    def get_position(self, offset: int) -> SourcePosition | None:
        if not self._segments:
            return None
        segment = self._segments[bisect_right(self._segments, offset, key=lambda segment: segment.offset) - 1]
        line_count = self.get_line(offset) - self.get_line(segment.offset)
        return segment.position._replace(line=segment.position.line + line_count)
