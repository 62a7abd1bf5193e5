import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader
from tabthink import InputError, tabulate
from tabthink.store.files.atomic import writing_file
from tabthink.store.model_folder import StoredModel, read_model, write_model


def states_at_each_rename(action):
    """Copies of the folder `live` as a kill just before or after each rename would leave it."""
    states = []

    def copying(rename):
        def renamed(*paths, **options):
            states.append(shutil.copytree("live", Path(f"killed-{len(states)}")))
            rename(*paths, **options)
            states.append(shutil.copytree("live", Path(f"killed-{len(states)}")))

        return renamed

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        action()
    assert len(states) >= 4
    return states


def hidden(folder):
    return list(folder.glob(".*"))


def test_a_kill_while_a_model_is_replaced_leaves_a_model_and_the_next_fit_tidies_up():
    def write(path, version):
        write_model(path, StoredModel({"v": version}, {"rows": pl.DataFrame({"a": [1]})}, {}))

    write("live/m", 1)
    for state in states_at_each_rename(lambda: write("live/m", 2)):
        assert hidden(state)
        assert read_model(state / "m").settings["v"] in (1, 2)
        write(state / "m", 3)
        assert not hidden(state)


def test_a_kill_while_a_table_is_replaced_does_not_make_it_count_as_edited():
    with LLMServer(Reader()) as server:

        def build(out, texts=TEXTS[:1]):
            return tabulate(texts, llm=server.llm(), columns=COLUMNS, out=out)

        build("live/t.csv")
        longer = build(None, TEXTS[:2])
        for state in states_at_each_rename(lambda: longer.save("live/t.csv")):
            edited = shutil.copytree(state, Path(f"{state}-edited")) / "t.csv"
            build(state / "t.csv")
            assert not hidden(state)
            edited.write_text("mine")
            with pytest.raises(InputError, match="has been edited"):
                build(edited)


def test_a_living_writers_copy_is_left_alone():
    with writing_file("a.txt") as first:
        first.write_text("first")
        with writing_file("a.txt") as second:
            second.write_text("second")
    assert Path("a.txt").read_text() == "first"
    assert not hidden(Path())
