"""Whether two results say the same, however they are written.

>>> same_result([["$8,040.00", "ada"]], Expected([["Ada", 8040]]))
True

Rows are multisets, columns may come in any order, and text matches up to case, accents and spaces.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby, islice
from typing import Any, NamedTuple

import polars as pl

from ...store.tables.cells.dates import read_dates
from ...store.tables.cells.numerals import read_number, read_numbers
from ..sql.literals import spelled
from ..sql.spellings import normalize_value
from ..sql.table import json_value

Number = int | float

_LOOK_ALIKES = str.maketrans("‘’´`“”‐‑‒–—−", "''''\"\"------")
_TRUTHS = {"true": "yes", "false": "no"}
_MEASURE = re.compile(r"(.*[0-9])(?:\s+([^\W\d]+(?:/[^\W\d]+)?)|([^\W\d]{2,}|°[CF]?))")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_MOST_COLUMN_ORDERS, _NEAREST = 720, 30


@dataclass(frozen=True)
class Tolerance:
    """Numbers always match if they differ by under one part in a million and under 0.005."""

    places: int | None = None
    """The fewest decimals to which a given number may be rounded; None if it may not be."""
    expected_rounded: bool = False
    """Whether an expected number that has decimals may be a rounding of the given one."""
    expected_places: int | None = None
    """The fewest decimals to which an expected number may be rounded, whatever it shows."""


EXACT = Tolerance()


@dataclass(frozen=True)
class Expected:
    rows: Sequence[Sequence[Any]]
    ranks: Sequence[int] = ()
    """If the order counts, a number for each row. Rows that tie share one, and may swap."""
    least: int | None = None
    """If a LIMIT cut the last tie, how many rows it kept. `rows` then has the whole tie."""


class Difference(NamedTuple):
    """The items that only one of two answers has."""

    extra: list[Any]
    missed: list[Any]


class _Value(NamedTuple):
    text: str
    numbers: tuple[Number, ...] = ()
    """Two for a percentage: 50 and 0.5."""
    unit: str = ""
    instants: tuple[float, ...] = ()
    """With the day first, and with the month first."""


_Row = tuple[_Value, ...]


def same_result(given: Any, expected: Expected, tolerance: Tolerance = EXACT) -> bool:
    """`given` is a value, a list of values, a list of rows, or a mapping."""
    least = len(expected.rows) if expected.least is None else expected.least
    if not expected.rows:
        return given is None or given == []
    for rows in layouts(given):
        if least <= len(rows) <= len(expected.rows):
            ours, theirs = _read(rows, expected.rows)
            if {len(row) for row in ours} == {len(theirs[0])} and any(
                _in_rank(arranged, theirs, expected.ranks, tolerance)
                for arranged in _column_orders(ours, theirs, tolerance)
            ):
                return True
    # A row of names is as good as a column of them.
    width = {len(row) for row in expected.rows}
    lone_row = isinstance(given, list) and len(given) == 1 and isinstance(given[0], list | dict)
    return lone_row and width == {1} and same_result(cells_of(given[0]), expected, tolerance)


def same_value(given: Any, expected: Any, tolerance: Tolerance = EXACT) -> bool:
    [ours], [theirs] = _read([[given]], [[expected]])
    return _same_row(ours, theirs, tolerance)


def unmatched(
    given: Sequence[Any], expected: Sequence[Any], tolerance: Tolerance = EXACT
) -> Difference:
    """Pair the items off. Each is a value, or a row whose columns are in one order."""
    pairs = partners(given, expected, tolerance)
    taken = set(pairs)
    return Difference(
        [item for at, item in enumerate(given) if pairs[at] is None],
        [item for at, item in enumerate(expected) if at not in taken],
    )


def partners(
    given: Sequence[Any], expected: Sequence[Any], tolerance: Tolerance = EXACT
) -> list[int | None]:
    """For each given item, the place of the expected one that it is paired with."""
    ours, theirs = _read(map(cells_of, given), map(cells_of, expected))
    pairs = dict(_pair_off(ours, theirs, tolerance))
    return [pairs[at] for at in range(len(ours))]


def number_in(value: Any) -> Number | None:
    """The number that a value is or spells, as "$8,040.00" and "7 days" do."""
    [[read]] = _read([[value]])[0]
    return None if isinstance(value, bool | list) or not read.numbers else read.numbers[0]


def value_key(value: Any) -> str:
    """For looking a name up: equal for values that differ only in case, accents or spaces."""
    written = _written(value)
    return (_plain(written) if isinstance(written, str) else written).text


def items_of(answer: Any) -> list[Any]:
    if isinstance(answer, dict):
        return [list(pair) for pair in answer.items()]
    return answer if isinstance(answer, list) else [] if answer is None else [answer]


def cells_of(row: Any) -> list[Any]:
    if isinstance(row, dict):
        return list(row.values())
    return list(row) if isinstance(row, list | tuple) else [row]


def layouts(given: Any) -> Iterator[list[list[Any]]]:
    """The tables that an answer may stand for: a flat list is one column, or one row."""
    yield [cells_of(item) for item in items_of(given)] if given is not None else [[None]]
    if isinstance(given, list | dict):
        yield [cells_of(given)]


def _column_orders(
    ours: list[_Row], theirs: list[_Row], tolerance: Tolerance
) -> Iterator[list[_Row]]:
    """Our rows under each order of columns in which every column by itself fits."""
    given, expected = (list(zip(*rows, strict=True)) for rows in (ours, theirs))
    fitting = [
        [c for c in dict.fromkeys(given) if _within(list(zip(c)), list(zip(column)), tolerance)]
        for column in expected
    ]

    def orders(at: int, left: Counter[_Row]) -> Iterator[list[_Row]]:
        if at == len(fitting):
            yield []
            return
        for column in fitting[at]:
            if left[column]:
                yield from ([column, *rest] for rest in orders(at + 1, left - Counter([column])))

    if all(fitting):
        for columns in islice(orders(0, Counter(given)), _MOST_COLUMN_ORDERS):
            yield list(zip(*columns, strict=True))


def _in_rank(
    ours: list[_Row], theirs: list[_Row], ranks: Sequence[int], tolerance: Tolerance
) -> bool:
    start = 0
    for size in [len(list(tie)) for _, tie in groupby(ranks)] or [len(theirs)]:
        if not _within(ours[start : start + size], theirs[start : start + size], tolerance):
            return False
        start += size
    return True


def _within(ours: list[_Row], theirs: list[_Row], tolerance: Tolerance) -> bool:
    return all(partner is not None for _, partner in _pair_off(ours, theirs, tolerance))


def _pair_off(
    ours: list[_Row], theirs: list[_Row], tolerance: Tolerance
) -> Iterator[tuple[int, int | None]]:
    """Each of our rows with its partner. Equal rows go first, then near ones in sorted order."""
    equal: dict[_Row, list[int]] = defaultdict(list)
    for at, row in reversed(list(enumerate(theirs))):
        equal[row].append(at)
    left = []
    for at, row in enumerate(ours):
        if equal[row]:
            yield at, equal[row].pop()
        else:
            left.append(at)
    near: dict[Hashable, list[int]] = defaultdict(list)
    free = (at for places in equal.values() for at in places)
    for at in sorted(free, key=lambda at: _magnitudes(theirs[at])):
        near[_words(theirs[at])].append(at)
    for at in sorted(left, key=lambda at: _magnitudes(ours[at])):
        rivals = near[_words(ours[at])]
        # In a long result, a partner is next in turn, or else of about the same size.
        place = bisect_left(rivals, _magnitudes(ours[at]), key=lambda r: _magnitudes(theirs[r]))
        tried = rivals[:_NEAREST] + rivals[max(_NEAREST, place - _NEAREST) : place + _NEAREST]
        partner = next((r for r in tried if _same_row(ours[at], theirs[r], tolerance)), None)
        if partner is not None:
            rivals.remove(partner)
        yield at, partner


def _words(row: _Row) -> Hashable:
    """What rows that match must have in common."""
    return tuple(
        None if value.numbers or value.instants or value.text in ("yes", "no") else value.text
        for value in row
    )


def _magnitudes(row: _Row) -> list[Sequence[Number]]:
    return [value.instants or value.numbers for value in row]


def _same_row(ours: _Row, theirs: _Row, tolerance: Tolerance) -> bool:
    return len(ours) == len(theirs) and all(
        _same(given, expected, tolerance) for given, expected in zip(ours, theirs, strict=True)
    )


def _same(given: _Value, expected: _Value, tolerance: Tolerance) -> bool:
    if given.text == expected.text or any(
        ours == theirs for ours, theirs in zip(given.instants, expected.instants, strict=False)
    ):
        return True
    if given.unit and expected.unit:
        both = given.unit == expected.unit
        return both and _near(given.numbers[0], expected.numbers[0], tolerance)
    return any(_near(a, b, tolerance) for a in given.numbers for b in expected.numbers)


def _near(given: Number, expected: Number, tolerance: Tolerance) -> bool:
    gap, size = abs(given - expected), max(abs(given), abs(expected))
    if isinstance(given, int) and isinstance(expected, int):
        return gap == 0
    if gap <= max(min(1e-6 * size, 0.005), 1e-12 * size, 1e-12):
        return True
    places = [max(tolerance.places, _places(given))] if tolerance.places and given else []
    places += [_places(expected)] if tolerance.expected_rounded and _places(expected) else []
    if tolerance.expected_places and expected:
        places.append(max(tolerance.expected_places, _places(expected)))
    return any(gap <= 0.5 * 10.0**-count + 1e-12 * size for count in places)


def _places(number: Number) -> int:
    return max(0, -int(Decimal(str(number)).normalize().as_tuple().exponent))


def _read(*tables: Iterable[Sequence[Any]]) -> list[list[_Row]]:
    """Text that may spell a number or a date is parsed for all the tables at once."""
    written = [[[_written(cell) for cell in row] for row in rows] for rows in tables]
    texts = {cell for rows in written for row in rows for cell in row if isinstance(cell, str)}
    values = {text: _plain(text) for text in texts}
    dressed = [text for text in texts if not values[text].numbers and re.search(r"\d", text)]
    values |= dict(zip(dressed, _dressed(dressed), strict=True)) if dressed else {}
    return [
        [tuple(values[cell] if isinstance(cell, str) else cell for cell in row) for row in rows]
        for rows in written
    ]


def _written(cell: Any) -> _Value | str:
    if isinstance(cell, bool):
        # SQLite has only 1 and 0 for these.
        return _Value(spelled(cell), (int(cell),))
    text = "" if cell is None else spelled(json_value(cell)).translate(_LOOK_ALIKES).strip()
    text = text[1:-1] if len(text) > 2 and text[0] == text[-1] == '"' else text
    return text.removesuffix(".") or text


def _plain(text: str) -> _Value:
    number = read_number(text)
    if number is not None and abs(number) < math.inf:
        return _Value(repr(_whole(number)), (_whole(number),))
    folded = normalize_value(text)
    return _Value(_TRUTHS.get(folded, folded))


def _dressed(texts: list[str]) -> Iterator[_Value]:
    measures = [_MEASURE.fullmatch(text) for text in texts]
    bare = [found[1] if found else text for text, found in zip(texts, measures, strict=True)]
    numbers = read_numbers(pl.Series(bare)).values(".").tolist()
    dates = read_dates(pl.Series(texts))
    instants = zip(dates.values("dmy").tolist(), dates.values("mdy").tolist(), strict=True)
    for text, found, number, instant in zip(texts, measures, numbers, instants, strict=True):
        folded, unit = normalize_value(text), (found[2] or found[3]).lower() if found else ""
        if not math.isnan(instant[0]):
            yield _Value(folded, instants=instant)
        elif not math.isfinite(number):
            yield _Value(folded)
        elif text.endswith("%"):
            yield _Value(folded, (_whole(number), _whole(json_value(number / 100))), "%")
        elif unit in _SCALES:
            yield _Value(folded, (_whole(json_value(number * _SCALES[unit])),))
        else:
            yield _Value(folded, (_whole(number),), unit.removesuffix("s") or unit)


def _whole(number: Number) -> Number:
    return int(number) if abs(number) < 2**53 and number == int(number) else number
