"""What `ask --learn` sends, and whether its promise holds, with people's labels as the judge.

    python benchmarks/questions/many_texts.py seeds FOLDER spam [--seeds 200] [--noise 0.03]
    python benchmarks/questions/many_texts.py command FOLDER spam [--seeds 3] [--texts 1000000]
    python benchmarks/questions/many_texts.py llm FOLDER spam --texts 2000 --llm NAME --base-url URL

FOLDER holds sms_spam.csv (`text`, `label`) and goemotions.csv (`text`, `emotions`). `seeds` drives
the learning loop alone, and `command` the whole command, with a scripted server. `llm` learns from
a real model, and then has it judge the other texts too. The loop was tuned on seeds from 1,000 up.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from tabthink import LLM, ask
from tabthink.store.runs.run_folder import open_run
from tabthink.store.text.built_table import read_run_table
from tabthink.tools.judging.bounds import CheckedRows, count_interval, fewest, most
from tabthink.tools.judging.learner import OPEN, Learner
from tabthink.tools.judging.local_model import features_of

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.llm_server import LLMServer

LEVEL, SAMPLE = 0.9, 400
CONDITIONS = {
    "spam": ("sms_spam.csv", "label", "spam", "How many messages are spam?"),
    "gratitude": ("goemotions.csv", "emotions", "gratitude", "How many comments show gratitude?"),
    "anger": ("goemotions.csv", "emotions", "anger|annoyance", "How many comments show anger?"),
}


def labelled(given):
    """`text` and `yes`. Equal texts get the label of the first, as they would from one judge."""
    file, column, pattern, _ = CONDITIONS[given.condition]
    frame = pl.read_csv(given.folder / file, infer_schema=False)
    frame = frame.select(pl.col("text").str.strip_chars(), yes=pl.col(column).str.contains(pattern))
    frame = frame.with_columns(pl.col("yes").first().over("text"))
    if given.texts and given.texts > len(frame):
        return near_copies(frame, given.texts)
    return frame.sample(given.texts, seed=0) if given.texts else frame


def near_copies(frame, count):
    """Each text in turn, between two words drawn from all the texts, and with a serial number."""
    words = frame["text"].str.split(" ").explode()
    before, after = (words.sample(count, with_replacement=True, seed=seed) for seed in (0, 1))
    copies = frame[np.arange(count) % len(frame)]
    text = pl.format("{} {} {} #{}", before, "text", after, pl.int_range(count))
    return copies.with_columns(text=text.str.strip_chars())


def scores(column, truth):
    right = np.sum(column & truth)
    return {"precision": right / max(column.sum(), 1), "recall": right / truth.sum()}


def samples(learner, is_open, said, truth):
    for label in (0, 1) if is_open.any() else ():
        own = learner.checked[said[learner.checked] == label]
        among, risk = np.sum(is_open & (said == label)) + len(own), learner.rounds[-1].risk
        yield CheckedRows(truth[own] - said[own], np.isin(own, learner.drawn), among, risk)


def trial(features, rows, labels, noise, seed):
    random = np.random.default_rng([seed, 1 << 20])
    judge = labels ^ (random.random(len(labels)) < noise)
    learner = Learner(features, rows, np.full(len(labels), OPEN), LEVEL, True, seed)
    for texts in learner.requests():
        learner.labels[texts] = judge[texts]
    is_open, said, truth = learner.labels[rows] == OPEN, learner.guesses.labels[rows], judge[rows]
    column = np.where(is_open, said == 1, truth)
    low, high = count_interval(column.sum(), samples(learner, is_open, said, truth))
    hits = int(random.choice(truth, SAMPLE, replace=False).sum())
    sampled = [end(hits, SAMPLE, len(rows), 0.025) for end in (fewest, most)]
    found = scores(column, truth)
    found |= {
        "sent": np.sum(learner.labels != OPEN) / len(rows),
        "predicts": is_open.any(),
        "holds": min(found.values()) >= LEVEL,
        "covers": low <= truth.sum() <= high,
        "width": (high - low) / truth.sum(),
        "sample_covers": sampled[0] <= truth.sum() <= sampled[1],
    }
    return {name: value.item() for name, value in found.items()}


def seeds(given):
    frame = labelled(given)
    _, firsts, rows = np.unique(frame["text"].to_numpy(), return_index=True, return_inverse=True)
    features, lines = features_of(frame["text"].gather(firsts), given.embed), []
    name = f"{given.condition}-{len(rows)}-{given.noise:g}-{Path(given.embed).name}"
    with tempfile.TemporaryDirectory() as passing:
        (folder := given.run or Path(passing)).mkdir(exist_ok=True)
        for seed in range(given.first_seed, given.first_seed + given.seeds):
            if not (kept := folder / f"{name}-{seed}.json").exists():
                found = trial(features, rows, frame["yes"].to_numpy()[firsts], given.noise, seed)
                kept.write_text(json.dumps(found))
            lines.append(json.loads(kept.read_text()))
    lines = pl.DataFrame(lines)
    print(f"{given.condition}, {len(rows):,} texts, noise {given.noise:g}, {given.seeds} seeds")
    shares = (f"{lines['sent'].quantile(q):.1%}" for q in (0.5, 0.1, 0.9))
    print(
        "sent: mean {:.1%}, median {}, 8 in 10 from {} to {}".format(lines["sent"].mean(), *shares)
    )
    print(lines.select("predicts", "holds", "covers", "sample_covers").sum().row(0, named=True))
    print(f"lowest precision {lines['precision'].min():.3f}, recall {lines['recall'].min():.3f}")
    print(f"median width of the interval: {lines['width'].median():.1%} of the count")


def scripted_judge(frame, name):
    yeses = set(frame.filter("yes")["text"])

    def reply(asked):
        if asked.step == "plan_columns":
            column = {"name": name, "type": "bool", "description": f"Whether it is {name}."}
            return {"columns": [column], "where": None}
        if asked.step == "fill_columns":
            texts = map(json.loads, re.findall(r'^Text: (".*")$', asked.prompt, re.M))
            cells = ({"quote": t if t in yeses else None, "value": t in yeses} for t in texts)
            return {"items": [{"item": n, "fields": {name: c}} for n, c in enumerate(cells, 1)]}
        if f"- {name} (" not in asked.prompt:
            return {"request": {"do": "read_text"}}
        return {"request": {"do": "sql", "sql": f"SELECT count(*) FROM data WHERE {name}"}}

    return reply


def measured(words, folder):
    """The command's answer, its CPU seconds, and the most memory that its processes held."""
    before, peak = sum(os.times()[2:4]), 0
    environment = os.environ | {"TABTHINK_CACHE": str(folder / "cache")}
    with (folder / "answer.json").open("w+") as out:
        command = [sys.executable, "-c", "from tabthink.cli import main; main()", *map(str, words)]
        child = psutil.Popen(command, stdout=out, cwd=folder, env=environment)
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (child, *child.children())))
            time.sleep(0.05)
        out.seek(0)
        return json.load(out), sum(os.times()[2:4]) - before, peak


def command(given):
    frame, name = labelled(given), given.condition
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        with LLMServer(scripted_judge(frame, name)) as server, tempfile.TemporaryDirectory() as at:
            frame.select("text").write_csv(Path(at, "texts.csv"))
            words = ["ask", "texts.csv", CONDITIONS[name][-1], "--learn", LEVEL, "--seed", seed]
            words += ["--embed", given.embed or "none", "--yes", "--json"]
            words += ["--llm", "scripted", "--base-url", server.url]
            answer, seconds, peak = measured(words, Path(at))
            table = read_run_table(open_run(Path(at, answer["run"])))
        found = scores(table.frame[name].fill_null(False).to_numpy(), frame["yes"].to_numpy())
        sent, ends = table.about.learned[name].sent, answer["intervals"]
        print(
            f"seed {seed}: sent {sent:,} of {len(frame):,} ({sent / len(frame):.2%}), precision "
            f"{found['precision']:.3f}, recall {found['recall']:.3f}, count {answer['answer']} in "
            f"{[(e['low'], e['high']) for e in ends]}, true {frame['yes'].sum()}; "
            f"{seconds:.0f} CPU seconds, {peak / 1e9:.2f} GB"
        )


def llm(given):
    frame, question = labelled(given), CONDITIONS[given.condition][-1]
    model = LLM(given.llm, base_url=given.base_url, timeout=given.timeout, concurrency=64)
    columns, shared = [], {"llm": model, "run": given.run, "yes": True}
    for own in ({"learn": LEVEL, "embed": given.embed or "none"}, {}):
        answer = ask(frame.select("text"), question, **shared, **own)
        [column] = answer.definitions
        cells = read_run_table(open_run(answer.run)).frame[column.name]
        columns.append(cells.fill_null(False).to_numpy())
        print(column, answer.sql, answer.answer, answer.intervals, sep="\n")
        print(column.learning and column.learning.account(column.predicted), flush=True)
    truth = frame["yes"].to_numpy()
    print("learned against the LLM:", scores(*columns))
    print("learned against people:", scores(columns[0], truth))
    print("the LLM against people:", scores(columns[1], truth))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["seeds", "command", "llm"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("condition", choices=list(CONDITIONS))
    parser.add_argument("--texts", type=int, help="a random part, or so many near-copies")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0, help="the share of labels to turn round")
    parser.add_argument("--embed", default="")
    parser.add_argument("--llm")
    parser.add_argument("--base-url")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--run", type=Path, help="a folder in which to resume")
    given = parser.parse_args()
    {"seeds": seeds, "command": command, "llm": llm}[given.task](given)


if __name__ == "__main__":
    main()
