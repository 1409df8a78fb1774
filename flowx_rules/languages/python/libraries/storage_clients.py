"""The Azure Storage SDK for blobs and Data Lake files. A client is an account with a path."""

import re

from flowx_rules.languages.python.conversions import convert_to_text
from flowx_rules.languages.python.effects import PathReference
from flowx_rules.languages.python.libraries.rows import create_row
from flowx_rules.languages.python.libraries.storage_paths import access_path, read_repository_file, write_path
from flowx_rules.languages.python.operators import join_path
from flowx_rules.languages.python.registry import Call, register_fallback, register_function
from flowx_rules.languages.python.values import Unknown, Value

_BLOB, _LAKE = "azure.storage.blob", "azure.storage.filedatalake"
_BLOB_CLIENTS = ("BlobServiceClient", "ContainerClient", "BlobClient")
_LAKE_CLIENTS = ("DataLakeServiceClient", "FileSystemClient", "DataLakeDirectoryClient", "DataLakeFileClient")
_CLIENTS = " ".join([*(f"{_BLOB}.{name}" for name in _BLOB_CLIENTS), *(f"{_LAKE}.{name}" for name in _LAKE_CLIENTS)])
_PATH_KEYWORDS = (
    *("container", "container_name", "file_system", "file_system_name", "directory", "directory_name"),
    *("blob", "blob_name", "file", "file_name", "file_path", "name", "path"),
)
_ACCOUNT = re.compile(r"https://([^./]+)\.[^/?]*/?([^?]*)|AccountName=([^;]+)", re.IGNORECASE)


def _get_path_parts(call: Call, arguments: tuple[Value, ...]) -> list[str]:
    values = [*arguments, *(call.keywords[keyword] for keyword in _PATH_KEYWORDS if keyword in call.keywords)]
    return [convert_to_text(call.session, value).strip("/") for value in values if value is not None]


@register_function("", _CLIENTS)
@register_function(_CLIENTS, "from_connection_string from_blob_url from_container_url")
def create_client(call: Call) -> Value:
    session = call.session
    address = _ACCOUNT.search(call.get_text(0, "account_url", "conn_str", "blob_url", "container_url"))
    account = (address[1] or address[3]) if address else session.get_slot(Unknown())
    takes_path = "Service" not in call.name and not call.method.endswith("_url")
    path_count = 1 if "Container" in call.name or "FileSystem" in call.name else 2
    parts = _get_path_parts(call, call.arguments[1 : 1 + path_count] if takes_path else ())
    url_path = address[2] if address and address[2] else ""
    return session.create_handle("storage_client", account=account, path="/".join(filter(None, (url_path, *parts))))


def _get_path(call: Call, arguments: tuple[Value, ...]) -> str:
    return "/".join(
        filter(None, (convert_to_text(call.session, call.receiver.state["path"]), *_get_path_parts(call, arguments)))
    )


def _get_url(call: Call, arguments: tuple[Value, ...]) -> str:
    container, _, path = _get_path(call, arguments).partition("/")
    account = convert_to_text(call.session, call.receiver.state["account"])
    return f"abfss://{container}@{account}.dfs.core.windows.net/{path}"


@register_function("storage_client", "get_container_client get_blob_client get_file_system_client get_file_client")
@register_function("storage_client", "get_directory_client get_sub_directory_client create_directory create_file")
def get_child_client(call: Call) -> Value:
    path = _get_path(call, call.arguments[:2])
    return call.session.create_handle("storage_client", account=call.receiver.state["account"], path=path)


@register_function("storage_client", "upload_blob upload_data append_data append_block")
def upload_file(call: Call) -> None:
    names_blob = len(call.arguments) > 1 and call.method == "upload_blob" and "/" not in call.receiver.state["path"]
    url = _get_url(call, call.arguments[:1] if names_blob or "data" in call.keywords else ())
    reads = call.session.find_reads((*call.arguments, call.get_argument(None, "data")))
    write_path(call.session, reads, PathReference(url, is_file=True))


@register_function("storage_client", "download_blob download_file")
def download_file(call: Call) -> Value:
    url = _get_url(call, tuple(argument for argument in call.arguments[:1] if type(argument) is not int))
    reads = access_path(call.session, "read", url)
    return call.session.create_handle("download", url=url, content=Unknown(reads))


@register_function("download", "readall read content_as_text content_as_bytes")
def read_download(call: Call) -> Value:
    return read_repository_file(call.session, call.receiver.state["url"]) or call.receiver.state["content"]


@register_function("storage_client", "get_paths list_blobs list_blob_names walk_blobs")
def list_files(call: Call) -> Value:
    """The listed names are relative to the container."""
    session, prefix = call.session, call.get_text(0, "path", "name_starts_with")
    call.keywords = {}
    access_path(session, "metadata", _get_url(call, (prefix,)), is_recursive=True)
    name = join_path(_get_path(call, (prefix,)).partition("/")[2], session.get_slot(Unknown()))
    entry = create_row(session, {"name": name})
    entry.is_exact = False
    return session.create_list([name if call.method == "list_blob_names" else entry], is_exact=False)


@register_function("storage_client", "delete_blob delete_file delete_directory")
def delete_file(call: Call) -> None:
    access_path(call.session, "delete", _get_url(call, call.arguments[:1]))


@register_function("storage_client", "start_copy_from_url rename_file rename_directory")
def report_copy(call: Call) -> None:
    call.session.record_gap(f"the storage client's `{call.method}` is not analyzed")


@register_fallback("storage_client")
def call_other_client_method(call: Call) -> Value:
    call.session.record_possible_failure()
    return Unknown()
