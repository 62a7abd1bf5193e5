"""The demo's second half: a made-up shop, and a saved review of it that needs no LLM."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

TODAY = date(2026, 1, 1)

REVIEW = '''\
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


def write_shop(folder: Path) -> None:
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
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
