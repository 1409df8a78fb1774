"""Source spans in rule files, and the diagnostics that point at them."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from flowx_rules.common.formatting import format_remainder
from flowx_rules.errors import FlowxError

_EXCERPT_MARGIN = 120
MAX_DIAGNOSTICS = 100


class RuleFile(NamedTuple):
    name: str
    text: str


class SourceSpan(Struct, frozen=True):
    """A part of a rule file, by character offsets."""

    source: RuleFile
    start: int
    end: int

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def get_subspan(self, start: int, end: int) -> SourceSpan:
        """Return the span from `start` to `end`, which are relative to this span."""
        return SourceSpan(self.source, self.start + start, self.start + end)

    def format_excerpt(self) -> tuple[str, str]:
        """Return the source line, cut if it is very long, and the carets that go under it."""
        text = self.source.text
        before = text[max(0, self.start - _EXCERPT_MARGIN) : self.start].rpartition("\n")[2].lstrip()
        after = text[self.start : self.start + _EXCERPT_MARGIN].partition("\n")[0].rstrip()
        width = max(1, min(self.end - self.start, len(after)))
        return before + after, " " * len(before) + "^" * width

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Diagnostic(Struct, frozen=True):
    span: SourceSpan
    message: str
    help: str = ""

    def __str__(self) -> str:
        lines = [f"{self.span}:{self.span.column}: error: {self.message}", *self.span.format_excerpt()]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n    ".join(map(_replace_unprintable, lines))


class RuleErrors(FlowxError):
    """All errors in a set of rule files or in a goal. `problems` holds the positions as data."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        parts = [str(diagnostic) for diagnostic in self.diagnostics[:MAX_DIAGNOSTICS]]
        if len(self.diagnostics) > MAX_DIAGNOSTICS:
            parts.append(f"{format_remainder(len(self.diagnostics) - MAX_DIAGNOSTICS)} errors")
        super().__init__("\n".join(parts))


class LimitReached(Exception):
    """Raised where the running rule is not known; the evaluator adds its span."""


def _replace_unprintable(line: str) -> str:
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in line)
