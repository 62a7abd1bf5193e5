"""The README's and the manual's examples, run as a user would run them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

from support.llm_reasoning import follow_model
from support.llm_server import LLMServer
from support.query_llm import Reader, request, where
from support.tables import customers, tabthink
from tabthink.agents.reasoners.reasoner import STEPS
from tabthink.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    """Each block's language and code, and the `text` block right after it, which is its output."""
    pattern = r"^```(\w*)\n(.*?)^```$(?:\s*^```text\n(.*?)^```$)?"
    found = re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)
    return [block for block in found if block[0] in languages]


def matches(sample, printed):
    """Spacing and line breaks do not count, and `...` stands for anything."""
    pieces = (re.escape(" ".join(piece.split())) for piece in sample.split("..."))
    return bool(re.fullmatch(".*".join(pieces), " ".join(printed.split())))


def write_churn_files():
    table = customers(450).drop(columns="spend").rename(columns={"key": "customerID"})
    table["Churn"] = table.pop("churn").str.title()
    table.loc[449, "customerID"] = "7590-VHVEG"
    table[:250].to_csv("customers.csv", index=False)
    table[250:350].to_csv("holdout.csv", index=False)
    table[350:].drop(columns="Churn").to_csv("this_week.csv", index=False)


def write_competition_files():
    names = {"key": "PassengerId", "plan": "Sex", "age": "Age", "usage": "Fare", "noise": "Pclass"}
    table = customers(300).drop(columns="spend").rename(columns=names)
    table["Survived"] = (table.pop("churn") == "yes") * 1
    own = table[["PassengerId"]].assign(rules=(table["Sex"] == "monthly") * 1)
    own["forest:1"] = 1 / (1 + np.exp(table["Fare"]))
    table[:250].to_csv("train.csv", index=False)
    table[250:].drop(columns="Survived").to_csv("test.csv", index=False)
    own[:250].assign(fold=np.arange(250) % 3).to_csv("oof.csv", index=False)
    own[250:].to_csv("mine.csv", index=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    return folder, tabthink("demo", "--out", folder).out


@pytest.fixture
def server():
    question = "How many wear number 10?"
    reader = Reader({question: request("count", where("number", "=", 10))}, {question: 1})
    with LLMServer(
        lambda asked: (follow_model() if asked.step in STEPS else reader)(asked)
    ) as server:
        yield server


@EACH_PAGE
def test_no_example_escapes_these_tests_by_its_language(page):
    assert not blocks(page, "py", "python3", "pycon", "bash", "shell")


def test_the_demo_fits_predicts_traces_and_says_what_to_try_next(demo):
    folder, shown = demo
    for part in ("ft_transformer", "Accuracy on 114", "A hard row", "Step 4", "tabthink view"):
        assert part in shown
    predicted, truth = (pd.read_csv(folder / name) for name in ("predictions.csv", "test.csv"))
    assert (predicted["prediction"] == truth["diagnosis"]).mean() > 0.92


def test_the_demo_leaves_other_folders_alone():
    Path("train.csv").write_text("mine")
    assert "other files" in tabthink("demo", "--out", ".", status=2).err
    assert Path("train.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, demo, server):
    shutil.copytree(demo[0], "tabthink-demo" if page.name == "README.md" else "demo")
    write_churn_files()
    write_competition_files()
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "scripted",
        "LOKY_MAX_CPU_COUNT": "1",  # Workers would spend their time on imports.
    }
    for language, code, sample in blocks(page, "sh", "python"):
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert not sample or matches(sample, done.stdout), f"{code}\n{done.stdout}"


def test_a_sample_output_is_found_and_must_match_but_for_its_dots():
    Path("page.md").write_text("```sh\na\n```\n\n```text\nAnswer  2\n...\n```\n\n```sh\nb\n```\n")
    (_, _, sample), (_, _, none) = blocks(Path("page.md"), "sh")
    assert matches(sample, "Answer 2\nStatus agreed\n")
    assert not matches(sample, "Answer 3\nStatus agreed\n")
    assert not matches(sample, "Note\nAnswer 2\n")
    assert not none


@EACH_PAGE
def test_the_commands_that_cannot_run_here_use_real_options(page):
    lines = [
        line
        for _, code, _ in blocks(page, "console")
        for line in code.replace("\\\n", "").splitlines()
    ]
    for line in (line for line in lines if line.startswith("tabthink ")):
        words, command = shlex.split(line, comments=True)[1:], typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, line


@EACH_PAGE
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
