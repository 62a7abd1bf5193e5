"""Suites of 100 public questions each, on tables that the prompts were not written against.

    python benchmarks/questions/unseen_questions.py QUESTIONS OUT

QUESTIONS has wtq/questions.jsonl and spider/questions.jsonl, as `tabthink queries import` takes
them. OUT gets wtq.jsonl and spider.jsonl, for `tabthink queries run`.
"""

import json
import sys
import warnings
from pathlib import Path

from tabthink import import_suite

STUDIED_DATABASES = {"singer.sqlite", "orchestra.sqlite", "battle_death.sqlite"}


def unseen(folder):
    """Of WikiTableQuestions, every fourth table by name was studied, from the first."""
    text = (folder / "questions.jsonl").read_text(encoding="utf-8")
    lines = [json.loads(line) for line in text.splitlines()]
    tables = sorted({line["table"] for line in lines})
    studied = set(tables[::4]) if folder.name == "wtq" else STUDIED_DATABASES
    kept = (line for line in lines if line["table"] not in studied)
    return [line | {"table": str(folder.resolve() / line["table"])} for line in kept]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    questions, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    for name in ("wtq", "spider"):
        pool = unseen(questions / name)
        made = import_suite(pool, out=out / f"{name}.jsonl", sample=100, seed=0)
        print(f"{made['out']}: {made['questions']} of {len(pool)}, on {made['sources']} sources")
