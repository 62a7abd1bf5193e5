"""A check of the scorer: the gold given back as answers, and the same shuffled among the questions.

    python benchmarks/questions/gold_as_answers.py QUESTIONS.jsonl...

Each file is as `tabthink queries import` takes it, with an `id` on every line. A gold query is
given back as `sql`, so it runs again. Shuffling among one source's questions is the harder test,
since the queries still run.
"""

import json
import random
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from tabthink import import_suite, score_suite


def shuffled(lines, groups, rng):
    """Each line with another of its group."""
    parts = defaultdict(list)
    for line in lines:
        parts[groups(line)].append(line)
    for part in parts.values():
        rng.shuffle(part)
        yield from zip(part, part[1:] + part[:1], strict=True)


def check(path, folder):
    lines = [json.loads(text) for text in path.read_text(encoding="utf-8").splitlines()]
    imported = import_suite(path, out=folder / "suite.jsonl")
    rng = random.Random(0)
    pairings = {
        "own gold": zip(lines, lines, strict=True),
        "shuffled": shuffled(lines, lambda line: None, rng),
        "shuffled within a source": shuffled(lines, lambda line: line["table"], rng),
    }
    answers = [
        {"id": line["id"], "strategy": name, "sql": other.get("sql"), "answer": other.get("answer")}
        for name, pairs in pairings.items()
        for line, other in pairs
    ]
    (folder / "answers.jsonl").write_text("\n".join(map(json.dumps, answers)))
    report = score_suite(folder / "suite.jsonl", folder / "answers.jsonl")
    flaws = dict(Counter(problem["flaw"] for problem in imported["problems"]))
    print(f"{path}: {report.questions} of {len(lines)} questions imported; flaws {flaws}")
    for name, share in report.accuracy.items():
        print(f"  {name}: {share:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            check(Path(name), Path(folder))
