"""The first release's commands, Python names, routes and JSON keys. More may be added to each.

The snapshots are never regenerated: a failure here means that a user's script would break.
"""

import inspect
from contextlib import chdir
from urllib.request import ProxyHandler, build_opener

import pytest
from released import release

import tabthink
from support.llm_server import LLMServer

COMMANDS = release.stored("commands.json")
PYTHON = release.stored("python.json")
ROUTES = release.stored("routes.json")
JSON_KEYS = release.stored("json-keys.json")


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


def check_signature(label, function, then):
    now = release.signature(function)
    assert now["async"] == then["async"], label
    names = [new["name"] for new in now["parameters"]]
    added = dict(zip(names, now["parameters"], strict=True))
    for position, old in enumerate(then["parameters"]):
        where = f"{label}({old['name']})"
        assert old["name"] in added, where
        new = added.pop(old["name"])
        assert new["kind"] in (old["kind"], "POSITIONAL_OR_KEYWORD"), where
        if old["kind"].startswith("POSITIONAL"):
            assert names.index(old["name"]) == position, where
        if old["default"] is not None:
            assert new["default"] == old["default"], where
    for name, new in added.items():
        assert new["default"] is not None or new["kind"].startswith("VAR_"), f"{label}({name})"


@pytest.mark.parametrize("name", PYTHON["exports"])
def test_an_exported_name_takes_what_it_took(name):
    assert name in tabthink.__all__
    check_signature(name, getattr(tabthink, name), PYTHON["exports"][name])


@pytest.mark.parametrize("name", PYTHON["errors"])
def test_an_error_is_caught_as_it_was(name):
    assert name in tabthink.__all__
    assert set(PYTHON["errors"][name]) <= {
        base.__name__ for base in getattr(tabthink, name).__mro__
    }


def gathered(gather, folder):
    with chdir(folder), pytest.MonkeyPatch.context() as patch, LLMServer(release.script) as server:
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.setenv("OPENAI_BASE_URL", server.url)
        release.copy_inputs()
        return gather(server)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return gathered(release.returned_objects, tmp_path_factory.mktemp("objects"))


@pytest.mark.parametrize("kind", PYTHON["objects"])
def test_an_object_has_the_members_it_had(kind, objects):
    found, then = objects[kind], PYTHON["objects"][kind]
    for name in then["attributes"]:
        assert not inspect.ismethod(getattr(found, name)), name
    for name, old in then["methods"].items():
        check_signature(f"{kind}.{name}", getattr(found, name), old)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return gathered(release.json_outputs, tmp_path_factory.mktemp("outputs"))


@pytest.mark.parametrize("command", JSON_KEYS)
def test_json_has_the_keys_it_had(command, outputs):
    assert not set(JSON_KEYS[command]) - release.key_paths(outputs[command])


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    with release.viewers(tmp_path_factory.mktemp("viewed")) as started:
        yield started


@pytest.mark.parametrize("kind", ROUTES)
def test_the_viewer_serves_the_routes_it_served(kind, addresses):
    direct = build_opener(ProxyHandler({}))
    for route, content_type in ROUTES[kind].items():
        with direct.open(addresses[kind] + route, timeout=60) as reply:
            assert (reply.status, reply.headers.get_content_type()) == (200, content_type), route
