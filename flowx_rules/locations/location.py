"""A table, file, directory, URL or model in a store."""

from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from flowx_rules.common.globs import escape_glob
from flowx_rules.locations.stores import Store
from flowx_rules.symbolic.rendering import render_shape, render_signature
from flowx_rules.symbolic.slots import has_only_date_slots, has_slot

type Shape = Literal["table", "url", "file", "folder", "wildcard", "model"]

# What a location depends on besides the definitions: an assumption ("inferred") or run history ("observed").
type Evidence = Literal["", "inferred", "observed"]

# The source of the file names: the definition ("named"), a Copy's source ("kept") or a directory listing ("listed").
type Naming = Literal["", "named", "kept", "listed"]


class Location(Struct, frozen=True, dict=True, cache_hash=True):
    store: Store
    shape: Shape
    segments: tuple[str, ...]  # May contain slots and, in a wildcard, `*`.
    # Selects files in the directory of the first `glob_root_length` segments. Empty if `segments` is the whole name.
    glob: str = ""
    glob_root_length: int = 0
    naming: Naming = ""
    assumed: bool = False  # Depends on the default parameters of a pipeline that has no trigger and no caller.
    evidence: Evidence = ""
    original_text: str = ""  # `text` before case folding. Empty if that is equal or unknown.

    @cached_property
    def text(self) -> str:
        return ("." if self.shape == "table" else "/").join(self.segments)

    @cached_property
    def signature(self) -> str:
        return render_signature(self.text) or "/"

    @cached_property
    def file_glob(self) -> str:
        """A glob for every path that the location denotes."""
        if self.glob:
            return "/".join([*map(escape_glob, self.segments[: self.glob_root_length]), self.glob])
        path_glob = escape_glob("/".join(self.segments))
        if self.shape == "file" and not self.has_exact_file_name:
            return path_glob + "{,.*}"
        return path_glob

    @cached_property
    def has_exact_file_name(self) -> bool:
        """True for a single file whose extension cannot be hidden in a slot."""
        name = self.segments[-1] if self.shape == "file" and self.segments else ""
        return bool(name) and ("." in name or has_only_date_slots(name))

    @cached_property
    def id(self) -> str:
        """The value that denotes the location in relations."""
        qualifiers = (
            render_shape(self.glob),
            "" if self.naming == "named" else self.naming,
            f"in {self.store.named_database}" if self.store.named_database else "",
            "default" if self.assumed else "",
            self.evidence,
        )
        separator = "/" if self.shape == "folder" else ""
        suffix = "".join([f" [{qualifier}]" for qualifier in qualifiers if qualifier])
        return f"{self.store.id}/{render_shape(self.text)}{separator}{suffix}"

    @cached_property
    def has_slot(self) -> bool:
        return has_slot(self.text) or self.store.is_dynamic

    @property
    def identity(self) -> str:
        """The name that users and other tools know: `schema.table`, a URL, or the path if the address is unknown."""
        if self.shape in ("table", "model") or not self.store.has_address or not self.segments:
            return self.signature
        scheme, _, host = self.store.server.partition("://")
        if scheme == "abfss":
            return "/".join([f"abfss://{self.segments[0]}@{host}", *self.segments[1:]])
        if host == self.store.kind.public_host:
            return f"{scheme}://{self.text}"
        return f"{self.store.id}/{self.text}"

    def copy_with_evidence(self, evidence: Evidence) -> Location:
        """Return the location with `evidence` added. "inferred" is the weaker value and is never replaced."""
        if not evidence or self.evidence in (evidence, "inferred"):
            return self
        return replace(self, evidence=evidence)

    def get_directory(self) -> tuple[str, ...] | None:
        """Return the segments of the innermost directory that contains the location, or None if it is in none."""
        if self.shape == "file":
            return self.segments[:-1] if self.segments else None
        if self.shape == "wildcard":
            return self.segments[: self.glob_root_length]
        return self.segments if self.shape == "folder" else None

    def get_segment_role(self, index: int) -> str:
        """Return what the segment at `index` names: "schema", "table", "container", "folder", "file" or "query"."""
        is_last = index == len(self.segments) - 1
        if self.shape == "table":
            return "table" if is_last else "schema"
        if self.shape == "url" and self.segments[index].startswith("?"):
            return "query"
        if is_last and self.shape in ("file", "wildcard"):
            return "file"
        kind = self.store.kind
        if index == 0 and kind.has_containers:
            return "container"
        # A file share's root is common to all its paths, as a container is.
        return "container" if kind.content_type == "files" and index < len(self.store.root) else "folder"
