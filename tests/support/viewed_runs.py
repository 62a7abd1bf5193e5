"""Runs of every kind for the viewer's tests, with markup wherever a user or an LLM can put text."""

import asyncio
import re
from pathlib import Path

import polars as pl

from support.llm_project import CLASSES, MARKER, Project, make_project
from support.llm_reasoning import follow_model, models_in, step_of
from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink.api import queries
from tabthink.api.ask import ask
from tabthink.api.kinds import open_site
from tabthink.api.tabulate import tabulate
from tabthink.evaluation.suites.settings import RunSettings, SuiteSettings
from tabthink.graph.llm_job import Job
from tabthink.views.web.viewer import Pages, Viewer

MARKUP = "</script></template></pre><img src=x onerror='window.hit=1'><script>window.hit=1</script>"
FEATURE = f"{MARKER}_value_"
TEXTS = {
    "a.txt": "😀 Ada Byrne plays for Rovers and wears number 10. She is left-footed.",
    "b.txt": f"Bo Chen wears number 7 for United. {MARKUP}",
    "c.txt": "Cy Dunn wears the ten shirt at Rovers.",
    "d.txt": "Bo Chen has signed for Rovers.",
}
QUESTIONS = ["Who wears number 10?", "How many play for Rovers?", f"Who is tallest? {MARKUP}"]
_ROWS = {
    "Ada Byrne plays": ("Ada Byrne", "Rovers", 10, 31),
    "Bo Chen wears": ("Bo Chen", "United", 7, None),
    "Cy Dunn wears": ("Cy Dunn", "Rovers", 10, None),
    "Bo Chen has": ("Bo Chen", "Rovers", None, None),
}


def marked_up_project(folder):
    """A project whose first class, target, ids, models and a column are all named with markup."""
    make_project(folder, new_rows=70)
    names = {
        CLASSES[0]: f"<b>{CLASSES[0]}",
        f"{MARKER}_kind": f"<i>{MARKER}_kind",
        FEATURE: FEATURE + MARKUP,
    }
    names |= {f"{MARKER}_{part}_": f"<u>{part}-" for part in ("model", "train", "test")}
    for path in folder.glob("*.csv"):
        text = path.read_text()
        for old, new in names.items():
            text = text.replace(old, new)
        path.write_text(text)
    brought = ("--models", "none", "--predictions", folder / "train-models.csv")
    roles = ("--target", f"{MARKER}_target", "--id", f"{MARKER}_id", "--out", folder / "model")
    tabthink("fit", folder / "train.csv", *roles, *brought, "--preset", "fast", "--jobs", "1")
    return Project(folder)


def opinionated(asked):
    """Drops neighbour 2, chooses the last two models, follows the last, and sometimes fails."""
    match step_of(asked.prompt):
        case "detect_outliers" if re.search(r"^1\|2\|2\|2\|", asked.prompt, re.MULTILINE):
            return MARKUP
        case "detect_outliers":
            return {"reason": MARKUP, "outliers": [2]}
        case "select_models":
            return {"reason": "The last two.", "models": models_in(asked.prompt)[-2:]}
    return follow_model(-1)(asked)


def reader(asked):
    """Reads TEXTS and answers QUESTIONS, with one mistake of each kind."""
    prompt = asked.prompt
    if asked.step == "extract_rows":
        row = next(row for opening, row in _ROWS.items() if opening in prompt)
        return {"rows": [dict(zip(("name", "club", "number", "age"), row, strict=True))]}
    if asked.step == "find_evidence":
        return {"1": "the ten shirt" if "Cy Dunn" in prompt else None}
    number = next(n for n, question in enumerate(QUESTIONS) if question in prompt)
    if asked.step == "answer_from_table":
        return {"answer": [["Ada Byrne", MARKUP], 2, None][number]}
    requests = [
        {"do": "list", "where": {"column": "number", "op": "=", "value": 10}},
        {"do": "count", "where": {"column": "club", "op": "=", "value": "Rovers"}},
        {"do": "unanswerable", "reason": "There is no height."},
    ]
    return {"request": requests[number]}


def text_run(path, questions=None):
    """A run of `tabulate`, or with questions one of `ask`."""
    with LLMServer(reader) as server:
        settings = {"columns": "name:name,club,number:int,age:int", "key": "name", "run": path}
        if questions is None:
            tabulate(TEXTS, llm=server.llm(), **settings)
        else:
            ask(TEXTS, questions, llm=server.llm(), **settings)
    return path


def suite_run(folder: Path, strategies=("natural", "table")):
    """Strategies on counts and retrievals. Every count is 1, and every list is one stranger."""
    players = {
        "name": ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"],
        "club": ["Rovers", "United"] * 3,
        "number": [1, 2, 2, 3, 4, 4],
    }
    pl.DataFrame(players).write_csv(folder / "players.csv")
    settings = SuiteSettings(6, 18, kinds=("retrieval", "count"), conditions=(1,))
    suite, table = folder / "suite.jsonl", queries.SuiteTable(folder / "players.csv", "name")
    queries.make(table, suite, settings, lambda _: None)
    with LLMServer(lambda asked: {"answer": 1 if "the number}" in asked.prompt else [MARKUP]}) as s:
        job = Job(s.llm(), folder / "run", lambda _: None)
        return asyncio.run(
            queries.run(suite, folder / "answers.jsonl", RunSettings(strategies), job)
        )


def html(run, path, **given):
    return Pages(Viewer(run, open_site).site()).at(path, given)


def text(run, path, **given):
    return html(run, path, **given).striptags()


def listed(run, name="rows", **given):
    return list(map(int, re.findall(r'class="item"[^>]*>(\d+)<', html(run, name, **given))))
