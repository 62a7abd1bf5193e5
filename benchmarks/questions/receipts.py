"""Read scanned receipts by OCR, and have an LLM take four fields from each.

    python benchmarks/questions/receipts.py FOLDER [--tuning] [--llm NAME --base-url URL]

FOLDER holds `scans/ID.jpg` and `reference.csv`, with `id`, `company`, `date`, `address` and
`total`. The receipts are split in two by a seed. Figures come from the half that was set aside,
and `--tuning` reads the other. Values are compared without case, spaces and punctuation, and a
total by its amount.
"""

import argparse
import csv
import random
import re
import time
from pathlib import Path

from tabthink import LLM, tabulate
from tabthink.store.text.documents import read_documents

COLUMNS = {
    "company": {"description": "the business that issued the receipt"},
    "date": {"description": "of the sale, as printed, without the time"},
    "address": {"description": "the business's whole address"},
    "total": {"type": "float", "description": "the final amount to pay"},
}


def plain(text: object) -> str:
    return re.sub(r"[\W_]", "", str(text or "")).casefold()


def amount(text: str) -> str:
    return re.sub(r"[^\d.]", "", text)


def stands_in(text: str, field: str, value: str) -> bool:
    """A date or an amount must stand there exactly, and not inside a longer number."""
    if field == "total":
        return bool(
            re.search(rf"(?<![\d.]){re.escape(amount(value))}(?!\d)", text.replace(",", ""))
        )
    if field == "date":
        return value.replace(" ", "").casefold() in text.replace(" ", "").casefold()
    return plain(value) in plain(text)


def is_right(field: str, given: object, value: str) -> bool:
    return given == float(amount(value)) if field == "total" else plain(given) == plain(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--llm")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    with (options.folder / "reference.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["id"])
    random.Random(0).shuffle(rows)
    half = rows[len(rows) // 2 :] if options.tuning else rows[: len(rows) // 2]
    truth = {f"{row['id']}.jpg": row for row in half}

    start = time.process_time()
    corpus = read_documents([options.folder / "scans" / name for name in truth], lambda _: None)
    print(f"OCR took {(time.process_time() - start) / len(truth):.1f} CPU seconds a receipt")
    texts = {document.id: document.text for document in corpus.documents}
    for field in COLUMNS:
        found = sum(stands_in(texts.get(id, ""), field, row[field]) for id, row in truth.items())
        print(f"The {field} stands in the text of {found} of {len(truth)}")
    if options.llm is None:
        return

    llm = LLM(options.llm, base_url=options.base_url, timeout=3000, concurrency=16)
    table = tabulate(texts, llm=llm, columns=COLUMNS, row_per="text")
    built = {row["source_id"]: row for row in table.frame.to_dicts()}
    for field in COLUMNS:
        pairs = [(built.get(id, {}).get(field), row[field]) for id, row in truth.items()]
        wrong = [(given, value) for given, value in pairs if not is_right(field, given, value)]
        print(f"The {field} is right for {len(truth) - len(wrong)} of {len(truth)}")
        for given, value in wrong:
            print(f"  {given!r} for {value!r}")


if __name__ == "__main__":
    main()
