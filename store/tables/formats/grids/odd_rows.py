"""The rows that one reading of a text file or a sheet skips or doubts, and what it says of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from ....base.arrays import Bools, Ints
from ....base.events import Listener, Notice
from ....base.wording import counted, option_name, places
from ..reader import Block

_NOTICES = {
    "empty": Notice("skipped {rows} with no values ({where})."),
    "blank": Notice(
        "skipped {rows} with no value ({where}), which in a table of one column may be missing "
        "values.",
        "warning",
    ),
    "header": Notice("skipped the header or title where it is repeated ({where})."),
    "comment": Notice("skipped {rows} starting with # as a comment ({where}).", "warning"),
    "hashed": Notice(
        "read {rows} starting with # as data ({where}). If that is a comment, remove it.", "warning"
    ),
    "title": Notice("read {rows} above the header as notes ({where})."),
    "footer": Notice("read {rows} under the table as notes ({where})."),
    "remark": Notice("read {rows} inside the table as notes ({where})."),
    "tier": Notice(
        "{where} has words where the other rows have numbers. If it belongs to the header, add "
        "{header_rows}.",
        "warning",
    ),
    "wide": Notice(
        "read {rows} above the header as notes ({where}). If the table starts there, {range} picks "
        "its cells.",
        "warning",
    ),
    "total": Notice("set {rows} of totals apart ({where})."),
    "slight": Notice(
        "{where} was set apart as a total, but so few rows may add up by chance. If it is a row "
        "like the others, add {keep}.",
        "warning",
    ),
    "summary": Notice(
        "kept {rows} that may be a total or a note ({where}). If so, add {drop}, or it is "
        "counted like any other row.",
        "warning",
    ),
    "hidden": Notice("the sheet hides {rows} ({where}), counted like the others.", "warning"),
    "ended": Notice("read the last columns as empty in {rows} with fewer cells ({where})."),
    "short": Notice(
        "{rows} with fewer cells than the header ({where}). The last columns were read as "
        "missing there; check that the file is whole and no cell was dropped.",
        "warning",
    ),
    "long": Notice(
        "{rows} with more cells than the header ({where}). The extra ones, after the last column, "
        "are empty; check that no separator inside a value has shifted the others.",
        "warning",
    ),
    "swallowed": Notice(
        "a quoted cell runs over lines that look like rows ({where}). If its quote is a stray "
        "one, remove it, or those rows are lost.",
        "warning",
    ),
}
# These are about rows that are in the table, and so can change only an answer that uses them.
_KEPT = ("tier", "hashed", "summary", "hidden", "short", "long")
_MOST_LINES = 100_000


class OddRows:
    def __init__(self, table: str, unit: str) -> None:
        self._table, self._unit = table, unit
        self._counts: Counter[str] = Counter()
        self._first: dict[str, list[int]] = defaultdict(list)

    def note(self, kind: str, lines: Ints) -> None:
        self._counts[kind] += len(lines)
        self._first[kind] += lines[: _MOST_LINES - len(self._first[kind])].tolist()

    def with_values(self, cells: pl.DataFrame, lines: Ints, width: int) -> Bools:
        """Which rows are not empty. Empty rows at the end are not worth a word."""
        filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        inner = ~filled & np.logical_or.accumulate(filled[::-1])[::-1]
        self.note("empty" if width > 1 else "blank", lines[inner])
        return filled.copy()

    def without_headers(self, frame: pl.DataFrame, lines: Ints, header: Sequence[str]) -> Block:
        named = next((at for at, name in enumerate(header) if name), 0)
        if len(header) < 2 or not (frame.to_series(named) == header[named]).any():
            return frame, lines
        same = (pl.nth(at).fill_null("") == name for at, name in enumerate(header))
        repeats = frame.select(pl.all_horizontal(same)).to_series().to_numpy()
        self.note("header", lines[repeats])
        return frame.filter(~repeats), lines[~repeats]

    def announce(self, listener: Listener) -> None:
        for kind, count in (+self._counts).items():
            notice, first = _NOTICES[kind], self._first[kind]
            where = places(self._unit, first, count)
            options = {choice: option_name("totals", choice) for choice in ("keep", "drop")}
            options |= {"range": option_name("range"), "header_rows": option_name("header_rows", 2)}
            said = notice.text.format(rows=counted(count, "row"), where=where, **options)
            lines = tuple(first) if kind in _KEPT and count == len(first) else ()
            text = f"{self._table}: {said}"
            listener(Notice(text, notice.level, self._table, first[0], lines=lines, cause=kind))
