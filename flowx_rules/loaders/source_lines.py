"""Finds the line on which a definition starts in its JSON file."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from flowx_rules.common.jsonc import blank_comments
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.model import SourceLine

_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)


class SourceLineFinder:
    """Resolves JSON paths to lines. Each file is read once, and each container is scanned once."""

    def __init__(self, get_file: Callable[[str], SourceFile | None]) -> None:
        self._get_file = get_file
        self._documents: dict[str, _JsonDocument | None] = {}

    def find_line(self, file: str, json_path: str) -> SourceLine | None:
        """Return the line of the `name` of the object at `json_path`, or else of the nearest value on that path."""
        if file not in self._documents:
            self._documents[file] = self._load_document(file)
        document = self._documents[file]
        try:
            return document.find_line(json_path) if document else None
        except ValueError, RecursionError:  # The file changed after it was loaded.
            return None

    def _load_document(self, path: str) -> _JsonDocument | None:
        file = self._get_file(path)
        try:
            return _JsonDocument(file.read_text()) if file else None
        except FlowxError:
            return None


class _JsonDocument:
    def __init__(self, text: str) -> None:
        self._text = text
        self._json_text = blank_comments(text)
        self._line_offsets = [0, *(match.end() for match in re.finditer("\n", text))]
        self._children: dict[int, dict[str, int]] = {}

    def find_line(self, json_path: str) -> SourceLine:
        offset = self._skip_punctuation(0)
        # A definition's name is a sibling of its `properties`.
        remaining_path = f".{json_path}".lower().removesuffix(".properties").replace(".[", "[")
        while step := self._match_step(offset, remaining_path):
            offset = self._get_children(offset)[step]
            remaining_path = remaining_path.removeprefix(step)
        return self._get_line(self._get_children(offset).get(".name", offset))

    def _match_step(self, offset: int, path: str) -> str | None:
        """Return the shortest prefix of `path` that names a child. A key may itself contain dots."""
        children = self._get_children(offset)
        prefixes = (path[: boundary.start()] for boundary in re.finditer(r"[.\[]|$", path))
        return next((prefix for prefix in prefixes if prefix in children), None)

    def _get_children(self, offset: int) -> dict[str, int]:
        """Map each path step (`.key` or `[index]`) of the container at `offset` to the offset of its value."""
        if offset not in self._children:
            self._children[offset] = dict(self._iter_children(offset))
        return self._children[offset]

    def _iter_children(self, offset: int) -> Iterator[tuple[str, int]]:
        text = self._json_text
        if not text.startswith(("{", "["), offset):
            return
        is_object = text[offset] == "{"
        offset = self._skip_punctuation(offset + 1)
        index = 0
        while not text.startswith(("}", "]"), offset):
            step = f"[{index}]"
            if is_object:
                key, offset = _DECODER.raw_decode(text, offset)
                step, offset = f".{key}".lower(), self._skip_punctuation(offset)
            yield step, offset
            offset = self._skip_punctuation(_DECODER.raw_decode(text, offset)[1])
            index += 1

    def _skip_punctuation(self, offset: int) -> int:
        match = _PUNCTUATION.match(self._json_text, offset)
        return match.end() if match else offset

    def _get_line(self, offset: int) -> SourceLine:
        number = bisect_right(self._line_offsets, offset)
        start = self._line_offsets[number - 1]
        end = self._line_offsets[number] if number < len(self._line_offsets) else len(self._text)
        line = self._text[start:end].rstrip()
        return SourceLine(number, len(line) - len(line.lstrip()) + 1, len(line) + 1, line)
