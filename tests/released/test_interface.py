"""The documented commands and options. More may be added.

A failure here means that a user's script would break. A break that users gain from changes
`commands.json`, and has its upgrade step in the changelog.
"""

import pytest
from released import release

COMMANDS = release.stored("commands.json")


def check_parameter(name, now, then):
    assert now.get("flag") == then.get("flag"), name
    assert now["multiple"] == then["multiple"], name
    if not then["required"]:
        assert not now["required"], name
        assert now["default"] == then["default"], name
    if now["choices"] is not None:
        assert then["choices"] is not None, name
        assert set(then["choices"]) <= set(now["choices"]), name


@pytest.fixture(scope="module")
def commands():
    return release.commands()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_what_it_took(command, commands):
    now, then = commands[command], COMMANDS[command]
    count = len(then["arguments"])
    for new, old in zip(now["arguments"][:count], then["arguments"], strict=True):
        assert new["name"] == old["name"]
        check_parameter(old["name"], new, old)
    assert not [new["name"] for new in now["arguments"][count:] if new["required"]]
    assert not then["options"].keys() - now["options"].keys()
    for name, old in then["options"].items():
        check_parameter(name, now["options"][name], old)
    added = now["options"].keys() - then["options"].keys()
    assert not [name for name in added if now["options"][name]["required"]]
