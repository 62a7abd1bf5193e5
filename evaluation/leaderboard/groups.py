"""A model's score in each group of rows, to show where it does badly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ...graph.fit.model import Card, FittedModel
from ...store.base.arrays import Ints
from ...store.base.errors import InputError
from ...store.base.wording import option_name, quoted
from ...store.schema.schema import decode, encode, infer_schema
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.names import spellings
from ...store.tables.raw import RawTable

MOST_GROUPS = 100
FEWEST_ROWS = 10
"""For an interval."""
_MOST_VALUES, _RANGES = 20, 5


@dataclass(frozen=True)
class Group:
    """The rows that share a value. What they leave undefined is NaN."""

    value: str
    rows: int
    score: float
    interval: tuple[float, float]
    """95%, by the bootstrap; for accuracy, no narrower than Wilson's."""
    metrics: Mapping[str, float]
    observed: float = math.nan
    """The mean label, or the positive class's share."""
    predicted: float = math.nan
    """The mean prediction, or that class's mean probability."""
    precision: float = math.nan
    recall: float = math.nan
    difference: float = math.nan
    """Its score less the other model's, if there is one."""
    difference_interval: tuple[float, float] = (math.nan, math.nan)


def values_in(table: RawTable, column: str, card: Card) -> pl.Series:
    """As they are written; but many different numbers or dates as such, to be cut into ranges."""
    name = table.find(column)
    keys = canonical_keys(table.cells(name))
    codes = [each.name for each in card.features.columns if each.kind == "category"]
    codes += filter(None, [card.id_column, card.group_column])
    codes += card.series.columns if card.series else ()
    if keys.n_unique() <= _MOST_VALUES or spellings(name, codes):
        return keys
    others = [other for other in table.frame.columns if other != name]
    try:
        schema = infer_schema(table, exclude=others, use=[name], listener=lambda _: None)
    except InputError:  # Such as dates that could be day first: they are groups all the same.
        return keys
    if schema.columns[0].kind not in ("number", "date"):
        return keys
    return decode(encode(table, schema), schema).to_series()


def training_values(model: FittedModel, column: str) -> pl.Series:
    """For each training row. A model keeps only its features, its label and its groups."""
    card, training = model.card, model.training
    known = {each.name: each for each in decode(training.features, card.features)}
    for name, kept in ((card.group_column, "group"), (card.id_column, "id")):
        known |= {name: training.about[kept]} if name else {}
    labels = card.target.labels(training.y.astype(int)) if card.width > 1 else training.y
    known[card.target.name] = pl.Series(labels)
    if len(found := spellings(column, list(known))) != 1:
        raise InputError(
            f"The model keeps no column {quoted(column)}, so {option_name('by', column)} needs a "
            "table of labelled rows that has it.",
            column=column,
        )
    return known[found[0]]


def rows_by_group(values: pl.Series) -> list[tuple[str, Ints]]:
    """Numbers and dates in their order, and words by size. The smallest groups become one."""
    values = values.alias("value")
    numbers = values.cast(pl.Float64, strict=False) if values.dtype == pl.String else values
    ordered = values.dtype != pl.String or numbers.count() == values.count()
    many = values.dtype != pl.String and values.drop_nulls().n_unique() > _MOST_VALUES
    frame = pl.DataFrame({"value": values, "order": numbers}).with_row_index("row")
    key = (pl.col("value").rank("min") - 1) * _RANGES // values.count() if many else "value"
    value = pl.col("value")
    groups = frame.group_by(key=key).agg(
        "row", pl.col("order").min(), low=value.min(), high=value.max(), size=pl.len()
    )
    groups = groups.sort("size", "low", descending=[True, False], nulls_last=True)
    kept, rest = groups[:MOST_GROUPS], groups[MOST_GROUPS:]
    kept = kept.sort("order", nulls_last=True, maintain_order=True) if ordered else kept
    found = [
        (low if low == high else f"{low} to {high}", rows.to_numpy())
        for low, high, rows in zip(
            _names(kept["low"]), _names(kept["high"]), kept["row"], strict=True
        )
    ]
    if len(rest):
        found.append((f"({len(rest):,} others)", rest["row"].explode().sort().to_numpy()))
    return found


def _names(values: pl.Series) -> pl.Series:
    values = values.round_sig_figs(12) if values.dtype.is_float() else values
    return canonical_keys(values).fill_null("(missing)")


def honest_interval(
    found: tuple[float, float], rows: int, accuracy: float | None
) -> tuple[float, float]:
    """Resampling cannot widen the score of a few rows, nor of rows that are all alike."""
    from scipy.stats import binomtest

    if accuracy is not None:
        wilson = binomtest(round(accuracy * rows), rows).proportion_ci(method="wilson")
        return min(found[0], float(wilson.low)), max(found[1], float(wilson.high))
    return found if rows >= FEWEST_ROWS and found[0] < found[1] else (math.nan, math.nan)
