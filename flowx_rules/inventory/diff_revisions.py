"""Extracts paths of a Git work tree as they were in a revision, for `diff --base`."""

import os
import subprocess
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from flowx_rules.errors import FlowxError

_SYMLINK_MODE = b"120000"


class _Blob(NamedTuple):
    path: PurePosixPath
    object_id: bytes
    is_symlink: bool


class GitRevision:
    """`revision` of the repository that contains `path`, extracted on demand into the empty `directory`."""

    def __init__(self, revision: str, path: Path, directory: Path) -> None:
        if not path.exists():
            raise FlowxError(f"{path}: no such file or directory")
        self._revision = revision
        self._work_tree = path.resolve() if path.is_dir() else path.resolve().parent
        top_level = self._run_git(["rev-parse", "--show-toplevel"], f"{path} is not in a Git work tree")
        self._work_tree = Path(os.fsdecode(top_level.rstrip(b"\r\n"))).resolve()
        tree = self._run_git(
            ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}"],
            f"`{revision}` is not a revision of {self._work_tree}; a shallow clone may have to fetch it first",
        )
        self._blobs = self._list_blobs(tree.decode().strip())
        # A factory may be named after its directory, so the copy has the name of the work tree.
        self._root = directory.resolve() / self._work_tree.name
        self._extracted: set[PurePosixPath] = set()

    def extract_path(self, path: Path) -> Path | None:
        """Return the copy of `path`, or None if it is outside the work tree or absent from the revision."""
        if not path.resolve().is_relative_to(self._work_tree):
            return None
        relative = PurePosixPath(path.resolve().relative_to(self._work_tree).as_posix())
        if not any(blob.path.is_relative_to(relative) for blob in self._blobs):
            return None
        # A template is read with the files beside it, and a symbolic link may lead anywhere in the tree.
        scope = relative if path.is_dir() else relative.parent
        blobs = [blob for blob in self._blobs if blob.path.is_relative_to(scope)]
        self._write_blobs(self._blobs if any(blob.is_symlink for blob in blobs) else blobs)
        return self._root / relative

    def _list_blobs(self, tree: str) -> list[_Blob]:
        blobs = []
        for record in self._run_git(["ls-tree", "-r", "-z", "--full-tree", tree]).split(b"\0")[:-1]:
            header, _, name = record.partition(b"\t")
            mode, object_type, object_id = header.split()
            if object_type == b"blob":
                blobs.append(_Blob(PurePosixPath(os.fsdecode(name)), object_id, mode == _SYMLINK_MODE))
        return blobs

    def _write_blobs(self, blobs: Sequence[_Blob]) -> None:
        """Unlike `git archive` and a checkout, `cat-file` applies no export attribute and runs no filter or hook."""
        blobs = [blob for blob in blobs if blob.path not in self._extracted]
        self._extracted.update(blob.path for blob in blobs)
        object_ids = b"".join(blob.object_id + b"\n" for blob in blobs)
        output = BytesIO(self._run_git(["cat-file", "--batch"], standard_input=object_ids))
        for blob in blobs:
            size = output.readline().split()[-1]
            target = self._root / blob.path
            if not size.isdigit() or not target.resolve().is_relative_to(self._root):
                raise FlowxError(f"--base: cannot extract {blob.path} from `{self._revision}`")
            content = output.read(int(size) + 1).removesuffix(b"\n")
            target.parent.mkdir(parents=True, exist_ok=True)
            if blob.is_symlink:
                target.symlink_to(os.fsdecode(content))
            else:
                target.write_bytes(content)

    def _run_git(self, arguments: Sequence[str], failure: str = "", standard_input: bytes = b"") -> bytes:
        try:
            process = subprocess.run(
                ["git", *arguments], cwd=self._work_tree, input=standard_input, capture_output=True
            )
        except FileNotFoundError:
            raise FlowxError("--base needs the `git` command") from None
        if process.returncode:
            cause = process.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise FlowxError(": ".join(filter(None, ("--base", failure, cause))))
        return process.stdout
