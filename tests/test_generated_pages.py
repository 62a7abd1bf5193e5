"""The pages of the reference that are written from the code."""

import re
import runpy
from pathlib import Path

import pytest

from support.tables import fitted, tabthink

PAGES = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate.py"))["pages"]()
TEXTS = {path.name: text for path, text in PAGES.items()}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_is_what_the_code_gives(path):
    stale = path.read_text(encoding="utf-8") != PAGES[path]
    assert not stale, f"{path.name} is stale. Run `python docs/generate.py`."


def listed(command):
    section = TEXTS["json.md"].split(f"\n## {command}\n")[1].split("\n## ")[0]
    lines = re.findall(r"(?m)^(?:\| `\w+` |(?:Other k|K)eys: .*)", section)
    return set(re.findall(r"`(\w+)`", " ".join(lines)))


def test_the_listed_keys_are_those_that_the_commands_print():
    model = fitted(Path())
    for command, arguments in {
        "ask": ("new.csv", "--sql", "SELECT count(*) FROM data"),
        "describe": ("new.csv",),
        "predict": (model, "new.csv", "--out", "out.csv", "--run", "run", "--jobs", 1),
        "evaluate": (model, "new.csv", "--jobs", 1),
        "export": (model, "--out", "shipped"),
        "suspects": (model, "--out", "suspects.csv"),
    }.items():
        assert set(tabthink(command, *arguments, "--json").json) == listed(command), command
    assert set(tabthink("trace", "run", "--json").json) == listed("trace") | {"kind", "status"}
    assert set(tabthink("trace", "run", "--row", 0, "--json").json) == listed("trace --row")
