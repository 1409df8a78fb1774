import random

import pytest
from sqlglot import exp
from sqlglot.lineage import lineage

from flowx_rules.languages.sql_columns import SqlSession, analyze_expression, analyze_statement, limits
from flowx_rules.symbolic.columns import create_table_columns
from flowx_rules.symbolic.slots import make_slot

SCHEMAS = {"orders": ("id", "customer_id", "amount"), "customers": ("id", "name"), "target": ("x", "y")}


def resolve_table(name):
    return create_table_columns(".".join(name), SCHEMAS.get(name[-1], ()))


def format_dependencies(dependencies):
    names = {f"{item.source}.{item.column}{'?' if item.is_candidate else ''}" for item in dependencies}
    return " ".join(sorted(names))


def format_columns(column_set):
    return {column.name: format_dependencies(column.dependencies) for column in column_set.columns}


def execute_script(text, dialect="tsql"):
    session = SqlSession()
    outputs = [session.execute_statement(statement, dialect, resolve_table) for statement in text.split(";")]
    assert [output.error for output in outputs if output.error] == []
    return outputs[-1]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select a, B = b + c, 1 as one, 'q' = d from t", {"a": "t.a", "B": "t.b t.c", "one": "", "q": "t.d"}),
        ("select * from t", {"*": "t.*"}),
        ("select c.*, z from customers c, t", {"id": "customers.id", "name": "customers.name", "z": "t.z"}),
        ("select a, u.b from t, u", {"a": "t.a? u.a?", "b": "u.b"}),
        ("select added from orders", {"added": "orders.added"}),
        ("select dbo.t.a, stg.t.b from dbo.t, stg.t", {"a": "dbo.t.a", "b": "stg.t.b"}),
        ("with c(n) as (select a from t) select n from c union select b from u", {"n": "t.a u.b"}),
        ("select a from (select * from t union all select * from u) s", {"a": "t.a u.a"}),
        ("select a from t except select b from u", {"a": "t.a"}),
        ("select (select max(b) from u where u.k = t.k) m, count(*) n from t", {"m": "u.b", "n": ""}),
        ("select case when a = 1 then b end c from t", {"c": "t.a t.b"}),
        ("select sum(a) over (partition by b) s from t", {"s": "t.a t.b"}),
        ("select dateadd(dd, 1, a) d, t.doc.value('x', 'int') v from t", {"d": "t.a", "v": "t.doc"}),
        ("select (select a from t for xml path(''), type).value('.', 'int') v", {"v": "t.a"}),
        (f"select top {make_slot('n')} a from t where b = 1 {make_slot('clause')}", {"a": "t.a"}),
        ("select x from t cross apply openjson(t.j) with (x int '$.x')", {"x": "t.j"}),
        ("select s.value from t cross apply string_split(t.tags, ',') s", {"value": "t.tags"}),
        ("select k.y from t outer apply (select top 1 y = t.a + u.b from u) k", {"y": "t.a u.b"}),
        ("select v.n from t cross apply (values (t.a), (t.b)) v(n)", {"n": "t.a t.b"}),
        ("select * from (select a, b, c from t) p pivot (sum(a) for b in ([x])) v", {"c": "t.c", "x": "t.a t.b"}),
        ("select v, n from t unpivot (v for n in (a, b)) u", {"v": "t.a t.b", "n": ""}),
        ("select * from openrowset(bulk 'A/b', format = 'csv') with (a int) r", {"a": "openrowset.A/b.a"}),
        ("select b.x from t join (u a join v b on a.k = b.k) on t.k = a.k", {"x": "v.x"}),
        (
            "with r as (select a, b from t union all select b, u.c from r join u on u.k = r.a) select a from r",
            {"a": "t.a t.b u.c"},
        ),
    ],
)
def test_tsql_query_columns(query, expected):
    assert format_columns(execute_script(query).result) == expected


@pytest.mark.parametrize(
    ("dialect", "query", "expected"),
    [
        ("spark", "select s.a.b, c[0].d from t s", {"b": "t.a.b", "d": "t.c.d"}),
        ("spark", "select x.k from t lateral view explode(items) e as x", {"k": "t.items.k"}),
        ("spark", "select explode(m) as (k, v) from t", {"k": "t.m", "v": "t.m"}),
        ("spark", "select s.b from (select struct(a, c as b) s from t)", {"b": "t.c"}),
        ("spark", "select transform(a, x -> x + b) r, cast(c as int) from t", {"r": "t.a t.b", "c": "t.c"}),
        ("spark", "select a + 1 as b, b * 2 as c from t", {"b": "t.a", "c": "t.a"}),
        ("spark", "select id from t full join u using (id)", {"id": "t.id u.id"}),
        ("spark", "select a from t left anti join u on t.k = u.k", {"a": "t.a"}),
        ("spark", "select a from parquet.`/mnt/Raw`", {"a": "parquet./mnt/Raw.a"}),
        ("databricks", "select * except (id) from customers", {"name": "customers.name"}),
        ("snowflake", "select f.value:a x from t, lateral flatten(input => t.v) f", {"x": "T.v"}),
        ("postgres", "select x from t, unnest(t.b) u(x)", {"x": "t.b"}),
        ("oracle", "select rownum n, s.nextval k, a from t", {"n": "", "k": "", "a": "T.a"}),
        ("generic", "select top 1 [a] from [t]", {"a": "t.a"}),
        ("tsql", "select a from t where ?AdfDynamicRangePartitionCondition", {"a": "t.a"}),
        ("tsql", "update t set b = 1 output inserted.a", {"a": "t.a"}),
        ("db2", "select a from t", {"a": "T.a"}),
    ],
)
def test_dialect_query_columns(dialect, query, expected):
    assert format_columns(execute_script(query, dialect).result) == expected


@pytest.mark.parametrize(
    ("dialect", "script", "table", "expected"),
    [
        ("tsql", "insert into w (p, q) select a, b from t", "w", {"p": "t.a", "q": "t.b"}),
        ("tsql", "insert target select a, b from t", "target", {"x": "t.a", "y": "t.b"}),
        ("tsql", "insert w (p, q) select *, b from t", "w", {"p": "t.p?", "q": "t.b"}),
        ("tsql", "insert w select * from t", "w", {"*": "t.*"}),
        ("tsql", "select a into w from t union select b from u", "w", {"a": "t.a u.b"}),
        ("tsql", "create view w (p) as select a from t", "w", {"p": "t.a"}),
        (
            "tsql",
            "update o set o.p = s.a, q += 1 from dw.w o join s on o.k = s.k",
            "dw.w",
            {"p": "s.a", "q": "dw.w.q? s.q?"},
        ),
        ("tsql", "update w set p = s.a from s where w.k = s.k", "w", {"p": "s.a"}),
        ("tsql", "with c as (select * from w) update c set p = q", "w", {"p": "w.q"}),
        (
            "tsql",
            "merge w using s on w.k = s.k when matched then update set p = s.a"
            " when not matched then insert (k, p) values (k, b) output $action",
            "w",
            {"p": "s.a s.b", "k": "s.k"},
        ),
        ("tsql", "update top (1) w with (rowlock) set p = q", "w", {"p": "w.q"}),
        ("tsql", "insert w with (tablock) (p) select a from t", "w", {"p": "t.a"}),
        ("tsql", "create table w with (clustered columnstore index) as select a from t", "w", {"a": "t.a"}),
        (
            "tsql",
            "create table w (p int, [check] as p, primary key clustered (p)) with (heap)",
            "w",
            {"p": "", "check": ""},
        ),
        ("tsql", "select a from t; insert w (p)", "w", {"p": "t.a"}),
        ("tsql", "update t set a = 1 output inserted.b into dw.w (p) where k = 1", "dw.w", {"p": "t.b"}),
        (
            "tsql",
            "insert w (p) select b from (merge w using s on w.k = s.k when matched then update set q = 0"
            " output $action, s.b) as changes (kind, b) where kind = 'UPDATE'",
            "w",
            {"p": "s.b"},
        ),
        ("tsql", "delete t output deleted.a, deleted.b into target", "target", {"x": "t.a", "y": "t.b"}),
        (
            "tsql",
            "select a, k into #s from t; update s set a = u.b from #s s join u on s.k = u.k;"
            "insert w (p) select a from #s",
            "w",
            {"p": "t.a u.b"},
        ),
        (
            "tsql",
            "declare @s table (n int identity, c int); insert @s select a from t; insert w (p, q) select * from @s",
            "w",
            {"p": "", "q": "t.a"},
        ),
        (
            "tsql",
            "declare @a int = (select max(a) from t); select @b = b from u; set @c = @b;"
            "insert w (p, q) values (@a, @c)",
            "w",
            {"p": "t.a", "q": "u.b"},
        ),
        ("spark", "create temp view v as select a b from t; create table w as select b from v", "w", {"b": "t.a"}),
        ("spark", "insert overwrite table target partition (y = 1) select a from t", "target", {"x": "t.a", "y": ""}),
        ("spark", "merge into w using s on w.k = s.k when matched then update set *", "w", {"*": "s.*"}),
        ("mysql", "update t join w on t.k = w.k set w.p = t.a", "w", {"p": "t.a"}),
        (
            "postgres",
            "insert into w (p, q) select a, b from t on conflict (p) do update set q = excluded.p",
            "w",
            {"p": "t.a", "q": "t.a t.b"},
        ),
        ("oracle", "update w set (p, q) = (select a, b from t)", "W", {"p": "T.a", "q": "T.b"}),
        ("oracle", "insert all into w (p) values (a) select a from t", "W", {"p": "T.a"}),
    ],
)
def test_written_columns(dialect, script, table, expected):
    write = execute_script(script, dialect).writes[-1]
    assert (".".join(write.name), format_columns(write.columns)) == (table, expected)


def test_keys_are_indirect_dependencies():
    query = """select t.a, sum(u.b) total from t join u on t.k = u.k where exists (select 1 from v where v.f = 1)
        group by t.a order by total"""
    indirect = {(f"{item.source}.{item.column}", item.transformation) for item in execute_script(query).result.indirect}
    assert indirect == {("t.k", "join"), ("u.k", "join"), ("v.f", "filter"), ("t.a", "group_by"), ("u.b", "sort")}


def test_transformation_types_compose_through_subqueries():
    result = execute_script("select a, iif(c = 1, s, b) r from (select a, b, c, sum(d) s from t) q").result
    types = {item.column: item.transformation for column in result.columns for item in column.dependencies}
    assert types == {"a": "identity", "b": "transformation", "c": "conditional", "d": "aggregation"}


@pytest.mark.parametrize(
    ("dialect", "literal"),
    [("tsql", "N'hunter2'"), ("tsql", "4242"), ("tsql", "0x4242"), ("spark", '"hunter2"'), ("postgres", "$$hunter2$$")],
)
def test_literals_and_comments_are_masked(dialect, literal):
    (column,) = execute_script(f"select coalesce(a, /* hunter2 */ {literal}) b from t", dialect).result.columns
    assert column.expression == "COALESCE(a, ?)"


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("select 'hunter2' from", "cannot be parsed"),
        ("select " + "(" * 3000 + "a" + ")" * 3000, "SQL statement"),
        ("select '" + "a" * limits.STATEMENT_LENGTH + "'", "exceeds the limit"),
        (f"select {make_slot('columns')} from t", "only at run time"),
        ("select *, * from (" * 16 + "select a from t" + ") s" * 16, "20,000 columns"),
        ("select a from t" + ", t" * (limits.JOINS + 1), "300 joins"),
        ("select a from dbo.f(1)", "table function `f`"),
        ("select b from (select a from t) s", "no input has the column `b`"),
    ],
    ids=lambda text: text[:20],
)
def test_unknown_column_is_a_gap(query, reason):
    (column,) = analyze_statement(query, "tsql", resolve_table).result.columns
    assert reason in column.gap
    assert not column.dependencies


def test_long_union_exceeds_no_recursion_limit():
    query = " union all ".join(f"select a from t{index}" for index in range(1500))
    assert len(execute_script(query).result.columns[0].dependencies) == 1500


def test_expression_resolves_against_given_columns():
    columns = resolve_table(("customers",)).copy_with_qualifier("c")
    assert format_columns(analyze_expression("upper(c.name) as n", "spark", columns)) == {"n": "customers.name"}
    assert analyze_expression("upper(", "spark", columns).columns[0].gap


def generate_query(generator, depth):
    """Return a random query with the columns `a` and `b`."""
    if depth == 0:
        table = generator.choice(list(SCHEMAS))
        return "select {} as a, {} as b from {}".format(*generator.sample(SCHEMAS[table], 2), table)
    left, right = (generate_query(generator, generator.randrange(depth)) for _ in range(2))
    first, second, third = (generator.choice(["l.a", "l.b", "r.a", "r.b"]) for _ in range(3))
    projection = f"{first} as a, case when {second} > 0 then {third} end as b"
    return generator.choice(
        [
            f"select {projection} from ({left}) l join ({right}) r on l.a = r.a",
            f"select * from (with c{depth} as ({left}) select {projection} from c{depth} l, ({right}) r) q",
            f"select b as a, a as b from ({left}) l union all select * from ({right}) r",
        ]
    )


def test_agrees_with_the_lineage_of_the_sqlglot_optimizer():
    generator = random.Random(1)
    schema = {table: dict.fromkeys(names, "int") for table, names in SCHEMAS.items()}
    for _ in range(25):
        query = generate_query(generator, 3)
        for name, actual in format_columns(execute_script(query, "spark").result).items():
            nodes = lineage(name, query, schema=schema, dialect="spark").walk()
            leaves = (node for node in nodes if isinstance(node.expression, exp.Table))
            assert set(actual.split()) == {f"{node.expression.name}.{node.name.split('.')[-1]}" for node in leaves}


def test_unparsable_write_to_a_temporary_table_is_a_gap_in_its_readers():
    session = SqlSession()
    for statement in ("select a into #s from t", "update #s set a = ) 1", "select a from #s"):
        output = session.execute_statement(statement, "tsql", resolve_table)
    assert (format_columns(output.result), output.result.columns[0].gap) == (
        {"a": "t.a"},
        "a SQL statement cannot be parsed",
    )
