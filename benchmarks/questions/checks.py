"""What the checks that need no LLM catch, and how often they doubt a right query.

    python benchmarks/questions/checks.py faults QUESTIONS [--part tuning] [--show]
    python benchmarks/questions/checks.py published QUESTIONS [--part tuning] [--show]

QUESTIONS holds the folders `spider` and `bird`. `--show` prints each miss and each false alarm.
"""

import argparse
import json
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from faults import KINDS, Gold, altered, connection, is_faulty
from split import PARTS, questions

from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.sources import open_source
from tabthink.tools.sql.guard import SqlError

TRIES = 6
OPENED = ExitStack()


@cache
def tables(path):
    source = open_source(GivenSource(path), lambda event: None, today=None)
    return OPENED.enter_context(source.without_llm(lambda event: None))


@cache
def failed(path, sql, words):
    """The checks that fail; None if the query does not run."""
    try:
        result = tables(path).run_sql(sql, by_model=True)
    except SqlError:
        return None
    return [check for check in tables(path).check(result, words).checks if not check.passed]


@cache
def rows(path, sql):
    """In no order, and without the case and spaces of text. None if the query fails."""
    try:
        found = connection(path).execute(sql).fetchall()
    except sqlite3.Error:
        return None
    return Counter(tuple(map(plain, row)) for row in found)


def plain(cell):
    if isinstance(cell, float):
        return float(f"{cell:.9g}")
    return cell.strip().lower() if isinstance(cell, str) else cell


def words_of(line):
    return f"{line['question']}\n{line.get('evidence', '')}"


def share(part, whole):
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def faults(given, scratch):
    @cache
    def copy(path, kind):
        return path if kind == "clean" else altered(path, kind, scratch / f"{kind}-{path.name}")

    def changes(path, fault):
        wrong = [rows(copy(path, fault.copy), q) for q in (fault.wrong, fault.shown_by) if q]
        right = rows(copy(path, fault.right_copy or fault.copy), fault.right)
        return None not in (*wrong, right) and right not in wrong

    alarms, seen, caught, put = Counter(), set(), Counter(), Counter()
    for name in ("spider", "bird"):
        for line in questions(given.folder / name, given.part):
            path = given.folder / name / line["table"]
            doubts = failed(path, line["sql"], words_of(line))
            alarms.update(["refused"] if doubts is None else {"gold", *(c.name for c in doubts)})
            gold = Gold(line, path)
            alarms["any"] += bool(doubts)
            alarms["faulty"] += (faulty := doubts is not None and is_faulty(gold))
            alarms["false"] += bool(doubts) and not faulty
            if given.show and doubts != [] and not faulty:
                print(
                    "ALARM",
                    line["question"],
                    line["sql"],
                    doubts and [c.text for c in doubts],
                    sep="\n  ",
                )
            if doubts is None or (path, line["sql"]) in seen:
                continue
            seen.add((path, line["sql"]))
            for kind in KINDS:
                tries = list(kind(gold))
                gold.rng.shuffle(tries)
                if fault := next((f for f in tries[:TRIES] if changes(path, f)), None):
                    words = f"{words_of(line)} {fault.words}"
                    found = failed(copy(path, fault.copy), fault.wrong, words) or []
                    hit = any(check.name == kind.__name__ for check in found)
                    put[kind.__name__] += 1
                    caught[kind.__name__] += hit
                    if given.show and not hit:
                        print(
                            f"MISS {kind.__name__} {fault.copy}",
                            line["question"],
                            fault.wrong,
                            sep="\n  ",
                        )
    print("| Kind | Faults caught | Gold queries doubted |\n|---|---|---|")
    for name in (kind.__name__ for kind in KINDS):
        print(f"| `{name}` | {share(caught[name], put[name])} | {alarms[name]} |")
    print(
        f"| All | {share(caught.total(), put.total())} | {share(alarms['any'], alarms['gold'])} |"
    )
    print(f"\nGold queries that cut a tie or miss a text by its case: {alarms['faulty']}")
    print(f"Of the others, doubted: {share(alarms['false'], alarms['gold'] - alarms['faulty'])}")
    print(f"Gold queries that did not run: {alarms['refused']}")


def published(given, scratch):
    folder, by_question = given.folder / "bird", defaultdict(list)
    for text in (folder / "published.jsonl").read_text(encoding="utf-8").splitlines():
        written = json.loads(text)
        by_question[written["id"]].append(written)
    sums, kinds, broken = defaultdict(Counter), defaultdict(Counter), 0
    for line in questions(folder, given.part):
        path, words = folder / line["table"], words_of(line)
        ran = [w for w in by_question[line["id"]] if failed(path, w["sql"], words) is not None]
        broken += len(by_question[line["id"]]) - len(ran)
        for written in ran:
            doubts, own = failed(path, written["sql"], words), set(rows(path, written["sql"]) or ())
            others = [set(rows(path, w["sql"]) or ()) for w in ran if w is not written]
            differing = sum(other != own for other in others) / max(len(others), 1)
            either = max(bool(doubts), differing)
            sums[written["correct"]].update(
                n=1, checks=bool(doubts), other=differing, either=either
            )
            kinds[written["correct"]].update({check.name for check in doubts})
            if given.show and written["correct"] == bool(doubts):
                print(
                    written["correct"], words, written["sql"], [c.text for c in doubts], sep="\n  "
                )
    wrong, right = sums[False], sums[True]
    print(f"| Flagged by | Of {wrong['n']} wrong | Of {right['n']} right |\n|---|---|---|")
    for key, title in ("checks", "The checks"), ("other", "Another system"), ("either", "Either"):
        print(f"| {title} | {wrong[key] / wrong['n']:.1%} | {right[key] / right['n']:.1%} |")
    print(f"\nQueries that did not run: {broken}")
    print(f"By kind, wrong: {dict(kinds[False])}; right: {dict(kinds[True])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["faults", "published"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, default="set-aside")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, OPENED:
        {"faults": faults, "published": published}[arguments.measure](arguments, Path(temporary))
