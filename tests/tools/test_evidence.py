from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.evidence import Evidence, evidence_columns


@given(st.integers(0, 1000), st.sampled_from([1, 2, 4]), st.floats(0, 1), st.sampled_from([0, 20]))
def test_the_queries_return_what_was_asked_for_and_nothing_else(seed, classes, share, whole):
    rng = np.random.default_rng(seed)
    labels, predictions = rng.integers(0, classes, 20), rng.random((20, 3, classes))
    training = pl.DataFrame({"position": range(20), **evidence_columns(labels, predictions)})
    positions = np.where(rng.random((6, 4)) < share, rng.integers(0, 20, (6, 4)), -1)
    models = rng.random((6, 3)) < share

    evidence = Evidence(training[rng.permutation(20)], pl.DataFrame({"number": range(3)}))
    with patch("tabthink.tools.evidence.FETCHED_WHOLE", whole):
        # What an earlier call fetched may hold all of these rows, some or none.
        evidence.neighbors(np.arange(20)[None] if seed % 2 else positions[:3])
        evidence.neighbors(positions, ~models)
        found = evidence.neighbors(positions, models)

    np.testing.assert_array_equal(found.labels, np.where(positions < 0, np.nan, labels[positions]))
    for row, rank, model in np.ndindex(6, 4, 3):
        values, label = predictions[positions[row, rank], model], labels[positions[row, rank]]
        asked = positions[row, rank] >= 0 and models[row, model]
        expected = values.argmax() if classes > 1 else values[0]
        np.testing.assert_equal(found.predicted[row, rank, model], expected if asked else np.nan)
        if classes > 1:
            np.testing.assert_equal(
                found.support[row, rank, model], values[label] if asked else np.nan
            )
