"""How the first release's fixtures were taken, so that the tests can take the same view now.

The fixtures in fixtures/released-1 are never regenerated. They hold what version 0.1.0 (commit
8a432b2) offered and wrote, from synthetic data, with absolute paths made relative. A later version
may add to it. These tests import no submodule but `tabthink.cli`, so any other is free to move.
"""

import inspect
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
import pytest
import typer.main

import tabthink as package
from support.tables import tabthink
from tabthink import cli

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "released-1"

CHEAP = ("--preset", "fast", "--models", "lightgbm", "--jobs", "1")
COLUMNS = ("--columns", "name,club,number:int")
QUESTION = "How many players are there?"
PLAYERS = [
    {"name": "Ada Quill", "club": "Harbour FC", "number": 10},
    {"name": "Bo Ferré", "club": "Harbour FC", "number": 7},
    {"name": "Cy Noakes", "club": "Mill Town", "number": 4},
    {"name": "Di Marsh", "club": "Mill Town", "number": 9},
]
BENCH = ("bench", "sets", "--out", "bench", "--seeds", 1, *CHEAP)
STOPPED = {
    "predict": ("predict", "model", "new.csv", "--out", "out.csv", "--jobs", 1),
    "audit": ("audit", "model", "--rows", 4),
    "tabulate": ("tabulate", "notes", "--out", "out.csv", *COLUMNS),
    "ask": ("ask", "notes", QUESTION, *COLUMNS),
}
VIEWED = {
    "predict": FIXTURES / "format-1" / "run",
    "ask": FIXTURES / "questions-format-1" / "ask-run",
    "suite": FIXTURES / "questions-format-1" / "suite-run",
    "audit": STORED / "finished" / "audit",
    "tabulate": STORED / "finished" / "tabulate",
}


def stored(name):
    return json.loads((STORED / name).read_text(encoding="utf-8"))


def holds(now, then):
    """Whether `now` has everything that `then` had."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return all(any(holds(new, old) for new in now) for old in then)
    return now == pytest.approx(then)


def copy_inputs():
    shutil.copytree(STORED / "inputs", Path(), dirs_exist_ok=True)


def script(asked):
    """Answers by the schema's name and shape, whatever the prompt's wording."""
    if asked.schema is None:
        return "4"
    if asked.step == "extract_rows":
        rows = [player for player in PLAYERS if player["name"] in asked.prompt]
        if rows:
            return {"rows": rows} if "rows" in asked.schema["properties"] else rows[0]
    if asked.step == "write_request":
        return {"request": {"do": "count", "where": None}}
    if asked.step in ("answer_from_table", "answer_directly"):
        return _least(asked.schema) | {"answer": len(PLAYERS)}
    return _least(asked.schema)


def _least(schema):
    if "anyOf" in schema:
        return _least(schema["anyOf"][-1])
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _least(part) for name, part in schema["properties"].items()}
    if schema.get("type") == "array":
        return [_least(schema["items"]) for _ in range(schema.get("minItems", 0))]
    return {"string": "scripted", "integer": 0, "number": 0}.get(str(schema.get("type")))


def llm_options(server):
    return "--llm", "scripted", "--base-url", server.url, "--concurrency", 1


def answered_prompts(run):
    lines = (Path(run) / "calls.jsonl").read_text(encoding="utf-8").splitlines()
    return {call["prompt"] for call in map(json.loads, lines) if call.get("reply")}


def commands(command=None, path=()):
    """By command: its arguments in order, and its options by each of their spellings."""
    command = command or typer.main.get_command(cli.app)
    if hasattr(command, "commands"):
        nested = (commands(inner, (*path, name)) for name, inner in command.commands.items())
        return {name: found for group in nested for name, found in group.items()}
    arguments, options = [], {}
    for parameter in command.params:
        choices = _choices(parameter.type_descriptor.annotation)
        about = {
            "required": parameter.required,
            "multiple": parameter.multiple or parameter.nargs == -1,
            "default": json.loads(json.dumps(parameter.default, default=str)),
            "choices": choices or None,
        }
        if parameter.param_type_name == "argument":
            arguments.append({"name": parameter.name, **about})
        else:
            about["flag"] = parameter.is_flag
            options |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], about)
    return {" ".join(path): {"arguments": arguments, "options": options}}


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _shown(value):
    return re.sub(r" at 0x\w+>", ">", repr(value))


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        "async": inspect.iscoroutinefunction(function),
        "parameters": [
            {
                "name": p.name,
                "kind": p.kind.name,
                "default": None if p.default is p.empty else _shown(p.default),
            }
            for p in parameters
        ],
    }


def returned_objects(server):
    """One of each thing that the Python interface hands out. It needs the inputs."""
    llm = package.LLM("scripted", base_url=server.url)
    classifier = package.load("model")
    rows = pd.read_csv("new.csv")
    table = package.tabulate(
        Path("notes"), llm=llm, columns={"name": str, "club": str, "number": int}
    )
    return {
        "LLM": llm,
        "classifier": classifier,
        "regressor": package.load(FIXTURES / "format-1" / "regressor"),
        "run": classifier.run(rows, "python-run"),
        "leaderboard": classifier.evaluate(rows),
        "table": table,
        "answer": package.ask(table, QUESTION, llm=llm),
    }


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    nested = (key_paths(item, f"{prefix}.{key}") for key, item in value.items())
    return {f"{prefix}.{key}" for key in value}.union(*nested)


def json_outputs(server):
    """What each command prints with --json. It needs the inputs."""
    llm = llm_options(server)
    predict, audit, tabulate, ask = STOPPED.values()
    fit = ("fit", "train.csv", "--target", "churn", "--id", "key", "--out", "fitted", *CHEAP)
    make = ("queries", "make", "players.csv", "--key", "name", "--questions", 6, "--entities", 4)
    suite = ("queries", "run", "suite.jsonl", "--strategy", "table", "--out", "answers.jsonl")
    lines = {
        "fit": fit,
        "predict": predict,
        "predict --dry-run": (*predict, *llm, "--dry-run"),
        "predict --llm": (*predict, *llm, "--run", "predicted"),
        "evaluate": ("evaluate", "model", "new.csv", "--jobs", 1),
        "audit": (*audit, *llm, "--run", "audited"),
        "bench": BENCH,
        "tabulate --dry-run": (*tabulate, *llm, "--dry-run"),
        "tabulate": (*tabulate, *llm, "--run", "built"),
        "ask": (*ask, *llm, "--run", "asked"),
        "queries make": (*make, "--out", "suite.jsonl"),
        "queries run": (*suite, *llm, "--run", "examined"),
        "queries score": ("queries", "score", "suite.jsonl", "answers.jsonl"),
        "trace --sql": ("trace", "predicted", "--sql", "select count(*) as n from results"),
        "view --export": ("view", "predicted", "--export", "run.html"),
    }
    for run in ("predicted", "audited", "built", "asked", "examined"):
        lines[f"trace {run}"] = ("trace", run)
        if run != "audited":
            lines[f"trace {run} --row"] = ("trace", run, "--row", 0)
    return {name: tabthink(*words, "--json").json for name, words in lines.items()}


@contextmanager
def viewers(folder):
    """By kind of run, the address of a `tabthink view` on a copy of it in `folder`."""
    processes = {}
    try:
        for kind, run in VIEWED.items():
            copy = shutil.copytree(run, Path(folder) / kind)
            words = [sys.executable, "-c", "from tabthink.cli import main; main()", "view", copy]
            processes[kind] = subprocess.Popen(
                [*words, "--port", "0", "--json"], cwd=folder, stdout=subprocess.PIPE, text=True
            )
        yield {kind: _address(process) for kind, process in processes.items()}
    finally:
        for process in processes.values():
            process.kill()
            process.communicate()


def _address(process):
    for line in process.stdout:
        if found := re.search(r'"url": *"(http://127\.0\.0\.1:\d+)/', line):
            return found[1]
    raise AssertionError("The viewer ended without printing its address.")
