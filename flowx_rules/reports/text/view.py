"""The base of the text views, which truncate long lists unless `--all` is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from flowx_rules.common.formatting import align_columns, escape_line, format_remainder

MAX_NAMES = 4
MAX_ROWS = 10


class View[Result](ABC):
    def __init__(self, show_all: bool = False) -> None:
        self._show_all = show_all
        self._is_truncated = False

    def render_result(self, result: Result) -> list[str]:
        """Return the lines for `result`, with control characters escaped."""
        lines = [escape_line(line) for line in self._format_result(result)]
        if self._is_truncated:
            lines += ["", self._get_truncation_note()]
        return lines

    @abstractmethod
    def _format_result(self, result: Result) -> Iterator[str]: ...

    def _get_truncation_note(self) -> str:
        return "Some lists are truncated; --all shows them in full."

    def _truncate_items[Item](self, items: Sequence[Item], limit: int) -> tuple[Sequence[Item], int]:
        """Return the items to show and the number omitted. A single extra item is shown in place of the note."""
        if self._show_all or len(items) <= limit + 1:
            return items, 0
        self._is_truncated = True
        return items[:limit], len(items) - limit

    def _join_names(self, names: Sequence[object], limit: int = MAX_NAMES) -> str:
        shown, omitted_count = self._truncate_items(names, limit)
        text = ", ".join(map(str, shown))
        return f"{text} {format_remainder(omitted_count)}" if omitted_count else text

    def _format_rows(
        self, rows: Sequence[Sequence[object]], limit: int = MAX_ROWS, indent: str = "  "
    ) -> Iterator[str]:
        shown, omitted_count = self._truncate_items(rows, limit)
        for line in align_columns(shown):
            yield indent + line
        if omitted_count:
            yield indent + format_remainder(omitted_count)

    def _format_excluded(self, pipelines: Sequence[str]) -> Iterator[str]:
        if pipelines:
            yield ""
            yield f"Linked, but outside the selection: {self._join_names(pipelines)}"
