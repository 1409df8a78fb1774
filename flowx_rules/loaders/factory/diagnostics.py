"""Collects the errors and warnings of loading, so that one run reports all of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flowx_rules.common.formatting import format_remainder
from flowx_rules.errors import FlowxError
from flowx_rules.model import SkippedFile

_UNFOLDED_WARNING_COUNT = 3


class SchemaError(Exception):
    """The value at `json_path` is valid JSON, but violates the schema of a definition."""

    def __init__(self, json_path: str, message: str) -> None:
        super().__init__(f"{json_path}: {message}" if json_path else message)


class LoadDiagnostics:
    def __init__(self) -> None:
        self.errors: set[SkippedFile] = set()
        self._warnings: set[tuple[str, str]] = set()  # (file, message)

    def add_error(self, file: str, message: str) -> None:
        self.errors.add(SkippedFile(file, message))

    def add_read_error(self, file: str, error: FlowxError) -> None:
        """Record `error`, whose message starts with `file`."""
        message = str(error).removeprefix(f"{file}:")
        self.add_error(file, message.lstrip() if message.startswith(" ") else _format_position(message))

    def add_warning(self, file: str, message: str) -> None:
        self._warnings.add((file, message))

    def merge_from(self, other: LoadDiagnostics) -> None:
        self.errors |= other.errors
        self._warnings |= other._warnings

    def retain_files(self, is_relevant: Callable[[str], bool]) -> None:
        self.errors = {error for error in self.errors if is_relevant(error.file)}
        self._warnings = {(file, message) for file, message in self._warnings if is_relevant(file)}

    def format_warnings(self) -> tuple[str, ...]:
        """Return the warnings, sorted. A message that many files share becomes one warning."""
        files_by_message: dict[str, list[str]] = {}
        for file, message in sorted(self._warnings):
            files_by_message.setdefault(message, []).append(file)
        warnings = []
        for message, files in files_by_message.items():
            if len(files) > _UNFOLDED_WARNING_COUNT:
                files = [f"{files[0]} {format_remainder(len(files) - 1)}"]
            warnings += [f"{file}: {message}" for file in files]
        return tuple(sorted(warnings))

    @contextmanager
    def capture_errors(self, file: str) -> Iterator[None]:
        """Record an exception from the block as an error in `file`, and continue after the block."""
        try:
            yield
        except SchemaError as error:
            self.add_error(file, str(error))
        except FlowxError as error:
            self.add_read_error(file, error)

    def get_skipped_files(self) -> tuple[SkippedFile, ...]:
        return tuple(sorted(self.errors, key=lambda skipped: (skipped.file, skipped.problem)))

    def format_errors(self) -> str:
        return "".join(f"\n  {skipped.file}: {skipped.problem}" for skipped in self.get_skipped_files())


def _format_position(message: str) -> str:
    position, _, message = message.partition(": ")
    return f"line {position.replace(':', ', column ')}: {message}"
