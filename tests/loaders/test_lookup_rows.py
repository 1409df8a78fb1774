import json

import pytest

from flowx_rules import limits
from flowx_rules.errors import FlowxError
from flowx_rules.loaders.lookup_rows import read_rows

ROWS = [{"Schema": "stg", "Table": "Order Lines", "Filter": None}, {"Schema": "dw", "Table": "Café", "Filter": "a"}]
CSV = "Schema,Table,Filter\nstg,Order Lines,NULL\ndw,Café,a\n"
TRAILER = "\n(2 rows affected)\n\nCompletion time: 2031-03-07T16:05:09.1+01:00\n"
FILE_FORMATS = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "padded pipes": CSV.replace(",", "  | "),
    "separator line": "sep=:\n" + CSV.replace(",", ":"),
    "powershell": '#TYPE System.Data.DataRow\n"Schema";"Table";"Filter"\n"stg";"Order Lines";NULL\n"dw";"Café";"a"',
    "titles": "Control table\nSaved on Friday, by hand\n\n" + CSV,
    "spreadsheet": ",Table,,,,\n,,,,,\n,Schema,,Table,Filter,\n,stg,,Order Lines,NULL,\n,,,,,\n,dw,,Café,a,\n",
    "sqlcmd": CSV.replace("\n", "\n------,-----,------\n", 1) + TRAILER,
    "aligned": "Schema Table       Filter\n------ ----------- ------\nstg    Order Lines NULL\ndw     Café        a\n"
    + TRAILER,
    "list": json.dumps(ROWS, indent=2),
    "lines": "\n".join(map(json.dumps, ROWS)),
    "lookup output": json.dumps({"count": 2, "value": ROWS, "effectiveIntegrationRuntime": "Default"}),
    "root": json.dumps({"root": ROWS}),
}


@pytest.fixture
def load_rows(tmp_path):
    def load_rows(content, columns=()):
        path = tmp_path / "rows.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(path, columns)

    return load_rows


@pytest.mark.parametrize("columns", [(), ["TABLE"]])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_every_file_format_gives_the_same_rows(load_rows, file_format, encoding, newline, columns):
    assert load_rows(FILE_FORMATS[file_format].replace("\n", newline).encode(encoding), columns) == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('{"firstRow": {"id": 1}}', [{"id": 1}]),
        ('{"id": 1, "value": ["a"]}', [{"id": 1, "value": ["a"]}]),
        ("[]", []),
        ("id,name\n", []),
        ("id\n007\n", [{"id": "007"}]),
        ("id;keys\n1;a,b,c\n2;\n", [{"id": "1", "keys": "a,b,c"}, {"id": "2", "keys": ""}]),
        ('id,query\n1,"select a,\n""b"""\n', [{"id": "1", "query": 'select a,\n"b"'}]),
    ],
)
def test_small_results(load_rows, content, rows):
    assert load_rows(content) == rows


def test_windows_1252_is_decoded(load_rows):
    assert load_rows(CSV.encode("cp1252")) == ROWS


def test_known_columns_determine_the_separator(load_rows):
    assert load_rows("a,b;c\n1,2;3\n", ["c"]) == [{"a,b": "1,2", "c": "3"}]
    assert load_rows("query\nuse a;go\nuse b;go\n", ["query"]) == [{"query": "use a;go"}, {"query": "use b;go"}]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("stg,hunter2\ndw,b\n", ["Table"], r"reads \(Table\); add a header row"),
        ('[{"other": "hunter2"}]', ["Table"], r"reads \(Table\)"),
        ("a,b\n1,2\n3,hunter2,5\n4,5\n", (), ":3: .* but this row has 3"),
        ("a,b\n1,2,3\n4,5,6\n", (), ":2: .* but this row has 3"),
        ("a,b\n1,2\nhunter2\n", ["a"], ":3: .* but this row has 1"),
        ("a\n1\n2,hunter2\n", (), ":3: only this row has several cells"),
        ("a,b,A\n1,2,3\n", (), ":1: columns 1 and 3 have the same name"),
        ("a,b;c\n1,2;3\n", (), ":1: the separator could be"),
        ('a,b\n1,"hunter2\n3,4\n', (), ":2: not valid CSV"),
        ('"a,b\n', (), "no header row"),
        (CSV + TRAILER + CSV, (), ":8: a second result"),
        ('[{"a": 1},\n{"a": hunter2}]', (), ":2:7: not valid JSON"),
        ('[{"a": 1}, "hunter2"]', (), "row 2 is not an object"),
        ('{"a":' * 100_000, (), "nested deeper"),
        (b"PK\x03\x04\xff", (), "Excel workbook"),
        (" \n", (), "empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_file_error_gives_position_and_cause(load_rows, content, columns, message):
    with pytest.raises(FlowxError, match=message) as caught:
        load_rows(content, columns)
    assert "hunter2" not in str(caught.value)


def test_row_limit_is_enforced(load_rows, monkeypatch):
    monkeypatch.setattr(limits, "LOOKUP_ROWS", 1)
    with pytest.raises(FlowxError, match="limit of 1 rows"):
        load_rows(CSV)
