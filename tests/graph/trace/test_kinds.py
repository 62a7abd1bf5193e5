from pathlib import Path

import pytest

from tabthink.graph.trace.kinds import KINDS, part_for, read_run
from tabthink.store.base.errors import InputError
from tabthink.store.runs.run_folder import RunFolder


@pytest.mark.parametrize("kind", KINDS)
def test_every_part_of_a_kind_can_be_imported(kind):
    folder = RunFolder(Path("run"), kind, {}, {})
    assert all(callable(part_for(folder, part)) for part, name in vars(KINDS[kind]).items() if name)


def test_an_unknown_kind_is_named():
    with pytest.raises(InputError, match="a run of `forecast`"):
        read_run(RunFolder(Path("run"), "forecast", {}, {}))
