"""Reads and writes the user's files."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
lazy import shutil

lazy import chardet
lazy import filelock

from flowx_rules import limits
from flowx_rules.errors import FlowxError

_SOURCE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LOCK_FILE = ".flowx-rules.lock"
_TEMPORARY_SUFFIX = ".flowx-rules.tmp"

# The device and inode of each file that the current command has read.
_input_files: ContextVar[set[tuple[int, int]] | None] = ContextVar("input_files", default=None)
_read_guard: ContextVar[Callable[[Path], None] | None] = ContextVar("read_guard", default=None)


def decode_text(data: bytes, name: str) -> str:
    """Decode a format that is always Unicode, such as JSON: UTF-8, UTF-16 or UTF-32. `name` is for the error."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FlowxError(f"{name}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8") from None


def decode_source(data: bytes, name: str) -> str:
    """Decode SQL, CSV or source code, which Windows tools also save as Windows-1252. `name` is for the error."""
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_SOURCE_ENCODINGS)["encoding"]
    if encoding is None:
        raise FlowxError(f"{name}: this is a binary file, not text")
    return data.decode(encoding, errors="replace")


def read_bytes(path: os.PathLike[str], shown_as: str = "") -> bytes:
    """Return the content of `path`. An error names it as `shown_as`, if that is given."""
    if guard := _read_guard.get():
        guard(Path(path))
    try:
        with io.FileIO(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > limits.FILE_BYTES:
                raise OSError(0, f"larger than the limit of {limits.FILE_BYTES // 2**20} MiB for one file")
            if (input_files := _input_files.get()) is not None:
                input_files.add((status.st_dev, status.st_ino))
            return file.readall()
    except OSError as error:
        raise FlowxError(f"{shown_as or path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


@contextmanager
def guard_reads(guard: Callable[[Path], None]) -> Iterator[None]:
    """Call `guard` with the path of each file before it is read within this context. It can raise to refuse."""
    with _read_guard.set(guard):
        yield


@contextmanager
def protect_input_files() -> Iterator[None]:
    """Make `write_atomically` refuse every file that is read within this context."""
    with _input_files.set(set()):
        yield


def write_atomically(path: Path, content: str | bytes, *, is_update: bool = False) -> None:
    """Replace `path` with `content`, or leave it unchanged if the write is interrupted.

    A file that this command has read is refused, unless `is_update` says that replacing it is the command's purpose.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is written to, and never replaced.
            path.write_bytes(data)
            return
        if path.exists() and not is_update:
            _check_not_input(path)
        _replace_file(Path(os.path.realpath(path)), data)  # A symbolic link stays a link.
    except OSError as error:
        raise FlowxError(f"{path}: cannot write: {error.strerror}") from None


def _check_not_input(path: Path) -> None:
    status = path.stat()
    if (status.st_dev, status.st_ino) in (_input_files.get() or ()):
        raise FlowxError(f"{path}: this command reads that file, so it is not overwritten; write to another file")


def _replace_file(target: Path, data: bytes) -> None:
    temporary = target.with_name(f".{os.getpid()}{_TEMPORARY_SUFFIX}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other flowx-rules processes from `directory`, and delete the temporary files of killed ones."""
    lock = filelock.FileLock(directory / _LOCK_FILE)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=limits.LOCK_SECONDS)
    except filelock.Timeout:
        raise FlowxError(f"{directory}: another run has held the lock for {limits.LOCK_SECONDS} seconds") from None
    except OSError as error:
        raise FlowxError(f"{directory}: cannot write: {error.strerror}") from None
    try:
        for temporary in directory.glob(".*flowx-rules*.tmp"):
            temporary.unlink()
        yield
    finally:
        lock.release()
