"""The labels of a table to be scored, read before any row is predicted or paid for."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...graph.fit.model import Card
from ...graph.fit.training_data import has_column, read_weights
from ...graph.predict.batches import BATCH_ROWS, BatchReader
from ...graph.predict.stored_run import LABELS_FILE, StoredRun
from ...store.base.arrays import Floats, Ints, Weights, weights_of
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import quoted
from ...store.runs.run_folder import RunFolder
from ...store.schema.target import Target, encode_labels
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.raw import RawTable
from ...store.tables.source import TableSource
from .outcomes import group_numbers


@dataclass(frozen=True)
class Truth:
    labels: Floats
    """For each row of the table, a class index or a value; NaN if it cannot be scored."""
    groups: Ints | None = None
    weights: Weights = None
    by: pl.Series | None = None

    def take(self, rows: Ints) -> "Truth":
        """A row of -1 has no label."""
        groups = None if self.groups is None else self.groups[rows]
        labels = np.where(rows < 0, np.nan, self.labels[rows])
        by = None if self.by is None else self.by.gather(rows)
        return Truth(labels, groups, weights_of(self.weights, rows), by)

    def labelled(self) -> "Truth":
        return self.take(np.flatnonzero(~np.isnan(self.labels)))


def keep_truth(folder: RunFolder, truth: Truth, listener: Listener) -> None:
    """Add to a run what is known of its rows, by their numbers, so that its pages score alike."""
    known, rows = truth.labelled(), np.flatnonzero(~np.isnan(truth.labels))
    labels = pl.DataFrame({"row": rows, "label": known.labels}).with_columns(
        weight=pl.lit(known.weights).cast(pl.Float64), group=pl.lit(known.groups).cast(pl.Int64)
    )
    try:
        if (earlier := StoredRun(folder).labels) is not None:
            # Groups are numbered within one table, and weights count only if every row has one.
            earlier = earlier.join(labels, "row", "anti").with_columns(group=None)
            labels = pl.concat([labels, earlier], how="vertical_relaxed").sort("row")
            if labels["weight"].has_nulls():
                labels = labels.with_columns(weight=pl.lit(None, pl.Float64))
        folder.write_frame(LABELS_FILE, labels)
    except InputError as error:
        listener(Notice(f"The run will not show these labels. {error}", "warning"))


def keep_roles(reader: BatchReader, limit: int | None, folder: RunFolder) -> None:
    """A prediction's parts hold its labels, but not the weights and groups that score them."""
    card = reader.model.card
    if reader.label_column and (card.weight_column or card.group_column):
        with suppress(InputError):  # A prediction needs none of them.
            keep_truth(folder, read_truth(reader, limit, lambda _: None), lambda _: None)


def read_truth(reader: BatchReader, limit: int | None, listener: Listener) -> Truth:
    """From the table's own target column."""
    card = reader.model.card
    return truth_of(read_roles(reader.source, card, limit), card, listener)


def read_roles(
    source: TableSource, card: Card, limit: int | None, by: str | None = None
) -> RawTable:
    """The table without its features."""
    first = next(source.batches(1), None)
    if first is None:
        raise InputError(f"{source.name} has no rows.", file=source.name)
    roles = (card.target.name, card.group_column, card.weight_column, card.id_column, "row")
    columns = {
        first.find(name) for name in roles if name and first.named and has_column(first, name)
    }
    columns |= set() if by is None else {first.find(by)}
    parts = []
    for raw in source.batches(BATCH_ROWS):
        parts.append(
            replace(raw, frame=pl.DataFrame([raw.frame[name] for name in sorted(columns)]))
        )
        if limit is not None and len(parts) * BATCH_ROWS >= limit:
            break
    frame, lines = pl.concat(p.frame for p in parts), np.concatenate([p.lines for p in parts])
    whole = replace(parts[0], frame=frame, lines=lines)
    return whole.take(slice(limit)) if columns else whole


def truth_of(
    table: RawTable, card: Card, listener: Listener, given: RawTable | None = None
) -> Truth:
    """With the table's groups and weights. `given` holds labels that came apart from it."""
    if given is None and not has_column(table, card.target.name):
        raise InputError(
            f"{table.name} has no column {quoted(card.target.name)}, so there is nothing to "
            "score against. Give a labelled file, or none to score the training rows.",
            file=table.name,
            column=card.target.name,
        )
    column = card.target.name if given is None else given.frame.columns[0]
    labels = encode_truth(table if given is None else given, column, card.target, listener)
    groups = weights = None
    if card.group_column is not None and has_column(table, card.group_column):
        groups = group_numbers(canonical_keys(table.cells(table.find(card.group_column))))
    if card.weight_column is not None and has_column(table, card.weight_column):
        known, weights = ~np.isnan(labels), np.zeros(len(labels))
        weights[known] = read_weights(table.take(known), card.weight_column)
        labels[weights == 0] = np.nan
    elif card.weight_column is not None:
        text = f"{table.name} has no column {quoted(card.weight_column)}, so rows count equally."
        listener(Notice(text, file=table.name, column=card.weight_column))
    return Truth(labels, groups, weights)


def encode_truth(raw: RawTable, column: str, target: Target, listener: Listener) -> Floats:
    y, known = encode_labels(raw, target, column=column, listener=listener)
    labels = np.full(len(raw), np.nan)
    labels[known] = y
    return labels
