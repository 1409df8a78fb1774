"""Searches SQL text for a pattern that starts with a keyword, several times as fast as `finditer` does."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from heapq import merge


def iter_keyword_matches(pattern: re.Pattern[str], keywords: Iterable[str], text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of `pattern` that start at one of the ASCII `keywords` in any letter case, in text order."""
    # `re` is fast only at a case-sensitive literal. Unlike `str.lower`, this preserves every offset.
    folded_text = text.encode("ascii", "replace").lower()
    offsets = merge(*(map(re.Match.start, re.finditer(word.lower().encode(), folded_text)) for word in keywords))
    return filter(None, map(partial(pattern.match, text), offsets))
