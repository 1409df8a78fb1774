"""Writes pulled definitions. A manifest identifies the files that `pull` wrote, and only those are replaced."""

import logging
import os
import shutil
import time
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import msgspec

from flowx_rules.common.files import read_bytes, write_atomically
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.run_history import PULL_DIRECTORY
from flowx_rules.pull import limits
from flowx_rules.pull.source import Download, Files

_logger = logging.getLogger(__name__)


class _Manifest(msgspec.Struct):
    target: str
    version: int = 1
    # The SHA-256 digests that each file may have: two while it is being replaced.
    files: dict[str, list[str]] = {}


class OutputDirectory:
    def __init__(self, path: Path, target_id: str) -> None:
        """Raise FlowxError unless `path` is absent, empty, or was written by a pull of `target_id`."""
        self.path = path
        self.state_path = path / PULL_DIRECTORY
        self._manifest_path = self.state_path / "pull.json"
        self._downloads_path = self.state_path / "downloads"
        self._target_id = target_id
        if self._read_manifest().target != target_id:
            raise FlowxError(f"{path}: it holds a pull of another factory or workspace; give another directory")

    def download_files(self, downloads: Sequence[Download]) -> Files:
        """Return the files of all `downloads`, and reuse those that an interrupted pull has finished."""
        files: Files = {}
        for number, download in enumerate(downloads, 1):
            _logger.debug("Downloading %s (%d of %d)", download.name, number, len(downloads))
            path = self._downloads_path / f"{_compute_digest(f'{self._target_id}/{download.name}'.encode())}.json"
            if path.exists() and time.time() - path.stat().st_mtime < limits.RESUME_HOURS * 3600:
                files |= msgspec.json.decode(read_bytes(path), type=dict[str, bytes])
                continue
            fetched = download.fetch_files()
            write_atomically(path, msgspec.json.encode(fetched), is_update=True)
            files |= fetched
        return files

    def replace_files(self, files: Files) -> None:
        """Write `files`, and delete the earlier pull's other files. Nothing changes if the user has edited one."""
        old_digests = self._read_manifest().files
        new_digests = {name: [_compute_digest(content)] for name, content in files.items()}
        names = sorted(old_digests.keys() | new_digests.keys())
        allowed_digests = {name: [*old_digests.get(name, ()), *new_digests.get(name, ())] for name in names}
        current_digests = {name: self._read_digest(name) for name in names}
        for name, digest in current_digests.items():
            if digest and digest not in allowed_digests[name]:
                raise FlowxError(f"{self.path / name}: `pull` did not write this content; move the file away")
        self._write_manifest(allowed_digests)
        # Deleting comes first: on some file systems, two names that differ in letter case are one file.
        for name in old_digests.keys() - files.keys():
            (self.path / name).unlink(missing_ok=True)
        for name, content in files.items():
            if current_digests[name] not in new_digests[name] or not (self.path / name).exists():
                write_atomically(self.path / name, content, is_update=True)
        self._write_manifest(new_digests)

    def finish_pull(self) -> None:
        shutil.rmtree(self._downloads_path, ignore_errors=True)

    def _read_digest(self, name: str) -> str:
        path = self.path / name
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path)):
            raise FlowxError(f"{path}: this path leads outside {self.path}")
        return _compute_digest(read_bytes(path)) if path.exists() else ""

    def _read_manifest(self) -> _Manifest:
        if self._manifest_path.exists():
            try:
                return msgspec.json.decode(read_bytes(self._manifest_path), type=_Manifest)
            except msgspec.DecodeError as error:
                raise FlowxError(f"{self._manifest_path}: not a manifest of `pull`: {error}") from None
        if self.path.exists() and (not self.path.is_dir() or set(self.path.iterdir()) - {self.state_path}):
            raise FlowxError(f"{self.path}: `pull` did not write this; give a new or empty directory")
        return _Manifest(self._target_id)

    def _write_manifest(self, digests: dict[str, list[str]]) -> None:
        content = msgspec.json.encode(_Manifest(self._target_id, files=digests), order="sorted")
        write_atomically(self._manifest_path, msgspec.json.format(content), is_update=True)


def _compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()
