"""Totals and notes in a table, which are no observations and would falsify sums and counts."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from ...base.arrays import Bools, Floats
from ..cells.numerals import read_numbers
from .odd_rows import OddRows
from .reader import Block

_TOTAL = (
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|totalt|totaux|sum|summa|suma|soma|razem"
    r"|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|toplam|итого|всего|[合总總小][计計]|합계)"
)
_SUMMARY = rf"(?:{_TOTAL}|all|overall|average|avg|mean|median|min|max|count)"
# The name of a total, and what may be one: All is also a size, and Total Recall a film.
_NAMED = rf"(?i)^\W*{_TOTAL}\W*$"
_HINTED = rf"(?i)^\W*{_SUMMARY}\b.{{0,40}}$|^.{{0,40}}\b{_TOTAL}\W*$"
_NAMED_LAST = rf"{_NAMED}|^(?:average|avg|mean|median)\W*$"
_NOTE = r"(?i)^(?:(?:sources?|notes?|quelle)\s*:|(?:generated|exported) |[©*]|\(\d+ rows)"
_FOOTER_ROWS = 20
_LABEL_COLUMNS = 3
_SAMPLED_COLUMNS = 8
# Fewer rows add up to the next by chance, as 1 and 2 do.
_LEAST_ADDED = 3


def without_totals(
    blocks: Iterable[Block], again: Callable[[], Iterable[Block]], odd: OddRows
) -> Iterator[Block]:
    """The blocks, less a footer that adds up or is a note. Other such rows are only noted.

    `again` reads the blocks anew, which is needed only to check a footer's sums.
    """
    last = None
    for block in blocks:
        if last is not None and len(block[1]) > _FOOTER_ROWS:
            odd.note("summary", last[1][_subtotals(last[0])])
            yield last
        elif last is not None:
            block = pl.concat([last[0], block[0]]), np.concatenate([last[1], block[1]])
        last = block
    if last is None:
        return
    frame, lines = last
    end = len(frame) - _footer_rows(frame)
    body, footer = frame[:end], frame[end:]
    notes = _notes(footer)
    doubted = notes | _labelled(footer, _NAMED_LAST)
    if not notes.all() and _adds_up(again, footer):
        skipped = np.logical_or.accumulate(~notes)
    else:
        skipped = np.logical_or.accumulate(notes & _labelled(footer, _NOTE)) & notes
    summaries = np.append(_subtotals(body), doubted & ~skipped)
    if _may_end_in_a_total(body) and not summaries.any() and len(footer) == 0:
        summaries[-1] = _adds_up(again, body[-1])
    odd.note("summary", lines[summaries])
    odd.note("footer", lines[end:][skipped])
    kept = np.append(np.ones(end, bool), ~skipped)
    yield frame.filter(kept), lines[kept]


def _footer_rows(frame: pl.DataFrame) -> int:
    """How many last rows are unlike the rest: a lone text, or called a total, or unlabelled."""
    tail = frame.tail(5 * _FOOTER_ROWS)
    if frame.width < 2 or len(frame) < 2:
        return 0
    alone = _notes(tail)
    unlabelled = tail.to_series().is_null().to_numpy() & (tail.to_series().null_count() == 1)
    unlike = alone | unlabelled | _labelled(tail, _HINTED)
    count = int(np.logical_and.accumulate(unlike[::-1]).sum())
    # Where other rows too hold one cell, only a row that says so is a note.
    if alone[: len(tail) - count].any() and not _labelled(tail.tail(count), _NOTE).any():
        count = int(np.logical_and.accumulate((unlike & ~alone)[::-1]).sum())
    return count if count <= _FOOTER_ROWS and count < len(frame) else 0


def _may_end_in_a_total(frame: pl.DataFrame) -> bool:
    """Whatever the last row is called: whether its numbers reach the sums of those just above."""
    if frame.width < 2 or len(frame) <= _LEAST_ADDED:
        return False
    values = _values(frame.tail(_FOOTER_ROWS)[:, 1 : 1 + _SAMPLED_COLUMNS])
    with np.errstate(all="ignore"):
        last, above = values[-1], values[:-1]
        # Numbers of both signs may cancel out further up, and so tell nothing here.
        telling = (last != 0) & ((above >= 0).all(axis=0) | (above <= 0).all(axis=0))
        reached = np.abs(last) >= 0.999 * np.abs(above.sum(axis=0))
    columns = telling.any(axis=1)
    return bool(columns.any() and (telling & reached).any(axis=1)[columns].all())


def _subtotals(frame: pl.DataFrame) -> Bools:
    """The rows that are called a total, or hint at it and add up the rows since the last hint."""
    hinted = _labelled(frame, _HINTED) & (frame.width > 1)
    if not hinted.any():
        return hinted
    found = _labelled(frame, _NAMED)
    rows = np.flatnonzero(hinted)[:_FOOTER_ROWS]
    # A total may also stand first, above all that it adds up.
    values = _values(frame if rows[0] == 0 else frame[: rows[-1] + 1])
    for previous, row in zip([-1, *rows], rows, strict=False):
        parts = values[previous + 1 : row] if row else values[1:]
        found[row] |= len(parts) > 1 and _agree(values[row], parts.sum(axis=0)).any()
    return found


def _adds_up(blocks: Callable[[], Iterable[Block]], footer: pl.DataFrame) -> bool:
    """Whether the footer's first numbers are the sums or the means of the rows above."""
    stated, sums, rows = _values(footer), np.zeros((footer.width, 2)), -len(footer)
    with np.errstate(all="ignore"):
        for frame, lines in blocks():
            sums, rows = sums + _values(frame).sum(axis=0), rows + len(lines)
        sums -= stated.sum(axis=0)
    first = int(_notes(footer).argmin())
    row, label = stated[first], footer[first]
    summed = _agree(row, sums)
    if _labelled(label, r"(?i)^(?:average|avg|mean)\W*$").any():
        summed = _agree(row, sums / rows)
    # Total is also a company, so the name alone does not decide. Without it, every number must.
    if _labelled(label, _NAMED_LAST).any():
        return rows > 1 and bool(summed.any())
    return rows > 1 and bool(summed.any() and (summed | ~row.any(axis=1))[1:].all())


def _agree(stated: Floats, computed: Floats) -> Bools:
    close = (stated != 0) & np.isclose(computed, stated, rtol=1e-3, atol=0)
    return np.asarray(close.any(axis=1))


def _values(frame: pl.DataFrame) -> Floats:
    """Each row's numbers by column and decimal mark, with 0 for any other cell."""
    columns = [read_numbers(cells.alias("")) for cells in frame.get_columns()]
    values = np.array([[column.values("."), column.values(",")] for column in columns])
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0).transpose(2, 0, 1))


def _labelled(frame: pl.DataFrame, pattern: str) -> Bools:
    """Whether a row's first value, or one of its first cells, matches."""
    labels = [pl.coalesce(pl.all()), *map(pl.nth, range(1, min(frame.width, _LABEL_COLUMNS)))]
    found = (label.str.contains(pattern) for label in labels)
    return frame.select(pl.any_horizontal(found).fill_null(False)).to_series().to_numpy().copy()


def _notes(frame: pl.DataFrame) -> Bools:
    """The rows that hold only a phrase in their first cell."""
    alone = frame.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series().to_numpy()
    return np.asarray(alone & _labelled(frame[:, :1], rf"{_NOTE}|\pL.*[\s:]"))
