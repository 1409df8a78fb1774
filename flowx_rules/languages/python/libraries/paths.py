"""`os`, `os.path`, `pathlib`, `fnmatch` and `urllib.parse`."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import PurePosixPath
from urllib.parse import unquote

from flowx_rules.languages.python import limits
from flowx_rules.languages.python.conversions import convert_from_text, convert_to_text, limit_text
from flowx_rules.languages.python.libraries.files import open_path, read_file, write_to_file
from flowx_rules.languages.python.libraries.rows import create_row
from flowx_rules.languages.python.libraries.storage_paths import access_path
from flowx_rules.languages.python.operators import join_path
from flowx_rules.languages.python.registry import Call, register_function, register_property
from flowx_rules.languages.python.values import Unknown, Value
from flowx_rules.symbolic.slots import SLOT, has_slot, is_slot

_MAXIMUM_MATCH_LENGTH = 1_000
# `urlsplit` rejects the characters of a slot in a host name.
_URL = re.compile(r"(?P<scheme>\w+)://(?P<netloc>[^/?#]*)(?P<path>[^?#]*)")


def _join_arguments(call: Call) -> str:
    parts = call.arguments if call.receiver is None else (call.receiver, *call.arguments)
    return limit_text(call.session, reduce(join_path, (convert_to_text(call.session, part) for part in parts), ""))


@register_function("os.path", "join")
@register_function("os.path", "abspath realpath normpath expanduser")
@register_function("os", "fspath")
@register_function("path", "as_posix")
def join_paths(call: Call) -> Value:
    return convert_from_text(call.session, _join_arguments(call))


@register_function("os.path", "basename dirname split splitext")
def split_path(call: Call) -> Value:
    path = call.get_text(0, "p")
    return call.create_unknown() if is_slot(path) else getattr(posixpath, call.method)(path)


@register_property("os os.path", "sep")
def get_separator(call: Call) -> Value:
    return "/"


@register_function("os", "getcwd")
def get_working_directory(call: Call) -> Value:
    return "."


@register_function("pathlib", "Path PurePath PosixPath PurePosixPath")
@register_function("jvm.org.apache.hadoop.fs", "Path")
@register_function("pathlib.Path", "cwd")
@register_function("path", "joinpath resolve absolute")
def create_path(call: Call) -> Value:
    return call.session.create_handle("path", text=_join_arguments(call) or ".")


@register_function("pathlib.Path", "home")
def get_home_directory(call: Call) -> Value:
    return call.session.create_handle("path", text="~")


@register_property("path", "name stem suffix parent")
def get_path_property(call: Call) -> Value:
    path = convert_to_text(call.session, call.receiver)
    if is_slot(path):
        return Unknown()
    directory, name = posixpath.split(path.rstrip("/"))
    if call.method == "parent":
        return call.session.create_handle("path", text=directory or ".")
    stem, suffix = posixpath.splitext(name)
    return {"name": name, "stem": stem, "suffix": suffix}[call.method]


@register_property("path", "parts parents")
def list_path_parts(call: Call) -> Value:
    path = PurePosixPath(convert_to_text(call.session, call.receiver))
    if SLOT.match(str(path)) or len(path.parts) > limits.RANGE_LENGTH:
        return Unknown()
    if call.method == "parts":
        return path.parts
    return tuple(call.session.create_handle("path", text=str(parent)) for parent in path.parents)


@register_function("fnmatch", "fnmatch fnmatchcase")
def match_file_name(call: Call) -> Value:
    name, pattern = call.get_text(0, "name"), call.get_text(1, "pat")
    is_decidable = not has_slot(name + pattern) and len(name + pattern) <= _MAXIMUM_MATCH_LENGTH
    return fnmatchcase(name, pattern) if is_decidable else Unknown()


@register_function("urllib.parse", "urlparse urlsplit")
def split_url(call: Call) -> Value:
    url = _URL.match(call.get_text(0, "url"))
    if url is None:
        return call.create_unknown()
    parts = create_row(call.session, url.groupdict())
    parts.is_exact = False
    return parts


@register_function("urllib.parse", "unquote")
def decode_url(call: Call) -> Value:
    return convert_from_text(call.session, unquote(call.get_text(0, "string")))


@register_function("path", "with_suffix with_name")
def replace_path_end(call: Call) -> Value:
    path = convert_to_text(call.session, call.receiver)
    start = posixpath.splitext(path)[0] if call.method == "with_suffix" else posixpath.dirname(path) + "/"
    return call.session.create_handle("path", text=start + call.get_text(0))


@register_function("path", "glob rglob iterdir")
def list_path(call: Call) -> Value:
    name = call.get_text(0, "pattern") or call.session.get_slot(Unknown())
    child = call.session.create_handle("path", text=join_path(convert_to_text(call.session, call.receiver), name))
    return call.session.create_list([child], is_exact=False)


@register_function("path", "open")
def open_path_object(call: Call) -> Value:
    return open_path(call.session, convert_to_text(call.session, call.receiver), call.get_text(0, "mode"))


@register_function("path", "read_text read_bytes")
def read_path_object(call: Call) -> Value:
    return read_file(call.session, open_path(call.session, convert_to_text(call.session, call.receiver), "r"))


@register_function("path", "write_text write_bytes")
def write_path_object(call: Call) -> None:
    file = open_path(call.session, convert_to_text(call.session, call.receiver), "w")
    write_to_file(call.session, file, call.session.find_reads(call.arguments))


@register_function("path", "unlink")
def delete_path_object(call: Call) -> None:
    access_path(call.session, "delete", convert_to_text(call.session, call.receiver), is_local_api=True)


@register_function("tempfile", "mkdtemp gettempdir TemporaryDirectory")
def create_temporary_directory(call: Call) -> Value:
    return "/tmp"


@register_function("os.environ", "get setdefault __getitem__")
@register_function("os", "getenv")
def get_environment_variable(call: Call) -> Value:
    """A variable that the code does not set has its default, if it has one."""
    session, name = call.session, call.get_text(0, "key")
    if name in session.environment:
        return session.narrow_value(session.environment[name])
    return call.get_argument(1, "default") or session.get_cluster_setting(name)
