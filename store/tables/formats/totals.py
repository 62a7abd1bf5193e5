"""A row of totals under a table, which is no observation and would double every sum."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from ...base.arrays import Floats
from ...base.events import Listener, Notice
from ..cells.numerals import read_numbers
from .reader import Block

_LABEL = re.compile(r"(?:grand )?(?:totals?|totale|totaal|sum|summe|suma|gesamt)\W*", re.IGNORECASE)


def without_totals(
    blocks: Callable[[], Iterator[Block]], table: str, unit: str, listener: Listener
) -> Iterator[Block]:
    """The blocks, less a last row that is called a total and adds up."""
    last = None
    for block in blocks():
        if len(block[1]):
            if last is not None:
                yield last
            last = block
    if last is None:
        return
    frame, lines = last
    cells = [cell for cell in frame.row(-1) if cell is not None]
    if len(cells) > 1 and isinstance(cells[0], str) and _LABEL.fullmatch(cells[0]):
        # Total is also a company, so the name alone does not decide.
        if _adds_up(blocks, frame.tail(1)):
            text = f"{table}: skipped the row of totals ({unit} {lines[-1]})."
            listener(Notice(text, "note", table, int(lines[-1])))
            last = frame.head(-1), lines[:-1]
        else:
            text = f"{table}, {unit} {lines[-1]}: this looks like totals, but was read as a row."
            listener(Notice(text, "warning", table, int(lines[-1])))
    yield last


def _adds_up(blocks: Callable[[], Iterator[Block]], totals: pl.DataFrame) -> bool:
    def sums(frame: pl.DataFrame) -> Floats:
        columns = [read_numbers(cells.alias("")) for cells in frame.get_columns()]
        return np.array([[np.nansum(c.values(".")), np.nansum(c.values(","))] for c in columns])

    stated, everything, rows = sums(totals), np.zeros((totals.width, 2)), 0
    with np.errstate(all="ignore"):
        for frame, lines in blocks():
            everything, rows = everything + sums(frame), rows + len(lines)
        matches = (stated != 0) & np.isclose(everything - stated, stated, rtol=1e-3, atol=0)
    return rows > 2 and bool(matches.any())
