"""Predicting records that come a few at a time, from many callers, in shared batches.

A record's result never depends on its batch: each cell is read by itself, as the model was fitted.
"""

import asyncio
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from ...store.base.arrays import Bools
from ...store.base.errors import InputError, did_you_mean
from ...store.base.wording import quoted
from ...store.schema.anomalies import Anomalies, Oddity
from ...store.schema.column import FeatureColumn
from ...store.tables.formats.frames import as_text
from ...store.tables.formats.json_rows import flattened
from ...store.tables.formats.reader import Block, Reader
from ...store.tables.names import spellings
from ...store.tables.options import DEFAULT_OPTIONS
from ...store.tables.raw import RawTable
from ...store.tables.source import TableSource
from ...tools.workers.local import CALLER_WAITS
from ..fit.model import Card, FittedModel
from .batches import BATCH_ROWS, BatchReader, NewRows
from .job import JobSettings, run_job
from .output import Output
from .settings import OutputSettings

Record = dict[str, Any]
Fields = dict[str, tuple[FeatureColumn | None, bool]]
"""Each field that a record may have: how it is read, and whether it must be there."""

_NAME = "The request"
_MOST_WARNINGS = 10
_REFUSED = {"word": "a number", "not a date": "a date", "infinite": "finite", "clipped": "in range"}


@dataclass(frozen=True)
class RecordResults:
    records: list[Record]
    """With the keys of the columns that `predict` writes."""
    warnings: list[str]


@dataclass(frozen=True)
class _Request:
    records: list[Any]
    settings: OutputSettings
    reply: "asyncio.Future[RecordResults]"


def fields_of(card: Card) -> Fields:
    series, given = card.series, set(card.given_columns)
    fields: Fields = dict.fromkeys(filter(None, [card.id_column, card.group_column]), (None, False))
    fields |= {column.name: (column, False) for column in card.order.columns} if card.order else {}
    fields |= dict.fromkeys(series.columns, (None, True)) if series else {}
    for column in card.features.columns:
        if column.name in given or card.digest is not None:
            needed = column.name in given or not (card.digest and card.digest.levels)
            fields[column.name] = column, needed
    return fields


class RecordPredictor:
    """One batch is computed at a time, and the requests that come meanwhile make up the next."""

    def __init__(self, model: FittedModel) -> None:
        if any(member.brought for member in model.card.members):
            raise InputError(
                "This pool holds your own models' predictions, which a record cannot bring. "
                "Export it, or fit it without them."
            )
        self.model, self.fields = model, fields_of(model.card)
        self._job = JobSettings(keep_run=False)
        self._waiting: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._keys = lru_cache(maxsize=64)(self._find_keys)
        self.backlog = 0
        """How many records are waiting or being predicted."""

    async def warm_up(self, settings: OutputSettings) -> None:
        """The first prediction loads the models and builds the index."""
        await self.predict([dict.fromkeys(self.fields)], settings)

    async def predict(self, records: object, settings: OutputSettings) -> RecordResults:
        if not isinstance(records, list):
            raise InputError('Send a list of records, as in [{"age": 41}], even for one.')
        if not records:
            return RecordResults([], [])
        request = _Request(records, settings, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        self.backlog += len(records)
        try:
            return await request.reply
        finally:
            self.backlog -= len(records)

    async def _work(self) -> None:
        while self._waiting:
            batch = self._next_batch()
            outcomes = await asyncio.to_thread(self._settle, batch)
            for request, outcome in zip(batch, outcomes, strict=True):
                if request.reply.done():  # Its caller has gone.
                    continue
                if isinstance(outcome, RecordResults):
                    request.reply.set_result(outcome)
                else:
                    request.reply.set_exception(outcome)

    def _next_batch(self) -> list[_Request]:
        """The oldest request, and those that ask for the same columns."""
        batch, others = [self._waiting.popleft()], deque[_Request]()
        rows = len(batch[0].records)
        for request in self._waiting:
            if request.settings == batch[0].settings and rows + len(request.records) <= BATCH_ROWS:
                batch.append(request)
                rows += len(request.records)
            else:
                others.append(request)
        self._waiting = others
        return batch

    def _settle(self, batch: Sequence[_Request]) -> list[RecordResults | Exception]:
        """A batch that fails is halved, until each failure is that of one request."""
        try:
            return list(self._predict(batch))
        except Exception as error:
            if len(batch) == 1:
                return [error]
        return self._settle(batch[: len(batch) // 2]) + self._settle(batch[len(batch) // 2 :])

    def _predict(self, batch: Sequence[_Request]) -> Iterator[RecordResults]:
        given = [
            self._values(record, number)
            for request in batch
            for number, record in enumerate(request.records)
        ]
        source = TableSource(_NAME, _Records(self.fields, given), DEFAULT_OPTIONS)
        reader = BatchReader(self.model, source, lambda _: None, watch=False)
        reader.anomalies, reader.id_column = (doubts := _Doubts()), None
        output, written = Output(reader, batch[0].settings), list[Record]()

        def deliver(rows: NewRows, record: pl.DataFrame) -> None:
            written.extend(output.frame(rows, record).to_dicts())
            if series := self.model.card.series:
                unknown = rows.raw.cells(series.name).is_null().to_numpy()
                for line in rows.raw.lines[unknown].tolist():
                    doubts.found.append((line, "its series has no recent level."))

        CALLER_WAITS.set(True)
        asyncio.run(run_job(reader, self._job, deliver, lambda _: None))
        key = self.model.card.id_column
        for start, end in pairwise(accumulate((len(r.records) for r in batch), initial=0)):
            records = [
                {"row": 0, **({key: values[key]} if key in values else {})} | row | {"row": number}
                for number, (values, row) in enumerate(
                    zip(given[start:end], written[start:end], strict=True)
                )
            ]
            yield RecordResults(records, doubts.between(start, end))

    def _values(self, record: object, number: int) -> Record:
        """By the model's names for its fields."""
        if not isinstance(record, dict):
            text = f'{_NAME}, record {number}: a record must be an object, as in {{"age": 41}}.'
            raise InputError(text, line=number)
        if any(isinstance(value, dict) for value in record.values()):
            record = dict(flattened(record, ""))
        keys, values = self._keys(tuple(record)), {}
        for name, (_, needed) in self.fields.items():
            if name in keys and not isinstance(value := record[keys[name]], list):
                finite = not isinstance(value, float) or math.isfinite(value)
                values[name] = value if finite else None if math.isnan(value) else str(value)
            elif name in keys or needed:
                problem = "must be one value, not a list."
                if name not in keys:
                    hint = did_you_mean(name, record.keys() - keys.values())
                    problem = f"is missing.{hint} It may be null, but it must be there."
                text = f"{_NAME}, record {number}: the field {quoted(name)} {problem}"
                raise InputError(text, line=number, column=name)
        return values

    def _find_keys(self, keys: tuple[str, ...]) -> dict[str, str]:
        """As for a file's columns, case and spacing do not count."""
        spare = [key for key in keys if key not in self.fields]
        found = {name: [name] if name in keys else spellings(name, spare) for name in self.fields}
        return {name: own[0] for name, own in found.items() if len(own) == 1}


class _Records(Reader):
    """Every cell as text, so that a column's type does not depend on the batch."""

    unit, apart = "record", True

    def __init__(self, fields: Fields, given: list[Record]) -> None:
        self.columns, self.known_rows = list(fields), len(given)
        self._frame = pl.DataFrame(
            pl.Series(name, [_text(values.get(name), column) for values in given], pl.String)
            for name, (column, _) in fields.items()
        )

    def blocks(self) -> Iterator[Block]:
        yield self._frame, np.arange(len(self._frame))


def _text(value: object, column: FeatureColumn | None) -> str | None:
    if value is None or isinstance(value, str):
        return as_text(value or "").strip() or None
    if column and column.kind == "number" and column.notation.decimal == ",":
        return str(value).replace(".", ",")  # To this column, 1.234 is above a thousand.
    return str(value).lower()


@dataclass
class _Doubts(Anomalies):
    """A file's unreadable cell is taken as missing, with a warning. A record's is refused."""

    found: list[tuple[int, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__()

    def add(self, raw: RawTable, column: str, oddity: Oddity, cells: Bools) -> None:
        for row in np.flatnonzero(cells).tolist():
            cell = quoted(raw.cells(column)[row])
            if oddity in _REFUSED:
                raise raw.error(f"{cell} is not {_REFUSED[oddity]}.", column, row)
            if oddity == "unseen":
                self.found.append((raw.lines[row], f"{quoted(column)} was never {cell} at fit."))

    def between(self, start: int, end: int) -> list[str]:
        own = [f"Record {line - start}: {text}" for line, text in self.found if start <= line < end]
        rest = len(own) - _MOST_WARNINGS
        return own[:_MOST_WARNINGS] + [f"And {rest:,} more."] * (rest > 0)
