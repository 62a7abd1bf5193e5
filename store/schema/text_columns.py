"""Columns of free text and of compound names: finding them, and the parts that a name gives."""

from dataclasses import replace

import polars as pl

from ..base.events import warn
from ..base.wording import counted
from ..tables.cells.missing import as_text, missing_among_words
from ..tables.raw import RawTable
from .column import FeatureColumn, NamePart
from .inference import Inferred, infer_column
from .vocabulary import Vocabulary, words_in

_SAMPLE = 5_000
_FEWEST_VALUES, _MANY_VALUES = 10, 100
_LONGEST_NAME = 8
_NAME_DIMENSIONS, _PROSE_DIMENSIONS = 8, 24
_NUMBER = r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?"
_PARTS: dict[NamePart, str] = {
    "whole": r"(?s)^(.*)$",
    "first word": r"(\w+)",
    "first two words": r"(\w+\W+\w+)",
    "first number": f"({_NUMBER})",
    "last number": rf"[0-9][^0-9]*[^0-9.,]({_NUMBER})[^0-9]*$",
}


def holds_text(cells: pl.Series) -> bool:
    """Whether these are many different texts that share words, as identifiers do not."""
    sample = _sample(cells)
    if len(sample) < _FEWEST_VALUES or (len(sample) <= _MANY_VALUES and _repeats(cells) > 0.5):
        return False
    words = words_in(sample).unique()
    # The parts of 550e8400-e29b and of ada@example.org are not words.
    spaced = sample.str.contains(r"\s|[^\x00-\u0dff]").sum()
    rows = pl.len().over("term")
    shared = words.filter(rows > 1, rows < len(sample), pl.col("term").str.contains(r"\p{L}"))
    return 2 * spaced > len(sample) and 4 * shared["row"].n_unique() > len(sample)


def infer_text(raw: RawTable, name: str, encoder: str) -> Inferred:
    text = text_of(raw.cells(name))
    sample = _sample(text)
    is_name = len(words_in(sample)) <= _LONGEST_NAME * len(sample)
    parts = _parts(raw, name, list(_PARTS) if is_name else ["whole"])
    vocabulary = Vocabulary.fit(text, _NAME_DIMENSIONS if is_name else _PROSE_DIMENSIONS, encoder)
    remarks = [f"text, {counted(len(vocabulary.terms), 'term')}", *filter(None, [encoder])]
    remarks += [f"{column.part} as a {column.kind}" for column in parts]
    remarks += [f"{text.null_count():,} missing"] * text.has_nulls()
    column = FeatureColumn(
        name=name,
        kind="text",
        reading=", ".join(remarks),
        empty=not text.count(),
        dimensions=vocabulary.components.shape[1],
        encoder=encoder,
        derived=tuple(parts),
        vocabulary=vocabulary,
    )
    return Inferred(column, text)


def text_of(cells: pl.Series) -> pl.Series:
    text = as_text(cells)
    return text.set(missing_among_words(text, keep_na=False), None)


def part_of(raw: RawTable, name: str, part: NamePart) -> RawTable:
    """A table whose column `name` holds this part of each of its cells."""
    cells = text_of(raw.cells(name)).str.to_lowercase().str.extract(_PARTS[part])
    if part.endswith("number"):
        cells = cells.str.replace_all(",", "").cast(pl.Float64)
    return replace(raw, frame=cells.to_frame(name))


def _parts(raw: RawTable, name: str, wanted: list[NamePart]) -> list[FeatureColumn]:
    """The numbers that most cells hold, and the words that other rows share."""
    found, seen = [], list[pl.Series]()
    for part in wanted:
        view = part_of(raw, name, part)
        cells = view.cells(name)
        numeric = cells.dtype.is_numeric()
        useful = 2 * cells.count() > raw.cells(name).count() if numeric else _repeats(cells) > 0.5
        if useful and cells.drop_nulls().n_unique() > 1 and not any(map(cells.equals, seen)):
            seen.append(cells)
            inferred = infer_column(view, name, False, warn, "number" if numeric else "category")
            found.append(inferred.column.model_copy(update={"part": part}))
    return found


def _sample(cells: pl.Series) -> pl.Series:
    values = cells.drop_nulls().unique(maintain_order=True)
    return values.gather_every(len(values) // _SAMPLE + 1)


def _repeats(cells: pl.Series) -> float:
    """The share of the values that another row has too."""
    values = cells.drop_nulls()
    return float(values.is_duplicated().sum() / max(len(values), 1))
