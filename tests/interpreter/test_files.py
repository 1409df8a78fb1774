import pytest
from builders import (
    make_activity,
    make_copy,
    make_dataset,
    make_file,
    make_lookup,
    make_pipeline,
    make_ref,
    make_table,
    make_writer,
)


def build_binary_dataset(name, codec=None, type_="Binary"):
    location = {"fileSystem": "raw", "folderPath": "packed", "fileName": name}
    return make_dataset(type_, "Lake", location=location, compression={"type": codec})


def build_wildcard_read(pattern, folder="packed"):
    return make_lookup(pattern, make_file("raw", folder), storeSettings={"wildcardFileName": pattern})


def get_readers(result):
    return sorted(edge["consumer_activity"] for edge in result.lineage["data_edges"])


@pytest.mark.parametrize(
    ("source", "sink", "expected_readers"),
    [
        (build_binary_dataset("a.csv.gz", "GZip"), build_binary_dataset(""), ["*.csv"]),
        (build_binary_dataset("a.csv"), build_binary_dataset("", "GZip"), ["*.gz"]),
        (build_binary_dataset("a.csv.gz", "GZip"), build_binary_dataset("", "GZip"), ["*.gz"]),
        (build_binary_dataset("a.csv.gz"), build_binary_dataset(""), ["*.gz"]),
        (
            build_binary_dataset("a.parquet", "GZip", "Parquet"),
            build_binary_dataset("", "GZip", "Parquet"),
            ["*.parquet"],
        ),
    ],
)
def test_compression_changes_the_name_that_a_copy_keeps(derive, source, sink, expected_readers):
    activities = make_pipeline(
        make_copy("Copy", make_ref("From"), make_ref("To")), *map(build_wildcard_read, ("*.csv", "*.gz", "*.parquet"))
    )
    assert get_readers(derive({"P": activities}, datasets={"From": source, "To": sink})) == expected_readers


def test_split_files_begin_with_their_prefix(derive):
    sink = {"formatSettings": {"maxRowsPerFile": 10, "fileNamePrefix": "orders"}}
    copy_activity = make_activity("Copy", "Copy", sink=sink) | {
        "inputs": [make_table("a", "b")],
        "outputs": [make_file("raw", "packed")],
    }
    assert get_readers(
        derive({"P": make_pipeline(copy_activity, build_wildcard_read("orders_*"), build_wildcard_read("customers_*"))})
    ) == ["orders_*"]


def test_a_read_below_a_copied_folder_is_a_blind_spot_unless_its_writer_is_known(derive):
    activities = [
        make_copy("Mirror", make_file("land", "erp"), make_file("raw", "erp")),
        build_wildcard_read("*.csv", "erp/orders"),
        make_writer("Write", make_file("raw", "erp/stock", "a.csv")),
        make_lookup("Known", make_file("raw", "erp/stock", "a.csv")),
        make_lookup("Beside", make_file("raw", "crm/orders", "a.csv")),
    ]
    result = derive({"P": make_pipeline(*activities)})
    assert (result.edges, result.blind_spots) == (["Write > Known: identity"], {("*.csv", "below_written_folder")})


def test_a_generic_dated_load_may_feed_a_reader_of_one_tables_dates(derive):
    def build_dated_file(name, date_format="yyyy/MM"):
        return make_file("raw", f"erp/{name}/@{{utcnow('{date_format}')}}", "data.csv")

    activities = [
        make_writer("Write", build_dated_file("@{pipeline().parameters.table}")),
        make_lookup("Same dates", build_dated_file("orders")),
        make_lookup("Other dates", build_dated_file("orders", "yyyy/dd")),
    ]
    assert derive({"P": make_pipeline(*activities, parameters={"table": None})}).edges == [
        "Write > Same dates: pattern"
    ]


@pytest.mark.parametrize(
    ("archive", "compression_properties", "expected_readers"),
    [("a.zip", {}, ["Inside"]), ("*.zip", {}, []), ("a.zip", {"preserveZipFileNameAsFolder": False}, ["Beside"])],
)
def test_archive_is_extracted_into_directory_of_its_name(derive, archive, compression_properties, expected_readers):
    source = {"formatSettings": {"compressionProperties": compression_properties}}
    settings = {"wildcardFileName": "*.csv", "recursive": False}
    activities = [
        make_copy("Unzip", make_ref("Archive"), make_file("raw", "out"), source=source),
        make_lookup("Inside", make_file("raw", "out/a.zip"), storeSettings=settings),
        make_lookup("Beside", make_file("raw", "out"), storeSettings=settings),
    ]
    result = derive(
        {"P": make_pipeline(*activities)}, datasets={"Archive": build_binary_dataset(archive, "ZipDeflate")}
    )
    assert get_readers(result) == expected_readers


def test_file_filter_selects_files(derive):
    readers = [
        make_lookup(pattern, make_file("raw", "in"), storeSettings={"fileFilter": pattern})
        for pattern in ("*.log", "*.csv")
    ]
    assert get_readers(
        derive({"P": make_pipeline(make_writer("Write", make_file("raw", "in", "a.csv")), *readers)})
    ) == ["*.csv"]


def test_table_copy_names_its_file_after_table(derive):
    readers = map(build_wildcard_read, ("sales.Orders.csv", "sales.Towns.csv", "customers_*", "*.csv"))
    result = derive(
        {"P": make_pipeline(make_copy("Copy", make_table("sales", "Orders"), make_file("raw", "packed")), *readers)}
    )
    assert get_readers(result) == ["*.csv", "sales.Orders.csv"]


def test_delete_with_file_list_reads_list_and_deletes_files(derive):
    delete = make_activity(
        "Delete", "Delete", dataset=make_file("raw", "in"), storeSettings={"fileListPath": "raw/list.txt"}
    )
    writes = [
        make_writer("List", make_file("raw", "", "list.txt")),
        make_writer("Data", make_file("raw", "in", "a.csv")),
    ]
    edges = derive({"P": make_pipeline(delete, *writes)}).lineage["data_edges"]
    assert {edge["producer_activity"]: edge["access"] for edge in edges} == {"List": "read", "Data": "delete"}


def test_dataset_without_container_is_blind_spot(derive):
    result = derive(
        {
            "P": make_pipeline(
                make_writer("Write", make_file("raw", "in", "a.csv")), make_lookup("Read", make_file("", ""))
            )
        }
    )
    assert (result.edges, result.blind_spots) == ([], {("Read", "no_location")})


def test_item_name_is_name_of_probed_file(derive):
    probe = make_activity("Probe", "GetMetadata", dataset=make_file("raw", "in", "a.csv"))
    archive = make_writer("Write", make_file("raw", "old", "@activity('Probe').output.itemName"), after=["Probe"])
    assert derive({"P": make_pipeline(probe, archive)}).list_locations("writes", "Write") == ["raw/old/a.csv"]


def test_table_copy_with_one_extension_writes_one_file(derive):
    sink = {"formatSettings": {"fileExtension": ".txt"}}
    result = derive(
        {"P": make_pipeline(make_copy("Copy", make_table("sales", "Orders"), make_file("raw", "dump"), sink=sink))}
    )
    assert result.list_locations("writes", "Copy") == ["raw/dump/sales.Orders.txt"]


@pytest.mark.parametrize(("flag", "expected_kinds"), [(True, {"read", "delete", "write"}), (False, {"read", "write"})])
def test_copy_can_delete_its_source(derive, flag, expected_kinds):
    source = {"storeSettings": {"deleteFilesAfterCompletion": flag}}
    move = make_copy("Move", make_file("raw", "in", "a.csv"), make_file("raw", "old"), source=source)
    result = derive({"P": make_pipeline(make_writer("Write", make_file("raw", "in", "a.csv")), move)})
    assert {row["Kind"] for row in result.analysis.query('location_access(_, "Move", _, Kind)')} == expected_kinds
    assert [edge["access"] for edge in result.lineage["data_edges"]] == ["read"]


def test_query_copy_writes_generated_file_name(derive):
    export = make_copy(
        "Copy", make_table("sales", "orders"), make_file("raw", "packed"), source={"sqlReaderQuery": "SELECT * FROM t"}
    )
    readers = map(build_wildcard_read, ("customers_*", "data_*", "Data.*", "*.csv"))
    assert get_readers(derive({"P": make_pipeline(export, *readers)})) == ["*.csv", "Data.*", "data_*"]
