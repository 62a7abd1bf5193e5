"""New rows on their way in: read in batches by the model's schema, and watched for surprises."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...store.base.arrays import Floats
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed, quoted
from ...store.schema.own_predictions import OwnPredictions, join_on_id, read_brought
from ...store.schema.schema import Anomalies, Schema, encode
from ...store.schema.target import encode_labels
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ...store.tables.raw import RawTable
from ...store.tables.source import open_table
from ...tools.drift import FEWEST_ROWS, Drift, Repeats
from ..fit.model import FittedModel
from ..fit.training_data import has_column, moments
from .cases import Queries

# Part of the run format: a resumed run finds its finished batches by their first rows.
BATCH_ROWS = 4096


@dataclass(frozen=True)
class NewRows:
    start: int
    raw: RawTable
    queries: Queries
    about: pl.DataFrame
    """row, id, and label (a class index or a value), null where unknown."""

    def __len__(self) -> int:
        return len(self.raw)


class BatchReader:
    """Opens `data` for a model, refusing what can be known to be wrong before any long work."""

    def __init__(
        self,
        model: FittedModel,
        data: object,
        listener: Listener,
        options: ReadOptions = DEFAULT_OPTIONS,
        predictions: object = None,
        *,
        watch: bool = True,
    ) -> None:
        """With `watch`, it also looks for rows that were trained on, and for the id column."""
        self.model, self._data = model, data
        self.source = open_table(data, options, listener)
        first = next(self.source.batches(1), None)
        if first is None:
            raise InputError(f"{self.source.name} has no rows.")
        card = model.card
        card.features.match(self.source.columns, self.source.name, first.named)
        for name in card.series.columns if card.series else ():
            self.source.find(name)
        self._level_column = _find(first, card.series.name) if card.series and card.digest else None
        if card.series and card.digest and not (card.digest.levels or self._level_column):
            raise InputError(
                f"This export holds no series' level, so {self.source.name} needs a column "
                f"{quoted(card.series.name)}: {card.series.recipe}.",
                column=card.series.name,
            )
        self.id_column = _find(first, card.id_column)
        self.label_column = _find(first, card.target.name)
        self._group_column = _find(first, card.group_column)
        self._ordered = card.order is not None and has_column(first, card.order.columns[0].name)
        if watch and card.id_column is not None and self.id_column is None:
            listener(Notice(f"{self.source.name} has no id column {card.id_column!r}.", "warning"))
        self.brought = self._read_brought(predictions, listener)
        self.anomalies, self._without_level = Anomalies(), 0
        training, ids = model.training, model.training.about["id"]
        self._drift: Drift | None = None
        by_id = canonical_keys(ids) if self.id_column else None
        self._repeats = Repeats(training.features, by_id) if watch and len(ids) else None

    def count(self, limit: int | None) -> int:
        return self.source.count() if limit is None else min(limit, self.source.count())

    def describe(self) -> dict[str, Any]:
        """Where a viewer can find the rows' feature values again."""
        path = str(Path(self._data).resolve()) if isinstance(self._data, str | Path) else None
        return {"data": path, "reading": self.source.options.identity()}

    def batches(self, limit: int | None = None) -> Iterator[NewRows]:
        start = 0
        for raw in self.source.batches(BATCH_ROWS):
            if limit is not None and start + len(raw) >= limit:
                yield self.prepare(raw.take(slice(limit - start)), start)
                return
            yield self.prepare(raw, start)
            start += len(raw)

    def drifted(self) -> dict[str, float]:
        """The columns that have shifted in the rows so far, by stability index, largest first."""
        shifted = self._drift.shifted() if self._drift else {}
        card, found = self.model.card, dict[str, float]()
        # Any new text lies a little apart from the rows that its compact form was fitted on, and
        # later rows have later moments, and the newest levels.
        expected = {column.name for column in card.features.texts}
        expected |= {card.order.columns[0].name} if card.order else set()
        expected |= {card.series.name} if card.series else set()
        sources = card.features.feature_sources
        for number in sorted(shifted, key=lambda number: -shifted[number]):
            if sources[number] not in expected:
                found.setdefault(sources[number], shifted[number])
        return found

    def trained_on(self) -> int:
        return self._repeats.count() if self._repeats else 0

    def notices(self) -> list[Notice]:
        notices = self.anomalies.notices()
        if self._without_level:
            text = (
                f"{self.source.name} has {counted(self._without_level, 'row')} of a series with "
                "no earlier label, and so no recent level. Predictions for those may be far off."
            )
            notices.append(Notice(text, "warning"))
        if count := self.trained_on():
            text = (
                f"{self.source.name} has {counted(count, 'row')} that the model was trained on. "
                "Predictions for those are better than they would be for new rows."
            )
            notices.append(Notice(text, "warning"))
        return notices

    def prepare(self, raw: RawTable, start: int) -> NewRows:
        raw = self._with_levels(raw)
        features = encode(raw, self.model.card.features, self.anomalies)
        about = pl.DataFrame(
            {
                "row": np.arange(start, start + len(raw)),
                "id": raw.cells(self.id_column).cast(pl.String) if self.id_column else None,
                "label": self._labels(raw),
            },
            schema_overrides={"id": pl.String, "label": pl.Float64},
        )
        if self._drift or len(raw) >= FEWEST_ROWS:  # Only the last batch can be short.
            self._drift = self._drift or Drift(self.model.profile)
            self._drift.add(features)
        if self._repeats:
            self._repeats.add(features, canonical_keys(about["id"]) if self.id_column else None)
        brought = self.brought.values[start : start + len(raw)] if self.brought else None
        return NewRows(start, raw, Queries(features, brought, self._barred(raw)), about)

    def _with_levels(self, raw: RawTable) -> RawTable:
        series, order = self.model.card.series, self.model.card.order
        if series is None or order is None:
            return raw
        times = moments(raw, order) if self._ordered else np.full(len(raw), np.nan)
        given, raw = raw, series.with_levels(raw, times, self.model.history)
        if self._level_column:  # An export's levels go stale, so a row may bring its own.
            own = Schema(columns=self.model.card.features.columns[-1:])
            brought = encode(given, own, self.anomalies).numeric[:, 0]
            levels = pl.Series(series.name, brought, nan_to_null=True)
            frame = raw.frame.with_columns(levels.fill_null(raw.frame[series.name]))
            raw = replace(raw, frame=frame)
        self._without_level += raw.frame[series.name].null_count()
        return raw

    def _labels(self, raw: RawTable) -> pl.Series | None:
        """Labels are for the trace alone here, so those that cannot be read are passed over."""
        if self.label_column is None:
            return None
        try:
            y, known = encode_labels(raw, self.model.card.target, listener=lambda _: None)
        except InputError:
            return None
        labels = np.full(len(raw), np.nan)
        labels[known] = y
        return pl.Series(labels, nan_to_null=True)

    def _barred(self, raw: RawTable) -> Floats | None:
        """As in validation, no neighbour is of the row's own group, or from its moment onward."""
        order = self.model.card.order
        if self.model.card.exported:
            return None
        if order is not None and self._ordered:
            return np.column_stack([moments(raw, order), np.full(len(raw), np.inf)])
        if self._group_column is None:
            return None
        keys = self.model.training.group_keys(canonical_keys(raw.cells(self._group_column)))
        return np.column_stack([keys, keys])

    def _read_brought(self, predictions: object, listener: Listener) -> OwnPredictions | None:
        card = self.model.card
        names = [member.name for member in card.members if member.brought]
        if predictions is None and names:
            raise InputError(
                f"The pool holds your own models ({listed(map(quoted, names), len(names))}). Give "
                "their predictions for these rows with --predictions FILE, or in Python with "
                "run(X, predictions=...)."
            )
        if predictions is None:
            return None
        if not names or card.id_column is None:
            raise InputError("This model was fitted without --predictions, so it takes none.")
        column = self.source.find(card.id_column)
        ids = pl.concat(raw.cells(column) for raw in self.source.batches(BATCH_ROWS))
        options = ReadOptions(decimal=self.source.options.decimal)
        table = open_table(predictions, options, listener, name="the predictions").read()
        joined = join_on_id(table, card.id_column, ids, self.source.name)
        return read_brought(joined, card.target, [joined.find(card.id_column)], names)


def _find(raw: RawTable, name: str | None) -> str | None:
    return raw.find(name) if name is not None and raw.named and has_column(raw, name) else None
