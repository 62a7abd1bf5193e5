"""The README's and the manual's examples, run as a user would run them."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer.main

from support import manual_llm
from support.examples import bash, blocks, commands, matches, run
from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink.cli import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
TUTORIALS, GUIDES = (sorted((ROOT / "docs" / part).glob("*.md")) for part in ("start", "guides"))
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    return folder, tabthink("demo", "--out", folder).out


@pytest.fixture
def follow(monkeypatch):
    """Runs a page's examples in order, and holds each to its sample output."""

    def follow(page):
        for language, code, sample in blocks(page, "sh", "python"):
            printed = run(language, code, server.url)
            assert not sample or matches(sample, printed), f"{code}\n{printed}"

    with LLMServer(manual_llm.reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "scripted")
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Workers would spend their time on imports.
        yield follow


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


def test_the_demo_keeps_a_file_that_was_edited_and_brings_back_one_that_was_deleted():
    tabthink("demo", "--out", "demo", "--data-only")
    Path("demo/review.toml").write_text("mine")
    Path("demo/costs.xlsx").unlink()
    written = tabthink("demo", "--out", "demo", "--data-only", "--json").json["files"]
    assert Path("demo/review.toml").read_text() == "mine"
    found = (path for path in Path("demo").rglob("*") if path.is_file())
    assert sorted(path.relative_to("demo").as_posix() for path in found) == written
    assert "costs.xlsx" in written


@each(TUTORIALS)
def test_a_tutorial_runs_in_an_empty_folder(page, follow):
    follow(page)


@each([page for page in DOCS if page not in TUTORIALS and blocks(page, "sh", "python")])
def test_any_other_page_needs_only_the_demos_data(page, follow):
    tabthink("demo", "--out", "demo", "--data-only")
    follow(page)


def test_the_readmes_examples_run_after_the_demo(demo, follow):
    shutil.copytree(demo[0], "tabthink-demo")
    follow(README)


def test_a_sample_output_is_found_and_must_match_but_for_its_dots():
    Path("page.md").write_text("```sh\na\n```\n\n```text\nAnswer  2\n...\n```\n\n```sh\nb\n```\n")
    (_, _, sample), (_, _, none) = blocks(Path("page.md"), "sh")
    assert matches(sample, "Answer 2\nStatus agreed\n")
    assert not matches(sample, "Answer 3\nStatus agreed\n")
    assert not matches(sample, "Note\nAnswer 2\n")
    assert not none


def test_a_command_gets_the_words_that_the_shell_would_give_it():
    Path("a b.csv").write_text("n\n2\n3\n")
    code = """tabthink ask 'a b.csv' \\\n --sql "SELECT sum(n) * 2\n FROM data" # Twice.\n"""
    printed = run("sh", code, None)
    assert printed == bash(code)
    assert matches("... Answer 10 ...", printed)


@each([README, *TUTORIALS, *GUIDES])
def test_every_sample_output_is_checked_and_says_something(page):
    samples = [sample for _, _, sample in blocks(page, "sh", "python") if sample]
    assert len(samples) == page.read_text().count("```text")
    assert all(sample.strip(". \n") for sample in samples)


@each(PAGES)
def test_no_example_escapes_these_tests_by_its_language(page):
    assert not blocks(page, "py", "python3", "pycon", "bash", "shell")


@each([page for page in PAGES if blocks(page, "console")])
def test_the_commands_that_cannot_run_here_use_real_options(page):
    lines = [line.strip() for _, code, _ in blocks(page, "console") for line in commands(code)]
    for line in (line for line in lines if line.startswith("tabthink ")):
        words, command = shlex.split(line, comments=True)[1:], typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text())


@each([*PAGES, *sorted((ROOT / "benchmarks").rglob("*.md"))])
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    assert set(DOCS) - {ROOT / target for target, _ in links(README)} == set()


def test_the_tutorials_and_guides_stay_short():
    assert sum(len(page.read_text().split()) for page in TUTORIALS + GUIDES) < 10_000
