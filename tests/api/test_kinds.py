from pathlib import Path

import pytest

from tabthink.api.kinds import open_site, read_run, terminal_views
from tabthink.store.base.errors import InputError
from tabthink.store.runs.run_folder import RunFolder


@pytest.mark.parametrize("part", [read_run, open_site, terminal_views])
def test_an_unknown_kind_is_named(part):
    with pytest.raises(InputError, match="a run of `forecast`"):
        part(RunFolder(Path("run"), "forecast", {}, {}))
