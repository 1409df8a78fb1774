"""Applies the access table, and models `open` and directory listings."""

from flowx_rules.languages.python import access_table
from flowx_rules.languages.python.conversions import convert_to_text
from flowx_rules.languages.python.effects import NO_REFERENCES, PathReference, References
from flowx_rules.languages.python.libraries.storage_paths import access_path, read_repository_file, write_path
from flowx_rules.languages.python.operators import join_path
from flowx_rules.languages.python.registry import Call, register_fallback, register_function, register_property
from flowx_rules.languages.python.session import Session
from flowx_rules.languages.python.unknown_code import check_file_operation
from flowx_rules.languages.python.values import DataFrame, Handle, Unknown, Value

_IN_MEMORY_FILE = ""


@register_function("", " ".join(access_table.PATH_ACCESSES))
def apply_path_access(call: Call) -> Value:
    session, access = call.session, access_table.PATH_ACCESSES[call.name]
    target = call.get_argument(0, *access_table.PATH_KEYWORDS)
    if access.kind == "write":
        return _write_data(call, access, target)
    if not _is_path(target):
        return (
            DataFrame(session.find_reads((target,)), "parse", (), is_pandas=True)
            if access.result == "pandas"
            else call.create_unknown()
        )
    path = convert_to_text(session, target)
    reads = access_path(session, access.kind, path, access.format, is_local_api=access.is_local_api)
    match access.result:
        case "pandas":
            return DataFrame(reads, "read", (path, access.format), {"header": True, **call.keywords}, is_pandas=True)
        case "text":
            return read_repository_file(session, path) or Unknown(reads)
        case "listing":
            entry = session.create_handle("file_info", directory=path, name=Unknown())
            return session.create_list([entry], is_exact=False)
        case "tree":
            directories = (path, join_path(path, session.get_slot(Unknown())))
            return session.create_list([(directory, Unknown(), Unknown()) for directory in directories], is_exact=False)
    return Unknown(reads)


def _is_path(value: Value) -> bool:
    """An unknown value that is computed from data is taken for a buffer."""
    if type(value) is Handle:
        return value.kind == "path"
    return type(value) is str or (type(value) is Unknown and not value.reads)


def _write_data(call: Call, access: access_table.PathAccess, target: Value) -> Value:
    reads = call.session.find_reads((call.receiver, *call.arguments[1:], call.get_argument(None, "data", "contents")))
    if type(target) is Handle and target.kind == "file":
        write_to_file(call.session, target, reads)
    elif target is not None:
        is_file = access.format not in ("delta", "text")
        reference = PathReference(convert_to_text(call.session, target), access.format, is_file)
        write_path(call.session, reads, reference, call.receiver, is_local_api=access.is_local_api)
    return Unknown(reads)


@register_function("", " ".join(access_table.PATH_COPIES))
def apply_path_copy(call: Call) -> Value:
    session, copy = call.session, access_table.PATH_COPIES[call.name]
    source = call.get_text(0, *access_table.SOURCE_KEYWORDS)
    target = call.get_text(1, *access_table.TARGET_KEYWORDS)
    reads = access_path(session, "read", source, is_local_api=copy.is_local_api, is_recursive=True)
    is_file = "." in target.rpartition("/")[2]
    data = DataFrame(reads, "read", (source, ""))
    write_path(
        session,
        reads,
        PathReference(target, is_file=is_file, is_recursive=not is_file),
        data,
        is_local_api=copy.is_local_api,
    )
    if copy.deletes_source:
        access_path(session, "delete", source, is_local_api=copy.is_local_api)
    return Unknown()


@register_property("file_info", "name path")
def get_listed_file_property(call: Call) -> Value:
    session, state = call.session, call.receiver.state
    name = session.narrow_value(state["name"])
    return name if call.method == "name" else join_path(state["directory"], convert_to_text(session, name))


@register_function("glob", "glob iglob")
def list_matching_files(call: Call) -> Value:
    pattern = call.get_text(0, "pathname")
    return call.session.create_list([pattern], is_exact=False)


@register_function("jvm.org.apache.hadoop.fs.FileSystem", "get", accepts_choices=True)
@register_function("path", "getFileSystem", accepts_choices=True)
def get_hadoop_file_system(call: Call) -> Value:
    return call.session.create_handle("hadoop")


@register_fallback("hadoop")
def call_hadoop_method(call: Call) -> Value:
    if call.method not in ("exists", "mkdirs", "isFile", "isDirectory", "getFileStatus", "getContentSummary", "close"):
        call.session.record_gap(f"the Hadoop file system's `{call.method}` is not analyzed")
    call.session.record_possible_failure()
    return Unknown()


@register_function("builtins", "open")
@register_function("zipfile", "ZipFile")
@register_function("tarfile", "open")
def open_file(call: Call) -> Value:
    target = call.get_argument(0, "file", "filename")
    if not _is_path(target):
        return call.create_unknown()
    return open_path(call.session, convert_to_text(call.session, target), call.get_text(1, "mode"))


@register_function("pandas", "ExcelWriter")
def open_workbook(call: Call) -> Value:
    target = call.get_argument(0, "path")
    return open_path(call.session, convert_to_text(call.session, target), "w") if _is_path(target) else target


@register_function("io", "StringIO BytesIO")
def open_buffer(call: Call) -> Value:
    content = call.get_argument(0)
    return call.session.create_handle("file", path=_IN_MEMORY_FILE, content=content)


def open_path(session: Session, path: str, mode: str) -> Handle:
    if any(letter in mode for letter in "wax"):
        file = session.create_handle("file", path=path, content=None)
        write_to_file(session, file, NO_REFERENCES)
        return file
    reads = access_path(session, "read", path, is_local_api=True)
    return session.create_handle("file", path=path, content=Unknown(reads))


def read_file(session: Session, file: Handle) -> Value:
    """Return the text of an open file: that of the repository's copy, or else an unknown value."""
    path = file.state["path"]
    text = None if path == _IN_MEMORY_FILE else read_repository_file(session, path)
    return text or file.state["content"] or Unknown()


def write_to_file(session: Session, file: Handle, reads: References) -> None:
    if file.state["path"] == _IN_MEMORY_FILE:
        session.store_value(file.state, "content", Unknown(session.find_reads((file,)) | reads))
    else:
        write_path(session, reads, PathReference(file.state["path"], is_file=True), is_local_api=True)


@register_function("file", "read getvalue")
def read_open_file(call: Call) -> Value:
    return read_file(call.session, call.receiver)


@register_function("file", "write writelines writerow writerows writestr", accepts_choices=True)
def write_open_file(call: Call) -> None:
    write_to_file(call.session, call.receiver, call.session.find_reads(call.arguments))


@register_function("json pickle yaml", "dump safe_dump")
def dump_to_file(call: Call) -> Value:
    file = call.get_argument(1, "fp", "file", "stream")
    if type(file) is Handle and file.kind == "file":
        write_to_file(call.session, file, call.session.find_reads(call.arguments[:1]))
    return call.create_unknown()


@register_function("file unknown", "extractall")
def extract_archive(call: Call) -> None:
    target = PathReference(call.get_text(0, "path"), is_recursive=True)
    write_path(call.session, call.session.find_reads((call.receiver,)), target, is_local_api=True)


@register_function("csv", "writer DictWriter")
def create_csv_writer(call: Call) -> Value:
    return call.get_argument(0, "f", "csvfile")


@register_fallback("file file_info")
def call_other_file_method(call: Call) -> Value:
    check_file_operation(call)
    return call.create_unknown()
