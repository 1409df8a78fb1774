"""Builds the locations of files, directories, wildcards and URLs."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec.structs import replace

from flowx_rules.common.globs import escape_glob
from flowx_rules.common.redaction import looks_generated, redact_path
from flowx_rules.locations import kinds
from flowx_rules.locations.addresses import Address, parse_address, parse_url_query
from flowx_rules.locations.fabric import build_onelake_store
from flowx_rules.locations.location import Location
from flowx_rules.locations.stores import Store, build_store_from_fields
from flowx_rules.model import FabricItem
from flowx_rules.symbolic.slots import SLOT, compute_digest, make_slot

ANY_DEPTH = "**/"

type GlobTranslator = Callable[[str], str]

_COPY_WILDCARDS = frozendict({"*": "*", "?": "{?,}"})
_COPY_SYNTAX = re.compile(r"\^([*?^])|[*?]|[^*?^]+")
_BUCKET_KINDS = frozendict(s3=kinds.S3, s3a=kinds.S3, s3n=kinds.S3, gs=kinds.GCS)
# Letters with digits and no extension. Words that end in a number, such as `sales_by_day_2031`, do not match.
_TOKEN_LIKE_SEGMENT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!(?:[A-Za-z]++[_-]?+)++[\d_-]++$)[\w:@=+~-]{12,}")
_ONELAKE_HOST = re.compile(r"(?:[\w-]+-)?onelake\.(?:dfs|blob)\.fabric\.microsoft\.com")
_URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<container>[^/@:?;]*)@)?(?P<host>[^/?;]*)(?P<path>[^?;]*)")
_CONTAINER = re.compile(rf"(?:[\w$% -]|{SLOT.pattern})*")
_AZURE_DOMAIN = re.compile(r"\.(?:(?:dfs|blob)\.core\.[a-z.]+|azuredatalakestore\.net)$")


def split_path(store: Store, *parts: str) -> tuple[str, ...]:
    """Return the segments of `parts` under the store's root. Each part may contain slashes."""
    path = _normalize_case(store, "/".join(map(redact_path, (*store.root, *parts)))).replace("\\", "/")
    segments = [segment for segment in map(str.strip, path.split("/")) if segment not in ("", ".")]
    if store.kind.azure_endpoint and segments:
        segments[0] = segments[0].lower()
    return tuple(segments)


def _normalize_case(store: Store, text: str) -> str:
    return text.lower() if store.kind.ignores_case else text


@lru_cache(maxsize=4096)
def build_file_location(store: Store, *parts: str) -> Location:
    return Location(store, "file", split_path(store, *parts), naming="named")


def build_directory_location(store: Store, *parts: str, glob: str) -> Location:
    """Return the files that `glob` selects in the directory `parts`."""
    segments = split_path(store, *parts)
    return Location(store, "folder", segments, _normalize_case(store, glob), len(segments))


def build_all_files_glob(recursive: bool) -> str:
    return ANY_DEPTH + "*" if recursive else "*"


def build_extension_glob(stem: str, extensions: Iterable[str]) -> str:
    """Return a glob for `stem` with any of `extensions`, or `stem` itself if there are none."""
    choices = ",".join(map(escape_glob, extensions))
    if not choices:
        return stem
    return f"{stem}.{{{choices}}}" if "," in choices else f"{stem}.{choices}"


def has_extension(name: str) -> bool:
    return "." in name.lstrip(".")


@lru_cache(maxsize=4096)
def translate_copy_wildcard(pattern: str) -> str:
    """Translate a Copy's wildcard to a glob. In `pattern`, `?` is at most one character and `^` escapes."""
    return _COPY_SYNTAX.sub(lambda match: _COPY_WILDCARDS.get(match[0]) or escape_glob(match[1] or match[0]), pattern)


def is_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


@lru_cache(maxsize=4096)
def build_wildcard_location(
    store: Store, *parts: str, recursive: bool, to_glob: GlobTranslator = translate_copy_wildcard
) -> Location:
    """Return the files that a path selects. Any segment may have wildcards, and the last one is the file name."""
    segments = split_path(store, *parts)
    if not segments:
        return build_directory_location(store, glob=build_all_files_glob(recursive))
    globs = [to_glob(segment) for segment in segments]
    has_wildcard = [glob != escape_glob(segment) for glob, segment in zip(globs, segments, strict=True)]
    root_length = has_wildcard.index(True) if any(has_wildcard) else len(segments) - 1
    *directory_globs, name_glob = globs[root_length:]
    glob = "/".join([*directory_globs, ANY_DEPTH + name_glob if recursive else name_glob])
    if any(has_wildcard):
        return Location(store, "wildcard", segments, glob, root_length, "" if has_wildcard[-1] else "named")
    if recursive:
        return Location(store, "file", segments, glob, root_length, "named")
    return Location(store, "file", segments, naming="named")


def build_prefix_location(store: Store, container: str, prefix: str) -> Location:
    """Return the files whose path starts with `prefix`, which may end in the middle of a segment."""
    *directories, last_segment = split_path(store, container, prefix + "*")
    glob = escape_glob(last_segment.removesuffix("*")) + "**"
    return Location(store, "wildcard", (*directories, last_segment), glob, len(directories))


def build_url_location(store: Store, relative_url: str) -> Location:
    """Append `relative_url` to the store's URL. Query values, which often include a key, become digests."""
    if _URL.match(relative_url):
        path = "/".join(parse_address(relative_url).path)
    else:
        path = re.split(r"[?#]", relative_url)[0]
    query = sorted({*store.url_query, *parse_url_query(relative_url)})
    return Location(store, "url", (*map(_redact_url_segment, split_path(store, path)), *query))


def _redact_url_segment(segment: str) -> str:
    """A webhook or an API may take its key in the path. The digest still distinguishes two such paths."""
    may_be_key = looks_generated(segment) or _TOKEN_LIKE_SEGMENT.fullmatch(segment)
    return f"#{compute_digest(segment)}" if may_be_key else segment


def build_path_location(store: Store, *parts: str, to_glob: GlobTranslator = translate_copy_wildcard) -> Location:
    """Return the location of a path that may name a file, a directory or a wildcard."""
    location = build_wildcard_location(store, *parts, recursive=False, to_glob=to_glob)
    name = location.segments[-1] if location.segments else ""
    has_trailing_slash = parts[-1].endswith("/")
    if has_extension(name) and not has_trailing_slash:
        return location
    if location.shape == "wildcard":
        return replace(location, glob=location.glob + "{,/*}", naming="")
    if SLOT.fullmatch(name) and not has_trailing_slash:
        return replace(location, glob=name + "{,/*}", glob_root_length=len(location.segments) - 1)
    return build_directory_location(store, *parts, glob="*")


def split_storage_url(
    url: str, service: str, fabric_items: Iterable[FabricItem] = ()
) -> tuple[Store, tuple[str, ...]] | None:
    """Return the store of an absolute storage `url` and the path in it, or None if `url` has no scheme."""
    parts = _URL.match(url)
    if not parts:
        return None
    scheme, container = parts["scheme"].lower(), parts["container"] or ""
    if not _CONTAINER.fullmatch(container):
        container = _make_placeholder_slot(container)
    address = _parse_storage_address(url, parts)
    if kind := _BUCKET_KINDS.get(scheme):
        store, path = build_store_from_fields(service, kind), (address.host, *address.path)
    elif scheme == "adl" or address.host.endswith(".azuredatalakestore.net"):
        store = build_store_from_fields(service, kinds.DATA_LAKE_STORE, datalakestoreuri=url)
        store, path = replace(store, root=()), store.root
    elif scheme == "hdfs":
        store, path = build_store_from_fields(service, kinds.HDFS, host=address.host), address.path
    elif _ONELAKE_HOST.fullmatch(address.host):
        # The workspace is the container or the first segment. The item follows it.
        item_path = address.path if container else address.path[1:]
        store, path = build_onelake_store(service, "".join(item_path[:1]), fabric_items), item_path[1:]
    else:
        store, path = _build_lake_store(service, address.host), (container, *address.path)
    return replace(store, is_direct=False), path


def _parse_storage_address(url: str, parts: re.Match[str]) -> Address:
    """A host that deployment fills in, such as `$ACCOUNT.dfs.core.windows.net`, becomes a slot."""
    if ":" in parts["host"]:
        return parse_address(url)  # It has a port, or a password that may contain any character.
    domain = _AZURE_DOMAIN.search(parts["host"])
    host = parse_address(f"//{parts['host']}").host
    host = host or _make_placeholder_slot(parts["host"]) + (domain[0] if domain else "")
    return Address(host, path=tuple(filter(None, re.split(r"[/\\]", parts["path"]))))


def _make_placeholder_slot(text: str) -> str:
    return make_slot(f"placeholder#{compute_digest(text)}")


@lru_cache(maxsize=1024)
def _build_lake_store(service: str, host: str) -> Store:
    return build_store_from_fields(service, kinds.LAKE, url=host)


def parse_storage_url(url: str, service: str, fabric_items: Iterable[FabricItem] = ()) -> Location | None:
    """Return the location of an absolute storage `url`, which may have wildcards, or None if it has no scheme."""
    store_and_path = split_storage_url(url, service, fabric_items)
    if store_and_path is None:
        return None
    store, path = store_and_path
    trailing_slash = "/" if url.endswith("/") else ""
    return build_path_location(store, "/".join(path) + trailing_slash, to_glob=str)
