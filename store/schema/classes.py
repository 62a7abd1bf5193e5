"""The classes in a column of labels."""

import numpy as np
import polars as pl

from ..base.arrays import Ints
from ..base.events import Listener
from ..base.wording import counted, listed, option_name, quoted
from ..files.limits import MAX_CLASSES
from ..tables.cells.keys import canonical_keys
from ..tables.cells.missing import as_text
from ..tables.cells.numerals import read_numbers
from ..tables.names import normalize_name
from ..tables.raw import RawTable

RARE_CLASS = 5


def find_classes(
    raw: RawTable, name: str, guess: bool, listener: Listener
) -> tuple[tuple[str, ...], Ints]:
    """The sorted classes, each in its commonest spelling, and every row's position among them."""
    cells = raw.cells(name)
    if cells.dtype.is_float():
        cells = cells.set(cells == 0, 0.0)  # Minus zero is the same label.
    text = as_text(cells) if guess else cells.cast(pl.String)
    counts = text.alias("label").value_counts().sort("count", "label", descending=[True, False])
    spellings = counts["label"]
    _check_count(raw, name, len(spellings), limit=10 * MAX_CLASSES)
    groups = _same_labels(spellings) if guess else [[label] for label in spellings]
    _check_count(raw, name, len(groups), limit=MAX_CLASSES)
    if len(groups) == 1:
        only = f"{quoted(name)} has only one class, {quoted(groups[0][0])}."
        raise raw.error(f"{only} A model needs examples of at least two.", name)
    if guess and len(groups) > max(10, 0.9 * len(raw)):
        many = f"{quoted(name)} has {len(groups):,} classes in {len(raw):,} rows, too few examples"
        raise raw.error(f"{many} of each to learn from. Check that it is the label column.", name)
    if merged := [" and ".join(map(quoted, group)) for group in groups if len(group) > 1]:
        same = listed((f"{group} are one class" for group in merged), len(merged))
        listener(
            raw.notice(f"in {quoted(name)}, {same}, written as the first.", name, level="note")
        )
    groups.sort()
    numbers = read_numbers(pl.Series([group[0] for group in groups]))
    if numbers.present.all() and (guess or cells.dtype.is_numeric()):
        groups = [groups[at] for at in np.argsort(numbers.values("."), kind="stable")]
    positions = {label: at for at, group in enumerate(groups) for label in group}
    y = text.replace_strict(positions, return_dtype=pl.Int64).to_numpy(writable=True)
    return tuple(group[0] for group in groups), y


def warn_of_rare_classes(
    raw: RawTable, name: str, classes: tuple[str, ...], y: Ints, listener: Listener
) -> None:
    counts = np.bincount(y)
    rare = np.flatnonzero(counts < RARE_CLASS)
    if len(rare):
        each = (
            f"{quoted(classes[at])} has {counted(counts[at], 'row')} "
            f"({raw.places(np.flatnonzero(y == at))})"
            for at in rare
        )
        found = f"{quoted(name)} has {counted(len(rare), 'rare class', 'rare classes')}"
        cause = f"which the models can hardly learn or be scored on: {listed(each, len(rare))}"
        listener(raw.notice(f"{found}, {cause}.", name))


def _same_labels(spellings: pl.Series) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for label, key in zip(spellings, canonical_keys(spellings), strict=True):
        groups.setdefault(
            normalize_name(key.removeprefix("+") if key[1:].isdecimal() else key), []
        ).append(label)
    if len(groups) == 2:
        return list(groups.values())
    # With more than two classes, case may be all that tells short codes apart, as in AA and Aa.
    short = [key for key in groups if len(key) <= 2 and key.isalpha() and key != "no"]
    return [[label] for key in short for label in groups.pop(key)] + list(groups.values())


def _check_count(raw: RawTable, name: str, count: int, limit: int) -> None:
    if count > limit:
        raise raw.error(
            f"{quoted(name)} has {count:,} classes; the limit is {MAX_CLASSES:,}. If it holds "
            f"quantities, give {option_name('task', 'regression')}; otherwise merge the rare "
            "classes.",
            name,
        )
