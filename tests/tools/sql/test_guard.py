import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.sql.guard import SqlError, admit
from tabthink.tools.sql.pure_functions import CLOCKS, PURE, ROW_MAKERS

TABLES = ["sales", "Staff List"]
with duckdb.connect() as connection:
    FUNCTIONS = connection.sql(
        "select distinct lower(function_name), function_type, stability from duckdb_functions() "
        "order by all"
    ).fetchall()

PLACES = [
    "select {} from sales",
    "select 1 from sales where {} is null",
    "select 1 from sales order by {}",
    "select 1 from sales limit {}",
    "select count(*) filter (where {} is null) from sales",
    "select sum(a) over (partition by {}) from sales",
    "select list_transform([1], lambda x: {})",
    "select * replace ({} as a) from sales",
    "select 1 from sales a join sales b on {} is null",
    "select * from (values ({}))",
    "select * from unnest([{}])",
    "pivot sales on a, {} using sum(b)",
    "pivot sales on a using sum({}) group by c",
    "select case when a then 1 else ({})::varchar end from sales group by all",
]
AROUND = ["pivot {} on a using sum(b)", "from range((select count(*) from {}))"]
NESTS = [
    "select * from ({})",
    "with t as ({}) select * from t",
    "select 1 from sales where exists ({})",
    "select 1 union all ({})",
    "with recursive t as (select 1 union all ({})) from t",
    "select 1 from sales, lateral ({})",
]


def nested(query, nests):
    for nest in nests:
        query = nest.format(query)
    return query


@given(
    st.sampled_from([name for name, *_ in FUNCTIONS]) | st.sampled_from(sorted(PURE)),
    st.sampled_from(PLACES),
    st.lists(st.sampled_from(NESTS), max_size=3),
    st.sampled_from(['"{}"(1, 2)', 'main."{}"(1, 2)', '(1)."{}"(2, 3)']),
)
def test_a_function_passes_wherever_it_stands_only_if_it_is_listed(name, place, nests, call):
    query = nested(place.format(call.format(name.upper())), nests)
    if name not in PURE | set(CLOCKS):
        with pytest.raises(SqlError, match="is not allowed"):
            admit(query, TABLES)
    elif name in PURE - {"if"}:
        assert admit(query, TABLES).sql == query


@given(
    st.sampled_from(
        ["'notes.csv'", "duckdb_settings", "information_schema.tables", "temp.sales"]
        + [
            f"{name}('notes.csv')"
            for name, kind, _ in FUNCTIONS
            if kind.startswith("table") and name not in ROW_MAKERS
        ]
    ),
    st.sampled_from(["from {}", "from sales join {} on true", "from sales, {}", *AROUND]),
    st.lists(st.sampled_from(NESTS), max_size=3),
)
def test_nothing_but_the_given_tables_can_be_read(source, place, nests):
    with pytest.raises(SqlError, match=r"no table|not allowed in FROM"):
        admit(nested(place.format(source), nests), TABLES)


def test_every_listed_function_is_repeatable():
    changing = {name for name, _, stability in FUNCTIONS if stability == "VOLATILE"}
    assert "random" in changing
    assert not PURE & changing


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("select 1; select 2", "Only one SELECT .* several statements"),
        ("pivot sales on a; delete from sales", "several statements"),
        ("create table b as pivot sales on a", "This is CREATE"),
        ("", "Only one SELECT .* empty"),
        ("delete from sales", "Only one SELECT .* This is DELETE"),
        ("select random()", "cannot be repeated"),
        ("select current_setting('home_directory')", "files, settings"),
        ("select julianday(a) from sales", "DuckDB has none of that name. Did you mean 'julian'"),
        ("select main.now()", "with a name before it"),
        ("copy sales to 'out.csv'", "Only one SELECT"),
        ("install json", "Only one SELECT"),
        ("set threads = 1", "Only one SELECT"),
        ("attach 'other.duckdb'", "Only one SELECT"),
        ("explain analyze select 1", "Only one SELECT"),
        ("describe sales", "DESCRIBE, SHOW and SUMMARIZE"),
        ("from (summarize sales)", "Only one SELECT"),
        ("with gone as (delete from sales returning *) from gone", "Only one SELECT"),
        ("from sales using sample 3", "sample is not allowed"),
        ("selec 1", "does not parse"),
        ("select 1\0; delete from sales", "not text"),
        ("from sale", "Did you mean 'sales'"),
        ("""with "a.csv" as (from 'a.csv') from "a.csv" """, "no table 'a.csv'"),
        ("from duckdb_tables, (with duckdb_tables as (select 1) from duckdb_tables)", "no table"),
        ("select age(born) from sales", "both dates"),
        ("select " + "1+" * 10_001 + "1", "longer than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_gives_its_reason(query, reason):
    with pytest.raises(SqlError, match=reason):
        admit(query, TABLES)


def test_it_names_the_tables_that_are_read_and_notices_todays_date():
    query = 'with sales as (from "staff list") select current_date from sales;'
    admitted = admit(query, TABLES)
    assert (admitted.tables, admitted.uses_today) == (("Staff List",), True)
    assert admitted.tree.key == "select"
    assert not admit("select 'current_date' from SALES", TABLES).uses_today
