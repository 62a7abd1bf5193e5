import polars as pl
import pytest

from tabthink import InputError
from tabthink.store.runs.run_folder import open_run, writing_run


def test_a_run_has_one_writer_and_any_number_of_readers():
    with writing_run("run", "predict", {"data": "a"}, {}) as folder:
        folder.write_part("0", pl.DataFrame({"row": [0]}))
        with pytest.raises(InputError, match="Another process is writing"):
            writing_run("run", "predict", {"data": "a"}, {}).__enter__()
        assert list(open_run("run").parts()) == ["0"]


def test_readers_see_the_newest_generation_of_a_part():
    with writing_run("run", "predict", {}, {}) as folder:
        for generation in range(12):
            folder.write_part("0", pl.DataFrame({"generation": [generation]}))
    assert folder.read_frame(folder.parts()["0"]).item() == 11


def test_the_default_folder_is_named_by_identity_alone():
    def path(identity, details):
        with writing_run(None, "predict", identity, details) as folder:
            return folder.path

    assert path({"a": 1, "b": 2}, {"limit": 1}) == path({"b": 2, "a": 1}, {}) != path({"a": 2}, {})


@pytest.mark.parametrize("unset", [None, False, "", (), {}])
def test_an_unset_option_is_no_part_of_an_identity(unset):
    with writing_run(None, "ask", {"table": "a", "seed": 0}, {}) as earlier:
        pass
    for path in (None, earlier.path):
        with writing_run(path, "ask", {"table": "a", "seed": 0, "new": unset}, {}) as folder:
            assert (folder.path, folder.identity) == (earlier.path, {"table": "a", "seed": 0})
    with pytest.raises(InputError, match="it differs in new, seed"):
        writing_run(earlier.path, "ask", {"table": "a", "new": 1}, {}).__enter__()
