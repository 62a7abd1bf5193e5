from collections import namedtuple

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from support.reading import saved
from tabthink import TabThinkClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*by itself gives")

ROWS = pl.DataFrame({"a": np.arange(40) % 2 * 9.0, "b": np.arange(40) / 40})
LABELS = np.arange(40) % 2
TURNED = ROWS.select("b", "a")


def classifier(**reading):
    return TabThinkClassifier("fast", models="knn", n_jobs=1, **reading)


def test_whatever_has_column_names_is_matched_by_name():
    model = classifier().fit(pa.table(ROWS), LABELS)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    for rows in (
        pa.table(TURNED),
        TURNED.to_dict(as_series=False),
        TURNED.to_pandas().to_dict(),
        TURNED.to_dicts(),
        [namedtuple("Row", "b a")(*row) for row in TURNED.rows()],
        TURNED.to_numpy(structured=True),
        TURNED.lazy(),
        duckdb.from_arrow(pa.table(TURNED)),
    ):
        assert_array_equal(model.predict(rows), LABELS)


def test_a_model_fitted_without_names_matches_by_position():
    model = classifier().fit(ROWS.to_numpy(), LABELS)
    assert_array_equal(model.predict(pa.table(ROWS)), LABELS)


def test_a_file_is_read_with_the_keywords_and_may_hold_the_label():
    lines = "".join(f"{'да' if n % 2 else 'нет'};1,{n:03};{n % 2}\n" for n in range(40))
    path = saved(lines.encode("cp1251"))
    model = classifier(header=False, encoding="cp1251", decimal=",").fit(path, "column_3")
    assert model.feature_names_in_.tolist() == ["column_1", "column_2"]
    assert model.predict(path).tolist() == LABELS.tolist()
    with pytest.raises(ValueError, match="has no column 'label'"):
        model.fit(path, "label")
