"""Intervals for counts and shares that rest on predicted cells, and answers from a sample."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from math import sqrt

import numpy as np
import polars as pl
from sqlglot import exp

from ...store.base.arrays import Bools, Floats
from ...store.text.built_table import BuiltTable
from ...store.text.learning import CONFIDENCE
from ..judging.bounds import CheckedRows, count_interval, fewest, most
from ..sql.guard import SqlError
from ..sql.literals import spelled
from ..sql.result import CellInterval, Result
from ..sql.sandbox import Sandbox
from ..sql.selects.running import shaped
from ..sql.selects.totals import Measure, Total, Totals, totals_of, unit_of
from ..sql.table import json_value
from .queried_table import QueriedTable

Span = tuple[float, float]
Sums = Callable[[Total], Floats]
"""For one row of the result: a total in each lot of rows. The last lot is all the others."""
_LOT, _WEIGHT, _OTHERS = "_tabthink_lot", "_tabthink_weight", -1
_MOST_ROWS, _RISK = 500, 1 - CONFIDENCE


def estimated(
    result: Result, unsure: list[tuple[QueriedTable, str]], today: date, *, by_model: bool
) -> Result:
    """`unsure` are the columns that it uses and the LLM has not filled. Raises SqlError."""
    if sampled := [
        (q, name) for q, name in unsure if q.sourced and name in q.sourced.about.sampled
    ]:
        if by_model or result.statement.find(exp.AggFunc):
            return _from_sample(result, sampled[0][0], [name for _, name in sampled], today)
        return result
    with suppress(SqlError):  # The answer stands without an interval.
        return _with_intervals(result, *unsure[0], today) if len(unsure) == 1 else result
    return result


def _from_sample(result: Result, queried: QueriedTable, names: list[str], today: date) -> Result:
    """The result for all the rows, of which `names` are filled in a sample. Raises SqlError."""
    assert queried.sourced is not None
    statement, cells = result.statement, queried.sourced.cells
    drawn, left = (
        [cells.filter(column=name, mark=mark)["row"] for name in names]
        for mark in ("drawn", "unsampled")
    )
    totals, is_one_sample = totals_of(statement), all(map(drawn[0].equals, drawn))
    if totals is None or not totals.can_be_weighted or not is_one_sample:
        raise SqlError(
            f"{names[0]!r} is filled for a random sample of the rows only. That answers a count, a "
            "sum, a share or a mean, also by groups, in one SELECT on its table with no join, WITH "
            "or DISTINCT. Anything else needs every text to be judged."
        )
    size, among = len(drawn[0]), len(drawn[0]) + len(left[0])
    rows = _used(result, queried)
    lots = pl.repeat(_OTHERS, len(rows), eager=True).scatter(drawn[0], np.arange(size)).alias(_LOT)
    rows = rows.with_columns(lots).filter(~pl.int_range(pl.len()).is_in(left[0].implode()))
    rows = rows.with_columns(
        pl.when(pl.col(_LOT) < 0).then(1).otherwise(among / size).alias(_WEIGHT)
    )
    sample = _Sample(among, lambda total: unit_of(total.value, statement))
    with Sandbox(dict.fromkeys(statement.tables, rows), today=today) as sandbox:
        frame = sandbox.run(totals.weighted(_WEIGHT))
        frame.columns = result.frame.columns
        intervals = tuple(_intervals(frame, totals, sandbox, size, sample.span))
    behind = result.behind and replace(result.behind, unknown=0)
    found = {"answer": shaped(frame), "frame": frame, "selected": frame, "intervals": intervals}
    return replace(result, behind=behind, order=None, is_estimate=True, **found)


def _with_intervals(result: Result, queried: QueriedTable, name: str, today: date) -> Result:
    """For a result that uses the column `name`, of which a local model filled a part."""
    assert queried.sourced is not None
    if (totals := totals_of(statement := result.statement)) is None:
        return result
    field, rows = queried.table.fields[name], _used(result, queried)
    checks = _Checks.of(queried.sourced, name)
    said = checks.said == spelled(True) if field.type == "boolean" else checks.said
    judged = rows[checks.rows]
    both = pl.concat([judged, judged.with_columns(said.alias(field.sql_name))])
    rows = pl.concat(
        [
            rows.with_columns(pl.lit(_OTHERS, pl.Int64).alias(_LOT)),
            both.with_columns(pl.int_range(pl.len()).alias(_LOT)),
        ]
    )

    def names_it(*parts: exp.Expr) -> bool:
        columns = (column for part in parts for column in part.find_all(exp.Column))
        return any(column.name.lower() == field.sql_name.lower() for column in columns)

    def is_moved(total: Total) -> bool:
        return names_it(total.per_row, *(totals.keys.values() if total.is_grouped else ()))

    def span(measure: Measure, sums: Sums) -> Span | None:
        parts = [total for total in (measure.top, measure.bottom) if total is not None]
        units = [unit_of(total.value, statement) for total in parts]
        if not all(units) or not any(map(is_moved, parts)):
            return None
        top, *bottom = (
            checks.span(sums(total), unit or 1) if is_moved(total) else (sums(total)[-1],) * 2
            for total, unit in zip(parts, units, strict=True)
        )
        if not bottom:
            return top
        if bottom[0][0] <= 0:
            return None
        low, high = top[0] / bottom[0][1], top[1] / bottom[0][0]
        return low, min(high, units[0] or 1) if measure.is_of_the_whole else high

    with Sandbox(dict.fromkeys(statement.tables, rows), today=today) as sandbox:
        intervals = tuple(_intervals(result.frame, totals, sandbox, len(both), span))
    return replace(result, intervals=intervals)


@dataclass(frozen=True)
class _Checks:
    """The rows that the LLM judged when the local model was checked, and what that had said."""

    rows: pl.Series
    said: pl.Series
    is_drawn: Bools
    samples: list[tuple[Bools, int, float]]
    """Of each random sample: its share of those rows, how many it drew from, and its risk."""

    @classmethod
    def of(cls, table: BuiltTable, name: str) -> "_Checks":
        cells = table.cells["row", "column", "mark", "value", "check"].filter(column=name)
        is_yes = (pl.col("value") == spelled(True)) & (table.frame[name].dtype == pl.Boolean)
        cells = cells.with_columns(is_yes=is_yes.fill_null(False))
        checked, drawn = cells.filter(mark="checked"), cells.filter(mark="drawn")["row"]
        among = cells.filter(pl.col("mark").is_in(["checked", "predicted"]))
        risks = {each.check: each.risk or _RISK for each in table.about.learned[name].rounds}
        samples = [
            (((checked["check"] == n) & (checked["is_yes"] == yes)).to_numpy(), count, risks[n])
            for n, yes, count in among.group_by("check", "is_yes").len().rows()
        ]
        is_drawn = checked["row"].is_in(drawn.implode()).to_numpy()
        return cls(checked["row"], checked["value"], is_drawn, samples)

    def span(self, sums: Floats, unit: float) -> Span:
        judged, said = np.split(sums[:-1] / unit, 2)
        changes, count = np.round(judged - said), round(sums[-1] / unit)
        parts = (
            CheckedRows(changes[own], self.is_drawn[own], among, risk)
            for own, among, risk in self.samples
        )
        low, high = count_interval(count, parts)
        return unit * low, unit * high


@dataclass(frozen=True)
class _Sample:
    among: int
    unit_of: Callable[[Total], float | None]

    def span(self, measure: Measure, sums: Sums) -> Span | None:
        """Exact for a count or a share, and by Student's t for anything else."""
        from scipy.special import stdtrit

        among, unit = self.among, self.unit_of(measure.top)
        top, top_rest = (found := sums(measure.top))[:-1], found[-1]
        size, hits = len(top), int(np.count_nonzero(top))
        if measure.bottom is None and unit:
            ends = (unit * end(hits, size, among, _RISK / 2) + top_rest for end in (fewest, most))
            return next(ends), next(ends)
        value, errors, rows = top.mean() * among + top_rest, top * among, hits
        if measure.bottom is not None:
            bottom, rest = (found := sums(measure.bottom))[:-1], found[-1]
            if not (rows := int(np.count_nonzero(bottom))):
                return None
            is_share = self.unit_of(measure.bottom) == 1 and not top[bottom == 0].any()
            if unit and is_share and not (rest or top_rest):
                ends = (unit * end(hits, rows, among, _RISK / 2) / among for end in (fewest, most))
                return next(ends), next(ends)
            whole = bottom.mean() * among + rest
            value /= whole
            errors = (top - value * bottom) * among / whole
            rows = min(rows, hits)
        if rows < 2 or not errors.std():
            return None
        spread = errors.std(ddof=1) * sqrt((1 - size / among) / size)
        margin = stdtrit(rows - 1, 1 - _RISK / 2) * spread
        return value - margin, value + margin


def _used(result: Result, queried: QueriedTable) -> pl.DataFrame:
    names = [queried.table.row_name, *(place.field.sql_name for place in result.columns)]
    return pl.DataFrame([queried.table.sql_frame[name] for name in dict.fromkeys(names)])


def _intervals(
    frame: pl.DataFrame,
    totals: Totals,
    sandbox: Sandbox,
    lots: int,
    span: Callable[[Measure, Sums], Span | None],
) -> Iterator[CellInterval]:
    wanted = [t for m in totals.measures.values() for t in (m.top, m.bottom) if t is not None]
    width = len(totals.keys)
    found = sandbox.run(totals.per_lot(next(iter(sandbox.tables)), _LOT, wanted))
    places, values = (
        found.to_series(width).to_numpy(),
        found[:, width + 1 :].fill_null(0).to_numpy(),
    )
    groups: dict[str, list[int]] = defaultdict(list)
    for at, line in enumerate(found.iter_rows()):
        groups[repr(json_value(line[:width]))].append(at)

    def sums(own: list[int], total: Total) -> Floats:
        lines = own if total.is_grouped else slice(None)
        weights = values[lines, wanted.index(total)]
        return np.asarray(np.bincount(places[lines] % (lots + 1), weights, lots + 1), float)

    for row, line in enumerate(frame.head(_MOST_ROWS).iter_rows()):
        key = json_value([line[at] for at in totals.keys])
        for at, measure in totals.measures.items() if repr(key) in groups else ():
            if (ends := span(measure, partial(sums, groups[repr(key)]))) is not None:
                low, high = (_tidy(measure.factor * end) for end in ends)
                yield CellInterval(row=row, column=at, group=key, low=low, high=high)


def _tidy(end: float) -> float:
    return round(end) if abs(end - round(end)) < 1e-9 else float(f"{end:.6g}")
