import re
import shlex

import pytest
import typer.main
from released.release import commands

from support.tables import tabthink
from tabthink.cli import app

ADDRESS = "postgresql://ann:hunter2@127.0.0.1/shop"


def test_the_commands_are_grouped_by_job():
    panels = re.findall(r"╭─ ([\w ]+) ─(.*?)╰", tabthink("--help").out, re.DOTALL)
    listed = {title: re.findall(r"│ (\w+)", body) for title, body in panels}
    assert list(listed) == ["Options", "Start", "Ask", "Predict", "Evaluate", "Look at a run"]
    assert listed["Ask"] == ["ask", "describe", "tabulate", "report", "mcp"]


@pytest.mark.parametrize("name", ["", "queries", *commands()])
def test_help_names_no_type_and_ends_with_an_example_that_parses(name):
    shown = tabthink(*name.split(), "--help").out
    assert not re.findall(r"<\S+", shown)
    example = shown.strip().splitlines()[-1].strip()
    assert example.startswith(f"tabthink {name}")
    words, command = shlex.split(example)[1:], typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("example", words)


def test_an_option_that_takes_a_value_names_it_or_its_choices():
    shown = tabthink("demo", "--help").out
    assert re.search(r"--out +DIR .*--preset +fast\|default .*--json +Print", shown, re.DOTALL)


@pytest.mark.parametrize(
    "typed",
    [
        (ADDRESS,),
        ("describe", "sales.csv", ADDRESS),
        ("describe", "sales.csv", "--totals", ADDRESS),
        ("queries", ADDRESS),
        (f"--{ADDRESS}",),
    ],
)
def test_a_usage_error_does_not_show_a_misplaced_password(typed):
    shown = re.sub(r"[\s│]", "", tabthink(*typed, status=2).err)
    assert "ann:***@127.0.0.1" in shown
    assert "hunter2" not in shown
