"""One question on real texts, scored against people's labels. Running it again resumes.

    python benchmarks/questions/judgements.py reviews CSV OUT --llm NAME --base-url URL
    python benchmarks/questions/judgements.py contracts FOLDER OUT --llm NAME --base-url URL

CSV holds CEBaB's reviews: `id`, `review`, `cuisine`, `price_tier`, `region`, and the label
`service`. FOLDER holds CUAD's contracts as 01.txt to 20.txt, and their labels in fields.jsonl.
Figures come from the `test` part; tune on `dev`.
"""

import argparse
import json
import re
from pathlib import Path

import polars as pl

from tabthink import LLM, ask
from tabthink.store.runs.run_folder import open_run
from tabthink.store.text.built_table import read_run_table

REVIEWS, SEED = 200, 0


def reviews(path, part, **settings):
    labelled = pl.read_csv(path, infer_schema=False).drop_nulls("service")
    drawn = labelled.sample(fraction=1, shuffle=True, seed=SEED)
    rows = drawn.slice(0 if part == "test" else REVIEWS, REVIEWS)
    shown = rows.select("id", "review", "cuisine", "price_tier", "region")
    answer = ask(shown, "Which reviews complain about the service?", **settings)
    named = {str(cell) for row in answer.frame.rows() for cell in row} if answer.sql else set()
    given = rows["id"].is_in(named) | rows["review"].is_in(named)
    true = rows["service"] == "negative"
    hits, listed, wanted = (int(flags.sum()) for flags in (given & true, given, true))
    counts = {"complaints": wanted, "listed": listed, "right": hits}
    return answer, counts | {"f1": 2 * hits / (listed + wanted)}


def contracts(folder, part, **settings):
    lines = (folder / "fields.jsonl").read_text(encoding="utf-8").splitlines()
    labels = [json.loads(line) for line in lines][slice(10, 20) if part == "test" else slice(10)]
    question = "For each contract, what are the governing law, the parties and the agreement date?"
    answer = ask([folder / label["file"] for label in labels], question, **settings)
    table = read_run_table(open_run(answer.run))
    right, misses = dict.fromkeys(FIELDS, 0), []
    for label in labels:
        rows = table.frame.filter(source_id=label["file"])
        for field, (word, matches) in FIELDS.items():
            names = [name for name in answer.used if word in name]
            cells = (cell for name in names for cell in rows[name] if cell is not None)
            given = [str(v) for c in cells for v in (c if isinstance(c, pl.Series) else [c])]
            if len(rows) == 1 and matches(given, label[field]):
                right[field] += 1
            else:
                misses.append([label["file"], field, given, label[field]])
    share = sum(right.values()) / (len(FIELDS) * len(labels))
    return answer, {"right": right, "share": share, "misses": misses, "marks": table.marks()}


def letters(text):
    """Without case, punctuation and what stands in brackets, such as a party's short name."""
    return re.sub(r"\(.*?\)|\W", "", text.lower())


def same_law(given, label):
    return len(given) == 1 and letters(label) in letters(given[0]) if label else not given


def same_date(given, label):
    return given == ([label] if label else [])


def same_parties(given, label):
    """Every party is given, and no other."""
    ours, theirs = [*filter(None, map(letters, given))], [*filter(None, map(letters, label))]
    pairs = [(a, b) for a in ours for b in theirs if a in b or b in a]
    return {a for a, _ in pairs} == set(ours) and {b for _, b in pairs} == set(theirs)


# A field's columns are those that the answer uses, and that have this in their names.
FIELDS = {
    "governing_law": ("law", same_law),
    "parties": ("part", same_parties),
    "agreement_date": ("date", same_date),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["reviews", "contracts"])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--llm", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--concurrency", type=int, default=8)
    given = parser.parse_args()
    llm = LLM(
        given.llm, base_url=given.base_url, timeout=given.timeout, concurrency=given.concurrency
    )
    task = reviews if given.task == "reviews" else contracts
    answer, scores = task(given.data, given.part, llm=llm, run=given.out)
    about = {"status": answer.status, "columns": list(map(str, answer.definitions))}
    print(json.dumps(scores | about | {"usage": answer.usage.to_json()}, indent=1))


if __name__ == "__main__":
    main()
