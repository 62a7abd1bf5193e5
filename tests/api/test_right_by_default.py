"""What a table from text leaves out, and says so, with no option given."""

import json
import re
from pathlib import Path

import pytest

from support.llm_server import LLMServer
from support.query_llm import Reader, request, text_of
from support.tables import tabthink
from tabthink import LLM, InputError, ask, tabulate

TOTAL, COLUMNS = "Total cost?", "name,cost:int"
PAYMENTS = {
    "a": "name=Ada; cost=10.",
    "b": "On Tuesday name=Ada; cost=10.",
    "c": "name=Bo; cost=500.",
}


def clerk(*invented):
    def script(asked):
        if asked.step == "extract_rows":
            found = re.findall(r"name=(\w+); cost=(\d+)", text_of(asked))
            rows = [*({"name": name, "cost": int(cost)} for name, cost in found), *invented]
            return {"rows": rows} if "rows" in asked.schema["properties"] else rows[0]
        if asked.step == "plan_table":
            columns = [{"name": "name", "type": "name"}, {"name": "cost", "type": "int"}]
            return {"rows_are": "a payment", "one_per_text": False, "columns": columns}
        return Reader({TOTAL: request("sum", column="cost")})(asked)

    return LLMServer(script)


@pytest.fixture(autouse=True)
def payments(isolated):
    Path("payments").mkdir()
    for name, text in PAYMENTS.items():
        Path(f"payments/{name}.txt").write_text(text)


def options(server):
    return "--llm", "scripted", "--base-url", server.url, "--json"


def test_an_answer_takes_nothing_from_a_table_that_lies_nearby():
    Path("fix.csv").write_text("name,column,value\nBo,cost,50\n")
    with clerk() as server:
        llm = server.llm()
        built = tabulate("payments", llm=llm, columns=COLUMNS, key="name", corrections="fix.csv")
        assert ask("payments", TOTAL, llm=llm).answer == 520
        assert ask(built, TOTAL, llm=llm).answer == 60


def test_a_stored_run_forgets_the_table_that_it_borrowed():
    with clerk() as server:
        plans = ask("payments", TOTAL, llm=server.llm()).run / "plans.json"
        borrowed = json.loads(plans.read_bytes())["layout"] | {"key": "name", "lender": "other"}
        plans.write_text(json.dumps({"layout": borrowed}))
        assert ask("payments", TOTAL, llm=server.llm()).answer == 520


@pytest.mark.parametrize(("name", "rows"), [("Zed", 1), ("Ada", 2)])
def test_a_value_without_words_is_left_out_and_named(name, rows):
    with clerk({"name": name, "cost": 9999}) as server:
        given = {"llm": server.llm(), "columns": COLUMNS}
        answer = ask("payments/a.txt", TOTAL, **given)
        assert "find_evidence" in {asked.step for asked in server.requests}
        assert (
            answer.answer
            == ask("payments/a.txt", TOTAL, drop_unsupported=True, **given).answer
            == 10
        )
        assert any("leaves out" in w and "cost '9999' in a.txt" in w for w in answer.warnings)
        assert not any("rests on" in warning for warning in answer.warnings)
        kept = ask("payments/a.txt", TOTAL, keep_unsupported=True, **given)
        assert kept.answer == 10_009
        assert [w for w in kept.warnings if "not support" in w and "rests on" not in w] == []
        with pytest.warns(UserWarning, match="Left out .*9999"):
            assert len(tabulate("payments/a.txt", out="t.csv", **given)) == rows
        with pytest.raises(InputError, match="not both"):
            tabulate("payments", keep_unsupported=True, drop_unsupported=True, **given)
    assert "9999" in " ".join(ask("t.csv", sql="SELECT sum(cost) FROM data").warnings)


def test_only_the_unsupported_items_of_a_list_are_left_out():
    row = {"tags": ["tea", "gin"], "sizes": [2, 3]}
    with LLMServer(lambda asked: row) as server, pytest.warns(UserWarning, match="Left out 2"):
        table = tabulate(
            ["2 of tea"], llm=server.llm(), columns="tags:list,sizes:list[float]", row_per="text"
        )
    assert table.frame.row(0) == ("0", ["tea"], [2.0])
    assert [each["column"] for each in table.to_json()["left_out"]] == ["sizes", "tags"]


def test_a_file_that_was_not_read_gives_the_output_and_status_3():
    Path("payments/columns.json").write_text('{"name": "name", "cost": "int"}')
    build = (
        "tabulate",
        "payments",
        "--columns",
        "payments/columns.json",
        "--out",
        "payments/t.csv",
    )
    with clerk() as server:
        for _ in range(2):  # Its own output and run are no part of the source.
            assert tabthink(*build, "--run", "payments/run", *options(server)).json["complete"]
        assert not tabthink(*build, "--limit", 1, *options(server)).json["complete"]
        Path("payments/d.xyz").write_text("name=Cy; cost=1.")
        table = tabthink(*build, *options(server), status=3).json
        assert (table["complete"], list(table["unreadable"])) == (False, ["d.xyz"])
        answer = tabthink("ask", "payments/t.csv", TOTAL, *options(server), status=3).json
    assert (answer["answer"], answer["complete"]) == (520, False)


@pytest.mark.parametrize(
    "command", [("tabulate", "payments", "--out", "t.csv"), ("ask", "payments", TOTAL)]
)
def test_a_dry_run_uses_the_price(command):
    with clerk() as server:
        found = tabthink(*command, "--price", "1,2", "--dry-run", *options(server)).json
    assert found["cost"] == pytest.approx(
        (found["input_tokens"] + 2 * found["output_tokens"]) / 1e6
    )


def test_allowed_values_that_hold_an_or_are_quoted():
    values = ["lost, stolen or not working", "PIN"]
    reply = {"items": [{"item": 1, "topic": {"quote": "PIN", "value": "PIN"}}]}
    with LLMServer(lambda asked: reply) as server:
        tabulate(["My PIN"], llm=server.llm(), columns={"topic": values}, row_per="text")
    assert 'one of "lost, stolen or not working", "PIN"' in server.requests[0].prompt


def test_a_value_after_an_arabic_prefix_is_supported():
    with LLMServer(lambda asked: {"city": "الرياض"}) as server:
        table = tabulate(["سافر سامي للرياض أمس"], llm=server.llm(), columns="city", row_per="text")
    assert table.cells.select("value", "mark").row(0) == ("الرياض", "quoted")


def test_chunks_fit_the_context_and_carry_the_title():
    clause = "The supplier keeps the goods safe, insured and dry until the buyer has them in hand. "
    text = "Exhibit 4\n\nSUPPLY AGREEMENT\n\n" + "\n\n".join(
        f"{n}: {clause * 5}" for n in range(25)
    )

    def prompts(text, context=None, **settings):
        with LLMServer(lambda asked: {"name": None, "rows": []}) as server:
            llm = LLM("a", base_url=server.url, context=context)
            tabulate([text], llm=llm, columns="name", run=f"run{len(text)}-{context}", **settings)
        return [asked.prompt for asked in server.requests]

    assert len(prompts(text, row_per="text")) == 1
    parts = prompts(text, 4096, row_per="text")
    assert len(parts) == 2
    assert all("SUPPLY AGREEMENT" in part for part in parts)
    # Here each line may be a row, and the reply would not fit.
    assert len(prompts("".join(f"name=P{n:03}; cost=1.\n" for n in range(600)))) == 4
