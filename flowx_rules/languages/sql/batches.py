"""Parses only those batches of a script that define one name. A syntax error costs only its own batch."""

import re
from collections import deque
from heapq import merge

from flowx_rules.languages.sql.blocks import Block, parse_blocks
from flowx_rules.languages.sql.effects import SqlSyntaxError
from flowx_rules.languages.sql.headers import USE_LINE, iter_headers
from flowx_rules.languages.sql.lexer import tokenize_sql
from flowx_rules.languages.sql.source import SourceText

GO_LINE = re.compile(r"^[ \t]*+GO[ \t\d;]*+$", re.IGNORECASE | re.MULTILINE)

type _Span = tuple[int, int]


class BatchIndex:
    def __init__(self, source: SourceText) -> None:
        self.source = source
        self._results: dict[_Span, Block | SqlSyntaxError] = {}
        # For the last part of each name: the batches with its headers, and the batch of the last USE before each.
        self._spans: dict[str, set[_Span]] = {}
        headers = ((header.offset, header.name[-1]) for header in iter_headers(source.text, source.dialect))
        uses = ((use.start(), None) for use in USE_LINE.finditer(source.text))
        span = use_span = (0, 0)
        for offset, name in merge(headers, uses, key=lambda item: item[0]):
            if offset >= span[1]:
                span = self._find_batch(span[1], offset)
            if name is None:
                use_span = span
            else:
                self._spans.setdefault(name, set()).update((use_span, span))

    def parse_batches(self, name: str | None) -> tuple[Block, SqlSyntaxError | None]:
        """Return the statements and the first error of the batches that may define `name`. None is every name."""
        names = self._spans if name is None else (name, "")
        results = [self._parse_batch(span) for span in sorted({*self._spans.get(key, ()) for key in names})]
        errors = (result for result in results if isinstance(result, SqlSyntaxError))
        return (*(*result for result in results if isinstance(result, tuple)),), next(errors, None)

    def _find_batch(self, search_start: int, offset: int) -> _Span:
        """Return the batch that contains `offset`. It starts at or after `search_start`."""
        text = self.source.text
        previous = deque(GO_LINE.finditer(text, search_start, text.rfind("\n", 0, offset) + 1), maxlen=1)
        following = GO_LINE.search(text, offset)
        return previous[0].end() if previous else search_start, following.start() if following else len(text)

    def _parse_batch(self, span: _Span) -> Block | SqlSyntaxError:
        if span not in self._results:
            source = self.source
            try:
                self._results[span] = parse_blocks(source, tokenize_sql(source.text, source.dialect, *span))
            except SqlSyntaxError as error:
                self._results[span] = error.with_traceback(None)
        return self._results[span]
