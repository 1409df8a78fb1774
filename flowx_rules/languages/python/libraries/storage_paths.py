"""Turns a path as code writes it into a reference to storage, and finds configuration files in the repository."""

import re

from flowx_rules.languages.python.effects import NO_REFERENCES, AccessKind, PathReference, References
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.values import Unknown, Value
from flowx_rules.symbolic.slots import SLOT

_STORAGE_URL = re.compile(
    r"(?:abfss?|wasbs?|adl|s3[an]?|gs)://|https://[^/]+\.(?:core\.windows\.net|fabric\.microsoft\.com)/", re.IGNORECASE
)
_OTHER_URL = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
# How the driver's file system and Spark spell the root under which mount points are.
_MOUNT_ROOT = re.compile(r"(?:file:/*)?/dbfs(?=/)|dbfs:|(?:(?:file:/*)?/synfs|synfs:)/+(?:notebook/)?[^/]+")
_DEFAULT_LAKEHOUSE = re.compile(r"(?:file:/*)?/lakehouse/default/")
_STORAGE_IN_LOCAL_API = ("/mnt/", "/Volumes/", "Files/", "Tables/")
_NONE_SEGMENT = re.compile(r"(?<![^/@])None(?=[/@]|$)")
_WORD = re.compile(r"[^\W_]+")


def resolve_path(session: Session, path: str, *, is_local_api: bool) -> str | None:
    """Return `path` as a URL, an absolute path or a lakehouse-relative path, or None if it is not in storage."""
    # A parameter that is None was meant to be set, so the segment is unknown.
    path = _NONE_SEGMENT.sub(lambda _: session.get_slot(Unknown()), path.strip())
    if _STORAGE_URL.match(path):
        return path
    if lakehouse := _DEFAULT_LAKEHOUSE.match(path):
        return path[lakehouse.end() :]
    if root := _MOUNT_ROOT.match(path):
        path = "/" + path[root.end() :].lstrip("/")
    elif (
        not path
        or path.startswith(("file:", "/Workspace/"))
        or _OTHER_URL.match(path)
        or (is_local_api and not path.startswith(_STORAGE_IN_LOCAL_API) and not SLOT.match(path))
    ):
        return None
    elif path.startswith("mnt/"):
        path = f"/{path}"
    return apply_mounts(session.effects.mounts, path)


def apply_mounts(mounts: dict[str, str], path: str) -> str:
    """Replace the longest mount point that `path` starts with by its source."""
    mount_point = path
    while mount_point and mounts:
        if source := mounts.get(mount_point):
            return source + path[len(mount_point) :]
        mount_point = mount_point.rpartition("/")[0]
    return path


def access_path(
    session: Session,
    kind: AccessKind,
    path: str,
    file_format: str = "",
    *,
    is_local_api: bool = False,
    is_recursive: bool = False,
) -> References:
    """Record an access other than a write, and return the data that a read of `path` yields."""
    session.record_possible_failure()
    resolved_path = resolve_path(session, path, is_local_api=is_local_api)
    if resolved_path is None:
        return session.local_files.get(_get_local_key(path), NO_REFERENCES)
    reference = PathReference(resolved_path, file_format, is_recursive=is_recursive)
    session.record_access(kind, reference)
    return frozenset({reference}) if kind == "read" else NO_REFERENCES


def write_path(
    session: Session, reads: References, target: PathReference, data: Value = None, *, is_local_api: bool = False
) -> None:
    """Record a write. A file on the driver's disk only passes `reads` on to whatever reads it."""
    resolved_path = resolve_path(session, target.path, is_local_api=is_local_api)
    if resolved_path is None:
        key = _get_local_key(target.path)
        session.local_files[key] = session.local_files.get(key, NO_REFERENCES) | reads
    else:
        session.record_transfer(reads, target._replace(path=resolved_path), data)


def _get_local_key(path: str) -> str:
    return path.removeprefix("file:").strip("/")


def read_repository_file(session: Session, path: str) -> str | None:
    """Return the text of the repository's copy of the file at `path`, and record that assumption."""
    if (file := session.host.find_file(path, session.cell.file)) is None:
        return None
    session.effects.code["configuration", file.file.rpartition("/")[2], file.file] = None
    if resolve_path(session, path, is_local_api=True) is not None:
        record_assumed_text(session, "repository_file", f"the contents of {file.file}", file.text)
    return file.text


def record_assumed_text(session: Session, kind: str, detail: str, text: str) -> None:
    """Record that names which share a word with `text` may depend on an assumption."""
    if (kind, detail) not in session.effects.assumptions or kind == "seed_rows":
        session.effects.assumptions[kind, detail] = None
        session.effects.assumed_words.update(split_words(text))


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
