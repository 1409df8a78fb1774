"""Reads the members of a zip archive in memory, within the size limits."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from flowx_rules import limits
from flowx_rules.errors import FlowxError

type MemberPath = tuple[str, ...]

_ENCRYPTED_FLAG = 0x1


class ZipArchive:
    """Decompresses each member on first use. `name` identifies the archive in error messages."""

    def __init__(self, content: bytes, name: str) -> None:
        self._name = name
        with self._convert_errors():
            self._archive = ZipFile(BytesIO(content))
        self._members = {path: member for member in self._archive.infolist() if (path := _split_member_path(member))}
        self._contents: dict[MemberPath, bytes] = {}
        self._unpacked_bytes = 0

    def list_members(self) -> list[MemberPath]:
        return list(self._members)

    def read_member(self, path: MemberPath) -> bytes:
        if path not in self._contents:
            self.load_members([path])
        return self._contents[path]

    def load_members(self, paths: list[MemberPath]) -> None:
        """Decompress the members at `paths`. Every size is checked before the first one is read."""
        members = [self._members[path] for path in paths]
        unpacked_bytes = self._unpacked_bytes + sum(member.file_size for member in members)
        if unpacked_bytes > limits.UNPACKED_ZIP_BYTES:
            raise FlowxError(f"{self._name}: unpacks to more than the limit of {limits.UNPACKED_ZIP_BYTES >> 20} MiB")
        for member in members:
            _validate_member(member, f"{self._name}: {member.filename}")
        self._unpacked_bytes = unpacked_bytes
        with self._convert_errors():
            for path, member in zip(paths, members, strict=True):
                # The read is bounded because a member can understate its size.
                self._contents[path] = self._archive.open(member).read(member.file_size + 1)

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error:
            raise FlowxError(f"{self._name}: the zip archive is corrupt or truncated") from None


def _split_member_path(member: ZipInfo) -> MemberPath:
    """Return the path segments of a file, or an empty tuple for a directory."""
    segments = member.filename.replace("\\", "/").split("/")  # Windows PowerShell writes backslashes.
    if not segments[-1]:
        return ()
    return tuple(segment for segment in segments if segment not in ("", ".", ".."))


def _validate_member(member: ZipInfo, display_name: str) -> None:
    if member.file_size > limits.FILE_BYTES:
        raise FlowxError(f"{display_name}: larger than the limit of {limits.FILE_BYTES >> 20} MiB for one file")
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise FlowxError(f"{display_name}: protected by a password; extract the archive first")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise FlowxError(f"{display_name}: compressed by a method other than deflate; extract the archive first")
