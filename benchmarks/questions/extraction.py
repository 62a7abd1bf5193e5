"""Cell accuracy of `tabulate` with a real model. Running it again resumes.

    python benchmarks/questions/extraction.py e2e|soccer DATA_FOLDER OUT --llm NAME --base-url URL

DATA_FOLDER holds e2e.csv and soccer.csv. Figures come from the `test` part; tune on `dev`.
"""

import argparse
import json
from pathlib import Path

import polars as pl

from tabthink import LLM, tabulate
from tabthink.evaluation.suites.making import make_suite
from tabthink.evaluation.suites.report import t_interval
from tabthink.evaluation.suites.settings import SuiteSettings
from tabthink.tools.answers.matching import value_key

E2E_CHOICES = ("eatType", "food", "priceRange", "customer_rating", "area")


def e2e(folder, part, count):
    """Crowd-written texts. The allowed values are the data set's whole vocabulary."""
    frame = pl.read_csv(folder / "e2e.csv")
    rows = frame.filter(split=part).head(count)
    allowed = {name: sorted(frame[name].drop_nulls().unique()) for name in E2E_CHOICES}
    columns = {"name": "name", **allowed, "familyFriendly": bool, "near": "name"}
    return rows["text"].to_list(), columns, rows.select(*columns).to_dicts()


def soccer_table(folder, part):
    """The paper's six columns. The first 500 players are the `test` part."""
    frame = pl.read_csv(folder / "soccer.csv").drop("full_name")
    return frame[:500] if part == "test" else frame[500:]


def soccer(folder, part, count):
    suite = make_suite(soccer_table(folder, part), "name", SuiteSettings(count, 1, seed=2), print)
    return suite.facts["natural"].split("\n\n"), suite.reference.columns, suite.reference.rows


def accuracy(table, truth):
    """A text that gave no row has every cell wrong, the empty ones too."""
    built = {int(row["source_id"]): row for row in table.frame.to_dicts()}
    hits = pl.DataFrame(
        {
            "text": text,
            "column": name,
            "filled": value is not None,
            "right": text in built and value_key(built[text][name]) == value_key(value),
        }
        for text, row in enumerate(truth)
        for name, value in row.items()
    )
    by_text = hits.group_by("text").agg(pl.mean("right"))["right"]
    marks = table.cells.join(
        table.frame.select(text=pl.col("source_id").cast(int)).with_row_index("row").cast(pl.Int64),
        on="row",
    ).join(hits, on=["text", "column"])
    return {
        "texts": len(truth),
        "failed": len(table.about.failures),
        "cells": hits.height,
        "accuracy": hits["right"].mean(),
        "interval": t_interval(by_text.to_list()),
        "whole_rows": (by_text == 1).mean(),
        "by_filled": hits.group_by("filled").agg(pl.len(), pl.mean("right")).rows(),
        "by_column": dict(
            hits.group_by("column", maintain_order=True).agg(pl.mean("right")).rows()
        ),
        "by_mark": marks.group_by("mark").agg(pl.len(), pl.mean("right")).rows(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set", choices=["e2e", "soccer"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--llm", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--small-model", action="store_true")
    given = parser.parse_args()
    read = e2e if given.data_set == "e2e" else soccer
    texts, columns, truth = read(given.folder, given.part, given.texts)
    llm = LLM(given.llm, base_url=given.base_url, concurrency=4, max_tokens=300, timeout=900)
    for drop in (False, True):
        table = tabulate(
            texts,
            llm=llm,
            columns=columns,
            row_per="text",
            small_model=given.small_model,
            keep_unsupported=not drop,
            run=given.out,
        )
        print(json.dumps({"drop_unsupported": drop, **accuracy(table, truth)}))
    print(json.dumps(table.usage.to_json()))


if __name__ == "__main__":
    main()
