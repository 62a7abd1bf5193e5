"""The files of a made-up tea shop, on which the demo and the manual's examples run."""

import io
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter

TODAY = date(2026, 1, 1)

_REVIEW = '''\
title = "The tea shop in 2025"

[[question]]
question = "How did last month compare with the month before?"
assumptions = ["Revenue is quantity times price, without returned orders."]
sql = """
WITH months AS (
  SELECT date_diff('month', day, current_date) AS ago, sum(quantity * price) AS revenue
  FROM orders JOIN products USING (product_id) WHERE status <> 'returned' GROUP BY 1)
SELECT sum(revenue) FILTER (ago = 1) AS last_month, sum(revenue) FILTER (ago = 2) AS month_before
FROM months"""

[[question]]
question = "Show revenue by month."
assumptions = ["Revenue is quantity times price, without returned orders."]
sql = """
SELECT date_trunc('month', day) AS month, sum(quantity * price) AS revenue, count(*) AS orders
FROM orders JOIN products USING (product_id) WHERE status <> 'returned'
GROUP BY 1 ORDER BY 1"""

[[question]]
question = "Which products earn most?"
sql = """
SELECT product, sum(quantity * price) AS revenue
FROM orders JOIN products USING (product_id) WHERE status <> 'returned'
GROUP BY 1 ORDER BY 2 DESC"""

# The couriers' table lacks one courier, so this join loses orders. A check says so.
[[question]]
question = "How many orders did each courier carry?"
sql = """
SELECT courier, count(*) AS orders
FROM orders JOIN couriers USING (courier_id) GROUP BY 1 ORDER BY 2 DESC"""
'''

_PRICES = {"Assam": 6.5, "Sencha": 8.9, "Earl Grey": 5.75, "Rooibos": 4.2, "Teapot": 24.99}
_COURIERS = ["Post", "Van", "Bicycle"]
_ORDERS = 2400

_SCHEMA = """
CREATE TABLE orders (
  order_id INTEGER PRIMARY KEY, day DATE, product_id INTEGER REFERENCES products,
  quantity INTEGER, courier_id INTEGER REFERENCES couriers, status TEXT);
CREATE TABLE products (product_id INTEGER PRIMARY KEY, product TEXT, price REAL);
CREATE TABLE couriers (courier_id INTEGER PRIMARY KEY, courier TEXT);
"""

_LETTERS = {
    "hillside": "Hillside Estates will deliver 120 kg of Assam on 3 March 2026.\n\n"
    "The price is unchanged. Payment is due within 30 days.",
    "green-leaf": "Thank you for your order.\n\n"
    "Green Leaf Traders will deliver 45 kg of Sencha on 17 February 2026.",
    "cedar": "The harvest is late this year.\n\n"
    "Cedar Farm will deliver 80 kg of Rooibos, but cannot yet say when.",
}

# Each phrase of a comment, and how it moves the stars.
_TASTES = {
    "is the best I have had": 2, "smells wonderful": 2, "tastes fresh": 1, "is good value": 1,
    "is fine": 0, "is much as I expected": 0, "is a little weak": -1, "costs too much": -1,
    "tastes stale": -2, "is mostly dust": -2,
}  # fmt: skip
_DELIVERIES = {
    "It came the next day.": 1, "Delivery was quick.": 1, "It was well packed.": 1,
    "It came on time.": 0, "I collected it myself.": 0, "It was left with a neighbour.": 0,
    "It came a week late.": -1, "The box was crushed.": -1, "The parcel was lost at first.": -1,
}  # fmt: skip
_OPENINGS = ["", "My first order. ", "A present. ", "For the office. ", "I buy this often. "]
_CLOSINGS = ["", " Thanks.", " That is all.", " I drink it daily.", " I take it with milk."]


def files() -> dict[str, bytes]:
    """Each file's content, by its path in the demo's folder."""
    shop, members = _shop(), _members()
    tables = {f"shop/{name}": table for name, table in shop.items()} | {
        "comments": _comments(),
        "members": members[:2000],
        "members_test": members[2000:],
    }
    weekly, last_month = _weekly(), pl.col("week") >= date(2025, 12, 8)
    tables |= {"weekly": weekly.filter(~last_month), "weekly_test": weekly.filter(last_month)}
    texts = {f"{name}.csv": table.write_csv() for name, table in tables.items()}
    texts |= {f"letters/{name}.txt": f"{text}\n" for name, text in _LETTERS.items()}
    texts["review.toml"] = _REVIEW
    contents = {name: text.encode() for name, text in texts.items()}
    return contents | {"shop.sqlite": _database(shop), "costs.xlsx": _workbook()}


def _shop() -> dict[str, pl.DataFrame]:
    """A year of orders, of which the winter has most."""
    random, days = np.random.default_rng(0), np.arange(365)
    demand = 1 + days / 700 + 0.35 * np.cos(2 * np.pi * days / 365)
    drawn = np.sort(random.choice(days, _ORDERS, p=demand / demand.sum()))
    orders = {
        "order_id": range(1, _ORDERS + 1),
        "day": [date(2025, 1, 1) + timedelta(int(day)) for day in drawn],
        "product_id": random.choice(5, _ORDERS, p=[0.3, 0.25, 0.25, 0.15, 0.05]) + 1,
        "quantity": random.integers(1, 5, _ORDERS),
        "courier_id": random.choice(4, _ORDERS, p=[0.45, 0.3, 0.1, 0.15]) + 1,
        "status": random.choice(["delivered", "returned"], _ORDERS, p=[0.95, 0.05]),
    }
    tables: dict[str, dict[str, Any]] = {
        "orders": orders,
        "products": {
            "product_id": range(1, 6),
            "product": [*_PRICES],
            "price": [*_PRICES.values()],
        },
        "couriers": {"courier_id": range(1, 4), "courier": _COURIERS},
    }
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}


def _database(tables: dict[str, pl.DataFrame]) -> bytes:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        for name, table in tables.items():
            rows = table.cast({pl.Date: pl.String}).rows()
            database.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * table.width)})", rows)
        database.commit()
        return database.serialize()


def _workbook() -> bytes:
    """A sheet made for the eye: a title, a header of two rows, merged labels and a total."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet("costs"), book.add_format({"bold": True})
        sheet.set_column("A:F", 12)
        sheet.write("A1", "Running costs, in euros", bold)
        merged = {"A3:A4": "Site", "B3:B4": "Item", "C3:D3": "2024", "E3:F3": "2025"}
        for cells, label in (merged | {"A5:A7": "Shop", "A8:A9": "Store"}).items():
            sheet.merge_range(cells, label, bold)
        sheet.write_row("C4", ["Planned", "Spent"] * 2, bold)
        sheet.write_column("B5", ["Rent", "Wages", "Power", "Rent", "Power"])
        amounts = {
            "C": [9000, 14000, 1200, 3000, 600],
            "D": [9000, 14600, 1350, 3000, 540],
            "E": [9300, 15000, 1400, 3000, 600],
            "F": [9300, 15900, 1320, 3200, 710],
        }
        sheet.write("A10", "Total", bold)
        for column, values in amounts.items():
            sheet.write_column(f"{column}5", values)
            sheet.write_formula(f"{column}10", f"=SUM({column}5:{column}9)", bold, sum(values))
        sheet.write("A12", "Wages include the December bonus.")
    return content.getvalue()


def _comments(rows: int = 3000) -> pl.DataFrame:
    """What 400 customers wrote, and the stars that they gave. Some are harder to please."""
    random = np.random.default_rng(1)
    customers, moods = random.integers(400, size=rows), random.normal(0, 0.5, 400)
    parts = (_OPENINGS, [*_PRICES][:4], [*_TASTES], [*_DELIVERIES], _CLOSINGS)
    drawn = [random.choice(part, rows).tolist() for part in parts]
    liking = [
        0.7 * _TASTES[taste] + 0.7 * _DELIVERIES[how]
        for taste, how in zip(drawn[2], drawn[3], strict=True)
    ]
    stars = 3.3 + np.array(liking) + moods[customers] + random.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "comment_id": range(1, rows + 1),
            "customer": [f"C{number:03}" for number in customers],
            "comment": ["{}The {} {}. {}{}".format(*words) for words in zip(*drawn, strict=True)],
            "stars": stars.round().clip(1, 5).astype(int),
        }
    )


def _members(rows: int = 3000) -> pl.DataFrame:
    """The members of a tea club, of whom few leave."""
    random = np.random.default_rng(2)
    plan = random.choice(["monthly", "yearly"], rows)
    months, late = random.integers(1, 49, rows), random.poisson(0.8, rows)
    idle = random.exponential(25, rows).astype(int)
    risk = -4.9 + 1.2 * (plan == "monthly") - 0.04 * months + 0.7 * late + 0.03 * idle
    return pl.DataFrame(
        {
            "member_id": [f"M{number:04}" for number in range(1, rows + 1)],
            "plan": plan,
            "months": months,
            "late_parcels": late,
            "days_idle": idle,
            "left": np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )


def _weekly(weeks: int = 104) -> pl.DataFrame:
    """Two years of each product's sales. Its level wanders, and an offer lifts it."""
    random, shape = np.random.default_rng(3), (weeks, len(_PRICES))
    levels = np.array([90, 70, 60, 40, 15]) * np.exp(random.normal(0, 0.03, shape).cumsum(axis=0))
    offer = random.random(shape) < 0.2
    return pl.DataFrame(
        {
            "week": [date(2024, 1, 8) + timedelta(weeks=n) for n in range(weeks) for _ in _PRICES],
            "product": [*_PRICES] * weeks,
            "offer": np.where(offer, "yes", "no").ravel(),
            "sold": random.poisson(levels * (1 + 0.5 * offer)).ravel(),
        }
    )
