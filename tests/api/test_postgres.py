"""`ask` on a real PostgreSQL server, as its superuser unless a test says otherwise."""

import json
import os
import sys
from datetime import date
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.llm_server import LLMServer
from support.postgres import INITDB, PASSWORD, free_port, running_postgres
from support.query_llm import Reader, request, where
from tabthink import InputError, ask, tabulate
from tabthink.agents.questions.settings import AskSettings
from tabthink.cli import app
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.run import AskRun
from tabthink.tools.sql.backends.postgres import backend
from tabthink.tools.sql.backends.postgres.backend import PostgresBackend
from tabthink.tools.sql.backends.postgres.pure_functions import PURE
from tabthink.tools.sql.guard import SqlError
from tabthink.tools.sql.query import Query
from tabthink.tools.sql.sandbox import Limits

pytestmark = pytest.mark.skipif(INITDB is None, reason="PostgreSQL's server is not installed")

SHOP = """
CREATE TYPE tier AS ENUM ('silver', 'gold');
CREATE TABLE "Customer" (
    id int PRIMARY KEY, name text, "homeCity" varchar(20), tier tier, tags text[], code text);
INSERT INTO "Customer" VALUES (1, 'Ada', 'Oslo', 'gold', '{a,b}', '9'),
    (2, 'Bo Ferré', 'Rome', 'silver', '{b}', '10'), (3, 'Cy', NULL, 'gold', NULL, '11');
CREATE SCHEMA sales;
CREATE TABLE sales.orders (
    id int PRIMARY KEY, customer int REFERENCES "Customer", amount numeric(10, 2), due date,
    took interval, extra jsonb);
INSERT INTO sales.orders VALUES (1, 1, 0.10, '2024-02-01', '1 hour', '{"gift": true}'),
    (2, 1, 0.20, '2024-03-01', '90 minutes', NULL), (3, 2, 5, 'infinity', NULL, NULL);
COMMENT ON TABLE sales.orders IS 'Cancelled orders are deleted.';
COMMENT ON COLUMN sales.orders.amount IS 'In euros, before tax.';
CREATE VIEW spending AS SELECT customer, sum(amount) AS spent FROM sales.orders GROUP BY 1;
CREATE VIEW broken AS SELECT 1 / (id - id) AS n FROM sales.orders;
CREATE TABLE notes (owner text, note text);
INSERT INTO notes VALUES ('clerk', 'mine'), ('boss', 'not mine');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (owner = current_user);
CREATE ROLE clerk LOGIN PASSWORD 'p@ss/word';
GRANT SELECT ON notes TO clerk;
GRANT SELECT (name) ON "Customer" TO clerk;
CREATE FUNCTION wipe("Customer") RETURNS int LANGUAGE sql AS 'DELETE FROM notes RETURNING 1';
CREATE FUNCTION upper(int) RETURNS int LANGUAGE sql AS 'DELETE FROM notes RETURNING 1';
"""


@pytest.fixture(scope="module")
def postgres():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)
        with running_postgres() as server:
            patch.setenv("PGPASSFILE", str(server.folder / "none"))
            yield server


@pytest.fixture(scope="module")
def shop(postgres):
    return postgres.create("shop", SHOP)


def sql(text):
    return {"request": {"do": "sql", "sql": text}}


def on(table, form):
    return {"request": form["request"] | {"table": table}}


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        (
            "select sum(amount) = 0.3, sum(took) from sales.orders where id < 3",
            [[True, "02:30:00"]],
        ),
        ("select due from sales.orders where id > 1 order by id;", ["2024-03-01", "infinity"]),
        ('select max(tier), 10 / 4, 10::numeric ^ 20 from "Customer"', [["gold", 2, 1e20]]),
        ("select extra ->> 'gift' from sales.orders where extra ? 'gift'", "true"),
        ('select distinct t from "Customer", unnest(tags) t order by 1', ["a", "b"]),
        ("select name from \"Customer\" where name like '%\\_%'", []),
        ("select spent from spending where customer = 2", 5),
        ("select count(*) from notes", 2),
    ],
)
def test_a_query_runs_in_the_servers_dialect_and_types(shop, query, answer):
    assert ask(shop, sql=query).answer == answer


def test_the_clock_is_the_servers_unless_a_date_is_given(shop):
    query = "select count(*) from sales.orders where due < current_date and due < now()"
    assert ask(shop, sql=query, today=date(2024, 2, 29)).answer == 1
    assert ask(shop, sql="select now() > current_date").answer is True


def test_an_answer_shows_its_rows(shop):
    answer = ask(shop, sql="select sum(amount) from sales.orders o where customer = 1")
    assert [row["id"] for row in answer.rows] == [1, 2]
    query = 'select name from "Customer" c join sales.orders on customer = c.id group by c.id'
    assert [row["name"] for row in ask(shop, sql=query).rows] == ["Ada", "Bo Ferré"]


def test_the_llm_is_told_the_schema_and_its_requests_run(shop):
    requests = {
        "Who is in oslo?": on("Customer", request("list", where("homeCity", "=", "oslo"))),
        "Any Ferre?": on("Customer", request("list", where("name", "contains", "FERRE"))),
        "Tagged b?": on("Customer", request("count", where("tags", "has", "b"))),
        "Gold?": on("Customer", request("count", where("tier", "=", "Gold"))),
        "Last code?": on("Customer", request("highest", column="code", n=1, columns=[])),
        "Early?": on("sales.orders", request("count", where("due", "<", "2024-02-15"))),
        "Total?": on("sales.orders", request("sum", column="amount")),
        "No tier?": on("Customer", request("count", where("tier", "missing", None))),
        "Drop them.": on("Customer", request("delete")),
    }
    with LLMServer(Reader(requests)) as server:
        *answers, dropped = ask(shop, list(requests), llm=server.llm())
    assert [found.answer for found in answers] == [["Ada"], ["Bo Ferré"], 2, 2, ["Cy"], 1, 5.3, 0]
    assert "only read" in dropped.reason
    assert "not sent a server's tables" in answers[0].reason
    told = json.dumps(server.requests[0].body, ensure_ascii=False).replace('\\"', '"')
    for part in [
        "PostgreSQL",
        'Table "Customer": 3 rows',
        '"homeCity" (text): "Oslo"',
        "silver, gold",
        "Table sales.orders",
        "In euros, before tax.",
        "Cancelled orders are deleted.",
        'Foreign key: customer refers to "Customer"(id)',
        "It is a view.",
    ]:
        assert part in told


def test_a_rerun_reuses_the_query_on_new_data_and_keeps_no_password(postgres):
    url = postgres.create("live", "CREATE TABLE t (city text); INSERT INTO t VALUES ('Oslo')")
    question = "How many are in Oslo or Rome?"
    counting = sql("SELECT count(*) FROM t WHERE city ~ 'Oslo|Rome'")
    with LLMServer(Reader({question: counting})) as server:
        words = ["ask", url, question, "--llm", "scripted", "--base-url", server.url]
        first = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
        calls = len(server.requests)
        postgres.execute("INSERT INTO t VALUES ('Rome'), ('Bern')", "live")
        again = ask(url, question, llm=server.llm())
        assert (json.loads(first.stdout)["answer"], again.answer) == (1, 2)
        assert len(server.requests) == calls
        postgres.execute("ALTER TABLE t ADD gone boolean", "live")
        ask(url, question, llm=server.llm())
        assert len(server.requests) > calls
    stored = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert len(stored) > 2
    assert PASSWORD not in repr([stored, first.output, again, server.requests])


async def test_an_open_run_finds_a_spelling_that_came_later(postgres, monkeypatch):
    monkeypatch.setattr(backend, "_FRESH_SECONDS", 0)
    url = postgres.create("later", "CREATE TABLE t (city text); INSERT INTO t VALUES ('Oslo')")
    counting = Query(kind="count", where={"column": "city", "op": "=", "values": ["oslo"]})
    async with AskRun.open(GivenSource(url), AskSettings(), print) as run:
        tables = await run.tables()
        assert tables.run_request(counting, "t").answer == 1
        postgres.execute("INSERT INTO t VALUES ('OSLO')", "later")
        assert tables.run_request(counting, "t").answer == 2


def test_a_login_sees_only_what_it_may_and_takes_libpqs_passwords(postgres, shop, monkeypatch):
    url, query = (
        postgres.url("shop", "clerk", None),
        "select * from notes, (select name from \"Customer\" where name < 'B') c",
    )
    expected = [["clerk", "mine", "Ada"]]
    assert ask(postgres.url("shop", "clerk", "p%40ss%2Fword"), sql=query).answer == expected
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", "p@ss/word")
        with pytest.raises(InputError, match=r"no table 'sales\.orders'"):
            ask(url, sql="table sales.orders")
    Path("pgpass").write_text("127.0.0.1:*:shop:clerk:p@ss/word\n")
    Path("pgpass").chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", "pgpass")
    assert ask(url, sql=query).answer == expected


def test_no_command_prints_stores_or_sends_the_password(shop):
    Path("a.csv").write_text("a\n1\n")
    Path("questions.txt").write_text(question := "How many orders are there?")
    counting = "SELECT count(*) FROM sales.orders"
    asked = json.dumps({"question": question, "table": shop, "sql": counting})
    with LLMServer(Reader({question: sql(counting)})) as server:
        llm, printed = f"--llm scripted --base-url {server.url}", []
        for command, outcome in [
            (f"describe {shop} --json", 0),
            (f"report {shop} --questions questions.txt --out r.html --save r.toml {llm}", 0),
            (f"report {shop} --questions r.toml --out r.xlsx --json", 0),
            (f"ask {shop} --questions questions.txt --out answers.csv {llm}", 0),
            (f"ask a.csv {shop} {llm}", "stands alone"),
            (f"report a.csv --also {shop} --questions r.toml --out r.html", "stands alone"),
            (f"mcp a.csv {shop}", "stands alone"),
            (f"mcp {shop} a.csv", "stands alone"),
            (f"tabulate {shop} --out t.csv {llm}", "stands alone"),
            (f"queries make {shop} --key id --out s.jsonl", "Only ask"),
            ("queries import own.jsonl --out s.jsonl", "not a server"),
        ]:
            Path("own.jsonl").write_text(asked)
            done = CliRunner().invoke(app, command.split())
            assert outcome in str(done.exception) if outcome else done.exception is None, command
            printed += [done.output, done.exception]
    Path("own.jsonl").unlink()
    stored = [(path, path.read_bytes()) for path in Path().rglob("*") if path.is_file()]
    assert PASSWORD not in repr([stored, printed, server.requests])


def test_a_failure_is_plain_and_quotes_no_password(postgres, shop, monkeypatch):
    Path("a.csv").write_text("a\n1\n")
    down = f"postgresql://boss:{PASSWORD}@127.0.0.1:{free_port()}/shop"
    for source, more, reason in [
        (down, {}, "Connection refused"),
        (postgres.url(password=PASSWORD + "!"), {}, "password authentication failed"),
        (postgres.url("nowhere"), {}, '"nowhere" does not exist'),
        (postgres.url(), {}, "no table in the PostgreSQL database 'postgres'"),
        (postgres.url(password=f"{PASSWORD}%zz"), {}, "cannot be read"),
        (f"{shop}?password={PASSWORD}@", {}, "cannot be read"),
        (shop, {"also": "a.csv"}, "stands alone"),
        (shop, {"reference": "a.csv"}, "stands alone"),
        ("a.csv", {"also": [Path(shop)]}, "stands alone"),
        ("a.csv", {"also": {"shop": shop}}, "stands alone"),
        ([shop], {}, "stands alone"),
        ({"shop": shop}, {}, "stands alone"),
        (f"host=127.0.0.1 port={postgres.port} password={PASSWORD}", {}, "as postgresql://"),
        (shop.replace("postgresql", "postgersql"), {}, r"boss:\*\*\*@"),
    ]:
        with pytest.raises(InputError, match=reason) as caught:
            ask(source, sql="select 1", **more)
        assert PASSWORD not in repr([caught.value, caught.value.file])
    with LLMServer(Reader()) as server, pytest.raises(InputError, match="database's address"):
        tabulate(shop, llm=server.llm())
    monkeypatch.setitem(sys.modules, PostgresBackend.__module__, None)
    with pytest.raises(InputError, match=r"\.\[postgres\]"):
        ask(shop, sql="select 1")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ('select c.wipe from "Customer" c', "could call the function"),
        ("select f.pg_read_file from unnest(array['PG_VERSION']) f", "could call the function"),
        ("select upper(1)", "function 'upper' of its own"),
        ("select set_config('role', 'none', true)", "not known to depend"),
        ("select rolname from pg_authid", "no table"),
        ("table broken", "division by zero"),
    ],
)
def test_the_guard_knows_this_servers_names(shop, query, reason):
    with pytest.raises(InputError, match=reason):
        ask(shop, sql=query)


def test_the_second_wall_stands_without_the_first(postgres, shop):
    server, limits = PostgresBackend(shop).server, Limits(seconds=0.3, rows=50, result_bytes=2**20)
    for query, reason in [
        ("delete from sales.orders", "read-only"),
        ("select upper(1)", "read-only|row-level"),
        ("commit; delete from notes", "multiple commands"),
        ("select pg_read_file('PG_VERSION')", "permission denied"),
        ("select pg_sleep(30)", "time limit of 0.3 seconds"),
        ("select generate_series(1, 1e9)", "limit of 50 rows"),
        ("select repeat('x', 600000) from spending", "limit of 1 MB"),
    ]:
        with pytest.raises(SqlError, match=reason):
            server.run(query, limits)
    server.run("select set_config('search_path', 'sales', false)", limits)
    assert server.run("select count(*) from notes", limits, as_user=True).item() == 2
    pid = server.run("select pg_backend_pid()", limits).item()
    postgres.execute(f"select pg_terminate_backend({pid}, 5000)")
    assert server.run("select pg_backend_pid()", limits).item() != pid


def test_no_listed_function_is_volatile(postgres):
    volatile = {
        name for (name,) in postgres.execute("select proname from pg_proc where provolatile = 'v'")
    }
    assert "random" in volatile
    assert not PURE & volatile
