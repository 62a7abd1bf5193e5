"""The labels of a table to be scored, read before any row is predicted or paid for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...graph.fit.training_data import has_column
from ...graph.predict.batches import BATCH_ROWS, BatchReader
from ...store.base.arrays import Floats, Ints
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import quoted
from ...store.schema.target import Target, encode_labels
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.raw import RawTable
from .outcomes import group_numbers


@dataclass(frozen=True)
class Truth:
    labels: Floats
    """For each row of the table, a class index or a value; NaN if it cannot be scored."""
    groups: Ints | None = None


def read_truth(reader: BatchReader, limit: int | None, listener: Listener) -> Truth:
    """From the table's own target column."""
    card, source = reader.model.card, reader.source
    if reader.label_column is None:
        raise InputError(
            f"{source.name} has no column {quoted(card.target.name)}, so there is nothing to "
            "score against. Give a labelled file, or none to score the training rows.",
            file=source.name,
            column=card.target.name,
        )
    grouping = None
    if card.group_column is not None and has_column(next(source.batches(1)), card.group_column):
        grouping = source.find(card.group_column)
    columns = [name for name in (reader.label_column, grouping) if name is not None]
    parts = []
    for raw in source.batches(BATCH_ROWS):
        parts.append(replace(raw, frame=pl.DataFrame([raw.frame[name] for name in columns])))
        if limit is not None and len(parts) * BATCH_ROWS >= limit:
            break
    frame, lines = pl.concat(p.frame for p in parts), np.concatenate([p.lines for p in parts])
    whole = replace(parts[0], frame=frame, lines=lines).take(slice(limit))
    groups = group_numbers(canonical_keys(whole.cells(grouping))) if grouping else None
    return Truth(encode_truth(whole, reader.label_column, card.target, listener), groups)


def encode_truth(raw: RawTable, column: str, target: Target, listener: Listener) -> Floats:
    y, known = encode_labels(raw, target, column=column, listener=listener)
    labels = np.full(len(raw), np.nan)
    labels[known] = y
    return labels
