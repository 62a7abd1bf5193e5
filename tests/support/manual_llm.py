"""A scripted LLM that knows the questions in the README and the docs."""

import json
import re
from datetime import datetime

from support.llm_reasoning import follow_model
from support.query_llm import Reader, request, text_of, where

_SOLD = "FROM orders JOIN products USING (product_id)"
_KEPT = f"{_SOLD} WHERE status <> 'returned'"
_FIRST = "GROUP BY product ORDER BY 2 DESC LIMIT 1"
_BY_REVENUE = f"SELECT product, round(sum(quantity * price), 2) AS revenue {_KEPT} {_FIRST}"
_BY_MONTH = "SELECT date_trunc('month', day) AS month, count(*) AS orders FROM orders GROUP BY 1"


def _sql(text, **beside):
    return {"request": {"do": "sql", "sql": text}, **beside}


_WEARS_TEN = "How many wear number 10?"
_OVER_PLAN = "By how much did 2025 go over plan?"
_IN_ALL = "How many kg will be delivered in all?"
_BEST = "Which is our best product?"
_COMPLAINTS = "How many comments complain about the delivery?"
_READER = Reader(
    requests={
        _WEARS_TEN: request("count", where("number", "=", 10)),
        _OVER_PLAN: _sql('SELECT sum("2025 Spent" - "2025 Planned") FROM costs'),
        _IN_ALL: request("sum", column="kg"),
        _COMPLAINTS: _sql("SELECT count(*) FROM data WHERE complains"),
        _BEST: _sql(
            f"SELECT product, sum(quantity) AS sold {_SOLD} {_FIRST}",
            assumptions=["Best means the most units ordered, returns included."],
            other_readings=[{"meaning": "The highest revenue.", "sql": _BY_REVENUE}],
        ),
        "Which product has the highest revenue?": _sql(_BY_REVENUE, notes=[1]),
        "Which product costs most?": _sql("SELECT product FROM data ORDER BY price DESC LIMIT 1"),
        "How many orders were returned?": _sql(
            "SELECT count(*) FROM orders WHERE status = 'returned'"
        ),
        "How many orders came last month?": _sql(
            "SELECT count(*) AS orders FROM orders WHERE date_diff('month', day, current_date) = 1"
        ),
        "Show the orders by month.": _sql(f"{_BY_MONTH} ORDER BY 1"),
        "Why did orders fall in February?": {"request": {"do": "explore"}},
    },
    answers={_WEARS_TEN: 1, _OVER_PLAN: 1130, _IN_ALL: 245, "Which product costs most?": "Teapot"},
)


def reply(asked):
    prompt = asked.prompt
    match asked.step:
        case None | "filter_models" | "detect_outliers" | "select_models" | "predict":
            return follow_model()(asked)
        case "plan_table" if _IN_ALL in prompt:
            columns = [{"name": "supplier", "type": "name"}, {"name": "kg", "type": "int"}]
            return {"rows_are": "a delivery", "one_per_text": True, "columns": columns}
        case "extract_rows" if "will deliver" in prompt:
            return _delivery(text_of(asked))
        case "plan_columns" if _COMPLAINTS in prompt:
            meaning = "True if the parcel was late, lost or damaged."
            return {"columns": [{"name": "complains", "type": "bool", "description": meaning}]}
        case "fill_columns":
            texts = map(json.loads, re.findall(r'^Text: (".*")$', prompt, re.MULTILINE))
            return {"items": [{"item": n, "fields": _judged(t)} for n, t in enumerate(texts, 1)]}
        case "write_request" if _COMPLAINTS in prompt and "- complains (" not in prompt:
            return request("read_text")
        case "write_request" if _BEST in prompt and "The best product is" in prompt:
            return _sql(_BY_REVENUE, notes=[1, 2])
        case "explore" if _BY_MONTH in prompt:
            return {"queries": [], "text": "Orders fell from {1.1.orders} to {1.2.orders}."}
        case "explore":
            query = {"title": "Orders by month", "sql": f"{_BY_MONTH} ORDER BY 1"}
            return {"queries": [query], "text": None}
    return _READER(asked)


def _delivery(text):
    supplier, kg, day = re.search(
        r"([A-Z][\w ]+) will deliver (\d+) kg of \w+(?: on ([\w ]+))?", text
    ).groups()
    due = day and datetime.strptime(day, "%d %B %Y").date().isoformat()
    return {"supplier": supplier, "kg": int(kg), "due": due}


def _judged(text):
    if "will deliver" in text:
        found = _delivery(text)
        return {key: {"quote": str(found[key]), "value": found[key]} for key in ("supplier", "kg")}
    fault = re.search("a week late|was crushed|was lost", text)
    return {"complains": {"quote": fault and fault[0], "value": bool(fault)}}
