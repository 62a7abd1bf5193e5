"""Which suspected rows are totals, from the running sums of a table at each of them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from ....base.arrays import Floats
from .total_labels import MEAN, Sign

MOST_OF_A_LABEL = 2000
"""Further rows with the same kind of label share the verdict on these."""
_STARTS_TRIED = 500
_ROWS_AFTER = 3
LAST_ROWS = 8
"""So many last rows are weighed whatever they hold, once any row is suspected."""
NO_LABEL, OUTWEIGHS = "no label", "outweighs"
_RATE = re.compile(r"(?i)%|percent|\b(?:rates?|share|ratio|average|avg|mean|median|per|index)\b")


@dataclass(eq=False)
class Suspect:
    line: int
    """0 for the start of a section, which is no row."""
    row: int
    sign: Sign
    key: str
    values: Floats
    """By column and decimal mark: the number, and 1 if it is not zero."""
    before: Floats
    """The same, summed over all rows above."""
    styled: bool = False
    total: bool = False
    of_all_above: bool = False
    doubted: bool = False
    slight: bool = False
    """Whether it adds up so little that this may be chance."""
    overall: bool = False
    """Whether it adds up several sections."""


@dataclass
class AddingUp:
    totals: set[int] = field(default_factory=set)
    """Lines, as the next three are."""
    slight: list[int] = field(default_factory=list)
    doubted: list[int] = field(default_factory=list)
    """Those that stay in the table."""
    overall: list[int] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The labels that always stand for a total."""


def judge(marks: list[Suspect], sums: Floats, count: int, names: Sequence[str]) -> AddingUp:
    """`sums` are of all `count` rows, and `names` those of the summed columns."""
    suspects = [mark for mark in marks if mark.line]
    last = [suspect for suspect in suspects if suspect.row >= count - LAST_ROWS]
    ending = list(takewhile(lambda suspect: suspect.sign > Sign.PLACE, reversed(last)))[::-1]
    _find_statistics(ending)
    # A total of one direction may hide one of the other until it is out of the sums.
    for upward in False, True, False:
        _sweep(marks[::-1] if upward else marks, sums if upward else None)
    by_key, verdict = defaultdict(list), AddingUp()
    for suspect in suspects:
        by_key[suspect.key].append(suspect)
    for key, alike in by_key.items():
        share = sum(suspect.total for suspect in alike) / len(alike)
        # `Total wages` and `Total rent` have less in common than `North total` and `South total`.
        uniform = not key.endswith("*") or len(alike) == MOST_OF_A_LABEL
        if key and len(alike) >= 10 and share < 0.25:
            # The label is a value like any other, and what added up did so by chance.
            for suspect in alike:
                suspect.total = suspect.doubted = False
        elif len(alike) > 2 and share > 0.6 and alike[0].sign >= Sign.PHRASE and uniform:
            verdict.keys.add(key)
            for suspect in alike:
                suspect.total = True
        else:
            for suspect in alike:
                outermost = suspect.row in (0, count - 1)
                at_an_end = outermost or (suspect in ending and suspect.sign > Sign.HINT)
                _weigh(suspect, at_an_end, sums, names)
    found = [suspect for suspect in suspects if suspect.total]
    _follow(found, last, count)
    if all(suspect.total for suspect in suspects) and len(suspects) == count:
        return AddingUp()
    verdict.totals = {suspect.line for suspect in suspects if suspect.total}
    verdict.overall = [suspect.line for suspect in found if suspect.overall]
    verdict.doubted = [s.line for s in suspects if s.doubted and not s.total]
    if len(verdict.totals) == 1 and len(marks) == len(suspects):
        verdict.slight = [s.line for s in found if s.slight and _may_be_a_name(s, count)]
    return verdict


def _may_be_a_name(suspect: Suspect, count: int) -> bool:
    """`Total` is also a company, and so is `Total Fitness`, most likely if rows follow it."""
    if suspect.sign == Sign.WORD:
        return suspect.key.endswith("total")
    return suspect.key.endswith("total *") and suspect.row < count - 1


def _weigh(suspect: Suspect, at_an_end: bool, sums: Floats, names: Sequence[str]) -> None:
    """Decide on a row that does not add up, by what else speaks for it."""
    own = suspect.values[0, :, 0]
    if suspect.total or not own.any() or suspect.sign < Sign.HINT or not suspect.key:
        return
    others, parts = sums[:, :, 0] - suspect.values[:, :, 0]
    rates = all(_RATE.search(names[at].replace("_", " ")) for at in np.flatnonzero(own).tolist())
    nearly = bool(((parts > 2) & (others > 0) & (own >= 0.9 * others)).any())
    overall, named = at_an_end and (rates or nearly), suspect.sign >= Sign.WORD
    suspect.total = (
        (suspect.styled and (at_an_end or suspect.sign > Sign.HINT))
        or (at_an_end and suspect.sign == Sign.SURE)
        or (named and overall)
    )
    suspect.doubted |= named or (overall and suspect.key != NO_LABEL)


def _follow(found: list[Suspect], ending: list[Suspect], count: int) -> None:
    """A few last rows under the total of all others are about it, as a mean or a tax is."""
    last = found[-1] if found else None
    if last is None or last not in ending:
        return
    closing = last.of_all_above and last.sign >= Sign.WORD and count - last.row <= _ROWS_AFTER + 1
    for suspect in ending[ending.index(last) + 1 :]:
        suspect.total = closing and (suspect.sign > Sign.PLACE or _in_proportion(suspect, last))
        suspect.doubted |= closing


def _in_proportion(suspect: Suspect, total: Suspect) -> bool:
    """Whether a row is a total times one factor, to two decimals, as its shares or its tax are."""
    own, whole = (row.values[0, :, 0] for row in (suspect, total))
    own, whole = own[own != 0], whole[own != 0]
    if len(set(whole)) < 3 or not whole.all():
        return False
    largest = np.abs(whole).argmax()
    return bool(np.allclose(own, whole * own[largest] / whole[largest], rtol=1e-3, atol=0.006))


def _find_statistics(ending: list[Suspect]) -> None:
    """Last rows such as `Average`: one that is the mean of the rest, or several together."""
    rows = [suspect for suspect in ending if suspect.sign == Sign.STATISTIC]
    for suspect in rows:
        if re.search(f"(?:{MEAN}|median)$", suspect.key):
            sums, parts = ending[0].before
            mean = sums / np.maximum(parts, 1)
            close = (mean != 0) & np.isclose(suspect.values[0], mean, rtol=0.01, atol=0)
            suspect.total |= bool(close.any() and parts.max() > 1) or suspect.styled
            suspect.doubted = suspect is ending[-1]
    if len({suspect.key for suspect in rows}) > 2 or any(suspect.total for suspect in rows):
        for suspect in rows:
            suspect.total = True


def _sweep(marks: list[Suspect], sums: Floats | None) -> None:
    """Find the suspects that add up the rows since an earlier mark. With `sums`, go upward."""
    starts = np.zeros((len(marks) + 1, *marks[0].values.shape))
    top, removed, sections = 1, np.zeros_like(starts[0]), 0
    for mark in marks:
        reached = (mark.before if sums is None else sums - mark.before - mark.values) - removed
        sections += not mark.line
        if mark.line and mark.sign == Sign.PLACE and mark.key != OUTWEIGHS and not mark.total:
            continue
        if mark.line and mark.sign != Sign.STATISTIC:
            tried = np.unique([0, *range(max(0, top - _STARTS_TRIED), top)])
            if (found := _adds_up(mark, reached - starts[tried])) is not None:
                top = int(tried[found]) + 1
                mark.of_all_above |= sums is None and top == 1
                mark.overall |= top <= 2 and sections > 1 and not starts[top - 1].any()
        if mark.total:
            removed += mark.values
        starts[top] = reached if mark.total else reached + mark.values
        top += 1


def _adds_up(suspect: Suspect, runs: Floats) -> int | None:
    """Which of some runs of rows a suspect adds up, if any. It is marked accordingly."""
    stated, sums, parts = suspect.values[0], runs[:, 0], runs[:, 1]
    # Each part may have been rounded as far as the total is.
    step = 10.0 ** -sum(~np.isclose(stated, stated.round(d), rtol=1e-12, atol=0) for d in range(4))
    # Only a total's own label excuses more than that: an ordinary row may come near by chance.
    least = 1e-3 * abs(stated) * (suspect.sign >= Sign.PHRASE)
    slack = np.clip(0.5 * step * np.sqrt(parts.clip(0) + 1), least, 0.02 * abs(stated))
    agree = (stated != 0) & (abs(sums - stated) <= slack)
    columns = agree.any(axis=2).sum(axis=1)
    most = (parts * agree).max(axis=(1, 2))
    share = columns / max(1, (stated != 0).any(axis=1).sum())
    if suspect.sign >= Sign.PHRASE:
        fits = (
            (most >= 3)
            | (share == 1)
            | ((most == 2) & ((share >= 0.5) | (suspect.sign > Sign.PHRASE)))
        )
    elif suspect.sign == Sign.HINT:
        fits = (most >= 2) & (share >= 0.5)
    else:
        fits = (most >= 3) & (share == 1) & (np.arange(len(runs)) == 0)
    if not fits.any():
        return None
    best = int(np.lexsort((np.arange(len(runs)), columns * fits))[-1])
    if suspect.sign == Sign.PLACE and columns[best] < 2 and not suspect.styled:
        suspect.doubted = True
        return None
    if not suspect.total:
        few = most[best] < 3 and columns[best] < 2
        suspect.slight = few and suspect.sign in (Sign.PHRASE, Sign.WORD) and not suspect.styled
    suspect.total = True
    return best
