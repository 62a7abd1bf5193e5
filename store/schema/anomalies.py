"""What was odd in the rows that were encoded, counted over all batches and said once."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..base.arrays import Bools
from ..base.events import Notice
from ..base.wording import SHOWN, counted, listed, option_name, places, quoted
from ..tables.raw import RawTable

Oddity = Literal["word", "other mark", "not a date", "infinite", "clipped", "unseen", "rare"]
_SENTENCES: dict[Oddity, str] = {
    "word": "not a number, read as missing",
    "other mark": "read with a thousands mark that was the decimal mark at fit (see {decimal})",
    "not a date": "not a date, read as missing",
    "infinite": "infinite, read as missing",
    "clipped": "far larger than any at fit, read as ±1e15",
    "unseen": "unseen at fit, read as an unknown category",
    "rare": "rare or unseen at fit, read as an unknown category",
}


@dataclass
class _Cases:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    examples: dict[str, None] = field(default_factory=dict)


class Anomalies:
    """Pass one to `encode` with every batch, then show its `notices()`.

    With `training`, the rows are those that the schema came from, whose rare categories are known.
    """

    def __init__(self, *, training: bool = False) -> None:
        self.training = training
        self._table, self._unit, self._rows = "", "row", 0
        self._cases: dict[tuple[str, Oddity], _Cases] = {}
        self._absent: set[str] = set()
        self._filled: Counter[str] = Counter()

    def add_rows(self, raw: RawTable) -> None:
        self._table, self._unit = raw.name, raw.unit
        self._rows += len(raw)

    def add_filled(self, column: str, count: int) -> None:
        self._filled[column] += count

    def add_absent(self, column: str) -> None:
        self._absent.add(column)

    def add(self, raw: RawTable, column: str, oddity: Oddity, cells: Bools) -> None:
        if not cells.any() or (self.training and oddity == "rare"):
            return
        rows = np.flatnonzero(cells)
        cases = self._cases.setdefault((column, oddity), _Cases())
        cases.count += len(rows)
        if len(cases.lines) < SHOWN:
            first = rows[: SHOWN - len(cases.lines)]
            cases.lines += raw.lines[first].tolist()
            cases.examples |= dict.fromkeys(map(quoted, raw.cells(column).gather(first)))

    def notices(self) -> list[Notice]:
        notices = [self._notice(*key, cases) for key, cases in self._cases.items()]
        for name in sorted(self._absent):
            text = (
                f"{self._table} lacks the column {quoted(name)}, which the model learnt from. "
                "It was read as empty, so the predictions may be much worse."
            )
            notices.append(Notice(text, "warning", self._table, column=name))
        unread = {column for column, _ in self._cases}
        empty = [name for name, count in self._filled.items() if not count and name not in unread]
        if empty and self._rows:
            rows = f"all {self._rows:,} rows" if self._rows > 1 else "the only row"
            text = (
                f"{self._table}: {counted(len(empty), 'column')} that had values at fit "
                f"{'is' if len(empty) == 1 else 'are'} empty in {rows}: "
                f"{listed(map(quoted, empty), len(empty), 10)}."
            )
            notices.append(Notice(text, "warning", self._table, column=empty[0]))
        return notices

    def _notice(self, column: str, oddity: Oddity, cases: _Cases) -> Notice:
        what = _SENTENCES[oddity].format(decimal=option_name("decimal"))
        text = (
            f"{self._table}: column {quoted(column)} has {counted(cases.count, 'value')} "
            f"{'that is' if cases.count == 1 else 'that are'} {what}: "
            f"{', '.join(cases.examples)} ({places(self._unit, cases.lines, cases.count)})."
        )
        return Notice(text, "warning", self._table, cases.lines[0], column)
