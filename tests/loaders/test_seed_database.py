import os
import random
import re

import pytest

from flowx_rules.languages.sql.catalog import Match, SqlCatalog
from flowx_rules.languages.sql.index import DefinitionIndex
from flowx_rules.languages.sql.sqlcmd import SqlScript
from flowx_rules.loaders import limits
from flowx_rules.loaders.seeds.database import SeedDatabase, query_statement_rows
from flowx_rules.loaders.seeds.results import SeedBudget, SeedLimitError, UnsupportedSqlError
from flowx_rules.loaders.seeds.sandbox import Sandbox
from flowx_rules.symbolic.slots import SLOT, make_slot

UNKNOWN = make_slot("parameter")
TABLE = """CREATE TABLE cfg.entities (
    id int IDENTITY(10, 5) PRIMARY KEY, name sysname NOT NULL, area varchar(9) NULL,
    enabled bit NOT NULL CONSTRAINT d DEFAULT ((1)), CONSTRAINT u UNIQUE (name))
GO
"""
SEEDS = """INSERT INTO cfg.entities (name, area, enabled)
VALUES (N'Orders', 'sales', 1), ('Stock', 'store', '0'), ('Towns', NULL, 'true')
GO
CREATE TABLE cfg.areas (area varchar(9), root varchar(20))
INSERT cfg.areas VALUES ('Sales', 'raw/s'), ('store', 'raw/t')
GO
"""
UPSERT = """CREATE PROC cfg.add_entity @name sysname, @enabled bit = 1, @id int = NULL OUTPUT AS
BEGIN
    IF EXISTS (SELECT 1 FROM entities WHERE name = @name)
        UPDATE entities SET enabled = @enabled WHERE name = @name
    ELSE INSERT INTO entities (name, enabled) OUTPUT inserted.id VALUES (@name, @enabled)
    SET @id = SCOPE_IDENTITY()
END
GO
"""
FUZZ_TOKEN = re.compile(r"(?:'[^']*'|[\w@#]+|.)\s*", re.DOTALL)
ENABLED_NAMES = "SELECT name FROM cfg.entities WHERE enabled = 1"


def make_database(files, dialect="tsql"):
    files = {"deploy.sql": files} if isinstance(files, str) else files
    scripts = {}
    for path, text in files.items():
        scripts[path] = SqlScript(path, text.__str__, resolve_include=lambda _, name: scripts.get(name))
    index = DefinitionIndex(scripts.values(), dialect)
    catalog = SqlCatalog(dialect, index.find_candidates, lambda candidates, *_: Match(candidates[-1]))
    return SeedDatabase(catalog, list(scripts.values()), dialect)


def render_rows(seed_rows):
    """Return each row as `cell|cell`, with `?` for a slot."""
    return seed_rows and [SLOT.sub("?", "|".join(map(str, row))) for row in seed_rows.rows]


def query_rows(files, query=ENABLED_NAMES, dialect="tsql"):
    return render_rows(make_database(files, dialect).query_rows(query))


SEED_SCRIPTS = [
    "-- Rows to insert\nINSERT cfg.entities (name) VALUES ('a'), ('b')",
    UPSERT + "-- Now exec\nEXEC cfg.add_entity 'a' -- and exec\nEXEC cfg.add_entity 'b'",
    "INSERT cfg.entities (name) VALUES ('a'), (N'b')",
    "INSERT INTO [cfg].[Entities] VALUES ('a', NULL, DEFAULT), (LOWER('B'), 'x', 1), ('c', 'x', -0)",
    "INSERT INTO cfg.entities SELECT 'a', '', '1' UNION ALL SELECT 'b', '', 1",
    "INSERT cfg.entities (name) SELECT v.n FROM (VALUES ('a'), ('b')) v(n)",
    "WITH s(n) AS (SELECT 'a' UNION SELECT 'b') INSERT cfg.entities (name) SELECT n FROM s",
    "DECLARE @t TABLE (n sysname); INSERT @t VALUES ('a'), ('b'); INSERT cfg.entities (name) SELECT n FROM @t",
    "SELECT 'a' AS n INTO #t INSERT #t VALUES ('b') INSERT cfg.entities (name) SELECT t.n FROM #t t",
    """INSERT cfg.entities (name, enabled) VALUES ('a', 0), ('old', 1);
        MERGE cfg.entities AS t USING (VALUES ('a', 1), ('b', 1)) AS s (name, enabled) ON t.name = s.name
        WHEN MATCHED THEN UPDATE SET t.enabled = s.enabled
        WHEN NOT MATCHED BY TARGET THEN INSERT (name, enabled) VALUES (s.name, s.enabled)
        WHEN NOT MATCHED BY SOURCE THEN DELETE OUTPUT $action, inserted.name;""",
    UPSERT + "EXEC cfg.add_entity a; EXEC cfg.add_entity @name = 'b', @enabled = 0; EXECUTE cfg.add_entity \"b\"",
    """DECLARE @rows nvarchar(max) =
        N'[{"Name": "a", "s": {"on": true}}, {"Name": "b", "s": {"on": 1}}, {"Name": "c"}]';
        INSERT cfg.entities (name, area, enabled)
        SELECT * FROM OPENJSON(@rows) WITH ([Name] [varchar](max), s nvarchar(max) AS JSON, enabled bit '$.s.on')""",
    "DECLARE @n int = 97 WHILE @n < 99 BEGIN INSERT cfg.entities (name) VALUES (CHAR(@n)) SET @n += 1 END",
    "INSERT cfg.entities (name) VALUES ('a'), ('b'), ('c') DELETE e FROM cfg.entities e WHERE e.name > 'b'",
    """INSERT cfg.entities (name, enabled) VALUES ('a', 0), ('b', 0), ('c', 0)
        UPDATE e SET enabled = 1 FROM cfg.entities e JOIN (VALUES ('a'), ('b')) v(n) ON v.n = e.name""",
    "INSERT cfg.entities (name) VALUES ('x') TRUNCATE TABLE cfg.entities "
    "EXEC('INSERT cfg.entities (name) VALUES (''a''), (''b'')')",
    ":setvar Env prod\nIF '$(Env)' = 'dev' INSERT cfg.entities (name) VALUES ('x') "
    "ELSE INSERT cfg.entities (name) VALUES ('a'), ('b')",
    "IF '$(Env)' = 'dev' INSERT cfg.entities (name) VALUES ('a') ELSE INSERT cfg.entities (name) VALUES ('b')",
]


@pytest.mark.parametrize("script", SEED_SCRIPTS)
def test_seed_statement_inserts_rows(script):
    assert query_rows(TABLE + script) == ["a", "b"]


QUERIES = [
    ("SELECT id, name AS n FROM cfg.entities WITH (NOLOCK) WHERE name = 'ORDERS '", ["10|Orders"]),
    ("SELECT TOP 1 name FROM cfg.entities ORDER BY id DESC", ["Towns"]),
    (
        "SELECT p = root + '/' + LOWER(name) FROM cfg.entities e JOIN cfg.areas a ON a.area = e.area AND enabled = 1",
        ["raw/s/orders"],
    ),
    (
        "SELECT name, ISNULL(root, '-') FROM cfg.entities e LEFT JOIN cfg.areas a ON a.area = e.area WHERE id > '10'",
        ["Stock|raw/t", "Towns|-"],
    ),
    ("SELECT name FROM cfg.entities WHERE area NOT IN ('sales') OR name LIKE '[o]r_e%'", ["Orders", "Stock"]),
    ("SELECT name FROM cfg.entities WHERE area IN (SELECT area FROM cfg.areas WHERE root LIKE '%t')", ["Stock"]),
    (
        "SELECT CASE enabled WHEN 1 THEN 'on' ELSE 'off' END, COUNT(*) FROM cfg.entities GROUP BY enabled",
        ["off|1", "on|2"],
    ),
    ("SELECT STRING_AGG(QUOTENAME(name), ',') FROM cfg.entities WHERE id BETWEEN 10 AND 15", ["[Orders],[Stock]"]),
    (
        "SELECT name FROM (SELECT name, ROW_NUMBER() OVER (ORDER BY id) n FROM cfg.entities) x WHERE n = 2",
        ["Stock"],
    ),
    (
        "SELECT CONCAT(name, '_', CAST(id AS varchar(9)), FORMAT(GETDATE(), '/yyyy/MM')) FROM "
        "cfg.entities WHERE id = 10",
        ["Orders_10/?/?"],
    ),
    (
        "SELECT name + CONVERT(char(6), DATEADD(day, -1, GETDATE()), 112) FROM cfg.entities WHERE id = 10",
        ["Orders??"],
    ),
    (
        "DECLARE @a sysname; SELECT @a = area FROM cfg.entities WHERE id = 15; SELECT root FROM "
        "cfg.areas WHERE area = @a",
        ["raw/t"],
    ),
    ("(SELECT 'a' AS name) UNION ALL (SELECT 'b')", ["a", "b"]),
    ("SELECT name FROM cfg.entities WHERE name = 'missing'", None),
    ("SELECT name FROM dbo.entities", None),
    ("SELECT (SELECT name AS n FROM cfg.entities WHERE id = 10 FOR JSON PATH) AS list", ['[{"n":"Orders"}]']),
    (
        "DECLARE @id int = (SELECT MAX(id) FROM cfg.entities) SELECT name FROM cfg.entities WHERE id = @id",
        ["Towns"],
    ),
    (
        "DECLARE @t TABLE (n sysname) INSERT @t EXEC('SELECT root FROM cfg.areas') "
        "SELECT n FROM @t JOIN cfg.areas ON root = n",
        ["raw/s", "raw/t"],
    ),
    ("SELECT name FROM cfg.entities FOR XML PATH", None),
    ("SELECT PARSENAME('[a.b].c', 2), LEN(root) + 1 FROM cfg.areas", ["a.b|6"]),
    ("SELECT value FROM STRING_SPLIT('a,b', ',')", ["a", "b"]),
    ("SELECT s.value FROM cfg.areas a CROSS APPLY STRING_SPLIT(a.root, '/') s", ["raw", "s", "t"]),
    ("SELECT area, j.value FROM cfg.areas OUTER APPLY OPENJSON(NULL) j", ["Sales|None", "store|None"]),
    ("""SELECT JSON_VALUE('{"a": [{"b": 1}]}', '$.a[0].b') FROM cfg.areas""", ["1"]),
    (f"SELECT name FROM cfg.entities WHERE enabled = 1 {UNKNOWN}", None),
]


@pytest.mark.parametrize(("query", "expected"), QUERIES)
def test_query_is_applied_to_seed_rows(query, expected):
    assert query_rows(TABLE + SEEDS, query) == expected


@pytest.mark.parametrize(
    "condition",
    [
        f"name = '{UNKNOWN}'",
        f"id = {UNKNOWN}",
        f"NOT (name = '{UNKNOWN}')",
        f"name NOT IN ('{UNKNOWN}')",
        f"name NOT IN (SELECT name FROM cfg.entities WHERE name = '{UNKNOWN}')",
        "id = @undeclared",
        "added_later > GETDATE()",
        "HASHBYTES('md5', name) = 0x01",
        "dbo.undefined(name) = 1",
        "NOT EXISTS (SELECT 1 FROM log.runs r WHERE r.name = e.name)",
        "name NOT IN (SELECT name FROM log.runs)",
        "id > (SELECT MAX(last_id) FROM log.runs)",
        f"name IN (SELECT value FROM STRING_SPLIT('{UNKNOWN}', ','))",
    ],
)
def test_undecidable_condition_keeps_its_rows(condition):
    query = f"SELECT TOP 1 name FROM cfg.entities e WHERE enabled = 1 AND {condition}"
    assert query_rows(TABLE + SEEDS, query) == ["Orders", "Towns"]


def test_join_with_a_run_time_table_keeps_rows():
    query = "SELECT e.name, w.last_id FROM cfg.entities e JOIN log.marks w ON w.name = e.name WHERE enabled = 1"
    assert query_rows(TABLE + SEEDS, query) == ["Orders|?", "Towns|?"]


@pytest.mark.parametrize(("bound", "expected"), [("2022", ["2020", "2021", "2022"]), (UNKNOWN, None)])
def test_recursion_with_an_unknown_bound_is_unresolved(bound, expected):
    query = f"WITH years(y) AS (SELECT 2020 UNION ALL SELECT y + 1 FROM years WHERE y < {bound}) SELECT y FROM years"
    assert query_rows("", query) == expected


def test_undecidable_case_gives_a_slot():
    query = f"SELECT name, CASE WHEN id = {UNKNOWN} THEN 'a' ELSE 'b' END FROM cfg.entities WHERE id = 10"
    assert query_rows(TABLE + SEEDS, query) == ["Orders|?"]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT cfg.entities (name) SELECT name FROM sys.tables",
        "INSERT cfg.entities (name) EXEC dbo.list_names",
        "BULK INSERT cfg.entities FROM 'a.csv'",
        "INSERT cfg.entities (name) VALUES ('too', 'many')",
    ],
)
def test_rows_that_cannot_be_computed_leave_an_unknown_row(statement):
    assert query_rows(TABLE + SEEDS + statement) == ["Orders", "Towns", "?"]


def test_script_with_a_syntax_error_leaves_an_unknown_row():
    assert query_rows({"1.sql": TABLE + SEEDS, "2.sql": "INSERT cfg.entities (name) VALUES ('a"}) == [
        "Orders",
        "Towns",
        "?",
    ]


def test_procedure_returns_its_select_through_views_and_functions():
    routines = """CREATE VIEW cfg.active (entity, zone) AS SELECT name, area FROM entities WHERE enabled = 1
    GO
    CREATE FUNCTION cfg.get_root (@area sysname) RETURNS sysname AS
    BEGIN DECLARE @root sysname; SELECT @root = root FROM cfg.areas WHERE area = @area; RETURN @root END
    GO
    CREATE PROCEDURE cfg.list @zone sysname = 'sales' AS
    BEGIN
        INSERT cfg.entities (name, area) VALUES ('at run time', 'sales')
        IF @zone = 'none' BEGIN SELECT 'nothing' AS entity, '' AS root; RETURN END
        SELECT entity, cfg.get_root(zone) AS root FROM active WHERE zone = @zone
    END"""
    database = make_database({"deploy.sql": TABLE + SEEDS, "routines.sql": routines})
    seed_rows = database.call_procedure("[cfg].[list]", {})
    assert (seed_rows.build_records(), seed_rows.files) == ([{"entity": "Orders", "root": "raw/s"}], ("deploy.sql",))
    assert render_rows(database.call_procedure("cfg.list", {"Zone": UNKNOWN})) == ["nothing|", "Orders|raw/s"]
    assert render_rows(database.query_rows("EXEC cfg.list 'SALES'")) == ["Orders|raw/s"]


def test_inline_function_gets_its_arguments():
    function = (
        "CREATE FUNCTION cfg.named (@on bit) RETURNS TABLE AS RETURN (SELECT name FROM entities WHERE enabled = @on);"
    )
    assert query_rows(TABLE + SEEDS + function, "SELECT f.name FROM cfg.named(1 - 1) f") == ["Stock"]


def test_table_that_only_a_seed_script_reads_is_filled_too():
    script = "INSERT cfg.paths (path) SELECT root + '/x' FROM cfg.areas"
    assert query_rows({"1.sql": TABLE + SEEDS, "2.sql": script}, "SELECT * FROM cfg.paths") == ["raw/s/x", "raw/t/x"]


def test_included_script_runs_once_and_test_data_is_ignored():
    files = {
        "table.sql": TABLE + UPSERT,
        "rows.sql": "DECLARE @id int EXEC cfg.add_entity 'a', DEFAULT, @id OUTPUT INSERT "
        "cfg.entities (name) VALUES (@id)",
        "PostDeployment.sql": ":r rows.sql",
        "tests/rows.sql": "INSERT cfg.entities (name) VALUES ('test')",
    }
    assert query_rows(files, "SELECT id, name FROM cfg.entities") == ["10|a", "15|10"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [("V2__drop.sql", ["b"]), ("scratch.sql", ["a", "b"]), ("V9_cleanup.sql", ["a", "b"]), ("x/V2.sql", ["a", "b"])],
)
def test_only_an_ordered_script_removes_the_rows_of_another(path, expected):
    files = {
        "V1__init.sql": TABLE + "INSERT cfg.entities (name) VALUES ('a')",
        path: "DELETE FROM cfg.entities INSERT cfg.entities (name) VALUES ('b')",
    }
    assert query_rows(files) == expected


def test_later_column_and_default_are_applied():
    script = """CREATE TABLE t (name sysname, zone sysname NOT NULL)
    ALTER TABLE t ADD CONSTRAINT d DEFAULT ('raw') FOR zone
    INSERT t (name) VALUES ('a')
    ALTER TABLE t ADD enabled bit NOT NULL DEFAULT 1"""
    assert query_rows(script, "SELECT * FROM t") == ["a|raw|1"]


def test_standard_dialect_is_read():
    script = "CREATE TABLE t (name text, enabled boolean); INSERT INTO t VALUES ('a', true), ('b', false);"
    assert query_rows(script, "SELECT name || '.csv' FROM t WHERE enabled", "postgres") == ["a.csv"]


def test_spark_statements_are_applied_in_order():
    statements = [
        ("setup.py", "CREATE OR REPLACE TABLE main.cfg.`sources` (name STRING, enabled BOOLEAN) USING DELTA"),
        ("setup.py", "INSERT INTO cfg.sources VALUES ('old', true)"),
        ("setup.py", "INSERT OVERWRITE TABLE cfg.sources VALUES ('a', true), (\"b\", false)"),
        ("more.py", "INSERT INTO cfg.sources SELECT 'c', true"),
    ]
    seed_rows = query_statement_rows(statements, "SELECT concat(name, '.csv') FROM cfg.sources WHERE enabled = true")
    assert (render_rows(seed_rows), seed_rows.files) == (["a.csv", "c.csv"], ("more.py", "setup.py"))


def test_credential_is_hidden_under_any_alias():
    script = """INSERT logins (name, password) VALUES ('a', 'canary1')
    INSERT settings (setting_name, setting_value) VALUES ('ApiKey', 'canary2'), ('Zone', 'raw')"""
    query = "SELECT name + password, setting_value FROM logins, settings"
    assert query_rows(script, query) == ["a?|?", "a?|raw"]


@pytest.mark.parametrize(
    "script",
    [
        "DECLARE @dbPassword sysname = 'canary' INSERT t (name) VALUES ('a' + @dbPassword)",
        "CREATE PROC p @Password sysname AS INSERT t (name) VALUES ('a' + @Password)\nGO\nEXEC p 'canary'",
        "INSERT t (name) SELECT 'a' + password FROM (VALUES (N'canary')) v(password)",
        "INSERT t (name) SELECT 'a' + ApiKey FROM (SELECT 'canary' AS ApiKey) v",
        """INSERT t (name) VALUES ('a' + JSON_VALUE('{"password": "canary"}', '$.password'))""",
    ],
)
def test_credential_is_hidden_where_it_enters_a_script(script):
    assert query_rows(script, "SELECT name FROM t") == ["a?"]


def test_large_join_uses_an_index(monkeypatch):
    rows = ", ".join(f"({index}, 'n{index}')" for index in range(2000))
    script = f"INSERT a (id, name) VALUES {rows} INSERT b (id, path) VALUES {rows}"
    monkeypatch.setattr(limits, "SEED_STEPS", 300_000)
    assert len(query_rows(script, "SELECT name, path FROM a JOIN b ON a.id = b.id")) == 2000


def test_unrelated_statements_are_not_applied():
    script = "INSERT cfg.numbers (n) VALUES (1)\nWHILE 1 = 1 UPDATE e SET n = 2 FROM cfg.numbers e -- insert where"
    files = {"1.sql": TABLE + SEEDS, "2.sql": script}
    assert query_rows(files, "SELECT name FROM cfg.entities e WHERE enabled = 1") == ["Orders", "Towns"]


def test_query_for_each_row_uses_an_index(monkeypatch):
    rows = ", ".join(f"({index}, 'N{index}')" for index in range(2000))
    procedure = "CREATE PROC p @name sysname AS SELECT id FROM a WHERE name = @name\nGO\n"
    database = make_database(f"{procedure}INSERT a (id, name) VALUES {rows}")
    monkeypatch.setattr(limits, "SEED_STEPS", 150_000)
    for index in range(50):
        assert database.query_rows(f"SELECT name FROM a WHERE id = '{index}'").rows == [(f"N{index}",)]
        assert database.call_procedure("p", {"name": f"n{index}"}).rows == [(index,)]
    assert len(database.call_procedure("p", {"name": UNKNOWN}).rows) == 2000


@pytest.mark.parametrize(
    ("script", "query"),
    [
        ("WHILE 1 = 1 SET NOCOUNT ON", ENABLED_NAMES),
        ("CREATE PROC p AS INSERT cfg.entities (name) VALUES ('a') EXEC p\nGO\nEXEC p", ENABLED_NAMES),
        ("", "WITH r(n) AS (SELECT id FROM cfg.entities UNION ALL SELECT n FROM r) SELECT COUNT(*) FROM r"),
    ],
)
def test_unbounded_code_exceeds_a_limit(monkeypatch, script, query):
    monkeypatch.setattr(limits, "SEED_STEPS", 50_000)
    monkeypatch.setattr(limits, "SEED_STATEMENTS", 500)
    with pytest.raises(SeedLimitError, match="limit"):
        query_rows(TABLE + SEEDS + script, query)


@pytest.mark.parametrize(
    "sql", ["ATTACH ':memory:' AS other", "PRAGMA max_page_count = 1", "CREATE TABLE t (a)", "SELECT zeroblob(9)"]
)
def test_sandbox_denies_everything_but_queries(sql):
    with pytest.raises(UnsupportedSqlError, match="not authorized"):
        Sandbox(str, SeedBudget()).run_query(sql, {})


def mutate_text(text, rng):
    """Replace a few tokens of `text` with tokens of the other samples."""
    tokens = FUZZ_TOKEN.findall(text)
    for _ in range(rng.randrange(3)):
        donor = FUZZ_TOKEN.findall(rng.choice(SEED_SCRIPTS) + rng.choice(QUERIES)[0])
        tokens[rng.randrange(len(tokens))] = rng.choice([*donor, "", UNKNOWN, "9" * 30, "1e999", "\0", "NULL"])
    return "".join(tokens)


def test_mutated_scripts_raise_no_other_error(monkeypatch):
    monkeypatch.setattr(limits, "SEED_STATEMENTS", 300)
    outcomes = set()
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", "100"))):
        rng = random.Random(seed)
        script = mutate_text(TABLE + SEEDS, rng) + mutate_text(rng.choice(SEED_SCRIPTS), rng)
        try:
            outcomes.add(bool(query_rows(script, mutate_text(rng.choice(QUERIES)[0], rng))))
        except SeedLimitError:
            continue
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    assert outcomes == {True, False}
