"""How well real workbooks are read, and how fast a large one is.

    python benchmarks/workbooks.py names QUESTIONS [--half development]
    python benchmarks/workbooks.py answers QUESTIONS --strategy S --out DIR --llm M --base-url URL
    python benchmarks/workbooks.py speed

QUESTIONS has hitab/ and sstqa/. A strategy is `ask`, `ask-no-rows` (with `table_tokens=0`) or
`sheet` (a model reads the cells, with no query).
"""

import argparse
import asyncio
import datetime as dt
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

SETS = ("hitab", "sstqa")
SEED = 25
QUESTIONS_A_SET = 30
LONGEST_ANSWER = 6
NUMBER = r"\d[\d,]*(?:\.\d+)?|\.\d+"
TIMED = """
import sys, time
from tabthink.store.schema.typed import typed_frame
from tabthink.store.tables.source import open_table
open_table(sys.argv[1]).read()
start = time.process_time()
raw = open_table(sys.argv[1]).read()
read = time.process_time()
typed_frame(raw)
print(read - start, time.process_time() - start)
"""


def halves(folder):
    """Each set's workbooks, shuffled by a fixed seed: half to develop on, and half set aside."""
    found = {"development": [], "set-aside": []}
    for name in SETS:
        books = sorted((folder / name / "tables").glob("*.xlsx"))
        random.Random(SEED).shuffle(books)
        found["development"] += sorted(books[: len(books) // 2])
        found["set-aside"] += sorted(books[len(books) // 2 :])
    return found


def names(given):
    """A name is lost if the reader had to make one up, as `column_3`, `units_2` or `label`."""
    from tabthink.store.tables.catalog import open_tables

    tables, lost, first_only = 0, [], []
    for book in halves(given.questions)[given.half]:
        for name, table in open_tables(book, listener=lambda _: None).items():
            columns = table.source.columns
            twins = [
                c for c in columns if c != (base := re.sub(r"_\d+$", "", c)) and base in columns
            ]
            made_up = twins + [c for c in columns if re.fullmatch(r"column_\d+|label", c)]
            tables += 1
            if made_up:
                kept = first_only if made_up in (["column_1"], ["label"]) else lost
                kept.append(f"{book.parent.parent.name}/{name}")
    whole = tables - len(lost) - len(first_only)
    print(f"{tables} tables; every column has its own name in {whole} ({whole / tables:.0%}).")
    print(f"Only the first column, of row labels, has none in {len(first_only)}: {first_only}")
    print(f"Other names are made up in {len(lost)} ({len(lost) / tables:.0%}): {lost}")


def drawn(folder, half):
    """Of the questions with a short answer, which a rule can mark."""
    books, found = set(halves(folder)[half]), []
    for name in SETS:
        text = (folder / name / "questions.jsonl").read_text(encoding="utf-8")
        lines = [json.loads(line) for line in text.splitlines()]
        lines = [line | {"table": folder / name / line["table"]} for line in lines]
        short = [
            line
            for line in lines
            if line["table"] in books and len(" ".join(line["answer"]).split()) <= LONGEST_ANSWER
        ]
        found += random.Random(SEED).sample(short, QUESTIONS_A_SET)
    return found


def is_right(answer, gold):
    """It has each of the gold's numbers, up to sign, rounding and percent; or else its words."""
    answer = ("no", "yes")[answer] if isinstance(answer, bool) else answer
    said = json.dumps(answer, ensure_ascii=False, default=str).replace(", ", " ")
    numbers = [float(n.replace(",", "")) for n in re.findall(NUMBER, said)]

    def has(wanted):
        slack = 0.51 * 10 ** -len(wanted.partition(".")[2]) if "." in wanted else 0
        value = float(wanted.replace(",", ""))
        return any(
            abs(number * scale - value) <= max(slack, 2e-3 * value * (value < 1000))
            for number in numbers
            for scale in (1, 100, 0.01)
        )

    def words(text):
        return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.lower())}

    return answer is not None and all(
        all(map(has, wanted))
        if (wanted := re.findall(NUMBER, item))
        else words(item) <= words(said)
        for item in gold
    )


async def by_ask(line, given):
    from tabthink import LLM, InputError, aask

    llm = LLM(given.llm, base_url=given.base_url, timeout=3000)
    options = {"table_tokens": 0} if given.strategy == "ask-no-rows" else {}
    run = given.out / given.strategy / line["id"]
    try:
        answer = await aask(line["table"], line["question"], llm=llm, run=run, **options)
    except InputError as error:
        return {"answer": None, "warnings": [str(error)]}
    return {"answer": answer.answer, "warnings": answer.warnings, "sql": answer.sql}


async def by_sheet(line, given):
    from openai import AsyncOpenAI
    from python_calamine import CalamineWorkbook

    sheet = CalamineWorkbook.from_path(line["table"]).get_sheet_by_index(0)
    rows = ("|".join(" ".join(str(c).split()) for c in row) for row in sheet.to_python(False))
    cells = "\n".join(f"{number}|{row}".rstrip("|") for number, row in enumerate(rows, 1))
    merged = " ".join(
        f"R{top + 1}C{left + 1}:R{bottom + 1}C{right + 1}"
        for (top, left), (bottom, right) in sheet.merged_cell_ranges
    )
    prompt = (
        f"The rows of a sheet, each after its number:\n{cells}\nMerged cells: {merged}\n\n"
        f"Question: {line['question']}\nReply with the answer alone."
    )
    key = os.environ.get("OPENAI_API_KEY", "none")
    async with AsyncOpenAI(base_url=given.base_url, api_key=key, timeout=3000) as client:
        reply = await client.chat.completions.create(
            model=given.llm, messages=[{"role": "user", "content": prompt}]
        )
    return {"answer": reply.choices[0].message.content.strip(), "warnings": []}


def answers(given):
    lines = drawn(given.questions, given.half)
    strategy = by_sheet if given.strategy == "sheet" else by_ask

    async def every():
        turns = asyncio.Semaphore(given.at_once)

        async def one(line):
            async with turns:
                return await strategy(line, given)

        return await asyncio.gather(*map(one, lines))

    found = [
        line | got | {"right": is_right(got["answer"], line["answer"]), "gold": line["answer"]}
        for line, got in zip(lines, asyncio.run(every()), strict=True)
    ]
    given.out.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(line, default=str) + "\n" for line in found)
    (given.out / f"{given.strategy}.jsonl").write_text(text, encoding="utf-8")
    right, warned = (sum(bool(line[key]) for line in found) for key in ("right", "warnings"))
    print(f"{given.strategy}: {right} of {len(found)} right; {warned} with a warning")


def speed(given):
    import xlsxwriter

    draw = random.Random(SEED)
    with tempfile.TemporaryDirectory() as folder:
        with xlsxwriter.Workbook(path := f"{folder}/large.xlsx") as book:
            sheet = book.add_worksheet()
            date, share = (book.add_format({"num_format": code}) for code in ("yyyy-mm-dd", "0.0%"))
            sheet.write_row(
                0, 0, ["id", "region", "name", "x", "price", "qty", "stock", "y", "day", "rate"]
            )
            for row in range(1, 50_000):
                labels = draw.choice(["north", "south", "east"]), f"name {draw.randrange(5000)}"
                numbers = draw.random() * 100, round(draw.random() * 1000, 2)
                counts = draw.randrange(100), draw.randrange(100)
                sheet.write_row(row, 0, [row, *labels, *numbers, *counts, draw.random()])
                sheet.write(row, 8, dt.date(2024, 1, 1) + dt.timedelta(row % 300), date)
                sheet.write(row, 9, round(draw.random(), 3), share)
        command = [sys.executable, "-c", TIMED, path]
        runs = [subprocess.check_output(command, cwd=folder).split() for _ in range(3)]
    for step, what in enumerate(["Reading 500,000 cells", "Reading and typing them"]):
        print(f"{what}: {min(float(run[step]) for run in runs):.2f} CPU s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measures = {measure.__name__: measure for measure in (names, answers, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("questions", type=Path, nargs="?")
    parser.add_argument("--half", choices=["development", "set-aside"], default="set-aside")
    parser.add_argument("--strategy", choices=["ask", "ask-no-rows", "sheet"], default="ask")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--at-once", type=int, default=4, help="questions at a time")
    for option in "--llm", "--base-url":
        parser.add_argument(option)
    arguments = parser.parse_args()
    measures[arguments.measure](arguments)
