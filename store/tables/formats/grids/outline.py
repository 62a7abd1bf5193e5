"""Headings, indented labels and labels written once, carried down to the rows under them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ....base.arrays import Bools, Ints
from ..reader import Block
from .grid import Looks, cell_at, filled_counts, is_unit, kind
from .header import Header
from .total_labels import is_total

SECTION_NAMES = ("section", "subsection", "subsubsection")


class _Heading(NamedTuple):
    indent: int
    rank: int
    """Among headings of one indent, which follow each other."""
    text: str
    indents_its_rows: bool


@dataclass
class Outline:
    """Decided on a table's first rows, so that every block of it gets the same columns."""

    looks: Looks
    left: int
    numeric: Sequence[int]
    """The positions of the columns of numbers."""
    headings: str = ""
    """What marks a row of one cell as a heading: its `looks`, being `alone`, or nothing."""
    bands: bool = False
    """Whether some rows hold only a heading or a unit that stands over the numbers."""
    first_band: str = ""
    indented: bool = False
    depth: int = 0
    carried: int = 0
    """How many first columns have a label only in the first row of its group."""
    _run: int = 1

    @classmethod
    def of(cls, first: Block, header: Header, numeric: Sequence[int], looks: Looks) -> "Outline":
        outline, (frame, lines) = cls(looks, header.left, numeric), first
        if frame.width < 2 or len(frame) < 2:
            return outline
        outline.bands, outline.first_band = bool(outline._bands(first)[:-1].any()), header.band
        alone = outline._alone(frame)
        if (alone & outline._stand_out(first))[:-1].any():
            outline.headings = "looks"
        elif outline._head_groups(first, alone, len(header.written) > 1):
            outline.headings = "alone"
        indents = looks.indents_at(lines - 1, header.left)
        outline.indented = header.kinds.get(header.left) != "number" and bool(
            (indents[1:] > indents[:-1]).any()
        )
        headings = outline._headings(first)
        runs = groupby(zip((headings & alone).tolist(), indents.tolist(), strict=True))
        outline._run = max((len(list(run)) for key, run in runs if key[0]), default=1)
        if outline.headings or outline.bands or outline.indented:
            deepest = max(map(len, next(outline._paths([first], set()))[1]), default=0)
            outline.depth = min(deepest, len(SECTION_NAMES))
        outline.carried = outline._written_once(frame.filter(~headings))
        return outline

    def applied(self, blocks: Iterable[Block], parents: set[int]) -> Iterator[Block]:
        """The rows without headings, and with their sections in front.

        `parents` gets the lines of rows that have values and also head indented rows.
        """
        if self.carried:
            blocks = self._carried_down(blocks)
        if not self.depth:
            yield from blocks
            return
        last = self.depth - 1
        for (frame, lines), paths in self._paths(blocks, parents):
            levels = [[cell_at(path, at) or None for path in paths] for at in range(last)]
            levels.append([" / ".join(filter(None, path[last:])) or None for path in paths])
            sections = [pl.Series(f"\0{at}", level, pl.String) for at, level in enumerate(levels)]
            yield pl.DataFrame([*sections, *frame]), lines

    def _paths(
        self, blocks: Iterable[Block], parents: set[int]
    ) -> Iterator[tuple[Block, list[tuple[str, ...]]]]:
        """Each block without its headings, and the headings that each row stands under."""
        stack: list[_Heading] = []
        waiting: list[tuple[int, str]] = []
        before: tuple[int, str, int] | None = None
        bands: list[str] = [self.first_band] * self.bands
        fresh: list[str] = []
        # How many headings stand above the bands, and so outlast one.
        outer = 0 if self.first_band else None
        for frame, lines in blocks:
            headings, paths = self._headings((frame, lines)), []
            labels = frame.select(pl.coalesce(pl.all())).to_series()
            indents = self.looks.indents_at(lines - 1, self.left) * self.indented
            unlabelled = frame.to_series().is_null()
            for heading, label, indent, line, blank in zip(
                headings.tolist(), labels, indents.tolist(), lines.tolist(), unlabelled, strict=True
            ):
                if heading:
                    text = " ".join(label.split()).rstrip(":：")
                    if not blank:
                        waiting.append((indent, text))
                        continue
                    outer = len(stack) + len(waiting) if outer is None else outer
                    fresh, before = [*fresh, text], None
                    del stack[outer:]
                    continue
                if fresh:
                    bands[-len(fresh) :], fresh = fresh, []
                if waiting:
                    self._open(stack, waiting, indent)
                    waiting = []
                elif before is not None and indent > before[0]:
                    stack.append(_Heading(before[0], self._run, before[1], True))
                    parents.add(before[2])
                while (
                    stack and not blank and indent < stack[-1].indent + stack[-1].indents_its_rows
                ):
                    stack.pop()
                before = None if blank else (indent, label, line)
                paths.append((*bands, *(heading.text for heading in stack)))
            yield (frame.filter(~headings), lines[~headings]), paths

    def _open(self, stack: list[_Heading], headings: list[tuple[int, str]], below: int) -> None:
        """Of headings that follow each other at one indent, the first is the widest."""
        for indent, group in groupby(headings, key=lambda heading: heading[0]):
            texts = [text for _, text in group]
            for rank, text in enumerate(texts, self._run - len(texts)):
                while stack and stack[-1][:2] >= (indent, rank):
                    stack.pop()
                stack.append(_Heading(indent, rank, text, below > indent))

    def _headings(self, block: Block) -> Bools:
        found = self._bands(block) if self.bands else np.zeros(len(block[1]), bool)
        if not self.headings:
            return found
        alone = self._alone(block[0])
        return found | (alone & self._stand_out(block) if self.headings == "looks" else alone)

    def _alone(self, frame: pl.DataFrame) -> Bools:
        """The rows that hold only a label."""
        labels = frame.to_series()
        alone: Bools = (filled_counts(frame) == 1) & labels.is_not_null().to_numpy()
        alone[alone] = [kind(label) in ("word", "period") for label in labels.filter(alone)]
        return alone

    def _bands(self, block: Block) -> Bools:
        frame, numeric = block[0], [at for at in self.numeric if at]
        found: Bools = (filled_counts(frame) == 1) & frame.to_series().is_null().to_numpy()
        found &= bool(numeric)
        merged = self.looks.merged_across(block[1] - 1, self.left + 1)
        for row in np.flatnonzero(found).tolist():
            at, text = next(pair for pair in enumerate(frame.row(row)) if pair[1] is not None)
            spans = len(numeric) > 1 and (at == numeric[0] or merged[row])
            found[row] = is_unit(text) or (spans and kind(text) in ("word", "period"))
        return found

    def _stand_out(self, block: Block) -> Bools:
        frame, lines = block
        rows, labels = lines - 1, frame.to_series()
        bold, indents = self.looks.bold_at(rows, self.left), self.looks.indents_at(rows, self.left)
        marked = np.append(indents[1:] > indents[:-1], False) | (bold & (bold.mean() < 0.75))
        marked |= self.looks.merged_across(rows, self.left) | self.looks.merged_across(
            rows, self.left + 1
        )
        return np.asarray(marked | labels.str.contains("[:：]$").fill_null(False).to_numpy())

    def _head_groups(self, block: Block, alone: Bools, tiered: bool) -> bool:
        """Whether rows of one cell are headings, and not rows whose values are missing."""
        frame, lines = block
        rows = np.flatnonzero(alone[:-1])
        if len(rows) < 2 or rows[0] > 1 or 2 * len(rows) > len(frame):
            return False
        labels = frame.to_series().fill_null("")
        starts = [row for row in rows.tolist() if row and not alone[row - 1]]
        gaps = np.diff(lines) > 1
        parted = [
            (gaps[row - 1] and not gaps.all()) or is_total(frame.row(row - 1)) for row in starts
        ]
        others = labels.filter(~alone)
        unlike = "word" not in map(kind, others.head(100)) and "word" in map(
            kind, labels.gather(rows)
        )
        repeated = _repeat_by_group(others, np.cumsum(alone, dtype=np.int64)[~alone])
        distinct = not labels.gather(rows).is_in(others.implode()).any()
        return distinct and (tiered or unlike or repeated or (bool(parted) and all(parted)))

    def _written_once(self, frame: pl.DataFrame) -> int:
        """As a pivot table has them, or merged cells once they are saved as CSV."""
        frame = frame.filter(
            pl.Series([not is_total(row) for row in frame.head(200).rows()]).extend_constant(
                True, max(0, len(frame) - 200)
            )
        )
        gapped = 0
        while gapped < frame.width - 1 and frame.to_series(gapped).has_nulls():
            gapped += 1
        if not gapped or len(frame) < 3 or gapped in self.numeric:
            return 0
        starts = [frame.to_series(at).is_not_null().to_numpy() for at in range(gapped)]
        nested = all((outer <= inner).all() for outer, inner in pairwise(starts))
        first = frame.to_series().drop_nulls()
        if not (
            nested
            and starts[0][0]
            and first.is_unique().all()
            and 2 <= len(first) <= 0.6 * len(frame)
        ):
            return 0
        return gapped * _repeat_by_group(frame.to_series(gapped), np.cumsum(starts[-1]))

    def _carried_down(self, blocks: Iterable[Block]) -> Iterator[Block]:
        last: list[str | None] = [None] * self.carried
        for frame, lines in blocks:
            if not len(frame):
                continue
            columns = frame.get_columns()
            grouped = columns[self.carried].is_not_null()
            for at, column in enumerate(columns[: self.carried]):
                full = column.forward_fill()
                full = full if last[at] is None else full.fill_null(last[at])
                columns[at], last[at] = full.zip_with(grouped, column), full[-1]
            yield pl.DataFrame(columns), lines


def _repeat_by_group(labels: pl.Series, groups: Ints) -> bool:
    """Whether labels come again in other groups, and never twice in one."""
    pairs = pl.DataFrame({"label": labels, "group": groups})
    return bool(pairs.is_unique().all() and 2 * labels.is_duplicated().sum() >= len(labels))
