"""Rows that add up other rows, which are no observations and would falsify sums and counts.

A row is suspected for its label, its looks or its place. The first suspect costs one more pass
over the table, which keeps a running sum at each; whether they add up is worked out from those.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ....base.arrays import Bools, Floats
from ...cells.numerals import read_numbers
from ..reader import Block
from .adding_up import LAST_ROWS, MOST_OF_A_LABEL, NO_LABEL, OUTWEIGHS, AddingUp, Suspect, judge
from .grid import Looks, filled_counts
from .total_labels import LABELLED, STATISTIC, Sign, sign_of

_LABEL_COLUMNS = 3
_SUMMED_COLUMNS = 16
_NEIGHBOURS = 20
_UNSUSPECTED = Sign.PLACE, ""
_REMARK = "a remark"


@dataclass
class TotalRows:
    read: Callable[[], Iterable[Block]]
    """Reads the table anew."""
    names: Sequence[str]
    """Of the columns that the file has, with their units. The blocks have `sections` more."""
    numeric: Sequence[int]
    sections: int
    looks: Looks
    left: int
    parents: Collection[int]
    drop_doubted: bool
    verdict: AddingUp | None = None

    def marked(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Bools]]:
        """Each block, and which of its rows are totals."""
        for block, first, last in _with_ends(blocks):
            signs = self._signs(block, first, last) if self.numeric else {}
            totals = np.zeros(len(block[1]), bool)
            if signs and self.verdict is None:
                self.verdict = self._survey()
                if self.drop_doubted:
                    self.verdict.totals.update(self.verdict.doubted)
                    self.verdict.doubted, self.verdict.slight = [], []
            if self.verdict is not None:
                totals = np.isin(block[1], list(self.verdict.totals))
                totals[[row for row, (_, key) in signs.items() if key in self.verdict.keys]] = True
            yield block, totals

    def _signs(self, block: Block, first: bool, last: bool) -> dict[int, tuple[Sign, str]]:
        """The suspects of a block, by position."""
        frame, lines = block[0][:, self.sections :], block[1]
        if frame.width < 2 or not len(frame):
            return {}
        found: dict[int, tuple[Sign, str]] = {}
        for row, neighbours in (0, frame[1:_NEIGHBOURS]), (len(frame) - 1, frame[-_NEIGHBOURS:-1]):
            if (last if row else first) and self._outweighs(frame[row], neighbours):
                found[row] = Sign.PLACE, OUTWEIGHS
        if last and len(str(frame[-1, 0]).split()) > 2:
            alone = filled_counts(frame.tail(_NEIGHBOURS)) == 1
            if alone[-1] and alone.sum() == 1:
                found[len(frame) - 1] = Sign.PLACE, _REMARK
        texts = [column for at, column in enumerate(frame) if at not in self.numeric]
        if texts and all(column.has_nulls() for column in texts):
            blank = np.logical_and.reduce([column.is_null().to_numpy() for column in texts])
            found |= dict.fromkeys(np.flatnonzero(blank).tolist(), (Sign.HINT, NO_LABEL))
        if self.parents:
            rows = np.flatnonzero(np.isin(lines, list(self.parents))).tolist()
            found |= dict.fromkeys(rows, (Sign.HINT, ""))
        labels = [frame.to_series(), *texts[:_LABEL_COLUMNS]]
        for column in {column.name: column for column in labels}.values():
            named = column.str.contains(LABELLED).fill_null(False).to_numpy().copy()
            if last:
                tail = column.tail(LAST_ROWS).str.contains(STATISTIC)
                named[-LAST_ROWS:] |= tail.fill_null(False).to_numpy()
            rows, cells = np.flatnonzero(named).tolist(), column.filter(named)
            known = {label: sign_of(label) for label in cells.unique()}
            for row, label in zip(rows, cells, strict=True):
                sign, key = known[label]
                found[row] = max(found.get(row, _UNSUSPECTED), (sign, f"{column.name} {key}"))
        if self.looks.summed:
            rows = np.flatnonzero(np.isin(lines - 1, list(self.looks.summed))).tolist()
            found |= {row: found.get(row, (Sign.HINT, "")) for row in rows}
        return found

    def _outweighs(self, row: pl.DataFrame, neighbours: pl.DataFrame) -> bool:
        """Whether a row's numbers reach the sums of those beside it, as a total's must."""
        values = self._values(pl.concat([row, neighbours]))[:, 0]
        own, others = values[0], values[1:]
        # Numbers of both signs may cancel out further on, and so tell nothing here.
        telling = (own != 0) & ((others >= 0).all(axis=0) | (others <= 0).all(axis=0))
        # Subtotals among the neighbours count their rows twice.
        reached = np.abs(own) >= 0.49 * np.abs(others.sum(axis=0))
        columns = telling.any(axis=1)
        return len(others) > 2 and bool(columns.any() and reached.any(axis=1)[columns].all())

    def _values(self, frame: pl.DataFrame) -> Floats:
        read = [
            read_numbers(frame.to_series(at).alias("")) for at in self.numeric[:_SUMMED_COLUMNS]
        ]
        values = np.array([[column.values("."), column.values(",")] for column in read])
        values = np.nan_to_num(values.clip(-1e150, 1e150)).transpose(2, 0, 1)
        return np.stack([values, values != 0], axis=1)

    def _survey(self) -> AddingUp:
        marks: list[Suspect] = []
        seen: Counter[str] = Counter()
        sums, count, section = np.zeros(1), 0, None
        for (frame, lines), first, last in _with_ends(self.read()):
            values = self._values(frame[:, self.sections :])
            before = sums + np.cumsum(values, axis=0) - values
            signs = dict.fromkeys(range(len(lines))[-LAST_ROWS:] if last else (), _UNSUSPECTED)
            signs |= self._signs((frame, lines), first, last)
            found = [(row, True, *sign) for row, sign in signs.items()]
            for row, own in enumerate(frame[:, : self.sections].rows() if self.sections else ()):
                found += [(row, False, Sign.PLACE, "a section")] * (own != section)
                section = own
            looks = (
                self.looks.bold_at(lines - 1, self.left),
                self.looks.merged_across(lines - 1, self.left),
            )
            styled = np.logical_or(*(look & (look.mean() < 0.5) for look in looks))
            for row, is_row, sign, key in sorted(found):
                seen[key] += 1
                if key and seen[key] > MOST_OF_A_LABEL:
                    continue
                line, own_values = int(lines[row]) * is_row, values[row] * is_row
                mark = Suspect(line, count + row, sign, key, own_values, before[row].copy())
                mark.styled, mark.total = bool(styled[row]), line - 1 in self.looks.summed
                mark.doubted = key == _REMARK
                marks.append(mark)
            sums, count = sums + values.sum(axis=0), count + len(lines)
        return judge(marks, sums, count, [self.names[at] for at in self.numeric])


def _with_ends(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool, bool]]:
    """Blocks that are long enough to give an end its neighbours: each, if first, and if last."""
    held, first = None, True
    for block in blocks:
        if held is None:
            held = block
        elif min(len(held[1]), len(block[1])) <= _NEIGHBOURS:
            held = pl.concat([held[0], block[0]]), np.concatenate([held[1], block[1]])
        else:
            yield held, first, False
            held, first = block, False
    if held is not None and len(held[1]):
        yield held, first, True
