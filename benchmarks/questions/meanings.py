"""Do a user's notes help, and is a question with two readings said to have them?

    python benchmarks/questions/meanings.py WHAT QUESTIONS OUT --llm NAME --base-url URL

QUESTIONS has bird/, vague/ and spider/. Running it again resumes. WHAT is one of:

    no-hint      `ask` on BIRD's questions alone
    own-hint     the same, each with its own hint as `evidence`
    notes        the same, with all of a database's hints shuffled into one file of notes
    text-to-sql  the plain prompt, each question with its own hint
    readings     `ask` on vague questions, mixed with as many clear ones from Spider
    relevance    with no LLM: is a question's own hint sent, if the notes hold all of BIRD's?

With several base URLs, `readings` deals the sources out among them.
"""

import argparse
import asyncio
import json
import random
import re
import sys
import warnings
from pathlib import Path

from split import PARTS, SEED, questions

from tabthink import LLM, aask, import_suite, run_suite
from tabthink.agents.questions.settings import Profile
from tabthink.store.notes import Note, Notes

STRATEGIES = {"no-hint": "ask", "own-hint": "ask", "notes": "ask", "text-to-sql": "text_to_sql"}


def drawn(folder, part):
    lines = questions(folder, part)
    return [line | {"table": str(folder.resolve() / line["table"])} for line in lines]


def hints(what, lines, out, llm):
    """Either part of BIRD is one database."""
    notes = [" ".join(line["evidence"].split()) for line in lines if line["evidence"]]
    random.Random(SEED).shuffle(notes)
    (out / "notes.md").write_text("".join(f"- {note}\n" for note in notes), encoding="utf-8")
    kept = ["id", "question", "table", "sql", *["evidence"] * (what in ("own-hint", "text-to-sql"))]
    import_suite([{key: line[key] for key in kept} for line in lines], out=out / "suite.jsonl")
    result = run_suite(
        out / "suite.jsonl",
        out=out / "answers.jsonl",
        llm=llm,
        strategy=STRATEGIES[what],
        notes=out / "notes.md" if what == "notes" else [],
        run=out / "run",
    )
    [system], count = result.report.systems, result.report.questions
    return {
        "questions": count,
        "right": count - len(system.misses),
        "calls": result.usage.calls,
        "input_tokens": system.input_tokens,
        "missed": [miss.id for miss in system.misses],
    }


def relevance(folder, part):
    every = [line["evidence"] for each in PARTS for line in questions(folder, each)]
    notes = Notes(tuple(Note(text) for text in dict.fromkeys(every) if text))
    lines = [line for line in questions(folder, part) if line["evidence"]]
    sent = {
        f"sent in {room} characters": sum(
            Note(line["evidence"]) in notes.for_question(line["question"], room) for line in lines
        )
        for room in (Profile.of(small).notes_characters for small in (False, True))
    }
    return {"questions": len(lines), "characters": len(notes.text)} | sent


def words(text):
    parted = re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower()
    return {word.removesuffix("s")[:6] for word in re.findall(r"[a-z0-9]+", parted)}


def treatment(answer, readings):
    """A vague question's `readings` are the two columns or tables that it may mean."""
    queries = " ".join([answer.sql or "", *(other.sql for other in answer.other_readings)])
    used = [name for name in readings if re.search(rf"\b{re.escape(name)}\b", queries, re.I)]
    if len(used) == len(readings):
        return "both shown"
    said = map(words, answer.assumptions)
    return "named" if any(words(name) <= each for each in said for name in used) else "neither"


async def readings(vague, clear, out, llms):
    sources = {}
    for line in [*vague, *random.Random(SEED).sample(clear, len(vague))]:
        sources.setdefault(line["table"], []).append(line)

    async def ask(at, table, lines):
        texts, llm = [line["question"] for line in lines], llms[at % len(llms)]
        # With no rows sent, a question takes one call.
        answers = await aask(table, texts, llm=llm, table_tokens=0, run=out / str(at))
        return zip(lines, answers, strict=True)

    order = random.Random(SEED).sample(list(sources.items()), len(sources))
    asked = await asyncio.gather(*(ask(at, *source) for at, source in enumerate(order)))
    pairs = [pair for source in asked for pair in source]
    treated = [treatment(answer, line["readings"]) for line, answer in pairs if "readings" in line]
    shown = sum(bool(answer.other_readings) for line, answer in pairs if "readings" in line)
    plain = [answer for line, answer in pairs if "readings" not in line]
    return {
        "vague": {"questions": len(treated), "second reading shown": shown}
        | {how: treated.count(how) for how in set(treated)},
        "clear": {
            "questions": len(plain),
            "second reading shown": sum(bool(answer.other_readings) for answer in plain),
            "with assumptions": sum(bool(answer.assumptions) for answer in plain),
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*STRATEGIES, "readings", "relevance"])
    parser.add_argument("questions", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--llm")
    parser.add_argument("--base-url", nargs="+", default=[None])
    parser.add_argument("--part", choices=PARTS, default="set-aside")
    given = parser.parse_args()
    if given.what == "relevance":
        print(json.dumps({given.what: relevance(given.questions / "bird", given.part)}))
        sys.exit()
    warnings.simplefilter("ignore")
    (out := given.out / given.what).mkdir(parents=True, exist_ok=True)
    llms = [LLM(given.llm, base_url=url, concurrency=64, timeout=3000) for url in given.base_url]
    if given.what == "readings":
        vague, clear = (drawn(given.questions / name, given.part) for name in ("vague", "spider"))
        found = asyncio.run(readings(vague, clear, out, llms))
    else:
        found = hints(given.what, drawn(given.questions / "bird", given.part), out, llms[0])
    print(json.dumps({given.what: found}))
