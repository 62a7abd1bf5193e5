"""Model folders of format 2, which every later version must open with the same results.

They are never made again. One has text and compiled trees; the other learned logarithms, in time.
"""

from pathlib import Path

import pandas as pd
import pytest

from support.tables import tabthink

STORED = Path(__file__).parent / "fixtures" / "format-2"


@pytest.mark.parametrize("name", ["classifier", "regressor"])
@pytest.mark.parametrize(("suffix", "options"), [("", []), ("-quick", ["--quick"])])
def test_a_model_predicts_as_it_did(name, suffix, options):
    tabthink("predict", STORED / name, STORED / "new.csv", "--out", "out.csv", *options)
    # The stored quick results call a row easy where the gate was never asked.
    then = pd.read_csv(STORED / f"{name}{suffix}.csv").drop(columns=["hard"] if options else [])
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[list(then)], then, atol=1e-4)
