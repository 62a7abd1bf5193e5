from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.sql.backends.postgres.guard import Names, check
from tabthink.tools.sql.guard import SqlError

IMPURE = ["pg_read_file", "set_config", "dblink", "random", "pg_sleep", "query_to_xml", "nextval"]
NAMES = Names(
    {
        ("sales",): "sales",
        ("public", "sales"): "sales",
        ("Staff",): "Staff",
        ("old", "sales"): "old.sales",
    },
    functions=frozenset(IMPURE),
    unsafe=frozenset(["upper", "###"]),
    unsafe_as_fields=frozenset(IMPURE),
)
PLACES = [
    "select {} from sales",
    "select 1 from sales where {} is null",
    "select 1 from sales order by {}",
    "select 1 from sales limit {}",
    "select distinct on ({}) 1 from sales",
    "select count(*) filter (where {} is null) from sales",
    "select sum(a) over (partition by {}) from sales",
    "select 1 from sales window w as (rows {} preceding)",
    "select 1 from sales a join sales b on {} is null",
    "select 1 from sales group by rollup ({})",
    "select (array[1])[{}]",
    "select json_object('a' value {})",
    "values (1, {})",
    "select * from unnest(array[{}])",
    "select * from rows from (generate_series(1, 2), unnest({}))",
]
NESTS = [
    "select * from ({}) t",
    "with t as ({}) select * from t",
    "select 1 from sales where exists ({})",
    "select 1 union all ({})",
    "with recursive t as (select 1 union all ({})) select * from t",
    "select 1 from sales, lateral ({}) t",
    "select array({})",
]
nests = st.lists(st.sampled_from(NESTS), max_size=3)


def nested(query, nests):
    for nest in nests:
        query = nest.format(query)
    return query


@given(
    st.sampled_from(IMPURE),
    st.sampled_from(["{}(a)", 'pg_catalog."{}"(a)', "(a).{}", "t.{}", "((a)[1]).b.{}"]),
    st.sampled_from(PLACES),
    nests,
)
def test_an_impure_function_is_refused_wherever_and_however_it_is_called(name, call, place, nests):
    with pytest.raises(SqlError, match="not allowed"):
        check(nested(place.format(call.format(name)), nests), NAMES)
    pure = nested(place.format(call.format("lower")), nests)
    assert check(pure, NAMES).sql == pure


@given(
    st.sampled_from(
        ["pg_authid", "pg_catalog.pg_settings", "information_schema.tables", "a.sales"]
    ),
    st.sampled_from(["table {}", "select from sales join {} on true", "select from only {}"]),
    nests,
)
def test_nothing_but_the_databases_own_tables_can_be_read(source, place, nests):
    with pytest.raises(SqlError, match="no table"):
        check(nested(place.format(source), nests), NAMES)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("select 1; select 2", "several statements"),
        ("-- nothing", "empty"),
        ("delete from sales", "Only one SELECT .* DELETE"),
        ("copy sales to '/tmp/out'", "COPY"),
        ("set role boss", "holds SET"),
        ("explain analyze select 1", "EXPLAIN"),
        ("do $$ begin end $$", "holds DO"),
        ("with gone as (delete from sales returning *) select * from gone", "DELETE"),
        ("select * into copy_of_sales from sales", "makes a table"),
        ("select * from (select * from sales for update) s", "lock rows"),
        ("select * from sales tablesample system (1)", "sample is not allowed"),
        ("select * from pg_ls_dir('.')", "none of that name"),
        ("select public.lower('a')", "only PostgreSQL's own"),
        ("select upper('a')", "Write pg_catalog.upper"),
        ("select 1 ### 2", "operator ###"),
        ("select 1 operator(public.+) 2", "operator \\+"),
        ("select 1 order by 1 using ###", "operator ###"),
        ("select 'pg_authid'::regclass", "type regclass"),
        ("select xmlparse(document '<a/>')", "XmlExpr"),
        ("select current_user", "current_user is not allowed"),
        ("select 'today'::date", "from current_date"),
        ("select age(born) from sales", "both dates"),
        ("select $1", "parameter"),
        ("select * from staff", 'Write "Staff"'),
        ("select * from sale", "Did you mean 'sales'"),
        ("with pg_authid as (table pg_authid) table pg_authid", "no table"),
        ("with a as (table pg_user), pg_user as (select 1) table a", "no table"),
        ("select from pg_user, (with pg_user as (select 1) table pg_user) t", "no table"),
        ("selec 1", "does not parse"),
        ("select 1\0; delete from sales", "not text"),
        ("select " + "1+" * 3000 + "1", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_gives_its_reason(query, reason):
    with pytest.raises(SqlError, match=reason):
        check(query, NAMES)


def test_it_names_the_tables_and_sets_each_clock():
    checked = check(
        "with sales as (table old.sales) select 'é now()', pg_catalog.now( /* ( */ )::date, "
        'current_time(0),current_date-(1) from sales, "Staff" where é; -- The end.',
        NAMES,
    )
    rewritten = checked.rewritten(date(2024, 2, 29), {"Staff": "select 1"})
    assert checked.tables == ("old.sales", "Staff")
    assert " ".join(rewritten.split()) == (
        "with sales as (table old.sales) select 'é now()', "
        "CAST('2024-02-29 00:00' AS timestamptz) ::date, CAST('2024-02-29 00:00' AS timetz) , "
        "CAST('2024-02-29 00:00' AS date) -(1) from sales, (select 1) AS \"Staff\" where é"
    )
