"""How the fixtures in fixtures/released-1 were taken, so that the tests can take the same view now.

They hold what commit 8a432b2 wrote, from synthetic data, with absolute paths made relative.
"""

import json
import shutil
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import typer.main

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


def bought(run):
    """How many replies a run has bought for each step."""
    lines = (Path(run) / "calls.jsonl").read_text(encoding="utf-8").splitlines()
    return Counter(call["step"] for call in map(json.loads, lines) if call.get("reply"))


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
