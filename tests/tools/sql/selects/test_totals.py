"""Whatever form a count or a share is written in, a sample gives its estimate and its interval."""

import polars as pl
import pytest

from tabthink.store.text.built_table import CELL_COLUMNS, BuiltTable, TableMetadata
from tabthink.store.text.columns import ColumnSpec
from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.judging.bounds import fewest, most
from tabthink.tools.sql.guard import SqlError

LOW, HIGH = (end(10, 40, 400, 0.025) for end in (fewest, most))


@pytest.fixture(scope="module")
def tables():
    """Of 400 rows 40 were drawn, and 10 of those are rude."""
    rude = [n % 4 == 0 if n < 40 else None for n in range(400)]
    frame = pl.DataFrame({"source_id": list(map(str, range(400))), "rude": rude, "n": range(400)})
    marks = ["drawn"] * 40 + ["unsampled"] * 360
    lines = [{"row": row, "column": "rude", "mark": mark} for row, mark in enumerate(marks)]
    columns = (ColumnSpec(name="rude", type="bool"),)
    about = TableMetadata(columns=columns, llm="", reading="", texts=400, sampled=("rude",))
    built = BuiltTable(frame, pl.DataFrame(lines, CELL_COLUMNS), pl.DataFrame(), about)
    with TableSet.of(QueriedTable.of_built(built, "")) as tables:
        yield tables


@pytest.mark.parametrize(
    ("query", "scale"),
    [
        ("SELECT count(*) FROM data d WHERE d.rude", 1),
        ("SELECT sum(CASE WHEN rude THEN 1 ELSE 0 END) FROM data", 1),
        (
            "SELECT round(100.0 * count(*) FILTER (WHERE rude) / nullif(count(*), 0), 1) FROM data",
            1 / 4,
        ),
        ("SELECT (SELECT count_if(rude) FROM data) / (SELECT count(rude) FROM data)", 1 / 400),
        ("SELECT avg(CASE WHEN rude THEN 100 ELSE 0 END) FROM data", 1 / 4),
        (
            "SELECT rude AS r, count(*) / sum(count(*)) OVER () FROM data GROUP BY r ORDER BY 2",
            1 / 400,
        ),
    ],
)
def test_each_form_is_scaled_up(tables, query, scale):
    result = tables.run_sql(query, by_model=True)
    assert result.frame.row(0)[-1] == pytest.approx(100 * scale)
    first = result.intervals[0]
    assert (first.low, first.high) == pytest.approx((LOW * scale, HIGH * scale))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(n) FROM data WHERE rude",
        "SELECT count(DISTINCT n) FROM data WHERE rude",
        "SELECT count(*) FROM (SELECT * FROM data WHERE rude LIMIT 5)",
        "SELECT count(*) FROM data WHERE n IN (SELECT n + 1 FROM data WHERE rude)",
        "SELECT count(*) FROM data a JOIN data b USING (rude)",
        "SELECT count(*) FROM data WHERE rude GROUP BY n",
    ],
)
def test_what_a_sample_cannot_tell_is_refused(tables, query):
    with pytest.raises(SqlError, match="random sample"):
        tables.run_sql(query)
