"""Each snippet calls `emit_name(name)`, which reads a path. `get_unknown()` returns a run-time value."""

import textwrap

import pytest
from notebook_helpers import run_cells

PRELUDE = """
import os, json, re, datetime as dt, functools, pathlib, uuid
import dataclasses, fnmatch, itertools, operator, types, urllib.parse
def emit_name(name): spark.read.load("/" + str(name))
def get_unknown(): return input()
"""


def get_emitted_names(code, **options):
    result = run_cells(PRELUDE, textwrap.dedent(code), **options)
    assert result.gaps == []
    return [name[1:] for name in result.reads]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("f'{1:02d}/{\"a\"!r}/{get_unknown()}'", "01/'a'/<P>"),
        ("'{}/{name}/{0}'.format('a', name='b')", "a/b/a"),
        ("'%s/%03d' % ('a', 7)", "a/007"),
        ("list(map(str.strip, 'a, b'.split(',')))[1]", "b"),
        ("['a', 'b'].index('b')", "1"),
        ("sorted(['a', 'b'], reverse=True)[0]", "b"),
        ("sorted([('a', 2), ('b', 1)], key=operator.itemgetter(1))[0][0]", "b"),
        ("max('a', 'b')", "b"),
        ("sum([['a'], ['b']], [])[1]", "b"),
        ("'/'.join(['a'] * 2)", "a/a"),
        ("len({'a', 'b'}.difference(['a']))", "1"),
        ("'a' if ['x'] == ['x'] else 'b'", "a"),
        ("'/'.join(itertools.islice('abc', 2))", "a/b"),
        ("'/'.join(key + str(len(list(group))) for key, group in itertools.groupby('aab'))", "a2/b1"),
        ("urllib.parse.urlparse(f'abfss://raw@{get_unknown()}/a/b').path[1:]", "a/b"),
        ("urllib.parse.unquote('a%2Db')", "a-b"),
        ("pathlib.Path('a/b/c').parts[1] + pathlib.Path('a/b/c').parents[1].name", "ba"),
        ("'a' if fnmatch.fnmatch('x.txt', '*.csv') else 'b'", "b"),
        ("getattr(types.SimpleNamespace(a='x'), 'b', 'default')", "default"),
        ("'%(zone)s' % {'zone': 'raw'}", "raw"),
        ("os.path.join('a/', 'b', get_unknown())", "a/b/<P>"),
        ("pathlib.Path('a') / 'b' / 'c.csv'", "a/b/c.csv"),
        ("pathlib.Path('a/orders.csv').stem", "orders"),
        ("'A-B '.strip().lower().replace('-', '_')", "a_b"),
        ("f'{get_unknown()}/orders.csv'.split('/')[-1][:-4]", "orders"),
        ("f'x{get_unknown()}'[3:]", "<P>"),
        ("'/'.join(part.upper() for part in ('a', 'b'))", "A/B"),
        ("dt.datetime.now().strftime('%Y/%m/%d')", "<yyyy>/<MM>/<dd>"),
        ("f'{dt.date.today() - dt.timedelta(days=1):%Y%m}'", "<yyyy><MM>"),
        ("str(dt.date.today().month).zfill(2)", "<MM>"),
        ("dt.datetime.strptime('2024-03-05', '%Y-%m-%d').strftime('%d.%m')", "05.03"),
        ("uuid.uuid4()", "<new>"),
        ("json.loads('{\"a\": [\"x\"]}')['a'][0]", "x"),
        ("re.sub(r'\\W', '_', 'a b')", "a_b"),
        ("re.search(r'url=(.+?);', f'url=host;key={get_unknown()}').group(1)", "host"),
        ("{key: key * 2 for key in 'ab'}['b']", "bb"),
        ("{'a': 1}.get('b', 'fallback')", "fallback"),
        ("os.environ.get('ZONE', 'dev')", "dev"),
        ("functools.reduce(lambda left, right: left + right, ['a', 'b'])", "ab"),
        ("functools.partial('{}.{}'.format, 'a')('b')", "a.b"),
        ("dict(zip(['a'], ['b']))['a']", "b"),
        ("sorted({'b', 'a'} - {'c'})[0]", "a"),
        ("eval(\"['a']\")[0]", "a"),
        ("'' or None or 'last'", "last"),
    ],
)
def test_expression_value(expression, expected):
    assert get_emitted_names(f"emit_name({expression})") == [expected]


CASES = {
    "known branch": ("mode = 'full'\nif mode == 'full': emit_name('a')\nelse: emit_name('b')", ["a"]),
    "unknown branch": ("emit_name('a' if get_unknown() else 'b')", ["a", "b"]),
    "values of one branch stay together": (
        "if get_unknown(): zone, table = 'raw', 'a'\nelse: zone, table = 'gold', 'b'\nemit_name(f'{zone}/{table}')",
        ["gold/b", "raw/a"],
    ),
    "one condition tested twice": (
        "mode = get_unknown()\nzone = 'raw' if mode == 'x' else 'gold'\nif mode != 'x': emit_name(zone)",
        ["gold"],
    ),
    "equality narrows": ("name = get_unknown()\nif name.lower() == 'orders': emit_name(name)", ["orders"]),
    "None is filtered": ("path = None\nif get_unknown(): path = 'a'\nif path is not None: emit_name(path)", ["a"]),
    "None from a failed helper is no name": (
        "root = 'a' if get_unknown() else None\nemit_name(f'{root}/b' + root)",
        ["a/ba"],
    ),
    "variable is reassigned": ("path = 'a'\nemit_name(path)\npath = 'b'\nemit_name(path)", ["a", "b"]),
    "list is filled and then iterated": (
        "tables = []\ntables.append('a')\nif get_unknown(): tables.append('b')\nfor table in tables: emit_name(table)",
        ["a", "b"],
    ),
    "conditional append leaves the length unknown": (
        "errors = []\nif get_unknown(): errors.append(1)\nif not errors: emit_name('a')",
        ["a"],
    ),
    "continue and break": (
        "for name in 'abcd':\n  if name == 'a': continue\n  if name == 'c': break\n  emit_name(name)\n"
        "else: emit_name('z')",
        ["b"],
    ),
    "while with a counter": ("index = 0\nwhile index < 2:\n  emit_name(index)\n  index += 1", ["0", "1"]),
    "counter of an unknown loop": (
        "count = 0\nfor row in get_unknown(): count += 1\nif count > 9: emit_name('many')",
        ["many"],
    ),
    "second iteration": (
        "first = True\nfor row in get_unknown():\n  emit_name('a' if first else 'b')\n  first = False",
        ["a", "b"],
    ),
    "polling loop": ("while True:\n  if get_unknown(): break\n  emit_name('a')\nemit_name('b')", ["a", "b"]),
    "early return": (
        "def select(flag):\n  if flag: return 'a'\n  return 'b'\nemit_name(select(get_unknown()))\n"
        "emit_name(select(0) + 'x')",
        ["a", "b", "bx"],
    ),
    "uncalled function": ("def read_unused(): emit_name('a')", []),
    "closure and nonlocal": (
        "def make():\n  name = 'a'\n  def update():\n    nonlocal name\n    name += 'b'\n  update()\n"
        "  return lambda: name\nemit_name(make()())",
        ["ab"],
    ),
    "global": ("def set_up():\n  global root\n  root = 'a'\nset_up()\nemit_name(root)", ["a"]),
    "argument is mutated": ("def add(items): items.append('a')\nnames = []\nadd(names)\nemit_name(names[0])", ["a"]),
    "variadic arguments": (
        "def emit_parts(*parts, **named): emit_name(parts[1] + named['k'])\nemit_parts(*'ab', **{'k': 'c'})",
        ["bc"],
    ),
    "decorators": (
        "from tenacity import retry\ndef logged(function):\n  @functools.wraps(function)\n"
        "  def wrapper(*args): return function(*args)\n  return wrapper\n"
        "@retry(stop=3)\n@logged\ndef load(name): emit_name(name)\nload('a')",
        ["a"],
    ),
    "inheritance": (
        "class Base:\n  zone = 'raw'\n  def __init__(self, name): self.name = name\n"
        "  def run_job(self): emit_name(self.path)\n"
        "class Job(Base):\n  def __init__(self): super().__init__('a')\n"
        "  @property\n  def path(self): return f'{self.zone}/{self.name}'\nJob().run_job()",
        ["raw/a"],
    ),
    "dataclass and enumeration": (
        "import enum, dataclasses\nclass Zone(enum.Enum):\n  RAW = 'raw'\n"
        "@dataclasses.dataclass\nclass Table:\n  name: str\n  zone: Zone = Zone.RAW\n"
        "table = Table('a')\nemit_name(table.zone.value + table.name)",
        ["rawa"],
    ),
    "generator": (
        "def list_names():\n  yield 'a'\n  yield from ['b']\nfor name in list_names(): emit_name(name)",
        ["a", "b"],
    ),
    "context manager": (
        "import contextlib\n@contextlib.contextmanager\ndef audit():\n  yield 'a'\n  emit_name('log')\n"
        "with audit() as name: emit_name(name)",
        ["a", "log"],
    ),
    "thread pool": (
        "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor() as pool:\n"
        "  pool.map(emit_name, ['a'])\n  emit_name(pool.submit(lambda name: name, 'b').result())",
        ["a", "b"],
    ),
    "thread": ("import threading\nthreading.Thread(target=emit_name, args=('a',)).start()", ["a"]),
    "handler of a call that may fail": (
        "try: emit_name('a')\nexcept Exception: emit_name('b')\nfinally: emit_name('c')",
        ["a", "b", "c"],
    ),
    "handler of code that cannot fail": ("try: name = 'a'\nexcept Exception: name = 'b'\nemit_name(name)", ["a"]),
    "flag after a possible failure": (
        "exists = False\ntry:\n  get_unknown()\n  exists = True\nexcept: pass\nif not exists: emit_name('a')",
        ["a"],
    ),
    "definite failure": ("try:\n  {}['key']\n  emit_name('a')\nexcept KeyError: emit_name('b')", ["b"]),
    "match": ("match 'b':\n  case 'a': emit_name(1)\n  case 'b' | 'c': emit_name(2)\n  case _: emit_name(3)", ["2"]),
    "dispatch on an unknown key": ("emit_name({'x': 'a', 'y': 'b'}[get_unknown()])", ["a", "b"]),
    "exit": ("emit_name('a')\ndbutils.notebook.exit('done')\nemit_name('b')", ["a"]),
    "conditional exit": ("if get_unknown(): dbutils.notebook.exit('')\nemit_name('a')", ["a"]),
    "recursion on known values": (
        "def walk(depth):\n  if depth: walk(depth - 1)\n  emit_name(depth)\nwalk(3)",
        list("0123"),
    ),
    "sort and reverse": (
        "names = ['b', 'a']\nnames.sort()\nemit_name(names[0])\nnames.reverse()\nemit_name(names[0] * 2)",
        ["a", "bb"],
    ),
    "iterator is consumed": ("rows = iter(['header', 'a'])\nnext(rows)\nemit_name(list(rows)[0])", ["a"]),
    "deep copy": (
        "import copy\nbase = {'x': {'t': 'a'}}\ncopy.deepcopy(base)['x']['t'] = 'b'\nemit_name(base['x']['t'])",
        ["a"],
    ),
    "unmodelled argument": ("emit_name(re.sub('_', 'x', 'a_b_c', count=1))", ["<P>"]),
    "default of an option": (
        "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--t', default='a')\n"
        "parser.set_defaults(t='b')\nemit_name(parser.parse_args().t)",
        ["b"],
    ),
    "delimiter": (
        "import csv, io\nfor row in csv.DictReader(io.StringIO('a;b\\n1;2'), delimiter=';'): emit_name(row['b'])",
        ["2"],
    ),
    "shell lines and magics": ("x = 1\n!pip install thing\n%matplotlib inline\nemit_name('a')", ["a"]),
}


@pytest.mark.parametrize("name", CASES)
def test_statement_semantics(name):
    code, expected = CASES[name]
    assert get_emitted_names(code) == expected


def test_widget_takes_the_argument_then_the_default():
    code = "for name in 'ab':\n  dbutils.widgets.text(name, 'default')\n  emit_name(dbutils.widgets.get(name))"
    assert get_emitted_names(code, arguments={"a": 7}) == ["7", "default"]


def test_probe_for_a_widget_takes_one_path():
    code = "try: name = dbutils.widgets.get('name')\nexcept Exception: name = 'default'\nemit_name(name)"
    assert get_emitted_names(code) == ["default"]
    assert get_emitted_names(code, arguments={"name": "given"}) == ["given"]


def test_command_line_reaches_argv_and_argparse():
    code = """
        import sys, argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("zone")
        parser.add_argument("--table-name")
        parser.add_argument("--day", default="today")
        options = parser.parse_args()
        emit_name(f"{sys.argv[2]}/{options.zone}/{options.table_name}/{options.day}")
    """
    assert get_emitted_names(code, command_line=["--table-name", "a", "raw"]) == ["a/raw/a/today"]


def test_modules_of_the_repository_are_imported():
    files = {
        "src/shop/__init__.py": "",
        "src/shop/settings.py": "ZONE = 'raw'",
        "src/shop/utils.py": "from . import settings\ndef get_path(name): return f'{settings.ZONE}/{name}'",
        "jobs/utils.py": "NAME = 'a'",
    }
    code = "import shop.utils\nfrom utils import *\nemit_name(shop.utils.get_path(NAME))"
    assert get_emitted_names(code, files=files) == ["raw/a"]


def test_child_notebook_has_its_own_variables_and_returns_its_exit_value():
    files = {"jobs/child.py": "name = 'inner'\ndbutils.notebook.exit(dbutils.widgets.get('zone') + '/')"}
    code = "name = 'a'\nemit_name(dbutils.notebook.run('./child', 60, {'zone': 'raw'}) + name)"
    assert get_emitted_names(code, files=files) == ["raw/a"]


def test_run_magic_shares_variables_and_sets_widgets():
    files = {"lib/common.py": "root = dbutils.widgets.get('zone')"}
    assert run_cells('%run ../lib/common $zone="/raw"', "spark.read.csv(root)", files=files).reads == ["/raw"]


def test_run_multiple_runs_each_activity():
    files = {"jobs/child.py": "spark.table(dbutils.widgets.get('table'))"}
    code = "notebookutils.notebook.runMultiple({'activities': [{'path': 'child', 'args': {'table': t}} for t in 'ab']})"
    assert run_cells(code, files=files).reads == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import vendor\nvendor.publish(spark.table('a'))", "a DataFrame is passed to `vendor.publish`"),
        ("import vendor\nvendor.Job().start(spark)", "the Spark session is passed to `start`"),
        ("from pyspark.sql.functions import *\npublish(spark.table('a'))", "a DataFrame is passed to `publish`"),
        ("import numpy\nnumpy.loadtxt('/dbfs/mnt/a.csv')", "a storage path is passed to `loadtxt`"),
        ("spark.table('a').toPandas().to_hdf('/dbfs/mnt/a.h5')", "a storage path is passed to `to_hdf`"),
        ("spark.table('a').write.mode('append').mssql('dbo.a')", "the method `mssql`"),
        ("spark.read.format('bigquery').load('project.sales.orders')", "data source `bigquery`"),
        ("spark.sql('CREATE TEMPORARY VIEW a USING jdbc OPTIONS (dbtable 1)')", "over another database"),
        ("get_ipython().run_line_magic('run', './other')", "`run_line_magic` runs code"),
        ("!cp /dbfs/mnt/a /tmp", "a shell command accesses storage"),
        ("exec(input())", "`exec` runs code"),
        ("%r\nread.df(path)", "R code is not analyzed"),
        ("%sh\ncp /dbfs/mnt/a /tmp", "a shell command accesses storage"),
        ("def broken(:", "invalid Python syntax"),
        ("%run ./absent", "notebook ./absent is not in the repository"),
        ("dbutils.notebook.run(input(), 0)", "the name of a notebook is known only at run time"),
        ("spark.sql(input())", "a SQL statement is known only at run time"),
        ("spark.readStream.format('kafka').load()", "data source `kafka`"),
        ("import boto3\nboto3.client('s3')", "data client `boto3.client`"),
        ("raise ValueError()", "raises an exception on every path"),
    ],
)
def test_gap_costs_only_its_cell(code, expected):
    result = run_cells(code, "spark.table('later')")
    ((cause, position),) = result.effects.gaps
    assert expected in cause
    assert (position.file, position.cell) == ("jobs/main.py", 1)
    assert "later" in result.reads


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("emit_name('a' if type('x') is dict else 'b')", ["b"]),
        ("emit_name('a' if type([]) == list else 'b')", ["a"]),
        ("emit_name('a' if type(get_unknown()) in (str, int) else 'b')", ["a", "b"]),
        (
            "parts = ('x/a' if get_unknown() else 'y/b').split('/')\nparts.pop(0)\nemit_name('/'.join(parts))",
            ["a", "b"],
        ),
        ("root, name = ('a', 'x') if get_unknown() else ('b', None)\nemit_name(root + '/' + name)", ["a/x"]),
    ],
)
def test_impossible_combination_is_not_emitted(code, expected):
    assert get_emitted_names(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "class A:\n def __str__(self): return 'a'\nemit_name(f'{A()}')",
        "class A:\n def __getattr__(self, name): return name\nemit_name(A().a)",
        "class A:\n def __iter__(self): yield 'a'\nfor name in A(): emit_name(name)",
        "class A:\n def __new__(cls):\n  self = super().__new__(cls)\n  self.x = 'a'\n  return self\nemit_name(A().x)",
        "class A:\n @property\n def x(self): return self.y\n @x.setter\n def x(self, y): self.y = y.lower()\n"
        "instance = A()\ninstance.x = 'A'\nemit_name(instance.x)",
        "class A:\n def __init_subclass__(cls, name): emit_name(name)\nclass B(A, name='a'): pass",
        "class A: pass\nclass B(A): x = 'a'\nfor subclass in A.__subclasses__(): emit_name(subclass.x)",
        "@dataclasses.dataclass\nclass A: x: str = 'b'\nemit_name(dataclasses.replace(A(), x='a').x)",
        "import typing\nclass A(typing.NamedTuple): x: str\nemit_name(A('b')._replace(x='a')._asdict()['x'])",
        "import enum\nclass Zone(enum.StrEnum): A = enum.auto()\nemit_name(Zone.A)",
        "import pydantic\nclass A(pydantic.BaseModel): x: str = pydantic.Field('a')\nemit_name(A().x)",
        "from pyspark.sql import DataFrame\nDataFrame.save = lambda self, name: emit_name(name)\n"
        "spark.range(1).save('a')",
        "match ('x', 'a'):\n case ('y', _): emit_name('b')\n case ('x', name): emit_name(name)\n"
        " case _: emit_name('c')",
        "match {'x': 'a'}:\n case None: emit_name('b')\n case {'y': _}: emit_name('c')\n"
        " case {'x': name}: emit_name(name)",
    ],
)
def test_special_methods_and_patterns(code):
    assert get_emitted_names(code) == ["a"]


def test_method_of_an_unknown_object_is_a_gap_if_a_class_accesses_data_in_it():
    code = "class Job:\n def run_job(self): spark.table('a')\n def get_name(self): return 'a'"
    result = run_cells(code, "input().run_job()\ninput().get_name()")
    assert result.gaps == ["the object whose `run_job` is called is known only at run time"]


def test_module_is_imported_by_its_name():
    code = "import importlib\nemit_name(importlib.import_module('zones.' + 'raw').NAME)"
    assert get_emitted_names(code, files={"zones/raw.py": "NAME = 'a'"}) == ["a"]


def test_plain_scala_is_analyzed_and_stays_a_gap():
    code = """%scala
import org.apache.spark.sql.functions._
val root: String = "/mnt/" + // A comment.
  "raw"
def load_table(name: String): DataFrame = {
  spark.read.option("header", true)
    .csv(s"$root/${name}/")
}
def read_unused() = spark.table("never")
var orders = load_table("orders").filter($"total" === 1)
orders = orders.join(load_table("stock"), Seq("id"))
val ids = orders.map(row => row.id)
if (orders.count() > 0) { orders.write.mode(SaveMode.Overwrite).saveAsTable("gold.orders") }"""
    result = run_cells(code)
    assert result.transfers == {(("/mnt/raw/orders/", "/mnt/raw/stock/"), "gold.orders")}
    assert [transfer.position.line for transfer in result.effects.transfers] == [14]
    assert (len(result.reads), result.gaps) == (2, ["Scala code is analyzed only in part"])


def test_harmless_library_may_receive_a_dataframe():
    assert (
        run_cells("import logging, seaborn\nframe = spark.table('a')\nseaborn.heatmap(frame)\ndisplay(frame)").gaps
        == []
    )


def test_code_is_never_executed(tmp_path):
    marker = tmp_path / "marker"
    run_cells(
        f"open({str(marker)!r}, 'w').write('x')",
        f'import os\nos.mkdir({str(marker)!r})\neval(\'open("{marker}", "w")\')',
    )
    assert not marker.exists()
